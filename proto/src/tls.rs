use std::sync::Arc;

use rustls::{CipherSuite, NamedGroup, crypto::CryptoProvider};

/// The cryptography of every TLS connection, with the fastest choices first.
pub fn tls_provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, which is not promised"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    provider
        .cipher_suites
        .sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    provider
        .kx_groups
        .sort_by_key(|group| group.name() != NamedGroup::X25519);
    Arc::new(provider)
}
