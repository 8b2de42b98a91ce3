use std::{
    thread,
    time::{Duration, Instant},
};

/// How long anything may take. It only ends a hang, so it allows for a very busy machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_millis(500);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let tried = Instant::now();
        if let Some(value) = attempt() {
            return value;
        }
        let waited = start.elapsed();
        // An attempt that starts a process must leave the cores to what it waits for.
        let rest = (tried.elapsed() * 3).min(waited / 2).min(LONGEST_REST);
        assert!(waited < PATIENCE, "gave up waiting until {what}");
        thread::sleep(
            (waited / 50)
                .clamp(Duration::from_millis(1), LONGEST_PAUSE)
                .max(rest),
        );
    }
}

/// Runs client code on this thread. Its connections end when it returns.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.expect("a runtime starts").block_on(future)
}
