//! The life of a channel's end that dials: call, run, and call again.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ferrymq_proto::{Error, Reason, link::Dialing, log_ids, v1::ChannelState};
use tokio::sync::{Notify, watch};

use crate::{
    Site,
    backoff::{Backoff, Retry},
    calling::{Answered, call_to_run},
    conversation::Context,
    driver::stopped,
    fallback::QuicRecord,
    log,
    port::{End, Queues},
    protocol::{Ending, StopMode},
    status::LinkStatus,
    tcp,
};

/// How long a requester waits to be called back, before it asks again.
const CALL_BACK_LIMIT: Duration = Duration::from_secs(3);

/// The longest wait after a host refuses the call. Its queue manager is probably restarting, and refusing costs little.
const AFTER_REFUSAL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentSettings {
    pub end: End,
    pub dialing: Dialing,
    pub short_retry: Retry,
    pub long_retry: Retry,
    /// The wait before its first dial.
    pub delay: Duration,
}

pub struct AgentControls {
    /// Dropping its sender means [`StopMode::Force`].
    pub stop: watch::Receiver<Option<StopMode>>,
    /// Cuts short a wait between dials.
    pub hurry: Arc<Notify>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentExit {
    Stopped,
    /// It had nothing to send for its DISCINT.
    Idle,
    /// With the last failure.
    RetriesExhausted(Error),
}

/// Runs a sender or a requester until it is stopped, idle or out of retries.
pub async fn run_agent(
    site: Arc<Site>,
    settings: AgentSettings,
    queues: Arc<dyn Queues>,
    status: Arc<LinkStatus>,
    controls: AgentControls,
) -> AgentExit {
    let mut agent = Agent {
        backoff: Backoff::new(settings.short_retry, settings.long_retry),
        site,
        settings,
        queues,
        status,
        controls,
        quic_record: QuicRecord::default(),
        partner: None,
        logged_failure: None,
        logged_start: false,
    };
    agent
        .status
        .update(|report| report.state = ChannelState::Binding);
    agent.report_retries();
    let exit = agent.run().await;
    agent.report_exit(&exit);
    exit
}

struct Agent {
    site: Arc<Site>,
    settings: AgentSettings,
    queues: Arc<dyn Queues>,
    status: Arc<LinkStatus>,
    controls: AgentControls,
    backoff: Backoff,
    quic_record: QuicRecord,
    /// Whom it last reached.
    partner: Option<String>,
    /// These two keep a failure that repeats from filling the log.
    logged_failure: Option<Error>,
    logged_start: bool,
}

impl Agent {
    async fn run(&mut self) -> AgentExit {
        let mut wait = self.settings.delay;
        loop {
            if !wait.is_zero() {
                tokio::select! {
                    () = stopped(&mut self.controls.stop) => return AgentExit::Stopped,
                    () = self.controls.hurry.notified() => {}
                    () = tokio::time::sleep(wait) => {}
                }
            }
            let began = Instant::now();
            let AgentSettings { end, dialing, .. } = &self.settings;
            let answered = tokio::select! {
                biased;
                () = stopped(&mut self.controls.stop) => return AgentExit::Stopped,
                answered = call_to_run(&self.site, &*self.queues, end, dialing, &mut self.quic_record) => answered,
            };
            // Time spent waiting for an answer is already a wait.
            let waited = began.elapsed();
            let ending = match answered {
                Ok(answered) => self.converse(answered).await,
                Err(error) => Ending::Failed(error),
            };
            let failure = match ending {
                _ if self.controls.stop.borrow().is_some() => return AgentExit::Stopped,
                Ending::Failed(error) => Some(error),
                Ending::Idle => return AgentExit::Idle,
                Ending::Stopped if self.sends() => return AgentExit::Stopped,
                // Only by asking again can a requester learn of the next message.
                Ending::Stopped => None,
            };
            self.report_ending(failure.as_ref());
            match (
                self.backoff.next_delay(Instant::now(), rand::random()),
                failure,
            ) {
                (Some(delay), Some(failure))
                    if tcp::was_refused(&failure) && self.backoff.left(Instant::now())[0] > 0 =>
                {
                    wait = delay
                        .min(AFTER_REFUSAL.mul_f64(rand::random_range(0.5..1.0)))
                        .saturating_sub(waited);
                }
                (Some(delay), _) => wait = delay.saturating_sub(waited),
                (None, None) => return AgentExit::Stopped,
                (None, Some(failure)) => {
                    let remedy = format!(
                        "{} Then run START CHANNEL('{}'), since its retries are used up.",
                        failure.remedy(),
                        self.settings.end.channel
                    );
                    return AgentExit::RetriesExhausted(failure.with_remedy(remedy));
                }
            }
            self.report_retries();
        }
    }

