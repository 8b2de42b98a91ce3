//! MQCB and MQCTL: which functions are registered, and whether they are being called.

mod dispatching;

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::Instant,
};

use ferrymq_client::Error;
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::fault;
use tokio::sync::Notify;

use crate::{
    Pointer,
    boundary::{Function, without_signals},
    connection::{Connection, lock},
    getting::{BROWSING, Wanted},
    given::Given,
    outcome::{Outcome, check_options, unsupported},
};

const KNOWN: i32 = MQCBDO_START_CALL
    | MQCBDO_STOP_CALL
    | MQCBDO_REGISTER_CALL
    | MQCBDO_DEREGISTER_CALL
    | MQCBDO_FAIL_IF_QUIESCING
    | MQCBDO_EVENT_CALL
    | MQCBDO_MC_EVENT_CALL;

/// As much as the main thread of a C program has.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    /// The connection whose callbacks this thread calls.
    static DISPATCHING: Cell<i32> = const { Cell::new(MQHC_UNUSABLE_HCONN) };
}

#[derive(Default)]
pub struct Callbacks {
    state: Mutex<State>,
    changed: Condvar,
    /// Ends the dispatcher's wait for messages.
    interrupt: Notify,
}

#[derive(Default)]
struct State {
    phase: Phase,
    activity: Activity,
    connection_area: Address,
    /// By object handle. The event handler has MQHO_NONE.
    registered: BTreeMap<i32, Registered>,
    thread: Option<JoinHandle<()>>,
}

/// What MQCTL last asked for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Stopped,
    Started,
    Suspended,
}

/// What the dispatcher is doing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    #[default]
    Absent,
    Working,
    Resting,
}

#[derive(Clone, Copy)]
struct Registered {
    function: Function,
    area: Address,
    options: i32,
    /// `None` for the event handler.
    wanted: Option<Wanted>,
    /// MQCS_NONE, or how it is suspended.
    state: i32,
    /// When it is told that no message has come.
    deadline: Option<Instant>,
}

pub fn register(
    connection: i32,
    operation: i32,
    callback: Pointer,
    object: i32,
    md: Pointer,
    gmo: Pointer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    connection.callbacks.check_caller(connection.handle)?;
    let cbd = Given::<MQCBD>::optional(callback, MQRC_CBD_ERROR)?;
    let object = match cbd.as_ref().map(|cbd| cbd.CallbackType) {
        Some(MQCBT_EVENT_HANDLER) => MQHO_NONE,
        Some(MQCBT_MESSAGE_CONSUMER) | None => object,
        Some(other) => {
            return Err(fault(
                MQRC_CALLBACK_TYPE_ERROR,
                format!("{other} is no type of callback"),
            ));
        }
    };
    let absent = || {
        fault(
            MQRC_CALLBACK_NOT_REGISTERED,
            "no callback is registered for the handle",
        )
    };
    let state = if operation & MQOP_SUSPEND == 0 {
        MQCS_NONE
    } else {
        MQCS_SUSPENDED
    };
    match operation {
        MQOP_DEREGISTER => connection
            .deregister(object)
            .then_some(None)
            .ok_or_else(absent),
        MQOP_SUSPEND | MQOP_RESUME => {
            let mut callbacks = connection.callbacks.state();
            let registered = callbacks.registered.get_mut(&object).ok_or_else(absent)?;
            registered.state = state;
            registered.restart_wait();
            Ok(None)
        }
        _ if operation & !(MQOP_SUSPEND | MQOP_RESUME) == MQOP_REGISTER => {
            let cbd = cbd.ok_or_else(|| fault(MQRC_CBD_ERROR, "the MQCBD is missing"))?;
            check_options(cbd.Options, KNOWN, &[])
                .map_err(|error| fault(MQRC_CBD_OPTIONS_ERROR, error.cause()))?;
            let function = Function::at(cbd.CallbackFunction).ok_or_else(|| {
                match cbd.CallbackName.text().is_empty() {
                    true => fault(MQRC_CALLBACK_ROUTINE_ERROR, "the MQCBD names no function"),
                    false => unsupported("loading a callback by its name"),
                }
            })?;
            let is_consumer = cbd.CallbackType == MQCBT_MESSAGE_CONSUMER;
            let wanted = is_consumer
                .then(|| consumer_wants(&connection, &cbd, object, md, gmo))
                .transpose()?;
            let mut registered = Registered {
                function,
                area: cbd.CallbackArea,
                options: cbd.Options,
                wanted,
                state,
                deadline: None,
            };
            registered.restart_wait();
            let is_new = connection
                .callbacks
                .state()
                .registered
                .insert(object, registered)
                .is_none();
            if is_new {
                connection.announce(object, MQCBDO_REGISTER_CALL, MQCBCT_REGISTER_CALL);
                if connection.callbacks.state().phase != Phase::Stopped {
                    connection.announce(object, MQCBDO_START_CALL, MQCBCT_START_CALL);
                }
            }
            Ok(None)
        }
        _ => Err(fault(
            MQRC_OPERATION_ERROR,
            format!("{operation} is no operation of MQCB"),
        )),
    }
}

