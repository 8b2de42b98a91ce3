//! The verbs and types, their synonyms, and which go together.

use ferrymq_objects::{excerpt, suggestion};
use ferrymq_proto::{Reason, v1::ObjectType};

use crate::{
    clusters::ClusterAction,
    fault::{Fault, Span},
    lexer::Word,
    security::SecurityAction,
};

/// What a command does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Define(ObjectType),
    Alter(ObjectType),
    Delete(ObjectType),
    Display(Subject),
    ClearQueue,
    StartChannel,
    StopChannel,
    ResetChannel,
    ResolveChannel,
    PingChannel,
    StartListener,
    StopListener,
    StartService,
    StopService,
    StopConnection,
    PingQueueManager,
    RefreshQueueManager,
    Cluster(ClusterAction),
    Security(SecurityAction),
}

/// What a DISPLAY shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Objects(ObjectType),
    ChannelStatus,
    ClusterMembers,
    ClusterQueues,
    ListenerStatus,
    QueueManagerStatus,
    QueueStatus,
    /// QSTATUS with TYPE(HANDLE).
    QueueHandles,
    ServiceStatus,
    Connections,
    ChannelRules,
    Authorities,
    EntityAuthority,
}

/// A verb and a type that go together.
pub(crate) struct Form {
    pub verb: &'static str,
    pub noun: &'static str,
    pub action: Action,
    /// What follows them, for the help.
    pub syntax: &'static str,
}

const DEFINE: &str = "(name) [LIKE(name)] [REPLACE] [attributes]";
const DISPLAY: &str = "(generic name) [WHERE(...)] [ALL | keywords]";
const ALTER: &str = "(name) [attributes]";
const ALTER_FORCE: &str = "(name) [FORCE] [attributes]";
const IGNSTATE: &str = "(name) [IGNSTATE(YES)]";

