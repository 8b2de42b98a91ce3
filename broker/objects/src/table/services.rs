//! Programs that the queue manager starts and stops.

use ferrymq_proto::v1::ObjectType;

use super::{ALTDATE, ALTTIME, DESCR, Entry};
use crate::Attribute;

#[rustfmt::skip]
pub(super) const SERVICE: Entry = Entry {
    object_type: ObjectType::Service,
    noun: "service",
    template: Some("SYSTEM.DEFAULT.SERVICE"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, SERVICE_CONTROL, DESCR, SERVTYPE, STARTARG, STARTCMD, STDERR, STDOUT,
        STOPARG, STOPCMD,
    ]],
};

pub(crate) const SERVICE_CONTROL: Attribute = Attribute::choice(
    "CONTROL",
    &["MANUAL", "QMGR", "STARTONLY"],
)
.means(
    "With QMGR it starts and stops with the queue manager, and with STARTONLY it only starts so.",
);
pub(crate) const SERVTYPE: Attribute = Attribute::choice("SERVTYPE", &["COMMAND", "SERVER"])
    .means("A SERVER runs once at a time, and has a status. A COMMAND is started and left.");
pub(crate) const STARTCMD: Attribute =
    Attribute::text("STARTCMD", 256).means("The program that START SERVICE runs.");
pub(crate) const STARTARG: Attribute = Attribute::text("STARTARG", 256)
    .means("Its arguments, split at blanks outside quotes. No shell reads them.");
pub(crate) const STOPCMD: Attribute = Attribute::text("STOPCMD", 256)
    .means("The program that STOP SERVICE runs. Blank: a SERVER is sent SIGTERM.");
pub(crate) const STOPARG: Attribute = Attribute::text("STOPARG", 256).means(STARTARG.help());
pub(crate) const STDOUT: Attribute = Attribute::text("STDOUT", 256)
    .means("The file that the programs' output is added to. Blank discards it.");
pub(crate) const STDERR: Attribute =
    Attribute::text("STDERR", 256).means("The same for their errors.");
