//! The puts and gets that a connection commits or backs out together.

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_commit_stream::{Place, QueueId, StreamPosition};
use ferrymq_proto::{Error, Reason};

use crate::{journal::AT_ONCE, placing::Work, queue::Queues, state::State};

/// Past this, each persistent put is written as it is made, so no commit has much to write.
const UNSTAGED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct UnitOfWork {
    puts: BTreeMap<QueueId, BTreeSet<Place>>,
    gets: Vec<(QueueId, Place)>,
    triggers: Vec<QueueId>,
    /// What counts towards MAXUMSGS.
    operations: u64,
    persistent_bytes: usize,
}

impl UnitOfWork {
    pub fn is_open(&self) -> bool {
        self.operations > 0
    }

    pub fn check_room(&self, state: &State, more: u64) -> Result<(), Error> {
        let limit = state.definitions.queue_manager().max_uncommitted;
        if self.operations + more <= u64::from(limit) {
            return Ok(());
        }
        let cause = format!(
            "the unit of work holds {} messages, and MAXUMSGS is {limit}",
            self.operations
        );
        Err(Error::new(Reason::SYNCPOINT_LIMIT_REACHED, cause))
    }

    /// Outside syncpoint, splitting or joining a persistent message takes a unit of work of its own.
    pub fn check_free(&self) -> Result<(), Error> {
        if !self.is_open() {
            return Ok(());
        }
        let cause = "a persistent message must be split or joined outside syncpoint, and a unit of work is open";
        Err(Error::new(Reason::UOW_NOT_AVAILABLE, cause))
    }

    pub fn own_puts(&self, queue: QueueId) -> Option<&BTreeSet<Place>> {
        self.puts.get(&queue)
    }

    pub fn add_work(&mut self, queues: &mut Queues, work: Work) {
        self.operations += work.operations;
        self.persistent_bytes += work.persistent_bytes;
        self.triggers.extend(work.triggers);
        for (queue, place) in work.placed {
            self.puts.entry(queue).or_default().insert(place);
            if self.persistent_bytes > UNSTAGED_BYTES {
                queues.stage(queue, place);
            }
        }
    }

    /// Takes one message: available, reserved or one of its own puts, in one or more segments.
    pub fn add_get(
        &mut self,
        queues: &mut Queues,
        queue: QueueId,
        places: impl Iterator<Item = Place>,
    ) {
        self.operations += 1;
        for place in places {
            if self
                .puts
                .get_mut(&queue)
                .is_some_and(|puts| puts.remove(&place))
            {
                // Whichever way the unit ends, this message is gone.
                queues.withdraw(queue, place);
                queues.make_room();
            } else {
                queues.take(queue, place);
                self.gets.push((queue, place));
            }
        }
    }

    /// Returns the commit that makes it durable.
    pub fn commit(&mut self, state: &mut State) -> StreamPosition {
        let (gets, work) = self.end();
        let removals = gets
            .into_iter()
            .map(|(queue, place)| state.queues.remove_taken(queue, place));
        let after = removals.max().unwrap_or(AT_ONCE);
        work.publish(state, after)
    }

    pub fn back_out(&mut self, state: &mut State) {
        let (gets, work) = self.end();
        gets.into_iter()
            .for_each(|(queue, place)| state.queues.back_out(queue, place));
        work.triggers
            .iter()
            .for_each(|queue| state.trigger_after_backout(*queue));
        if !work.placed.is_empty() {
            state.queues.make_room();
        }
        work.withdraw(state);
    }

    fn end(&mut self) -> (Vec<(QueueId, Place)>, Work) {
        let Self {
            puts,
            gets,
            triggers,
            ..
        } = std::mem::take(self);
        let placed = puts
            .into_iter()
            .flat_map(|(queue, places)| places.into_iter().map(move |place| (queue, place)));
        (
            gets,
            Work {
                placed: placed.collect(),
                triggers,
                ..Work::default()
            },
        )
    }
}
