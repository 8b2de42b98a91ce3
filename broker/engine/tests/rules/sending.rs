//! The queue manager's side of a sender: claims, positions and automatic starts.

use ferrymq_channel_agent::port::*;
use ferrymq_engine::{Input, Output, SessionId};
use ferrymq_proto::{
    Reason,
    link::{BatchId, Partner, Position},
    v1::{self, ObjectType, ResolveAction},
};

use crate::support::*;

const LIMITS: Limits = Limits {
    batch_messages: 2,
    message_bytes: 100,
    fast: false,
};

fn sending_site(bodies: &[&str]) -> Rig {
    let mut rig = Rig::new("A");
    rig.define(ObjectType::Qlocal, "B", "USAGE=XMITQ");
    rig.define(
        ObjectType::Channel,
        "A.B",
        "CHLTYPE=SDR CONNAME=127.0.0.1 XMITQ=B",
    );
    let queue = rig.open_output("Q@B").unwrap();
    bodies
        .iter()
        .for_each(|body| rig.put(queue, persistent(body)));
    rig.input(Input::Closed {
        session: queue.session,
    });
    rig
}

fn ask_sender(rig: &mut Rig, session: SessionId, request: SenderRequest) -> Vec<SenderEvent> {
    rig.input(Input::Sender { session, request });
    sender_events(rig)
}

fn sender_events(rig: &mut Rig) -> Vec<SenderEvent> {
    let events = rig
        .other_outputs
        .extract_if(.., |output| matches!(output, Output::Sender(..)));
    events
        .map(|output| {
            if let Output::Sender(_, event) = output {
                event
            } else {
                unreachable!()
            }
        })
        .collect()
}

fn attach_sender(rig: &mut Rig, partner: Partner) -> (SessionId, SenderEvent) {
    let session = rig.new_session();
    rig.input(Input::SenderOpened {
        session,
        opening: opening("A.B", peer(partner.name.as_str()), false),
    });
    (
        session,
        ask_sender(rig, session, SenderRequest::Attach { partner })
            .pop()
            .unwrap(),
    )
}

/// Resumes at `position`, and returns the batches that follow.
fn run_sender(rig: &mut Rig, position: Position) -> (SessionId, Vec<Batch>) {
    let (session, _) = attach_sender(rig, partner("B", 1));
    ask_sender(
        rig,
        session,
        SenderRequest::Resume {
            position,
            limits: LIMITS,
        },
    );
    let events = ask_sender(rig, session, SenderRequest::Credit { bytes: 1 << 20 });
    (
        session,
        events
            .into_iter()
            .filter_map(|event| {
                if let SenderEvent::Batch(batch) = event {
                    Some(batch)
                } else {
                    None
                }
            })
            .collect(),
    )
}

fn contents(batches: &[Batch]) -> Vec<(u64, Vec<String>)> {
    batches
        .iter()
        .map(|batch| {
            (
                batch.first_sequence,
                batch
                    .parcels
                    .iter()
                    .map(|parcel| text(&parcel.message))
                    .collect(),
            )
        })
        .collect()
}

fn agents_started(rig: &mut Rig) -> usize {
    rig.other_outputs
        .drain(..)
        .filter(|output| matches!(output, Output::StartAgent { .. }))
        .count()
}

#[test]
fn a_batch_leaves_only_once_its_claim_is_durable() {
    let mut rig = sending_site(&[]);
    run_sender(&mut rig, Position::ZERO);
    let queue = rig.open_output("Q@B").unwrap();
    rig.disk_stalled = true;
    rig.send_put(queue, persistent("pay"), false);
    assert_eq!((sender_events(&mut rig).len(), rig.unwritten.len()), (0, 1));
    rig.unstall();
    assert!(matches!(
        sender_events(&mut rig)[..],
        [SenderEvent::Batch(_)]
    ));
}

#[test]
fn a_resync_deletes_what_arrived_and_sends_the_rest_again() {
    let mut rig = sending_site(&["a", "b", "c", "d", "e"]);
    let (_, sent) = run_sender(&mut rig, Position::ZERO);
    rig.crash();
    assert_eq!((rig.depth("B"), rig.status("B").in_doubt), (5, 5));
    let (_, again) = run_sender(
        &mut rig,
        Position {
            sequence: 3,
            batch: sent[1].id,
        },
    );
    assert_eq!(contents(&again), [(4, vec!["d".into(), "e".into()])]);
    assert_eq!(rig.depth("B"), 2);
}

#[test]
fn a_confirmation_of_another_batch_deletes_nothing() {
    let mut rig = sending_site(&["a"]);
    let (session, sent) = run_sender(&mut rig, Position::ZERO);
    let position = Position {
        sequence: 1,
        batch: BatchId(sent[0].id.0 ^ 1),
    };
    let events = ask_sender(&mut rig, session, SenderRequest::Confirm { position });
    assert!(
        matches!(&events[..], [SenderEvent::Ended(error)] if error.reason() == Reason::PROTOCOL_ERROR)
    );
    assert_eq!(rig.status("B").in_doubt, 1);
}

