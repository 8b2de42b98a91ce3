//! Parses a statement into a request for the admin service.

use std::collections::BTreeMap;

use ferrymq_objects::{Attribute, Domain, Kind, Role, Value};
use ferrymq_proto::{
    Reason,
    v1::{self, ObjectType},
};

use crate::{
    Statement, channels,
    clusters::{ClusterAction, ClusterRequest},
    display::Query,
    fault::{Fault, Span},
    help,
    inserts::{self, Inserts},
    lexer::{self, Parameter, Word},
    parameters::Parameters,
    remarks::Remark,
    security::{self, SecurityAction, SecurityRequest},
    vocabulary::{self, Action, Form, Subject},
};

/// A command that has passed every check that needs no queue manager.
#[derive(Debug)]
pub(crate) struct Command {
    pub request: Request,
    /// The object's name, or else the type. A failure points here.
    pub subject: Span,
    /// IGNSTATE(YES): finding it already done is a success.
    pub ignores_state: bool,
    pub remarks: Vec<Remark>,
}

#[derive(Debug)]
pub(crate) enum Request {
    Define(v1::DefineObjectRequest),
    Alter(v1::AlterObjectRequest),
    Delete(v1::DeleteObjectRequest),
    Display(Box<Query>),
    ClearQueue(v1::ClearQueueRequest),
    StartChannel(v1::StartChannelRequest),
    StopChannel(v1::StopChannelRequest),
    ResetChannel(v1::ResetChannelRequest),
    ResolveChannel(v1::ResolveChannelRequest),
    PingChannel(v1::PingChannelRequest),
    StartListener(v1::StartListenerRequest),
    StopListener(v1::StopListenerRequest),
    StartService(v1::StartServiceRequest),
    StopService(v1::StopServiceRequest),
    StopConnection(v1::StopConnectionRequest),
    PingQueueManager,
    /// It asks for events or subscriptions, of which there are none.
    RefreshQueueManager,
    Cluster(ClusterRequest),
    Security(SecurityRequest),
}

#[derive(Debug)]
pub(crate) enum Parsed {
    Command(Box<Command>),
    Help(String),
    End,
}

pub(crate) fn parse(statement: &Statement, inserts: &Inserts) -> Result<Parsed, Fault> {
    if let Some(fault) = &statement.fault {
        return Err(fault.clone());
    }
    let mut parameters = lexer::parameters(&statement.text)?;
    let is_channel = parameters
        .get(1)
        .is_some_and(|noun| vocabulary::full_noun(&noun.keyword.text) == "CHANNEL");
    let stand_ins = if is_channel {
        inserts::expand(&mut parameters, inserts)
    } else {
        Vec::new()
    };
    let mut parameters = parameters.into_iter();
    let Some(first) = parameters.next() else {
        let remedy = "Start the line with a command, such as DEFINE.";
        return Err(Fault::syntax(&(0..0), "the command is empty", remedy));
    };
    let verb = first.keyword.clone();
    let parsed = match verb.text.as_str() {
        "END" | "EXIT" | "QUIT" => Parsed::End,
        "HELP" | "?" => {
            let topic = parameters.next().map(|topic| topic.keyword);
            Parsed::Help(help::on(topic.as_ref())?)
        }
        _ => {
            let noun = parameters.next();
            let form = vocabulary::form(&verb, noun.as_ref().map(|noun| &noun.keyword))?;
            first.into_bare()?;
            let name = name(form, noun.expect("a form has a type"))?;
            let mut command = command(form, name, Parameters::new(parameters)?)?;
            command.remarks.extend(stand_ins);
            return Ok(Parsed::Command(Box::new(command)));
        }
    };
    first.into_bare()?;
    Parameters::new(parameters)?.finish(&verb.text)?;
    Ok(parsed)
}

