//! What a principal may do with an object, and where its messages may go.

use ferrymq_commit_stream::QueueId;
use ferrymq_objects::{
    Dynamic, Membership, SHARED_CLUSTER_TRANSMISSION_QUEUE, namespace, type_noun,
};
use ferrymq_proto::{
    Descriptor, Destination, Error, Reason, log_ids,
    v1::{AuthorityRecord, ObjectType},
};
use ferrymq_security::{
    CLASS_PROFILE, OWN_PROFILE, Principal, Rights, Standing, authority_command,
};

use crate::{definitions::QueueDefinition, routing::Route, state::State};

/// The one queue of the system's that applications use, to try things out.
const SAMPLE_QUEUE: &str = "SYSTEM.DEFAULT.LOCAL.QUEUE";

const COMMAND_FORMAT: &str = "MQADMIN";

/// Whose rights the messages of a receiving channel have.
#[derive(Clone, Debug)]
pub struct Entrant {
    pub principal: Principal,
    /// PUTAUT(CTX).
    pub checks_each_sender: bool,
}

/// Rights on any one of these objects will do. The first is the one to suggest.
type Doors = Vec<(ObjectType, String)>;

impl State {
    pub fn is_administrator(&self, principal: &Principal) -> bool {
        match principal.standing() {
            Standing::Owner => true,
            Standing::User => self.security.users.is_privileged(principal.name()),
            _ => false,
        }
    }

    /// MCAUSER('mqm') on a channel that is open to all. It may use application queues, and no more.
    pub(super) fn is_anonymous_with_full_rights(&self, principal: &Principal) -> bool {
        principal.standing() == Standing::Anonymous
            && self.security.users.is_privileged(principal.name())
    }

    pub fn rights(&self, principal: &Principal, object_type: ObjectType, name: &str) -> Rights {
        let is_maker = namespace(object_type) == ObjectType::Queue
            && self.security.makers.get(name) == Some(principal);
        if self.is_administrator(principal) {
            return Rights::ALL | Rights::CRT;
        } else if is_maker {
            return Rights::ALL;
        } else if self.is_anonymous_with_full_rights(principal) {
            return if object_type == ObjectType::Qmgr {
                Rights::CONNECT | Rights::INQ
            } else {
                Rights::NONE
            };
        }
        let (authorities, entity) = (&self.security.authorities, principal.entity());
        let groups = self.security.users.groups_of(entity).iter();
        // A dump grants the privileged group everything by name, which an unproven member must not get.
        let groups = groups.filter(|group| *group != ferrymq_security::PRIVILEGED_GROUP);
        let of_groups = groups.map(|group| authorities.rights(group, true, object_type, name));
        let own = authorities.rights(entity, false, object_type, name);
        of_groups.fold(own, |all, more| all | more).widened()
    }

    pub fn demand(
        &mut self,
        principal: &Principal,
        wanted: Rights,
        object_type: ObjectType,
        name: &str,
    ) -> Result<(), Error> {
        if self.is_administrator(principal) {
            return Ok(());
        }
        self.demand_any(principal, wanted, &vec![(object_type, name.to_owned())])
    }

    pub fn demand_administrator(&mut self, principal: &Principal, deed: &str) -> Result<(), Error> {
        if self.is_administrator(principal) {
            return Ok(());
        }
        let refusal = Error::new(
            Reason::NOT_AUTHORIZED,
            format!("{principal} may not {deed}, which needs an administrator"),
        );
        let remedy = format!(
            "To make one, put a user with a password in the group mqm: `ferry user groups {} USER mqm`.",
            self.identity.name
        );
        self.log_refusal(
            log_ids::AUTHORITY_LACKING,
            &refusal.clone().with_remedy(remedy),
        );
        Err(refusal)
    }

    /// The rights are those on the name that is opened, and not on what it leads to.
    pub fn check_open(
        &mut self,
        principal: &Principal,
        name: &Destination,
        wanted: Rights,
    ) -> Result<(), Error> {
        if self.is_administrator(principal) || self.opens_as_anyone(principal, name, wanted) {
            return Ok(());
        }
        self.demand_any(principal, wanted, &self.doors_of_name(name))
    }

    /// Reports come back over channels, with the channels' rights. So whoever asks for them from afar
    /// must be able to use their queue itself.
    pub fn check_reply_to(
        &mut self,
        principal: &Principal,
        reply_to: &Destination,
    ) -> Result<(), Error> {
        if self.is_administrator(principal)
            || self.passes_any(principal, Rights::GET, &self.doors_of_name(reply_to))
        {
            return Ok(());
        }
        self.check_open(principal, reply_to, Rights::PUT)
    }

