//! Joins lines into commands: comments, continuations and semicolons.

use std::{fmt, mem};

use crate::fault::Fault;

/// A longer command is refused as soon as it passes this length.
pub const MAX_COMMAND_BYTES: usize = 64 << 10;

/// Stands for bytes that are not valid in the script's encoding. Only comments may hold it.
pub(crate) const NOT_TEXT: char = '\0';

const MAX_ECHO_BYTES: usize = 2048;

/// Joined files have a byte order mark in the middle, and DOS editors end a file with Ctrl-Z.
const FILE_MARKS: [char; 2] = ['\u{feff}', '\u{1a}'];

/// Takes a script one character at a time, in bounded memory.
#[derive(Debug, Default)]
pub struct Assembler {
    lines_done: usize,
    line: OpenLine,
    command: Option<OpenCommand>,
    after_carriage_return: bool,
}

/// One line of a script.
#[derive(Debug)]
pub struct Line {
    /// For the echo. `None` when only the end of the input completes the statement.
    pub(crate) text: Option<String>,
    pub(crate) starts_command: bool,
    /// The command that this line completes.
    pub statement: Option<Statement>,
}

/// One command's text, and where each piece of it was written.
#[derive(Debug, Default)]
pub struct Statement {
    pub(crate) text: String,
    /// The offset in `text` at which each line's piece starts, in order.
    pieces: Vec<(usize, Position)>,
    /// Set if it is already known that it cannot run.
    pub(crate) fault: Option<Fault>,
    /// Where more than a comment follows its semicolon.
    pub(crate) ignored_text: Option<Position>,
}

/// Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    line: usize,
    column: usize,
}

#[derive(Debug, Default)]
struct OpenLine {
    part: Part,
    columns: usize,
    echo: String,
    /// The blanks that it starts with, which belong to the command after a `-`.
    indent: String,
    starts_command: bool,
    last_non_blank: Option<char>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Indent,
    Comment,
    Command,
    AfterSemicolon,
    Ignored,
}

#[derive(Debug, Default)]
struct OpenCommand {
    /// `None` once it has been refused as too long. The rest is then skipped.
    statement: Option<Statement>,
    in_quotes: bool,
    keeps_indent: bool,
}

impl Assembler {
    /// Returns a line at its end, or at once if its command has grown too long.
    pub fn push(&mut self, c: char) -> Option<Line> {
        let after_carriage_return = mem::replace(&mut self.after_carriage_return, c == '\r');
        match c {
            '\n' if after_carriage_return => None,
            '\n' | '\r' => Some(self.end_line()),
            _ if self.line.columns == 0 && FILE_MARKS.contains(&c) => None,
            _ => self.extend_line(c),
        }
    }

    /// Call it at the end of the input, until it returns `None`.
    pub fn finish(&mut self) -> Option<Line> {
        if self.line.columns > 0 {
            return Some(self.end_line());
        }
        let mut statement = self.command.take()?.statement?;
        let end = statement.text.len();
        statement.fault = Some(Fault::syntax(
            &(end..end),
            "the input ends in the middle of a continued command",
            "Check that the script is complete, and remove the last + or -.",
        ));
        Some(Line {
            text: None,
            starts_command: false,
            statement: Some(statement),
        })
    }

    /// Whether the next line continues a command.
    pub fn is_continuing(&self) -> bool {
        self.command.is_some()
    }

    /// Forgets a command that is being continued.
    pub fn cancel(&mut self) {
        self.command = None;
    }

    fn extend_line(&mut self, c: char) -> Option<Line> {
        self.line.columns += 1;
        if self.line.echo.len() < MAX_ECHO_BYTES {
            self.line.echo.push(c);
        }
        match (self.line.part, c) {
            (Part::Indent, _) if c.is_whitespace() => {
                let has_room = self.line.indent.len() <= MAX_COMMAND_BYTES;
                self.line.indent.extend(has_room.then_some(c));
            }
            (Part::Indent, '*') => self.line.part = Part::Comment,
            (Part::Indent, _) => {
                self.start_piece();
                return self.extend_command(c);
            }
            (Part::Command, _) => return self.extend_command(c),
            (Part::AfterSemicolon, '*') => self.line.part = Part::Ignored,
            (Part::AfterSemicolon, _) if !c.is_whitespace() && c != ';' => {
                self.line.part = Part::Ignored;
                let here = self.position();
                if let Some(statement) = self.command.as_mut()?.statement.as_mut() {
                    statement.ignored_text = Some(here);
                }
            }
            _ => {}
        }
        None
    }

