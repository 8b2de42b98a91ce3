use std::{process::ExitCode, time::Duration};

use ferrymq_operations::link;
use ferrymq_proto::{Destination, Error, v1};
use serde_json::{Value, json};

use crate::{
    output::{self, plain},
    seconds,
    target::{self, Target},
};

const EXAMPLES: &str = "\
Examples:
  ferry route A ORDERS
  ferry route A ORDERS@C --json

It puts no message, but starts any channel on the way that is INACTIVE.";

const COLUMNS: [&str; 9] = [
    "QUEUE MANAGER",
    "ADDRESSED TO",
    "VIA",
    "QUEUE",
    "DEPTH",
    "CHANNEL",
    "TRANSPORT",
    "ROUND TRIP",
    "LOSS",
];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// QUEUE or QUEUE@QMGR
    #[arg(value_name = "DEST")]
    destination: Destination,
    /// How long to wait for the whole path, up to 60
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = timeout)]
    timeout: Duration,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let time = seconds::parse(text).map_err(|fault| fault.to_string())?;
    let is_allowed = (1..=60_000).contains(&time.as_millis());
    is_allowed
        .then_some(time)
        .ok_or_else(|| "use more than 0 seconds, and at most 60".to_owned())
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let request = v1::TraceRouteRequest {
        destination: Some(args.destination.to_wire()),
        timeout_ms: args.timeout.as_millis() as u32,
    };
    let mut admin = target::admin(args.target.channel().await?);
    let hops = target::answer(admin.trace_route(request).await)?.hops;
    let stop = hops.iter().find_map(|hop| Some((hop, problem(hop)?)));
    match args.json {
        true => output::print(format_args!(
            "{:#}",
            json!({
                "destination": args.destination.to_string(),
                "arrives": stop.is_none(),
                "hops": hops.iter().map(hop_json).collect::<Value>(),
            })
        ))?,
        false => output::print(output::table(
            COLUMNS,
            &Vec::from_iter(hops.iter().map(row)),
        ))?,
    }
    if let Some((hop, error)) = stop {
        let onward = match hop.channel.as_str() {
            "" => String::new(),
            channel => format!(", on channel {}", plain(channel)),
        };
        let cause = format!(
            "the route stops at {}{onward}: {}",
            plain(&hop.queue_manager),
            error.cause()
        );
        return Err(error.with_cause(cause));
    }
    if let Some(last) = hops.last().filter(|_| !args.json) {
        output::print(format_args!(
            "\nA message would arrive on {} at {}.",
            plain(&last.queue),
            plain(&last.queue_manager)
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(hop: &v1::RouteHop) -> [String; 9] {
    let [transport, round_trip, loss] = link::cells(hop.link.as_ref());
    [
        plain(&hop.queue_manager),
        plain(&addressed_to(hop).unwrap_or_default()),
        plain(&hop.via.join(", ")),
        plain(&hop.queue),
        plain(
            &depth(hop)
                .map(|depth| depth.to_string())
                .unwrap_or_default(),
        ),
        plain(&hop.channel),
        transport,
        round_trip,
        loss,
    ]
}

fn hop_json(hop: &v1::RouteHop) -> Value {
    json!({
        "queue_manager": hop.queue_manager,
        "destination": addressed_to(hop),
        "via": hop.via,
        "queue": Some(&hop.queue).filter(|name| !name.is_empty()),
        "depth": depth(hop),
        "channel": Some(&hop.channel).filter(|name| !name.is_empty()),
        "link": hop.link.as_ref().map(link::to_json),
        "problem": problem(hop).as_ref().map(output::error_json),
    })
}

fn addressed_to(hop: &v1::RouteHop) -> Option<String> {
    Some(
        Destination::from_wire(hop.destination.as_ref()?)
            .ok()?
            .to_string(),
    )
}

fn depth(hop: &v1::RouteHop) -> Option<u64> {
    (!hop.queue.is_empty()).then_some(hop.depth)
}

fn problem(hop: &v1::RouteHop) -> Option<Error> {
    hop.problem.clone().map(Error::from_wire)
}
