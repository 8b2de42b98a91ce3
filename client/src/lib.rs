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
//! | Make puts and gets atomic | [`Put::syncpoint`], [`Get::syncpoint`], [`Connection::commit`] |
//!
//! A call with options returns a builder, which does nothing until it is awaited. Every failure is
//! an [`Error`] with a [`Reason`] to act on.

#![warn(missing_docs)]

mod connect;
mod connection;
mod consumer;
mod get;
mod put;
mod queue;
mod receipt;
mod session;
mod transport;

pub use connect::ConnectOptions;
pub use connection::Connection;
pub use consumer::{Consume, Consumer};
pub use ferrymq_proto::{
    AccountingToken, DataRoot, DeadLetter, Descriptor, Destination, Error, Id, Identity, Message,
    MessageFlags, MessageType, Origin, Overrides, Property, PropertyValue, QueueManagerName,
    QueueName, Reason, Target, Timestamp, Transit,
};
pub use get::Get;
pub use put::Put;
pub use queue::{Open, Queue};
pub use receipt::{Accepted, CommitReceipt, PutReceipt};
pub use transport::Tls;

/// What every fallible call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;
