//! Records are versioned by their owners, so the order in which they arrive does not matter.

use ferrymq_cluster::*;

use crate::world::*;

type Message = (Sender, Vec<u8>);

/// Every order of the numbers below `count`.
fn orders(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |shorter, next| {
        let insertions = |order: Vec<usize>| {
            (0..=order.len()).map(move |at| [&order[..at], &[next], &order[at..]].concat())
        };
        shorter.into_iter().flat_map(insertions).collect()
    })
}

/// Five changes to A, over three epochs.
const CHANGES: [fn(&mut World, usize); 5] = [
    |world, a| world.advertise(a, "GONE"),
    |world, a| {
        world.configure(a, |c| _ = c.objects.pop());
        world.refresh(a, false);
    },
    |world, a| {
        world.configure(a, |c| c.objects[0].attributes.rank = 1);
        world.refresh(a, false);
    },
    |world, a| world.configure(a, |c| c.objects[0].attributes.rank = 2),
    |world, a| world.call(a, |r, now| r.suspend(&shop(), now)).unwrap(),
];

/// Removes the node's messages, and gives the last that was for that channel.
fn last_message(world: &mut World, node: usize, channel: &str) -> Vec<u8> {
    let mut messages = world.take_messages(node).into_iter();
    messages
        .rfind(|(name, _)| name.as_str() == channel)
        .unwrap()
        .1
}

fn assert_any_order_will_do(world: &mut World, node: usize, messages: &[Message]) {
    let before = world.nodes[node].store.clone();
    for order in orders(messages.len()) {
        world.nodes[node].store.clone_from(&before);
        world.restart(node);
        // The first comes twice.
        for &index in order.iter().chain(&order[..1]) {
            let (from, body) = &messages[index];
            world.receive(node, from, body).unwrap();
        }
        let queues = world.nodes[node].repository.queues();
        let found: Vec<_> = (queues.iter())
            .map(|q| (q.name.as_str(), q.attributes.rank, q.owner.suspended))
            .collect();
        assert_eq!(found, [("ORDERS", 2, true)], "{order:?}");
    }
}

#[test]
fn a_members_changes_may_reach_a_repository_in_any_order() {
    let (mut world, a, _) = World::shop();
    let messages = CHANGES.map(|change| {
        change(&mut world, a);
        (
            world.nodes[a].identity.clone(),
            last_message(&mut world, a, "SHOP.R2"),
        )
    });
    assert_any_order_will_do(&mut world, R2, &messages);
}

#[test]
fn a_repositorys_reports_may_reach_a_subscriber_in_any_order() {
    let (mut world, a, b) = World::shop();
    assert!(world.find(b, "GONE").is_empty());
    let (member, repository) = (
        world.nodes[a].identity.clone(),
        world.nodes[R2].identity.clone(),
    );
    let messages = CHANGES.map(|change| {
        change(&mut world, a);
        let request = last_message(&mut world, a, "SHOP.R2");
        world.receive(R2, &member, &request).unwrap();
        (repository.clone(), last_message(&mut world, R2, "SHOP.B"))
    });
    assert_any_order_will_do(&mut world, b, &messages);
}
