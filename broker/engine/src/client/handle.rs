//! An open queue, distribution list or other object.

use ferrymq_objects::Dynamic;
use ferrymq_proto::{
    Error, Reason,
    v1::{self, Deletion, ObjectType},
};

use ferrymq_security::Rights;

use super::{
    Answer, Client, Connection, binding::Binding, context::AllowedContext, progress::Progress,
    reader::Reader,
};
use crate::{
    queue::{Queue, get_inhibited},
    state::State,
};

pub struct Handle {
    /// What was named at the open, or for a model the queue that it made.
    pub object: (ObjectType, String),
    pub target: Target,
    pub access: Access,
    /// It made the dynamic queue that it has open.
    pub created: bool,
    pub putting: Progress,
    /// Only if it is open for input or browsing.
    pub reader: Option<Reader>,
}

pub enum Target {
    Queue(Binding),
    /// A destination that did not open keeps its slot.
    List(Vec<Result<Binding, Error>>),
    /// Open only to inquire or set, so its name need lead nowhere.
    Definition,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub input: bool,
    pub exclusive: bool,
    pub browse: bool,
    pub output: bool,
    pub inquire: bool,
    pub set: bool,
    pub context: AllowedContext,
}

impl Connection {
    pub(super) fn close(&mut self, state: &mut State, close: &v1::Close) -> Result<Answer, Error> {
        let id = close.handle;
        let deletion = Deletion::try_from(close.deletion)
            .map_err(|_| Error::new(Reason::OPTIONS_ERROR, "the close option is not known"))?;
        let before = state.queues.journal.pending_changes();
        if deletion != Deletion::Unspecified {
            let handle = self.handles.get(&id).ok_or_else(|| not_open(id))?;
            if !handle.created {
                state.demand(
                    &self.client.principal,
                    Rights::DLT,
                    ObjectType::Queue,
                    &handle.object.1,
                )?;
            }
            handle.delete_queue(state, deletion)?;
        }
        let handle = self.handles.remove(&id).ok_or_else(|| not_open(id))?;
        let getting = handle
            .reader
            .as_ref()
            .and_then(|reader| reader.getting.warning_at_close());
        let warning = handle.putting.warning_at_close().or(getting);
        handle.close(state, &mut self.client, &not_open(id));
        self.unthrottle(state);
        Ok(Answer::done(state.queues.journal.position_if_changed(before)).warned(warning))
    }

    pub(super) fn open_handle(&mut self, id: u32) -> Result<(&mut Handle, &mut Client), Error> {
        Ok((
            self.handles.get_mut(&id).ok_or_else(|| not_open(id))?,
            &mut self.client,
        ))
    }

    /// A handle from which messages can be browsed, or else removed, right now.
    pub(super) fn open_reader(
        &mut self,
        state: &State,
        id: u32,
        browse: bool,
        remove: bool,
    ) -> Result<(&mut Reader, &mut Client), Error> {
        let (handle, client) = self.open_handle(id)?;
        handle.check_access(
            handle.access.browse || !browse,
            Reason::NOT_OPEN_FOR_BROWSE,
            "browsing",
        )?;
        handle.check_access(
            handle.access.input || !remove,
            Reason::NOT_OPEN_FOR_INPUT,
            "input",
        )?;
        handle.check_readable(state)?;
        Ok((
            handle
                .reader
                .as_mut()
                .expect("a handle open for reading has a reader"),
            client,
        ))
    }
}

