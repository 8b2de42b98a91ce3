//! Ids, drawn from the seed that the driver gives.

use ferrymq_proto::{Id, QueueManagerName, link::BatchId};
use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

const PREFIX_BYTES: usize = 16;

pub struct Ids {
    random: Xoshiro256PlusPlus,
    prefix: [u8; PREFIX_BYTES],
    /// Starts at random, so that no count need be stored to keep ids apart across restarts.
    counter: u64,
}

impl Ids {
    pub fn new(queue_manager: &QueueManagerName, seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        // The layout that MQI programs expect.
        let mut prefix = [0; PREFIX_BYTES];
        prefix.copy_from_slice(format!("AMQ {queue_manager:<12.12}").as_bytes());
        Self {
            counter: random.next_u64(),
            random,
            prefix,
        }
    }

    pub fn unique_number(&mut self) -> u64 {
        self.counter = self.counter.wrapping_add(1);
        self.counter
    }

    pub fn message(&mut self) -> Id {
        let mut id = [0; 24];
        id[..PREFIX_BYTES].copy_from_slice(&self.prefix);
        id[PREFIX_BYTES..].copy_from_slice(&self.unique_number().to_be_bytes());
        Id::new(id)
    }

    /// The first of `count` ids. [`nth_id`] gives the others.
    pub fn block(&mut self, count: usize) -> Id {
        let first = self.message();
        self.counter = self.counter.wrapping_add(count as u64);
        first
    }

    /// Never zero, which belongs to the position before any batch.
    pub fn batch(&mut self) -> BatchId {
        BatchId(self.random.next_u64().max(1))
    }
}

pub fn nth_id(first: Id, index: usize) -> Id {
    let mut id = *first.as_bytes();
    if let Some(counter) = id.last_chunk_mut() {
        *counter = u64::from_be_bytes(*counter)
            .wrapping_add(index as u64)
            .to_be_bytes();
    }
    Id::new(id)
}
