//! The queue manager's side of a receiver: fencing, pauses, fan-out and dead letters.

use std::{sync::Arc, time::Duration};

use ferrymq_channel_agent::port::*;
use ferrymq_engine::{Input, Output, SessionId};
use ferrymq_proto::{
    Message, MessageFlags, Target, Transit,
    link::BatchId,
    v1::{self, ObjectType},
};

use crate::support::*;

fn receiving_site(attributes: &str) -> Rig {
    let mut rig = Rig::new("B");
    rig.define(ObjectType::Qlocal, "Q", attributes);
    rig.define(ObjectType::Channel, "A.B", "CHLTYPE=RCVR");
    rig
}

fn attach_receiver(rig: &mut Rig) -> SessionId {
    let session = rig.new_session();
    rig.input(Input::ReceiverOpened {
        session,
        opening: opening("A.B", peer("A"), true),
    });
    rig.input(Input::Receiver {
        session,
        request: ReceiverRequest::Attach {
            partner: partner("A", 1),
        },
    });
    session
}

fn store(rig: &mut Rig, session: SessionId, first_sequence: u64, destinations: &[&[&str]]) {
    let parcel = |(sequence, names): (u64, &&[&str])| {
        let mut message = persistent(&sequence.to_string());
        let targets = names
            .iter()
            .map(|name| Target::new(name.parse().unwrap()))
            .collect();
        message.transit = Some(Arc::new(Transit::new(targets, 0)));
        Parcel {
            message: Arc::new(message),
            sequenced: true,
        }
    };
    let batch = Batch {
        id: BatchId(9),
        first_sequence,
        parcels: (first_sequence..).zip(destinations).map(parcel).collect(),
    };
    rig.input(Input::Receiver {
        session,
        request: ReceiverRequest::Store(batch),
    });
}

fn receiver_heard(rig: &mut Rig, session: SessionId) -> Vec<String> {
    let events = rig.other_outputs.extract_if(
        ..,
        |output| matches!(output, Output::Receiver(to, _) if *to == session),
    );
    let describe = |output| match output {
        Output::Receiver(_, ReceiverEvent::Attached { position, .. }) => {
            format!("at {}", position.sequence)
        }
        Output::Receiver(_, ReceiverEvent::Stored { position, .. }) => {
            format!("stored {}", position.sequence)
        }
        Output::Receiver(_, ReceiverEvent::Paused(Some(error))) => {
            format!("paused {}", error.reason().code())
        }
        Output::Receiver(_, ReceiverEvent::Paused(None)) => "resumed".to_owned(),
        Output::Receiver(_, ReceiverEvent::Ended(error)) => {
            format!("ended {}", error.reason().code())
        }
        _ => unreachable!(),
    };
    events.map(describe).collect()
}

#[test]
fn a_new_connection_fences_the_old_and_hears_only_a_durable_position() {
    let mut rig = receiving_site("");
    let old = attach_receiver(&mut rig);
    rig.disk_stalled = true;
    store(&mut rig, old, 1, &[&["Q@B"]]);
    let new = attach_receiver(&mut rig);
    store(&mut rig, old, 2, &[&["Q@B"]]);
    assert_eq!(receiver_heard(&mut rig, old), ["at 0"]);
    assert!(receiver_heard(&mut rig, new).is_empty());
    rig.unstall();
    assert_eq!(receiver_heard(&mut rig, old), ["stored 1", "ended 2537"]);
    assert_eq!(receiver_heard(&mut rig, new), ["at 1"]);
    store(&mut rig, new, 3, &[&["Q@B"]]);
    assert_eq!(receiver_heard(&mut rig, new), ["ended 5003"]);
    assert_eq!(rig.bodies("Q"), ["1"]);
}

#[test]
fn a_receiver_pauses_at_a_full_or_missing_queue_and_goes_on_by_itself() {
    let mut rig = receiving_site("MAXDEPTH=1");
    rig.alter(ObjectType::Channel, "A.B", "USEDLQ=NO", false)
        .unwrap();
    let session = attach_receiver(&mut rig);
    store(&mut rig, session, 1, &[&["Q@B"], &["Q@B"], &["LATE@B"]]);
    assert_eq!(
        receiver_heard(&mut rig, session),
        ["at 0", "stored 1", "paused 2053"]
    );
    assert_eq!(rig.bodies("Q"), ["1", "2"]);
    assert_eq!(
        receiver_heard(&mut rig, session),
        ["stored 2", "paused 2085"]
    );
    rig.define(ObjectType::Qlocal, "LATE", "");
    assert_eq!(receiver_heard(&mut rig, session), ["stored 3", "resumed"]);
}

