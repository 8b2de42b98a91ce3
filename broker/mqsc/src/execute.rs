//! Makes a command's call on the admin service.

use ferrymq_proto::{
    Channel, Error, MAX_FRAME_BYTES, Reason,
    log_ids::LogId,
    v1::{self, admin_client::AdminClient},
};
use tonic::{Response, Status};

use crate::{
    channels,
    command::{Command, Request},
    messages::{self, line},
    security::SecurityRequest,
};

pub(crate) type Admin = AdminClient<Channel>;

pub(crate) fn admin(channel: Channel) -> Admin {
    AdminClient::new(channel).max_decoding_message_size(MAX_FRAME_BYTES)
}

pub(crate) fn answer<T>(outcome: Result<Response<T>, Status>) -> Result<T, Error> {
    let response = outcome.map_err(|status| Error::from_status(&status))?;
    Ok(response.into_inner())
}

impl Command {
    /// Returns what to print.
    pub async fn execute(&self, admin: &mut Admin) -> Result<String, Error> {
        let success = line(self.request.success());
        match self.request.call(admin).await {
            Ok(Reply::Done) => Ok(success),
            Ok(Reply::Noted(note)) => Ok(format!("{success}\n{note}")),
            Ok(Reply::Shown(text)) => Ok(text),
            Err(error) if self.ignores_state && self.request.was_already_done(&error) => {
                Ok(success)
            }
            // The name is another type's, so there is no such object to delete.
            Err(error)
                if self.ignores_state
                    && matches!(self.request, Request::Delete(_))
                    && error.reason() == Reason::OBJECT_WRONG_TYPE =>
            {
                Ok(success)
            }
            Err(error) => Err(error),
        }
    }
}

enum Reply {
    Done,
    Noted(String),
    /// It has its own headings.
    Shown(String),
}

impl Request {
    /// Whether it failed only because things already were as it asks.
    pub fn was_already_done(&self, error: &Error) -> bool {
        let reasons: &[Reason] = match self {
            Self::Define(_) => &[Reason::OBJECT_ALREADY_EXISTS],
            Self::Delete(_) => &[Reason::UNKNOWN_OBJECT_NAME, Reason::CHANNEL_NOT_FOUND],
            Self::StartChannel(_) => &[Reason::CHANNEL_IN_USE],
            Self::StopChannel(_) => &[Reason::CHANNEL_NOT_ACTIVE],
            Self::StartListener(_) => &[Reason::LISTENER_RUNNING],
            Self::StopListener(_) => &[Reason::LISTENER_STOPPED],
            Self::StartService(_) => &[Reason::SERVICE_RUNNING],
            Self::StopService(_) => &[Reason::SERVICE_STOPPED],
            Self::Security(SecurityRequest::DeleteAuthority(_)) => &[Reason::UNKNOWN_OBJECT_NAME],
            Self::Security(SecurityRequest::SetRule(_)) => {
                &[Reason::CHLAUTH_ALREADY_EXISTS, Reason::CHLAUTH_NOT_FOUND]
            }
            _ => &[],
        };
        reasons.contains(&error.reason())
    }

    async fn call(&self, admin: &mut Admin) -> Result<Reply, Error> {
        match self {
            Self::Define(request) => done(admin.define_object(request.clone()).await),
            Self::Alter(request) => done(admin.alter_object(request.clone()).await),
            Self::Delete(request) => done(admin.delete_object(request.clone()).await),
            Self::Display(query) => query.run(admin).await.map(Reply::Shown),
            Self::ClearQueue(request) => done(admin.clear_queue(request.clone()).await),
            Self::StartChannel(request) => {
                let response = answer(admin.start_channel(request.clone()).await)?;
                Ok(started(response.services_disabled, "dial"))
            }
            Self::StopChannel(request) => done(admin.stop_channel(request.clone()).await),
            Self::ResetChannel(request) => done(admin.reset_channel(request.clone()).await),
            Self::ResolveChannel(request) => {
                let request = channels::unwrap_seqnum(admin, request.clone()).await?;
                let response = answer(admin.resolve_channel(request).await)?;
                Ok(Reply::Noted(format!(
                    "Messages deleted: {}. Returned to the transmission queue: {}.",
                    response.deleted, response.returned
                )))
            }
            Self::PingChannel(request) => {
                let echo = answer(admin.ping_channel(request.clone()).await)?;
                Ok(Reply::Noted(format!(
                    "{} answered over {} in {:.1} ms.",
                    echo.partner,
                    echo.transport().keyword(),
                    echo.round_trip_us as f64 / 1000.0
                )))
            }
            Self::StartListener(request) => {
                let response = answer(admin.start_listener(request.clone()).await)?;
                Ok(started(response.services_disabled, "listen"))
            }
            Self::StartService(request) => {
                let response = answer(admin.start_service(request.clone()).await)?;
                Ok(started(response.services_disabled, "run"))
            }
            Self::StopService(request) => {
                let response = answer(admin.stop_service(request.clone()).await)?;
                Ok(started(response.services_disabled, "run"))
            }
            Self::StopConnection(request) => done(admin.stop_connection(*request).await),
            Self::PingQueueManager => done(
                admin
                    .get_queue_manager_status(v1::GetQueueManagerStatusRequest {})
                    .await,
            ),
            Self::RefreshQueueManager => Ok(Reply::Done),
            Self::Security(request) => {
                Ok(request.call(admin).await?.map_or(Reply::Done, Reply::Noted))
            }
            Self::Cluster(request) => request.call(admin).await.map(|()| Reply::Done),
            Self::StopListener(request) => done(admin.stop_listener(request.clone()).await),
        }
    }

    fn success(&self) -> LogId {
        use messages::*;
        match self {
            Self::Define(request) => of_type(request.r#type()).created,
            Self::Alter(request) => of_type(request.r#type()).changed,
            Self::Delete(request) => of_type(request.r#type()).deleted,
            Self::Display(query) => query.heading(),
            Self::ClearQueue(_) => QUEUE_CLEARED,
            Self::StartChannel(_) => CHANNEL_STARTING,
            Self::StopChannel(_) => CHANNEL_STOPPING,
            Self::ResetChannel(_) => CHANNEL_RESET,
            Self::ResolveChannel(_) => CHANNEL_RESOLVED,
            Self::PingChannel(_) => CHANNEL_PINGED,
            Self::StartListener(_) => LISTENER_STARTING,
            Self::StopListener(_) => LISTENER_STOPPING,
            Self::StartService(_) => SERVICE_STARTING,
            Self::StopService(_) => SERVICE_STOPPING,
            Self::StopConnection(_) => CONNECTION_STOPPED,
            Self::PingQueueManager => QUEUE_MANAGER_PINGED,
            Self::RefreshQueueManager => QUEUE_MANAGER_REFRESHED,
            Self::Cluster(request) => request.success(),
            Self::Security(request) => request.success(),
        }
    }
}

fn done<T>(outcome: Result<Response<T>, Status>) -> Result<Reply, Error> {
    answer(outcome).map(|_| Reply::Done)
}

fn started(services_disabled: bool, verb: &str) -> Reply {
    if !services_disabled {
        return Reply::Done;
    }
    Reply::Noted(format!(
        "Nothing will {verb}, because the queue manager runs with --no-services."
    ))
}
