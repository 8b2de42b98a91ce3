mod frame;
mod screen;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use ferrymq_operations::status::Status;
use ferrymq_proto::Error;
use tokio::time::sleep;

use self::{frame::Sample, screen::Screen};
use crate::{
    output::{self, MessageSink},
    seconds,
    signals::EndSignals,
    target::Target,
};

/// Also how long the first picture takes, since rates need two samples.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);

const EXAMPLES: &str = "\
q or Ctrl-C leaves. If the output is not a terminal, each picture is printed after the last.

Examples:
  ferry top QM1
  ferry top QM1 --interval 10 --count 6 > rates.txt";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The time between pictures
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds::parse)]
    interval: Duration,
    /// Stop after this many
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<u64>,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let first = sample(&args.target).await?;
    let mut signals = EndSignals::install()?;
    // The last of a few pictures should stay on the screen.
    let Some((screen, quit)) = args.count.is_none().then(Screen::take).flatten() else {
        return tokio::select! {
            outcome = watch(&args, first, None) => outcome,
            code = signals.next() => Ok(code),
        };
    };
    tokio::select! {
        outcome = watch(&args, first, Some(&screen)) => outcome,
        Ok(()) = quit => Ok(ExitCode::SUCCESS),
        _ = signals.next() => Ok(ExitCode::SUCCESS),
    }
}

/// On a screen, it waits for a queue manager that has gone.
async fn watch(
    args: &Args,
    mut before: Sample,
    screen: Option<&Screen>,
) -> Result<ExitCode, Error> {
    let (mut wait, mut sink) = (SHORTEST_INTERVAL, MessageSink::stdout()?);
    for _ in 0..args.count.unwrap_or(u64::MAX) {
        sleep(std::mem::replace(
            &mut wait,
            args.interval.max(SHORTEST_INTERVAL),
        ))
        .await;
        before = match (sample(&args.target).await, screen) {
            (Ok(now), Some(screen)) => {
                screen.draw(&frame::render(&before, &now, screen.rows()));
                now
            }
            (Ok(now), None) => {
                sink.write(format!("{}\n\n", frame::render(&before, &now, usize::MAX)).as_bytes())
                    .await?;
                now
            }
            (Err(error), Some(screen)) => {
                screen.draw(&format!(
                    "{}\n\nTrying again. q leaves.",
                    output::plain(&error.to_string())
                ));
                before
            }
            (Err(error), None) => return Err(error),
        };
    }
    Ok(ExitCode::SUCCESS)
}

async fn sample(target: &Target) -> Result<Sample, Error> {
    let status = target
        .in_time(async { Status::fetch(target.channel().await?).await })
        .await?;
    Ok(Sample {
        status,
        time: Instant::now(),
    })
}
