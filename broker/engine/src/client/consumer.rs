//! Pushes messages to a client against its credit. A pushed message is only reserved.

use std::collections::VecDeque;

use ferrymq_commit_stream::Place;
use ferrymq_conversion::Charset;
use ferrymq_proto::{Error, Reason, v1};

use super::{
    Answer, Client, ClientEvent, Connection, conversion,
    handle::not_open,
    progress::{Manner, Midway},
    reader::{self, Pick, Picked, Reader},
};
use crate::{
    journal::AT_ONCE,
    placing::Work,
    queue::{Scope, Search, Selection},
    spans::Step,
    state::State,
};

pub struct Consumer {
    pub browse: bool,
    pub selection: Selection,
    convert: Option<Charset>,
    credit_messages: u64,
    /// Below zero after a message that was longer than what was left.
    credit_bytes: i64,
    /// In the order pushed.
    reserved: VecDeque<Reserved>,
    last_tag: u64,
    told_idle: bool,
    ended: bool,
}

struct Reserved {
    tag: u64,
    first: Place,
    /// Absent for a plain message.
    details: Option<Box<Details>>,
}

#[derive(Default)]
struct Details {
    /// The further segments that were joined to it.
    rest: Vec<Place>,
    /// Made now, while the message is in memory, and published only if it is consumed.
    reports: Work,
    /// Where the handle stood before it.
    midway: Option<Midway>,
}

impl Connection {
    pub(super) fn consume(
        &mut self,
        state: &mut State,
        consume: v1::Consume,
    ) -> Result<Answer, Error> {
        let (reader, client) =
            self.open_reader(state, consume.handle, consume.browse, !consume.browse)?;
        if reader.consumer.is_some() {
            return Err(
                Error::new(Reason::OPTIONS_ERROR, "the handle already has a consumer")
                    .with_remedy("Open the queue again for another one."),
            );
        }
        let selection = Selection::from_wire(consume.selection)?;
        reader::check_matches(&selection, None)?;
        reader.consumer = Some(Consumer {
            browse: consume.browse,
            selection,
            convert: conversion::target(consume.convert),
            credit_messages: 0,
            credit_bytes: 0,
            reserved: VecDeque::new(),
            last_tag: 0,
            told_idle: false,
            ended: false,
        });
        reader.wait(state, client);
        Ok(Answer::done(AT_ONCE))
    }

    /// It has no answer. Credit may cross a Close on the wire, so an unknown handle is no error.
    pub(super) fn credit(&mut self, state: &mut State, credit: &v1::Credit) -> Option<Answer> {
        let reader = self.handles.get_mut(&credit.handle)?.reader.as_mut()?;
        let consumer = reader.consumer.as_mut()?;
        consumer.credit_messages = consumer
            .credit_messages
            .saturating_add(credit.messages.into());
        consumer.credit_bytes = consumer.credit_bytes.saturating_add_unsigned(credit.bytes);
        state.queues.stir(reader.queue);
        None
    }

    /// Moves the named deliveries into the unit of work: all of them, or on an error none.
    pub(super) fn take_consumed(
        &mut self,
        state: &mut State,
        consumed: &[v1::Consumed],
    ) -> Result<(), Error> {
        for named in consumed {
            let handle = self
                .handles
                .get(&named.handle)
                .ok_or_else(|| not_open(named.handle))?;
            let consumer = handle
                .reader
                .as_ref()
                .and_then(|reader| reader.consumer.as_ref());
            if named.through_tag > consumer.map_or(0, |consumer| consumer.last_tag) {
                let cause = format!(
                    "handle {} has had no delivery {}",
                    named.handle, named.through_tag
                );
                return Err(Error::new(Reason::OPTIONS_ERROR, cause));
            }
        }
        for named in consumed {
            let reader = self
                .handles
                .get_mut(&named.handle)
                .and_then(|handle| handle.reader.as_mut());
            let Some(Reader {
                consumer: Some(consumer),
                getting,
                queue,
                ..
            }) = reader
            else {
                continue;
            };
            while let Some(reserved) = consumer
                .reserved
                .pop_front_if(|reserved| reserved.tag <= named.through_tag)
            {
                let Details {
                    rest,
                    reports,
                    midway,
                } = reserved.details.map(|details| *details).unwrap_or_default();
                getting.joined_unit(midway);
                self.client.reserved -= 1;
                self.client.unit.add_get(
                    &mut state.queues,
                    *queue,
                    std::iter::once(reserved.first).chain(rest),
                );
                self.client.unit.add_work(&mut state.queues, reports);
            }
        }
        Ok(())
    }
}

