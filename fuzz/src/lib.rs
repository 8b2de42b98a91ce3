//! Each parser as a function of any bytes. It may refuse them, and must not panic.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
    time::Instant,
};

use bytes::BytesMut;
use ferrymq_channel_agent::{
    port::{Limits, ReceiverEvent, ReceiverRequest},
    protocol::{Ending, Machine, Receiver, decode_frame, encode_frame},
};
use ferrymq_mqsc::{Script, Session};
use ferrymq_parsers::{ini::Ini, rules::Table};
use ferrymq_proto::link::{Compression, Incarnation, Partner, Position};

pub struct Parser {
    /// Also that of its directory in `samples/`.
    pub name: &'static str,
    pub accepts: fn(&[u8]) -> bool,
}

pub static PARSERS: [Parser; 4] = [
    Parser {
        name: "mqsc",
        accepts: mqsc,
    },
    Parser {
        name: "ini",
        accepts: |bytes| Ini::parse(bytes).is_ok(),
    },
    Parser {
        name: "rules",
        accepts: |bytes| Table::parse(bytes).is_ok(),
    },
    Parser {
        name: "frames",
        accepts: frames,
    },
];

pub fn partner(name: &str) -> Partner {
    Partner {
        name: name.parse().expect("it is a valid name"),
        incarnation: Incarnation(1),
    }
}

pub const LIMITS: Limits = Limits {
    batch_messages: 50,
    message_bytes: 1 << 20,
    fast: true,
};

/// As `ferry mqsc --verify` does.
fn mqsc(bytes: &[u8]) -> bool {
    let (mut session, mut is_right) = (Session::verifying("fuzz"), true);
    for line in Script::new(bytes).map_while(Result::ok) {
        session.echo(&line);
        if let Some(statement) = line.statement {
            let running = pin!(session.run(&statement));
            let Poll::Ready(outcome) = running.poll(&mut Context::from_waker(Waker::noop())) else {
                unreachable!("verifying waits for nothing");
            };
            is_right &= outcome.failure.is_none();
        }
    }
    is_right
}

/// As B's receiver takes them from A, once the call is answered.
fn frames(bytes: &[u8]) -> bool {
    let (mut input, now) = (BytesMut::from(bytes), Instant::now());
    let compression = vec![Compression::Lz4, Compression::ZlibFast];
    let mut receiver = Receiver::new(partner("B"), partner("A").name, compression, now);
    let mut stores = false;
    while let Ok(Some(frame)) = decode_frame(&mut input) {
        receiver.on_frame(frame, now);
        while let Some(request) = receiver.next_request() {
            stores |= matches!(request, ReceiverRequest::Store(_));
            if matches!(request, ReceiverRequest::Attach { .. }) {
                let attached = ReceiverEvent::Attached {
                    position: Position::ZERO,
                    limits: LIMITS,
                };
                receiver.on_event(attached, now);
            }
        }
        while let Some(answer) = receiver.next_frame() {
            encode_frame(&answer, &mut BytesMut::new());
        }
    }
    stores && input.is_empty() && !matches!(receiver.ending(), Some(Ending::Failed(_)))
}
