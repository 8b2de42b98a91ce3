//! Open, close, inquire and set.

use std::collections::VecDeque;

use ferrymq_proto::{
    Reason,
    v1::{self, Deletion, Input, event::Kind, reply::Outcome, value},
};

use super::{Handle, Lifetime, MAX_HANDLES, Model, Queue, Reasons, State, Verdict, same};

impl Model {
    /// What opening `TEMPORARY` or `PERMANENT` makes.
    pub fn template(model: &str) -> Option<Queue> {
        let lifetime = match model {
            "TEMPORARY" => Lifetime::Temporary,
            "PERMANENT" => Lifetime::Permanent,
            _ => return None,
        };
        Some(Queue {
            lifetime,
            max_depth: 8,
            max_length: 20,
            ..Queue::default()
        })
    }

    /// The queue, and whether the name is the alias.
    pub(super) fn resolve(&self, name: &str) -> Option<(usize, bool)> {
        if name == "ALIAS" {
            Some((0, true))
        } else {
            Some((self.queue_named(name)?, false))
        }
    }

    pub(super) fn open(&mut self, session: u64, open: &v1::Open, reply: &v1::Reply) -> Verdict {
        let name = &open.destination.as_ref().unwrap().queue;
        let moves_messages = open.input() != Input::Unspecified || open.browse || open.output;
        let held = self
            .handles
            .iter()
            .filter(|one| one.session == session)
            .count();
        let mut faults = Reasons::default();
        faults.when(
            !(moves_messages || open.inquire || open.set),
            Reason::OPTIONS_ERROR,
        );
        faults.when(held == MAX_HANDLES, Reason::HANDLE_NOT_AVAILABLE);

        let made = Self::template(name).map(|queue| Queue {
            name: open.dynamic_queue_name.clone(),
            ..queue
        });
        let found = self.resolve(name);
        if let Some(made) = &made {
            faults.when(made.name.contains(' '), Reason::DYNAMIC_Q_NAME_ERROR);
            faults.when(
                self.resolve(&made.name).is_some(),
                Reason::OBJECT_ALREADY_EXISTS,
            );
        }
        faults.when(
            made.is_none() && found.is_none(),
            Reason::UNKNOWN_OBJECT_NAME,
        );
        let (index, via_alias) = found.unwrap_or((self.queues.len(), false));
        let queue = made.as_ref().or(self.queues.get(index));
        let exclusive = queue.is_some_and(|queue| match open.input() {
            Input::Unspecified => false,
            Input::Exclusive => true,
            Input::Shared => queue.unshareable,
            Input::QueueDefault => queue.unshareable || queue.exclusive_by_default,
        });
        let conflicts = self
            .input_handles(index)
            .any(|other| other.exclusive || exclusive);
        faults.when(
            open.input() != Input::Unspecified && conflicts,
            Reason::OBJECT_IN_USE,
        );
        if faults.refuse(reply)? {
            return Ok(());
        }

        let Some(Outcome::Opened(opened)) = &reply.outcome else {
            return Err("the open returned no handle".into());
        };
        same("handle in use", self.handle(session, opened.handle), None)?;
        let created = made.is_some();
        self.queues.extend(made);
        if moves_messages {
            let queue = &self.queues[index];
            same(
                "resolved",
                opened.resolved.as_ref().map(|to| &to.queue),
                Some(&queue.name),
            )?;
            same(
                "longest message",
                opened.max_message_length as usize,
                queue.max_length,
            )?;
        }
        let (id, open) = (opened.handle, open.clone());
        self.handles.push(Handle {
            session,
            id,
            open,
            queue: index,
            via_alias,
            exclusive,
            created,
            ..Handle::default()
        });
        Ok(())
    }

    pub fn input_handles(&self, queue: usize) -> impl Iterator<Item = &Handle> {
        self.handles
            .iter()
            .filter(move |one| one.queue == queue && one.open.input() != Input::Unspecified)
    }

