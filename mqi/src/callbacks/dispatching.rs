//! Gets messages for a connection's consumers, and calls them one at a time.
//!
//! A message is taken only when its consumer is about to be called. One that was taken ahead could be committed by
//! another consumer, or be lost at a stop, before the program had seen it.

use std::{
    sync::PoisonError,
    time::{Duration, Instant},
};

use ferrymq_client::Error;
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::fault;
use futures_util::{StreamExt, stream::FuturesUnordered};

use super::{Activity, DISPATCHING, Phase, Registered};
use crate::{
    connection::Connection,
    getting::{BROWSING, Delivery, Wanted, was_left},
    outcome::{Outcome, codes, contained, reason_of},
};

/// How often a queue whose gets are inhibited is tried again, and an idle connection looked at.
const PAUSE: Duration = Duration::from_secs(1);
const ENDINGS: [i32; 4] = [
    MQRC_CONNECTION_BROKEN,
    MQRC_HCONN_ERROR,
    MQRC_Q_MGR_QUIESCING,
    MQRC_Q_MGR_STOPPING,
];

impl Connection {
    /// Returns once it is stopped. On the program's own thread, it also does when no consumer is active.
    pub(super) fn dispatch(&self, is_borrowed_thread: bool) -> Outcome {
        let outer = DISPATCHING.replace(self.handle);
        for object in self.callbacks.objects() {
            self.update(object, Registered::restart_wait);
            self.announce(object, MQCBDO_START_CALL, MQCBCT_START_CALL);
        }
        let outcome = contained(|| self.serve(is_borrowed_thread));
        self.callbacks.state().phase = Phase::Stopped;
        if let Err(error) = &outcome
            && reason_of(error) != MQRC_NO_CALLBACKS_ACTIVE
        {
            let objects = self.callbacks.objects();
            let has_handler = objects.contains(&MQHO_NONE);
            for object in objects
                .into_iter()
                .filter(|object| !has_handler || *object == MQHO_NONE)
            {
                self.tell(object, error, MQCS_STOPPED);
            }
        }
        for object in self.callbacks.objects() {
            self.announce(object, MQCBDO_STOP_CALL, MQCBCT_STOP_CALL);
        }
        DISPATCHING.set(outer);
        self.callbacks.state().activity = Activity::Absent;
        self.callbacks.changed.notify_all();
        outcome
    }

    fn serve(&self, is_borrowed_thread: bool) -> Outcome {
        while self.rest_while_suspended() {
            let consumers = self.active_consumers();
            if consumers.is_empty() && is_borrowed_thread {
                return Err(none_active());
            }
            let mut called = false;
            for (object, _) in &consumers {
                called |= self.offer(*object)?;
            }
            if !called && self.callbacks.state().phase == Phase::Started {
                self.await_work()?;
            }
        }
        Ok(None)
    }

