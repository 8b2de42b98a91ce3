//! A client's put.

use std::sync::Arc;

use ferrymq_proto::{
    Descriptor, Destination, Error, Identity, Message, MessageType, Origin, Reason, v1,
};

use super::{Answer, Client, Connection, Outcome};
use crate::{definitions::QueueDefinition, journal::AT_ONCE, routing::Route, state::State};

const HIGHEST_PRIORITY: u32 = 9;

impl Connection {
    pub(super) fn put(&mut self, state: &mut State, put: v1::Put) -> Result<Answer, Error> {
        self.client.check_no_failed_put()?;
        self.try_put(state, put)
            .inspect_err(|error| self.client.failed_put = Some(error.clone()))
    }

    fn try_put(&mut self, state: &mut State, put: v1::Put) -> Result<Answer, Error> {
        let (handle, client) = self.usable(state, put.handle)?;
        handle.check_access(handle.access.output, Reason::NOT_OPEN_FOR_OUTPUT, "output")?;
        if put.syncpoint {
            client.unit.check_room(state)?;
        }
        let wire = v1::Message {
            transit: None,
            ..put.message.unwrap_or_default()
        };
        let mut message = Message::from_wire(wire)?;
        let warning = check(&message.descriptor)?;
        complete(&mut message.descriptor, state, client, &handle.route);
        message.transit = handle.transit.clone();

        let outcome = Outcome::Put {
            msg_id: message.descriptor.msg_id,
        };
        let persistent_bytes = message
            .descriptor
            .is_persistent()
            .then(|| message.footprint());
        let (queue, place) = state.place(&handle.route, Arc::new(message))?;
        if !put.syncpoint {
            return Ok(Answer {
                outcome,
                warning,
                after: state.queues.publish(queue, place),
            });
        }
        client
            .unit
            .add_put(&mut state.queues, queue, place, persistent_bytes);
        Ok(Answer {
            outcome,
            warning,
            after: AT_ONCE,
        })
    }
}

/// Returns a warning, if the descriptor earns one.
fn check(descriptor: &Descriptor) -> Result<Option<Error>, Error> {
    let msg_type = descriptor.msg_type;
    if !matches!(msg_type.0, 1 | 2 | 4 | 8 | 65_536..=999_999_999) {
        return Err(Error::new(
            Reason::MSG_TYPE_ERROR,
            format!("{} is not a message type", msg_type.0),
        ));
    }
    if descriptor.expiry.is_some_and(|lifetime| lifetime.is_zero()) {
        return Err(Error::new(
            Reason::EXPIRY_ERROR,
            "the message would expire as it is put",
        ));
    }
    if descriptor.reply_to.is_none() && (msg_type == MessageType::REQUEST || descriptor.report != 0)
    {
        return Err(Error::new(
            Reason::MISSING_REPLY_TO_Q,
            "the message asks for a reply or a report, and names no queue for it",
        ));
    }
    Ok(descriptor
        .priority
        .filter(|priority| *priority > HIGHEST_PRIORITY)
        .map(|priority| {
            Error::new(
                Reason::PRIORITY_EXCEEDS_MAXIMUM,
                format!("priority {priority} is queued as {HIGHEST_PRIORITY}"),
            )
        }))
}

/// Fills in what the queue manager decides.
fn complete(descriptor: &mut Descriptor, state: &mut State, client: &Client, route: &Route) {
    descriptor.priority.get_or_insert(route.defaults.priority);
    descriptor
        .persistent
        .get_or_insert(route.defaults.persistent);
    descriptor.backout_count = 0;
    if descriptor.msg_id.is_none() {
        descriptor.msg_id = state.ids.message();
    }
    if let Some(reply_to) = descriptor
        .reply_to
        .as_mut()
        .filter(|to| to.queue_manager.is_none())
    {
        *reply_to = reply_address(state, reply_to);
    }
    descriptor.identity = Identity::default();
    descriptor.identity.user.clone_from(&client.caller.user);
    let application = client.application.clone().unwrap_or_default();
    descriptor.origin = Origin::new(Origin::UNIX, application, state.now.wall);
}

/// A remote definition of the reply queue's name is a reply-to alias.
fn reply_address(state: &State, reply_to: &Destination) -> Destination {
    let (queue, queue_manager) = match state.definitions.queue(reply_to.queue.as_str()) {
        Some((_, QueueDefinition::Remote(alias))) => {
            (alias.queue.as_ref(), alias.queue_manager.as_ref())
        }
        _ => (None, None),
    };
    Destination {
        queue: queue.unwrap_or(&reply_to.queue).clone(),
        queue_manager: Some(queue_manager.unwrap_or(&state.identity.name).clone()),
    }
}
