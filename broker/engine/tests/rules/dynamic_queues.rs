//! Queues that opening a model makes.

use ferrymq_engine::Outcome;
use ferrymq_proto::{
    Error, Reason,
    v1::{self, Deletion, ObjectType, request::Verb},
};

use crate::support::*;

fn make(rig: &mut Rig, pattern: &str) -> Result<(Handle, String), Error> {
    let session = rig.connect();
    let destination = Some(v1::Destination {
        queue: "MODEL".into(),
        ..Default::default()
    });
    let open = v1::Open {
        destination,
        output: true,
        dynamic_queue_name: pattern.into(),
        ..Default::default()
    };
    let Outcome::Opened(opened) = rig.call(session, Verb::Open(open))? else {
        panic!()
    };
    Ok((
        Handle {
            session,
            id: opened.handle,
        },
        opened.resolved.unwrap().queue,
    ))
}

fn site(kind: &str) -> Rig {
    let mut rig = Rig::new("A");
    rig.define(
        ObjectType::Qmodel,
        "MODEL",
        &format!("DEFTYPE={kind} MAXDEPTH=7"),
    );
    rig
}

fn close(rig: &mut Rig, handle: Handle, deletion: Deletion) -> Result<Outcome, Error> {
    rig.call(
        handle.session,
        Verb::Close(v1::Close {
            handle: handle.id,
            deletion: deletion.into(),
        }),
    )
}

#[test]
fn names_follow_their_pattern() {
    let mut rig = site("TEMPDYN");
    let (_, name) = make(&mut rig, "").unwrap();
    assert_eq!(
        (&name[..4], name.len(), rig.status(&name).max_depth),
        ("AMQ.", 20, 7)
    );
    assert_eq!(make(&mut rig, "EXACT").unwrap().1, "EXACT");
    assert_eq!(
        reason(make(&mut rig, "EXACT")),
        Reason::OBJECT_ALREADY_EXISTS
    );
    for pattern in ["A*B", "TWO WORDS", &format!("{}*", "X".repeat(33))] {
        assert_eq!(
            reason(make(&mut rig, pattern)),
            Reason::DYNAMIC_Q_NAME_ERROR,
            "{pattern}"
        );
    }
}

#[test]
fn a_temporary_queue_dies_with_its_maker_or_at_a_restart() {
    let mut rig = site("TEMPDYN");
    let (maker, name) = make(&mut rig, "").unwrap();
    let other = rig.open(&name);
    assert_eq!(
        reason(rig.try_put(other, persistent("no"), false)),
        Reason::PERSISTENT_NOT_ALLOWED
    );
    rig.try_put(other, non_persistent("late"), true).unwrap();
    let waiting = rig.send_get(
        other,
        v1::Get {
            wait_ms: -1,
            ..Default::default()
        },
    );
    rig.close(maker);
    assert_eq!(reason(rig.got(other, waiting).unwrap()), Reason::Q_DELETED);
    assert_eq!(
        reason(rig.try_put(other, non_persistent("no"), false)),
        Reason::Q_DELETED
    );
    rig.commit(other.session).unwrap();

    let (_, name) = make(&mut rig, "").unwrap();
    rig.crash();
    assert_eq!(reason(rig.open_output(&name)), Reason::UNKNOWN_OBJECT_NAME);
}

#[test]
fn a_permanent_queue_lasts_until_a_close_deletes_it() {
    let mut rig = site("PERMDYN");
    let (maker, name) = make(&mut rig, "").unwrap();
    rig.put(maker, persistent("kept"));
    rig.crash();
    let handle = rig.open(&name);
    assert_eq!(
        reason(close(&mut rig, handle, Deletion::IfEmpty)),
        Reason::Q_NOT_EMPTY
    );
    rig.try_put(handle, persistent("open"), true).unwrap();
    assert_eq!(
        reason(close(&mut rig, handle, Deletion::Purge)),
        Reason::Q_NOT_EMPTY
    );
    rig.back_out(handle.session);
    close(&mut rig, handle, Deletion::Purge).unwrap();
    rig.crash();
    assert_eq!(
        (reason(rig.open_output(&name)), rig.store.message_count()),
        (Reason::UNKNOWN_OBJECT_NAME, 0)
    );

    let ordinary = rig.open("SYSTEM.DEAD.LETTER.QUEUE");
    assert_eq!(
        reason(close(&mut rig, ordinary, Deletion::Purge)),
        Reason::OPTION_NOT_VALID_FOR_TYPE
    );
}

#[test]
fn a_report_reaches_a_temporary_queue_unless_it_may_be_the_last_copy() {
    const ARRIVAL_AND_EXPIRY_WITH_FULL_DATA: u32 = 0xE0_0100;
    let mut rig = site("TEMPDYN");
    rig.define(ObjectType::Qlocal, "Q", "");
    let ((_, name), queue) = (make(&mut rig, "").unwrap(), rig.open("Q"));
    let lifetime = std::time::Duration::from_secs(1);
    rig.put(
        queue,
        with(persistent("pay"), |descriptor| {
            (descriptor.report, descriptor.reply_to) =
                (ARRIVAL_AND_EXPIRY_WITH_FULL_DATA, name.parse().ok());
            descriptor.expiry = Some(lifetime);
        }),
    );
    rig.pass(lifetime);
    assert_eq!(rig.bodies(&name), [""]);
    rig.crash();
    assert_eq!(
        rig.dead_letters(),
        [(2048, format!("{name}@A"), "pay".into())]
    );
}

#[test]
fn an_open_that_fails_leaves_no_queue() {
    for kind in ["TEMPDYN", "PERMDYN"] {
        let mut rig = site(kind);
        let session = rig.connect();
        let open = v1::Open {
            destination: Some(v1::Destination {
                queue: "MODEL".into(),
                ..Default::default()
            }),
            output: true,
            bind: 99,
            dynamic_queue_name: "EXACT".into(),
            ..Default::default()
        };
        assert_eq!(
            reason(rig.call(session, Verb::Open(open))),
            Reason::OPTIONS_ERROR
        );
        assert_eq!(make(&mut rig, "EXACT").unwrap().1, "EXACT");
    }
}
