//! Requests that follow no rules, yet succeed often enough to build up state.

use std::{collections::BTreeMap, sync::LazyLock};

use bytes::Bytes;
use ferrymq_proto::v1::{self, request::Verb};

use crate::{dice::Dice, support::attributes};

pub const QUEUES: [&str; 21] = [
    "Q",
    "Q",
    "Q",
    "SMALL",
    "LARGE",
    "LARGE",
    "INITQ",
    "B",
    "ALIAS",
    "REMOTE",
    "TEMPORARY",
    "TEMPORARY",
    "PERMANENT",
    "PERMANENT",
    "D1",
    "D1",
    "D1",
    "D2",
    "SYSTEM.DEAD.LETTER.QUEUE",
    "NAMES",
    "not a name",
];

const HUGE: [u32; 4] = [999_999_990, 999_999_999, 1 << 31, u32::MAX];

/// A few of these send a queue's later messages straight to the store.
static LARGE_BODY: LazyLock<Bytes> = LazyLock::new(|| vec![0; 17 << 20].into());

/// One request, or a few that belong together. `handles` has each handle's last delivery tag.
pub fn verbs(dice: &mut Dice, handles: &BTreeMap<u32, u64>) -> Vec<Option<Verb>> {
    let newest: Vec<_> = handles.keys().rev().take(5).copied().collect();
    let handle = dice
        .maybe(97, &newest)
        .unwrap_or_else(|| dice.pick(&[0, 1, 2, u32::MAX]));
    let consumed = |dice: &mut Dice| {
        let named = |(&handle, &last): (&u32, &u64)| {
            Some(v1::Consumed {
                handle,
                through_tag: dice.maybe(50, &[last, last, last, last / 2, u64::MAX])?,
            })
        };
        handles
            .iter()
            .filter(|(_, last)| **last > 0)
            .filter_map(named)
            .collect()
    };
    let credit = |dice: &mut Dice| {
        Verb::Credit(v1::Credit {
            handle,
            messages: dice.pick(&[0, 1, 3, u32::MAX]),
            bytes: dice.pick(&[0, 50, 1 << 63, u64::MAX]),
        })
    };
    let verb = match dice.below(200) {
        _ if handles.len() < 2 => Verb::Open(open(dice)),
        0 => return vec![None],
        1 => Verb::Hello(v1::Hello::default()),
        2 => Verb::Disconnect(v1::Disconnect {
            consumed: consumed(dice),
            forget_name: dice.percent(50),
        }),
        3..17 => Verb::Open(open(dice)),
        17..25 => Verb::Close(v1::Close {
            handle,
            deletion: option(dice, 50, 2),
        }),
        25..35 => Verb::Commit(v1::Commit {
            consumed: consumed(dice),
        }),
        35..42 => Verb::Backout(v1::Backout {
            consumed: consumed(dice),
        }),
        42..45 => Verb::Cancel(v1::Cancel {
            request_id: dice.below(100) as u64,
        }),
        45..48 => Verb::Unlock(v1::Unlock { handle }),
        48..54 => {
            let consume = v1::Consume {
                handle,
                browse: dice.percent(30),
                selection: selection(dice),
                convert: conversion(dice),
            };
            return vec![Some(Verb::Consume(consume)), Some(credit(dice))];
        }
        54..58 => credit(dice),
        58..60 => Verb::Inquire(v1::Inquire {
            handle,
            keywords: Vec::from_iter(
                dice.maybe(70, &["curdepth", "RNAME", "", "größe"])
                    .map(String::from),
            ),
        }),
        60..66 => {
            let texts = [
                "GET=DISABLED",
                "PUT=DISABLED",
                "TRIGGER=true TRIGTYPE=DEPTH",
                "TRIGGER=true TRIGTYPE=FIRST TRIGMPRI=5",
                "TRIGDPTH=0",
                "TRIGMPRI=-1",
                "GET=true",
                "DISTL=YES",
                "",
            ];
            Verb::Set(v1::Set {
                handle,
                attributes: attributes(dice.maybe(60, &texts).unwrap_or("GET=ENABLED PUT=ENABLED")),
            })
        }
        66..70 => Verb::TriggerEnded(v1::TriggerEnded {
            handle,
            queue: dice.pick(&QUEUES).into(),
            failure: dice.rarely(50, &["it crashed"]).into(),
        }),
        70..140 => {
            let put = Some(Verb::Put(put(dice, handle)));
            return if dice.percent(97) {
                vec![put, Some(Verb::Resume(v1::Resume {}))]
            } else {
                vec![put]
            };
        }
        _ => Verb::Get(get(dice, handle)),
    };
    vec![Some(verb)]
}

