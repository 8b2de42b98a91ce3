//! The data root's CA, the keys and certificates that it issues, and whom a queue manager trusts.

mod authority;
mod backup;
mod clients;
mod files;
mod loading;

use std::path::{Path, PathBuf};

pub use ferrymq_channel_agent::Credentials;
use ferrymq_proto::{DataRoot, Error, QueueManagerName};

use crate::authority::Authority;
pub use crate::{
    backup::{back_up, restore},
    clients::{ClientTrust, Presented},
    loading::{Fetched, Trust, load},
};

const CERTIFICATE_FILE: &str = "qmgr.pem";
const KEY_FILE: &str = "qmgr.key";

// These three may be beside the data root's CA, and beside a queue manager's key.

/// Further CAs for channels.
const TRUSTED_DIRECTORY: &str = "trusted";
/// Further CAs for clients.
const CLIENTS_DIRECTORY: &str = "clients";
/// Revocation lists.
const REVOKED_DIRECTORY: &str = "revoked";

/// Writes a new key and certificate for a queue manager into `directory`, durably. It makes the
/// data root's CA first, if there is none.
pub fn issue(root: &DataRoot, name: &QueueManagerName, directory: &Path) -> Result<(), Error> {
    let issued = Authority::open_or_create(root)?.issue_queue_manager(name)?;
    files::create_directory(directory)?;
    files::write(&directory.join(KEY_FILE), &issued.key)?;
    files::write(&directory.join(CERTIFICATE_FILE), &issued.certificate)?;
    files::sync_directory(directory)
}

/// Writes a client's certificate and key, and the CA's certificate, into a new directory. Returns
/// their paths in that order.
pub fn issue_client(root: &DataRoot, user: &str, directory: &Path) -> Result<[PathBuf; 3], Error> {
    if !files::is_absent_or_empty(directory)? {
        let cause = format!("{} is not empty", directory.display());
        return Err(Error::new(ferrymq_proto::Reason::PATH_NOT_USABLE, cause));
    }
    let issued = Authority::open_or_create(root)?.issue_client(user)?;
    let authority = files::read(&root.authority_dir().join(authority::CERTIFICATE_FILE))?;
    let paths = ["client.pem", "client.key", "ca.pem"].map(|name| directory.join(name));
    files::create_directory(directory)?;
    for (path, text) in paths
        .iter()
        .zip([issued.certificate, issued.key, authority])
    {
        files::write(path, &text)?;
    }
    files::sync_directory(directory).map(|()| paths)
}
