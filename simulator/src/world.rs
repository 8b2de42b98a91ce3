//! The clock, the agenda of what happens next, and the sites that it happens to.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    mem::{discriminant, take},
    ops::Range,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use ferrymq_commit_stream::{Load, Reader};
use ferrymq_engine::{AgentId, Engine, Input, Now, Options, Output, SessionId};
use ferrymq_proto::{
    Timestamp,
    link::{KeyId, Peer, Transport},
};
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use crate::{
    agents::Agent,
    clients::Client,
    disks::Disk,
    faults::Weather,
    ledger::{Ledger, SEEN},
    links::{Link, Side},
};

const NAMES: [&str; 4] = ["A", "B", "C", "D"];
const WALL_AT_START: Timestamp = Timestamp::from_micros(1_700_000_000_000_000);

/// How long everything may take to drain once the faults have stopped.
const DRAIN_LIMIT: Duration = Duration::from_secs(120);

/// How often each kind of fault and of work came up.
pub type Tally = BTreeMap<&'static str, u64>;

#[derive(Debug, PartialEq, Eq)]
pub struct Summary {
    pub tally: Tally,
    /// Of every event, with its time, and of every byte sent.
    pub digest: u64,
}

pub struct World {
    pub now: Duration,
    pub random: SmallRng,
    pub weather: Weather,
    pub sites: Vec<Site>,
    pub links: BTreeMap<SessionId, Link>,
    pub clients: Vec<Client>,
    pub ledger: Ledger,
    pub finding: Option<String>,
    /// The channel machines count from an instant. Only differences matter.
    origin: Instant,
    agenda: BTreeMap<(Duration, u64), Event>,
    counter: u64,
    tally: Tally,
    digest: DefaultHasher,
}

pub struct Site {
    pub name: &'static str,
    pub disk: Disk,
    /// `None` while it is down.
    pub process: Option<Process>,
}

/// All that a crash loses.
pub struct Process {
    pub engine: Engine,
    pub agents: BTreeMap<AgentId, Agent>,
    life: u64,
    inbox: Vec<Input>,
    next_turn: Option<Duration>,
}

pub enum Event {
    /// It is void if the site has crashed since.
    Local {
        site: usize,
        life: u64,
        event: Local,
    },
    Start(usize),
    /// `None` is the connection's end.
    Arrive(SessionId, Side, Option<BytesMut>),
    LinkTimer(SessionId),
    Client(usize),
    Fault,
    Look,
}

