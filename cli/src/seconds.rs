use std::time::Duration;

/// Reads a command-line value such as `30` or `0.25`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok();
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| "give a number of seconds, such as 30 or 0.5".to_owned())
}
