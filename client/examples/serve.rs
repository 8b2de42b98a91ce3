//! Prints a queue's messages until it has been empty for two seconds:
//! `cargo run --example serve -- QM QUEUE`. This is the shape of a triggered program. Unlike a
//! poller, it keeps one connection, hears of each message at once, and loses none if it dies.

use std::{env, error::Error, time::Duration};

use ferrymq_client::{Connection, Descriptor};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, queue] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: serve QM QUEUE".into());
    };
    let connection = Connection::connect(queue_manager).await?;
    let mut work = connection
        .consume(queue)
        .joined()
        .convert(Descriptor::UTF_8)
        .await?;
    while let Some(message) = work.next_within(Duration::from_secs(2)).await? {
        println!("{:?}", message.body);
        work.commit().await?;
    }
    Ok(connection.disconnect().await?)
}