    fn start_piece(&mut self) {
        let mut start = self.position();
        self.line.part = Part::Command;
        self.line.starts_command = self.command.is_none();
        let command = self.command.get_or_insert_with(|| OpenCommand {
            statement: Some(Statement::default()),
            ..OpenCommand::default()
        });
        let Some(statement) = &mut command.statement else {
            return;
        };
        let offset = statement.text.len();
        if command.keeps_indent {
            start.column = 1;
            statement.text.push_str(&self.line.indent);
        }
        // A line that held only its sign added nothing, and any number of those may come.
        statement.pieces.pop_if(|(last, _)| *last == offset);
        statement.pieces.push((offset, start));
    }

    fn extend_command(&mut self, c: char) -> Option<Line> {
        let command = self.command.as_mut()?;
        match c {
            ';' if !command.in_quotes => {
                self.line.part = Part::AfterSemicolon;
                return None;
            }
            '\'' => command.in_quotes = !command.in_quotes,
            _ => {}
        }
        if !c.is_whitespace() {
            self.line.last_non_blank = Some(c);
        }
        let text = &mut command.statement.as_mut()?.text;
        if text.len() + c.len_utf8() <= MAX_COMMAND_BYTES {
            text.push(c);
            return None;
        }
        let mut statement = command.statement.take()?;
        statement.fault = Some(Fault::syntax(
            &(0..0),
            format!("the command is longer than {} KiB", MAX_COMMAND_BYTES >> 10),
            "Check that this is an MQSC script, and look for a stray + or - at the end of lines.",
        ));
        Some(Line {
            text: Some(mem::take(&mut self.line.echo)),
            starts_command: mem::take(&mut self.line.starts_command),
            statement: Some(statement),
        })
    }

    fn end_line(&mut self) -> Line {
        self.lines_done += 1;
        let line = mem::take(&mut self.line);
        let statement = match (line.part, line.last_non_blank) {
            (Part::Indent | Part::Comment, _) => None,
            (Part::Command, Some(sign @ ('+' | '-'))) => {
                self.continue_after(sign);
                None
            }
            _ => self.command.take().and_then(|command| command.statement),
        };
        let only_semicolon = line.starts_command && line.last_non_blank.is_none();
        let only_semicolon = only_semicolon
            && statement
                .as_ref()
                .is_some_and(|statement| statement.ignored_text.is_none());
        Line {
            text: Some(line.echo),
            starts_command: line.starts_command && !only_semicolon,
            statement: statement.filter(|_| !only_semicolon),
        }
    }

    fn continue_after(&mut self, sign: char) {
        let Some(command) = &mut self.command else {
            return;
        };
        command.keeps_indent = sign == '-';
        if let Some(Statement { text, .. }) = &mut command.statement {
            text.truncate(text.trim_end().len());
            text.pop();
        }
    }

    fn position(&self) -> Position {
        Position {
            line: self.lines_done + 1,
            column: self.line.columns,
        }
    }
}

impl Statement {
    /// Where the character at this offset was written.
    pub(crate) fn position(&self, offset: usize) -> Position {
        let piece = self.pieces.iter().rfind(|(start, _)| *start <= offset);
        let (start, position) = piece.copied().unwrap_or_default();
        let before = self.text.get(start..offset).unwrap_or_default();
        Position {
            column: position.column + before.chars().count(),
            ..position
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

#[cfg(test)]
mod tests {
    use crate::Script;

    fn commands(script: &str) -> Vec<String> {
        let lines = Script::new(script.as_bytes()).map(Result::unwrap);
        let statements = lines.filter_map(|line| line.statement);
        statements.map(|statement| statement.text).collect()
    }

    #[test]
    fn plus_drops_the_next_indent_and_minus_keeps_it() {
        assert_eq!(
            commands("DEF+ \n  INE 'a -\n  b+c-d'"),
            ["DEFINE 'a   b+c-d'"]
        );
    }

    #[test]
    fn comments_and_blank_lines_vanish_even_inside_a_command() {
        let script = "* it's +\nA +\n* B +\n\n   * C\n D\n* E -\nF";
        assert_eq!(commands(script), ["A D", "F"]);
    }

    #[test]
    fn an_unquoted_semicolon_ends_the_command_and_its_line() {
        let script = "A ';''+\n;'; B +\nC +\n;\n ; \nD";
        assert_eq!(commands(script), ["A ';'';'", "C ", "D"]);
    }
}
