//! Puts the numbers 1 to 10,000 exactly once: `cargo run --example exactly_once -- QM QUEUE NAME`.
//! Restart the queue manager or this program as often as you like. The queue needs the MAXDEPTH.

use std::{env, error::Error};

use ferrymq_client::{ConnectOptions, Message, MessageExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, queue, name] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: exactly_once QM QUEUE NAME".into());
    };
    let producer = ConnectOptions::new(queue_manager).producer(name).await?;
    println!("{} were put before", producer.last_operation());
    for n in producer.last_operation() + 1..=10_000 {
        // `close` reports the first failure, so the receipts are not needed.
        drop(
            producer
                .put(queue, Message::text(n.to_string()))
                .pipelined()
                .await?,
        );
    }
    producer.close().await?;
    println!("all are on disk");
    Ok(())
}
