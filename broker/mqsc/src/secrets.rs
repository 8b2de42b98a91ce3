//! Keeps passwords out of what is echoed and remembered.

use std::sync::LazyLock;

use ferrymq_objects::{Kind, MASK};

static KEYWORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let attributes = Kind::ALL.into_iter().flat_map(Kind::attributes);
    attributes
        .filter(|it| it.is_secret())
        .map(|it| it.keyword())
        .collect()
});

/// The same text, with a mask for the value of each secret attribute.
pub fn without_secrets(text: &str) -> String {
    let (mut shown, mut rest) = (String::new(), text);
    while let Some(opening) = rest.find('(') {
        let (before, value) = rest.split_at(opening + 1);
        shown.push_str(before);
        rest = value;
        let keyword = before[..opening]
            .trim_end()
            .rsplit(|c: char| !c.is_ascii_alphabetic())
            .next();
        if KEYWORDS
            .iter()
            .any(|secret| keyword.is_some_and(|it| it.eq_ignore_ascii_case(secret)))
        {
            let mut quoted = false;
            let end = value.find(|c| {
                quoted ^= c == '\'';
                c == ')' && !quoted
            });
            let (secret, after) = value.split_at(end.unwrap_or(value.len()));
            shown.push_str(if secret.trim_matches([' ', '\'']).is_empty() {
                secret
            } else {
                MASK
            });
            rest = after;
        }
    }
    shown + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secrets_are_masked() {
        assert_eq!(
            without_secrets(
                "DEF AUTHINFO(A) ldappwd ('a)''b') DESCR(x) PASSWORD(' ') KEYRPWD('open"
            ),
            "DEF AUTHINFO(A) ldappwd (********) DESCR(x) PASSWORD(' ') KEYRPWD(********"
        );
    }
}
