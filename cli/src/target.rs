use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use ferrymq_client::{ChannelTable, ConnectOptions, Connection, Tls};
pub use ferrymq_operations::admin::{admin, answer, queue_manager_status};
use ferrymq_proto::{Channel, DataRoot, Error, QueueManagerName, Reason};
use tokio::time::timeout;

use crate::password;

/// A queue manager answers even while its disk is stalled, so silence means that it is not serving.
const PATIENCE: Duration = Duration::from_secs(15);

/// The longest FAILDLAY.
const LOGIN_PATIENCE: Duration = Duration::from_secs(60);

const REMOTE: &str = "Remote queue manager";

// The queue manager that a command talks to. A doc comment here would replace the commands' help.
#[derive(Clone, Debug, clap::Args)]
pub struct Target {
    /// The queue manager's name
    #[arg(value_name = "QM")]
    pub name: QueueManagerName,
    /// The SVRCONN channel whose rules and limits apply
    #[arg(long = "channel", env = "FERRY_CHANNEL", value_name = "NAME")]
    #[arg(help_heading = REMOTE)]
    client_channel: Option<String>,
    /// Reach it over TLS, at HOST:PORT or https://HOST:PORT
    #[arg(long, env = "FERRY_URL", help_heading = REMOTE)]
    url: Option<String>,
    /// Reach it by this channel table in JSON. MQSERVER, MQCCDTURL, MQCHLLIB and MQCHLTAB are followed
    /// for a queue manager that is not in FERRY_HOME
    #[arg(long, value_name = "FILE", help_heading = REMOTE)]
    ccdt: Option<PathBuf>,
    /// Act as this user, with the password in FERRY_PASSWORD or --password-file, or else typed
    #[arg(long, short = 'u', env = "FERRY_USER", value_name = "NAME", help_heading = REMOTE)]
    user: Option<String>,
    /// A file whose first line is that user's password
    #[arg(long, env = "FERRY_PASSWORD_FILE", value_name = "FILE", help_heading = REMOTE)]
    password_file: Option<PathBuf>,
    #[arg(skip)]
    password: Arc<OnceLock<Result<String, Error>>>,
    /// The CA that signed its certificate [default: ca/ca.pem in FERRY_HOME]
    #[arg(long, env = "FERRY_CA", value_name = "FILE", help_heading = REMOTE)]
    ca: Option<PathBuf>,
    /// Your client certificate [default without --ca or --user: ca/admin.pem in FERRY_HOME]
    #[arg(long, env = "FERRY_CERT", value_name = "FILE", help_heading = REMOTE)]
    #[arg(requires = "key")]
    cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, env = "FERRY_KEY", value_name = "FILE", help_heading = REMOTE)]
    #[arg(requires = "cert")]
    key: Option<PathBuf>,
}

impl Target {
    /// For a command that works on the data root's files. One that seemed to follow FERRY_URL, and
    /// did not, would act on the wrong queue manager.
    pub fn local(name: QueueManagerName, command: &str) -> Result<Self, Error> {
        if std::env::var_os("FERRY_URL").is_some_and(|url| !url.is_empty()) {
            let cause =
                format!("FERRY_URL is set, but `ferry {command}` works only on local files");
            return Err(Error::new(Reason::ENVIRONMENT_ERROR, cause)
                .with_remedy("Run it on the queue manager's own machine, without FERRY_URL."));
        }
        Ok(Self {
            name,
            client_channel: None,
            url: None,
            ccdt: None,
            user: None,
            password_file: None,
            password: Arc::default(),
            ca: None,
            cert: None,
            key: None,
        })
    }

