use std::{env, fmt::Display};

use ferrymq_proto::{DataRoot, QueueManagerName};
use tonic::transport::Channel;

use crate::{Connection, Result, Tls, transport};

const DEFAULT_IN_FLIGHT_BYTES: usize = 4 << 20;

/// Which queue manager to connect to, and how.
///
/// ```no_run
/// use ferrymq_client::{ConnectOptions, Tls};
///
/// # async fn example() -> ferrymq_client::Result<()> {
/// let tls = Tls::new("ca.pem").client_certificate("admin.pem", "admin.key");
/// let connection = ConnectOptions::new("B")
///     .remote("mq.example.com:1414", tls)
///     .application("payroll")
///     .connect()
///     .await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ConnectOptions {
    queue_manager: String,
    data_root: Option<DataRoot>,
    remote: Option<(String, Tls)>,
    application: Option<String>,
    in_flight_bytes: usize,
}

impl ConnectOptions {
    /// Names the queue manager. With [`remote`](Self::remote), an empty name accepts whichever
    /// answers.
    pub fn new(queue_manager: impl Display) -> Self {
        Self {
            queue_manager: queue_manager.to_string(),
            data_root: None,
            remote: None,
            application: None,
            in_flight_bytes: DEFAULT_IN_FLIGHT_BYTES,
        }
    }

    /// Where a local queue manager lives. The default is [`DataRoot::from_env`].
    pub fn data_root(mut self, root: DataRoot) -> Self {
        self.data_root = Some(root);
        self
    }

    /// Connects over TLS 1.3 to `host:port` or `https://host:port`. The port defaults to 1414.
    pub fn remote(mut self, address: impl Into<String>, tls: Tls) -> Self {
        self.remote = Some((address.into(), tls));
        self
    }

    /// The name stored in each message's origin. The default is the program's file name.
    pub fn application(mut self, name: impl Into<String>) -> Self {
        self.application = Some(name.into());
        self
    }

    /// How many bytes of puts may await their replies before a further put waits for room. The
    /// default is 4 MiB. A message longer than this travels alone.
    pub fn in_flight_bytes(mut self, bytes: usize) -> Self {
        self.in_flight_bytes = bytes;
        self
    }

    /// Connects.
    ///
    /// # Errors
    ///
    /// | Reason | When |
    /// |---|---|
    /// | 2058 `Q_MGR_NAME_ERROR` | There is no such queue manager, or another one answered |
    /// | 2059 `Q_MGR_NOT_AVAILABLE` | The local queue manager is not running |
    /// | 2538 `HOST_NOT_AVAILABLE` | Nothing answers at the address |
    /// | 2393 `SSL_INITIALIZATION_ERROR` | A TLS file is unusable, or one end distrusts the other |
    pub async fn connect(&self) -> Result<Connection> {
        let application = self.application.clone().unwrap_or_else(program_name);
        let channel = self.channel().await?;
        let name = self.queue_manager.clone();
        Connection::start(channel, name, application, self.in_flight_bytes).await
    }

    /// The bare gRPC channel, for admin calls. It does not check which queue manager answers.
    #[doc(hidden)]
    pub async fn channel(&self) -> Result<Channel> {
        if let Some((address, tls)) = &self.remote {
            return transport::remote(address, tls).await;
        }
        let name: QueueManagerName = self.queue_manager.parse()?;
        let root = self.data_root.clone().map_or_else(DataRoot::from_env, Ok)?;
        transport::local(root, name).await
    }
}

fn program_name() -> String {
    let path = env::current_exe().unwrap_or_default();
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
