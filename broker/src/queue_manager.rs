//! Starts a queue manager's parts, and ends them in an order that loses no reply.

use std::{sync::Arc, time::Duration};

use ferrymq_engine::Engine;
use ferrymq_proto::{Channel, DataRoot, Error, QueueManagerName, Reason, Timestamp, log_ids};
use tokio::{sync::watch, task::JoinHandle};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Inside, Listen,
    backup::Home,
    certificates::{Certificates, Sources},
    directory::{self, Lock},
    network::{Listeners, LocalSocket},
    programs::Programs,
    runner::{Activation, EngineHandle, Runner},
    services::{AdminService, Ending, Services},
};

/// How long a stop waits for open units of work and for batches on their way.
const QUIESCE_TIME: Duration = Duration::from_secs(5);
const QUIESCE_POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Nothing listens on the network or dials it, and no program is started.
    pub no_services: bool,
    /// Defines the listener that `create` would have, or defines it anew.
    pub listen: Option<Listen>,
}

/// A queue manager that this process has locked and loaded. End it with [`serve`](Self::serve) or
/// [`close`](Self::close).
pub struct QueueManager {
    root: DataRoot,
    name: QueueManagerName,
    engine: EngineHandle,
    runner: JoinHandle<()>,
    listeners: Arc<Listeners>,
    programs: Arc<Programs>,
    _refreshing: AbortOnDropHandle<()>,
    services: Services,
    ending: watch::Receiver<Option<Ending>>,
    serving: watch::Sender<bool>,
    _lock: Lock,
}

impl QueueManager {
    /// Loads it. It takes no connections until [`serve`](Self::serve).
    pub async fn open(
        root: &DataRoot,
        name: &QueueManagerName,
        options: RunOptions,
    ) -> Result<Self, Error> {
        let (path, services_enabled) = (root.queue_manager_dir(name), !options.no_services);
        let opening = (root.clone(), name.clone(), path.clone());
        let (lock, activation) = crate::runner::blocking(move || {
            let (root, name, path) = opening;
            let lock = directory::lock(&root, &name)?;
            directory::sweep(&root.queue_managers_dir());
            let tls = directory::tls_directory(&root, &name);
            let key = ferrymq_trust::load(&root, &tls, &Default::default())?
                .credentials
                .key()?;
            Ok::<_, Error>((lock, Activation::load(&path, services_enabled, key)?))
        })
        .await?;
        let identity = activation.identity().clone();
        if identity.name != *name {
            let cause = format!(
                "{} holds queue manager {}, not {name}",
                path.display(),
                identity.name
            );
            return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause)
                .with_remedy("Give the directory back its name."));
        }

        let directories = activation.catalog().revocation_directories();
        let sources = Sources::new(
            root.clone(),
            directory::tls_directory(root, name),
            services_enabled,
            directories,
        );
        let certificates = Arc::new(Certificates::open(identity, sources).await?);
        let (engine, runner) = Runner::spawn(activation, certificates.site());
        let refreshing = tokio::spawn(certificates.clone().keep_fresh(engine.clone()));
        let programs = Arc::new(Programs::new(
            engine.clone(),
            root.clone(),
            name.clone(),
            services_enabled,
        ));
        let (entrance, arrivals) = Services::entrance();
        let listeners = Arc::new(Listeners::new(
            engine.clone(),
            certificates,
            entrance.clone(),
            services_enabled,
        ));
        let (end, ending) = watch::channel(None);
        let home = Home::new(root, name);
        let admin = AdminService::new(
            engine.clone(),
            listeners.clone(),
            programs.clone(),
            end,
            Timestamp::now(),
            home,
        );
        let services = Services::spawn(engine.clone(), admin, entrance, arrivals)?;
        let opened = Self {
            root: root.clone(),
            name: name.clone(),
            engine,
            runner,
            listeners,
            programs,
            _refreshing: AbortOnDropHandle::new(refreshing),
            services,
            ending,
            serving: watch::Sender::new(false),
            _lock: lock,
        };
        let Some(request) = options.listen.map(Listen::definition) else {
            return Ok(opened);
        };
        if let Err(error) = opened
            .engine
            .change(move |engine| engine.define_object(&request))
            .await
        {
            opened.close().await;
            return Err(error);
        }
        Ok(opened)
    }

    /// Reaches its services from within this process, as the administrator.
    pub async fn admin_channel(&self) -> Result<Channel, Error> {
        self.inside().owner().await
    }

    pub fn inside(&self) -> Inside {
        Inside {
            entrance: self.services.entrance_handle(),
            certificates: self.listeners.certificates(),
            serving: self.serving.subscribe(),
        }
    }

    /// Serves until `stop` resolves or an administrator stops it, and then ends cleanly.
    pub async fn serve(mut self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let outcome = self.serve_until(stop).await;
        let name = self.name.clone();
        self.close().await;
        outcome?;
        tracing::info!(id = log_ids::QUEUE_MANAGER_ENDED, qmgr = %name, "ended");
        Ok(())
    }

    /// Ends it without serving, or at once. It returns when the store is closed.
    pub async fn close(self) {
        self.engine.finish();
        if let Err(failure) = self.runner.await {
            std::panic::resume_unwind(failure.into_panic());
        }
        self.listeners.stop_all().await;
        self.services.stop().await;
    }

    async fn serve_until(&mut self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        self.listeners.start_with_queue_manager().await?;
        let _socket = LocalSocket::bind(&self.root, &self.name, self.services.entrance_handle())?;
        self.serving.send_replace(true);
        let version = env!("CARGO_PKG_VERSION");
        tracing::info!(id = log_ids::QUEUE_MANAGER_STARTED, qmgr = %self.name, version, "serving");
        self.programs.start_with_queue_manager().await;
        tokio::select! {
            () = stop => {}
            _ = self.ending.wait_for(Option::is_some) => {}
        }
        self.serving.send_replace(false);
        self.programs.stop_with_queue_manager().await;
        tokio::select! {
            biased;
            _ = self.ending.wait_for(|ending| *ending == Some(Ending::Immediate)) => {}
            _ = tokio::time::timeout(QUIESCE_TIME, quiesce(&self.engine)) => {}
        }
        Ok(())
    }
}

async fn quiesce(engine: &EngineHandle) -> Result<(), Error> {
    engine.read(Engine::quiesce).await?;
    while !engine.read(|engine| engine.is_quiet()).await? {
        tokio::time::sleep(QUIESCE_POLL).await;
    }
    Ok(())
}
