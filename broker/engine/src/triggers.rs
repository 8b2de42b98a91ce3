//! Triggering: when a queue's messages call for a program, and what stands in the way.

use std::time::Duration;

use ferrymq_commit_stream::QueueId;
use ferrymq_objects::{Config, LocalQueueConfig, ProcessConfig, TriggerType};
use ferrymq_proto::{
    Message, QueueName, Timestamp, TriggerMessage,
    v1::{self, ObjectType, value::Kind},
};

use crate::{Now, queue::Queue, state::State, timers::Timer};

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
const FAILURE_CHARS: usize = 300;

/// A queue's triggering since the queue manager started.
#[derive(Default)]
pub struct Trigger {
    fired: u64,
    last: Option<Now>,
    /// `usage.removed` when it last fired. If that has not moved, the program achieved nothing.
    removed_then: u64,
    /// Trigger messages whose programs no monitor has yet reported as ended.
    outstanding: u32,
    /// The wait before it fires again without progress.
    delay: Duration,
    retry_at: Option<Duration>,
    /// A DEPTH trigger switched itself off, and nobody has changed that since.
    disarmed: bool,
    /// Its program has ended, but the program's handle has not yet closed.
    owed: bool,
    last_failure: String,
    /// Why the initiation queue refused its last trigger message.
    refusal: Option<String>,
}

/// Why a queue cannot be triggered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Obstacle {
    Off,
    BeingServed,
    GetsDisabled,
    NoProcess,
    NoInitiationQueue,
    InitiationQueueInhibited,
    NoMonitor,
}

impl State {
    /// Call it just before the message is added.
    pub fn put_calls_for_trigger(&mut self, id: QueueId, message: &Message) -> bool {
        let queue = &self.queues[id];
        let config = &queue.config.trigger;
        if !config.enabled || queue.priority_of(message) < config.priority {
            return false;
        }
        let waiting = queue.pages.count_from_priority(config.priority);
        let quiet_for = self.now.uptime - queue.trigger.last.unwrap_or(self.started).uptime;
        let due = match config.kind {
            TriggerType::None => false,
            TriggerType::Every => true,
            TriggerType::First => {
                waiting == 0 || quiet_for >= self.definitions.queue_manager().trigger_interval
            }
            TriggerType::Depth => waiting + 1 >= config.depth,
        };
        let due = due && self.obstacle(queue, false).is_none();
        if due {
            self.queues[id].trigger.last = Some(self.now);
        }
        due
    }

    /// A put that was backed out still triggers, unless each message has a trigger of its own.
    pub fn trigger_after_backout(&mut self, id: QueueId) {
        if self
            .queues
            .get(id)
            .is_some_and(|queue| queue.config.trigger.kind != TriggerType::Every)
        {
            self.due_triggers.push(id);
        }
    }

    /// Returns whether any was due.
    pub fn fire_due_triggers(&mut self) -> bool {
        let due = std::mem::take(&mut self.due_triggers);
        due.iter().for_each(|id| self.fire(*id, false));
        !due.is_empty()
    }

    pub fn first_input_opened(&mut self, id: QueueId) {
        let name = self.queues[id].name.clone();
        for served in self.triggered_through(&name) {
            // Whatever an earlier monitor started will never be reported now.
            self.queues[served].trigger.outstanding = 0;
            self.fire_if_waiting(served, false);
        }
    }

    pub fn input_closed(&mut self, id: QueueId) {
        if self.queues[id].usage.input_handles == 0 {
            return self.last_input_closed(id);
        }
        // If it was one of several monitors, the programs that it started will never be reported.
        for served in self.triggered_through(&self.queues[id].name) {
            if std::mem::take(&mut self.queues[served].trigger.outstanding) > 0 {
                self.trigger_again(served);
            }
        }
    }

    /// An operator or a program has taken charge of its attributes.
    pub fn queue_changed_by_hand(&mut self, name: &str) {
        if let Some(id) = self.definitions.local_queue(name) {
            self.queues[id].trigger.disarmed = false;
        }
    }

    fn last_input_closed(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        let owed = std::mem::take(&mut queue.trigger.owed);
        if owed || (queue.config.trigger.enabled && queue.config.trigger.kind != TriggerType::Every)
        {
            self.trigger_again(id);
        }
    }

    /// A monitor reports that the program started for `name` has ended.
    pub fn triggered_program_ended(
        &mut self,
        initiation_queue: QueueId,
        name: &str,
        failure: &str,
    ) {
        let monitored = Some(self.queues[initiation_queue].name.clone());
        let Some(id) = self.definitions.local_queue(name) else {
            return;
        };
        let queue = &mut self.queues[id];
        if queue.config.trigger.initiation_queue != monitored {
            return;
        }
        let trigger = &mut queue.trigger;
        trigger.outstanding = trigger.outstanding.saturating_sub(1);
        trigger.last_failure = failure
            .chars()
            .filter(|c| !c.is_control())
            .take(FAILURE_CHARS)
            .collect();
        trigger.owed = trigger.outstanding == 0 && queue.usage.input_handles > 0;
        if trigger.outstanding == 0 && !trigger.owed {
            self.trigger_again(id);
        }
    }

