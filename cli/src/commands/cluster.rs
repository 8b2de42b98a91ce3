use std::process::ExitCode;

use ferrymq_operations::clusters::{Cluster, address, channel, fetch, is_own, state};
use ferrymq_proto::Error;
use serde_json::{Value, json};

use crate::{
    output::{self, plain, table},
    target::Target,
};

const EXAMPLES: &str = "\
A full repository knows every member. Any other knows those that it has used.

Examples:
  ferry cluster status QM1
  ferry cluster status QM1 --json | jq '.clusters[].members[] | select(.reachable | not)'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show each known member, whether it can be reached, and what waits for it
    #[command(after_help = EXAMPLES)]
    Status {
        #[command(flatten)]
        target: Target,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(
    Args {
        verb: Verb::Status { target, json },
    }: Args,
) -> Result<ExitCode, Error> {
    let clusters = target
        .in_time(async { fetch(target.channel().await?).await })
        .await?;
    let name = target.name.as_str();
    if json {
        let clusters: Value = clusters.iter().map(Cluster::to_json).collect();
        output::print(format_args!(
            "{:#}",
            json!({ "name": name, "clusters": clusters })
        ))?;
    } else if clusters.is_empty() {
        output::print(format_args!(
            "{name} is in no cluster. To join one, define a CLUSRCVR and a CLUSSDR."
        ))?;
    } else {
        let texts: Vec<_> = clusters
            .iter()
            .map(|cluster| to_text(cluster, name))
            .collect();
        output::print(texts.join("\n\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn to_text(cluster: &Cluster, queue_manager: &str) -> String {
    let own = &cluster.own;
    let mut sections = vec![format!(
        "{queue_manager} is a {} repository of cluster {}{}.",
        if own.repository { "full" } else { "partial" },
        plain(&own.name),
        if own.suspended {
            ", and is suspended"
        } else {
            ""
        },
    )];
    let rows = cluster.members.iter().map(|member| {
        let role = match (member.repository, member.suspended) {
            (true, true) => "repository, suspended",
            (true, false) => "repository",
            (false, true) => "suspended",
            (false, false) => "",
        };
        let reachable = match state(member) {
            _ if is_own(member) => "self",
            _ if member.unreachable => "NO",
            "RUNNING" | "PAUSED" => "yes",
            _ => "untried",
        };
        [
            plain(&member.name),
            plain(role),
            plain(channel(member)),
            plain(address(member)),
            reachable.to_owned(),
            plain(if is_own(member) { "" } else { state(member) }),
            member.backlog.to_string(),
            cluster.queues_of(member).count().to_string(),
        ]
    });
    let header = [
        "MEMBER",
        "ROLE",
        "CHANNEL",
        "ADDRESS",
        "REACHABLE",
        "STATE",
        "BACKLOG",
        "QUEUES",
    ];
    sections.push(table(header, &rows.collect::<Vec<_>>()));

    let of_members = cluster
        .members
        .iter()
        .filter_map(|it| Some((it, it.status.as_ref()?.problem.as_ref()?)));
    let of_members = of_members.filter(|(_, problem)| !own.problems.contains(problem));
    let of_members = of_members
        .map(|(member, problem)| (format!("Channel {}", plain(channel(member))), problem));
    let problems = own
        .problems
        .iter()
        .map(|problem| (format!("Cluster {}", plain(&own.name)), problem))
        .chain(of_members);
    let problems: Vec<_> = problems
        .map(|(owner, problem)| format!("{owner}: {}", Error::from_wire(problem.clone())))
        .collect();
    sections.extend((!problems.is_empty()).then(|| problems.join("\n")));
    sections.join("\n\n")
}
