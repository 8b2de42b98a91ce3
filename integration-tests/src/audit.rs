//! Compares what arrived with what was put.

use std::fmt;

/// What the producer learnt of a put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Put {
    /// It must arrive, once.
    Acknowledged,
    /// Its reply was lost, so it may arrive once or not at all.
    Unknown,
    /// It must not arrive.
    Refused,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    pub lost: Vec<u64>,
    pub repeated: Vec<u64>,
    /// Each came after one that was put later.
    pub out_of_order: Vec<u64>,
    /// Never put, refused, or (`None`) not readable.
    pub strangers: Vec<Option<u64>>,
}

/// `puts` is indexed by message number. `arrivals` are in order, with `None` for an unreadable one.
pub fn check(puts: &[Put], arrivals: &[Option<u64>]) -> Result<(), Faults> {
    let mut faults = Faults::default();
    let mut arrived = vec![false; puts.len()];
    let mut highest = 0;
    let may_arrive = |&number: &u64| {
        puts.get(number as usize)
            .is_some_and(|&put| put != Put::Refused)
    };
    for &arrival in arrivals {
        let Some(number) = arrival.filter(may_arrive) else {
            faults.strangers.push(arrival);
            continue;
        };
        if std::mem::replace(&mut arrived[number as usize], true) {
            faults.repeated.push(number);
        } else if number < highest {
            faults.out_of_order.push(number);
        }
        highest = highest.max(number);
    }
    let is_lost = |&index: &usize| puts[index] == Put::Acknowledged && !arrived[index];
    faults.lost = (0..puts.len())
        .filter(is_lost)
        .map(|index| index as u64)
        .collect();
    if faults != Faults::default() {
        return Err(faults);
    }
    Ok(())
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn some<T: fmt::Debug>(all: &[T]) -> String {
            format!("{} {:?}", all.len(), &all[..all.len().min(10)])
        }
        write!(
            f,
            "lost: {}, repeated: {}, out of order: {}, strangers: {}",
            some(&self.lost),
            some(&self.repeated),
            some(&self.out_of_order),
            some(&self.strangers),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::{Put::*, *};

    fn faults(arrivals: &[u64]) -> Faults {
        let puts = [Acknowledged, Unknown, Acknowledged, Refused, Acknowledged];
        let arrivals: Vec<_> = arrivals.iter().copied().map(Some).collect();
        check(&puts, &arrivals).err().unwrap_or_default()
    }

    #[test]
    fn a_put_with_no_reply_may_arrive_or_not() {
        assert_eq!(faults(&[0, 1, 2, 4]), Faults::default());
        assert_eq!(faults(&[0, 2, 4]), Faults::default());
    }

    #[test]
    fn loss_is_caught_at_either_end_and_between() {
        assert_eq!(faults(&[2]).lost, [0, 4]);
        assert_eq!(faults(&[0, 1, 4]).lost, [2]);
        assert_eq!(faults(&[]).lost, [0, 2, 4]);
    }

    #[test]
    fn repeats_are_caught_even_of_a_put_with_no_reply() {
        assert_eq!(faults(&[0, 1, 1, 2, 4, 0]).repeated, [1, 0]);
    }

    #[test]
    fn reordering_is_caught() {
        assert_eq!(faults(&[4, 0, 2]).out_of_order, [0, 2]);
        assert_eq!(faults(&[0, 2, 1, 4]).out_of_order, [1]);
    }

    #[test]
    fn strangers_are_caught() {
        assert_eq!(faults(&[0, 2, 3, 4, 5]).strangers, [Some(3), Some(5)]);
        assert_eq!(check(&[], &[None]).unwrap_err().strangers, [None]);
    }
}
