//! What a member, or a flood of callers, can make another hold.

use ferrymq_cluster::{limits::*, *};
use ferrymq_proto::cluster::v1::{self as wire, Envelope, envelope::Body};
use prost::Message;

use crate::{
    forgery::{envelope_of, record_of},
    world::*,
};

fn subject(name: String) -> wire::Subject {
    wire::Subject {
        space: wire::Space::Queue.into(),
        name,
    }
}

fn request_of(envelope: &mut Envelope) -> &mut wire::Request {
    match &mut envelope.body {
        Some(Body::Request(request)) => request,
        other => panic!("{other:?} is not a request"),
    }
}

/// Callers with names and channels of their own, who all send what `node` would.
fn crowd(
    world: &mut World,
    node: usize,
    envelope: Envelope,
) -> impl Iterator<Item = (Sender, Vec<u8>)> + use<> {
    let identity = world.nodes[node].identity.clone();
    (0..).map(move |n| {
        let mut record = record_of(&envelope);
        record.name = format!("X{n}");
        record.receivers[0].channel = format!("TO.X{n}");
        let sender = Sender {
            name: named(&record.name),
            ..identity.clone()
        };
        let envelope = Envelope {
            member: record.encode_to_vec().into(),
            ..envelope.clone()
        };
        (sender, envelope.encode_to_vec())
    })
}

#[test]
fn an_oversized_record_is_refused_whole() {
    type Swell = fn(&mut wire::MemberRecord, &mut wire::Request);
    let cases: [(Swell, &str); 4] = [
        (
            |member, _| member.receivers[0].connection_name = "x".repeat(MAX_MEMBER_RECORD_BYTES),
            "bytes in a member's record",
        ),
        (
            |member, _| member.receivers = vec![member.receivers[0].clone(); MAX_RECEIVERS + 1],
            "receivers",
        ),
        (
            |member, _| member.peers = vec!["R2".into(); MAX_MANUAL_SENDERS + 1],
            "peers",
        ),
        (
            |_, request| {
                request
                    .objects
                    .push(vec![0; MAX_OBJECT_RECORD_BYTES + 1].into())
            },
            "bytes in an object's record",
        ),
    ];
    let (mut world, a, _) = World::shop();
    let (sender, before) = (
        world.nodes[a].identity.clone(),
        world.nodes[R1].store.clone(),
    );
    for (swell, limit) in cases {
        let mut envelope = envelope_of(&mut world, a);
        let mut member = record_of(&envelope);
        swell(&mut member, request_of(&mut envelope));
        envelope.member = member.encode_to_vec().into();
        let error = world
            .receive(R1, &sender, &envelope.encode_to_vec())
            .unwrap_err();
        assert!(error.cause().contains(limit), "{error}");
        assert_eq!(world.nodes[R1].store, before);
    }
}

#[test]
fn a_member_has_only_so_many_subscriptions() {
    let (mut world, a, b) = World::shop();
    let (sender, mut envelope) = (world.nodes[a].identity.clone(), envelope_of(&mut world, a));
    let before = world.nodes[R1].store.len();
    let refusal = (0..=MAX_SUBSCRIPTIONS).step_by(10_000).find_map(|first| {
        let names = (first..first + 10_000).map(|n| subject(format!("{n:06}")));
        request_of(&mut envelope).subscribe = names.collect();
        world.receive(R1, &sender, &envelope.encode_to_vec()).err()
    });
    assert!(
        refusal
            .unwrap()
            .cause()
            .contains("subscriptions for a member")
    );
    assert!(world.nodes[R1].store.len() - before <= MAX_SUBSCRIPTIONS);
    world.take_messages(R1);
    world.down.insert(R2);
    world.advertise(R1, "STILL");
    assert_eq!(world.find(b, "STILL"), ["R1"]);
}

#[test]
fn a_cluster_has_only_so_many_members() {
    let (mut world, a, _) = World::shop();
    let mut envelope = envelope_of(&mut world, a);
    envelope.body = Some(Body::Greeting(wire::Greeting {}));
    let refusal = crowd(&mut world, a, envelope)
        .take(MAX_MEMBERS)
        .find_map(|(sender, body)| world.receive(R1, &sender, &body).err());
    assert!(refusal.unwrap().cause().contains("members"));
    assert_eq!(world.members(R1).len(), MAX_MEMBERS);
}

#[test]
fn only_so_many_callers_that_were_turned_away_are_remembered() {
    let (mut world, a, _) = World::shop();
    let mut envelope = envelope_of(&mut world, a);
    envelope.cluster = "OTHER".into();
    let before = world.nodes[R1].store.len();
    for (sender, body) in crowd(&mut world, a, envelope).take(MAX_RETURN_ADDRESSES + 50) {
        world.now = world.now.plus(HELLO_RETRY);
        world.receive(R1, &sender, &body).unwrap();
    }
    assert_eq!(world.nodes[R1].store.len() - before, MAX_RETURN_ADDRESSES);
    let leads_back = |world: &World| {
        world.nodes[R1]
            .repository
            .channel(&named("TO.X1000"))
            .is_some()
    };
    assert!(leads_back(&world));
    world.take_messages(R1);
    world.pass(LIFETIME);
    assert!(!leads_back(&world));
}

#[test]
fn a_partial_repository_keeps_no_objects_that_it_did_not_ask_for() {
    let (mut world, a, b) = World::shop();
    world.advertise(a, "UNASKED");
    world.down.insert(R2);
    world.settle();
    let (_, report) = world.take_messages(R1).pop().unwrap();
    assert!(report.windows(7).any(|part| part == b"UNASKED"));
    let mut envelope = Envelope::decode(&report[..]).unwrap();
    envelope.to.clear();
    let (sender, before) = (
        world.nodes[R1].identity.clone(),
        world.nodes[b].store.clone(),
    );
    world
        .receive(b, &sender, &envelope.encode_to_vec())
        .unwrap();
    assert_eq!(world.nodes[b].store, before);
}

#[test]
fn unknown_names_take_bounded_room() {
    let (mut world, _, b) = World::shop();
    let subscriptions = |world: &World| world.nodes[b].repository.clusters()[0].subscriptions;
    let before = subscriptions(&world);
    world.call(b, |repository, now| {
        for n in 0..MAX_UNANSWERED + 50 {
            repository.look_up_queue(&named(&format!("TYPO{n}")), now);
        }
    });
    assert_eq!(subscriptions(&world) - before, MAX_UNANSWERED);
    world.settle();
    assert!(subscriptions(&world) - before <= MAX_UNKNOWN_NAMES);
    assert!(world.nodes[R1].store.len() < MAX_UNKNOWN_NAMES + 50);
    assert_eq!(owners(world.look_up(b, "ORDERS")), ["A"]);
}
