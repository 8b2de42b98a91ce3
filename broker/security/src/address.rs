//! The patterns of ADDRESS and ADDRLIST.

use std::{net::IpAddr, ops::RangeInclusive};

use ferrymq_objects::excerpt;
use ferrymq_proto::{ConnectionName, Error, Reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddressPattern {
    Any,
    /// Callers' names are not looked up, so it may or may not match.
    Host,
    /// Four parts for IPv4, and eight for IPv6.
    Parts(Vec<RangeInclusive<u16>>),
}

impl AddressPattern {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let parsed = if matches!(text, "" | "*") {
            Some(Self::Any)
        } else if let Ok(exact) = text.parse::<IpAddr>() {
            Some(Self::Parts(
                parts_of(exact)
                    .into_iter()
                    .map(|part| part..=part)
                    .collect(),
            ))
        } else if text.contains(':') {
            parse_parts(text, ':', 8, 16, u16::MAX)
        } else if text.contains(char::is_alphabetic) {
            ConnectionName::is_host(&text.replace('*', "x")).then_some(Self::Host)
        } else {
            parse_parts(text, '.', 4, 10, 255)
        };
        parsed.ok_or_else(|| {
            Error::new(
                Reason::ATTR_VALUE_ERROR,
                format!("{} is not an address pattern", excerpt(text)),
            )
            .with_remedy("Write it as in '10.1.2.3', '10.1.*', '10.1.2.1-9' or '2001:db8:*'.")
        })
    }

    pub fn may_match(&self, address: IpAddr) -> bool {
        let Self::Parts(ranges) = self else {
            return true;
        };
        let parts = parts_of(address);
        parts.len() == ranges.len()
            && ranges
                .iter()
                .zip(&parts)
                .all(|(range, part)| range.contains(part))
    }

    /// Higher for one that is narrower, from the left.
    pub fn precision(&self) -> Vec<u16> {
        match self {
            Self::Any => vec![0],
            Self::Host => vec![1],
            Self::Parts(ranges) => {
                let narrowness = ranges
                    .iter()
                    .map(|range| u16::MAX - (range.end() - range.start()));
                [2].into_iter().chain(narrowness).collect()
            }
        }
    }
}

fn parts_of(address: IpAddr) -> Vec<u16> {
    match address.to_canonical() {
        IpAddr::V4(address) => address.octets().map(u16::from).to_vec(),
        IpAddr::V6(address) => address.segments().to_vec(),
    }
}

/// The parts that are left out are zeros at a `::`, or else anything at the only `*`.
fn parse_parts(
    text: &str,
    separator: char,
    count: usize,
    radix: u32,
    most: u16,
) -> Option<AddressPattern> {
    let split = |text: &'_ str| Vec::from_iter(text.split_terminator(separator).map(str::to_owned));
    let parts = match text.split_once("::") {
        Some((before, after)) => {
            let (before, after) = (split(before), split(after));
            let zeros = vec!["0".to_owned(); count.checked_sub(before.len() + after.len())?];
            [before, zeros, after].concat()
        }
        None => {
            let mut parts = split(text);
            let missing = count.checked_sub(parts.len())?;
            if missing > 0 {
                let star = parts
                    .iter()
                    .position(|part| part == "*")
                    .filter(|_| text.matches('*').count() == 1)?;
                parts.splice(star..star, vec!["*".to_owned(); missing]);
            }
            parts
        }
    };
    let number = |text| {
        u16::from_str_radix(text, radix)
            .ok()
            .filter(|number| *number <= most)
    };
    let ranges = parts.iter().map(|part| match part.split_once('-') {
        _ if part == "*" => Some(0..=most),
        Some((low, high)) => Some(number(low)?..=number(high)?).filter(|range| !range.is_empty()),
        None => number(part).map(|only| only..=only),
    });
    ranges.collect::<Option<_>>().map(AddressPattern::Parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_and_ranges_cover_parts() {
        for (pattern, inside, outside) in [
            ("10.1.2.3", "::ffff:10.1.2.3", "10.1.2.30"),
            ("10.*", "10.200.3.4", "110.0.0.1"),
            ("10.*.4", "10.2.3.4", "10.4.4.5"),
            ("10.1.2.1-9", "10.1.2.9", "10.1.2.10"),
            ("*.*.*.*", "1.2.3.4", "::1"),
            ("2001:DB8:*", "2001:db8:1::2", "2001:db9::"),
            ("fe80::1-f", "fe80::a", "fe80::1:1"),
        ] {
            let parsed = AddressPattern::parse(pattern).unwrap();
            let matches = |address: &str| parsed.may_match(address.parse().unwrap());
            assert!(matches(inside) && !matches(outside), "{pattern}");
        }
        for mistake in [
            "10.1",
            "10.1.2.256",
            "10.*.*",
            "1.2.3.9-1",
            "1.2.3.4.5",
            "10.0.0.0/8",
            "1::2::3",
            "a b",
        ] {
            assert!(AddressPattern::parse(mistake).is_err(), "{mistake}");
        }
    }
}
