//! From what a client or a partner has proved to the user whose rights it gets.

use std::net::IpAddr;

use ferrymq_objects::{ChannelGuard, Definition, Kind, LoginPolicy, PasswordNeed, excerpt};
use ferrymq_proto::{
    Certificate, ChannelName, DistinguishedName, Error, Reason,
    link::Peer,
    log_ids,
    v1::{ChannelRule, ObjectType, PasswordCheck},
};
use ferrymq_security::{Call, Principal, Rights, Standing, quoted, rule_command};

use super::{Caller, Entrant, LoginAttempt, channel_rules::lasting};
use crate::state::State;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Messaging,
    Administration,
}

/// The detail is for the log, with its id. The caller is told the last part.
pub(super) struct Refusal(pub &'static str, pub Error, pub &'static str);

impl State {
    pub fn admit_client(&mut self, caller: &Caller, purpose: Purpose) -> Result<Principal, Error> {
        if let Some(principal) = &caller.acts_as {
            return Ok(principal.clone());
        }
        let policy = self.definitions.catalog().login_policy();
        let admitted = match caller.address.zip(caller.channel_in_use()) {
            None => admit_local(caller, &policy, purpose),
            Some((address, channel)) => {
                self.server_connection(&channel)?;
                let guard = self.channel_guard(&channel)?;
                self.admit_remote(caller, (address, &channel), &guard, &policy)
            }
        };
        let principal = admitted.map_err(|Refusal(id, detail, told)| {
            let place = caller
                .address
                .map_or("the local socket".to_owned(), |it| it.to_string());
            let on = caller
                .channel_in_use()
                .map(|it| format!(" on channel {it}"))
                .unwrap_or_default();
            let cause = format!("refused a client at {place}{on}: {}", detail.cause());
            let logged =
                Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(detail.remedy().to_owned());
            self.log_refusal(id, &logged);
            Error::new(
                Reason::NOT_AUTHORIZED,
                format!("{} refused this client{on}: {told}", self.identity.name),
            )
        })?;
        self.demand(&principal, Rights::CONNECT, ObjectType::Qmgr, "")?;
        Ok(principal)
    }

    /// Fails if the channel asks for something that is not offered. A cluster sender that has no
    /// definition goes by its template.
    pub fn channel_guard(&self, channel: &ChannelName) -> Result<ChannelGuard, Error> {
        let find = |name| {
            self.definitions
                .catalog()
                .find(ObjectType::Channel, name)
                .ok()
        };
        let definition = find(channel.as_str()).or_else(|| find(Kind::ClusterSender.template()?));
        let own = self.definitions.queue_manager().network_obstacle.clone();
        match own.or_else(|| definition?.obstacle()) {
            Some(obstacle) => Err(obstacle),
            None => Ok(definition.map(Definition::guard).unwrap_or_default()),
        }
    }

    /// Whose rights a partner's messages have. The rules are for those that call.
    pub fn admit_partner(
        &mut self,
        channel: &ChannelName,
        peer: &Peer,
        called: bool,
    ) -> Result<Entrant, Error> {
        let guard = self.channel_guard(channel)?;
        let name = peer.name.as_str();
        // One that is trusted by its key signs its own certificate, which proves only its name.
        let pinned = Certificate {
            subject: DistinguishedName(vec![("CN".to_owned(), name.to_owned())]),
            ..Certificate::default()
        };
        let certificate = if peer.certified {
            &*peer.certificate
        } else {
            &pinned
        };
        let call = Call {
            channel: channel.as_str(),
            address: peer.address.ip(),
            user: None,
            queue_manager: Some(name),
            subject: &certificate.subject,
            issuer: &certificate.issuer,
        };
        let judged = check_certificate(&guard, Some(certificate)).and_then(|()| match called {
            true => self.apply_mappings(&call),
            false => Ok(ChannelRule::default()),
        });
        let mapping = judged.map_err(|Refusal(id, detail, told)| {
            let cause = format!(
                "refused {name} at {} on channel {channel}: {}",
                call.address,
                detail.cause()
            );
            let logged =
                Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(detail.remedy().to_owned());
            self.log_refusal(id, &logged);
            let own = &self.identity.name;
            Error::new(
                Reason::NOT_AUTHORIZED,
                format!("channel {channel} on {own} refused {name}: {told}"),
            )
            .with_object(channel)
            .with_remedy(format!("See the log of {own}."))
        })?;
        let principal = match Some(mapping.user)
            .filter(|user| !user.is_empty())
            .or(guard.user)
        {
            Some(user) => Principal::new(Standing::User, &user),
            None if peer.certified => Principal::new(Standing::Owner, name),
            None => Principal::new(Standing::Site, name),
        };
        Ok(Entrant {
            principal,
            checks_each_sender: guard.checks_each_sender,
        })
    }

