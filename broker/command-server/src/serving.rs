//! Takes commands from their queue, and puts their replies.

use std::{sync::Arc, time::Duration};

use ferrymq_client::{
    ConnectOptions, Connection, Context, DeadLetter, Error, Message, MessageType, Origin, Reason,
    Timestamp,
};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{NATIVE, Part, fault, pcf::Pcf};
use ferrymq_proto::{Channel, log_ids};

use crate::{
    replies::{self, Replies},
    request,
};

const COMMAND_QUEUE: &str = "SYSTEM.ADMIN.COMMAND.QUEUE";
const APPLICATION: &str = "command server";
const PAUSE: Duration = Duration::from_secs(1);

type Authority = Option<Arc<str>>;

struct Server<Dial> {
    dial: Dial,
    /// The last sender's.
    channel: Option<(Authority, Channel)>,
}

/// Never returns. `dial` gives a channel that has the rights of a message's `authority`.
pub async fn serve<Dial, Dialling>(dial: Dial)
where
    Dial: Fn(Authority) -> Dialling,
    Dialling: Future<Output = Result<Channel, Error>>,
{
    let (mut server, mut logged) = (
        Server {
            dial,
            channel: None,
        },
        None,
    );
    loop {
        let Err(error) = server.serve_until_failure().await;
        let is_ending = [Reason::Q_MGR_QUIESCING, Reason::Q_MGR_STOPPING].contains(&error.reason());
        if logged.replace(error.reason()) != Some(error.reason()) && !is_ending {
            tracing::warn!(
                id = log_ids::COMMAND_SERVER_WAITING,
                "the command server waits: {error}"
            );
        }
        server.channel = None;
        tokio::time::sleep(PAUSE).await;
    }
}

impl<Dial, Dialling> Server<Dial>
where
    Dial: Fn(Authority) -> Dialling,
    Dialling: Future<Output = Result<Channel, Error>>,
{
    /// A command leaves its queue in the commit that sends its replies, so a crash cannot lose it.
    async fn serve_until_failure(&mut self) -> Result<std::convert::Infallible, Error> {
        let options = ConnectOptions::new("").application(APPLICATION);
        let connection = options.connect_over((self.dial)(None).await?).await?;
        let mut commands = connection.consume(COMMAND_QUEUE).prefetch(1).await?;
        loop {
            let ended = || Error::new(Reason::Q_MGR_STOPPING, "the consumer ended");
            let command = commands.next().await.ok_or_else(ended)??;
            if let Err(error) = self.answer(&connection, &command).await {
                let user = &command.descriptor.identity.user;
                tracing::warn!(
                    id = log_ids::COMMAND_UNANSWERED,
                    user,
                    reason = error.reason().code(),
                    "{}",
                    error.cause()
                );
                set_aside(&connection, command, error.reason()).await?;
            }
            commands.commit().await?;
        }
    }

    async fn answer(&mut self, connection: &Connection, command: &Message) -> Result<(), Error> {
        let (descriptor, part) = (&command.descriptor, Part::first(&command.descriptor));
        // Answering a reply or a report could start an endless exchange, and a report's data may be anyone's command.
        if ![MessageType::REQUEST, MessageType::DATAGRAM].contains(&descriptor.msg_type) {
            return Err(fault(
                MQRC_MSG_TYPE_ERROR,
                "a message on the command queue is a reply or a report",
            ));
        }
        let decoded = match part.is(MQFMT_ADMIN) {
            true => Pcf::decode(&command.body, part.charset),
            false => Err(fault(
                MQRCCF_MD_FORMAT_ERROR,
                format!("a command has the format {:?}, not MQADMIN", part.format),
            )),
        };
        let replies = match &decoded {
            Ok(pcf) => request::execute(pcf, self.channel_for(&descriptor.authority).await?).await,
            Err(error) => Replies::failure(error.clone()),
        };
        let code = decoded
            .as_ref()
            .map_or(MQCMD_NONE, |pcf| pcf.header.Command);
        if let Some(error) = replies
            .error
            .as_ref()
            .filter(|error| !replies::is_routine(error))
        {
            tracing::warn!(
                id = log_ids::COMMAND_FAILED,
                user = descriptor.identity.user,
                command = code,
                "{error}"
            );
        }
        match descriptor.reply_to {
            Some(_) => reply(connection, command, replies.into_messages(code)).await,
            None => decoded.map(drop),
        }
    }

    async fn channel_for(&mut self, authority: &Authority) -> Result<Channel, Error> {
        if let Some((_, channel)) = self.channel.as_ref().filter(|(own, _)| own == authority) {
            return Ok(channel.clone());
        }
        let channel = (self.dial)(authority.clone()).await?;
        self.channel = Some((authority.clone(), channel.clone()));
        Ok(channel)
    }
}

async fn reply(connection: &Connection, command: &Message, replies: Vec<Pcf>) -> Result<(), Error> {
    for (index, pcf) in replies.iter().enumerate() {
        if index > 0 && index % connection.max_uncommitted_messages().div_ceil(2) == 0 {
            connection.commit().await?;
        }
        let mut message = Message::new(pcf.encode(NATIVE)?);
        Part::native(MQFMT_ADMIN).describe(&mut message.descriptor);
        connection
            .reply(command, message)
            .on_behalf_of(command)
            .syncpoint()
            .await?;
    }
    Ok(())
}

/// If even that fails, the command is tried again.
async fn set_aside(
    connection: &Connection,
    mut command: Message,
    reason: Reason,
) -> Result<(), Error> {
    let discards = command.descriptor.report as i32 & MQRO_DISCARD_MSG != 0;
    if !command.descriptor.is_persistent() || discards {
        return Ok(());
    }
    let nowhere = || {
        Error::new(
            reason,
            "a persistent command cannot be answered, and there is no DEADQ",
        )
        .with_remedy("Get it from the queue, or set DEADQ.")
    };
    let queue = connection.dead_letter_queue().ok_or_else(nowhere)?;
    let origin = Origin::new(
        Origin::QUEUE_MANAGER,
        APPLICATION.to_owned(),
        Timestamp::now(),
    );
    command.descriptor.dead_letter = Some(Box::new(DeadLetter::new(
        reason,
        COMMAND_QUEUE.parse().ok(),
        origin,
    )));
    let put = connection
        .put(queue, command.clone())
        .context(Context::SetAll)
        .on_behalf_of(&command);
    put.syncpoint().await.map(drop)
}
