//! Which MQSC command each PCF command is.

use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::selectors::{self, Selector};

use crate::tables::*;

#[derive(Clone, Copy)]
pub struct Command {
    pub verb: &'static str,
    /// For QUEUE, the command's TYPE says which.
    pub noun: &'static str,
    /// The parameter that names its object.
    pub name: Option<i32>,
    /// The parameter that names the object to copy.
    pub like: Option<i32>,
    /// What it takes besides `fields`, and besides `COMMON`.
    pub options: &'static [Selector],
    /// The attributes that it sets or shows, starting with the name.
    pub fields: &'static [&'static [Selector]],
    pub answer: Answer,
}

#[derive(Clone, Copy)]
pub enum Answer {
    Done,
    /// A reply for each object. The parameter `chosen` lists its fields, but for the first few.
    Fields {
        chosen: i32,
        always: usize,
    },
    /// One reply, with a list of names, and maybe one of their types.
    Names {
        names: i32,
        types: Option<i32>,
    },
}

/// The commands of one type of object.
struct Family {
    noun: &'static str,
    fields: &'static [&'static [Selector]],
    /// Create, change, delete, copy and inquire.
    commands: [i32; 5],
    /// The parameters that name the source and the target of a copy, and that choose what an inquiry shows.
    parameters: [i32; 3],
    /// The command that lists their names, and the two lists in its reply.
    listing: Option<(i32, i32, Option<i32>)>,
}

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    Family {
        noun: "QUEUE", fields: &[selectors::QUEUE],
        commands: [MQCMD_CREATE_Q, MQCMD_CHANGE_Q, MQCMD_DELETE_Q, MQCMD_COPY_Q, MQCMD_INQUIRE_Q],
        parameters: [MQCACF_FROM_Q_NAME, MQCACF_TO_Q_NAME, MQIACF_Q_ATTRS],
        listing: Some((MQCMD_INQUIRE_Q_NAMES, MQCACF_Q_NAMES, Some(MQIACF_Q_TYPES))),
    },
    Family {
        noun: "CHANNEL", fields: &[CHANNEL],
        commands: [MQCMD_CREATE_CHANNEL, MQCMD_CHANGE_CHANNEL, MQCMD_DELETE_CHANNEL, MQCMD_COPY_CHANNEL, MQCMD_INQUIRE_CHANNEL],
        parameters: [MQCACF_FROM_CHANNEL_NAME, MQCACF_TO_CHANNEL_NAME, MQIACF_CHANNEL_ATTRS],
        listing: Some((MQCMD_INQUIRE_CHANNEL_NAMES, MQCACH_CHANNEL_NAMES, Some(MQIACH_CHANNEL_TYPES))),
    },
    Family {
        noun: "NAMELIST", fields: &[selectors::NAMELIST],
        commands: [MQCMD_CREATE_NAMELIST, MQCMD_CHANGE_NAMELIST, MQCMD_DELETE_NAMELIST, MQCMD_COPY_NAMELIST, MQCMD_INQUIRE_NAMELIST],
        parameters: [MQCACF_FROM_NAMELIST_NAME, MQCACF_TO_NAMELIST_NAME, MQIACF_NAMELIST_ATTRS],
        listing: Some((MQCMD_INQUIRE_NAMELIST_NAMES, MQCACF_NAMELIST_NAMES, None)),
    },
    Family {
        noun: "PROCESS", fields: &[selectors::PROCESS],
        commands: [MQCMD_CREATE_PROCESS, MQCMD_CHANGE_PROCESS, MQCMD_DELETE_PROCESS, MQCMD_COPY_PROCESS, MQCMD_INQUIRE_PROCESS],
        parameters: [MQCACF_FROM_PROCESS_NAME, MQCACF_TO_PROCESS_NAME, MQIACF_PROCESS_ATTRS],
        listing: Some((MQCMD_INQUIRE_PROCESS_NAMES, MQCACF_PROCESS_NAMES, None)),
    },
    Family {
        noun: "AUTHINFO", fields: &[AUTHINFO],
        commands: [MQCMD_CREATE_AUTH_INFO, MQCMD_CHANGE_AUTH_INFO, MQCMD_DELETE_AUTH_INFO, MQCMD_COPY_AUTH_INFO, MQCMD_INQUIRE_AUTH_INFO],
        parameters: [MQCACF_FROM_AUTH_INFO_NAME, MQCACF_TO_AUTH_INFO_NAME, MQIACF_AUTH_INFO_ATTRS],
        listing: Some((MQCMD_INQUIRE_AUTH_INFO_NAMES, MQCACF_AUTH_INFO_NAMES, Some(MQIACH_AUTH_INFO_TYPES))),
    },
    Family {
        noun: "LISTENER", fields: &[LISTENER],
        commands: [MQCMD_CREATE_LISTENER, MQCMD_CHANGE_LISTENER, MQCMD_DELETE_LISTENER, MQCMD_COPY_LISTENER, MQCMD_INQUIRE_LISTENER],
        parameters: [MQCACF_FROM_LISTENER_NAME, MQCACF_TO_LISTENER_NAME, MQIACF_LISTENER_ATTRS],
        listing: None,
    },
    Family {
        noun: "SERVICE", fields: &[SERVICE],
        commands: [MQCMD_CREATE_SERVICE, MQCMD_CHANGE_SERVICE, MQCMD_DELETE_SERVICE, MQCMD_COPY_SERVICE, MQCMD_INQUIRE_SERVICE],
        parameters: [MQCACF_FROM_SERVICE_NAME, MQCACF_TO_SERVICE_NAME, MQIACF_SERVICE_ATTRS],
        listing: None,
    },
];

