//! Reads a queue manager's key, the CAs that it trusts and their revocation lists.

use std::path::{Path, PathBuf};

use ferrymq_channel_agent::{Authorities, Credentials};
use ferrymq_proto::{Certificate, DataRoot, DistinguishedName, Error, v1};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::{
    CERTIFICATE_FILE, CLIENTS_DIRECTORY, ClientTrust, KEY_FILE, REVOKED_DIRECTORY,
    TRUSTED_DIRECTORY, authority, files,
};

pub struct Trust {
    /// For channels.
    pub credentials: Credentials,
    pub clients: ClientTrust,
    /// The names of all the CAs.
    pub issuers: Vec<DistinguishedName>,
    /// Its own certificate's, and then the CAs'.
    pub expiries: Vec<v1::CertificateStatus>,
}

/// What directories have said about revocation.
#[derive(Clone, Default)]
pub struct Fetched {
    /// Each in DER, after its source.
    pub lists: Vec<(String, Vec<u8>)>,
    /// Why there are none, if there should be.
    pub ignorance: Option<String>,
}

/// `directory` is the queue manager's own, as [`issue`](crate::issue) wrote it.
pub fn load(root: &DataRoot, directory: &Path, fetched: &Fetched) -> Result<Trust, Error> {
    let own_path = root.authority_dir().join(authority::CERTIFICATE_FILE);
    let own_text = files::read(&own_path)?;
    let own = Authorities::from_pem(own_text.as_bytes()).map_err(reading(&own_path))?;
    let found_in = |name: &str, list: fn(&Path) -> Result<Vec<PathBuf>, Error>| {
        Ok::<_, Error>(
            [
                list(&root.authority_dir().join(name))?,
                list(&directory.join(name))?,
            ]
            .concat(),
        )
    };
    let mut lists = fetched.lists.clone();
    for path in found_in(REVOKED_DIRECTORY, files::all_files)? {
        let source = path.display().to_string();
        lists.extend(
            files::read_lists(&path)?
                .into_iter()
                .map(|list| (source.clone(), list)),
        );
    }
    let (mut issuers, mut expiries) = (Vec::new(), Vec::new());
    let mut trusting = |name: &str| {
        let mut text = own_text.clone();
        for path in found_in(name, files::pem_files)? {
            let further = files::read(&path)?;
            Authorities::from_pem(further.as_bytes()).map_err(|error| {
                reading(&path)(error)
                    .with_remedy("Replace that file with a CA's certificate in PEM, or remove it.")
            })?;
            text.extend(["\n", &further]);
        }
        let mut authorities = Authorities::from_pem(text.as_bytes())?;
        lists
            .iter()
            .try_for_each(|(source, list)| authorities.heed(source, list))?;
        fetched
            .ignorance
            .iter()
            .for_each(|why| authorities.doubt(why));
        for certificate in CertificateDer::pem_slice_iter(text.as_bytes()).flatten() {
            let (name, expiry) = name_and_expiry(&certificate, true)?;
            issuers.extend((!issuers.contains(&name)).then_some(name));
            expiries.extend((!expiries.contains(&expiry)).then_some(expiry));
        }
        Ok::<_, Error>(authorities)
    };
    let (of_partners, of_clients) = (trusting(TRUSTED_DIRECTORY)?, trusting(CLIENTS_DIRECTORY)?);
    let certificate = files::read(&directory.join(CERTIFICATE_FILE))?;
    let key = files::read_private(&directory.join(KEY_FILE))?;
    let credentials = Credentials::new(certificate.as_bytes(), key.as_bytes(), of_partners)
        .map_err(reading(
            &directory.join(format!("{CERTIFICATE_FILE} and {KEY_FILE}")),
        ))?;
    if let Ok(own) = CertificateDer::from_pem_slice(certificate.as_bytes()) {
        expiries.insert(0, name_and_expiry(&own, false)?.1);
    }
    Ok(Trust {
        expiries,
        clients: ClientTrust::new(&credentials, own, of_clients)?,
        credentials,
        issuers,
    })
}

fn name_and_expiry(
    certificate: &[u8],
    authority: bool,
) -> Result<(DistinguishedName, v1::CertificateStatus), Error> {
    let Certificate {
        mut subject,
        expires,
        ..
    } = Certificate::read(&[certificate])?;
    subject.0.retain(|(kind, _)| kind != "SERIALNUMBER");
    let status = v1::CertificateStatus {
        subject: subject.to_string(),
        expiry_time_us: expires.as_micros(),
        authority,
    };
    Ok((subject, status))
}

fn reading(path: &Path) -> impl FnOnce(Error) -> Error + use<> {
    let shown = path.display().to_string();
    move |error| {
        Error::new(
            error.reason(),
            format!("{} (reading {shown})", error.cause()),
        )
        .with_remedy(error.remedy().to_owned())
    }
}