    /// A channel for admin calls, on which the queue manager has answered.
    pub async fn channel(&self) -> Result<Channel, Error> {
        let (options, is_remote) = (self.options()?, self.is_remote());
        let greet = |channel: Channel| async move {
            let found = match queue_manager_status(channel.clone()).await {
                Ok(status) => status.name,
                // One whose store has failed can still be stopped.
                Err(error) if !is_remote && error.reason() != Reason::NOT_AUTHORIZED => {
                    return Ok(channel);
                }
                Err(error) => return Err(error),
            };
            // Admin calls name no queue manager, so a wrong port would have them change the wrong one.
            if found != self.name.as_str() {
                let place = self.url().unwrap_or("that address");
                let cause = format!(
                    "the queue manager at {place} is {found:?}, not {}",
                    self.name
                );
                return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause)
                    .with_object(&self.name)
                    .with_remedy("Correct the name or the address."));
            }
            Ok(channel)
        };
        let reaching = async {
            options
                .reach(greet)
                .await
                .map_err(|error| self.explain_absence(error))
        };
        self.in_time(reaching).await
    }

    /// A connection for puts and gets.
    pub async fn connect(&self) -> Result<Connection, Error> {
        self.connect_as("").await
    }

    /// The same, as a named client unless the name is empty.
    pub async fn connect_as(&self, client_name: &str) -> Result<Connection, Error> {
        let options = self.options()?.client_name(client_name);
        self.in_time(options.connect()).await
    }

    /// Gives up on an exchange that a working queue manager would have finished.
    pub async fn in_time<T>(
        &self,
        exchange: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let patience = PATIENCE + LOGIN_PATIENCE * u32::from(self.user().is_some());
        timeout(patience, exchange).await.unwrap_or_else(|_| {
            let cause = format!("queue manager {} did not answer in {patience:?}", self.name);
            Err(Error::new(Reason::Q_MGR_NOT_AVAILABLE, cause)
                .with_object(&self.name)
                .with_remedy("Check its log, and that its process is not suspended."))
        })
    }

    pub fn is_remote(&self) -> bool {
        self.url().is_some() || !matches!(self.table(), Ok(None))
    }

    fn user(&self) -> Option<&str> {
        self.user.as_deref().filter(|user| !user.is_empty())
    }

    /// The variables of IBM MQ's clients may be set for other programs, so they never lead a command
    /// away from a local queue manager.
    fn table(&self) -> Result<Option<ChannelTable>, Error> {
        let is_here =
            || DataRoot::from_env().is_ok_and(|root| root.queue_manager_dir(&self.name).is_dir());
        match &self.ccdt {
            Some(path) => ChannelTable::from_file(path).map(Some),
            None if self.url().is_some() || is_here() => Ok(None),
            None => ChannelTable::from_env(),
        }
    }

    pub fn url(&self) -> Option<&str> {
        self.url.as_deref().filter(|url| !url.is_empty())
    }

    /// A queue manager has no socket while it recovers, which a client takes for "not running".
    fn explain_absence(&self, error: Error) -> Error {
        let name = &self.name;
        if error.reason() != Reason::Q_MGR_NOT_AVAILABLE || self.is_remote() {
            return error;
        }
        let root = DataRoot::from_env().ok();
        let Some(pid) = root.and_then(|root| ferrymq_broker::running_process(&root, name)) else {
            return error;
        };
        let cause = format!("process {pid} holds queue manager {name}, but is not serving");
        error
            .with_cause(cause)
            .with_remedy("It may be starting, ending or suspended. Check its log, and try again.")
    }

    fn options(&self) -> Result<ConnectOptions, Error> {
        let mut options = ConnectOptions::new(&self.name)
            .application("ferry")
            .channel_name(self.client_channel.as_deref().unwrap_or_default());
        if let Some(user) = self.user() {
            let password = self
                .password
                .get_or_init(|| password::of_caller(user, self.password_file.as_deref()));
            options = options.password(user, password.clone()?);
        }
        Ok(match (self.table()?, self.url()) {
            (Some(table), _) => options.channel_table(table, self.tls()?),
            (None, Some(url)) => options.remote(url, self.tls()?),
            (None, None) => options,
        })
    }

    fn tls(&self) -> Result<Tls, Error> {
        let tls = match &self.ca {
            Some(ca) => Tls::new(ca),
            None => {
                let local = DataRoot::from_env()?.authority_dir();
                let tls = Tls::new(local.join("ca.pem"));
                match self.user() {
                    Some(_) => tls,
                    None => {
                        tls.client_certificate(local.join("admin.pem"), local.join("admin.key"))
                    }
                }
            }
        };
        Ok(match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => tls.client_certificate(cert, key),
            _ => tls,
        })
    }
}

/// Whether this very process serves the local queue manager.
pub async fn is_served_by(root: &DataRoot, name: &QueueManagerName, process_id: u32) -> bool {
    let options = ConnectOptions::new(name).data_root(root.clone());
    let Ok(channel) = options.channel().await else {
        return false;
    };
    let status = queue_manager_status(channel).await;
    status.is_ok_and(|status| status.process_id == process_id && !status.quiescing)
}
