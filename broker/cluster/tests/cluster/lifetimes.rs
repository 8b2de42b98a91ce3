//! Renewal and expiry.

use std::time::Duration;

use ferrymq_cluster::*;

use crate::world::*;

#[test]
fn a_silent_member_goes_at_90_days_and_returns_when_it_reconnects() {
    let (mut world, a, b) = World::shop();
    world.down.insert(a);
    for _ in 0..8 {
        world.pass(DAY * 11);
        assert_eq!(owners(world.look_up(b, "ORDERS")), ["A"]);
    }
    world.pass(DAY * 3);
    assert_eq!(world.look_up(b, "ORDERS"), Answer::Unknown);
    assert_eq!(world.members(R1), ["B", "R1", "R2"]);
    world.down.clear();
    assert_eq!(world.find(b, "ORDERS"), ["A"]);
}

#[test]
fn used_subscriptions_last_and_unused_ones_lapse() {
    let (mut world, a, b) = World::shop();
    for _ in 0..10 {
        world.pass(DAY * 20);
        assert_eq!(owners(world.look_up(b, "ORDERS")), ["A"]);
        world.restart(b);
    }
    world.pass(DAY * 55);
    assert_eq!(world.members(b), ["B", "R1", "R2"]);
    let traffic = world.nodes[b].traffic;
    world.configure(a, |c| c.objects[0].attributes.rank = 1);
    world.settle();
    assert_eq!(world.nodes[b].traffic, traffic);
    assert_eq!(world.look_up(b, "ORDERS"), Answer::Pending);
}

#[test]
fn what_was_learned_outlasts_the_repositories_and_expired_messages_are_made_good() {
    let (mut world, a, b) = World::shop();
    world.down.extend([R1, R2]);
    world.configure(a, |c| c.objects.clear());
    for _ in 0..4 {
        world.pass(DAY * 15);
        world.restart(b);
        assert_eq!(owners(world.look_up(b, "ORDERS")), ["A"]);
    }
    world.down.clear();
    assert!(world.find(b, "ORDERS").is_empty());
}

#[test]
fn an_idle_member_checks_in_less_and_less_often_down_to_daily() {
    let (mut world, ..) = World::shop();
    let mut hellos_in_a_day = || {
        let before = world.messages;
        for _ in 0..24 * 60 {
            world.pass(Duration::from_mins(1));
        }
        // Each is answered, and the four members have six sessions between them.
        (world.messages - before) / (2 * 6)
    };
    assert_eq!([(); 4].map(|()| hellos_in_a_day()), [8, 1, 1, 1]);
}
