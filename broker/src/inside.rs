//! The way in for the parts of the process that are the queue manager's clients.

use std::{net::IpAddr, sync::Arc};

use ferrymq_engine::Caller;
use ferrymq_proto::{Channel, Error, Introduction};
use ferrymq_security::{Principal, Standing};
use rustls::ServerConfig;
use tokio::sync::watch;

use crate::{
    certificates::Certificates,
    network::{LocalSocket, network_caller},
    services::{Entrance, in_process_channel},
};

#[derive(Clone)]
pub struct Inside {
    pub(crate) entrance: Entrance,
    pub(crate) certificates: Arc<Certificates>,
    pub(crate) serving: watch::Receiver<bool>,
}

impl Inside {
    /// With the rights that a message's `authority` stands for. No rule on logins applies.
    pub async fn channel(self, authority: Option<Arc<str>>) -> Result<Channel, Error> {
        let principal = match &authority {
            Some(authority) => Principal::from_authority(authority),
            None => Principal::new(Standing::Owner, &LocalSocket::owner().user),
        };
        in_process_channel(
            self.entrance,
            Caller::internal(principal),
            Introduction::default(),
        )
        .await
    }

    /// As on the local socket.
    pub async fn owner(&self) -> Result<Channel, Error> {
        in_process_channel(
            self.entrance.clone(),
            LocalSocket::owner(),
            Introduction::default(),
        )
        .await
    }

    /// Each call is judged as if it had come to a listener. `chain` is what [`Self::tls`] verified.
    pub async fn visitor(
        &self,
        address: IpAddr,
        chain: Option<&[Vec<u8>]>,
        introduction: Introduction,
    ) -> Result<Channel, Error> {
        let caller = network_caller(&self.certificates.clients(), address, chain)?;
        in_process_channel(self.entrance.clone(), caller, introduction).await
    }

    /// A listener's certificate and trust, for another protocol.
    pub fn tls(&self, alpn: &[u8]) -> ServerConfig {
        let mut config = ServerConfig::clone(&self.certificates.clients().acceptor);
        config.alpn_protocols = vec![alpn.to_vec()];
        config
    }

    /// Its listeners have started, and it has not been told to end.
    pub fn is_serving(&self) -> bool {
        *self.serving.borrow()
    }
}
