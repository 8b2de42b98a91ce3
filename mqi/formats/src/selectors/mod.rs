//! The numbers by which PCF and MQINQ name what MQSC has keywords for.

mod objects;

pub use self::objects::*;
use crate::pcf::Value;

/// Counters start again here, as programs that poll them expect.
const WRAP: i64 = 1_000_000_000;
const ID_BYTES: usize = 24;

/// A keyword's values, with their numbers. Where two share one, the first is the usual.
pub type Choices = &'static [(&'static str, i32)];

#[derive(Clone, Copy, Debug)]
pub struct Selector {
    pub keyword: &'static str,
    pub number: i32,
    pub form: Form,
}

#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// One of these, or else the number itself.
    Number(Choices),
    Numbers(Choices),
    /// Written bare in MQSC. Its words here are YES and NO.
    Flag,
    /// A short-term and a long-term value, which are the same here.
    Indicator,
    /// Padded to this length.
    Text(i32),
    Texts(i32),
    /// 24 bytes, which end with those that MQSC shows in hex.
    Id,
}

/// Makes a table, from lines such as `MAXDEPTH MQIA_MAX_Q_DEPTH NUMBER;`.
#[macro_export]
macro_rules! selectors {
    ($($keyword:ident $number:ident $form:expr;)*) => {
        &[$($crate::selectors::Selector { keyword: stringify!($keyword), number: $number, form: $form }),*]
    };
}

impl Selector {
    /// `None` if the words are no value of it, as blank ones are for a number.
    pub fn value(&self, words: &[String]) -> Option<Value> {
        let first = words.first().map_or("", String::as_str);
        let padded = |text: &str, length: i32| {
            text.to_owned() + &" ".repeat((length as usize).saturating_sub(text.len()))
        };
        Some(match self.form {
            Form::Number(choices) => Value::Integer(number(choices, first)?),
            Form::Numbers(choices) => {
                let items = words.iter().flat_map(|word| word.split(','));
                Value::Integers(
                    items
                        .map(|word| number(choices, word))
                        .collect::<Option<_>>()?,
                )
            }
            Form::Flag => Value::Integer(number(YES_OR_NO, first)?),
            Form::Indicator => Value::Integers(vec![number(&[], first)?; 2]),
            Form::Text(length) => Value::Text(padded(first, length)),
            Form::Texts(length) => {
                Value::Texts(words.iter().map(|word| padded(word, length)).collect())
            }
            Form::Id => {
                Value::Bytes(hex::decode(format!("{first:0>digits$}", digits = 2 * ID_BYTES)).ok()?)
            }
        })
    }

    /// `None` if the value is of another type. Whoever takes the words checks them.
    pub fn words(&self, value: &Value) -> Option<Vec<String>> {
        Some(match (self.form, value) {
            (Form::Number(choices) | Form::Numbers(choices), Value::Integer(number)) => {
                vec![word(choices, *number)]
            }
            (Form::Numbers(choices), Value::Integers(numbers)) => {
                numbers.iter().map(|it| word(choices, *it)).collect()
            }
            (Form::Flag, Value::Integer(number)) => vec![word(YES_OR_NO, *number)],
            (Form::Text(_) | Form::Texts(_), Value::Text(text)) => vec![unpadded(text).to_owned()],
            (Form::Texts(_), Value::Texts(texts)) => {
                texts.iter().map(|text| unpadded(text).to_owned()).collect()
            }
            (Form::Id, Value::Bytes(bytes)) => {
                vec![hex::encode_upper(&bytes[bytes.len().saturating_sub(8)..])]
            }
            _ => return None,
        })
    }
}

pub fn unpadded(text: &str) -> &str {
    text.split('\0')
        .next()
        .unwrap_or_default()
        .trim_end_matches(' ')
}

fn number(choices: Choices, word: &str) -> Option<i32> {
    let chosen = choices
        .iter()
        .find(|(choice, _)| *choice == word)
        .map(|(_, number)| *number);
    chosen.or_else(|| {
        word.parse::<i64>()
            .ok()
            .map(|number| (number % WRAP) as i32)
    })
}

fn word(choices: Choices, number: i32) -> String {
    let chosen = choices.iter().find(|(_, own)| *own == number);
    chosen.map_or_else(|| number.to_string(), |(word, _)| (*word).to_owned())
}
