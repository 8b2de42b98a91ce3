//! Who may connect, as whom, and what they may then do.
//!
//! A refused caller learns only that it was refused. The log names the rule, and the command that
//! would grant what it asked for.

mod authority;
mod caller;
mod channel_rules;
mod login;

use std::time::Duration;

use ferrymq_commit_stream::Record;
use ferrymq_proto::Error;
use ferrymq_security::{Authorities, Edit, Principal, Rules, Users};
use rustc_hash::FxHashMap;

pub use self::{
    authority::Entrant,
    caller::{Caller, LoginAttempt},
    login::Purpose,
};
use crate::state::State;

/// Anyone can cause a refusal, so they must not be able to fill the log.
const LINES_A_SECOND: u32 = 20;

#[derive(Default)]
pub struct Security {
    pub rules: Rules,
    pub authorities: Authorities,
    pub users: Users,
    /// Who made each temporary queue, and so has every right on it.
    pub makers: FxHashMap<String, Principal>,
    /// When this second began, the lines logged in it, and those left out since the last.
    logged: (Duration, u32, u64),
}

impl Security {
    /// Records of other kinds are passed over.
    pub fn restore(&mut self, record: &Record) -> Result<(), Error> {
        match record {
            Record::ChannelRule(rule) => self.rules.restore(rule.clone())?,
            Record::Authority(record) => self.authorities.restore(record)?,
            Record::User(user) => self.users.restore(user.clone()),
            _ => {}
        }
        Ok(())
    }
}

impl State {
    pub fn store_edits(&mut self, edits: impl IntoIterator<Item = Edit>) {
        for edit in edits {
            match edit {
                Edit::Set(record) => self.queues.journal.set(record),
                Edit::Delete(key) => self.queues.journal.delete(key),
            };
        }
    }

    pub fn log_refusal(&mut self, id: &'static str, refusal: &Error) {
        let (second, lines, unlogged) = &mut self.security.logged;
        if self.now.uptime >= *second + Duration::from_secs(1) {
            (*second, *lines) = (self.now.uptime, 0);
        }
        if *lines >= LINES_A_SECOND {
            *unlogged += 1;
            return;
        }
        *lines += 1;
        let unlogged = Some(std::mem::take(unlogged)).filter(|count| *count > 0);
        tracing::warn!(id, reason = refusal.reason().code(), unlogged, "{refusal}");
    }
}