#[test]
fn all_copies_of_one_sequence_number_are_placed_together() {
    let mut rig = receiving_site("MAXDEPTH=1");
    let session = attach_receiver(&mut rig);
    store(&mut rig, session, 1, &[&["Q@B", "Q@B"]]);
    assert_eq!(
        (
            receiver_heard(&mut rig, session).pop().unwrap(),
            rig.depth("Q")
        ),
        ("paused 2053".into(), 0)
    );
    rig.alter(ObjectType::Qlocal, "Q", "MAXDEPTH=2", false)
        .unwrap();
    assert_eq!(rig.bodies("Q"), ["1", "1"]);
}

#[test]
fn a_missing_queue_dead_letters_and_the_rest_flow_on() {
    let mut rig = receiving_site("");
    let session = attach_receiver(&mut rig);
    store(
        &mut rig,
        session,
        1,
        &[&["Q@B", "ABSENT@B"], &["Q@ELSEWHERE"], &["Q@B"]],
    );
    assert_eq!(receiver_heard(&mut rig, session), ["at 0", "stored 3"]);
    assert_eq!(
        rig.engine.channel_statuses(&Default::default())[0].dead_letters,
        2
    );
    rig.crash();
    assert_eq!(rig.bodies("Q"), ["1", "3"]);
    assert_eq!(
        rig.dead_letters(),
        [
            (2085, "ABSENT@B".into(), "1".into()),
            (2087, "Q@ELSEWHERE".into(), "2".into())
        ]
    );
}

#[test]
fn a_full_queue_is_waited_for_as_long_as_it_is_being_drained() {
    let mut rig = receiving_site("MAXDEPTH=1");
    let (session, consumer) = (attach_receiver(&mut rig), rig.open("Q"));
    store(&mut rig, session, 1, &[&["Q@B"][..]; 5]);
    for expected in ["1", "2", "3"] {
        rig.pass(Duration::from_secs(9));
        assert_eq!(
            text(&rig.get(consumer, v1::Get::default()).unwrap()),
            expected
        );
    }
    rig.pass(Duration::from_millis(9999));
    assert_eq!(rig.dead_letters(), []);
    rig.pass(Duration::from_millis(1));
    assert_eq!(rig.dead_letters(), [(2053, "Q@B".into(), "5".into())]);
    assert_eq!(rig.engine.deadline(), None);
}

#[test]
fn a_message_can_ask_to_be_returned_to_its_sender_instead() {
    const EXCEPTION_WITH_FULL_DATA_AND_DISCARD: u32 = 0xF00_0000;
    let mut rig = receiving_site("");
    let session = attach_receiver(&mut rig);
    let message = with(persistent("pay"), |descriptor| {
        (descriptor.report, descriptor.reply_to) =
            (EXCEPTION_WITH_FULL_DATA_AND_DISCARD, "Q@B".parse().ok());
    });
    store_one(&mut rig, session, message, "ABSENT@B", 0);
    let queue = rig.open("Q");
    let report = rig.get(queue, v1::Get::default()).unwrap();
    assert_eq!(
        (text(&report).as_str(), report.descriptor.feedback),
        ("pay", 2085)
    );
    assert_eq!(rig.dead_letters(), []);
}

#[test]
fn a_queue_manager_on_the_way_splits_what_its_queue_cannot_hold() {
    for (attributes, destination) in [("MAXMSGL=40", "Q@B"), ("MAXMSGL=40 USAGE=XMITQ", "FAR@Q")] {
        let mut rig = receiving_site(attributes);
        let session = attach_receiver(&mut rig);
        let message = with(persistent(&"x".repeat(70)), |descriptor| {
            (descriptor.flags, descriptor.offset) = (MessageFlags(7), 96);
        });
        store_one(&mut rig, session, message, destination, 0);
        let queue = rig.open("Q");
        let shape = |one: &Arc<Message>| {
            (
                one.descriptor.offset,
                one.body.len(),
                one.descriptor.flags.0,
                one.transit.is_some(),
            )
        };
        let onward = destination == "FAR@Q";
        let segments: Vec<_> = rig
            .drain(queue, v1::Get::default())
            .iter()
            .map(shape)
            .collect();
        assert_eq!(
            segments,
            [
                (96, 32, 3, onward),
                (128, 32, 3, onward),
                (160, 6, 7, onward)
            ]
        );
    }
}

