//! Which certificates a client takes for a queue manager's.

use std::sync::Arc;

use ferrymq_proto::{Certificate, PeerPattern};
use rustls::{
    CertificateError, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
};

/// A trusted CA must have signed it. It must match the pattern if there is one, and otherwise name
/// the host that was dialled, or the name that a data root gives every queue manager.
#[derive(Debug)]
pub struct Verifier {
    pub signed: Arc<WebPkiServerVerifier>,
    pub host: Option<ServerName<'static>>,
    pub peer: Option<PeerPattern>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        usual_name: &ServerName<'_>,
        response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verify = |name| {
            self.signed
                .verify_server_cert(certificate, intermediates, name, response, now)
        };
        let verdict =
            verify(usual_name).or_else(|fault| self.host.as_ref().map_or(Err(fault), verify));
        let Some(pattern) = &self.peer else {
            return verdict;
        };
        // rustls looks at the name last, once the chain has been found good.
        let is_signed = matches!(
            verdict,
            Ok(_)
                | Err(Error::InvalidCertificate(
                    CertificateError::NotValidForName
                        | CertificateError::NotValidForNameContext { .. }
                ))
        );
        match Certificate::read(&[certificate]) {
            _ if !is_signed => verdict,
            Ok(read) if pattern.matches(&read.subject) => Ok(ServerCertVerified::assertion()),
            _ => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signed.supported_verify_schemes()
    }
}
