//! Accepts connections, and bounds their number and their lives.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::Site;

const MAX_CONNECTIONS: usize = 256;
/// So that one machine cannot keep health checks out.
const MAX_CONNECTIONS_AN_ADDRESS: usize = 64;
const MAX_HEAD_BYTES: usize = 32 << 10;

/// For a handshake, and for each request's head or body.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// After this a connection takes no new request, and has as long again to finish its last.
const LIFETIME: Duration = Duration::from_secs(300);

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// Who is at the other end of a request's connection.
#[derive(Clone)]
pub struct Visitor {
    pub address: IpAddr,
    /// A trusted CA signed it.
    pub certificate: Option<Arc<[Vec<u8>]>>,
}

/// Never ends.
pub async fn accept_all(listener: TcpListener, site: &Site, router: Router) {
    let (mut connections, mut addresses) = (JoinSet::new(), HashMap::new());
    loop {
        let has_room = connections.len() < MAX_CONNECTIONS;
        tokio::select! {
            Some(ended) = connections.join_next_with_id() => {
                addresses.remove(&ended.map_or_else(|failure| failure.id(), |(id, ())| id));
            }
            accepted = listener.accept(), if has_room => match accepted {
                Ok((_, from)) if addresses.values().filter(|it| **it == from.ip()).count() >= MAX_CONNECTIONS_AN_ADDRESS => {}
                Ok((stream, from)) => {
                    let tls = (!site.is_plain).then(|| Arc::new(site.inside.tls(b"http/1.1")).into());
                    let task = connections.spawn(greet(stream, from.ip().to_canonical(), tls, router.clone()));
                    addresses.insert(task.id(), from.ip());
                }
                Err(error) => {
                    tracing::warn!(%error, "the console cannot accept a connection");
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
            },
        }
    }
}

async fn greet(stream: TcpStream, address: IpAddr, tls: Option<TlsAcceptor>, router: Router) {
    drop(stream.set_nodelay(true));
    let Some(tls) = tls else {
        return converse(
            stream,
            Visitor {
                address,
                certificate: None,
            },
            router,
        )
        .await;
    };
    match timeout(PATIENCE, tls.accept(stream)).await {
        Ok(Ok(stream)) => {
            let chain = stream.get_ref().1.peer_certificates();
            let certificate = chain.map(|chain| chain.iter().map(|one| one.to_vec()).collect());
            converse(
                stream,
                Visitor {
                    address,
                    certificate,
                },
                router,
            )
            .await;
        }
        Ok(Err(error)) => {
            tracing::debug!(%address, %error, "a TLS handshake with the console failed")
        }
        Err(_) => {}
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    visitor: Visitor,
    router: Router,
) {
    let service = TowerToHyperService::new(router.layer(Extension(visitor)));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    if timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        drop(timeout(LIFETIME, connection).await);
    }
}
