//! A sender and a receiver on a pretend clock, with the test playing both queue managers.

mod support;

use std::{
    iter::from_fn,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use ferrymq_channel_agent::{port::*, protocol::*};
use ferrymq_proto::{
    Error, Property, Reason,
    channel::v1::{Confirm, Data, Piece, Start},
    link::{Compression, Position},
    v1::{self, ChannelState},
};
use prost::Message as _;
use support::*;

struct Pair {
    sender: Sender,
    receiver: Receiver,
    now: Instant,
}

fn config() -> SenderConfig {
    SenderConfig {
        local: partner("A"),
        channel: "A.B".parse().unwrap(),
        limits: LIMITS,
        compression: Vec::new(),
        heartbeat: Duration::from_secs(300),
        disconnect_after: None,
        silence_limit: SILENCE_LIMIT,
        window_bytes: WINDOW_BYTES,
    }
}

fn carry(from: &mut impl Machine, to: &mut impl Machine, now: Instant) {
    let mut wire = BytesMut::new();
    while let Some(frame) = from.next_frame() {
        encode_frame(&frame, &mut wire);
        to.on_frame(decode_frame(&mut wire).unwrap().unwrap(), now);
    }
}

fn requests<M: Machine>(machine: &mut M) -> Vec<M::Request> {
    from_fn(|| machine.next_request()).collect()
}

#[track_caller]
fn failure(machine: &impl Machine) -> &Error {
    match machine.ending() {
        Some(Ending::Failed(error)) => error,
        other => panic!("{other:?}"),
    }
}

fn data(first_sequence: u64, pieces: Vec<Piece>) -> Frame {
    Frame::Data(Data {
        batch: 1,
        first_sequence,
        pieces,
    })
}

fn piece(message: &ferrymq_proto::Message) -> Piece {
    Piece {
        head: message.to_wire().encode_to_vec().into(),
        ..Piece::default()
    }
}

impl Pair {
    fn new(config: SenderConfig) -> Self {
        let now = Instant::now();
        let sender = Sender::new(config, partner("B").name, now);
        Self {
            sender,
            receiver: Receiver::new(partner("B"), partner("A").name, vec![Compression::Lz4], now),
            now,
        }
    }

    fn attached(
        config: SenderConfig,
        limits: Limits,
        position: Position,
        record: SenderRecord,
    ) -> Self {
        let mut pair = Self::new(config);
        pair.exchange();
        assert_eq!(
            requests(&mut pair.receiver),
            [ReceiverRequest::Attach {
                partner: partner("A")
            }]
        );
        pair.tell_receiver(ReceiverEvent::Attached { position, limits });
        assert_eq!(
            requests(&mut pair.sender),
            [SenderRequest::Attach {
                partner: partner("B")
            }]
        );
        pair.tell_sender(SenderEvent::Attached(record));
        pair
    }

    fn running(config: SenderConfig) -> Self {
        let mut pair = Self::attached(config, LIMITS, Position::ZERO, SenderRecord::default());
        requests(&mut pair.sender);
        pair
    }

    fn exchange(&mut self) {
        carry(&mut self.receiver, &mut self.sender, self.now);
        carry(&mut self.sender, &mut self.receiver, self.now);
    }

    fn tell_sender(&mut self, event: SenderEvent) {
        self.sender.on_event(event, self.now);
        self.exchange();
    }

    fn tell_receiver(&mut self, event: ReceiverEvent) {
        self.receiver.on_event(event, self.now);
        self.exchange();
    }

    fn pass(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            self.sender.on_timer(self.now);
            self.receiver.on_timer(self.now);
            self.exchange();
        }
    }

    fn arrived(&mut self) -> Vec<Parcel> {
        let parcels = |request| match request {
            ReceiverRequest::Store(batch) => batch.parcels,
            other => panic!("{other:?}"),
        };
        requests(&mut self.receiver)
            .into_iter()
            .flat_map(parcels)
            .collect()
    }
}

