//! Real QUIC on loopback, between fake queue managers.

mod fake;
#[path = "../support/mod.rs"]
mod support;

use std::{
    future::pending,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use fake::{Authority, FakeQueues};
use ferrymq_channel_agent::{status::LinkStatus, *};
use ferrymq_proto::{
    Error, MAX_BODY_BYTES, Message, Reason, TLS_SERVER_NAME,
    link::{ChannelType, Dialing},
    v1::ChannelState,
};
use support::*;
use tokio::{
    net::UdpSocket,
    sync::{oneshot, watch},
    task::JoinHandle,
    time::{sleep, timeout},
};

const ANY_PORT: &str = "127.0.0.1:0";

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

fn listen(site: &Arc<Site>, address: SocketAddr, queues: &FakeQueues) -> Listening {
    let listener = QuicListener::bind(site.clone(), address).unwrap();
    let (stop, stopped) = oneshot::channel();
    let address = listener.local_addr();
    let task =
        tokio::spawn(listener.serve(Arc::new(queues.clone()), async { drop(stopped.await) }));
    Listening {
        address,
        stop,
        task,
    }
}

fn settings(address: SocketAddr) -> AgentSettings {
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
            connection_name: format!("127.0.0.1({})", address.port()),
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

#[tokio::test]
async fn several_windows_of_messages_arrive_and_the_channel_stops_cleanly() {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(20_000));
    let listening = listen(&b, ANY_PORT.parse().unwrap(), &queues);
    let sending = send(a, settings(listening.address), &queues);
    delivered(&queues).await;
    let report = sending.status.report();
    assert!(
        report.state == ChannelState::Running && report.bytes_sent > 20_000 * 2048,
        "{report:?}"
    );
    sending.stop.send_replace(Some(StopMode::Quiesce));
    assert_eq!(sending.task.await.unwrap(), AgentExit::Stopped);
    until("both ends log a normal end", || log.count("AMQ9001I") == 2).await;
    assert_eq!((log.count("AMQ9002I"), log.count("WARN")), (2, 0));
}

#[tokio::test]
async fn the_longest_message_arrives() {
    let ((a, b), queues) = (
        sites(),
        holding([message("a"), patterned(MAX_BODY_BYTES), message("z")]),
    );
    let listening = listen(&b, ANY_PORT.parse().unwrap(), &queues);
    let sending = send(a, settings(listening.address), &queues);
    delivered(&queues).await;
    drop(sending.stop);
    assert_eq!(sending.task.await.unwrap(), AgentExit::Stopped);
}

#[tokio::test]
async fn distrust_at_either_end_is_logged_once_by_both() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    for (a, b, phrase) in [
        (
            ours.site("A", &ours),
            theirs.site("B", &ours),
            "B is not trusted",
        ),
        (
            theirs.site("A", &ours),
            ours.site("B", &ours),
            "B reports: A is not trusted",
        ),
    ] {
        let (log, _guard) = Log::capture();
        let listening = listen(&b, ANY_PORT.parse().unwrap(), &FakeQueues::default());
        let error = refusal(a, settings(listening.address)).await;
        assert_eq!(error.reason(), Reason::SSL_INITIALIZATION_ERROR);
        assert!(error.cause().contains(phrase), "{error}");
        until("both ends log it", || log.count("AMQ9633E") >= 2).await;
        assert_eq!(log.count("AMQ9633E"), 2);
    }
}

#[tokio::test]
async fn an_administrators_certificate_cannot_run_a_channel() {
    let (log, _guard) = Log::capture();
    let authority = Authority::new("CA");
    let listening = listen(
        &authority.site("B", &authority),
        ANY_PORT.parse().unwrap(),
        &FakeQueues::default(),
    );
    let credentials = authority.issue(Holder::ADMINISTRATOR_UNIT, "A", &authority);
    assert_eq!(
        Site::new(partner("A"), &credentials).unwrap_err().reason(),
        Reason::NOT_AUTHORIZED
    );
    let tls = credentials.client_config(b"ferrymq-channel").unwrap();
    let config = quinn::ClientConfig::new(Arc::new(
        quinn::crypto::rustls::QuicClientConfig::try_from(tls).unwrap(),
    ));
    let endpoint = quinn::Endpoint::client(ANY_PORT.parse().unwrap()).unwrap();
    let connection = endpoint
        .connect_with(config, listening.address, TLS_SERVER_NAME)
        .unwrap()
        .await
        .unwrap();
    assert!(
        connection
            .closed()
            .await
            .to_string()
            .contains("belongs to administrator")
    );
    assert_eq!(log.count("2035 NOT_AUTHORIZED"), 1);
}

