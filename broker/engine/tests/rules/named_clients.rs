//! A named client learns exactly which of its operations took effect.

use ferrymq_engine::{Caller, ClientEvent, Input, Outcome, SessionId};
use ferrymq_proto::{
    Reason,
    v1::{self, request::Verb},
};

use crate::support::*;

fn hello(rig: &mut Rig, user: &str) -> (SessionId, u64) {
    let session = rig.new_session();
    rig.input(Input::ClientOpened {
        session,
        caller: Caller::owner(user, None),
    });
    (
        session,
        rig.send(
            session,
            Verb::Hello(v1::Hello {
                client_name: "till".into(),
                ..Default::default()
            }),
        ),
    )
}

fn last_operation(rig: &mut Rig, (session, request): (SessionId, u64)) -> Option<u64> {
    let Ok(Outcome::Welcome(welcome)) = rig.reply(session, request)? else {
        panic!()
    };
    Some(welcome.last_operation)
}

fn put(rig: &mut Rig, session: SessionId, operation: u64) {
    let once = v1::Open {
        destination: Some(v1::Destination {
            queue: "Q".into(),
            ..Default::default()
        }),
        ..Default::default()
    };
    let put = v1::Put {
        once: Some(Box::new(once)),
        message: Some(persistent(&operation.to_string()).into()),
        ..Default::default()
    };
    let request = v1::Request {
        id: 1000 + operation,
        operation,
        verb: Some(Verb::Put(put)),
        ..Default::default()
    };
    rig.input(Input::Client {
        session,
        requests: vec![request],
    });
}

#[test]
fn the_number_lasts_exactly_as_its_put_does() {
    let mut rig = Rig::with_queue("");
    let (session, _) = hello(&mut rig, "app");
    put(&mut rig, session, 1);
    rig.disk_stalled = true;
    put(&mut rig, session, 2);
    rig.crash();
    let (again, other_user) = (hello(&mut rig, "app"), hello(&mut rig, "other"));
    assert_eq!(
        [again, other_user].map(|hello| last_operation(&mut rig, hello)),
        [Some(1), Some(0)]
    );
    put(&mut rig, again.0, 1);
    assert_eq!(
        reason(rig.reply(again.0, 1001).unwrap()),
        Reason::OPERATION_REPEATED
    );
    assert_eq!(rig.bodies("Q"), ["1"]);
}

#[test]
fn a_new_connection_fences_the_old_and_hears_only_a_durable_number() {
    let mut rig = Rig::with_queue("");
    let (old, _) = hello(&mut rig, "app");
    rig.disk_stalled = true;
    put(&mut rig, old, 1);
    let new = hello(&mut rig, "app");
    put(&mut rig, old, 2);
    assert_eq!(last_operation(&mut rig, new), None);
    rig.unstall();
    assert_eq!(last_operation(&mut rig, new), Some(1));
    assert!(
        matches!(rig.heard[&old].back(), Some(ClientEvent::Closed(Some(error))) if error.reason() == Reason::CLIENT_REPLACED)
    );
    assert_eq!(rig.bodies("Q"), ["1"]);
}

#[test]
fn a_name_can_be_forgotten() {
    let mut rig = Rig::with_queue("");
    let (session, _) = hello(&mut rig, "app");
    put(&mut rig, session, 5);
    rig.call(
        session,
        Verb::Disconnect(v1::Disconnect {
            forget_name: true,
            ..Default::default()
        }),
    )
    .unwrap();
    rig.crash();
    let again = hello(&mut rig, "app");
    assert_eq!(last_operation(&mut rig, again), Some(0));
}
