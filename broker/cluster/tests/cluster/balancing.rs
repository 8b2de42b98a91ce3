//! The workload algorithm.

use ferrymq_cluster::*;
use ferrymq_proto::Reason;

use crate::world::*;

fn three() -> [Candidate; 3] {
    ["A", "B", "C"].map(|name| Candidate {
        queue_manager: named(name),
        channel: named(&format!("TO.{name}")),
        local: false,
        put_enabled: true,
        suspended: false,
        availability: Availability::Available,
        channel_rank: 0,
        queue_rank: 0,
        channel_priority: 0,
        queue_priority: 0,
        network_priority: 0,
        weight: 50,
    })
}

fn split(
    balancer: &mut Balancer,
    candidates: &[Candidate; 3],
    options: ChoiceOptions,
    count: usize,
) -> [usize; 3] {
    let mut counts = [0; 3];
    for _ in 0..count {
        counts[balancer.choose("Q", candidates, options).unwrap()] += 1;
    }
    counts
}

fn split_of_six(options: ChoiceOptions, change: impl FnOnce(&mut [Candidate; 3])) -> [usize; 3] {
    let mut candidates = three();
    change(&mut candidates);
    split(&mut Balancer::default(), &candidates, options, 6)
}

#[test]
fn the_filters_apply_in_order() {
    use Availability::*;
    let six = |change: fn(&mut [Candidate; 3])| split_of_six(ChoiceOptions::default(), change);
    assert_eq!(six(|_| {}), [2, 2, 2]);
    assert_eq!(
        six(|[a, b, _]| (a.channel_rank, a.availability, b.queue_rank) = (1, Stopped, 9)),
        [6, 0, 0]
    );
    assert_eq!(six(|[_, b, _]| b.queue_rank = 1), [0, 6, 0]);
    assert_eq!(six(|[a, _, _]| a.put_enabled = false), [0, 3, 3]);
    assert_eq!(
        six(|[a, b, c]| (a.suspended, b.availability, c.availability) = (true, Retrying, Stopped)),
        [0, 6, 0]
    );
    assert_eq!(
        six(|all| all.iter_mut().for_each(|c| c.suspended = true)),
        [2, 2, 2]
    );
    assert_eq!(
        six(|[a, b, _]| (a.channel_priority, b.queue_priority) = (1, 9)),
        [6, 0, 0]
    );
    assert_eq!(
        six(|[a, b, _]| (a.channel_priority, a.availability, b.queue_priority) = (1, Retrying, 1)),
        [0, 6, 0]
    );
    assert_eq!(
        six(|[a, b, _]| (b.queue_manager, b.network_priority) = (a.queue_manager.clone(), 1)),
        [0, 3, 3]
    );
    // NETPRTY chooses among the ways to one member, not among members.
    assert_eq!(six(|[a, _, _]| a.network_priority = 9), [2, 2, 2]);
    assert_eq!(
        six(
            |[a, b, _]| (b.queue_manager, b.network_priority, b.availability) =
                (a.queue_manager.clone(), 1, Retrying)
        ),
        [3, 0, 3]
    );
    assert_eq!(six(|[a, b, _]| *b = a.clone()), [3, 0, 3]);
}

#[test]
fn options_prefer_the_local_instance_or_recent_channels() {
    let mut options = ChoiceOptions::default();
    assert_eq!(split_of_six(options, |[_, b, _]| b.local = true), [2, 2, 2]);
    options.prefer_local = true;
    assert_eq!(split_of_six(options, |[_, b, _]| b.local = true), [0, 6, 0]);
    assert_eq!(
        split_of_six(options, |[_, b, _]| (b.local, b.put_enabled) =
            (true, false)),
        [3, 0, 3]
    );

    assert_eq!(
        split_of_six(options, |[a, b, _]| (a.queue_rank, b.local) = (1, true)),
        [6, 0, 0]
    );
    assert_eq!(
        split_of_six(options, |[_, b, _]| (b.local, b.suspended) = (true, true)),
        [0, 6, 0]
    );

    let mut balancer = Balancer::default();
    balancer.choose("OTHER", &three()[2..], options).unwrap();
    options.most_recent_channels = Some(2);
    assert_eq!(split(&mut balancer, &three(), options, 6), [3, 0, 3]);
}

#[test]
fn having_nowhere_to_put_is_an_error() {
    let mut candidates = three();
    candidates.iter_mut().for_each(|c| c.put_enabled = false);
    let reason = |candidates| {
        Balancer::default()
            .choose("Q", candidates, ChoiceOptions::default())
            .unwrap_err()
            .reason()
    };
    assert_eq!(reason(&candidates), Reason::CLUSTER_PUT_INHIBITED);
    assert_eq!(reason(&[]), Reason::CLUSTER_RESOLUTION_ERROR);
}

#[test]
fn weights_hold_whatever_other_queues_do() {
    let (mut balancer, mut candidates, options) =
        (Balancer::default(), three(), ChoiceOptions::default());
    for (candidate, weight) in candidates.iter_mut().zip([10, 30, 60]) {
        candidate.weight = weight;
    }
    let mut counts = [0; 3];
    for round in 0..3000 {
        counts[balancer.choose("Q", &candidates, options).unwrap()] += 1;
        for other in 0..10 {
            balancer
                .choose(&format!("Q{round}.{other}"), &candidates[..1], options)
                .unwrap();
        }
    }
    assert_eq!(counts, [300, 900, 1800]);
    assert!(balancer.remembered() < 17_000);
}

#[test]
fn an_instance_that_returns_gets_its_share_and_no_burst() {
    let (mut balancer, mut candidates, options) =
        (Balancer::default(), three(), ChoiceOptions::default());
    split(&mut balancer, &candidates, options, 100);
    candidates[1].availability = Availability::Retrying;
    let [a, b, c] = split(&mut balancer, &candidates, options, 1000);
    assert!(b == 0 && a.abs_diff(c) <= 2);
    assert_eq!(split(&mut balancer, &three(), options, 9), [3, 3, 3]);
}

#[test]
fn what_a_member_defines_is_what_others_balance_by() {
    let (mut world, a, b) = World::shop();
    world.configure(a, |c| {
        let (channel, queue) = (&mut c.receivers[0].receiver, &mut c.objects[0].attributes);
        (
            channel.rank,
            channel.priority,
            channel.network_priority,
            channel.weight,
        ) = (1, 2, 3, 4);
        (queue.rank, queue.priority, queue.put_enabled) = (5, 6, false);
    });
    world.call(a, |r, now| r.suspend(&shop(), now)).unwrap();
    world.settle();
    let Answer::Known(instances) = world.look_up(b, "ORDERS") else {
        panic!("ORDERS is not known");
    };
    let expected = Candidate {
        queue_manager: named("A"),
        channel: named("SHOP.A"),
        local: false,
        put_enabled: false,
        suspended: true,
        availability: Availability::Available,
        channel_rank: 1,
        queue_rank: 5,
        channel_priority: 2,
        queue_priority: 6,
        network_priority: 3,
        weight: 4,
    };
    assert_eq!(
        Candidate::new(&instances[0], &instances[0].owner.receivers[0]),
        expected
    );
}
