//! Queue managers A and B, their disks and the link, moved one step at a time.

use std::{mem::take, time::Instant};

use ferrymq_channel_agent::{
    port::{ReceiverRequest, SenderEvent, SenderRequest},
    protocol::Machine,
};
use ferrymq_commit_stream::{StreamPosition, Writer};
use ferrymq_engine::{Input, Output};
use ferrymq_proto::v1::ObjectType;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use crate::{
    connection::{CHANNEL, Connection, Move},
    support::{Handle, Rig, non_persistent, persistent},
};

/// A run that takes more steps than this is going round in circles.
const MAX_STEPS: usize = 2000;

/// So many wait before the first dial, which fills the first batches.
const BACKLOG: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// `P` for a persistent put, and `n` for a non-persistent one.
    pub messages: &'static str,
    /// The target queue's first MAXDEPTH.
    pub target_depth: usize,
    pub fast: bool,
    /// Breaks the rules: this side hears that a commit is durable before it is written.
    pub early_sync: Option<Side>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Sender,
    Receiver,
}

/// What a crash does to the commits that were on their way to the disk.
#[derive(Clone, Copy, Debug)]
pub enum Pending {
    Lost,
    Written,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Cut,
    /// The sender gives up, but what it sent arrives once its next connection has attached.
    CutAndDelay,
    Crash(Side, Pending),
    CrashBoth(Pending, Pending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Put,
    Dial,
    MakeRoom,
    /// The oldest pending commit reaches the disk.
    Write(Side),
    /// The engine hears what has reached it.
    Notify(Side),
    Move(usize, Side, Move),
}

pub struct World {
    pub trace: Vec<Step>,
    pub most_batches_in_flight: usize,
    pub room_made: usize,
    scenario: Scenario,
    random: SmallRng,
    now: Instant,
    sites: [Site; 2],
    connections: Vec<Connection>,
    producer: Handle,
    puts: usize,
    /// Request ids, with the number of the message.
    unanswered: Vec<(u64, usize)>,
    acknowledged: Vec<usize>,
    batches_in_flight: usize,
    faulted: bool,
    failure: Option<String>,
}

struct Site {
    rig: Rig,
    written: StreamPosition,
    notified: StreamPosition,
}

impl World {
    pub fn new(scenario: Scenario, seed: u64) -> Self {
        let (mut a, mut b) = (Rig::new("A"), Rig::new("B"));
        a.define(ObjectType::Qlocal, "B", "USAGE=XMITQ");
        a.define(
            ObjectType::Channel,
            CHANNEL,
            "CHLTYPE=SDR CONNAME=127.0.0.1 XMITQ=B",
        );
        b.define(
            ObjectType::Qlocal,
            "Q",
            &format!("MAXDEPTH={}", scenario.target_depth),
        );
        b.define(ObjectType::Channel, CHANNEL, "CHLTYPE=RCVR");
        let mut world = Self {
            trace: Vec::new(),
            most_batches_in_flight: 0,
            room_made: 0,
            scenario,
            random: SmallRng::seed_from_u64(seed),
            now: Instant::now(),
            producer: a.open_output("Q@B").unwrap(),
            sites: [a, b].map(Site::new),
            connections: Vec::new(),
            puts: 0,
            unanswered: Vec::new(),
            acknowledged: Vec::new(),
            batches_in_flight: 0,
            faulted: false,
            failure: None,
        };
        (0..BACKLOG).for_each(|_| world.take(Step::Put));
        world
    }

    /// Takes one of the possible steps, if there is any.
    pub fn step(&mut self) -> bool {
        let steps = self.possible_steps();
        if steps.is_empty() || self.failure.is_some() {
            return false;
        }
        let step = steps[self.random.random_range(0..steps.len())];
        self.trace.push(step);
        self.take(step);
        true
    }