#[test]
fn the_lower_limits_win() {
    let theirs = Limits {
        batch_messages: 500,
        message_bytes: 99,
        fast: false,
    };
    let mut pair = Pair::attached(config(), theirs, Position::ZERO, SenderRecord::default());
    let limits = Limits {
        batch_messages: 50,
        ..theirs
    };
    let expected = [
        SenderRequest::Resume {
            position: Position::ZERO,
            limits,
        },
        SenderRequest::Credit {
            bytes: WINDOW_BYTES,
        },
    ];
    assert_eq!(requests(&mut pair.sender), expected);
}

#[test]
fn compression_that_both_ends_take_shortens_the_frames() {
    for (offered, agreed) in [
        (Compression::Lz4, "LZ4FAST"),
        (Compression::ZlibFast, "NONE"),
    ] {
        let mut pair = Pair::running(SenderConfig {
            compression: vec![offered],
            ..config()
        });
        let sent = batch(1, 1, [patterned(100_000)]);
        pair.sender
            .on_event(SenderEvent::Batch(sent.clone()), pair.now);
        let frame = pair.sender.next_frame().unwrap();
        assert_eq!(frame.encoded_len() < 5000, agreed != "NONE");
        pair.receiver.on_frame(frame, pair.now);
        assert_eq!(pair.arrived(), sent.parcels);
        assert_eq!(pair.sender.terms().unwrap().compression, agreed);
        assert_eq!(pair.receiver.terms(), pair.sender.terms());
    }
}

#[test]
fn a_flood_of_traces_is_cut_short_and_an_answer_needs_a_question() {
    let mut pair = Pair::running(config());
    (0..1000).for_each(|_| {
        pair.receiver
            .on_frame(Frame::Trace(Trace::default()), pair.now)
    });
    assert_eq!(requests(&mut pair.receiver).len(), 64);
    pair.tell_receiver(ReceiverEvent::Traced(Traced::default()));
    assert!(failure(&pair.sender).cause().contains("Traced out of turn"));
}

#[test]
fn batches_are_pipelined_and_a_confirmation_refunds_what_it_covers() {
    let mut pair = Pair::running(config());
    let mut fleeting = message("b");
    fleeting.descriptor.persistent = Some(false);
    let batches = [
        batch(7, 1, [message("a"), fleeting]),
        batch(8, 2, [message("c"), message("d")]),
    ];
    batches
        .iter()
        .for_each(|batch| pair.tell_sender(SenderEvent::Batch(batch.clone())));
    assert_eq!(
        requests(&mut pair.receiver),
        batches.map(ReceiverRequest::Store)
    );
    assert_eq!(requests(&mut pair.sender), []);
    pair.tell_receiver(ReceiverEvent::Stored {
        position: at(2, 8),
        parcels: 3,
    });
    let bytes = 3 * message("a").footprint() as u64;
    assert_eq!(
        requests(&mut pair.sender),
        [
            SenderRequest::Confirm { position: at(2, 8) },
            SenderRequest::Credit { bytes }
        ]
    );
}

#[test]
fn messages_of_any_size_arrive_whole() {
    let mut pair = Pair::running(config());
    let mut wordy = patterned(200_000);
    wordy.descriptor.properties.push(Property {
        name: "p".into(),
        value: vec![7; 900_000].into(),
    });
    let sizes = (131_020..131_080).chain([0, 1, 3 << 20]);
    let sent = batch(1, 1, sizes.map(patterned).chain([wordy]));
    pair.tell_sender(SenderEvent::Batch(sent.clone()));
    assert!(pair.arrived() == sent.parcels);
}

#[test]
fn data_waits_for_credit() {
    let mut pair = Pair::running(SenderConfig {
        window_bytes: 2000,
        ..config()
    });
    pair.tell_sender(SenderEvent::Batch(batch(1, 1, vec![patterned(1000); 5])));
    assert_eq!(pair.arrived().len(), 2);
    pair.tell_receiver(ReceiverEvent::Stored {
        position: at(1, 1),
        parcels: 1,
    });
    assert_eq!(pair.arrived().len(), 1);
}

