//! Real QUIC and TCP on loopback, between fake queue managers.

mod dialing;
mod either;
mod fake;
mod relay;
mod shared_port;
#[path = "../support/mod.rs"]
mod support;

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use fake::{Authority, FakeQueues};
use ferrymq_channel_agent::{status::LinkStatus, *};
use ferrymq_proto::{
    Error, Message, Reason,
    link::{ChannelType, Dialing, Transport},
    v1,
};
use support::*;
use tokio::{
    net::TcpStream,
    sync::{oneshot, watch},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_rustls::StartHandshake;

const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

struct Listening {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

struct Sending {
    status: Arc<LinkStatus>,
    stop: watch::Sender<Option<StopMode>>,
    task: JoinHandle<AgentExit>,
}

/// What this test's thread has logged.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

/// Logs whoever is passed to it, and hangs up.
struct NoClients;

impl Clients for NoClients {
    async fn admit(&self, _: SocketAddr, _: StartHandshake<TcpStream>) {
        tracing::info!("a client called");
    }

    fn turned_away(&self, _: SocketAddr, error: &io::Error) {
        tracing::info!("a caller was turned away: {error}");
    }
}

impl Sending {
    fn link(&self) -> v1::LinkStatus {
        self.status.report().link.expect("it is connected")
    }
}

fn listen(site: &Arc<Site>, address: SocketAddr, queues: &FakeQueues) -> Listening {
    let listener = Listener::bind(site.clone(), address).unwrap();
    let (stop, stopped) = oneshot::channel();
    let address = listener.local_addr();
    let task = tokio::spawn(listener.serve(Arc::new(queues.clone()), NoClients, async {
        drop(stopped.await)
    }));
    Listening {
        address,
        stop,
        task,
    }
}

fn settings(address: SocketAddr, only: impl Into<Option<Transport>>) -> AgentSettings {
    let retry = Retry {
        count: 1000,
        interval: Duration::from_millis(100),
    };
    AgentSettings {
        end: port::End {
            channel: "A.B".parse().unwrap(),
            channel_type: ChannelType::Sender,
            compression: Vec::new(),
            sending: Some(port::Sending {
                limits: LIMITS,
                heartbeat: Duration::ZERO,
                disconnect_after: None,
            }),
        },
        dialing: Dialing {
            connection_name: format!("{}({})", address.ip(), address.port()),
            only: only.into(),
            ..Dialing::default()
        },
        delay: Duration::ZERO,
        short_retry: retry,
        long_retry: retry,
    }
}

fn send(site: Arc<Site>, settings: AgentSettings, queues: &FakeQueues) -> Sending {
    let (stop, stopped) = watch::channel(None);
    let status = Arc::<LinkStatus>::default();
    let task = tokio::spawn(run_agent(
        site,
        settings,
        Arc::new(queues.clone()),
        status.clone(),
        AgentControls {
            stop: stopped,
            hurry: Arc::default(),
        },
    ));
    Sending { status, stop, task }
}

/// Retries for a moment, and returns why it gave up.
async fn refusal(site: Arc<Site>, settings: AgentSettings) -> Error {
    let retry = Retry {
        count: 2,
        ..settings.short_retry
    };
    let settings = AgentSettings {
        short_retry: retry,
        long_retry: retry,
        ..settings
    };
    let sending = send(site, settings, &holding([message("a")]));
    let AgentExit::RetriesExhausted(error) = sending.task.await.unwrap() else {
        panic!("it did not give up")
    };
    assert_eq!(sending.status.report().problem.as_ref(), Some(&error));
    error
}

fn holding(messages: impl IntoIterator<Item = Message>) -> FakeQueues {
    let queues = FakeQueues::default();
    queues.0.lock().unwrap().outgoing.extend(messages);
    queues
}

fn numbered(count: usize) -> FakeQueues {
    holding((0..count).map(|number| message(format!("{number:2048}"))))
}

fn sites() -> (Arc<Site>, Arc<Site>) {
    let authority = Authority::new("CA");
    (
        authority.site("A", &authority),
        authority.site("B", &authority),
    )
}

async fn until(what: &str, condition: impl Fn() -> bool) {
    let met = async {
        while !condition() {
            sleep(Duration::from_millis(2)).await;
        }
    };
    timeout(Duration::from_secs(60), met).await.expect(what);
}

async fn delivered(queues: &FakeQueues) {
    until("every message is confirmed", || {
        let contents = queues.0.lock().unwrap();
        contents.confirmed == contents.outgoing.len() as u64
    })
    .await;
    let contents = queues.0.lock().unwrap();
    assert!(
        contents
            .arrived
            .iter()
            .map(|message| &**message)
            .eq(&contents.outgoing)
    );
}

impl Log {
    fn capture() -> (Self, tracing::subscriber::DefaultGuard) {
        // Without a global one, a thread that captures nothing can switch a line off for all.
        let _ = tracing_subscriber::fmt().with_writer(io::sink).try_init();
        let log = Self::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_ansi(false)
            .with_writer(move || writer.clone());
        (log, tracing::subscriber::set_default(subscriber.finish()))
    }

    fn count(&self, phrase: &str) -> usize {
        self.0.lock().unwrap().matches(phrase).count()
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .lock()
            .unwrap()
            .push_str(&String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
