//! Opening queues, models, distribution lists and other objects.

use ferrymq_proto::{
    Destination, Error, Reason, Transit,
    v1::{self, ObjectType},
};

use ferrymq_security::{Principal, Rights};

use super::{
    Answer, Client, Connection, Outcome,
    answer::sum_up,
    binding::Binding,
    context::AllowedContext,
    handle::{Access, Handle, Target},
    progress::Progress,
    reader::Reader,
};
use crate::{definitions::QueueDefinition, state::State};

impl Connection {
    pub(super) fn open(&mut self, state: &mut State, open: &v1::Open) -> Result<Answer, Error> {
        let limit = state.definitions.queue_manager().max_handles;
        let wanted = self.handles.values().map(Handle::weight).sum::<usize>()
            + open.distribution_list.len().max(1);
        let id = self
            .last_handle
            .checked_add(1)
            .filter(|_| wanted <= limit as usize)
            .ok_or_else(|| {
                let cause = format!("the connection has no handle left, with MAXHANDS({limit})");
                Error::new(Reason::HANDLE_NOT_AVAILABLE, cause)
            })?;
        let before = state.queues.journal.pending_changes();
        let (mut handle, warning) = Handle::open(state, &mut self.client, open)?;

        let mut opened = v1::Opened {
            handle: id,
            ..Default::default()
        };
        let own_limit = self.client.max_message_length(state);
        let limits = handle
            .bindings()
            .map(|binding| state.queues[binding.route.queue].config.max_message_length);
        opened.max_message_length = limits.fold(own_limit, u32::min);
        if let Target::Queue(Binding { route, .. }) = &handle.target {
            let queue = &state.queues[route.queue];
            opened.resolved = handle.resolved(state).as_ref().map(Destination::to_wire);
            (opened.local_queue, opened.created) = (queue.name.to_string(), handle.created);
            opened.backout_threshold = queue.config.backout_threshold;
            opened.backout_queue = queue
                .config
                .backout_queue
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default();
            if handle.access.input || handle.access.browse {
                handle.reader = Some(Reader::new(id, route.queue, open.save_context));
            }
            if handle.access.input && queue.usage.input_handles == 1 {
                state.first_input_opened(route.queue);
            }
        }
        self.last_handle = id;
        self.handles.insert(id, handle);
        Ok(Answer {
            outcome: Outcome::Opened(opened),
            warning,
            after: state.queues.journal.position_if_changed(before),
        })
    }
}

impl Handle {
    /// It has no reader yet. It must be closed, as it counts among its queues' handles.
    pub(super) fn open(
        state: &mut State,
        client: &mut Client,
        open: &v1::Open,
    ) -> Result<(Self, Option<Error>), Error> {
        let mut handle = Self {
            object: (ObjectType::Unspecified, "the distribution list".to_owned()),
            target: Target::Definition,
            access: Access::asked(open)?,
            created: false,
            putting: Progress::default(),
            reader: None,
        };
        let mut warning = None;
        if open.distribution_list.is_empty() {
            handle
                .find_object(state, &client.principal, open)
                .inspect_err(|_| {
                    let made = state.definitions.local_queue(&handle.object.1);
                    if let Some(id) = made.filter(|_| handle.created) {
                        state.delete_dynamic_queue(id);
                    }
                })?;
        } else {
            warning = handle.find_list(state, client, open)?;
        }
        handle.bindings().for_each(|binding| {
            handle
                .access
                .count(&mut state.queues[binding.route.queue], 1)
        });
        Ok((handle, warning))
    }

    fn find_list(
        &mut self,
        state: &mut State,
        client: &mut Client,
        open: &v1::Open,
    ) -> Result<Option<Error>, Error> {
        let (names, bind) = (&open.distribution_list, bind_asked(open)?);
        let Access {
            input,
            browse,
            inquire,
            set,
            ..
        } = self.access;
        if input || browse || inquire || set {
            return Err(Error::new(
                Reason::OPTIONS_ERROR,
                "a distribution list opens only for output",
            ));
        }
        if names.len() > Transit::MAX_TARGETS {
            let cause = format!(
                "a distribution list holds at most {} destinations",
                Transit::MAX_TARGETS
            );
            return Err(Error::new(Reason::OPTIONS_ERROR, cause).with_remedy("Use several lists."));
        }
        let list: Vec<_> = names
            .iter()
            .map(|name| {
                let name = Destination::from_wire(name)?;
                state.check_open(&client.principal, &name, self.access.rights())?;
                Binding::resolve(state, name, Some(bind))
            })
            .collect();
        client.destinations.extend(list.iter().map(|slot| {
            v1::DestinationResult {
                error: slot.as_ref().err().map(Error::to_wire),
                remote: slot
                    .as_ref()
                    .is_ok_and(|binding| binding.route.remote.is_some()),
                ..Default::default()
            }
        }));
        self.target = Target::List(list);
        sum_up(&client.destinations)
    }