#[rustfmt::skip]
pub fn find(code: i32) -> Option<Command> {
    let act = |verb, noun, name, options| Command { verb, noun, name, like: None, options, fields: &[], answer: Answer::Done };
    let show = |noun, name, options, fields, chosen, always| Command { fields, answer: Answer::Fields { chosen, always }, ..act("DISPLAY", noun, name, options) };
    let (queue, channel, listener) = (Some(MQCA_Q_NAME), Some(MQCACH_CHANNEL_NAME), Some(MQCACH_LISTENER_NAME));
    let (service, cluster, connection) = (Some(MQCA_SERVICE_NAME), Some(MQCA_CLUSTER_NAME), Some(MQBACF_CONNECTION_ID));
    Some(match code {
        MQCMD_CHANGE_Q_MGR => Command { fields: &[selectors::QUEUE_MANAGER], ..act("ALTER", "QMGR", None, &[]) },
        MQCMD_INQUIRE_Q_MGR => show("QMGR", None, &[], &[selectors::QUEUE_MANAGER], MQIACF_Q_MGR_ATTRS, 1),
        MQCMD_INQUIRE_Q_MGR_STATUS => show("QMSTATUS", None, &[], &[QUEUE_MANAGER_STATUS], MQIACF_Q_MGR_STATUS_ATTRS, 2),
        MQCMD_PING_Q_MGR => act("PING", "QMGR", None, &[]),
        MQCMD_CLEAR_Q => act("CLEAR", "QLOCAL", queue, &[]),
        MQCMD_INQUIRE_Q_STATUS => show("QSTATUS", queue, &[], &[QUEUE_STATUS, APPLICATION], MQIACF_Q_STATUS_ATTRS, 2),
        MQCMD_RESET_Q_STATS => Command { verb: "RESET", ..show("QSTATS", queue, &[], &[QUEUE_STATISTICS], MQIACF_Q_ATTRS, 1) },
        MQCMD_START_CHANNEL => act("START", "CHANNEL", channel, &[]),
        MQCMD_STOP_CHANNEL => act("STOP", "CHANNEL", channel, CHANNEL_CONTROL),
        MQCMD_PING_CHANNEL => act("PING", "CHANNEL", channel, CHANNEL_CONTROL),
        MQCMD_RESET_CHANNEL => act("RESET", "CHANNEL", channel, CHANNEL_CONTROL),
        MQCMD_RESOLVE_CHANNEL => act("RESOLVE", "CHANNEL", channel, CHANNEL_CONTROL),
        MQCMD_INQUIRE_CHANNEL_STATUS => show("CHSTATUS", channel, &[], &[CHANNEL_STATUS], MQIACH_CHANNEL_INSTANCE_ATTRS, 7),
        MQCMD_START_CHANNEL_LISTENER => act("START", "LISTENER", listener, &[]),
        MQCMD_STOP_CHANNEL_LISTENER => act("STOP", "LISTENER", listener, &[]),
        MQCMD_INQUIRE_LISTENER_STATUS => show("LSSTATUS", listener, &[], &[LISTENER_STATUS], MQIACF_LISTENER_STATUS_ATTRS, 2),
        MQCMD_START_SERVICE => act("START", "SERVICE", service, &[]),
        MQCMD_STOP_SERVICE => act("STOP", "SERVICE", service, &[]),
        MQCMD_INQUIRE_SERVICE_STATUS => show("SVSTATUS", service, &[], &[SERVICE_STATUS], MQIACF_SERVICE_STATUS_ATTRS, 2),
        MQCMD_INQUIRE_CONNECTION => show("CONN", connection, &[], &[CONNECTION, APPLICATION], MQIACF_CONNECTION_ATTRS, 4),
        MQCMD_STOP_CONNECTION => Command { fields: &[CONNECTION], ..act("STOP", "CONN", connection, &[]) },
        MQCMD_SET_AUTH_REC => act("SET", "AUTHREC", None, AUTHORITY),
        MQCMD_DELETE_AUTH_REC => act("DELETE", "AUTHREC", None, AUTHORITY),
        MQCMD_INQUIRE_AUTH_RECS => show("AUTHREC", None, &[], &[AUTHORITY], MQIACF_AUTH_PROFILE_ATTRS, 3),
        MQCMD_INQUIRE_ENTITY_AUTH => show("ENTAUTH", None, &[], &[ENTITY_AUTHORITY, AUTHORITY], MQIACF_AUTH_PROFILE_ATTRS, 4),
        MQCMD_SET_CHLAUTH_REC => act("SET", "CHLAUTH", channel, CHANNEL_RULE),
        MQCMD_INQUIRE_CHLAUTH_RECS => show("CHLAUTH", channel, &[], &[CHANNEL_RULE], MQIACF_CHLAUTH_ATTRS, 2),
        MQCMD_REFRESH_SECURITY => act("REFRESH", "SECURITY", None, SECURITY),
        MQCMD_INQUIRE_CLUSTER_Q_MGR => show("CLUSQMGR", Some(MQCA_CLUSTER_Q_MGR_NAME), &[], &[CLUSTER_MEMBER, CHANNEL], MQIACF_CLUSTER_Q_MGR_ATTRS, 3),
        MQCMD_SUSPEND_Q_MGR_CLUSTER => act("SUSPEND", "QMGR", None, CLUSTER_CONTROL),
        MQCMD_RESUME_Q_MGR_CLUSTER => act("RESUME", "QMGR", None, CLUSTER_CONTROL),
        MQCMD_REFRESH_CLUSTER => act("REFRESH", "CLUSTER", cluster, CLUSTER_CONTROL),
        MQCMD_RESET_CLUSTER => act("RESET", "CLUSTER", cluster, CLUSTER_CONTROL),
        _ => return FAMILIES.iter().find_map(|family| family.command(code)),
    })
}

