//! Applications: producers, and consumers that move each message to SEEN in one unit of work.

use std::{collections::BTreeMap, time::Duration};

use ferrymq_engine::{Caller, ClientEvent, Input, Outcome as Answer, SessionId};
use ferrymq_proto::{
    Destination, Message, MessageFlags, Reason,
    v1::{self, request::Verb},
};
use rand::RngExt;

use crate::{
    ledger::{Outcome, Put, SEEN},
    world::{Event, World},
};

/// These pass by themselves: a full queue, or a name that a cluster has yet to learn.
const PASSING: [Reason; 6] = [
    Reason::Q_FULL,
    Reason::EARLIER_PUT_FAILED,
    Reason::UNKNOWN_OBJECT_NAME,
    Reason::UNKNOWN_REMOTE_Q_MGR,
    Reason::CLUSTER_RESOLUTION_ERROR,
    Reason::MULTIPLE_REASONS,
];

pub struct Client {
    site: usize,
    role: Role,
    connection: Option<Connection>,
}

#[derive(Clone)]
pub enum Role {
    Producer(Producer),
    /// Of this queue.
    Consumer(&'static str),
}

#[derive(Clone)]
pub struct Producer {
    /// What the tally calls its messages.
    pub kind: &'static str,
    /// Several make a distribution list.
    pub destinations: Vec<String>,
    /// Those that they lead to. Empty for a cluster queue.
    pub sites: Vec<usize>,
    pub bind: v1::Bind,
    pub persistent: bool,
    /// Its messages are longer than some queues take, and may be split.
    pub is_long: bool,
}

struct Connection {
    session: SessionId,
    handle: Option<u32>,
    /// By request, with the unit that it commits.
    unanswered: BTreeMap<u64, Option<usize>>,
    must_close: bool,
}

impl Client {
    pub fn awaits_an_outcome(&self) -> bool {
        let is_waiting = self
            .connection
            .as_ref()
            .is_some_and(|it| !it.unanswered.is_empty());
        is_waiting && matches!(self.role, Role::Producer(_))
    }
}

impl World {
    pub fn add_client(&mut self, site: usize, role: Role) {
        self.clients.push(Client {
            site,
            role,
            connection: None,
        });
        self.after(Duration::ZERO, Event::Client(self.clients.len() - 1));
    }

    pub fn act(&mut self, client: usize) {
        let Client {
            site,
            role,
            connection,
        } = &self.clients[client];
        let (site, role) = (*site, role.clone());
        match (connection, role) {
            (Some(connection), _) if !connection.unanswered.is_empty() => {}
            (
                Some(Connection {
                    must_close: true, ..
                }),
                _,
            ) => self.hang_up(client),
            (_, Role::Producer(_)) if self.now >= self.weather.ends => {}
            (None, _) if self.sites[site].process.is_none() => self.act_later(client, 300),
            (None, role) => self.open(client, &role),
            (Some(Connection { handle: None, .. }), _) => unreachable!("an open that fails closes"),
            (
                Some(Connection {
                    handle: Some(handle),
                    session,
                    ..
                }),
                Role::Producer(producer),
            ) => {
                // Each connection may be bound to another instance, and so has an order of its own.
                let stream = match producer.bind {
                    v1::Bind::NotFixed => None,
                    v1::Bind::Open => Some(self.clients.len() + session.0 as usize),
                    _ => Some(client),
                };
                self.produce(client, *handle, &producer, stream);
            }
            (
                Some(Connection {
                    handle: Some(handle),
                    ..
                }),
                Role::Consumer(_),
            ) => {
                let selection = v1::Selection {
                    assembly: v1::Assembly::Joined.into(),
                    ..Default::default()
                };
                let get = v1::Get {
                    handle: *handle,
                    syncpoint: v1::Syncpoint::Always.into(),
                    wait_ms: -1,
                    selection: Some(selection),
                    ..Default::default()
                };
                self.request(client, Verb::Get(get), None);
            }
        }
    }

    pub fn tell_client(&mut self, session: SessionId, event: ClientEvent) {
        let owns = |client: &Client| {
            client
                .connection
                .as_ref()
                .is_some_and(|it| it.session == session)
        };
        let Some(client) = self.clients.iter().position(owns) else {
            return;
        };
        let bytes = event.message_bytes();
        if bytes > 0 {
            self.submit(
                self.clients[client].site,
                Input::ClientFlushed { session, bytes },
            );
        }
        let ClientEvent::Reply {
            id,
            outcome,
            warning,
            ..
        } = event
        else {
            return self.finding = Some(format!("a client was told {event:?}"));
        };
        let connection = self.clients[client]
            .connection
            .as_mut()
            .expect("it owns the session");
        if let Some(unit) = connection.unanswered.remove(&id).flatten() {
            self.ledger.units[unit] = if outcome.is_ok() {
                Outcome::Acknowledged
            } else {
                Outcome::Undone
            };
        }
        if let Some(error) = outcome.as_ref().err().or(warning.as_ref()) {
            connection.must_close = true;
            if !PASSING.contains(&error.reason()) {
                self.finding = Some(format!("a client was refused: {error}"));
            }
        }
        match outcome {
            Ok(Answer::Opened(opened)) => connection.handle = Some(opened.handle),
            Ok(Answer::Got { message, .. }) => return self.consume(client, &message),
            _ => {}
        }
        if connection.unanswered.is_empty() {
            let is_producer = matches!(self.clients[client].role, Role::Producer(_));
            self.act_later(client, if is_producer { 1000 } else { 20 });
        }
    }

