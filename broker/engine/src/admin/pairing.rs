//! Pairing with a queue manager in another data root, and the channels that it makes.

use ferrymq_channel_agent::Token;
use ferrymq_commit_stream::{Invitation, Pairing};
use ferrymq_objects::{Definition, Value, name_matches};
use ferrymq_proto::{
    ChannelName, ConnectionName, Error, MAX_BODY_BYTES, QueueManagerName, Reason, Timestamp,
    link::{KeyId, Peer, SecretDigest},
    log_ids,
    v1::{self, ObjectType, PartnerState},
};

use crate::Engine;

/// It marks the objects that pairing again, after a revocation, may take over.
const DESCRIPTION: &str = "Made by ferry pair";
const LONGEST_CHANNEL_NAME: usize = 20;

impl Engine {
    pub fn invite_partner(&mut self, token: &Token, expires: Timestamp) -> Result<(), Error> {
        ConnectionName::parse_list(&token.address)?;
        self.plan_pairing(&token.joiner, None)?;
        let invitation = Invitation {
            token: token.digest(),
            expires,
            cluster: token.cluster.clone(),
        };
        self.state.invite(&token.joiner, invitation);
        Ok(())
    }

    /// Whether [`Self::complete_join`] would succeed, so that a token is not used up in vain.
    pub fn check_join(&self, token: &Token) -> Result<(), Error> {
        let own = &self.state.identity.name;
        self.channels.check_services()?;
        if token.joiner != *own {
            return Err(meant_for_another(&token.joiner, own));
        }
        self.plan_pairing(&token.inviter, Some(&token.address))
            .map(drop)
    }

    /// The inviter has accepted the token.
    pub fn complete_join(&mut self, token: &Token) -> Result<v1::Partner, Error> {
        self.pair(&token.inviter, token.key, Some(&token.address), None)?;
        let mut listed = self.list_partners(token.inviter.as_str()).into_iter();
        Ok(listed.next().expect("it was just paired"))
    }

