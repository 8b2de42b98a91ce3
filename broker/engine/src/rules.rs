//! The four rules that make a channel exactly-once. In a debug build alone, the simulator can break
//! one on its own thread, to show that it would notice.

use ferrymq_commit_stream::StreamPosition;

use crate::journal::AT_ONCE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    SyncClaimBeforeSending,
    SyncBeforeConfirming,
    FenceOlderConnections,
    ReportDurablePosition,
}

#[cfg(debug_assertions)]
thread_local! {
    static BROKEN: std::cell::Cell<Option<Rule>> = const { std::cell::Cell::new(None) };
}

#[cfg(debug_assertions)]
pub fn break_rule(rule: Option<Rule>) {
    BROKEN.set(rule);
}

impl Rule {
    pub(crate) fn holds(self) -> bool {
        #[cfg(debug_assertions)]
        if BROKEN.get() == Some(self) {
            return false;
        }
        true
    }

    /// The commit that an output must wait for under this rule.
    pub(crate) fn waits_for(self, commit: StreamPosition) -> StreamPosition {
        if self.holds() { commit } else { AT_ONCE }
    }
}
