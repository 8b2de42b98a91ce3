//! Names resolve to the queue that takes the message.

use ferrymq_proto::{
    Reason,
    v1::{self, ObjectType},
};

use crate::support::*;

fn site() -> Rig {
    let mut rig = Rig::with_queue("");
    rig.define(ObjectType::Qlocal, "B", "USAGE=XMITQ");
    rig.define(ObjectType::Qlocal, "HUB", "USAGE=XMITQ");
    for (name, attributes) in [
        ("ORDERS", "RNAME=IN RQMNAME=B"),
        ("VIA.HUB", "RNAME=IN RQMNAME=C XMITQ=HUB"),
        ("ALIAS.OF.B", "RQMNAME=B"),
        ("ALIAS.OF.A", "RQMNAME=A"),
        ("NO.ROUTE", "RNAME=IN RQMNAME=C"),
        ("NO.XMITQ", "RNAME=IN RQMNAME=C XMITQ=ABSENT"),
        ("BAD.USAGE", "RNAME=IN RQMNAME=C XMITQ=Q"),
        ("BAD.TYPE", "RNAME=IN RQMNAME=C XMITQ=ORDERS"),
    ] {
        rig.define(ObjectType::Qremote, name, attributes);
    }
    rig
}

/// Puts one message, and says where it waits and where it is bound.
fn route_of(rig: &mut Rig, name: &str) -> (&'static str, Option<String>) {
    let handle = rig.open_output(name).unwrap();
    rig.put(handle, persistent("probe"));
    let queue = ["Q", "B", "HUB"]
        .into_iter()
        .find(|queue| rig.depth(queue) == 1)
        .unwrap();
    let reader = rig.open(queue);
    let message = rig.get(reader, v1::Get::default()).unwrap();
    (
        queue,
        message
            .transit
            .as_ref()
            .map(|transit| transit.targets[0].destination.to_string()),
    )
}

#[test]
fn each_kind_of_name_finds_its_queue() {
    let mut rig = site();
    for (name, queue, destination) in [
        ("Q", "Q", None),
        ("Q@A", "Q", None),
        ("Q@ALIAS.OF.A", "Q", None),
        ("ORDERS", "B", Some("IN@B")),
        ("ANY@B", "B", Some("ANY@B")),
        ("ANY@ALIAS.OF.B", "B", Some("ANY@B")),
        ("VIA.HUB", "HUB", Some("IN@C")),
    ] {
        assert_eq!(
            route_of(&mut rig, name),
            (queue, destination.map(String::from)),
            "{name}"
        );
    }
    rig.alter(ObjectType::Qmgr, "", "DEFXMITQ=HUB", false)
        .unwrap();
    assert_eq!(route_of(&mut rig, "NO.ROUTE"), ("HUB", Some("IN@C".into())));
}

#[test]
fn a_broken_route_is_refused_with_its_reason() {
    let mut rig = site();
    for (name, expected) in [
        ("ABSENT", Reason::UNKNOWN_OBJECT_NAME),
        ("Q@C", Reason::UNKNOWN_REMOTE_Q_MGR),
        ("Q@ORDERS", Reason::UNKNOWN_REMOTE_Q_MGR),
        ("ALIAS.OF.B", Reason::REMOTE_Q_NAME_ERROR),
        ("NO.ROUTE", Reason::UNKNOWN_REMOTE_Q_MGR),
        ("NO.XMITQ", Reason::UNKNOWN_XMIT_Q),
        ("BAD.USAGE", Reason::XMIT_Q_USAGE_ERROR),
        ("BAD.TYPE", Reason::XMIT_Q_TYPE_ERROR),
    ] {
        assert_eq!(reason(rig.open_output(name)), expected, "{name}");
    }
    let direct = rig.open_output("B").unwrap();
    assert_eq!(
        reason(rig.try_put(direct, persistent("nowhere"), false)),
        Reason::XMIT_Q_USAGE_ERROR
    );
    let browse = v1::Open {
        browse: true,
        ..Default::default()
    };
    assert_eq!(
        reason(rig.try_open(direct.session, "ORDERS", browse)),
        Reason::OPTION_NOT_VALID_FOR_TYPE
    );
}

#[test]
fn rerouting_an_open_definition_needs_force_and_ends_its_handles() {
    let mut rig = site();
    let handle = rig.open_output("ORDERS").unwrap();
    rig.alter(ObjectType::Qremote, "ORDERS", "PUT=DISABLED", false)
        .unwrap();
    assert_eq!(
        reason(rig.try_put(handle, persistent("no"), false)),
        Reason::PUT_INHIBITED
    );
    assert_eq!(
        reason(rig.alter(ObjectType::Qremote, "ORDERS", "RNAME=OTHER", false)),
        Reason::OBJECT_OPEN
    );
    rig.alter(
        ObjectType::Qremote,
        "ORDERS",
        "RNAME=OTHER PUT=ENABLED",
        true,
    )
    .unwrap();
    assert_eq!(
        reason(rig.try_put(handle, persistent("no"), false)),
        Reason::OBJECT_CHANGED
    );
}
