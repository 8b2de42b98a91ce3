//! Recreated and restored members.

use ferrymq_cluster::{limits::*, *};

use crate::world::*;

fn recreate_with_only(world: &mut World, node: usize, queue: &str) {
    world.nodes[node].configuration.objects = vec![queue_in(queue, "SHOP")];
    world.nodes[node].clock_behind += DAY * 400;
    world.recreate(node);
}

#[test]
fn a_recreated_member_replaces_its_old_self_at_a_new_address_with_a_slow_clock() {
    let (mut world, a, b) = World::shop();
    world.move_house(a);
    recreate_with_only(&mut world, a, "NEW");
    for node in [b, R1, R2] {
        assert_eq!(world.find(node, "NEW"), ["A"]);
        assert!(world.find(node, "ORDERS").is_empty());
        let destination = world.nodes[node].repository.channel(&named("SHOP.A"));
        assert_eq!(destination.unwrap().member, world.nodes[a].identity);
    }
}

#[test]
fn late_messages_do_not_bring_the_old_self_back() {
    let (mut world, a, b) = World::shop();
    let old = world.nodes[a].identity.clone();
    world.advertise(a, "LATE");
    world.refresh(a, false);
    let late = world.take_messages(a);
    recreate_with_only(&mut world, a, "NEW");
    assert_eq!(world.find(b, "NEW"), ["A"]);
    for (_, body) in late {
        for node in [R1, R2, b] {
            _ = world.receive(node, &old, &body);
            assert_eq!(owners(world.look_up(node, "NEW")), ["A"]);
        }
    }
    assert!(world.find(b, "LATE").is_empty());
    assert_eq!(world.find(b, "NEW"), ["A"]);
}

#[test]
fn a_restored_member_wins_though_its_versions_went_back_twice() {
    let (mut world, a, b) = World::shop();
    let backup = world.nodes[a].store.clone();
    for queue in ["FIRST", "SECOND"] {
        for _ in 0..3 {
            world.refresh(a, false);
        }
        world.advertise(a, "LOST");
        assert_eq!(world.find(b, "LOST"), ["A"]);
        world.nodes[a].configuration.objects = vec![queue_in(queue, "SHOP")];
        world.nodes[a].clock_behind += DAY;
        world.restore(a, backup.clone());
        assert_eq!(world.find(b, queue), ["A"]);
        assert!(world.find(b, "LOST").is_empty());
    }
}

#[test]
fn a_restored_subscriber_learns_what_it_missed() {
    let (mut world, a, b) = World::shop();
    let backup = world.nodes[b].store.clone();
    recreate_with_only(&mut world, a, "NEW");
    world.settle();
    world.restore(b, backup);
    assert!(world.find(b, "ORDERS").is_empty());
}

#[test]
fn a_recreated_repository_gets_its_records_and_subscribers_back() {
    let (mut world, a, b) = World::shop();
    assert!(world.find(b, "NEW").is_empty());
    recreate_with_only(&mut world, R1, "OWN");
    world.settle();
    world.down.insert(R2);
    world.advertise(a, "NEW");
    world.settle();
    assert_eq!(owners(world.look_up(b, "NEW")), ["A"]);
}

#[test]
fn a_sole_repository_may_be_recreated_with_a_slow_clock() {
    let mut world = World::new(4);
    let r = world.add("R");
    world.listen(r, "SHOP");
    world.configure(r, |c| c.repository_for.push(shop()));
    let (a, b) = (world.join("A", r), world.join("B", r));
    world.advertise(a, "ORDERS");
    world.settle();
    recreate_with_only(&mut world, r, "OWN");
    assert_eq!(world.find(a, "OWN"), ["R"]);
    assert_eq!(world.find(b, "ORDERS"), ["A"]);
}

#[test]
fn two_live_namesakes_fall_quiet() {
    for seed in 0..30 {
        let mut world = World::with_repositories(seed);
        let twins = [world.join("A", R1), world.join("A", R2)];
        world.advertise(twins[0], "ONE");
        world.advertise(twins[1], "TWO");
        world.settle();
        for _ in 0..5 {
            world.pass(BID_WINDOW);
        }
        assert!(world.messages < 1000, "seed {seed}: {}", world.messages);
        let queues = world.nodes[R1].repository.queues();
        assert_eq!(queues.len(), 1);
        assert_eq!(queues, world.nodes[R2].repository.queues());

        world.down.insert(twins[0]);
        world.refresh(twins[1], false);
        assert_eq!(world.find(R1, "TWO"), ["A"], "seed {seed}");
    }
}

#[test]
fn a_member_outbids_only_so_often() {
    let (mut world, a, _) = World::shop();
    let twin = world.join("A", R1);
    for _ in 0..=MAX_BIDS {
        world.settle();
        world.recreate(twin);
        world.settle();
        world.call(a, |r, now| r.rejoin(now));
    }
    world.settle();
    assert_eq!(world.nodes[a].notices, [Notice::Namesake(shop())]);
    assert!(world.find(R1, "ORDERS").is_empty());
    world.pass(BID_WINDOW);
    assert_eq!(world.find(R1, "ORDERS"), ["A"]);
}

#[test]
fn a_subscriber_gives_up_a_dead_epoch_that_no_repository_remembers() {
    let (mut world, a, b) = World::shop();
    let backups = [R1, R2].map(|node| world.nodes[node].store.clone());
    for _ in 0..2 {
        recreate_with_only(&mut world, a, "DEAD");
        assert_eq!(world.find(b, "DEAD"), ["A"]);
    }
    for (node, backup) in backups.into_iter().enumerate() {
        world.restore(node, backup);
    }
    recreate_with_only(&mut world, a, "NEW");
    assert_eq!(world.find(b, "NEW"), ["A"]);
    assert!(world.find(b, "DEAD").is_empty());
}

#[test]
fn a_repository_that_is_behind_does_not_bring_the_old_self_back() {
    let (mut world, a, b) = World::shop();
    let backup = world.nodes[R2].store.clone();
    for _ in 0..2 {
        recreate_with_only(&mut world, a, "NEW");
        assert_eq!(world.find(b, "NEW"), ["A"]);
    }
    world.down.extend([R1, a]);
    world.restart(b);
    world.restore(R2, backup);
    assert_eq!(world.find(R2, "ORDERS"), ["A"]);
    assert_eq!(world.find(b, "NEW"), ["A"]);
    assert!(world.find(b, "ORDERS").is_empty());
}

#[test]
fn a_member_is_told_at_its_new_address_when_a_dead_epoch_displaces_it() {
    let (mut world, a, b) = World::shop();
    world.cuts.extend([(R1, R2), (R2, R1)]);
    recreate_with_only(&mut world, R1, "OWN");
    world.move_house(a);
    recreate_with_only(&mut world, a, "NEW");
    assert_eq!(world.find(R1, "NEW"), ["A"]);
    world.cuts.clear();
    world.cuts.insert((a, R2));
    assert_eq!(world.find(b, "NEW"), ["A"]);
}

#[test]
fn idle_members_check_in_with_repositories_that_have_lost_everything() {
    for lost in [R1, R2] {
        let (mut world, a, b) = World::shop();
        world.pass(DAY * 5);
        world.down.insert(R1 + R2 - lost);
        world.recreate(lost);
        world.settle();
        assert_eq!(world.members(lost).len(), 1);
        world.pass(DAY);
        world.configure(a, |c| c.objects.clear());
        world.settle();
        assert_eq!(world.members(lost).len(), 3);
        assert_eq!(world.look_up(b, "ORDERS"), Answer::Unknown);
    }
}
