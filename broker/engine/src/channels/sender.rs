//! A sender's session: attaching to a partner, the resync, and confirmations.

use ferrymq_channel_agent::port::{Opening, SenderEvent, SenderRequest};
use ferrymq_commit_stream::{LinkKey, QueueId};
use ferrymq_objects::{Config, SenderConfig};
use ferrymq_proto::{ChannelName, Error, Reason, link::Position};

use super::{Channels, Traffic, note_if_recreated, outbound::Outbound};
use crate::{Output, SessionId, client::Served, journal::AT_ONCE, queue::Waiter, state::State};

pub struct SenderSession {
    pub opening: Opening,
    pub(super) traffic: Traffic,
    pub stopping: bool,
    /// `None` until the partner is known.
    pub attached: Option<Attached>,
}

pub struct Attached {
    pub link: LinkKey,
    /// It holds this queue open for exclusive input.
    queue: QueueId,
    /// `None` until the resync is done.
    flow: Option<Outbound>,
}

impl Channels {
    pub fn open_sender(&mut self, state: &State, session: SessionId, opening: Opening) {
        let traffic = self.traffic_so_far(state, &opening);
        self.senders.insert(
            session,
            SenderSession {
                opening,
                traffic,
                stopping: false,
                attached: None,
            },
        );
    }

    pub fn sender_request(
        &mut self,
        state: &mut State,
        session: SessionId,
        request: SenderRequest,
    ) {
        if let Err(error) = self.try_sender_request(state, session, request) {
            self.end_sender(state, session, Some(error));
        }
    }

    /// Its claims stay in doubt.
    pub(super) fn end_sender(
        &mut self,
        state: &mut State,
        session: SessionId,
        error: Option<Error>,
    ) {
        let Some(ended) = self.senders.remove(&session) else {
            return;
        };
        if let Some(Attached { queue, .. }) = ended.attached {
            let usage = &mut state.queues[queue].usage;
            usage.handles -= 1;
            usage.input_handles -= 1;
            usage.exclusive = false;
            state.queues.stir(queue);
        }
        self.session_ended(state, &ended.opening, ended.traffic);
        if let Some(error) = error {
            state
                .outbox
                .send(AT_ONCE, Output::Sender(session, SenderEvent::Ended(error)));
        }
    }

    pub(super) fn attached_sender(&self, channel: &ChannelName) -> Option<(SessionId, &Attached)> {
        let mut sessions = self
            .senders
            .iter()
            .filter(|(_, sender)| sender.opening.channel == *channel);
        sessions.find_map(|(session, sender)| Some((*session, sender.attached.as_ref()?)))
    }

    /// Claims what it can.
    pub fn serve_sender(&mut self, state: &mut State, session: SessionId) -> Served {
        let Some(SenderSession {
            attached:
                Some(Attached {
                    link,
                    flow: Some(flow),
                    ..
                }),
            traffic,
            ..
        }) = self.senders.get_mut(&session)
        else {
            return Served::default();
        };
        let mut served = Served {
            took_message: false,
            still_waiting: !flow.draining,
        };
        while flow.send_batch(state, &mut self.claims, link, traffic) {
            served.took_message = true;
        }
        if served.took_message {
            let LinkKey { channel, partner } = link.clone();
            let control = self.controls.get(&channel);
            if control.is_none_or(|control| control.bound_to.is_none()) {
                self.change_control(state, &channel, |control| {
                    control.bound_to = Some(partner.name)
                });
            }
            self.watch_if_in_cluster(state, &channel);
        }
        served
    }

    fn try_sender_request(
        &mut self,
        state: &mut State,
        session: SessionId,
        request: SenderRequest,
    ) -> Result<(), Error> {
        // It may have been fenced while the request was on its way.
        let Some(sender) = self.senders.get_mut(&session) else {
            return Ok(());
        };
        match (request, &mut sender.attached) {
            (SenderRequest::Attach { partner }, None) => {
                let channel = sender.opening.channel.clone();
                self.attach_sender(state, session, LinkKey { channel, partner })
            }
            (
                SenderRequest::Resume { position, limits },
                Some(Attached {
                    link,
                    queue,
                    flow: flow @ None,
                }),
            ) => {
                let config = state.sender_config(&link.channel)?;
                *flow = Some(Outbound::new(session, *queue, limits, &config));
                state.queues[*queue].waiters.push(Waiter::Sender(session));
                let link = link.clone();
                self.refusals.remove(&link.channel);
                self.resume(state, &link, position, config.end.is_in_cluster())?;
                if config.end.is_in_cluster() {
                    self.cluster_sender_runs(state, &link);
                }
                Ok(())
            }
            (
                SenderRequest::Credit { bytes },
                Some(Attached {
                    queue,
                    flow: Some(flow),
                    ..
                }),
            ) => {
                flow.credit = flow.credit.saturating_add_unsigned(bytes);
                state.queues.stir(*queue);
                Ok(())
            }
            (
                SenderRequest::Confirm { position },
                Some(Attached {
                    link,
                    queue,
                    flow: Some(flow),
                }),
            ) => {
                let settled = self.claims.confirm(&mut state.queues, link, position)?;
                if let Some(pacing) = &mut flow.pacing {
                    pacing.confirmed(settled.batches as usize, state.now.uptime);
                    state.queues.stir(*queue);
                }
                sender
                    .traffic
                    .count(settled.messages, settled.batches, state.now.wall);
                Ok(())
            }
            (SenderRequest::Traced(traced), _) => {
                self.trace_answered(state, session, traced);
                Ok(())
            }
            (SenderRequest::Drain, attached) => {
                let flow = attached
                    .as_mut()
                    .and_then(|attached| attached.flow.as_mut());
                flow.into_iter().for_each(|flow| flow.draining = true);
                state
                    .outbox
                    .send(AT_ONCE, Output::Sender(session, SenderEvent::Drained));
                Ok(())
            }
            (request, _) => Err(Error::new(
                Reason::UNEXPECTED_ERROR,
                format!("the sender's {request:?} is out of turn"),
            )),
        }
    }

