//! DISPLAY: which objects and fields to show, and their layout.

mod clusters;
mod connections;
mod fields;
mod filter;
mod security;
mod status;
#[cfg(test)]
mod tests;
mod unkept;

use std::collections::BTreeMap;

use ferrymq_objects::{Kind, Value, type_keyword, type_noun};
use ferrymq_proto::{
    Error, Reason,
    log_ids::LogId,
    v1::{self, ObjectType},
};

pub(crate) use self::status::status_fields;
use self::{
    fields::{Field, Shown},
    filter::Filter,
    security::Question,
};
use crate::{
    execute::{Admin, answer},
    fault::{Fault, Span},
    lexer::Word,
    messages::{self, printable},
    parameters::Parameters,
    vocabulary::{Subject, full_noun},
};

const INDENT: &str = "   ";
const COLUMN_WIDTH: usize = 40;

/// One object's values, by keyword. It lacks the fields that do not apply to it.
pub type Row = BTreeMap<String, Value>;

/// A DISPLAY command.
#[derive(Debug)]
pub(crate) struct Query {
    subject: Subject,
    pattern: String,
    /// In the order in which they are printed.
    shown: Vec<&'static str>,
    filters: Vec<Filter>,
    /// SAVED: channels that are inactive too.
    saved: bool,
    /// CLUSINFO: the instances that clusters have, after the local queues.
    with_instances: bool,
    question: Option<Question>,
}

pub(crate) fn fields_of(subject: Subject) -> Vec<Field> {
    match subject {
        Subject::Objects(object_type) => fields::of_objects(object_type),
        _ => status_fields(subject),
    }
}

impl Query {
    pub fn parse(
        subject: Subject,
        noun: &str,
        (pattern, span): (String, &Span),
        given: &mut Parameters,
    ) -> Result<Self, Fault> {
        let is_queue =
            matches!(subject, Subject::Objects(it) if fields::name_keyword(it) == "QUEUE");
        let question = Question::parse(subject, (&pattern, span), given)?;
        let mut filters = Vec::from_iter(type_filter(subject, given)?);
        let subject = match filters.first() {
            Some(filter) if *filter == Filter::equal("TYPE", "QCLUSTER") => Subject::ClusterQueues,
            Some(filter)
                if *filter == Filter::equal("TYPE", "HANDLE")
                    && subject == Subject::QueueStatus =>
            {
                Subject::QueueHandles
            }
            _ => subject,
        };
        let with_instances =
            is_queue && given.bare("CLUSINFO")?.is_some() && subject != Subject::ClusterQueues;
        let mut fields = fields_of(subject);
        let (further, narrowing): (_, &[_]) = match subject {
            Subject::ClusterMembers => (clusters::receiver_fields(), &["CLUSTER", "CHANNEL"]),
            Subject::ClusterQueues => (Vec::new(), &["CLUSTER"]),
            _ if with_instances => (
                status_fields(Subject::ClusterQueues),
                &["CLUSTER", "CLUSNL"],
            ),
            _ if is_queue => (Vec::new(), &["CLUSTER", "CLUSNL"]),
            Subject::ChannelStatus => (Vec::new(), &["XMITQ", "CONNAME"]),
            _ => (Vec::new(), &[]),
        };
        for field in further.into_iter().chain(unkept::fields(subject)) {
            if fields.iter().all(|known| known.keyword != field.keyword) {
                fields.push(field);
            }
        }
        for keyword in narrowing {
            if let Some(written) = given.take_with_values(keyword) {
                filters.push(Filter::like(keyword, written.into_value()?.text));
            }
        }
        let saved =
            subject == Subject::ChannelStatus && given.either("SAVED", "CURRENT")? == Some(true);
        let condition = given
            .take("WHERE")
            .map(|it| Filter::parse(it, &fields, noun));
        filters.extend(condition.transpose()?);

        let mut all = given.bare("ALL")?.is_some();
        if matches!(subject, Subject::ChannelStatus | Subject::QueueStatus) {
            all |= given.bare("MONITOR")?.is_some();
        } else if subject == Subject::QueueHandles {
            filters.extend(
                match given.choice("OPENTYPE", &["ALL", "INPUT", "OUTPUT"])? {
                    Some("INPUT") => Some(Filter::unequal("INPUT", "NO")),
                    Some("OUTPUT") => Some(Filter::unequal("OUTPUT", "NO")),
                    _ => None,
                },
            );
        }
        if subject == Subject::Objects(ObjectType::Qmgr) {
            for group in ["CHINIT", "CLUSTER", "EVENT", "PUBSUB", "SYSTEM"] {
                all |= given.bare(group)?.is_some();
            }
        }
        let mut named = Vec::new();
        for field in &fields {
            for keyword in [field.keyword].into_iter().chain(field.synonym) {
                named.extend(given.bare(keyword)?.map(|_| field.keyword));
            }
        }
        given.finish_attributes(noun)?;

        let whole = named.is_empty() && !pattern.ends_with('*');
        let is_shown = |field: &&Field| {
            (all && field.shown != Shown::Blank)
                || named.contains(&field.keyword)
                || filters.iter().any(|filter| filter.keyword == field.keyword)
                || field.shown == Shown::Always
                || (field.shown == Shown::ForOneObject && whole)
        };
        Ok(Self {
            subject,
            pattern,
            shown: fields
                .iter()
                .filter(is_shown)
                .map(|it| it.keyword)
                .collect(),
            filters,
            saved,
            with_instances,
            question,
        })
    }

