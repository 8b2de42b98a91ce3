//! A command's keywords, taken one by one. Whatever nobody takes is a mistake.

use std::collections::{BTreeMap, btree_map::Entry};

use ferrymq_objects::{Attribute, excerpt, suggestion, unknown_attribute};
use ferrymq_proto::Reason;

use crate::{
    fault::{Fault, Span},
    lexer::{Parameter, Word},
};

pub(crate) struct Parameters {
    left: BTreeMap<String, Parameter>,
    /// Every keyword asked for, which is what a misspelt one is compared with.
    known: Vec<String>,
}

impl Parameters {
    pub fn new(parameters: impl Iterator<Item = Parameter>) -> Result<Self, Fault> {
        let mut left = BTreeMap::new();
        for parameter in parameters {
            let Word { text, span } = &parameter.keyword;
            let Entry::Vacant(entry) = left.entry(text.clone()) else {
                let cause = format!("{} is given twice", excerpt(text));
                return Err(Fault::syntax(span, cause, "Give it once."));
            };
            entry.insert(parameter);
        }
        let known = Vec::new();
        Ok(Self { left, known })
    }

    pub fn take(&mut self, keyword: &str) -> Option<Parameter> {
        self.known.push(keyword.to_owned());
        self.left.remove(keyword)
    }

    /// Takes it only if it is there with parentheses.
    pub fn take_with_values(&mut self, keyword: &str) -> Option<Parameter> {
        self.left.get(keyword)?.values.as_ref()?;
        self.left.remove(keyword)
    }

    /// A keyword without parentheses.
    pub fn bare(&mut self, keyword: &str) -> Result<Option<Span>, Fault> {
        self.take(keyword).map(Parameter::into_bare).transpose()
    }

    /// One of two bare keywords that exclude each other: true for the first.
    pub fn either(&mut self, first: &str, second: &str) -> Result<Option<bool>, Fault> {
        match (self.bare(first)?, self.bare(second)?) {
            (Some(one), Some(other)) => {
                let later = if one.start > other.start { one } else { other };
                let cause = format!("{first} and {second} contradict each other");
                Err(Fault::syntax(&later, cause, "Give one of them."))
            }
            (None, None) => Ok(None),
            (one, _) => Ok(Some(one.is_some())),
        }
    }

    /// `KEYWORD` or `NOKEYWORD`.
    pub fn flag(&mut self, keyword: &str) -> Result<Option<bool>, Fault> {
        self.either(keyword, &format!("NO{keyword}"))
    }

    pub fn value(&mut self, keyword: &str) -> Result<Option<Word>, Fault> {
        self.take(keyword).map(Parameter::into_value).transpose()
    }

    /// The parameter for an attribute, under its keyword or its synonym.
    pub fn attribute(&mut self, attribute: &Attribute) -> Result<Option<Parameter>, Fault> {
        let keyword = attribute.keyword();
        let older = attribute.synonym().and_then(|it| self.left.remove(it));
        match (self.take(keyword), older) {
            (Some(_), Some(Parameter { keyword: older, .. })) => {
                let cause = format!("{} and {keyword} are one attribute", older.text);
                Err(Fault::syntax(&older.span, cause, "Give one of them."))
            }
            (current, older) => Ok(current.or(older)),
        }
    }

