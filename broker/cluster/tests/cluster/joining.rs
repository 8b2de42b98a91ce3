//! Joining, looking up and leaving.

use ferrymq_cluster::*;

use crate::world::*;

#[test]
fn a_look_up_waits_for_an_answer_and_is_then_told_of_changes() {
    let (mut world, a, b) = World::shop();
    assert_eq!(world.look_up(b, "NEW"), Answer::Pending);
    world.settle();
    assert_eq!(world.look_up(b, "NEW"), Answer::Unknown);
    assert_eq!(world.look_up(R1, "OTHER"), Answer::Unknown);

    let generation = world.nodes[b].repository.generation();
    world.advertise(a, "NEW");
    world.settle();
    assert!(world.nodes[b].repository.generation() > generation);
    assert_eq!(owners(world.look_up(b, "NEW")), ["A"]);
    let destination = world.nodes[b].repository.channel(&named("SHOP.A")).unwrap();
    assert_eq!(destination.member, world.nodes[a].identity);
    assert_eq!(
        *destination.receiver,
        world.nodes[a].configuration.receivers[0].receiver
    );

    world.configure(a, |c| c.objects.truncate(1));
    world.settle();
    assert_eq!(world.look_up(b, "NEW"), Answer::Unknown);
}

#[test]
fn known_answers_and_unchanged_definitions_cost_no_writes_or_messages() {
    let (mut world, a, b) = World::shop();
    let cost = |world: &World| {
        (
            world.messages,
            world.nodes.iter().map(|n| n.writes).sum::<usize>(),
        )
    };
    let before = cost(&world);
    for node in [R1, a, b] {
        world.restart(node);
    }
    for _ in 0..3 {
        assert_eq!(owners(world.look_up(b, "ORDERS")), ["A"]);
    }
    assert_eq!(cost(&world), before);
}

#[test]
fn ten_thousand_queues_go_in_batches_and_one_change_goes_alone() {
    let (mut world, a, _) = World::shop();
    world.down.insert(R2);
    let before = world.messages;
    world.configure(a, |c| {
        c.objects
            .extend((0..10_000).map(|n| queue_in(&format!("Q{n:040}"), "SHOP")))
    });
    assert!((4..20).contains(&(world.messages - before)));
    world.settle();
    world.recreate(R2);
    world.take_messages(a);
    world.down.clear();
    world.cuts.insert((a, R2));
    world.settle();
    assert_eq!(world.nodes[R2].repository.queues().len(), 10_001);

    let before = (world.bytes, world.nodes[a].writes);
    world.configure(a, |c| c.objects[5].attributes.put_enabled = false);
    assert!(world.bytes - before.0 < 1000);
    assert_eq!(world.nodes[a].writes - before.1, 2);
}

#[test]
fn members_may_join_before_the_repositories_meet() {
    let mut world = World::with_repositories(2);
    world.cuts.extend([(R1, R2), (R2, R1)]);
    let (a, b) = (world.join("A", R1), world.join("B", R2));
    world.advertise(a, "ORDERS");
    assert!(world.find(b, "ORDERS").is_empty());
    world.cuts.clear();
    assert_eq!(world.find(b, "ORDERS"), ["A"]);

    // Each has learned the other repository, and publishes there too.
    world.down.insert(R1);
    world.advertise(a, "LATER");
    assert_eq!(world.find(b, "LATER"), ["A"]);
}

#[test]
fn definitions_may_come_in_any_order() {
    for order in [
        [0, 1, 2, 3],
        [3, 2, 1, 0],
        [1, 0, 3, 2],
        [0, 1, 3, 2],
        [2, 1, 0, 3],
    ] {
        let mut world = World::new(3);
        let (r, a) = (world.add("R"), world.add("A"));
        world.advertise(a, "ORDERS");
        for step in order {
            match step {
                0 => world.listen(a, "SHOP"),
                1 => world.point(a, r, "SHOP"),
                2 => world.listen(r, "SHOP"),
                _ => world.configure(r, |c| c.repository_for.push(shop())),
            }
            world.settle();
        }
        assert_eq!(world.find(r, "ORDERS"), ["A"], "{order:?}");
        assert_eq!(world.contact(a), Contact::Answered);
    }
}

