//! An operator's own CA.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ferrymq_integration_tests::QueueManager;
use rcgen::*;
use time::{Duration, OffsetDateTime};

use crate::support::Client;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

fn named(name: &str, hosts: Vec<String>) -> CertificateParams {
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::OrganizationName, "Bank");
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

/// A file in the queue manager's `tls` directory.
pub fn write(site: &QueueManager, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = site
        .root()
        .path()
        .join("qmgrs")
        .join(site.name())
        .join("tls")
        .join(name);
    write_private(&path, content);
    path
}

fn write_private(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
}

impl Authority {
    pub fn new() -> Self {
        let mut params = named("Bank CA", Vec::new());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Gives a queue manager a new key and certificate, and has it trust this CA's partners.
    pub fn equip(&self, site: &QueueManager, serial: u64) {
        let (certificate, key) = self.issue(named(site.name(), vec!["127.0.0.1".into()]), serial);
        write(site, "qmgr.pem", certificate);
        write(site, "qmgr.key", key);
        write(site, "trusted/bank.pem", self.pem());
    }

    pub fn client<'a>(&self, site: &'a QueueManager, name: &str, serial: u64) -> Client<'a> {
        let [certificate, key] = self.client_files(site, name, serial);
        Client::anonymous(site)
            .with(&format!("--cert={}", certificate.display()))
            .with(&format!("--key={}", key.display()))
    }

    pub fn client_files(&self, site: &QueueManager, name: &str, serial: u64) -> [PathBuf; 2] {
        let (certificate, key) = self.issue(named(name, Vec::new()), serial);
        [("pem", certificate), ("key", key)].map(|(ending, text)| {
            let path = site.root().path().join(format!("client{serial}.{ending}"));
            write_private(&path, text);
            path
        })
    }

    /// It is good for this many days, which may be past.
    pub fn list(&self, revoked: &[u64], days: i64) -> CertificateRevocationList {
        let now = OffsetDateTime::now_utc();
        let entry = |serial: &u64| RevokedCertParams {
            serial_number: (*serial).into(),
            revocation_time: now - Duration::days(9),
            reason_code: None,
            invalidity_date: None,
        };
        let params = CertificateRevocationListParams {
            this_update: now - Duration::days(9),
            next_update: now + Duration::days(days),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: revoked.iter().map(entry).collect(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        params.signed_by(&self.0).unwrap()
    }

    fn issue(&self, mut params: CertificateParams, serial: u64) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        params.serial_number = Some(serial.into());
        (
            params.signed_by(&key, &self.0).unwrap().pem(),
            key.serialize_pem(),
        )
    }
}
