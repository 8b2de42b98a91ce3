//! The Rust client for FerryMQ queue managers. It runs on tokio.
//!
//! ```no_run
//! use ferrymq_client::{Connection, Message};
//!
//! # async fn example() -> ferrymq_client::Result<()> {
//! let connection = Connection::connect("A").await?;
//! let orders = connection.open("ORDERS").for_output().await?;
//! orders.put(Message::new("two coffees")).await?; // It is on disk now.
//!
//! let mut consumer = connection.consume("ORDERS").await?;
//! while let Some(message) = consumer.next().await {
//!     println!("{:?}", message?.body);
//!     consumer.commit().await?; // Only now does it leave the queue.
//! }
//! connection.disconnect().await
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Connect, locally or over TLS | [`Connection::connect`], [`ConnectOptions`] |
//! | Put one message, or many without waiting for each | [`Queue::put`], [`Put::pipelined`] |
//! | Get one message, such as a reply | [`Queue::get`] |
//! | Take or browse many | [`Connection::consume`] |
//! | Put exactly once, through lost connections | [`ConnectOptions::producer`] |
//! | Ask and be answered | [`Connection::request`], [`Connection::reply`] |
//! | Send or receive a large file | [`Queue::put_stream`], [`Consumer::write_next`] |
//! | Put to many queues at once | [`Connection::open_list`] |
//! | Set properties and ask for reports | [`MessageExt`] |
//! | Read or change attributes | [`Queue::inquire`], [`Queue::set`] |
//! | Make puts and gets atomic | [`Put::syncpoint`], [`Get::syncpoint`], [`Connection::commit`] |
//!
//! A call with options returns a builder, which does nothing until it is awaited. Every failure is
//! an [`Error`] with a [`Reason`] to act on.

#![warn(missing_docs)]

mod attributes;
mod connect;
mod connection;
mod consumer;
mod get;
mod handle;
mod list;
mod message;
mod open;
mod producer;
mod put;
mod queue;
mod receipt;
mod reply;
mod report;
mod request;
mod selection;
mod session;
mod streaming;
mod table;
mod transport;

pub use attributes::{AttributeValue, Attributes, Object, Setting, TriggerType};
pub use connect::ConnectOptions;
pub use connection::Connection;
pub use consumer::{Consume, Consumer};
pub use ferrymq_proto::{
    AccountingToken, DataRoot, DeadLetter, Descriptor, Destination, Error, Id, Identity, Message,
    MessageFlags, MessageType, Origin, Overrides, Property, PropertyValue, QueueManagerName,
    QueueName, Reason, Target, Timestamp, Transit, TriggerMessage,
};
pub use get::{Get, Got};
pub use list::{DestinationResult, DestinationResults, DistributionList, ListError, OpenList};
pub use message::MessageExt;
pub use open::{Bind, ContextAccess, Open};
pub use producer::{Produce, ProduceReceipt, Produced, Producer};
pub use put::{Context, Put};
pub use queue::{Closed, Deletion, Queue};
pub use receipt::{Accepted, CommitReceipt, PutReceipt};
pub use reply::Reply;
pub use report::{Feedback, ReportData, Reports};
pub use request::{OpenRequester, Request, Requester};
pub use streaming::{PutStream, Streamed, WriteNext};
#[doc(hidden)]
pub use streaming::{segment_bytes, segment_flags};
pub use table::ChannelTable;
pub use transport::Tls;

/// What every fallible call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;
