//! Splits a rules table into entries of `KEYWORD(value)` items, each with its place in the file.

use ferrymq_mqsc::likely_encoding;

use super::{Fault, Position};

/// Joined files have a byte order mark in the middle, and DOS editors end a file with Ctrl-Z.
const FILE_MARKS: [char; 2] = ['\u{feff}', '\u{1a}'];

pub struct Item {
    /// In upper case.
    pub keyword: String,
    pub at: Position,
    /// In upper case unless it was quoted, and without trailing blanks.
    pub value: String,
    pub value_at: Position,
}

/// Each entry has at least one item.
pub fn split(bytes: &[u8]) -> Vec<Result<Vec<Item>, Fault>> {
    let text = decode(bytes).replace("\r\n", "\n");
    let mut entries = Vec::new();
    let mut entry: Vec<(Position, char)> = Vec::new();
    let mut continued: Option<(Position, char)> = None;
    for (text, line) in text.split(['\n', '\r']).zip(1..) {
        let text = text.trim_start_matches(FILE_MARKS).trim_end();
        if text.is_empty() || text.trim_start().starts_with('*') {
            continue;
        }
        let keeps_indent = matches!(continued, Some((_, '-')));
        let placed = (1..).map(|column| Position { line, column });
        let placed = placed.zip(text.chars());
        entry.extend(placed.skip_while(|(_, c)| !keeps_indent && c.is_whitespace()));
        continued = entry.pop_if(|(_, last)| matches!(last, '+' | '-'));
        if continued.is_none() {
            entries.push(Scanner::new(&entry).items());
            entry.clear();
        }
    }
    entries.extend(continued.map(|(at, sign)| {
        let remedy = format!("Check that the table is complete, and remove the last {sign}.");
        Err(at.fault("the table ends in the middle of a continued entry", remedy))
    }));
    entries.retain(|entry| !entry.as_ref().is_ok_and(Vec::is_empty));
    entries
}

fn decode(bytes: &[u8]) -> String {
    likely_encoding(bytes).decode(bytes).0.into_owned()
}

struct Scanner<'a> {
    rest: &'a [(Position, char)],
    end: Position,
}

impl<'a> Scanner<'a> {
    fn new(entry: &'a [(Position, char)]) -> Self {
        let mut end = entry.last().map_or(Position::START, |(at, _)| *at);
        end.column += 1;
        Self { rest: entry, end }
    }

    fn items(mut self) -> Result<Vec<Item>, Fault> {
        let is_not_text = |c: char| c == char::REPLACEMENT_CHARACTER || c == '\0';
        if let Some((at, _)) = self.rest.iter().find(|(_, c)| is_not_text(*c)) {
            let remedy = "Save the table as UTF-8 or UTF-16.";
            return Err(at.fault("this is not text in the table's encoding", remedy));
        }
        let mut items = Vec::new();
        loop {
            self.take_while(|c| c.is_whitespace() || c == ',');
            if self.rest.is_empty() {
                return Ok(items);
            }
            items.push(self.item()?);
        }
    }

    fn item(&mut self) -> Result<Item, Fault> {
        let at = self.here();
        let keyword = self.take_while(|c| c.is_ascii_alphanumeric());
        let keyword = keyword.to_ascii_uppercase();
        if let ("", Some((_, stray))) = (keyword.as_str(), self.rest.first()) {
            let remedy = "Write KEYWORD(value). A comment takes a whole line, and starts with *.";
            return Err(at.fault(format!("{stray:?} is not the start of a keyword"), remedy));
        }
        self.take_while(char::is_whitespace);
        if !self.take('(') {
            let remedy = format!("Write {keyword}(value).");
            return Err(at.fault(format!("{keyword} has no value"), remedy));
        }
        self.take_while(char::is_whitespace);
        let value_at = self.here();
        let value = self.value()?;
        self.take_while(char::is_whitespace);
        if !self.take(')') {
            let cause = format!("the value of {keyword} should end here, with )");
            let remedy =
                "Add the ), or put a value that holds blanks or commas in 'single quotes'.";
            return Err(self.here().fault(cause, remedy));
        }
        if value.is_empty() {
            let remedy = format!("Give one, or write {keyword}(' ') for a blank.");
            return Err(value_at.fault(format!("{keyword} has no value"), remedy));
        }
        Ok(Item {
            keyword,
            at,
            value: value.trim_end().to_owned(),
            value_at,
        })
    }

    fn value(&mut self) -> Result<String, Fault> {
        let at = self.here();
        if !self.take('\'') {
            let bare = self.take_while(|c| !c.is_whitespace() && !"(),'".contains(c));
            // As part of a pattern, it would silently match nothing.
            if bare.contains(['"', '‘', '’', '“', '”']) {
                let remedy = "Use plain 'single quotes'.";
                return Err(at.fault("the value is in the wrong kind of quotes", remedy));
            }
            return Ok(bare.to_ascii_uppercase());
        }
        let mut quoted = String::new();
        loop {
            quoted += &self.take_while(|c| c != '\'');
            if !self.take('\'') {
                let remedy = "Close it. Inside quotes, write a quote as ''.";
                return Err(at.fault("this quote is never closed", remedy));
            }
            if !self.take('\'') {
                return Ok(quoted);
            }
            quoted.push('\'');
        }
    }

    fn here(&self) -> Position {
        self.rest.first().map_or(self.end, |(at, _)| *at)
    }

    fn take(&mut self, wanted: char) -> bool {
        let found = self.rest.first().is_some_and(|(_, c)| *c == wanted);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let count = self.rest.iter().take_while(|(_, c)| wanted(*c)).count();
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        taken.iter().map(|(_, c)| c).collect()
    }
}
