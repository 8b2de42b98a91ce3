//! A sender channel's life: dial, run, and dial again.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ferrymq_proto::{ChannelName, Error, log_ids, v1::ChannelState};
use tokio::sync::watch;

use crate::{
    backoff::{Backoff, Retry},
    driver::{Driver, StopSignal, stopped},
    log::{self, Pauses},
    port::{Limits, Queues},
    protocol::{Ending, Machine, Sender, SenderConfig, StopMode, WINDOW_BYTES},
    quic::{Call, Site, dial},
    status::LinkStatus,
};

/// A connection that ran this long refills the retries, even if it carried nothing.
const HEALTHY_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SenderSettings {
    pub channel: ChannelName,
    /// CONNAME. Its hosts are looked up at each dial, and tried in order.
    pub connection_name: String,
    pub limits: Limits,
    /// HBINT, or zero if it is unset.
    pub heartbeat: Duration,
    /// DISCINT.
    pub disconnect_after: Option<Duration>,
    pub short_retry: Retry,
    pub long_retry: Retry,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SenderExit {
    Stopped,
    /// It had nothing to send for its DISCINT.
    Idle,
    /// With the last failure.
    RetriesExhausted(Error),
}

/// Runs a sender channel until it is stopped, idle or out of retries. Dropping the sender of `stop`
/// means [`StopMode::Force`].
pub async fn run_sender(
    site: Arc<Site>,
    settings: SenderSettings,
    queues: Arc<dyn Queues>,
    status: Arc<LinkStatus>,
    stop: watch::Receiver<Option<StopMode>>,
) -> SenderExit {
    let mut agent = Agent {
        backoff: Backoff::new(settings.short_retry, settings.long_retry),
        site,
        settings,
        queues,
        status,
        stop,
        partner: None,
        logged_failure: None,
        logged_start: false,
    };
    agent
        .status
        .update(|report| report.state = ChannelState::Binding);
    let exit = agent.run().await;
    agent.report_exit(&exit);
    exit
}

struct Agent {
    site: Arc<Site>,
    settings: SenderSettings,
    queues: Arc<dyn Queues>,
    status: Arc<LinkStatus>,
    stop: StopSignal,
    backoff: Backoff,
    /// Whom it last reached.
    partner: Option<String>,
    /// These two keep a failure that repeats from filling the log.
    logged_failure: Option<Error>,
    logged_start: bool,
}

impl Agent {
    async fn run(&mut self) -> SenderExit {
        loop {
            let began = Instant::now();
            let dialled = tokio::select! {
                biased;
                () = stopped(&mut self.stop) => return SenderExit::Stopped,
                dialled = dial(&self.site, &self.settings.connection_name) => dialled,
            };
            // Time spent waiting for an answer is already a wait.
            let waited = began.elapsed();
            let error = match dialled {
                Err(error) => error,
                Ok(call) => match self.converse(call).await {
                    Ending::Stopped => return SenderExit::Stopped,
                    Ending::Idle => return SenderExit::Idle,
                    Ending::Failed(error) => error,
                },
            };
            self.report_failure(&error);
            if self.stop.borrow().is_some() {
                return SenderExit::Stopped;
            }
            let Some(delay) = self.backoff.next_delay(Instant::now(), rand::random()) else {
                return SenderExit::RetriesExhausted(error);
            };
            tokio::select! {
                () = stopped(&mut self.stop) => return SenderExit::Stopped,
                () = tokio::time::sleep(delay.saturating_sub(waited)) => {}
            }
        }
    }

    async fn converse(&mut self, call: Call) -> Ending {
        let Call {
            partner,
            reader,
            writer,
            line,
        } = call;
        let channel = &self.settings.channel;
        let config = SenderConfig {
            local: self.site.local().clone(),
            channel: channel.clone(),
            limits: self.settings.limits,
            heartbeat: self.settings.heartbeat,
            disconnect_after: self.settings.disconnect_after,
            window_bytes: WINDOW_BYTES,
        };
        self.partner = Some(partner.to_string());
        let mut sender = Sender::new(config, partner.clone(), Instant::now());
        let mut driver = Driver::new(reader, writer);
        let mut pauses = Pauses::default();
        let mut announced = false;
        let observe = |sender: &Sender| {
            // After a start that came to nothing, the next is logged only once it proves itself.
            if !announced
                && sender.running_since().is_some()
                && (!self.logged_start || is_healthy(sender))
            {
                (announced, self.logged_start) = (true, true);
                log::started(channel.as_str(), partner.as_str());
            }
            pauses.observe(channel.as_str(), partner.as_str(), sender.problem());
        };
        let session = self.queues.sender_session(channel);
        let outcome = tokio::select! {
            outcome = driver.run(&mut sender, session, &self.status, &mut self.stop, observe) => outcome,
            never = line.watch_for_restart() => match never {},
        };
        if is_healthy(&sender) {
            self.backoff.refill();
            (self.logged_failure, self.logged_start) = (None, false);
        }
        match outcome {
            Ok(ending) => {
                driver.close(&mut sender).await;
                ending
            }
            Err(error) => Ending::Failed(line.explain(&error)),
        }
    }

    fn report_failure(&mut self, error: &Error) {
        self.status.update(|report| {
            report.state = ChannelState::Retrying;
            report.problem = Some(error.clone());
        });
        if self.logged_failure.as_ref() != Some(error) {
            log::failed(
                Some(self.settings.channel.as_str()),
                self.partner.as_deref(),
                error,
            );
            self.logged_failure = Some(error.clone());
        }
    }

    fn report_exit(&self, exit: &SenderExit) {
        let (channel, partner) = (self.settings.channel.as_str(), self.partner.as_deref());
        let (state, problem) = match exit {
            SenderExit::Stopped => {
                log::ended(channel, partner);
                (ChannelState::Stopped, None)
            }
            SenderExit::Idle => {
                tracing::info!(
                    id = log_ids::CHANNEL_IDLE,
                    channel,
                    partner,
                    "idle channel closed"
                );
                (ChannelState::Inactive, None)
            }
            SenderExit::RetriesExhausted(error) => {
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

fn is_healthy(sender: &Sender) -> bool {
    sender.confirmed_messages() > 0
        || sender
            .running_since()
            .is_some_and(|since| since.elapsed() >= HEALTHY_AFTER)
}
