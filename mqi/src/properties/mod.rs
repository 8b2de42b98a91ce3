//! Message handles, which hold a message's properties and its descriptor.

mod buffers;
mod fields;
mod values;
mod verbs;

use std::{collections::BTreeMap, sync::Mutex};

use ferrymq_client::{Error, Property};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{fault, rfh2};

pub use self::{
    buffers::{buffer_to_handle, handle_to_buffer},
    verbs::{delete_property, inquire_property, set_property},
};
use crate::{
    Passed, Pointer,
    connection::{Connection, lock},
    given::{Given, Output},
    outcome::{Outcome, check_options},
};

/// The last number given out, and the handles by number.
static HANDLES: Mutex<(i64, BTreeMap<i64, Handle>)> = Mutex::new((0, BTreeMap::new()));

#[derive(Clone, Default)]
struct Handle {
    /// `None` if it may be used with any connection.
    connection: Option<i32>,
    properties: Vec<Held>,
    /// The property that MQINQMP last found.
    cursor: Option<usize>,
    /// Where it looks for the next.
    next: usize,
    descriptor: Option<MQMD>,
}

#[derive(Clone)]
struct Held {
    property: Property,
    descriptor: MQPD,
}

pub fn create_handle(connection: i32, options: Pointer, handle: Pointer) -> Outcome {
    let handle = Output::new(handle, MQRC_HMSG_ERROR)?;
    handle.set(i64::from(MQHM_UNUSABLE_HMSG));
    let validation = MQCMHO_VALIDATE | MQCMHO_NO_VALIDATION;
    check_options(
        Given::<MQCMHO>::read(options, MQRC_CMHO_ERROR)?.Options,
        validation,
        &[validation],
    )?;
    let is_free = [MQHC_UNASSOCIATED_HCONN, MQHC_DEF_HCONN].contains(&connection);
    let connection = (!is_free)
        .then(|| Connection::find(connection))
        .transpose()?
        .map(|it| it.handle);
    let (last, handles) = &mut *lock(&HANDLES);
    *last += 1;
    handles.insert(
        *last,
        Handle {
            connection,
            ..Handle::default()
        },
    );
    handle.set(*last);
    Ok(None)
}

pub fn delete_handle(connection: i32, handle: Pointer, options: Pointer) -> Outcome {
    check_options(
        Given::<MQDMHO>::read(options, MQRC_DMHO_ERROR)?.Options,
        0,
        &[],
    )?;
    let number = handle.value();
    check_handle(connection, number)?;
    lock(&HANDLES).1.remove(&number);
    Output::new(handle, MQRC_HMSG_ERROR)?.set(i64::from(MQHM_UNUSABLE_HMSG));
    Ok(None)
}

pub fn forget_handles_of(connection: i32) {
    lock(&HANDLES)
        .1
        .retain(|_, handle| handle.connection != Some(connection));
}

pub fn check_handle(connection: i32, number: i64) -> Result<(), Error> {
    with_handle(connection, number, |_| Ok(()))
}

/// With a message that was got, if there is such a handle.
pub fn fill_handle(number: i64, properties: Vec<Property>, descriptor: MQMD) {
    if number != i64::from(MQHM_NONE)
        && let Some(handle) = lock(&HANDLES).1.get_mut(&number)
    {
        let properties = properties.into_iter().map(Held::new).collect();
        *handle = Handle {
            connection: handle.connection,
            properties,
            descriptor: Some(descriptor),
            ..Handle::default()
        };
    }
}

