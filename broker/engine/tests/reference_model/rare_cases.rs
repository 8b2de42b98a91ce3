//! Cases that random runs have found, and rules that the model leaves to the engine.

use std::time::Duration;

use ferrymq_engine::ClientEvent;
use ferrymq_proto::{
    Id, Message, MessageFlags, Reason,
    v1::{self, Assembly, Availability, GetMode, Syncpoint, request::Verb},
};

use crate::{
    model::{IN_GROUP, LAST_IN_GROUP, LAST_SEGMENT, SEGMENT},
    support::{Handle, Rig, persistent, reason, text, with},
};

#[test]
fn a_put_to_another_group_is_warned_that_it_breaks_off_the_first() {
    let (mut rig, handle) = queue_with(&[]);
    let mut warning_of = |message: Message, logical_order| {
        let put = v1::Put {
            handle: handle.id,
            message: Some(message.to_wire().into()),
            logical_order,
            ..Default::default()
        };
        rig.send(handle.session, Verb::Put(put));
        last_warning(&mut rig, handle)
    };
    assert_eq!(warning_of(piece("first", 1, 0, IN_GROUP), true), None);
    assert_eq!(
        warning_of(piece("elsewhere", 2, 0, IN_GROUP), false),
        Some(Reason::INCOMPLETE_GROUP)
    );
}

#[test]
fn a_waiting_syncpoint_get_sees_a_later_put_in_its_unit_of_work() {
    let (mut rig, handle) = queue_with(&[]);
    let request = rig.send_get(
        handle,
        v1::Get {
            wait_ms: -1,
            syncpoint: Syncpoint::Always.into(),
            ..Default::default()
        },
    );
    rig.try_put(handle, persistent("own"), true).unwrap();
    assert_eq!(text(&rig.got(handle, request).unwrap().unwrap()), "own");
}

#[test]
fn a_backout_wakes_a_get_that_waited_for_the_rest_of_a_group() {
    let (mut rig, handle) = queue_with(&[]);
    rig.put(handle, persistent("plain"));
    rig.try_put(
        handle,
        with(piece("first", 1, 0, IN_GROUP), |descriptor| {
            descriptor.priority = Some(9)
        }),
        true,
    )
    .unwrap();
    let get = v1::Get {
        wait_ms: -1,
        syncpoint: Syncpoint::Always.into(),
        ..selecting(in_logical_order())
    };
    assert_eq!(text(&rig.get(handle, get.clone()).unwrap()), "first");
    let request = rig.send_get(handle, get);
    assert!(rig.got(handle, request).is_none());
    rig.back_out(handle.session);
    assert_eq!(text(&rig.got(handle, request).unwrap().unwrap()), "plain");
}

#[test]
fn removing_a_stray_segment_wakes_a_get_for_the_message_that_it_hid() {
    let (mut rig, handle) = queue_with(&[
        piece("stray", 1, 0, SEGMENT),
        piece("ab", 1, 0, SEGMENT),
        piece("cd", 1, 2, LAST_SEGMENT),
    ]);
    let request = rig.send_get(
        handle,
        v1::Get {
            wait_ms: -1,
            ..selecting(assembled(Assembly::Joined))
        },
    );
    let other = rig.open("Q");
    assert_eq!(text(&rig.get(other, v1::Get::default()).unwrap()), "stray");
    assert_eq!(text(&rig.got(handle, request).unwrap().unwrap()), "abcd");
}

#[test]
fn a_later_message_of_a_group_starts_only_with_all_of_its_segments() {
    let all_segments = v1::Selection {
        availability: Availability::AllSegments.into(),
        ..Default::default()
    };
    for selection in [all_segments, assembled(Assembly::InOrder)] {
        let (mut rig, handle) = queue_with(&[
            piece("one", 1, 0, IN_GROUP),
            piece("tw", 2, 0, LAST_IN_GROUP | SEGMENT),
        ]);
        let get = selecting(v1::Selection {
            logical_order: true,
            ..selection
        });
        assert_eq!(bodies(&mut rig, handle, &get), ["one"]);
        rig.put(handle, piece("o", 2, 2, LAST_IN_GROUP | LAST_SEGMENT));
        assert_eq!(bodies(&mut rig, handle, &get), ["tw", "o"]);
    }
}

#[test]
fn a_consumer_never_passes_off_the_rest_of_a_message_as_a_whole_one() {
    let rest = with(piece("cd", 1, 2, LAST_SEGMENT), |descriptor| {
        descriptor.ccsid = 819
    });
    let (mut rig, handle) = queue_with(&[piece("ab", 1, 0, SEGMENT), rest]);
    consume(
        &mut rig,
        handle,
        v1::Selection {
            logical_order: true,
            ..assembled(Assembly::Joined)
        },
    );
    let events = rig.heard.remove(&handle.session).unwrap();
    let [
        ClientEvent::Delivery {
            warning: Some(warning),
            ..
        },
        ClientEvent::ConsumerEnded { error, .. },
    ] = &Vec::from(events)[..]
    else {
        panic!("the consumer went on");
    };
    assert_eq!(
        (warning.reason(), error.reason()),
        (Reason::INCONSISTENT_CCSIDS, Reason::INCOMPLETE_MSG)
    );
}

#[test]
fn joining_under_a_cursor_on_a_later_segment_says_so_even_if_the_message_is_incomplete() {
    let (mut rig, handle) = queue_with(&[piece("cd", 1, 2, SEGMENT)]);
    rig.get(handle, in_mode(GetMode::BrowseFirst)).unwrap();
    let get = v1::Get {
        mode: GetMode::RemoveUnderCursor.into(),
        ..selecting(assembled(Assembly::Joined))
    };
    assert_eq!(
        reason(rig.get(handle, get)),
        Reason::INVALID_MSG_UNDER_CURSOR
    );
}

