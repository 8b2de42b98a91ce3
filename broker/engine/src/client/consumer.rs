//! Pushes messages to a client against its credit. A pushed message is only reserved.

use std::collections::VecDeque;

use ferrymq_commit_stream::Place;
use ferrymq_proto::{Error, Reason, v1};

use super::{
    Answer, Client, ClientEvent, Connection,
    handle::{Handle, not_open},
};
use crate::{
    journal::AT_ONCE,
    queue::{Found, Search, Selector},
    state::State,
};

pub struct Consumer {
    pub browse: bool,
    pub selector: Selector,
    credit_messages: u64,
    /// Below zero after a message that was longer than what was left.
    credit_bytes: i64,
    /// With their tags, in the order pushed.
    reserved: VecDeque<(u64, Place)>,
    last_tag: u64,
    told_idle: bool,
    ended: bool,
}

impl Connection {
    pub(super) fn consume(
        &mut self,
        state: &mut State,
        consume: v1::Consume,
    ) -> Result<Answer, Error> {
        let (handle, client) = self.usable(state, consume.handle)?;
        handle.check_reading(consume.browse)?;
        state.queues[handle.route.queue].check_get_enabled()?;
        if handle.consumer.is_some() {
            return Err(
                Error::new(Reason::OPTIONS_ERROR, "the handle already has a consumer")
                    .with_remedy("Open the queue again for another one."),
            );
        }
        handle.consumer = Some(Consumer {
            browse: consume.browse,
            selector: Selector::from_wire(consume.selector)?,
            credit_messages: 0,
            credit_bytes: 0,
            reserved: VecDeque::new(),
            last_tag: 0,
            told_idle: false,
            ended: false,
        });
        handle.wait(state, client);
        Ok(Answer::done(AT_ONCE))
    }

    /// Credit may cross a Close on the wire, so an unknown handle is no error.
    pub(super) fn credit(&mut self, state: &mut State, credit: &v1::Credit) {
        let Some(handle) = self.handles.get_mut(&credit.handle) else {
            return;
        };
        let Some(consumer) = &mut handle.consumer else {
            return;
        };
        consumer.credit_messages = consumer
            .credit_messages
            .saturating_add(credit.messages.into());
        consumer.credit_bytes = consumer.credit_bytes.saturating_add_unsigned(credit.bytes);
        state.queues.stir(handle.route.queue);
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
            if named.through_tag
                > handle
                    .consumer
                    .as_ref()
                    .map_or(0, |consumer| consumer.last_tag)
            {
                let cause = format!(
                    "handle {} has had no delivery {}",
                    named.handle, named.through_tag
                );
                return Err(Error::new(Reason::OPTIONS_ERROR, cause));
            }
        }
        for named in consumed {
            let Some(handle) = self.handles.get_mut(&named.handle) else {
                continue;
            };
            let Some(consumer) = &mut handle.consumer else {
                continue;
            };
            while let Some((_, place)) = consumer
                .reserved
                .pop_front_if(|(tag, _)| *tag <= named.through_tag)
            {
                self.client.reserved -= 1;
                self.client
                    .unit
                    .add_get(&mut state.queues, handle.route.queue, place);
            }
        }
        Ok(())
    }
}

impl Handle {
    pub(super) fn return_reserved(&mut self, state: &mut State, client: &mut Client) {
        let Some(consumer) = &mut self.consumer else {
            return;
        };
        for (_, place) in consumer.reserved.drain(..) {
            client.reserved -= 1;
            state.queues.release(self.route.queue, place);
        }
        consumer.told_idle = false;
        state.queues.stir(self.route.queue);
    }

    /// Returns whether it pushed any.
    pub(super) fn push_messages(&mut self, state: &mut State, client: &mut Client) -> bool {
        let mut pushed = false;
        loop {
            match self.push_one(state, client) {
                Ok(true) => pushed = true,
                Ok(false) => return pushed,
                Err(error) => {
                    self.consumer
                        .iter_mut()
                        .for_each(|consumer| consumer.ended = true);
                    client.send(
                        state,
                        AT_ONCE,
                        ClientEvent::ConsumerEnded {
                            handle: self.id,
                            error,
                        },
                    );
                    return pushed;
                }
            }
        }
    }

    fn push_one(&mut self, state: &mut State, client: &mut Client) -> Result<bool, Error> {
        let Some(consumer) = self.consumer.as_mut().filter(|consumer| consumer.is_live()) else {
            return Ok(false);
        };
        let id = self.route.queue;
        state.check_not_quiescing()?;
        state.queues[id].check_get_enabled()?;
        if consumer.credit_messages == 0 || consumer.credit_bytes <= 0 || !client.has_room() {
            return Ok(false);
        }
        if !consumer.browse
            && client.reserved >= u64::from(state.definitions.queue_manager().max_uncommitted)
        {
            client.throttled = true;
            return Ok(false);
        }
        let from = if consumer.browse {
            self.cursor
        } else {
            Place::FIRST
        };
        let search = Search {
            from,
            selector: &consumer.selector,
            own: None,
        };
        let place = match state.queues.search(id, &search, state.now.wall)? {
            Found::Message(place) => place,
            Found::Pending => return Ok(false),
            Found::Nothing => {
                if !std::mem::replace(&mut consumer.told_idle, true) {
                    client.send(state, AT_ONCE, ClientEvent::Idle { handle: self.id });
                }
                return Ok(false);
            }
        };

        let queue = &mut state.queues[id];
        let message = queue.outgoing(place, state.now.wall);
        consumer.last_tag += 1;
        consumer.told_idle = false;
        consumer.credit_messages -= 1;
        consumer.credit_bytes -= message.body.len() as i64;
        if consumer.browse {
            self.cursor = place.next();
        } else {
            queue.pages.hide(place);
            queue.usage.last_get = Some(state.now.wall);
            consumer.reserved.push_back((consumer.last_tag, place));
            client.reserved += 1;
        }
        let after = queue.depends_on;
        client.send(
            state,
            after,
            ClientEvent::Delivery {
                handle: self.id,
                tag: consumer.last_tag,
                message,
            },
        );
        Ok(true)
    }
}

impl Consumer {
    pub fn is_live(&self) -> bool {
        !self.ended
    }
}
