//! After a salvage that lost whole writes, a position may be current though the removals that went with it are gone.

use std::collections::BTreeSet;

use ferrymq_commit_stream::QueueId;
use ferrymq_proto::{ChannelName, Reason, v1::ObjectType};

use super::Channels;
use crate::state::State;

impl Channels {
    /// Holds each sender of a queue that is `occupied`, and each whose definition is lost.
    pub fn mark_salvaged(&mut self, state: &mut State, occupied: &BTreeSet<QueueId>) {
        let defined = state
            .definitions
            .catalog()
            .matching(ObjectType::Channel, "*");
        let channels: BTreeSet<ChannelName> = defined
            .filter_map(|definition| definition.name().parse().ok())
            .chain(state.cluster.senders.keys().cloned())
            .chain(self.claims.channels().cloned())
            .collect();
        for channel in channels {
            let is_suspect = match (
                state.cluster.senders.get(&channel),
                state.sender_config(&channel),
            ) {
                (Some(sender), _) => occupied.contains(&sender.queue),
                (_, Ok(config)) => state
                    .queue_served(&config)
                    .is_ok_and(|queue| occupied.contains(&queue)),
                (_, Err(error)) => error.reason() != Reason::WRONG_CHANNEL_TYPE,
            };
            if is_suspect {
                self.change_control(state, &channel, |control| control.salvaged = true);
            }
        }
    }
}
