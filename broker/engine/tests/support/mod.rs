//! An engine on a store in memory, with a clock and a disk that move only when told to.
#![allow(dead_code)]

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use ferrymq_channel_agent::port::Opening;
use ferrymq_commit_stream::{
    Change, Commit, Reader, Record, StreamPosition, Writer, memory::MemoryStore,
};
use ferrymq_engine::{
    Caller, ClientEvent, Engine, Input, Now, Options, Outcome, Output, SessionId,
};
use ferrymq_proto::{
    Destination, Error, Message, Reason, Timestamp,
    link::{Incarnation, KeyId, Partner, Peer, Transport},
    v1::{self, ObjectType, request::Verb, value::Kind},
};

pub struct Rig {
    pub engine: Engine,
    pub store: MemoryStore,
    pub now: Now,
    /// While set, commits pile up in `unwritten`.
    pub disk_stalled: bool,
    pub unwritten: Vec<Commit>,
    pub loads: usize,
    /// What each client has been told, and has not yet looked at.
    pub heard: BTreeMap<SessionId, VecDeque<ClientEvent>>,
    /// Outputs for channels and agents.
    pub other_outputs: Vec<Output>,
    counter: u64,
}

/// An open queue.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    pub session: SessionId,
    pub id: u32,
}

pub fn partner(name: &str, incarnation: u128) -> Partner {
    Partner {
        name: name.parse().unwrap(),
        incarnation: Incarnation(incarnation),
    }
}

/// One that the data root's CA certifies.
pub fn peer(name: &str) -> Peer {
    Peer {
        name: name.parse().unwrap(),
        key: KeyId([name.as_bytes()[0]; 32]),
        certified: true,
        certificate: Default::default(),
        address: ([127, 0, 0, 1], 1414).into(),
        transport: Transport::Quic,
    }
}

pub fn opening(channel: &str, peer: Peer, called: bool) -> Opening {
    Opening {
        channel: channel.parse().unwrap(),
        peer,
        called,
        status: Arc::default(),
    }
}

/// Reads `MAXDEPTH=5 USAGE=XMITQ`.
pub fn attributes(text: &str) -> BTreeMap<String, v1::Value> {
    let attribute = |pair: &str| {
        let (keyword, value) = pair.split_once('=').unwrap();
        let kind = value
            .parse()
            .map(Kind::Flag)
            .unwrap_or_else(|_| Kind::Text(value.to_owned()));
        (keyword.to_owned(), v1::Value { kind: Some(kind) })
    };
    text.split_whitespace().map(attribute).collect()
}

pub fn persistent(body: &str) -> Message {
    Message::new(body.to_owned())
}

pub fn non_persistent(body: &str) -> Message {
    with(persistent(body), |descriptor| {
        descriptor.persistent = Some(false)
    })
}

pub fn with(mut message: Message, change: impl FnOnce(&mut ferrymq_proto::Descriptor)) -> Message {
    change(&mut message.descriptor);
    message
}

pub fn text(message: &Message) -> String {
    String::from_utf8(message.body.to_vec()).unwrap()
}

#[track_caller]
pub fn reason<T: std::fmt::Debug>(result: Result<T, Error>) -> Reason {
    result.unwrap_err().reason()
}

impl Rig {
    pub fn new(name: &str) -> Self {
        let now = Now {
            wall: Timestamp::from_micros(1_700_000_000_000_000),
            uptime: Duration::ZERO,
        };
        let records = ferrymq_engine::initial_records(partner(name, 1), &[], now.wall).unwrap();
        let changes = records
            .into_iter()
            .map(|record| Change::RecordSet(Box::new(record)))
            .collect();
        let mut store = MemoryStore::default();
        store
            .write(&[Commit {
                position: StreamPosition(1),
                changes,
            }])
            .unwrap();
        Self::on(store, now, 0)
    }

    /// With local queue `Q`, which has these attributes.
    pub fn with_queue(attributes: &str) -> Self {
        let mut rig = Self::new("A");
        rig.define(ObjectType::Qlocal, "Q", attributes);
        rig
    }

    /// Loses the engine and every unwritten commit, and starts again from the store.
    pub fn crash(&mut self) {
        *self = Self::on(std::mem::take(&mut self.store), self.now, self.counter + 1);
    }

    pub fn input(&mut self, input: Input) {
        self.engine.handle(input);
        self.settle();
    }

