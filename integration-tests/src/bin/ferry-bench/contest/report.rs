//! The contest's figures, as Markdown.

use ferrymq_integration_tests::audit::Faults;

use super::{Score, median_seconds, stall::Stall};
use crate::{thousands, workload::Run};

type Row<'a> = (&'a str, fn(&Score) -> String);

pub fn tables(scores: &[Score], hardware: &str) -> String {
    let rows: [Row; 15] = [
        ("Version", |it| it.label.version.clone()),
        ("Syncs before it acknowledges", |it| {
            ["No", "Yes"][usize::from(it.label.syncs_before_acknowledging)].into()
        }),
        ("2 KiB, 1,000 in flight: msg/s", |it| {
            thousands(it.long.rate)
        }),
        ("256 B, the same", |it| thousands(it.short.rate)),
        ("30 producers that wait for each 2 KiB put", |it| {
            thousands(it.waiting.rate)
        }),
        ("One at a time: p50, p99 in ms", |it| latencies(it.single)),
        ("At half of its own 2 KiB rate: p50, p99", |it| {
            latencies(it.half_load)
        }),
        ("CPU µs a 2 KiB message: A, B, clients", |it| {
            listed(&it.long.cpu)
        }),
        ("The same at 256 B", |it| listed(&it.short.cpu)),
        ("Bytes written a 2 KiB body's byte: A, B", |it| {
            listed(&it.long.written)
        }),
        ("The same at 256 B", |it| listed(&it.short.written)),
        (
            "From A's restart until its backlog has drained: median, worst in s",
            |it| stalls(&it.stalls[0]),
        ),
        ("The same for B", |it| stalls(&it.stalls[1])),
        ("In those kills: lost, doubled, reordered, damaged", faults),
        ("Idle memory, MiB", |it| format!("{:.0}", it.idle_memory)),
    ];
    let line = |name: &str, cell: fn(&Score) -> String| {
        format!(
            "| {name} | {} |\n",
            Vec::from_iter(scores.iter().map(cell)).join(" | ")
        )
    };
    let mut text = format!("{hardware}\n\n{}", line("", |it| it.label.name.into()));
    text += &format!("|{}\n", "---|".repeat(scores.len() + 1));
    text.extend(rows.map(|(name, cell)| line(name, cell)));
    text += "\n| Product | Settings |\n|---|---|\n";
    text.extend(
        scores
            .iter()
            .map(|it| format!("| {} | {} |\n", it.label.name, it.label.settings)),
    );
    text
}

fn latencies(run: Run) -> String {
    format!("{:.2}, {:.2}", run.p50, run.p99)
}

fn listed(figures: &[f64]) -> String {
    Vec::from_iter(figures.iter().map(|figure| format!("{figure:.1}"))).join(", ")
}

fn stalls(stalls: &[Stall]) -> String {
    let worst = stalls
        .iter()
        .map(|stall| stall.time)
        .max()
        .unwrap_or_default();
    format!("{:.2}, {:.2}", median_seconds(stalls), worst.as_secs_f64())
}

fn faults(score: &Score) -> String {
    let total = |count: fn(&Faults) -> usize| -> usize {
        score
            .stalls
            .iter()
            .flatten()
            .map(|stall| count(&stall.faults))
            .sum()
    };
    format!(
        "{}, {}, {}, {}",
        total(|it| it.lost.len()),
        total(|it| it.repeated.len()),
        total(|it| it.out_of_order.len()),
        total(|it| it.strangers.len())
    )
}
