//! Order, limits, waits and units of work.

use std::time::Duration;

use ferrymq_engine::Input;
use ferrymq_proto::{
    Id, Message, Reason,
    v1::{self, ObjectType, request::Verb},
};

use crate::support::*;

fn at_priority(body: &str, priority: u32) -> Message {
    with(persistent(body), |descriptor| {
        descriptor.priority = Some(priority)
    })
}

fn syncpoint() -> v1::Get {
    v1::Get {
        syncpoint: v1::Syncpoint::Always.into(),
        ..Default::default()
    }
}

fn waiting(wait_ms: i64) -> v1::Get {
    v1::Get {
        wait_ms,
        ..Default::default()
    }
}

#[test]
fn priority_comes_before_arrival_unless_the_queue_is_fifo() {
    for (attributes, expected) in [
        ("", ["c", "e", "b", "d", "a"]),
        ("MSGDLVSQ=FIFO", ["a", "b", "c", "d", "e"]),
    ] {
        let mut rig = Rig::with_queue(attributes);
        let queue = rig.open("Q");
        for (body, priority) in [("a", 0), ("b", 5), ("c", 9), ("d", 5), ("e", 40)] {
            rig.put(queue, at_priority(body, priority));
        }
        rig.crash();
        assert_eq!(rig.bodies("Q"), expected);
    }
}

#[test]
fn a_message_keeps_the_place_of_its_put() {
    let mut rig = Rig::with_queue("");
    let (slow, quick) = (rig.open("Q"), rig.open("Q"));
    rig.try_put(slow, persistent("first"), true).unwrap();
    rig.put(quick, persistent("second"));
    rig.commit(slow.session).unwrap();
    assert_eq!(text(&rig.get(quick, syncpoint()).unwrap()), "first");
    rig.back_out(quick.session);
    rig.crash();
    let queue = rig.open("Q");
    let seen: Vec<_> = rig
        .drain(queue, v1::Get::default())
        .iter()
        .map(|one| (text(one), one.descriptor.backout_count))
        .collect();
    assert_eq!(seen, [("first".into(), 1), ("second".into(), 0)]);
}

#[test]
fn an_uncommitted_put_is_seen_only_by_its_own_syncpoint_get() {
    let mut rig = Rig::with_queue("");
    let (own, other) = (rig.open("Q"), rig.open("Q"));
    rig.try_put(own, persistent("mine"), true).unwrap();
    assert_eq!(rig.depth("Q"), 1);
    assert_eq!(
        reason(rig.get(other, syncpoint())),
        Reason::NO_MSG_AVAILABLE
    );
    assert_eq!(
        reason(rig.get(own, v1::Get::default())),
        Reason::NO_MSG_AVAILABLE
    );
    assert_eq!(text(&rig.get(own, syncpoint()).unwrap()), "mine");
    rig.back_out(own.session);
    assert_eq!((rig.depth("Q"), rig.status("Q").uncommitted), (0, 0));
}

#[test]
fn a_lost_connection_backs_out_and_a_disconnect_commits() {
    let mut rig = Rig::with_queue("");
    let (lost, polite) = (rig.open("Q"), rig.open("Q"));
    rig.try_put(lost, persistent("lost"), true).unwrap();
    rig.try_put(polite, persistent("polite"), true).unwrap();
    rig.input(Input::Closed {
        session: lost.session,
    });
    rig.call(polite.session, Verb::Disconnect(v1::Disconnect::default()))
        .unwrap();
    assert_eq!(rig.status("Q").output_handles, 0);
    assert_eq!(rig.bodies("Q"), ["polite"]);
}

#[test]
fn limits_refuse_with_their_reasons() {
    let mut rig = Rig::with_queue("MAXDEPTH=2 MAXMSGL=40000");
    rig.alter(ObjectType::Qmgr, "", "MAXMSGL=32768 MAXUMSGS=1", false)
        .unwrap();
    let queue = rig.open("Q");
    let sized = |length| persistent(&"x".repeat(length));
    assert_eq!(
        reason(rig.try_put(queue, sized(40_001), false)),
        Reason::MSG_TOO_BIG_FOR_Q
    );
    assert_eq!(
        reason(rig.try_put(queue, sized(32_769), false)),
        Reason::MSG_TOO_BIG_FOR_Q_MGR
    );
    rig.try_put(queue, sized(32_768), true).unwrap();
    assert_eq!(
        reason(rig.try_put(queue, sized(1), true)),
        Reason::SYNCPOINT_LIMIT_REACHED
    );
    rig.put(queue, sized(0));
    assert_eq!(reason(rig.try_put(queue, sized(1), false)), Reason::Q_FULL);
    rig.alter(ObjectType::Qlocal, "Q", "PUT=DISABLED GET=DISABLED", false)
        .unwrap();
    assert_eq!(
        reason(rig.try_put(queue, sized(1), false)),
        Reason::PUT_INHIBITED
    );
    assert_eq!(
        reason(rig.get(queue, v1::Get::default())),
        Reason::GET_INHIBITED
    );
}

#[test]
fn what_took_effect_of_a_pipeline_is_a_prefix() {
    let mut rig = Rig::with_queue("MAXMSGL=3");
    let queue = rig.open("Q");
    let requests =
        ["one", "too long", "two"].map(|body| rig.send_put(queue, persistent(body), true));
    let outcomes = requests.map(|request| {
        rig.reply(queue.session, request)
            .unwrap()
            .err()
            .map(|error| error.reason())
    });
    assert_eq!(
        outcomes,
        [
            None,
            Some(Reason::MSG_TOO_BIG_FOR_Q),
            Some(Reason::EARLIER_PUT_FAILED)
        ]
    );
    assert_eq!(
        reason(rig.commit(queue.session)),
        Reason::EARLIER_PUT_FAILED
    );
    assert_eq!(
        reason(rig.call(queue.session, Verb::Disconnect(v1::Disconnect::default()))),
        Reason::BACKED_OUT
    );
    assert_eq!(rig.depth("Q"), 0);
}

