//! Who may be at the other end of a channel. Being trusted is not being allowed.

use ferrymq_channel_agent::port::{Admission, End, Opening, Sending};
use ferrymq_cluster::{Answer, Entitlement};
use ferrymq_objects::{ChannelEnd, Config};
use ferrymq_proto::{
    ChannelName, Error, Reason,
    link::{ChannelType, Peer},
};

use super::Channels;
use crate::{cluster::Sought, security::Entrant, state::State};

impl Channels {
    pub fn vet(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        peer: &Peer,
    ) -> Result<(), Error> {
        let config = self.check_partner(state, channel, peer)?;
        state.admit_partner(channel, peer, false)?;
        if matches!(config, Config::Receiver(_)) {
            self.requested.insert(channel.clone(), peer.name.clone());
            self.yield_to_call_back(state, channel);
        }
        Ok(())
    }

    pub fn admit(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        theirs: ChannelType,
        peer: &Peer,
    ) -> Result<Admission, Error> {
        state.advertise();
        if theirs == ChannelType::ClusterSender
            && state.cluster.channels.contains_key(channel)
            && let Err(distrust) = state.trust(peer)
        {
            let name = &peer.name;
            return Err(match state.look_up(&Sought::QueueManager(name.clone())) {
                Answer::Pending => {
                    let fault = format!("waits for a full repository to vouch for the key of {name}");
                    refusal(state, channel, Reason::CLUSTER_RESOLUTION_ERROR, &fault)
                        .with_remedy("Nothing needs doing, unless every full repository is down.")
                }
                _ => distrust.with_remedy(format!(
                    "Invite it with `ferry pair invite REPOSITORY {name} --address HOST:PORT --cluster NAME`."
                )),
            });
        }
        let admitted = self
            .check_call(state, channel, theirs, peer)
            .and_then(|config| {
                let end = state.port_end(channel, &config);
                if end.channel_type != ChannelType::Sender {
                    return self
                        .check_room(state, channel, peer, true)
                        .map(|()| Admission::Run(end));
                }
                self.dial_now(state, channel).map(|()| Admission::CallBack)
            });
        match &admitted {
            Ok(_) => state.retire_token(&peer.name),
            // A stranger must not be able to write in a status display.
            Err(error) if state.trust(peer).is_ok() && state.channel_config(channel).is_ok() => {
                self.refusals.insert(channel.clone(), error.clone());
            }
            Err(_) => {}
        }
        admitted
    }

    /// `theirs` is the type of the caller's end.
    pub fn check_call(
        &self,
        state: &mut State,
        channel: &ChannelName,
        theirs: ChannelType,
        peer: &Peer,
    ) -> Result<Config, Error> {
        let (own, caller) = (&state.identity.name, &peer.name);
        if theirs == ChannelType::ClusterSender
            && state.cluster.senders.contains_key(channel)
            && state.trust(peer).is_ok()
        {
            let fault = "leads to another member, as it should";
            return Err(refusal(state, channel, Reason::WRONG_CHANNEL_TYPE, fault).with_remedy(format!(
                "On {caller}, correct its CONNAME, which reaches {own}, or give it the name of the CLUSRCVR on {own}."
            )));
        }
        let config = self.check_partner(state, channel, peer).map_err(|error| {
            match error.reason() {
            Reason::UNKNOWN_CHANNEL_NAME => error.with_remedy(format!(
                "On {own}, run DEFINE CHANNEL('{channel}') {}, or correct the name on {caller}.",
                partner_types(theirs)[0]
            )),
            _ => error,
        }
        })?;
        let ours = message_end(state, channel, &config)?.channel_type;
        if !theirs.sends_to(ours) && (theirs != ChannelType::Requester || !ours.sends_to(theirs)) {
            let fault = format!(
                "is a {}, which a {} on {caller} cannot call",
                ours.keyword(),
                theirs.keyword()
            );
            let remedy = format!(
                "Give the end on {own} {}, or change the other.",
                partner_types(theirs).join(" or ")
            );
            return Err(
                refusal(state, channel, Reason::WRONG_CHANNEL_TYPE, &fault).with_remedy(remedy)
            );
        }
        state.admit_partner(channel, peer, true)?;
        self.check_not_stopped(state, channel)?;
        state.check_not_quiescing()?;
        Ok(config)
    }

