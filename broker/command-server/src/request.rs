//! From a command's parameters to its call, and its outcome.

use std::collections::BTreeSet;

use ferrymq_client::{Error, Reason};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{
    fault,
    pcf::{Pcf, Value},
    selectors::{Form, Selector, unpadded},
};
use ferrymq_mqsc::{Call, Row, Script, Session};
use ferrymq_proto::Channel;

use crate::{
    commands::{self, Answer, Command},
    filter::Filter,
    replies::Replies,
    statistics,
};

const QUEUE_TYPES: [&str; 4] = ["QLOCAL", "QALIAS", "QREMOTE", "QMODEL"];

struct Request {
    command: Command,
    call: Call,
    /// Empty for all.
    chosen: Vec<i32>,
    filters: Vec<Filter>,
}

pub async fn execute(pcf: &Pcf, channel: Channel) -> Replies {
    let outcome = async {
        check_header(&pcf.header)?;
        if pcf.header.Command == MQCMD_ESCAPE {
            return escape(pcf, channel).await;
        }
        let request = Request::read(pcf)?;
        let rows = match request.run(channel).await {
            Err(error)
                if matches!(request.command.answer, Answer::Names { .. })
                    && error.reason() == Reason::UNKNOWN_OBJECT_NAME =>
            {
                Vec::new()
            }
            rows => rows.map_err(|error| as_pcf_says(error, &request.command))?,
        };
        Ok(Replies::of(
            &request.command,
            rows,
            &request.chosen,
            &request.filters,
        ))
    };
    outcome.await.unwrap_or_else(Replies::failure)
}

fn check_header(header: &MQCFH) -> Result<(), Error> {
    let faults = [
        (
            ![MQCFT_COMMAND, MQCFT_COMMAND_XR].contains(&header.Type),
            MQRCCF_CFH_TYPE_ERROR,
            "Type",
        ),
        (
            header.MsgSeqNumber != 1,
            MQRCCF_CFH_MSG_SEQ_NUMBER_ERR,
            "MsgSeqNumber",
        ),
        (
            header.Control != MQCFC_LAST,
            MQRCCF_CFH_CONTROL_ERROR,
            "Control",
        ),
    ];
    faults
        .into_iter()
        .find(|(is_wrong, ..)| *is_wrong)
        .map_or(Ok(()), |(_, reason, field)| {
            Err(mistake(reason, format!("its header's {field} is wrong")))
        })
}

async fn escape(pcf: &Pcf, channel: Channel) -> Result<Replies, Error> {
    let find = |wanted| {
        pcf.parameters
            .iter()
            .find(|(number, _)| *number == wanted)
            .map(|(_, value)| value)
    };
    if find(MQIACF_ESCAPE_TYPE) != Some(&Value::Integer(MQET_MQSC)) {
        return Err(mistake(
            MQRCCF_ESCAPE_TYPE_ERROR,
            "an escape's type must be MQET_MQSC".into(),
        ));
    }
    let Some(Value::Text(text)) = find(MQCACF_ESCAPE_TEXT) else {
        return Err(mistake(
            MQRCCF_PARM_COUNT_TOO_SMALL,
            "an escape has no text".into(),
        ));
    };
    let statements = Vec::from_iter(
        Script::new(unpadded(text).as_bytes())
            .filter_map(|line| line.ok()?.statement)
            .take(2),
    );
    let [statement] = &statements[..] else {
        return Err(mistake(
            MQRCCF_PARM_SYNTAX_ERROR,
            "an escape holds exactly one command".into(),
        ));
    };
    let outcome = Session::new(channel, "escape").run(statement).await;
    Ok(Replies::of_text(
        &outcome.text,
        outcome.failure.map(|failure| failure.error),
    ))
}

