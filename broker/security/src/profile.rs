//! Generic profiles of authority records.

use wildmatch::WildMatch;

/// `?` is one character and `*` any run within a qualifier. A qualifier `**` is any number of them.
pub struct Profile {
    /// `None` for `**`.
    qualifiers: Vec<Option<WildMatch>>,
    pub precision: Vec<u8>,
}

impl Profile {
    /// It may hold `**` only once.
    pub fn new(text: &str) -> Self {
        let qualifier = |part| (part != "**").then(|| WildMatch::new(part));
        Self {
            qualifiers: text.split('.').map(qualifier).collect(),
            precision: precision(text),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        let parts: Vec<_> = name.split('.').collect();
        let fits = |(qualifier, part): (&Option<WildMatch>, &&str)| {
            qualifier.as_ref().is_some_and(|it| it.matches(part))
        };
        let Some(gap) = self.qualifiers.iter().position(Option::is_none) else {
            return parts.len() == self.qualifiers.len()
                && self.qualifiers.iter().zip(&parts).all(fits);
        };
        let (before, after) = (&self.qualifiers[..gap], &self.qualifiers[gap + 1..]);
        parts.len() >= before.len() + after.len()
            && before.iter().zip(&parts).all(fits)
            && after.iter().rev().zip(parts.iter().rev()).all(fits)
    }
}

/// Compared from the left, a character beats `?`, which beats `*`, which beats `**`. Where one
/// pattern is the start of another, it loses if it ends in a wildcard.
pub fn precision(pattern: &str) -> Vec<u8> {
    let rank = |next| match next {
        '\0' => 1,
        '*' => 2,
        '?' => 3,
        _ => 4,
    };
    let end = if pattern.ends_with('*') { 3 } else { 5 };
    pattern
        .replace("**", "\0")
        .chars()
        .map(rank)
        .chain([end])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_keep_to_their_qualifiers() {
        for (profile, matching, other) in [
            ("A.*", "A.B", "A.B.C"),
            ("A*", "AB", "AB.C"),
            ("A.?", "A.B", "A.BC"),
            ("A.**", "A", "AB"),
            ("A.**.Z", "A.Z", "A"),
            ("**.Z", "A.B.Z", "A.Z.B"),
        ] {
            let profile = Profile::new(profile);
            assert!(
                profile.matches(matching) && !profile.matches(other),
                "{matching}"
            );
        }
    }

    #[test]
    fn the_leftmost_difference_decides() {
        let best_first = [
            "AB.CD", "AB.CD.**", "AB.C?", "AB.C*", "AB.*D", "AB.*", "AB.**", "A?.CD", "*.CD",
            "**.CD", "**",
        ];
        assert!(best_first.map(precision).is_sorted_by(|a, b| a > b));
    }
}