#[rustfmt::skip]
pub(crate) const FORMS: &[Form] = {
    use {Action::*, ObjectType::*, Subject::*};
    const fn form(verb: &'static str, noun: &'static str, action: Action, syntax: &'static str) -> Form {
        Form { verb, noun, action, syntax }
    }
    &[
        form("ALTER", "AUTHINFO", Alter(Authinfo), "(name) AUTHTYPE(type) [attributes]"),
        form("ALTER", "CHANNEL", Alter(Channel), "(name) CHLTYPE(type) [attributes]"),
        form("ALTER", "COMMINFO", Alter(Comminfo), ALTER),
        form("ALTER", "LISTENER", Alter(Listener), ALTER),
        form("ALTER", "NAMELIST", Alter(Namelist), ALTER),
        form("ALTER", "PROCESS", Alter(Process), ALTER),
        form("ALTER", "QALIAS", Alter(Qalias), ALTER_FORCE),
        form("ALTER", "QLOCAL", Alter(Qlocal), ALTER_FORCE),
        form("ALTER", "QMGR", Alter(Qmgr), " [FORCE] [attributes]"),
        form("ALTER", "QMODEL", Alter(Qmodel), ALTER),
        form("ALTER", "QREMOTE", Alter(Qremote), ALTER_FORCE),
        form("ALTER", "SERVICE", Alter(Service), ALTER),
        form("ALTER", "SUB", Alter(Sub), ALTER),
        form("ALTER", "TOPIC", Alter(Topic), ALTER),
        form("CLEAR", "QLOCAL", ClearQueue, "(name)"),
        form("DEFINE", "AUTHINFO", Define(Authinfo), "(name) AUTHTYPE(type) [LIKE(name)] [REPLACE] [attributes]"),
        form("DEFINE", "CHANNEL", Define(Channel), "(name) CHLTYPE(type) [LIKE(name)] [REPLACE] [attributes]"),
        form("DEFINE", "COMMINFO", Define(Comminfo), DEFINE),
        form("DEFINE", "LISTENER", Define(Listener), DEFINE),
        form("DEFINE", "NAMELIST", Define(Namelist), DEFINE),
        form("DEFINE", "PROCESS", Define(Process), DEFINE),
        form("DEFINE", "QALIAS", Define(Qalias), DEFINE),
        form("DEFINE", "QLOCAL", Define(Qlocal), DEFINE),
        form("DEFINE", "QMODEL", Define(Qmodel), DEFINE),
        form("DEFINE", "QREMOTE", Define(Qremote), DEFINE),
        form("DEFINE", "SERVICE", Define(Service), DEFINE),
        form("DEFINE", "SUB", Define(Sub), DEFINE),
        form("DEFINE", "TOPIC", Define(Topic), DEFINE),
        form("DELETE", "AUTHINFO", Delete(Authinfo), IGNSTATE),
        form("DELETE", "AUTHREC", Security(SecurityAction::DeleteAuthority), " [PROFILE(profile)] OBJTYPE(type) PRINCIPAL(name) | GROUP(name) [IGNSTATE(YES)]"),
        form("DELETE", "CHANNEL", Delete(Channel), "(name) [CHLTABLE(CLNTTBL)] [IGNSTATE(YES)]"),
        form("DELETE", "COMMINFO", Delete(Comminfo), IGNSTATE),
        form("DELETE", "LISTENER", Delete(Listener), IGNSTATE),
        form("DELETE", "NAMELIST", Delete(Namelist), IGNSTATE),
        form("DELETE", "PROCESS", Delete(Process), IGNSTATE),
        form("DELETE", "QALIAS", Delete(Qalias), IGNSTATE),
        form("DELETE", "QLOCAL", Delete(Qlocal), "(name) [PURGE] [AUTHREC(NO)] [IGNSTATE(YES)]"),
        form("DELETE", "QMODEL", Delete(Qmodel), IGNSTATE),
        form("DELETE", "QREMOTE", Delete(Qremote), IGNSTATE),
        form("DELETE", "SERVICE", Delete(Service), IGNSTATE),
        form("DELETE", "SUB", Delete(Sub), IGNSTATE),
        form("DELETE", "TOPIC", Delete(Topic), IGNSTATE),
        form("DISPLAY", "AUTHINFO", Display(Objects(Authinfo)), DISPLAY),
        form("DISPLAY", "AUTHREC", Display(Authorities), " [PROFILE(name)] [OBJTYPE(type)] [PRINCIPAL(name) | GROUP(name)] [MATCH(PROFILE | EXACT)]"),
        form("DISPLAY", "CHANNEL", Display(Objects(Channel)), "(generic name) [CHLTYPE(type)] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "CHLAUTH", Display(ChannelRules), "(generic name) [TYPE(type)] [MATCH(GENERIC | EXACT | ALL) | MATCH(RUNCHECK) ADDRESS(address) [CLNTUSER(name) | QMNAME(name)] [SSLPEER(name)] [SSLCERTI(name)]] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "CHSTATUS", Display(ChannelStatus), "(generic name) [CURRENT | SAVED] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "CLUSQMGR", Display(ClusterMembers), "(generic name) [CLUSTER(generic name)] [CHANNEL(generic name)] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "COMMINFO", Display(Objects(Comminfo)), DISPLAY),
        form("DISPLAY", "CONN", Display(Connections), "(id | *) [TYPE(CONN | HANDLE | ALL)] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "ENTAUTH", Display(EntityAuthority), " PRINCIPAL(name) | GROUP(name) OBJTYPE(type) [OBJNAME(name)]"),
        form("DISPLAY", "LISTENER", Display(Objects(Listener)), DISPLAY),
        form("DISPLAY", "LSSTATUS", Display(ListenerStatus), DISPLAY),
        form("DISPLAY", "NAMELIST", Display(Objects(Namelist)), DISPLAY),
        form("DISPLAY", "PROCESS", Display(Objects(Process)), DISPLAY),
        form("DISPLAY", "QALIAS", Display(Objects(Qalias)), DISPLAY),
        form("DISPLAY", "QCLUSTER", Display(ClusterQueues), "(generic name) [CLUSTER(generic name)] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "QLOCAL", Display(Objects(Qlocal)), DISPLAY),
        form("DISPLAY", "QMGR", Display(Objects(Qmgr)), " [ALL | keywords]"),
        form("DISPLAY", "QMODEL", Display(Objects(Qmodel)), DISPLAY),
        form("DISPLAY", "QMSTATUS", Display(QueueManagerStatus), " [ALL | keywords]"),
        form("DISPLAY", "QREMOTE", Display(Objects(Qremote)), DISPLAY),
        form("DISPLAY", "QSTATUS", Display(QueueStatus), "(generic name) [TYPE(QUEUE | HANDLE)] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "QUEUE", Display(Objects(Queue)), "(generic name) [TYPE(type)] [CLUSINFO] [CLUSTER(generic name)] [WHERE(...)] [ALL | keywords]"),
        form("DISPLAY", "SERVICE", Display(Objects(Service)), DISPLAY),
        form("DISPLAY", "SUB", Display(Objects(Sub)), DISPLAY),
        form("DISPLAY", "SVSTATUS", Display(ServiceStatus), DISPLAY),
        form("DISPLAY", "TOPIC", Display(Objects(Topic)), DISPLAY),
        form("PING", "CHANNEL", PingChannel, "(name) [DATALEN(n)]"),
        form("PING", "QMGR", PingQueueManager, ""),
        form("REFRESH", "CLUSTER", Cluster(ClusterAction::Refresh), "(name | *) [REPOS(YES)]"),
        form("REFRESH", "QMGR", RefreshQueueManager, " TYPE(CONFIGEV | PROXYSUB) [OBJECT(type)] [NAME(generic name)] [INCLINT(n)]"),
        form("REFRESH", "SECURITY", Security(SecurityAction::Refresh), " [TYPE(AUTHSERV | CONNAUTH | SSL)]"),
        form("RESET", "CHANNEL", ResetChannel, "(name) [SEQNUM(n)]"),
        form("RESET", "CLUSTER", Cluster(ClusterAction::Reset), "(name) QMNAME(name) | QMID(id) ACTION(FORCEREMOVE) [QUEUES(YES)]"),
        form("RESOLVE", "CHANNEL", ResolveChannel, "(name) ACTION(COMMIT | BACKOUT) [SEQNUM(n)]"),
        form("RESUME", "QMGR", Cluster(ClusterAction::Resume), " CLUSTER(name) | CLUSNL(name)"),
        form("SET", "AUTHREC", Security(SecurityAction::SetAuthority), " [PROFILE(profile)] OBJTYPE(type) PRINCIPAL(name) | GROUP(name) [AUTHADD(rights)] [AUTHRMV(rights)]"),
        form("SET", "CHLAUTH", Security(SecurityAction::SetRule), "(profile) TYPE(type) [ACTION(ADD | REPLACE | REMOVE | REMOVEALL)] [keywords]"),
        form("START", "CHANNEL", StartChannel, IGNSTATE),
        form("START", "LISTENER", StartListener, IGNSTATE),
        form("START", "SERVICE", StartService, IGNSTATE),
        form("STOP", "CHANNEL", StopChannel, "(name) [MODE(QUIESCE | FORCE | TERMINATE)] [STATUS(STOPPED | INACTIVE)] [CONNAME(address)] [QMNAME(name)] [IGNSTATE(YES)]"),
        form("STOP", "CONN", StopConnection, "(id)"),
        form("STOP", "LISTENER", StopListener, IGNSTATE),
        form("STOP", "SERVICE", StopService, IGNSTATE),
        form("SUSPEND", "QMGR", Cluster(ClusterAction::Suspend), " CLUSTER(name) | CLUSNL(name) [MODE(QUIESCE | FORCE)]"),
    ]
};

const VERB_SYNONYMS: &[(&str, &str)] = &[
    ("ALT", "ALTER"),
    ("DEF", "DEFINE"),
    ("DIS", "DISPLAY"),
    ("REF", "REFRESH"),
    ("STA", "START"),
];

const NOUN_SYNONYMS: &[(&str, &str)] = &[
    ("CHL", "CHANNEL"),
    ("CHS", "CHSTATUS"),
    ("LSTR", "LISTENER"),
    ("NL", "NAMELIST"),
    ("PRO", "PROCESS"),
    ("Q", "QUEUE"),
    ("QA", "QALIAS"),
    ("QC", "QCLUSTER"),
    ("QL", "QLOCAL"),
    ("QM", "QMODEL"),
    ("QR", "QREMOTE"),
    ("QS", "QSTATUS"),
    ("SEC", "SECURITY"),
    ("SVS", "SVSTATUS"),
];

const VERBS_NOT_OFFERED: &[&str] = &["PURGE"];

/// IBM MQ's types that no form takes, and its forms that we lack for a type that we have.
#[rustfmt::skip]
const NOT_OFFERED: &[&str] = &[
    "APSTATUS", "AUTHSERV", "CHINIT", "LOG", "POLICY", "PUBSUB", "SBSTATUS", "TCLUSTER", "TOPICSTR",
    "TPSTATUS", "RESET QMGR",
];

/// The form that a command's first two keywords name.
pub(crate) fn form(verb: &Word, noun: Option<&Word>) -> Result<&'static Form, Fault> {
    let full_verb = spelled_out(&verb.text, VERB_SYNONYMS);
    let forms = FORMS.iter().filter(|form| form.verb == full_verb);
    let nouns: Vec<_> = forms.clone().map(|form| form.noun).collect();
    if nouns.is_empty() {
        return Err(unknown_verb(full_verb, &verb.span));
    }
    let choices = format!("{full_verb} takes {}.", nouns.join(", "));
    let Some(noun) = noun else {
        let cause = format!("{full_verb} needs a type");
        return Err(Fault::because(
            Reason::PARM_MISSING,
            &verb.span,
            cause,
            choices,
        ));
    };
    let full_noun = full_noun(&noun.text);
    if let Some(form) = forms.clone().find(|form| form.noun == full_noun) {
        return Ok(form);
    }
    let both = format!("{full_verb} {full_noun}");
    if NOT_OFFERED.contains(&full_noun) || NOT_OFFERED.contains(&both.as_str()) {
        return Err(Fault::not_offered(&noun.span, &both, choices));
    }
    if FORMS.iter().any(|form| form.noun == full_noun) {
        let cause = format!("{full_verb} does not apply to {full_noun}");
        return Err(Fault::syntax(&noun.span, cause, choices));
    }
    let cause = format!("unknown type {} for {full_verb}", excerpt(full_noun));
    let remedy = suggestion(full_noun, nouns).unwrap_or(choices);
    Err(Fault::syntax(&noun.span, cause, remedy))
}

/// A type's keyword, given it or its synonym.
pub(crate) fn full_noun(noun: &str) -> &str {
    spelled_out(noun, NOUN_SYNONYMS)
}

pub(crate) fn full_verb(verb: &str) -> &str {
    spelled_out(verb, VERB_SYNONYMS)
}

fn spelled_out<'a>(keyword: &'a str, synonyms: &[(&str, &'static str)]) -> &'a str {
    let synonym = synonyms.iter().find(|(short, _)| *short == keyword);
    synonym.map_or(keyword, |(_, full)| full)
}

fn unknown_verb(verb: &str, span: &Span) -> Fault {
    let mut verbs: Vec<_> = FORMS.iter().map(|form| form.verb).collect();
    verbs.dedup();
    let choices = format!("The commands are {}.", verbs.join(", "));
    if VERBS_NOT_OFFERED.contains(&verb) {
        return Fault::not_offered(span, &format!("the command {verb}"), choices);
    }
    let cause = format!("unknown command {}", excerpt(verb));
    Fault::syntax(span, cause, suggestion(verb, verbs).unwrap_or(choices))
}
