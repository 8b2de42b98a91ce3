use std::{
    io::{self, Read},
    net::IpAddr,
    process::ExitCode,
};

use ferrymq_proto::{ConnectionName, Error, QueueManagerName, Reason, v1};
use serde_json::{Value, json};

use crate::{
    output::{self, counted, plain, time_json},
    target::{self, Target, answer},
};

const EXAMPLES: &str = "\
Examples:
  ferry pair invite HUB SHOP --address hub.example.com:1414    # at the site that listens
  ferry pair join SHOP ferry1-...                              # at the other
  echo hello | ferry put SHOP ORDERS@HUB
  ferry pair revoke HUB SHOP";

/// Far more than any token, however it was wrapped.
const MAX_TOKEN_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a one-time token, with which PARTNER can join
    Invite(Invite),
    /// Pair with the queue manager that made a token, and define channels both ways
    Join {
        #[command(flatten)]
        target: Target,
        /// What `ferry pair invite` printed, or - to read it from standard input
        #[arg(required = true)]
        token: Vec<String>,
    },
    /// List partners and invitations
    List {
        #[command(flatten)]
        target: Target,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// End the trust in a partner and stop its channels, or withdraw its invitation
    Revoke {
        #[command(flatten)]
        target: Target,
        /// The other queue manager's name
        partner: QueueManagerName,
    },
}

#[derive(clap::Args)]
struct Invite {
    #[command(flatten)]
    target: Target,
    /// The only queue manager that can use the token
    partner: QueueManagerName,
    /// Where PARTNER can reach QM's listener; several, with commas, are tried in order
    #[arg(long, value_name = "HOST:PORT", value_parser = connection_names)]
    address: String,
    /// How long the token works, as in 90s, 15m, 12h or 7d; up to 30d
    #[arg(long, value_name = "TIME", default_value = "1d", value_parser = lifetime)]
    expires: u32,
    /// On a full repository: trust PARTNER throughout this cluster, and define no channels
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    cluster: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    match args.action {
        Action::Invite(args) => invite(args).await,
        Action::Join { target, token } => join(&target, token.concat()).await,
        Action::List { target, json } => list(&target, json).await,
        Action::Revoke { target, partner } => revoke(&target, &partner).await,
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn invite(args: Invite) -> Result<(), Error> {
    let (own, partner) = (&args.target.name, &args.partner);
    let mut admin = target::admin(args.target.channel().await?);
    let listeners = admin.list_listener_status(v1::ListListenerStatusRequest::default());
    let listeners = answer(listeners.await)?.listeners;
    let request = v1::InvitePartnerRequest {
        name: partner.to_string(),
        address: args.address,
        valid_seconds: args.expires,
        cluster: args.cluster.unwrap_or_default(),
    };
    let invitation = answer(admin.invite_partner(request).await)?;
    output::print(invitation.token)?;
    output::note(format_args!(
        "Keep this token secret. It works once, until {}: run `ferry pair join {partner} TOKEN`.",
        to_the_second(invitation.expiry_time_us)
    ));
    if listeners.is_empty() {
        output::note(format_args!(
            "{own} has no listener running. Define and start one before {partner} joins."
        ));
    }
    Ok(())
}

async fn join(target: &Target, token: String) -> Result<(), Error> {
    let token = if token == "-" { read_token()? } else { token };
    let mut admin = target::admin(target.channel().await?);
    let joined = admin.join_partner(v1::JoinPartnerRequest { token });
    let partner = answer(joined.await)?.partner.unwrap_or_default();
    let name = plain(&partner.name);
    let next = match partner.channels.is_empty() {
        true => format!(
            "Define its channels in cluster {} next.",
            plain(&partner.clusters.join(", "))
        ),
        false => format!(
            "Put to QUEUE@{name}; the channels are {}.",
            plain(&partner.channels.join(" and "))
        ),
    };
    output::print(format_args!("Paired {} with {name}. {next}", target.name))
}

/// A token is ASCII, so dropping all else also reads the UTF-16 that Windows shells save.
fn read_token() -> Result<String, Error> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_TOKEN_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|fault| {
            Error::new(
                Reason::RESOURCE_PROBLEM,
                format!("standard input cannot be read ({fault})"),
            )
        })?;
    Ok(bytes
        .into_iter()
        .filter(u8::is_ascii_graphic)
        .map(char::from)
        .collect())
}

