//! A sender and its receiver, each on a host of its own.

use std::{
    env,
    fmt::Debug,
    io::{self, Write},
    ops::Deref,
    thread,
};

use ferrymq_integration_tests::{QueueManager, Root, block_on, host::Host, wait_for, wait_until};
use ferrymq_proto::v1::{
    ChannelStatus, LinkStatus, ListChannelStatusRequest, Transport, admin_client::AdminClient,
};

/// B's listener, at its host's two IPv4 addresses.
pub const MAIN_ADDRESS: &str = "192.0.2.2(1414)";
pub const SPARE_ADDRESS: &str = "192.0.2.12(1414)";

/// A value of TRPTYPE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Automatic,
    QuicOnly,
    TcpOnly,
}

pub const EVERY_MODE: [Mode; 3] = [Mode::Automatic, Mode::QuicOnly, Mode::TcpOnly];
pub const PINNED_MODES: [Mode; 2] = [Mode::QuicOnly, Mode::TcpOnly];

/// ORDERS on A leads to ORDERS on B, over the channel A.B.
pub struct Sites {
    pub a: Site,
    pub b: Site,
}

pub struct Site {
    queue_manager: QueueManager,
    pub host: Host,
}

/// Runs the cases side by side, since they mostly wait. Each thread is named for its case.
pub fn for_each<Case: Debug + Send>(
    cases: impl IntoIterator<Item = Case>,
    scenario: impl Fn(Case) + Sync,
) {
    if let Some(obstacle) = Host::obstacle() {
        let required = env::var("CI").is_ok_and(|ci| ci == "true") || crate::timing::is_asserted();
        assert!(!required, "{obstacle}");
        // The test harness would hide what `eprintln!` prints.
        let mut uncaptured = io::stderr();
        writeln!(uncaptured, "skipped: {obstacle}").unwrap();
        return;
    }
    thread::scope(|scope| {
        for case in cases {
            let name = format!("{} {case:?}", thread::current().name().unwrap_or_default());
            let named = thread::Builder::new().name(name);
            named.spawn_scoped(scope, || scenario(case)).unwrap();
        }
    });
}

impl Mode {
    /// Whether a channel in this mode may run on it.
    pub fn allows(self, transport: Transport) -> bool {
        matches!(
            (self, transport),
            (Self::Automatic | Self::QuicOnly, Transport::Quic)
                | (Self::Automatic | Self::TcpOnly, Transport::Tcp)
        )
    }
}

impl Sites {
    /// The channel dials [`MAIN_ADDRESS`] once there is a message.
    pub fn start(mode: Mode) -> Self {
        Self::listening(mode, &[])
    }

    /// With further options for B's `ferry run`.
    pub fn listening(mode: Mode, options: &[&str]) -> Self {
        let root = Root::temporary();
        let [host_a, host_b] = Host::pair();
        let a = Site::start(root.create("A"), host_a, &[]);
        let b = Site::start(
            root.create("B"),
            host_b,
            &[&["--port", "1414"], options].concat(),
        );
        b.define_receiving_end();
        b.lift_depth_limit("ORDERS");
        a.define_sending_end(1414);
        a.lift_depth_limit("B");
        let sites = Self { a, b };
        let transport_type = match mode {
            Mode::Automatic => "TCP",
            Mode::QuicOnly => "QUIC",
            Mode::TcpOnly => "TLS",
        };
        sites.alter_sender(&format!(
            "CONNAME('{MAIN_ADDRESS}') TRPTYPE({transport_type})"
        ));
        sites
    }

    #[track_caller]
    pub fn alter_sender(&self, attributes: &str) {
        self.a
            .mqsc(&format!("ALTER CHANNEL(A.B) CHLTYPE(SDR) {attributes}"));
    }

    /// Waits until both ends have given the connection up.
    #[track_caller]
    pub fn wait_until_disconnected(&self) {
        wait_until("neither end is connected", || {
            [&self.a, &self.b]
                .iter()
                .all(|site| site.channel_status().link.is_none())
        });
    }
}

impl Site {
    fn start(mut queue_manager: QueueManager, host: Host, options: &[&str]) -> Self {
        queue_manager.launch_through(host.launcher());
        queue_manager.start_with(options);
        Self {
            queue_manager,
            host,
        }
    }

    /// What the admin service says of A.B.
    pub fn channel_status(&self) -> ChannelStatus {
        let request = ListChannelStatusRequest {
            name: "A.B".into(),
            include_inactive: true,
        };
        let mut instances = block_on(async {
            let mut admin = AdminClient::new(self.connect_options().channel().await.unwrap());
            admin
                .list_channel_status(request)
                .await
                .unwrap()
                .into_inner()
                .channels
        });
        instances.pop().expect("the channel is defined")
    }

    /// Waits for a connection.
    #[track_caller]
    pub fn link(&self) -> LinkStatus {
        wait_for("the channel is connected", || self.channel_status().link)
    }

    /// Waits until the channel's problem has these words in its cause.
    #[track_caller]
    pub fn wait_for_cause(&self, words: &str) {
        wait_until(&format!("the status says {words:?}"), || {
            self.channel_status()
                .problem
                .is_some_and(|problem| problem.cause.contains(words))
        });
    }
}

impl Deref for Site {
    type Target = QueueManager;

    fn deref(&self) -> &QueueManager {
        &self.queue_manager
    }
}
