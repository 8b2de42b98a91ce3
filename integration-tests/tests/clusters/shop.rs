//! Five processes: two repositories, and A, B and C, which each advertise WORK.

use std::ops::Range;

use ferrymq_integration_tests::{
    QueueManager, Root,
    cluster::{member, repositories},
    lines, wait_for,
};

pub struct Shop {
    pub r1: QueueManager,
    pub r2: QueueManager,
    pub workers: [QueueManager; 3],
}

impl Shop {
    /// `attributes` are those of each WORK. Messages are put on A, which spreads them over all three.
    pub fn open(attributes: &str) -> Self {
        let [r1, r2] = repositories(&Root::temporary());
        let workers = [("A", &r1), ("B", &r2), ("C", &r1)].map(|(name, by)| member(name, by));
        for worker in &workers {
            worker.mqsc(&format!(
                "DEFINE QLOCAL(WORK) CLUSTER(SHOP) MAXDEPTH(999999) CLWLUSEQ(ANY) {attributes}"
            ));
        }
        workers[0].wait_for_instances("WORK", 3);
        Self { r1, r2, workers }
    }

    pub fn producer(&self) -> &QueueManager {
        &self.workers[0]
    }

    pub fn put(&self, numbers: Range<u32>, options: &[&str]) {
        let arguments = [&["WORK"], options].concat();
        self.producer()
            .ferry("put", &arguments, &lines(numbers))
            .succeeds();
    }

    /// Waits until this many have arrived, and takes them from each instance.
    #[track_caller]
    pub fn collect(&self, count: u64) -> [String; 3] {
        let workers = self.workers.each_ref();
        wait_for(&format!("{count} arrive"), || {
            (workers.iter().map(|it| it.depth("WORK")).sum::<u64>() >= count).then_some(())
        });
        workers.map(|worker| worker.get("WORK"))
    }

    /// How many of `count` more messages go to each instance.
    #[track_caller]
    pub fn split(&self, count: u32) -> [usize; 3] {
        self.put(0..count, &["--bind", "not-fixed"]);
        let shares = self.collect(count.into());
        assert_each_once(&shares, 0..count);
        shares.map(|share| share.lines().count())
    }

    /// Earlier messages may have left a round of turns unfinished, which is worth one message.
    #[track_caller]
    pub fn assert_split(&self, expected: [usize; 3]) {
        let shares = self.split(expected.iter().sum::<usize>() as u32);
        let is_right = |(share, due): (&usize, usize)| share.abs_diff(due) <= due.min(1);
        assert!(shares.iter().zip(expected).all(is_right), "{shares:?}");
    }

    /// Changes a worker's CLUSRCVR, and waits until the producer has heard.
    pub fn alter_receiver(&self, worker: usize, attribute: &str) {
        let (worker, producer) = (&self.workers[worker], self.producer());
        let name = worker.name();
        worker.mqsc(&format!(
            "ALTER CHANNEL(SHOP.{name}) CHLTYPE(CLUSRCVR) {attribute}"
        ));
        producer.wait_until_shown(&format!("DISPLAY CLUSQMGR({name}) ALL"), &[attribute]);
    }

    /// The same for its WORK.
    pub fn alter_queue(&self, worker: usize, attribute: &str) {
        let worker = &self.workers[worker];
        worker.mqsc(&format!("ALTER QLOCAL(WORK) {attribute}"));
        let display = format!(
            "DISPLAY QCLUSTER(WORK) WHERE(CLUSQMGR EQ {}) ALL",
            worker.name()
        );
        self.producer().wait_until_shown(&display, &[attribute]);
    }
}

#[track_caller]
pub fn assert_each_once(shares: &[String], numbers: Range<u32>) {
    let number = |line: &str| line.strip_prefix("order ").unwrap().parse::<u32>().unwrap();
    let mut arrived: Vec<_> = shares
        .iter()
        .flat_map(|share| share.lines())
        .map(number)
        .collect();
    arrived.sort_unstable();
    assert_eq!(arrived.len(), numbers.len(), "some were lost or repeated");
    assert!(
        arrived.into_iter().eq(numbers),
        "some were lost and others repeated"
    );
}
