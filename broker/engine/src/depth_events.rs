//! Events for a queue that runs high, runs low or is full. Each switches itself off, and its
//! opposite on.

use ferrymq_commit_stream::QueueId;
use ferrymq_proto::{Destination, Message, Property, Reason, Timestamp, v1::value::Kind};

use crate::{queue::Queue, state::State};

const EVENT_QUEUE: &str = "SYSTEM.ADMIN.PERFM.EVENT";

/// What a queue has seen since its last event.
#[derive(Default)]
pub struct DepthWatch {
    /// Events that happened, and have not yet been written.
    due: Vec<Reason>,
    since: Option<Timestamp>,
    highest: u64,
    puts: u64,
    gets: u64,
}

/// Each returns whether an event is now due.
impl Queue {
    pub fn note_deeper(&mut self) -> bool {
        let (depth, events) = (self.depth(), self.config.events);
        self.depth_watch.puts += 1;
        self.depth_watch.highest = self.depth_watch.highest.max(depth);
        self.note(
            Reason::Q_DEPTH_HIGH,
            events.high && depth * 100 >= self.config.max_depth * u64::from(events.high_percent),
        )
    }

    pub fn note_shallower(&mut self) -> bool {
        let events = self.config.events;
        self.depth_watch.gets += 1;
        self.note(
            Reason::Q_DEPTH_LOW,
            events.low
                && self.depth() * 100 <= self.config.max_depth * u64::from(events.low_percent),
        )
    }

    pub fn note_full(&mut self) -> bool {
        self.note(Reason::Q_FULL, self.config.events.full)
    }

    fn note(&mut self, event: Reason, happened: bool) -> bool {
        let new = happened && !self.depth_watch.due.contains(&event);
        if new {
            self.depth_watch.due.push(event);
        }
        new
    }
}

impl State {
    pub fn write_depth_events(&mut self, id: QueueId) {
        for event in std::mem::take(&mut self.queues[id].depth_watch.due) {
            let queue = &self.queues[id];
            // Events about the event queue could only make its trouble worse.
            if !self.definitions.queue_manager().performance_events
                || queue.deleted
                || queue.name.as_str() == EVENT_QUEUE
            {
                return;
            }
            let (off, on): (_, &[_]) = match event {
                Reason::Q_DEPTH_HIGH => ("QDPHIEV", &["QDPLOEV", "QDPMAXEV"]),
                Reason::Q_DEPTH_LOW => ("QDPLOEV", &["QDPHIEV", "QDPMAXEV"]),
                _ => ("QDPMAXEV", &["QDPLOEV"]),
            };
            let settings = on
                .iter()
                .map(|keyword| (*keyword, "ENABLED"))
                .chain([(off, "DISABLED")]);
            self.switch(
                id,
                settings.map(|(keyword, value)| (keyword, Kind::Text(value.to_owned()))),
            );
            let message = self.event_message(id, event);
            let queue = EVENT_QUEUE
                .parse()
                .expect("the event queue's name is valid");
            self.send_event(
                &Destination {
                    queue,
                    queue_manager: None,
                },
                message,
            );
        }
    }

    /// The body is PCF, as monitoring tools expect. Properties say the same for other readers.
    fn event_message(&mut self, id: QueueId, event: Reason) -> Message {
        let queue = &mut self.queues[id];
        let fresh = DepthWatch {
            since: Some(self.now.wall),
            highest: queue.depth(),
            ..DepthWatch::default()
        };
        let seen = std::mem::replace(&mut queue.depth_watch, fresh);
        let seconds = self
            .now
            .wall
            .since(seen.since.unwrap_or(self.started.wall))
            .as_secs();

        let names = [
            (pcf::QUEUE_MANAGER_NAME, self.identity.name.as_str()),
            (pcf::QUEUE_NAME, queue.name.as_str()),
        ];
        let counts = [
            (pcf::SECONDS, seconds),
            (pcf::HIGHEST_DEPTH, seen.highest),
            (pcf::PUTS, seen.puts),
            (pcf::GETS, seen.gets),
        ];
        let mut message = Message::new(pcf::performance_event(event, &names, &counts));
        let property = |name: &str, value| Property {
            name: name.to_owned(),
            value,
        };
        message.descriptor.format = "MQEVENT".to_owned();
        message.descriptor.persistent = None;
        message.descriptor.properties = vec![
            property("event.reason", (event.code() as i32).into()),
            property("event.queue", queue.name.as_str().into()),
        ];
        message
    }
}

mod pcf {
    use ferrymq_proto::Reason;

    pub const QUEUE_MANAGER_NAME: u32 = 2015;
    pub const QUEUE_NAME: u32 = 2002;
    pub const SECONDS: u32 = 35;
    pub const HIGHEST_DEPTH: u32 = 36;
    pub const PUTS: u32 = 37;
    pub const GETS: u32 = 38;

    const EVENT: u32 = 7;
    const PERFORMANCE_EVENT: u32 = 45;
    const WARNING: u32 = 1;
    const STRING: u32 = 4;
    const INTEGER: u32 = 3;
    const NAME_BYTES: u32 = 48;

    pub fn performance_event(
        reason: Reason,
        names: &[(u32, &str)],
        counts: &[(u32, u64)],
    ) -> Vec<u8> {
        let words = |words: &[u32]| {
            words
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect::<Vec<u8>>()
        };
        let (length, version, number, last, parameters) =
            (36, 1, 1, 1, (names.len() + counts.len()) as u32);
        let mut body = words(&[
            EVENT,
            length,
            version,
            PERFORMANCE_EVENT,
            number,
            last,
            WARNING,
            reason.code(),
            parameters,
        ]);
        for &(parameter, name) in names {
            body.extend(words(&[STRING, 20 + NAME_BYTES, parameter, 0, NAME_BYTES]));
            body.extend(format!("{name:<48}").bytes());
        }
        for &(parameter, count) in counts {
            body.extend(words(&[
                INTEGER,
                16,
                parameter,
                count.min(i32::MAX as u64) as u32,
            ]));
        }
        body
    }
}
