use std::fmt;

/// Checks what came out against what went in: the numbered bodies from 0 up.
pub struct Audit {
    seen: Vec<bool>,
    highest: Option<usize>,
    got: u64,
    doubled: u64,
    out_of_order: u64,
    unexpected: u64,
}

pub fn body(number: u64) -> String {
    format!("order {number:08}")
}

impl Audit {
    pub fn new(put: u64) -> Self {
        Self {
            seen: vec![false; put as usize],
            highest: None,
            got: 0,
            doubled: 0,
            out_of_order: 0,
            unexpected: 0,
        }
    }

    pub fn record(&mut self, got: &[u8]) {
        self.got += 1;
        match self.number_of(got) {
            None => self.unexpected += 1,
            Some(number) if self.seen[number] => self.doubled += 1,
            Some(number) => {
                self.seen[number] = true;
                self.out_of_order += u64::from(Some(number) < self.highest);
                self.highest = self.highest.max(Some(number));
            }
        }
    }

    pub fn passed(&self) -> bool {
        self.faults().iter().all(|(_, count)| *count == 0)
    }

    fn faults(&self) -> [(&str, u64); 4] {
        let lost = self.seen.iter().filter(|seen| !**seen).count();
        [
            ("lost", lost as u64),
            ("doubled", self.doubled),
            ("out of order", self.out_of_order),
            ("unexpected", self.unexpected),
        ]
    }

    fn number_of(&self, got: &[u8]) -> Option<usize> {
        let text = str::from_utf8(got).ok()?;
        let number: usize = text.rsplit(' ').next()?.parse().ok()?;
        (number < self.seen.len() && text == body(number as u64)).then_some(number)
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let totals = [
            ("put on A", self.seen.len() as u64),
            ("got from B", self.got),
        ];
        for (what, count) in totals.into_iter().chain(self.faults()) {
            writeln!(f, "            {what:<14}{count:>8}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn audit(got: &[u64]) -> (bool, [u64; 4]) {
        let mut audit = Audit::new(3);
        for number in got {
            audit.record(body(*number).as_bytes());
        }
        (audit.passed(), audit.faults().map(|(_, count)| count))
    }

    #[test]
    fn each_kind_of_fault_fails_the_audit() {
        assert_eq!(audit(&[0, 1, 2]), (true, [0, 0, 0, 0]));
        assert_eq!(audit(&[0, 2]), (false, [1, 0, 0, 0]));
        assert_eq!(audit(&[0, 1, 1, 2]), (false, [0, 1, 0, 0]));
        assert_eq!(audit(&[0, 2, 1]), (false, [0, 0, 1, 0]));
        assert_eq!(audit(&[0, 1, 2, 3]), (false, [0, 0, 0, 1]));
    }
}
