//! Moves messages between queues, each exactly once even if this program is killed:
//! `cargo run --example relay -- QM FROM TO`.

use std::{env, error::Error, time::Duration};

use ferrymq_client::Connection;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, from, to] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: relay QM FROM TO".into());
    };
    let connection = Connection::connect(queue_manager).await?;
    let mut input = connection.consume(from).await?;
    let output = connection.open(to).for_output().await?;

    let mut moved = 0;
    while let Some(message) = input.next_within(Duration::from_secs(1)).await? {
        output.put(message).syncpoint().await?;
        // One commit removes it there and adds it here.
        input.commit().await?;
        moved += 1;
    }
    println!("moved {moved} messages");
    Ok(connection.disconnect().await?)
}
