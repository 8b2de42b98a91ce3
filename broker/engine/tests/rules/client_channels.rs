//! Server-connection channels: who is let in, and what ends a client's connection.

use std::time::Duration;

use ferrymq_engine::{Caller, ClientEvent, Input, Outcome, SessionId};
use ferrymq_proto::{
    Error, Reason,
    v1::{self, ChannelState, ObjectType, request::Verb},
};

use crate::support::{Handle, Rig, persistent, reason};

const NEAR: &str = "10.0.0.1";
const FAR: &str = "10.0.0.2";
const LOCAL: &str = "local";
const DEFAULT: &str = "SYSTEM.DEF.SVRCONN";
const SECOND: Duration = Duration::from_secs(1);

fn with_channel(attributes: &str) -> Rig {
    let mut rig = Rig::with_queue("");
    rig.define(
        ObjectType::Channel,
        "APP",
        &format!("CHLTYPE=SVRCONN {attributes}"),
    );
    rig.alter(ObjectType::Qmgr, "A", "CHLAUTH=DISABLED", false)
        .unwrap();
    rig
}

fn hello(channel: &str, application: &str) -> v1::Hello {
    v1::Hello {
        channel: channel.into(),
        application: application.into(),
        ..Default::default()
    }
}

fn greet(rig: &mut Rig, address: &str, hello: v1::Hello) -> Result<SessionId, Error> {
    let session = rig.new_session();
    let caller = Caller::owner("ann", address.parse().ok());
    rig.input(Input::ClientOpened { session, caller });
    rig.call(session, Verb::Hello(hello)).map(|_| session)
}

fn join(rig: &mut Rig, address: &str) -> Result<SessionId, Error> {
    greet(rig, address, hello("APP", "till"))
}

fn open(rig: &mut Rig, address: &str, channel: &str) -> Handle {
    let session = greet(rig, address, hello(channel, "till")).unwrap();
    let open = v1::Open {
        input: v1::Input::Shared.into(),
        output: true,
        ..Default::default()
    };
    rig.try_open(session, "Q", open).unwrap()
}

fn in_unit_of_work(rig: &mut Rig, body: &str) -> SessionId {
    let handle = open(rig, NEAR, "APP");
    rig.try_put(handle, persistent(body), true).unwrap();
    handle.session
}

fn alter(rig: &mut Rig, channel: &str, attributes: &str) {
    let attributes = format!("CHLTYPE=SVRCONN {attributes}");
    rig.alter(ObjectType::Channel, channel, &attributes, false)
        .unwrap();
}

fn stop(rig: &mut Rig, request: v1::StopChannelRequest) -> Result<(), Error> {
    let request = v1::StopChannelRequest {
        name: "APP".into(),
        ..request
    };
    rig.admin(|engine| engine.stop_channel(&request))
}

fn statuses(rig: &Rig) -> Vec<v1::ChannelStatus> {
    rig.engine
        .channel_statuses(&v1::ListChannelStatusRequest::default())
}

fn was_ended(rig: &Rig, session: SessionId) -> bool {
    matches!(
        rig.heard[&session].back(),
        Some(ClientEvent::Closed(Some(error))) if error.reason() == Reason::CONNECTION_BROKEN
    )
}

#[track_caller]
fn assert_refused(outcome: Result<SessionId, Error>, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.reason(), Reason::CHANNEL_NOT_AVAILABLE);
    for word in words {
        assert!(error.to_string().contains(word), "no {word} in {error}");
    }
}

#[test]
fn a_client_needs_a_channel_of_the_right_type() {
    let mut rig = with_channel("");
    rig.define(ObjectType::Channel, "B.A", "CHLTYPE=RCVR");
    for name in ["app", "no such thing"] {
        assert_eq!(
            reason(greet(&mut rig, NEAR, hello(name, ""))),
            Reason::UNKNOWN_CHANNEL_NAME
        );
    }
    assert_refused(greet(&mut rig, NEAR, hello("B.A", "")), &["SVRCONN"]);
}

