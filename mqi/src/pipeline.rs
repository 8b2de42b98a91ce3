//! Asynchronous puts, and MQSTAT.
//!
//! In the MQI each succeeds or fails alone. The client refuses those behind a failure, so they are made again.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    process,
};

use ferrymq_client::{Accepted, Error, Id, Message, PutReceipt, Reason, Timestamp};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{descriptor, fault};

use crate::{
    Pointer,
    connection::{Connection, Session},
    given::Given,
    objects::Objects,
    outcome::{Outcome, codes, reason_of},
    putting::{Request, To},
};

/// The puts that are kept, in case they must be made again.
const MAX_UNANSWERED_BYTES: usize = 4 << 20;

pub struct Pipeline {
    unanswered: VecDeque<(PutReceipt, Request)>,
    unanswered_bytes: usize,
    /// Since the last MQSTAT.
    status: MQSTS,
    /// The failure of a put in the unit of work, which then must not be committed.
    spoiler: Option<Error>,
    last_id: u64,
}

pub fn status(connection: i32, kind: i32, status: Pointer) -> Outcome {
    let connection = Connection::find(connection)?;
    let mut status = Given::<MQSTS>::read(status, MQRC_STS_ERROR)?;
    let found = connection.call(async |session| match kind {
        MQSTAT_TYPE_ASYNC_ERROR => Ok(std::mem::take(&mut session.pipeline.status)),
        MQSTAT_TYPE_RECONNECTION | MQSTAT_TYPE_RECONNECTION_ERROR => {
            let outcome = if session.client.has_ended() {
                Err(fault(MQRC_CONNECTION_BROKEN, ""))
            } else {
                Ok(None)
            };
            let (codes, name) = (codes(&outcome), Name::padded(&connection.queue_manager));
            Ok(MQSTS {
                CompCode: codes.CompCode,
                Reason: codes.Reason,
                ObjectType: MQOT_Q_MGR,
                ObjectName: name,
                ObjectQMgrName: name,
                ..MQSTS::default()
            })
        }
        _ => Err(fault(
            MQRC_STAT_TYPE_ERROR,
            format!("{kind} is no type of status"),
        )),
    })?;
    let emptied = |text| MQCHARV {
        VSLength: 0,
        ..text
    };
    *status = MQSTS {
        ObjectString: emptied(status.ObjectString),
        SubName: emptied(status.SubName),
        ..found
    };
    status.store();
    Ok(None)
}

impl Pipeline {
    pub fn new() -> Self {
        Self {
            unanswered: VecDeque::new(),
            unanswered_bytes: 0,
            status: MQSTS::default(),
            spoiler: None,
            // A child process inherits its parent's random state.
            last_id: RandomState::new().hash_one((process::id(), Timestamp::now())),
        }
    }

    pub fn take_spoiler(&mut self) -> Option<Error> {
        self.spoiler.take()
    }

    /// The status describes the first put that failed, or else the first that had a warning.
    pub fn count(
        &mut self,
        objects: &Objects,
        request: &Request,
        outcome: &Result<Accepted, Error>,
    ) {
        let codes = codes(&outcome.clone().map(|accepted| accepted.warning));
        let status = &mut self.status;
        let count = match codes.CompCode {
            MQCC_OK => &mut status.PutSuccessCount,
            MQCC_WARNING => &mut status.PutWarningCount,
            _ => &mut status.PutFailureCount,
        };
        *count = count.saturating_add(1);
        if codes.CompCode > status.CompCode {
            (status.CompCode, status.Reason) = (codes.CompCode, codes.Reason);
            let blank = descriptor::names(None);
            let names = match &request.to {
                To::Handle(handle) => objects
                    .find(*handle)
                    .map_or([blank; 2], |object| object.names),
                To::Once(destination) => [descriptor::names(Some(destination)), blank],
            };
            [
                (status.ObjectName, status.ObjectQMgrName),
                (status.ResolvedObjectName, status.ResolvedQMgrName),
            ] = names;
        }
    }
}

impl Session {
    /// Gives it an id if it has none, since the program will not wait for the queue manager's.
    pub fn identify(&mut self, message: &mut Message) -> Id {
        if message.descriptor.msg_id.is_none() {
            self.pipeline.last_id = self.pipeline.last_id.wrapping_add(1);
            let mut id = Chars::<24>::padded(&format!(
                "AMQ {:12.12}",
                self.client.queue_manager().as_str()
            ))
            .0;
            id[16..].copy_from_slice(&self.pipeline.last_id.to_be_bytes());
            message.descriptor.msg_id = Id::new(id);
        }
        message.descriptor.msg_id
    }

    pub async fn send_ahead(&mut self, request: Request) -> Result<(), Error> {
        if self.pipeline.unanswered_bytes >= MAX_UNANSWERED_BYTES {
            self.settle().await;
        }
        let mut sent = request.prepare(self)?.pipelined().await;
        if sent
            .as_ref()
            .is_err_and(|error| error.reason() == Reason::EARLIER_PUT_FAILED)
        {
            self.settle().await;
            sent = request.prepare(self)?.pipelined().await;
        }
        let receipt = sent?;
        self.pipeline.unanswered_bytes += request.message.footprint();
        self.pipeline.unanswered.push_back((receipt, request));
        Ok(())
    }

    /// Waits for the outcome of every asynchronous put.
    pub async fn settle(&mut self) {
        let mut resumed = false;
        self.pipeline.unanswered_bytes = 0;
        while let Some((receipt, request)) = self.pipeline.unanswered.pop_front() {
            let mut outcome = receipt.await;
            if outcome.is_err() && !resumed {
                // If this fails the connection has ended, which each put then reports.
                resumed = self.client.resume().await.is_ok();
            }
            if outcome
                .as_ref()
                .is_err_and(|error| error.reason() == Reason::EARLIER_PUT_FAILED)
            {
                outcome = async { request.prepare(self)?.await }.await;
            }
            self.pipeline.count(&self.objects, &request, &outcome);
            if let Err(error) = outcome
                && request.options & MQPMO_SYNCPOINT != 0
                && reason_of(&error) != MQRC_CONNECTION_BROKEN
            {
                self.pipeline.spoiler.get_or_insert(error);
            }
        }
    }
}
