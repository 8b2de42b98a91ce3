//! Connections: a real sender and a real receiver, and the encoded frames between them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use ferrymq_channel_agent::{
    StopMode,
    port::{self, Opening, ReceiverEvent, SenderEvent},
    protocol::{
        CLUSTER_SILENCE_LIMIT, Ending, Machine, Receiver, SILENCE_LIMIT, Sender, SenderConfig,
        WINDOW_BYTES, decode_frame, encode_frame,
    },
    status::LinkStatus,
};
use ferrymq_engine::{AgentId, Input, SessionId};
use ferrymq_proto::{Error, Reason, link::ChannelType, v1::ChannelState};
use rand::RngExt;

use crate::world::{Event, World};

/// Both ends' sessions have the link's id.
pub struct Link {
    sender: End<Sender>,
    receiver: End<Receiver>,
    agent: AgentId,
    /// When the last bytes for each side arrive. Later ones cannot overtake them.
    arrivals: [Duration; 2],
    timer: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Sender,
    Receiver,
}

struct End<M: Machine> {
    site: usize,
    /// `None` once it has let go of the connection.
    machine: Option<M>,
    status: Arc<LinkStatus>,
    input: fn(SessionId, M::Request) -> Input,
}

/// What an end has to pass on.
#[derive(Default)]
struct Yield {
    inputs: Vec<Input>,
    bytes: BytesMut,
    ending: Option<Ending>,
}

impl<M: Machine> End<M> {
    fn hear(&mut self, mut bytes: BytesMut, now: Instant) {
        if let Some(machine) = &mut self.machine {
            machine.on_bytes(now);
            while let Some(frame) = decode_frame(&mut bytes).expect("what was encoded decodes") {
                machine.on_frame(frame, now);
            }
        }
    }

    fn collect(&mut self, session: SessionId) -> Yield {
        let mut taken = Yield::default();
        let Some(machine) = &mut self.machine else {
            return taken;
        };
        while let Some(request) = machine.next_request() {
            taken.inputs.push((self.input)(session, request));
        }
        while let Some(frame) = machine.next_frame() {
            encode_frame(&frame, &mut taken.bytes);
        }
        self.status.update(|report| {
            report.state = machine.state();
            if report.state != ChannelState::Binding {
                report.problem = machine.problem().cloned();
            }
        });
        taken.ending = machine.ending().cloned();
        taken
    }

    fn deadline(&self) -> Option<Instant> {
        self.machine.as_ref()?.deadline()
    }
}

impl Link {
    fn site(&self, side: Side) -> usize {
        [self.sender.site, self.receiver.site][side as usize]
    }
}

impl Side {
    fn other(self) -> Self {
        [Self::Receiver, Self::Sender][self as usize]
    }
}

impl World {
    pub fn connect(
        &mut self,
        id: SessionId,
        (from, calling): (usize, port::End),
        (to, answering): (usize, port::End),
        (agent, status): (AgentId, Arc<LinkStatus>),
    ) {
        let identity = |site: usize| {
            let process = self.sites[site].process.as_ref();
            process
                .expect("the call was answered")
                .engine
                .identity()
                .clone()
        };
        let (local, remote, now) = (identity(from), identity(to), self.instant());
        let sending = calling.sending.expect("only senders dial here");
        let config = SenderConfig {
            local: local.clone(),
            channel: calling.channel.clone(),
            limits: sending.limits,
            compression: calling.compression,
            heartbeat: sending.heartbeat,
            silence_limit: match calling.channel_type {
                ChannelType::ClusterSender => CLUSTER_SILENCE_LIMIT,
                _ => SILENCE_LIMIT,
            },
            disconnect_after: sending.disconnect_after,
            // The small one makes credit run out.
            window_bytes: if self.random.random() {
                WINDOW_BYTES
            } else {
                4000
            },
        };
        let link = Link {
            sender: End {
                site: from,
                machine: Some(Sender::new(config, remote.name.clone(), now)),
                status,
                input: |session, request| Input::Sender { session, request },
            },
            receiver: End {
                site: to,
                machine: Some(Receiver::new(
                    remote,
                    local.name,
                    answering.compression,
                    now,
                )),
                status: Arc::default(),
                input: |session, request| Input::Receiver { session, request },
            },
            agent,
            arrivals: [self.now; 2],
            timer: None,
        };
        let ends = [(to, &link.sender.status), (from, &link.receiver.status)];
        let [outward, inward] = ends.map(|(partner, status)| Opening {
            channel: calling.channel.clone(),
            peer: self.peer(partner),
            called: partner == from,
            status: status.clone(),
        });
        self.submit(
            from,
            Input::SenderOpened {
                session: id,
                opening: outward,
            },
        );
        self.submit(
            to,
            Input::ReceiverOpened {
                session: id,
                opening: inward,
            },
        );
        self.links.insert(id, link);
        self.count("connections");
        self.step(id, |_, _| {});
    }

    pub fn tell_sender(&mut self, id: SessionId, event: SenderEvent) {
        self.step(id, |link, now| {
            if let Some(machine) = &mut link.sender.machine {
                machine.on_event(event, now);
            }
        });
    }

    pub fn tell_receiver(&mut self, id: SessionId, event: ReceiverEvent) {
        if matches!(event, ReceiverEvent::Paused(Some(_))) {
            self.count("pauses for a full queue");
        }
        self.step(id, |link, now| {
            if let Some(machine) = &mut link.receiver.machine {
                machine.on_event(event, now);
            }
        });
    }