#[test]
fn a_routing_loop_ends_on_the_dead_letter_queue() {
    let mut rig = receiving_site("USAGE=XMITQ");
    let session = attach_receiver(&mut rig);
    store_one(&mut rig, session, persistent("dizzy"), "FAR@Q", 63);
    assert_eq!(rig.dead_letters(), [(5010, "FAR@Q".into(), "dizzy".into())]);
}

#[test]
fn expiry_runs_down_while_a_receiver_is_paused() {
    let mut rig = receiving_site("MAXDEPTH=0");
    let session = attach_receiver(&mut rig);
    let offer = with(persistent("offer"), |descriptor| {
        descriptor.expiry = Some(Duration::from_secs(9))
    });
    store_one(&mut rig, session, offer, "Q@B", 0);
    rig.pass(Duration::from_secs(4));
    rig.alter(ObjectType::Qlocal, "Q", "MAXDEPTH=1", false)
        .unwrap();
    let queue = rig.open("Q");
    assert_eq!(
        rig.get(queue, v1::Get::default())
            .unwrap()
            .descriptor
            .expiry,
        Some(Duration::from_secs(5))
    );
}

#[test]
fn a_message_is_not_discarded_if_its_return_can_go_nowhere() {
    let mut rig = receiving_site("PUT=DISABLED");
    rig.alter(
        ObjectType::Qlocal,
        "SYSTEM.DEAD.LETTER.QUEUE",
        "PUT=DISABLED",
        false,
    )
    .unwrap();
    let session = attach_receiver(&mut rig);
    let message = with(persistent("pay"), |descriptor| {
        (descriptor.report, descriptor.reply_to) = (0xF00_0000, "Q@B".parse().ok())
    });
    store_one(&mut rig, session, message, "ABSENT@B", 0);
    assert_eq!(receiver_heard(&mut rig, session), ["at 0", "paused 2085"]);
    rig.alter(ObjectType::Qlocal, "Q", "PUT=ENABLED", false)
        .unwrap();
    assert_eq!(rig.bodies("Q"), ["pay"]);
}

#[test]
fn a_message_of_more_segments_than_its_queue_holds_is_not_waited_for() {
    let mut rig = receiving_site("MAXMSGL=16 MAXDEPTH=3");
    let session = attach_receiver(&mut rig);
    let body = "x".repeat(49);
    store_one(
        &mut rig,
        session,
        with(persistent(&body), |descriptor| descriptor.flags.0 = 1),
        "Q@B",
        0,
    );
    assert_eq!(rig.dead_letters(), [(2030, "Q@B".into(), body)]);
}

fn store_one(
    rig: &mut Rig,
    session: SessionId,
    mut message: Message,
    destination: &str,
    hops: u32,
) {
    message.transit = Some(Arc::new(Transit::new(
        vec![Target::new(destination.parse().unwrap())],
        hops,
    )));
    let parcels = vec![Parcel {
        message: Arc::new(message),
        sequenced: true,
    }];
    let request = ReceiverRequest::Store(Batch {
        id: BatchId(9),
        first_sequence: 1,
        parcels,
    });
    rig.input(Input::Receiver { session, request });
}

#[test]
fn a_numbered_non_persistent_message_is_not_given_out_while_it_could_come_again() {
    let mut rig = receiving_site("");
    let (session, queue) = (attach_receiver(&mut rig), rig.open("Q"));
    let mut message = non_persistent("once");
    message.transit = Some(Arc::new(Transit::new(
        vec![Target::new("Q@B".parse().unwrap())],
        0,
    )));
    let parcels = vec![Parcel {
        message: Arc::new(message),
        sequenced: true,
    }];
    let request = ReceiverRequest::Store(Batch {
        id: BatchId(9),
        first_sequence: 1,
        parcels,
    });
    rig.disk_stalled = true;
    rig.input(Input::Receiver { session, request });
    let get = rig.send_get(queue, v1::Get::default());
    assert!(rig.got(queue, get).is_none());
    rig.unstall();
    assert_eq!(text(&rig.got(queue, get).unwrap().unwrap()), "once");
}
