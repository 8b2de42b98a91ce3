//! Messages that wait for someone: dead letters, incomplete groups and queues not yet triggered.

use ferrymq_proto::v1;

use super::section;
use crate::output::{age, counted, plain};

pub fn dead_letters(queue_manager: &str, queue: &v1::QueueStatus) -> Option<String> {
    (queue.depth > 0).then(|| {
        format!(
            "ATTENTION: {} on {}, the oldest for {}. See `ferry dlq list {}`.",
            counted(queue.depth, "dead letter"),
            plain(&queue.name),
            age(queue.oldest_age_ms),
            plain(queue_manager),
        )
    })
}

pub fn incomplete_groups(queues: &[v1::QueueStatus]) -> Option<String> {
    let rows = queues.iter().flat_map(|queue| {
        let groups = queue.incomplete_groups.iter();
        let listed: u64 = groups.clone().map(|group| group.messages).sum();
        let others = queue.incomplete_messages.saturating_sub(listed);
        let others = (others > 0).then(|| ("(others)".to_owned(), others, None));
        let groups = groups.map(|it| (hex::encode(&it.group_id), it.messages, Some(it.age_ms)));
        groups.chain(others).map(|(group, messages, age_ms)| {
            [group, plain(&queue.name), messages.to_string(), age(age_ms)]
        })
    });
    section(["INCOMPLETE GROUP", "QUEUE", "MESSAGES", "AGE"], rows)
}

pub fn triggers(queues: &[v1::QueueStatus]) -> Option<String> {
    let triggered = queues.iter().filter(|queue| !queue.transmission);
    let triggered = triggered.filter_map(|it| Some((plain(&it.name), it.trigger.as_ref()?)));
    let rows = triggered.clone().map(|(queue, trigger)| {
        let state = if trigger.blocked { "BLOCKED" } else { "ok" };
        let (fired, why) = (trigger.fired.to_string(), plain(&trigger.explanation));
        [queue, state.to_owned(), fired, why]
    });
    let mut text = section(["TRIGGERED QUEUE", "STATE", "FIRED", "WHY NOT NOW"], rows)?;
    for (queue, trigger) in triggered.filter(|(_, it)| !it.last_failure.is_empty()) {
        text += &format!(
            "\nLast failure for {queue}: {}",
            plain(&trigger.last_failure)
        );
    }
    Some(text)
}
