//! The CA that the queue managers of one data root share.

use std::path::Path;

use ferrymq_channel_agent::{Credentials, Holder};
use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason, TLS_SERVER_NAME};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, SignatureAlgorithm,
};
use time::{Duration, OffsetDateTime};

use crate::files;

pub const CERTIFICATE_FILE: &str = "ca.pem";
const KEY_FILE: &str = "ca.key";
const ADMINISTRATOR_CERTIFICATE_FILE: &str = "admin.pem";
const ADMINISTRATOR_KEY_FILE: &str = "admin.key";
const ADMINISTRATOR: &str = "admin";

/// Where a new CA is put together, beside its final place.
const STAGING_DIR: &str = ".ca.new";

/// rcgen would choose P-384, whose handshakes take ten times as long.
const KEY_ALGORITHM: &SignatureAlgorithm = &PKCS_ECDSA_P256_SHA256;

const VALIDITY: Duration = Duration::days(100 * 365);

/// A partner whose clock is behind must still accept a new certificate.
const BACKDATING: Duration = Duration::days(365);

pub struct Authority(Issuer<'static, KeyPair>);

/// In PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn open_or_create(root: &DataRoot) -> Result<Self, Error> {
        let directory = root.authority_dir();
        files::create_directory(root.path())?;
        let _lock = files::lock_directory(root.path())?;
        if files::is_absent_or_empty(&directory)? {
            let staging = root.path().join(STAGING_DIR);
            files::remove_directory(&staging)?;
            Self::create(&staging)?;
            files::rename(&staging, &directory)?;
        }
        // Also if it was there: whoever made it may have been killed before this step.
        files::sync_directory(root.path())?;
        Self::open(&directory)
    }

    pub fn issue_queue_manager(&self, name: &QueueManagerName) -> Result<Issued, Error> {
        let hosts = [TLS_SERVER_NAME, "localhost", "127.0.0.1"];
        let mut params = params(name.as_str(), Holder::QUEUE_MANAGER_UNIT, &hosts)?;
        params
            .extended_key_usages
            .push(ExtendedKeyUsagePurpose::ServerAuth);
        self.issue(params)
    }

    pub fn issue_client(&self, user: &str) -> Result<Issued, Error> {
        self.issue(params(user, "FerryMQ client", &[])?)
    }

    fn create(directory: &Path) -> Result<(), Error> {
        let key = KeyPair::generate_for(KEY_ALGORITHM).map_err(cannot_issue)?;
        // With a name of its own, another data root's CA is reported as unknown, not as forged.
        let point = key.public_key_raw().iter().rev().take(8);
        let id: String = point.map(|byte| format!("{byte:02x}")).collect();
        let mut own = params(&format!("FerryMQ CA {id}"), "FerryMQ data root", &[])?;
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let certificate = own.self_signed(&key).map_err(cannot_issue)?;

        files::create_directory(directory)?;
        files::write(&directory.join(KEY_FILE), &key.serialize_pem())?;
        files::write(&directory.join(CERTIFICATE_FILE), &certificate.pem())?;
        let administrator = Self(Issuer::new(own, key)).issue(params(
            ADMINISTRATOR,
            Holder::ADMINISTRATOR_UNIT,
            &[],
        )?)?;
        files::write(&directory.join(ADMINISTRATOR_KEY_FILE), &administrator.key)?;
        files::write(
            &directory.join(ADMINISTRATOR_CERTIFICATE_FILE),
            &administrator.certificate,
        )?;
        files::sync_directory(directory)
    }

    fn open(directory: &Path) -> Result<Self, Error> {
        let damaged = |why: &dyn std::fmt::Display| {
            let cause = format!("the CA in {} is damaged: {why}", directory.display());
            Error::new(Reason::SSL_INITIALIZATION_ERROR, cause)
                .with_remedy("Restore that directory from a backup.")
        };
        let certificate = files::read(&directory.join(CERTIFICATE_FILE))?;
        let key = files::read_private(&directory.join(KEY_FILE))?;
        // A key that is not the certificate's would issue certificates that nobody accepts.
        Credentials::from_pem(
            certificate.as_bytes(),
            key.as_bytes(),
            certificate.as_bytes(),
        )
        .map_err(|error| damaged(&error.cause()))?;
        KeyPair::from_pem(&key)
            .and_then(|key| Issuer::from_ca_cert_pem(&certificate, key))
            .map(Self)
            .map_err(|error| damaged(&error))
    }

    fn issue(&self, mut params: CertificateParams) -> Result<Issued, Error> {
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params
            .extended_key_usages
            .push(ExtendedKeyUsagePurpose::ClientAuth);
        let key = KeyPair::generate_for(KEY_ALGORITHM).map_err(cannot_issue)?;
        let certificate = params.signed_by(&key, &self.0).map_err(cannot_issue)?;
        Ok(Issued {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
        })
    }
}

fn params(common_name: &str, unit: &str, hosts: &[&str]) -> Result<CertificateParams, Error> {
    let hosts: Vec<String> = hosts.iter().map(|host| (*host).to_owned()).collect();
    let mut params = CertificateParams::new(hosts).map_err(cannot_issue)?;
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::OrganizationalUnitName, unit);
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    let now = OffsetDateTime::now_utc();
    params.not_before = now - BACKDATING;
    params.not_after = now + VALIDITY;
    Ok(params)
}

fn cannot_issue(error: rcgen::Error) -> Error {
    Error::new(
        Reason::SSL_INITIALIZATION_ERROR,
        format!("a certificate cannot be made: {error}"),
    )
    .with_remedy("Check the system's clock and its source of random numbers.")
}