impl Reader {
    /// The handle goes back to where it stood before the first of them.
    pub(super) fn return_reserved(&mut self, state: &mut State, client: &mut Client) {
        let Some(consumer) = &mut self.consumer else {
            return;
        };
        for reserved in consumer.reserved.drain(..).rev() {
            let Details {
                rest,
                reports,
                midway,
            } = reserved.details.map(|details| *details).unwrap_or_default();
            self.getting.current = midway;
            client.reserved -= 1;
            std::iter::once(reserved.first)
                .chain(rest)
                .for_each(|place| state.queues.release(self.queue, place));
            reports.withdraw(state);
        }
        consumer.told_idle = false;
        state.queues.stir(self.queue);
    }

    /// Returns whether it pushed any.
    pub(super) fn push_messages(&mut self, state: &mut State, client: &mut Client) -> bool {
        let mut pushed = false;
        loop {
            match self.next_to_push(state, client) {
                Ok(Some(picked)) => self.push(state, client, picked),
                Ok(None) => return pushed,
                Err(error) => {
                    self.end_consumer(state, client, error);
                    return pushed;
                }
            }
            pushed = true;
        }
    }

    pub(super) fn end_consumer(&mut self, state: &mut State, client: &mut Client, error: Error) {
        if let Some(consumer) = self.consumer.as_mut().filter(|consumer| consumer.is_live()) {
            consumer.ended = true;
            client.send(
                state,
                AT_ONCE,
                ClientEvent::ConsumerEnded {
                    handle: self.handle,
                    error,
                },
            );
        }
    }

    fn next_to_push(
        &mut self,
        state: &mut State,
        client: &mut Client,
    ) -> Result<Option<Picked>, Error> {
        let Some(consumer) = self.consumer.as_mut().filter(|consumer| consumer.is_live()) else {
            return Ok(None);
        };
        state.check_not_quiescing()?;
        if consumer.credit_messages == 0 || consumer.credit_bytes <= 0 || !client.has_room() {
            return Ok(None);
        }
        if !consumer.browse
            && client.reserved >= u64::from(state.definitions.queue_manager().max_uncommitted)
        {
            client.throttled = true;
            return Ok(None);
        }
        let (midway, from) = match consumer.browse {
            true => (self.cursor.midway, self.cursor.from),
            false => (self.getting.current, Place::FIRST),
        };
        let scope = reader::scope(&consumer.selection, midway, from)?;
        // A match chooses a group or a logical message. The rest of it follows whatever its ids.
        let following = Selection {
            availability: consumer.selection.availability,
            assembly: consumer.selection.assembly,
            ..Selection::ANY
        };
        let selection = if matches!(scope, Scope::Following(_)) {
            &following
        } else {
            &consumer.selection
        };
        match reader::pick(
            state,
            self.queue,
            &Search {
                scope,
                selection,
                own: None,
            },
        )? {
            Pick::Message(picked) => return Ok(Some(picked)),
            Pick::Nothing if !std::mem::replace(&mut consumer.told_idle, true) => {
                client.send(
                    state,
                    AT_ONCE,
                    ClientEvent::Idle {
                        handle: self.handle,
                    },
                );
            }
            Pick::Nothing | Pick::Pending => {}
        }
        Ok(None)
    }

    fn push(&mut self, state: &mut State, client: &mut Client, mut picked: Picked) {
        let Some(consumer) = &mut self.consumer else {
            return;
        };
        let descriptor = &picked.message.descriptor;
        let manner = Manner {
            logical_order: consumer.selection.logical_order,
            syncpoint: !consumer.browse,
            persistent: descriptor.is_persistent(),
        };
        let next = Midway::after(descriptor, picked.message.body.len(), manner);
        consumer.last_tag += 1;
        if consumer.browse {
            self.cursor.move_to(&picked, &consumer.selection, next);
        } else {
            let reports = picked.reports(state, self.queue);
            state.queues[self.queue].hand_out(picked.first, Step::Get, state.now.wall);
            picked
                .places()
                .for_each(|place| state.queues.reserve(self.queue, place));
            let details = Details {
                rest: std::mem::take(&mut picked.rest),
                reports,
                midway: std::mem::replace(&mut self.getting.current, next),
            };
            let plain = details.rest.is_empty()
                && details.reports.placed.is_empty()
                && details.midway.is_none();
            consumer.reserved.push_back(Reserved {
                tag: consumer.last_tag,
                first: picked.first,
                details: (!plain).then(|| Box::new(details)),
            });
            client.reserved += 1;
        }

        let Picked {
            mut message,
            warning,
            ..
        } = picked;
        let unconverted = consumer
            .convert
            .and_then(|to| conversion::convert_message(&mut message, to, None).err());
        consumer.told_idle = false;
        consumer.credit_messages -= 1;
        consumer.credit_bytes -= message.body.len() as i64;
        let delivery = ClientEvent::Delivery {
            handle: self.handle,
            tag: consumer.last_tag,
            message,
            warning: warning.or(unconverted),
        };
        client.send(state, state.queues[self.queue].depends_on, delivery);
    }
}

impl Consumer {
    pub fn is_live(&self) -> bool {
        !self.ended
    }
}