#[test]
fn a_sender_that_breaks_a_rule_is_cut_off() {
    let good = piece(&message(""));
    let crowded = v1::Message {
        transit: Some(v1::Transit {
            targets: vec![v1::Target::default(); 100_000],
            hops: 0,
        }),
        ..Default::default()
    };
    let cases = [
        (data(2, vec![good.clone()]), "when 1 was next"),
        (data(1, vec![good.clone(); 5]), "more than its credit"),
        (data(1, vec![Piece::default()]), "no destination"),
        (
            data(
                1,
                vec![Piece {
                    fast: true,
                    ..good.clone()
                }],
            ),
            "without the sequence number",
        ),
        (
            data(
                1,
                vec![Piece {
                    more: true,
                    body_bytes: u32::MAX,
                    ..good.clone()
                }],
            ),
            "MAXMSGL",
        ),
        (
            data(
                1,
                vec![
                    Piece {
                        more: true,
                        body_bytes: 9,
                        ..good
                    },
                    Piece::default(),
                ],
            ),
            "do not make up",
        ),
        (
            data(
                1,
                vec![Piece {
                    head: crowded.encode_to_vec().into(),
                    ..Piece::default()
                }],
            ),
            "and 100000 destinations",
        ),
        (Frame::Start(Start {}), "Start out of turn"),
    ];
    for (frame, phrase) in cases {
        let mut pair = Pair::running(SenderConfig {
            window_bytes: 2000,
            ..config()
        });
        pair.receiver.on_frame(frame, pair.now);
        pair.exchange();
        let error = failure(&pair.sender);
        assert!(error.cause().contains(phrase), "{error}");
        assert_eq!(pair.arrived(), []);
    }
}

#[test]
fn messages_that_swell_when_decoded_wait_encoded() {
    let mut pair = Pair::running(config());
    let mut swelling = message("");
    swelling.descriptor.properties = vec![
        Property {
            name: "p".into(),
            value: "".into()
        };
        10_000
    ];
    let (footprint, piece) = (swelling.footprint() as u64, piece(&swelling));
    (1..=96).for_each(|sequence| {
        pair.receiver
            .on_frame(data(sequence, vec![piece.clone()]), pair.now)
    });
    let first = pair.arrived().len() as u64;
    assert!(
        first < 96 && (first - 1) * footprint < 2 * WINDOW_BYTES,
        "{first}"
    );
    pair.receiver.on_event(
        ReceiverEvent::Stored {
            position: at(first, 1),
            parcels: first,
        },
        pair.now,
    );
    assert_eq!(first + pair.arrived().len() as u64, 96);
}

#[test]
fn a_false_confirmation_deletes_nothing() {
    for (sequence, batch_id, messages) in [(2, 1, 2), (1, 9, 1), (1, 1, 0)] {
        let mut pair = Pair::running(config());
        pair.tell_sender(SenderEvent::Batch(batch(1, 1, [message("a")])));
        let position = Some(ferrymq_proto::channel::v1::Position {
            sequence,
            batch: batch_id,
        });
        pair.sender.on_frame(
            Frame::Confirm(Confirm {
                position,
                messages,
                credit: 0,
            }),
            pair.now,
        );
        assert_eq!(failure(&pair.sender).reason(), Reason::PROTOCOL_ERROR);
        assert_eq!(requests(&mut pair.sender), []);
    }
}

#[test]
fn a_held_channel_tells_both_ends_and_resumes_nothing() {
    let mut pair = Pair::attached(config(), LIMITS, at(5, 5), SenderRecord::default());
    assert_eq!(failure(&pair.sender).reason(), Reason::CHANNEL_OUT_OF_STEP);
    assert_eq!(
        failure(&pair.receiver).reason(),
        Reason::CHANNEL_OUT_OF_STEP
    );
    assert_eq!(requests(&mut pair.sender), []);
}

#[test]
fn a_reset_is_resumed_only_once_the_receiver_has_stored_it() {
    let position = at(99, 4);
    let record = SenderRecord {
        reset: Some(position),
        ..SenderRecord::default()
    };
    let mut pair = Pair::attached(config(), LIMITS, at(5, 5), record);
    assert_eq!(
        requests(&mut pair.receiver),
        [ReceiverRequest::Adopt { position }]
    );
    assert_eq!(requests(&mut pair.sender), []);
    pair.tell_receiver(ReceiverEvent::Stored {
        position,
        parcels: 0,
    });
    assert_eq!(
        requests(&mut pair.sender)[0],
        SenderRequest::Resume {
            position,
            limits: LIMITS
        }
    );
    pair.tell_sender(SenderEvent::Batch(batch(6, 100, [message("a")])));
    assert_eq!(pair.arrived().len(), 1);
}

