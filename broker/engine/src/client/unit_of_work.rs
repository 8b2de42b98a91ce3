//! The puts and gets that a connection commits or backs out together.

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_commit_stream::{Place, QueueId, StreamPosition};
use ferrymq_proto::{Error, Reason};

use crate::{journal::AT_ONCE, queue::Queues, state::State};

/// Past this, each persistent put is written as it is made, so no commit has much to write.
const UNSTAGED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct UnitOfWork {
    puts: BTreeMap<QueueId, BTreeSet<Place>>,
    gets: Vec<(QueueId, Place)>,
    /// What counts towards MAXUMSGS.
    operations: u64,
    persistent_bytes: usize,
}

impl UnitOfWork {
    pub fn len(&self) -> u64 {
        self.operations
    }

    pub fn check_room(&self, state: &State) -> Result<(), Error> {
        let limit = state.definitions.queue_manager().max_uncommitted;
        if self.operations < u64::from(limit) {
            return Ok(());
        }
        let cause = format!(
            "the unit of work holds {} messages, and MAXUMSGS is {limit}",
            self.operations
        );
        Err(Error::new(Reason::SYNCPOINT_LIMIT_REACHED, cause))
    }

    pub fn own_puts(&self, queue: QueueId) -> Option<&BTreeSet<Place>> {
        self.puts.get(&queue)
    }

    /// `persistent_bytes` is `None` for a non-persistent message.
    pub fn add_put(
        &mut self,
        queues: &mut Queues,
        queue: QueueId,
        place: Place,
        persistent_bytes: Option<usize>,
    ) {
        self.operations += 1;
        self.puts.entry(queue).or_default().insert(place);
        queues[queue].usage.uncommitted_puts += 1;
        let Some(bytes) = persistent_bytes else {
            return;
        };
        self.persistent_bytes += bytes;
        if self.persistent_bytes > UNSTAGED_BYTES {
            queues.stage(queue, place);
        }
    }

    /// Takes an available or reserved message, or one of its own puts.
    pub fn add_get(&mut self, queues: &mut Queues, queue: QueueId, place: Place) {
        self.operations += 1;
        if self
            .puts
            .get_mut(&queue)
            .is_some_and(|puts| puts.remove(&place))
        {
            // Whichever way the unit ends, this message is gone.
            queues[queue].usage.uncommitted_puts -= 1;
            queues.remove(queue, place);
            return;
        }
        queues.take(queue, place);
        self.gets.push((queue, place));
    }

    /// Returns the commit that makes it durable.
    pub fn commit(&mut self, queues: &mut Queues) -> StreamPosition {
        let Self { puts, gets, .. } = std::mem::take(self);
        let mut after = AT_ONCE;
        for (queue, place) in gets {
            queues[queue].usage.uncommitted_gets -= 1;
            after = after.max(queues.remove(queue, place));
        }
        for (queue, place) in each_put(&puts) {
            queues[queue].usage.uncommitted_puts -= 1;
            after = after.max(queues.publish(queue, place));
        }
        // Even its non-persistent messages must not be seen before the whole is sure to last.
        for (&queue, _) in puts.iter().filter(|(_, places)| !places.is_empty()) {
            queues[queue].depends_on = queues[queue].depends_on.max(after);
        }
        after
    }

    pub fn back_out(&mut self, queues: &mut Queues) {
        let Self { puts, gets, .. } = std::mem::take(self);
        for (queue, place) in gets {
            queues[queue].usage.uncommitted_gets -= 1;
            queues.back_out(queue, place);
        }
        for (queue, place) in each_put(&puts) {
            queues[queue].usage.uncommitted_puts -= 1;
            queues.remove(queue, place);
        }
    }
}

fn each_put(puts: &BTreeMap<QueueId, BTreeSet<Place>>) -> impl Iterator<Item = (QueueId, Place)> {
    puts.iter()
        .flat_map(|(queue, places)| places.iter().map(|place| (*queue, *place)))
}
