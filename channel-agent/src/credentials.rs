//! A queue manager's key and certificate, whom it trusts, and what a certificate says.

use std::{fmt, sync::Arc};

use ferrymq_proto::{Error, QueueManagerName, Reason, link::KeyId};
use ring::hmac;
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    client::Resumption,
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{NoServerSessionStorage, WebPkiClientVerifier, danger::ClientCertVerifier},
    sign::{CertifiedKey, SingleCertAndKey},
    version::TLS13,
};
use x509_parser::{certificate::X509Certificate, prelude::FromDer, x509::AttributeTypeAndValue};

#[derive(Clone)]
pub struct Credentials {
    certified: Arc<CertifiedKey>,
    authorities: Arc<RootCertStore>,
    provider: Arc<CryptoProvider>,
    /// Made from the private key, so that secrets derived from it outlast a restart.
    seed: hmac::Key,
}

/// Whose certificate it is: the subject's organizational unit, with its common name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    QueueManager(QueueManagerName),
    Administrator(String),
}

impl Credentials {
    /// `certificate` may be a chain, and `authority` may hold several CAs.
    pub fn from_pem(certificate: &[u8], key: &[u8], authority: &[u8]) -> Result<Self, Error> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, which is not promised"
        )]
        let mut provider = rustls::crypto::ring::default_provider();
        // With AES instructions this is the fastest suite, and every partner offers it.
        provider
            .cipher_suites
            .sort_by_key(|suite| suite.suite() != rustls::CipherSuite::TLS13_AES_128_GCM_SHA256);
        let chain = certificates(certificate, "certificate")?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(key))
            .map_err(|error| unusable("private key", error))?;
        let seed = hmac::Key::new(hmac::HMAC_SHA256, key.secret_der());
        let certified = CertifiedKey::from_der(chain, key, &provider)
            .map_err(|error| unusable("certificate with its private key", error))?;
        let mut authorities = RootCertStore::empty();
        for authority in certificates(authority, "CA certificate")? {
            authorities
                .add(authority)
                .map_err(|error| unusable("CA certificate", error))?;
        }
        Ok(Self {
            certified: Arc::new(certified),
            authorities: Arc::new(authorities),
            provider: Arc::new(provider),
            seed,
        })
    }

    pub fn key(&self) -> Result<KeyId, Error> {
        crate::identity::key_of(self.certificate()?)
    }

    pub fn holder(&self) -> Result<Holder, Error> {
        Holder::of(self.certificate()?)
    }

    /// TLS 1.3 for callers with a trusted certificate.
    pub fn server_config(&self, alpn: &[u8]) -> Result<ServerConfig, Error> {
        self.server_config_with(self.verifier(&self.authorities)?, alpn)
    }

    /// Resumption would skip `verifier`, so it is off.
    pub(crate) fn server_config_with(
        &self,
        verifier: Arc<dyn ClientCertVerifier>,
        alpn: &[u8],
    ) -> Result<ServerConfig, Error> {
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(|error| unusable("TLS configuration", error))?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(self.certified.clone())));
        config.alpn_protocols = vec![alpn.to_vec()];
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }

    /// TLS 1.3 to a server with a trusted certificate, presenting our own, without resumption.
    pub fn client_config(&self, alpn: &[u8]) -> Result<ClientConfig, Error> {
        let mut config = ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(|error| unusable("TLS configuration", error))?
            .with_root_certificates(self.authorities.clone())
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(self.certified.clone())));
        config.alpn_protocols = vec![alpn.to_vec()];
        config.resumption = Resumption::disabled();
        Ok(config)
    }

    pub(crate) fn certificate(&self) -> Result<&CertificateDer<'_>, Error> {
        let certificate = self.certified.end_entity_cert();
        certificate.map_err(|error| unusable("certificate", error))
    }

    pub(crate) fn signature_algorithms(&self) -> WebPkiSupportedAlgorithms {
        self.provider.signature_verification_algorithms
    }

    /// Accepts the queue managers that a trusted CA certifies.
    pub(crate) fn partner_verifier(&self) -> Result<Arc<dyn ClientCertVerifier>, Error> {
        self.verifier(&self.authorities)
    }

    fn verifier(
        &self,
        authorities: &Arc<RootCertStore>,
    ) -> Result<Arc<dyn ClientCertVerifier>, Error> {
        WebPkiClientVerifier::builder_with_provider(authorities.clone(), self.provider.clone())
            .build()
            .map_err(|error| unusable("CA certificate", error))
    }

    /// A secret that depends only on the private key and `purpose`.
    pub(crate) fn derive(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&self.seed, purpose.as_bytes())
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

impl Holder {
    /// The organizational unit of a queue manager's certificate.
    pub const QUEUE_MANAGER_UNIT: &str = "FerryMQ queue manager";
    /// The organizational unit of an administrator's certificate.
    pub const ADMINISTRATOR_UNIT: &str = "FerryMQ administrator";

    /// It only reads the certificate, and does not say whether to believe it.
    pub fn of(certificate: &CertificateDer<'_>) -> Result<Self, Error> {
        let (_, parsed) = X509Certificate::from_der(certificate)
            .map_err(|error| unusable("certificate", error))?;
        let subject = parsed.subject();
        let holder = match (
            only(subject.iter_organizational_unit()),
            only(subject.iter_common_name()),
        ) {
            (Some(Self::QUEUE_MANAGER_UNIT), Some(name)) => {
                name.parse().ok().map(Self::QueueManager)
            }
            (Some(Self::ADMINISTRATOR_UNIT), Some(name)) => {
                Some(Self::Administrator(name.to_owned()))
            }
            _ => None,
        };
        holder.ok_or_else(|| {
            let subject: String = subject.to_string().chars().take(200).collect();
            let cause =
                format!("the certificate of {subject:?} names no queue manager or administrator");
            Error::new(Reason::NOT_AUTHORIZED, cause)
                .with_remedy("Use a certificate that FerryMQ issued.")
        })
    }

    /// The name under which the holder may be one end of a channel.
    pub(crate) fn into_partner(self) -> Result<QueueManagerName, Error> {
        match self {
            Self::QueueManager(name) => Ok(name),
            Self::Administrator(user) => {
                let cause = format!(
                    "the certificate belongs to administrator {user:?}, not to a queue manager"
                );
                Err(Error::new(Reason::NOT_AUTHORIZED, cause)
                    .with_remedy("Run a channel with the queue manager's own certificate."))
            }
        }
    }
}

/// The attribute's value, unless it is missing or ambiguous.
fn only<'a>(mut values: impl Iterator<Item = &'a AttributeTypeAndValue<'a>>) -> Option<&'a str> {
    let first = values.next()?.as_str().ok()?;
    values.next().is_none().then_some(first)
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(without_bom(pem))
        .collect::<Result<_, _>>()
        .map_err(|error| unusable(what, error))?;
    if all.is_empty() {
        return Err(unusable(what, "it holds no PEM certificate"));
    }
    Ok(all)
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

pub(crate) fn unusable(what: &str, why: impl fmt::Display) -> Error {
    Error::new(
        Reason::SSL_INITIALIZATION_ERROR,
        format!("the {what} cannot be used: {why}"),
    )
    .with_remedy("Restore the key and certificate files from a backup.")
}