impl Handle {
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        let (one, list) = match &self.target {
            Target::Queue(binding) => (Some(binding), &[][..]),
            Target::List(list) => (None, list.as_slice()),
            Target::Definition => (None, &[][..]),
        };
        one.into_iter().chain(list.iter().flatten())
    }

    /// What it counts towards MAXHANDS.
    pub fn weight(&self) -> usize {
        if let Target::List(list) = &self.target {
            list.len()
        } else {
            1
        }
    }

    pub fn check_access(&self, granted: bool, reason: Reason, what: &str) -> Result<(), Error> {
        if granted {
            return Ok(());
        }
        let name = &self.object.1;
        Err(Error::new(reason, format!("{name} was not opened for {what}")).with_object(name))
    }

    pub fn check_readable(&mut self, state: &State) -> Result<(), Error> {
        let Target::Queue(binding) = &mut self.target else {
            return Ok(());
        };
        binding.refresh(state)?;
        binding
            .route
            .get_inhibited_by
            .as_ref()
            .map_or(Ok(()), |alias| Err(get_inhibited(alias)))?;
        state.queues[binding.route.queue].check_get_enabled()
    }

    pub fn committed(&mut self) {
        self.putting.commit();
        self.reader
            .iter_mut()
            .for_each(|reader| reader.getting.commit());
    }

    pub(super) fn backed_out(&mut self, state: &mut State, client: &mut Client) {
        self.putting.back_out();
        if let Some(reader) = &mut self.reader {
            reader.return_reserved(state, client);
            reader.getting.back_out();
            if !reader.gets.is_empty() {
                // What they must take next may have changed.
                state.queues.stir(reader.queue);
            }
        }
    }

    /// Its waiting gets fail with `cause`.
    pub(super) fn close(mut self, state: &mut State, client: &mut Client, cause: &Error) {
        if let Some(reader) = self.reader.take() {
            reader.close(state, client, cause);
        }
        for id in self.bindings().map(|binding| binding.route.queue) {
            let queue = &mut state.queues[id];
            self.access.count(queue, -1);
            if self.created && queue.config.dynamic == Some(Dynamic::Temporary) {
                state.delete_dynamic_queue(id);
            } else if self.access.input {
                state.input_closed(id);
            }
            state.queues.stir(id);
        }
    }

    fn delete_queue(&self, state: &mut State, deletion: Deletion) -> Result<(), Error> {
        let name = &self.object.1;
        let direct = self
            .bindings()
            .next()
            .filter(|_| self.object.0 == ObjectType::Qlocal);
        let queue = direct.map(|binding| &state.queues[binding.route.queue]);
        match queue.and_then(|queue| Some((queue, queue.config.dynamic?))) {
            Some((queue, Dynamic::Permanent)) => {
                queue.check_not_deleted()?;
                queue.check_nothing_in_doubt()?;
                check_deletable(queue, deletion)?;
                state.delete_dynamic_queue(queue.id);
                Ok(())
            }
            Some((_, Dynamic::Temporary)) if self.created => Ok(()),
            _ => Err(Error::new(Reason::OPTION_NOT_VALID_FOR_TYPE, format!("this close cannot delete {name}"))
                .with_object(name)
                .with_remedy("Only a permanent dynamic queue, or a temporary one by the handle that made it, is deleted so.")),
        }
    }
}

impl Access {
    /// `change` is 1 at the open and -1 at the close.
    pub fn count(self, queue: &mut Queue, change: i32) {
        let usage = &mut queue.usage;
        usage.handles = usage.handles.strict_add_signed(change);
        usage.input_handles = usage
            .input_handles
            .strict_add_signed(change * i32::from(self.input));
        usage.output_handles = usage
            .output_handles
            .strict_add_signed(change * i32::from(self.output));
        if self.exclusive {
            usage.exclusive = change > 0;
        }
    }
}

pub(super) fn not_open(id: u32) -> Error {
    Error::new(Reason::HOBJ_ERROR, format!("handle {id} is not open"))
}

fn check_deletable(queue: &Queue, deletion: Deletion) -> Result<(), Error> {
    let fault = match queue.depth() {
        _ if queue.has_uncommitted_work() => "has uncommitted work".to_owned(),
        depth @ 1.. if deletion == Deletion::IfEmpty => format!("holds {depth} messages"),
        _ => return Ok(()),
    };
    Err(
        Error::new(Reason::Q_NOT_EMPTY, format!("queue {} {fault}", queue.name))
            .with_object(&queue.name),
    )
}
