//! A receiver channel's life on one authenticated connection, whatever its transport.

use std::{io, net::SocketAddr, sync::Arc, time::Instant};

use ferrymq_proto::{Error, QueueManagerName, link::Partner, v1::ChannelState};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{
    driver::{Driver, StopSignal},
    log::{self, Pauses, Throttle},
    port::Queues,
    protocol::{Ending, Machine, Receiver},
    status::LinkStatus,
};

/// What the connections of one listener share.
pub struct Reception {
    pub local: Partner,
    pub queues: Arc<dyn Queues>,
    pub stop: StopSignal,
    pub failures: Throttle,
}

impl Reception {
    /// `explain` turns a failure of the stream into the transport's own account of it.
    pub async fn receive(
        &self,
        partner: QueueManagerName,
        caller: SocketAddr,
        mut driver: Driver<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
        explain: impl FnOnce(&io::Error) -> Error,
    ) {
        let mut receiver = Receiver::new(self.local.clone(), partner.clone(), Instant::now());
        let outcome = self.run(&mut receiver, &partner, caller, &mut driver).await;
        let channel = receiver.channel().map(|channel| channel.as_str());
        let partner = Some(partner.as_str());
        match &outcome {
            Ok(Ending::Failed(error)) => self.log_failure(channel, partner, error),
            Ok(_) => log::ended(channel.unwrap_or_default(), partner),
            Err(error) => return self.log_failure(channel, partner, &explain(error)),
        }
        driver.close(&mut receiver).await;
    }

    /// A refused sender keeps calling, so a line that repeats is held back.
    pub fn log_failure(&self, channel: Option<&str>, partner: Option<&str>, error: &Error) {
        if self
            .failures
            .admits(format!("{channel:?} {partner:?} {error}"), Instant::now())
        {
            log::failed(channel, partner, error);
        }
    }

    async fn run(
        &self,
        receiver: &mut Receiver,
        partner: &QueueManagerName,
        caller: SocketAddr,
        driver: &mut Driver<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    ) -> io::Result<Ending> {
        let mut stop = self.stop.clone();
        driver.greet(receiver).await?;
        let Some(channel) = receiver.channel().cloned() else {
            return Ok(receiver.ending().cloned().unwrap_or(Ending::Stopped));
        };
        let status = Arc::new(LinkStatus::default());
        status.update(|report| report.state = ChannelState::Binding);
        let session = self
            .queues
            .receiver_session(&channel, caller, status.clone());
        let mut pauses = Pauses::default();
        let mut announced = false;
        let observe = |receiver: &Receiver| {
            if !announced && receiver.state() != ChannelState::Binding {
                announced = true;
                log::started(channel.as_str(), partner.as_str());
            }
            pauses.observe(channel.as_str(), partner.as_str(), receiver.problem());
        };
        let outcome = driver
            .run(receiver, session, &status, &mut stop, observe)
            .await;
        status.update(|report| report.state = ChannelState::Inactive);
        outcome
    }
}
