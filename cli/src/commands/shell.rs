//! The line editor of `ferry mqsc`: its history and its completion.

use std::path::PathBuf;

use ferrymq_proto::DataRoot;
use rustyline::{
    CompletionType, Config, Context, Editor, Helper, Result, completion::Completer,
    highlight::Highlighter, hint::Hinter, history::FileHistory, validate::Validator,
};

const HISTORY_FILE: &str = "mqsc_history";
const HISTORY_LINES: usize = 1000;

pub struct Shell {
    editor: Editor<Keywords, FileHistory>,
    history: Option<PathBuf>,
}

/// It holds the earlier lines of a continued command.
struct Keywords(String);

impl Shell {
    pub fn open() -> Result<Self> {
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .max_history_size(HISTORY_LINES)?;
        let mut editor = Editor::with_config(config.build())?;
        editor.set_helper(Some(Keywords(String::new())));
        let history = DataRoot::from_env()
            .ok()
            .map(|root| root.path().join(HISTORY_FILE));
        // A history that cannot be kept is no reason to refuse the shell.
        history
            .iter()
            .for_each(|path| drop(editor.load_history(path)));
        Ok(Self { editor, history })
    }

    pub fn read_line(&mut self, prompt: &str, continues: bool) -> Result<String> {
        if let Some(Keywords(earlier)) = self.editor.helper_mut().filter(|_| !continues) {
            earlier.clear();
        }
        let line = self.editor.readline(prompt)?;
        let mut has_secret = false;
        if let Some(Keywords(earlier)) = self.editor.helper_mut() {
            earlier.push_str(line.trim_end().trim_end_matches(['+', '-']));
            has_secret = ferrymq_mqsc::Censor::default().mask(earlier) != *earlier;
        }
        if !has_secret && self.editor.add_history_entry(&line)? {
            self.history
                .iter()
                .for_each(|path| drop(self.editor.append_history(path)));
        }
        Ok(line)
    }
}

impl Completer for Keywords {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> Result<(usize, Vec<String>)> {
        let (length, offers) = ferrymq_mqsc::complete(&format!("{} {}", self.0, &line[..cursor]));
        Ok((cursor - length, offers))
    }
}

impl Hinter for Keywords {
    type Hint = String;
}

impl Highlighter for Keywords {}
impl Validator for Keywords {}
impl Helper for Keywords {}