/// The name in `TYPE(name)`, which is empty for the queue manager.
pub(crate) fn name(form: &Form, noun: Parameter) -> Result<Word, Fault> {
    let object_type = match form.action {
        Action::Alter(ObjectType::Qmgr)
        | Action::Cluster(ClusterAction::Suspend | ClusterAction::Resume)
        | Action::PingQueueManager
        | Action::RefreshQueueManager
        | Action::Security(SecurityAction::SetAuthority | SecurityAction::DeleteAuthority)
        | Action::Display(Subject::Authorities | Subject::EntityAuthority)
        | Action::Display(Subject::Objects(ObjectType::Qmgr) | Subject::QueueManagerStatus) => {
            let (text, span) = (String::new(), noun.into_bare()?);
            return Ok(Word { text, span });
        }
        Action::Security(SecurityAction::Refresh) => return Ok(noun.keyword),
        // Their names are checked with the rest of the command.
        Action::Security(SecurityAction::SetRule)
        | Action::StopConnection
        | Action::Display(Subject::ChannelRules | Subject::Connections) => {
            return noun.into_value();
        }
        Action::StartService | Action::StopService | Action::Display(Subject::ServiceStatus) => {
            ObjectType::Service
        }
        Action::Define(object_type)
        | Action::Alter(object_type)
        | Action::Delete(object_type)
        | Action::Display(Subject::Objects(object_type)) => object_type,
        Action::ClearQueue
        | Action::Display(Subject::QueueStatus | Subject::QueueHandles | Subject::ClusterQueues) => {
            ObjectType::Qlocal
        }
        // Their names are no local objects'.
        Action::Cluster(_) | Action::Display(Subject::ClusterMembers) => ObjectType::Qmgr,
        Action::StartListener | Action::StopListener | Action::Display(Subject::ListenerStatus) => {
            ObjectType::Listener
        }
        Action::StartChannel
        | Action::StopChannel
        | Action::ResetChannel
        | Action::ResolveChannel
        | Action::PingChannel
        | Action::Display(Subject::ChannelStatus) => ObjectType::Channel,
    };
    let displays = matches!(form.action, Action::Display(_));
    if noun.values.is_none() && matches!(form.action, Action::StartListener) {
        let text = "SYSTEM.DEFAULT.LISTENER.TCP".to_owned();
        return Ok(Word {
            text,
            ..noun.keyword
        });
    } else if noun.values.is_none() {
        let cause = format!("{} {} needs a name", form.verb, form.noun);
        let or_all = if displays { ", or (*) for all" } else { "" };
        let remedy = format!("Write {}(name){or_all}.", form.noun);
        let span = &noun.keyword.span;
        return Err(Fault::because(Reason::PARM_MISSING, span, cause, remedy));
    }
    let name = noun.into_value()?;
    let is_generic = displays || matches!(form.action, Action::Cluster(ClusterAction::Refresh));
    match name.text.strip_suffix('*').filter(|_| is_generic) {
        Some("") => {}
        prefix => check_name(object_type, prefix.unwrap_or(&name.text), &name.span)?,
    }
    Ok(name)
}

fn check_name(object_type: ObjectType, name: &str, span: &Span) -> Result<(), Fault> {
    let checked = Kind::within(object_type).try_for_each(|kind| kind.check_name(name));
    checked.map_err(|error| Fault::new(span, error))
}

