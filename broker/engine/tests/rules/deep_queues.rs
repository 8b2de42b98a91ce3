//! A backlog lives in the store, and is paged in as it is needed.

use std::time::Duration;

use ferrymq_commit_stream::{Change, Commit, Writer};
use ferrymq_proto::{
    Id, Message, Reason,
    v1::{self, ObjectType},
};

use crate::support::*;

fn id(number: u32) -> Id {
    Id::from_slice(&(number + 1).to_be_bytes()).unwrap()
}

/// Restarted, so that none of its messages is in memory.
fn backlog(count: u32) -> Rig {
    let mut rig = Rig::with_queue("MAXDEPTH=999999");
    let queue = rig.open("Q");
    for number in 0..count {
        rig.put(
            queue,
            with(persistent(&number.to_string()), |descriptor| {
                descriptor.correl_id = id(number)
            }),
        );
    }
    rig.crash();
    rig
}

fn by_correl_id(number: u32) -> v1::Get {
    v1::Get {
        selection: Some(v1::Selection {
            correl_id: id(number).to_wire(),
            ..Default::default()
        }),
        ..Default::default()
    }
}

#[test]
fn a_restart_loads_nothing_and_a_drain_loads_by_the_page() {
    let mut rig = backlog(3000);
    assert_eq!((rig.depth("Q"), rig.loads), (3000, 0));
    assert_eq!(
        rig.bodies("Q"),
        (0..3000)
            .map(|number| number.to_string())
            .collect::<Vec<_>>()
    );
    assert_eq!(rig.loads, 6);
}

#[test]
fn a_get_by_id_reads_the_queue_once() {
    let mut rig = backlog(3000);
    let queue = rig.open("Q");
    assert_eq!(text(&rig.get(queue, by_correl_id(2999)).unwrap()), "2999");
    rig.loads = 0;
    assert_eq!(text(&rig.get(queue, by_correl_id(1500)).unwrap()), "1500");
    assert_eq!(
        reason(rig.get(queue, by_correl_id(1500))),
        Reason::NO_MSG_AVAILABLE
    );
    rig.put(
        queue,
        with(persistent("late"), |descriptor| {
            descriptor.correl_id = id(1500)
        }),
    );
    assert_eq!(text(&rig.get(queue, by_correl_id(1500)).unwrap()), "late");
    assert_eq!(rig.loads, 1);
}

#[test]
fn a_get_of_a_whole_group_reads_only_that_group_and_a_drain_reads_ahead() {
    let mut rig = Rig::with_queue("MAXDEPTH=999999");
    let queue = rig.open("Q");
    for number in 0..2000 {
        let whole = number == 700 || number >= 1024;
        rig.put(
            queue,
            with(persistent(&number.to_string()), |descriptor| {
                descriptor.flags.0 = if whole { 16 } else { 8 }
            }),
        );
    }
    rig.crash();
    let queue = rig.open("Q");
    let selection = Some(v1::Selection {
        availability: v1::Availability::AllMessages.into(),
        ..Default::default()
    });
    let whole_groups = v1::Get {
        selection,
        ..Default::default()
    };
    assert_eq!(text(&rig.get(queue, whole_groups.clone()).unwrap()), "700");
    assert_eq!(rig.loads, 4 + 1, "each page's descriptors, and one message");
    assert_eq!(rig.drain(queue, whole_groups).len(), 976);
    assert_eq!(
        rig.loads,
        5 + 8 + 2,
        "singly until it is clearly a drain, and then by the page"
    );
}

#[test]
fn non_persistent_messages_spill_to_the_store_and_keep_their_order() {
    let mut rig = Rig::new("A");
    let queues = ["Q0", "Q1", "Q2", "Q3"].map(|name| {
        rig.define(ObjectType::Qlocal, name, "");
        (name, rig.open(name))
    });
    let numbered = |number: u8| {
        with(Message::new(vec![number; 1 << 20]), |descriptor| {
            descriptor.persistent = Some(false)
        })
    };
    for number in 0..40 {
        queues
            .iter()
            .for_each(|(_, queue)| rig.put(*queue, numbered(number)));
    }
    assert!(
        rig.store.message_count() >= 160 - 96 - 8,
        "only {} left memory",
        rig.store.message_count()
    );
    for (_, queue) in &queues[..3] {
        let order: Vec<_> = rig
            .drain(*queue, v1::Get::default())
            .iter()
            .map(|message| message.body[0])
            .collect();
        assert_eq!(order, (0..40).collect::<Vec<_>>());
    }
    rig.crash();
    assert_eq!((rig.depth(queues[3].0), rig.store.message_count()), (0, 0));
}

#[test]
fn a_message_missing_from_the_store_is_an_error_and_not_skipped() {
    let mut rig = backlog(3);
    let whole = rig.store.clone();
    let recovered = rig.store.recover();
    let page = &recovered.pages[0];
    let changes = vec![Change::MessageRemoved {
        queue: page.queue,
        place: page.number.place(0),
    }];
    rig.store
        .write(&[Commit {
            position: recovered.position.next(),
            changes,
        }])
        .unwrap();
    let queue = rig.open("Q");
    assert_eq!(
        reason(rig.get(queue, v1::Get::default())),
        Reason::OBJECT_DAMAGED
    );

    rig.store = whole;
    rig.pass(Duration::from_secs(1));
    assert_eq!(rig.bodies("Q"), ["0", "1", "2"]);
}
