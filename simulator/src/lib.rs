//! Runs networks of real engines and channel machines through faults, on a pretend clock, disk and
//! network. A seed decides everything, so it replays a failure exactly.

mod agents;
mod clients;
mod disks;
mod faults;
mod ledger;
mod links;
mod topology;
mod world;

use std::{
    ops::Range,
    panic::catch_unwind,
    sync::{Mutex, PoisonError},
    thread,
};

pub use world::{Summary, Tally};

/// An error says which guarantee was broken.
pub fn run(seed: u64) -> Result<Summary, String> {
    world::World::new(seed).run()
}

/// Uses every core, and stops at the first failure. `starting` hears of each seed, on its thread.
pub fn run_all(seeds: Range<u64>, starting: impl Fn(u64) + Sync) -> Result<Tally, String> {
    let shared = Mutex::new((seeds, Ok(Tally::new())));
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let next_seed = || {
        let (seeds, outcome) = &mut *lock();
        seeds.next().filter(|_| outcome.is_ok())
    };
    let work = || {
        while let Some(seed) = next_seed() {
            starting(seed);
            let ran = catch_unwind(|| run(seed)).unwrap_or_else(|_| Err("it panicked".into()));
            match (ran, &mut lock().1) {
                (Ok(summary), Ok(total)) => {
                    for (what, count) in summary.tally {
                        *total.entry(what).or_default() += count;
                    }
                }
                (Err(finding), outcome @ Ok(_)) => {
                    *outcome = Err(format!("seed {seed}: {finding}"))
                }
                _ => {}
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    lock().1.clone()
}
