use std::path::PathBuf;

use ferrymq_client::{ConnectOptions, Connection, Tls};
use ferrymq_proto::{
    DataRoot, Error, MAX_FRAME_BYTES, QueueManagerName, Reason,
    v1::{self, admin_client::AdminClient},
};
use tonic::transport::Channel;

const REMOTE: &str = "Remote queue manager";

// The queue manager that a command talks to. A doc comment here would replace the commands' help.
#[derive(Clone, Debug, clap::Args)]
pub struct Target {
    /// The queue manager's name
    #[arg(value_name = "QM")]
    pub name: QueueManagerName,
    /// Reach it over TLS, at HOST:PORT or https://HOST:PORT
    #[arg(long, env = "FERRY_URL", help_heading = REMOTE)]
    url: Option<String>,
    /// The CA that signed its certificate [default: ca/ca.pem in FERRY_HOME]
    #[arg(long, env = "FERRY_CA", value_name = "FILE", help_heading = REMOTE)]
    ca: Option<PathBuf>,
    /// Your client certificate [default without --ca: ca/admin.pem in FERRY_HOME]
    #[arg(long, env = "FERRY_CERT", value_name = "FILE", help_heading = REMOTE)]
    #[arg(requires = "key")]
    cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, env = "FERRY_KEY", value_name = "FILE", help_heading = REMOTE)]
    #[arg(requires = "cert")]
    key: Option<PathBuf>,
}

impl Target {
    /// A channel for admin calls.
    pub async fn channel(&self) -> Result<Channel, Error> {
        let channel = self.options()?.channel().await?;
        let Some(url) = self.url() else {
            return Ok(channel);
        };
        // Admin calls name no queue manager, so a wrong port would have them change the wrong one.
        let found = queue_manager_status(channel.clone()).await?.name;
        if found != self.name.as_str() {
            let cause = format!("the queue manager at {url} is {found:?}, not {}", self.name);
            return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause)
                .with_object(&self.name)
                .with_remedy("Correct the name or the address."));
        }
        Ok(channel)
    }

    /// A connection for puts and gets.
    pub async fn connect(&self) -> Result<Connection, Error> {
        self.options()?.connect().await
    }

    /// The address, unless the queue manager is local.
    pub fn url(&self) -> Option<&str> {
        self.url.as_deref().filter(|url| !url.is_empty())
    }

    fn options(&self) -> Result<ConnectOptions, Error> {
        let options = ConnectOptions::new(&self.name).application("ferry");
        match self.url() {
            Some(url) => Ok(options.remote(url, self.tls()?)),
            None => Ok(options),
        }
    }

    fn tls(&self) -> Result<Tls, Error> {
        let tls = match &self.ca {
            Some(ca) => Tls::new(ca),
            None => {
                let local = DataRoot::from_env()?.authority_dir();
                Tls::new(local.join("ca.pem"))
                    .client_certificate(local.join("admin.pem"), local.join("admin.key"))
            }
        };
        Ok(match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => tls.client_certificate(cert, key),
            _ => tls,
        })
    }
}

pub fn admin(channel: Channel) -> AdminClient<Channel> {
    AdminClient::new(channel).max_decoding_message_size(MAX_FRAME_BYTES)
}

/// The answer to an admin call.
pub fn answer<T>(outcome: Result<tonic::Response<T>, tonic::Status>) -> Result<T, Error> {
    let response = outcome.map_err(|status| Error::from_status(&status))?;
    Ok(response.into_inner())
}

pub async fn queue_manager_status(
    channel: Channel,
) -> Result<v1::GetQueueManagerStatusResponse, Error> {
    let request = v1::GetQueueManagerStatusRequest {};
    answer(admin(channel).get_queue_manager_status(request).await)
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