    /// Runs the engine, and the disk unless it is stalled, until neither has more to do.
    pub fn settle(&mut self) {
        loop {
            self.unwritten.extend(self.engine.settle());
            let mut inputs = Vec::new();
            for output in self.engine.outputs() {
                match output {
                    Output::Client(session, event) => {
                        self.heard.entry(session).or_default().push_back(event)
                    }
                    Output::Load(load) => {
                        self.loads += 1;
                        inputs.push(Input::Loaded {
                            result: self.store.load(&load),
                            load: *load,
                        });
                    }
                    other => self.other_outputs.push(other),
                }
            }
            if let Some(last) = self.unwritten.last().filter(|_| !self.disk_stalled) {
                inputs.push(Input::Durable(last.position));
                self.store
                    .write(&std::mem::take(&mut self.unwritten))
                    .unwrap();
            }
            if inputs.is_empty() {
                return;
            }
            for input in inputs {
                self.engine.handle(input);
            }
        }
    }

    pub fn unstall(&mut self) {
        self.disk_stalled = false;
        self.settle();
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = Now {
            wall: self.now.wall.plus(time),
            uptime: self.now.uptime + time,
        };
        self.engine.advance_clock(self.now);
        self.settle();
    }

    pub fn admin<T>(&mut self, call: impl FnOnce(&mut Engine) -> T) -> T {
        let outcome = call(&mut self.engine);
        self.settle();
        outcome
    }

    #[track_caller]
    pub fn define(&mut self, object_type: ObjectType, name: &str, text: &str) {
        let request = v1::DefineObjectRequest {
            r#type: object_type.into(),
            name: name.into(),
            attributes: attributes(text),
            ..Default::default()
        };
        self.admin(|engine| engine.define_object(&request)).unwrap();
    }

    pub fn alter(
        &mut self,
        object_type: ObjectType,
        name: &str,
        text: &str,
        force: bool,
    ) -> Result<(), Error> {
        let request = v1::AlterObjectRequest {
            r#type: object_type.into(),
            name: name.into(),
            attributes: attributes(text),
            force,
        };
        self.admin(|engine| engine.alter_object(&request)).map(drop)
    }

    pub fn delete(
        &mut self,
        object_type: ObjectType,
        name: &str,
        purge: bool,
    ) -> Result<(), Error> {
        let request = v1::DeleteObjectRequest {
            r#type: object_type.into(),
            name: name.into(),
            purge,
            keep_authorities: false,
        };
        self.admin(|engine| engine.delete_object(&request))
    }

    pub fn status(&mut self, queue: &str) -> v1::QueueStatus {
        self.engine.queue_reports(queue).remove(0).status
    }

    pub fn depth(&mut self, queue: &str) -> u64 {
        self.status(queue).depth
    }

    pub fn new_session(&mut self) -> SessionId {
        self.counter += 1;
        SessionId(self.counter)
    }

    pub fn connect(&mut self) -> SessionId {
        let session = self.new_session();
        self.input(Input::ClientOpened {
            session,
            caller: Caller::owner("app", None),
        });
        self.call(
            session,
            Verb::Hello(v1::Hello {
                application: "tests".into(),
                ..Default::default()
            }),
        )
        .unwrap();
        session
    }

    /// Sends a request, and returns its id.
    pub fn send(&mut self, session: SessionId, verb: Verb) -> u64 {
        self.counter += 1;
        self.input(Input::Client {
            session,
            requests: vec![v1::Request {
                id: self.counter,
                verb: Some(verb),
                ..Default::default()
            }],
        });
        self.counter
    }

    /// The reply to a request, if it has come.
    pub fn reply(&mut self, session: SessionId, request: u64) -> Option<Result<Outcome, Error>> {
        let heard = self.heard.get_mut(&session)?;
        let index = heard
            .iter()
            .position(|event| matches!(event, ClientEvent::Reply { id, .. } if *id == request))?;
        let event = heard.remove(index)?;
        self.input(Input::ClientFlushed {
            session,
            bytes: event.message_bytes(),
        });
        let ClientEvent::Reply { outcome, .. } = event else {
            unreachable!()
        };
        Some(outcome)
    }

    #[track_caller]
    pub fn call(&mut self, session: SessionId, verb: Verb) -> Result<Outcome, Error> {
        let request = self.send(session, verb);
        self.reply(session, request).expect("no reply")
    }

    pub fn try_open(
        &mut self,
        session: SessionId,
        name: &str,
        open: v1::Open,
    ) -> Result<Handle, Error> {
        let destination = Some(name.parse::<Destination>().unwrap().to_wire());
        match self.call(
            session,
            Verb::Open(v1::Open {
                destination,
                ..open
            }),
        )? {
            Outcome::Opened(v1::Opened { handle, .. }) => Ok(Handle {
                session,
                id: handle,
            }),
            other => panic!("{other:?}"),
        }
    }

    /// On a new connection, for input, browsing and output.
    #[track_caller]
    pub fn open(&mut self, name: &str) -> Handle {
        let session = self.connect();
        let open = v1::Open {
            input: v1::Input::Shared.into(),
            browse: true,
            output: true,
            ..Default::default()
        };
        self.try_open(session, name, open).unwrap()
    }

