//! Users, authority records and channel rules. Nothing here does I/O or reads a clock.

mod address;
mod authorities;
mod principal;
mod profile;
mod rights;
mod rule;
mod rules;
mod users;

pub use authorities::{
    Authorities, CLASS_PROFILE, OWN_PROFILE, authority_command, check_authority,
};
use ferrymq_commit_stream::{Record, RecordKey};
pub use principal::{Principal, Standing};
pub use profile::Profile;
pub use rights::Rights;
pub use rule::{
    ADMINISTRATOR_UNITS, PRIVILEGED_USERS, check_rule, default_rules, entries_blocking,
    names_a_host, rule_command, rule_keyword, rule_settings,
};
pub use rules::{Call, Rules, Verdict};
pub use users::{PRIVILEGED_GROUP, Users, check_name};

/// What a change asks of the store.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Set(Record),
    Delete(RecordKey),
}

/// As an MQSC value.
pub fn quoted(text: &str) -> String {
    format!("'{:1}'", text.replace('\'', "''"))
}
