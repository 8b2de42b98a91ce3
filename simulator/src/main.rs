use std::{cell::Cell, panic, process::ExitCode, time::Instant};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs seeded simulations, and fails at the first that loses, repeats, reorders or strands a message.
#[derive(Parser)]
struct Settings {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1)]
    seeds: u64,
}

thread_local! {
    static SEED: Cell<u64> = const { Cell::new(0) };
}

fn main() -> ExitCode {
    let Settings { first, seeds } = Settings::parse();
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        eprintln!("seed {} panicked", SEED.get());
        usual(panic);
    }));
    let began = Instant::now();
    match ferrymq_simulator::run_all(first..first.saturating_add(seeds), |seed| SEED.set(seed)) {
        Ok(tally) => {
            println!("{seeds} seeds passed in {:.0?}", began.elapsed());
            for (what, count) in tally {
                println!("{count:>12} {what}");
            }
            ExitCode::SUCCESS
        }
        Err(finding) => {
            eprintln!("{finding}\nReplay it with --first and that seed.");
            ExitCode::FAILURE
        }
    }
}