    pub fn list_partners(&self, pattern: &str) -> Vec<v1::Partner> {
        let partners = &self.state.partners;
        let paired = partners.pairings.iter().map(|(name, pairing)| v1::Partner {
            name: name.to_string(),
            state: PartnerState::Paired.into(),
            key: pairing.key.to_string(),
            time_us: pairing.since.as_micros(),
            channels: self
                .channels_naming(name)
                .iter()
                .map(ToString::to_string)
                .collect(),
        });
        let invited = partners
            .invitations
            .iter()
            .map(|(name, invitation)| v1::Partner {
                name: name.to_string(),
                state: match invitation.expires > self.state.now.wall {
                    true => PartnerState::Invited.into(),
                    false => PartnerState::Expired.into(),
                },
                time_us: invitation.expires.as_micros(),
                ..v1::Partner::default()
            });
        let mut all: Vec<_> = paired
            .chain(invited)
            .filter(|partner| name_matches(pattern, &partner.name))
            .collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    pub fn revoke_partner(
        &mut self,
        partner: &QueueManagerName,
    ) -> Result<v1::RevokePartnerResponse, Error> {
        let mut response = v1::RevokePartnerResponse::default();
        let own = self.state.identity.name.clone();
        let was_invited = self.state.withdraw_invitation(partner);
        if self.state.set_pairing(partner, None).is_none() {
            let cause = format!("{own} is not paired with {partner}, and has not invited it");
            return was_invited
                .then_some(response)
                .ok_or(Error::new(Reason::PARTNER_NOT_FOUND, cause).with_object(partner));
        }
        tracing::info!(id = log_ids::PARTNER_REVOKED, %partner, "no longer trusted");
        let revoked = Error::new(
            Reason::NOT_AUTHORIZED,
            format!("{own} has revoked its pairing with {partner}"),
        )
        .with_remedy("Pair them again with `ferry pair invite` and `ferry pair join`.");
        self.channels.disconnect(&mut self.state, partner, &revoked);
        for channel in self.channels_naming(partner) {
            self.channels
                .halt(&mut self.state, &channel, revoked.clone());
            response.waiting_messages += self.state.backlog_of(&channel);
            response.stopped_channels.push(channel.to_string());
        }
        Ok(response)
    }

    /// A stranger shows a token's secret.
    pub(crate) fn accept_joiner(&mut self, token: SecretDigest, peer: &Peer) -> Result<(), Error> {
        let (own, partners) = (&self.state.identity.name, &self.state.partners);
        let repeats = |pairing: &Pairing| pairing.token == Some(token) && pairing.key == peer.key;
        if partners.pairings.get(&peer.name).is_some_and(repeats) {
            return Ok(());
        }
        let refusal = |fault: &str| {
            let cause = format!(
                "the token that {} at {} showed {fault}",
                peer.name,
                peer.address.ip()
            );
            Error::new(Reason::TOKEN_NOT_VALID, cause).with_remedy(format!(
                "Get a new one with `ferry pair invite {own} {}`.",
                peer.name
            ))
        };
        let mut invitations = partners.invitations.iter();
        let (invited, invitation) = invitations
            .find(|(_, invitation)| invitation.token == token)
            .ok_or_else(|| refusal("has been used, withdrawn or replaced"))?;
        if *invited != peer.name {
            return Err(meant_for_another(invited, &peer.name));
        }
        if invitation.expires <= self.state.now.wall {
            return Err(refusal("has expired"));
        }
        self.pair(&peer.name, peer.key, None, Some(token))
    }

    /// `address` is the partner's, at the end that dials.
    fn pair(
        &mut self,
        partner: &QueueManagerName,
        key: KeyId,
        address: Option<&str>,
        token: Option<SecretDigest>,
    ) -> Result<(), Error> {
        for definition in self.plan_pairing(partner, address)? {
            self.state.redefine(&definition)?;
        }
        let pairing = Pairing {
            key,
            since: self.state.now.wall,
            channels: true,
            clusters: Vec::new(),
            token,
        };
        self.state.set_pairing(partner, Some(pairing));
        self.state.withdraw_invitation(partner);
        self.channels.definitions_changed(&mut self.state);
        let own = self.state.identity.name.clone();
        for channel in [channel_name(&own, partner), channel_name(partner, &own)] {
            self.channels.enable(&mut self.state, &channel.parse()?);
        }
        tracing::info!(id = log_ids::PARTNER_PAIRED, %partner, %key, "paired");
        Ok(())
    }

    /// The definitions that a pairing adds or changes. It replaces nothing but its own.
    fn plan_pairing(
        &self,
        partner: &QueueManagerName,
        address: Option<&str>,
    ) -> Result<Vec<Definition>, Error> {
        let own = &self.state.identity.name;
        let conflict = |fault: String, remedy: String| {
            let cause = format!("{own} cannot be paired with {partner}: {fault}");
            Error::new(Reason::PARTNER_EXISTS, cause)
                .with_object(partner)
                .with_remedy(remedy)
        };
        if partner == own {
            return Err(conflict(
                "they have the same name".into(),
                "Create one of them under another name.".into(),
            ));
        }
        if self.state.partners.pairings.contains_key(partner) {
            let remedy =
                format!("To pair them anew, run `ferry pair revoke {own} {partner}` first.");
            return Err(conflict(
                "they are paired already, and a token works only once".into(),
                remedy,
            ));
        }
        let mut used = self
            .channels
            .channels_used_by(partner)
            .map(|channel| self.catalog().find(ObjectType::Channel, channel.as_str()));
        if let Some(Ok(channel)) = used.find(|found| {
            found
                .as_ref()
                .is_ok_and(|channel| !is_from_pairing(channel))
        }) {
            let name = channel.name();
            let remedy =
                format!("If that one is gone, run DELETE CHANNEL('{name}') on {own} first.");
            return Err(conflict(
                format!("a partner of that name has used channel {name}"),
                remedy,
            ));
        }
        let plan = |request: v1::DefineObjectRequest| {
            let namespace = match request.r#type() {
                ObjectType::Qlocal => ObjectType::Queue,
                other => other,
            };
            let Ok(existing) = self.catalog().find(namespace, &request.name) else {
                return self.catalog().define(&request, self.state.now.wall);
            };
            let taken = || {
                let fault = format!(
                    "it has a {} named {}",
                    existing.kind().noun(),
                    existing.name()
                );
                conflict(
                    fault,
                    format!("Delete that on {own} first, if it is no longer needed."),
                )
            };
            let mut attributes = request.attributes;
            attributes
                .retain(|keyword, _| ["CHLTYPE", "CONNAME", "RQMNAME"].contains(&keyword.as_str()));
            let again = v1::AlterObjectRequest {
                r#type: request.r#type,
                name: request.name,
                attributes,
                force: false,
            };
            let altered = self.catalog().alter(&again, self.state.now.wall).ok();
            altered
                .filter(|_| is_from_pairing(existing))
                .ok_or_else(taken)
        };
        pairing_objects(own, partner, address)
            .into_iter()
            .map(plan)
            .collect()
    }

