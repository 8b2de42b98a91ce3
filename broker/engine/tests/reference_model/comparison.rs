//! Takes the engine and the model through the same steps.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
    time::Duration,
};

use ferrymq_commit_stream::PAGE_SLOTS;
use ferrymq_engine::{Input, SessionId};
use ferrymq_proto::{
    Reason,
    v1::{self, ObjectType, event::Kind, reply::Outcome, request::Verb, value},
};

use crate::{
    dice::{Trace, seeds, without_defaults},
    generator::{Generator, SWEEP_MS, Step},
    model::{
        Attributes, Connection, Lifetime, MAX_HANDLES, MAX_UNCOMMITTED, Model, Queue, Verdict, same,
    },
    support::{Rig, attributes, non_persistent},
};

const RUNS: u64 = 200;
const STEPS: usize = 400;

const ERRORS: &[u32] = &[
    2003, 2011, 2013, 2016, 2017, 2018, 2019, 2024, 2027, 2029, 2030, 2033, 2034, 2036, 2037, 2038,
    2039, 2040, 2042, 2045, 2046, 2048, 2051, 2052, 2053, 2055, 2057, 2067, 2085, 2090, 2100, 2185,
    2241, 2242, 2245, 2246, 2247, 2249, 2250, 2251, 2253, 2255, 2259, 5001,
];
const WARNINGS: &[u32] = &[
    2049, 2068, 2079, 2080, 2185, 2209, 2241, 2242, 2243, 2244, 2245,
];
const STATES: &[&str] = &[
    "all segments",
    "backed out before",
    "cancelled",
    "consumed",
    "consumer ended",
    "delivery",
    "expired",
    "followed in logical order",
    "got its own put",
    "idle",
    "joined",
    "joined within a group",
    "lifetime left",
    "locked",
    "matched a correlation id",
    "matched a group id",
    "matched a message id",
    "removed under the cursor",
    "segments in order",
    "split",
    "survived a crash",
    "whole group",
    "woken",
];

type Heard = BTreeMap<u64, VecDeque<Kind>>;

struct Exchange {
    step: Step,
    heard: Heard,
}

struct Run<'a> {
    rig: Rig,
    model: Model,
    /// Asking for status builds a queue's group index, so some runs never do.
    asks_status: bool,
    trace: Trace<Exchange>,
    reached: &'a mut BTreeSet<String>,
}

#[test]
fn random_verbs_do_what_the_reference_model_does() {
    let (seeds, enough) = seeds(RUNS);
    let mut reached = BTreeSet::new();
    for seed in seeds {
        let (mut run, mut generator) = (Run::new(seed, &mut reached), Generator::new(seed));
        for _ in 0..STEPS {
            run.take(generator.step(&run.model));
        }
        run.drain();
    }
    let named = |kind, codes: &'static [u32]| {
        codes
            .iter()
            .map(move |code| format!("{kind} {}", Reason::from_code(*code)))
    };
    let wanted = named("error", ERRORS)
        .chain(named("warning", WARNINGS))
        .chain(STATES.iter().map(ToString::to_string));
    let missed: Vec<_> = wanted
        .filter(|one| enough && !reached.contains(one))
        .collect();
    assert!(missed.is_empty(), "no run reached {missed:?}");
}

impl<'a> Run<'a> {
    fn new(seed: u64, reached: &'a mut BTreeSet<String>) -> Self {
        let defaults = |priority, persistent| Attributes {
            priority,
            persistent,
            ..Attributes::default()
        };
        let queue = |name: &str, max_depth, max_length| Queue {
            name: name.into(),
            max_depth,
            max_length,
            ..Queue::default()
        };
        let mut model = Model::default();
        model.alias = defaults(7, true);
        model.queues = vec![
            queue("PRIORITY", 24, 40),
            Queue {
                fifo: true,
                exclusive_by_default: true,
                attributes: defaults(4, true),
                ..queue("FIFO", 14, 20)
            },
            Queue {
                unshareable: true,
                ..queue("UNSHARED", 3, 15)
            },
        ];
        let mut rig = Rig::new("A");
        let limits = format!("MAXHANDS={MAX_HANDLES} MAXUMSGS={MAX_UNCOMMITTED}");
        rig.alter(ObjectType::Qmgr, "A", &limits, false).unwrap();
        for queue in &model.queues {
            rig.define(ObjectType::Qlocal, &queue.name, &definition(queue));
        }
        for name in ["TEMPORARY", "PERMANENT"] {
            rig.define(
                ObjectType::Qmodel,
                name,
                &definition(&Model::template(name).unwrap()),
            );
        }
        rig.define(
            ObjectType::Qalias,
            "ALIAS",
            "TARGET=PRIORITY DEFPRTY=7 DEFPSIST=YES",
        );
        if seed.is_multiple_of(3) {
            approach_end_of_page(&mut rig, "PRIORITY");
            approach_end_of_page(&mut rig, "FIFO");
        }
        Self {
            rig,
            model,
            asks_status: seed.is_multiple_of(2),
            trace: Trace {
                seed,
                steps: Vec::new(),
            },
            reached,
        }
    }

