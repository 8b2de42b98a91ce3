//! Has the queue manager split a message and join it again: `cargo run --example segments -- QM QUEUE`.
//! On an empty queue with `MAXMSGL(100)`, the 505 bytes make six segments.

use std::{env, error::Error};

use ferrymq_client::{Connection, Message, MessageExt, MessageFlags};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, queue] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: segments QM QUEUE".into());
    };
    let connection = Connection::connect(queue_manager).await?;
    let queue = connection
        .open(queue)
        .for_output()
        .for_browse()
        .for_input()
        .await?;

    let message = Message::text("Hello".repeat(101)).with_flags(MessageFlags::SEGMENTATION_ALLOWED);
    let group = queue.put(message).await?.group_id;
    while let Some(segment) = queue.browse_next().group_id(group).await? {
        println!(
            "{} bytes at offset {}",
            segment.body.len(),
            segment.descriptor.offset
        );
    }
    let whole = queue.get().group_id(group).joined().await?;
    println!(
        "joined: {} bytes",
        whole.ok_or("the message has gone")?.body.len()
    );
    Ok(connection.disconnect().await?)
}
