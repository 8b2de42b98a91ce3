//! The fields of CLUSQMGR and QCLUSTER.

use ferrymq_objects::{Kind, type_keyword};
use ferrymq_proto::{
    Error,
    v1::{self, ClusterChannelOrigin, ObjectType},
};

use super::{
    Row,
    fields::{
        self, Field,
        Shown::{Always, ForOneObject},
    },
    status::{
        self,
        Read::{Note, Number, Text},
        StatusField, field, problem, yes_or_no,
    },
};
use crate::execute::{Admin, answer};

#[rustfmt::skip]
pub(super) const MEMBER: &[StatusField<v1::ClusterMember>] = &[
    field("CLUSQMGR", Always, Text(member_name), "Its name, or SYSTEM.TEMPQMGR.conname for a repository that has not answered. The attributes of its CLUSRCVR can be shown too."),
    field("CHANNEL", Always, Note(|m| Some(m.channel.as_ref()?.name.clone())), "The channel that leads to it."),
    field("CLUSTER", Always, Text(|m| m.cluster.clone()), "The cluster."),
    field("DEFTYPE", ForOneObject, Text(origin), "The channel here: CLUSRCVR is this queue manager's own, CLUSSDR is defined by hand, CLUSSDRA is automatic, and CLUSSDRB is both."),
    field("QMID", ForOneObject, Text(|m| m.qmid.clone()), "What tells it from an earlier queue manager of its name."),
    field("QMTYPE", ForOneObject, Text(|m| if m.repository { "REPOS" } else { "NORMAL" }.into()), "REPOS for a full repository, or else NORMAL."),
    field("STATUS", ForOneObject, Text(state), "The state of the sender that leads to it."),
    field("SUSPEND", ForOneObject, Text(|m| yes_or_no(m.suspended)), "Whether it is suspended."),
    field("XMITQ", ForOneObject, Text(|m| m.status.as_ref().map(|it| it.transmission_queue.clone()).unwrap_or_default()), "That sender's transmission queue."),
    field("XQMSGSA", ForOneObject, Number(|m| m.backlog), "The messages that wait for it, those in doubt included."),
    field("PROBLEM", Always, Note(|m| problem(&m.status.as_ref()?.problem)), "Why messages do not reach it, and what to do. Shown only when there is one."),
];

#[rustfmt::skip]
pub(super) const QUEUE: &[StatusField<v1::ClusterQueue>] = &[
    field("QUEUE", Always, Text(|q| q.name.clone()), "Its name."),
    field("TYPE", Always, Text(|_| "QCLUSTER".into()), "QCLUSTER."),
    field("CLUSQMGR", Always, Text(|q| q.queue_manager.clone()), "The member that has this instance."),
    field("CLUSQT", ForOneObject, Text(|q| type_keyword(q.r#type()).into()), "QLOCAL, QALIAS, QREMOTE, or QMGR for a queue manager alias."),
    field("CLUSTER", ForOneObject, Text(|q| q.cluster.clone()), "The cluster."),
    field("CLWLPRTY", ForOneObject, Number(|q| q.priority.into()), "As defined there."),
    field("CLWLRANK", ForOneObject, Number(|q| q.rank.into()), "As defined there."),
    field("DEFBIND", ForOneObject, Text(default_bind), "As defined there."),
    field("DEFPRTY", ForOneObject, Number(|q| q.default_priority.into()), "As defined there."),
    field("DEFPSIST", ForOneObject, Text(|q| yes_or_no(q.default_persistent)), "As defined there."),
    field("DESCR", ForOneObject, Text(|q| q.description.clone()), "As defined there."),
    field("PUT", ForOneObject, Text(|q| if q.put_enabled { "ENABLED" } else { "DISABLED" }.into()), "As defined there."),
    field("QMID", ForOneObject, Text(|q| q.qmid.clone()), "That member's QMID."),
];

/// The attributes that a member's CLUSRCVR adds to [`MEMBER`].
pub(super) fn receiver_fields() -> Vec<Field> {
    let mut fields = fields::of_objects(ObjectType::Channel);
    fields.retain(|field| {
        Kind::ClusterReceiver.attribute(field.keyword).is_some()
            && !["CHLTYPE", "CLUSNL"].contains(&field.keyword)
    });
    fields
}

pub(super) async fn members(admin: &mut Admin, pattern: &str) -> Result<Vec<Row>, Error> {
    let listed = admin.list_cluster_members(v1::ListClusterMembersRequest::default());
    let mut members = answer(listed.await)?.members;
    members.retain(|member| ferrymq_objects::name_matches(pattern, &member_name(member)));
    let own_fields = status::rows(MEMBER, &members);
    let rows = members.into_iter().zip(own_fields).map(|(member, own)| {
        let mut row = member.channel.map(fields::object_row).unwrap_or_default();
        row.extend(own);
        row
    });
    Ok(rows.collect())
}

pub(super) async fn queues(admin: &mut Admin, pattern: &str) -> Result<Vec<Row>, Error> {
    let name = pattern.to_owned();
    let listed = admin.list_cluster_queues(v1::ListClusterQueuesRequest { name });
    Ok(status::rows(QUEUE, &answer(listed.await)?.queues))
}

fn member_name(member: &v1::ClusterMember) -> String {
    match &member.status {
        Some(status) if member.name.is_empty() => {
            format!("SYSTEM.TEMPQMGR.{}", status.connection_name)
        }
        _ => member.name.clone(),
    }
}

fn origin(member: &v1::ClusterMember) -> String {
    let keyword = match member.origin() {
        ClusterChannelOrigin::Own => "CLUSRCVR",
        ClusterChannelOrigin::Manual => "CLUSSDR",
        ClusterChannelOrigin::Both => "CLUSSDRB",
        ClusterChannelOrigin::Automatic | ClusterChannelOrigin::Unspecified => "CLUSSDRA",
    };
    keyword.to_owned()
}

fn state(member: &v1::ClusterMember) -> String {
    let state = member
        .status
        .as_ref()
        .map_or(v1::ChannelState::Inactive, |it| it.state());
    state.keyword().to_owned()
}

fn default_bind(queue: &v1::ClusterQueue) -> String {
    let keyword = match queue.default_bind() {
        v1::Bind::NotFixed => "NOTFIXED",
        v1::Bind::Group => "GROUP",
        v1::Bind::Open | v1::Bind::Unspecified => "OPEN",
    };
    keyword.to_owned()
}
