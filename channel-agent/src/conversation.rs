//! One connection, from its first frame to its last, whichever end dialled.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ferrymq_proto::{
    Error, Reason,
    channel::v1::Close,
    link::{ChannelType, Partner, Peer},
    v1::ChannelState,
};

use crate::{
    driver::{Driver, StopSignal},
    log::{self, Pauses},
    port::{End, Opening, Queues, Session},
    protocol::{
        CLUSTER_SILENCE_LIMIT, Ending, Frame, Machine, Receiver, SILENCE_LIMIT, Sender,
        SenderConfig, WINDOW_BYTES, reported,
    },
    status::LinkStatus,
    transport::{Connection, Line, Reader, Writer},
};

/// A connection that ran this long has proved itself, even if it carried nothing.
const HEALTHY_AFTER: Duration = Duration::from_secs(2);

pub struct Conversation {
    pub peer: Peer,
    driver: Driver<Reader, Writer>,
    line: Box<dyn Line>,
}

/// What a channel runs with.
pub struct Context<'a> {
    pub local: &'a Partner,
    pub queues: &'a dyn Queues,
    pub end: &'a End,
    pub status: &'a Arc<LinkStatus>,
    pub stop: &'a mut StopSignal,
    /// The other end dialled.
    pub called: bool,
    /// Set when a start is logged. While it is, the next is logged only once it proves itself.
    pub logged_start: &'a mut bool,
}

pub struct Outcome {
    pub ending: Ending,
    /// It moved messages, or ran for a while.
    pub healthy: bool,
    /// The network may be what ended it.
    pub broke: bool,
}

impl Conversation {
    pub fn new(connection: Connection) -> Self {
        Self {
            peer: connection.peer,
            driver: Driver::new(connection.reader, connection.writer),
            line: connection.line,
        }
    }

    pub async fn say(&mut self, frame: Frame) -> Result<(), Error> {
        let sent = self.driver.send(&frame).await;
        sent.map_err(|error| self.line.explain(&error))
    }

    /// A Close is an error.
    pub async fn hear(&mut self) -> Result<Frame, Error> {
        let heard = self.driver.receive().await;
        match heard.map_err(|error| self.line.explain(&error))?? {
            Frame::Close(Close { error: Some(error) }) => Err(reported(&self.peer.name, error)),
            frame => Ok(frame),
        }
    }

    pub async fn hang_up(self, last_words: Option<Frame>) {
        self.driver.close(last_words).await;
    }

    pub async fn refuse(self, error: &Error) {
        let error = Some(error.to_wire());
        self.hang_up(Some(Frame::Close(Close { error }))).await;
    }

    /// Runs the channel until either end closes it, or the link breaks.
    pub async fn run(self, context: Context<'_>) -> Outcome {
        let Context {
            local, queues, end, ..
        } = context;
        let opening = Opening {
            channel: end.channel.clone(),
            peer: self.peer.clone(),
            called: context.called,
            status: context.status.clone(),
        };
        let (partner, now) = (self.peer.name.clone(), Instant::now());
        let Some(sending) = end.sending else {
            let receiver = Receiver::new(local.clone(), partner, end.compression.clone(), now);
            return self
                .drive(receiver, queues.receiver_session(opening), context)
                .await;
        };
        let config = SenderConfig {
            local: local.clone(),
            channel: end.channel.clone(),
            limits: sending.limits,
            compression: end.compression.clone(),
            heartbeat: sending.heartbeat,
            silence_limit: match end.channel_type {
                ChannelType::ClusterSender => CLUSTER_SILENCE_LIMIT,
                _ => SILENCE_LIMIT,
            },
            disconnect_after: sending.disconnect_after,
            window_bytes: WINDOW_BYTES,
        };
        let sender = Sender::new(config, partner, now);
        self.drive(sender, queues.sender_session(opening), context)
            .await
    }

    async fn drive<M: Machine>(
        mut self,
        mut machine: M,
        session: Session<M::Request, M::Event>,
        context: Context<'_>,
    ) -> Outcome {
        let Context {
            status,
            stop,
            logged_start,
            ..
        } = context;
        let (channel, partner) = (context.end.channel.as_str(), self.peer.name.as_str());
        let (mut pauses, mut running_since, mut announced) = (Pauses::default(), None, false);
        let is_healthy = |machine: &M, since: Option<Instant>| {
            machine.settled_messages() > 0
                || since.is_some_and(|since| since.elapsed() >= HEALTHY_AFTER)
        };
        let observe = |machine: &M| {
            if running_since.is_none() && machine.state() != ChannelState::Binding {
                running_since = Some(Instant::now());
                status.update(|report| report.terms = machine.terms());
            }
            if !announced
                && running_since.is_some()
                && (!*logged_start || is_healthy(machine, running_since))
            {
                (announced, *logged_start) = (true, true);
                log::started(channel, partner, self.peer.transport);
            }
            pauses.observe(channel, partner, machine.problem());
        };
        let outcome = tokio::select! {
            outcome = self.driver.run(&mut machine, session, status, stop, observe) => outcome,
            never = self.line.watch(status) => match never {},
        };
        status.update(|report| (report.link, report.terms) = (None, None));
        let healthy = is_healthy(&machine, running_since);
        let ending = match outcome {
            Ok(ending) => {
                self.driver
                    .close(std::iter::from_fn(|| machine.next_frame()))
                    .await;
                ending
            }
            Err(error) => Ending::Failed(self.line.explain(&error)),
        };
        let broke = !self.line.was_reset()
            && matches!(&ending, Ending::Failed(error) if error.reason() == Reason::CONNECTION_BROKEN);
        Outcome {
            ending,
            healthy,
            broke,
        }
    }
}
