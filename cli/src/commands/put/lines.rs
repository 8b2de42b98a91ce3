use bytes::Bytes;
use ferrymq_proto::{Error, Reason};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const READ_BYTES: usize = 256 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Splits any bytes into lines, each without its LF or CRLF, in bounded memory.
pub struct Lines<R> {
    input: BufReader<R>,
    max_length: usize,
    /// Some editors start a UTF-8 file with a mark that is no part of its first line.
    expect_mark: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(input: R, max_length: usize, utf_8: bool) -> Self {
        Self {
            input: BufReader::with_capacity(READ_BYTES, input),
            max_length,
            expect_mark: utf_8,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let mut line = Vec::new();
        // A line cut off here is over the limit even without its mark and its line end.
        let enough_to_judge = self.max_length + BYTE_ORDER_MARK.len() + "\r\n".len();
        let mut input = (&mut self.input).take(enough_to_judge as u64);
        input.read_until(b'\n', &mut line).await.map_err(|fault| {
            let cause = format!("standard input cannot be read ({fault})");
            Error::new(Reason::ENVIRONMENT_ERROR, cause).with_remedy("Give it a file or a pipe.")
        })?;
        if std::mem::take(&mut self.expect_mark) && line.starts_with(BYTE_ORDER_MARK) {
            line.drain(..BYTE_ORDER_MARK.len());
        }
        if line.is_empty() {
            return Ok(None);
        }
        if line.pop_if(|last| *last == b'\n').is_some() {
            line.pop_if(|last| *last == b'\r');
        }
        if line.len() > self.max_length {
            return Err(super::too_long("the line", self.max_length));
        }
        Ok(Some(line.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn split(input: &[u8]) -> Result<Vec<Bytes>, Reason> {
        let mut lines = Lines::new(input, 4, true);
        let mut found = Vec::new();
        while let Some(line) = lines.next().await.map_err(|error| error.reason())? {
            found.push(line);
        }
        Ok(found)
    }

    #[tokio::test]
    async fn only_the_line_end_and_a_leading_mark_are_dropped() {
        let found = split(b"\xef\xbb\xbfabcd\r\n\n\r\r\n\xff\0\n\xef\xbb\xbf\nend\r").await;
        let expected: [&[u8]; 6] = [b"abcd", b"", b"\r", b"\xff\0", b"\xef\xbb\xbf", b"end\r"];
        assert_eq!(found.unwrap(), expected);
        assert_eq!(split(b"").await, Ok(Vec::new()));
        assert_eq!(split(BYTE_ORDER_MARK).await, Ok(Vec::new()));
    }

    #[tokio::test]
    async fn a_line_over_the_limit_is_refused_rather_than_split() {
        for length in 5..12 {
            for mark in [BYTE_ORDER_MARK, b""] {
                let input = [mark, &vec![b'x'; length], b"\r\n"].concat();
                assert_eq!(split(&input).await, Err(Reason::MSG_TOO_BIG_FOR_Q_MGR));
            }
        }
    }
}
