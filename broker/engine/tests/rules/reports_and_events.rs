//! What the queue manager tells others about messages and queues.

use std::time::Duration;

use ferrymq_engine::Input;
use ferrymq_proto::{
    Id, Message, MessageType, Reason,
    v1::{self, ObjectType, request::Verb},
};

use crate::support::*;

const ARRIVAL: u32 = 0x100;
const DELIVERY_WITH_DATA: u32 = 0x1800;
const EXPIRY_WITH_FULL_DATA: u32 = 0xE0_0000;

fn site() -> (Rig, Handle) {
    let mut rig = Rig::with_queue("MAXDEPTH=9999");
    rig.define(ObjectType::Qlocal, "REPORTS", "");
    let queue = rig.open("Q");
    (rig, queue)
}

fn asking(report: u32) -> Message {
    with(persistent(&"x".repeat(150)), |descriptor| {
        (descriptor.report, descriptor.reply_to) = (report, "REPORTS".parse().ok());
        (descriptor.msg_id, descriptor.priority) = (Id::new([7; 24]), Some(6));
    })
}

/// Each report's feedback and length.
fn reports(rig: &mut Rig) -> Vec<(u32, usize)> {
    let handle = rig.open("REPORTS");
    let check = |report: &std::sync::Arc<Message>| {
        let descriptor = &report.descriptor;
        assert_eq!(
            (descriptor.msg_type, descriptor.correl_id),
            (MessageType::REPORT, Id::new([7; 24]))
        );
        assert_eq!(
            (
                descriptor.priority,
                descriptor.persistent,
                descriptor.report
            ),
            (Some(6), Some(true), 0)
        );
        (descriptor.feedback, report.body.len())
    };
    rig.drain(handle, v1::Get::default())
        .iter()
        .map(check)
        .collect()
}

#[test]
fn arrival_and_delivery_reports_share_the_fate_of_their_unit_of_work() {
    let (mut rig, queue) = site();
    let syncpoint = v1::Get {
        syncpoint: v1::Syncpoint::Always.into(),
        ..Default::default()
    };
    rig.try_put(queue, asking(ARRIVAL), true).unwrap();
    rig.back_out(queue.session);
    rig.try_put(queue, asking(ARRIVAL | DELIVERY_WITH_DATA), true)
        .unwrap();
    assert_eq!(reports(&mut rig), []);
    rig.commit(queue.session).unwrap();
    assert_eq!(reports(&mut rig), [(259, 0)]);

    rig.get(queue, syncpoint.clone()).unwrap();
    rig.back_out(queue.session);
    rig.get(queue, syncpoint).unwrap();
    assert_eq!(reports(&mut rig), []);
    rig.commit(queue.session).unwrap();
    rig.crash();
    assert_eq!(reports(&mut rig), [(260, 100)]);
}

#[test]
fn a_pushed_message_is_reported_only_once_it_is_consumed() {
    let (mut rig, queue) = site();
    (0..3).for_each(|_| rig.put(queue, asking(DELIVERY_WITH_DATA)));
    rig.call(
        queue.session,
        Verb::Consume(v1::Consume {
            handle: queue.id,
            ..Default::default()
        }),
    )
    .unwrap();
    rig.send(
        queue.session,
        Verb::Credit(v1::Credit {
            handle: queue.id,
            messages: 9,
            bytes: 9999,
        }),
    );
    let consumed = vec![v1::Consumed {
        handle: queue.id,
        through_tag: 1,
    }];
    rig.call(queue.session, Verb::Commit(v1::Commit { consumed }))
        .unwrap();
    rig.input(Input::Closed {
        session: queue.session,
    });
    assert_eq!(
        (reports(&mut rig), rig.depth("REPORTS")),
        (vec![(260, 100)], 0)
    );
}

#[test]
fn a_report_needs_a_reply_queue_and_is_dead_lettered_if_that_is_missing() {
    let (mut rig, queue) = site();
    let to = |name: &str| {
        with(asking(ARRIVAL), |descriptor| {
            descriptor.reply_to = name.parse().ok()
        })
    };
    assert_eq!(
        reason(rig.try_put(queue, to(""), false)),
        Reason::MISSING_REPLY_TO_Q
    );
    rig.put(queue, to("ABSENT"));
    assert_eq!(
        rig.dead_letters(),
        [(2085, "ABSENT@A".into(), String::new())]
    );
}