pub fn control(connection: i32, operation: i32, options: Pointer) -> Outcome {
    let connection = Connection::find(connection)?;
    let options = Given::<MQCTLO>::read(options, MQRC_CTLO_ERROR)?;
    check_options(
        options.Options,
        MQCTLO_THREAD_AFFINITY | MQCTLO_FAIL_IF_QUIESCING,
        &[],
    )?;
    let callbacks = &connection.callbacks;
    match operation {
        MQOP_START | MQOP_START_WAIT => {
            if callbacks.state().phase != Phase::Stopped || callbacks.is_caller(connection.handle) {
                return Err(started());
            }
            callbacks.stop(connection.handle);
            let mut state = callbacks.state();
            if state.activity != Activity::Absent {
                return Err(started());
            } else if state.registered.values().all(|it| it.wanted.is_none())
                && operation == MQOP_START_WAIT
            {
                return Err(dispatching::none_active());
            }
            (state.phase, state.activity, state.connection_area) =
                (Phase::Started, Activity::Working, options.ConnectionArea);
            if operation == MQOP_START_WAIT {
                drop(state);
                return connection.dispatch(true);
            }
            let dispatcher = connection.clone();
            let thread = thread::Builder::new()
                .name("ferrymq-callback".into())
                .stack_size(STACK_BYTES);
            match without_signals(|| thread.spawn(move || drop(dispatcher.dispatch(false)))) {
                Ok(thread) => state.thread = Some(thread),
                Err(error) => {
                    (state.phase, state.activity) = (Phase::Stopped, Activity::Absent);
                    return Err(fault(
                        MQRC_RESOURCE_PROBLEM,
                        format!("a thread cannot start ({error})"),
                    ));
                }
            }
        }
        MQOP_STOP => callbacks.stop(connection.handle),
        MQOP_SUSPEND => drop(
            callbacks.change(connection.handle, Phase::Suspended, |activity| {
                activity == Activity::Working
            }),
        ),
        MQOP_RESUME => drop(callbacks.change(connection.handle, Phase::Started, |_| false)),
        _ => {
            return Err(fault(
                MQRC_OPERATION_ERROR,
                format!("{operation} is no operation of MQCTL"),
            ));
        }
    }
    Ok(None)
}

