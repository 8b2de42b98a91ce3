//! Two engines joined by the real sender and receiver, with a fault at every step of a run.

#[path = "../support/mod.rs"]
mod support;

mod connection;
mod world;

use world::{Fault, Pending, Scenario, Side, World};

const PERSISTENT: Scenario = Scenario {
    messages: "PPPPPPPP",
    target_depth: 100,
    fast: true,
    early_sync: None,
};

/// Batches hold three, so the queue fills in the middle of one.
const FILLING: Scenario = Scenario {
    target_depth: 2,
    ..PERSISTENT
};

const MIXED: Scenario = Scenario {
    messages: "PnPnnnPP",
    target_depth: 4,
    ..PERSISTENT
};

const FAULTS: [Fault; 10] = [
    Fault::Cut,
    Fault::CutAndDelay,
    Fault::Crash(Side::Sender, Pending::Lost),
    Fault::Crash(Side::Sender, Pending::Written),
    Fault::Crash(Side::Receiver, Pending::Lost),
    Fault::Crash(Side::Receiver, Pending::Written),
    Fault::CrashBoth(Pending::Lost, Pending::Lost),
    Fault::CrashBoth(Pending::Lost, Pending::Written),
    Fault::CrashBoth(Pending::Written, Pending::Lost),
    Fault::CrashBoth(Pending::Written, Pending::Written),
];

/// Each fault comes that many steps after the one before. A seed fixes the order of the steps.
fn run(scenario: Scenario, seed: u64, faults: &[(usize, Fault)]) -> Result<World, String> {
    let mut world = World::new(scenario, seed);
    for &(steps, fault) in faults {
        for _ in 0..steps {
            world.step();
        }
        world.inject(fault);
    }
    match world.finish_and_audit() {
        Ok(()) => Ok(world),
        Err(finding) => Err(format!(
            "{finding}\n{scenario:?}, seed {seed}, {faults:?}\n{:?}",
            world.trace
        )),
    }
}

fn every_fault_at_every_step(scenario: Scenario, seed: u64) -> Result<(), String> {
    let calm = run(scenario, seed, &[])?;
    assert!(calm.most_batches_in_flight >= 2, "nothing was pipelined");
    assert_eq!(
        calm.room_made > 0,
        scenario.target_depth < scenario.messages.len()
    );
    for step in 0..=calm.trace.len() {
        for fault in FAULTS {
            run(scenario, seed, &[(step, fault)])?;
        }
    }
    Ok(())
}

#[track_caller]
fn assert_holds<T>(outcome: Result<T, String>) {
    if let Err(finding) = outcome {
        panic!("{finding}");
    }
}

#[test]
fn persistent_messages_arrive_once_and_in_order() {
    for seed in 0..2 {
        assert_holds(every_fault_at_every_step(PERSISTENT, seed));
    }
}

#[test]
fn a_target_that_fills_mid_batch_changes_nothing() {
    assert_holds(every_fault_at_every_step(FILLING, 2));
}

#[test]
fn non_persistent_messages_are_never_doubled() {
    assert_holds(every_fault_at_every_step(MIXED, 3));
    assert_holds(every_fault_at_every_step(
        Scenario {
            fast: false,
            ..MIXED
        },
        4,
    ));
}

/// Every pair of faults, with the second at every other step of the recovery from the first.
#[test]
fn a_second_fault_during_recovery_changes_nothing() {
    let mut seed = 0;
    for first in FAULTS {
        for second in FAULTS {
            for gap in (0..30).step_by(2) {
                seed += 1;
                let scenario = [PERSISTENT, FILLING, MIXED][seed % 3];
                let faults = [(15 + seed % 47, first), (gap + seed % 2, second)];
                assert_holds(run(scenario, seed as u64, &faults));
            }
        }
    }
}

#[test]
fn the_audit_catches_either_end_speaking_before_its_sync() {
    for side in [Side::Sender, Side::Receiver] {
        let scenario = Scenario {
            early_sync: Some(side),
            ..PERSISTENT
        };
        let fails = |(seed, step)| {
            run(scenario, seed, &[(step, Fault::Crash(side, Pending::Lost))]).is_err()
        };
        assert_holds(run(scenario, 0, &[]));
        assert!(
            (0..4)
                .flat_map(|seed| (0..80).map(move |step| (seed, step)))
                .any(fails),
            "{side:?}"
        );
    }
}
