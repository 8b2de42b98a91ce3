//! Help for misspelt words.

/// Errors repeat at most this much of what was written.
const MAX_EXCERPT_CHARS: usize = 64;

/// "Did you mean X?", if one of the upper-case `keywords` is close to `written`.
pub fn suggestion<K: AsRef<str>>(
    written: &str,
    keywords: impl IntoIterator<Item = K>,
) -> Option<String> {
    if written.len() > MAX_EXCERPT_CHARS || !written.contains(|c: char| c.is_ascii_alphanumeric()) {
        return None;
    }
    let written = written.to_ascii_uppercase();
    let closeness = |keyword: &str| {
        let distance = strsim::osa_distance(&written, keyword);
        let shortened = written.len() >= 3 && keyword.starts_with(&written);
        let close = shortened || distance <= written.len().max(keyword.len()).div_ceil(3);
        close.then_some((!shortened, distance))
    };
    let (_, nearest) = keywords
        .into_iter()
        .filter_map(|keyword| Some((closeness(keyword.as_ref())?, keyword)))
        .min_by_key(|(closeness, _)| *closeness)?;
    Some(format!("Did you mean {}?", nearest.as_ref()))
}

/// A user's text, made short and safe to repeat in an error.
pub fn excerpt(text: &str) -> String {
    let mut shown = String::new();
    for (index, c) in text.chars().enumerate() {
        match c {
            _ if index == MAX_EXCERPT_CHARS => return shown + "...",
            '\'' | '"' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_keyword_is_suggested() {
        let suggest = |written| suggestion(written, ["MAXMSGL", "MAXDEPTH", "GET", "PUT"]);
        assert_eq!(suggest("maxdepht").unwrap(), "Did you mean MAXDEPTH?");
        assert_eq!(suggest("MAXD").unwrap(), "Did you mean MAXDEPTH?");
        assert_eq!(suggest("PTU").unwrap(), "Did you mean PUT?");
        assert_eq!(suggest("COLOUR"), None);
    }

    #[test]
    fn an_excerpt_is_short_and_printable() {
        assert_eq!(excerpt("it's\n\u{1b}é"), "it's\\n\\u{1b}é");
        assert_eq!(excerpt(&"x".repeat(65)), "x".repeat(64) + "...");
    }
}
