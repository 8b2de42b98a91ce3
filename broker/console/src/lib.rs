//! The web console, metrics and health checks, as clients of the queue manager. `docs/console.md` describes them.

mod api;
mod assets;
mod guard;
mod health;
mod history;
mod link;
mod metrics;
mod refusal;
mod server;
mod sessions;

use std::{net::SocketAddr, path::Path, sync::Arc};

use axum::{Router, middleware, routing::get};
use ferrymq_broker::Inside;
use ferrymq_proto::{Channel, Error, QueueManagerName, Reason, log_ids};
use tokio::net::TcpListener;

pub use self::link::read_link;
use self::{history::History, link::OwnersLink, sessions::Sessions};

struct Site {
    name: QueueManagerName,
    inside: Inside,
    /// For what no visitor asks for.
    own: Channel,
    /// It is on loopback, and so has no TLS.
    is_plain: bool,
    link: OwnersLink,
    sessions: Sessions,
    history: History,
}

/// Binds the address, and returns what serves it until that is dropped. `directory` is the queue manager's.
pub async fn start(
    address: SocketAddr,
    name: &QueueManagerName,
    directory: &Path,
    inside: Inside,
) -> Result<impl Future<Output = ()> + use<>, Error> {
    let failed = |fault| {
        Error::new(
            Reason::BIND_FAILED,
            format!("the console cannot listen on {address}: {fault}"),
        )
        .with_remedy("Give --http a free port, and an address of this machine.")
    };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    let is_plain = address.ip().to_canonical().is_loopback();
    let site = Arc::new(Site {
        name: name.clone(),
        own: inside.owner().await?,
        inside,
        is_plain,
        link: OwnersLink::publish(directory, address, is_plain),
        sessions: Sessions::default(),
        history: History::default(),
    });
    let router = Router::new()
        .nest("/api", api::routes())
        .route("/metrics", get(metrics::serve))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .fallback(get(assets::serve))
        .layer(middleware::from_fn_with_state(site.clone(), guard::guard))
        .with_state(site.clone());
    tracing::info!(id = log_ids::CONSOLE_STARTED, qmgr = %name, url = site.link.url(), "serving the console");
    Ok(async move {
        tokio::join!(
            server::accept_all(listener, &site, router),
            site.history.keep_sampling(&site.own)
        );
    })
}
