//! WHERE: one condition on one field.

use ferrymq_objects::{Value, name_matches, unknown_attribute};

use super::{
    Row,
    fields::{Field, Shape},
};
use crate::{
    fault::Fault,
    lexer::{Parameter, Word},
};

/// No command can spell this operator.
const NAMED: &str = "";

#[derive(Debug, PartialEq)]
pub(super) struct Filter {
    pub keyword: &'static str,
    operator: &'static str,
    operand: Value,
}

impl Filter {
    pub fn equal(keyword: &'static str, text: &str) -> Self {
        Self {
            keyword,
            operator: "EQ",
            operand: Value::Text(text.to_owned()),
        }
    }

    pub fn unequal(keyword: &'static str, text: &str) -> Self {
        Self {
            operator: "NE",
            ..Self::equal(keyword, text)
        }
    }

    /// `pattern` may be generic. An object whose field is blank does not pass.
    pub fn like(keyword: &'static str, pattern: String) -> Self {
        Self {
            keyword,
            operator: NAMED,
            operand: Value::Text(pattern),
        }
    }

    pub fn parse(condition: Parameter, fields: &[Field], owner: &str) -> Result<Self, Fault> {
        let Some([keyword, operator, operand]) = condition.values.as_deref() else {
            return Err(Fault::syntax(
                &condition.keyword.span,
                "WHERE takes a keyword, an operator and a value",
                "Write it as in WHERE(CURDEPTH GT 0).",
            ));
        };
        let named =
            |field: &&Field| field.keyword == keyword.text || field.synonym == Some(&keyword.text);
        let Some(field) = fields.iter().find(named) else {
            let known: Vec<_> = fields.iter().map(|field| field.keyword).collect();
            let error = unknown_attribute(owner, &keyword.text, &known);
            return Err(Fault::new(&keyword.span, error));
        };
        let operators: &[_] = match field.shape {
            Shape::Text => &["EQ", "NE", "LT", "LE", "GT", "GE", "LK", "NL"],
            Shape::Number => &["EQ", "NE", "LT", "LE", "GT", "GE"],
            Shape::Flag | Shape::Choice(_) | Shape::ChoiceOrNumber(_) => &["EQ", "NE"],
            Shape::List => &["CT", "EX", "CTG", "EXG"],
        };
        let Some(operator) = operators.iter().find(|known| **known == operator.text) else {
            let subject = format!("the operator for {}", field.keyword);
            return Err(operator.refuse(&subject, format!("Use {}.", operators.join(", "))));
        };
        Ok(Self {
            keyword: field.keyword,
            operator,
            operand: parse_operand(field, operator, operand)?,
        })
    }

    /// An object that lacks the field passes no condition on it.
    pub fn passes(&self, row: &Row) -> bool {
        let order = match (row.get(self.keyword), &self.operand) {
            (Some(Value::Text(text)), Value::Text(operand)) => match self.operator {
                NAMED => return !text.is_empty() && name_matches(operand, text),
                "LK" => return name_matches(operand, text),
                "NL" => return !name_matches(operand, text),
                _ => text.cmp(operand),
            },
            (Some(Value::Number(number)), Value::Number(operand)) => number.cmp(operand),
            (Some(Value::Flag(flag)), Value::Flag(operand)) => flag.cmp(operand),
            (Some(Value::List(items)), Value::Text(operand)) => {
                let contains = match self.operator {
                    "CT" | "EX" => items.contains(operand),
                    _ => items.iter().any(|item| name_matches(operand, item)),
                };
                return contains == matches!(self.operator, "CT" | "CTG");
            }
            // A keyword is never equal to a number.
            (Some(_), _) => return self.operator == "NE",
            (None, _) => return false,
        };
        match self.operator {
            "LT" => order.is_lt(),
            "LE" => order.is_le(),
            "GT" => order.is_gt(),
            "GE" => order.is_ge(),
            "NE" => order.is_ne(),
            _ => order.is_eq(),
        }
    }
}

fn parse_operand(field: &Field, operator: &str, operand: &Word) -> Result<Value, Fault> {
    let (keyword, text) = (field.keyword, operand.text.trim_end_matches(' '));
    let is_generic = matches!(text.split_once('*'), Some((_, "")));
    match field.shape {
        _ if matches!(operator, "LK" | "NL" | "CTG" | "EXG") && !is_generic => {
            let subject = format!("the pattern for {operator}");
            Err(operand.refuse(&subject, "End it with its only *, as in 'APP*'.".into()))
        }
        Shape::Text | Shape::List => Ok(Value::Text(text.to_owned())),
        Shape::Number => {
            let refuse = |_| operand.refuse(keyword, "Use a whole number.".into());
            text.parse().map(Value::Number).map_err(refuse)
        }
        Shape::Flag => {
            let negated = format!("NO{keyword}");
            let chosen = operand.choose(keyword, &["YES", "NO", keyword, &negated])?;
            Ok(Value::Flag(chosen == "YES" || chosen == keyword))
        }
        Shape::ChoiceOrNumber(choices) => Ok(match text.parse() {
            Ok(number) => Value::Number(number),
            Err(_) => Value::Text(operand.choose(keyword, choices)?.to_owned()),
        }),
        Shape::Choice(choices) => Ok(Value::Text(operand.choose(keyword, choices)?.to_owned())),
    }
}
