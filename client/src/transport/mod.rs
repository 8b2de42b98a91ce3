//! Reaches a queue manager, and says exactly why if it cannot.

mod background;
mod tls;
mod verifier;

use std::{error::Error as StdError, io, iter, time::Duration};

use ferrymq_proto::{DataRoot, PeerPattern, QueueManagerName, liveness::Watched};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, UnixStream},
    time::timeout,
};
use tonic::transport::{Channel, Endpoint, Uri};

use self::background::Background;
pub use self::tls::Tls;
use crate::{Error, Reason, Result};

const DEFAULT_PORT: u16 = 1414;
const WINDOW_BYTES: u32 = 16 << 20;
const HTTP2_FRAME_BYTES: u32 = 1 << 20;
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn local(root: DataRoot, name: QueueManagerName) -> Result<Channel> {
    let dial = move || {
        let (root, name) = (root.clone(), name.clone());
        async move {
            let connect = async {
                // It may keep a directory open, so it must outlive the call.
                let path = root.socket_path(&name)?;
                UnixStream::connect(&path).await
            };
            let stream = connect.await;
            stream.map_err(|fault| local_failure(&root, &name, &fault))
        }
    };
    open(endpoint(), dial).await
}

pub(crate) async fn remote(
    address: &str,
    tls: &Tls,
    peer: Option<&PeerPattern>,
    on_this_runtime: bool,
) -> Result<Channel> {
    let address = host_and_port(address)?;
    let connector = tls.connector(&address, peer)?;
    let background = if on_this_runtime {
        Background::current()
    } else {
        Background::get()?
    };
    let executor = background.clone();
    let dial = move || {
        let (address, connector) = (address.clone(), connector.clone());
        background.clone().run(async move {
            let stream = dial_tcp(&address).await.map_err(|fault| {
                let cause = format!("nothing answers at {address} ({fault})");
                Error::new(Reason::HOST_NOT_AVAILABLE, cause).with_object(&address)
            })?;
            let stream = tls::handshake(&connector, stream, &address).await?;
            Ok(Watched::client(stream, WINDOW_BYTES))
        })
    };
    open(endpoint().executor(executor), dial).await
}

/// The URI only fills HTTP/2's headers: the dialler decides where the bytes go, and adds TLS.
fn endpoint() -> Endpoint {
    Endpoint::from_static("http://ferrymq")
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(HTTP2_FRAME_BYTES)
}

async fn open<F, S>(endpoint: Endpoint, dial: impl Fn() -> F + Send + 'static) -> Result<Channel>
where
    F: Future<Output = Result<S>> + Send + 'static,
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let connector = tower::service_fn(move |_: Uri| {
        let dialling = dial();
        async { dialling.await.map(TokioIo::new) }
    });
    let connected = endpoint.connect_with_connector(connector).await;
    connected.map_err(|fault| {
        let chain = || iter::successors(Some::<&dyn StdError>(&fault), |&fault| fault.source());
        if let Some(ours) = chain().find_map(|fault| fault.downcast_ref::<Error>()) {
            return ours.clone();
        }
        let root_cause = chain().last().unwrap_or(&fault);
        let cause = format!("the connection broke as it was being made ({root_cause})");
        Error::new(Reason::CONNECTION_BROKEN, cause)
    })
}

async fn dial_tcp(address: &str) -> io::Result<TcpStream> {
    let stream = timeout(DIAL_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn local_failure(root: &DataRoot, name: &QueueManagerName, fault: &io::Error) -> Error {
    let home = root.path().display();
    let error = match fault.kind() {
        io::ErrorKind::PermissionDenied => {
            let cause = format!("this user may not use queue manager {name} in {home}");
            Error::new(Reason::NOT_AUTHORIZED, cause)
                .with_remedy("Run as the user who owns it, or connect over TLS.")
        }
        _ if !root.queue_manager_dir(name).is_dir() => {
            let cause = format!("there is no queue manager {name} in {home}");
            Error::new(Reason::Q_MGR_NAME_ERROR, cause).with_remedy(format!(
                "Check the name with `ferry list`, or make it with `ferry create {name}`."
            ))
        }
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
            let cause = format!("queue manager {name} is not running");
            Error::new(Reason::Q_MGR_NOT_AVAILABLE, cause)
                .with_remedy(format!("Start it with `ferry start {name}`."))
        }
        _ => {
            let cause = format!("the socket of queue manager {name} cannot be reached ({fault})");
            Error::new(Reason::Q_MGR_NOT_AVAILABLE, cause)
                .with_remedy("Check the queue manager's log and this process's limits.")
        }
    };
    error.with_object(name)
}

pub(crate) fn host_and_port(address: &str) -> Result<String> {
    let invalid = || {
        let cause = format!("{address:?} is not a queue manager's address");
        Error::new(Reason::OPTIONS_ERROR, cause)
            .with_remedy("Give HOST:PORT or https://HOST:PORT; every network link uses TLS.")
    };
    let uri: Uri = address.trim().parse().map_err(|_| invalid())?;
    let authority = uri.authority().ok_or_else(invalid)?;
    let host = authority.host();
    let port = authority.port_u16();
    let well_formed = matches!(uri.scheme_str(), None | Some("https"))
        && matches!(uri.path(), "" | "/")
        && !host.is_empty()
        && authority.as_str().starts_with(host)
        && (port.is_some() || authority.as_str() == host);
    if !well_formed {
        return Err(invalid());
    }
    Ok(format!("{host}:{}", port.unwrap_or(DEFAULT_PORT)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_have_a_scheme_and_lack_a_port() {
        for (given, dialled) in [
            ("localhost:1415", "localhost:1415"),
            ("https://127.0.0.1:9/", "127.0.0.1:9"),
            ("[::1]:7", "[::1]:7"),
            ("localhost", "localhost:1414"),
        ] {
            assert_eq!(host_and_port(given).unwrap(), dialled);
        }
        for bad in ["", "http://a:1", "a:b", "a:99999", "https://a/b", "u@a:1"] {
            assert!(host_and_port(bad).is_err(), "{bad}");
        }
    }
}
