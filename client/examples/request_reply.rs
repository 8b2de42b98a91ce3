//! Sends a request and picks out its reply by correlation id:
//! `cargo run --example request_reply -- QM REQUESTS REPLIES`.

use std::{env, error::Error, time::Duration};

use ferrymq_client::{Connection, Message, MessageType};

const PATIENCE: Duration = Duration::from_secs(5);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, requests, replies] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: request_reply QM REQUESTS REPLIES".into());
    };
    tokio::try_join!(
        ask(queue_manager, requests, replies),
        answer(queue_manager, requests)
    )?;
    Ok(())
}

async fn ask(queue_manager: &str, requests: &str, replies: &str) -> Result<(), Box<dyn Error>> {
    let connection = Connection::connect(queue_manager).await?;
    let mut request = Message::new("ping");
    request.descriptor.msg_type = MessageType::REQUEST;
    request.descriptor.reply_to = Some(replies.parse()?);
    let requests = connection.open(requests).for_output().await?;
    let sent = requests.put(request).await?;

    let replies = connection.open(replies).for_input().await?;
    let reply = replies.get().correl_id(sent.msg_id).wait(PATIENCE).await?;
    println!("the reply is {:?}", reply.ok_or("no reply came")?.body);
    Ok(connection.disconnect().await?)
}

async fn answer(queue_manager: &str, requests: &str) -> Result<(), Box<dyn Error>> {
    let connection = Connection::connect(queue_manager).await?;
    let requests = connection.open(requests).for_input().await?;
    let request = requests.get().syncpoint().wait(PATIENCE).await?;
    let request = request.ok_or("no request came")?.descriptor;

    let mut reply = Message::new("pong");
    reply.descriptor.msg_type = MessageType::REPLY;
    reply.descriptor.correl_id = request.msg_id;
    let reply_to = request.reply_to.ok_or("it names no reply queue")?;
    let replies = connection.open(reply_to).for_output().await?;
    replies.put(reply).syncpoint().await?;
    // This commits, so the request goes and the reply appears together.
    Ok(connection.disconnect().await?)
}