    /// The message that comes before each block.
    pub fn heading(&self) -> LogId {
        match self.subject {
            Subject::Objects(object_type) => messages::of_type(object_type).details,
            Subject::ChannelStatus => messages::CHANNEL_STATUS,
            Subject::ClusterMembers => messages::CLUSTER_MEMBER,
            Subject::ClusterQueues => messages::QUEUE_DETAILS,
            Subject::ListenerStatus => messages::LISTENER_STATUS,
            Subject::QueueManagerStatus => messages::QUEUE_MANAGER_STATUS,
            Subject::QueueStatus | Subject::QueueHandles => messages::QUEUE_STATUS,
            Subject::ServiceStatus => messages::SERVICE_STATUS,
            Subject::Connections => messages::CONNECTION_DETAILS,
            Subject::ChannelRules => messages::RULE_DETAILS,
            Subject::Authorities => messages::AUTHORITY_DETAILS,
            Subject::EntityAuthority => messages::ENTITY_AUTHORITY,
        }
    }

    /// A heading and a block of text for each match. No match is a failure.
    pub async fn run(&self, admin: &mut Admin) -> Result<String, Error> {
        let (mut rows, own_heading) = match &self.question {
            Some(question) => question.fetch(admin).await?,
            None => (self.fetch(admin).await?, None),
        };
        for field in unkept::fields(self.subject).filter(|it| self.shown.contains(&it.keyword)) {
            for row in &mut rows {
                row.insert(field.keyword.to_owned(), Value::Text(String::new()));
            }
        }
        let heading = messages::line(own_heading.unwrap_or(self.heading()));
        if rows.is_empty() && own_heading.is_some() {
            return Ok(heading);
        }
        let blocks = self.blocks(&rows)?.into_iter();
        Ok(Vec::from_iter(blocks.map(|block| format!("{heading}\n{block}"))).join("\n"))
    }

    /// Every field of each match. No match is a failure.
    pub async fn rows(&self, admin: &mut Admin) -> Result<Vec<Row>, Error> {
        let mut rows = match &self.question {
            Some(question) => question.fetch(admin).await?.0,
            None => self.fetch(admin).await?,
        };
        let found_any = !rows.is_empty();
        rows.retain(|row| self.filters.iter().all(|filter| filter.passes(row)));
        if rows.is_empty() {
            Err(self.nothing_found(found_any))
        } else {
            Ok(rows)
        }
    }

    fn blocks(&self, rows: &[Row]) -> Result<Vec<String>, Error> {
        let passes = |row: &&Row| self.filters.iter().all(|filter| filter.passes(row));
        let blocks: Vec<_> = rows
            .iter()
            .filter(passes)
            .map(|row| self.block(row))
            .collect();
        if blocks.is_empty() {
            return Err(self.nothing_found(!rows.is_empty()));
        }
        Ok(blocks)
    }

