//! A condition on one field of an inquiry's replies.

use std::cmp::Ordering;

use ferrymq_client::Error;
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{
    pcf::Value,
    selectors::{Form, unpadded},
};
use ferrymq_objects::name_matches;

use crate::{
    commands::{Answer, Command},
    request::mistake,
};

pub struct Filter {
    pub selector: i32,
    operator: i32,
    operand: Value,
}

impl Filter {
    /// `None` if the parameter is no filter.
    pub fn read(command: &Command, selector: i32, value: &Value) -> Result<Option<Self>, Error> {
        let (operator, operand, reasons) = match value {
            Value::IntegerFilter(operator, number) => (
                operator,
                Value::Integer(*number),
                [MQRCCF_CFIF_PARM_ID_ERROR, MQRCCF_CFIF_OPERATOR_ERROR],
            ),
            Value::TextFilter(operator, text) => (
                operator,
                Value::Text(unpadded(text).to_owned()),
                [MQRCCF_CFSF_PARM_ID_ERROR, MQRCCF_CFSF_OPERATOR_ERROR],
            ),
            Value::BytesFilter(operator, bytes) => (
                operator,
                Value::Bytes(bytes.clone()),
                [MQRCCF_CFBF_PARM_ID_ERROR, MQRCCF_CFBF_OPERATOR_ERROR],
            ),
            _ => return Ok(None),
        };
        let field = command
            .fields()
            .find(|field| field.number == selector && !matches!(command.answer, Answer::Done));
        let compares = (MQCFOP_LESS..=MQCFOP_NOT_LESS).contains(operator);
        let is_apt = match (field.map(|field| field.form), &operand) {
            (Some(Form::Number(_) | Form::Flag | Form::Indicator), Value::Integer(_))
            | (Some(Form::Id), Value::Bytes(_)) => compares,
            (Some(Form::Numbers(_)), Value::Integer(_)) => {
                [MQCFOP_CONTAINS, MQCFOP_EXCLUDES].contains(operator)
            }
            (Some(Form::Text(_)), Value::Text(_)) => {
                compares || [MQCFOP_LIKE, MQCFOP_NOT_LIKE].contains(operator)
            }
            (Some(Form::Texts(_)), Value::Text(_)) => [
                MQCFOP_CONTAINS,
                MQCFOP_EXCLUDES,
                MQCFOP_CONTAINS_GEN,
                MQCFOP_EXCLUDES_GEN,
            ]
            .contains(operator),
            _ => {
                return Err(mistake(
                    reasons[0],
                    format!("it cannot filter on {selector}"),
                ));
            }
        };
        if !is_apt {
            return Err(mistake(
                reasons[1],
                format!("operator {operator} does not suit {selector}"),
            ));
        }
        Ok(Some(Self {
            selector,
            operator: *operator,
            operand,
        }))
    }

    pub fn starting_with(selector: i32, start: &[u8]) -> Self {
        Self {
            selector,
            operator: MQCFOP_LIKE,
            operand: Value::Bytes(start.to_vec()),
        }
    }

    /// An object that lacks the field passes no condition on it.
    pub fn passes(&self, fields: &[(i32, Value)]) -> bool {
        let Some((_, value)) = fields
            .iter()
            .find(|(selector, _)| *selector == self.selector)
        else {
            return false;
        };
        let is_generic = [
            MQCFOP_LIKE,
            MQCFOP_NOT_LIKE,
            MQCFOP_CONTAINS_GEN,
            MQCFOP_EXCLUDES_GEN,
        ]
        .contains(&self.operator);
        let equal_if = |is_equal| {
            if is_equal {
                Ordering::Equal
            } else {
                Ordering::Less
            }
        };
        let order = match (value, &self.operand) {
            (Value::Integer(number), Value::Integer(operand)) => number.cmp(operand),
            (Value::Integers(numbers), Value::Integer(operand))
                if self.operator <= MQCFOP_NOT_LESS =>
            {
                numbers.first().cmp(&Some(operand))
            }
            (Value::Integers(numbers), Value::Integer(operand)) => {
                equal_if(numbers.contains(operand))
            }
            (Value::Text(text), Value::Text(pattern)) if is_generic => {
                equal_if(name_matches(pattern, unpadded(text)))
            }
            (Value::Text(text), Value::Text(operand)) => unpadded(text).cmp(operand),
            (Value::Texts(texts), Value::Text(operand)) => equal_if(
                texts
                    .iter()
                    .map(|text| unpadded(text))
                    .any(|text| text == operand || (is_generic && name_matches(operand, text))),
            ),
            (Value::Bytes(bytes), Value::Bytes(start)) if is_generic => {
                equal_if(bytes.starts_with(start))
            }
            (Value::Bytes(bytes), Value::Bytes(operand)) => bytes.cmp(operand),
            _ => return false,
        };
        // Every operator is a set of these three bits.
        let bit = match order {
            Ordering::Less => MQCFOP_LESS,
            Ordering::Equal => MQCFOP_EQUAL,
            Ordering::Greater => MQCFOP_GREATER,
        };
        self.operator & bit != 0
    }
}
