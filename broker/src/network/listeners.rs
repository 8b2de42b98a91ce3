//! Listeners: each serves one port number, with QUIC on UDP and TLS on TCP.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use ferrymq_channel_agent::Listener;
use ferrymq_objects::{Config, ListenerConfig, name_matches};
use ferrymq_proto::{
    Error, Reason, Timestamp,
    link::Transport,
    log_ids,
    v1::{self, ObjectType, value::Kind},
};
use tokio::{sync::Mutex, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use super::tls_port::ClientDoor;
use crate::{certificates::Certificates, runner::EngineHandle, services::Entrance};

/// The listener that `--port` defines.
const COMMAND_LINE_LISTENER: &str = "SYSTEM.LISTENER.TCP.1";

/// A listener that starts with the queue manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listen {
    pub port: u16,
    /// `None` listens on every address.
    pub bind: Option<IpAddr>,
}

pub struct Listeners {
    engine: EngineHandle,
    certificates: Arc<Certificates>,
    entrance: Entrance,
    enabled: bool,
    running: Mutex<BTreeMap<String, Running>>,
}

struct Running {
    address: SocketAddr,
    started: Timestamp,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Listen {
    pub(crate) fn definition(self) -> v1::DefineObjectRequest {
        let attributes = [
            ("TRPTYPE", Kind::Text("TCP".to_owned())),
            ("CONTROL", Kind::Text("QMGR".to_owned())),
            ("PORT", Kind::Number(self.port.into())),
            (
                "IPADDR",
                Kind::Text(
                    self.bind
                        .map(|address| address.to_string())
                        .unwrap_or_default(),
                ),
            ),
        ];
        v1::DefineObjectRequest {
            r#type: ObjectType::Listener.into(),
            name: COMMAND_LINE_LISTENER.to_owned(),
            attributes: attributes
                .map(|(keyword, kind)| (keyword.to_owned(), v1::Value { kind: Some(kind) }))
                .into(),
            replace: true,
            like: String::new(),
        }
    }
}

impl Listeners {
    pub fn new(
        engine: EngineHandle,
        certificates: Arc<Certificates>,
        entrance: Entrance,
        enabled: bool,
    ) -> Self {
        Self {
            engine,
            certificates,
            entrance,
            enabled,
            running: Mutex::default(),
        }
    }

    pub fn certificates(&self) -> Arc<Certificates> {
        self.certificates.clone()
    }

    /// False under `--no-services`.
    pub fn enabled(&self) -> bool {
        self.enabled
    }

