//! What the workloads need of a product: a queue on A that leads to a queue on B.

mod amqp;
pub mod ferry;
pub mod nats;
pub mod rabbit;
mod server;
mod socket;

use crate::Result;

/// The most that a consumer takes before it acknowledges.
pub const MAX_TAKEN: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    A,
    B,
}

pub struct Label {
    pub name: &'static str,
    pub version: String,
    pub syncs_before_acknowledging: bool,
    pub settings: &'static str,
}

pub trait Product {
    fn label(&self) -> Result<Label>;

    /// `index` tells a job's producers apart.
    async fn producer(&self, index: usize) -> Result<impl Producer + use<Self>>;

    async fn consumer(&self) -> Result<impl Consumer + use<Self>>;

    /// How many queues one producer's messages go to in turn.
    fn queues(&self) -> u64 {
        1
    }

    fn process_ids(&self, end: End) -> Vec<u32>;

    /// Sends SIGKILL.
    fn kill(&mut self, end: End);

    /// Starts it again, without waiting for it to serve.
    fn spawn(&mut self, end: End) -> Result<()>;

    /// Fails if B has more than was taken, and leaves both ends empty.
    fn finish_job(&self) -> Result<()>;
}

pub trait Producer {
    /// It may wait in a buffer until the next flush, or until `settle` has to wait.
    async fn put(&mut self, body: Vec<u8>) -> Result<()>;

    async fn flush(&mut self) -> Result<()>;

    /// Waits until no more than `in_flight` puts are unacknowledged.
    async fn settle(&mut self, in_flight: usize) -> Result<()>;
}

pub trait Consumer {
    /// Waits for a message, and takes those that have come with it.
    async fn receive(&mut self, take: impl FnMut(&[u8])) -> Result<()>;

    /// Covers all that was taken. It need not wait for the answer.
    async fn acknowledge(&mut self) -> Result<()>;

    /// The same, and it returns once B has dealt with that.
    async fn settle(&mut self) -> Result<()>;

    /// Returns once B has answered for every acknowledgement.
    async fn close(self) -> Result<()>;
}