    /// For a message that no open was checked for: one from a channel, a report or a replay.
    pub fn check_delivery(
        &mut self,
        principal: &Principal,
        destination: &Destination,
        route: &Route,
    ) -> Result<(), Error> {
        if self.is_administrator(principal) {
            return Ok(());
        }
        let is_site = principal.standing() == Standing::Site;
        let resolved = (ObjectType::Queue, self.queues[route.queue].name.to_string());
        let mut doors = match route
            .remote
            .as_ref()
            .and_then(|remote| remote.queue_manager.as_ref())
        {
            None if (is_site || self.is_anonymous_with_full_rights(principal))
                && self.is_application_queue(route.queue) =>
            {
                return Ok(());
            }
            None => vec![resolved],
            Some(other)
                if is_site
                    && (other.as_str() == principal.name()
                        || self.offers_to_member(principal, destination, route)) =>
            {
                return Ok(());
            }
            Some(other) => vec![(ObjectType::Rqmname, other.to_string()), resolved],
        };
        if route.remote.is_some() && self.is_cluster_queue(route.queue) {
            doors.push((
                ObjectType::Queue,
                SHARED_CLUSTER_TRANSMISSION_QUEUE.to_owned(),
            ));
        }
        // An alias of a queue manager says nothing of which of its queues may be reached.
        let is_named_here = destination
            .queue_manager
            .as_ref()
            .is_none_or(|other| self.is_own(other));
        if is_named_here && (route.remote.is_some() || !route.via.is_empty()) {
            doors.push((ObjectType::Queue, destination.queue.to_string()));
        }
        self.demand_any(principal, Rights::PUT, &doors)
    }

    /// Returns whose rights must allow an arriving message, and marks it with those that it keeps.
    pub fn vouch_for(
        &self,
        entrant: &Entrant,
        descriptor: &mut Descriptor,
    ) -> [Option<Principal>; 2] {
        let channel = &entrant.principal;
        descriptor.authority = channel.authority();
        let by_channel = [
            (channel.standing() != Standing::Owner).then(|| channel.clone()),
            None,
        ];
        // Or anyone who could send over such a channel would have the command server's every right.
        let is_command =
            descriptor.format.trim_end() == COMMAND_FORMAT && self.is_administrator(channel);
        if !entrant.checks_each_sender && !is_command {
            return by_channel;
        }
        let user = &descriptor.identity.user;
        let user = if ferrymq_security::check_name(user).is_ok() {
            user
        } else {
            ""
        };
        let standing = if self.is_administrator(channel) {
            Standing::User
        } else {
            Standing::Named
        };
        let sender = Principal::new(standing, user);
        if !entrant.checks_each_sender {
            descriptor.authority = sender.authority();
            return by_channel;
        }
        if self
            .rights(channel, ObjectType::Qmgr, "")
            .contains(Rights::ALTUSR)
        {
            descriptor.authority = sender.authority();
            return [None, Some(sender)];
        }
        [Some(channel.clone()), Some(sender)]
    }

    /// Not one whose messages the queue manager, a trigger monitor or an operator acts on.
    pub fn is_application_queue(&self, id: QueueId) -> bool {
        let queue = &self.queues[id];
        is_application_name(queue.name.as_str())
            && !queue.config.transmission
            && self.definitions.queue_manager().dead_letter_queue.as_ref() != Some(&queue.name)
            && self
                .definitions
                .triggered_through(&queue.name)
                .next()
                .is_none()
    }

    /// Whoever makes a dynamic queue has every right on it.
    pub fn note_maker(&mut self, principal: &Principal, id: QueueId) -> Result<(), Error> {
        let queue = &self.queues[id];
        let name = queue.name.to_string();
        if self.is_administrator(principal) {
            return Ok(());
        } else if !self.is_application_queue(id) {
            return self.demand(principal, Rights::CRT, ObjectType::Queue, &name);
        } else if queue.config.dynamic == Some(Dynamic::Temporary) {
            self.security.makers.insert(name, principal.clone());
            return Ok(());
        }
        let edits = self.security.authorities.set(
            &grant(principal, Rights::ALL, ObjectType::Queue, &name),
            &[],
        )?;
        self.store_edits(edits);
        Ok(())
    }

    pub fn forget_authorities(&mut self, object_type: ObjectType, name: &str) {
        let edits = self.security.authorities.forget(object_type, name);
        self.store_edits(edits);
    }

    fn opens_as_anyone(&self, principal: &Principal, name: &Destination, wanted: Rights) -> bool {
        let is_model = matches!(
            self.definitions.queue(name.queue.as_str()),
            Some((_, QueueDefinition::Model))
        );
        self.is_anonymous_with_full_rights(principal)
            && !wanted.contains(Rights::SET)
            && match self.resolve(name) {
                Ok(Route {
                    remote: Some(remote),
                    ..
                }) => is_application_name(remote.queue.as_str()),
                Ok(route) => self.is_application_queue(route.queue),
                Err(_) => {
                    is_application_name(name.queue.as_str())
                        || (is_model && name.queue_manager.is_none())
                }
            }
    }

