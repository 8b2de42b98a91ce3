use ferrymq_client::{Destination, Id, Message, Reason};
use ferrymq_operations::letters::destination_of;

#[derive(clap::Args)]
pub struct Filter {
    /// Only those with this reason, such as 2053 or Q_FULL
    #[arg(long, value_name = "CODE", value_parser = reason)]
    reason: Option<Reason>,
    /// Only those that were going to QUEUE, on any queue manager, or to QUEUE@QMGR
    #[arg(long, visible_alias = "destination", value_name = "DEST")]
    dest: Option<Destination>,
    /// Only those with this message id
    #[arg(long, value_name = "HEX")]
    msg_id: Option<Id>,
}

impl Filter {
    pub fn admits(&self, message: &Message) -> bool {
        let reason = message.descriptor.dead_letter.as_ref().map(|it| it.reason);
        let was_going_to = |wanted: &Destination| {
            destination_of(message).is_some_and(|actual| {
                actual == wanted || (wanted.queue_manager.is_none() && actual.queue == wanted.queue)
            })
        };
        self.reason.is_none_or(|wanted| reason == Some(wanted))
            && self.dest.as_ref().is_none_or(was_going_to)
            && self.msg_id.is_none_or(|id| id == message.descriptor.msg_id)
    }
}

fn reason(text: &str) -> Result<Reason, &'static str> {
    let reason = text.parse().ok().map(Reason::from_code);
    let reason = reason.or_else(|| Reason::from_name(text));
    reason.ok_or("give a number or a name; `ferry reason` lists them")
}
