//! NATS JetStream: a stream on B that sources one on A, over a leaf connection.

use std::{fs, io::Write, net::SocketAddr, path::Path, process::Command};

use bytes::{Buf, Bytes};
use ferrymq_integration_tests::{Port, block_on, run, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    Consumer, End, Label, MAX_TAKEN, Producer, Product,
    server::{Server, installed},
    socket::Socket,
};
use crate::Result;

const PROGRAM: &str = "nats/usr/sbin/nats-server";

/// Two pulls are kept open, so that the server never waits for the next.
const PULL_MESSAGES: usize = 1000;

pub struct Nats {
    servers: [Server; 2],
    /// A's, B's and the leaf connection's.
    ports: [Port; 3],
    syncs: bool,
    _files: TempDir,
}

struct Client {
    socket: Socket,
    inbox: String,
    /// Puts that are not acknowledged, or messages that were pulled and have not come.
    awaited: usize,
    /// Where to acknowledge the last message taken.
    last: Bytes,
}

struct Delivery {
    reply_to: Bytes,
    payload: Bytes,
}

impl Nats {
    pub fn start(directory: &Path, syncs: bool) -> Result<Self> {
        let files = TempDir::with_prefix_in("nats-", directory)?;
        let ports = [(); 3].map(|()| Port::claim());
        let leaf = ports[2].address();
        let start = |name: &str, port: &Port, leaf_nodes: String| {
            let home = files.path().join(name);
            let sync = if syncs { ", sync_interval: always" } else { "" };
            let text = format!(
                "server_name: {name}\nlisten: \"{}\"\nleafnodes {{ {leaf_nodes} }}\n\
                 jetstream {{ domain: {name}, store_dir: {home:?}{sync} }}\n",
                port.address()
            );
            fs::write(home.with_extension("conf"), text)?;
            let mut command = Command::new(installed(PROGRAM)?);
            command.arg("--config").arg(home.with_extension("conf"));
            Server::start(command, &home.with_extension("log"))
        };
        // With B dialling, flow resumes soonest after B is killed.
        let remote = format!("remotes: [{{url: \"nats-leaf://{leaf}\", compression: off}}]");
        let servers = [
            start(
                "a",
                &ports[0],
                format!("listen: \"{leaf}\", compression: off"),
            )?,
            start("b", &ports[1], remote)?,
        ];
        let nats = Self {
            servers,
            ports,
            syncs,
            _files: files,
        };
        let source = json!({"name": "OUT", "external": {"api": "$JS.a.API"}});
        for (end, call, request) in [
            (
                End::A,
                "$JS.API.STREAM.CREATE.OUT",
                json!({"name": "OUT", "subjects": ["q"], "storage": "file"}),
            ),
            (End::B, "$JS.a.API.STREAM.INFO.OUT", json!({})),
            (
                End::B,
                "$JS.API.STREAM.CREATE.IN",
                json!({"name": "IN", "storage": "file", "sources": [source]}),
            ),
        ] {
            wait_until(&format!("NATS answers {call}"), || {
                nats.call(end, call, &request).is_ok()
            });
        }
        nats.create_consumer()?;
        Ok(nats)
    }

    fn create_consumer(&self) -> Result<()> {
        let config = json!({"durable_name": "C", "ack_policy": "all", "max_ack_pending": 20000});
        let request = json!({"stream_name": "IN", "config": config});
        self.call(End::B, "$JS.API.CONSUMER.DURABLE.CREATE.IN.C", &request)
            .map(drop)
    }

    fn address(&self, end: End) -> SocketAddr {
        self.ports[end as usize].address()
    }

    fn call(&self, end: End, subject: &str, request: &Value) -> Result<Value> {
        block_on(async {
            let mut client = Client::connect(self.address(end)).await?;
            client.request(subject.as_bytes(), request.to_string().as_bytes());
            let answer: Value = serde_json::from_slice(&client.next().await?.payload)?;
            match answer.get("error") {
                Some(error) => Err(format!("NATS refused {subject}: {error}").into()),
                None => Ok(answer),
            }
        })
    }
}

impl Product for Nats {
    fn label(&self) -> Result<Label> {
        let version = run(Command::new(installed(PROGRAM)?).arg("--version"), "").succeeds();
        Ok(Label {
            name: ["NATS JetStream, default", "NATS JetStream, sync always"]
                [usize::from(self.syncs)],
            version: version
                .trim()
                .trim_start_matches("nats-server: v")
                .to_owned(),
            syncs_before_acknowledging: self.syncs,
            settings: "File streams with limits retention; B's sources A's over a leaf connection; a durable pull \
                       consumer with `ack_policy: all`; no TLS or compression",
        })
    }

    async fn producer(&self, _: usize) -> Result<impl Producer + use<>> {
        Client::connect(self.address(End::A)).await
    }

    async fn consumer(&self) -> Result<impl Consumer + use<>> {
        Client::connect(self.address(End::B)).await
    }

    fn process_ids(&self, end: End) -> Vec<u32> {
        self.servers[end as usize].process_ids()
    }

    fn kill(&mut self, end: End) {
        self.servers[end as usize].kill();
    }

    fn spawn(&mut self, end: End) -> Result<()> {
        self.servers[end as usize].spawn()
    }