    pub fn retry_trigger(&mut self, id: QueueId) {
        if self
            .queues
            .get_mut(id)
            .and_then(|queue| queue.trigger.retry_at.take())
            .is_some()
        {
            self.fire_if_waiting(id, true);
        }
    }

    pub fn queue_reconfigured(&mut self, id: QueueId, old: &LocalQueueConfig) {
        let queue = &self.queues[id];
        let (new, name) = (&queue.config, queue.name.clone());
        let retuned = ferrymq_objects::TriggerConfig {
            data: old.trigger.data.clone(),
            ..new.trigger.clone()
        } != old.trigger;
        let (gets_allowed, puts_allowed) = (
            new.get_enabled && !old.get_enabled,
            new.put.put_enabled && !old.put.put_enabled,
        );

        if retuned || gets_allowed {
            self.fire_if_waiting(id, false);
        }
        if puts_allowed || gets_allowed {
            self.triggered_through(&name)
                .into_iter()
                .for_each(|served| self.fire_if_waiting(served, false));
        }
    }

    /// Messages may have been waiting for it.
    pub fn process_defined(&mut self, name: &str) {
        let naming = self
            .queues
            .iter()
            .filter(|queue| queue.config.trigger.process.as_deref() == Some(name));
        let naming: Vec<_> = naming.map(|queue| queue.id).collect();
        naming
            .into_iter()
            .for_each(|id| self.fire_if_waiting(id, false));
    }

    pub fn trigger_status(&self, queue: &Queue) -> Option<v1::TriggerStatus> {
        let (config, trigger) = (&queue.config.trigger, &queue.trigger);
        if !config.enabled && config.initiation_queue.is_none() {
            return None;
        }
        let obstacle = self.obstacle(queue, false);
        let explanation = match (obstacle, trigger.retry_at) {
            _ if queue.config.transmission => {
                "its sender channel starts without a trigger".to_owned()
            }
            (_, Some(at)) if self.obstacle(queue, true).is_none() => {
                let wait = at.saturating_sub(self.now.uptime).as_secs_f64().ceil();
                let cause = trigger
                    .refusal
                    .as_deref()
                    .unwrap_or("its program left messages and took none");
                format!("{cause}, so the next trigger is in {wait} s")
            }
            (Some(obstacle), _) => obstacle.explain(queue),
            (None, _) if queue.has_trigger_backlog() => {
                "it was triggered, and no program has opened it since".to_owned()
            }
            (None, _) => {
                let (needed, priority) = (queue.trigger_threshold(), config.priority);
                let waiting = queue.pages.count_from_priority(priority);
                format!(
                    "it has {waiting} of the {needed} that it needs with priority {priority} or more"
                )
            }
        };
        let hindered = obstacle.is_some_and(|obstacle| obstacle != Obstacle::BeingServed)
            || trigger.retry_at.is_some();
        Some(v1::TriggerStatus {
            explanation,
            blocked: hindered && queue.has_trigger_backlog() && !queue.config.transmission,
            fired: trigger.fired,
            last_time_us: trigger.last.map(|last| last.wall).map(Timestamp::as_micros),
            last_failure: trigger.last_failure.clone(),
        })
    }

    /// After a program has left: at once if it made progress, and otherwise with back-off.
    fn trigger_again(&mut self, id: QueueId) {
        let queue = &mut self.queues[id];
        let backlog = queue.has_trigger_backlog();
        let trigger = &mut queue.trigger;
        if !backlog || queue.usage.removed != trigger.removed_then || trigger.fired == 0 {
            trigger.delay = Duration::ZERO;
        }
        if backlog {
            self.back_off(id);
        }
    }

    fn back_off(&mut self, id: QueueId) {
        let trigger = &mut self.queues[id].trigger;
        if trigger.retry_at.is_some() {
            return;
        }
        let delay = trigger.delay;
        trigger.delay = (delay * 2).clamp(FIRST_DELAY, LONGEST_DELAY);
        if delay.is_zero() {
            return self.fire(id, true);
        }
        self.timers.set(
            *trigger.retry_at.insert(self.now.uptime + delay),
            Timer::Trigger(id),
        );
    }

    fn fire_if_waiting(&mut self, id: QueueId, again: bool) {
        if self.queues[id].has_trigger_backlog() {
            self.fire(id, again);
        }
    }