    fn admit_remote(
        &mut self,
        caller: &Caller,
        (address, channel): (IpAddr, &ChannelName),
        guard: &ChannelGuard,
        policy: &LoginPolicy,
    ) -> Result<Principal, Refusal> {
        let certificate = caller.certificate.as_deref();
        check_certificate(guard, certificate)?;
        let login = checked_login(caller, policy, policy.network)?;
        let is_anonymous = login.is_none() && certificate.is_none() && !caller.is_owner;
        if is_anonymous && !guard.allows_anonymous {
            let remedy = format!(
                "Give it a password with `ferry user add`, or a certificate. To let anyone in, run ALTER CHANNEL('{channel}') CHLTYPE(SVRCONN) ALLOWANON(YES)."
            );
            return Err(unproven(
                "it gave no right password, and no certificate",
                remedy,
                "it needs a password or a certificate",
            ));
        }
        let (nameless, own_name) = (
            DistinguishedName::default(),
            Some(caller.user.as_str()).filter(|name| !name.is_empty()),
        );
        let mapping = self.apply_mappings(&Call {
            channel: channel.as_str(),
            address,
            user: login.or(own_name),
            queue_manager: None,
            subject: certificate.map_or(&nameless, |it| &it.subject),
            issuer: certificate.map_or(&nameless, |it| &it.issuer),
        })?;
        let mapped = Some(mapping.user.as_str()).filter(|user| !user.is_empty());
        let given = mapped
            .or(login.filter(|_| policy.adopts_user))
            .or(guard.user.as_deref())
            .or(login);
        let principal = match given {
            _ if is_anonymous => Principal::new(Standing::Anonymous, given.unwrap_or("anonymous")),
            Some(user) => Principal::new(Standing::User, user),
            None if caller.is_owner => Principal::new(Standing::Owner, &caller.user),
            None => Principal::new(Standing::Named, &caller.user),
        };
        let is_privileged =
            self.is_administrator(&principal) || self.is_anonymous_with_full_rights(&principal);
        let need = policy.network.max(match mapping.password_check() {
            PasswordCheck::Unspecified => PasswordNeed::None,
            PasswordCheck::Reqdadm => PasswordNeed::Privileged,
            PasswordCheck::Required => PasswordNeed::Required,
        });
        let needs_password =
            need == PasswordNeed::Required || (need == PasswordNeed::Privileged && is_privileged);
        if needs_password && login.is_none() && !caller.is_owner {
            let (source, cure) = if need > policy.network {
                let lenient = ChannelRule {
                    password_check: PasswordCheck::Unspecified.into(),
                    ..mapping.clone()
                };
                (
                    rule_command(&mapping),
                    format!("{} ACTION(REPLACE)", rule_command(&lenient)),
                )
            } else {
                let own = self.definitions.catalog().find(ObjectType::Qmgr, "").ok();
                let name = own
                    .and_then(|it| it.value("CONNAUTH"))
                    .map(ToString::to_string);
                let source = format!("AUTHINFO({})", quoted(&name.unwrap_or_default()));
                let cure = format!("ALTER {source} AUTHTYPE(IDPWOS) CHCKCLNT(OPTIONAL)");
                (source, cure)
            };
            return Err(unproven(
                &format!("{principal} gave no password, which the CHCKCLNT of {source} demands"),
                format!("Have it give one. To ask none of anyone there, run {cure}."),
                "it needs a password",
            ));
        }
        self.check_not_blocked(channel, &principal, is_privileged)?;
        Ok(principal)
    }
}

/// The owner owns the files, so a password here serves to act as a user with fewer rights.
fn admit_local(
    caller: &Caller,
    policy: &LoginPolicy,
    purpose: Purpose,
) -> Result<Principal, Refusal> {
    match checked_login(caller, policy, policy.local)? {
        Some(user) => Ok(Principal::new(Standing::User, user)),
        None if purpose == Purpose::Messaging && policy.local >= PasswordNeed::Privileged => {
            Err(unproven(
                "it gave no password, which the CHCKLOCL of CONNAUTH demands",
                "Have it give one, or set CHCKLOCL(OPTIONAL).".into(),
                "it needs a password",
            ))
        }
        None => Ok(Principal::new(Standing::Owner, &caller.user)),
    }
}

/// The user whose password was right, if one was given.
fn checked_login<'a>(
    caller: &'a Caller,
    policy: &LoginPolicy,
    need: PasswordNeed,
) -> Result<Option<&'a str>, Refusal> {
    let Some(LoginAttempt { user, proven }) = &caller.login else {
        return Ok(None);
    };
    match &policy.obstacle {
        Some(obstacle) => Err(Refusal(log_ids::LOGIN_REFUSED, obstacle.clone(), "its CONNAUTH cannot check passwords")),
        None if *proven => Ok(Some(user)),
        None if need == PasswordNeed::None => Ok(None),
        None => Err(unproven(
            &format!("user {:?} is unknown, or gave a wrong password", excerpt(user)),
            "Check it with `ferry user list`, and set its password with `ferry user add` or `ferry user password`.".into(),
            "the user or the password is wrong",
        )),
    }
}

fn check_certificate(
    guard: &ChannelGuard,
    certificate: Option<&Certificate>,
) -> Result<(), Refusal> {
    let Some(Certificate {
        subject, revoked, ..
    }) = certificate
    else {
        let remedy = "Give it one, or alter the channel with SSLCAUTH(OPTIONAL) SSLPEER(' ').";
        return match guard.needs_certificate {
            true => Err(unproven(
                "it showed no certificate",
                remedy.into(),
                "it needs a certificate",
            )),
            false => Ok(()),
        };
    };
    if let Some(why) = revoked {
        let remedy =
            "Issue another, or renew the revocation list and run REFRESH SECURITY TYPE(SSL).";
        return Err(unproven(
            &format!("the certificate of {subject} {why}"),
            remedy.into(),
            "its certificate is not accepted",
        ));
    }
    match guard
        .peer
        .as_ref()
        .filter(|pattern| !pattern.matches(subject))
    {
        None => Ok(()),
        Some(pattern) => Err(unproven(
            &format!("its certificate says {subject}, and the channel has SSLPEER({pattern})"),
            format!(
                "Give it a certificate that matches, or widen the channel's SSLPEER to cover {}.",
                lasting(subject)
            ),
            "its certificate is not accepted",
        )),
    }
}

fn unproven(cause: &str, remedy: String, told: &'static str) -> Refusal {
    Refusal(
        log_ids::LOGIN_REFUSED,
        Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(remedy),
        told,
    )
}
