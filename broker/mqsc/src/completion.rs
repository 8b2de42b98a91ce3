//! What Tab offers in the shell.

use ferrymq_objects::{Attribute, Domain, Kind, command_noun};

use crate::{
    display,
    vocabulary::{self, Action, FORMS, Form},
};

#[rustfmt::skip]
const RULE_KEYWORDS: &[&str] = &[
    "ADDRESS(", "ADDRLIST(", "CHCKCLNT(", "CLNTUSER(", "DESCR(", "MCAUSER(", "QMNAME(", "SSLCERTI(", "SSLPEER(",
    "USERLIST(", "USERSRC(", "WARN(",
];

/// `typed` is a command up to the cursor. Returns how many of its last bytes are the word being
/// typed, and what that word could be.
pub fn complete(typed: &str) -> (usize, Vec<String>) {
    let typed = typed.to_ascii_uppercase();
    let before = typed.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    let word = &typed[before.len()..];
    let mut offers = if before.matches('\'').count() % 2 == 1 {
        Vec::new()
    } else {
        offers(before)
    };
    offers.retain(|offer| offer.starts_with(word));
    offers.sort();
    offers.dedup();
    (word.len(), offers)
}

fn offers(before: &str) -> Vec<String> {
    let words: Vec<_> = before
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty())
        .collect();
    let noun_of = |form: &Form| {
        format!(
            "{}{}",
            form.noun,
            if form.syntax.starts_with('(') {
                "("
            } else {
                " "
            }
        )
    };
    let form = match words[..] {
        [] => {
            return FORMS
                .iter()
                .map(|form| form.verb)
                .chain(["END", "HELP"])
                .map(|verb| format!("{verb} "))
                .collect();
        }
        ["HELP"] => return FORMS.iter().map(|form| form.noun.to_owned()).collect(),
        [verb] => {
            return FORMS
                .iter()
                .filter(|form| form.verb == vocabulary::full_verb(verb))
                .map(noun_of)
                .collect();
        }
        [verb, noun, ..] => FORMS.iter().find(|form| {
            (form.verb, form.noun) == (vocabulary::full_verb(verb), vocabulary::full_noun(noun))
        }),
    };
    let Some(form) = form else { return Vec::new() };
    let mut kinds: Vec<_> = Kind::ALL
        .into_iter()
        .filter(|kind| command_noun(kind.object_type()) == form.noun)
        .collect();
    let is_named = |kind: &Kind| {
        kind.subtype()
            .is_some_and(|subtype| before.contains(&format!("TYPE({subtype})")))
    };
    if kinds.iter().any(is_named) {
        kinds.retain(is_named);
    }
    let attributes = kinds
        .iter()
        .flat_map(|kind| kind.attributes())
        .filter(|it| !it.is_read_only());
    if before.rfind('(') > before.rfind(')') {
        let opened = attributes
            .filter(|it| before.trim_end().ends_with('(') && Some(&it.keyword()) == words.last());
        return opened
            .flat_map(choices)
            .map(|choice| format!("{choice})"))
            .collect();
    }
    let mut offers = options(form.syntax);
    match form.action {
        Action::Define(_) | Action::Alter(_) => {
            offers.extend(attributes.flat_map(|it| match it.domain() {
                Domain::Flag { .. } => {
                    vec![format!("{} ", it.keyword()), format!("NO{} ", it.keyword())]
                }
                _ => vec![format!("{}(", it.keyword())],
            }))
        }
        Action::Display(subject) => offers.extend(
            display::fields_of(subject)
                .iter()
                .map(|it| format!("{} ", it.keyword)),
        ),
        _ if form.noun == "CHLAUTH" => {
            offers.extend(RULE_KEYWORDS.iter().map(|it| (*it).to_owned()))
        }
        _ => {}
    }
    offers
}

fn choices(attribute: &Attribute) -> &'static [&'static str] {
    match attribute.domain() {
        Domain::Choice(choices)
        | Domain::Choices(choices)
        | Domain::ChoiceOrNumber { choices, .. } => choices,
        _ => &[],
    }
}

/// The upper-case words of a syntax that stand outside parentheses.
fn options(syntax: &str) -> Vec<String> {
    let outside = syntax.split(')').flat_map(|part| {
        let kept = part.find('(').map_or(part, |opening| &part[..=opening]);
        kept.split([' ', '[', ']', '|'])
    });
    let keywords = outside.filter(|word| word.starts_with(|c: char| c.is_ascii_uppercase()));
    keywords
        .map(|word| {
            if word.ends_with('(') {
                word.to_owned()
            } else {
                format!("{word} ")
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_offers_what_can_come_next() {
        for (typed, expected) in [
            ("de", &["DEFINE ", "DELETE "][..]),
            ("def ql", &["QLOCAL("]),
            ("alter qmg", &["QMGR "]),
            ("DEF QL(A) maxd", &["MAXDEPTH("]),
            ("DEF QL(A) rep", &["REPLACE "]),
            ("DEF QL(A) USAGE(x", &["XMITQ)"]),
            ("DEF CHL(A) CHLTYPE(RCVR) con", &[]),
            ("DEF CHL(A) CHLTYPE(SDR) conn", &["CONNAME("]),
            ("DIS QS(*) curd", &["CURDEPTH "]),
            ("DEF QL(A) DESCR('é max", &[]),
        ] {
            assert_eq!(complete(typed).1, expected, "{typed}");
        }
        assert_eq!(complete("DEF QL(A) maxd").0, 4);
    }
}