    /// Rules can change between a call and its session, so a session is checked again as it attaches.
    pub(super) fn check_opening(
        &self,
        state: &mut State,
        opening: &Opening,
    ) -> Result<(Config, Entrant), Error> {
        let Opening {
            channel,
            peer,
            called,
            ..
        } = opening;
        let config = self.check_partner(state, channel, peer)?;
        let entrant = state.admit_partner(channel, peer, *called)?;
        self.check_not_stopped(state, channel)?;
        self.check_room(state, channel, peer, *called)?;
        Ok((config, entrant))
    }

    pub(super) fn check_partner(
        &self,
        state: &State,
        channel: &ChannelName,
        peer: &Peer,
    ) -> Result<Config, Error> {
        let trust = state.trust(peer)?;
        let (own, name) = (&state.identity.name, &peer.name);
        let refuse = |reason, fault: &str| refusal(state, channel, reason, fault);
        let config = state
            .channel_config(channel)
            .map_err(|_| refuse(Reason::UNKNOWN_CHANNEL_NAME, "is not defined"))?;
        if state.is_template(channel) {
            return Err(refuse(Reason::CHANNEL_NOT_AVAILABLE, "only holds defaults")
                .with_remedy("Define a channel of your own at both ends."));
        }
        let end = message_end(state, channel, &config)?;
        let is_for_peer = match (&end.partner, &config) {
            // A cluster's repositories vouch for a name only within the cluster.
            _ if !(trust.certified
                || end.is_in_cluster()
                || state.partners.pairings.contains_key(name)) =>
            {
                false
            }
            (Some(partner), _) => partner == name,
            _ if end.is_in_cluster() => match &trust.clusters {
                Entitlement::All => true,
                Entitlement::Only(clusters) => state
                    .cluster
                    .channels
                    .get(channel)
                    .is_some_and(|own| !own.is_disjoint(clusters)),
            },
            _ if trust.certified => true,
            (None, Config::Sender(sender)) => sender
                .transmission_queue
                .as_ref()
                .is_some_and(|queue| queue.as_str() == name.as_str()),
            (None, _) => false,
        };
        if !is_for_peer && end.is_in_cluster() {
            let remedy = format!(
                "Check its CONNAME and CLUSTER. A site in another data root joins with `ferry pair invite ... {name} --cluster NAME` on a full repository."
            );
            return Err(
                refuse(Reason::NOT_AUTHORIZED, &format!("is not for {name}")).with_remedy(remedy),
            );
        }
        if !is_for_peer {
            let remedy = format!(
                "If it should be, run ALTER CHANNEL('{channel}') CHLTYPE({}) RQMNAME('{name}') on {own}.",
                end.channel_type.keyword()
            );
            return Err(
                refuse(Reason::NOT_AUTHORIZED, &format!("is not for {name}")).with_remedy(remedy),
            );
        }
        if let Some(bound) = self.control(channel).bound_to.filter(|bound| bound != name) {
            let remedy = format!(
                "Check each end's CONNAME. If it should serve {name} from now on, run RESET CHANNEL('{channel}') on {own}."
            );
            return Err(refuse(
                Reason::CHANNEL_PARTNER_CHANGED,
                &format!("serves {bound}, not {name}"),
            )
            .with_remedy(remedy));
        }
        if let Some(only) = end.dialing.only.filter(|only| *only != peer.transport) {
            let fault = format!(
                "runs only over {}, and {name} came over {}",
                only.keyword(),
                peer.transport.keyword()
            );
            return Err(refuse(Reason::CHANNEL_NOT_AVAILABLE, &fault)
                .with_remedy("Give both ends the same TRPTYPE."));
        }
        Ok(config)
    }