#[tokio::test]
async fn a_refusal_by_the_queue_manager_reaches_the_sender() {
    let (a, b) = sites();
    let listening = listen(&b, ANY_PORT.parse().unwrap(), &FakeQueues::default());
    let mut settings = settings(listening.address);
    settings.end.channel = "OTHER".parse().unwrap();
    let error = refusal(a, settings).await;
    assert_eq!(
        (error.reason(), error.cause()),
        (Reason::UNKNOWN_CHANNEL_NAME, "B reports: no such channel")
    );
}

#[tokio::test]
async fn a_silent_address_is_reported_and_the_next_in_the_list_is_tried() {
    let ((a, b), queues) = (sites(), numbered(3));
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    let silent = settings(socket.local_addr().unwrap());
    let listening = listen(&b, ANY_PORT.parse().unwrap(), &queues);
    let connection_name = format!(
        "{},localhost({})",
        silent.dialing.connection_name,
        listening.address.port()
    );
    let _sending = send(
        a.clone(),
        AgentSettings {
            dialing: Dialing {
                connection_name,
                ..Dialing::default()
            },
            ..silent.clone()
        },
        &queues,
    );
    assert_eq!(
        refusal(a, silent).await.reason(),
        Reason::HOST_NOT_AVAILABLE
    );
    delivered(&queues).await;
}

#[tokio::test]
async fn garbage_is_logged_once_and_does_no_harm() {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(100));
    let listening = listen(&b, ANY_PORT.parse().unwrap(), &queues);
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    for length in (0..9000).step_by(90) {
        let garbage: Vec<u8> = (0..length).map(|_| rand::random()).collect();
        socket.send_to(&garbage, listening.address).await.unwrap();
    }
    let _sending = send(a, settings(listening.address), &queues);
    delivered(&queues).await;
    assert_eq!(log.count("not part of any channel"), 1);
}

#[tokio::test]
async fn a_stopped_listener_frees_its_port_and_the_sender_goes_on_with_the_next() {
    let ((a, b), queues) = (sites(), numbered(20_000));
    let listening = listen(&b, ANY_PORT.parse().unwrap(), &queues);
    let busy = QuicListener::bind(b.clone(), listening.address)
        .err()
        .unwrap();
    assert_eq!(busy.kind(), io::ErrorKind::AddrInUse);
    let _sending = send(a, settings(listening.address), &queues);
    until("messages flow", || {
        !queues.0.lock().unwrap().arrived.is_empty()
    })
    .await;
    drop(listening.stop);
    listening.task.await.unwrap();
    let _listening = listen(&b, listening.address, &queues);
    delivered(&queues).await;
}

#[tokio::test]
async fn a_listener_that_died_resets_its_old_connections_when_it_is_back() {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(20_000));
    let (bound, address) = oneshot::channel();
    let (site, doomed_queues) = (b.clone(), queues.clone());
    // Dropping a runtime ends its tasks with no goodbye, as a kill does.
    let doomed = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(async {
            let listener = QuicListener::bind(site, ANY_PORT.parse().unwrap()).unwrap();
            bound.send(listener.local_addr()).unwrap();
            tokio::spawn(listener.serve(Arc::new(doomed_queues.clone()), pending()));
            until("messages flow", || {
                doomed_queues.0.lock().unwrap().confirmed > 0
            })
            .await;
        });
    });
    let address = address.await.unwrap();
    let _sending = send(a, settings(address), &queues);
    doomed.await.unwrap();
    let _listening = listen(&b, address, &queues);
    delivered(&queues).await;
    assert_eq!(
        (log.count("has restarted"), log.count("nothing was heard")),
        (1, 0)
    );
}

#[tokio::test]
async fn a_link_with_a_600_ms_round_trip_works_at_the_first_dial() {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(5));
    let listening = listen(&b, ANY_PORT.parse().unwrap(), &queues);
    let relay = Arc::new(UdpSocket::bind(ANY_PORT).await.unwrap());
    let _sending = send(a, settings(relay.local_addr().unwrap()), &queues);
    tokio::spawn(async move {
        let (mut buffer, mut caller) = (vec![0; 1500], listening.address);
        while let Ok((length, from)) = relay.recv_from(&mut buffer).await {
            let to = if from == listening.address {
                caller
            } else {
                caller = from;
                listening.address
            };
            let (relay, datagram) = (relay.clone(), buffer[..length].to_vec());
            tokio::spawn(async move {
                sleep(Duration::from_millis(300)).await;
                relay.send_to(&datagram, to).await
            });
        }
    });
    delivered(&queues).await;
    assert_eq!(log.count("WARN"), 0);
}
