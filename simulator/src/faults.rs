//! Which faults a run has, and how often. Each run lacks some kinds, so that none hides another.

use std::{collections::BTreeMap, time::Duration};

use rand::{RngExt, rngs::SmallRng};

use crate::world::{Event, World};

pub struct Weather {
    /// From here on nothing fails, and producers begin nothing.
    pub ends: Duration,
    /// Chances for each sync.
    pub slow_sync: f64,
    pub failed_sync: f64,
    /// Chances for each write to a link.
    pub delay: f64,
    pub cut: f64,
    pub stale: f64,
    /// Chances several times a second.
    crash: f64,
    partition: f64,
    /// Until when nothing passes from one site to another.
    blocked: BTreeMap<(usize, usize), Duration>,
}

impl Weather {
    pub fn draw(random: &mut SmallRng) -> Self {
        let ends = Duration::from_millis(random.random_range(2000..12_000));
        let mut chance = |most: f64| match random.random_bool(0.7) {
            true => random.random_range(0.0..most),
            false => 0.0,
        };
        Self {
            ends,
            slow_sync: chance(0.1),
            failed_sync: chance(0.02),
            delay: chance(0.05),
            cut: chance(0.05),
            stale: chance(0.05),
            crash: chance(0.2),
            partition: chance(0.1),
            blocked: BTreeMap::new(),
        }
    }
}

impl World {
    pub fn befalls(&mut self, chance: f64) -> bool {
        self.now < self.weather.ends && self.random.random_bool(chance)
    }

    /// How much longer a partition lasts.
    pub fn blockage(&self, from: usize, to: usize) -> Duration {
        let until = self.weather.blocked.get(&(from, to));
        until.map_or(Duration::ZERO, |until| until.saturating_sub(self.now))
    }

    pub fn strike(&mut self) {
        let site = self.random.random_range(0..self.sites.len());
        if self.befalls(self.weather.crash) && self.sites[site].process.is_some() {
            self.count("crashes");
            let pause = self.millis(1..5000);
            self.bring_down(site, pause);
        }
        if self.befalls(self.weather.partition) {
            self.count("partitions");
            let until = self.now + self.millis(200..8000);
            for other in 0..self.sites.len() {
                for way in [(site, other), (other, site)] {
                    if self.random.random_bool(0.7) {
                        self.weather.blocked.insert(way, until);
                    }
                }
            }
        }
        if self.now < self.weather.ends {
            let wait = self.millis(0..600);
            self.after(wait, Event::Fault);
        }
    }
}
