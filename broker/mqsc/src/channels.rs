//! The options of the commands that control channels, and how sequence numbers are written.

use ferrymq_proto::{
    ConnectionName, Error, PING_BYTES, QueueManagerName, Reason,
    v1::{self, ResolveAction},
};

use crate::{
    execute::{Admin, answer},
    fault::{Fault, Span},
    lexer::Word,
    parameters::Parameters,
};

pub(crate) fn stop(name: String, given: &mut Parameters) -> Result<v1::StopChannelRequest, Fault> {
    let mode = given.choice("MODE", &["QUIESCE", "FORCE", "TERMINATE"])?;
    let status = given.choice("STATUS", &["STOPPED", "INACTIVE"])?;
    // A blank one, from an unset variable say, must not widen the command to every instance.
    let address = checked(given.value("CONNAME")?, ConnectionName::parse_list)?;
    let partner = checked(given.value("QMNAME")?, str::parse::<QueueManagerName>)?;
    let selector = address.as_ref().or(partner.as_ref());
    if let (Some(selector), Some("STOPPED")) = (selector, status) {
        let remedy = "Use STATUS(INACTIVE), or leave out CONNAME and QMNAME.";
        return Err(Fault::syntax(
            &selector.span,
            "single instances cannot be left STOPPED",
            remedy,
        ));
    }
    Ok(v1::StopChannelRequest {
        name,
        force: mode.is_some_and(|mode| mode != "QUIESCE"),
        inactive: selector.is_some() || status == Some("INACTIVE"),
        connection_name: address.map(|word| word.text).unwrap_or_default(),
        partner: partner.map(|word| word.text).unwrap_or_default(),
    })
}

pub(crate) fn ping(name: String, given: &mut Parameters) -> Result<v1::PingChannelRequest, Fault> {
    let (least, most) = PING_BYTES.into_inner();
    let data_length = match given.value("DATALEN")? {
        None => least,
        Some(word) => {
            let length = word
                .text
                .trim()
                .parse()
                .ok()
                .filter(|length| PING_BYTES.contains(length));
            length.ok_or_else(|| {
                word.refuse("DATALEN", format!("Use a number from {least} to {most}."))
            })?
        }
    };
    Ok(v1::PingChannelRequest { name, data_length })
}

pub(crate) fn resolve(
    name: String,
    span: &Span,
    owner: &str,
    given: &mut Parameters,
) -> Result<v1::ResolveChannelRequest, Fault> {
    let action = given.choice("ACTION", &["COMMIT", "BACKOUT"])?;
    let last = given.number("SEQNUM", 0)?;
    given.finish(owner)?;
    let action = match (action, &last) {
        (Some("COMMIT"), _) => ResolveAction::Commit,
        (Some(_), None) => ResolveAction::Backout,
        (Some(_), Some((_, span))) => {
            let remedy = "Use ACTION(COMMIT) SEQNUM(n) to delete up to n and send the rest again.";
            return Err(Fault::syntax(
                span,
                "SEQNUM does not go with BACKOUT",
                remedy,
            ));
        }
        (None, _) => {
            let remedy =
                "Add ACTION(COMMIT) if the partner has the messages, else ACTION(BACKOUT).";
            let cause = format!("{owner} needs ACTION");
            return Err(Fault::because(Reason::PARM_MISSING, span, cause, remedy));
        }
    };
    Ok(v1::ResolveChannelRequest {
        name,
        action: action.into(),
        sequence_number: last.map(|(number, _)| number),
    })
}

/// A sequence number as status shows it: after SEQWRAP comes 1.
pub(crate) fn wrapped(number: u64, status: &v1::ChannelStatus) -> u64 {
    let past = number
        .checked_sub(1)
        .and_then(|before| before.checked_rem(status.sequence_wrap.into()));
    past.map_or(number, |past| past + 1)
}

/// The request with its SEQNUM, which was read from a status, as the queue manager counts.
pub(crate) async fn unwrap_seqnum(
    admin: &mut Admin,
    mut request: v1::ResolveChannelRequest,
) -> Result<v1::ResolveChannelRequest, Error> {
    if let Some(given) = &mut request.sequence_number {
        let listed = admin.list_channel_status(v1::ListChannelStatusRequest {
            name: request.name.clone(),
            include_inactive: true,
        });
        if let [status] = &answer(listed.await)?.channels[..] {
            *given = unwrapped(*given, status)?;
        }
    }
    Ok(request)
}

/// A number that matches nothing in doubt is left for the queue manager to judge.
fn unwrapped(given: u64, status: &v1::ChannelStatus) -> Result<u64, Error> {
    let possible = status.last_sequence_number..=status.current_sequence_number;
    let mut matches = possible.filter(|number| wrapped(*number, status) == given);
    let (Some(first), second) = (matches.next(), matches.next()) else {
        return Ok(given);
    };
    let Some(second) = second else {
        return Ok(first);
    };
    let wrap = status.sequence_wrap;
    let cause =
        format!("with SEQWRAP({wrap}), SEQNUM({given}) could be message {first} or {second}");
    Err(Error::new(Reason::ATTR_VALUE_ERROR, cause)
        .with_object(&status.name)
        .with_remedy("ALTER the channel to SEQWRAP(999999999) at both ends, and read the partner's LSTSEQNO again."))
}

fn checked<T>(
    word: Option<Word>,
    parse: fn(&str) -> Result<T, Error>,
) -> Result<Option<Word>, Fault> {
    if let Some(Word { text, span }) = &word {
        parse(text).map_err(|error| Fault::new(span, error))?;
    }
    Ok(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_number_is_taken_only_if_it_names_one_message() {
        let in_doubt = |after, through| v1::ChannelStatus {
            last_sequence_number: after,
            current_sequence_number: through,
            sequence_wrap: 100,
            ..Default::default()
        };
        let few = in_doubt(290, 310);
        assert_eq!(
            [0, 1, 100, 101, 300].map(|number| wrapped(number, &few)),
            [0, 1, 100, 1, 100]
        );
        assert_eq!(
            [90, 100, 5, 305, 50].map(|given| unwrapped(given, &few).unwrap()),
            [290, 300, 305, 305, 50]
        );
        let error = unwrapped(5, &in_doubt(0, 150)).unwrap_err();
        assert!(
            error.cause().ends_with("could be message 5 or 105"),
            "{error}"
        );
    }
}
