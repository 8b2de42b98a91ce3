use std::{
    fmt::Display,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use ferrymq_proto::{PeerPattern, TLS_SERVER_NAME, tls_provider};
use rustls::{
    CertificateError, ClientConfig, RootCertStore,
    client::{Resumption, WebPkiServerVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use tokio::{io::AsyncBufReadExt, net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::verifier::Verifier;
use crate::{Error, Reason, Result};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Whom a network client trusts, and how it proves who it is. The files are PEM, and are read on
/// each connect.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tls {
    ca: PathBuf,
    certificate_and_key: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    /// Trusts the queue managers whose certificates were signed by a CA in this file.
    pub fn new(ca: impl Into<PathBuf>) -> Self {
        Self {
            ca: ca.into(),
            certificate_and_key: None,
        }
    }

    /// Presents this certificate, which a CA that the queue manager trusts must have signed.
    pub fn client_certificate(
        mut self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.certificate_and_key = Some((certificate.into(), key.into()));
        self
    }

    /// `address` is `host:port`.
    pub(super) fn connector(
        &self,
        address: &str,
        peer: Option<&PeerPattern>,
    ) -> Result<TlsConnector> {
        let mut roots = RootCertStore::empty();
        for authority in read_certificates(&self.ca)? {
            let added = roots.add(authority);
            added.map_err(|fault| unusable(&self.ca, fault))?;
        }
        let provider = tls_provider();
        let signed = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone());
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let verifier = Verifier {
            signed: signed.build().map_err(|fault| unusable(&self.ca, fault))?,
            host: host.trim_matches(['[', ']']).to_owned().try_into().ok(),
            peer: peer.cloned(),
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(|fault| Error::new(Reason::SSL_INITIALIZATION_ERROR, fault.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.certificate_and_key {
            Some((certificate, key)) => builder
                .with_client_auth_cert(read_certificates(certificate)?, read_key(key)?)
                .map_err(|fault| match fault {
                    rustls::Error::InvalidCertificate(_) => unusable(
                        certificate,
                        "it is not a valid X.509 certificate of version 3",
                    ),
                    _ => unusable(key, fault),
                })?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would skip the certificate checks.
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config).into())
    }
}

pub(super) async fn handshake(
    connector: &TlsConnector,
    stream: TcpStream,
    address: &str,
) -> Result<TlsStream<TcpStream>> {
    let accepted = async {
        let name = ServerName::try_from(TLS_SERVER_NAME).map_err(io::Error::other)?;
        let mut stream = connector.connect(name, stream).await?;
        // In TLS 1.3 the client finishes before the server has judged its certificate. The verdict
        // is what comes next: an alert, or the HTTP/2 settings that the server opens with.
        if stream.fill_buf().await?.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(stream)
    };
    let outcome = timeout(HANDSHAKE_TIMEOUT, accepted).await;
    outcome
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .map_err(|fault| handshake_failure(address, &fault).with_object(address))
}

fn handshake_failure(address: &str, fault: &io::Error) -> Error {
    let (cause, remedy) = match fault.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::ApplicationVerificationFailure,
        )) => (
            format!(
                "the certificate of the server at {address} does not match the channel's peer name"
            ),
            "Check the address, and certificatePeerName in the channel table.",
        ),
        Some(rustls::Error::InvalidCertificate(_)) => (
            format!("the certificate of the server at {address} is not trusted"),
            "Use the CA that signed it, such as ca/ca.pem of its data root. Another CA's certificate must name the host.",
        ),
        Some(rustls::Error::AlertReceived(_)) => (
            format!("the server at {address} refused this client"),
            "Present a client certificate signed by a CA that the queue manager trusts.",
        ),
        _ => (
            format!("the TLS handshake with {address} failed"),
            "Check that a FerryMQ listener has that port, and see its queue manager's log.",
        ),
    };
    let cause = format!("{cause} ({fault})");
    Error::new(Reason::SSL_INITIALIZATION_ERROR, cause).with_remedy(remedy)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&read_pem(path)?)
        .collect::<Result<_, _>>()
        .map_err(|fault| unusable(path, fault))?;
    if certificates.is_empty() {
        return Err(unusable(path, "it holds no certificate"));
    }
    Ok(certificates)
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(&read_pem(path)?)
        .map_err(|fault| unusable(path, format_args!("no private key: {fault}")))
}

/// Drops the byte order mark that some editors add, which would hide the first PEM header.
fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).map_err(|fault| unusable(path, fault))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(text.to_vec())
}

fn unusable(path: &Path, fault: impl Display) -> Error {
    let cause = format!("the TLS file {path:?} cannot be used ({fault})");
    Error::new(Reason::SSL_INITIALIZATION_ERROR, cause).with_remedy(
        "Name readable PEM files: the CA's certificate, the client's certificate and its key.",
    )
}