#[test]
fn messages_in_doubt_are_beyond_reach_until_resolved() {
    let mut rig = sending_site(&["a", "b", "c"]);
    run_sender(&mut rig, Position::ZERO);
    rig.crash();
    let session = rig.connect();
    let input = v1::Open {
        input: v1::Input::Shared.into(),
        ..Default::default()
    };
    assert_eq!(
        reason(rig.try_open(session, "B", input)),
        Reason::OBJECT_IN_USE
    );
    assert_eq!(
        reason(rig.delete(ObjectType::Qlocal, "B", true)),
        Reason::OBJECT_IN_USE
    );
    assert_eq!(
        reason(rig.delete(ObjectType::Channel, "A.B", false)),
        Reason::CHANNEL_INDOUBT
    );
    let (_, recreated) = attach_sender(&mut rig, partner("B", 2));
    assert!(matches!(
        recreated,
        SenderEvent::Attached(SenderRecord {
            foreign: Some(ForeignClaims {
                first: 1,
                last: 3,
                ..
            }),
            ..
        })
    ));

    let request = v1::ResolveChannelRequest {
        name: "A.B".into(),
        action: ResolveAction::Commit.into(),
        sequence_number: Some(1),
    };
    let resolved = rig
        .admin(|engine| engine.resolve_channel(&request))
        .unwrap();
    assert_eq!((resolved.deleted, resolved.returned), (1, 2));
    assert_eq!(rig.bodies("B"), ["b", "c"]);
}

#[test]
fn a_new_message_never_inherits_the_claim_of_a_lost_one() {
    let mut rig = sending_site(&[]);
    let queue = rig.open_output("Q@B").unwrap();
    rig.put(queue, non_persistent("fleeting"));
    let (_, sent) = run_sender(&mut rig, Position::ZERO);
    rig.crash();
    let queue = rig.open_output("Q@B").unwrap();
    rig.put(queue, persistent("new"));
    rig.crash();
    let (_, again) = run_sender(
        &mut rig,
        Position {
            sequence: 1,
            batch: sent[0].id,
        },
    );
    assert_eq!(contents(&again), [(2, vec!["new".into()])]);
}

#[test]
fn a_sender_serves_only_its_first_partner_until_reset() {
    let mut rig = sending_site(&["a"]);
    let (session, sent) = run_sender(&mut rig, Position::ZERO);
    ask_sender(
        &mut rig,
        session,
        SenderRequest::Confirm {
            position: Position {
                sequence: 1,
                batch: sent[0].id,
            },
        },
    );
    rig.crash();
    let (_, refused) = attach_sender(&mut rig, partner("C", 1));
    assert!(
        matches!(refused, SenderEvent::Ended(error) if error.reason() == Reason::CHANNEL_PARTNER_CHANGED)
    );
    rig.admin(|engine| {
        engine.reset_channel(&v1::ResetChannelRequest {
            name: "A.B".into(),
            sequence_number: 7,
        })
    })
    .unwrap();
    let (_, accepted) = attach_sender(&mut rig, partner("C", 1));
    assert!(matches!(
        accepted,
        SenderEvent::Attached(SenderRecord {
            reset: Some(Position { sequence: 6, .. }),
            ..
        })
    ));
}

#[test]
fn a_backlog_starts_its_sender_unless_that_was_stopped() {
    assert_eq!(agents_started(&mut sending_site(&[])), 0);
    let mut rig = sending_site(&["a", "b"]);
    assert_eq!(agents_started(&mut rig), 1);
    rig.crash();
    assert_eq!(agents_started(&mut rig), 1);
    rig.admin(|engine| {
        engine.stop_channel(&v1::StopChannelRequest {
            name: "A.B".into(),
            ..Default::default()
        })
    })
    .unwrap();
    rig.crash();
    assert_eq!(agents_started(&mut rig), 0);
    rig.admin(|engine| engine.start_channel(&v1::StartChannelRequest { name: "A.B".into() }))
        .unwrap();
    assert_eq!(agents_started(&mut rig), 1);
}

#[test]
fn a_message_too_long_for_the_channel_is_dead_lettered_or_else_blocks_it() {
    let long = "x".repeat(101);
    let mut rig = sending_site(&["a", &long, "b"]);
    let (_, sent) = run_sender(&mut rig, Position::ZERO);
    assert_eq!(contents(&sent), [(1, vec!["a".into(), "b".into()])]);
    assert_eq!(rig.dead_letters(), [(2218, "Q@B".to_owned(), long.clone())]);

    let mut rig = sending_site(&["a", &long, "b"]);
    rig.alter(ObjectType::Channel, "A.B", "USEDLQ=NO", false)
        .unwrap();
    let (_, sent) = run_sender(&mut rig, Position::ZERO);
    assert_eq!(
        (contents(&sent), rig.depth("B")),
        (vec![(1, vec!["a".into()])], 3)
    );
}
