//! A client's put, to one queue or to a distribution list.

use std::sync::Arc;

use ferrymq_proto::{Descriptor, Error, Id, Message, Overrides, Reason, v1};

use ferrymq_security::Principal;

use super::{
    Answer, Client, Connection, Outcome, Sent,
    answer::sum_up,
    binding::Binding,
    handle::{Handle, Target, not_open},
    numbering,
    progress::{Manner, Midway},
};
use crate::{
    ids::nth_id,
    journal::AT_ONCE,
    placing::{Leg, Work, check_report_options},
    state::State,
};

/// Above the longest that a principal has.
const MAX_AUTHORITY_CHARS: usize = 100;

/// A put whose descriptor has been checked, and given its context.
struct Checked {
    put: v1::Put,
    message: Arc<Message>,
    /// The caller may set the identity context.
    own_identity: bool,
}

impl Connection {
    pub(super) fn put(&mut self, state: &mut State, mut put: v1::Put) -> Result<Answer, Error> {
        let Some(open) = put.once.take() else {
            let handle = self
                .handles
                .get(&put.handle)
                .ok_or_else(|| not_open(put.handle))?;
            let (checked, warning) = self.check_put(state, handle, put)?;
            let (handle, client) = self.open_handle(checked.put.handle)?;
            return handle.put(state, client, checked, warning);
        };
        if put.logical_order {
            return Err(Error::new(
                Reason::OPTIONS_ERROR,
                "a put without a handle has no logical order",
            ));
        }
        let named = open
            .destination
            .as_ref()
            .filter(|_| open.distribution_list.is_empty());
        if let Some(name) = named {
            // Opening a model would make a queue only to drop it.
            let name = ferrymq_proto::Destination::from_wire(name)?;
            if state.cluster_way(&name).is_none() {
                state.check_open(&self.client.principal, &name, ferrymq_security::Rights::PUT)?;
                state.resolve(&name)?;
            }
        }
        let v1::Open {
            destination,
            distribution_list,
            bind,
            ..
        } = *open;
        let open = v1::Open {
            destination,
            distribution_list,
            bind,
            output: true,
            allow_context: vec![put.context],
            ..Default::default()
        };
        let (mut handle, _) = Handle::open(state, &mut self.client, &open)?;
        self.client.destinations.clear();
        let answer = self.check_put(state, &handle, v1::Put { handle: 0, ..put });
        let mut answer = answer
            .and_then(|(checked, warning)| handle.put(state, &mut self.client, checked, warning));
        if let Ok(Answer {
            outcome: Outcome::Put(_, resolved),
            ..
        }) = &mut answer
        {
            *resolved = handle.resolved(state).map(|it| Box::new(it.to_wire()));
        }
        handle.close(state, &mut self.client, &not_open(0));
        answer
    }

    fn check_put(
        &self,
        state: &State,
        handle: &Handle,
        mut put: v1::Put,
    ) -> Result<(Checked, Option<Error>), Error> {
        handle.check_access(handle.access.output, Reason::NOT_OPEN_FOR_OUTPUT, "output")?;
        let carried = put.message.take().unwrap_or_default();
        let mut message = carried.without_transit().into_message()?;
        let descriptor = &mut Arc::make_mut(&mut message).descriptor;
        let warning = numbering::check(descriptor)?;
        let own_identity = self.set_context(state, &put, handle.access.context, descriptor)?;
        numbering::complete_reply_to(state, descriptor);
        descriptor.backout_count = 0;
        descriptor.authority = self.client.principal.authority();
        Ok((
            Checked {
                put,
                message,
                own_identity,
            },
            warning,
        ))
    }
}

