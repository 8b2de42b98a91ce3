//! Splits a command into keywords and their values.

use ferrymq_objects::excerpt;

use crate::{
    assembler::NOT_TEXT,
    fault::{Fault, Span},
};

/// What word processors and input methods put in place of `'`.
const TYPOGRAPHIC_QUOTES: [char; 12] =
    ['‘', '’', '‚', '‛', '“', '”', '„', '«', '»', '´', '′', '＇'];

/// `KEYWORD`, or `KEYWORD(values)`.
#[derive(Debug)]
pub(crate) struct Parameter {
    pub keyword: Word,
    pub values: Option<Vec<Word>>,
}

/// Without its quotes, or else folded to upper case.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    pub text: String,
    pub span: Span,
}

pub(crate) fn parameters(text: &str) -> Result<Vec<Parameter>, Fault> {
    if let Some(at) = text.find(NOT_TEXT) {
        return Err(Fault::syntax(
            &(at..at + 1),
            "the command holds bytes that are not valid text",
            "Save the script as UTF-8 or UTF-16; only comments may be in another encoding.",
        ));
    }
    let mut lexer = Lexer { text, at: 0 };
    let mut parameters = Vec::new();
    while let Some(next) = lexer.skip(is_separator) {
        let keyword = lexer.keyword(next)?;
        let has_values = lexer.skip(char::is_whitespace) == Some('(');
        let values = has_values.then(|| lexer.values(&keyword)).transpose()?;
        parameters.push(Parameter { keyword, values });
    }
    Ok(parameters)
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl Lexer<'_> {
    fn keyword(&mut self, next: char) -> Result<Word, Fault> {
        let (cause, remedy) = match next {
            '(' => ("this ( follows no keyword", "Put a keyword before it."),
            ')' => ("this ) closes nothing", "Remove it."),
            '\'' => (
                "a quoted value stands outside parentheses",
                "Write KEYWORD('value').",
            ),
            '#' | '*' if self.at > 0 => (
                "a comment cannot follow a command",
                "Put it on a line of its own that starts with *.",
            ),
            '#' => ("# does not start a comment", "Start the line with *."),
            '+' | '-' => (
                "a continuation sign is not at the end of its line",
                "Remove it, or what follows it.",
            ),
            _ => return self.unquoted(),
        };
        Err(Fault::syntax(&self.here(), cause, remedy))
    }

    fn values(&mut self, keyword: &Word) -> Result<Vec<Word>, Fault> {
        let opening = self.here();
        self.at += 1;
        let mut values = Vec::new();
        loop {
            match self.skip(is_separator) {
                Some(')') => break,
                Some('\'') => values.push(self.quoted()?),
                Some('(') if self.is_closed_twice() => {
                    return Err(Fault::syntax(
                        &self.here(),
                        "an unquoted value cannot hold parentheses",
                        "Put it in single quotes, as in CONNAME('host(1414)').",
                    ));
                }
                Some('(') | None => {
                    let cause = format!("the ( after {} is not closed", excerpt(&keyword.text));
                    return Err(Fault::syntax(&opening, cause, "Add a ) after its value."));
                }
                Some(_) => values.push(self.unquoted()?),
            }
        }
        self.at += 1;
        Ok(values)
    }

    fn quoted(&mut self) -> Result<Word, Fault> {
        let start = self.at;
        loop {
            self.at += 1;
            if self.skip(|c| c != '\'').is_none() {
                self.refuse_typographic_quotes(start)?;
                return Err(Fault::syntax(
                    &(start..start + 1),
                    "this quote is not closed",
                    "Add the closing ', and write a quote within a value as ''.",
                ));
            }
            self.at += 1;
            if !self.text[self.at..].starts_with('\'') {
                let text = self.text[start + 1..self.at - 1].replace("''", "'");
                let span = start..self.at;
                return Ok(Word { text, span });
            }
        }
    }

    fn unquoted(&mut self) -> Result<Word, Fault> {
        let start = self.at;
        self.skip(|c| !is_separator(c) && !matches!(c, '(' | ')' | '\''));
        self.refuse_typographic_quotes(start)?;
        let span = start..self.at;
        let text = self.text[span.clone()].to_ascii_uppercase();
        Ok(Word { text, span })
    }

    /// Looks at what has been read since `start`.
    fn refuse_typographic_quotes(&self, start: usize) -> Result<(), Fault> {
        let mut quotes = self.text[start..self.at].match_indices(TYPOGRAPHIC_QUOTES);
        let Some((offset, quote)) = quotes.next() else {
            return Ok(());
        };
        Err(Fault::syntax(
            &(start + offset..start + offset + quote.len()),
            format!("{quote} is a typographic quote"),
            "Replace it with the plain single quote '.",
        ))
    }

    /// Tells `A(b(1))` from `A(b C(1)`, at the inner parenthesis.
    fn is_closed_twice(&self) -> bool {
        let rest = &self.text[self.at..];
        rest.matches(')').count() > rest.matches('(').count()
    }

    /// Moves past what matches, and returns the character that follows.
    fn skip(&mut self, matches: impl Fn(char) -> bool) -> Option<char> {
        let rest = self.text[self.at..].trim_start_matches(matches);
        self.at = self.text.len() - rest.len();
        rest.chars().next()
    }

    /// The next character, which is ASCII.
    fn here(&self) -> Span {
        self.at..self.at + 1
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ','
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let show = |Parameter { keyword, values }| match values {
            Some::<Vec<Word>>(values) => {
                let values: Vec<_> = values.into_iter().map(|word| word.text).collect();
                format!("{}[{}]", keyword.text, values.join("|"))
            }
            None => keyword.text,
        };
        let shown: Vec<_> = parameters(text).unwrap().into_iter().map(show).collect();
        shown.join(" ")
    }

    #[test]
    fn only_unquoted_text_is_folded() {
        assert_eq!(read("def ql(a.b) descr('a.B')"), "DEF QL[A.B] DESCR[a.B]");
    }

    #[test]
    fn blanks_and_commas_separate() {
        assert_eq!(read("a ,,\tb ( c , d )e(*f)g()"), "A B[C|D] E[*F] G[]");
    }

    #[test]
    fn quotes_hold_anything() {
        assert_eq!(
            read(r#"a('(1),;\"’' '''' 'it''s' '')"#),
            r#"A[(1),;\"’|'|it's|]"#
        );
    }
}