impl Request {
    fn read(pcf: &Pcf) -> Result<Self, Error> {
        let code = pcf.header.Command;
        let command = commands::find(code).ok_or_else(|| {
            mistake(
                MQRCCF_CFH_COMMAND_ERROR,
                format!("command {code} is not offered"),
            )
        })?;
        let call = Call {
            verb: command.verb,
            noun: command.noun.to_owned(),
            ..Call::default()
        };
        let mut request = Self {
            command,
            call,
            chosen: Vec::new(),
            filters: Vec::new(),
        };
        let mut seen = BTreeSet::new();
        for (number, value) in &pcf.parameters {
            if let Some(filter) = Filter::read(&command, *number, value)? {
                request.filters.push(filter);
            } else if seen.insert(number) {
                request.take(*number, value)?;
            } else {
                let reason = if matches!(value, Value::Text(_)) {
                    MQRCCF_CFST_DUPLICATE_PARM
                } else {
                    MQRCCF_CFIN_DUPLICATE_PARM
                };
                return Err(mistake(
                    reason,
                    format!("parameter {number} is given twice"),
                ));
            }
        }
        if request.call.name.is_none() && command.name.is_some() {
            return Err(mistake(
                MQRCCF_PARM_COUNT_TOO_SMALL,
                "it names no object".into(),
            ));
        }
        request.name_holder();
        Ok(request)
    }

    fn take(&mut self, number: i32, value: &Value) -> Result<(), Error> {
        let Command {
            name, like, answer, ..
        } = self.command;
        let chooses = matches!(answer, Answer::Fields { chosen, .. } if chosen == number);
        match value {
            Value::Integers(chosen) if chooses => self.chosen.clone_from(chosen),
            Value::Integer(chosen) if chooses => self.chosen = vec![*chosen],
            Value::Text(text) if name == Some(number) => {
                self.call.name = Some(unpadded(text).to_owned())
            }
            Value::Text(text) if like == Some(number) => {
                self.add("LIKE", vec![unpadded(text).to_owned()])
            }
            Value::Text(text) if number == MQCACF_COMMAND_SCOPE && unpadded(text).is_empty() => {}
            // Monitors send it, though only local queues have a status.
            Value::Integer(_) if number == MQIA_Q_TYPE && self.command.noun == "QSTATUS" => {}
            Value::Bytes(start)
                if number == MQBACF_GENERIC_CONNECTION_ID
                    && self.command.verb == "DISPLAY"
                    && name == Some(MQBACF_CONNECTION_ID) =>
            {
                self.call.name = Some("*".to_owned());
                self.filters
                    .push(Filter::starting_with(MQBACF_CONNECTION_ID, start));
            }
            _ => {
                let selector = self.command.parameter(number);
                let (selector, words) = selector
                    .and_then(|it| Some((it, it.words(value)?)))
                    .ok_or_else(|| unknown(number, value))?;
                self.take_words(selector, words)?;
            }
        }
        Ok(())
    }

    /// Where the two languages differ in more than spelling, this knows it.
    fn take_words(&mut self, selector: &Selector, words: Vec<String>) -> Result<(), Error> {
        let (keyword, first) = (selector.keyword, words.first().cloned().unwrap_or_default());
        let displays = self.command.verb == "DISPLAY";
        match (keyword, first.as_str(), selector.form) {
            _ if self.command.name == Some(selector.number) => self.call.name = Some(first),
            ("FORCE" | "CLUSINFO", "NO", _) | ("QSGDISP" | "CHLDISP", ..) => {}
            (_, "YES", Form::Flag) => self.call.parameters.push((keyword.to_owned(), None)),
            (_, "NO", Form::Flag) => self.call.parameters.push((format!("NO{keyword}"), None)),
            (_, _, Form::Flag) => {
                return Err(mistake(
                    MQRCCF_ATTR_VALUE_ERROR,
                    format!("{keyword} cannot be {first}"),
                ));
            }
            ("INSTANCE", ..) => self.call.parameters.push((first, None)),
            ("AUTHOPTS", options, _) => {
                if options
                    .parse::<i32>()
                    .is_ok_and(|options| options & MQAUTHOPT_NAME_EXPLICIT != 0)
                    && self.command.noun == "AUTHREC"
                {
                    self.add("MATCH", vec!["EXACT".to_owned()]);
                }
            }
            ("TYPE" | "CHLTYPE" | "AUTHTYPE" | "OBJTYPE" | "TRPTYPE", "ALL", _)
                if displays && self.command.noun != "CONN" => {}
            ("TYPE", ..) if self.command.noun == "QUEUE" && !displays => self.call.noun = first,
            ("CHLTYPE", kind, _) if self.command.verb == "DELETE" && kind != "CLNTCONN" => {}
            _ => self.add(keyword, words),
        }
        Ok(())
    }