    fn take(&mut self, step: Step) {
        self.trace.steps.push(Exchange {
            step: step.clone(),
            heard: Heard::new(),
        });
        if let Err(fault) = self.try_take(step) {
            panic!(
                "{}\non the queues:\n{}",
                without_defaults(&fault),
                self.contents()
            );
        }
        self.reached
            .extend(self.model.reached.drain(..).map(String::from));
    }

    fn try_take(&mut self, step: Step) -> Verdict {
        let mut request = None;
        match &step {
            Step::Connect => {
                let session = self.rig.connect().0;
                self.model.connections.push(Connection {
                    session,
                    ..Connection::default()
                });
            }
            Step::Request(session, verb) => {
                request = Some(self.rig.send(SessionId(*session), (**verb).clone()))
            }
            Step::LoseConnection(session) => {
                self.rig.input(Input::Closed {
                    session: SessionId(*session),
                });
                self.rig.heard.remove(&SessionId(*session));
                self.model.lose_connection(*session);
            }
            Step::Pass(time) => {
                self.rig.pass(Duration::from_millis(*time));
                self.model.now_ms += time;
            }
            Step::Crash => {
                self.rig.crash();
                self.model.crash();
            }
        }
        let mut heard = self.listen(request);
        if let (Step::Request(session, verb), Some(id)) = (&step, request) {
            self.model
                .request(*session, id, verb, heard.entry(*session).or_default())?;
        }
        explain(&mut self.model, heard)?;
        self.compare_queues(matches!(step, Step::Pass(SWEEP_MS..)))
    }

    fn listen(&mut self, request: Option<u64>) -> Heard {
        let mut heard = Heard::new();
        for (session, events) in std::mem::take(&mut self.rig.heard) {
            for event in events
                .into_iter()
                .filter_map(|event| event.into_wire().ok()?.kind)
            {
                self.reached.extend(label(&event, request));
                heard.entry(session.0).or_default().push_back(event);
            }
        }
        self.trace.steps.last_mut().unwrap().heard = heard.clone();
        heard
    }

    fn compare_queues(&mut self, swept: bool) -> Verdict {
        for index in 0..self.model.queues.len() {
            let inputs = self.model.input_handles(index).count();
            let queue = &mut self.model.queues[index];
            if queue.deleted {
                continue;
            }
            let depth = if self.asks_status {
                let report = self
                    .rig
                    .admin(|engine| engine.queue_reports(&queue.name).remove(0));
                let status = report.status;
                same(
                    "uncommitted",
                    status.uncommitted as usize,
                    queue.uncommitted(),
                )?;
                same("input handles", status.input_handles as usize, inputs)?;
                if !report.indexing {
                    same(
                        "incomplete",
                        status.incomplete_messages as usize,
                        queue.incomplete(self.model.now_ms),
                    )?;
                }
                status.depth as usize
            } else if queue.lingering > 0 || self.trace.steps.len().is_multiple_of(20) {
                current_depth(&self.rig, &queue.name)
            } else {
                continue;
            };
            let discarded = if swept {
                queue.lingering
            } else {
                queue.depth().saturating_sub(depth).min(queue.lingering)
            };
            queue.lingering -= discarded;
            same(
                &format!("the depth of {}", queue.name),
                depth,
                queue.depth(),
            )?;
        }
        Ok(())
    }

