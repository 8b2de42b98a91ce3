//! One Session stream, shared by a connection and everything opened through it.

mod gets;
mod inbox;
mod outbox;
mod state;

use std::{
    fmt,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use ferrymq_proto::{
    Channel, MAX_FRAME_BYTES,
    v1::{self, messaging_client::MessagingClient},
};
use futures_util::stream;
use tokio::sync::{Notify, Semaphore};

pub(crate) use self::{
    gets::{Form, GetKind},
    inbox::Inbox,
    outbox::Marks,
    state::{Answer, BackoutRule, PutAnswer, Replied, State},
};
use crate::{Error, Reason, Result};

pub(crate) struct Session {
    state: Mutex<State>,
    /// A permit for each byte of puts that may yet be sent unanswered.
    room: Semaphore,
    room_bytes: u32,
    /// Signalled after each frame of events, and at the end.
    changed: Notify,
}

impl Session {
    /// Starts the task that carries the stream. It ends when the stream does.
    pub fn start(channel: Channel, in_flight_bytes: usize) -> Arc<Self> {
        const MOST_ROOM_BYTES: usize = 256 << 20;
        let room_bytes = in_flight_bytes.clamp(1, MOST_ROOM_BYTES);
        let session = Arc::new(Self {
            state: Mutex::default(),
            room: Semaphore::new(room_bytes),
            room_bytes: room_bytes as u32,
            changed: Notify::new(),
        });
        let mut ending = Ending(session.clone(), broken("the client's runtime shut down"));
        tokio::spawn(async move {
            ending.1 = match ending.0.carry(channel).await {
                Ok(()) => broken("the queue manager ended the connection"),
                Err(error) => error,
            };
            drop(ending);
        });
        session
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `bytes` more may be in flight, and returns the room that the put's reply frees.
    pub async fn take_room(&self, bytes: usize) -> u32 {
        let room = bytes.min(self.room_bytes as usize) as u32;
        // It is closed once the stream has ended, which the put then finds out.
        if let Ok(permit) = self.room.acquire_many(room).await {
            permit.forget();
        }
        room
    }

    /// Waits until `check` yields something. It fails if the stream ends first.
    pub async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> Result<T> {
        loop {
            let changed = pin!(self.changed.notified());
            {
                let mut state = self.state();
                if let Some(value) = check(&mut state) {
                    return Ok(value);
                }
                state.check_not_ended()?;
            }
            changed.await;
        }
    }

    async fn carry(self: &Arc<Self>, channel: Channel) -> Result<()> {
        let mut client = MessagingClient::new(channel)
            .max_decoding_message_size(MAX_FRAME_BYTES)
            .max_encoding_message_size(MAX_FRAME_BYTES);
        let session = self.clone();
        let requests = stream::poll_fn(move |context| session.state().poll_frame(context));
        let failure = |status| Error::from_status(&status);
        let response = client.session(requests).await.map_err(failure)?;
        let mut frames = response.into_inner();
        while let Some(frame) = frames.message().await.map_err(failure)? {
            self.receive(frame)?;
        }
        Ok(())
    }

    fn receive(&self, frame: v1::ServerFrame) -> Result<()> {
        let freed = self.state().receive(frame)?;
        self.room.add_permits(freed);
        self.changed.notify_waiters();
        Ok(())
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}

/// Fails every waiting call however the task ends, even if its runtime drops it.
struct Ending(Arc<Session>, Error);

impl Drop for Ending {
    fn drop(&mut self) {
        let Self(session, error) = self;
        tracing::debug!(cause = error.cause(), "connection ended");
        session.state().end(error);
        session.room.close();
        session.changed.notify_waiters();
    }
}

pub(crate) fn broken(cause: &str) -> Error {
    Error::new(Reason::CONNECTION_BROKEN, cause)
}

pub(crate) fn protocol_error(what: &str) -> Error {
    let cause = format!("the queue manager sent {what}");
    Error::new(Reason::PROTOCOL_ERROR, cause)
}