    pub fn choice<'a>(
        &mut self,
        keyword: &str,
        choices: &[&'a str],
    ) -> Result<Option<&'a str>, Fault> {
        let word = self.value(keyword)?;
        word.map(|word| word.choose(keyword, choices)).transpose()
    }

    /// A number no less than `min`.
    pub fn number(&mut self, keyword: &str, min: u64) -> Result<Option<(u64, Span)>, Fault> {
        let Some(word) = self.value(keyword)? else {
            return Ok(None);
        };
        match word.text.trim().parse() {
            Ok(number) if number >= min => Ok(Some((number, word.span))),
            _ => Err(word.refuse(keyword, format!("Use a whole number from {min} up."))),
        }
    }

    /// Blank if it is not given.
    pub fn text(&mut self, keyword: &str) -> Result<String, Fault> {
        Ok(self
            .value(keyword)?
            .map(|word| word.text)
            .unwrap_or_default())
    }

    /// Its values that are not blank.
    pub fn list(&mut self, keyword: &str) -> Result<Vec<Word>, Fault> {
        let mut words = self
            .take(keyword)
            .map(Parameter::into_values)
            .transpose()?
            .unwrap_or_default();
        words
            .iter_mut()
            .for_each(|word| word.text = word.text.trim().to_owned());
        words.retain(|word| !word.text.is_empty());
        Ok(words)
    }

    /// Whether it is given with this value. It is left to be taken.
    pub fn has(&self, keyword: &str, value: &str) -> bool {
        let values = self.left.get(keyword).and_then(|it| it.values.as_deref());
        matches!(values, Some([only]) if only.text.trim().eq_ignore_ascii_case(value))
    }

    pub fn span_of(&self, keyword: &str) -> Option<Span> {
        Some(self.left.get(keyword)?.keyword.span.clone())
    }

    /// Ends a command whose other keywords would be attributes.
    pub fn finish_attributes(&self, owner: &str) -> Result<(), Fault> {
        let Some(Word { text, span }) = self.first_left() else {
            return Ok(());
        };
        let error = unknown_attribute(owner, text, &self.known);
        Err(Fault::new(span, error))
    }

    /// Ends a command that takes only options.
    pub fn finish(&self, owner: &str) -> Result<(), Fault> {
        let Some(Word { text, span }) = self.first_left() else {
            return Ok(());
        };
        let remedy = suggestion(text, &self.known).unwrap_or_else(|| match self.known.as_slice() {
            [] => "Leave it out.".to_owned(),
            known => format!("It takes {}.", known.join(", ")),
        });
        let cause = format!("unknown keyword {} for {owner}", excerpt(text));
        Err(Fault::syntax(span, cause, remedy))
    }

    fn first_left(&self) -> Option<&Word> {
        let keywords = self.left.values().map(|parameter| &parameter.keyword);
        keywords.min_by_key(|keyword| keyword.span.start)
    }
}

impl Parameter {
    pub fn into_bare(self) -> Result<Span, Fault> {
        let Word { text, span } = self.keyword;
        if self.values.is_some() {
            let cause = format!("{} takes no value here", excerpt(&text));
            return Err(Fault::syntax(&span, cause, "Remove the parentheses."));
        }
        Ok(span)
    }

    pub fn into_values(self) -> Result<Vec<Word>, Fault> {
        let Word { text, span } = self.keyword;
        self.values.ok_or_else(|| {
            let cause = format!("{text} needs a value");
            Fault::syntax(&span, cause, format!("Write {text}(...)."))
        })
    }

    /// Its one value, without trailing blanks. Empty parentheses hold a blank.
    pub fn into_value(self) -> Result<Word, Fault> {
        let Word { text, span } = self.keyword.clone();
        let mut values = self.into_values()?;
        if let [first, second, ..] = values.as_slice() {
            let remedy = match first.text.starts_with('"') {
                true => "Put it in single quotes; double quotes do not quote.",
                false => {
                    "Put a value with blanks or commas in single quotes, and double a quote within it."
                }
            };
            let cause = format!("{text} takes one value");
            return Err(Fault::syntax(&second.span, cause, remedy));
        }
        let text = String::new();
        let mut word = values.pop().unwrap_or(Word { text, span });
        word.text.truncate(word.text.trim_end_matches(' ').len());
        Ok(word)
    }
}

impl Word {
    /// Which of `choices` this value of `keyword` is.
    pub fn choose<'a>(&self, keyword: &str, choices: &[&'a str]) -> Result<&'a str, Fault> {
        let chosen = choices.iter().find(|c| c.eq_ignore_ascii_case(&self.text));
        chosen.copied().ok_or_else(|| {
            let listed = || format!("Use {}.", choices.join(" or "));
            self.refuse(
                keyword,
                suggestion(&self.text, choices).unwrap_or_else(listed),
            )
        })
    }

    pub fn refuse(&self, keyword: &str, remedy: String) -> Fault {
        let cause = match self.text.as_str() {
            "" => format!("{keyword} cannot be blank"),
            text => format!("{keyword} cannot be {}", excerpt(text)),
        };
        Fault::because(Reason::ATTR_VALUE_ERROR, &self.span, cause, remedy)
    }
}
