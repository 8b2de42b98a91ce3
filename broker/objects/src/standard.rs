//! The objects that every queue manager starts with.

use ferrymq_proto::v1::{self, ObjectType};

use crate::{
    Value,
    table::{DEAD_LETTER_QUEUE, DESCR, LONGEST_MESSAGE, MAX, MAXDEPTH, QUEUE_MAXMSGL},
};

/// A cluster sender's transmission queue has this name, followed by the channel's.
pub const CLUSTER_TRANSMISSION_PREFIX: &str = "SYSTEM.CLUSTER.TRANSMIT.";
pub const CLUSTER_TRANSMISSION_MODEL: &str = "SYSTEM.CLUSTER.TRANSMIT.MODEL.QUEUE";

/// It holds nothing, but the right to put to it is the right to put anywhere in a cluster.
pub const SHARED_CLUSTER_TRANSMISSION_QUEUE: &str = "SYSTEM.CLUSTER.TRANSMIT.QUEUE";

type Settings = &'static [(&'static str, &'static str)];

/// Scripts alter these, grant rights on them and name them in LIKE.
#[rustfmt::skip]
const EXPECTED: &[(ObjectType, Settings, &[&str])] = &[
    (ObjectType::Qlocal, &[], &[
        "ADMIN.ACCOUNTING.QUEUE", "ADMIN.ACTIVITY.QUEUE", "ADMIN.CHANNEL.EVENT", "ADMIN.COMMAND.EVENT",
        "ADMIN.CONFIG.EVENT", "ADMIN.LOGGER.EVENT", "ADMIN.PUBSUB.EVENT",
        "ADMIN.QMGR.EVENT", "ADMIN.STATISTICS.QUEUE", "ADMIN.TRACE.ACTIVITY.QUEUE", "ADMIN.TRACE.ROUTE.QUEUE",
        "AUTH.DATA.QUEUE", "BROKER.DEFAULT.STREAM", "CHANNEL.SYNCQ", "CHLAUTH.DATA.QUEUE",
        "CLUSTER.COMMAND.QUEUE", "CLUSTER.HISTORY.QUEUE", "CLUSTER.REPOSITORY.QUEUE",
    ]),
    (ObjectType::Qlocal, &[("USAGE", "XMITQ")], &["CLUSTER.TRANSMIT.QUEUE"]),
    (ObjectType::Qmodel, &[], &["JMS.TEMPQ.MODEL", "MQEXPLORER.REPLY.MODEL"]),
    (ObjectType::Qmodel, &[("DEFTYPE", "PERMDYN")], &["DURABLE.MODEL.QUEUE", "MQSC.REPLY.QUEUE", "NDURABLE.MODEL.QUEUE"]),
    (ObjectType::Channel, &[("CHLTYPE", "RCVR")], &["AUTO.RECEIVER"]),
    (ObjectType::Channel, &[("CHLTYPE", "SVRCONN")], &["AUTO.SVRCONN"]),
    (ObjectType::Namelist, &[], &["QPUBSUB.QUEUE.NAMELIST", "QPUBSUB.SUBPOINT.NAMELIST"]),
    (ObjectType::Topic, &[], &["ADMIN.TOPIC", "BASE.TOPIC"]),
];

/// Ordinary objects, to define once when a queue manager is created.
pub fn standard_objects() -> Vec<v1::DefineObjectRequest> {
    // A dead letter that finds no room holds up its channel.
    let dead_letters = unlimited(local_queue(
        DEAD_LETTER_QUEUE,
        "Messages that could not be delivered",
    ));
    let mut cluster_model = unlimited(local_queue(
        CLUSTER_TRANSMISSION_MODEL,
        "The model of cluster senders' transmission queues",
    ));
    cluster_model.set_type(ObjectType::Qmodel);
    for (keyword, choice) in [("USAGE", "XMITQ"), ("DEFTYPE", "PERMDYN")] {
        cluster_model
            .attributes
            .insert(keyword.into(), Value::Text(choice.into()).to_wire());
    }
    let used = [
        dead_letters,
        cluster_model,
        local_queue(
            "SYSTEM.DEFAULT.INITIATION.QUEUE",
            "Trigger messages for programs",
        ),
        local_queue(
            "SYSTEM.CHANNEL.INITQ",
            "The initiation queue of transmission queues",
        ),
        local_queue(
            "SYSTEM.ADMIN.COMMAND.QUEUE",
            "IBM MQ compatible commands, in PCF",
        ),
        local_queue("SYSTEM.ADMIN.PERFM.EVENT", "Queue depth events"),
    ];
    let expected = EXPECTED.iter().flat_map(|(object_type, settings, names)| {
        let setting = |(keyword, text): &(&str, &str)| {
            ((*keyword).into(), Value::Text((*text).into()).to_wire())
        };
        names.iter().map(move |name| v1::DefineObjectRequest {
            r#type: (*object_type).into(),
            name: format!("SYSTEM.{name}"),
            attributes: settings.iter().map(setting).collect(),
            ..Default::default()
        })
    });
    used.into_iter().chain(expected).collect()
}

fn unlimited(mut queue: v1::DefineObjectRequest) -> v1::DefineObjectRequest {
    for (attribute, most) in [(MAXDEPTH, MAX), (QUEUE_MAXMSGL, LONGEST_MESSAGE)] {
        let (keyword, value) = (attribute.keyword(), Value::Number(most.into()));
        queue.attributes.insert(keyword.into(), value.to_wire());
    }
    queue
}

fn local_queue(name: &str, description: &str) -> v1::DefineObjectRequest {
    let description = Value::Text(description.into()).to_wire();
    v1::DefineObjectRequest {
        r#type: ObjectType::Qlocal.into(),
        name: name.into(),
        attributes: [(DESCR.keyword().into(), description)].into(),
        ..Default::default()
    }
}
