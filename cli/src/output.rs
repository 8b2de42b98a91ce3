//! Writing to standard output and standard error, either of which may be closed.

use std::{
    fmt::Display,
    io::{self, Write},
    os::fd::AsFd,
};

pub use ferrymq_operations::rendering::{age, counted, error_json, plain, time_json};
use ferrymq_proto::{Error, Reason};
use tokio::io::AsyncWriteExt;

/// Prints a result. A reader that has left, as `head` does, wanted no more, so that is no failure.
pub fn print(text: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(fault) if fault.kind() != io::ErrorKind::BrokenPipe => Err(write_failure(&fault)),
        _ => Ok(()),
    }
}

/// Prints progress or a complaint, in one write so that processes sharing a log do not interleave.
pub fn note(text: impl Display) {
    drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
}

/// Standard output for messages: unbuffered, and written off the runtime's thread, so that a full
/// pipe stops neither signals nor the connection's keep-alives.
pub struct MessageSink(tokio::fs::File);

impl MessageSink {
    pub fn stdout() -> Result<Self, Error> {
        let descriptor = io::stdout().as_fd().try_clone_to_owned();
        let file = std::fs::File::from(descriptor.map_err(|fault| write_failure(&fault))?);
        Ok(Self(file.into()))
    }

    /// When it succeeds, the operating system has every byte.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let written = async {
            self.0.write_all(bytes).await?;
            self.0.flush().await
        };
        written.await.map_err(|fault| write_failure(&fault))
    }
}

/// Aligns the rows under the header. A column of numbers is aligned on the right.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let cells = |column: usize| rows.iter().map(move |row| row[column].as_str());
    let mut lines = vec![String::new(); rows.len() + 1];
    for (column, title) in header.into_iter().enumerate() {
        let width = cells(column).map(str::len).fold(title.len(), usize::max);
        let numeric = cells(column).all(|cell| cell.parse::<u64>().is_ok());
        for (line, cell) in lines
            .iter_mut()
            .zip([title].into_iter().chain(cells(column)))
        {
            line.push_str(&match numeric {
                true => format!("{cell:>width$}  "),
                false => format!("{cell:<width$}  "),
            });
        }
    }
    let trimmed: Vec<&str> = lines.iter().map(|line| line.trim_end()).collect();
    trimmed.join("\n")
}

/// Asks on the terminal. Anything but a yes is a no.
pub fn confirm(question: impl Display) -> bool {
    let mut answer = String::new();
    let asked = write!(io::stderr(), "{question} [y/N] ");
    let answered = asked.and_then(|()| io::stdin().read_line(&mut answer));
    answered.is_ok() && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
}

fn write_failure(fault: &io::Error) -> Error {
    let cause = format!("standard output cannot be written ({fault})");
    Error::new(Reason::RESOURCE_PROBLEM, cause)
        .with_remedy("Check the program or the disk that the output goes to.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_text_left_and_numbers_right() {
        let rows = [["ORDERS", "7", ""], ["B", "120000", "full"]].map(|row| row.map(String::from));
        assert_eq!(
            table(["QUEUE", "DEPTH", "NOTE"], &rows),
            "QUEUE    DEPTH  NOTE\nORDERS       7\nB       120000  full"
        );
    }
}
