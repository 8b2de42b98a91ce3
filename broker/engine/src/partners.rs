//! Whom this queue manager trusts: those that a CA certifies, those paired by key, and the members
//! whose keys a cluster's full repositories vouch for.

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_cluster::Entitlement;
use ferrymq_commit_stream::{Invitation, Pairing, Record, RecordKey};
use ferrymq_proto::{Error, QueueManagerName, Reason, link::Peer};

use crate::state::State;

#[derive(Default)]
pub struct Partners {
    pub pairings: BTreeMap<QueueManagerName, Pairing>,
    pub invitations: BTreeMap<QueueManagerName, Invitation>,
}

/// What a peer, believed to have the name that it gives, may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trust {
    /// Without this, it may use only the channels that name it, and those of its clusters.
    pub certified: bool,
    pub clusters: Entitlement,
}

impl Partners {
    pub fn restore(&mut self, record: Record) {
        match record {
            Record::Pairing { partner, pairing } => drop(self.pairings.insert(partner, pairing)),
            Record::Invitation {
                partner,
                invitation,
            } => drop(self.invitations.insert(partner, invitation)),
            _ => {}
        }
    }
}

impl State {
    pub fn trust(&self, peer: &Peer) -> Result<Trust, Error> {
        let (own, name) = (&self.identity.name, &peer.name);
        let refusal = |fault: &str, remedy: String| {
            let cause = format!(
                "{own} does not trust the certificate of {name} at {}: {fault}",
                peer.address.ip()
            );
            Err(Error::new(Reason::SSL_INITIALIZATION_ERROR, cause)
                .with_object(name)
                .with_remedy(remedy))
        };
        let pairing = self.partners.pairings.get(name);
        let vouched = self
            .cluster
            .repository
            .key_of(name)
            .into_iter()
            .filter(|member| member.key == peer.key);
        let invited = pairing
            .into_iter()
            .flat_map(|pairing| &pairing.clusters)
            .filter_map(|cluster| cluster.parse().ok());
        let clusters: BTreeSet<_> = vouched
            .flat_map(|member| member.clusters)
            .chain(invited)
            .collect();
        if let Some(why) = &peer.certificate.revoked {
            let remedy = format!(
                "Issue it another, or renew the revocation list and run REFRESH SECURITY TYPE(SSL) on {own}."
            );
            return refusal(&format!("it {why}"), remedy);
        }
        match pairing {
            Some(pairing) if pairing.key != peer.key => refusal(
                "that name is paired with another key",
                format!(
                    "If {name} was created again, run `ferry pair revoke {own} {name}` and pair them anew."
                ),
            ),
            _ if peer.certified => Ok(Trust {
                certified: true,
                clusters: Entitlement::All,
            }),
            _ if pairing.is_some() || !clusters.is_empty() => Ok(Trust {
                certified: false,
                clusters: Entitlement::Only(clusters),
            }),
            _ => refusal(
                "they are not paired, and no trusted CA signed it",
                "Pair them with `ferry pair invite` on one and `ferry pair join` on the other."
                    .to_owned(),
            ),
        }
    }

    /// Returns what it replaces.
    pub fn set_pairing(
        &mut self,
        partner: &QueueManagerName,
        pairing: Option<Pairing>,
    ) -> Option<Pairing> {
        let Some(pairing) = pairing else {
            let removed = self.partners.pairings.remove(partner)?;
            self.queues
                .journal
                .delete(RecordKey::Pairing(partner.clone()));
            return Some(removed);
        };
        self.queues.journal.set(Record::Pairing {
            partner: partner.clone(),
            pairing: pairing.clone(),
        });
        self.partners.pairings.insert(partner.clone(), pairing)
    }

    pub fn invite(&mut self, partner: &QueueManagerName, invitation: Invitation) {
        self.queues.journal.set(Record::Invitation {
            partner: partner.clone(),
            invitation: invitation.clone(),
        });
        self.partners
            .invitations
            .insert(partner.clone(), invitation);
    }

    /// Returns whether there was one.
    pub fn withdraw_invitation(&mut self, partner: &QueueManagerName) -> bool {
        let existed = self.partners.invitations.remove(partner).is_some();
        if existed {
            self.queues
                .journal
                .delete(RecordKey::Invitation(partner.clone()));
        }
        existed
    }

    /// A partner that runs a channel has stored its side of the pairing.
    pub fn retire_token(&mut self, partner: &QueueManagerName) {
        if let Some(pairing) = self
            .partners
            .pairings
            .get(partner)
            .filter(|pairing| pairing.token.is_some())
        {
            self.set_pairing(
                partner,
                Some(Pairing {
                    token: None,
                    ..pairing.clone()
                }),
            );
        }
    }
}
