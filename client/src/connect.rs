use std::{env, fmt::Display, time::Duration};

use ferrymq_proto::{Channel, DataRoot, Introduction, Login, QueueManagerName, v1};

use crate::{ChannelTable, Connection, Error, Reason, Result, Tls, table::Entry, transport};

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
    pub(crate) queue_manager: String,
    data_root: Option<DataRoot>,
    pub(crate) remote: Option<(Remote, Tls)>,
    login: Option<Login>,
    application: Option<String>,
    channel: String,
    pub(crate) client_name: String,
    /// Tells one producer from another of the same name.
    pub(crate) instance: u64,
    pub(crate) in_flight_bytes: usize,
    pub(crate) reconnect_timeout: Duration,
    on_this_runtime: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Remote {
    Addresses(Vec<String>),
    Table(ChannelTable),
}

impl ConnectOptions {
    /// Names the queue manager. With [`remote`](Self::remote), an empty name accepts whichever
    /// answers.
    pub fn new(queue_manager: impl Display) -> Self {
        Self {
            queue_manager: queue_manager.to_string(),
            data_root: None,
            remote: None,
            login: None,
            application: None,
            channel: String::new(),
            client_name: String::new(),
            instance: 0,
            reconnect_timeout: Duration::MAX,
            in_flight_bytes: DEFAULT_IN_FLIGHT_BYTES,
            on_this_runtime: false,
        }
    }

    /// Where a local queue manager lives. The default is [`DataRoot::from_env`].
    pub fn data_root(mut self, root: DataRoot) -> Self {
        self.data_root = Some(root);
        self
    }

    /// Connects over TLS 1.3 to `host:port` or `https://host:port`. The port defaults to 1414.
    pub fn remote(self, address: impl Into<String>, tls: Tls) -> Self {
        self.remote_list([address], tls)
    }

    /// Tries these addresses in order, until the queue manager answers at one.
    pub fn remote_list(
        mut self,
        addresses: impl IntoIterator<Item = impl Into<String>>,
        tls: Tls,
    ) -> Self {
        self.remote = Some((
            Remote::Addresses(addresses.into_iter().map(Into::into).collect()),
            tls,
        ));
        self
    }

    /// Takes the channel and the addresses from the table's entries for the queue manager's name. With
    /// `*NAME`, the entries for NAME lead to whichever queue manager answers.
    pub fn channel_table(mut self, table: ChannelTable, tls: Tls) -> Self {
        self.remote = Some((Remote::Table(table), tls));
        self
    }

    /// Proves to be a user that `ferry user add` made. A local connection then has only that user's rights.
    pub fn password(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.login = Some(Login {
            user: user.into(),
            password: password.into(),
        });
        self
    }

    /// The SVRCONN channel whose rules and limits apply. The default is `SYSTEM.DEF.SVRCONN` over the network,
    /// and none locally.
    pub fn channel_name(mut self, name: impl Into<String>) -> Self {
        self.channel = name.into();
        self
    }

    /// Names this client, within its authenticated user, in up to 128 bytes. The queue manager then
    /// remembers its [last numbered operation](Connection::last_operation), and ends any older
    /// connection of the name with 5011 `CLIENT_REPLACED`. A [`Producer`](crate::Producer) does the
    /// numbering and the reconnecting by itself.
    pub fn client_name(mut self, name: impl Into<String>) -> Self {
        self.client_name = name.into();
        self
    }