    /// Takes every message that is left, each checked as any other get is.
    fn drain(&mut self) {
        while let Some(connection) = self.model.connections.first() {
            self.take(Step::LoseConnection(connection.session));
        }
        for index in 0..self.model.queues.len() {
            let Queue {
                name,
                deleted: false,
                ..
            } = self.model.queues[index].clone()
            else {
                continue;
            };
            self.take(Step::Connect);
            let session = self.model.connections.last().unwrap().session;
            let request = |verb| Step::Request(session, Box::new(verb));
            let destination = Some(v1::Destination {
                queue: name.clone(),
                ..Default::default()
            });
            self.take(request(Verb::Open(v1::Open {
                destination,
                input: v1::Input::Shared.into(),
                set: true,
                ..Default::default()
            })));
            let handle = self.model.handles.last().unwrap().id;
            self.take(request(Verb::Set(v1::Set {
                handle,
                attributes: attributes("GET=ENABLED"),
            })));
            for _ in 0..=self.model.queues[index].messages.len() {
                self.take(request(Verb::Get(v1::Get {
                    handle,
                    ..Default::default()
                })));
            }
            assert_eq!(current_depth(&self.rig, &name), 0);
        }
        assert_eq!(self.rig.store.message_count(), 0);
    }

    fn contents(&self) -> String {
        let messages = self.model.queues.iter().flat_map(|queue| {
            queue
                .messages
                .iter()
                .map(|one| format!("{} {one:?}\n", queue.name))
        });
        without_defaults(&messages.collect::<String>())
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n       {:?}", self.step, self.heard)
    }
}

/// Each session's events come in order. It looks for an order among sessions that the rules allow.
fn explain(model: &mut Model, mut heard: Heard) -> Verdict {
    heard.retain(|_, events| !events.is_empty());
    if heard.len() <= 1 {
        for (session, events) in heard {
            events
                .iter()
                .try_for_each(|event| model.event(session, event))?;
        }
        return model.check_at_rest();
    }
    let mut faults = BTreeSet::new();
    for session in heard.keys() {
        let (mut tried, mut rest) = (model.clone(), heard.clone());
        let event = rest.get_mut(session).unwrap().pop_front().unwrap();
        match tried
            .event(*session, &event)
            .and_then(|()| explain(&mut tried, rest))
        {
            Ok(()) => {
                *model = tried;
                return Ok(());
            }
            Err(fault) => faults.insert(fault),
        };
    }
    Err(Vec::from_iter(faults).join("\nor else "))
}

fn label(event: &Kind, request: Option<u64>) -> Option<String> {
    let named = |kind, error: &v1::Error| format!("{kind} {}", Reason::from_code(error.reason));
    Some(match event {
        Kind::Reply(v1::Reply {
            outcome: Some(Outcome::Error(error)),
            ..
        }) => named("error", error),
        Kind::Reply(v1::Reply {
            warning: Some(warning),
            ..
        }) => named("warning", warning),
        Kind::Reply(reply) if Some(reply.id) != request => "woken".into(),
        Kind::Reply(_) => return None,
        Kind::Delivery(_) => "delivery".into(),
        Kind::Idle(_) => "idle".into(),
        Kind::ConsumerEnded(_) => "consumer ended".into(),
    })
}

/// Uses up most places of the queue's first page, so that a short run crosses into the next.
fn approach_end_of_page(rig: &mut Rig, name: &str) {
    let handle = rig.open(name);
    for _ in 0..PAGE_SLOTS - 10 {
        rig.put(handle, non_persistent(""));
        rig.get(handle, v1::Get::default()).unwrap();
    }
    rig.input(Input::Closed {
        session: handle.session,
    });
    rig.heard.clear();
}

fn current_depth(rig: &Rig, name: &str) -> usize {
    let request = v1::ListObjectsRequest {
        r#type: ObjectType::Qlocal.into(),
        name: name.into(),
    };
    match rig.engine.list_objects(&request).unwrap()[0].attributes["CURDEPTH"].kind {
        Some(value::Kind::Number(depth)) => depth as usize,
        ref other => panic!("CURDEPTH is {other:?}"),
    }
}

fn definition(queue: &Queue) -> String {
    let options = [
        (queue.fifo, "MSGDLVSQ=FIFO"),
        (queue.unshareable, "SHARE=false"),
        (!queue.unshareable, "SHARE=true"),
        (queue.exclusive_by_default, "DEFSOPT=EXCL"),
        (!queue.exclusive_by_default, "DEFSOPT=SHARED"),
        (queue.attributes.persistent, "DEFPSIST=YES"),
        (queue.lifetime == Lifetime::Temporary, "DEFTYPE=TEMPDYN"),
        (queue.lifetime == Lifetime::Permanent, "DEFTYPE=PERMDYN"),
    ];
    let chosen: Vec<_> = options
        .into_iter()
        .filter_map(|(set, text)| set.then_some(text))
        .collect();
    format!(
        "MAXDEPTH={} MAXMSGL={} DEFPRTY={} {}",
        queue.max_depth,
        queue.max_length,
        queue.attributes.priority,
        chosen.join(" ")
    )
}