    fn find_object(
        &mut self,
        state: &mut State,
        principal: &Principal,
        open: &v1::Open,
    ) -> Result<(), Error> {
        let named = open.destination.clone().unwrap_or_default();
        let access = self.access;
        let moves_messages = access.input || access.browse || access.output;
        match ObjectType::try_from(open.object_type) {
            Ok(ObjectType::Unspecified | ObjectType::Queue) => {}
            Ok(other @ (ObjectType::Namelist | ObjectType::Process | ObjectType::Qmgr)) => {
                if moves_messages || access.set {
                    return Err(Error::new(
                        Reason::OPTION_NOT_VALID_FOR_TYPE,
                        "only a queue opens for more than inquiry",
                    ));
                }
                state.demand(principal, Rights::INQ, other, &named.queue)?;
                self.object = (
                    other,
                    state
                        .definitions
                        .catalog()
                        .find(other, &named.queue)?
                        .name()
                        .to_owned(),
                );
                return Ok(());
            }
            _ => {
                return Err(Error::new(
                    Reason::OBJECT_TYPE_ERROR,
                    "an application cannot open this type of object",
                ));
            }
        }

        let mut name = Destination::from_wire(&named)?;
        state.check_open(principal, &name, access.rights())?;
        let is_here = name
            .queue_manager
            .as_ref()
            .is_none_or(|other| *other == state.identity.name);
        if is_here
            && matches!(
                state.definitions.queue(name.queue.as_str()),
                Some((_, QueueDefinition::Model))
            )
        {
            name = state
                .create_dynamic_queue(&name.queue, &open.dynamic_queue_name)?
                .into();
            self.created = true;
        }
        let defined = state
            .definitions
            .catalog()
            .find(ObjectType::Queue, name.queue.as_str())
            .ok()
            .filter(|_| is_here);
        self.object = defined.map_or_else(
            || (ObjectType::Unspecified, name.to_string()),
            |found| (found.object_type(), found.name().to_owned()),
        );
        if let Some(id) = state
            .definitions
            .local_queue(&self.object.1)
            .filter(|_| self.created)
        {
            state.note_maker(principal, id)?;
        }
        if !moves_messages && matches!(self.object.0, ObjectType::Qalias | ObjectType::Qremote) {
            return Ok(());
        }
        let needs_local = access.input
            || access.browse
            || !access.output
            || (self.object.0 == ObjectType::Qlocal && (access.inquire || access.set));
        let bind = Some(bind_asked(open)?).filter(|_| !needs_local);
        let binding = Binding::resolve(state, name, bind)?;
        if self.object.0 == ObjectType::Unspecified && (access.inquire || access.set) {
            let cause = format!("{} has no definition here to inquire or set", binding.name);
            return Err(
                Error::new(Reason::OPTION_NOT_VALID_FOR_TYPE, cause).with_object(&binding.name)
            );
        }
        self.access = access.granted_on(state, &binding, open.input())?;
        self.target = Target::Queue(binding);
        Ok(())
    }
}

fn bind_asked(open: &v1::Open) -> Result<v1::Bind, Error> {
    v1::Bind::try_from(open.bind)
        .map_err(|_| Error::new(Reason::OPTIONS_ERROR, "the bind option is not known"))
}

impl Access {
    fn asked(open: &v1::Open) -> Result<Self, Error> {
        let mode = v1::Input::try_from(open.input)
            .map_err(|_| Error::new(Reason::OPTIONS_ERROR, "the input option is not known"))?;
        let input = mode != v1::Input::Unspecified;
        let v1::Open {
            browse,
            output,
            inquire,
            set,
            ..
        } = *open;
        if !(input || browse || output || inquire || set) {
            return Err(
                Error::new(Reason::OPTIONS_ERROR, "the open asks for no access")
                    .with_remedy("Ask for input, browse, output, inquire or set."),
            );
        }
        if (open.save_context && !input) || (!open.allow_context.is_empty() && !output) {
            return Err(Error::new(
                Reason::OPTIONS_ERROR,
                "saving context needs input, and passing or setting it needs output",
            ));
        }
        let context = AllowedContext::from_wire(&open.allow_context)?;
        Ok(Self {
            input,
            exclusive: mode == v1::Input::Exclusive,
            browse,
            output,
            inquire,
            set,
            context,
        })
    }

    fn rights(self) -> Rights {
        let needs = [
            (self.input, Rights::GET),
            (self.browse, Rights::BROWSE),
            (self.output, Rights::PUT),
            (self.inquire, Rights::INQ),
            (self.set, Rights::SET),
        ];
        let asked = needs.into_iter().filter(|(is_asked, _)| *is_asked);
        asked.fold(self.context.rights(), |all, (_, right)| all | right)
    }

    fn granted_on(self, state: &State, binding: &Binding, mode: v1::Input) -> Result<Self, Error> {
        let (name, queue) = (&binding.name, &state.queues[binding.route.queue]);
        if let Some(remote) = binding
            .route
            .remote
            .as_ref()
            .filter(|_| self.input || self.browse)
        {
            let cause = format!("{name} leads to {remote}, which is on another queue manager");
            return Err(Error::new(Reason::OPTION_NOT_VALID_FOR_TYPE, cause).with_object(name));
        }
        let by_default = mode == v1::Input::QueueDefault && queue.config.default_exclusive;
        let exclusive = self.input && (self.exclusive || by_default || !queue.config.shareable);
        if self.input {
            queue.check_input_free(exclusive)?;
            queue.check_nothing_in_doubt()?;
        }
        Ok(Self { exclusive, ..self })
    }
}

impl Handle {
    /// What the name of a single queue led to.
    pub(super) fn resolved(&self, state: &State) -> Option<Destination> {
        let Target::Queue(Binding { route, .. }) = &self.target else {
            return None;
        };
        Some(route.remote.clone().unwrap_or_else(|| Destination {
            queue: state.queues[route.queue].name.clone(),
            queue_manager: Some(state.identity.name.clone()),
        }))
    }
}
