//! TLS for channels. The handshake proves only that the peer holds its certificate's key, so that
//! a pinned key, an invited stranger and a CA's signature can all be judged in one place afterwards.

use std::{net::SocketAddr, sync::Arc};

use ferrymq_proto::{
    Certificate, Error,
    link::{KeyId, Peer, Transport},
    tls_provider,
};
use ring::digest::{SHA256, digest};
use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{
        ParsedCertificate,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};

use crate::{
    credentials::{Credentials, Holder, unusable},
    transport::canonical,
};

pub const ALPN: &[u8] = b"ferrymq-channel";

#[derive(Debug)]
pub struct Identity {
    pub client: Arc<ClientConfig>,
    pub server: Arc<ServerConfig>,
    credentials: Credentials,
}

/// Takes any certificate, and checks the handshake's signature against it.
#[derive(Debug)]
struct KeyHolder(WebPkiSupportedAlgorithms);

impl Identity {
    pub fn new(credentials: &Credentials) -> Result<Self, Error> {
        let verifier = Arc::new(KeyHolder(tls_provider().signature_verification_algorithms));
        let mut client = credentials.client_config(ALPN)?;
        client
            .dangerous()
            .set_certificate_verifier(verifier.clone());
        Ok(Self {
            client: Arc::new(client),
            server: Arc::new(credentials.server_config_with(verifier, ALPN)?),
            credentials: credentials.clone(),
        })
    }

    /// `chain` must come from a completed handshake.
    pub fn peer(
        &self,
        chain: &[CertificateDer<'_>],
        address: SocketAddr,
        transport: Transport,
    ) -> Result<Peer, Error> {
        let (mut certificate, authorities) =
            (Certificate::read(chain)?, self.credentials.authorities());
        certificate.revoked = authorities.objection(chain).map(|objection| objection.why);
        Ok(Peer {
            name: Holder::partner(&certificate)?,
            key: key_of(&chain[0])?,
            certified: certificate.revoked.is_none() && authorities.certifies(chain),
            certificate: Arc::new(certificate),
            address: canonical(address),
            transport,
        })
    }
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    let digest = digest(&SHA256, bytes);
    digest.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// It reads the key with the same parser as the handshake did.
pub fn key_of(certificate: &CertificateDer<'_>) -> Result<KeyId, Error> {
    let parsed =
        ParsedCertificate::try_from(certificate).map_err(|error| unusable("certificate", error))?;
    Ok(KeyId(sha256(&parsed.subject_public_key_info())))
}

type Verdict<T> = Result<T, rustls::Error>;

/// The two verifier traits check signatures alike.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            verify_tls13_signature(message, certificate, signature, &self.0)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.0.supported_schemes()
        }
    };
}

impl ServerCertVerifier for KeyHolder {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for KeyHolder {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        Ok(ClientCertVerified::assertion())
    }

    signature_checks!();
}
