use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use ferrymq_operations::rendering::error_json;
use ferrymq_proto::{Error, Reason};

/// An error, as an HTTP answer.
pub struct Refusal(pub StatusCode, pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.reason() {
            Reason::NOT_AUTHORIZED => StatusCode::FORBIDDEN,
            Reason::UNKNOWN_OBJECT_NAME => StatusCode::NOT_FOUND,
            Reason::Q_MGR_NOT_AVAILABLE
            | Reason::Q_MGR_QUIESCING
            | Reason::Q_MGR_STOPPING
            | Reason::CONNECTION_BROKEN => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(error_json(&self.1))).into_response()
    }
}
