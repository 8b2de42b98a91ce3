//! Whether a channel may run, given what each end has on disk.

use std::cmp::Ordering;

use ferrymq_proto::{ChannelName, Error, QueueManagerName, Reason, link::Position};

use crate::port::{ForeignClaims, SenderRecord, Span};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resync {
    /// Go on from the receiver's position.
    Run,
    /// Have the receiver take this position, then go on from it.
    Adopt(Position),
    /// Going on could lose or repeat messages, so an operator must decide.
    Hold(Error),
}

/// Compares the `sender`'s record with the `receiver`'s durable position.
pub fn resync(
    channel: &ChannelName,
    sender: &QueueManagerName,
    record: &SenderRecord,
    receiver: &QueueManagerName,
    position: Position,
) -> Resync {
    let ends = Ends {
        channel,
        sender,
        receiver,
    };
    if let Some(foreign) = &record.foreign {
        return Resync::Hold(ends.in_doubt(foreign).with_object(channel));
    }
    if let Some(reset) = record.reset {
        return Resync::Adopt(reset);
    }
    let holds_position = |claim: &Span| {
        claim.batch == position.batch && (claim.first..=claim.last).contains(&position.sequence)
    };
    if position == record.confirmed || record.claims.iter().any(holds_position) {
        return match record.salvaged {
            true => Resync::Hold(ends.salvaged(record, position).with_object(channel)),
            false => Resync::Run,
        };
    }
    Resync::Hold(ends.out_of_step(record, position).with_object(channel))
}

struct Ends<'a> {
    channel: &'a ChannelName,
    sender: &'a QueueManagerName,
    receiver: &'a QueueManagerName,
}

impl Ends<'_> {
    fn in_doubt(&self, foreign: &ForeignClaims) -> Error {
        let Self {
            channel,
            sender,
            receiver,
        } = self;
        let ForeignClaims {
            partner,
            first,
            last,
        } = foreign;
        let holder = if partner.name == **receiver {
            format!("an earlier {receiver}, which has since been created again")
        } else {
            format!("{}, but the channel now reaches {receiver}", partner.name)
        };
        let cause =
            format!("messages {first} to {last} of channel {channel} are in doubt with {holder}");
        Error::new(Reason::CHANNEL_INDOUBT, cause).with_remedy(format!(
            "On {sender}, list or export them with `ferry indoubt {sender} {channel}`. Then run RESOLVE \
             CHANNEL('{channel}') ACTION(BACKOUT) to send them again, which repeats any that had arrived, \
             or ACTION(COMMIT) to delete them, which loses any that had not. With SEQNUM(n), COMMIT \
             deletes only up to n, and sends the rest again."
        ))
    }

    fn salvaged(&self, record: &SenderRecord, position: Position) -> Error {
        let Self {
            channel,
            sender,
            receiver,
        } = self;
        let held = position.sequence;
        let (resolve, last) = match record.claims.last() {
            Some(claim) => (
                format!("RESOLVE CHANNEL('{channel}') ACTION(COMMIT) SEQNUM({held}) and then "),
                claim.last,
            ),
            None => (String::new(), held),
        };
        let cause = format!(
            "channel {channel} is out of step: the sender {sender} was salvaged with some writes missing, \
             so messages that {receiver} has had may be back on the transmission queue, and would be repeated"
        );
        Error::new(Reason::CHANNEL_OUT_OF_STEP, cause).with_remedy(format!(
            "On {sender}, browse that queue. To remove any, stop the channel and get them. To send \
             the rest, run {resolve}RESET CHANNEL('{channel}') SEQNUM({}).",
            last.saturating_add(1)
        ))
    }

    fn out_of_step(&self, record: &SenderRecord, position: Position) -> Error {
        let Self {
            channel,
            sender,
            receiver,
        } = self;
        let (held, confirmed) = (position.sequence, record.confirmed.sequence);
        let claimed = record.claims.last().map_or(confirmed, |claim| claim.last);
        let one_copy = format!("If two copies of {sender} exist, stop one for good. ");
        let (what_happened, first_step) = match held.cmp(&confirmed) {
            Ordering::Less => {
                let lost = format!(
                    "the receiver {receiver} went back to {} after confirming {confirmed}, so it has \
                     lost messages {} to {confirmed}, which {sender} no longer holds; or else RESOLVE \
                     CHANNEL deleted them though they had not arrived",
                    point(held),
                    held + 1
                );
                (lost, "")
            }
            Ordering::Greater if held > claimed => {
                let repeated = format!(
                    "the sender {sender} went back to {}, or another copy of it has sent more: \
                     {receiver} holds up to {held}, so any of messages {} to {held} that are on the \
                     transmission queue again would be repeated, as after a RESOLVE CHANNEL that \
                     backed them out",
                    point(confirmed),
                    confirmed + 1
                );
                (repeated, &*one_copy)
            }
            _ => {
                let forked = format!(
                    "message {held} at {receiver} is not the one that {sender} sent under that number, \
                     so one of them was restored or cloned, and any message on the transmission queue \
                     that has arrived from another copy of {sender} would be repeated"
                );
                (forked, &*one_copy)
            }
        };
        let resolve = if record.claims.is_empty() {
            String::new()
        } else {
            let action = if held < confirmed {
                format!("ACTION(BACKOUT) to send them again, since {receiver} does not hold them")
            } else {
                "ACTION(COMMIT) to delete them, or ACTION(BACKOUT) to send them again".to_owned()
            };
            format!(
                "Messages {} to {claimed} are in doubt: list them with `ferry indoubt {sender} \
                 {channel}`, and on {sender} run RESOLVE CHANNEL('{channel}') {action}. ",
                confirmed + 1
            )
        };
        // Numbers that only rise let the next hold say truly which end went back.
        let next = held.max(claimed).saturating_add(1);
        let cause = format!("channel {channel} is out of step: {what_happened}");
        Error::new(Reason::CHANNEL_OUT_OF_STEP, cause).with_remedy(format!(
            "{first_step}{resolve}To accept that and go on, run RESET CHANNEL('{channel}') \
             SEQNUM({next}) on {sender}."
        ))
    }
}

