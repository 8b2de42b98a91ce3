//! Where a channel dials from: the value of LOCLADDR.

use std::{ops::RangeInclusive, str::FromStr};

use crate::{ConnectionName, Error, Reason};

/// Written `host`, `host(port)` or `host(low,high)`, where the host may be left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalAddress {
    pub host: Option<String>,
    pub ports: Option<RangeInclusive<u16>>,
}

impl FromStr for LocalAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |fault: &str| {
            let shown: String = text.chars().take(80).collect();
            let cause = format!("{shown:?} is not a local address: {fault}");
            Error::new(Reason::ATTR_VALUE_ERROR, cause)
                .with_remedy("Write 'host', 'host(port)' or 'host(low,high)'.")
        };
        let (host, ports) = match text.trim().split_once('(') {
            Some((host, rest)) => {
                let ports = parse_ports(rest).ok_or_else(|| {
                    invalid("it does not end with a port, or a rising pair of them, and a `)`")
                })?;
                (host.trim_end(), Some(ports))
            }
            None => (text.trim(), None),
        };
        if !host.is_empty() && !ConnectionName::is_host(host) {
            return Err(invalid("its host is not a DNS name or IP address"));
        }
        let host = (!host.is_empty()).then(|| host.to_owned());
        Ok(Self { host, ports })
    }
}

fn parse_ports(text: &str) -> Option<RangeInclusive<u16>> {
    let text = text.strip_suffix(')')?;
    let (low, high) = text.split_once(',').unwrap_or((text, text));
    let ports = low.trim().parse().ok()?..=high.trim().parse().ok()?;
    (*ports.start() > 0 && !ports.is_empty()).then_some(ports)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_and_the_ports_are_each_optional() {
        for (text, host, ports) in [
            ("", None, None),
            ("::1", Some("::1"), None),
            ("here (7)", Some("here"), Some(7..=7)),
            ("(1000, 2000)", None, Some(1000..=2000)),
        ] {
            let host = host.map(str::to_owned);
            assert_eq!(text.parse(), Ok(LocalAddress { host, ports }));
        }
        for text in ["a b", "a(0)", "a(2,1)", "a(1", "a(1),b(2)", "a(70000)"] {
            assert!(text.parse::<LocalAddress>().is_err(), "{text}");
        }
    }
}
