mod attention;
mod clients;

use std::process::ExitCode;

use ferrymq_proto::{Error, Reason, Timestamp, v1};
use serde_json::{Value, json};

use crate::{
    link,
    output::{self, age, counted, plain, table},
    target::{self, Target, answer},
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

struct Status {
    queue_manager: v1::GetQueueManagerStatusResponse,
    queues: Vec<v1::QueueStatus>,
    channels: Vec<v1::ChannelStatus>,
    listeners: Vec<v1::ListenerStatus>,
    /// DEADQ, if it names a local queue.
    dead_letter_queue: Option<v1::QueueStatus>,
}

pub async fn run(Args { target, json }: Args) -> Result<ExitCode, Error> {
    let name = &target.name;
    let status = target.in_time(Status::fetch(&target)).await?;
    match json {
        true => output::print(format_args!("{:#}", status.to_json()))?,
        false => output::print(status.to_text())?,
    }
    if status.queue_manager.quiescing {
        let cause = format!("queue manager {name} is ending");
        return Err(Error::new(Reason::Q_MGR_QUIESCING, cause).with_object(name));
    }
    Ok(ExitCode::SUCCESS)
}

impl Status {
    async fn fetch(target: &Target) -> Result<Self, Error> {
        let channel = target.channel().await?;
        let mut admin = target::admin(channel.clone());
        let every_channel = v1::ListChannelStatusRequest {
            name: String::new(),
            include_inactive: true,
        };
        let queues = admin.list_queue_status(v1::ListQueueStatusRequest::default());
        let mut queues = answer(queues.await)?.queues;
        let mut channels = answer(admin.list_channel_status(every_channel).await)?.channels;
        let listeners = admin.list_listener_status(v1::ListListenerStatusRequest::default());
        let listeners = answer(listeners.await)?.listeners;
        let own_attributes = v1::ListObjectsRequest {
            r#type: v1::ObjectType::Qmgr.into(),
            name: String::new(),
        };
        let objects = answer(admin.list_objects(own_attributes).await)?.objects;
        let named = objects
            .first()
            .and_then(|it| it.attributes.get("DEADQ")?.kind.as_ref());
        let is_named = |queue: &&v1::QueueStatus| matches!(named, Some(v1::value::Kind::Text(name)) if *name == queue.name);
        let dead_letter_queue = queues.iter().find(is_named).cloned();

        let is_template =
            |name: &str| name.starts_with("SYSTEM.DEF") || name.starts_with("SYSTEM.AUTO.");
        queues.retain(|queue| queue.depth > 0 || !is_template(&queue.name));
        channels.retain(|channel| {
            channel.state() != v1::ChannelState::Inactive || !is_template(&channel.name)
        });
        Ok(Self {
            queue_manager: target::queue_manager_status(channel).await?,
            queues,
            channels,
            listeners,
            dead_letter_queue,
        })
    }

    fn state(&self) -> &'static str {
        match self.queue_manager.quiescing {
            true => "ending",
            false => "running",
        }
    }

    fn to_text(&self) -> String {
        let mut sections = vec![self.summary()];
        let dead_letters = self.dead_letter_queue.as_ref();
        sections.extend(
            dead_letters.and_then(|it| attention::dead_letters(&self.queue_manager.name, it)),
        );
        let queues = self.queues.iter().map(|queue| {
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

        let channels = self.channels.iter().filter(|it| !clients::is_client(it));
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
        sections.extend(clients::summary(&self.channels));

        let listeners = self.listeners.iter().map(|listener| {
            let port = listener.port.to_string();
            [plain(&listener.name), plain(&listener.address), port]
        });
        sections.extend(section(["LISTENER", "ADDRESS", "PORT"], listeners));

        let routes = self.queue_manager.routes.iter().map(|route| {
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
        sections.extend(attention::incomplete_groups(&self.queues));
        sections.extend(attention::triggers(&self.queues));
        sections.extend(self.problems());
        sections.join("\n\n")
    }

    fn summary(&self) -> String {
        let it = &self.queue_manager;
        let uptime = Timestamp::now().since(Timestamp::from_micros(it.start_time_us));
        let services = match it.services_disabled {
            true => ", without network services",
            false => "",
        };
        format!(
            "Queue manager {} is {}{services}: process {}, version {}, up {}, {}.",
            plain(&it.name),
            self.state(),
            it.process_id,
            plain(&it.version),
            age(uptime.as_millis().try_into().ok()),
            counted(it.connections.into(), "connection"),
        )
    }

    /// Each in full. A route's is left out if its channel has told the same story.
    fn problems(&self) -> Option<String> {
        let it = &self.queue_manager;
        let told = |route: &&v1::RouteStatus| {
            let same = |channel: &v1::ChannelStatus| {
                channel.name == route.channel && channel.problem == route.problem
            };
            self.channels.iter().any(same)
        };
        let channels = self.channels.iter();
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

    fn to_json(&self) -> Value {
        let it = &self.queue_manager;
        let problem = |wire| problem(wire).as_ref().map(output::error_json);
        let queues = self.queues.iter().map(|queue| {
            json!({
                "name": queue.name,
                "transmission": queue.transmission,
                "depth": queue.depth,
                "max_depth": queue.max_depth,
                "uncommitted": queue.uncommitted,
                "in_doubt": queue.in_doubt,
                "input_handles": queue.input_handles,
                "output_handles": queue.output_handles,
                "oldest_age_ms": queue.oldest_age_ms,
                "incomplete_messages": queue.incomplete_messages,
                "incomplete_groups": queue.incomplete_groups.iter().map(attention::group_json).collect::<Value>(),
                "trigger": queue.trigger.as_ref().map(attention::trigger_json),
            })
        });
        let channels = self.channels.iter().map(|channel| {
            json!({
                "name": channel.name,
                "type": channel.channel_type,
                "state": channel_state(channel),
                "partner": channel.partner,
                "connection_name": channel.connection_name,
                "link": channel.link.as_ref().map(link::to_json),
                "application": channel.application,
                "user": channel.user,
                "start_time": channel.start_time_us.map(output::time_json),
                "transmission_queue": channel.transmission_queue,
                "messages": channel.messages,
                "in_doubt": channel.in_doubt,
                "dead_letters": channel.dead_letters,
                "problem": problem(&channel.problem),
            })
        });
        let listeners = self.listeners.iter().map(|listener| {
            json!({ "name": listener.name, "address": listener.address, "port": listener.port })
        });
        let routes = it.routes.iter().map(|route| {
            json!({
                "transmission_queue": route.transmission_queue,
                "channel": route.channel,
                "backlog": route.backlog,
                "oldest_age_ms": route.oldest_age_ms,
                "problem": problem(&route.problem),
            })
        });
        let dead_letters = self.dead_letter_queue.as_ref().map(|queue| {
            json!({ "name": queue.name, "depth": queue.depth, "oldest_age_ms": queue.oldest_age_ms })
        });
        json!({
            "name": it.name,
            "state": self.state(),
            "pid": it.process_id,
            "version": it.version,
            "start_time": output::time_json(it.start_time_us),
            "connections": it.connections,
            "services_disabled": it.services_disabled,
            "problem": problem(&it.problem),
            "dead_letter_queue": dead_letters,
            "queues": queues.collect::<Value>(),
            "channels": channels.collect::<Value>(),
            "listeners": listeners.collect::<Value>(),
            "routes": routes.collect::<Value>(),
        })
    }
}

fn section<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<String> {
    let rows: Vec<_> = rows.collect();
    (!rows.is_empty()).then(|| table(header, &rows))
}

fn channel_state(channel: &v1::ChannelStatus) -> &'static str {
    let name = channel.state().as_str_name();
    name.trim_start_matches("CHANNEL_STATE_")
}

fn problem(wire: &Option<v1::Error>) -> Option<Error> {
    wire.clone().map(Error::from_wire)
}