    async fn fetch(&self, admin: &mut Admin) -> Result<Vec<Row>, Error> {
        let name = self.pattern.clone();
        Ok(match self.subject {
            Subject::Objects(object_type) => {
                let request = |object_type: ObjectType| v1::ListObjectsRequest {
                    r#type: object_type.into(),
                    name: name.clone(),
                };
                let mut objects = answer(admin.list_objects(request(object_type)).await)?.objects;
                if object_type == ObjectType::Channel {
                    match answer(admin.list_objects(request(ObjectType::Clntconn)).await) {
                        Err(error) if error.reason() == Reason::NOT_AUTHORIZED => {}
                        listed => objects.extend(listed?.objects),
                    }
                    objects.sort_by(|one, other| one.name.cmp(&other.name));
                }
                let mut rows: Vec<_> = objects.into_iter().map(fields::object_row).collect();
                if self.with_instances {
                    rows.extend(clusters::queues(admin, &self.pattern).await?);
                }
                rows
            }
            Subject::Connections => connections::connections(admin, &name).await?,
            Subject::QueueHandles => connections::handles(admin, &name).await?,
            Subject::ServiceStatus => {
                let listed = admin.list_service_status(v1::ListServiceStatusRequest { name });
                status::rows(status::SERVICE, &answer(listed.await)?.services)
            }
            Subject::ChannelRules | Subject::Authorities | Subject::EntityAuthority => {
                unreachable!("these have a question")
            }
            Subject::ClusterMembers => clusters::members(admin, &name).await?,
            Subject::ClusterQueues => clusters::queues(admin, &name).await?,
            Subject::ChannelStatus => {
                let listed = admin.list_channel_status(v1::ListChannelStatusRequest {
                    name,
                    include_inactive: self.saved,
                });
                let mut rows = status::rows(status::CHANNEL, &answer(listed.await)?.channels);
                let which = if self.saved { "SAVED" } else { "CURRENT" };
                for row in &mut rows {
                    row.insert(which.to_owned(), Value::Flag(true));
                }
                rows
            }
            Subject::ListenerStatus => {
                let listed = admin.list_listener_status(v1::ListListenerStatusRequest { name });
                status::rows(status::LISTENER, &answer(listed.await)?.listeners)
            }
            Subject::QueueManagerStatus => {
                let asked = admin.get_queue_manager_status(v1::GetQueueManagerStatusRequest {});
                status::rows(status::QUEUE_MANAGER, &[answer(asked.await)?])
            }
            Subject::QueueStatus => {
                let listed = admin.list_queue_status(v1::ListQueueStatusRequest { name });
                status::rows(status::QUEUE, &answer(listed.await)?.queues)
            }
        })
    }

    fn block(&self, row: &Row) -> String {
        let item = |keyword: &&str| {
            Some(match row.get(*keyword)? {
                Value::Flag(true) => (*keyword).to_owned(),
                Value::Flag(false) => format!("NO{keyword}"),
                // One item to a line, with its comma under the parenthesis.
                Value::List(items) => {
                    let items: Vec<_> = items.iter().map(|item| printable(item)).collect();
                    let separator = format!("\n{INDENT}{},", " ".repeat(keyword.len()));
                    format!("{keyword}({:1})", items.join(&separator))
                }
                value => format!("{keyword}({:1})", printable(&value.to_string())),
            })
        };
        two_columns(self.shown.iter().filter_map(item))
    }

