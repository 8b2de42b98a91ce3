//! Seeded choices, and runs that say how to replay themselves.

use std::{env, fmt::Display, ops::Range, thread};

use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

pub struct Dice(Xoshiro256PlusPlus);

/// Prints its steps and its seed if the thread panics.
pub struct Trace<T: Display> {
    pub seed: u64,
    pub steps: Vec<T>,
}

/// The seeds to run, and whether they are enough to expect every outcome.
pub fn seeds(usual_runs: u64) -> (Range<u64>, bool) {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (first, runs) = (number("FERRY_TEST_SEED"), number("FERRY_TEST_RUNS"));
    let runs = runs.unwrap_or(if first.is_some() { 1 } else { usual_runs });
    let first = first.unwrap_or(0);
    (first..first + runs, runs >= usual_runs)
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of the choices, with this chance in a hundred.
    pub fn maybe<T: Clone>(&mut self, chance: usize, choices: &[T]) -> Option<T> {
        (self.percent(chance) && !choices.is_empty()).then(|| self.pick(choices))
    }

    /// The same, or else the type's default.
    pub fn rarely<T: Clone + Default>(&mut self, chance: usize, choices: &[T]) -> T {
        self.maybe(chance, choices).unwrap_or_default()
    }
}

impl<T: Display> Drop for Trace<T> {
    fn drop(&mut self) {
        if thread::panicking() {
            for (number, step) in self.steps.iter().enumerate() {
                eprintln!("{number:4} {}", without_defaults(&step.to_string()));
            }
            eprintln!("Replay with FERRY_TEST_SEED={}", self.seed);
        }
    }
}

/// Shortens a debug dump by the fields that are not set.
pub fn without_defaults(dump: &str) -> String {
    let is_default = |field: &str| {
        let unset = [
            ": 0",
            ": false",
            ": None",
            ": []",
            ": \"\"",
            ": Unspecified",
        ];
        unset.iter().any(|value| field.ends_with(value))
    };
    let kept = dump
        .split(", ")
        .filter_map(|field| match is_default(field) {
            true => field.rfind('{').map(|brace| &field[..=brace]),
            false => Some(field).filter(|field| *field != "0"),
        });
    kept.collect::<Vec<_>>().join(" ")
}
