//! Answering a call, whatever its transport.

use std::{sync::Arc, time::Instant};

use ferrymq_proto::{
    ChannelName, Error,
    channel::v1::{Answer, CallingEnd, call},
    link::{ChannelType, Partner, SecretDigest},
    v1::ChannelState,
};
use tokio::sync::watch;

use crate::{
    StopMode,
    conversation::{Context, Conversation},
    driver::{StopSignal, stopped},
    identity::sha256,
    log::{self, Throttle},
    port::{Admission, End, Purpose, Queues},
    protocol::{Ending, Frame, common_version, out_of_turn, violation},
    status::LinkStatus,
    transport::Connection,
};

const MAX_PING_BYTES: usize = 32 << 10;

/// What the connections of one listener share.
pub struct Reception {
    local: Partner,
    queues: Arc<dyn Queues>,
    stop: watch::Sender<Option<StopMode>>,
    failures: Throttle,
}

impl Reception {
    pub fn new(local: Partner, queues: Arc<dyn Queues>) -> Arc<Self> {
        Arc::new(Self {
            local,
            queues,
            stop: watch::Sender::new(None),
            failures: Throttle::default(),
        })
    }

    /// Has its channels close.
    pub fn stop(&self) {
        self.stop.send_replace(Some(StopMode::Quiesce));
    }

    pub(crate) fn stop_signal(&self) -> StopSignal {
        self.stop.subscribe()
    }

    /// `handshake` is dropped once the caller is known to be trusted, or has gone.
    pub(crate) async fn answer(&self, connection: Connection, handshake: impl Send) {
        let mut stop = self.stop_signal();
        let admitted = tokio::select! {
            () = stopped(&mut stop) => return,
            admitted = self.admit(Conversation::new(connection)) => admitted,
        };
        drop(handshake);
        let Some((conversation, end)) = admitted else {
            return;
        };
        let status = Arc::new(LinkStatus::default());
        status.update(|report| report.state = ChannelState::Binding);
        let partner = conversation.peer.name.clone();
        let context = Context {
            local: &self.local,
            queues: &*self.queues,
            end: &end,
            status: &status,
            stop: &mut stop,
            called: true,
            logged_start: &mut false,
        };
        let (channel, partner) = (end.channel.as_str(), Some(partner.as_str()));
        match conversation.run(context).await.ending {
            Ending::Failed(error) => self.log_failure(Some(channel), partner, &error),
            Ending::Idle => log::idle(channel, partner),
            Ending::Stopped => log::ended(channel, partner),
        }
    }

    /// A refused partner keeps calling, so a line that repeats is held back.
    pub(crate) fn log_failure(&self, channel: Option<&str>, partner: Option<&str>, error: &Error) {
        if self
            .failures
            .admits(format!("{channel:?} {partner:?} {error}"), Instant::now())
        {
            log::failed(channel, partner, error);
        }
    }

    /// `None` unless a channel is to run on it.
    async fn admit(&self, mut conversation: Conversation) -> Option<(Conversation, End)> {
        let partner = conversation.peer.name.clone();
        let log = |channel: Option<&ChannelName>, error: &Error| {
            self.log_failure(
                channel.map(ChannelName::as_str),
                Some(partner.as_str()),
                error,
            );
        };
        let call = conversation
            .hear()
            .await
            .inspect_err(|error| log(None, error))
            .ok()?;
        let call = read_call(call);
        let channel = match &call {
            Ok((Purpose::Run(name, _) | Purpose::Ping(name, _), _)) => Some(name.clone()),
            _ => None,
        };
        let decision = match call {
            Ok((purpose, answer)) => {
                let admission = self.queues.admit(purpose, &conversation.peer);
                admission.await.map(|admission| (admission, answer))
            }
            Err(error) => Err(error),
        };
        match decision {
            Ok((Admission::Run(end), answer)) => {
                let said = conversation.say(Frame::Answer(answer)).await;
                said.inspect_err(|error| log(channel.as_ref(), error))
                    .ok()?;
                return Some((conversation, end));
            }
            Ok((admission, answer)) => {
                let call_back = admission == Admission::CallBack;
                conversation
                    .hang_up(Some(Frame::Answer(Answer {
                        call_back,
                        ..answer
                    })))
                    .await;
            }
            Err(error) => {
                log(channel.as_ref(), &error);
                conversation.refuse(&error).await;
            }
        }
        None
    }
}

/// What the caller wants, and the answer if it may have that.
fn read_call(frame: Frame) -> Result<(Purpose, Answer), Error> {
    let Frame::Call(call) = frame else {
        return Err(out_of_turn(&frame));
    };
    let mut answer = Answer {
        version: common_version(call.min_version, call.max_version)?,
        ..Answer::default()
    };
    let read_end = |end: CallingEnd| {
        Ok::<(ChannelName, ChannelType), Error>((end.channel.parse()?, end.channel_type()))
    };
    let purpose = match call.purpose {
        Some(call::Purpose::Run(end)) => {
            let (channel, channel_type) = read_end(end)?;
            Purpose::Run(channel, channel_type)
        }
        Some(call::Purpose::Ping(ping)) if ping.data.len() <= MAX_PING_BYTES => {
            let (channel, channel_type) = read_end(ping.end.unwrap_or_default())?;
            answer.echo = ping.data;
            Purpose::Ping(channel, channel_type)
        }
        Some(call::Purpose::Pair(secret)) => Purpose::Pair(SecretDigest(sha256(&secret))),
        _ => return Err(violation("a call that this version cannot answer")),
    };
    Ok((purpose, answer))
}

#[cfg(test)]
mod tests {
    use ferrymq_proto::{Reason, channel::v1::Call};

    use super::*;

    #[test]
    fn a_call_that_cannot_be_served_is_refused_with_its_cause() {
        let call = |min_version, channel: &str| {
            let end = CallingEnd {
                channel: channel.into(),
                channel_type: ChannelType::Sender.into(),
            };
            read_call(Frame::Call(Call {
                min_version,
                max_version: 9,
                purpose: Some(call::Purpose::Run(end)),
            }))
        };
        assert_eq!(call(1, "A.B").unwrap().1.version, 1);
        assert_eq!(
            call(2, "A.B").unwrap_err().reason(),
            Reason::VERSION_NOT_SUPPORTED
        );
        assert_eq!(
            call(1, "no name").unwrap_err().reason(),
            Reason::OBJECT_NAME_ERROR
        );
    }
}