/// An enum's value from 1 to `highest` with this chance, and now and then one that is not known.
fn option(dice: &mut Dice, chance: usize, highest: usize) -> i32 {
    let known = 1 + dice.below(highest) as i32;
    dice.maybe(1, &[-1, 6, 99, i32::MIN])
        .unwrap_or_else(|| dice.rarely(chance, &[known]))
}

fn id(dice: &mut Dice, chance: usize) -> Vec<u8> {
    let length = dice.maybe(2, &[24, 25]).unwrap_or(1);
    dice.rarely(
        chance,
        &[
            vec![0; length],
            vec![1; length],
            vec![1; length],
            vec![255; length],
        ],
    )
}

fn destination(dice: &mut Dice) -> v1::Destination {
    v1::Destination {
        queue: dice.pick(&QUEUES).into(),
        queue_manager: dice
            .rarely(10, &["A", "B", "B", "HERE", "Q", "NOWHERE", "?"])
            .into(),
    }
}

fn open(dice: &mut Dice) -> v1::Open {
    if dice.percent(15) {
        return v1::Open {
            distribution_list: (0..dice.pick(&[1, 3, 3, 4, 20]))
                .map(|_| destination(dice))
                .collect(),
            output: true,
            browse: dice.percent(3),
            ..Default::default()
        };
    }
    let chance = dice.pick(&[100, 100, 90, 30]);
    let input = option(dice, 15, 3);
    v1::Open {
        destination: dice.percent(99).then(|| destination(dice)),
        input: if input == 0 {
            dice.rarely(chance.min(80), &[2])
        } else {
            input
        },
        browse: dice.percent(chance),
        output: dice.percent(chance),
        inquire: dice.percent(chance),
        set: dice.percent(chance),
        object_type: option(dice, 3, 10),
        dynamic_queue_name: dice
            .pick(&["D1", "D1", "D1", "D2", "D2", "", "*", "B", "é*"])
            .into(),
        distribution_list: Vec::new(),
        bind: option(dice, 15, 4),
        save_context: dice.percent(20),
        allow_context: (0..dice.below(3)).map(|_| option(dice, 100, 5)).collect(),
    }
}

