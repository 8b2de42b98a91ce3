//! The gRPC server. Every connection reaches it through one entrance, with its caller decided.

mod admin;
mod arrivals;
mod audit;
mod connection;
mod dialling;
mod frames;
mod gate;
mod guarded;
mod messaging;
mod passwords;
mod recovery;
mod requests;

use std::time::Duration;

use ferrymq_engine::Caller;
use ferrymq_proto::{
    Channel, Error, FILE_DESCRIPTOR_SET, Introduction, Reason,
    v1::{admin_server, admin_server::AdminServer, messaging_server},
};
use hyper_util::rt::TokioIo;
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{
    service::Routes,
    transport::{Endpoint, Server},
};
use tonic_health::{ServingStatus, server::HealthReporter};

pub use self::{
    admin::{AdminService, Ending},
    connection::Connection,
};
use self::{
    gate::{Gate, Gated},
    guarded::Guarded,
    messaging::MessagingService,
};
use crate::runner::EngineHandle;

const STREAM_WINDOW_BYTES: u32 = 2 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 4 << 20;
const HTTP2_FRAME_BYTES: u32 = 1 << 20;
const STREAMS_A_CONNECTION: u32 = 256;
const ADMIN_REQUEST_BYTES: usize = 256 << 10;
const IN_PROCESS_BUFFER_BYTES: usize = 64 << 10;
const ENTRANCE_CAPACITY: usize = 64;

/// Makes any gRPC client show that it is alive. It is silence that ends a connection, rather than a
/// late answer, which a slow link can cause.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// How long clients get to read their last replies.
const FLUSH_TIME: Duration = Duration::from_secs(1);

pub type Entrance = mpsc::Sender<Connection>;

pub struct Services {
    entrance: Entrance,
    stop: CancellationToken,
    server: JoinHandle<()>,
}

impl Services {
    pub fn entrance() -> (Entrance, mpsc::Receiver<Connection>) {
        mpsc::channel(ENTRANCE_CAPACITY)
    }

    pub fn spawn(
        engine: EngineHandle,
        admin: AdminService,
        entrance: Entrance,
        arrivals: mpsc::Receiver<Connection>,
    ) -> Result<Self, Error> {
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let (reporter, health) = tonic_health::server::health_reporter();
        let gate = Gate {
            engine: engine.clone(),
            certificates: admin.certificates(),
        };
        let admin = Guarded {
            engine: engine.clone(),
            inner: admin,
        };
        let routes = Routes::new(MessagingService::new(engine.clone()))
            .add_service(AdminServer::new(admin).max_decoding_message_size(ADMIN_REQUEST_BYTES))
            .add_service(health)
            .add_service(reflection().build_v1().map_err(unexpected)?)
            .add_service(reflection().build_v1alpha().map_err(unexpected)?);

        let stop = CancellationToken::new();
        let (local, serving_local) = serve(routes.clone(), gate.clone(), None, &stop);
        let (network, serving_network) = serve(routes, gate, Some(PING_INTERVAL), &stop);
        let sorting =
            AbortOnDropHandle::new(tokio::spawn(arrivals::sort(arrivals, local, network)));
        let serving = async move {
            let _sorting = sorting;
            tokio::try_join!(serving_local, serving_network)
        };
        let server = tokio::spawn(async move {
            tokio::select! {
                biased;
                () = report_health(&engine, reporter) => {}
                outcome = serving => if let Err(error) = outcome {
                    tracing::error!(%error, "the gRPC server failed");
                },
            }
        });
        Ok(Self {
            entrance,
            stop,
            server,
        })
    }

    pub fn entrance_handle(&self) -> Entrance {
        self.entrance.clone()
    }

    pub async fn stop(mut self) {
        self.stop.cancel();
        if tokio::time::timeout(FLUSH_TIME, &mut self.server)
            .await
            .is_err()
        {
            self.server.abort();
        }
    }
}

pub async fn in_process_channel(
    entrance: Entrance,
    caller: Caller,
    introduction: Introduction,
) -> Result<Channel, Error> {
    let connector = tower::service_fn(move |_| {
        let (entrance, caller) = (entrance.clone(), caller.clone());
        async move {
            let (near, far) = tokio::io::duplex(IN_PROCESS_BUFFER_BYTES);
            let admitted = entrance.send(Connection::new(far, Ok(caller))).await;
            admitted
                .map(|()| TokioIo::new(near))
                .map_err(|_| "the queue manager has ended")
        }
    });
    Endpoint::from_static("http://ferrymq")
        .connect_with_connector(connector)
        .await
        .map(|channel| introduction.on(channel))
        .map_err(unexpected)
}

/// Returns a server's own entrance, and the future that runs it.
fn serve(
    routes: Routes,
    gate: Gate,
    ping_interval: Option<Duration>,
    stop: &CancellationToken,
) -> (
    Entrance,
    impl Future<Output = Result<(), tonic::transport::Error>> + use<>,
) {
    let (entrance, arrivals) = Services::entrance();
    let incoming = ReceiverStream::new(arrivals).map(Ok::<_, std::io::Error>);
    let serving = Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(HTTP2_FRAME_BYTES)
        .max_concurrent_streams(STREAMS_A_CONNECTION)
        .http2_keepalive_interval(ping_interval)
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .layer(tower::layer::layer_fn(move |inner| {
            Gated(gate.clone(), inner)
        }))
        .add_routes(routes)
        .serve_with_incoming_shutdown(incoming, stop.clone().cancelled_owned());
    (entrance, serving)
}

/// Never ends.
async fn report_health(engine: &EngineHandle, reporter: HealthReporter) {
    let mut outage = engine.outage();
    let mut running = true;
    loop {
        let serving = running && outage.borrow_and_update().is_none();
        let status = if serving {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        };
        for service in [
            "",
            admin_server::SERVICE_NAME,
            messaging_server::SERVICE_NAME,
        ] {
            reporter.set_service_status(service, status).await;
        }
        if !running {
            return std::future::pending().await;
        }
        running = outage.changed().await.is_ok();
    }
}

fn unexpected(error: impl std::fmt::Display) -> Error {
    Error::new(
        Reason::UNEXPECTED_ERROR,
        format!("the gRPC server cannot be set up: {error}"),
    )
}
