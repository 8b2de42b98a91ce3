//! A queue manager's identity on the network, and how QUIC is tuned for channels.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use ferrymq_proto::{
    Error,
    link::{KeyId, Partner, Peer, Transport},
};
use quinn::{
    ClientConfig, Connection, EndpointConfig, MtuDiscoveryConfig, ServerConfig, TransportConfig,
    VarInt,
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;
use rustls::pki_types::CertificateDer;

use super::congestion::LossTolerant;
use crate::{
    credentials::{Credentials, Holder, unusable},
    identity::Identity,
    protocol::{SILENCE_LIMIT, WINDOW_BYTES},
};

pub const QUIC_VERSION: u32 = 1;

/// quinn hands the kernel up to ten datagrams at once, and together they must fit in 64 KiB.
pub const MAX_DATAGRAM_BYTES: u16 = 6500;

/// Low, so that a lost first packet is soon repeated. A long link pays with a few duplicates.
const INITIAL_RTT: Duration = Duration::from_millis(50);

/// Bounds on callers that the listener has not yet looked at.
const MAX_WAITING_CALLERS: usize = 256;
const WAITING_CALLER_BYTES: u64 = 16 << 10;

/// One queue manager, as its partners know it.
#[derive(Debug)]
pub struct Site {
    local: Partner,
    credentials: Credentials,
    pub(crate) identity: Identity,
    pub(super) client: ClientConfig,
    pub(super) server: ServerConfig,
}

impl Site {
    pub fn new(local: Partner, credentials: &Credentials) -> Result<Arc<Self>, Error> {
        check_owner(credentials, &local)?;
        let identity = Identity::new(credentials)?;
        let tls = QuicClientConfig::try_from(identity.client.clone())
            .map_err(|error| unusable("TLS configuration", error))?;
        let mut client = ClientConfig::new(Arc::new(tls));
        client.transport_config(transport(0));
        let tls = QuicServerConfig::try_from(identity.server.clone())
            .map_err(|error| unusable("TLS configuration", error))?;
        let mut server = ServerConfig::with_crypto(Arc::new(tls));
        server
            .transport_config(transport(1))
            .max_incoming(MAX_WAITING_CALLERS)
            .incoming_buffer_size(WAITING_CALLER_BYTES);
        Ok(Arc::new(Self {
            local,
            credentials: credentials.clone(),
            identity,
            client,
            server,
        }))
    }

    pub fn local(&self) -> &Partner {
        &self.local
    }

    pub fn key(&self) -> KeyId {
        self.credentials
            .key()
            .expect("it was read before it was taken")
    }

    /// What would keep [`Self::renew`] from taking them.
    pub fn check_renewal(&self, newer: &Credentials) -> Result<(), Error> {
        check_owner(newer, &self.local)
    }

    /// New connections use these credentials. Open ones go on.
    pub fn renew(&self, newer: &Credentials) -> Result<(), Error> {
        self.check_renewal(newer)
            .map(|()| self.credentials.renew(newer))
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub(super) fn quic_peer(&self, connection: &Connection) -> Result<Peer, Error> {
        let identity = connection.peer_identity();
        let chain = identity
            .as_ref()
            .and_then(|identity| identity.downcast_ref::<Vec<CertificateDer<'static>>>());
        self.identity.peer(
            chain.map_or(&[], Vec::as_slice),
            connection.remote_address(),
            Transport::Quic,
        )
    }

    /// The configuration of a listener, and what recognises its connection ids.
    ///
    /// Its keys are the same after a restart, so it can tell a sender at once that their connection
    /// is gone. They differ by address, or one listener could be made to reset another's connections.
    pub(super) fn listener_config(
        &self,
        address: SocketAddr,
    ) -> (EndpointConfig, HashedConnectionIdGenerator) {
        let reset_key = self
            .credentials
            .derive(&format!("stateless reset {address}"));
        let id_secret = self.credentials.derive(&format!("connection id {address}"));
        let id_key = id_secret
            .as_ref()
            .iter()
            .fold(0, |key, byte| key << 8 | u64::from(*byte));
        let mut config = endpoint_config();
        config
            .reset_key(Arc::new(hmac::Key::new(
                hmac::HMAC_SHA256,
                reset_key.as_ref(),
            )))
            .cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)));
        (config, HashedConnectionIdGenerator::from_key(id_key))
    }
}

fn check_owner(credentials: &Credentials, local: &Partner) -> Result<(), Error> {
    credentials.key()?;
    let named = Holder::partner(&credentials.certificate()?)?;
    if named != local.name {
        let why = format!("it names queue manager {named}, not {}", local.name);
        return Err(unusable("certificate", why)
            .with_remedy("Use one whose CN is the queue manager's name."));
    }
    Ok(())
}

pub fn endpoint_config() -> EndpointConfig {
    let mut config = EndpointConfig::default();
    config
        .supported_versions(vec![QUIC_VERSION])
        .max_udp_payload_size(MAX_DATAGRAM_BYTES)
        .expect("the size is one that QUIC allows");
    config
}

fn transport(streams_accepted: u32) -> Arc<TransportConfig> {
    let window = VarInt::from_u32(WINDOW_BYTES as u32);
    // The protocol's own limit comes first, and gives the better error.
    let idle_millis = VarInt::from_u32(2 * SILENCE_LIMIT.as_millis() as u32);
    let mut discovery = MtuDiscoveryConfig::default();
    discovery.upper_bound(MAX_DATAGRAM_BYTES);
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(streams_accepted.into())
        .max_concurrent_uni_streams(0u32.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(window)
        .receive_window(window)
        .send_window(WINDOW_BYTES)
        .max_idle_timeout(Some(idle_millis.into()))
        .initial_rtt(INITIAL_RTT)
        .congestion_controller_factory(Arc::new(LossTolerant))
        .mtu_discovery_config(Some(discovery));
    Arc::new(config)
}
