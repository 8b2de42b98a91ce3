//! When a queue's messages start its program, and what status says when they do not.

use std::time::Duration;

use ferrymq_proto::{
    TriggerMessage,
    v1::{self, ObjectType, request::Verb},
};

use crate::support::*;

struct Site {
    rig: Rig,
    monitor: Handle,
    producer: Handle,
}

fn unmonitored(attributes: &str) -> (Rig, Handle) {
    let mut rig = Rig::with_queue(&format!(
        "TRIGGER=true INITQ=INITQ PROCESS=APP TRIGDATA=$(x) {attributes}"
    ));
    rig.define(ObjectType::Qlocal, "INITQ", "");
    rig.define(
        ObjectType::Process,
        "APP",
        "APPLICID=/bin/app USERDATA=mine",
    );
    let producer = rig.open_output("Q").unwrap();
    (rig, producer)
}

impl Site {
    fn new(attributes: &str) -> Self {
        let (mut rig, producer) = unmonitored(attributes);
        Self {
            monitor: rig.open("INITQ"),
            rig,
            producer,
        }
    }

    /// Puts some messages, and says how many triggers have come.
    fn put(&mut self, count: usize) -> usize {
        (0..count).for_each(|_| self.rig.put(self.producer, persistent("work")));
        self.triggers()
    }

    fn triggers(&mut self) -> usize {
        self.rig.drain(self.monitor, v1::Get::default()).len()
    }

    fn program_ends(&mut self, failure: &str) -> usize {
        let ended = v1::TriggerEnded {
            handle: self.monitor.id,
            queue: "Q".into(),
            failure: failure.into(),
        };
        self.rig
            .call(self.monitor.session, Verb::TriggerEnded(ended))
            .unwrap();
        self.triggers()
    }

    fn after(&mut self, millis: u64) -> usize {
        self.rig.pass(Duration::from_millis(millis));
        self.triggers()
    }
}

#[test]
fn a_trigger_message_names_the_queue_and_its_program() {
    let mut site = Site::new("");
    site.rig.put(site.producer, persistent("work"));
    let message = site.rig.get(site.monitor, v1::Get::default()).unwrap();
    assert_eq!(
        (
            message.descriptor.format.as_str(),
            message.descriptor.persistent
        ),
        ("MQTRIG", Some(false))
    );
    let content = TriggerMessage::decode(&message.body).unwrap();
    let texts = [
        content.queue,
        content.process,
        content.trigger_data,
        content.application_id,
        content.user_data,
    ];
    assert_eq!(texts, ["Q", "APP", "$(x)", "/bin/app", "mine"]);
}

#[test]
fn each_type_fires_as_often_as_it_should() {
    assert_eq!(Site::new("TRIGTYPE=FIRST").put(5), 1);
    assert_eq!(Site::new("TRIGTYPE=EVERY").put(5), 5);
    assert_eq!(Site::new("TRIGTYPE=NONE").put(5), 0);
    assert_eq!(Site::new("TRIGMPRI=1").put(5), 0);

    let mut site = Site::new("TRIGTYPE=DEPTH TRIGDPTH=3");
    assert_eq!([site.put(2), site.put(1), site.put(9)], [0, 1, 0]);
    site.rig
        .alter(ObjectType::Qlocal, "Q", "TRIGGER=true", false)
        .unwrap();
    assert_eq!(site.triggers(), 1, "it had switched itself off");
}

#[test]
fn first_fires_again_for_a_put_after_trigint() {
    let mut site = Site::new("");
    site.rig
        .alter(ObjectType::Qmgr, "", "TRIGINT=1000", false)
        .unwrap();
    assert_eq!(
        [
            site.put(1),
            site.after(999),
            site.put(1),
            site.after(1),
            site.put(2)
        ],
        [1, 0, 0, 0, 1]
    );
}

#[test]
fn a_trigger_appears_when_its_unit_of_work_ends() {
    for (kind, commit, expected) in [
        ("FIRST", true, 1),
        ("FIRST", false, 1),
        ("EVERY", true, 2),
        ("EVERY", false, 0),
    ] {
        let mut site = Site::new(&format!("TRIGTYPE={kind}"));
        (0..2).for_each(|_| {
            drop(
                site.rig
                    .try_put(site.producer, persistent("work"), true)
                    .unwrap(),
            )
        });
        assert_eq!(site.triggers(), 0);
        match commit {
            true => drop(site.rig.commit(site.producer.session).unwrap()),
            false => site.rig.back_out(site.producer.session),
        }
        assert_eq!(site.triggers(), expected, "{kind} {commit}");
    }
}