    pub(super) fn close(
        &mut self,
        session: u64,
        close: &v1::Close,
        reply: &v1::Reply,
        heard: &mut VecDeque<Kind>,
    ) -> Verdict {
        let Some(index) = self.handle(session, close.handle) else {
            return Reasons::only(Reason::HOBJ_ERROR).refuse(reply).map(drop);
        };
        let handle = &self.handles[index];
        let queue = &mut self.queues[handle.queue];
        let deletes = close.deletion() != Deletion::Unspecified;
        let mut faults = Reasons::default();
        if deletes && queue.lifetime == Lifetime::Permanent {
            let keeps_messages = close.deletion() == Deletion::IfEmpty && queue.depth() > 0;
            faults.when(queue.deleted, Reason::Q_DELETED);
            faults.when(
                keeps_messages || queue.uncommitted() > 0,
                Reason::Q_NOT_EMPTY,
            );
        } else {
            faults.when(
                deletes && !handle.created,
                Reason::OPTION_NOT_VALID_FOR_TYPE,
            );
        }
        if faults.refuse(reply)? {
            return Ok(());
        }
        if deletes {
            queue.delete();
        }
        let unfinished = [&handle.putting.now, &handle.getting.now]
            .into_iter()
            .flatten();
        let warnings = unfinished
            .filter(|one| one.logical_order)
            .map(|one| one.reason());
        Reasons(warnings.collect()).warn(reply)?;
        handle.check_gets_ended(Reason::HOBJ_ERROR, heard)?;
        self.drop_handle(index);
        Ok(())
    }

    pub(super) fn drop_handle(&mut self, index: usize) {
        let mut handle = self.handles.remove(index);
        let queue = &mut self.queues[handle.queue];
        handle.return_reserved(queue);
        queue.set_state(&handle.locked, State::Available);
        if handle.created && queue.lifetime == Lifetime::Temporary {
            queue.delete();
        }
    }

    pub(super) fn inquire(
        &mut self,
        session: u64,
        inquire: &v1::Inquire,
        reply: &v1::Reply,
    ) -> Verdict {
        let Some(index) = self.handle(session, inquire.handle) else {
            return Reasons::only(Reason::HOBJ_ERROR).refuse(reply).map(drop);
        };
        let handle = &self.handles[index];
        let queue = &self.queues[handle.queue];
        let asks = |keyword: &str| inquire.keywords.iter().any(|asked| asked == keyword);
        let (mut faults, mut warnings) = <(Reasons, Reasons)>::default();
        faults.when(!handle.open.inquire, Reason::NOT_OPEN_FOR_INQUIRE);
        faults.when(queue.deleted, Reason::Q_DELETED);
        faults.when(asks("COLOUR"), Reason::SELECTOR_ERROR);
        if faults.refuse(reply)? {
            return Ok(());
        }
        warnings.when(
            handle.via_alias && (asks("CURDEPTH") || asks("IPPROCS")),
            Reason::SELECTOR_NOT_FOR_TYPE,
        );
        warnings.warn(reply)?;

        let attributes = if handle.via_alias {
            self.alias
        } else {
            queue.attributes
        };
        let number = |number: usize| value::Kind::Number(number as i64);
        let switch =
            |inhibited| value::Kind::Text(if inhibited { "DISABLED" } else { "ENABLED" }.into());
        let value = |keyword: &String| {
            let kind = match keyword.as_str() {
                "GET" => switch(attributes.get_inhibited),
                "PUT" => switch(attributes.put_inhibited),
                "DEFPRTY" => number(attributes.priority as usize),
                _ if handle.via_alias => return None,
                "CURDEPTH" => number(queue.depth()),
                _ => number(self.input_handles(handle.queue).count()),
            };
            Some((keyword.clone(), v1::Value { kind: Some(kind) }))
        };
        let Some(Outcome::Inquired(object)) = &reply.outcome else {
            return Err("the inquiry returned no object".into());
        };
        same(
            "attributes",
            &object.attributes,
            &inquire.keywords.iter().filter_map(value).collect(),
        )
    }

    pub(super) fn set(&mut self, session: u64, set: &v1::Set, reply: &v1::Reply) -> Verdict {
        let Some(index) = self.handle(session, set.handle) else {
            return Reasons::only(Reason::HOBJ_ERROR).refuse(reply).map(drop);
        };
        let handle = &self.handles[index];
        let queue = &mut self.queues[handle.queue];
        let mut faults = Reasons::default();
        faults.when(!handle.open.set, Reason::NOT_OPEN_FOR_SET);
        faults.when(queue.deleted, Reason::Q_DELETED);
        faults.when(
            set.attributes.contains_key("MAXDEPTH"),
            Reason::SELECTOR_ERROR,
        );
        if faults.refuse(reply)? {
            return Ok(());
        }
        let attributes = if handle.via_alias {
            &mut self.alias
        } else {
            &mut queue.attributes
        };
        for (keyword, inhibited) in [
            ("GET", &mut attributes.get_inhibited),
            ("PUT", &mut attributes.put_inhibited),
        ] {
            if let Some(value) = set.attributes.get(keyword) {
                *inhibited = value.kind == Some(value::Kind::Text("DISABLED".into()));
            }
        }
        Ok(())
    }
}