    /// Returns whether it is to go on.
    fn rest_while_suspended(&self) -> bool {
        let mut state = self.callbacks.state();
        while state.phase == Phase::Suspended {
            state.activity = Activity::Resting;
            self.callbacks.changed.notify_all();
            state = self
                .callbacks
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        state.activity = Activity::Working;
        state.phase == Phase::Started
    }

    fn active_consumers(&self) -> Vec<(i32, Registered)> {
        let state = self.callbacks.state();
        let active = state
            .registered
            .iter()
            .filter(|(_, it)| it.active().is_some());
        active.map(|(object, it)| (*object, *it)).collect()
    }

    /// Gives a consumer its next message or event. Returns whether it was called.
    fn offer(&self, object: i32) -> Result<bool, Error> {
        let state = self.callbacks.state();
        let consumer = state
            .registered
            .get(&object)
            .filter(|_| state.phase == Phase::Started);
        let Some((consumer, wanted)) = consumer.and_then(|it| Some((*it, it.active()?))) else {
            return Ok(false);
        };
        drop(state);
        let error =
            match self.call(async |session| wanted.fetch(session, object, Duration::ZERO).await) {
                Ok(delivery) => {
                    self.deliver(object, &wanted, delivery);
                    return Ok(true);
                }
                Err(error) => error,
            };
        let state = match reason_of(&error) {
            reason if ENDINGS.contains(&reason) => return Err(error),
            MQRC_NO_MSG_AVAILABLE => MQCS_NONE,
            MQRC_GET_INHIBITED => MQCS_SUSPENDED_TEMPORARY,
            _ => MQCS_SUSPENDED_USER_ACTION,
        };
        let has_waited = state == MQCS_NONE
            && consumer
                .deadline
                .is_some_and(|deadline| deadline <= Instant::now());
        self.update(object, |it| {
            it.state = state;
            if has_waited {
                it.restart_wait();
                // With no interval, it is told once each time that the queue empties.
                it.deadline.take_if(|_| wanted.wait().is_zero());
            }
        });
        let is_news = has_waited || (state != MQCS_NONE && state != consumer.state);
        if is_news {
            self.tell(object, &error, state);
        }
        Ok(is_news)
    }

    fn deliver(&self, object: i32, wanted: &Wanted, mut delivery: Delivery) {
        let is_left = was_left(delivery.warning.as_ref());
        let state = if is_left {
            MQCS_SUSPENDED_USER_ACTION
        } else {
            MQCS_NONE
        };
        self.update(object, |it| {
            it.state = state;
            if let Some(Wanted { gmo, .. }) = it
                .wanted
                .as_mut()
                .filter(|it| !is_left && it.gmo.Options & MQGMO_BROWSE_FIRST != 0)
            {
                gmo.Options ^= MQGMO_BROWSE_FIRST | MQGMO_BROWSE_NEXT;
            }
        });
        let is_removed = !is_left && wanted.gmo.Options & BROWSING == 0;
        let (codes, mut buffer) = (codes(&Ok(delivery.warning)), Vec::from(delivery.body));
        let context = MQCBC {
            CallType: if is_removed {
                MQCBCT_MSG_REMOVED
            } else {
                MQCBCT_MSG_NOT_REMOVED
            },
            CompCode: codes.CompCode,
            Reason: codes.Reason,
            State: state,
            DataLength: delivery.length as i32,
            BufferLength: buffer.len() as i32,
            ..MQCBC::default()
        };
        self.invoke(
            object,
            context,
            Some((&mut delivery.md, &mut delivery.gmo)),
            &mut buffer,
        );
        self.update(object, Registered::restart_wait);
    }

    /// Until a consumer may have a message, a wait ends, or MQCTL is called.
    fn await_work(&self) -> Result<(), Error> {
        let consumers = self.active_consumers();
        let deadlines = consumers
            .iter()
            .filter(|(_, it)| it.state == MQCS_NONE)
            .filter_map(|(_, it)| it.deadline);
        let is_watching_all =
            !consumers.is_empty() && consumers.iter().all(|(_, it)| it.state == MQCS_NONE);
        let deadline = deadlines
            .chain((!is_watching_all).then(|| Instant::now() + PAUSE))
            .min();
        self.call(async |session| {
            if session.client.has_ended() {
                return Err(fault(MQRC_CONNECTION_BROKEN, "the connection has ended"));
            }
            let mut watches = FuturesUnordered::new();
            for (object, consumer) in consumers.iter().filter(|(_, it)| it.state == MQCS_NONE) {
                if let Some(wanted) = consumer.wanted {
                    watches.push(wanted.search(wanted.queue(session, *object)?).wait(Duration::MAX).probe().detailed());
                }
            }
            // Whatever a watch finds, the next get finds too.
            tokio::select! {
                Some(_) = watches.next() => {}
                () = self.callbacks.interrupt.notified() => {}
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {}
            }
            Ok(())
        })
    }

    /// Calls a callback with no message, if it registered with `option`.
    pub(super) fn announce(&self, object: i32, option: i32, call_type: i32) {
        if self
            .callbacks
            .state()
            .registered
            .get(&object)
            .is_some_and(|it| it.options & option != 0)
        {
            self.invoke(
                object,
                MQCBC {
                    CallType: call_type,
                    ..MQCBC::default()
                },
                None,
                &mut [],
            );
        }
    }

    fn tell(&self, object: i32, error: &Error, state: i32) {
        let context = MQCBC {
            CallType: MQCBCT_EVENT_CALL,
            CompCode: MQCC_FAILED,
            Reason: reason_of(error),
            State: state,
            ..MQCBC::default()
        };
        self.invoke(object, context, None, &mut []);
    }

    /// No lock is held during the call, since the function may use any verb.
    fn invoke(
        &self,
        object: i32,
        mut context: MQCBC,
        structures: Option<(&mut MQMD, &mut MQGMO)>,
        buffer: &mut [u8],
    ) {
        let state = self.callbacks.state();
        let Some(Registered { function, area, .. }) = state.registered.get(&object).copied() else {
            return;
        };
        (context.Version, context.Hobj) = (2, object);
        (context.CallbackArea, context.ConnectionArea) = (area, state.connection_area);
        drop(state);
        let (md, gmo) = structures.unzip();
        function.call(self.handle, md, gmo, buffer, &mut context);
        if context.CallbackArea != area {
            self.update(object, |it| it.area = context.CallbackArea);
        }
    }

    fn update(&self, object: i32, change: impl FnOnce(&mut Registered)) {
        if let Some(registered) = self.callbacks.state().registered.get_mut(&object) {
            change(registered);
        }
    }
}

impl Registered {
    fn active(&self) -> Option<Wanted> {
        self.wanted
            .filter(|_| matches!(self.state, MQCS_NONE | MQCS_SUSPENDED_TEMPORARY))
    }
}

pub fn none_active() -> Error {
    fault(
        MQRC_NO_CALLBACKS_ACTIVE,
        "no consumer is registered and active",
    )
    .with_remedy("Register or resume one with MQCB.")
}
