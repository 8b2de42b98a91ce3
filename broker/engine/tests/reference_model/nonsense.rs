//! Arbitrary requests, sensible or not, with triggers, reports and administration going on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use ferrymq_engine::{Caller, ClientEvent, Input, SessionId};
use ferrymq_proto::{
    Error, Message, Reason,
    v1::{self, GetMode, ObjectType, request::Verb},
};

use crate::{
    arbitrary::{self, QUEUES},
    dice::{Dice, Trace, seeds},
    support::Rig,
};

const RUNS: u64 = 100;
const STEPS: usize = 500;

/// Far longer than any step takes.
const HUNG_AFTER: Duration = Duration::from_secs(30);

const DEFINITIONS: [(ObjectType, &str, &str); 12] = [
    (ObjectType::Process, "PROGRAM", "APPLICID=program"),
    (ObjectType::Qlocal, "INITQ", "MAXDEPTH=5"),
    (
        ObjectType::Qlocal,
        "Q",
        "MAXDEPTH=30 MAXMSGL=40 TRIGGER=true TRIGTYPE=EVERY INITQ=INITQ PROCESS=PROGRAM QDPHIEV=ENABLED",
    ),
    (
        ObjectType::Qlocal,
        "SMALL",
        "MAXDEPTH=4 MAXMSGL=17 MSGDLVSQ=FIFO TRIGGER=true INITQ=INITQ PROCESS=PROGRAM QDPHIEV=ENABLED",
    ),
    (
        ObjectType::Qlocal,
        "LARGE",
        "MAXMSGL=104857600 DEFPSIST=YES",
    ),
    (
        ObjectType::Qlocal,
        "B",
        "USAGE=XMITQ MAXDEPTH=10 MAXMSGL=50",
    ),
    (ObjectType::Qalias, "ALIAS", "TARGET=D1"),
    (ObjectType::Qremote, "REMOTE", "RNAME=FAR RQMNAME=B"),
    (ObjectType::Qremote, "HERE", "RQMNAME=A"),
    (
        ObjectType::Qmodel,
        "TEMPORARY",
        "DEFTYPE=TEMPDYN MAXMSGL=40 TRIGGER=true INITQ=INITQ PROCESS=PROGRAM QDPHIEV=ENABLED MAXDEPTH=6",
    ),
    (
        ObjectType::Qmodel,
        "PERMANENT",
        "DEFTYPE=PERMDYN MAXMSGL=40 TRIGGER=true TRIGTYPE=DEPTH TRIGDPTH=2 INITQ=D2 PROCESS=PROGRAM",
    ),
    (ObjectType::Namelist, "NAMES", ""),
];

const ALTERATIONS: [(ObjectType, &str, &str); 14] = [
    (ObjectType::Qalias, "ALIAS", "TARGET=Q"),
    (ObjectType::Qalias, "ALIAS", "TARGET=REMOTE"),
    (ObjectType::Qalias, "ALIAS", "TARGET=D1"),
    (ObjectType::Qremote, "REMOTE", "RNAME=OTHER"),
    (
        ObjectType::Qlocal,
        "Q",
        "MSGDLVSQ=FIFO DEFPRTY=5 MAXMSGL=16",
    ),
    (ObjectType::Qlocal, "Q", "SHARE=false"),
    (ObjectType::Qlocal, "Q", "SHARE=true TRIGTYPE=FIRST"),
    (ObjectType::Qlocal, "SMALL", "USAGE=XMITQ"),
    (ObjectType::Qlocal, "SMALL", "MAXDEPTH=0 MAXMSGL=0"),
    (ObjectType::Qlocal, "B", "USAGE=NORMAL"),
    (
        ObjectType::Qlocal,
        "INITQ",
        "TRIGGER=true TRIGTYPE=EVERY INITQ=INITQ PROCESS=PROGRAM",
    ),
    (ObjectType::Qmgr, "A", "DEADQ=D1"),
    (ObjectType::Qmgr, "A", "DEADQ=SMALL DEFXMITQ=B"),
    (ObjectType::Qmgr, "A", "MAXUMSGS=2"),
];

struct Run {
    rig: Rig,
    dice: Dice,
    seed: u64,
    /// To the thread that watches, which can tell the steps even if this one hangs.
    log: mpsc::Sender<(u64, String)>,
    clients: BTreeMap<SessionId, Client>,
    quiescing: bool,
    messages_received: usize,
}

#[derive(Default)]
struct Client {
    last_request: u64,
    unanswered: BTreeSet<u64>,
    /// With the last tag delivered on each.
    handles: BTreeMap<u32, u64>,
}