pub(crate) fn command(form: &Form, name: Word, mut given: Parameters) -> Result<Command, Fault> {
    let given = &mut given;
    let owner = format!("{} {}", form.verb, form.noun);
    let ignores_state = matches!(
        form.action,
        Action::Delete(_)
            | Action::StartChannel
            | Action::StopChannel
            | Action::StartListener
            | Action::StopListener
            | Action::StartService
            | Action::StopService
            | Action::Security(SecurityAction::DeleteAuthority)
    ) && given.choice("IGNSTATE", &["NO", "YES"])? == Some("YES");
    let Word { text: name, span } = name;

    let mut remarks = Vec::new();
    let is_for_clients = given.has("CHLTYPE", "CLNTCONN") || given.has("CHLTABLE", "CLNTTBL");
    let own_type = |named| match named {
        ObjectType::Channel if is_for_clients => ObjectType::Clntconn,
        other => other,
    };

    let request = match form.action {
        Action::Define(named) => Request::Define(v1::DefineObjectRequest {
            r#type: own_type(named).into(),
            replace: given.flag("REPLACE")? == Some(true),
            like: like(named, given)?,
            attributes: attributes(own_type(named), (&name, &span), given, &mut remarks)?,
            name,
        }),
        Action::Alter(named) => Request::Alter(v1::AlterObjectRequest {
            r#type: own_type(named).into(),
            force: takes_force(named) && given.bare("FORCE")?.is_some(),
            attributes: attributes(own_type(named), (&name, &span), given, &mut remarks)?,
            name,
        }),
        Action::Delete(named) => {
            if named == ObjectType::Channel {
                given.choice("CHLTABLE", &["QMGRTBL", "CLNTTBL"])?;
                given.choice("CHLTYPE", &["CLNTCONN", "MQTT"])?;
            }
            Request::Delete(v1::DeleteObjectRequest {
                r#type: own_type(named).into(),
                name,
                purge: named == ObjectType::Qlocal && given.flag("PURGE")? == Some(true),
                keep_authorities: given.choice("AUTHREC", &["YES", "NO"])? == Some("NO"),
            })
        }
        Action::Display(subject) => Request::Display(Box::new(Query::parse(
            subject,
            form.noun,
            (name, &span),
            given,
        )?)),
        Action::StartService => Request::StartService(v1::StartServiceRequest { name }),
        Action::StopService => Request::StopService(v1::StopServiceRequest { name }),
        Action::StopConnection => {
            given.value("EXTCONN")?;
            let wrong = |_| {
                Fault::syntax(
                    &span,
                    "a connection's id is 16 hex digits",
                    "Copy it from DISPLAY CONN(*).",
                )
            };
            Request::StopConnection(v1::StopConnectionRequest {
                id: u64::from_str_radix(&name, 16).map_err(wrong)?,
            })
        }
        Action::PingQueueManager => Request::PingQueueManager,
        Action::RefreshQueueManager => {
            given
                .choice("TYPE", &["CONFIGEV", "PROXYSUB"])?
                .ok_or_else(|| security::missing(&span, &owner, "TYPE"))?;
            ["OBJECT", "NAME", "INCLINT"]
                .into_iter()
                .try_for_each(|keyword| given.value(keyword).map(drop))?;
            let text = "this has no effect: there are no configuration events or subscriptions."
                .to_owned();
            remarks.push(Remark {
                span: span.clone(),
                is_warning: false,
                text,
            });
            Request::RefreshQueueManager
        }
        Action::Security(action) => {
            let request = SecurityRequest::parse(action, name, &span, &owner, given)?;
            if matches!(&request, SecurityRequest::SetRule(it) if it.rule.as_ref().is_some_and(ferrymq_security::names_a_host))
            {
                let text = "callers' host names are not looked up, so this rule refuses all whom it might mean. Give IP addresses.".to_owned();
                remarks.push(Remark {
                    span: span.clone(),
                    is_warning: true,
                    text,
                });
            }
            Request::Security(request)
        }
        Action::ClearQueue => Request::ClearQueue(v1::ClearQueueRequest { name }),
        Action::StartChannel => Request::StartChannel(v1::StartChannelRequest { name }),
        Action::StopChannel => Request::StopChannel(channels::stop(name, given)?),
        Action::ResetChannel => Request::ResetChannel(v1::ResetChannelRequest {
            name,
            sequence_number: given.number("SEQNUM", 1)?.map_or(1, |(number, _)| number),
        }),
        Action::Cluster(action) => {
            Request::Cluster(ClusterRequest::parse(action, name, &span, &owner, given)?)
        }
        Action::ResolveChannel => {
            Request::ResolveChannel(channels::resolve(name, &span, &owner, given)?)
        }
        Action::PingChannel => Request::PingChannel(channels::ping(name, given)?),
        Action::StartListener => Request::StartListener(v1::StartListenerRequest { name }),
        Action::StopListener => Request::StopListener(v1::StopListenerRequest { name }),
    };
    given.finish(&owner)?;
    Ok(Command {
        request,
        subject: span,
        ignores_state,
        remarks,
    })
}

