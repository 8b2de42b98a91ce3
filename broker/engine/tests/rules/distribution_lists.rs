//! One put to several destinations.

use std::collections::BTreeSet;

use ferrymq_engine::ClientEvent;
use ferrymq_proto::{
    Destination, Id, Message,
    v1::{self, ObjectType, request::Verb},
};

use crate::support::*;

/// The call's own reason, whether that is only a warning, and each destination's result.
struct Heard(u32, bool, Vec<v1::DestinationResult>);

fn site() -> Rig {
    let mut rig = Rig::with_queue("");
    rig.define(ObjectType::Qlocal, "FULL", "MAXDEPTH=0");
    rig.define(ObjectType::Qlocal, "B", "USAGE=XMITQ");
    rig.define(ObjectType::Qremote, "URGENT", "RNAME=U RQMNAME=B DEFPRTY=9");
    rig
}

fn list(names: &[&str]) -> v1::Open {
    let distribution_list = names
        .iter()
        .map(|name| name.parse::<Destination>().unwrap().to_wire())
        .collect();
    v1::Open {
        distribution_list,
        output: true,
        ..Default::default()
    }
}

fn ask(rig: &mut Rig, session: ferrymq_engine::SessionId, verb: Verb) -> Heard {
    rig.send(session, verb);
    let Some(ClientEvent::Reply {
        outcome,
        warning,
        destinations,
        ..
    }) = rig.heard.get_mut(&session).unwrap().pop_back()
    else {
        panic!()
    };
    rig.call(session, Verb::Resume(v1::Resume {})).unwrap();
    let warned = warning.is_some();
    Heard(
        outcome
            .err()
            .or(warning)
            .map_or(0, |error| error.reason().code()),
        warned,
        destinations,
    )
}

fn put(message: Message) -> v1::Put {
    v1::Put {
        handle: 1,
        message: Some(message.to_wire().into()),
        ..Default::default()
    }
}

fn codes(Heard(reason, warned, results): &Heard) -> (u32, bool, Vec<u32>) {
    (
        *reason,
        *warned,
        results
            .iter()
            .map(|result| result.error.as_ref().map_or(0, |error| error.reason))
            .collect(),
    )
}

#[test]
fn each_destination_has_its_result_and_its_own_id() {
    let mut rig = site();
    let session = rig.connect();
    let opened = ask(
        &mut rig,
        session,
        Verb::Open(list(&["Q", "ABSENT", "FULL", "X@B"])),
    );
    assert_eq!(codes(&opened), (2136, true, vec![0, 2085, 0, 0]));
    let sent = ask(&mut rig, session, Verb::Put(put(persistent("news"))));
    assert_eq!(codes(&sent), (2136, true, vec![0, 2137, 2053, 0]));
    assert_eq!(
        sent.2
            .iter()
            .map(|result| result.remote)
            .collect::<Vec<_>>(),
        [false, false, false, true]
    );
    assert_ne!(sent.2[0].msg_id, sent.2[3].msg_id);
    let queue = rig.open("Q");
    assert_eq!(
        rig.get(queue, v1::Get::default())
            .unwrap()
            .descriptor
            .msg_id
            .to_wire(),
        sent.2[0].msg_id
    );
}

#[test]
fn a_put_that_reaches_nobody_fails() {
    let mut rig = site();
    let session = rig.connect();
    let mut once = |names: &[&str]| {
        let put = v1::Put {
            once: Some(Box::new(list(names))),
            ..put(persistent("news"))
        };
        codes(&ask(&mut rig, session, Verb::Put(put)))
    };
    assert_eq!(once(&["FULL", "FULL"]), (2053, false, vec![2053, 2053]));
    assert_eq!(once(&["FULL", "ABSENT"]), (2136, false, vec![2053, 2085]));
    assert_eq!(rig.status("FULL").output_handles, 0);
}

#[test]
fn destinations_behind_one_transmission_queue_share_a_copy() {
    let mut rig = site();
    let session = rig.connect();
    ask(
        &mut rig,
        session,
        Verb::Open(list(&["X@B", "Q", "Y@B", "URGENT", "Z@B"])),
    );
    let overrides = (0..5)
        .map(|feedback| v1::Overrides {
            feedback: Some(feedback),
            ..Default::default()
        })
        .collect();
    ask(
        &mut rig,
        session,
        Verb::Put(v1::Put {
            overrides,
            syncpoint: true,
            ..put(persistent("news"))
        }),
    );
    assert!(rig.bodies("Q").is_empty());
    rig.commit(session).unwrap();
    rig.crash();
    assert_eq!(rig.store.message_count(), 3);

    let queue = rig.open("B");
    let waiting = rig.drain(queue, v1::Get::default());
    assert_eq!(
        (
            waiting[0].descriptor.priority,
            waiting[0].descriptor.feedback
        ),
        (Some(9), 3)
    );
    let targets = waiting[1].transit.as_ref().unwrap().targets.iter();
    let described: Vec<_> = targets
        .map(|target| {
            format!(
                "{} {:?}",
                target.destination,
                target.overrides.as_ref().unwrap().feedback
            )
        })
        .collect();
    assert_eq!(described, ["X@B Some(0)", "Y@B Some(2)", "Z@B Some(4)"]);
}

#[test]
fn each_destination_gets_a_group_of_its_own() {
    let mut rig = site();
    let session = rig.connect();
    ask(&mut rig, session, Verb::Open(list(&["Q", "Q"])));
    let member = |flags, group_id| {
        with(persistent("part"), |descriptor| {
            (descriptor.flags.0, descriptor.group_id) = (flags, group_id)
        })
    };
    assert_eq!(
        ask(
            &mut rig,
            session,
            Verb::Put(put(member(8, Id::new([1; 24]))))
        )
        .0,
        2258
    );
    for flags in [8, 16] {
        assert_eq!(
            ask(
                &mut rig,
                session,
                Verb::Put(v1::Put {
                    logical_order: true,
                    ..put(member(flags, Id::NONE))
                })
            )
            .0,
            0
        );
    }
    let queue = rig.open("Q");
    let selection = Some(v1::Selection {
        logical_order: true,
        availability: v1::Availability::AllMessages.into(),
        ..Default::default()
    });
    let parts = rig.drain(
        queue,
        v1::Get {
            selection,
            ..Default::default()
        },
    );
    assert_eq!(
        parts
            .iter()
            .map(|part| part.descriptor.msg_seq_number)
            .collect::<Vec<_>>(),
        [1, 2, 1, 2]
    );
    assert_eq!(
        parts
            .iter()
            .map(|part| part.descriptor.group_id)
            .collect::<BTreeSet<_>>()
            .len(),
        2
    );
}

#[test]
fn splitting_for_many_destinations_is_bounded() {
    let mut rig = site();
    let session = rig.connect();
    ask(&mut rig, session, Verb::Open(list(&["Q"; 4])));
    let large = with(Message::new(vec![0; 80 << 20]), |descriptor| {
        descriptor.flags.0 = 1
    });
    assert_eq!(
        codes(&ask(&mut rig, session, Verb::Put(put(large)))),
        (2136, true, vec![0, 0, 0, 2030])
    );
}
