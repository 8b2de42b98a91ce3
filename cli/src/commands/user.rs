use std::{path::PathBuf, process::ExitCode};

use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason, v1};
use serde_json::json;

use crate::{
    output, password,
    target::{Target, admin, answer},
};

const EXAMPLES: &str = "\
A password is typed, or else is the first line of standard input. Members of the group mqm are
administrators. Anyone else needs rights, which SET AUTHREC grants.

Examples:
  ferry user add QM1 alice --group tills
  ferry user add QM1 ops --group mqm < password.txt
  ferry user groups QM1 alice tills,reports
  ferry user certificate QM1 till7 ./till7";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a user
    Add {
        #[command(flatten)]
        user: Named,
        /// Put it in these groups; may be repeated
        #[arg(long = "group", value_name = "GROUP", value_delimiter = ',')]
        groups: Vec<String>,
        /// Give it no password, for a name that comes by a certificate or as an MCAUSER
        #[arg(long)]
        no_password: bool,
    },
    /// Set a user's password
    Password(Named),
    /// Replace a user's groups
    Groups {
        #[command(flatten)]
        user: Named,
        #[arg(value_name = "GROUP", value_delimiter = ',')]
        groups: Vec<String>,
    },
    /// Remove a user, and end the connections that gave its password
    Remove(Named),
    /// List the users and their groups
    List {
        #[command(flatten)]
        target: Target,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Issue a client certificate, which every queue manager of the data root accepts
    Certificate {
        #[arg(value_name = "QM")]
        queue_manager: QueueManagerName,
        #[arg(value_name = "NAME")]
        user: String,
        /// A new directory, for client.pem, client.key and ca.pem
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
}

#[derive(clap::Args)]
struct Named {
    #[command(flatten)]
    target: Target,
    /// The user's name; case matters
    #[arg(value_name = "NAME")]
    account: String,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    match args.action {
        Action::Add {
            user,
            groups,
            no_password,
        } => set(user, true, !no_password, Some(groups)).await?,
        Action::Password(user) => set(user, false, true, None).await?,
        Action::Groups { user, groups } => set(user, false, false, Some(groups)).await?,
        Action::Remove(Named { target, account }) => {
            answer(
                admin(target.channel().await?)
                    .delete_user(v1::DeleteUserRequest {
                        name: account.clone(),
                    })
                    .await,
            )?;
            output::note(format_args!(
                "Removed user {account}. Its authority records stay until DELETE AUTHREC."
            ));
        }
        Action::List { target, json } => list(&target, json).await?,
        Action::Certificate {
            queue_manager,
            user,
            directory,
        } => {
            let (name, root) = (
                Target::local(queue_manager, "user certificate")?.name,
                DataRoot::from_env()?,
            );
            if !root.queue_manager_dir(&name).is_dir() {
                return Err(Error::new(
                    Reason::Q_MGR_NAME_ERROR,
                    format!("there is no queue manager {name} here"),
                ));
            }
            ferrymq_security::check_name(&user)?;
            let [certificate, key, authority] =
                ferrymq_broker::issue_client(&root, &user, &directory)?
                    .map(|path| path.display().to_string());
            output::note(format_args!(
                "Connect as {user} with: --cert {certificate} --key {key} --ca {authority}"
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn set(
    user: Named,
    create: bool,
    asks_password: bool,
    groups: Option<Vec<String>>,
) -> Result<(), Error> {
    let (name, mut admin) = (user.account, admin(user.target.channel().await?));
    ferrymq_security::check_name(&name)?;
    let request = v1::SetUserRequest {
        password: asks_password
            .then(|| password::new_for(&name))
            .transpose()?,
        groups: groups.map(|items| v1::TextList { items }),
        name: name.clone(),
        create,
    };
    answer(admin.set_user(request).await)?;
    output::note(format_args!(
        "{} user {name}.",
        if create { "Added" } else { "Changed" }
    ));
    Ok(())
}

async fn list(target: &Target, as_json: bool) -> Result<(), Error> {
    let users = answer(
        admin(target.channel().await?)
            .list_users(v1::ListUsersRequest {})
            .await,
    )?
    .users
    .into_iter();
    if as_json {
        let entry = |user: v1::User| json!({"name": user.name, "groups": user.groups, "has_password": user.has_password});
        return output::print(format_args!(
            "{:#}",
            json!(Vec::from_iter(users.map(entry)))
        ));
    }
    let row = |user: v1::User| {
        [
            user.name,
            if user.has_password { "yes" } else { "no" }.to_owned(),
            user.groups.join(","),
        ]
    };
    output::print(output::table(
        ["USER", "PASSWORD", "GROUPS"],
        &Vec::from_iter(users.map(row)),
    ))
}
