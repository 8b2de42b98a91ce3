//! MQINQ and MQSET.

use ferrymq_client::{AttributeValue, Attributes, Error, Setting, TriggerType};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{
    fault,
    pcf::Value,
    selectors::{self, Form, Selector},
};

use crate::{Pointer, connection::Connection, given::Buffer, objects::Target, outcome::Outcome};

const MAX_SELECTORS: i32 = 256;

/// The parameters that both verbs have.
struct Arrays {
    selectors: Vec<i32>,
    integers: Buffer,
    text: Buffer,
}

#[allow(clippy::too_many_arguments, reason = "the MQI's")]
pub fn inquire(
    connection: i32,
    object: i32,
    count: i32,
    selectors: Pointer,
    integer_count: i32,
    integers: Pointer,
    text_length: i32,
    text: Pointer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    let arrays = Arrays::read(
        (selectors, count),
        (integers, integer_count),
        (text, text_length),
    )?;
    let (attributes, table) =
        connection.call(
            async |session| match &session.objects.find(object)?.target {
                Target::Queue(queue) => Ok((queue.inquire(&[]).await?, selectors::QUEUE)),
                Target::Other(object, table) => Ok((object.inquire(&[]).await?, *table)),
                Target::List(_) => Err(fault(
                    MQRC_NOT_OPEN_FOR_INQUIRE,
                    "a distribution list has no attributes",
                )),
            },
        )?;
    let (mut integers, mut text, mut warning) = (Vec::new(), Vec::new(), None);
    for number in &arrays.selectors {
        let selector = table
            .iter()
            .find(|selector| selector.number == *number)
            .ok_or_else(|| unknown(*number))?;
        let value = words(&attributes, selector, table).and_then(|words| selector.value(&words));
        if value.is_none() {
            warning = Some(fault(
                MQRC_SELECTOR_NOT_FOR_TYPE,
                format!("the object has no {}", selector.keyword),
            ));
        }
        let cut = |text: &str, length: i32| {
            let kept = text.bytes().take(text.floor_char_boundary(length as usize));
            Vec::from_iter(kept.chain(std::iter::repeat(b' ')).take(length as usize))
        };
        match (selector.form, value) {
            (Form::Text(length), Some(Value::Text(value))) => text.extend(cut(&value, length)),
            (Form::Texts(length), Some(Value::Texts(items))) => {
                text.extend(items.iter().flat_map(|item| cut(item, length)))
            }
            (Form::Text(length) | Form::Texts(length), _) => {
                text.extend(vec![b'*'; length as usize])
            }
            (_, Some(Value::Integer(value))) => integers.extend(value.to_ne_bytes()),
            (_, Some(Value::Integers(values))) => {
                integers.extend(values.first().unwrap_or(&0).to_ne_bytes())
            }
            _ => integers.extend(MQIAV_NOT_APPLICABLE.to_ne_bytes()),
        }
    }
    let too_few = (!arrays.integers.fill(&integers))
        .then(|| fault(MQRC_INT_ATTR_COUNT_TOO_SMALL, "the integers do not fit"));
    let too_short = (!arrays.text.fill(&text))
        .then(|| fault(MQRC_CHAR_ATTRS_TOO_SHORT, "the text does not fit"));
    Ok(warning.or(too_few).or(too_short))
}

#[allow(clippy::too_many_arguments, reason = "the MQI's")]
pub fn set(
    connection: i32,
    object: i32,
    count: i32,
    selectors: Pointer,
    integer_count: i32,
    integers: Pointer,
    text_length: i32,
    text: Pointer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    let arrays = Arrays::read(
        (selectors, count),
        (integers, integer_count),
        (text, text_length),
    )?;
    let (integers, text) = (arrays.integers.read(), arrays.text.read());
    let mut integers = integers
        .chunks(4)
        .map(|bytes| i32::get(bytes, Order::NATIVE));
    let mut texts = text
        .chunks_exact(MQ_TRIGGER_DATA_LENGTH as usize)
        .map(|bytes| Chars::<64>::get(bytes, Order::NATIVE));
    let mut settings = Vec::new();
    for selector in arrays.selectors {
        settings.push(match selector {
            MQCA_TRIGGER_DATA => {
                let data = texts.next().ok_or_else(|| {
                    fault(
                        MQRC_CHAR_ATTR_LENGTH_ERROR,
                        "the text is too short for the trigger data",
                    )
                })?;
                Setting::TriggerData(data.text())
            }
            MQIA_FIRST..=MQIA_LAST => setting(
                selector,
                integers.next().ok_or_else(|| {
                    fault(MQRC_INT_ATTR_COUNT_ERROR, "there are too few integers")
                })?,
            )?,
            _ => return Err(unknown(selector)),
        });
    }
    connection.call(async |session| {
        session
            .objects
            .find(object)?
            .queue(MQRC_NOT_OPEN_FOR_SET)?
            .set(settings)
            .await
            .map(|()| None)
    })
}