pub enum Local {
    Turn,
    Load(Box<Load>),
    SyncEnds { commits: usize, fails: bool },
    Dial { agent: AgentId, attempt: u64 },
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut world = Self {
            now: Duration::ZERO,
            weather: Weather::draw(&mut random),
            random,
            sites: Vec::new(),
            links: BTreeMap::new(),
            clients: Vec::new(),
            ledger: Ledger::default(),
            finding: None,
            origin: Instant::now(),
            agenda: BTreeMap::new(),
            counter: 0,
            tally: Tally::new(),
            digest: DefaultHasher::new(),
        };
        world.lay_out();
        world.after(Duration::ZERO, Event::Fault);
        world.after(world.weather.ends, Event::Look);
        world
    }

    pub fn run(mut self) -> Result<Summary, String> {
        while let Some(((time, _), event)) = self.agenda.pop_first() {
            self.now = time;
            (time, discriminant(&event)).hash(&mut self.digest);
            match event {
                Event::Local { site, life, event } => self.happen(site, life, event),
                Event::Start(site) => self.start(site),
                Event::Arrive(link, side, bytes) => {
                    bytes.hash(&mut self.digest);
                    self.arrive(link, side, bytes);
                }
                Event::LinkTimer(link) => self.ring(link),
                Event::Client(client) => self.act(client),
                Event::Fault => self.strike(),
                Event::Look => match self.undrained() {
                    None => break,
                    Some(what) if time > self.weather.ends + DRAIN_LIMIT => {
                        return Err(format!("it never drained: {what}"));
                    }
                    Some(_) => self.after(Duration::from_millis(250), Event::Look),
                },
            }
            if let Some(finding) = self.finding {
                return Err(finding);
            }
        }
        let seen: Result<Vec<_>, _> = self.sites.iter_mut().map(|site| site.disk.seen()).collect();
        let arrived = self.ledger.audit(&seen?)?;
        self.tally.insert("messages audited", arrived);
        Ok(Summary {
            tally: self.tally,
            digest: self.digest.finish(),
        })
    }

    pub fn add_site(&mut self) -> usize {
        let (site, name) = (self.sites.len(), NAMES[self.sites.len()]);
        self.sites.push(Site {
            name,
            disk: Disk::new(name, WALL_AT_START),
            process: None,
        });
        self.start(site);
        site
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn unique(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub fn micros(&mut self, range: Range<u64>) -> Duration {
        Duration::from_micros(self.random.random_range(range))
    }

    pub fn millis(&mut self, range: Range<u64>) -> Duration {
        self.micros(range.start * 1000..range.end * 1000)
    }

    pub fn instant(&self) -> Instant {
        self.origin + self.now
    }

    pub fn after(&mut self, wait: Duration, event: Event) {
        let key = (self.now + wait, self.unique());
        self.agenda.insert(key, event);
    }

    pub fn after_at(&mut self, site: usize, wait: Duration, event: Local) {
        if let Some(Process { life, .. }) = self.sites[site].process {
            self.after(wait, Event::Local { site, life, event });
        }
    }

    /// The engine takes it at its next turn, with whatever else has come by then.
    pub fn submit(&mut self, site: usize, input: Input) {
        if let Some(process) = &mut self.sites[site].process {
            process.inbox.push(input);
            let wait = self.micros(0..300);
            self.wake(site, wait);
        }
    }

    /// Calls the engine between two turns. `None` if the site is down.
    pub fn call<T>(&mut self, site: usize, call: impl FnOnce(&mut Engine) -> T) -> Option<T> {
        let now = self.clock();
        let engine = &mut self.sites[site].process.as_mut()?.engine;
        engine.advance_clock(now);
        let outcome = call(engine);
        self.wake(site, Duration::ZERO);
        Some(outcome)
    }

    /// As the others' TLS would see it.
    pub fn peer(&self, site: usize) -> Peer {
        Peer {
            name: self.sites[site].name.parse().expect("the names are valid"),
            key: KeyId([site as u8 + 1; 32]),
            certified: true,
            certificate: Default::default(),
            address: ([192, 0, 2, site as u8 + 1], 1414).into(),
            transport: Transport::Quic,
        }
    }

    /// Ends the process with all that it had not synced, and starts another after `pause`.
    pub fn bring_down(&mut self, site: usize, pause: Duration) {
        if self.sites[site].process.take().is_some() {
            self.sites[site].disk.lose_unsynced();
            self.sever_links_of(site);
            self.disconnect_clients_of(site);
            self.after(pause, Event::Start(site));
        }
    }

    fn clock(&self) -> Now {
        Now {
            wall: WALL_AT_START.plus(self.now),
            uptime: self.now,
        }
    }

    fn start(&mut self, site: usize) {
        let options = Options {
            seed: self.random.random(),
            services: true,
            key: self.peer(site).key,
        };
        let recovered = self.sites[site].disk.store.recover();
        match Engine::new(recovered, options, self.clock()) {
            Err(error) => self.finding = Some(format!("a site does not start: {error}")),
            Ok(engine) => {
                self.sites[site].process = Some(Process {
                    engine,
                    agents: BTreeMap::new(),
                    life: self.unique(),
                    inbox: Vec::new(),
                    next_turn: None,
                });
                self.wake(site, Duration::ZERO);
            }
        }
    }

    fn wake(&mut self, site: usize, wait: Duration) {
        let due = self.now + wait;
        if let Some(process) = &mut self.sites[site].process
            && process.next_turn.is_none_or(|planned| due < planned)
        {
            process.next_turn = Some(due);
            self.after_at(site, wait, Local::Turn);
        }
    }

    fn happen(&mut self, site: usize, life: u64, event: Local) {
        let Site { disk, process, .. } = &self.sites[site];
        let Some(process) = process.as_ref().filter(|process| process.life == life) else {
            return;
        };
        match event {
            Local::Turn if process.next_turn == Some(self.now) => self.take_turn(site),
            Local::Turn => {}
            Local::Load(load) => {
                let result = disk.store.load(&load);
                self.submit(
                    site,
                    Input::Loaded {
                        load: *load,
                        result,
                    },
                );
            }
            Local::SyncEnds { commits, fails } => self.end_sync(site, commits, fails),
            Local::Dial { agent, attempt } => self.dial(site, agent, attempt),
        }
    }

    fn take_turn(&mut self, site: usize) {
        let now = self.clock();
        let Site {
            disk,
            process: Some(process),
            ..
        } = &mut self.sites[site]
        else {
            return;
        };
        process.next_turn = None;
        process.engine.advance_clock(now);
        for input in take(&mut process.inbox) {
            process.engine.handle(input);
        }
        disk.unsynced.extend(process.engine.settle());
        let outputs: Vec<_> = process.engine.outputs().collect();
        if let Some(deadline) = process.engine.deadline() {
            self.wake(site, deadline.saturating_sub(self.now));
        }
        self.begin_sync(site);
        for output in outputs {
            match output {
                Output::Client(session, event) => self.tell_client(session, event),
                Output::Sender(link, event) => self.tell_sender(link, event),
                Output::Receiver(link, event) => self.tell_receiver(link, event),
                Output::Resumed(_) => {}
                Output::Load(load) => {
                    let wait = self.micros(50..5000);
                    self.after_at(site, wait, Local::Load(load));
                }
                Output::StartAgent {
                    agent,
                    settings,
                    status,
                } => self.start_agent(site, agent, *settings, status),
                Output::StopAgent { agent, force } => self.stop_agent(site, agent, force),
                Output::HurryAgent(agent) => self.plan_dial(site, agent, Duration::ZERO),
            }
        }
    }

    /// Something that has yet to reach its end, if there is any.
    fn undrained(&mut self) -> Option<String> {
        for Site {
            name,
            disk,
            process,
        } in &mut self.sites
        {
            let Some(process) = process.as_mut().filter(|_| disk.unsynced.is_empty()) else {
                return Some(format!("{name} is down or writing"));
            };
            let queues = process
                .engine
                .queue_reports("*")
                .into_iter()
                .map(|it| it.status);
            if let Some(queue) = queues
                .into_iter()
                .find(|it| it.depth + it.uncommitted > 0 && it.name != SEEN)
            {
                let problems = process
                    .agents
                    .values()
                    .filter_map(|it| it.status.report().problem);
                let problems = Vec::from_iter(problems.map(|it| it.to_string()));
                return Some(format!(
                    "{} on {name} holds {} {problems:?}",
                    queue.name, queue.depth
                ));
            }
        }
        let is_busy = self.clients.iter().any(Client::awaits_an_outcome);
        is_busy.then(|| "a producer has had no answer".to_owned())
    }
}
