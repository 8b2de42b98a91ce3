//! Calls of the admin service.

use ferrymq_proto::{
    Channel, Error, MAX_FRAME_BYTES,
    v1::{self, admin_client::AdminClient},
};

pub fn admin(channel: Channel) -> AdminClient<Channel> {
    AdminClient::new(channel).max_decoding_message_size(MAX_FRAME_BYTES)
}

/// The answer to an admin call.
pub fn answer<T>(outcome: Result<tonic::Response<T>, tonic::Status>) -> Result<T, Error> {
    let response = outcome.map_err(|status| Error::from_status(&status))?;
    Ok(response.into_inner())
}

pub async fn queue_manager_status(
    channel: Channel,
) -> Result<v1::GetQueueManagerStatusResponse, Error> {
    let request = v1::GetQueueManagerStatusRequest {};
    answer(admin(channel).get_queue_manager_status(request).await)
}