    /// How long a [`Producer`](crate::Producer) tries to reconnect. By default it never gives up.
    pub fn reconnect_timeout(mut self, limit: Duration) -> Self {
        self.reconnect_timeout = limit;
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

    /// Runs a network connection on the caller's runtime, which saves a change of thread each way. By default it runs on
    /// the library's own threads. Choose this only if the runtime is never blocked: a connection that is silent for
    /// some seconds is taken for dead.
    pub fn on_this_runtime(mut self) -> Self {
        self.on_this_runtime = true;
        self
    }

    /// Connects.
    ///
    /// # Errors
    ///
    /// | Reason | When |
    /// |---|---|
    /// | 2035 `NOT_AUTHORIZED` | The queue manager refused the client; its log says why |
    /// | 2058 `Q_MGR_NAME_ERROR` | There is no such queue manager, or another one answered |
    /// | 2059 `Q_MGR_NOT_AVAILABLE` | The local queue manager is not running |
    /// | 2540 `UNKNOWN_CHANNEL_NAME` | There is no such channel |
    /// | 2537 `CHANNEL_NOT_AVAILABLE` | The channel is stopped or not a SVRCONN, or a limit on instances is reached |
    /// | 2538 `HOST_NOT_AVAILABLE` | Nothing answers at the address |
    /// | 2393 `SSL_INITIALIZATION_ERROR` | A TLS file is unusable, or one end distrusts the other |
    pub async fn connect(&self) -> Result<Connection> {
        self.reach(|channel| self.connect_over(channel)).await
    }

    /// Connects over a channel that leads to the queue manager already.
    #[doc(hidden)]
    pub async fn connect_over(&self, channel: Channel) -> Result<Connection> {
        let hello = v1::Hello {
            queue_manager: Some(self.queue_manager.clone())
                .filter(|name| !name.starts_with('*'))
                .unwrap_or_default(),
            application: self.application.clone().unwrap_or_else(program_name),
            client_name: self.client_name.clone(),
            client_instance: self.instance,
            channel: String::new(),
        };
        Connection::start(channel, hello, self.in_flight_bytes).await
    }

    /// The bare gRPC channel, for admin calls. It does not check which queue manager answers.
    #[doc(hidden)]
    pub async fn channel(&self) -> Result<Channel> {
        self.reach(|channel| async { Ok(channel) }).await
    }

    /// The same, at the first address where `greet` succeeds.
    #[doc(hidden)]
    pub async fn reach<T, F: Future<Output = Result<T>>>(
        &self,
        greet: impl Fn(Channel) -> F,
    ) -> Result<T> {
        let named = (!self.channel.is_empty())
            .then(|| Introduction::channel_named(&self.channel))
            .transpose()?;
        let introduction = |channel| Introduction {
            login: self.login.clone(),
            channel,
        };
        let Some((remote, tls)) = &self.remote else {
            let name: QueueManagerName = self.queue_manager.parse()?;
            let root = self.data_root.clone().map_or_else(DataRoot::from_env, Ok)?;
            return greet(introduction(named).on(transport::local(root, name).await?)).await;
        };
        let entries = match remote {
            Remote::Addresses(addresses) => vec![Entry::at(named, addresses.clone())],
            Remote::Table(table) => table.candidates(self.queue_manager.trim_start_matches('*'))?,
        };
        let ways = entries
            .iter()
            .flat_map(|entry| entry.addresses.iter().map(move |address| (entry, address)));
        let ways = Vec::from_iter(ways);
        // A mistake in a spare address must not lie hidden until the day that it is needed.
        for (_, address) in &ways {
            transport::host_and_port(address)?;
        }
        let mut failures = Vec::new();
        for (entry, address) in ways {
            let attempt = async {
                let channel =
                    transport::remote(address, tls, entry.peer.as_ref(), self.on_this_runtime)
                        .await?;
                greet(introduction(entry.channel.clone()).on(channel)).await
            };
            match attempt.await {
                Ok(reached) => return Ok(reached),
                Err(failure) => failures.push(failure),
            }
        }
        Err(sum_up(&failures))
    }
}

/// Gives every cause, under the reason of the first address at which something answered.
fn sum_up(failures: &[Error]) -> Error {
    let answered = |failure: &&Error| failure.reason() != Reason::HOST_NOT_AVAILABLE;
    let Some(chief) = failures.iter().find(answered).or(failures.first()) else {
        return Error::new(Reason::OPTIONS_ERROR, "the list of addresses is empty")
            .with_remedy("Give at least one HOST:PORT.");
    };
    let causes: Vec<_> = failures.iter().map(Error::cause).collect();
    chief.with_cause(causes.join("; "))
}

fn program_name() -> String {
    let path = env::current_exe().unwrap_or_default();
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