/// Open handles depend on the definitions of these types.
fn takes_force(object_type: ObjectType) -> bool {
    use ObjectType::{Qalias, Qlocal, Qmgr, Qremote};
    matches!(object_type, Qalias | Qlocal | Qmgr | Qremote)
}

fn like(object_type: ObjectType, given: &mut Parameters) -> Result<String, Fault> {
    let Some(like) = given.value("LIKE")? else {
        return Ok(String::new());
    };
    check_name(object_type, &like.text, &like.span)?;
    Ok(like.text)
}

/// Takes all the keywords that are left, as attributes.
fn attributes(
    object_type: ObjectType,
    (name, span): (&str, &Span),
    given: &mut Parameters,
    remarks: &mut Vec<Remark>,
) -> Result<BTreeMap<String, v1::Value>, Fault> {
    let subtype = match Kind::subtype_keyword(object_type) {
        Some(keyword) => given.value(keyword)?,
        None => None,
    };
    let kind = Kind::resolve(object_type, subtype.as_ref().map(|word| word.text.as_str()))
        .map_err(|error| Fault::new(subtype.as_ref().map_or(span, |word| &word.span), error))?;

    remarks.extend(Remark::on_object(kind, name, span));
    let mut attributes = BTreeMap::new();
    for attribute in kind.attributes() {
        let keyword = attribute.keyword();
        let place = given.span_of(keyword).unwrap_or(span.clone());
        let accept = |word: Word| {
            let accepted = attribute.accept(&Value::Text(word.text));
            accepted.map_err(|error| Fault::new(&word.span, error))
        };
        let value = match (attribute.role(), attribute.domain()) {
            (Role::Subtype, _) => Some(attribute.default_value()),
            // Taken without being asked for, so that no error offers it as a choice.
            (Role::Stamp | Role::Live, _) => {
                let written = given.take_with_values(keyword);
                written.map(|it| accept(it.keyword)).transpose()?
            }
            (_, Domain::Flag { .. }) => given.flag(keyword)?.map(Value::Flag),
            (_, Domain::Names { .. } | Domain::Choices(_) | Domain::Texts { .. }) => {
                let written = given.attribute(attribute)?;
                written.map(|it| list(attribute, it)).transpose()?
            }
            _ => {
                let written = given.attribute(attribute)?;
                written.map(|it| accept(it.into_value()?)).transpose()?
            }
        };
        let remarkable = value.as_ref().filter(|_| kind.lack().is_none());
        remarks.extend(remarkable.and_then(|value| Remark::on_attribute(attribute, value, &place)));
        attributes.extend(value.map(|value| (keyword.to_owned(), value.to_wire())));
    }
    given.finish_attributes(&kind.to_string())?;
    Ok(attributes)
}

/// Each item is checked alone first, so that a fault points at it.
fn list(attribute: &Attribute, written: Parameter) -> Result<Value, Fault> {
    let accept = |value: Value, span: &Span| {
        attribute
            .accept(&value)
            .map_err(|error| Fault::new(span, error))
    };
    let span = written.keyword.span.clone();
    let mut items = Vec::new();
    for item in written.into_values()? {
        accept(Value::Text(item.text.clone()), &item.span)?;
        items.push(item.text);
    }
    accept(Value::List(items), &span)
}