    fn finish_job(&self) -> Result<()> {
        let consumer = self.call(End::B, "$JS.API.CONSUMER.INFO.IN.C", &json!({}))?;
        if consumer["num_pending"] != 0 {
            return Err("audit failed: more messages arrived than were put".into());
        }
        self.call(End::A, "$JS.API.STREAM.PURGE.OUT", &json!({}))?;
        self.call(End::B, "$JS.API.STREAM.PURGE.IN", &json!({}))?;
        // For a while it would go on serving the pulls of a client that has gone.
        self.call(End::B, "$JS.API.CONSUMER.DELETE.IN.C", &json!({}))?;
        self.create_consumer()
    }
}

impl Client {
    async fn connect(address: SocketAddr) -> Result<Self> {
        let mut socket = Socket::connect(address).await?;
        let inbox = format!("_INBOX.{:x}", rand::random::<u64>());
        let options = json!({"verbose": false, "headers": true, "no_responders": true});
        write!(socket.output, "CONNECT {options}\r\nSUB {inbox} 1\r\n")?;
        Ok(Self {
            socket,
            inbox,
            awaited: 0,
            last: Bytes::new(),
        })
    }

    fn request(&mut self, subject: &[u8], payload: &[u8]) {
        publish(&mut self.socket, subject, &self.inbox, payload);
    }

    async fn next(&mut self) -> Result<Delivery> {
        loop {
            match self.next_buffered()? {
                Some(delivery) => return Ok(delivery),
                None => self.socket.fill().await?,
            }
        }
    }

    fn next_buffered(&mut self) -> Result<Option<Delivery>> {
        let input = &mut self.socket.input;
        while let Some(end) = input.iter().position(|byte| *byte == b'\n') {
            let line = str::from_utf8(&input[..end])?.trim_end();
            let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
            let (rest, header_bytes, bytes) = match verb {
                "MSG" => last_number(rest).map(|(rest, bytes)| (rest, 0, bytes))?,
                "HMSG" => {
                    let (rest, bytes) = last_number(rest)?;
                    last_number(rest).map(|(rest, header_bytes)| (rest, header_bytes, bytes))?
                }
                "-ERR" => return Err(format!("NATS said {line}").into()),
                _ => {
                    if verb == "PING" {
                        self.socket.output.extend(b"PONG\r\n");
                    }
                    input.advance(end + 1);
                    continue;
                }
            };
            if input.len() < end + 1 + bytes + 2 {
                break;
            }
            let reply_end = verb.len() + 1 + rest.len();
            let reply_bytes = rest.split(' ').nth(2).map_or(0, str::len);
            let whole = input.split_to(end + 1 + bytes + 2).freeze();
            return Ok(Some(Delivery {
                reply_to: whole.slice(reply_end - reply_bytes..reply_end),
                payload: whole.slice(end + 1 + header_bytes..end + 1 + bytes),
            }));
        }
        Ok(None)
    }
}

impl Producer for Client {
    async fn put(&mut self, body: Vec<u8>) -> Result<()> {
        self.request(b"q", &body);
        self.awaited += 1;
        self.socket.flush_if_full().await
    }

    async fn flush(&mut self) -> Result<()> {
        self.socket.flush().await
    }

    async fn settle(&mut self, in_flight: usize) -> Result<()> {
        while self.awaited > in_flight {
            let answer = self.next().await?.payload;
            if !answer.starts_with(br#"{"stream""#) {
                return Err(format!("NATS answered a put with {answer:?}").into());
            }
            self.awaited -= 1;
        }
        Ok(())
    }
}

impl Consumer for Client {
    async fn receive(&mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        while self.awaited <= PULL_MESSAGES {
            let pull = json!({"batch": PULL_MESSAGES}).to_string();
            self.request(b"$JS.API.CONSUMER.MSG.NEXT.IN.C", pull.as_bytes());
            self.awaited += PULL_MESSAGES;
        }
        let (mut next, mut count) = (Some(self.next().await?), 0);
        while let Some(delivery) = next {
            if delivery.reply_to.is_empty() {
                return Err("NATS refused a pull".into());
            }
            take(&delivery.payload);
            (self.last, self.awaited, count) = (delivery.reply_to, self.awaited - 1, count + 1);
            next = if count < MAX_TAKEN {
                self.next_buffered()?
            } else {
                None
            };
        }
        Ok(())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        publish(&mut self.socket, &self.last, "", b"");
        self.socket.flush().await
    }

    async fn close(mut self) -> Result<()> {
        Consumer::settle(&mut self).await
    }

    async fn settle(&mut self) -> Result<()> {
        self.request(&self.last.clone(), b"");
        match self.next().await?.reply_to.is_empty() {
            true => Ok(()),
            false => Err("audit failed: more messages arrived than were put".into()),
        }
    }
}

fn publish(socket: &mut Socket, subject: &[u8], reply_to: &str, payload: &[u8]) {
    let length = payload.len().to_string();
    for part in [
        b"PUB ",
        subject,
        b" ",
        reply_to.as_bytes(),
        b" ",
        length.as_bytes(),
        b"\r\n",
        payload,
        b"\r\n",
    ] {
        socket.output.extend_from_slice(part);
    }
}

fn last_number(words: &str) -> Result<(&str, usize)> {
    let (rest, number) = words
        .rsplit_once(' ')
        .ok_or("NATS sent a line without a length")?;
    Ok((rest, number.parse()?))
}
