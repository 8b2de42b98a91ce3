mod attention;
mod clients;

use std::process::ExitCode;

use ferrymq_operations::{
    link,
    status::{Status, channel_state, is_client, problem},
};
use ferrymq_proto::{Error, Reason, Timestamp, v1};

use crate::{
    output::{self, age, counted, plain, table},
    target::Target,
};

const EXAMPLES: &str = "\
Examples:
  ferry status QM1
  ferry status QM1 --json | jq '.routes[] | {transmission_queue, backlog}'
  ferry status QM2 --url mq.example.com:1414 --ca ca.pem --cert admin.pem --key admin.key";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { target, json }: Args) -> Result<ExitCode, Error> {
    let name = &target.name;
    let status = target
        .in_time(async { Status::fetch(target.channel().await?).await })
        .await?;
    match json {
        true => output::print(format_args!("{:#}", status.to_json()))?,
        false => output::print(to_text(&status))?,
    }
    if status.queue_manager.quiescing {
        let cause = format!("queue manager {name} is ending");
        return Err(Error::new(Reason::Q_MGR_QUIESCING, cause).with_object(name));
    }
    Ok(ExitCode::SUCCESS)
}

fn to_text(status: &Status) -> String {
    let mut sections = vec![summary(status)];
    let dead_letters = status.dead_letter_queue.as_ref();
    sections.extend(
        dead_letters.and_then(|it| attention::dead_letters(&status.queue_manager.name, it)),
    );
    let queues = status.queues.iter().map(|queue| {
        [
            plain(&queue.name),
            queue.depth.to_string(),
            queue.max_depth.to_string(),
            queue.uncommitted.to_string(),
            queue.input_handles.to_string(),
            queue.output_handles.to_string(),
            age(queue.oldest_age_ms),
        ]
    });
    let header = [
        "QUEUE",
        "DEPTH",
        "MAXDEPTH",
        "UNCOMMITTED",
        "READERS",
        "WRITERS",
        "OLDEST",
    ];
    sections.extend(section(header, queues));

    let channels = status.channels.iter().filter(|it| !is_client(it));
    let channels = channels.map(|channel| {
        let [transport, round_trip, loss] = link::cells(channel.link.as_ref());
        [
            plain(&channel.name),
            plain(&channel.channel_type),
            channel_state(channel).to_owned(),
            plain(&channel.partner),
            plain(&channel.connection_name),
            transport,
            round_trip,
            loss,
            channel.messages.to_string(),
            channel.in_doubt.to_string(),
            channel.dead_letters.to_string(),
        ]
    });
    let header = [
        "CHANNEL",
        "TYPE",
        "STATE",
        "PARTNER",
        "ADDRESS",
        "TRANSPORT",
        "ROUND TRIP",
        "LOSS",
        "MESSAGES",
        "IN DOUBT",
        "DEAD LETTERS",
    ];
    sections.extend(section(header, channels));
    sections.extend(clients::summary(&status.channels));

    let listeners = status.listeners.iter().map(|listener| {
        let port = listener.port.to_string();
        [plain(&listener.name), plain(&listener.address), port]
    });
    sections.extend(section(["LISTENER", "ADDRESS", "PORT"], listeners));

    let routes = status.queue_manager.routes.iter().map(|route| {
        let cause = problem(&route.problem).map(|error| error.reason().to_string());
        [
            plain(&route.transmission_queue),
            plain(&route.channel),
            route.backlog.to_string(),
            age(route.oldest_age_ms),
            cause.unwrap_or_else(|| "-".to_owned()),
        ]
    });
    let header = ["ROUTE", "CHANNEL", "BACKLOG", "OLDEST", "CAUSE"];
    sections.extend(section(header, routes));
    sections.extend(attention::incomplete_groups(&status.queues));
    sections.extend(attention::triggers(&status.queues));
    sections.extend(problems(status));
    sections.join("\n\n")
}

pub fn summary(status: &Status) -> String {
    let it = &status.queue_manager;
    let uptime = Timestamp::now().since(Timestamp::from_micros(it.start_time_us));
    let services = match it.services_disabled {
        true => ", without network services",
        false => "",
    };
    format!(
        "Queue manager {} is {}{services}: process {}, version {}, up {}, {}.",
        plain(&it.name),
        status.state(),
        it.process_id,
        plain(&it.version),
        age(uptime.as_millis().try_into().ok()),
        counted(it.connections.into(), "connection"),
    )
}

/// Each in full. A route's is left out if its channel has told the same story.
fn problems(status: &Status) -> Option<String> {
    let it = &status.queue_manager;
    let told = |route: &&v1::RouteStatus| {
        let same = |channel: &v1::ChannelStatus| {
            channel.name == route.channel && channel.problem == route.problem
        };
        status.channels.iter().any(same)
    };
    let channels = status.channels.iter();
    let routes = it.routes.iter().filter(|route| !told(route));
    let lines: Vec<String> = [("Queue manager", &it.name, &it.problem)]
        .into_iter()
        .chain(channels.map(|channel| ("Channel", &channel.name, &channel.problem)))
        .chain(routes.map(|route| ("Route", &route.transmission_queue, &route.problem)))
        .filter_map(|(kind, name, wire)| {
            Some(format!("{kind} {}: {}", plain(name), problem(wire)?))
        })
        .collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn section<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<String> {
    let rows: Vec<_> = rows.collect();
    (!rows.is_empty()).then(|| table(header, &rows))
}
