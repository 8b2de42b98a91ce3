//! Seeded changes to the samples that cargo-fuzz starts from.

use std::{
    env, fs,
    panic::catch_unwind,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use ferrymq_channel_agent::{
    port::{Batch, Parcel, ReceiverEvent, SenderEvent},
    protocol::{
        Machine, Receiver, SILENCE_LIMIT, Sender, SenderConfig, WINDOW_BYTES, encode_frame,
    },
};
use ferrymq_fuzz::{LIMITS, PARSERS, partner};
use ferrymq_proto::{
    Message, Target, Transit,
    link::{BatchId, Compression, Position},
};
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

const AWKWARD: &[&str] = &[
    "'",
    "(",
    ")",
    "+\n",
    "-\n",
    "\r",
    "*",
    "\0",
    "é",
    "’",
    "\u{feff}",
    "99999999999999999999",
    ":",
    "=",
];

fn directory(parser: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "samples", parser]
        .iter()
        .collect()
}

fn mutate(bytes: &mut Vec<u8>, random: &mut SmallRng) {
    let start = random.random_range(0..=bytes.len());
    let end = bytes.len().min(start + random.random_range(0..12));
    match random.random_range(0..5) {
        0 => drop(bytes.drain(start..end)),
        1 => drop(bytes.splice(start..start, AWKWARD.choose(random).unwrap().bytes())),
        2 => drop(bytes.splice(
            start..start,
            bytes[start..end].repeat(random.random_range(1..40)),
        )),
        _ => bytes[start..end]
            .iter_mut()
            .take(1)
            .for_each(|byte| *byte = random.random()),
    }
}

/// What a real sender says, up to its first batch.
fn conversation(compression: Vec<Compression>) -> BytesMut {
    let now = Instant::now();
    let config = SenderConfig {
        local: partner("A"),
        channel: "A.B".parse().unwrap(),
        compression: compression.clone(),
        limits: LIMITS,
        heartbeat: Duration::ZERO,
        disconnect_after: None,
        silence_limit: SILENCE_LIMIT,
        window_bytes: WINDOW_BYTES,
    };
    let mut sender = Sender::new(config, partner("B").name, now);
    let mut receiver = Receiver::new(partner("B"), partner("A").name, compression, now);
    let mut said = BytesMut::new();
    let hello = sender.next_frame().unwrap();
    encode_frame(&hello, &mut said);
    receiver.on_frame(hello, now);
    receiver.on_event(
        ReceiverEvent::Attached {
            position: Position::ZERO,
            limits: LIMITS,
        },
        now,
    );
    sender.on_frame(receiver.next_frame().unwrap(), now);
    sender.on_event(SenderEvent::Attached(Default::default()), now);
    let mut message = Message::new("order ".repeat(100));
    message.transit = Some(Arc::new(Transit::new(
        vec![Target::new("Q@B".parse().unwrap())],
        0,
    )));
    let parcels = vec![
        Parcel {
            message: Arc::new(message),
            sequenced: true
        };
        2
    ];
    sender.on_event(
        SenderEvent::Batch(Batch {
            id: BatchId(7),
            first_sequence: 1,
            parcels,
        }),
        now,
    );
    while let Some(frame) = sender.next_frame() {
        encode_frame(&frame, &mut said);
    }
    said
}

/// `UPDATE_SAMPLES=1` writes them anew.
#[test]
fn the_samples_of_frames_are_what_a_sender_sends() {
    for (name, compression) in [
        ("plain", vec![]),
        ("lz4", vec![Compression::Lz4]),
        ("zlib", vec![Compression::ZlibFast]),
    ] {
        let (path, said) = (directory("frames").join(name), conversation(compression));
        if env::var_os("UPDATE_SAMPLES").is_some() {
            fs::write(&path, &said).unwrap();
        }
        assert_eq!(fs::read(path).unwrap(), said);
    }
}

#[test]
fn no_change_to_a_sample_panics_a_parser() {
    for parser in &PARSERS {
        let samples = Vec::from_iter(fs::read_dir(directory(parser.name)).unwrap());
        assert!(!samples.is_empty());
        for entry in samples {
            let path = entry.unwrap().path();
            let sample = fs::read(&path).unwrap();
            assert!((parser.accepts)(&sample), "{path:?}");
            let accepted = (0..1000).filter(|seed| {
                let (mut bytes, mut random) = (sample.clone(), SmallRng::seed_from_u64(*seed));
                (0..=seed % 3).for_each(|_| mutate(&mut bytes, &mut random));
                catch_unwind(|| (parser.accepts)(&bytes))
                    .unwrap_or_else(|_| panic!("{path:?}, seed {seed}"))
            });
            let accepted = accepted.count();
            assert!(
                (10..990).contains(&accepted),
                "{path:?}: {accepted} were accepted"
            );
        }
    }
}
