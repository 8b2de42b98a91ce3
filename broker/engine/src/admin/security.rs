//! Channel rules, authority records, users, and what follows from new certificates.

use std::time::Duration;

use ferrymq_objects::excerpt;
use ferrymq_proto::{
    Certificate, DistinguishedName, Error, Reason,
    link::KeyId,
    v1::{self, ChannelRuleAction, UserSource},
};
use ferrymq_security::{
    ADMINISTRATOR_UNITS, Call, PRIVILEGED_GROUP, Principal, Rights, Standing, check_authority,
};

use crate::{Caller, Engine};

impl Engine {
    pub fn set_channel_rule(&mut self, request: &v1::SetChannelRuleRequest) -> Result<(), Error> {
        let rule = request.rule.clone().unwrap_or_default();
        let is_known = ChannelRuleAction::try_from(request.action).is_ok()
            && UserSource::try_from(rule.user_source).is_ok()
            && v1::PasswordCheck::try_from(rule.password_check).is_ok();
        if !is_known {
            return Err(Error::new(
                Reason::ATTR_VALUE_ERROR,
                "the request has a choice that this version does not know",
            ));
        }
        let edits = self.state.security.rules.set(&rule, request.action())?;
        self.state.store_edits(edits);
        Ok(())
    }

    pub fn list_channel_rules(&self) -> Vec<v1::ChannelRule> {
        self.state.security.rules.list().cloned().collect()
    }

    pub fn check_channel_rules(
        &self,
        request: &v1::CheckChannelRulesRequest,
    ) -> Result<v1::CheckChannelRulesResponse, Error> {
        let address = request.address.parse().map_err(|_| {
            Error::new(
                Reason::ATTR_VALUE_ERROR,
                format!("{:?} is not an IP address", excerpt(&request.address)),
            )
        })?;
        let name = |text: &str| match text {
            "" => Ok(DistinguishedName::default()),
            _ => text.parse(),
        };
        let call = Call {
            channel: &request.channel,
            address,
            user: Some(request.user.as_str()).filter(|name| !name.is_empty()),
            queue_manager: Some(request.queue_manager.as_str()).filter(|name| !name.is_empty()),
            subject: &name(&request.subject)?,
            issuer: &name(&request.issuer)?,
        };
        let security = &self.state.security;
        let verdict = security.rules.judge(&call);
        let adopted = call
            .user
            .filter(|_| self.catalog().login_policy().adopts_user);
        let channel_user = self
            .catalog()
            .find(v1::ObjectType::Channel, call.channel)
            .ok()
            .and_then(|it| it.guard().user);
        let units = [call.subject, call.issuer].map(|name| name.only("OU").unwrap_or_default());
        let owner = call
            .subject
            .only("CN")
            .filter(|_| units == ADMINISTRATOR_UNITS);
        // With that certificate, CLNTUSER may be only its own name.
        let named = |user: &&str| owner != Some(user);
        let user = verdict
            .mapped_user()
            .or(adopted.filter(named))
            .or(channel_user.as_deref())
            .or(call.user.filter(named));
        let principal = user
            .map(|user| Principal::new(Standing::User, user))
            .or(owner.map(|name| Principal::new(Standing::Owner, name)));
        let listed = principal
            .filter(|_| verdict.refusal().is_none() && call.queue_manager.is_none())
            .map(|it| {
                self.state
                    .judge_user(call.channel, &it, self.state.is_administrator(&it))
            })
            .unwrap_or_default();
        let rule = listed
            .refusal()
            .or(verdict.rule)
            .or(verdict.warning)
            .or(listed.warning);
        Ok(v1::CheckChannelRulesResponse {
            rule: rule.cloned(),
            disabled: !self.state.definitions.queue_manager().checks_channel_rules,
        })
    }

    pub fn set_authority(&mut self, request: &v1::SetAuthorityRequest) -> Result<(), Error> {
        let record = request.record.clone().unwrap_or_default();
        let edits = self
            .state
            .security
            .authorities
            .set(&record, &request.remove)?;
        self.state.store_edits(edits);
        Ok(())
    }