fn point(sequence: u64) -> String {
    match sequence {
        0 => "before the first message".to_owned(),
        _ => format!("message {sequence}"),
    }
}

#[cfg(test)]
mod tests {
    use ferrymq_proto::link::{BatchId, Incarnation, Partner};

    use super::*;

    fn at(sequence: u64, batch: u64) -> Position {
        Position {
            sequence,
            batch: BatchId(batch),
        }
    }

    /// Confirmed up to 10 in batch 1, with 11 to 15 claimed in batch 2 and 16 to 20 in batch 3.
    fn record() -> SenderRecord {
        let span = |batch, first, last| Span {
            batch: BatchId(batch),
            first,
            last,
        };
        SenderRecord {
            confirmed: at(10, 1),
            claims: vec![span(2, 11, 15), span(3, 16, 20)],
            ..SenderRecord::default()
        }
    }

    fn decide(record: &SenderRecord, position: Position) -> Resync {
        let (sender, receiver) = ("A".parse().unwrap(), "B".parse().unwrap());
        resync(
            &"A.B".parse().unwrap(),
            &sender,
            record,
            &receiver,
            position,
        )
    }

    #[track_caller]
    fn assert_held(record: &SenderRecord, position: Position, reason: Reason, phrases: &[&str]) {
        let Resync::Hold(error) = decide(record, position) else {
            panic!("{position:?} was not held");
        };
        assert_eq!(error.reason(), reason);
        for phrase in phrases {
            assert!(error.to_string().contains(phrase), "{error}");
        }
    }

    #[test]
    fn the_confirmed_position_or_one_in_a_claim_runs() {
        for position in [at(10, 1), at(11, 2), at(15, 2), at(16, 3), at(20, 3)] {
            assert_eq!(decide(&record(), position), Resync::Run);
        }
    }

    #[test]
    fn both_at_zero_runs() {
        assert_eq!(
            decide(&SenderRecord::default(), Position::ZERO),
            Resync::Run
        );
    }

    #[test]
    fn claims_with_another_partner_hold_until_resolve() {
        for (name, phrase) in [
            ("B", "an earlier B"),
            ("C", "C, but the channel now reaches B"),
        ] {
            let partner = Partner {
                name: name.parse().unwrap(),
                incarnation: Incarnation(9),
            };
            let record = SenderRecord {
                foreign: Some(ForeignClaims {
                    partner,
                    first: 4,
                    last: 8,
                }),
                ..SenderRecord::default()
            };
            let phrases = [
                "messages 4 to 8",
                phrase,
                "`ferry indoubt A A.B`",
                "RESOLVE CHANNEL('A.B')",
            ];
            assert_held(&record, Position::ZERO, Reason::CHANNEL_INDOUBT, &phrases);
        }
    }

    #[test]
    fn a_receiver_that_went_back_holds_until_reset() {
        for (position, lost) in [
            (at(7, 1), "messages 8 to 10"),
            (Position::ZERO, "messages 1 to 10"),
        ] {
            let phrases = [
                "receiver B went back",
                lost,
                "Messages 11 to 20 are in doubt",
                "RESOLVE CHANNEL('A.B') ACTION(BACKOUT)",
                "RESET CHANNEL('A.B') SEQNUM(21) on A",
            ];
            assert_held(&record(), position, Reason::CHANNEL_OUT_OF_STEP, &phrases);
        }
    }

    #[test]
    fn a_sender_that_went_back_holds_until_reset() {
        let reason = Reason::CHANNEL_OUT_OF_STEP;
        let phrases = [
            "sender A went back",
            "messages 11 to 21",
            "repeated",
            "SEQNUM(22)",
        ];
        assert_held(&record(), at(21, 4), reason, &phrases);
        let phrases = ["sender A went back", "messages 1 to 3", "run RESET CHANNEL"];
        assert_held(&SenderRecord::default(), at(3, 4), reason, &phrases);
    }

    #[test]
    fn a_known_number_in_another_batch_holds_until_reset() {
        for position in [at(10, 9), at(12, 9), at(16, 2), at(15, 3)] {
            assert_held(
                &record(),
                position,
                Reason::CHANNEL_OUT_OF_STEP,
                &["restored or cloned"],
            );
        }
    }

    #[test]
    fn a_salvaged_sender_holds_though_the_positions_agree() {
        let record = SenderRecord {
            salvaged: true,
            ..record()
        };
        let phrases = [
            "A was salvaged",
            "ACTION(COMMIT) SEQNUM(12)",
            "RESET CHANNEL('A.B') SEQNUM(21)",
        ];
        assert_held(&record, at(12, 2), Reason::CHANNEL_OUT_OF_STEP, &phrases);
    }

    #[test]
    fn a_pending_reset_is_adopted_wherever_the_receiver_stands() {
        let record = SenderRecord {
            reset: Some(at(99, 7)),
            ..SenderRecord::default()
        };
        for position in [Position::ZERO, at(5, 5), at(99, 7)] {
            assert_eq!(decide(&record, position), Resync::Adopt(at(99, 7)));
        }
    }
}
