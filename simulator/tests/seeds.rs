use ferrymq_simulator::{run, run_all};

#[test]
fn a_thousand_seeds_keep_every_guarantee() {
    let tally = run_all(0..1000, |_| {}).unwrap_or_else(|finding| panic!("{finding}"));
    assert_eq!(
        tally.len(),
        18,
        "a kind of fault or work never came up: {tally:#?}"
    );
    assert!(tally.values().all(|count| *count >= 300), "{tally:#?}");
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..10 {
        assert_eq!(run(seed), run(seed));
    }
    assert_ne!(run(0).unwrap().digest, run(1).unwrap().digest);
}

#[cfg(debug_assertions)]
#[test]
fn breaking_any_rule_of_the_channel_protocol_is_caught() {
    use ferrymq_engine::{Rule, break_rule};

    for rule in [
        Rule::SyncClaimBeforeSending,
        Rule::SyncBeforeConfirming,
        Rule::FenceOlderConnections,
        Rule::ReportDurablePosition,
    ] {
        break_rule(Some(rule));
        let (seed, finding) = (0..1000)
            .find_map(|seed| Some((seed, run(seed).err()?)))
            .unwrap_or_else(|| panic!("no seed missed {rule:?}"));
        println!("without {rule:?}, seed {seed}: {finding}");
        break_rule(None);
        run(seed).unwrap();
    }
}
