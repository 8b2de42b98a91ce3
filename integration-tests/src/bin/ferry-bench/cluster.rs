//! How soon a cluster learns a name and routes round a dead member, and what its members cost.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use ferrymq_client::{Connection, Message, Reason};
use ferrymq_integration_tests::{
    PATIENCE, QueueManager, Root, block_on,
    cluster::{CLUSTER, member, queue_to, repositories},
    lines, wait_until,
};

use crate::{Result, machine, median, report_target};

const ADVERTS: usize = 20;
const FAILOVERS: u32 = 5;
const BACKLOG: u32 = 9_000;
const MEMBERS: usize = 30;

/// Whether the targets were met.
pub fn run(directory: &Path) -> Result<bool> {
    let [r1, r2] = repositories(&Root::under(directory));
    let mut sites = [("A", &r1), ("B", &r2), ("C", &r2)].map(|(name, by)| member(name, by));
    println!(
        "\nCluster: two repositories and three members\n\n  Seconds until                         Median    Worst"
    );

    let adverts = (0..ADVERTS).map(|round| block_on(advertise(&sites[0], &sites[1], round)));
    let advert = summarize(
        "a new queue has its first message",
        adverts.collect::<Result<_>>()?,
    );
    let failover = summarize("a dead member's backlog has moved", fail_over(&mut sites)?);
    let met = report_target(advert < 1.0, "a new queue is usable within 1 s")
        & report_target(failover < 5.0, "a backlog moves within 5 s");
    drop((r1, r2, sites));
    many_members(directory)?;
    Ok(met)
}

/// Returns the worst.
fn summarize(what: &str, times: Vec<Duration>) -> f64 {
    let seconds = || times.iter().map(Duration::as_secs_f64);
    let worst = seconds().fold(0.0, f64::max);
    println!("  {what:<35} {:>8.3} {worst:>8.3}", median(seconds()));
    worst
}

/// From before the DEFINE until the owner has a message. In odd rounds, the user has been told that there is no such queue.
async fn advertise(user: &QueueManager, owner: &QueueManager, round: usize) -> Result<Duration> {
    let (queue, producer, consumer) = (
        format!("NEW.{round}"),
        user.connect().await,
        owner.connect().await,
    );
    if round % 2 == 1 && try_put(&producer, &queue).await? {
        return Err(format!("audit failed: {queue} took a message before it existed").into());
    }
    let start = Instant::now();
    owner.mqsc(&format!("DEFINE QLOCAL({queue}) CLUSTER({CLUSTER})"));
    while !try_put(&producer, &queue).await? && start.elapsed() < PATIENCE {}
    let opened = consumer.open(queue.as_str()).for_input().await?;
    opened
        .get()
        .wait(PATIENCE)
        .await?
        .ok_or("audit failed: the message was lost")?;
    Ok(start.elapsed())
}

async fn try_put(connection: &Connection, queue: &str) -> Result<bool> {
    match connection.put(queue, Message::new("first")).await {
        Err(error) if error.reason() == Reason::UNKNOWN_OBJECT_NAME => Ok(false),
        outcome => Ok(outcome.map(|_| true)?),
    }
}

/// From C's SIGKILL, amid a flow, until only messages in doubt wait for it and B has the others.
fn fail_over([a, b, c]: &mut [QueueManager; 3]) -> Result<Vec<Duration>> {
    for site in [&b, &c] {
        site.mqsc(&format!(
            "DEFINE QLOCAL(WORK) CLUSTER({CLUSTER}) DEFBIND(NOTFIXED) MAXDEPTH({BACKLOG})"
        ));
    }
    a.wait_for_instances("WORK", 2);
    let (mut times, input) = (Vec::new(), lines(0..BACKLOG));
    for _ in 0..FAILOVERS {
        let killed = std::thread::scope(|scope| {
            scope.spawn(|| a.put("WORK", &input));
            wait_until("C has some", || c.depth("WORK") > 0);
            c.kill();
            Instant::now()
        });
        wait_until("the backlog moves", || {
            let left = a.status_of("queues", &queue_to("C"));
            left["depth"] == left["in_doubt"] && a.depth(&queue_to("B")) == 0
        });
        times.push(killed.elapsed());

        c.start();
        a.wait_until_empty(&queue_to("C"));
        let arrived = b.get("WORK") + &c.get("WORK");
        let [mut arrived, mut sent] = [&arrived, &input].map(|text| Vec::from_iter(text.lines()));
        arrived.sort_unstable();
        sent.sort_unstable();
        if arrived != sent {
            return Err(format!(
                "audit failed: {} of {BACKLOG} arrived, or some twice",
                arrived.len()
            )
            .into());
        }
        a.put("WORK@C", "wakes the channel");
        c.receive("WORK", 1);
    }
    Ok(times)
}

fn many_members(directory: &Path) -> Result<()> {
    println!(
        "\nCluster of {MEMBERS}: each advertises a queue, then puts a message on everyone's\n\n  From the start until       Seconds   RSS MiB: repositories, and least, median and most of the others"
    );
    let start = Instant::now();
    let mut sites = Vec::from(repositories(&Root::under(directory)));
    for number in 2..MEMBERS {
        sites.push(member(&format!("M{number}"), &sites[number % 2]));
    }
    let queues: Vec<_> = sites
        .iter()
        .map(|site| format!("IN.{}", site.name()))
        .collect();
    for (site, queue) in sites.iter().zip(&queues) {
        site.mqsc(&format!("DEFINE QLOCAL({queue}) CLUSTER({CLUSTER})"));
    }
    for repository in &sites[..2] {
        wait_until("all are advertised", || {
            repository
                .mqsc("DISPLAY QCLUSTER(IN.*)")
                .matches("QUEUE(IN.")
                .count()
                == MEMBERS
        });
    }
    report_memory("all have joined", start, &sites)?;

    let destinations: Vec<_> = queues.iter().map(String::as_str).collect();
    for site in &sites {
        site.ferry("put", &destinations, site.name()).succeeds();
    }
    for (site, queue) in sites.iter().zip(&queues) {
        let arrived = site.receive(queue, MEMBERS as u32);
        if !sites
            .iter()
            .all(|sender| arrived.lines().any(|line| line == sender.name()))
        {
            return Err(format!("audit failed: {queue} got {arrived:?}").into());
        }
    }
    report_memory("all messages have arrived", start, &sites)?;
    println!("\n  Audit: each of {} messages arrived", MEMBERS * MEMBERS);
    Ok(())
}

fn report_memory(step: &str, start: Instant, sites: &[QueueManager]) -> Result<()> {
    let seconds = start.elapsed().as_secs_f64();
    let memory = sites.iter().map(|site| machine::memory(site.process_id()));
    let mut memory = memory.collect::<Result<Vec<_>>>()?;
    let (repositories, others) = memory.split_at_mut(2);
    others.sort_by(f64::total_cmp);
    let others = [
        others[0],
        median(others.iter().copied()),
        others[others.len() - 1],
    ];
    println!("  {step:<26} {seconds:>7.1}   {repositories:.0?}, {others:.0?}");
    Ok(())
}
