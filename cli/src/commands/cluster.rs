use std::process::ExitCode;

use ferrymq_proto::{Error, v1};
use serde_json::{Value, json};

use crate::{
    output::{self, plain, table},
    target::{self, Target, answer},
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

struct Cluster {
    own: v1::Cluster,
    members: Vec<v1::ClusterMember>,
    queues: Vec<v1::ClusterQueue>,
}

pub async fn run(
    Args {
        verb: Verb::Status { target, json },
    }: Args,
) -> Result<ExitCode, Error> {
    let clusters = target.in_time(fetch(&target)).await?;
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
            .map(|cluster| cluster.to_text(name))
            .collect();
        output::print(texts.join("\n\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn fetch(target: &Target) -> Result<Vec<Cluster>, Error> {
    let mut admin = target::admin(target.channel().await?);
    let clusters = answer(
        admin
            .list_clusters(v1::ListClustersRequest::default())
            .await,
    )?
    .clusters;
    let members = answer(
        admin
            .list_cluster_members(v1::ListClusterMembersRequest::default())
            .await,
    )?
    .members;
    let queues = answer(
        admin
            .list_cluster_queues(v1::ListClusterQueuesRequest::default())
            .await,
    )?
    .queues;
    let gather = |own: v1::Cluster| Cluster {
        members: members
            .iter()
            .filter(|it| it.cluster == own.name)
            .cloned()
            .collect(),
        queues: queues
            .iter()
            .filter(|it| it.cluster == own.name)
            .cloned()
            .collect(),
        own,
    };
    Ok(clusters.into_iter().map(gather).collect())
}

impl Cluster {
    fn to_text(&self, queue_manager: &str) -> String {
        let own = &self.own;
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
        let rows = self.members.iter().map(|member| {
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
                self.queues_of(member).count().to_string(),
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

        let of_members = self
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

    fn to_json(&self) -> Value {
        let error = |wire: &v1::Error| output::error_json(&Error::from_wire(wire.clone()));
        let members = self.members.iter().map(|member| {
            json!({
                "name": member.name,
                "qmid": member.qmid,
                "local": is_own(member),
                "repository": member.repository,
                "suspended": member.suspended,
                "channel": channel(member),
                "connection_name": address(member),
                "reachable": !member.unreachable,
                "state": (!is_own(member)).then(|| state(member)),
                "backlog": member.backlog,
                "queues": self.queues_of(member).collect::<Value>(),
                "problem": member.status.as_ref().and_then(|it| it.problem.as_ref()).map(error),
            })
        });
        json!({
            "name": self.own.name,
            "repository": self.own.repository,
            "suspended": self.own.suspended,
            "problems": self.own.problems.iter().map(error).collect::<Value>(),
            "members": members.collect::<Value>(),
        })
    }

    fn queues_of(&self, member: &v1::ClusterMember) -> impl Iterator<Item = &str> {
        let queues = self.queues.iter().filter(|queue| queue.qmid == member.qmid);
        queues.map(|queue| queue.name.as_str())
    }
}

fn is_own(member: &v1::ClusterMember) -> bool {
    member.origin() == v1::ClusterChannelOrigin::Own
}

fn channel(member: &v1::ClusterMember) -> &str {
    member.channel.as_ref().map_or("", |channel| &channel.name)
}

fn address(member: &v1::ClusterMember) -> &str {
    let value = member
        .channel
        .as_ref()
        .and_then(|it| it.attributes.get("CONNAME")?.kind.as_ref());
    match value {
        Some(v1::value::Kind::Text(address)) => address,
        _ => "",
    }
}

fn state(member: &v1::ClusterMember) -> &'static str {
    let state = member
        .status
        .as_ref()
        .map_or(v1::ChannelState::Inactive, |it| it.state());
    state.as_str_name().trim_start_matches("CHANNEL_STATE_")
}
