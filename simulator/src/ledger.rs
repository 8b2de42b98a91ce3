//! What was put and what its producer was told, and the audit of what arrived.

use std::collections::BTreeMap;

use bytes::Bytes;

/// At each site, consumers move all that arrives to this queue.
pub const SEEN: &str = "SEEN";

#[derive(Default)]
pub struct Ledger {
    pub units: Vec<Outcome>,
    /// By number.
    puts: Vec<Put>,
}

/// Of a unit of work, or of a put outside one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Never committed.
    Undone,
    /// The request that commits it was sent, and no answer came.
    Unknown,
    Acknowledged,
}

#[derive(Clone, Debug)]
pub struct Put {
    pub unit: usize,
    pub length: usize,
    pub persistent: bool,
    /// Each gets a copy. If there are none, any one site gets it.
    pub sites: Vec<usize>,
    /// Messages that share one must reach each site in order.
    pub stream: Option<usize>,
}

impl Ledger {
    /// Returns its body.
    pub fn enter(&mut self, put: Put) -> Vec<u8> {
        let body = body(self.puts.len(), put.length);
        self.puts.push(put);
        body
    }

    /// `seen` has each site's bodies, in order. Returns how many there are.
    pub fn audit(&self, seen: &[Vec<Bytes>]) -> Result<u64, String> {
        let mut reached = vec![Vec::new(); self.puts.len()];
        let mut latest = BTreeMap::new();
        for (site, bodies) in seen.iter().enumerate() {
            for arrived in bodies {
                let number = arrived
                    .first_chunk()
                    .map(|it| u32::from_be_bytes(*it) as usize);
                let known = number.and_then(|number| Some((number, self.puts.get(number)?)));
                let Some((number, put)) =
                    known.filter(|(number, put)| *arrived == body(*number, put.length))
                else {
                    return Err(format!(
                        "site {site} has a body that was never put: {arrived:?}"
                    ));
                };
                if reached[number].contains(&site)
                    || reached[number].len() == put.sites.len().max(1)
                {
                    return Err(format!("message {number} was repeated: {put:?}"));
                } else if !put.sites.is_empty() && !put.sites.contains(&site) {
                    return Err(format!("message {number} strayed to site {site}: {put:?}"));
                } else if put.stream.is_some()
                    && latest.insert((site, put.stream), number) > Some(number)
                {
                    return Err(format!("message {number} was overtaken: {put:?}"));
                }
                reached[number].push(site);
            }
        }
        let mut has_shown = vec![false; self.units.len()];
        for (put, sites) in self.puts.iter().zip(&reached) {
            has_shown[put.unit] |= !sites.is_empty();
        }
        for (number, (put, sites)) in self.puts.iter().zip(&reached).enumerate() {
            let lacks_a_copy = put.persistent && sites.len() < put.sites.len().max(1);
            let fault = match self.units[put.unit] {
                Outcome::Undone if !sites.is_empty() => "arrived, and was never committed",
                Outcome::Acknowledged if lacks_a_copy => "was lost",
                Outcome::Unknown if lacks_a_copy && has_shown[put.unit] => {
                    "is missing from a unit that arrived"
                }
                _ => continue,
            };
            return Err(format!("message {number} {fault}: {put:?}"));
        }
        Ok(seen.iter().map(|bodies| bodies.len() as u64).sum())
    }
}

/// The number, and then bytes that show a misplaced segment.
fn body(number: usize, length: usize) -> Vec<u8> {
    let filler = (4..length).map(|index| ((index + number) % 251) as u8);
    (number as u32)
        .to_be_bytes()
        .into_iter()
        .chain(filler)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Messages 0 and 1 are one unit, and each goes to sites 0 and 1.
    fn audit(outcome: Outcome, seen: [&[usize]; 2]) -> Result<u64, String> {
        let put = Put {
            unit: 0,
            length: 9,
            persistent: true,
            sites: vec![0, 1],
            stream: Some(0),
        };
        let ledger = Ledger {
            units: vec![outcome],
            puts: vec![put; 2],
        };
        ledger.audit(&seen.map(|numbers| {
            numbers
                .iter()
                .map(|number| body(*number, 9).into())
                .collect()
        }))
    }

    #[test]
    fn each_kind_of_fault_is_found() {
        assert_eq!(audit(Outcome::Unknown, [&[], &[]]), Ok(0));
        assert_eq!(audit(Outcome::Unknown, [&[0, 1], &[0, 1]]), Ok(4));
        for (outcome, second, finding) in [
            (Outcome::Acknowledged, &[0][..], "lost"),
            (Outcome::Acknowledged, &[0, 1, 1], "repeated"),
            (Outcome::Acknowledged, &[1, 0], "overtaken"),
            (Outcome::Acknowledged, &[0, 1, 2], "never put"),
            (Outcome::Unknown, &[], "missing from a unit"),
            (Outcome::Undone, &[0, 1], "never committed"),
        ] {
            assert!(
                audit(outcome, [&[0, 1], second])
                    .unwrap_err()
                    .contains(finding),
                "{finding}"
            );
        }
    }
}