    pub fn stop_sender(&mut self, id: SessionId, mode: StopMode) {
        self.step(id, |link, now| {
            link.sender
                .machine
                .iter_mut()
                .for_each(|it| it.stop(mode, now))
        });
    }

    pub fn arrive(&mut self, id: SessionId, side: Side, bytes: Option<BytesMut>) {
        match (bytes, side) {
            (None, _) => self.let_go(id, side, broken()),
            (Some(bytes), Side::Sender) => self.step(id, |link, now| link.sender.hear(bytes, now)),
            (Some(bytes), Side::Receiver) => {
                self.step(id, |link, now| link.receiver.hear(bytes, now))
            }
        }
    }

    pub fn ring(&mut self, id: SessionId) {
        self.step(id, |link, now| {
            if link.timer.take_if(|due| *due <= now).is_some() {
                link.sender
                    .machine
                    .iter_mut()
                    .for_each(|it| it.on_timer(now));
                link.receiver
                    .machine
                    .iter_mut()
                    .for_each(|it| it.on_timer(now));
            }
        });
    }

    /// What it had sent still arrives. A reset may follow, or only silence.
    pub fn sever_links_of(&mut self, site: usize) {
        for side in [Side::Sender, Side::Receiver] {
            let own = self
                .links
                .iter()
                .filter(|(_, link)| link.site(side) == site);
            for id in Vec::from_iter(own.map(|(id, _)| *id)) {
                if self.random.random() {
                    self.transmit(id, side.other(), None, Duration::ZERO);
                }
                self.let_go(id, side, broken());
            }
        }
    }

    fn step(&mut self, id: SessionId, change: impl FnOnce(&mut Link, Instant)) {
        let now = self.instant();
        let Some(link) = self.links.get_mut(&id) else {
            return;
        };
        change(link, now);
        let yields = [
            (Side::Sender, link.sender.site, link.sender.collect(id)),
            (
                Side::Receiver,
                link.receiver.site,
                link.receiver.collect(id),
            ),
        ];
        let deadline = link
            .sender
            .deadline()
            .into_iter()
            .chain(link.receiver.deadline())
            .min();
        if let Some(due) = deadline.filter(|due| link.timer.is_none_or(|planned| *due < planned)) {
            link.timer = Some(due);
            self.after(due.saturating_duration_since(now), Event::LinkTimer(id));
        }
        for (side, site, taken) in yields {
            taken
                .inputs
                .into_iter()
                .for_each(|input| self.submit(site, input));
            if !taken.bytes.is_empty() {
                self.send(id, side, taken.bytes);
            }
            if let Some(ending) = taken.ending {
                if let Ending::Failed(error) = &ending
                    && [Reason::PROTOCOL_ERROR, Reason::UNEXPECTED_ERROR].contains(&error.reason())
                {
                    self.finding = Some(format!("a channel broke its protocol: {error}"));
                }
                self.transmit(id, side.other(), None, Duration::ZERO);
                self.let_go(id, side, ending);
            }
        }
    }

    fn send(&mut self, id: SessionId, from: Side, bytes: BytesMut) {
        let to = from.other();
        if self.befalls(self.weather.cut) {
            self.count("cuts");
            let last = self.random.random::<bool>().then_some(bytes);
            self.transmit(id, to, last, Duration::ZERO);
            self.transmit(id, to, None, Duration::ZERO);
            self.let_go(id, from, broken());
        } else if from == Side::Sender && self.befalls(self.weather.stale) {
            // The sender gives up and dials again, while this is still on its way.
            self.count("stale connections");
            let delay = self.millis(50..1500);
            self.transmit(id, to, Some(bytes), delay);
            self.let_go(id, from, broken());
        } else if self.befalls(self.weather.delay) {
            self.count("delays");
            let delay = self.millis(20..2000);
            self.transmit(id, to, Some(bytes), delay);
        } else {
            self.transmit(id, to, Some(bytes), Duration::ZERO);
        }
    }

    fn transmit(&mut self, id: SessionId, to: Side, bytes: Option<BytesMut>, delay: Duration) {
        let latency = self.micros(100..10_000);
        let Some(link) = self.links.get(&id) else {
            return;
        };
        let blockage = self.blockage(link.site(to.other()), link.site(to));
        let arrival = link.arrivals[to as usize].max(self.now + blockage + delay + latency);
        self.links
            .entry(id)
            .and_modify(|link| link.arrivals[to as usize] = arrival);
        self.after(arrival - self.now, Event::Arrive(id, to, bytes));
    }

    fn let_go(&mut self, id: SessionId, side: Side, ending: Ending) {
        let Some(link) = self.links.get_mut(&id) else {
            return;
        };
        let (site, agent) = (link.site(side), link.agent);
        let was_held = match side {
            Side::Sender => link.sender.machine.take().is_some(),
            Side::Receiver => link.receiver.machine.take().is_some(),
        };
        if link.sender.machine.is_none() && link.receiver.machine.is_none() {
            self.links.remove(&id);
        }
        if was_held {
            self.submit(site, Input::Closed { session: id });
            if side == Side::Sender {
                self.conclude(site, agent, ending);
            }
        }
    }
}

fn broken() -> Ending {
    Ending::Failed(Error::new(Reason::CONNECTION_BROKEN, "the link broke"))
}
