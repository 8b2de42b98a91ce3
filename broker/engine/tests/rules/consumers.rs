//! Messages pushed against credit are only reserved.

use ferrymq_engine::{ClientEvent, Input};
use ferrymq_proto::{
    Reason,
    v1::{self, request::Verb},
};

use crate::support::*;

fn filled(bodies: &[&str]) -> Rig {
    let mut rig = Rig::with_queue("");
    let producer = rig.open("Q");
    bodies
        .iter()
        .for_each(|body| rig.put(producer, persistent(body)));
    rig
}

fn consumer(rig: &mut Rig, messages: u32) -> Handle {
    let handle = rig.open("Q");
    rig.call(
        handle.session,
        Verb::Consume(v1::Consume {
            handle: handle.id,
            ..Default::default()
        }),
    )
    .unwrap();
    grant(rig, handle, messages);
    handle
}

fn grant(rig: &mut Rig, handle: Handle, messages: u32) {
    rig.send(
        handle.session,
        Verb::Credit(v1::Credit {
            handle: handle.id,
            messages,
            bytes: u64::MAX,
        }),
    );
}

/// Each delivery as its body and backout count.
fn heard(rig: &mut Rig, handle: Handle) -> Vec<String> {
    let describe = |event| match event {
        ClientEvent::Delivery { message, .. } => {
            format!("{}/{}", text(&message), message.descriptor.backout_count)
        }
        ClientEvent::Idle { .. } => "idle".to_owned(),
        other => panic!("{other:?}"),
    };
    rig.heard
        .remove(&handle.session)
        .into_iter()
        .flatten()
        .map(describe)
        .collect()
}

fn through(handle: Handle, through_tag: u64) -> Vec<v1::Consumed> {
    vec![v1::Consumed {
        handle: handle.id,
        through_tag,
    }]
}

#[test]
fn pushes_follow_credit_and_then_say_that_the_queue_is_empty() {
    let mut rig = filled(&["a", "b", "c"]);
    let handle = consumer(&mut rig, 2);
    assert_eq!(heard(&mut rig, handle), ["a/0", "b/0"]);
    grant(&mut rig, handle, 5);
    assert_eq!(heard(&mut rig, handle), ["c/0", "idle"]);
    assert_eq!(rig.depth("Q"), 3);
}

#[test]
fn a_commit_removes_only_those_named() {
    let mut rig = filled(&["a", "b", "c"]);
    let handle = consumer(&mut rig, 3);
    let beyond = rig.call(
        handle.session,
        Verb::Commit(v1::Commit {
            consumed: through(handle, 4),
        }),
    );
    assert_eq!(reason(beyond), Reason::OPTIONS_ERROR);
    rig.call(
        handle.session,
        Verb::Commit(v1::Commit {
            consumed: through(handle, 1),
        }),
    )
    .unwrap();
    rig.input(Input::Closed {
        session: handle.session,
    });
    let next = consumer(&mut rig, 9);
    assert_eq!(heard(&mut rig, next), ["b/0", "c/0", "idle"]);
}

#[test]
fn a_backout_counts_only_against_those_named() {
    let mut rig = filled(&["a", "b"]);
    let handle = consumer(&mut rig, 2);
    heard(&mut rig, handle);
    rig.call(
        handle.session,
        Verb::Backout(v1::Backout {
            consumed: through(handle, 1),
        }),
    )
    .unwrap();
    grant(&mut rig, handle, 2);
    assert_eq!(heard(&mut rig, handle), ["a/1", "b/0"]);
}

#[test]
fn a_client_that_does_not_read_slows_only_itself() {
    let body = "x".repeat(1 << 20);
    let mut rig = filled(&[body.as_str(); 20]);
    let deaf = consumer(&mut rig, 1000);
    assert_eq!(heard(&mut rig, deaf).len(), 8);
    let other = rig.open("Q");
    rig.get(other, v1::Get::default()).unwrap();
    rig.input(Input::ClientFlushed {
        session: deaf.session,
        bytes: 2 << 20,
    });
    assert_eq!(heard(&mut rig, deaf).len(), 2);
}

#[test]
fn consumers_take_turns() {
    let mut rig = filled(&[]);
    let (one, two, producer) = (consumer(&mut rig, 9), consumer(&mut rig, 9), rig.open("Q"));
    ["a", "b", "c", "d"]
        .iter()
        .for_each(|body| rig.put(producer, persistent(body)));
    assert_eq!(heard(&mut rig, one), ["idle", "a/0", "idle", "c/0", "idle"]);
    assert_eq!(heard(&mut rig, two), ["idle", "b/0", "idle", "d/0", "idle"]);
}
