//! Runs the engine: one task feeds it, and carries its outputs to the store and the sessions.

mod activation;
mod agents;
mod disk;
mod handle;
mod meter;

use std::{path::Path, sync::Arc, time::Duration};

use ferrymq_channel_agent::Site;
use ferrymq_proto::{Error, Reason, log_ids};
use tokio::{
    sync::{mpsc, watch},
    task::JoinHandle,
};

pub use self::{
    activation::Activation,
    handle::{ClientItem, ClientSession, EngineHandle},
};
use self::{agents::Agents, handle::Envelope};

const FIRST_RELOAD_DELAY: Duration = Duration::from_millis(100);
const LAST_RELOAD_DELAY: Duration = Duration::from_secs(5);

/// Keeps an engine active, and rebuilds it from the store after a failed write.
pub struct Runner {
    inbox: mpsc::UnboundedReceiver<Envelope>,
    /// Set while there is no engine.
    outage: watch::Sender<Option<Error>>,
    engine: EngineHandle,
    site: Arc<Site>,
}

impl Runner {
    /// The task ends after [`EngineHandle::finish`], with the store closed.
    pub fn spawn(activation: Activation, site: Arc<Site>) -> (EngineHandle, JoinHandle<()>) {
        let (submit, inbox) = mpsc::unbounded_channel();
        let (outage, watched) = watch::channel(None);
        let engine = EngineHandle::new(submit, watched);
        let runner = Self {
            inbox,
            outage,
            engine: engine.clone(),
            site,
        };
        (engine, tokio::spawn(runner.run(activation)))
    }

    async fn run(mut self, mut activation: Activation) {
        let (path, services) = activation.origin();
        loop {
            let agents = Agents::new(self.site.clone(), self.engine.clone());
            let ended = activation.run(&mut self.inbox, agents).await;
            let Some(failure) = ended.failure else { return };
            self.report(&failure);
            if ended.finishing {
                return;
            }
            let Some(reloaded) = self.reload(&path, services).await else {
                return;
            };
            tracing::info!(
                id = log_ids::QUEUE_MANAGER_STARTED,
                "serving again, from what is on disk"
            );
            self.outage.send_replace(None);
            activation = reloaded;
        }
    }

    /// `None` if the queue manager was told to end meanwhile.
    async fn reload(&mut self, path: &Path, services: bool) -> Option<Activation> {
        let mut delay = FIRST_RELOAD_DELAY;
        loop {
            let (path, key) = (path.to_owned(), self.site.key());
            let mut attempt = std::pin::pin!(async move {
                tokio::time::sleep(delay).await;
                blocking(move || Activation::load(&path, services, key)).await
            });
            let outcome = loop {
                tokio::select! {
                    outcome = &mut attempt => break outcome,
                    // Dropping a request is what refuses it.
                    envelope = self.inbox.recv() => if matches!(envelope?, Envelope::Finish) { return None },
                }
            };
            match outcome {
                Ok(activation) => return Some(activation),
                Err(failure) => self.report(&failure),
            }
            delay = LAST_RELOAD_DELAY.min(delay * 2);
        }
    }

    fn report(&self, failure: &Error) {
        let cause = format!(
            "the queue manager is reloading, because its store failed ({})",
            failure.cause()
        );
        let outage = Some(
            Error::new(Reason::Q_MGR_NOT_AVAILABLE, cause).with_remedy(failure.remedy().to_owned()),
        );
        if self.outage.send_replace(outage.clone()) != outage {
            tracing::error!(
                id = log_ids::STORE_FAILED,
                reason = failure.reason().code(),
                "{failure}"
            );
        }
    }
}

/// Runs work that waits for the disk off the async workers.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(failure) if failure.is_panic() => std::panic::resume_unwind(failure.into_panic()),
        // The runtime is shutting down, and will drop this task too.
        Err(_) => std::future::pending().await,
    }
}
