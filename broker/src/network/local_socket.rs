//! The Unix socket in a queue manager's directory. Only its owner can reach it, and is the administrator.

use std::{fs, os::unix::fs::PermissionsExt};

use ferrymq_engine::Caller;
use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason, SocketPath};
use tokio::net::{UnixListener, UnixStream};
use tokio_util::task::AbortOnDropHandle;

use super::pause_after_failed_accept;
use crate::{
    directory::failed,
    services::{Connection, Entrance},
};

const ROOT_USER: u32 = 0;

/// Dropping it stops accepting, and removes the socket.
pub struct LocalSocket {
    path: SocketPath,
    _acceptor: AbortOnDropHandle<()>,
}

impl LocalSocket {
    /// The queue manager must be locked, since this replaces any socket that is there.
    pub fn bind(
        root: &DataRoot,
        name: &QueueManagerName,
        entrance: Entrance,
    ) -> Result<Self, Error> {
        let directory = root.queue_manager_dir(name);
        let failure = failed("make the local socket in", &directory);
        let path = root.socket_path(name).map_err(&failure)?;
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).map_err(&failure)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).map_err(&failure)?;
        Ok(Self {
            path,
            _acceptor: AbortOnDropHandle::new(tokio::spawn(accept_all(
                listener,
                Self::owner(),
                entrance,
            ))),
        })
    }

    /// The user that this process runs as.
    pub fn owner() -> Caller {
        let name = uzers::get_effective_username().map(|name| name.to_string_lossy().into_owned());
        Caller::owner(
            name.unwrap_or_else(|| uzers::get_effective_uid().to_string()),
            None,
        )
    }
}

impl Drop for LocalSocket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn accept_all(listener: UnixListener, owner: Caller, entrance: Entrance) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let caller = identify(&stream, &owner);
                let _ = entrance.send(Connection::new(stream, caller)).await;
            }
            Err(error) => pause_after_failed_accept(&error).await,
        }
    }
}

/// File permissions keep others out already; this holds even if someone loosens them.
fn identify(stream: &UnixStream, owner: &Caller) -> Result<Caller, Error> {
    if let Ok(peer) = stream.peer_cred()
        && [uzers::get_effective_uid(), ROOT_USER].contains(&peer.uid())
    {
        return Ok(Caller {
            process_id: peer.pid().unwrap_or_default().unsigned_abs(),
            ..owner.clone()
        });
    }
    Err(Error::new(
        Reason::NOT_AUTHORIZED,
        format!("the local socket is only for user {}", owner.user),
    )
    .with_remedy("Run as that user, or connect to a listener with a password or a certificate."))
}
