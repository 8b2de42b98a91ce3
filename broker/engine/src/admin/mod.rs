//! Administration. Each call takes effect at once; a change lasts once [`Engine::position`] is durable.

mod calls;
mod client_channels;
mod clusters;
mod demands;
mod objects;
mod pairing;
mod security;
mod status;

use ferrymq_proto::{ChannelName, Error, Reason, v1};

pub use self::{demands::Demand, objects::initial_records, status::QueueReport};
use crate::{Engine, SessionId};

impl Engine {
    pub fn start_channel(
        &mut self,
        request: &v1::StartChannelRequest,
    ) -> Result<v1::StartChannelResponse, Error> {
        self.channels.start(&mut self.state, &request.name.parse()?)
    }

    pub fn stop_channel(&mut self, request: &v1::StopChannelRequest) -> Result<(), Error> {
        if self.is_client_channel(&request.name) {
            return self.stop_client_channel(request);
        }
        self.channels
            .stop(&mut self.state, &request.name.parse()?, request)
    }

    pub fn stop_connection(&mut self, id: u64) -> Result<(), Error> {
        let unknown = || {
            Error::new(
                Reason::CONNECTION_ID_ERROR,
                format!("there is no connection {id:016X}"),
            )
        };
        let connection = self
            .connections
            .remove(&SessionId(id))
            .ok_or_else(unknown)?;
        let stopped = Error::new(
            Reason::CONNECTION_BROKEN,
            "an operator stopped this connection",
        );
        connection.end(&mut self.state, Some(stopped));
        Ok(())
    }

    /// Whether its agent or one of its clients was told to stop, and has not yet ended.
    pub fn is_channel_stopping(&self, channel: &ChannelName) -> bool {
        self.channels.is_stopping(channel) || self.has_stopping_clients(channel)
    }

    pub fn reset_channel(&mut self, request: &v1::ResetChannelRequest) -> Result<(), Error> {
        self.channels.reset(
            &mut self.state,
            &request.name.parse()?,
            request.sequence_number,
        )
    }

    pub fn resolve_channel(
        &mut self,
        request: &v1::ResolveChannelRequest,
    ) -> Result<v1::ResolveChannelResponse, Error> {
        self.channels
            .resolve(&mut self.state, &request.name.parse()?, request)
    }
}
