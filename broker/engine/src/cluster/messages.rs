//! The repositories' own messages, which travel over the ordinary channels.

use std::sync::Arc;

use ferrymq_cluster::{Outgoing, Repository, Sender, limits::LIFETIME};
use ferrymq_proto::{
    Destination, Message, Target, Transit,
    link::{Incarnation, Peer},
    log_ids,
};

use crate::{journal::AT_ONCE, placing::Work, state::State};

const COMMAND_QUEUE: &str = "SYSTEM.CLUSTER.COMMAND.QUEUE";

/// They pass any backlog of lower priority.
const PRIORITY: u32 = 9;

/// Every route gives a message a queue manager's name, so one without can only have come straight
/// from the partner's own repository. No application or third member can make one.
pub fn is_for_repository(message: &Message) -> bool {
    matches!(
        message.transit.as_ref().map(|transit| transit.targets.as_slice()),
        Some([Target { destination: Destination { queue, queue_manager: None }, .. }]) if queue.as_str() == COMMAND_QUEUE
    )
}

impl State {
    /// It is taken even by a full queue or disk, since the cluster could not heal without it.
    pub(super) fn send_to_repository(&mut self, outgoing: Outgoing) {
        let queue = match self.cluster_transmission_queue(&outgoing.channel) {
            Ok(queue) => queue,
            Err(error) => {
                return tracing::error!(
                    id = log_ids::CLUSTER_NOT_UPDATED,
                    reason = error.reason().code(),
                    "{error}"
                );
            }
        };
        let mut message = Message::new(outgoing.body);
        let descriptor = &mut message.descriptor;
        (descriptor.msg_id, descriptor.origin) = (self.ids.message(), self.own_origin());
        (descriptor.priority, descriptor.expiry) = (Some(PRIORITY), Some(LIFETIME));
        let target = Target::new(COMMAND_QUEUE.parse().expect("it is a queue name"));
        message.transit = Some(Arc::new(Transit::new(vec![target], 0)));
        let mut work = Work::default();
        self.store_quietly(queue, Arc::new(message), &mut work);
        work.publish(self, AT_ONCE);
    }

    /// What it changes is stored in the commit that is open.
    pub fn receive_for_repository(
        &mut self,
        peer: &Peer,
        incarnation: Incarnation,
        message: &Message,
    ) {
        self.advertise();
        // A CA vouches for the name, and such a member may change its key while its channels run.
        let claimed = peer
            .certified
            .then(|| Repository::claimed_key(&message.body));
        let from = Sender {
            name: peer.name.clone(),
            incarnation,
            key: claimed.flatten().unwrap_or(peer.key),
        };
        let received = self.trust(peer).and_then(|trust| {
            self.cluster
                .repository
                .receive(&from, &trust.clusters, &message.body, self.now.wall)
        });
        if let Err(error) = received {
            tracing::warn!(id = log_ids::CLUSTER_MESSAGE_REFUSED, partner = %peer.name, reason = error.reason().code(), "{error}");
        }
    }
}
