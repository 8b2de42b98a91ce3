//! What an administrative call asks of its caller.

use ferrymq_objects::{Definition, Kind, namespace};
use ferrymq_proto::{
    Error,
    v1::{self, ObjectType},
};
use ferrymq_security::{Principal, Rights, Standing};

use crate::{Caller, Engine, security::Purpose};

#[derive(Clone, Debug)]
pub enum Demand {
    /// Being let in is enough.
    Nothing,
    /// It names the deed, as in "set channel rules".
    Administrator(&'static str),
    Right(Rights, ObjectType, String),
    Define(v1::DefineObjectRequest),
    Alter(v1::AlterObjectRequest),
}

impl Engine {
    /// Lets a caller in for one administrative call.
    pub fn admit_administrator(&mut self, caller: &Caller) -> Result<Principal, Error> {
        let principal = self.state.admit_client(caller, Purpose::Administration)?;
        if principal.standing() == Standing::Anonymous {
            self.state.demand_administrator(
                &principal,
                "call the admin service without a password or a certificate",
            )?;
        }
        Ok(principal)
    }

    /// Whether a client that has proved nothing may go as far as to say Hello.
    pub fn admit_stranger(&mut self, caller: &Caller) -> Result<(), Error> {
        self.state
            .admit_client(caller, Purpose::Messaging)
            .map(drop)
    }

    pub fn authorize(&mut self, principal: &Principal, demand: &Demand) -> Result<(), Error> {
        let now = self.state.now.wall;
        let (object_type, name, result) = match demand {
            _ if self.state.is_administrator(principal) => return Ok(()),
            Demand::Nothing => return Ok(()),
            Demand::Administrator(deed) => return self.state.demand_administrator(principal, deed),
            Demand::Right(rights, object_type, name) => {
                return self.state.demand(principal, *rights, *object_type, name);
            }
            Demand::Define(request) => (
                request.r#type(),
                &request.name,
                self.catalog().define(request, now),
            ),
            Demand::Alter(request) => (
                request.r#type(),
                &request.name,
                self.catalog().alter(request, now),
            ),
        };
        if matches!(object_type, ObjectType::Process | ObjectType::Service) {
            return self
                .state
                .demand_administrator(principal, "say which programs run");
        }
        let own = self.catalog().find(ObjectType::Qmgr, "").ok();
        let revocation_list = own
            .and_then(|it| it.value("SSLCRLNL"))
            .map(ToString::to_string);
        if object_type == ObjectType::Authinfo
            || (object_type == ObjectType::Namelist && revocation_list.as_ref() == Some(name))
        {
            return self
                .state
                .demand_administrator(principal, "say how callers are checked");
        }
        let before = self
            .catalog()
            .find(namespace(object_type), name)
            .ok()
            .cloned();
        let right = match demand {
            Demand::Define(request) if before.is_none() || !request.replace => Rights::CRT,
            _ => Rights::CHG,
        };
        self.state.demand(principal, right, object_type, name)?;
        if let Demand::Define(v1::DefineObjectRequest { like, .. }) = demand
            && !like.is_empty()
        {
            self.state
                .demand(principal, Rights::DSP, object_type, like)?;
        }
        // A request that is wrong is refused when it is carried out.
        result.map_or(Ok(()), |after| {
            self.check_no_gain(principal, before.as_ref(), &after)
        })
    }

    pub fn may_display(&self, principal: &Principal, object_type: ObjectType, name: &str) -> bool {
        self.state
            .rights(principal, object_type, name)
            .contains(Rights::DSP)
    }

    /// The right to change an object is no right to become an administrator through it.
    fn check_no_gain(
        &mut self,
        principal: &Principal,
        before: Option<&Definition>,
        after: &Definition,
    ) -> Result<(), Error> {
        let changed = |keyword: &str| {
            let new = after.value(keyword)?;
            let old = match before {
                Some(before) => before.value(keyword)?.clone(),
                None => after.kind().attribute(keyword)?.default_value(),
            };
            (*new != old).then(|| new.to_string())
        };
        let guarded: &[_] = match after.kind() {
            Kind::QueueManager => &["CHLAUTH", "CONNAUTH", "SSLCRLNL"],
            Kind::ServerConnection => &["ALLOWANON"],
            _ => &[],
        };
        if let Some(keyword) = guarded.iter().find(|keyword| changed(keyword).is_some()) {
            return self
                .state
                .demand_administrator(principal, &format!("change {keyword}"));
        }
        let user = after.value("MCAUSER").map(ToString::to_string);
        if user.is_some_and(|user| self.state.security.users.is_privileged(&user)) {
            return self
                .state
                .demand_administrator(principal, "set up a channel whose MCAUSER is privileged");
        } else if changed("MCAUSER").is_some_and(|user| user.is_empty()) {
            return self.state.demand_administrator(principal, "clear MCAUSER");
        }
        match changed("STREAMQ").filter(|queue| !queue.is_empty()) {
            Some(queue) => self
                .state
                .demand(principal, Rights::CHG, ObjectType::Queue, &queue),
            None => Ok(()),
        }
    }
}
