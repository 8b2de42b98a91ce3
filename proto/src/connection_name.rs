//! Where a channel dials: the value of CONNAME.

use std::{fmt, net::Ipv6Addr};

use crate::{Error, Reason};

/// A host and a port, written `host(port)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionName {
    /// A DNS name or an IP address. An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
}

impl ConnectionName {
    pub const DEFAULT_PORT: u16 = 1414;

    /// Reads one or more of `host` or `host(port)`, separated by commas.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, Error> {
        text.split(',').map(|one| Self::parse(one.trim())).collect()
    }

    /// Whether `text` has the form of a DNS name or an IP address.
    pub fn is_host(text: &str) -> bool {
        let is_label = |label: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
            (1..=63).contains(&label.len()) && label.chars().all(allowed)
        };
        let is_ipv6 = |address: &str| address.parse::<Ipv6Addr>().is_ok();
        if let Some((address, zone)) = text.split_once('%') {
            return is_ipv6(address) && zone.split('.').all(is_label);
        }
        let name = text.strip_suffix('.').unwrap_or(text);
        is_ipv6(text) || (name.len() <= 253 && name.split('.').all(is_label))
    }

    fn parse(text: &str) -> Result<Self, Error> {
        let (host, port) = match text.split_once('(') {
            Some((host, rest)) => (host.trim_end(), parse_port(text, rest)?),
            None => (text, Self::DEFAULT_PORT),
        };
        let host = without_brackets(host);
        if Self::is_host(host) {
            let host = host.to_owned();
            return Ok(Self { host, port });
        }
        if host.is_empty() {
            return Err(invalid(text, "it names no host"));
        }
        if let Some((host, port)) = host.rsplit_once(':')
            && let (host, Ok(port)) = (without_brackets(host), port.parse::<u16>())
            && Self::is_host(host)
        {
            let error = invalid(text, "the port goes in parentheses, not after a colon");
            return Err(error.with_remedy(format!("Write '{host}({port})'.")));
        }
        Err(invalid(text, "its host is not a DNS name or IP address"))
    }
}

impl fmt::Display for ConnectionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.host, self.port)
    }
}

/// `rest` is what follows the opening parenthesis in `text`.
fn parse_port(text: &str, rest: &str) -> Result<u16, Error> {
    let Some(port) = rest.strip_suffix(')').filter(|port| !port.contains(')')) else {
        return Err(invalid(text, "it does not end after one port and a `)`"));
    };
    match port.trim().parse() {
        Ok(port @ 1..) => Ok(port),
        _ => Err(invalid(text, "its port is not a number from 1 to 65535")),
    }
}

fn without_brackets(host: &str) -> &str {
    let inner = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    inner.unwrap_or(host)
}

fn invalid(text: &str, fault: &str) -> Error {
    let shown: String = text.chars().take(80).collect();
    let cause = format!("{shown:?} is not a connection name: {fault}");
    Error::new(Reason::ATTR_VALUE_ERROR, cause)
        .with_remedy("Write 'host(port)', or several with commas between them.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let names = ConnectionName::parse_list(text).unwrap();
        let shown: Vec<_> = names.iter().map(ToString::to_string).collect();
        shown.join(",")
    }

    #[test]
    fn every_usual_form_is_read() {
        assert_eq!(read("127.0.0.1(14142)"), "127.0.0.1(14142)");
        assert_eq!(read("mq-1.example.com"), "mq-1.example.com(1414)");
        assert_eq!(read(" a ( 1 ) , b,c(3) "), "a(1),b(1414),c(3)");
        assert_eq!(read("::1(9),[::1](9),::1"), "::1(9),::1(9),::1(1414)");
        assert_eq!(read("fe80::1%eth0(9)"), "fe80::1%eth0(9)");
    }

    #[test]
    fn a_colon_before_the_port_gets_the_right_form() {
        for (text, remedy) in [
            ("host:1415", "Write 'host(1415)'."),
            ("[::1]:1415", "Write '::1(1415)'."),
        ] {
            let error = ConnectionName::parse_list(text).unwrap_err();
            assert_eq!(error.remedy(), remedy);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let bad = [
            "",
            "a,",
            "(1)",
            "a(",
            "a()",
            "a(0)",
            "a(65536)",
            "a(x)",
            "a(1)b",
            "a(1) b(2)",
            "a b",
            "a..b",
            "é",
            "tcp://a",
        ];
        for text in bad {
            let error = ConnectionName::parse_list(text).unwrap_err();
            assert_eq!(error.reason(), Reason::ATTR_VALUE_ERROR, "{text}");
        }
    }
}