#[test]
fn a_wait_ends_at_its_deadline_a_cancel_or_an_inhibit() {
    let mut rig = Rig::with_queue("");
    let queue = rig.open("Q");
    let [endless, cancelled, timed] = [-1, -1, 500].map(|wait| rig.send_get(queue, waiting(wait)));
    rig.pass(Duration::from_millis(499));
    assert!(rig.got(queue, timed).is_none());
    rig.pass(Duration::from_millis(1));
    assert_eq!(
        reason(rig.got(queue, timed).unwrap()),
        Reason::NO_MSG_AVAILABLE
    );
    assert_eq!(rig.engine.deadline(), None);

    rig.send(
        queue.session,
        Verb::Cancel(v1::Cancel {
            request_id: cancelled,
        }),
    );
    assert_eq!(
        reason(rig.got(queue, cancelled).unwrap()),
        Reason::NO_MSG_AVAILABLE
    );
    rig.alter(ObjectType::Qlocal, "Q", "GET=DISABLED", false)
        .unwrap();
    assert_eq!(
        reason(rig.got(queue, endless).unwrap()),
        Reason::GET_INHIBITED
    );
}

#[test]
fn an_arrival_goes_to_the_waiter_that_matches_its_id() {
    let mut rig = Rig::with_queue("");
    let (anyone, requester, producer) = (rig.open("Q"), rig.open("Q"), rig.open("Q"));
    let selection = Some(v1::Selection {
        correl_id: vec![7],
        ..Default::default()
    });
    let any = rig.send_get(anyone, waiting(-1));
    let matching = rig.send_get(
        requester,
        v1::Get {
            selection,
            ..waiting(-1)
        },
    );
    rig.put(
        producer,
        with(persistent("reply"), |descriptor| {
            descriptor.correl_id = Id::from_slice(&[7]).unwrap()
        }),
    );
    assert_eq!(
        text(&rig.got(requester, matching).unwrap().unwrap()),
        "reply"
    );
    assert!(rig.got(anyone, any).is_none());
}

#[test]
fn expiry_runs_down_across_a_restart() {
    let mut rig = Rig::with_queue("");
    let queue = rig.open("Q");
    for seconds in [5, 60] {
        rig.put(
            queue,
            with(persistent("offer"), |descriptor| {
                descriptor.expiry = Some(Duration::from_secs(seconds))
            }),
        );
    }
    rig.crash();
    rig.pass(Duration::from_secs(5));
    let queue = rig.open("Q");
    let left: Vec<_> = rig
        .drain(queue, v1::Get::default())
        .iter()
        .map(|one| one.descriptor.expiry)
        .collect();
    assert_eq!(left, [Some(Duration::from_secs(55))]);
    assert_eq!(rig.depth("Q"), 0);
}

#[test]
fn the_queue_manager_fills_in_the_descriptor() {
    let mut rig = Rig::with_queue("DEFPRTY=4 DEFPSIST=YES");
    let queue = rig.open("Q");
    for _ in 0..2 {
        rig.put(
            queue,
            with(Message::default(), |descriptor| {
                descriptor.reply_to = "REPLIES".parse().ok();
                descriptor.identity.user = "forged".into();
            }),
        );
    }
    let messages = rig.drain(queue, v1::Get::default());
    let descriptor = &messages[0].descriptor;
    assert_eq!(
        (descriptor.priority, descriptor.persistent),
        (Some(4), Some(true))
    );
    assert_eq!(descriptor.reply_to, "REPLIES@A".parse().ok());
    assert_eq!(
        (
            descriptor.identity.user.as_str(),
            descriptor.origin.appl_name.as_str()
        ),
        ("app", "tests")
    );
    assert!(
        descriptor
            .msg_id
            .as_bytes()
            .starts_with(b"AMQ A           ")
    );
    assert_ne!(descriptor.msg_id, messages[1].descriptor.msg_id);
}

#[test]
fn exclusive_input_shuts_others_out() {
    let mut rig = Rig::with_queue("");
    let session = rig.connect();
    let input = |mode: v1::Input| v1::Open {
        input: mode.into(),
        ..Default::default()
    };
    let shared = rig
        .try_open(session, "Q", input(v1::Input::Shared))
        .unwrap();
    assert_eq!(
        reason(rig.try_open(session, "Q", input(v1::Input::Exclusive))),
        Reason::OBJECT_IN_USE
    );
    rig.call(
        session,
        Verb::Close(v1::Close {
            handle: shared.id,
            ..Default::default()
        }),
    )
    .unwrap();
    let exclusive = rig
        .try_open(session, "Q", input(v1::Input::Exclusive))
        .unwrap();
    assert_eq!(
        reason(rig.try_open(session, "Q", input(v1::Input::Shared))),
        Reason::OBJECT_IN_USE
    );
    assert_eq!(
        reason(rig.try_put(exclusive, persistent("no"), false)),
        Reason::NOT_OPEN_FOR_OUTPUT
    );
    assert_eq!(
        reason(rig.get(shared, v1::Get::default())),
        Reason::HOBJ_ERROR
    );
}
