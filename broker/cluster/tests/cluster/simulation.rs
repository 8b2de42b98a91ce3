//! Whole clusters under seeded faults. `--nocapture` shows how their costs grow.

use std::{collections::BTreeMap, env, hash::Hasher, thread};

use ferrymq_cluster::{limits::BID_WINDOW, *};
use rand::{RngExt, seq::IndexedRandom};

use crate::world::*;

/// How many queue names each member looks up.
const USES: usize = 3;

/// What befalls the full repositories.
#[derive(Clone, Copy)]
enum Blow {
    Part,
    Reunite,
    Restart(usize),
    Refresh(usize),
    Recreate(usize),
    Restore(usize),
}

struct Simulation {
    seed: u64,
    world: World,
    /// By node.
    uses: Vec<Vec<String>>,
    backups: BTreeMap<usize, Store>,
}

/// In bytes. A partial repository's are the mean of all.
struct Costs {
    partial_traffic: usize,
    partial_state: usize,
    full_traffic: usize,
    full_state: usize,
}

impl Simulation {
    /// Each member has one queue, and each queue starts with two instances.
    fn new(seed: u64, members: usize, uses: usize) -> Self {
        let mut world = World::with_repositories(seed);
        world.cuts.extend([(R1, R2), (R2, R1)]);
        for node in 2..members {
            world.join(&format!("M{node:04}"), node % 2);
        }
        let mut simulation = Self {
            seed,
            world,
            uses: Vec::new(),
            backups: BTreeMap::new(),
        };
        for node in 0..members {
            simulation.world.advertise(node, &queue_of(node));
            let uses = (0..uses).map(|_| simulation.any_queue()).collect();
            simulation.uses.push(uses);
            simulation.use_queues(node);
        }
        for _ in 0..3 {
            simulation.world.deliver_some();
        }
        simulation.world.cuts.clear();
        simulation.world.settle();
        for node in [R1, R2] {
            let store = simulation.world.nodes[node].store.clone();
            simulation.backups.insert(node, store);
        }
        simulation
    }

    /// The seed chooses the blows, and whether channels keep their order.
    fn of_six(seed: u64) -> Self {
        use Blow::*;
        let mut simulation = Self::new(seed, 6, USES);
        simulation.world.shuffles = seed % 2 == 1;
        for _ in 0..6 {
            let random = &mut simulation.world.random;
            let node = random.random_range(R1..=R2);
            let blows = [
                Part,
                Reunite,
                Restart(node),
                Refresh(node),
                Recreate(node),
                Restore(node),
            ];
            let (blow, deliveries) = (*blows.choose(random).unwrap(), random.random_range(0..8));
            simulation.round(blow, 4, deliveries);
        }
        simulation.heal_and_check();
        simulation
    }

    /// The same story at every size, with one event for every two members.
    fn costs(members: usize, uses: usize) -> Costs {
        use Blow::*;
        let mut simulation = Self::new(1, members, uses);
        for blow in [Part, Restart(R1), Recreate(R1), Reunite, Restore(R2)] {
            simulation.round(blow, members / 10, 4);
        }
        simulation.heal_and_check();
        let (fulls, partials) = simulation.world.nodes.split_at(2);
        let mean = |nodes: &[Node], measure: fn(&Node) -> usize| {
            nodes.iter().map(measure).sum::<usize>() / nodes.len()
        };
        let costs = Costs {
            partial_traffic: mean(partials, |node| node.traffic),
            partial_state: mean(partials, Node::stored_bytes),
            full_traffic: mean(fulls, |node| node.traffic),
            full_state: mean(fulls, Node::stored_bytes),
        };
        println!(
            "{members} members using {uses} queues each: a partial repository's traffic {} and state {}, a full one's {} and {}",
            costs.partial_traffic, costs.partial_state, costs.full_traffic, costs.full_state
        );
        costs
    }

    fn any_queue(&mut self) -> String {
        queue_of(self.world.random.random_range(0..self.world.nodes.len()))
    }

    /// Looks each up, and greets its owners as a put would.
    fn use_queues(&mut self, node: usize) {
        for queue in &self.uses[node] {
            if let Answer::Known(instances) = self.world.look_up(node, queue) {
                for instance in instances.iter() {
                    self.world.call(node, |r, now| {
                        r.greet(&instance.owner.receivers[0].channel, now)
                    });
                }
            }
        }
    }

    /// Too little is delivered for the cluster to recover before the next.
    fn round(&mut self, blow: Blow, events: usize, deliveries: usize) {
        let world = &mut self.world;
        match blow {
            Blow::Part => world.cuts.extend([(R1, R2), (R2, R1)]),
            Blow::Reunite => world.cuts.clear(),
            Blow::Restart(node) => world.restart(node),
            Blow::Refresh(node) => world.refresh(node, false),
            Blow::Recreate(node) => {
                world.nodes[node].clock_behind += DAY * world.random.random_range(0..2);
                world.recreate(node);
                self.backups.insert(node, world.nodes[node].store.clone());
            }
            Blow::Restore(node) => world.restore(node, self.backups[&node].clone()),
        }
        for _ in 0..events {
            self.disturb_a_member();
        }
        for _ in 0..deliveries {
            self.world.deliver_some();
        }
    }

