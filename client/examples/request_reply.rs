//! Asks a question and answers it: `cargo run --example request_reply -- QM REQUESTS`.

use std::{env, error::Error, time::Duration};

use ferrymq_client::{Connection, Message, MessageExt};

const PATIENCE: Duration = Duration::from_secs(5);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [queue_manager, requests] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: request_reply QM REQUESTS".into());
    };
    tokio::try_join!(
        ask(queue_manager, requests),
        answer(queue_manager, requests)
    )?;
    Ok(())
}

async fn ask(queue_manager: &str, requests: &str) -> Result<(), Box<dyn Error>> {
    let connection = Connection::connect(queue_manager).await?;
    // With an expiry, nobody serves the request after this program has given up on it.
    let request = Message::text("ping").with_expiry(PATIENCE);
    let reply = connection
        .request(requests, request)
        .timeout(PATIENCE)
        .await?;
    println!("the reply is {:?}", reply.body);
    Ok(connection.disconnect().await?)
}

async fn answer(queue_manager: &str, requests: &str) -> Result<(), Box<dyn Error>> {
    let connection = Connection::connect(queue_manager).await?;
    let mut requests = connection.consume(requests).await?;
    let request = requests
        .next_within(PATIENCE)
        .await?
        .ok_or("no request came")?;
    connection
        .reply(&request, Message::text("pong"))
        .syncpoint()
        .await?;
    // The request goes and the reply appears together.
    requests.commit().await?;
    Ok(connection.disconnect().await?)
}