impl Family {
    fn command(&self, code: i32) -> Option<Command> {
        let ([create, change, delete, copy, inquire], [from, to, chosen]) =
            (self.commands, self.parameters);
        let base = Command {
            verb: "DISPLAY",
            noun: self.noun,
            name: Some(self.fields[0][0].number),
            like: None,
            options: &[],
            fields: self.fields,
            answer: Answer::Done,
        };
        let has_types = self.listing.is_some_and(|(.., types)| types.is_some());
        Some(match code {
            _ if code == create => Command {
                verb: "DEFINE",
                ..base
            },
            _ if code == change => Command {
                verb: "ALTER",
                ..base
            },
            _ if code == delete => Command {
                verb: "DELETE",
                ..base
            },
            _ if code == copy => Command {
                verb: "DEFINE",
                name: Some(to),
                like: Some(from),
                ..base
            },
            _ if code == inquire => Command {
                answer: Answer::Fields {
                    chosen,
                    always: 1 + usize::from(has_types),
                },
                ..base
            },
            _ => {
                let (_, names, types) = self.listing.filter(|(command, ..)| *command == code)?;
                Command {
                    answer: Answer::Names { names, types },
                    ..base
                }
            }
        })
    }
}

impl Command {
    /// Of a keyword that is in two tables, the first counts.
    pub fn fields(&self) -> impl Iterator<Item = &'static Selector> + use<> {
        let tables = self.fields;
        let is_first = move |table: usize, selector: &Selector| {
            tables[..table]
                .iter()
                .copied()
                .flatten()
                .all(|earlier| earlier.keyword != selector.keyword)
        };
        tables
            .iter()
            .enumerate()
            .flat_map(move |(index, table)| table.iter().filter(move |it| is_first(index, it)))
    }

    pub fn parameter(&self, number: i32) -> Option<&'static Selector> {
        self.options
            .iter()
            .chain(self.fields())
            .chain(COMMON)
            .find(|selector| selector.number == number)
    }
}