#[test]
fn limits_name_whoever_holds_most_and_free_up_as_clients_leave() {
    let mut rig = with_channel("MAXINST=4 MAXINSTC=3");
    let leak = |rig: &mut Rig| greet(rig, NEAR, hello("APP", "leaky"));
    let leaked = [(); 3].map(|()| leak(&mut rig).unwrap());
    let culprit = r#"application "leaky" of user "ann" at 10.0.0.1 holds 3"#;
    assert_refused(leak(&mut rig), &["MAXINSTC(3)", culprit]);
    join(&mut rig, FAR).unwrap();
    assert_refused(join(&mut rig, LOCAL), &["MAXINST(4)", culprit, "of the 4"]);

    for session in leaked {
        rig.input(Input::Closed { session });
    }
    join(&mut rig, FAR).unwrap();
    alter(&mut rig, "APP", "MAXINST=1");
    assert_refused(leak(&mut rig), &["MAXINST(1)", "at 10.0.0.2 holds 2"]);
    assert_eq!(statuses(&rig).len(), 2);
}

#[test]
fn the_lower_of_maxchl_and_actchl_bars_all_but_local_clients() {
    for (limits, named) in [
        ("MAXCHL=2", "MAXCHL(2)"),
        ("MAXCHL=9 ACTCHL=2", "ACTCHL(2)"),
    ] {
        let mut rig = with_channel("");
        rig.alter(ObjectType::Qmgr, "", limits, false).unwrap();
        rig.connect();
        join(&mut rig, LOCAL).unwrap();
        greet(&mut rig, NEAR, hello("", "")).unwrap();
        assert_refused(
            join(&mut rig, FAR),
            &[named, "holds 1 of the 2", "ALTER QMGR"],
        );
        rig.connect();
    }
}

#[test]
fn a_named_client_takes_the_place_of_its_stale_connection() {
    let mut rig = with_channel("MAXINST=2 MAXINSTC=1");
    rig.alter(ObjectType::Qmgr, "", "MAXCHL=2", false).unwrap();
    let named = v1::Hello {
        client_name: "one".into(),
        ..hello("APP", "till")
    };
    join(&mut rig, LOCAL).unwrap();
    for address in [NEAR, NEAR, FAR] {
        greet(&mut rig, address, named.clone()).unwrap();
        assert_eq!(statuses(&rig).len(), 2);
    }
    assert_refused(greet(&mut rig, LOCAL, named.clone()), &["MAXINSTC(1)"]);
    alter(&mut rig, "APP", "MAXINST=0");
    assert_refused(greet(&mut rig, FAR, named), &["MAXINST(0)"]);
    assert_eq!(statuses(&rig)[1].connection_name, FAR);
}

#[test]
fn a_channel_limits_the_length_of_puts_only_when_told_to() {
    let mut rig = with_channel("");
    rig.alter(ObjectType::Qmgr, "", "MAXMSGL=9000000", false)
        .unwrap();
    rig.alter(ObjectType::Qlocal, "Q", "MAXMSGL=9000000", false)
        .unwrap();
    let handle = open(&mut rig, NEAR, "");
    rig.put(handle, persistent(&"x".repeat(5 << 20)));

    alter(&mut rig, DEFAULT, "MAXMSGL=4");
    let handle = open(&mut rig, NEAR, "");
    rig.put(handle, persistent("four"));
    assert_eq!(
        reason(rig.try_put(handle, persistent("fiver"), false)),
        Reason::MSG_TOO_BIG_FOR_CHANNEL
    );
    let again = v1::Open {
        destination: Some(v1::Destination {
            queue: "Q".into(),
            ..Default::default()
        }),
        output: true,
        ..Default::default()
    };
    let opened = rig.call(handle.session, Verb::Open(again)).unwrap();
    assert!(matches!(opened, Outcome::Opened(it) if it.max_message_length == 4));
    let local = rig.open("Q");
    rig.put(local, persistent("fiver"));
    assert_eq!(rig.depth("Q"), 3);
}

#[test]
fn discint_ends_only_clients_that_neither_call_nor_wait() {
    let mut rig = with_channel("DISCINT=10");
    let idle = in_unit_of_work(&mut rig, "undone");
    let [busy, waiting, consuming] = [(); 3].map(|()| open(&mut rig, NEAR, "APP"));
    rig.send_get(
        waiting,
        v1::Get {
            wait_ms: 25_000,
            ..Default::default()
        },
    );
    let consume = v1::Consume {
        handle: consuming.id,
        ..Default::default()
    };
    rig.call(consuming.session, Verb::Consume(consume)).unwrap();
    let sessions = [idle, busy.session, waiting.session, consuming.session];
    let mut ended_at = [None; 4];
    for second in 1..=60 {
        rig.pass(SECOND);
        if second == 9 {
            rig.commit(busy.session).unwrap();
        }
        for (at, session) in ended_at.iter_mut().zip(sessions) {
            *at = at.or(was_ended(&rig, session).then_some(second));
        }
    }
    assert_eq!(ended_at, [Some(10), Some(19), Some(35), None]);
    assert_eq!(rig.depth("Q"), 0);
}

