//! What a channel needs of the connection under it.

use std::{convert::Infallible, io, pin::Pin};

use ferrymq_proto::{Error, link::Peer};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::status::LinkStatus;

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// A TLS connection to a peer that is identified, but not yet trusted.
pub struct Connection {
    pub peer: Peer,
    pub reader: Reader,
    pub writer: Writer,
    pub line: Box<dyn Line>,
}

/// The transport's own view of a connection.
pub trait Line: Send + Sync {
    /// Turns a failure of the stream into the transport's account of it.
    fn explain(&self, error: &io::Error) -> Error;

    /// Looks after the connection while a channel runs on it, and keeps `status.link` up to date.
    fn watch<'a>(&'a self, status: &'a LinkStatus) -> Watching<'a>;
}

pub type Watching<'a> = Pin<Box<dyn Future<Output = Infallible> + Send + 'a>>;
