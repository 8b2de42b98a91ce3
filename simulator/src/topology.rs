//! Draws a run's queue managers, their channels and their applications.

use std::collections::BTreeMap;

use ferrymq_proto::v1::{self, Bind, ObjectType, value::Kind};
use rand::{RngExt, seq::IndexedRandom};

use crate::{
    clients::{Producer, Role},
    ledger::SEEN,
    world::World,
};

/// It may be so shallow that it fills.
const INBOX: &str = "IN";
/// It never fills, and may have messages split.
const BULK: &str = "BULK";
/// The cluster's queue, which every site but the last has.
const WORK: &str = "WORK";

impl World {
    pub fn lay_out(&mut self) {
        let is_cluster = self.random.random();
        let count = self
            .random
            .random_range(if is_cluster { 3..5 } else { 2..5 });
        for _ in 0..count {
            self.add_site();
        }
        self.count(if is_cluster { "clusters" } else { "chains" });
        for site in 0..count {
            let (depth, length) = (self.pick(&[2, 6, 5000]), self.pick(&[64, 4096]));
            self.define(site, ObjectType::Qlocal, SEEN, "");
            self.add_consumed_queue(site, INBOX, &format!("MAXDEPTH={depth}"));
            self.add_consumed_queue(site, BULK, &format!("MAXMSGL={length}"));
            match is_cluster {
                true => self.join_cluster(site, length),
                false => self.join_chain(site),
            }
            let commit = self.call(site, |engine| engine.settle()).flatten();
            let disk = &mut self.sites[site].disk;
            disk.unsynced.extend(commit);
            let position = disk.write(1);
            self.submit(site, ferrymq_engine::Input::Durable(position));
        }
        for _ in 0..self.random.random_range(2..6) {
            self.add_producer(is_cluster);
        }
    }

    /// Each site has channels to and from its neighbours, and reaches the others through them.
    fn join_chain(&mut self, site: usize) {
        let own = self.sites[site].name;
        for other in (0..self.sites.len()).filter(|other| *other != site) {
            let name = self.sites[other].name;
            let next = self.sites[if other > site { site + 1 } else { site - 1 }].name;
            if next != name {
                self.define(
                    site,
                    ObjectType::Qremote,
                    name,
                    &format!("RQMNAME={name} XMITQ={next}"),
                );
                continue;
            }
            let (length, tuning) = (self.pick(&[128, 4096]), self.sender_tuning());
            self.define(
                site,
                ObjectType::Qlocal,
                name,
                &format!("USAGE=XMITQ MAXMSGL={length}"),
            );
            let sender = format!("CHLTYPE=SDR CONNAME={name} XMITQ={name} {tuning}");
            self.define(site, ObjectType::Channel, &format!("{own}.{name}"), &sender);
            self.define(
                site,
                ObjectType::Channel,
                &format!("{name}.{own}"),
                "CHLTYPE=RCVR MRRTY=999",
            );
        }
    }

    /// The first two sites are full repositories.
    fn join_cluster(&mut self, site: usize, length: u32) {
        let (own, tuning) = (self.sites[site].name, self.sender_tuning());
        if site < 2 {
            let request = v1::AlterObjectRequest {
                r#type: ObjectType::Qmgr.into(),
                attributes: attributes("REPOS=K"),
                ..Default::default()
            };
            let altered = self.call(site, |engine| engine.alter_object(&request));
            altered.expect("it is up").expect("REPOS is valid");
        }
        let receiver = format!("CHLTYPE=CLUSRCVR CLUSTER=K CONNAME={own} MRRTY=999 {tuning}");
        self.define(site, ObjectType::Channel, &format!("TO.{own}"), &receiver);
        let repository = self.sites[(site + 1) % 2].name;
        let sender = format!("CHLTYPE=CLUSSDR CLUSTER=K CONNAME={repository}");
        self.define(
            site,
            ObjectType::Channel,
            &format!("TO.{repository}"),
            &sender,
        );
        if site + 1 < self.sites.len() {
            self.add_consumed_queue(
                site,
                WORK,
                &format!("CLUSTER=K CLWLUSEQ=ANY MAXMSGL={length}"),
            );
        }
    }

    fn sender_tuning(&mut self) -> String {
        format!(
            "BATCHSZ={} BATCHINT={} DISCINT={} NPMSPEED={}",
            self.pick(&[1, 3, 50]),
            self.pick(&[0, 0, 40]),
            self.pick(&[1, 6000]),
            self.pick(&["FAST", "NORMAL"])
        )
    }

    fn add_producer(&mut self, is_cluster: bool) {
        let count = self.sites.len();
        let site = self.random.random_range(0..count);
        let other = (site + self.random.random_range(1..count)) % count;
        let (kind, queue, sites, bind) =
            match self.random.random_range(0..if is_cluster { 8 } else { 4 }) {
                0 => (
                    "puts that may be segmented",
                    BULK,
                    vec![other],
                    Bind::Unspecified,
                ),
                1 => (
                    "puts to distribution lists",
                    BULK,
                    (0..count).collect(),
                    Bind::Unspecified,
                ),
                2 | 3 => ("puts to one site", INBOX, vec![other], Bind::Unspecified),
                4 => (
                    "puts bound to a cluster queue's instance",
                    WORK,
                    Vec::new(),
                    Bind::Open,
                ),
                _ => (
                    "puts balanced over a cluster",
                    WORK,
                    Vec::new(),
                    Bind::NotFixed,
                ),
            };
        let mut destinations = Vec::from_iter(
            sites
                .iter()
                .map(|to| format!("{queue}@{}", self.sites[*to].name)),
        );
        destinations.extend(sites.is_empty().then(|| queue.to_owned()));
        let is_long = queue != INBOX && self.random.random_bool(0.7);
        // Losing one non-persistent segment would strand the others, as it may.
        let persistent = is_long || self.random.random_bool(0.75);
        let producer = Producer {
            kind,
            destinations,
            sites,
            bind,
            persistent,
            is_long,
        };
        self.add_client(site, Role::Producer(producer));
    }

    fn add_consumed_queue(&mut self, site: usize, name: &'static str, settings: &str) {
        self.define(site, ObjectType::Qlocal, name, settings);
        self.add_client(site, Role::Consumer(name));
    }

    fn define(&mut self, site: usize, object_type: ObjectType, name: &str, settings: &str) {
        let request = v1::DefineObjectRequest {
            r#type: object_type.into(),
            name: name.to_owned(),
            attributes: attributes(settings),
            ..Default::default()
        };
        let defined = self.call(site, |engine| engine.define_object(&request));
        defined
            .expect("it is up")
            .expect("the definitions are valid");
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).expect("there is a choice")
    }
}

/// Reads `MAXDEPTH=5 USAGE=XMITQ`.
fn attributes(settings: &str) -> BTreeMap<String, v1::Value> {
    let pairs = settings
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='));
    let value = |text: &str| v1::Value {
        kind: Some(Kind::Text(text.to_owned())),
    };
    pairs
        .map(|(keyword, text)| (keyword.to_owned(), value(text)))
        .collect()
}