    pub fn inject(&mut self, fault: Fault) {
        self.faulted = true;
        match fault {
            Fault::Cut => {
                for connection in &mut self.connections {
                    connection.sender.frames.clear();
                    connection.receiver.frames.clear();
                    connection.sender.hang_up();
                }
            }
            Fault::CutAndDelay => {
                for connection in &mut self.connections {
                    connection.sender.hang_up();
                    connection.delayed = true;
                }
            }
            Fault::Crash(side, pending) => self.crash(side, pending),
            Fault::CrashBoth(sender, receiver) => {
                self.crash(Side::Sender, sender);
                self.crash(Side::Receiver, receiver);
            }
        }
    }

    pub fn finish_and_audit(&mut self) -> Result<(), String> {
        while self.step() {
            if self.trace.len() > MAX_STEPS {
                return Err("the channel never settles".into());
            }
        }
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let [a, b] = &mut self.sites;
        let left = (a.rig.depth("B"), a.rig.store.message_count());
        b.rig.unstall();
        let arrived: Vec<usize> = b
            .rig
            .bodies("Q")
            .iter()
            .map(|body| body.parse().unwrap())
            .collect();
        let (lasting, fleeting): (Vec<usize>, Vec<usize>) = arrived
            .iter()
            .partition(|number| self.is_persistent(**number));
        let rising = |numbers: &[usize]| numbers.is_sorted_by(|a, b| a < b);
        let lost = |number: &usize| self.is_persistent(*number) && !arrived.contains(number);
        let finding = if arrived.iter().any(|number| *number >= self.puts) {
            "a message arrived that was never put"
        } else if !rising(&lasting) || !rising(&fleeting) {
            "messages were doubled or reordered"
        } else if self.acknowledged.iter().any(lost) {
            "an acknowledged message was lost"
        } else if !self.faulted && !arrived.iter().copied().eq(0..self.puts) {
            "without any fault, not everything arrived in order"
        } else if left != (0, 0) || !self.unanswered.is_empty() {
            "the transmission queue did not drain"
        } else {
            return Ok(());
        };
        Err(format!(
            "{finding}: acknowledged {:?}, arrived {arrived:?}, left {left:?}",
            self.acknowledged
        ))
    }

    fn is_persistent(&self, number: usize) -> bool {
        self.scenario.messages.as_bytes().get(number) == Some(&b'P')
    }

    fn possible_steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        if self.puts < self.scenario.messages.len() {
            steps.push(Step::Put);
        }
        let newest = self.connections.last();
        if newest.is_none_or(|connection| connection.sender.machine.is_none()) {
            steps.push(Step::Dial);
        }
        for side in [Side::Sender, Side::Receiver] {
            let site = &self.sites[side as usize];
            steps.extend((!site.rig.unwritten.is_empty()).then_some(Step::Write(side)));
            steps.extend((self.reportable(side) > site.notified).then_some(Step::Notify(side)));
        }
        for (
            index,
            Connection {
                sender,
                receiver,
                delayed,
            },
        ) in self.connections.iter().enumerate()
        {
            let moves = sender.moves(receiver.machine.is_none());
            steps.extend(moves.map(|step| Step::Move(index, Side::Sender, step)));
            let moves = receiver
                .moves(sender.machine.is_none())
                .filter(|_| !delayed);
            steps.extend(moves.map(|step| Step::Move(index, Side::Receiver, step)));
        }
        let receiver = newest.and_then(|connection| connection.receiver.machine.as_ref());
        if steps.is_empty() && receiver.is_some_and(|receiver| receiver.problem().is_some()) {
            steps.push(Step::MakeRoom);
        }
        steps
    }

