//! Pairing with a queue manager in another data root, and the channels that it makes.

use ferrymq_channel_agent::Token;
use ferrymq_cluster::Target;
use ferrymq_commit_stream::{Invitation, Pairing};
use ferrymq_objects::{Definition, Value, name_matches};
use ferrymq_proto::{
    ChannelName, ClusterName, ConnectionName, Error, MAX_BODY_BYTES, QueueManagerName, Reason,
    Timestamp,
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
        self.plan_pairing(&token.joiner, None, token.cluster.as_deref())?;
        if let Some(name) = &token.cluster {
            let (own, name) = (
                self.state.identity.name.clone(),
                name.parse::<ClusterName>()?,
            );
            if !self
                .joined_clusters()
                .iter()
                .any(|cluster| cluster.name == name && cluster.repository)
            {
                let cause = format!("{own} is not a full repository of cluster {name}");
                return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_object(name).with_remedy("Invite it from a queue manager that has that REPOS, and a CLUSRCVR in the cluster."));
            }
        }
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
        self.plan_pairing(
            &token.inviter,
            Some(&token.address),
            token.cluster.as_deref(),
        )
        .map(drop)
    }

    /// The inviter has accepted the token.
    pub fn complete_join(&mut self, token: &Token) -> Result<v1::Partner, Error> {
        self.pair(
            &token.inviter,
            token.key,
            Some(&token.address),
            token.cluster.clone(),
            None,
        )?;
        let mut listed = self.list_partners(token.inviter.as_str()).into_iter();
        Ok(listed.next().expect("it was just paired"))
    }

    pub fn list_partners(&self, pattern: &str) -> Vec<v1::Partner> {
        let partners = &self.state.partners;
        let paired = partners.pairings.iter().map(|(name, pairing)| v1::Partner {
            name: name.to_string(),
            state: PartnerState::Paired.into(),
            key: pairing.key.to_string(),
            clusters: pairing.clusters.clone(),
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
                clusters: invitation.cluster.iter().cloned().collect(),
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
        let Some(pairing) = self.state.set_pairing(partner, None) else {
            let cause = format!("{own} is not paired with {partner}, and has not invited it");
            return was_invited
                .then_some(response)
                .ok_or(Error::new(Reason::PARTNER_NOT_FOUND, cause).with_object(partner));
        };
        for cluster in pairing.clusters.iter().filter_map(|name| name.parse().ok()) {
            // Only a full repository can, and only a member that has joined needs it.
            let _ = self.state.cluster.repository.force_remove(
                &cluster,
                Target::Name(partner),
                true,
                self.state.now.wall,
            );
        }
        self.settle_cluster();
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
                "Get a new one with `ferry pair invite {own} {} --address HOST:PORT`.",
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
        self.pair(
            &peer.name,
            peer.key,
            None,
            invitation.cluster.clone(),
            Some(token),
        )
    }

    /// `address` is the partner's, at the end that dials.
    fn pair(
        &mut self,
        partner: &QueueManagerName,
        key: KeyId,
        address: Option<&str>,
        cluster: Option<String>,
        token: Option<SecretDigest>,
    ) -> Result<(), Error> {
        let definitions = self.plan_pairing(partner, address, cluster.as_deref())?;
        let earlier = self.state.partners.pairings.get(partner).cloned();
        let vouched = self
            .state
            .cluster
            .repository
            .key_of(partner)
            .into_iter()
            .map(|member| member.key);
        if earlier
            .iter()
            .map(|pairing| pairing.key)
            .chain(vouched)
            .any(|known| known != key)
        {
            let own = &self.state.identity.name;
            let cause = format!("{own} knows another {partner}, with another key");
            let remedy = format!(
                "If that one is gone, first run `ferry pair revoke {own} {partner}`, or remove it from its cluster with RESET CLUSTER."
            );
            return Err(Error::new(Reason::PARTNER_EXISTS, cause)
                .with_object(partner)
                .with_remedy(remedy));
        }
        let mut pairing = earlier.unwrap_or(Pairing {
            key,
            since: self.state.now.wall,
            ..Pairing::default()
        });
        (pairing.token, pairing.channels) = (token, pairing.channels || cluster.is_none());
        pairing.clusters.extend(cluster);
        self.state.set_pairing(partner, Some(pairing));
        self.state.withdraw_invitation(partner);
        for definition in &definitions {
            self.state.redefine(definition)?;
        }
        self.channels.definitions_changed(&mut self.state);
        for channel in definitions
            .iter()
            .filter(|definition| definition.object_type() == ObjectType::Channel)
        {
            self.channels
                .enable(&mut self.state, &channel.name().parse()?);
        }
        tracing::info!(id = log_ids::PARTNER_PAIRED, %partner, %key, "paired");
        Ok(())
    }

    /// The definitions that a pairing adds or changes. It replaces nothing but its own.
    fn plan_pairing(
        &self,
        partner: &QueueManagerName,
        address: Option<&str>,
        cluster: Option<&str>,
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
        let earlier = self.state.partners.pairings.get(partner);
        let covers = |pairing: &Pairing| {
            cluster.map_or(pairing.channels, |name| {
                pairing.clusters.iter().any(|other| other == name)
            })
        };
        if earlier.is_some_and(covers) {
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
        let is_in_the_way = |channel: &&Definition| {
            !is_from_pairing(channel) && channel.cluster_settings().is_none() && earlier.is_none()
        };
        if let Some(Ok(channel)) = used.find(|found| found.as_ref().is_ok_and(is_in_the_way)) {
            let name = channel.name();
            let remedy =
                format!("If that one is gone, run DELETE CHANNEL('{name}') on {own} first.");
            return Err(conflict(
                format!("a partner of that name has used channel {name}"),
                remedy,
            ));
        }
        if cluster.is_some() {
            return Ok(Vec::new());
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
    // An MCAUSER from the template would give the site that user's rights.
    inward.extend([("RQMNAME", name), ("MCAUSER", "")]);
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