impl Handle {
    fn put(
        &mut self,
        state: &mut State,
        client: &mut Client,
        mut checked: Checked,
        warning: Option<Error>,
    ) -> Result<Answer, Error> {
        let message = Arc::make_mut(&mut checked.message);
        let (descriptor, length) = (&mut message.descriptor, message.body.len());
        if let Target::Queue(binding) = &mut self.target {
            binding.refresh(state)?;
            binding.route.fill_defaults(descriptor);
        }
        if descriptor.report != 0 || !checked.put.on_behalf_of.is_empty() {
            self.check_consequences(state, &client.principal, &checked.put, descriptor)?;
        }
        let v1::Put {
            logical_order,
            syncpoint,
            ..
        } = checked.put;
        let manner = Manner {
            logical_order,
            syncpoint,
            persistent: descriptor.is_persistent(),
        };
        let generated_group = logical_order || descriptor.group_id.is_none();
        let copies = self.weight();
        numbering::number(
            descriptor,
            length,
            logical_order,
            self.putting.current,
            || state.ids.block(copies),
        )?;
        // Each destination of a list has a group id of its own.
        let to_list = matches!(self.target, Target::List(_));
        let broken_off = self.putting.check(manner, |midway| {
            midway.is_continued_by(descriptor)
                && (to_list || descriptor.group_id == midway.next.group)
        })?;
        let next = Midway::after(descriptor, length, manner);

        let mut work = Work::default();
        let placed = match &mut self.target {
            Target::Queue(binding) => {
                put_one(state, binding, checked, &mut work).map(|sent| (sent, None))
            }
            Target::List(list) => {
                put_list(state, client, list, checked, generated_group, &mut work)
            }
            Target::Definition => unreachable!("a handle open for output leads to a queue"),
        };
        let allowed = match syncpoint {
            true => client.unit.check_room(state, work.operations),
            false if work.split_persistent => client.unit.check_free(),
            false => Ok(()),
        };
        if allowed.is_err() {
            client.destinations.clear();
        }
        let (sent, mixed) = match allowed.and(placed) {
            Ok(placed) => placed,
            Err(error) => {
                work.withdraw(state);
                return Err(error);
            }
        };
        self.putting.advance_to(next, syncpoint);
        let mut answer =
            Answer::now(Outcome::Put(sent, None)).warned(mixed.or(broken_off).or(warning));
        if syncpoint {
            if client.waiting_gets > 0 {
                // A syncpoint get of this connection sees the message already.
                work.placed
                    .iter()
                    .for_each(|(queue, _)| state.queues.stir(*queue));
            }
            client.unit.add_work(&mut state.queues, work);
        } else {
            answer.after = work.publish(state, AT_ONCE);
        }
        Ok(answer)
    }

    /// What a put may bring about beyond the queue that was opened: reports from afar, and a replay.
    fn check_consequences(
        &self,
        state: &mut State,
        principal: &Principal,
        put: &v1::Put,
        descriptor: &mut Descriptor,
    ) -> Result<(), Error> {
        let may_leave = self.bindings().any(|binding| binding.may_leave());
        if let Some(reply_to) = descriptor.reply_to.as_ref().filter(|_| may_leave)
            && check_report_options(descriptor.report)?
        {
            state.check_reply_to(principal, reply_to)?;
        }
        if put.on_behalf_of.is_empty() {
            return Ok(());
        }
        let sender = Principal::from_authority(
            &put.on_behalf_of
                .chars()
                .take(MAX_AUTHORITY_CHARS)
                .collect::<String>()
                .into(),
        );
        for binding in self.bindings() {
            let route = &binding.route;
            let is_set_aside = descriptor.dead_letter.is_some()
                && !binding.may_leave()
                && state.is_application_queue(route.queue);
            if !is_set_aside {
                state.check_delivery(&sender, &binding.name, route)?;
            }
        }
        // Anyone else could pass its messages off as another's.
        if state.is_administrator(principal) {
            descriptor.authority = sender.authority();
        }
        Ok(())
    }
}

fn put_one(
    state: &mut State,
    binding: &mut Binding,
    checked: Checked,
    work: &mut Work,
) -> Result<Sent, Error> {
    let Checked {
        put,
        message: mut shared,
        ..
    } = checked;
    if !put.overrides.is_empty() {
        return Err(Error::new(
            Reason::OPTIONS_ERROR,
            "overrides are only for a distribution list",
        ));
    }
    let message = Arc::make_mut(&mut shared);
    let descriptor = &mut message.descriptor;
    if descriptor.msg_id.is_none() {
        descriptor.msg_id = state.ids.message();
    }
    if put.new_correl_id {
        descriptor.correl_id = state.ids.message();
    }
    binding.aim(state, message, message.descriptor.group_id)?;
    let sent = Sent::of(&message.descriptor, binding.transit.is_some());
    message.transit = binding.transit.clone();
    state.place(&binding.route, shared, work).map(|()| sent)
}

