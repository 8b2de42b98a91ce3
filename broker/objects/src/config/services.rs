//! A service's programs. Their texts still hold tokens such as `+QMNAME+`.

use super::Values;
use crate::table::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceConfig {
    pub starts_with_queue_manager: bool,
    pub stops_with_queue_manager: bool,
    pub is_server: bool,
    pub start_program: String,
    pub start_arguments: String,
    pub stop_program: String,
    pub stop_arguments: String,
    pub output: String,
    pub errors: String,
}

impl Values<'_> {
    pub(super) fn service(&self) -> ServiceConfig {
        let text = |attribute| self.text(attribute).to_owned();
        ServiceConfig {
            starts_with_queue_manager: self.text(SERVICE_CONTROL) != "MANUAL",
            stops_with_queue_manager: self.text(SERVICE_CONTROL) == "QMGR",
            is_server: self.text(SERVTYPE) == "SERVER",
            start_program: text(STARTCMD),
            start_arguments: text(STARTARG),
            stop_program: text(STOPCMD),
            stop_arguments: text(STOPARG),
            output: text(STDOUT),
            errors: text(STDERR),
        }
    }
}