fn put(dice: &mut Dice, handle: u32) -> v1::Put {
    let any_flags = dice.below(32) as u32;
    let reports = [
        0x100,
        0x700,
        0x800,
        0x3800,
        0x20_0000,
        0xE0_4000,
        0x8E0_7FC0,
        0xFE0_7FC3,
        0x200,
        u32::MAX,
    ];
    let mut descriptor = v1::Descriptor {
        report: dice.rarely(35, &reports),
        msg_type: dice.rarely(10, &[1, 2, 4, 4, 4, u32::MAX]),
        expiry_ms: dice.maybe(25, &[0, 1, 1, 100, 100, 1000, 5000, u64::MAX]),
        encoding: dice.rarely(5, &[273, u32::MAX]),
        ccsid: dice.rarely(10, &[37, 1200, 1381, -1]),
        format: dice
            .rarely(50, &["MQSTR", "MQSTR", "MQTRIG", "MQDEAD"])
            .into(),
        priority: dice.maybe(40, &[0, 5, 9, u32::MAX]),
        persistent: dice.maybe(80, &[true, false]),
        msg_id: id(dice, 20),
        correl_id: id(dice, 30),
        reply_to: dice.percent(95).then(|| destination(dice)),
        put_time_us: dice.rarely(10, &[u64::MAX]),
        group_id: id(dice, 70),
        msg_seq_number: dice
            .maybe(4, &HUGE)
            .unwrap_or_else(|| dice.rarely(40, &[2, 3])),
        offset: dice
            .maybe(4, &HUGE)
            .unwrap_or_else(|| dice.rarely(40, &[8, 16])),
        flags: dice.rarely(
            55,
            &[
                1,
                1,
                1,
                2,
                4,
                8,
                16,
                any_flags,
                any_flags,
                any_flags | 0x8000_0000,
            ],
        ),
        original_length: dice.maybe(70, &[0, 8, 8, 16, u32::MAX]),
        dead_letter: dice.percent(3).then(Box::default),
        ..Default::default()
    };
    let body = match dice.percent(4) && descriptor.flags & 1 == 0 {
        true => {
            descriptor.format.clear();
            LARGE_BODY.clone()
        }
        false => vec![dice.pick(&[b'a', 0xD8]); dice.pick(&[0, 1, 8, 8, 8, 8, 16, 41, 130])].into(),
    };
    let overrides = |dice: &mut Dice| v1::Overrides {
        msg_id: dice.percent(50).then(|| id(dice, 50)),
        group_id: dice.percent(70).then(|| id(dice, 50)),
        ..Default::default()
    };
    v1::Put {
        handle,
        on_behalf_of: String::new(),
        message: dice.percent(99).then(|| {
            v1::Message {
                descriptor: Some(descriptor),
                body,
                transit: dice.percent(2).then(Default::default),
            }
            .into()
        }),
        syncpoint: dice.percent(40),
        once: dice.percent(12).then(|| Box::new(open(dice))),
        logical_order: dice.percent(25),
        new_correl_id: dice.percent(10),
        context: option(dice, 10, 5),
        context_handle: handle,
        overrides: (0..dice.rarely(5, &[1, 3, 4]))
            .map(|_| overrides(dice))
            .collect(),
    }
}

fn get(dice: &mut Dice, handle: u32) -> v1::Get {
    let mode = option(dice, 50, 4);
    let browses = matches!(mode, 1..=3);
    v1::Get {
        mqi_layout: None,
        probe: false,
        handle,
        mode,
        syncpoint: option(dice, if browses { 1 } else { 50 }, 2),
        wait_ms: dice.rarely(25, &[-1, 1, 100, 100, 1000, i64::MAX, i64::MIN]),
        selection: selection(dice),
        lock: dice.percent(if browses { 50 } else { 1 }),
        max_length: dice.maybe(15, &[0, 9, u32::MAX]),
        accept_truncated: dice.percent(50),
        convert: conversion(dice),
    }
}

fn selection(dice: &mut Dice) -> Option<v1::Selection> {
    dice.percent(60).then(|| v1::Selection {
        msg_id: id(dice, 10),
        correl_id: id(dice, 10),
        group_id: id(dice, 10),
        msg_seq_number: dice.maybe(5, &[0, 1, 2, u32::MAX]),
        offset: dice.maybe(5, &[0, 8, u32::MAX]),
        logical_order: dice.percent(40),
        availability: option(dice, 30, 2),
        assembly: option(dice, 40, 2),
    })
}

fn conversion(dice: &mut Dice) -> Option<v1::Conversion> {
    dice.percent(10).then(|| v1::Conversion {
        ccsid: dice.pick(&[0, 37, 1200, 5488, i32::MIN]),
        encoding: dice.pick(&[0, 273, u32::MAX]),
    })
}