/// Returns the first copy's values, and a warning if some destinations failed.
fn put_list(
    state: &mut State,
    client: &mut Client,
    list: &mut [Result<Binding, Error>],
    checked: Checked,
    generated_group: bool,
    work: &mut Work,
) -> Result<(Sent, Option<Error>), Error> {
    let descriptor = &checked.message.descriptor;
    if ![0, list.len()].contains(&checked.put.overrides.len()) {
        let cause = format!(
            "the put has {} overrides for {} destinations",
            checked.put.overrides.len(),
            list.len()
        );
        return Err(Error::new(Reason::OPTIONS_ERROR, cause));
    }
    let overrides =
        (0..list.len()).map(|index| checked.overrides_for(state, index, generated_group));
    let overrides: Vec<_> = overrides.collect::<Result<_, _>>()?;
    // A put that opened the list itself is the only place to hear why an open failed.
    let held_open = checked.put.handle != 0;
    let leg = |(slot, overrides): (&mut Result<Binding, Error>, &Overrides)| match slot {
        Ok(binding) => binding
            .refresh(state)
            .and_then(|()| {
                binding.aim(
                    state,
                    &checked.message,
                    overrides.group_id.unwrap_or(descriptor.group_id),
                )
            })
            .map(|()| Leg {
                route: binding.route.clone(),
                overrides: Some(Box::new(overrides.clone())),
            }),
        Err(error) if held_open => {
            Err(Error::new(Reason::OPEN_FAILED, error.cause()).with_object(error.object()))
        }
        Err(error) => Err(error.clone()),
    };
    let legs: Vec<_> = list.iter_mut().zip(&overrides).map(leg).collect();
    let outcomes = state.place_copies(&checked.message, &legs, 0, work);

    let sent = |index: usize| {
        let remote = legs[index]
            .as_ref()
            .is_ok_and(|leg| leg.route.remote.is_some());
        sent_with(descriptor, &overrides[index], remote)
    };
    client
        .destinations
        .extend(outcomes.iter().enumerate().map(|(index, outcome)| {
            let sent = sent(index);
            v1::DestinationResult {
                error: outcome.as_ref().err().map(Error::to_wire),
                remote: sent.remote,
                msg_id: sent.msg_id.to_wire(),
                correl_id: sent.correl_id.to_wire(),
                group_id: sent.group_id.to_wire(),
            }
        }));
    Ok((sent(0), sum_up(&client.destinations)?))
}

impl Checked {
    /// Ids that the queue manager makes differ for each destination.
    fn overrides_for(
        &self,
        state: &mut State,
        index: usize,
        generated_group: bool,
    ) -> Result<Overrides, Error> {
        let descriptor = &self.message.descriptor;
        let mut overrides = self
            .put
            .overrides
            .get(index)
            .map(Overrides::from_wire)
            .transpose()?
            .unwrap_or_default();
        if overrides.msg_id.unwrap_or(descriptor.msg_id).is_none() {
            overrides.msg_id = Some(state.ids.message());
        }
        if self.put.new_correl_id {
            overrides.correl_id = Some(state.ids.message());
        }
        overrides.accounting_token = overrides.accounting_token.filter(|_| self.own_identity);
        overrides.group_id = match overrides.group_id.filter(|_| !self.put.logical_order) {
            _ if !numbering::has_group_id(descriptor.flags) => None,
            Some(Id::NONE) => Some(state.ids.message()),
            Some(given) => Some(given),
            None if generated_group => Some(nth_id(descriptor.group_id, index)),
            None => {
                return Err(Error::new(
                    Reason::GROUP_ID_ERROR,
                    "the put gives one group id for all destinations",
                ));
            }
        };
        Ok(overrides)
    }
}

fn sent_with(descriptor: &Descriptor, overrides: &Overrides, remote: bool) -> Sent {
    let shared = Sent::of(descriptor, remote);
    Sent {
        msg_id: overrides.msg_id.unwrap_or(shared.msg_id),
        correl_id: overrides.correl_id.unwrap_or(shared.correl_id),
        group_id: overrides.group_id.unwrap_or(shared.group_id),
        ..shared
    }
}