    pub async fn start_with_queue_manager(&self) -> Result<(), Error> {
        let automatic = |engine: &mut ferrymq_engine::Engine| -> Vec<String> {
            let listeners = engine
                .catalog()
                .matching(ObjectType::Listener, "*")
                .filter(|one| !one.is_template());
            let wanted = listeners.filter(|one| matches!(one.config(), Config::Listener(config) if config.starts_with_queue_manager));
            wanted.map(|one| one.name().to_owned()).collect()
        };
        for name in self.engine.read(automatic).await? {
            match self.start(name).await {
                Err(error) if error.reason() == Reason::BIND_FAILED => {
                    let remedy = "Free the port, or choose another: with --port, or with ALTER LISTENER while running with --no-services.";
                    return Err(error.with_remedy(remedy));
                }
                Err(error) if error.reason() == Reason::FUNCTION_NOT_SUPPORTED => {
                    tracing::error!("{error}")
                }
                Err(error) if error.reason() != Reason::LISTENER_RUNNING => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn start(&self, name: String) -> Result<(), Error> {
        let (config, obstacle) = self.config(&name).await?;
        if !self.enabled {
            return Ok(());
        }
        obstacle.map_or(Ok(()), Err)?;
        let candidates = addresses(&config)
            .await
            .map_err(|error| bind_failed(&name, &config, "find", &error))?;
        let mut running = self.running.lock().await;
        if running.contains_key(&name) {
            return Err(is_running(&name));
        }
        let listener = self
            .bind_first(&candidates)
            .map_err(|(what, error)| bind_failed(&name, &config, what, &error))?;
        let stop = CancellationToken::new();
        let address = listener.local_addr();
        let task = tokio::spawn(listener.serve(
            Arc::new(self.engine.clone()),
            ClientDoor::new(self.certificates(), self.entrance.clone()),
            stop.clone().cancelled_owned(),
        ));
        tracing::info!(id = log_ids::LISTENER_STARTED, listener = name, %address, "listening");
        running.insert(
            name,
            Running {
                address,
                started: Timestamp::now(),
                stop,
                task,
            },
        );
        Ok(())
    }

    /// Frees its port, which ends the channels that came in on it.
    pub async fn stop(&self, name: String) -> Result<(), Error> {
        self.config(&name).await?;
        if !self.enabled {
            return Ok(());
        }
        let mut running = self.running.lock().await;
        let Some(listener) = running.remove(&name) else {
            return Err(Error::new(
                Reason::LISTENER_STOPPED,
                format!("listener {name} is not running"),
            )
            .with_object(name));
        };
        listener.stop(&name).await;
        Ok(())
    }

    pub async fn stop_all(&self) {
        for (name, listener) in std::mem::take(&mut *self.running.lock().await) {
            listener.stop(&name).await;
        }
    }

    pub async fn check_not_running(&self, name: &str) -> Result<(), Error> {
        if self.running.lock().await.contains_key(name) {
            Err(is_running(name))
        } else {
            Ok(())
        }
    }

    pub async fn statuses(&self, pattern: &str) -> Vec<v1::ListenerStatus> {
        let running = self.running.lock().await;
        let status = |(name, listener): (&String, &Running)| v1::ListenerStatus {
            name: name.clone(),
            address: listener.address.ip().to_string(),
            port: listener.address.port().into(),
            start_time_us: listener.started.as_micros(),
        };
        running
            .iter()
            .filter(|(name, _)| name_matches(pattern, name))
            .map(status)
            .collect()
    }

    /// With why it must not run, if it must not.
    async fn config(&self, name: &str) -> Result<(ListenerConfig, Option<Error>), Error> {
        let name = name.to_owned();
        let find = move |engine: &mut ferrymq_engine::Engine| {
            engine.catalog().find(ObjectType::Listener, &name).cloned()
        };
        let definition = self.engine.read(find).await??;
        match definition.config() {
            Config::Listener(config) => Ok((config, definition.obstacle())),
            _ => unreachable!("a listener has a listener's configuration"),
        }
    }

    /// Passes over an address that this machine lacks, but not a port that is taken.
    fn bind_first(&self, candidates: &[SocketAddr]) -> Result<Listener, (&'static str, io::Error)> {
        let mut failure = ("find", io::Error::from(ErrorKind::AddrNotAvailable));
        for &address in candidates {
            let bound =
                Listener::bind(self.certificates.site(), address).map_err(|(transport, error)| {
                    match transport {
                        Transport::Tcp => ("listen for TCP on", error),
                        _ => ("listen for UDP on", error),
                    }
                });
            match bound {
                Err(other) if other.1.kind() != ErrorKind::AddrInUse => failure = other,
                settled => return settled,
            }
        }
        Err(failure)
    }
}

impl Running {
    async fn stop(self, name: &str) {
        self.stop.cancel();
        let _ = self.task.await;
        tracing::info!(
            id = log_ids::LISTENER_ENDED,
            listener = name,
            "no longer listening"
        );
    }
}

async fn addresses(config: &ListenerConfig) -> io::Result<Vec<SocketAddr>> {
    if config.address.is_empty() {
        return Ok(vec![
            (Ipv6Addr::UNSPECIFIED, config.port).into(),
            (Ipv4Addr::UNSPECIFIED, config.port).into(),
        ]);
    }
    Ok(
        tokio::net::lookup_host((config.address.as_str(), config.port))
            .await?
            .collect(),
    )
}

fn bind_failed(name: &str, config: &ListenerConfig, what: &str, error: &io::Error) -> Error {
    let host = if config.address.is_empty() {
        "every address"
    } else {
        &config.address
    };
    let cause = format!(
        "listener {name} cannot {what} port {} of {host}: {error}",
        config.port
    );
    Error::new(Reason::BIND_FAILED, cause).with_object(name)
}

fn is_running(name: &str) -> Error {
    Error::new(
        Reason::LISTENER_RUNNING,
        format!("listener {name} is running"),
    )
    .with_object(name)
}
