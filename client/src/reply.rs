//! The responder's side of request and reply.

use futures_util::future::BoxFuture;

use crate::{
    Accepted, Connection, Destination, Error, Id, Message, MessageExt, MessageType, Reason,
    Reports, Result,
};

/// How a dynamic queue's name starts, unless its maker chose another.
const DYNAMIC_PREFIX: &str = "AMQ.";

/// A call to [`Connection::reply`].
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Reply<'a> {
    connection: &'a Connection,
    to: Option<Destination>,
    message: Message,
    syncpoint: bool,
    on_behalf_of: Option<&'a Message>,
}

impl Connection {
    /// Puts `reply` to the queue that `request` names, with the ids and expiry that the request's
    /// [report options](Reports) ask for, and its priority unless the reply has one.
    ///
    /// The reply is persistent only if both messages are, and the reply queue is not temporary. A
    /// queue on another queue manager is taken to be temporary if its name starts with `AMQ.`.
    ///
    /// It fails with 2027 `MISSING_REPLY_TO_Q` if the request names no queue, and with 2085
    /// `UNKNOWN_OBJECT_NAME` if a local requester has gone, and its temporary queue with it.
    pub fn reply(&self, request: &Message, mut reply: Message) -> Reply<'_> {
        let (asked, descriptor) = (&request.descriptor, &mut reply.descriptor);
        let asks =
            |option: fn(Reports) -> Reports| request.reports().contains(option(Reports::NONE));
        if descriptor.msg_type == MessageType::DATAGRAM
            || descriptor.msg_type == MessageType::REQUEST
        {
            descriptor.msg_type = MessageType::REPLY;
        }
        descriptor.msg_id = match asks(Reports::pass_msg_id) {
            true => asked.msg_id,
            false => Id::NONE,
        };
        descriptor.correl_id = match asks(Reports::pass_correl_id) {
            true => asked.correl_id,
            false => asked.msg_id,
        };
        if asks(Reports::pass_discard_and_expiry) {
            descriptor.expiry = asked.expiry;
            if asks(Reports::discard_if_undeliverable) {
                descriptor.report |= Reports::NONE.discard_if_undeliverable().bits();
            }
        }
        descriptor.priority = descriptor.priority.or(asked.priority);
        descriptor.persistent = Some(asked.is_persistent() && descriptor.persistent != Some(false));
        Reply {
            connection: self,
            to: asked.reply_to.clone(),
            message: reply,
            syncpoint: false,
            on_behalf_of: None,
        }
    }

    /// Asking first spares a failed put, which would fail the connection's other puts in flight.
    async fn is_temporary(&self, to: &Destination) -> bool {
        let named_as_dynamic = to.queue.as_str().starts_with(DYNAMIC_PREFIX);
        if to
            .queue_manager
            .as_ref()
            .is_some_and(|name| name != self.queue_manager())
        {
            return named_as_dynamic;
        }
        let inquiry = async {
            self.open(to)
                .for_inquire()
                .await?
                .inquire(&["DEFTYPE"])
                .await
        };
        match inquiry.await {
            Ok(attributes) => attributes.text("DEFTYPE") == Some("TEMPDYN"),
            Err(_) => named_as_dynamic,
        }
    }
}

impl<'a> Reply<'a> {
    /// Whoever sent `request` must be allowed to put to the reply queue too.
    pub fn on_behalf_of(mut self, request: &'a Message) -> Self {
        self.on_behalf_of = Some(request);
        self
    }

    /// Makes it part of the unit of work, so that one commit removes the request and sends the reply.
    pub fn syncpoint(mut self) -> Self {
        self.syncpoint = true;
        self
    }

    async fn run(mut self) -> Result<Accepted> {
        let nowhere = || {
            Error::new(
                Reason::MISSING_REPLY_TO_Q,
                "the request names no queue for a reply",
            )
            .with_remedy("Reply only to a message whose descriptor has `reply_to`.")
        };
        let to = self.to.ok_or_else(nowhere)?;
        if self.message.descriptor.is_persistent() && self.connection.is_temporary(&to).await {
            self.message.descriptor.persistent = Some(false);
        }
        let mut put = self.connection.put(&to, self.message);
        if let Some(request) = self.on_behalf_of {
            put = put.on_behalf_of(request);
        }
        if self.syncpoint {
            put.syncpoint().await
        } else {
            put.await
        }
    }
}

impl<'a> IntoFuture for Reply<'a> {
    type Output = Result<Accepted>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}
