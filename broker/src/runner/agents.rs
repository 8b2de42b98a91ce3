//! Runs the sender agents that the engine asks for.

use std::sync::Arc;

use ferrymq_channel_agent::{
    Retry, SenderExit, SenderSettings, Site, StopMode, port::Limits, run_sender, status::LinkStatus,
};
use ferrymq_engine::{AgentId, Input};
use ferrymq_objects::SenderConfig;
use ferrymq_proto::ChannelName;
use rustc_hash::FxHashMap;
use tokio::{sync::watch, task::JoinSet};

use super::EngineHandle;

/// Dropping it ends them all.
pub struct Agents {
    site: Arc<Site>,
    engine: Arc<EngineHandle>,
    stops: FxHashMap<AgentId, watch::Sender<Option<StopMode>>>,
    tasks: JoinSet<(AgentId, SenderExit)>,
}

impl Agents {
    pub fn new(site: Arc<Site>, engine: EngineHandle) -> Self {
        Self {
            site,
            engine: Arc::new(engine),
            stops: FxHashMap::default(),
            tasks: JoinSet::new(),
        }
    }

    pub fn start(
        &mut self,
        agent: AgentId,
        channel: ChannelName,
        config: SenderConfig,
        limits: Limits,
        status: Arc<LinkStatus>,
    ) {
        let settings = SenderSettings {
            channel,
            connection_name: config.end.dialing.connection_name,
            limits,
            heartbeat: config.heartbeat,
            disconnect_after: config.disconnect_after,
            short_retry: Retry {
                count: config.short_retry_count,
                interval: config.short_retry_interval,
            },
            long_retry: Retry {
                count: config.long_retry_count,
                interval: config.long_retry_interval,
            },
        };
        let (stop, stopped) = watch::channel(None);
        let sending = run_sender(
            self.site.clone(),
            settings,
            self.engine.clone(),
            status,
            stopped,
        );
        self.stops.insert(agent, stop);
        self.tasks.spawn(async move { (agent, sending.await) });
    }

    pub fn stop(&self, agent: AgentId, force: bool) {
        if let Some(stop) = self.stops.get(&agent) {
            stop.send_modify(|mode| {
                *mode = Some(if force {
                    StopMode::Force
                } else {
                    mode.unwrap_or(StopMode::Quiesce)
                });
            });
        }
    }

    /// `None` at once if none is running.
    pub async fn next_exit(&mut self) -> Option<Input> {
        let joined = self.tasks.join_next().await?;
        let (agent, exit) =
            joined.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()));
        self.stops.remove(&agent);
        let failure = match exit {
            SenderExit::RetriesExhausted(failure) => Some(failure),
            SenderExit::Stopped | SenderExit::Idle => None,
        };
        Some(Input::AgentExited { agent, failure })
    }
}