#[test]
fn a_stop_lets_units_of_work_finish_for_a_while_and_lasts_until_start() {
    let mut rig = with_channel("");
    let idle = join(&mut rig, NEAR).unwrap();
    let [prompt, tardy] = ["prompt", "tardy"].map(|body| in_unit_of_work(&mut rig, body));
    assert_eq!(
        reason(rig.delete(ObjectType::Channel, "APP", false)),
        Reason::CHANNEL_IN_USE
    );
    stop(&mut rig, Default::default()).unwrap();
    assert!(was_ended(&rig, idle));
    assert_refused(join(&mut rig, NEAR), &["START CHANNEL"]);
    rig.pass(4 * SECOND);
    rig.commit(prompt).unwrap();
    assert!(was_ended(&rig, prompt) && !was_ended(&rig, tardy));
    assert_eq!(statuses(&rig)[0].state(), ChannelState::Stopping);
    rig.pass(SECOND);
    assert!(was_ended(&rig, tardy));
    assert_eq!(rig.bodies("Q"), ["prompt"]);

    rig.crash();
    assert_eq!(statuses(&rig)[0].state(), ChannelState::Stopped);
    assert_refused(join(&mut rig, LOCAL), &["stopped"]);
    let start = v1::StartChannelRequest { name: "APP".into() };
    rig.admin(|engine| engine.start_channel(&start)).unwrap();
    join(&mut rig, NEAR).unwrap();
}

#[test]
fn force_cuts_a_stop_short_and_a_deleted_channel_is_not_remembered_as_stopped() {
    let mut rig = with_channel("");
    let session = in_unit_of_work(&mut rig, "undone");
    for force in [false, true] {
        stop(
            &mut rig,
            v1::StopChannelRequest {
                force,
                ..Default::default()
            },
        )
        .unwrap();
        assert_eq!(was_ended(&rig, session), force);
    }
    assert_eq!(rig.depth("Q"), 0);
    rig.delete(ObjectType::Channel, "APP", false).unwrap();
    rig.define(ObjectType::Channel, "APP", "CHLTYPE=SVRCONN");
    join(&mut rig, NEAR).unwrap();
}

#[test]
fn one_address_can_be_stopped_alone() {
    let mut rig = with_channel("");
    let sessions = [NEAR, FAR, LOCAL].map(|address| join(&mut rig, address).unwrap());
    let only = |address: &str, inactive| v1::StopChannelRequest {
        connection_name: address.into(),
        inactive,
        ..Default::default()
    };
    assert_eq!(
        reason(stop(&mut rig, only(NEAR, false))),
        Reason::ATTR_VALUE_ERROR
    );
    assert_eq!(
        reason(stop(&mut rig, only("host", true))),
        Reason::ATTR_VALUE_ERROR
    );
    assert_eq!(
        reason(stop(&mut rig, only("10.9.9.9", true))),
        Reason::CHANNEL_NOT_ACTIVE
    );
    for address in [NEAR, LOCAL] {
        stop(&mut rig, only(address, true)).unwrap();
    }
    assert_eq!(
        sessions.map(|session| was_ended(&rig, session)),
        [true, false, true]
    );
    join(&mut rig, NEAR).unwrap();
}

#[test]
fn status_has_an_entry_for_each_instance() {
    let mut rig = with_channel("");
    rig.connect();
    join(&mut rig, LOCAL).unwrap();
    let handle = open(&mut rig, FAR, "");
    rig.put(handle, persistent("four"));
    rig.put(handle, persistent("three"));
    rig.get(handle, v1::Get::default()).unwrap();
    let [local, network] = statuses(&rig).try_into().unwrap();
    assert_eq!([local.name, local.connection_name], ["APP", LOCAL]);
    assert_eq!(
        [
            network.name,
            network.channel_type,
            network.connection_name,
            network.application,
            network.user
        ],
        [DEFAULT, "SVRCONN", FAR, "till", "ann"]
    );
    assert_eq!(
        [network.messages, network.bytes_received, network.bytes_sent],
        [3, 9, 4]
    );
    assert_eq!(network.start_time_us, Some(rig.now.wall.as_micros()));
}
