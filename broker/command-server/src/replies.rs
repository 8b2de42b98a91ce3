//! A command's outcome as PCF.

use ferrymq_client::{Error, Reason};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::pcf::{Pcf, Value};
use ferrymq_mqsc::Row;
use ferrymq_objects::Value as Field;

use crate::{
    commands::{Answer, Command},
    filter::Filter,
};

/// Each stands for many attributes, and gets them all.
const GROUPS: [i32; 7] = [
    MQIACF_ALL,
    MQIACF_MONITORING,
    MQIACF_Q_MGR_CLUSTER,
    MQIACF_Q_MGR_DQM,
    MQIACF_Q_MGR_EVENT,
    MQIACF_Q_MGR_PUBSUB,
    MQIACF_Q_MGR_SYSTEM,
];

const OPEN_OPTIONS: [(&str, i32); 6] = [
    ("MQOO_INPUT_SHARED", MQOO_INPUT_SHARED),
    ("MQOO_INPUT_EXCLUSIVE", MQOO_INPUT_EXCLUSIVE),
    ("MQOO_BROWSE", MQOO_BROWSE),
    ("MQOO_OUTPUT", MQOO_OUTPUT),
    ("MQOO_INQUIRE", MQOO_INQUIRE),
    ("MQOO_SET", MQOO_SET),
];

type Parameters = Vec<(i32, Value)>;

pub struct Replies {
    each: Vec<Parameters>,
    pub error: Option<Error>,
}

impl Replies {
    pub fn failure(error: Error) -> Self {
        Self {
            each: Vec::new(),
            error: Some(error),
        }
    }

    /// One for each of MQSC's messages.
    pub fn of_text(text: &str, error: Option<Error>) -> Self {
        let mut messages: Vec<String> = Vec::new();
        for line in text.lines() {
            match messages
                .last_mut()
                .filter(|_| !line.starts_with("AMQ") || error.is_some())
            {
                Some(message) => *message += &format!("\n{line}"),
                None => messages.push(line.to_owned()),
            }
        }
        let reply = |text| {
            vec![
                (MQIACF_ESCAPE_TYPE, Value::Integer(MQET_MQSC)),
                (MQCACF_ESCAPE_TEXT, Value::Text(text)),
            ]
        };
        Self {
            each: messages.into_iter().map(reply).collect(),
            error,
        }
    }

    pub fn of(command: &Command, rows: Vec<Row>, chosen: &[i32], filters: &[Filter]) -> Self {
        let objects = rows
            .into_iter()
            .map(|row| parameters(command, &completed(row)));
        let objects = objects.filter(|fields| filters.iter().all(|filter| filter.passes(fields)));
        let each = match command.answer {
            Answer::Done => Vec::new(),
            Answer::Fields { .. }
                if chosen.is_empty() || chosen.iter().any(|it| GROUPS.contains(it)) =>
            {
                objects.collect()
            }
            Answer::Fields { always, .. } => {
                let always = command.fields().take(always).map(|field| field.number);
                let shown = Vec::from_iter(
                    always
                        .chain(filters.iter().map(|it| it.selector))
                        .chain(chosen.iter().copied()),
                );
                objects
                    .map(|fields| {
                        fields
                            .into_iter()
                            .filter(|(number, _)| shown.contains(number))
                            .collect()
                    })
                    .collect()
            }
            Answer::Names {
                names: names_selector,
                types: types_selector,
            } => {
                let (mut names, mut types) = (Vec::new(), Vec::new());
                for (_, value) in objects
                    .flat_map(|fields| fields.into_iter().take(1 + types_selector.iter().len()))
                {
                    match value {
                        Value::Text(name) => names.push(name),
                        Value::Integer(kind) => types.push(kind),
                        _ => {}
                    }
                }
                let types = types_selector.map(|selector| (selector, Value::Integers(types)));
                vec![
                    [(names_selector, Value::Texts(names))]
                        .into_iter()
                        .chain(types)
                        .collect(),
                ]
            }
        };
        Self { each, error: None }
    }

    /// There is always one, and the last says so.
    pub fn into_messages(mut self, command: i32) -> Vec<Pcf> {
        if self.each.is_empty() {
            self.each.push(Vec::new());
        }
        let (completion, reason) = match self.error.map(|error| error.reason().code() as i32) {
            None => (MQCC_OK, MQRC_NONE),
            // Programs know none of FerryMQ's own.
            Some(5000..) => (MQCC_FAILED, MQRCCF_COMMAND_FAILED),
            Some(reason) => (MQCC_FAILED, reason),
        };
        let count = self.each.len() as i32;
        let message = |(number, parameters)| {
            let header = MQCFH {
                Type: MQCFT_RESPONSE,
                Version: MQCFH_VERSION_3,
                Command: command,
                MsgSeqNumber: number,
                Control: if number == count {
                    MQCFC_LAST
                } else {
                    MQCFC_NOT_LAST
                },
                CompCode: completion,
                Reason: reason,
                ..MQCFH::default()
            };
            Pcf::new(header, parameters)
        };
        (1..).zip(self.each).map(message).collect()
    }
}

/// Monitors meet these all day, and the engine logs its own refusals.
pub fn is_routine(error: &Error) -> bool {
    let absences = [
        Reason::UNKNOWN_OBJECT_NAME,
        Reason::CHL_STATUS_NOT_FOUND,
        Reason::LSTR_STATUS_NOT_FOUND,
        Reason::SERV_STATUS_NOT_FOUND,
    ];
    absences.contains(&error.reason()) || error.reason() == Reason::NOT_AUTHORIZED
}

pub fn words(field: &Field) -> Vec<String> {
    match field {
        Field::List(items) => items.clone(),
        Field::Flag(flag) => vec![if *flag { "YES" } else { "NO" }.to_owned()],
        other => vec![other.to_string()],
    }
}

fn parameters(command: &Command, row: &Row) -> Parameters {
    command
        .fields()
        .filter_map(|field| Some((field.number, field.value(&words(row.get(field.keyword)?))?)))
        .collect()
}

/// With what PCF has a field for, and MQSC says otherwise or not at all.
fn completed(mut row: Row) -> Row {
    if let Some(instance) = ["CURRENT", "SAVED"]
        .into_iter()
        .find(|keyword| row.contains_key(*keyword))
    {
        row.insert("INSTANCE".into(), Field::Text(instance.into()));
    }
    if row.contains_key("APPLTAG") {
        row.insert("APPLTYPE".into(), Field::Text("USER".into()));
    }
    if let Some(Field::List(names)) = row.get("OPENOPTS") {
        let options = OPEN_OPTIONS
            .iter()
            .filter(|(name, _)| names.iter().any(|it| it == name));
        row.insert(
            "OPENOPTS".into(),
            Field::Number(options.map(|(_, option)| i64::from(*option)).sum()),
        );
    }
    row
}
