//! Keeps passwords out of what is echoed and remembered.

use std::sync::LazyLock;

use ferrymq_objects::{Kind, MASK, suggestion};

const MAX_WORD_BYTES: usize = 64;

static KEYWORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let attributes = Kind::ALL.into_iter().flat_map(Kind::attributes);
    attributes
        .filter(|it| it.is_secret())
        .map(|it| it.keyword())
        .collect()
});

/// Masks the values of secret attributes in a command, one line after another.
#[derive(Debug, Default)]
pub struct Censor {
    /// The last word, which a continuation may part from its value.
    word: String,
    word_ended: bool,
    secret: Option<Secret>,
}

#[derive(Debug, Default)]
struct Secret {
    quoted: bool,
}

impl Censor {
    pub fn mask(&mut self, line: &str) -> String {
        if self.secret.is_none() && line.trim_start().starts_with('*') {
            return Self::default().mask_piece(line);
        }
        let kept = line.trim_end();
        let (piece, mark) = line.split_at(kept.strip_suffix(['+', '-']).unwrap_or(line).len());
        self.mask_piece(piece) + mark
    }

    fn mask_piece(&mut self, piece: &str) -> String {
        let (mut shown, mut hidden) = (String::new(), String::new());
        let masked = |hidden: String| match hidden.trim_matches([' ', '\'']) {
            "" => hidden,
            _ => MASK.to_owned(),
        };
        for next in piece.chars() {
            match &mut self.secret {
                Some(Secret { quoted: false }) if next == ')' => {
                    shown += &masked(std::mem::take(&mut hidden));
                    self.secret = None;
                }
                Some(secret) => {
                    secret.quoted ^= next == '\'';
                    hidden.push(next);
                    continue;
                }
                None => self.follow(next),
            }
            shown.push(next);
        }
        shown + &masked(hidden)
    }

    fn follow(&mut self, next: char) {
        if next.is_ascii_alphabetic() {
            if std::mem::take(&mut self.word_ended) || self.word.len() > MAX_WORD_BYTES {
                self.word.clear();
            }
            self.word.push(next.to_ascii_uppercase());
        } else if next.is_whitespace() {
            self.word_ended = true;
        } else if is_secret(&std::mem::take(&mut self.word)) && next == '(' {
            self.secret = Some(Secret::default());
        }
    }
}

/// A misspelling of such a keyword holds the secret all the same.
fn is_secret(word: &str) -> bool {
    let is_known = || {
        let mut attributes = Kind::ALL.into_iter().flat_map(Kind::attributes);
        attributes.any(|it| it.keyword() == word)
    };
    KEYWORDS.contains(&word)
        || (word.len() > 5 && suggestion(word, &*KEYWORDS).is_some() && !is_known())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secrets_are_masked() {
        assert_eq!(
            Censor::default()
                .mask("DEF AUTHINFO(A) ldappwd ('a)''b') DESCR(x) PASSWORD(' ') KEYRPWD('open"),
            "DEF AUTHINFO(A) ldappwd (********) DESCR(x) PASSWORD(' ') KEYRPWD(********"
        );
    }

    #[test]
    fn a_secret_is_masked_across_lines_and_under_a_misspelt_keyword() {
        for (lines, shown) in [
            (
                ["LDAPPWD( +", " 'secret') DESCR(x)"],
                "LDAPPWD( +********) DESCR(x)",
            ),
            (["LDAPPWD('sec+", "ret')"], "LDAPPWD(********+********)"),
            (["LDAPPWD +", "('secret')"], "LDAPPWD +(********)"),
            (
                ["ldappwdd('secret') +", "SSLKEYR('x')"],
                "ldappwdd(********) +SSLKEYR('x')",
            ),
        ] {
            let mut censor = Censor::default();
            assert_eq!(lines.map(|line| censor.mask(line)).concat(), shown);
        }
    }
}