fn consumer_wants(
    connection: &Connection,
    cbd: &MQCBD,
    object: i32,
    md: Pointer,
    gmo: Pointer,
) -> Result<Wanted, Error> {
    let (md, mut gmo) = (
        Given::<MQMD>::optional(md, MQRC_MD_ERROR)?,
        *Given::<MQGMO>::read(gmo, MQRC_GMO_ERROR)?,
    );
    gmo.Options |= cbd.Options & MQCBDO_FAIL_IF_QUIESCING;
    let room = match cbd.MaxMsgLength {
        MQCBD_FULL_MSG_LENGTH => usize::MAX,
        length => length.try_into().map_err(|_| {
            fault(
                MQRC_MAX_MSG_LENGTH_ERROR,
                format!("MaxMsgLength cannot be {length}"),
            )
        })?,
    };
    if gmo.Options & (MQGMO_MSG_UNDER_CURSOR | MQGMO_BROWSE_MSG_UNDER_CURSOR | MQGMO_UNLOCK) != 0 {
        return Err(fault(
            MQRC_OPTIONS_ERROR,
            "a consumer has no message under its cursor",
        ));
    }
    let wanted = Wanted::new(connection.handle, md.as_deref(), &gmo, room)?;
    let (access, reason) = match gmo.Options & BROWSING {
        0 => (
            MQOO_INPUT_AS_Q_DEF | MQOO_INPUT_SHARED | MQOO_INPUT_EXCLUSIVE,
            MQRC_NOT_OPEN_FOR_INPUT,
        ),
        _ => (MQOO_BROWSE, MQRC_NOT_OPEN_FOR_BROWSE),
    };
    let opened = connection.call(async |session| Ok(session.objects.find(object)?.options))?;
    if opened & access == 0 {
        Err(fault(reason, "the handle was not opened for such gets"))
    } else {
        Ok(wanted)
    }
}

impl Connection {
    /// Returns whether there was a callback for the object.
    pub fn deregister(&self, object: i32) -> bool {
        self.announce(object, MQCBDO_DEREGISTER_CALL, MQCBCT_DEREGISTER_CALL);
        self.callbacks.state().registered.remove(&object).is_some()
    }

    pub fn shut_down_callbacks(&self) {
        self.callbacks.stop(self.handle);
        for object in self.callbacks.objects().into_iter().rev() {
            self.deregister(object);
        }
    }
}

impl Callbacks {
    pub fn is_caller(&self, connection: i32) -> bool {
        DISPATCHING.get() == connection
    }

    /// While callbacks run, the unit of work is theirs.
    pub fn check_caller(&self, connection: i32) -> Result<(), Error> {
        if self.state().phase == Phase::Started && !self.is_caller(connection) {
            Err(started())
        } else {
            Ok(())
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn objects(&self) -> Vec<i32> {
        self.state().registered.keys().copied().collect()
    }

    fn stop(&self, connection: i32) {
        let mut state = self.change(connection, Phase::Stopped, |activity| {
            activity != Activity::Absent
        });
        let ended = state.activity == Activity::Absent;
        let thread = state.thread.take_if(|_| ended);
        drop(state);
        // It contains its own panics.
        drop(thread.map(JoinHandle::join));
    }

    /// Has the dispatcher, if there is one, go into `phase`, and waits while it `is_behind`.
    fn change(
        &self,
        connection: i32,
        phase: Phase,
        is_behind: fn(Activity) -> bool,
    ) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if state.phase != Phase::Stopped {
            state.phase = phase;
        }
        self.interrupt.notify_one();
        self.changed.notify_all();
        let waits = |state: &mut State| {
            !self.is_caller(connection) && state.phase == phase && is_behind(state.activity)
        };
        self.changed
            .wait_while(state, waits)
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Registered {
    fn restart_wait(&mut self) {
        let waiting = self
            .wanted
            .filter(|wanted| wanted.gmo.Options & MQGMO_WAIT != 0);
        self.deadline = waiting.and_then(|wanted| Instant::now().checked_add(wanted.wait()));
    }
}

fn started() -> Error {
    fault(
        MQRC_HCONN_ASYNC_ACTIVE,
        "the connection's callbacks are running",
    )
    .with_remedy("Suspend or stop them with MQCTL first.")
}