    fn disturb_a_member(&mut self) {
        let queue = self.any_queue();
        let world = &mut self.world;
        let node = world.random.random_range(2..world.nodes.len());
        let repository = world.random.random_range(R1..=R2);
        match world.random.random_range(0..13) {
            0 => _ = world.down.insert(node),
            1 => world.cuts.extend([(node, repository), (repository, node)]),
            2 => world.restart(node),
            3 => {
                world.nodes[node].clock_behind += DAY * world.random.random_range(0..2);
                world.nodes[node].configuration.objects = vec![queue_in(&queue, "SHOP")];
                self.backups.remove(&node);
                world.move_house(node);
                world.recreate(node);
            }
            4 | 5 => {
                let backup = self.backups.entry(node);
                let backup = backup.or_insert_with(|| world.nodes[node].store.clone());
                world.restore(node, backup.clone());
            }
            6 => world.configure(node, |c| {
                c.objects.retain(|object| object.name.as_str() != queue);
                c.objects.push(queue_in(&queue, "SHOP"));
            }),
            7 => world.configure(node, |c| _ = c.objects.pop()),
            8 => world.configure(node, |c| {
                for object in &mut c.objects {
                    object.attributes.put_enabled ^= true;
                }
            }),
            9 => world.configure(node, |c| c.receivers[0].receiver.weight += 1),
            10 => world.refresh(node, repository == R1),
            11 => world.call(node, |r, now| r.suspend(&shop(), now)).unwrap(),
            _ => self.uses[node][0] = queue,
        }
        self.use_queues(node);
    }

    /// Nobody acts after the faults end, except on a timer.
    fn heal_and_check(&mut self) {
        self.world.cuts.clear();
        self.world.down.clear();
        self.world.settle();
        self.world.pass(BID_WINDOW);
        let nodes = 0..self.world.nodes.len();
        self.uses[R1] = nodes.clone().step_by(2).map(queue_of).collect();
        self.uses[R2] = self.uses[R1].clone();
        self.check();
        nodes.for_each(|node| self.world.restart(node));
        self.check();
    }

    /// Nothing is delivered here, so each answer must have been pushed already.
    fn check(&mut self) {
        let seed = self.seed;
        let members: Vec<_> = self.world.nodes.iter().map(as_defined).collect();
        let mut truth = BTreeMap::<_, Vec<_>>::new();
        for (node, owner) in self.world.nodes.iter().zip(&members) {
            for object in &node.configuration.objects {
                truth
                    .entry(object.name.to_string())
                    .or_default()
                    .push(Instance {
                        name: object.name.clone(),
                        attributes: object.attributes.clone(),
                        owner: owner.clone(),
                    });
            }
        }
        let by_name: BTreeMap<_, _> = members.iter().map(|m| (&m.name, m)).collect();
        for (node, uses) in self.uses.iter().enumerate() {
            let name = &members[node].name;
            for queue in uses {
                let mut expected = truth.get(queue).cloned().unwrap_or_default();
                expected.sort_by(|a, b| a.owner.name.cmp(&b.owner.name));
                for Instance { owner, .. } in &mut expected {
                    owner.local = owner.name == *name;
                }
                let expected = match expected.len() {
                    0 => Answer::Unknown,
                    _ => Answer::Known(expected.into()),
                };
                let found = self.world.look_up(node, queue);
                assert_eq!(found, expected, "seed {seed}: {queue} at {name}");
            }
            let known = self.world.nodes[node].repository.members();
            assert!(
                node > R2 || known.len() == members.len(),
                "seed {seed}: {name} lacks members"
            );
            for member in known.iter().filter(|member| !member.local) {
                assert_eq!(member, by_name[&member.name], "seed {seed}: at {name}");
            }
            assert_eq!(
                self.world.contact(node),
                Contact::Answered,
                "seed {seed}: {name}"
            );
        }
    }
}

/// A failure deep in the repository or the network names its seed too.
struct Replay(u64);

impl Drop for Replay {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("Replay this with FERRY_SEED={}", self.0);
        }
    }
}

fn queue_of(node: usize) -> String {
    format!("Q{:04}", node / 2)
}

/// What others should know of the node.
fn as_defined(node: &Node) -> Member {
    Member {
        cluster: shop(),
        name: node.identity.name.clone(),
        incarnation: node.identity.incarnation,
        local: false,
        repository: !node.configuration.repository_for.is_empty(),
        suspended: node.repository.clusters()[0].suspended,
        receivers: vec![node.configuration.receivers[0].receiver.clone().into()],
    }
}

#[test]
fn costs_follow_use_for_a_partial_repository_and_size_for_a_full_one() {
    let [small, medium, large] = [50, 250, 1000].map(|members| Simulation::costs(members, USES));
    let is_level = |small: usize, large: usize| large < small * 5 / 4;
    assert!(is_level(small.partial_traffic, large.partial_traffic));
    assert!(is_level(small.partial_state, large.partial_state));
    assert!(is_level(small.full_traffic / 50, large.full_traffic / 1000));
    assert!(is_level(small.full_state / 50, large.full_state / 1000));

    let busy = Simulation::costs(250, 2 * USES);
    assert!(!is_level(medium.partial_traffic, busy.partial_traffic));
    assert!(!is_level(medium.partial_state, busy.partial_state));
}

/// Events fall on the same members again and again. FERRY_SEEDS sets how many seeds are run, and
/// FERRY_SEED the first, which is then by default the only one.
#[test]
fn small_clusters_converge_under_many_seeds() {
    let number = |name| env::var(name).ok().map(|text| named::<u64>(&text));
    let (first, count) = number("FERRY_SEED").map_or((0, 100), |seed| (seed, 1));
    for seed in first..first + number("FERRY_SEEDS").unwrap_or(count) {
        let _replay = Replay(seed);
        Simulation::of_six(seed);
    }
}

#[test]
fn a_seed_replays() {
    let digest = |seed| Simulation::of_six(seed).world.digest.finish();
    assert_eq!(digest(7), digest(7));
    assert_ne!(digest(7), digest(8));
}