    /// With `again`, it fires though a DEPTH trigger has switched itself off.
    fn fire(&mut self, id: QueueId, again: bool) {
        let Some(queue) = self.queues.get(id).filter(|queue| !queue.deleted) else {
            return;
        };
        let config = &queue.config.trigger;
        let (None, Some(initiation_queue)) =
            (self.obstacle(queue, again), config.initiation_queue.clone())
        else {
            return;
        };
        let mut content = TriggerMessage::default();
        (content.queue, content.trigger_data) = (queue.name.to_string(), config.data.clone());
        if let Some((name, process)) = config.process.clone().zip(self.process_of(queue)) {
            (content.process, content.application_type) = (name, process.application_type);
            (content.application_id, content.environment) =
                (process.application_id, process.environment);
            content.user_data = process.user_data;
        }
        let mut message = Message::new(content.encode());
        message.descriptor.format = TriggerMessage::FORMAT.to_owned();
        message.descriptor.persistent = Some(false);
        let disarms = config.kind == TriggerType::Depth;
        if let Err(refusal) = self.send_notice(&initiation_queue.into(), &mut message) {
            let trigger = &mut self.queues[id].trigger;
            trigger.refusal = Some(refusal.cause().to_owned());
            trigger.delay = trigger.delay.max(FIRST_DELAY);
            return self.back_off(id);
        }
        if disarms {
            self.switch(id, [("TRIGGER", Kind::Flag(false))]);
        }

        let queue = &mut self.queues[id];
        let trigger = &mut queue.trigger;
        trigger.fired += 1;
        trigger.refusal = None;
        trigger.outstanding = trigger.outstanding.saturating_add(1);
        (trigger.last, trigger.removed_then, trigger.disarmed) =
            (Some(self.now), queue.usage.removed, disarms);
        if let Some(at) = trigger.retry_at.take() {
            self.timers.cancel(at, Timer::Trigger(id));
        }
    }

    fn obstacle(&self, queue: &Queue, again: bool) -> Option<Obstacle> {
        let config = &queue.config.trigger;
        if !(config.enabled || (again && queue.trigger.disarmed))
            || config.kind == TriggerType::None
        {
            return Some(Obstacle::Off);
        }
        if config.kind != TriggerType::Every && queue.usage.input_handles > 0 {
            return Some(Obstacle::BeingServed);
        }
        if !queue.config.get_enabled {
            return Some(Obstacle::GetsDisabled);
        }
        if self.process_of(queue).is_none()
            && !(queue.config.transmission && config.process.is_none())
        {
            return Some(Obstacle::NoProcess);
        }
        let initiation = config
            .initiation_queue
            .as_ref()
            .and_then(|name| self.definitions.local_queue(name.as_str()));
        match initiation
            .map(|id| &self.queues[id])
            .filter(|initiation| !initiation.config.transmission)
        {
            None => Some(Obstacle::NoInitiationQueue),
            Some(initiation)
                if !(initiation.config.get_enabled && initiation.config.put.put_enabled) =>
            {
                Some(Obstacle::InitiationQueueInhibited)
            }
            Some(initiation) => {
                (initiation.usage.input_handles == 0).then_some(Obstacle::NoMonitor)
            }
        }
    }

    fn process_of(&self, queue: &Queue) -> Option<ProcessConfig> {
        let name = queue.config.trigger.process.as_ref()?;
        match self
            .definitions
            .catalog()
            .find(ObjectType::Process, name)
            .ok()?
            .config()
        {
            Config::Process(process) => Some(process),
            _ => None,
        }
    }

    fn triggered_through(&self, initiation_queue: &QueueName) -> Vec<QueueId> {
        self.definitions
            .triggered_through(initiation_queue)
            .collect()
    }
}

impl Queue {
    fn trigger_threshold(&self) -> u64 {
        if self.config.trigger.kind == TriggerType::Depth {
            self.config.trigger.depth
        } else {
            1
        }
    }

    fn has_trigger_backlog(&self) -> bool {
        self.pages.count_from_priority(self.config.trigger.priority) >= self.trigger_threshold()
    }
}

impl Obstacle {
    fn explain(self, queue: &Queue) -> String {
        let config = &queue.config.trigger;
        let initiation = config
            .initiation_queue
            .as_ref()
            .map_or("", QueueName::as_str);
        match self {
            Self::Off if queue.trigger.disarmed => {
                "its DEPTH trigger fired and set NOTRIGGER; its program must set TRIGGER again"
                    .to_owned()
            }
            Self::Off => "it has NOTRIGGER or TRIGTYPE(NONE)".to_owned(),
            Self::BeingServed => "a program has it open for input".to_owned(),
            Self::GetsDisabled => "it has GET(DISABLED)".to_owned(),
            Self::NoProcess => match &config.process {
                Some(process) => format!("its process {process} is not defined"),
                None => "it names no PROCESS".to_owned(),
            },
            Self::NoInitiationQueue if initiation.is_empty() => "it names no INITQ".to_owned(),
            Self::NoInitiationQueue => {
                format!("its INITQ {initiation} is not a local queue with USAGE(NORMAL)")
            }
            Self::InitiationQueueInhibited => {
                format!("its INITQ {initiation} has PUT(DISABLED) or GET(DISABLED)")
            }
            Self::NoMonitor => format!(
                "no trigger monitor has its INITQ {initiation} open; run `ferry trigger-monitor`"
            ),
        }
    }
}