#[test]
fn a_short_buffer_under_the_cursor_keeps_the_lock() {
    let (mut rig, handle) = queue_with(&[persistent("locked")]);
    rig.get(
        handle,
        v1::Get {
            lock: true,
            ..in_mode(GetMode::BrowseFirst)
        },
    )
    .unwrap();
    rig.send_get(
        handle,
        v1::Get {
            lock: true,
            max_length: Some(1),
            ..in_mode(GetMode::BrowseUnderCursor)
        },
    );
    assert_eq!(
        last_warning(&mut rig, handle),
        Some(Reason::TRUNCATED_MSG_FAILED)
    );
    assert!(rig.bodies("Q").is_empty());
}

#[test]
fn a_waiting_browse_resets_the_cursor_and_releases_the_lock_only_once() {
    let (mut rig, handle) = queue_with(&[persistent("one")]);
    let never = v1::Selection {
        msg_id: vec![9],
        ..Default::default()
    };
    rig.send_get(
        handle,
        v1::Get {
            wait_ms: -1,
            mode: GetMode::BrowseFirst.into(),
            ..selecting(never)
        },
    );
    rig.get(
        handle,
        v1::Get {
            lock: true,
            ..in_mode(GetMode::BrowseNext)
        },
    )
    .unwrap();
    rig.put(handle, persistent("two"));
    let other = rig.open("Q");
    assert_eq!(
        bodies(&mut rig, other, &in_mode(GetMode::BrowseNext)),
        ["two"]
    );
    assert_eq!(
        bodies(&mut rig, handle, &in_mode(GetMode::BrowseNext)),
        ["two"]
    );
}

#[test]
fn an_arrival_goes_to_a_get_that_names_it_then_to_any_get_and_last_to_browsers() {
    let (mut rig, handle) = queue_with(&[]);
    let by_id = selecting(v1::Selection {
        correl_id: vec![7],
        ..Default::default()
    });
    let mut waiting = Vec::from(
        [in_mode(GetMode::BrowseNext), v1::Get::default(), by_id].map(|get| {
            let waiter = rig.open("Q");
            (waiter, rig.send_get(waiter, v1::Get { wait_ms: -1, ..get }))
        }),
    );
    while let Some((waiter, request)) = waiting.pop() {
        rig.put(
            handle,
            with(persistent("reply"), |descriptor| {
                descriptor.correl_id = Id::from_slice(&[7]).unwrap()
            }),
        );
        assert!(rig.got(waiter, request).unwrap().is_ok());
        assert!(
            waiting
                .iter()
                .all(|(other, request)| rig.got(*other, *request).is_none())
        );
    }
}

#[test]
fn a_message_with_an_expired_segment_is_not_joined() {
    let brief = with(piece("cd", 1, 2, LAST_SEGMENT), |descriptor| {
        descriptor.expiry = Some(Duration::from_millis(10))
    });
    let (mut rig, handle) = queue_with(&[piece("ab", 1, 0, SEGMENT), brief, persistent("plain")]);
    rig.pass(Duration::from_millis(10));
    assert_eq!(
        bodies(&mut rig, handle, &selecting(assembled(Assembly::Joined))),
        ["plain"]
    );
    assert_eq!(rig.bodies("Q"), ["ab"]);
}

fn queue_with(messages: &[Message]) -> (Rig, Handle) {
    let mut rig = Rig::with_queue("");
    let handle = rig.open("Q");
    messages
        .iter()
        .for_each(|message| rig.put(handle, message.clone()));
    (rig, handle)
}

/// They all have one group id.
fn piece(body: &str, sequence: u32, offset: u32, flags: u32) -> Message {
    with(persistent(body), |descriptor| {
        (descriptor.group_id, descriptor.flags) = (Id::new([1; 24]), MessageFlags(flags));
        (descriptor.msg_seq_number, descriptor.offset) = (sequence, offset);
    })
}

fn in_logical_order() -> v1::Selection {
    v1::Selection {
        logical_order: true,
        ..Default::default()
    }
}

fn assembled(assembly: Assembly) -> v1::Selection {
    v1::Selection {
        assembly: assembly.into(),
        ..Default::default()
    }
}

fn selecting(selection: v1::Selection) -> v1::Get {
    v1::Get {
        selection: Some(selection),
        ..Default::default()
    }
}

fn in_mode(mode: GetMode) -> v1::Get {
    v1::Get {
        mode: mode.into(),
        ..Default::default()
    }
}

fn bodies(rig: &mut Rig, handle: Handle, get: &v1::Get) -> Vec<String> {
    rig.drain(handle, get.clone())
        .iter()
        .map(|message| text(message))
        .collect()
}

fn consume(rig: &mut Rig, handle: Handle, selection: v1::Selection) {
    let consume = v1::Consume {
        handle: handle.id,
        selection: Some(selection),
        ..Default::default()
    };
    rig.call(handle.session, Verb::Consume(consume)).unwrap();
    rig.send(
        handle.session,
        Verb::Credit(v1::Credit {
            handle: handle.id,
            messages: 10,
            bytes: 1000,
        }),
    );
}

fn last_warning(rig: &mut Rig, handle: Handle) -> Option<Reason> {
    match rig.heard.get_mut(&handle.session).unwrap().pop_back() {
        Some(ClientEvent::Reply {
            outcome: Ok(_),
            warning,
            ..
        }) => warning.map(|warning| warning.reason()),
        other => panic!("{other:?}"),
    }
}