#[test]
fn a_pause_shows_at_both_ends_and_outlasts_every_timer() {
    let mut pair = Pair::running(SenderConfig {
        disconnect_after: Some(Duration::from_secs(3)),
        ..config()
    });
    pair.tell_sender(SenderEvent::Batch(batch(1, 1, [message("a")])));
    pair.tell_receiver(ReceiverEvent::Paused(Some(Error::new(
        Reason::Q_FULL,
        "Q is full",
    ))));
    pair.pass(60);
    assert_eq!(
        [pair.sender.state(), pair.receiver.state()],
        [ChannelState::Paused; 2]
    );
    assert_eq!(
        pair.sender.problem().unwrap().cause(),
        "B reports: Q is full"
    );
    pair.tell_receiver(ReceiverEvent::Paused(None));
    assert_eq!(
        (pair.sender.state(), pair.sender.ending()),
        (ChannelState::Running, None)
    );
    pair.tell_sender(SenderEvent::Blocked(Some(Error::new(
        Reason::MSG_TOO_BIG_FOR_CHANNEL,
        "too long",
    ))));
    assert_eq!(
        [pair.sender.state(), pair.receiver.state()],
        [ChannelState::Paused; 2]
    );
}

#[test]
fn silence_ends_either_end_whatever_hbint_says() {
    fn time_to_notice(machine: &mut impl Machine, start: Instant) -> Duration {
        let last = from_fn(|| machine.deadline().inspect(|now| machine.on_timer(*now)))
            .take(100)
            .last();
        assert_eq!(failure(machine).reason(), Reason::CONNECTION_BROKEN);
        last.unwrap() - start
    }
    let mut pair = Pair::running(config());
    assert_eq!(time_to_notice(&mut pair.sender, pair.now), SILENCE_LIMIT);
    assert_eq!(time_to_notice(&mut pair.receiver, pair.now), SILENCE_LIMIT);
    let mut pair = Pair::running(SenderConfig {
        silence_limit: CLUSTER_SILENCE_LIMIT,
        ..config()
    });
    assert_eq!(
        time_to_notice(&mut pair.sender, pair.now),
        CLUSTER_SILENCE_LIMIT
    );
}

#[test]
fn a_quiesce_waits_for_confirmations_but_not_for_ever() {
    for confirmed in [true, false] {
        let mut pair = Pair::running(config());
        pair.sender.stop(StopMode::Quiesce, pair.now);
        assert_eq!(requests(&mut pair.sender), [SenderRequest::Drain]);
        pair.tell_sender(SenderEvent::Batch(batch(1, 1, [message("a")])));
        pair.tell_sender(SenderEvent::Drained);
        pair.pass(QUIESCE_LIMIT.as_secs() - 1);
        assert_eq!(
            (pair.sender.state(), pair.sender.ending()),
            (ChannelState::Stopping, None)
        );
        if confirmed {
            pair.tell_receiver(ReceiverEvent::Stored {
                position: at(1, 1),
                parcels: 1,
            });
            assert_eq!(
                requests(&mut pair.sender),
                [SenderRequest::Confirm { position: at(1, 1) }]
            );
        } else {
            pair.pass(1);
        }
        assert_eq!(
            [pair.sender.ending(), pair.receiver.ending()],
            [Some(&Ending::Stopped); 2]
        );
    }
}

#[test]
fn an_idle_channel_closes_after_discint() {
    let mut pair = Pair::running(SenderConfig {
        disconnect_after: Some(Duration::from_secs(10)),
        ..config()
    });
    pair.pass(9);
    assert_eq!(requests(&mut pair.sender), []);
    pair.pass(1);
    assert_eq!(requests(&mut pair.sender), [SenderRequest::Drain]);
    pair.tell_sender(SenderEvent::Drained);
    assert_eq!(pair.sender.ending(), Some(&Ending::Idle));
}