    fn doors_of_name(&self, name: &Destination) -> Doors {
        let queue = |name: &str| (ObjectType::Queue, name.to_owned());
        let other = name
            .queue_manager
            .as_ref()
            .filter(|other| !self.is_own(other));
        let way = self.cluster_way(name);
        let route = self.resolve(name).ok();
        let is_local = route.as_ref().is_some_and(|route| route.remote.is_none());
        let mut doors = match other.filter(|_| !is_local) {
            None => vec![queue(name.queue.as_str())],
            Some(other) => {
                let mut doors = vec![(ObjectType::Rqmname, other.to_string())];
                let way_out = route.filter(|_| way.is_none());
                doors.extend(way_out.map(|route| queue(self.queues[route.queue].name.as_str())));
                let alias = self.definitions.queue(other.as_str());
                doors.extend(alias.map(|(alias, _)| queue(alias.as_str())));
                doors
            }
        };
        let is_defined_here =
            other.is_none() && self.definitions.queue(name.queue.as_str()).is_some();
        if way.is_some() && !is_local && !is_defined_here {
            doors.push(queue(SHARED_CLUSTER_TRANSMISSION_QUEUE));
        }
        doors
    }

    /// Advertising a name that leads on is granting it to the members of those clusters.
    fn offers_to_member(&self, site: &Principal, destination: &Destination, route: &Route) -> bool {
        let is_here = destination
            .queue_manager
            .as_ref()
            .is_none_or(|other| self.is_own(other));
        let name = route
            .via
            .first()
            .or(Some(&destination.queue).filter(|_| is_here));
        let catalog = self.definitions.catalog();
        let settings = name.and_then(|name| {
            catalog
                .find(ObjectType::Queue, name.as_str())
                .ok()?
                .cluster_settings()
        });
        let offered = crate::cluster::clusters_of(
            catalog,
            &settings.map_or(Membership::None, |it| it.membership),
        );
        let memberships = site
            .name()
            .parse()
            .map(|name| self.cluster.repository.key_of(&name))
            .unwrap_or_default();
        memberships
            .iter()
            .flat_map(|member| &member.clusters)
            .any(|cluster| offered.contains(cluster))
    }

    fn passes_any(&self, principal: &Principal, wanted: Rights, doors: &Doors) -> bool {
        doors
            .iter()
            .any(|(object_type, name)| self.rights(principal, *object_type, name).contains(wanted))
    }

    fn demand_any(
        &mut self,
        principal: &Principal,
        wanted: Rights,
        doors: &Doors,
    ) -> Result<(), Error> {
        if self.passes_any(principal, wanted, doors) {
            return Ok(());
        }
        let (object_type, name) = (doors[0].0, ferrymq_objects::excerpt(&doors[0].1));
        let lacking = wanted.without(self.rights(principal, object_type, &name));
        let object = if object_type == ObjectType::Qmgr {
            self.identity.name.as_str()
        } else {
            &name
        };
        let cause = format!(
            "{principal} lacks {} on {} {object}",
            lacking.keywords().join(", "),
            type_noun(object_type)
        );
        let refusal = Error::new(Reason::NOT_AUTHORIZED, cause).with_object(object);
        // A generic profile may give it other rights, which a record for this name would hide.
        let kept = self
            .security
            .authorities
            .rights(principal.entity(), false, object_type, &name)
            .without(Rights::CRT);
        let granted = if lacking == Rights::CRT {
            lacking
        } else {
            lacking | kept
        };
        let command = authority_command(&grant(principal, granted, object_type, &name));
        self.log_refusal(
            log_ids::AUTHORITY_LACKING,
            &refusal
                .clone()
                .with_remedy(format!("To grant that, run {command}.")),
        );
        Err(refusal.with_remedy(format!(
            "The log of {} has the command that would grant it.",
            self.identity.name
        )))
    }
}

fn is_application_name(name: &str) -> bool {
    !name.starts_with("SYSTEM.") || name == SAMPLE_QUEUE
}

fn grant(
    principal: &Principal,
    rights: Rights,
    object_type: ObjectType,
    name: &str,
) -> AuthorityRecord {
    let profile = match object_type {
        _ if rights == Rights::CRT => CLASS_PROFILE,
        ObjectType::Qmgr => OWN_PROFILE,
        _ => name,
    };
    AuthorityRecord {
        profile: profile.to_owned(),
        r#type: namespace(object_type).into(),
        entity: principal.entity().to_owned(),
        group: false,
        rights: rights.keywords(),
    }
}
