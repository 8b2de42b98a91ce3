//! Sends a file of up to 999,999,999 bytes through a queue, in a few megabytes of memory:
//! `cargo run --example copy_file -- QM QUEUE FROM TO`.

use std::{env, error::Error};

use ferrymq_client::Connection;
use tokio::fs::File;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, name, from, to] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: copy_file QM QUEUE FROM TO".into());
    };
    let connection = Connection::connect(queue_manager).await?;
    let queue = connection.open(name).for_output().await?;
    let (input, mut output) = (File::open(from).await?, File::create_new(to).await?);

    let sent = queue.put_stream(input).await?;
    println!("put {} bytes in {} segments", sent.length, sent.segments);

    let consume = connection.consume(name).msg_id(sent.descriptor.msg_id);
    let mut consumer = consume.segments_in_order().await?;
    let got = consumer
        .write_next(&mut output)
        .await?
        .ok_or("the message has gone")?;
    // The message leaves the queue only once the copy is on disk.
    output.sync_all().await?;
    consumer.commit().await?;
    println!("wrote {} bytes", got.length);
    Ok(connection.disconnect().await?)
}
