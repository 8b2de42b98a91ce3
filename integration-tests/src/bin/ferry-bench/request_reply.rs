//! Persistent requests from A to one responder on B, and their replies on a queue that all share.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use ferrymq_client::{Connection, Message, Requester};
use ferrymq_integration_tests::{block_on, numbered};
use futures_util::future::try_join_all;
use hdrhistogram::Histogram;

use crate::{
    Result, Settings, median,
    products::{
        MAX_TAKEN, Product,
        ferry::{Ferry, over_tls},
    },
    thousands,
};

const BODY_BYTES: usize = 2048;

pub fn run(settings: &Settings, directory: &Path) -> Result<bool> {
    println!(
        "\nRequest and reply: {BODY_BYTES} bytes each way, and a connection for each requester\n"
    );
    let ferry = Ferry::start(directory);
    let a = &ferry.senders[0];
    ferry.b.link_to(a);
    a.mqsc("ALTER QMGR MAXCHL(1000) ACTCHL(1000)\nDEFINE QLOCAL(REPLIES)");
    println!("  Requesters   Replies/s   p50 ms   p99 ms");
    for count in [1, 30, 300] {
        let rounds = block_on(async {
            let (mut connections, responder) = (Vec::new(), over_tls(&ferry.b).connect().await?);
            for _ in 0..count {
                connections.push(over_tls(a).connect().await?);
            }
            tokio::select! {
                failure = respond(&responder) => Err(failure.err().unwrap_or("the responder ended".into())),
                rounds = measure(&connections, settings) => rounds,
            }
        })?;
        ferry.finish_job()?;
        if a.depth("REPLIES") > 0 {
            return Err("audit failed: there were more replies than requests".into());
        }
        // The first round warms up.
        let [rate, p50, p99] = [0, 1, 2].map(|n| median(rounds[1..].iter().map(|round| round[n])));
        println!(
            "  {count:>10} {:>11} {p50:>8.2} {p99:>8.2}",
            thousands(rate)
        );
    }
    Ok(true)
}

/// Each round's rate, p50 and p99.
async fn measure(connections: &[Connection], settings: &Settings) -> Result<Vec<[f64; 3]>> {
    let open = |connection| {
        Connection::requester(connection)
            .reply_queue("REPLIES")
            .into_future()
    };
    let (requesters, mut rounds) = (
        try_join_all(connections.iter().map(open)).await?,
        Vec::new(),
    );
    for _ in 0..=settings.rounds {
        let (began, mut latencies) = (Instant::now(), Histogram::<u64>::new(3)?);
        let until = began + Duration::from_secs_f64(settings.seconds);
        let times = try_join_all(
            requesters
                .iter()
                .map(|requester| ask_until(requester, until)),
        )
        .await?;
        times
            .into_iter()
            .flatten()
            .for_each(|time| latencies += time.as_micros() as u64);
        let [p50, p99] = [0.5, 0.99].map(|at| latencies.value_at_quantile(at) as f64 / 1e3);
        rounds.push([
            latencies.len() as f64 / began.elapsed().as_secs_f64(),
            p50,
            p99,
        ]);
    }
    Ok(rounds)
}

async fn ask_until(requester: &Requester, until: Instant) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    while Instant::now() < until {
        let request = Message::new(numbered::body(rand::random(), Duration::ZERO, BODY_BYTES));
        let (body, began) = (request.body.clone(), Instant::now());
        if requester.request("ORDERS", request).await?.body != body {
            return Err("audit failed: a reply is not its request's".into());
        }
        times.push(began.elapsed());
    }
    Ok(times)
}

/// One commit removes the requests that have come, and sends their replies.
async fn respond(connection: &Connection) -> Result<()> {
    let mut orders = connection.consume("ORDERS").await?;
    while let Some(first) = orders.next().await {
        let others = std::iter::from_fn(|| orders.next_buffered());
        let reply = |request: Message| {
            let reply = Message::new(request.body.clone());
            connection.reply(&request, reply).syncpoint().into_future()
        };
        try_join_all(
            [first?]
                .into_iter()
                .chain(others)
                .take(MAX_TAKEN)
                .map(reply),
        )
        .await?;
        orders.commit().await?;
    }
    Ok(())
}
