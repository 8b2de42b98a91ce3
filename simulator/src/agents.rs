//! Stands in for the task that dials a sender's partner, and dials again.

use std::{sync::Arc, time::Duration};

use ferrymq_channel_agent::{
    AgentSettings, StopMode,
    port::{Admission, End, Purpose},
    protocol::Ending,
    status::LinkStatus,
};
use ferrymq_engine::{AgentId, Input, SessionId};
use ferrymq_proto::{Error, Reason, v1::ChannelState};

use crate::world::{Local, World};

pub struct Agent {
    pub status: Arc<LinkStatus>,
    settings: AgentSettings,
    link: Option<SessionId>,
    /// Only the latest plan to dial counts.
    attempt: u64,
    stopping: bool,
}

impl World {
    pub fn start_agent(
        &mut self,
        site: usize,
        id: AgentId,
        settings: AgentSettings,
        status: Arc<LinkStatus>,
    ) {
        let delay = settings.delay;
        if let Some(process) = &mut self.sites[site].process {
            let agent = Agent {
                status,
                settings,
                link: None,
                attempt: 0,
                stopping: false,
            };
            process.agents.insert(id, agent);
        }
        self.plan_dial(site, id, delay);
    }

    pub fn stop_agent(&mut self, site: usize, id: AgentId, force: bool) {
        let Some(agent) = self.agent(site, id) else {
            return;
        };
        agent.stopping = true;
        match agent.link {
            Some(link) if force => self.stop_sender(link, StopMode::Force),
            Some(link) => self.stop_sender(link, StopMode::Quiesce),
            None => self.conclude(site, id, Ending::Stopped),
        }
    }

    pub fn plan_dial(&mut self, site: usize, id: AgentId, wait: Duration) {
        if let Some(agent) = self.agent(site, id).filter(|agent| agent.link.is_none()) {
            agent.attempt += 1;
            let dial = Local::Dial {
                agent: id,
                attempt: agent.attempt,
            };
            let handshake = self.millis(1..20);
            self.after_at(site, wait + handshake, dial);
        }
    }

    pub fn dial(&mut self, site: usize, id: AgentId, attempt: u64) {
        let Some(agent) = self
            .agent(site, id)
            .filter(|agent| agent.attempt == attempt)
        else {
            return;
        };
        let (settings, status) = (agent.settings.clone(), agent.status.clone());
        let host = &settings.dialing.connection_name;
        let to = self
            .sites
            .iter()
            .position(|other| host.starts_with(other.name));
        let to = to.expect("each CONNAME is a site's name");
        match self.place_call(site, to, &settings.end) {
            Err(error) => self.conclude(site, id, Ending::Failed(error)),
            Ok(answering) => {
                let link = SessionId(self.unique());
                self.agent(site, id)
                    .into_iter()
                    .for_each(|agent| agent.link = Some(link));
                self.connect(link, (site, settings.end), (to, answering), (id, status));
            }
        }
    }

    /// A dial has failed, or the sender's connection has ended.
    pub fn conclude(&mut self, site: usize, id: AgentId, ending: Ending) {
        let Some(agent) = self.agent(site, id) else {
            return;
        };
        agent.link = None;
        if let (Ending::Failed(error), false) = (ending, agent.stopping) {
            agent.status.update(|report| {
                (report.state, report.problem) = (ChannelState::Retrying, Some(error));
                report.failures += 1;
            });
            let wait = self.millis(20..600);
            return self.plan_dial(site, id, wait);
        }
        if let Some(process) = &mut self.sites[site].process {
            process.agents.remove(&id);
        }
        self.submit(
            site,
            Input::AgentExited {
                agent: id,
                failure: None,
            },
        );
    }

    /// Returns the end that answers.
    fn place_call(&mut self, from: usize, to: usize, end: &End) -> Result<End, Error> {
        let silence = || Error::new(Reason::HOST_NOT_AVAILABLE, "nothing answers");
        let is_parted = !(self.blockage(from, to) + self.blockage(to, from)).is_zero();
        if is_parted || self.sites[to].process.is_none() {
            return Err(silence());
        }
        let (caller, called) = (self.peer(from), self.peer(to));
        self.call(from, |engine| engine.vet_peer(&end.channel, &called))
            .ok_or_else(silence)??;
        let purpose = Purpose::Run(end.channel.clone(), end.channel_type);
        match self
            .call(to, |engine| engine.admit_call(&purpose, &caller))
            .ok_or_else(silence)??
        {
            Admission::Run(end) => Ok(end),
            other => unreachable!("a sender was answered with {other:?}"),
        }
    }

    fn agent(&mut self, site: usize, id: AgentId) -> Option<&mut Agent> {
        self.sites[site].process.as_mut()?.agents.get_mut(&id)
    }
}