#[test]
fn an_open_queue_is_not_triggered_until_it_is_closed_with_messages_left() {
    let mut site = Site::new("");
    let program = site.rig.open("Q");
    assert_eq!(site.put(2), 0);
    site.rig.close(program);
    assert_eq!(site.triggers(), 1);
}

#[test]
fn status_says_why_waiting_messages_did_not_trigger() {
    let (mut rig, producer) = unmonitored("TRIGTYPE=EVERY");
    (0..3).for_each(|_| rig.put(producer, persistent("work")));
    rig.crash();
    let status = rig.status("Q").trigger.unwrap();
    assert!(
        status.blocked
            && status
                .explanation
                .contains("no trigger monitor has its INITQ INITQ open"),
        "{status:?}"
    );

    rig.delete(ObjectType::Process, "APP", false).unwrap();
    let monitor = rig.open("INITQ");
    assert_eq!(
        rig.status("Q").trigger.unwrap().explanation,
        "its process APP is not defined"
    );
    rig.define(ObjectType::Process, "APP", "APPLICID=app");
    assert_eq!(
        rig.drain(monitor, v1::Get::default()).len(),
        1,
        "one for the queue, even with EVERY"
    );
    assert!(!rig.status("Q").trigger.unwrap().blocked);
}

#[test]
fn a_program_that_achieves_nothing_is_triggered_again_ever_later() {
    for attributes in [
        "TRIGTYPE=FIRST",
        "TRIGTYPE=DEPTH TRIGDPTH=1",
        "TRIGTYPE=EVERY",
    ] {
        let mut site = Site::new(attributes);
        assert_eq!([site.put(1), site.program_ends("exit 1")], [1, 1]);
        for delay in [1000, 2000, 4000] {
            assert_eq!([site.program_ends("exit 1"), site.after(delay - 1)], [0, 0]);
            let status = site.rig.status("Q").trigger.unwrap();
            assert_eq!(
                (status.blocked, status.last_failure.as_str()),
                (true, "exit 1")
            );
            assert_eq!(site.after(1), 1, "{attributes} {delay}");
        }
        assert_eq!(site.rig.bodies("Q"), ["work"]);
        assert_eq!([site.program_ends(""), site.after(100_000)], [0, 0]);
    }
}

#[test]
fn a_program_that_dies_part_way_is_triggered_once_and_at_once() {
    let mut site = Site::new("");
    site.put(9);
    for _ in 0..4 {
        let program = site.rig.open("Q");
        site.rig.get(program, v1::Get::default()).unwrap();
        site.rig.close(program);
        assert_eq!(site.program_ends("killed"), 1);
    }
}

#[test]
fn a_trigger_that_the_initiation_queue_refuses_is_tried_again() {
    let mut site = Site::new("");
    site.rig
        .alter(ObjectType::Qlocal, "INITQ", "MAXDEPTH=0", false)
        .unwrap();
    assert_eq!([site.put(1), site.after(1000)], [0, 0]);
    let status = site.rig.status("Q").trigger.unwrap();
    assert!(
        status.blocked && status.fired == 0 && status.explanation.contains("INITQ on A is full"),
        "{status:?}"
    );
    site.rig
        .alter(ObjectType::Qlocal, "INITQ", "MAXDEPTH=9", false)
        .unwrap();
    assert_eq!([site.after(2000), site.after(100_000)], [1, 0]);
}

#[test]
fn a_monitor_that_leaves_hands_its_queues_to_the_others() {
    let mut site = Site::new("");
    assert_eq!(site.put(1), 1);
    let successor = site.rig.open("INITQ");
    site.rig
        .close(std::mem::replace(&mut site.monitor, successor));
    assert_eq!(
        [
            site.triggers(),
            site.program_ends("exit 1"),
            site.after(1000)
        ],
        [1, 0, 1]
    );
}

#[test]
fn notrigger_ends_the_retries_of_a_depth_trigger() {
    let mut site = Site::new("TRIGTYPE=DEPTH TRIGDPTH=1");
    assert_eq!(
        [
            site.put(1),
            site.program_ends("exit 1"),
            site.program_ends("exit 1")
        ],
        [1, 1, 0]
    );
    site.rig
        .alter(ObjectType::Qlocal, "Q", "TRIGGER=false", false)
        .unwrap();
    assert_eq!(site.after(100_000), 0);
}