#[test]
fn no_requests_break_the_engine_or_leave_anything_behind() {
    let (log, steps) = mpsc::channel();
    let runner = thread::spawn(move || {
        let (seeds, enough) = seeds(RUNS);
        let (mut received, mut kept) = (0, 0);
        for seed in seeds {
            let mut run = Run::new(seed, log.clone());
            (0..STEPS).for_each(|_| run.step());
            kept += run.finish();
            received += run.messages_received;
        }
        assert!(
            !enough || received.min(kept) > RUNS as usize,
            "only {received} messages were received, and {kept} kept"
        );
    });
    let mut trace = Trace {
        seed: 0,
        steps: Vec::new(),
    };
    loop {
        match steps.recv_timeout(HUNG_AFTER) {
            Ok((seed, step)) if seed == trace.seed => trace.steps.push(step),
            Ok((seed, step)) => {
                trace = Trace {
                    seed,
                    steps: vec![step],
                }
            }
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("the engine hangs"),
            Err(mpsc::RecvTimeoutError::Disconnected) => return runner.join().unwrap(),
        }
    }
}

impl Run {
    fn new(seed: u64, log: mpsc::Sender<(u64, String)>) -> Self {
        let mut rig = Rig::new("A");
        rig.alter(
            ObjectType::Qmgr,
            "A",
            "PERFMEV=ENABLED MAXUMSGS=12 MAXHANDS=12 MAXMSGL=104857600",
            false,
        )
        .unwrap();
        DEFINITIONS
            .iter()
            .for_each(|(object_type, name, text)| rig.define(*object_type, name, text));
        Self {
            rig,
            dice: Dice::new(seed),
            seed,
            log,
            clients: BTreeMap::new(),
            quiescing: false,
            messages_received: 0,
        }
    }

    fn step(&mut self) {
        let sessions: Vec<_> = self.clients.keys().copied().collect();
        let newcomers = if sessions.len() < 3 { 10 } else { 0 };
        let Some(session) = self.dice.maybe(100 - newcomers, &sessions) else {
            return self.connect();
        };
        match self.dice.below(200) {
            0 => {
                self.log(format!("{session:?} is lost"));
                self.clients.remove(&session);
                self.rig.input(Input::Closed { session });
            }
            1 if self.quiescing || self.dice.percent(70) => self.crash(),
            1 if self.dice.percent(30) => {
                self.log("quiesce".into());
                self.quiescing = true;
                self.rig.admin(|engine| engine.quiesce());
            }
            2..8 => {
                let time = self.dice.pick(&[1, 100, 1000, 70_000]);
                self.log(format!("{time} ms pass"));
                self.rig.pass(Duration::from_millis(time));
            }
            8..20 => {
                self.rig.disk_stalled = self.dice.percent(20);
                let shortage = self
                    .dice
                    .percent(4)
                    .then(|| Error::new(Reason::Q_SPACE_NOT_AVAILABLE, "the disk is full"));
                self.log(format!(
                    "disk stalled: {}, full: {}",
                    self.rig.disk_stalled,
                    shortage.is_some()
                ));
                self.rig.input(Input::DiskSpace(shortage));
            }
            20..26 => self.administer(),
            _ => {
                let handles = &self.clients[&session].handles;
                let verbs = (0..self.dice.pick(&[1, 1, 2, 5]))
                    .flat_map(|_| arbitrary::verbs(&mut self.dice, handles))
                    .collect();
                self.send(session, verbs);
            }
        }
        self.listen();
    }

    fn connect(&mut self) {
        let session = self.rig.new_session();
        self.rig.input(Input::ClientOpened {
            session,
            caller: Caller::owner("app", None),
        });
        self.clients.insert(session, Client::default());
        let hello = v1::Hello {
            client_name: self.dice.rarely(30, &["one", "two"]).into(),
            ..Default::default()
        };
        self.send(session, vec![Some(Verb::Hello(hello))]);
        self.listen();
    }

    fn crash(&mut self) {
        self.log("crash".into());
        self.rig.crash();
        self.clients.clear();
        self.quiescing = false;
    }

    /// Whether it is refused does not matter.
    fn administer(&mut self) {
        let queue = self.dice.pick(&QUEUES);
        let alteration @ (object_type, name, text) = self.dice.pick(&ALTERATIONS);
        let definition = self.dice.pick(&DEFINITIONS);
        match self.dice.below(6) {
            0 => {
                self.log(format!("delete {queue}"));
                drop(self.rig.delete(ObjectType::Qlocal, queue, true));
            }
            1 => {
                self.log(format!("clear {queue}"));
                drop(self.rig.admin(|engine| {
                    engine.clear_queue(&v1::ClearQueueRequest { name: queue.into() })
                }));
            }
            2 => {
                self.log(format!("make anew {definition:?}"));
                if self.rig.delete(definition.0, definition.1, true).is_ok() {
                    self.rig.define(definition.0, definition.1, definition.2);
                }
            }
            3 => {
                self.log("status".into());
                self.rig.admin(|engine| engine.queue_reports("*"));
            }
            _ => {
                self.log(format!("alter {alteration:?}"));
                drop(self.rig.alter(object_type, name, text, true));
            }
        }
    }