    /// A connection that replaces a stale one needs no room of its own.
    fn check_room(
        &self,
        state: &State,
        channel: &ChannelName,
        peer: &Peer,
        called: bool,
    ) -> Result<(), Error> {
        let limits = state.definitions.queue_manager();
        let others = || {
            self.connected()
                .filter(|other| other.channel != *channel || other.peer.name != peer.name)
        };
        let agents = self.agents.len() - usize::from(self.agents.contains_key(channel));
        let (keyword, limit) = if others().count() >= limits.max_active_channels as usize {
            ("ACTCHL", limits.max_active_channels)
        } else if called
            && agents + others().filter(|other| other.called).count()
                >= limits.max_channels as usize
        {
            ("MAXCHL", limits.max_channels)
        } else {
            return Ok(());
        };
        Err(self.limit_reached(state, channel, keyword, limit))
    }

    pub(super) fn limit_reached(
        &self,
        state: &State,
        channel: &ChannelName,
        keyword: &str,
        limit: u32,
    ) -> Error {
        const NAMED: usize = 5;
        let called = self.connected().filter(|opening| opening.called);
        let holders =
            called.map(|opening| format!("{} from {}", opening.channel, opening.peer.name));
        let holders: Vec<_> = holders
            .chain(
                self.agents
                    .keys()
                    .filter(|other| *other != channel)
                    .map(ToString::to_string),
            )
            .take(NAMED)
            .collect();
        let fault = format!(
            "must wait, since {keyword}({limit}) is used up by channels such as {}",
            holders.join(", ")
        );
        let remedy = format!(
            "Stop some, or run ALTER QMGR {keyword}(n) on {}.",
            state.identity.name
        );
        refusal(state, channel, Reason::CHANNEL_LIMIT_REACHED, &fault).with_remedy(remedy)
    }

    /// The sessions that have attached.
    pub(super) fn connected(&self) -> impl Iterator<Item = &Opening> {
        let senders = self
            .senders
            .values()
            .filter(|sender| sender.attached.is_some());
        let receivers = self
            .receivers
            .values()
            .filter(|receiver| receiver.inbound.is_some());
        senders
            .map(|sender| &sender.opening)
            .chain(receivers.map(|receiver| &receiver.opening))
    }
}

impl State {
    /// `config` must be a message channel's.
    pub(super) fn port_end(&self, channel: &ChannelName, config: &Config) -> End {
        let end = config.channel_end().expect("it was checked");
        End {
            channel: channel.clone(),
            channel_type: end.channel_type,
            compression: end.compression.clone(),
            sending: match config {
                Config::Sender(config) => Some(Sending {
                    limits: self.offered_limits(end),
                    heartbeat: config.heartbeat,
                    disconnect_after: config.disconnect_after,
                }),
                _ => None,
            },
        }
    }
}

pub(super) fn message_end<'a>(
    state: &State,
    channel: &ChannelName,
    config: &'a Config,
) -> Result<&'a ChannelEnd, Error> {
    let for_clients = || refusal(state, channel, Reason::WRONG_CHANNEL_TYPE, "is for clients");
    config.channel_end().ok_or_else(for_clients)
}

pub(super) fn refusal(state: &State, channel: &ChannelName, reason: Reason, fault: &str) -> Error {
    let cause = format!("channel {channel} on {} {fault}", state.identity.name);
    Error::new(reason, cause).with_object(channel)
}

/// What a caller of this type can call, the usual one first.
fn partner_types(caller: ChannelType) -> &'static [&'static str] {
    match caller {
        ChannelType::Requester => &["CHLTYPE(SVR)", "CHLTYPE(SDR)"],
        ChannelType::ClusterSender => &["CHLTYPE(CLUSRCVR)"],
        _ => &["CHLTYPE(RCVR)", "CHLTYPE(RQSTR)"],
    }
}
