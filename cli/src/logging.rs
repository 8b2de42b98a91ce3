use std::{
    env,
    io::{self, IsTerminal},
};

use ferrymq_proto::{Error, Reason};
use tracing_subscriber::{EnvFilter, prelude::*};

use crate::{otlp, output};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Sends log lines to standard error, filtered by FERRY_LOG or else at `default_level`.
pub fn start(format: LogFormat, default_level: &str, exports_spans: bool) -> Result<(), Error> {
    let chosen = env::var("FERRY_LOG").ok().filter(|text| !text.is_empty());
    let filter = EnvFilter::try_new(chosen.as_deref().unwrap_or(default_level));
    let filter = filter.map_err(|fault| {
        let cause = format!("FERRY_LOG is not a log filter ({fault})");
        Error::new(Reason::ENVIRONMENT_ERROR, cause)
            .with_remedy("Set it to a level such as debug, or to a list such as info,quinn=debug.")
    })?;
    let colour = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none();
    let logger = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        // It would complain of a closed standard error on standard error, and panic.
        .log_internal_errors(false);
    let logger = match format {
        LogFormat::Text => logger.with_ansi(colour).with_target(false).boxed(),
        LogFormat::Json => logger.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(logger.with_filter(filter))
        .with(otlp::layer(exports_spans))
        .init();
    Ok(())
}

/// Writes the error that ends the command, whatever the filter says.
pub fn report_failure(format: LogFormat, error: &Error) {
    match format {
        LogFormat::Text => output::note(format_args!("ferry: {error}")),
        LogFormat::Json => {
            let mut line = output::error_json(error);
            line["timestamp"] = jiff::Timestamp::now().to_string().into();
            line["level"] = "ERROR".into();
            line["message"] = error.to_string().into();
            output::note(line);
        }
    }
}
