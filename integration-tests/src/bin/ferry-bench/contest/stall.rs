//! Kills one end under load, and times the return of flow.

use std::{
    thread,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::{
    PATIENCE,
    audit::{self, Faults, Put},
    block_on,
};

use crate::{
    Result,
    job::{Arrivals, Job, PUTS_IN_FLIGHT},
    products::{Consumer, End, Producer, Product},
};

const PUTS: usize = 4000;

pub struct Stall {
    /// From the restart until a new message has been received, behind those that were waiting.
    pub time: Duration,
    pub faults: Faults,
}

/// Nothing is consumed before the kill, so a message that comes twice was stored twice.
pub fn measure(product: &mut impl Product, end: End, outage: Duration) -> Result<Stall> {
    let job = Job::new(PUTS as u64, 2048);
    let mut puts = vec![Put::Acknowledged; PUTS - PUTS_IN_FLIGHT];
    puts.resize(PUTS, Put::Unknown);
    block_on(async {
        let mut producer = product.producer(0).await?;
        for number in 0..job.count {
            producer.put(job.body(number)).await?;
            producer.settle(PUTS_IN_FLIGHT).await?;
        }
        producer.flush().await?;
        product.kill(end);
        Result::Ok(())
    })?;
    thread::sleep(outage);

    let restarted = Instant::now();
    product.spawn(end)?;
    let (arrivals, time) = block_on(async {
        let marker = until_it_works(async || {
            let number = puts.len() as u64;
            let producer = product.producer(0).await?;
            puts.push(Put::Unknown);
            job.put(producer, number..number + 1, 1)
                .await
                .map(|()| number)
        })
        .await?;
        let mut arrivals = Arrivals::new(job)?;
        let mut consumer = until_it_works(async || {
            let mut consumer = product.consumer().await?;
            arrivals.receive(&mut consumer).await.map(|()| consumer)
        })
        .await?;
        while !arrivals.numbers.contains(&Some(marker)) {
            consumer.acknowledge().await?;
            arrivals.receive(&mut consumer).await?;
        }
        let time = restarted.elapsed();
        consumer.acknowledge().await?;
        consumer.close().await?;
        Result::Ok((arrivals, time))
    })?;
    product.finish_job()?;
    Ok(Stall {
        time,
        faults: audit::check(&puts, &arrivals.numbers)
            .err()
            .unwrap_or_default(),
    })
}

/// A server that is starting may refuse, or leave a request unanswered.
async fn until_it_works<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        let answered = tokio::time::timeout(PATIENCE / 2, attempt()).await;
        match answered.unwrap_or_else(|late| Err(late.into())) {
            Err(_) if began.elapsed() < PATIENCE => {
                tokio::time::sleep(Duration::from_millis(10)).await
            }
            outcome => return outcome,
        }
    }
}