    pub fn delete_authority(&mut self, request: &v1::DeleteAuthorityRequest) -> Result<(), Error> {
        let edit = self
            .state
            .security
            .authorities
            .delete(&request.record.clone().unwrap_or_default())?;
        self.state.store_edits([edit]);
        Ok(())
    }

    pub fn list_authorities(&self) -> Vec<v1::AuthorityRecord> {
        self.state.security.authorities.list()
    }

    pub fn check_authority(
        &self,
        request: &v1::CheckAuthorityRequest,
    ) -> Result<Vec<String>, Error> {
        let asked = check_authority(&request.record.clone().unwrap_or_default())?;
        let (object_type, name, entity) = (asked.r#type(), &asked.profile, &asked.entity);
        let rights = match entity.strip_prefix("qmgr:") {
            _ if asked.group && entity == PRIVILEGED_GROUP => Rights::ALL | Rights::CRT,
            _ if asked.group => {
                self.state
                    .security
                    .authorities
                    .rights(entity, true, object_type, name)
            }
            Some(site) => {
                self.state
                    .rights(&Principal::new(Standing::Site, site), object_type, name)
            }
            None => self
                .state
                .rights(&Principal::new(Standing::User, entity), object_type, name),
        };
        Ok(rights.within(Rights::for_type(object_type)).keywords())
    }

    /// Hashing is slow, so the caller does it.
    pub fn set_user(
        &mut self,
        request: &v1::SetUserRequest,
        password_hash: Option<String>,
    ) -> Result<(), Error> {
        let edit = self.state.security.users.set(request, password_hash)?;
        self.state.store_edits([edit]);
        Ok(())
    }

    pub fn delete_user(&mut self, name: &str) -> Result<(), Error> {
        let edit = self.state.security.users.delete(name)?;
        self.state.store_edits([edit]);
        self.end_clients(|caller| {
            (caller.proven_user() == Some(name)).then(|| format!("user {name:?} was removed"))
        });
        Ok(())
    }

    pub fn list_users(&self) -> Vec<v1::User> {
        self.state.security.users.list()
    }

    /// With how long a wrong password waits for its answer.
    pub fn password_hash(&self, user: &str) -> (Option<String>, Duration) {
        let hash = self.state.security.users.password_hash(user);
        (
            hash.map(str::to_owned),
            self.catalog().login_policy().failure_delay,
        )
    }

    /// The queue manager is about to use this key. Paired sites would not know it.
    pub fn change_key(&mut self, key: KeyId) -> Result<(), Error> {
        if let Some(partner) = self.state.partners.pairings.keys().next() {
            let cause =
                format!("the certificate has a new key, and {partner} is paired with the old one");
            return Err(Error::new(Reason::SSL_INITIALIZATION_ERROR, cause)
                .with_remedy("Have the old key certified, or revoke each pairing first and pair again afterwards."));
        }
        self.state
            .cluster
            .repository
            .rekey(key, self.state.now.wall);
        Ok(())
    }

    /// Those of the channels and clients that are connected.
    pub fn certificates_in_use(&self) -> Vec<std::sync::Arc<Certificate>> {
        let of_clients = self
            .connections
            .values()
            .filter_map(|it| it.caller().certificate.clone());
        of_clients.chain(self.channels.certificates()).collect()
    }

    /// Ends the channels and clients that showed one of these. Returns how many there were.
    pub fn expel(&mut self, revoked: &[Certificate]) -> u32 {
        let verdict = |shown: &Certificate| {
            let found = revoked.iter().find(|one| one.chain == shown.chain)?;
            Some(format!(
                "the certificate of {} {}",
                found.subject,
                found.revoked.as_ref()?
            ))
        };
        self.end_clients(|caller| verdict(caller.certificate.as_ref()?))
            + self.channels.expel(&mut self.state, verdict)
    }

    fn end_clients(&mut self, cause: impl Fn(&Caller) -> Option<String>) -> u32 {
        let ended = self
            .connections
            .iter()
            .filter_map(|(session, it)| Some((*session, cause(it.caller())?)));
        let ended: Vec<_> = ended.collect();
        for (session, cause) in &ended {
            self.end_client_if(*session, |_, _| {
                Some(Error::new(Reason::NOT_AUTHORIZED, cause))
            });
        }
        ended.len() as u32
    }
}
