//! Consumers, their credit and what they have reserved.

use ferrymq_proto::{
    Reason,
    v1::{self, Assembly, Input, event::Kind},
};

use super::{
    Consumer, Handle, MAX_UNCOMMITTED, Model, Queue, Reasons, Reservation, State, Unfinished,
    Verdict,
    choosing::{Chosen, View, order_faults},
    same,
};

#[derive(Debug)]
pub(super) enum Push {
    Delivery(Box<Chosen>),
    Idle,
    End(Reasons),
}

impl Model {
    pub(super) fn consume(
        &mut self,
        session: u64,
        consume: &v1::Consume,
        reply: &v1::Reply,
    ) -> Verdict {
        let Some(index) = self.handle(session, consume.handle) else {
            return Reasons::only(Reason::HOBJ_ERROR).refuse(reply).map(drop);
        };
        let handle = &self.handles[index];
        let mut faults = self.read_faults(handle);
        faults.when(
            consume.browse && !handle.open.browse,
            Reason::NOT_OPEN_FOR_BROWSE,
        );
        faults.when(
            !consume.browse && handle.open.input() == Input::Unspecified,
            Reason::NOT_OPEN_FOR_INPUT,
        );
        faults.when(handle.consumer.is_some(), Reason::OPTIONS_ERROR);
        order_faults(
            &consume.selection.clone().unwrap_or_default(),
            None,
            &mut faults,
        );
        if !faults.refuse(reply)? {
            self.handles[index].consumer = Some(Consumer {
                consume: consume.clone(),
                ..Consumer::default()
            });
        }
        Ok(())
    }

    pub(super) fn credit(&mut self, session: u64, credit: &v1::Credit) {
        let index = self.handle(session, credit.handle);
        if let Some(consumer) = index.and_then(|index| self.handles[index].consumer.as_mut()) {
            consumer.messages += u64::from(credit.messages);
            consumer.bytes += credit.bytes as i64;
        }
    }

    pub(super) fn due_push(&self, handle: &Handle) -> Option<Push> {
        let consumer = handle.consumer.as_ref().filter(|one| !one.ended)?;
        let faults = self.read_faults(handle);
        if faults.any() {
            return Some(Push::End(faults));
        }
        let siblings = self
            .handles
            .iter()
            .filter(|one| one.session == handle.session);
        let reserved: usize = siblings
            .flat_map(|one| &one.consumer)
            .map(|one| one.reserved.len())
            .sum();
        let browses = consumer.consume.browse;
        if consumer.messages == 0
            || consumer.bytes <= 0
            || (!browses && reserved >= MAX_UNCOMMITTED)
        {
            return None;
        }
        let (unfinished, passed) = match browses {
            true => (handle.cursor.unfinished.as_ref(), handle.cursor.passed),
            false => (handle.getting.now.as_ref(), None),
        };
        let selection = consumer.consume.selection.clone().unwrap_or_default();
        if selection.logical_order
            && selection.assembly() == Assembly::Joined
            && unfinished.is_some_and(Unfinished::within_message)
        {
            return Some(Push::End(Reasons::only(Reason::INCOMPLETE_MSG)));
        }
        let view = View {
            queue: &self.queues[handle.queue],
            now_ms: self.now_ms,
            own_puts: None,
            own_lock: &[],
        };
        let chosen = view.next(&selection, unfinished, passed, false);
        chosen
            .map(|chosen| Push::Delivery(Box::new(chosen)))
            .or((!consumer.told_idle).then_some(Push::Idle))
    }

    pub(super) fn push(&mut self, session: u64, handle: u32, event: &Kind) -> Verdict {
        let index = self
            .handle(session, handle)
            .ok_or("the handle is not open")?;
        let due = self
            .due_push(&self.handles[index])
            .ok_or("the consumer is owed nothing")?;
        let handle = &mut self.handles[index];
        let consumer = handle.consumer.as_mut().unwrap();
        consumer.told_idle = matches!(due, Push::Idle);
        let (chosen, delivery) = match (due, event) {
            (Push::Delivery(chosen), Kind::Delivery(delivery)) => (chosen, delivery),
            (Push::Idle, Kind::Idle(_)) => return Ok(()),
            (Push::End(faults), Kind::ConsumerEnded(ended)) => {
                consumer.ended = true;
                return faults.explain("end", ended.error.as_ref());
            }
            (due, _) => return Err(format!("the consumer is owed {due:?}")),
        };
        let (selection, length) = (
            consumer.consume.selection.clone().unwrap_or_default(),
            chosen.body.len(),
        );
        consumer.last_tag += 1;
        consumer.messages -= 1;
        consumer.bytes -= length as i64;
        same("the tag", delivery.tag, consumer.last_tag)?;
        same(
            "the message",
            &delivery.message,
            &Some(chosen.message(length).into()),
        )?;
        Reasons(chosen.warning.into_iter().collect())
            .explain("warning", delivery.warning.as_deref())?;
        if consumer.consume.browse {
            handle.cursor.move_to(&chosen, selection.logical_order);
        } else {
            let next = Unfinished::after(&chosen.descriptor, length, selection.logical_order, true);
            let stood = std::mem::replace(&mut handle.getting.now, next);
            consumer.reserved.push(Reservation {
                tag: delivery.tag,
                ranks: chosen.ranks.clone(),
                stood,
            });
            self.queues[handle.queue].set_state(&chosen.ranks, State::Reserved);
        }
        self.note(&selection, &chosen);
        Ok(())
    }

    pub(super) fn consumed_faults(&self, session: u64, consumed: &[v1::Consumed]) -> Reasons {
        let fault = |named: &v1::Consumed| {
            let Some(index) = self.handle(session, named.handle) else {
                return Some(Reason::HOBJ_ERROR);
            };
            let last_tag = self.handles[index]
                .consumer
                .as_ref()
                .map_or(0, |one| one.last_tag);
            (named.through_tag > last_tag).then_some(Reason::OPTIONS_ERROR)
        };
        Reasons(consumed.iter().filter_map(fault).collect())
    }

    /// The named deliveries become gets in the unit of work.
    pub(super) fn take_consumed(&mut self, session: u64, consumed: &[v1::Consumed]) {
        for named in consumed {
            let index = self.handle(session, named.handle).unwrap();
            let handle = &mut self.handles[index];
            let all = handle.consumer.iter_mut().map(|one| &mut one.reserved);
            for taken in
                all.flat_map(|reserved| reserved.extract_if(.., |one| one.tag <= named.through_tag))
            {
                handle.getting.before_unit.get_or_insert(taken.stood);
                self.queues[handle.queue].set_state(&taken.ranks, State::GotBy(session));
                self.reached.push("consumed");
            }
        }
    }
}

impl Handle {
    pub(super) fn return_reserved(&mut self, queue: &mut Queue) {
        let Some(consumer) = &mut self.consumer else {
            return;
        };
        consumer.told_idle = false;
        while let Some(reservation) = consumer.reserved.pop() {
            queue.set_state(&reservation.ranks, State::Available);
            self.getting.now = reservation.stood;
        }
    }
}