#[test]
fn expired_messages_are_swept_with_no_get_and_only_their_pages_are_read() {
    let (mut rig, queue) = site();
    for number in 0..3000 {
        let lifetime = [(700, 5), (701, 50), (2999, 5)]
            .iter()
            .find(|(at, _)| *at == number);
        let lifetime = lifetime.map(|(_, seconds)| Duration::from_secs(*seconds));
        rig.put(
            queue,
            with(asking(EXPIRY_WITH_FULL_DATA), |descriptor| {
                descriptor.expiry = lifetime
            }),
        );
    }
    rig.crash();
    rig.pass(Duration::from_secs(4));
    assert_eq!((rig.depth("Q"), rig.loads), (3000, 0));
    rig.pass(Duration::from_secs(1));
    assert_eq!((rig.depth("Q"), rig.loads), (2998, 2));
    rig.pass(Duration::from_secs(45));
    assert_eq!(reports(&mut rig), [(258, 150); 3]);
    rig.pass(Duration::from_secs(1));
    assert_eq!(rig.engine.deadline(), None, "nothing is left to sweep");
}

#[test]
fn depth_events_switch_one_another_on() {
    let mut rig = Rig::with_queue("MAXDEPTH=5 QDPHIEV=ENABLED");
    let (queue, events) = (rig.open("Q"), rig.open("SYSTEM.ADMIN.PERFM.EVENT"));
    let fill_and_drain = |rig: &mut Rig| {
        (0..7).for_each(|_| drop(rig.try_put(queue, persistent("x"), false)));
        rig.bodies("Q");
        let word = |body: &[u8], index: usize| {
            u32::from_le_bytes(body[index * 4..][..4].try_into().unwrap())
        };
        let describe = |event: &std::sync::Arc<Message>| {
            (word(&event.body, 3), word(&event.body, 7), event.body.len())
        };
        rig.drain(events, v1::Get::default())
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
    };
    assert_eq!(fill_and_drain(&mut rig), []);
    rig.alter(ObjectType::Qmgr, "", "PERFMEV=ENABLED", false)
        .unwrap();
    for _ in 0..2 {
        assert_eq!(
            fill_and_drain(&mut rig),
            [(45, 2224, 236), (45, 2053, 236), (45, 2225, 236)]
        );
    }
}

#[test]
fn status_shows_an_incomplete_group_with_its_age() {
    let (mut rig, queue) = site();
    for (group, sequence, flags) in [(1, 1, 8), (2, 1, 8), (1, 3, 16), (2, 2, 16), (0, 1, 0)] {
        rig.put(
            queue,
            with(persistent("part"), |descriptor| {
                (
                    descriptor.group_id,
                    descriptor.msg_seq_number,
                    descriptor.flags.0,
                ) = (Id::new([group; 24]), sequence, flags);
            }),
        );
        rig.pass(Duration::from_secs(1));
    }
    rig.crash();
    assert!(rig.admin(|engine| engine.queue_reports("Q"))[0].indexing);
    let status = rig.status("Q");
    assert_eq!(status.incomplete_messages, 2);
    assert_eq!(
        status.incomplete_groups,
        [v1::IncompleteGroup {
            group_id: vec![1; 24],
            messages: 2,
            age_ms: 5000
        }]
    );
}

#[test]
fn the_reports_on_a_messages_segments_make_a_whole() {
    let (mut rig, queue) = site();
    rig.alter(ObjectType::Qlocal, "Q", "MAXMSGL=64", false)
        .unwrap();
    rig.put(
        queue,
        with(asking(ARRIVAL), |descriptor| descriptor.flags.0 = 1),
    );
    assert_eq!(rig.status("REPORTS").incomplete_messages, 0);
    let handle = rig.open("REPORTS");
    let selection = Some(v1::Selection {
        assembly: v1::Assembly::InOrder.into(),
        ..Default::default()
    });
    let got = rig.drain(
        handle,
        v1::Get {
            selection,
            ..Default::default()
        },
    );
    let spans: Vec<_> = got
        .iter()
        .map(|report| (report.descriptor.offset, report.descriptor.original_length))
        .collect();
    assert_eq!(spans, [(0, Some(64)), (64, Some(64)), (128, Some(22))]);
}
