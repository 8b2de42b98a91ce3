//! Nothing is told before it is on disk, and what was told survives a crash.

use ferrymq_engine::Input;
use ferrymq_proto::{
    Error, Reason,
    v1::{self, ObjectType, request::Verb},
};

use crate::support::*;

#[test]
fn a_persistent_put_is_answered_and_seen_only_once_durable() {
    let mut rig = Rig::with_queue("");
    let (producer, consumer) = (rig.open("Q"), rig.open("Q"));
    let get = rig.send_get(
        consumer,
        v1::Get {
            wait_ms: -1,
            syncpoint: v1::Syncpoint::Always.into(),
            ..Default::default()
        },
    );
    rig.disk_stalled = true;
    let put = rig.send_put(producer, persistent("pay"), false);
    assert!(rig.reply(producer.session, put).is_none());
    assert!(rig.got(consumer, get).is_none());
    assert_eq!(rig.unwritten.len(), 1, "the put and the get share one sync");

    rig.unstall();
    rig.reply(producer.session, put).unwrap().unwrap();
    assert_eq!(text(&rig.got(consumer, get).unwrap().unwrap()), "pay");
}

#[test]
fn a_destructive_get_is_answered_only_once_the_removal_is_durable() {
    let mut rig = Rig::with_queue("");
    let queue = rig.open("Q");
    rig.put(queue, persistent("pay"));
    rig.disk_stalled = true;
    let get = rig.send_get(queue, v1::Get::default());
    assert!(rig.got(queue, get).is_none());
    rig.crash();
    assert_eq!(rig.bodies("Q"), ["pay"]);
}

#[test]
fn non_persistent_work_waits_for_no_disk_but_keeps_its_turn() {
    let mut rig = Rig::with_queue("");
    rig.define(ObjectType::Qlocal, "FAST", "");
    let (slow, fast) = (rig.open("Q"), rig.open("FAST"));
    rig.disk_stalled = true;
    rig.send_put(slow, persistent("held"), false);
    let behind = rig.send_put(slow, non_persistent("behind"), false);
    assert!(rig.reply(slow.session, behind).is_none());

    rig.put(fast, non_persistent("quote"));
    assert_eq!(text(&rig.get(fast, v1::Get::default()).unwrap()), "quote");
    assert_eq!(rig.depth("Q"), 2, "status answers too");
}

#[test]
fn a_unit_of_work_is_not_seen_in_part() {
    let mut rig = Rig::with_queue("");
    rig.define(ObjectType::Qlocal, "SIGNAL", "");
    let (producer, watcher) = (rig.open("Q"), rig.open("SIGNAL"));
    let signal = rig
        .try_open(
            producer.session,
            "SIGNAL",
            v1::Open {
                output: true,
                ..Default::default()
            },
        )
        .unwrap();
    rig.try_put(signal, non_persistent("done"), true).unwrap();
    rig.try_put(producer, persistent("pay"), true).unwrap();
    rig.disk_stalled = true;
    rig.send(producer.session, Verb::Commit(v1::Commit::default()));
    let get = rig.send_get(watcher, v1::Get::default());
    assert!(rig.got(watcher, get).is_none());
    rig.unstall();
    assert_eq!(text(&rig.got(watcher, get).unwrap().unwrap()), "done");
}

#[test]
fn only_committed_persistent_messages_survive_a_crash() {
    let mut rig = Rig::with_queue("");
    let (queue, open_unit) = (rig.open("Q"), rig.open("Q"));
    rig.put(queue, persistent("taken but not committed"));
    rig.put(queue, non_persistent("fleeting"));
    rig.put(queue, persistent("kept"));
    rig.get(
        open_unit,
        v1::Get {
            syncpoint: v1::Syncpoint::Always.into(),
            ..Default::default()
        },
    )
    .unwrap();
    rig.try_put(open_unit, persistent("uncommitted"), true)
        .unwrap();
    rig.crash();
    assert_eq!(rig.bodies("Q"), ["taken but not committed", "kept"]);
    assert_eq!(rig.store.message_count(), 0);
}

#[test]
fn a_large_unit_is_staged_yet_lasts_only_once_committed() {
    for commit in [false, true] {
        let mut rig = Rig::with_queue("");
        let queue = rig.open("Q");
        for _ in 0..40 {
            rig.try_put(queue, persistent(&"x".repeat(100_000)), true)
                .unwrap();
        }
        assert!(
            rig.store.message_count() >= 29,
            "all but the first MiB is written ahead"
        );
        if commit {
            rig.commit(queue.session).unwrap();
        }
        rig.crash();
        assert_eq!(rig.depth("Q"), if commit { 40 } else { 0 });
    }
}

#[test]
fn a_nearly_full_disk_refuses_puts_and_lets_gets_through() {
    let mut rig = Rig::with_queue("");
    let queue = rig.open("Q");
    rig.put(queue, persistent("old"));
    rig.input(Input::DiskSpace(Some(Error::new(
        Reason::Q_SPACE_NOT_AVAILABLE,
        "full",
    ))));
    assert_eq!(
        reason(rig.try_put(queue, persistent("new"), false)),
        Reason::Q_SPACE_NOT_AVAILABLE
    );
    assert_eq!(rig.bodies("Q"), ["old"]);
    rig.input(Input::DiskSpace(None));
    rig.put(queue, persistent("new"));
}

#[test]
fn definitions_and_deletions_last() {
    let mut rig = Rig::with_queue("MAXDEPTH=7");
    rig.define(ObjectType::Qlocal, "GONE", "");
    let doomed = rig.open("GONE");
    rig.put(doomed, persistent("purged"));
    assert_eq!(
        reason(rig.delete(ObjectType::Qlocal, "GONE", true)),
        Reason::OBJECT_OPEN
    );
    rig.input(Input::Closed {
        session: doomed.session,
    });
    assert_eq!(
        reason(rig.delete(ObjectType::Qlocal, "GONE", false)),
        Reason::Q_NOT_EMPTY
    );
    rig.delete(ObjectType::Qlocal, "GONE", true).unwrap();
    rig.crash();
    assert_eq!(rig.status("Q").max_depth, 7);
    assert_eq!(reason(rig.open_output("GONE")), Reason::UNKNOWN_OBJECT_NAME);
    rig.define(ObjectType::Qlocal, "GONE", "");
    assert_eq!(rig.depth("GONE"), 0);
}