    async fn converse(&mut self, answered: Answered) -> Ending {
        let partner = answered.conversation.peer.name.to_string();
        self.partner = Some(partner.clone());
        if answered.answer.call_back && !self.sends() {
            drop(answered);
            return self.await_call_back(&partner).await;
        }
        let context = Context {
            local: self.site.local(),
            queues: &*self.queues,
            end: &self.settings.end,
            status: &self.status,
            stop: &mut self.controls.stop,
            called: false,
            logged_start: &mut self.logged_start,
        };
        let (transport, began) = (answered.conversation.peer.transport, Instant::now());
        let outcome = answered.conversation.run(context).await;
        self.quic_record
            .note_ending(transport, began.elapsed(), outcome.broke);
        if outcome.healthy {
            self.backoff.refill();
            (self.logged_failure, self.logged_start) = (None, false);
        }
        outcome.ending
    }

    /// The queue manager stops this agent when the call comes.
    async fn await_call_back(&mut self, partner: &str) -> Ending {
        self.status
            .update(|report| report.state = ChannelState::Requesting);
        if tokio::time::timeout(CALL_BACK_LIMIT, stopped(&mut self.controls.stop))
            .await
            .is_ok()
        {
            return Ending::Stopped;
        }
        let channel = &self.settings.end.channel;
        let cause = format!("{partner} agreed to call back, and its call has not come");
        let remedy = format!(
            "On {partner}, check with DISPLAY CHSTATUS('{channel}') that its CONNAME reaches a listener here. \
             If this site cannot be dialled, make that end CHLTYPE(SVR)."
        );
        Ending::Failed(
            Error::new(Reason::HOST_NOT_AVAILABLE, cause)
                .with_object(channel)
                .with_remedy(remedy),
        )
    }

    fn sends(&self) -> bool {
        self.settings.end.sending.is_some()
    }

    fn report_retries(&self) {
        let left = self.sends().then(|| self.backoff.left(Instant::now()));
        self.status.update(|report| report.retries_left = left);
    }

    fn report_ending(&mut self, failure: Option<&Error>) {
        let state = match failure.map(Error::reason) {
            None => ChannelState::Binding,
            Some(Reason::CHANNEL_LIMIT_REACHED) => ChannelState::Starting,
            Some(_) => ChannelState::Retrying,
        };
        self.status.update(|report| {
            (report.state, report.problem) = (state, failure.cloned());
            report.failures += u64::from(failure.is_some());
        });
        let (channel, partner) = (self.settings.end.channel.as_str(), self.partner.as_deref());
        match failure {
            None => log::ended(channel, partner),
            Some(error) if self.logged_failure.as_ref() != failure => {
                log::failed(Some(channel), partner, error);
                self.logged_failure = Some(error.clone());
            }
            Some(_) => {}
        }
    }

    fn report_exit(&self, exit: &AgentExit) {
        let (channel, partner) = (self.settings.end.channel.as_str(), self.partner.as_deref());
        let (state, problem) = match exit {
            AgentExit::Stopped => {
                // One that made way for its partner's own call has not ended the channel.
                if self.status.report().state != ChannelState::Requesting {
                    log::ended(channel, partner);
                }
                (ChannelState::Stopped, None)
            }
            AgentExit::Idle => {
                log::idle(channel, partner);
                (ChannelState::Inactive, None)
            }
            AgentExit::RetriesExhausted(error) => {
                tracing::error!(
                    id = log_ids::CHANNEL_FAILED,
                    channel,
                    partner,
                    reason = error.reason().code(),
                    "channel stopped, because its retries are used up: {error}"
                );
                (ChannelState::Stopped, Some(error.clone()))
            }
        };
        self.status
            .update(|report| (report.state, report.problem) = (state, problem));
    }
}
