//! What channel agents ask before a session opens, and the commands that dial.

use std::time::Duration;

use ferrymq_channel_agent::{
    AgentSettings,
    port::{Admission, Purpose},
};
use ferrymq_proto::{ChannelName, Destination, Error, link::Peer, v1};

use crate::Engine;

impl Engine {
    /// Whether `peer`, which this queue manager dialled, may be at the other end of `channel`.
    pub fn vet_peer(&mut self, channel: &ChannelName, peer: &Peer) -> Result<(), Error> {
        self.channels.vet(&mut self.state, channel, peer)
    }

    pub fn admit_call(&mut self, purpose: &Purpose, peer: &Peer) -> Result<Admission, Error> {
        let Self {
            channels, state, ..
        } = self;
        match purpose {
            Purpose::Run(channel, theirs) => channels.admit(state, channel, *theirs, peer),
            Purpose::Ping(channel, theirs) => channels
                .check_call(state, channel, *theirs, peer)
                .map(|_| Admission::Done),
            Purpose::Pair(token) => self.accept_joiner(*token, peer).map(|()| Admission::Done),
        }
    }

    /// What to dial for PING CHANNEL.
    pub fn ping_settings(&self, channel: &ChannelName) -> Result<AgentSettings, Error> {
        self.channels.check_services()?;
        self.state.agent_settings(channel)
    }

    /// Returns the id for [`Self::take_trace`].
    pub fn start_trace(&mut self, destination: Destination, time: Duration) -> Result<u64, Error> {
        self.channels
            .start_trace(&mut self.state, destination, time)
    }

    /// `None` until it has ended, which it does within its time.
    pub fn take_trace(&mut self, id: u64) -> Option<Vec<v1::RouteHop>> {
        self.channels.take_trace(id)
    }
}
