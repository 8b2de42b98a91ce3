//! The objects of publish/subscribe, which are only stored.

use ferrymq_proto::v1::ObjectType;

use super::{ALTDATE, ALTTIME, DESCR, Entry, MAX, stored::*};
use crate::Attribute;

pub(crate) const MAX_TOPIC_CHARS: usize = 10_240;

const fn long_text(keyword: &'static str) -> Attribute {
    Attribute::text(keyword, MAX_TOPIC_CHARS).idle(UNUSED)
}

const fn choice_or_number(keyword: &'static str, choices: &'static [&'static str]) -> Attribute {
    Attribute::choice_or_number(keyword, choices, MAX).idle(UNUSED)
}

const SWITCH: &[&str] = &["ASPARENT", "ENABLED", "DISABLED"];
const ANSWER: &[&str] = &["ASPARENT", "YES", "NO"];
const DELIVERY: &[&str] = &["ASPARENT", "ALL", "ALLDUR", "ALLAVAIL"];
const SCOPE: &[&str] = &["ASPARENT", "ALL", "QMGR"];

#[rustfmt::skip]
pub(super) const TOPIC: Entry = Entry {
    object_type: ObjectType::Topic,
    noun: "topic",
    template: Some("SYSTEM.DEFAULT.TOPIC"),
    lack: Some("Publishing is not offered, so the topic, and any alias of it, does not open."),
    attributes: &[&[
        ALTDATE, ALTTIME, DESCR, long_text("TOPICSTR"),
        choice_or_number("CAPEXPRY", &["ASPARENT", "NOLIMIT"]), choice_or_number("DEFPRTY", &["ASPARENT"]),
        unused_choice("CLROUTE", &["DIRECT", "TOPICHOST"]), unused_choice("DEFPRESP", &["ASPARENT", "SYNC", "ASYNC"]),
        unused_choice("DEFPSIST", ANSWER), unused_choice("DURSUB", ANSWER), unused_choice("USEDLQ", ANSWER),
        unused_choice("MCAST", &["ASPARENT", "ENABLED", "DISABLED", "ONLY"]),
        unused_choice("NPMSGDLV", DELIVERY), unused_choice("PMSGDLV", DELIVERY),
        unused_choice("PROXYSUB", &["FIRSTUSE", "FORCE"]), unused_choice("PUB", SWITCH), unused_choice("SUB", SWITCH),
        unused_choice("PUBSCOPE", SCOPE), unused_choice("SUBSCOPE", SCOPE), unused_choice("TYPE", &["LOCAL"]),
        unused_choice("WILDCARD", &["PASSTHRU", "BLOCK"]),
        unused_text("CLUSTER"), unused_text("COMMINFO"), unused_text("CUSTOM"), unused_text("MDURMDL"),
        unused_text("MNDURMDL"),
    ]],
};

#[rustfmt::skip]
pub(super) const SUB: Entry = Entry {
    object_type: ObjectType::Sub,
    noun: "subscription",
    template: Some("SYSTEM.DEFAULT.SUB"),
    lack: Some("Publishing is not offered, so every publication is refused, and none reaches its DEST."),
    attributes: &[&[
        ALTDATE, ALTTIME, long_text("SELECTOR"), long_text("TOPICSTR"), long_text("USERDATA"),
        choice_or_number("EXPIRY", &["UNLIMITED"]), choice_or_number("PUBPRTY", &["ASPUB", "ASQDEF"]),
        unused_choice("DESTCLAS", &["PROVIDED", "MANAGED"]),
        unused_choice("PSPROP", &["MSGPROP", "NONE", "COMPAT", "RFH2"]), unused_choice("REQONLY", &["NO", "YES"]),
        unused_choice("SUBSCOPE", &["ALL", "QMGR"]), unused_choice("VARUSER", &["ANY", "FIXED"]),
        unused_choice("WSCHEMA", &["TOPIC", "CHAR"]), unused_number("SUBLEVEL", 1),
        unused_text("DEST"), unused_text("DESTCORL"), unused_text("DESTQMGR"), unused_text("PUBACCT"),
        unused_text("PUBAPPID"), unused_text("SUBUSER"), unused_text("TOPICOBJ"),
    ]],
};

#[rustfmt::skip]
pub(super) const COMMINFO: Entry = Entry {
    object_type: ObjectType::Comminfo,
    noun: "multicast setting",
    template: Some("SYSTEM.DEFAULT.COMMINFO.MULTICAST"),
    lack: Some("Publishing is not offered, so nothing is multicast."),
    attributes: &[&[
        ALTDATE, ALTTIME, DESCR, choice_or_number("CCSID", &["ASPUB"]),
        unused_choice("BRIDGE", &["DISABLED", "ENABLED"]), unused_choice("COMMEV", &["DISABLED", "ENABLED", "EXCEPTION"]),
        unused_choice("ENCODING", &["ASPUB", "NORMAL", "REVERSED", "S390", "TNS"]),
        unused_choice("MCPROP", &["ALL", "REPLY", "USER", "NONE", "COMPAT"]),
        unused_choice("NSUBHIST", &["NONE", "ALL"]), unused_choice("TYPE", &["MULTICAST"]),
        unused_number("MCHBINT", 2000), unused_number("MONINT", 60), unused_number("MSGHIST", 100),
        unused_number("PORT", 1414), unused_text("GRPADDR"),
    ]],
};