    fn attach_sender(
        &mut self,
        state: &mut State,
        session: SessionId,
        link: LinkKey,
    ) -> Result<(), Error> {
        let channel = &link.channel;
        let opening = &self.senders[&session].opening;
        let called = opening.called;
        self.check_opening(state, opening)?;
        if called {
            state.check_not_quiescing()?;
        }
        let config = state.sender_config(channel)?;
        if let Some((older, _)) = self.attached_sender(channel) {
            let cause = format!("a newer connection of channel {channel} took over");
            self.end_sender(
                state,
                older,
                Some(Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause).with_object(channel)),
            );
        }
        let id = state.queue_served(&config)?;
        let queue = &mut state.queues[id];
        queue.check_input_free(true)?;
        let own_claims = self
            .claims
            .links_of(channel)
            .map(|key| self.claims.count_on(key, id))
            .sum();
        if queue.usage.open_claims > own_claims {
            queue.check_nothing_in_doubt()?;
        }
        queue.usage.handles += 1;
        queue.usage.input_handles += 1;
        queue.usage.exclusive = true;

        let mut record = self.claims.record(&link, &self.control(channel));
        if config.end.is_in_cluster() {
            record.foreign = record
                .foreign
                .filter(|foreign| foreign.partner.name != link.partner.name);
            state.advertise();
            state
                .cluster
                .repository
                .reached(channel, &link.partner, state.now.wall);
        }
        state.outbox.send(
            state.queues.journal.position(),
            Output::Sender(session, SenderEvent::Attached(record)),
        );
        if called {
            // Otherwise a second requester could take an idle channel from the first.
            self.change_control(state, channel, |control| {
                control.bound_to = Some(link.partner.name.clone())
            });
            self.dismiss_agent(state, channel);
        }
        if let Some(sender) = self.senders.get_mut(&session) {
            sender.attached = Some(Attached {
                link,
                queue: id,
                flow: None,
            });
        }
        self.recount(state);
        Ok(())
    }

    fn resume(
        &mut self,
        state: &mut State,
        link: &LinkKey,
        position: Position,
        in_cluster: bool,
    ) -> Result<(), Error> {
        let channel = &link.channel;
        if !in_cluster && self.claims.in_doubt_besides(link).is_some() {
            let cause = format!("channel {channel} has messages in doubt with another partner");
            return Err(Error::new(Reason::CHANNEL_INDOUBT, cause).with_object(channel));
        }
        if self.control(channel).reset == Some(position) {
            self.claims.set_confirmed(&mut state.queues, link, position);
            self.change_control(state, channel, |control| control.reset = None);
            return Ok(());
        }
        note_if_recreated(link, self.claims.links_of(channel));
        self.claims.confirm(&mut state.queues, link, position)?;
        self.claims.return_all(&mut state.queues, link);
        Ok(())
    }
}

impl Attached {
    pub fn is_running(&self) -> bool {
        self.flow.is_some()
    }
}

impl State {
    pub(super) fn queue_served(&self, config: &SenderConfig) -> Result<QueueId, Error> {
        self.transmission_queue(
            config
                .transmission_queue
                .as_ref()
                .map_or("", |name| name.as_str()),
        )
    }

    pub(super) fn sender_config(&self, channel: &ChannelName) -> Result<SenderConfig, Error> {
        let Config::Sender(config) = self.channel_config(channel)? else {
            let cause = format!(
                "channel {channel} on {} is not the end that sends",
                self.identity.name
            );
            return Err(Error::new(Reason::WRONG_CHANNEL_TYPE, cause).with_object(channel));
        };
        Ok(config)
    }
}