/// The properties that a put's two handles give, and their descriptor if it has either.
pub fn for_put(connection: i32, pmo: &MQPMO) -> Result<(Vec<Property>, Option<MQMD>), Error> {
    let find = |number| {
        (number != i64::from(MQHM_NONE))
            .then(|| with_handle(connection, number, |it| Ok(it.clone())))
            .transpose()
    };
    let (original, new) = (find(pmo.OriginalMsgHandle)?, find(pmo.NewMsgHandle)?);
    if original.is_none() && new.is_none() {
        return Ok((Vec::new(), None));
    }
    let copied = match pmo.Action {
        MQACTP_NEW => None,
        MQACTP_FORWARD => Some(MQCOPY_FORWARD),
        MQACTP_REPLY => Some(MQCOPY_REPLY),
        MQACTP_REPORT => Some(MQCOPY_REPORT),
        other => {
            return Err(fault(
                MQRC_ACTION_ERROR,
                format!("{other} is no action of a put"),
            ));
        }
    };
    let (original, new) = (original.unwrap_or_default(), new.unwrap_or_default());
    let is_kept = |held: &Held| {
        copied.is_none_or(|option| held.descriptor.CopyOptions & (option | MQCOPY_ALL) != 0)
            && new.position(&held.property.name).is_none()
    };
    let properties = original
        .properties
        .into_iter()
        .filter(is_kept)
        .chain(new.properties.iter().cloned());
    let properties = properties.map(|held| held.property).collect();
    let md = new
        .descriptor
        .or(original.descriptor.map(|md| follow_up(md, pmo.Action)))
        .unwrap_or_default();
    Ok((properties, Some(MQMD { Version: 2, ..md })))
}

/// The descriptor of a message that forwards, answers or reports on another.
fn follow_up(original: MQMD, action: i32) -> MQMD {
    if !matches!(action, MQACTP_REPLY | MQACTP_REPORT) {
        return original;
    }
    let (asks, fresh) = (|option| original.Report & option != 0, MQMD::default());
    MQMD {
        MsgType: if action == MQACTP_REPLY {
            MQMT_REPLY
        } else {
            MQMT_REPORT
        },
        Report: if asks(MQRO_PASS_DISCARD_AND_EXPIRY) {
            original.Report & MQRO_DISCARD_MSG
        } else {
            MQRO_NONE
        },
        Expiry: if asks(MQRO_PASS_DISCARD_AND_EXPIRY) {
            original.Expiry
        } else {
            MQEI_UNLIMITED
        },
        MsgId: if asks(MQRO_PASS_MSG_ID) {
            original.MsgId
        } else {
            fresh.MsgId
        },
        CorrelId: if asks(MQRO_PASS_CORREL_ID) {
            original.CorrelId
        } else {
            original.MsgId
        },
        Encoding: original.Encoding,
        CodedCharSetId: original.CodedCharSetId,
        Format: original.Format,
        Priority: original.Priority,
        Persistence: original.Persistence,
        ..fresh
    }
}

fn with_handle<T>(
    connection: i32,
    number: i64,
    work: impl FnOnce(&mut Handle) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut handles = lock(&HANDLES);
    let handle = handles
        .1
        .get_mut(&number)
        .filter(|handle| handle.connection.is_none_or(|own| own == connection));
    work(handle.ok_or_else(|| {
        fault(
            MQRC_HMSG_ERROR,
            format!("the connection has no message handle {number}"),
        )
    })?)
}

impl Handle {
    fn position(&self, name: &str) -> Option<usize> {
        self.properties
            .iter()
            .position(|held| held.property.name == name)
    }
}

impl Held {
    fn new(mut property: Property) -> Self {
        property.name = rfh2::usual_name(&property.name).to_owned();
        Self {
            property,
            descriptor: MQPD::default(),
        }
    }

    /// The pattern may end in `%`, and may name the folder.
    fn matches(&self, pattern: &str) -> bool {
        let name = &self.property.name;
        let Some(start) = pattern.strip_suffix('%') else {
            return name == rfh2::usual_name(pattern);
        };
        let (folder, place) = rfh2::path(name);
        name.starts_with(start)
            || (start.contains('.') && format!("{folder}.{place}").starts_with(start))
    }
}

fn not_available(name: &str) -> Error {
    fault(
        MQRC_PROPERTY_NOT_AVAILABLE,
        format!("the message has no such property as {name:?}"),
    )
}
