use std::time::Duration;

use ferrymq_client::{Connection, Consumer, Error, Id, QueueName};

use super::Mode;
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
    pub(super) async fn consume(
        &self,
        connection: &Connection,
        mode: Mode,
    ) -> Result<Consumer, Error> {
        let mut consume = connection
            .consume(&self.queue)
            .ignore_backout_threshold()
            .msg_id(self.msg_id.unwrap_or(Id::NONE))
            .correl_id(self.correl_id.unwrap_or(Id::NONE));
        consume = match (self.complete, self.convert) {
            (true, None) => consume.segments_in_order(),
            // A character may span two segments, so they must be joined before they are converted.
            (true, Some(_)) => consume.joined(),
            (false, _) => consume.limit(self.count.unwrap_or(u64::MAX)),
        };
        if self.group {
            consume = consume.logical_order().all_messages_available();
        }
        if let Some(ccsid) = self.convert {
            consume = consume.convert(ccsid);
        }
        match mode {
            Mode::Get => consume.await,
            Mode::Browse => consume.browse().await,
        }
    }
}
