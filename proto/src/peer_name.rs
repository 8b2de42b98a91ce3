//! Distinguished names, and the patterns of SSLPEER that they are held to.

use std::{fmt, str::FromStr};

use crate::{Error, Reason};

/// The most telling first. Only OU and DC may repeat.
#[rustfmt::skip]
const TYPES: &[&str] = &[
    "SERIALNUMBER", "MAIL", "UID", "CN", "T", "OU", "DC", "O", "STREET", "L", "ST", "PC", "C",
    "UNSTRUCTUREDNAME", "UNSTRUCTUREDADDRESS", "DNQ",
];

const SYNONYMS: &[(&str, &str)] = &[
    ("E", "MAIL"),
    ("EMAILADDRESS", "MAIL"),
    ("POSTALCODE", "PC"),
    ("S", "ST"),
    ("SP", "ST"),
    ("USERID", "UID"),
];

/// Types and values, the narrowest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DistinguishedName(pub Vec<(String, String)>);

/// Such as `CN=app*,O=Bank`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerPattern(DistinguishedName);

impl DistinguishedName {
    /// The value of a type, unless it is missing or ambiguous.
    pub fn only(&self, wanted: &str) -> Option<&str> {
        let mut values = self.values(wanted);
        let first = values.next()?;
        values.next().is_none().then_some(first)
    }

    fn values<'a>(&'a self, wanted: &str) -> impl Iterator<Item = &'a str> {
        let parts = self.0.iter().filter(move |(kind, _)| kind == wanted);
        parts.map(|(_, value)| value.as_str())
    }
}

impl PeerPattern {
    /// Each of its types must match, and a repeated one in order. Case is ignored.
    pub fn matches(&self, name: &DistinguishedName) -> bool {
        self.0.0.iter().all(|(kind, _)| {
            let mut values = name.values(kind);
            let fits = |pattern| {
                values
                    .next()
                    .is_some_and(|value| fits(kind, pattern, value))
            };
            self.0.values(kind).all(fits)
        })
    }

    /// Higher for a pattern that says more.
    pub fn precision(&self) -> impl Ord + use<> {
        let of_value = |value: &str| (!value.contains('*'), value.replace('*', "").len());
        let of_type = |kind: &&str| Vec::from_iter(self.0.values(kind).map(of_value));
        Vec::from_iter(TYPES.iter().map(of_type))
    }
}

fn fits(kind: &str, pattern: &str, value: &str) -> bool {
    let plain = |text: &str| match kind {
        "SERIALNUMBER" => text.replace(':', "").trim_start_matches('0').to_lowercase(),
        _ => text.to_lowercase(),
    };
    let (pattern, value) = (plain(pattern), plain(value));
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(rest), Some(_)) => value.contains(rest.strip_suffix('*').unwrap_or(rest)),
        (Some(end), None) => value.ends_with(end),
        (None, Some(start)) => value.starts_with(start),
        (None, None) => value == pattern,
    }
}

impl FromStr for DistinguishedName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let part = |item: &String| {
            let (kind, value) = item
                .split_once('=')
                .ok_or_else(|| mistake(format!("{:?} is not TYPE=value", item.trim())))?;
            let kind = kind.trim().to_ascii_uppercase();
            let synonym = SYNONYMS.iter().find(|(other, _)| *other == kind);
            let kind = synonym.map_or(kind.as_str(), |(_, usual)| usual);
            if !TYPES.contains(&kind) {
                return Err(mistake(format!(
                    "{kind:?} is no part of a certificate's name"
                )));
            }
            Ok((kind.to_owned(), value.trim().to_owned()))
        };
        items(text)?
            .iter()
            .map(part)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// Splits at commas and semicolons, except within double quotes or after a backslash.
fn items(text: &str) -> Result<Vec<String>, Error> {
    let (mut items, mut item, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = text.chars();
    while let Some(next) = characters.next() {
        match next {
            '"' => quoted = !quoted,
            '\\' => item.extend(characters.next()),
            ',' | ';' if !quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(next),
        }
    }
    if quoted {
        return Err(mistake("a double quote is not closed".into()));
    }
    items.push(item);
    Ok(items)
}

fn mistake(cause: String) -> Error {
    Error::new(Reason::ATTR_VALUE_ERROR, cause)
        .with_remedy("Write it as in 'CN=app*,O=\"Bank, Ltd\"'. A * may start or end a value.")
}

impl FromStr for PeerPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name: DistinguishedName = text.parse()?;
        for (kind, value) in &name.0 {
            if value.trim_matches('*').contains('*') {
                return Err(mistake(format!("{value:?} has a * in its middle")));
            }
            if !matches!(kind.as_str(), "OU" | "DC") && name.only(kind).is_none() {
                return Err(mistake(format!("{kind} is given twice")));
            }
        }
        Ok(Self(name))
    }
}

/// It parses to the same name.
impl fmt::Display for DistinguishedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (kind, value)) in self.0.iter().enumerate() {
            write!(f, "{}{kind}=", if index == 0 { "" } else { "," })?;
            value.chars().try_for_each(|next| match next {
                ',' | ';' | '"' | '\\' => write!(f, "\\{next}"),
                _ if next.is_control() => f.write_str("\u{fffd}"),
                _ => write!(f, "{next}"),
            })?;
        }
        Ok(())
    }
}

impl fmt::Display for PeerPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_part_must_match() {
        let name = r#"SERIALNUMBER=00:8A,CN=App1,OU=Pay,OU=IT,O="Bank, Ltd",ST=Kent"#;
        let name: DistinguishedName = name.parse().unwrap();
        assert_eq!(name.to_string().parse(), Ok(name.clone()));
        let matches = |pattern: &str| pattern.parse::<PeerPattern>().unwrap().matches(&name);
        for pattern in [
            "CN=app1",
            "cn = *p1; SP=k*",
            "CN=*PP*",
            "OU=*,OU=IT",
            r"O=Bank\, Ltd",
            "SERIALNUMBER=8a",
        ] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in [
            "CN=app",
            "CN=app1,L=*",
            "OU=IT",
            "OU=IT,OU=Pay",
            "OU=*,OU=*,OU=*",
        ] {
            assert!(!matches(pattern), "{pattern}");
        }
        for mistake in ["", "app", "XX=a", "CN=a*b", "CN=a,CN=b", "O=\"a"] {
            assert!(mistake.parse::<PeerPattern>().is_err(), "{mistake}");
        }
    }
}