    fn nothing_found(&self, filtered_out: bool) -> Error {
        let name = &self.pattern;
        let (reason, what) = match self.subject {
            Subject::ChannelStatus if self.saved => (Reason::CHL_STATUS_NOT_FOUND, "channel"),
            Subject::ChannelStatus => (Reason::CHL_STATUS_NOT_FOUND, "current channel"),
            Subject::ClusterMembers => (Reason::UNKNOWN_OBJECT_NAME, "known cluster member"),
            Subject::ClusterQueues => (Reason::UNKNOWN_OBJECT_NAME, "known cluster queue"),
            Subject::ListenerStatus => (Reason::LSTR_STATUS_NOT_FOUND, "running listener"),
            Subject::ServiceStatus => (Reason::SERV_STATUS_NOT_FOUND, "running service"),
            Subject::Connections => (Reason::CONNECTION_ID_ERROR, "connection"),
            Subject::QueueHandles => (Reason::UNKNOWN_OBJECT_NAME, "open queue"),
            Subject::ChannelRules => (Reason::CHLAUTH_NOT_FOUND, "channel rule"),
            Subject::Authorities | Subject::EntityAuthority => {
                return Error::new(Reason::UNKNOWN_OBJECT_NAME, "no authority record matches")
                    .with_remedy("Ask for less, or add one with SET AUTHREC.");
            }
            Subject::QueueManagerStatus => (Reason::UNKNOWN_OBJECT_NAME, "queue manager"),
            Subject::QueueStatus => (Reason::UNKNOWN_OBJECT_NAME, Kind::LocalQueue.noun()),
            Subject::Objects(object_type) => {
                let kind = Kind::resolve(object_type, None);
                let what = kind.map_or(type_noun(object_type), Kind::noun);
                (Reason::UNKNOWN_OBJECT_NAME, what)
            }
        };
        let error = match filtered_out {
            true => Error::new(
                reason,
                format!("no {what} named {name} meets the condition"),
            )
            .with_remedy("Widen the condition, or leave it out."),
            false => Error::new(reason, format!("there is no {what} named {name}")),
        };
        error.with_object(name)
    }
}

/// `TYPE(QLOCAL)`, `CHLTYPE(SDR)` and their like, which narrow a listing.
fn type_filter(subject: Subject, given: &mut Parameters) -> Result<Option<Filter>, Fault> {
    let (keyword, choices): (_, Vec<_>) = match subject {
        Subject::Objects(ObjectType::Listener) => {
            ("TRPTYPE", vec!["TCP", "LU62", "NETBIOS", "SPX"])
        }
        Subject::Objects(ObjectType::Channel) | Subject::ChannelStatus => (
            "CHLTYPE",
            fields::kinds_of(ObjectType::Channel)
                .filter_map(Kind::subtype)
                .collect(),
        ),
        Subject::Objects(ObjectType::Authinfo) => (
            "AUTHTYPE",
            Kind::within(ObjectType::Authinfo)
                .filter_map(Kind::subtype)
                .collect(),
        ),
        Subject::Objects(ObjectType::Topic) => ("TYPE", vec!["LOCAL"]),
        Subject::Objects(queues) if fields::name_keyword(queues) == "QUEUE" => {
            let types = Kind::within(queues).map(Kind::object_type);
            let instances = (queues == ObjectType::Queue).then_some("QCLUSTER");
            ("TYPE", types.map(type_keyword).chain(instances).collect())
        }
        Subject::QueueStatus => ("TYPE", vec!["QUEUE", "HANDLE"]),
        Subject::Connections => ("TYPE", vec!["CONN", "HANDLE"]),
        Subject::ChannelRules => ("TYPE", crate::security::RULE_TYPES.to_vec()),
        Subject::ClusterQueues => ("TYPE", vec!["QCLUSTER"]),
        _ => return Ok(None),
    };
    let written = given.take_with_values(keyword);
    let Some(written) = written.or_else(|| given.take_with_values("TYPE")) else {
        return Ok((subject == Subject::Connections).then(|| Filter::equal(keyword, "CONN")));
    };
    let Word { text, span } = written.into_value()?;
    let text = full_noun(&text.to_ascii_uppercase()).to_owned();
    if text == "ALL" || text == "*" {
        return Ok(None);
    }
    let chosen = Word { text, span }.choose(keyword, &choices)?;
    Ok(Some(Filter::equal(keyword, chosen)))
}

/// An item that is too wide for a column, or has several lines, stands alone.
fn two_columns(items: impl Iterator<Item = String>) -> String {
    let fits = |item: &String| item.chars().count() < COLUMN_WIDTH && !item.contains('\n');
    let mut items = items.peekable();
    let mut lines = Vec::new();
    while let Some(left) = items.next() {
        lines.push(match items.next_if(|right| fits(&left) && fits(right)) {
            Some(right) => format!("{INDENT}{left:<COLUMN_WIDTH$}{right}"),
            None => format!("{INDENT}{left}"),
        });
    }
    lines.join("\n")
}
