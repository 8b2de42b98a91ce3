//! Clients that misbehave. Each must meet its limit, while another is served. The tests run them
//! small, and the benchmark runs them large and measures memory.

use std::{future::poll_fn, sync::LazyLock};

use bytes::Bytes;
use ferrymq_client::{ConnectOptions, Connection, Message, Reason, Tls};
use ferrymq_proto::{
    Destination,
    v1::{self, request::Verb},
};
use h2::{RecvStream, SendStream, client::SendRequest};
use prost::Message as _;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::{
    io::AsyncReadExt,
    net::{TcpStream, UnixStream},
    task::JoinSet,
    time::timeout,
};
use tonic::codegen::http;

use crate::{PATIENCE, QueueManager, Root};

const MEBIBYTE: usize = 1 << 20;

static FILLER: LazyLock<Bytes> = LazyLock::new(|| vec![7; 3 * MEBIBYTE].into());

/// With the queues Q, for them, and OTHERS.
pub fn site(root: &Root) -> QueueManager {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files).unwrap();
    let site = root.start("A");
    site.mqsc("DEFINE QLOCAL(Q) MAXDEPTH(999999)\nDEFINE QLOCAL(OTHERS)");
    site
}

pub async fn oversized_frame(site: &QueueManager) {
    let (mut output, input) = session(&mut socket(site).await).await;
    output.send_data(prefix(1 << 31), false).unwrap();
    assert_eq!(ending(input).await, Reason::DATA_LENGTH_ERROR);
    is_served(&site.connect().await, 100).await;
}

/// Each begins a frame of 100 MiB, and stops after `mebibytes`. There is room for two.
pub async fn unfinished_frames(site: &QueueManager, count: usize, mebibytes: usize) {
    let mut endings = JoinSet::new();
    for _ in 0..count {
        let (mut output, input) = session(&mut socket(site).await).await;
        output.send_data(prefix(100 << 20), false).unwrap();
        for _ in 0..mebibytes {
            output.send_data(FILLER.slice(..MEBIBYTE), false).unwrap();
        }
        endings.spawn(async move { (ending(input).await, output) });
    }
    let other = site.connect().await;
    is_served(&other, 100).await;
    for _ in 2..count {
        assert_eq!(
            endings.join_next().await.unwrap().unwrap().0,
            Reason::RESOURCE_PROBLEM
        );
    }
    is_served(&other, 3 * MEBIBYTE).await;
}

/// Each asks for every message of a deep queue, and reads nothing.
pub async fn deaf_consumers(site: &QueueManager, count: usize, mebibytes: usize) {
    let other = site.connect().await;
    for _ in 0..mebibytes * 4 {
        other
            .put("Q", Message::new(FILLER.slice(..MEBIBYTE / 4)))
            .await
            .unwrap();
    }
    let mut deaf = Vec::new();
    for _ in 0..count {
        let (mut output, mut input) = session(&mut socket(site).await).await;
        let open = v1::Open {
            destination: Some("Q".parse::<Destination>().unwrap().to_wire()),
            input: v1::Input::Shared.into(),
            ..Default::default()
        };
        let (handle, messages, bytes) = (1, u32::MAX, u64::MAX / 2);
        let consume = v1::Consume {
            handle,
            ..Default::default()
        };
        let verbs = [
            hello(),
            Verb::Open(open),
            Verb::Consume(consume),
            Verb::Credit(v1::Credit {
                handle,
                messages,
                bytes,
            }),
        ];
        output.send_data(frame(verbs), false).unwrap();
        // The window is never opened again, so only its first 64 KiB arrive.
        let mut heard = 0;
        while heard < 60_000 {
            heard += timeout(PATIENCE, input.data())
                .await
                .unwrap()
                .unwrap()
                .unwrap()
                .len();
        }
        deaf.push((output, input));
    }
    let queue = other.open("Q").for_shared_input().await.unwrap();
    let mut left = 0;
    while queue.get().await.unwrap().is_some() {
        left += 1;
    }
    let held = mebibytes * 4 - left;
    assert!(
        (count..=count * 10 * 4).contains(&held),
        "they held {held} messages"
    );
}