async fn list(target: &Target, json: bool) -> Result<(), Error> {
    let mut admin = target::admin(target.channel().await?);
    let listed = admin.list_partners(v1::ListPartnersRequest::default());
    let partners = answer(listed.await)?.partners;
    if json {
        return output::print(format_args!(
            "{:#}",
            partners.iter().map(partner_json).collect::<Value>()
        ));
    }
    if partners.is_empty() {
        output::note(format_args!(
            "{} has no partners or invitations.",
            target.name
        ));
        return Ok(());
    }
    let rows = partners.iter().map(|partner| {
        let [since, expires] =
            times(partner).map(|time| time.map(to_the_second).unwrap_or_default());
        let (channels, clusters) = (partner.channels.join(","), partner.clusters.join(","));
        [
            &partner.name,
            state(partner),
            &since,
            &expires,
            &channels,
            &clusters,
            &partner.key,
        ]
        .map(plain)
    });
    let header = [
        "PARTNER", "STATE", "SINCE", "EXPIRES", "CHANNELS", "CLUSTERS", "KEY",
    ];
    output::print(output::table(header, &Vec::from_iter(rows)))
}

async fn revoke(target: &Target, partner: &QueueManagerName) -> Result<(), Error> {
    let mut admin = target::admin(target.channel().await?);
    let request = v1::RevokePartnerRequest {
        name: partner.to_string(),
    };
    let revoked = answer(admin.revoke_partner(request).await)?;
    let mut text = format!("Revoked {partner}.");
    if !revoked.stopped_channels.is_empty() {
        text += &format!(
            " Stopped {}, with {} waiting.",
            plain(&revoked.stopped_channels.join(" and ")),
            counted(revoked.waiting_messages, "message"),
        );
    }
    output::print(text)
}

fn partner_json(partner: &v1::Partner) -> Value {
    let [since, expires] = times(partner).map(|time| time.map(time_json));
    json!({
        "name": partner.name,
        "state": state(partner),
        "paired_time": since,
        "expiry_time": expires,
        "key": Some(&partner.key).filter(|key| !key.is_empty()),
        "channels": partner.channels,
        "clusters": partner.clusters,
    })
}

fn state(partner: &v1::Partner) -> &'static str {
    partner
        .state()
        .as_str_name()
        .trim_start_matches("PARTNER_STATE_")
}

/// When it was paired, and when its invitation expires.
fn times(partner: &v1::Partner) -> [Option<u64>; 2] {
    match partner.state() {
        v1::PartnerState::Paired => [Some(partner.time_us), None],
        _ => [None, Some(partner.time_us)],
    }
}

fn to_the_second(micros: u64) -> String {
    plain(
        time_json(micros - micros % 1_000_000)
            .as_str()
            .unwrap_or_default(),
    )
}

/// Turns each `HOST:PORT` into CONNAME's `HOST(PORT)`, which it takes too.
fn connection_names(text: &str) -> Result<String, String> {
    let mut names = Vec::new();
    for address in text.split(',').map(str::trim) {
        let written = match address.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                format!("{host}({port})")
            }
            _ => address.to_owned(),
        };
        let parsed = ConnectionName::parse_list(&written);
        for name in parsed
            .map_err(|_| "give HOST:PORT, as in hub.example.com:1414 or [2001:db8::1]:1414")?
        {
            if name
                .host
                .parse()
                .is_ok_and(|ip: IpAddr| ip.is_unspecified())
            {
                return Err(format!(
                    "{} is for listening; give the address that the partner dials",
                    name.host
                ));
            }
            names.push(name.to_string());
        }
    }
    Ok(names.join(","))
}

/// In seconds, which is also what a bare number counts.
fn lifetime(text: &str) -> Result<u32, String> {
    let with_unit = || {
        let span: jiff::Span = text.parse().ok()?;
        let time = span
            .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()?;
        time.as_secs().try_into().ok()
    };
    let seconds = text
        .parse()
        .ok()
        .or_else(with_unit)
        .filter(|seconds| *seconds > 0);
    seconds.ok_or_else(|| "give a second or more, as in 90s, 15m, 12h or 7d".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_lifetimes_are_read_as_people_write_them() {
        assert_eq!(
            connection_names("hub:1, [::1]:2,hub(3),hub,::1").unwrap(),
            "hub(1),::1(2),hub(3),hub(1414),::1(1414)"
        );
        for address in [
            "",
            "hub:0",
            "hub:x",
            "https://hub:1",
            "0.0.0.0:1414",
            "[::]:1414",
        ] {
            assert!(connection_names(address).is_err(), "{address}");
        }
        assert_eq!(
            ["90", "90s", "15m", "1h30m", "7d"].map(|text| lifetime(text).unwrap()),
            [90, 90, 900, 5400, 604_800]
        );
        for text in ["0", "0s", "500ms", "-1h", "1mo", "soon"] {
            assert!(lifetime(text).is_err(), "{text}");
        }
    }
}
