//! Stopping, deleting and showing server-connection channels.

use std::net::IpAddr;

use ferrymq_proto::{
    ChannelName, Error, Reason,
    v1::{self, ObjectType},
};

use crate::{
    Engine,
    client::{Instance, LOCAL_ADDRESS},
};

impl Engine {
    pub(super) fn is_client_channel(&self, name: &str) -> bool {
        name.parse()
            .is_ok_and(|channel| self.state.server_connection(&channel).is_ok())
    }

    pub(super) fn stop_client_channel(
        &mut self,
        request: &v1::StopChannelRequest,
    ) -> Result<(), Error> {
        let channel = request.name.parse()?;
        let only = chosen_address(request)?;
        let sessions: Vec<_> = (self.state.admissions.seated_on(&channel))
            .filter(|(_, seat)| only.is_none_or(|address| seat.holder.address == address))
            .map(|(session, _)| session)
            .collect();
        if only.is_some() && sessions.is_empty() {
            let address = &request.connection_name;
            let cause = format!("channel {channel} has no client at {address}");
            return Err(Error::new(Reason::CHANNEL_NOT_ACTIVE, cause)
                .with_object(&channel)
                .with_remedy("DISPLAY CHSTATUS gives each client's CONNAME."));
        }
        // FORCE may follow a QUIESCE that has not finished.
        let hastens =
            self.channels.is_stopped(&channel) && !request.inactive && !sessions.is_empty();
        if only.is_none() && !hastens {
            self.channels.stop(&mut self.state, &channel, request)?;
        }
        for session in sessions {
            self.end_client_if(session, |client, state| client.stop(state, request.force));
        }
        Ok(())
    }

    pub(super) fn has_stopping_clients(&self, channel: &ChannelName) -> bool {
        self.instances(channel).any(Instance::is_stopping)
    }

    /// Before its definition is deleted.
    pub(super) fn forget_client_channel(&mut self, channel: &ChannelName) -> Result<(), Error> {
        if let Some((_, seat)) = self.state.admissions.seated_on(channel).next() {
            let cause = format!("channel {channel} has clients, such as {}", seat.holder);
            return Err(Error::new(Reason::CHANNEL_IN_USE, cause)
                .with_object(channel)
                .with_remedy(format!("End them with STOP CHANNEL('{channel}').")));
        }
        self.channels.forget(&mut self.state, channel)
    }

    /// One for each client, and one for each channel that has none.
    pub(super) fn client_statuses(&self, pattern: &str) -> Vec<v1::ChannelStatus> {
        let mut statuses = Vec::new();
        let definitions = self.catalog().matching(ObjectType::Channel, pattern);
        for definition in definitions.filter(|it| self.is_client_channel(it.name())) {
            let Ok(channel) = definition.name().parse() else {
                continue;
            };
            let (before, stopped) = (statuses.len(), self.channels.is_stopped(&channel));
            statuses.extend(self.instances(&channel).map(Instance::status));
            if statuses.len() == before && (stopped || !definition.is_template()) {
                statuses.push(Instance::vacant_status(&channel, stopped));
            }
        }
        statuses
    }

    fn instances(&self, channel: &ChannelName) -> impl Iterator<Item = &Instance> {
        let seated = self.state.admissions.seated_on(channel);
        seated.filter_map(|(session, _)| self.connections.get(&session)?.instance())
    }
}

/// The one address whose clients are to be stopped, if any. The local socket's is `None`.
fn chosen_address(request: &v1::StopChannelRequest) -> Result<Option<Option<IpAddr>>, Error> {
    let refusal = |cause: &str, remedy: &'static str| {
        Error::new(Reason::ATTR_VALUE_ERROR, cause)
            .with_object(&request.name)
            .with_remedy(remedy)
    };
    let name = request.connection_name.trim();
    if !request.partner.is_empty() {
        return Err(refusal(
            "a client has no QMNAME",
            "Choose clients by CONNAME.",
        ));
    }
    if request.connection_name.is_empty() {
        return Ok(None);
    }
    if !request.inactive {
        let cause = "a channel cannot be STOPPED for one address only";
        return Err(refusal(
            cause,
            "Add STATUS(INACTIVE), or leave out CONNAME.",
        ));
    }
    match name.parse::<IpAddr>() {
        Ok(address) => Ok(Some(Some(address.to_canonical()))),
        Err(_) if name.eq_ignore_ascii_case(LOCAL_ADDRESS) => Ok(Some(None)),
        Err(_) => Err(refusal(
            "a client's CONNAME is an IP address without a port, or local",
            "Give it as DISPLAY CHSTATUS shows it.",
        )),
    }
}
