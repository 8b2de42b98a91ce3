//! The process's connections, by handle, and the verbs that end a unit of work.
//!
//! Each has a thread of its own, which keeps its link alive while the program does other things. So nothing is left
//! running after MQDISC, and a child process can make connections though its parent's threads are gone.

use std::{
    collections::BTreeMap,
    process,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, TryLockError,
        atomic::{AtomicI32, Ordering},
    },
};

use ferrymq_client::{ConnectOptions, Error};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::fault;
use tokio::runtime::{Builder, Runtime};

use crate::{
    Passed, Pointer,
    boundary::without_signals,
    callbacks::Callbacks,
    given::Output,
    objects::Objects,
    outcome::{Outcome, reason_of},
    pipeline::Pipeline,
    properties,
    waiting::with_runtime,
};

static CONNECTIONS: Mutex<BTreeMap<i32, Arc<Connection>>> = Mutex::new(BTreeMap::new());
static LAST_HANDLE: AtomicI32 = AtomicI32::new(0);

pub struct Connection {
    pub handle: i32,
    /// As DISPLAY CONN shows it.
    pub id: u64,
    pub queue_manager: String,
    pub callbacks: Callbacks,
    process: u32,
    /// A call waits for another thread's, rather than failing.
    blocks: bool,
    live: Mutex<Option<(Session, Runtime)>>,
}

pub struct Session {
    pub client: ferrymq_client::Connection,
    pub objects: Objects,
    pub pipeline: Pipeline,
}

/// No panic leaves what these guard half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The next number that is in no use, from 1.
pub fn next_handle(last: &AtomicI32, is_taken: impl Fn(i32) -> bool) -> i32 {
    loop {
        let handle = last.fetch_add(1, Ordering::Relaxed).wrapping_add(1) & i32::MAX;
        if handle != 0 && !is_taken(handle) {
            return handle;
        }
    }
}

impl Connection {
    pub fn open(options: ConnectOptions, blocks: bool) -> Result<Arc<Self>, Error> {
        with_runtime(|| Self::connect(options, blocks))
    }

    fn connect(options: ConnectOptions, blocks: bool) -> Result<Arc<Self>, Error> {
        let runtime = without_signals(|| {
            Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("ferrymq")
                .enable_all()
                .build()
        });
        let runtime = runtime.map_err(|error| {
            fault(
                MQRC_RESOURCE_PROBLEM,
                format!("a thread cannot start ({error})"),
            )
        })?;
        // On that thread, so that no write to a socket is made where it could raise a signal.
        let connecting = runtime.spawn(async move { options.on_this_runtime().connect().await });
        let client = runtime
            .block_on(connecting)
            .map_err(|error| fault(MQRC_UNEXPECTED_ERROR, error.to_string()))??;
        let mut connections = lock(&CONNECTIONS);
        let connection = Arc::new(Self {
            handle: next_handle(&LAST_HANDLE, |handle| connections.contains_key(&handle)),
            id: client.id(),
            queue_manager: client.queue_manager().to_string(),
            callbacks: Callbacks::default(),
            process: process::id(),
            blocks,
            live: Mutex::new(Some((
                Session {
                    client,
                    objects: Objects::default(),
                    pipeline: Pipeline::new(),
                },
                runtime,
            ))),
        });
        connections.insert(connection.handle, connection.clone());
        Ok(connection)
    }

    pub fn find(handle: i32) -> Result<Arc<Self>, Error> {
        let found = lock(&CONNECTIONS)
            .get(&handle)
            .filter(|it| it.process == process::id())
            .cloned();
        found.ok_or_else(|| not_connected(handle))
    }

    pub fn is_alive(&self) -> bool {
        self.turn().is_ok_and(|live| {
            live.as_ref()
                .is_some_and(|(session, _)| !session.client.has_ended())
        })
    }

    /// Runs a verb's work, once the asynchronous puts before it have been answered.
    pub fn call<T>(
        &self,
        work: impl AsyncFnOnce(&mut Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.call_at_once(async |session| {
            session.settle().await;
            work(session).await
        })
    }

    pub fn call_at_once<T>(
        &self,
        work: impl AsyncFnOnce(&mut Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.callbacks.check_caller(self.handle)?;
        let mut live = self.turn()?;
        let (session, runtime) = live.as_mut().ok_or_else(|| not_connected(self.handle))?;
        with_runtime(|| runtime.block_on(work(session)))
    }

    fn turn(&self) -> Result<MutexGuard<'_, Option<(Session, Runtime)>>, Error> {
        let turn = match self.live.try_lock() {
            Err(TryLockError::WouldBlock)
                if self.blocks || self.callbacks.is_caller(self.handle) =>
            {
                self.live.lock()
            }
            Err(TryLockError::WouldBlock) => {
                return Err(fault(
                    MQRC_CALL_IN_PROGRESS,
                    "another thread is using the connection",
                ));
            }
            Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
            Ok(live) => Ok(live),
        };
        // After a panic the unit of work is not to be trusted, and ending the link backs it out.
        Ok(turn.unwrap_or_else(|poisoned| {
            let mut live = poisoned.into_inner();
            *live = None;
            live
        }))
    }
}

pub fn commit(connection: i32) -> Outcome {
    Connection::find(connection)?.call(async |session| session.commit().await.map(|()| None))
}

pub fn back_out(connection: i32) -> Outcome {
    Connection::find(connection)?.call(async |session| {
        session.pipeline.take_spoiler();
        session.client.backout().await.map(|()| None)
    })
}

pub fn disconnect(handle: Pointer) -> Outcome {
    let connection = Connection::find(handle.value())?;
    connection.shut_down_callbacks();
    let live = connection.turn()?.take();
    lock(&CONNECTIONS).remove(&connection.handle);
    properties::forget_handles_of(connection.handle);
    Output::new(handle, MQRC_HCONN_ERROR)?.set(MQHC_UNUSABLE_HCONN);
    let (mut session, runtime) = live.ok_or_else(|| not_connected(connection.handle))?;
    let outcome = with_runtime(move || {
        runtime.block_on(async {
            session.settle().await;
            let committed = session.commit().await;
            committed.and(session.client.disconnect().await)
        })
    });
    match outcome {
        Err(error) if reason_of(&error) == MQRC_BACKED_OUT => Ok(Some(error)),
        outcome => outcome.map(|()| None),
    }
}

impl Session {
    async fn commit(&mut self) -> Result<(), Error> {
        let Some(failure) = self.pipeline.take_spoiler() else {
            return self.client.commit().await;
        };
        self.client.backout().await?;
        Err(fault(
            MQRC_BACKED_OUT,
            format!(
                "an asynchronous put in the unit of work failed, because {}",
                failure.cause()
            ),
        ))
    }
}

fn not_connected(handle: i32) -> Error {
    fault(
        MQRC_HCONN_ERROR,
        format!("this process has no connection with the handle {handle}"),
    )
}
