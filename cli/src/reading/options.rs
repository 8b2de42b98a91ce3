use std::time::Duration;

use ferrymq_client::{Connection, Consume, Consumer, Error, Get, Id, QueueName};

use super::{Mode, ledger::Mark};
use crate::{seconds, target::Target};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub target: Target,
    /// The local queue
    pub queue: QueueName,
    /// Stop after N messages; exit 2 if fewer came
    #[arg(long, value_name = "N")]
    pub count: Option<u64>,
    /// Wait this long for each next message
    #[arg(long, value_name = "SECONDS", value_parser = seconds::parse, default_value = "0")]
    pub wait: Duration,
    /// Print no newline after a body
    #[arg(long, conflicts_with = "json")]
    pub raw: bool,
    /// Print one JSON object a line, with the descriptor
    #[arg(long)]
    pub json: bool,
    /// Only whole messages, each reassembled from its segments
    #[arg(long)]
    pub complete: bool,
    /// Only whole groups, in logical order
    #[arg(long)]
    pub group: bool,
    /// Only messages with this correlation id
    #[arg(long, value_name = "HEX")]
    correl_id: Option<Id>,
    /// Only messages with this message id
    #[arg(long, value_name = "HEX")]
    msg_id: Option<Id>,
    /// Convert text to this character set, such as 1208 for UTF-8
    #[arg(long, value_name = "CCSID", value_parser = clap::value_parser!(i32).range(1..=65535))]
    convert: Option<i32>,
}

impl Options {
    /// For the messages that are still wanted once `done` have come.
    pub(super) async fn consume(
        &self,
        connection: &Connection,
        mode: Mode,
        done: u64,
    ) -> Result<Consumer, Error> {
        let mut consume = self.selecting(connection);
        if let Some(count) = self.count.filter(|_| !self.complete) {
            consume = consume.limit(count - done);
        }
        match mode {
            Mode::Get { .. } => consume.await,
            Mode::Browse => consume.browse().await,
        }
    }

    /// For the group or segmented message that starts with this piece.
    pub(super) async fn consume_again(
        &self,
        connection: &Connection,
        first: &Mark,
    ) -> Result<Consumer, Error> {
        let consume = self.selecting(connection).msg_id(first.msg_id);
        let consume = consume.group_id(first.group_id);
        consume.msg_seq_number(first.msg_seq_number).await
    }

    /// Has a get return a message in the form that a consumer gave it.
    pub(super) fn as_printed<'a>(&self, get: Get<'a>) -> Get<'a> {
        match (self.complete, self.convert) {
            (_, None) => get,
            (true, Some(ccsid)) => get.joined().convert(ccsid),
            (false, Some(ccsid)) => get.convert(ccsid),
        }
    }

    fn selecting<'a>(&self, connection: &'a Connection) -> Consume<'a> {
        let mut consume = connection
            .consume(&self.queue)
            .ignore_backout_threshold()
            .msg_id(self.msg_id.unwrap_or(Id::NONE))
            .correl_id(self.correl_id.unwrap_or(Id::NONE));
        consume = match (self.complete, self.convert) {
            (true, None) => consume.segments_in_order(),
            // A character may span two segments, so they must be joined before they are converted.
            (true, Some(_)) => consume.joined(),
            (false, _) => consume,
        };
        if self.group {
            consume = consume.logical_order().all_messages_available();
        }
        match self.convert {
            Some(ccsid) => consume.convert(ccsid),
            None => consume,
        }
    }
}
