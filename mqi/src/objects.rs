//! MQOPEN and MQCLOSE.

use std::{collections::BTreeMap, sync::atomic::AtomicI32};

use ferrymq_client::{
    Bind, ContextAccess, Deletion, Destination, DistributionList, Error, Identity, Origin, Queue,
};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{descriptor, fault, selectors, selectors::Selector};

use crate::{
    Passed, Pointer,
    connection::{Connection, Session, next_handle},
    given::{Given, Output, variable_text},
    lists::{self, Responses},
    outcome::{Outcome, check_options, unsupported},
};

const INPUT: i32 = MQOO_INPUT_AS_Q_DEF | MQOO_INPUT_SHARED | MQOO_INPUT_EXCLUSIVE;
const BINDING: i32 = MQOO_BIND_ON_OPEN | MQOO_BIND_NOT_FIXED | MQOO_BIND_ON_GROUP;
const CONTEXT: i32 = MQOO_PASS_IDENTITY_CONTEXT
    | MQOO_PASS_ALL_CONTEXT
    | MQOO_SET_IDENTITY_CONTEXT
    | MQOO_SET_ALL_CONTEXT;
const FOR_ANY: i32 = MQOO_FAIL_IF_QUIESCING
    | MQOO_ALTERNATE_USER_AUTHORITY
    | MQOO_RESOLVE_LOCAL_Q
    | MQOO_RESOLVE_NAMES;
const FOR_OUTPUT: i32 = FOR_ANY | MQOO_OUTPUT | CONTEXT | BINDING | MQOO_NO_MULTICAST;
const READ_AHEAD: i32 = MQOO_READ_AHEAD | MQOO_NO_READ_AHEAD;
const FOR_QUEUE: i32 = FOR_OUTPUT
    | INPUT
    | READ_AHEAD
    | MQOO_BROWSE
    | MQOO_INQUIRE
    | MQOO_SET
    | MQOO_SAVE_ALL_CONTEXT
    | MQOO_CO_OP;

#[derive(Default)]
pub struct Objects {
    open: BTreeMap<i32, Object>,
    last_handle: AtomicI32,
}

pub struct Object {
    pub target: Target,
    /// As it was named, and then as that resolved.
    pub names: [(Name, Name); 2],
    pub options: i32,
    /// Of the last message that was removed through it.
    pub saved_context: Option<(Identity, Origin)>,
}

pub enum Target {
    Queue(Queue),
    List(DistributionList),
    Other(ferrymq_client::Object, &'static [Selector]),
}

impl Objects {
    pub fn find(&self, handle: i32) -> Result<&Object, Error> {
        self.open.get(&handle).ok_or_else(|| not_open(handle))
    }

