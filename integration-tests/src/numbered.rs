//! Bodies that say which message they are and when it was put, and that show any damage.

use std::time::Duration;

const WORD: usize = 8;

/// The time, then the number over and over. `length` is a multiple of 8, and at least 16.
pub fn body(number: u64, put_at: Duration, length: usize) -> Vec<u8> {
    let mut body = number.to_le_bytes().repeat(length / WORD);
    body[..WORD].copy_from_slice(&(put_at.as_nanos() as u64).to_le_bytes());
    body
}

/// The number and time, unless it is not a whole body of this length.
pub fn read(body: &[u8], length: usize) -> Option<(u64, Duration)> {
    let (time, numbers) = body.split_first_chunk::<WORD>()?;
    let (number, repeats) = numbers.split_first_chunk::<WORD>()?;
    let whole = body.len() == length && numbers.starts_with(repeats);
    let put_at = Duration::from_nanos(u64::from_le_bytes(*time));
    whole.then_some((u64::from_le_bytes(*number), put_at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_or_shortened_body_has_no_number() {
        let whole = body(77, Duration::from_secs(3), 64);
        assert_eq!(read(&whole, 64), Some((77, Duration::from_secs(3))));
        for index in WORD..64 {
            let mut changed = whole.clone();
            changed[index] ^= 1;
            assert_eq!(read(&changed, 64), None);
            assert_eq!(read(&whole[..index], 64), None);
        }
    }
}
