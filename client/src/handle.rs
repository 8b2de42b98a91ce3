use std::{
    future::poll_fn,
    sync::{Arc, MutexGuard},
};

use ferrymq_proto::v1::{self, reply::Outcome, request::Verb};

use crate::{
    DestinationResults, Error, ListError, Result,
    receipt::{poll_answer, succeeded},
    session::{Answer, Marks, Replied, Session, State, protocol_error},
};

/// An open queue, distribution list or other object. Dropping it closes it.
#[derive(Debug)]
pub(crate) struct Handle {
    pub session: Arc<Session>,
    pub id: u32,
    pub closed: bool,
}

pub(crate) struct Opened {
    pub handle: Handle,
    pub details: v1::Opened,
    pub warning: Option<Error>,
    pub destinations: DestinationResults,
}

impl Handle {
    pub async fn open(
        session: &Arc<Session>,
        open: v1::Open,
        marks: Marks,
    ) -> Result<Opened, ListError> {
        let answer = session.state().ask(Verb::Open(open), marks);
        let mut opening = Opening(session, answer);
        let replied = poll_fn(|context| poll_answer(&mut opening.1, context)).await?;
        let details = match replied.outcome {
            Ok(Some(Outcome::Opened(details))) => details,
            Ok(_) => return Err(protocol_error("a reply of the wrong kind").into()),
            Err(error) => return Err(ListError::new(error, replied.destinations)),
        };
        let handle = Self {
            session: session.clone(),
            id: details.handle,
            closed: false,
        };
        Ok(Opened {
            handle,
            details,
            warning: replied.warning,
            destinations: replied.destinations,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.session.state()
    }

    pub fn ask(&self, verb: Verb) -> Answer<Replied> {
        self.state().ask(verb, Marks::default())
    }

    /// Returns the warning, if any.
    pub async fn close(mut self) -> Result<Option<Error>> {
        self.closed = true;
        let answer = self.state().close(self.id);
        succeeded(answer).await
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.closed {
            self.state().close(self.id);
        }
    }
}

/// Closes a handle that was opened for a caller who has stopped waiting.
struct Opening<'a>(&'a Session, Answer<Replied>);

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        self.1.close();
        if let Ok(Ok(unheard)) = self.1.try_recv() {
            self.0.state().close_if_opened(&unheard);
        }
    }
}