#[test]
fn a_sender_to_a_plain_member_says_why_it_was_refused() {
    let (mut world, a, _) = World::shop();
    let outsider = world.add("OUTSIDER");
    for (name, target) in [("C", a), ("D", outsider)] {
        let node = world.join(name, target);
        assert_eq!(world.contact(node), Contact::Waiting);
        assert_eq!(world.find(node, "ORDERS"), ["pending"]);
        assert!(
            matches!(world.contact(node), Contact::Refused(why) if why.contains("is not a full repository of cluster SHOP"))
        );
    }
}

#[test]
fn a_repository_may_step_down_and_another_step_up() {
    let (mut world, a, b) = World::shop();
    world.configure(R2, |c| c.repository_for.clear());
    world.advertise(a, "SECOND");
    assert_eq!(world.find(b, "SECOND"), ["A"]);
    assert_eq!(world.find(R2, "SECOND"), ["A"]);

    world.configure(a, |c| c.repository_for.push(shop()));
    world.point(R1, a, "SHOP");
    world.settle();
    assert_eq!(world.members(a), ["A", "B", "R1", "R2"]);
    world.down.insert(R1);
    world.advertise(R2, "THIRD");
    assert_eq!(world.find(b, "THIRD"), ["R2"]);
}

#[test]
fn records_stay_in_their_cluster_and_a_gateway_sees_both() {
    let (mut world, gateway, b) = World::shop();
    let bank = world.add("BANK");
    world.listen(bank, "PAY");
    world.configure(bank, |c| {
        c.repository_for.push(named("PAY"));
        c.objects.push(queue_in("ORDERS", "PAY"));
    });
    world.listen(gateway, "PAY");
    world.point(gateway, bank, "PAY");
    assert_eq!(world.find(gateway, "ORDERS"), ["BANK", "A"]);
    assert_eq!(world.find(b, "ORDERS"), ["A"]);
    assert_eq!(world.members(bank), ["A", "BANK"]);
    assert_eq!(world.nodes[bank].repository.channel(&named("SHOP.A")), None);
    assert_eq!(world.find_member(b, "BANK"), Answer::Unknown);

    let mut alias = queue_in("BANK", "SHOP");
    alias.attributes.kind = ObjectKind::QueueManagerAlias;
    world.configure(gateway, |c| c.objects.push(alias));
    assert_eq!(owners(world.find_member(b, "BANK")), ["A"]);
    assert!(world.find(b, "BANK").is_empty());
}

#[test]
fn a_greeting_opens_the_way_back_with_the_repositories_down() {
    let (mut world, a, b) = World::shop();
    world.down.extend([R1, R2]);
    assert_eq!(world.nodes[a].repository.key_of(&named("B")), []);
    let before = world.messages;
    for _ in 0..2 {
        world.call(b, |r, now| r.greet(&named("SHOP.A"), now));
        world.restart(b);
    }
    assert_eq!(world.messages - before, 1);
    assert_eq!(owners(world.find_member(a, "B")), ["B"]);
    let key = MemberKey {
        key: world.nodes[b].identity.key,
        clusters: vec![shop()],
    };
    assert_eq!(world.nodes[a].repository.key_of(&named("B")), [key]);
}

#[test]
fn a_member_that_leaves_says_farewell_and_may_come_back() {
    let (mut world, a, b) = World::shop();
    let definitions = world.nodes[a].configuration.clone();
    world.configure(a, |c| *c = Configuration::default());
    world.restart(a);
    world.cuts.insert((a, R1));
    assert!(world.find(b, "ORDERS").is_empty());
    assert_eq!(world.members(R1), ["B", "R1", "R2"]);
    world.cuts.clear();
    world.pass(DAY * 31);
    assert_eq!(world.nodes[a].store.len(), 0);

    world.configure(a, |c| *c = definitions);
    world.restart(a);
    assert_eq!(world.find(b, "ORDERS"), ["A"]);
}