    fn add(&mut self, keyword: &str, words: Vec<String>) {
        self.call.parameters.push((keyword.to_owned(), Some(words)));
    }

    /// MQSC has a keyword for each kind of holder, where PCF has a name and a type.
    fn name_holder(&mut self) {
        let parameters = &mut self.call.parameters;
        let kind = parameters
            .extract_if(.., |(keyword, _)| keyword == "ENTTYPE")
            .next();
        let kind = kind
            .and_then(|(_, words)| words?.pop())
            .unwrap_or("PRINCIPAL".to_owned());
        parameters
            .iter_mut()
            .filter(|(keyword, _)| keyword == "ENTITY")
            .for_each(|(keyword, _)| keyword.clone_from(&kind));
    }

    async fn run(&self, channel: Channel) -> Result<Vec<Row>, Error> {
        let call = &self.call;
        if call.noun == "QSTATS" {
            return statistics::reset(call, channel).await;
        } else if call.noun != "QUEUE" || call.verb == "DISPLAY" {
            return call.clone().run(channel).await;
        } else if call.verb != "DELETE" {
            return Err(mistake(
                MQRCCF_PARM_COUNT_TOO_SMALL,
                "it gives no MQIA_Q_TYPE".into(),
            ));
        }
        // Asking for its type would need a right that deleting does not.
        let mut outcome = Ok(Vec::new());
        for noun in QUEUE_TYPES {
            let mut attempt = Call {
                noun: noun.to_owned(),
                ..call.clone()
            };
            attempt
                .parameters
                .retain(|(keyword, _)| noun == "QLOCAL" || !keyword.ends_with("PURGE"));
            outcome = attempt.run(channel.clone()).await;
            if !outcome
                .as_ref()
                .is_err_and(|error| error.reason() == Reason::OBJECT_WRONG_TYPE)
            {
                break;
            }
        }
        outcome
    }
}

fn as_pcf_says(error: Error, command: &Command) -> Error {
    let reason = match error.reason() {
        Reason::OBJECT_ALREADY_EXISTS if command.noun == "CHANNEL" => MQRCCF_CHANNEL_ALREADY_EXISTS,
        Reason::OBJECT_ALREADY_EXISTS => MQRCCF_OBJECT_ALREADY_EXISTS,
        Reason::OBJECT_NAME_ERROR => MQRCCF_OBJECT_NAME_ERROR,
        _ => return error,
    };
    fault(reason, error.cause()).with_remedy(error.remedy().to_owned())
}

fn unknown(number: i32, value: &Value) -> Error {
    let reason = match value {
        Value::Text(_) => MQRCCF_CFST_PARM_ID_ERROR,
        Value::Texts(_) => MQRCCF_CFSL_PARM_ID_ERROR,
        Value::Integers(_) => MQRCCF_CFIL_PARM_ID_ERROR,
        Value::Bytes(_) => MQRCCF_CFBS_PARM_ID_ERROR,
        _ => MQRCCF_CFIN_PARM_ID_ERROR,
    };
    mistake(
        reason,
        format!("it takes no parameter {number} of that type"),
    )
}

pub fn mistake(reason: i32, why: String) -> Error {
    fault(reason, format!("the command is refused: {why}"))
        .with_remedy("Correct the program that sends it.")
}