impl Arrays {
    fn read(
        selectors: (Pointer, i32),
        integers: (Pointer, i32),
        text: (Pointer, i32),
    ) -> Result<Self, Error> {
        if selectors.1 > MAX_SELECTORS {
            return Err(fault(
                MQRC_SELECTOR_LIMIT_EXCEEDED,
                format!("a call takes {MAX_SELECTORS} selectors"),
            ));
        }
        let selectors = Buffer::new(
            selectors.0,
            selectors.1.saturating_mul(4),
            [MQRC_SELECTOR_COUNT_ERROR, MQRC_SELECTOR_ERROR],
        )?;
        Ok(Self {
            selectors: selectors
                .read()
                .chunks(4)
                .map(|bytes| i32::get(bytes, Order::NATIVE))
                .collect(),
            integers: Buffer::new(
                integers.0,
                integers.1.min(MAX_SELECTORS).saturating_mul(4),
                [MQRC_INT_ATTR_COUNT_ERROR, MQRC_INT_ATTRS_ARRAY_ERROR],
            )?,
            text: Buffer::new(
                text.0,
                text.1,
                [MQRC_CHAR_ATTR_LENGTH_ERROR, MQRC_CHAR_ATTRS_ERROR],
            )?,
        })
    }
}

/// A table starts with its object's name.
fn words(attributes: &Attributes, selector: &Selector, table: &[Selector]) -> Option<Vec<String>> {
    Some(match attributes.get(selector.keyword) {
        Some(AttributeValue::Text(text)) => vec![text.clone()],
        Some(AttributeValue::Number(number)) => vec![number.to_string()],
        Some(AttributeValue::Flag(flag)) => vec![if *flag { "YES" } else { "NO" }.to_owned()],
        Some(AttributeValue::List(items)) => items.clone(),
        _ if selector.number == MQIA_Q_TYPE => vec![attributes.object_type().to_owned()],
        _ if selector.number == table[0].number => vec![attributes.name().to_owned()],
        _ => return None,
    })
}

fn setting(selector: i32, value: i32) -> Result<Setting, Error> {
    let within = |range: std::ops::RangeInclusive<i32>, reason| match range.contains(&value) {
        true => Ok(value as u32),
        false => Err(fault(
            reason,
            format!("selector {selector} cannot be {value}"),
        )),
    };
    Ok(match selector {
        MQIA_INHIBIT_GET => Setting::GetEnabled(within(0..=1, MQRC_INHIBIT_VALUE_ERROR)? == 0),
        MQIA_INHIBIT_PUT => Setting::PutEnabled(within(0..=1, MQRC_INHIBIT_VALUE_ERROR)? == 0),
        MQIA_DIST_LISTS => Setting::DistributionLists(within(0..=1, MQRC_SELECTOR_ERROR)? == 1),
        MQIA_TRIGGER_CONTROL => Setting::Trigger(within(0..=1, MQRC_TRIGGER_CONTROL_ERROR)? == 1),
        MQIA_TRIGGER_DEPTH => {
            Setting::TriggerDepth(within(1..=999_999_999, MQRC_TRIGGER_DEPTH_ERROR)?)
        }
        MQIA_TRIGGER_MSG_PRIORITY => {
            Setting::TriggerPriority(within(0..=9, MQRC_TRIGGER_MSG_PRIORITY_ERR)?)
        }
        MQIA_TRIGGER_TYPE => {
            let types = [
                TriggerType::None,
                TriggerType::First,
                TriggerType::Every,
                TriggerType::Depth,
            ];
            Setting::TriggerType(
                types[within(MQTT_NONE..=MQTT_DEPTH, MQRC_TRIGGER_TYPE_ERROR)? as usize],
            )
        }
        _ => return Err(unknown(selector)),
    })
}

fn unknown(selector: i32) -> Error {
    fault(
        MQRC_SELECTOR_ERROR,
        format!("selector {selector} does not apply to the object or the call"),
    )
}
