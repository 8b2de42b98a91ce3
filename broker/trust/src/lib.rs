//! The data root's CA, and the keys and certificates that it issues.

mod authority;
mod backup;
mod files;

use std::{path::Path, sync::Arc};

pub use ferrymq_channel_agent::Credentials;
use ferrymq_channel_agent::Holder;
use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason};
use rustls::pki_types::CertificateDer;

use crate::authority::Authority;
pub use crate::backup::{back_up, restore};

const CERTIFICATE_FILE: &str = "qmgr.pem";
const KEY_FILE: &str = "qmgr.key";

/// Holds further CAs for channels, beside the data root's CA or a queue manager's key.
const TRUSTED_DIRECTORY: &str = "trusted";

/// Writes a new key and certificate for a queue manager into `directory`, durably. It makes the
/// data root's CA first, if there is none.
pub fn issue(root: &DataRoot, name: &QueueManagerName, directory: &Path) -> Result<(), Error> {
    let issued = Authority::open_or_create(root)?.issue_queue_manager(name)?;
    files::create_directory(directory)?;
    files::write(&directory.join(KEY_FILE), &issued.key)?;
    files::write(&directory.join(CERTIFICATE_FILE), &issued.certificate)?;
    files::sync_directory(directory)
}

/// Reads what [`issue`] wrote, for channels. The credentials trust the data root's CA, and those
/// in its `trusted` directory and in the queue manager's. They must never admit an administrator.
pub fn load(root: &DataRoot, directory: &Path) -> Result<Credentials, Error> {
    // With these known to be good, any fault below is the further file's.
    load_for_administrators(root, directory)?;
    let certificate = files::read(&directory.join(CERTIFICATE_FILE))?;
    let key = files::read(&directory.join(KEY_FILE))?;
    let trusting = |authorities: &str| {
        Credentials::from_pem(
            certificate.as_bytes(),
            key.as_bytes(),
            authorities.as_bytes(),
        )
    };
    let mut authorities = files::read(&root.authority_dir().join(authority::CERTIFICATE_FILE))?;
    for parent in [&*root.authority_dir(), directory] {
        for path in files::pem_files(&parent.join(TRUSTED_DIRECTORY))? {
            let further = files::read(&path)?;
            trusting(&further).map_err(|error| {
                let cause = format!("{} (reading {})", error.cause(), path.display());
                Error::new(error.reason(), cause)
                    .with_remedy("Replace that file with a CA's certificate in PEM, or remove it.")
            })?;
            authorities.extend(["\n", &further]);
        }
    }
    trusting(&authorities)
}

/// The same, trusting the data root's CA alone.
pub fn load_for_administrators(root: &DataRoot, directory: &Path) -> Result<Credentials, Error> {
    let authority = root.authority_dir().join(authority::CERTIFICATE_FILE);
    Credentials::from_pem(
        files::read(&directory.join(CERTIFICATE_FILE))?.as_bytes(),
        files::read(&directory.join(KEY_FILE))?.as_bytes(),
        files::read(&authority)?.as_bytes(),
    )
    .map_err(|error| {
        let cause = format!(
            "{} (reading {CERTIFICATE_FILE} and {KEY_FILE} in {}, and {})",
            error.cause(),
            directory.display(),
            authority.display()
        );
        Error::new(error.reason(), cause).with_remedy(error.remedy().to_owned())
    })
}

/// TLS for gRPC on TCP, with credentials from [`load_for_administrators`]. Pass each caller's
/// certificate to [`administrator`], since TLS alone also lets in other queue managers.
pub fn client_acceptor_config(
    credentials: &Credentials,
) -> Result<Arc<rustls::ServerConfig>, Error> {
    credentials.server_config(b"h2").map(Arc::new)
}

/// The user that a client certificate names. TLS must have verified it.
pub fn administrator(certificate: &CertificateDer<'_>) -> Result<String, Error> {
    match Holder::of(certificate)? {
        Holder::Administrator(user) => Ok(user),
        Holder::QueueManager(name) => {
            let cause =
                format!("the certificate belongs to queue manager {name}, not to an administrator");
            Err(Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(
                "Connect with admin.pem and admin.key from the data root's ca directory.",
            ))
        }
    }
}