    pub fn open_output(&mut self, name: &str) -> Result<Handle, Error> {
        let session = self.connect();
        self.try_open(
            session,
            name,
            v1::Open {
                output: true,
                ..Default::default()
            },
        )
    }

    pub fn send_put(&mut self, handle: Handle, message: Message, syncpoint: bool) -> u64 {
        let put = v1::Put {
            handle: handle.id,
            message: Some(message.to_wire().into()),
            syncpoint,
            ..Default::default()
        };
        self.send(handle.session, Verb::Put(put))
    }

    /// Acknowledges a failure, so that the next put is tried.
    #[track_caller]
    pub fn try_put(
        &mut self,
        handle: Handle,
        message: Message,
        syncpoint: bool,
    ) -> Result<Outcome, Error> {
        let request = self.send_put(handle, message, syncpoint);
        let outcome = self.reply(handle.session, request).expect("no reply");
        outcome.inspect_err(|_| drop(self.call(handle.session, Verb::Resume(v1::Resume {}))))
    }

    #[track_caller]
    pub fn put(&mut self, handle: Handle, message: Message) {
        self.try_put(handle, message, false).unwrap();
    }

    pub fn send_get(&mut self, handle: Handle, get: v1::Get) -> u64 {
        self.send(
            handle.session,
            Verb::Get(v1::Get {
                handle: handle.id,
                ..get
            }),
        )
    }

    /// The reply to a get, if it has come.
    pub fn got(&mut self, handle: Handle, request: u64) -> Option<Result<Arc<Message>, Error>> {
        Some(
            self.reply(handle.session, request)?
                .map(|outcome| match outcome {
                    Outcome::Got { message, .. } => message,
                    other => panic!("{other:?}"),
                }),
        )
    }

    #[track_caller]
    pub fn get(&mut self, handle: Handle, get: v1::Get) -> Result<Arc<Message>, Error> {
        let request = self.send_get(handle, get);
        self.got(handle, request).expect("no reply")
    }

    /// Gets until nothing is left.
    pub fn drain(&mut self, handle: Handle, get: v1::Get) -> Vec<Arc<Message>> {
        let next = || {
            self.get(handle, get.clone())
                .map_err(|error| assert_eq!(error.reason(), Reason::NO_MSG_AVAILABLE))
                .ok()
        };
        std::iter::from_fn(next).collect()
    }

    /// Empties the queue from a new connection.
    pub fn bodies(&mut self, queue: &str) -> Vec<String> {
        let handle = self.open(queue);
        let messages = self.drain(handle, v1::Get::default());
        self.input(Input::Closed {
            session: handle.session,
        });
        messages.iter().map(|message| text(message)).collect()
    }

    /// Empties the dead-letter queue, giving each message's reason, destination and body.
    pub fn dead_letters(&mut self) -> Vec<(u32, String, String)> {
        let handle = self.open("SYSTEM.DEAD.LETTER.QUEUE");
        let describe = |message: &Arc<Message>| {
            let letter = message.descriptor.dead_letter.as_ref().unwrap();
            (
                letter.reason.code(),
                letter.destination.as_ref().unwrap().to_string(),
                text(message),
            )
        };
        self.drain(handle, v1::Get::default())
            .iter()
            .map(describe)
            .collect()
    }

    pub fn close(&mut self, handle: Handle) {
        self.call(
            handle.session,
            Verb::Close(v1::Close {
                handle: handle.id,
                ..Default::default()
            }),
        )
        .unwrap();
    }

    pub fn commit(&mut self, session: SessionId) -> Result<Outcome, Error> {
        self.call(session, Verb::Commit(v1::Commit::default()))
    }

    pub fn back_out(&mut self, session: SessionId) {
        self.call(session, Verb::Backout(v1::Backout::default()))
            .unwrap();
    }

    fn on(mut store: MemoryStore, now: Now, counter: u64) -> Self {
        let recovered = store.recover();
        let name = recovered
            .records
            .iter()
            .find_map(|record| match record {
                Record::Identity(own) => Some(own.name.clone()),
                _ => None,
            })
            .unwrap();
        let engine = Engine::new(
            recovered,
            Options {
                seed: counter,
                services: true,
                key: peer(name.as_str()).key,
            },
            now,
        )
        .unwrap();
        let (unwritten, heard, other_outputs) = Default::default();
        let mut rig = Self {
            engine,
            store,
            now,
            disk_stalled: false,
            unwritten,
            loads: 0,
            heard,
            other_outputs,
            counter,
        };
        rig.settle();
        rig
    }
}
