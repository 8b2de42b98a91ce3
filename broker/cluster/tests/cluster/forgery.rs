//! What a member cannot make others believe.

use ferrymq_cluster::*;
use ferrymq_proto::{
    Reason,
    cluster::v1::{self as wire, Envelope, envelope::Body},
};
use prost::Message;
use rand::RngExt;

use crate::world::*;

/// A message as the node would send it, in its current epoch.
pub fn envelope_of(world: &mut World, node: usize) -> Envelope {
    world.configure(node, |c| c.receivers[0].receiver.weight += 1);
    let mut envelope = Envelope::decode(&world.take_messages(node)[0].1[..]).unwrap();
    envelope.to.clear();
    envelope
}

pub fn record_of(envelope: &Envelope) -> wire::MemberRecord {
    Message::decode(envelope.member.clone()).unwrap()
}

/// A report from `forger` that gives `victim` another key.
fn forged_report(world: &mut World, forger: usize, victim: usize) -> Vec<u8> {
    let mut record = record_of(&envelope_of(world, victim));
    record.version += 100;
    record.key = vec![7; 32].into();
    let bundle = wire::Bundle {
        member: Some(wire::Relayed {
            record: record.encode_to_vec().into(),
            age_seconds: 0,
        }),
        ..Default::default()
    };
    let mut envelope = envelope_of(world, forger);
    envelope.body = Some(Body::Report(wire::Report {
        bundles: vec![bundle],
        ..Default::default()
    }));
    envelope.encode_to_vec()
}

#[test]
fn a_record_must_match_whom_the_channel_authenticated() {
    let (mut world, a, b) = World::shop();
    let body = envelope_of(&mut world, a).encode_to_vec();
    let (own, other) = (
        world.nodes[a].identity.clone(),
        world.nodes[b].identity.clone(),
    );
    let senders = [
        Sender {
            name: other.name,
            ..own.clone()
        },
        Sender {
            key: other.key,
            ..own.clone()
        },
        Sender {
            incarnation: other.incarnation,
            ..own.clone()
        },
    ];
    let before = world.nodes[R1].store.clone();
    for sender in senders {
        assert_eq!(
            world.receive(R1, &sender, &body).unwrap_err().reason(),
            Reason::NOT_AUTHORIZED
        );
    }
    let elsewhere = Entitlement::Only([named("PAY")].into());
    assert!(
        world
            .call(R1, |r, now| r.receive(&own, &elsewhere, &body, now))
            .is_err()
    );
    assert_eq!(world.nodes[R1].store, before);

    let here = Entitlement::Only([shop()].into());
    world
        .call(R1, |r, now| r.receive(&own, &here, &body, now))
        .unwrap();
    assert_ne!(world.nodes[R1].store, before);
}

#[test]
fn claiming_to_be_a_repository_gains_nothing_until_a_repository_points_at_the_claimant() {
    let (mut world, a, b) = World::shop();
    let claimant = world.join("CLAIMANT", R1);
    world.configure(claimant, |c| c.repository_for.push(shop()));
    world.settle();
    assert_eq!(world.nodes[claimant].repository.queues(), []);

    let report = forged_report(&mut world, claimant, a);
    let (sender, key) = (
        world.nodes[claimant].identity.clone(),
        world.nodes[a].identity.key,
    );
    let is_fooled =
        |world: &World, node: usize| world.nodes[node].repository.key_of(&named("A"))[0].key != key;
    for node in [R1, R2, b] {
        assert_eq!(
            world.receive(node, &sender, &report).unwrap_err().reason(),
            Reason::NOT_AUTHORIZED
        );
        assert!(!is_fooled(&world, node));
    }

    world.point(R1, claimant, "SHOP");
    world.settle();
    assert_eq!(world.nodes[claimant].repository.queues().len(), 1);
    world.receive(b, &sender, &report).unwrap();
    assert!(is_fooled(&world, b));
}

#[test]
fn a_plain_members_report_of_another_is_ignored() {
    let (mut world, a, b) = World::shop();
    let forger = world.join("FORGER", R1);
    world.settle();
    let report = forged_report(&mut world, forger, a);
    let sender = world.nodes[forger].identity.clone();
    for node in [R1, b] {
        world.receive(node, &sender, &report).unwrap();
        let keys = world.nodes[node].repository.key_of(&named("A"));
        assert_eq!(keys[0].key, world.nodes[a].identity.key);
    }
}

#[test]
fn a_plain_member_cannot_make_another_start_an_epoch() {
    let (mut world, a, b) = World::shop();
    for victim in [a, R2] {
        let yours = record_of(&envelope_of(&mut world, victim)).epoch;
        let mut envelope = envelope_of(&mut world, b);
        let held = yours.map(|epoch| wire::Epoch {
            succession: u64::MAX,
            ..epoch
        });
        envelope.body = Some(Body::Outdated(wire::Outdated { yours, held }));
        world
            .receive(
                victim,
                &world.nodes[b].identity.clone(),
                &envelope.encode_to_vec(),
            )
            .unwrap();
        assert_eq!(record_of(&envelope_of(&mut world, victim)).epoch, yours);
    }
}

#[test]
fn a_member_cannot_take_anothers_channel_name() {
    let (mut world, a, b) = World::shop();
    let thief = world.join("0THIEF", R1);
    assert_eq!(owners(world.find_member(thief, "B")), ["B"]);
    world.configure(thief, |c| {
        let mut stolen = c.receivers[0].clone();
        stolen.receiver.channel = named("SHOP.A");
        c.receivers.push(stolen);
    });
    world.call(thief, |r, now| r.greet(&named("SHOP.B"), now));
    world.settle();
    assert!(matches!(world.contact(thief), Contact::Refused(why) if why.contains("same name")));
    assert!(world.members(b).contains(&"0THIEF".to_owned()));
    for node in [R1, R2, b] {
        let destination = world.nodes[node].repository.channel(&named("SHOP.A"));
        assert_eq!(destination.unwrap().member, world.nodes[a].identity);
    }
}

#[test]
fn damaged_messages_never_panic_or_spoil_the_store() {
    let (mut world, a, b) = World::shop();
    world.refresh(b, false);
    let samples = [
        (b, R1, world.take_messages(b).remove(0).1),
        (R1, b, forged_report(&mut world, R1, a)),
    ];
    let mut refused = 0;
    for (from, to, sample) in samples {
        let sender = world.nodes[from].identity.clone();
        for _ in 0..2000 {
            let mut body = sample.clone();
            body[world.random.random_range(0..sample.len())] = world.random.random();
            refused += usize::from(world.receive(to, &sender, &body).is_err());
        }
        assert!(
            world
                .receive(to, &sender, &vec![0; limits::MAX_MESSAGE_BYTES + 1])
                .is_err()
        );
        let members = world.nodes[to].repository.members();
        world.restart(to);
        assert_eq!(world.nodes[to].repository.members(), members);
    }
    assert!(refused > 1000);
}

#[test]
fn fields_of_a_later_version_survive_a_repository() {
    let (mut world, a, b) = World::shop();
    let mut envelope = envelope_of(&mut world, a);
    let later_field = b"\xfa\x01\x05later";
    envelope.member = [&envelope.member[..], later_field].concat().into();
    world
        .receive(
            R1,
            &world.nodes[a].identity.clone(),
            &envelope.encode_to_vec(),
        )
        .unwrap();
    world.settle();
    let mut values = world.nodes[b].store.values();
    assert!(values.any(|value| {
        value
            .windows(later_field.len())
            .any(|part| part == later_field)
    }));
}
