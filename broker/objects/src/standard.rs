//! The queues that every queue manager starts with.

use ferrymq_proto::v1::{self, ObjectType};

use crate::{
    Value,
    table::{DEAD_LETTER_QUEUE, DESCR, LONGEST_MESSAGE, MAX, MAXDEPTH, QUEUE_MAXMSGL},
};

/// Ordinary local queues, to define once when a queue manager is created.
pub fn standard_objects() -> Vec<v1::DefineObjectRequest> {
    // A dead letter that finds no room holds up its channel.
    let mut dead_letters = local_queue(DEAD_LETTER_QUEUE, "Messages that could not be delivered");
    for (attribute, most) in [(MAXDEPTH, MAX), (QUEUE_MAXMSGL, LONGEST_MESSAGE)] {
        let (keyword, value) = (attribute.keyword(), Value::Number(most.into()));
        dead_letters
            .attributes
            .insert(keyword.into(), value.to_wire());
    }
    vec![
        dead_letters,
        local_queue(
            "SYSTEM.DEFAULT.INITIATION.QUEUE",
            "Trigger messages for programs",
        ),
        local_queue(
            "SYSTEM.CHANNEL.INITQ",
            "The initiation queue of transmission queues",
        ),
        local_queue("SYSTEM.ADMIN.PERFM.EVENT", "Queue depth events"),
    ]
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
