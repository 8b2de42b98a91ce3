//! A queue manager's key and certificate, whom it trusts, and whose a certificate is.

use std::{
    fmt,
    sync::{Arc, PoisonError, RwLock},
};

use ferrymq_proto::{Certificate, Error, QueueManagerName, Reason, link::KeyId, tls_provider};
use ring::hmac;
use rustls::{
    ClientConfig, ServerConfig, SignatureScheme,
    client::{ResolvesClientCert, Resumption},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, NoServerSessionStorage, ResolvesServerCert, danger::ClientCertVerifier},
    sign::CertifiedKey,
    version::TLS13,
};

use crate::Authorities;

/// Its clones, and the TLS configurations made from them, all follow a renewal.
#[derive(Clone)]
pub struct Credentials {
    current: Arc<Current>,
    /// Made from the private key, so that secrets derived from it outlast a restart.
    seed: hmac::Key,
}

#[derive(Debug)]
struct Current(RwLock<(Arc<CertifiedKey>, Arc<Authorities>)>);

/// Whose certificate it is, by the subject's organizational unit and common name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    QueueManager(QueueManagerName),
    Administrator(String),
    /// It has neither unit. The name is empty unless there is exactly one.
    Other(String),
}

impl Credentials {
    /// `certificate` may be a chain, and `authority` may hold several CAs.
    pub fn from_pem(certificate: &[u8], key: &[u8], authority: &[u8]) -> Result<Self, Error> {
        Self::new(certificate, key, Authorities::from_pem(authority)?)
    }

    pub fn new(certificate: &[u8], key: &[u8], authorities: Authorities) -> Result<Self, Error> {
        let chain = certificates(certificate, "certificate")?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(key))
            .map_err(|error| unusable("private key", error))?;
        let seed = hmac::Key::new(hmac::HMAC_SHA256, key.secret_der());
        let certified = CertifiedKey::from_der(chain, key, &tls_provider())
            .map_err(|error| unusable("certificate with its private key", error))?;
        let current = Current(RwLock::new((Arc::new(certified), Arc::new(authorities))));
        Ok(Self {
            current: Arc::new(current),
            seed,
        })
    }

    pub fn key(&self) -> Result<KeyId, Error> {
        crate::identity::key_of(&self.current.read().0.cert[0])
    }

    pub fn certificate(&self) -> Result<Certificate, Error> {
        Certificate::read(&self.current.read().0.cert)
    }

    /// Those of partners.
    pub fn authorities(&self) -> Arc<Authorities> {
        self.current.read().1
    }

    /// TLS 1.3 for callers that have no certificate, or one that `callers` signed.
    pub fn server_config(&self, callers: &Authorities, alpn: &[u8]) -> Result<ServerConfig, Error> {
        self.server_config_with(callers.optional_verifier()?, alpn)
    }

    /// Resumption would skip `verifier`, so it is off.
    pub(crate) fn server_config_with(
        &self,
        verifier: Arc<dyn ClientCertVerifier>,
        alpn: &[u8],
    ) -> Result<ServerConfig, Error> {
        let mut config = ServerConfig::builder_with_provider(tls_provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(|error| unusable("TLS configuration", error))?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.current.clone());
        config.alpn_protocols = vec![alpn.to_vec()];
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }

    /// TLS 1.3 to a server with a trusted certificate, presenting our own, without resumption.
    pub fn client_config(&self, alpn: &[u8]) -> Result<ClientConfig, Error> {
        let mut config = ClientConfig::builder_with_provider(tls_provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(|error| unusable("TLS configuration", error))?
            .with_root_certificates(self.authorities().roots.clone())
            .with_client_cert_resolver(self.current.clone());
        config.alpn_protocols = vec![alpn.to_vec()];
        config.resumption = Resumption::disabled();
        Ok(config)
    }

    /// Connections that are open are left as they are.
    pub(crate) fn renew(&self, newer: &Self) {
        let newer = newer.current.read();
        *self
            .current
            .0
            .write()
            .unwrap_or_else(PoisonError::into_inner) = newer;
    }

    /// A secret that depends only on the first private key and `purpose`.
    pub(crate) fn derive(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&self.seed, purpose.as_bytes())
    }
}

impl Current {
    fn read(&self) -> (Arc<CertifiedKey>, Arc<Authorities>) {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.read().0)
    }
}

impl ResolvesClientCert for Current {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.read().0)
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

impl Holder {
    /// The organizational unit of the certificates that a data root issues to queue managers.
    pub const QUEUE_MANAGER_UNIT: &str = "FerryMQ queue manager";
    /// The organizational unit of an administrator's certificate.
    pub const ADMINISTRATOR_UNIT: &str = "FerryMQ administrator";

    /// It does not say whether to believe the certificate.
    pub fn of(certificate: &Certificate) -> Self {
        let name = certificate.subject.only("CN").unwrap_or_default();
        match (certificate.subject.only("OU"), name.parse()) {
            (Some(Self::QUEUE_MANAGER_UNIT), Ok(name)) => Self::QueueManager(name),
            (Some(Self::ADMINISTRATOR_UNIT), _) => Self::Administrator(name.to_owned()),
            _ => Self::Other(name.to_owned()),
        }
    }

    /// The name under which its holder may be one end of a channel.
    pub(crate) fn partner(certificate: &Certificate) -> Result<QueueManagerName, Error> {
        let whose = match Self::of(certificate) {
            Self::QueueManager(name) => return Ok(name),
            Self::Administrator(user) => format!("administrator {user:?}"),
            Self::Other(name) => match name.parse() {
                Ok(name) if !certificate.only_for_clients => return Ok(name),
                _ => format!("client {:?}", name.chars().take(64).collect::<String>()),
            },
        };
        let cause = format!("the certificate belongs to {whose}, not to a queue manager");
        Err(Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(
            "Use one whose CN is the queue manager's name, and that may serve both clients and servers.",
        ))
    }
}

pub(crate) fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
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
