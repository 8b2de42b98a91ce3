//! One picture of a queue manager, with rates since the one before.

use std::{cmp::Reverse, collections::HashMap, time::Instant};

use ferrymq_operations::{
    findings::{self, Finding},
    link,
    status::{Status, channel_state},
};
use ferrymq_proto::v1;

use crate::{
    commands::status::summary,
    output::{age, plain, table},
};

const FINDINGS_SHOWN: usize = 4;

pub struct Sample {
    pub status: Status,
    pub time: Instant,
}

/// It leaves out the quietest queues and channels, to fit in `rows`.
pub fn render(before: &Sample, now: &Sample, rows: usize) -> String {
    let seconds = (now.time - before.time).as_secs_f64();
    let rate = |before: u64, now: u64| (now.saturating_sub(before) as f64 / seconds).round() as u64;
    let mut sections = vec![
        summary(&now.status),
        attention(&findings::of_status(&now.status)),
    ];
    let used: usize = sections
        .iter()
        .map(|section| section.lines().count() + 1)
        .sum();
    let (mut queues, mut channels) = (
        queues(&before.status, &now.status, rate),
        channels(&before.status, &now.status, rate),
    );
    // Each table has a head, and a blank line parts them.
    let room = rows.saturating_sub(used + 3);
    channels.truncate((room / 2).max(room.saturating_sub(queues.len())));
    queues.truncate(room - channels.len());
    sections.push(table(
        [
            "QUEUE", "DEPTH", "IN/S", "OUT/S", "OLDEST", "READERS", "WRITERS",
        ],
        &queues,
    ));
    if !channels.is_empty() {
        sections.push(table(
            [
                "CHANNEL",
                "TYPE",
                "STATE",
                "PARTNER",
                "MSG/S",
                "IN DOUBT",
                "ROUND TRIP",
            ],
            &channels,
        ));
    }
    sections.join("\n\n")
}

fn attention(findings: &[Finding]) -> String {
    let mut lines = Vec::from_iter(findings.iter().take(FINDINGS_SHOWN).map(|it| {
        let label = if it.is_stuck { "STUCK" } else { "WATCH" };
        format!(
            "{label}  {}\n       Why: {}.\n       Fix: {}",
            plain(&it.title),
            plain(&it.cause),
            plain(&it.remedy)
        )
    }));
    match findings.len() {
        0 => lines.push("Nothing is stuck.".to_owned()),
        all if all > FINDINGS_SHOWN => lines.push(format!(
            "And {} more: see `ferry status --json`.",
            all - FINDINGS_SHOWN
        )),
        _ => {}
    }
    lines.join("\n")
}

fn queues(before: &Status, now: &Status, rate: impl Fn(u64, u64) -> u64) -> Vec<[String; 7]> {
    let before: HashMap<_, _> = before
        .queues
        .iter()
        .map(|it| (&it.name, (it.added, it.removed)))
        .collect();
    let shown = now.queues.iter().filter(|it| {
        it.depth > 0 || !it.name.starts_with("SYSTEM.") || (it.transmission && it.added > 0)
    });
    let mut queues = Vec::from_iter(shown.map(|it| {
        let (added, removed) = before.get(&it.name).copied().unwrap_or_default();
        (it, rate(added, it.added), rate(removed, it.removed))
    }));
    queues.sort_by_key(|(it, added, removed)| Reverse((it.depth, added + removed)));
    let row = |(it, added, removed): (&v1::QueueStatus, u64, u64)| {
        let [depth, added, removed, readers, writers] = [
            it.depth,
            added,
            removed,
            it.input_handles.into(),
            it.output_handles.into(),
        ]
        .map(|n| n.to_string());
        [
            plain(&it.name),
            depth,
            added,
            removed,
            age(it.oldest_age_ms),
            readers,
            writers,
        ]
    };
    queues.into_iter().map(row).collect()
}

fn channels(before: &Status, now: &Status, rate: impl Fn(u64, u64) -> u64) -> Vec<[String; 7]> {
    let before: HashMap<_, _> = before
        .channels
        .iter()
        .map(|it| ((&it.name, &it.partner), it.messages))
        .collect();
    let shown = now
        .channels
        .iter()
        .filter(|it| !matches!(&*it.channel_type, "SVRCONN" | "CLNTCONN"));
    let mut channels = Vec::from_iter(shown.map(|it| {
        (
            it,
            rate(
                before.get(&(&it.name, &it.partner)).copied().unwrap_or(0),
                it.messages,
            ),
        )
    }));
    channels.sort_by_key(|(it, rate)| Reverse((it.problem.is_some(), *rate)));
    let row = |(it, rate): (&v1::ChannelStatus, u64)| {
        let [_, round_trip, _] = link::cells(it.link.as_ref());
        let [name, kind, state, partner] =
            [&it.name, &it.channel_type, channel_state(it), &it.partner].map(plain);
        [
            name,
            kind,
            state,
            partner,
            rate.to_string(),
            it.in_doubt.to_string(),
            round_trip,
        ]
    };
    channels.into_iter().map(row).collect()
}