    fn reportable(&self, side: Side) -> StreamPosition {
        let site = &self.sites[side as usize];
        match site.rig.unwritten.last() {
            Some(commit) if self.scenario.early_sync == Some(side) => commit.position,
            _ => site.written,
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Put => {
                let make = if self.is_persistent(self.puts) {
                    persistent
                } else {
                    non_persistent
                };
                let request =
                    self.sites[0]
                        .rig
                        .send_put(self.producer, make(&self.puts.to_string()), false);
                self.unanswered.push((request, self.puts));
                self.puts += 1;
            }
            Step::Dial => {
                let [sending, receiving] = self.sites.each_mut().map(|site| site.rig.new_session());
                self.connections.push(Connection::new(
                    sending,
                    receiving,
                    self.scenario.fast,
                    self.now,
                ));
            }
            Step::MakeRoom => {
                // Unlike a get, this cannot itself lose a message to a crash.
                let rig = &mut self.sites[1].rig;
                let depth = format!("MAXDEPTH={}", rig.depth("Q") + 2);
                rig.alter(ObjectType::Qlocal, "Q", &depth, false).unwrap();
                self.room_made += 1;
            }
            Step::Write(side) => self.sites[side as usize].write(1),
            Step::Notify(side) => {
                let position = self.reportable(side);
                let site = &mut self.sites[side as usize];
                site.notified = position;
                site.rig.input(Input::Durable(position));
            }
            Step::Move(index, side, step) => self.make_move(index, side, step),
        }
        self.route_outputs();
    }

    fn make_move(&mut self, index: usize, side: Side, step: Move) {
        let Connection {
            sender, receiver, ..
        } = &mut self.connections[index];
        let outcome = match side {
            Side::Sender => sender.make(step, &mut receiver.frames, self.now),
            Side::Receiver => receiver.make(step, &mut sender.frames, self.now),
        };
        let input = match outcome {
            Ok(Some(input)) => input,
            Ok(None) => return,
            Err(error) => return self.failure = Some(format!("the channel failed: {error}")),
        };
        match &input {
            Input::Receiver {
                request: ReceiverRequest::Attach { .. },
                ..
            } => {
                self.connections[..index]
                    .iter_mut()
                    .for_each(|older| older.delayed = false);
            }
            Input::Sender {
                request: SenderRequest::Confirm { .. },
                ..
            } => self.batches_in_flight = 0,
            _ => {}
        }
        self.sites[side as usize].rig.input(input);
    }

    fn route_outputs(&mut self) {
        for output in self
            .sites
            .iter_mut()
            .flat_map(|site| take(&mut site.rig.other_outputs))
        {
            let mut connections = self.connections.iter_mut().rev();
            match output {
                Output::Sender(session, event) => {
                    self.batches_in_flight += usize::from(matches!(event, SenderEvent::Batch(_)));
                    let connection = connections.find(|each| each.sender.session == session);
                    connection.unwrap().sender.events.push_back(event);
                }
                Output::Receiver(session, event) => {
                    let connection = connections.find(|each| each.receiver.session == session);
                    connection.unwrap().receiver.events.push_back(event);
                }
                _ => {}
            }
        }
        self.most_batches_in_flight = self.most_batches_in_flight.max(self.batches_in_flight);
        self.unanswered.retain(|&(request, number)| {
            let Some(reply) = self.sites[0].rig.reply(self.producer.session, request) else {
                return true;
            };
            reply.unwrap();
            self.acknowledged.push(number);
            false
        });
    }

    /// What the crashed side had already sent still arrives.
    fn crash(&mut self, side: Side, pending: Pending) {
        let site = &mut self.sites[side as usize];
        if let Pending::Written = pending {
            site.write(site.rig.unwritten.len());
        }
        site.rig.crash();
        if side == Side::Sender {
            self.producer = site.rig.open_output("Q@B").unwrap();
            self.unanswered.clear();
        }
        site.stall();
        for connection in &mut self.connections {
            match side {
                Side::Sender => connection.sender.crash(),
                Side::Receiver => connection.receiver.crash(),
            }
        }
    }
}

impl Site {
    fn new(rig: Rig) -> Self {
        let mut site = Self {
            rig,
            written: StreamPosition(0),
            notified: StreamPosition(0),
        };
        site.stall();
        site
    }

    /// From here on, the disk moves only by steps.
    fn stall(&mut self) {
        self.rig.disk_stalled = true;
        self.written = self.rig.engine.position();
        self.notified = self.written;
    }

    fn write(&mut self, commits: usize) {
        for commit in self.rig.unwritten.drain(..commits) {
            self.written = commit.position;
            self.rig.store.write(&[commit]).unwrap();
        }
    }
}