    pub fn disconnect_clients_of(&mut self, site: usize) {
        for client in 0..self.clients.len() {
            if self.clients[client].site == site {
                self.hang_up(client);
            }
        }
    }

    fn hang_up(&mut self, client: usize) {
        if let Some(Connection { session, .. }) = self.clients[client].connection.take() {
            self.submit(self.clients[client].site, Input::Closed { session });
            self.act_later(client, 300);
        }
    }

    fn act_later(&mut self, client: usize, most_millis: u64) {
        let wait = self.millis(0..most_millis);
        self.after(wait, Event::Client(client));
    }

    fn open(&mut self, client: usize, role: &Role) {
        let session = SessionId(self.unique());
        self.clients[client].connection = Some(Connection {
            session,
            handle: None,
            unanswered: BTreeMap::new(),
            must_close: false,
        });
        let caller = Caller::owner("simulated", None);
        self.submit(
            self.clients[client].site,
            Input::ClientOpened { session, caller },
        );
        self.request(client, Verb::Hello(v1::Hello::default()), None);
        let open = match role {
            Role::Consumer(queue) => v1::Open {
                destination: Some(destination(queue)),
                input: v1::Input::Shared.into(),
                ..Default::default()
            },
            Role::Producer(producer) => output(&producer.destinations, producer.bind),
        };
        self.request(client, Verb::Open(open), None);
    }

    fn produce(&mut self, client: usize, handle: u32, producer: &Producer, stream: Option<usize>) {
        let syncpoint: bool = self.random.random();
        let mut unit = 0;
        for index in 0..self.random.random_range(1..6) {
            if index == 0 || !syncpoint {
                unit = self.ledger.units.len();
                self.ledger.units.push(Outcome::Undone);
            }
            let length = self
                .random
                .random_range(4..if producer.is_long { 400 } else { 48 });
            let mut message = Message::new(self.ledger.enter(Put {
                unit,
                length,
                persistent: producer.persistent,
                sites: producer.sites.clone(),
                stream,
            }));
            message.descriptor.persistent = Some(producer.persistent);
            if producer.is_long {
                message.descriptor.flags = MessageFlags::SEGMENTATION_ALLOWED;
            }
            let put = v1::Put {
                handle,
                message: Some(message.clone().into()),
                syncpoint,
                ..Default::default()
            };
            self.count(producer.kind);
            self.request(client, Verb::Put(put), (!syncpoint).then_some(unit));
        }
        if syncpoint {
            self.end_unit(client, Some(unit));
        }
    }

    fn consume(&mut self, client: usize, message: &Message) {
        let put = v1::Put {
            once: Some(Box::new(output(&[SEEN.to_owned()], v1::Bind::Unspecified))),
            message: Some(Message::new(message.body.clone()).into()),
            syncpoint: true,
            ..Default::default()
        };
        self.request(client, Verb::Put(put), None);
        self.end_unit(client, None);
    }

    fn end_unit(&mut self, client: usize, unit: Option<usize>) {
        if self.befalls(0.1) {
            self.count("backouts");
            self.request(client, Verb::Backout(v1::Backout::default()), None);
        } else if self.befalls(0.05) {
            self.count("clients that died in a unit of work");
            self.hang_up(client);
        } else {
            self.request(client, Verb::Commit(v1::Commit::default()), unit);
        }
    }

    fn request(&mut self, client: usize, verb: Verb, commits: Option<usize>) {
        let id = self.unique();
        let Client {
            site, connection, ..
        } = &mut self.clients[client];
        let connection = connection.as_mut().expect("only a connected client asks");
        connection.unanswered.insert(id, commits);
        let (site, session) = (*site, connection.session);
        if let Some(unit) = commits {
            self.ledger.units[unit] = Outcome::Unknown;
        }
        let requests = vec![v1::Request {
            id,
            verb: Some(verb),
            ..Default::default()
        }];
        self.submit(site, Input::Client { session, requests });
    }
}

fn destination(name: &str) -> v1::Destination {
    name.parse::<Destination>()
        .expect("the names are valid")
        .to_wire()
}

fn output(names: &[String], bind: v1::Bind) -> v1::Open {
    let mut list: Vec<_> = names.iter().map(|name| destination(name)).collect();
    v1::Open {
        destination: if list.len() == 1 { list.pop() } else { None },
        distribution_list: list,
        output: true,
        bind: bind.into(),
        ..Default::default()
    }
}
