//! What an application may learn of an object, change in a queue, or report as a trigger monitor.

use ferrymq_objects::{Definition, Kind, excerpt};
use ferrymq_proto::{
    Error, Reason,
    v1::{self, ObjectType},
};

use super::{
    Answer, Connection, Outcome,
    handle::{Handle, Target},
};
use crate::{journal::AT_ONCE, state::State};

const SETTABLE: [&str; 8] = [
    "GET", "PUT", "TRIGGER", "TRIGTYPE", "TRIGDPTH", "TRIGMPRI", "TRIGDATA", "DISTL",
];

impl Connection {
    pub(super) fn inquire(
        &mut self,
        state: &State,
        inquire: &v1::Inquire,
    ) -> Result<Answer, Error> {
        let (handle, _) = self.open_handle(inquire.handle)?;
        handle.check_access(
            handle.access.inquire,
            Reason::NOT_OPEN_FOR_INQUIRE,
            "inquiry",
        )?;
        let definition = handle.definition(state)?;
        let mut object = state.describe(definition);
        let mut warning = None;
        for keyword in inquire
            .keywords
            .iter()
            .filter(|keyword| definition.kind().attribute(keyword).is_none())
        {
            let is_queue = |kind: Kind| Kind::within(ObjectType::Queue).any(|queue| queue == kind);
            let elsewhere =
                Kind::within(ObjectType::Queue).any(|other| other.attribute(keyword).is_some());
            let (name, shown) = (definition.name(), excerpt(keyword));
            let missing = |reason| {
                Error::new(reason, format!("{name} has no attribute {shown}")).with_object(name)
            };
            if !(elsewhere && is_queue(definition.kind())) {
                return Err(missing(Reason::SELECTOR_ERROR));
            }
            warning.get_or_insert_with(|| missing(Reason::SELECTOR_NOT_FOR_TYPE));
        }
        if !inquire.keywords.is_empty() {
            object.attributes.retain(|keyword, _| {
                inquire
                    .keywords
                    .iter()
                    .any(|wanted| wanted.eq_ignore_ascii_case(keyword))
            });
        }
        Ok(Answer::now(Outcome::Inquired(object)).warned(warning))
    }

    /// The PROPCTL of what was opened, or a blank.
    pub(super) fn property_control(&self, state: &State, handle: u32) -> String {
        let definition = self
            .handles
            .get(&handle)
            .and_then(|handle| handle.definition(state).ok());
        definition
            .and_then(|it| it.value("PROPCTL"))
            .map(ToString::to_string)
            .unwrap_or_default()
    }

    pub(super) fn set(&mut self, state: &mut State, set: v1::Set) -> Result<Answer, Error> {
        let (handle, _) = self.open_handle(set.handle)?;
        handle.check_access(handle.access.set, Reason::NOT_OPEN_FOR_SET, "setting")?;
        let definition = handle.definition(state)?;
        let (name, kind) = (definition.name(), definition.kind());
        let settable = |keyword: &&String| {
            kind.attribute(keyword)
                .is_some_and(|found| SETTABLE.contains(&found.keyword()))
        };
        if let Some(keyword) = set.attributes.keys().find(|keyword| !settable(keyword)) {
            let cause = format!("an application cannot set {} on {name}", excerpt(keyword));
            return Err(Error::new(Reason::SELECTOR_ERROR, cause)
                .with_object(name)
                .with_remedy(format!("It may set {}.", SETTABLE.join(", "))));
        }
        let request = v1::AlterObjectRequest {
            r#type: kind.object_type().into(),
            name: name.to_owned(),
            attributes: set.attributes,
            force: false,
        };
        let before = state.queues.journal.pending_changes();
        state.redefine(
            &state
                .definitions
                .catalog()
                .alter(&request, state.now.wall)?,
        )?;
        Ok(Answer::done(
            state.queues.journal.position_if_changed(before),
        ))
    }

    pub(super) fn trigger_ended(
        &mut self,
        state: &mut State,
        ended: &v1::TriggerEnded,
    ) -> Result<Answer, Error> {
        let (reader, _) = self.open_reader(state, ended.handle, false, true)?;
        state.triggered_program_ended(reader.queue, &ended.queue, &ended.failure);
        Ok(Answer::done(AT_ONCE))
    }
}

impl Handle {
    fn definition<'a>(&self, state: &'a State) -> Result<&'a Definition, Error> {
        let (object_type, name) = &self.object;
        if let Target::Queue(binding) = &self.target {
            state.queues[binding.route.queue].check_not_deleted()?;
        }
        let gone = |_| {
            Error::new(
                Reason::OBJECT_CHANGED,
                format!("{name} was deleted since it was opened"),
            )
            .with_object(name)
        };
        state
            .definitions
            .catalog()
            .find(*object_type, name)
            .map_err(gone)
    }
}
