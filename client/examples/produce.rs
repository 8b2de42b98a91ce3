//! Puts 1,000 messages through a pipeline: `cargo run --example produce -- QM QUEUE`.

use std::{env, error::Error};

use ferrymq_client::{Connection, Message};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, queue] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: produce QM QUEUE".into());
    };
    let connection = Connection::connect(queue_manager).await?;
    let queue = connection.open(queue).for_output().await?;

    let mut receipts = Vec::new();
    for n in 1..=1000 {
        let message = Message::new(format!("order {n}"));
        receipts.push(queue.put(message).pipelined().await?);
    }
    // If one fails, all before it are on disk and none after it took effect.
    for (durable, receipt) in receipts.into_iter().enumerate() {
        if let Err(error) = receipt.await {
            return Err(format!("after {durable} messages: {error}").into());
        }
    }
    println!("1000 messages are on disk");
    Ok(connection.disconnect().await?)
}