#[cfg(test)]
mod tests {
    use ferrymq_objects::{Domain, Kind, Value, command_noun, namespace};
    use ferrymq_proto::v1::ObjectType;

    use super::*;
    use crate::replies::words;

    /// FerryMQ's own, which PCF has no numbers for. An escape sets them.
    const WITHOUT_SELECTOR: [&str; 1] = ["ALLOWANON"];

    #[test]
    fn every_attribute_has_a_selector_that_carries_each_of_its_values() {
        let mut checked = 0;
        for kind in Kind::ALL.into_iter().filter(|kind| kind.lack().is_none()) {
            let noun = match namespace(kind.object_type()) {
                ObjectType::Clntconn => "CHANNEL",
                other => command_noun(other),
            };
            let family = FAMILIES.iter().find(|family| family.noun == noun);
            let command = find(family.map_or(MQCMD_CHANGE_Q_MGR, |it| it.commands[1])).unwrap();
            for attribute in kind
                .attributes()
                .iter()
                .filter(|it| !WITHOUT_SELECTOR.contains(&it.keyword()))
            {
                let place = format!("{} of {kind}", attribute.keyword());
                let selector = command
                    .fields()
                    .find(|it| it.keyword == attribute.keyword())
                    .expect(&place);
                assert_eq!(
                    command.parameter(selector.number).unwrap().keyword,
                    selector.keyword,
                    "{place}"
                );
                let mut values = vec![attribute.default_value()];
                if let Domain::Choice(choices)
                | Domain::Choices(choices)
                | Domain::ChoiceOrNumber { choices, .. } = attribute.domain()
                {
                    values.extend(
                        choices
                            .iter()
                            .map(|choice| Value::Text((*choice).to_owned())),
                    );
                }
                for value in values.iter().filter(|value| !value.is_blank()) {
                    let carried = selector
                        .value(&words(value))
                        .unwrap_or_else(|| panic!("{value} in {place}"));
                    assert_eq!(
                        selector.value(&selector.words(&carried).unwrap()),
                        Some(carried),
                        "{place}"
                    );
                    checked += 1;
                }
            }
        }
        assert!(checked > 1000, "{checked}");
    }
}
