use std::{net::IpAddr, sync::Arc};

use ferrymq_proto::{Certificate, ChannelName};
use ferrymq_security::Principal;

/// For a network client that names no channel.
pub(super) const DEFAULT_CHANNEL: &str = "SYSTEM.DEF.SVRCONN";

/// Who is at the other end of a connection, as the transport proved it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The owner's name, or the one in its certificate. It may be empty.
    pub user: String,
    /// `None` on the local socket.
    pub address: Option<IpAddr>,
    /// 0 over the network.
    pub process_id: u32,
    /// It is the data root's owner, or holds its administrator's key.
    pub is_owner: bool,
    /// A trusted CA signed it.
    pub certificate: Option<Arc<Certificate>>,
    pub login: Option<LoginAttempt>,
    /// The SVRCONN that its calls name.
    pub channel: Option<ChannelName>,
    /// It is a part of the queue manager, which acts with these rights.
    pub acts_as: Option<Principal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoginAttempt {
    pub user: String,
    /// The password was right.
    pub proven: bool,
}

impl Caller {
    pub fn owner(user: impl Into<String>, address: Option<IpAddr>) -> Self {
        Self {
            user: user.into(),
            address,
            is_owner: true,
            ..Self::default()
        }
    }

    pub fn internal(principal: Principal) -> Self {
        Self {
            acts_as: Some(principal.clone()),
            ..Self::owner(principal.name(), None)
        }
    }

    /// `None` for a local client that names none.
    pub fn channel_in_use(&self) -> Option<ChannelName> {
        let default = || {
            DEFAULT_CHANNEL
                .parse()
                .ok()
                .filter(|_| self.address.is_some())
        };
        self.channel.clone().or_else(default)
    }

    pub fn has_proof(&self) -> bool {
        self.is_owner || self.certificate.is_some() || self.proven_user().is_some()
    }

    /// The one whose password it gave.
    pub fn proven_user(&self) -> Option<&str> {
        self.login
            .as_ref()
            .filter(|login| login.proven)
            .map(|login| login.user.as_str())
    }

    /// What it has shown itself to be, whatever user it is then given.
    pub fn proven_name(&self) -> Option<&str> {
        self.proven_user()
            .or(Some(self.user.as_str()).filter(|name| !name.is_empty()))
    }
}