    pub fn find_mut(&mut self, handle: i32) -> Result<&mut Object, Error> {
        self.open.get_mut(&handle).ok_or_else(|| not_open(handle))
    }
}

impl Object {
    /// `reason` is for another kind of object.
    pub fn queue(&self, reason: i32) -> Result<&Queue, Error> {
        match &self.target {
            Target::Queue(queue) => Ok(queue),
            _ => Err(fault(reason, "the handle is not of a single queue")),
        }
    }
}

pub fn open(connection: i32, descriptor: Pointer, options: i32, handle: Pointer) -> Outcome {
    let handle = Output::new(handle, MQRC_HOBJ_ERROR)?;
    handle.set(MQHO_UNUSABLE_HOBJ);
    let connection = Connection::find(connection)?;
    let mut od = read_descriptor(descriptor, options & MQOO_ALTERNATE_USER_AUTHORITY != 0)?;
    let named = (
        Name::padded(&od.ObjectName.text()),
        Name::padded(&od.ObjectQMgrName.text()),
    );
    let outcome = connection.call(async |session| {
        let (target, warning) = match od.ObjectType {
            MQOT_Q if od.RecsPresent != 0 => open_list(session, &mut od, options).await?,
            MQOT_Q => (open_queue(session, &mut od, options).await?, None),
            _ => (open_other(session, &od, options).await?, None),
        };
        od.ResolvedType = od.ObjectType;
        let objects = &mut session.objects;
        let number = next_handle(&objects.last_handle, |handle| {
            objects.open.contains_key(&handle)
        });
        let names = [named, (od.ResolvedQName, od.ResolvedQMgrName)];
        objects.open.insert(
            number,
            Object {
                target,
                names,
                options,
                saved_context: None,
            },
        );
        handle.set(number);
        Ok(warning)
    });
    od.store();
    outcome
}

pub fn close(connection: i32, handle: Pointer, options: i32) -> Outcome {
    let (connection, number) = (Connection::find(connection)?, handle.value());
    let deleting = MQCO_DELETE | MQCO_DELETE_PURGE;
    check_options(options, deleting | MQCO_QUIESCE, &[deleting])?;
    let deletion = match options & deleting {
        MQCO_DELETE => Deletion::IfEmpty,
        MQCO_DELETE_PURGE => Deletion::Purge,
        _ => Deletion::Keep,
    };
    let warning = connection.call(async |session| {
        let mut warning = match &mut session.objects.find_mut(number)?.target {
            Target::Queue(queue) => queue.close_with(deletion).await?.warning,
            _ if deletion != Deletion::Keep => {
                return Err(fault(
                    MQRC_OPTION_NOT_VALID_FOR_TYPE,
                    "only a dynamic queue is deleted as it closes",
                ));
            }
            _ => None,
        };
        match session
            .objects
            .open
            .remove(&number)
            .map(|object| object.target)
        {
            Some(Target::List(list)) => warning = list.close().await?,
            Some(Target::Other(object, _)) => object.close().await?,
            _ => {}
        }
        Ok(warning)
    })?;
    connection.deregister(number);
    Output::new(handle, MQRC_HOBJ_ERROR)?.set(MQHO_UNUSABLE_HOBJ);
    Ok(warning)
}

/// What cannot be honoured is refused, since passing over it would give the program other messages or more rights.
pub fn read_descriptor(pointer: Pointer, as_alternate_user: bool) -> Result<Given<MQOD>, Error> {
    let od = Given::<MQOD>::read(pointer, MQRC_OD_ERROR)?;
    if od.ObjectType == MQOT_TOPIC {
        Err(unsupported("topics"))
    } else if as_alternate_user && !od.AlternateUserId.text().is_empty() {
        Err(unsupported("an alternate user's authority"))
    } else if !variable_text(pointer, &od.SelectionString, MQRC_SELECTION_STRING_ERROR)?
        .trim_matches([' ', '\0'])
        .is_empty()
    {
        Err(unsupported("selection strings"))
    } else {
        Ok(od)
    }
}

/// A name that no object could have is unknown, as any other is.
pub fn destination(od: &MQOD) -> Result<Destination, Error> {
    let unknown =
        |reason, name: &Name| fault(reason, format!("{:?} is not a valid name", name.text()));
    descriptor::destination(&od.ObjectName, &Name::padded(""))
        .ok()
        .flatten()
        .ok_or_else(|| unknown(MQRC_UNKNOWN_OBJECT_NAME, &od.ObjectName))?;
    let destination = descriptor::destination(&od.ObjectName, &od.ObjectQMgrName)
        .ok()
        .flatten();
    destination.ok_or_else(|| unknown(MQRC_UNKNOWN_REMOTE_Q_MGR, &od.ObjectQMgrName))
}

/// Gives a builder each option that is set.
macro_rules! with_options {
    ($builder:ident, $options:expr, $($option:ident => $method:ident($($argument:expr),*)),* $(,)?) => {
        $(if $options & $option != 0 {
            $builder = $builder.$method($($argument),*);
        })*
    };
}

pub(crate) use with_options;

/// A queue's builder and a list's have these methods, and no trait in common.
macro_rules! with_output_options {
    ($builder:ident, $options:expr) => {
        with_options!($builder, $options,
            MQOO_PASS_IDENTITY_CONTEXT => allow_context(ContextAccess::PassIdentity),
            MQOO_PASS_ALL_CONTEXT => allow_context(ContextAccess::PassAll),
            MQOO_SET_IDENTITY_CONTEXT => allow_context(ContextAccess::SetIdentity),
            MQOO_SET_ALL_CONTEXT => allow_context(ContextAccess::SetAll),
            MQOO_BIND_ON_OPEN => bind(Bind::Open),
            MQOO_BIND_NOT_FIXED => bind(Bind::NotFixed),
            MQOO_BIND_ON_GROUP => bind(Bind::Group),
            MQOO_FAIL_IF_QUIESCING => fail_if_quiescing(true),
        )
    };
}

async fn open_queue(session: &Session, od: &mut MQOD, options: i32) -> Result<Target, Error> {
    check_options(options, FOR_QUEUE, &[INPUT, BINDING, READ_AHEAD])?;
    let mut open = session
        .client
        .open(destination(od)?)
        .dynamic_name(od.DynamicQName.text());
    with_output_options!(open, options);
    with_options!(open, options,
        MQOO_INPUT_AS_Q_DEF => for_input(),
        MQOO_INPUT_SHARED => for_shared_input(),
        MQOO_INPUT_EXCLUSIVE => for_exclusive_input(),
        MQOO_BROWSE => for_browse(),
        MQOO_OUTPUT => for_output(),
        MQOO_INQUIRE => for_inquire(),
        MQOO_SET => for_set(),
        MQOO_SAVE_ALL_CONTEXT => save_context(),
    );
    let queue = open.await?;
    let own = Name::padded(session.client.queue_manager().as_str());
    (od.ResolvedQName, od.ResolvedQMgrName) = descriptor::names(Some(queue.resolved()));
    let is_remote = queue
        .resolved()
        .queue_manager
        .as_ref()
        .is_some_and(|name| name != session.client.queue_manager());
    if queue.is_new() {
        (od.ObjectName, od.ObjectQMgrName) = (od.ResolvedQName, own);
    }
    if let Some(local) = queue
        .local_queue()
        .filter(|_| options & MQOO_RESOLVE_LOCAL_Q != 0)
    {
        (od.ResolvedQName, od.ResolvedQMgrName) = (Name::padded(local.as_str()), own);
    }
    (od.KnownDestCount, od.UnknownDestCount, od.InvalidDestCount) =
        ((!is_remote).into(), is_remote.into(), 0);
    Ok(Target::Queue(queue))
}

async fn open_list(
    session: &Session,
    od: &mut Given<MQOD>,
    options: i32,
) -> Result<(Target, Option<Error>), Error> {
    check_options(options, FOR_OUTPUT, &[BINDING])?;
    if options & MQOO_OUTPUT == 0 {
        return Err(fault(
            MQRC_OPTIONS_ERROR,
            "a distribution list is opened only for output",
        ));
    }
    let mut open = session.client.open_list(lists::destinations(od)?);
    with_output_options!(open, options);
    let opened = open.await;
    let (results, summary) = match &opened {
        Ok(list) => (list.destinations(), list.warning()),
        Err(failure) => (&failure.destinations, Some(&failure.error)),
    };
    Responses::of_open(od).write(results, summary);
    (od.KnownDestCount, od.UnknownDestCount, od.InvalidDestCount) = lists::counts(results);
    let warning = summary.cloned();
    Ok((Target::List(opened?), warning))
}

async fn open_other(session: &Session, od: &MQOD, options: i32) -> Result<Target, Error> {
    let (client, name) = (&session.client, od.ObjectName.text());
    let check = || match options & !FOR_ANY {
        MQOO_INQUIRE => Ok(()),
        _ => Err(fault(
            MQRC_OPTION_NOT_VALID_FOR_TYPE,
            "such an object is opened only to inquire",
        )),
    };
    Ok(match od.ObjectType {
        MQOT_Q_MGR if !name.is_empty() && name != client.queue_manager().as_str() => {
            return Err(fault(
                MQRC_UNKNOWN_OBJECT_NAME,
                format!("the connection is not to queue manager {name:?}"),
            ));
        }
        MQOT_Q_MGR => Target::Other(
            check().map(|()| client.open_queue_manager())?.await?,
            selectors::QUEUE_MANAGER,
        ),
        MQOT_NAMELIST => Target::Other(
            check().map(|()| client.open_namelist(name))?.await?,
            selectors::NAMELIST,
        ),
        MQOT_PROCESS => Target::Other(
            check().map(|()| client.open_process(name))?.await?,
            selectors::PROCESS,
        ),
        other => {
            return Err(fault(
                MQRC_OBJECT_TYPE_ERROR,
                format!("objects of type {other} cannot be opened"),
            ));
        }
    })
}

fn not_open(handle: i32) -> Error {
    fault(
        MQRC_HOBJ_ERROR,
        format!("the connection has no object with the handle {handle}"),
    )
}
