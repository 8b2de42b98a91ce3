//! The CAs that are trusted, and the certificates that they have revoked.

use std::sync::Arc;

use ferrymq_proto::{Error, tls_provider};
use rustls::{
    CertificateError, RootCertStore,
    pki_types::{CertificateDer, CertificateRevocationListDer, UnixTime},
    server::{ClientCertVerifierBuilder, WebPkiClientVerifier, danger::ClientCertVerifier},
};

use crate::credentials::{certificates, unusable};

#[derive(Clone, Debug)]
pub struct Authorities {
    pub(crate) roots: Arc<RootCertStore>,
    signed: Arc<dyn ClientCertVerifier>,
    /// One for each list, with its source. A single verifier would heed only one list of each CA.
    lists: Vec<(String, Arc<dyn ClientCertVerifier>)>,
    /// Why the lists that should be here are not.
    ignorance: Option<String>,
}

/// Why a certificate that a trusted CA signed is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    /// It follows "the certificate".
    pub why: String,
    /// A list names it. Otherwise it is only not known to be good.
    pub is_revoked: bool,
}

impl Authorities {
    pub fn from_pem(authorities: &[u8]) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        for authority in certificates(authorities, "CA certificate")? {
            roots
                .add(authority)
                .map_err(|error| unusable("CA certificate", error))?;
        }
        let roots = Arc::new(roots);
        let signed = builder(&roots)
            .build()
            .map_err(|error| unusable("CA certificate", error))?;
        Ok(Self {
            roots,
            signed,
            lists: Vec::new(),
            ignorance: None,
        })
    }

    /// A CA needs no list, but one that it has must be current.
    pub fn heed(&mut self, source: &str, list: &[u8]) -> Result<(), Error> {
        let verifier = builder(&self.roots)
            .with_crls([CertificateRevocationListDer::from(list.to_vec())])
            .allow_unknown_revocation_status()
            .enforce_revocation_expiration()
            .build()
            .map_err(|error| {
                unusable(&format!("revocation list of {source}"), error)
                    .with_remedy("Give a version 2 list with a CRL number, in PEM or DER.")
            })?;
        self.lists.push((source.to_owned(), verifier));
        Ok(())
    }

    /// From now on it objects to every certificate, for this reason.
    pub fn doubt(&mut self, ignorance: &str) {
        self.ignorance = Some(ignorance.to_owned());
    }

    pub fn certifies(&self, chain: &[impl AsRef<[u8]>]) -> bool {
        verify(&*self.signed, chain).is_ok()
    }

    pub fn objection(&self, chain: &[impl AsRef<[u8]>]) -> Option<Objection> {
        if (self.lists.is_empty() && self.ignorance.is_none()) || !self.certifies(chain) {
            return None;
        }
        let doubt = |why| Objection {
            why: format!("may have been revoked: {why}"),
            is_revoked: false,
        };
        let objections = self.lists.iter().filter_map(|(source, list)| {
            Some(match verify(&**list, chain).err()? {
                rustls::Error::InvalidCertificate(CertificateError::Revoked) => Objection {
                    why: format!("is revoked by the list of {source}"),
                    is_revoked: true,
                },
                rustls::Error::InvalidCertificate(
                    CertificateError::ExpiredRevocationList
                    | CertificateError::ExpiredRevocationListContext { .. },
                ) => doubt(format!("the list of {source} has expired")),
                other => doubt(format!("the list of {source} cannot be used ({other})")),
            })
        });
        objections
            .chain(self.ignorance.clone().map(doubt))
            .max_by_key(|objection| objection.is_revoked)
    }

    /// For a handshake that takes a certificate of theirs, or none.
    pub(crate) fn optional_verifier(&self) -> Result<Arc<dyn ClientCertVerifier>, Error> {
        let verifier = builder(&self.roots).allow_unauthenticated().build();
        verifier.map_err(|error| unusable("CA certificate", error))
    }
}

fn builder(roots: &Arc<RootCertStore>) -> ClientCertVerifierBuilder {
    WebPkiClientVerifier::builder_with_provider(roots.clone(), tls_provider())
}

/// Every queue manager both dials and answers, so its certificate too must do for a caller.
fn verify(
    verifier: &dyn ClientCertVerifier,
    chain: &[impl AsRef<[u8]>],
) -> Result<(), rustls::Error> {
    let chain: Vec<_> = chain
        .iter()
        .map(|one| CertificateDer::from(one.as_ref()))
        .collect();
    let (certificate, intermediates) = chain
        .split_first()
        .ok_or(rustls::Error::NoCertificatesPresented)?;
    verifier
        .verify_client_cert(certificate, intermediates, UnixTime::now())
        .map(drop)
}
