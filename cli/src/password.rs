//! Reads passwords, which never go on a command line.

use std::{
    env,
    fs::File,
    io::{self, IsTerminal, Read},
    path::Path,
};

use ferrymq_proto::{Error, Reason};

const MAX_BYTES: u64 = 64 << 10;

/// For `--user`.
pub fn of_caller(user: &str, file: Option<&Path>) -> Result<String, Error> {
    match (file, env::var("FERRY_PASSWORD")) {
        (Some(path), _) => first_line(File::open(path), &path.display().to_string()),
        (None, Ok(password)) => Ok(password),
        (None, Err(_)) => typed(&format!("Password for {user}: ")),
    }
}

/// One to be set: typed twice, or else the first line of standard input.
pub fn new_for(user: &str) -> Result<String, Error> {
    if !io::stdin().is_terminal() {
        return first_line(Ok(io::stdin()), "standard input");
    }
    let password = typed(&format!("New password for {user}: "))?;
    if password.is_empty() || password != typed("Again: ")? {
        return Err(
            Error::new(Reason::OPTIONS_ERROR, "the passwords are empty, or differ")
                .with_remedy("Try again."),
        );
    }
    Ok(password)
}

fn typed(prompt: &str) -> Result<String, Error> {
    rpassword::prompt_password(prompt).map_err(|fault| {
        Error::new(
            Reason::ENVIRONMENT_ERROR,
            format!("a password cannot be asked for ({fault})"),
        )
        .with_remedy("Set FERRY_PASSWORD, or give --password-file.")
    })
}

fn first_line(source: io::Result<impl Read>, name: &str) -> Result<String, Error> {
    let lacking = |why: String| {
        Error::new(
            Reason::ENVIRONMENT_ERROR,
            format!("{name} gives no password ({why})"),
        )
        .with_remedy("Put it on the first line, in UTF-8.")
    };
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(MAX_BYTES).read_to_end(&mut bytes))
        .map_err(|fault| lacking(fault.to_string()))?;
    // A byte order mark overrules UTF-8, and is dropped.
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    match text.split(['\r', '\n']).next().unwrap_or_default() {
        "" => Err(lacking("its first line is empty".into())),
        line if line.contains(['\0', char::REPLACEMENT_CHARACTER]) => {
            Err(lacking("its first line is not text".into()))
        }
        line => Ok(line.to_owned()),
    }
}
