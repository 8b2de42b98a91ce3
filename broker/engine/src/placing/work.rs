//! The messages that one call has put, which are published or withdrawn together.

use ferrymq_commit_stream::{Place, QueueId, StreamPosition};

use crate::state::State;

/// It must end in `publish`, `withdraw` or a unit of work, or its messages stay hidden for good.
#[derive(Default)]
pub struct Work {
    pub placed: Vec<(QueueId, Place)>,
    /// Queues to trigger once it is published.
    pub triggers: Vec<QueueId>,
    /// What it counts towards MAXUMSGS.
    pub operations: u64,
    pub persistent_bytes: usize,
    /// A persistent message was split into segments.
    pub split_persistent: bool,
    /// The memory that its segments take.
    pub segment_bytes: usize,
}

impl Work {
    /// `after` is the commit of whatever else belongs with it. Returns the commit of the whole.
    pub fn publish(self, state: &mut State, mut after: StreamPosition) -> StreamPosition {
        for &(queue, place) in &self.placed {
            after = after.max(state.queues.publish(queue, place));
        }
        // Even its non-persistent messages must not be seen before the whole is sure to last.
        for &(queue, _) in &self.placed {
            let depends_on = &mut state.queues[queue].depends_on;
            *depends_on = after.max(*depends_on);
        }
        state.due_triggers.extend(self.triggers);
        after
    }

    /// As if the call had never been made.
    pub fn withdraw(self, state: &mut State) {
        for (queue, place) in self.placed {
            state.queues.withdraw(queue, place);
        }
    }
}
