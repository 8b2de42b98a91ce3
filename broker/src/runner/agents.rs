//! Runs the channel agents that the engine asks for.

use std::sync::Arc;

use ferrymq_channel_agent::{
    AgentControls, AgentExit, AgentSettings, Site, StopMode, run_agent, status::LinkStatus,
};
use ferrymq_engine::{AgentId, Input};

use rustc_hash::FxHashMap;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
};

use super::EngineHandle;

/// Dropping it ends them all.
pub struct Agents {
    site: Arc<Site>,
    engine: Arc<EngineHandle>,
    controls: FxHashMap<AgentId, (watch::Sender<Option<StopMode>>, Arc<Notify>)>,
    tasks: JoinSet<(AgentId, AgentExit)>,
}

impl Agents {
    pub fn new(site: Arc<Site>, engine: EngineHandle) -> Self {
        Self {
            site,
            engine: Arc::new(engine),
            controls: FxHashMap::default(),
            tasks: JoinSet::new(),
        }
    }

    pub fn start(&mut self, agent: AgentId, settings: AgentSettings, status: Arc<LinkStatus>) {
        let ((stop, stopped), hurry) = (watch::channel(None), Arc::new(Notify::new()));
        let controls = AgentControls {
            stop: stopped,
            hurry: hurry.clone(),
        };
        let running = run_agent(
            self.site.clone(),
            settings,
            self.engine.clone(),
            status,
            controls,
        );
        self.controls.insert(agent, (stop, hurry));
        self.tasks.spawn(async move { (agent, running.await) });
    }

    pub fn hurry(&self, agent: AgentId) {
        if let Some((_, hurry)) = self.controls.get(&agent) {
            hurry.notify_one();
        }
    }

    pub fn stop(&self, agent: AgentId, force: bool) {
        if let Some((stop, _)) = self.controls.get(&agent) {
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
        self.controls.remove(&agent);
        let failure = match exit {
            AgentExit::RetriesExhausted(failure) => Some(failure),
            AgentExit::Stopped | AgentExit::Idle => None,
        };
        Some(Input::AgentExited { agent, failure })
    }
}