/// The one after the 10,000th is refused.
pub async fn crowd(site: &QueueManager, per_socket: usize) {
    let other = site.connect().await;
    let (mut sessions, mut shared) = (Vec::new(), socket(site).await);
    for index in 1..10_000 {
        if index % per_socket == 0 {
            shared = socket(site).await;
        }
        let (mut output, mut input) = session(&mut shared).await;
        output.send_data(frame([hello()]), false).unwrap();
        input.data().await.unwrap().unwrap();
        sessions.push((output, input));
    }
    let refusal = site.connect_options().connect().await.unwrap_err();
    assert_eq!(refusal.reason(), Reason::MAX_CONNS_LIMIT_REACHED);
    is_served(&other, 100).await;
    crate::assert_has(site.mqsc("DISPLAY QMSTATUS CONNS"), &["CONNS(10000)"]);
}

/// It puts until MAXUMSGS stops it, and then commits.
pub async fn huge_unit_of_work(site: &QueueManager, body_bytes: usize) {
    let connection = site.connect().await;
    let queue = connection.open("Q").for_output().await.unwrap();
    let put = || {
        queue
            .put(Message::new(FILLER.slice(..body_bytes)))
            .syncpoint()
    };
    for _ in 0..100 {
        let mut receipts = Vec::new();
        for _ in 0..100 {
            receipts.push(put().pipelined().await.unwrap());
        }
        for receipt in receipts {
            receipt.await.unwrap();
        }
    }
    assert_eq!(
        put().await.unwrap_err().reason(),
        Reason::SYNCPOINT_LIMIT_REACHED
    );
    is_served(&site.connect().await, 100).await;
    connection.commit().await.unwrap();
    assert_eq!(site.depth("Q"), 10_000);
}

/// Each connects to the listener, and says nothing until it is cut off.
pub async fn stalled_handshakes(site: &QueueManager, count: usize) {
    let mut stalled = Vec::new();
    for _ in 0..count {
        stalled.push(TcpStream::connect(site.port().address()).await.unwrap());
    }
    let file = |name| site.root().authority_file(name);
    let tls = Tls::new(file("ca.pem")).client_certificate(file("admin.pem"), file("admin.key"));
    let options = ConnectOptions::new(site.name()).remote(site.port().address().to_string(), tls);
    is_served(&options.connect().await.unwrap(), 100).await;
    for mut stream in stalled {
        drop(
            timeout(PATIENCE, stream.read_to_end(&mut Vec::new()))
                .await
                .unwrap(),
        );
    }
}

async fn is_served(connection: &Connection, body_bytes: usize) {
    let body = FILLER.slice(..body_bytes);
    connection
        .put("OTHERS", Message::new(body.clone()))
        .await
        .unwrap();
    let queue = connection.open("OTHERS").for_input().await.unwrap();
    assert!(queue.get().await.unwrap().unwrap().body == body);
}

async fn socket(site: &QueueManager) -> SendRequest<Bytes> {
    let path = site.directory().join("ferry.sock");
    let (requests, connection) = h2::client::handshake(UnixStream::connect(path).await.unwrap())
        .await
        .unwrap();
    tokio::spawn(connection);
    requests
}

async fn session(socket: &mut SendRequest<Bytes>) -> (SendStream<Bytes>, RecvStream) {
    let request = http::Request::post("http://ferrymq/ferrymq.v1.Messaging/Session")
        .header("content-type", "application/grpc")
        .body(());
    poll_fn(|cx| socket.poll_ready(cx)).await.unwrap();
    let (response, output) = socket.send_request(request.unwrap(), false).unwrap();
    (output, response.await.unwrap().into_body())
}

async fn ending(mut input: RecvStream) -> Reason {
    let trailers = timeout(PATIENCE, input.trailers())
        .await
        .unwrap()
        .unwrap()
        .unwrap();
    let status = tonic::Status::from_header_map(&trailers).unwrap();
    ferrymq_proto::Error::from_status(&status).reason()
}

fn hello() -> Verb {
    Verb::Hello(v1::Hello::default())
}

fn prefix(length: u32) -> Bytes {
    [&[0][..], &length.to_be_bytes()].concat().into()
}

fn frame(verbs: impl IntoIterator<Item = Verb>) -> Bytes {
    let requests = verbs.into_iter().zip(1..).map(|(verb, id)| v1::Request {
        id,
        verb: Some(verb),
        ..Default::default()
    });
    let encoded = v1::ClientFrame {
        requests: requests.collect(),
    }
    .encode_to_vec();
    [&prefix(encoded.len() as u32)[..], &encoded]
        .concat()
        .into()
}