    fn channels_naming(&self, partner: &QueueManagerName) -> Vec<ChannelName> {
        let names_it = |channel: &&Definition| {
            channel
                .config()
                .channel_end()
                .is_some_and(|end| end.partner.as_ref() == Some(partner))
        };
        let channels = self.catalog().matching(ObjectType::Channel, "*");
        channels
            .filter(names_it)
            .filter_map(|channel| channel.name().parse().ok())
            .collect()
    }
}

/// The joiner dials for both directions, since it may be behind a firewall.
fn pairing_objects(
    own: &QueueManagerName,
    partner: &QueueManagerName,
    address: Option<&str>,
) -> [v1::DefineObjectRequest; 3] {
    let (name, longest) = (partner.as_str(), MAX_BODY_BYTES.to_string());
    let object = |object_type: ObjectType, name: String, settings: &[(&str, &str)]| {
        let common = [("DESCR", DESCRIPTION), ("MAXMSGL", &longest)];
        let attribute = |(keyword, text): &(&str, &str)| {
            (
                (*keyword).to_owned(),
                Value::Text((*text).to_owned()).to_wire(),
            )
        };
        v1::DefineObjectRequest {
            r#type: object_type.into(),
            name,
            attributes: common.iter().chain(settings).map(attribute).collect(),
            ..Default::default()
        }
    };
    let (mut outward, mut inward) = match address {
        Some(address) => (
            vec![("CHLTYPE", "SDR"), ("CONNAME", address)],
            vec![("CHLTYPE", "RQSTR"), ("CONNAME", address)],
        ),
        None => (
            vec![("CHLTYPE", "SVR"), ("DISCINT", "0")],
            vec![("CHLTYPE", "RCVR")],
        ),
    };
    outward.extend([("XMITQ", name), ("RQMNAME", name)]);
    inward.push(("RQMNAME", name));
    [
        object(
            ObjectType::Qlocal,
            name.to_owned(),
            &[("USAGE", "XMITQ"), ("MAXDEPTH", "999999999")],
        ),
        object(ObjectType::Channel, channel_name(own, partner), &outward),
        object(ObjectType::Channel, channel_name(partner, own), &inward),
    ]
}

/// Both ends work it out, so it must never change.
fn channel_name(from: &QueueManagerName, to: &QueueManagerName) -> String {
    let (from, to) = (from.as_str(), to.as_str());
    let whole = format!("{from}.{to}");
    if whole.len() <= LONGEST_CHANNEL_NAME {
        return whole;
    }
    format!(
        "{from:.6}.{to:.6}.{:06X}",
        crc32fast::hash(whole.as_bytes()) >> 8
    )
}

fn is_from_pairing(definition: &Definition) -> bool {
    definition.value("DESCR") == Some(&Value::Text(DESCRIPTION.to_owned()))
}

fn meant_for_another(invited: &QueueManagerName, joiner: &QueueManagerName) -> Error {
    Error::new(
        Reason::TOKEN_NOT_VALID,
        format!("the token is for queue manager {invited}, not for {joiner}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_that_start_alike_get_channels_of_their_own() {
        let name =
            |from: &str, to: &str| channel_name(&from.parse().unwrap(), &to.parse().unwrap());
        assert_eq!(name("HUB", "SHOP1"), "HUB.SHOP1");
        assert_eq!(name("HEADQUARTERS", "BRANCH.NORTH"), "HEADQU.BRANCH.AF4002");
        assert_ne!(
            name("HEADQUARTERS", "BRANCH.NORTH"),
            name("HEADQUARTERS", "BRANCH.SOUTH")
        );
    }
}
