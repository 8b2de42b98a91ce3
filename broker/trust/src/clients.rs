//! Whose certificates a client may show, and what each proves.

use std::sync::Arc;

use ferrymq_channel_agent::{Authorities, Credentials, Holder, Objection};
use ferrymq_proto::{Certificate, Error, Reason};

pub struct ClientTrust {
    /// TLS for gRPC on TCP. A client need show no certificate.
    pub acceptor: Arc<rustls::ServerConfig>,
    /// The data root's CA, which alone makes an administrator.
    own: Authorities,
    all: Authorities,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Presented {
    pub name: String,
    pub is_administrator: bool,
    pub certificate: Certificate,
}

impl ClientTrust {
    pub(crate) fn new(
        credentials: &Credentials,
        own: Authorities,
        all: Authorities,
    ) -> Result<Self, Error> {
        let acceptor = Arc::new(credentials.server_config(&all, b"h2")?);
        Ok(Self { acceptor, own, all })
    }

    /// The acceptor must have verified it.
    pub fn identify(&self, chain: &[impl AsRef<[u8]>]) -> Result<Presented, Error> {
        let certificate = Certificate::read(chain)?;
        let (name, is_administrator) = match Holder::of(&certificate) {
            Holder::Administrator(name) => (name, self.own.certifies(chain)),
            Holder::Other(name) => (name, false),
            Holder::QueueManager(name) => {
                let cause = format!(
                    "the certificate belongs to queue manager {name}, not to a client or an administrator"
                );
                return Err(Error::new(Reason::NOT_AUTHORIZED, cause)
                    .with_remedy("Connect with admin.pem from the data root's ca directory, or with one from `ferry user certificate`."));
            }
        };
        Ok(Presented {
            name,
            is_administrator,
            certificate,
        })
    }

    /// A connection can outlast its certificate, or the trust in its CA.
    pub fn objection(&self, certificate: &Certificate) -> Option<Objection> {
        let lapsed = || Objection {
            why: "has expired, or its CA is no longer trusted".to_owned(),
            is_revoked: false,
        };
        self.all
            .objection(&certificate.chain)
            .or_else(|| (!self.all.certifies(&certificate.chain)).then(lapsed))
    }
}
