//! Puts a group of three messages, and gets it whole and in order:
//! `cargo run --example group -- QM QUEUE`.

use std::{env, error::Error};

use ferrymq_client::{Connection, Message, MessageExt, MessageFlags};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, queue] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: group QM QUEUE".into());
    };
    let connection = Connection::connect(queue_manager).await?;
    let queue = connection.open(queue).for_output().for_input().await?;

    for (text, flags) in [
        ("Hello0", MessageFlags::IN_GROUP),
        ("Hello1", MessageFlags::IN_GROUP),
        ("Hello2", MessageFlags::LAST_IN_GROUP),
    ] {
        // In logical order, the handle chooses the group id and the numbers.
        queue
            .put(Message::text(text).with_flags(flags))
            .logical_order()
            .syncpoint()
            .await?;
    }
    connection.commit().await?;

    let get = || {
        queue
            .get()
            .logical_order()
            .all_messages_available()
            .syncpoint()
    };
    while let Some(message) = get().await? {
        println!("{}: {:?}", message.descriptor.msg_seq_number, message.body);
        if !message.has_more_in_group() {
            break;
        }
    }
    // This commits, so the whole group leaves the queue at once.
    Ok(connection.disconnect().await?)
}