    fn send(&mut self, session: SessionId, verbs: Vec<Option<Verb>>) {
        let client = self.clients.get_mut(&session).unwrap();
        let request = |verb| {
            client.last_request += 1;
            let id = client.last_request;
            client
                .unanswered
                .extend((!matches!(verb, Some(Verb::Cancel(_) | Verb::Credit(_)))).then_some(id));
            v1::Request {
                id,
                verb,
                operation: self.dice.rarely(2, &[1, id, u64::MAX]),
                fail_if_quiescing: self.dice.percent(20),
            }
        };
        let requests: Vec<_> = verbs.into_iter().map(request).collect();
        for mut request in requests.iter().cloned() {
            if let Some(Verb::Put(v1::Put {
                message: Some(message),
                ..
            })) = &mut request.verb
            {
                let body = format!("{} bytes", message.body_length()).into();
                *message = v1::Message {
                    body,
                    ..message.to_wire()
                }
                .into();
            }
            self.log(format!("{session:?} {request:?}"));
        }
        self.rig.input(Input::Client { session, requests });
    }

    fn listen(&mut self) {
        while let Some((session, events)) = self.rig.heard.pop_first() {
            let bytes = events.iter().map(ClientEvent::message_bytes).sum();
            for event in events {
                self.messages_received += usize::from(event.message_bytes() > 0);
                let Some(client) = self.clients.get_mut(&session) else {
                    break;
                };
                match event {
                    ClientEvent::Reply { id, outcome, .. } => {
                        // A Cancel or a Credit has a reply only if it is refused.
                        assert!(
                            client.unanswered.remove(&id) || outcome.is_err(),
                            "request {id} was answered twice"
                        );
                        if let Ok(ferrymq_engine::Outcome::Opened(opened)) = outcome {
                            client.handles.insert(opened.handle, 0);
                        }
                    }
                    ClientEvent::Delivery { handle, tag, .. } => {
                        assert_eq!(client.handles.insert(handle, tag), Some(tag - 1))
                    }
                    ClientEvent::Closed(_) => drop(self.clients.remove(&session)),
                    ClientEvent::Idle { .. } | ClientEvent::ConsumerEnded { .. } => {}
                }
            }
            self.rig.input(Input::ClientFlushed { session, bytes });
        }
    }

    /// Returns how many persistent messages were left.
    fn finish(&mut self) -> usize {
        self.log("finish".into());
        self.rig.unstall();
        self.listen();
        for (session, mut client) in std::mem::take(&mut self.clients) {
            self.rig.input(Input::ClientEnded {
                session,
                error: None,
            });
            for event in self.rig.heard.remove(&session).unwrap() {
                if let ClientEvent::Reply { id, .. } = event {
                    client.unanswered.remove(&id);
                }
            }
            assert_eq!(
                client.unanswered,
                BTreeSet::new(),
                "{session:?} has requests without a reply"
            );
        }
        for status in self
            .rig
            .admin(|engine| engine.queue_reports("*"))
            .into_iter()
            .map(|report| report.status)
        {
            let in_use = (
                status.uncommitted,
                status.input_handles,
                status.output_handles,
            );
            assert_eq!(in_use, (0, 0, 0), "queue {}", status.name);
        }
        if self.quiescing {
            self.crash();
        }
        // Twice, as a report of an expired message may inherit a lifetime that is over.
        (0..2).for_each(|_| self.rig.pass(Duration::from_secs(1000)));
        let before = self.persistent_messages();
        self.crash();
        let after = self.persistent_messages();
        for queue in before.keys().chain(after.keys()) {
            assert_eq!(
                before.get(queue),
                after.get(queue),
                "{queue} reopened otherwise"
            );
        }
        let kept = before.values().map(Vec::len).sum();
        assert_eq!(self.rig.store.message_count(), kept);
        kept
    }

    fn persistent_messages(&mut self) -> BTreeMap<String, Vec<Arc<Message>>> {
        let rig = &mut self.rig;
        let mut queues = BTreeMap::new();
        for status in rig
            .admin(|engine| engine.queue_reports("*"))
            .into_iter()
            .map(|report| report.status)
        {
            rig.alter(ObjectType::Qlocal, &status.name, "GET=ENABLED", false)
                .unwrap();
            let session = rig.connect();
            let handle = rig
                .try_open(
                    session,
                    &status.name,
                    v1::Open {
                        browse: true,
                        ..Default::default()
                    },
                )
                .unwrap();
            let mut messages = rig.drain(
                handle,
                v1::Get {
                    mode: GetMode::BrowseNext.into(),
                    ..Default::default()
                },
            );
            assert_eq!(
                messages.len() as u64,
                status.depth,
                "queue {} has hidden messages",
                status.name
            );
            messages.retain(|message| message.descriptor.is_persistent());
            queues.insert(status.name, messages);
        }
        queues
    }

    fn log(&mut self, step: String) {
        self.log.send((self.seed, step)).unwrap();
    }
}
