//! What a caller says of itself in the metadata of each gRPC call.

use std::fmt;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use tonic::{
    Request, Status,
    codegen::http::HeaderMap,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
};

use crate::{ChannelName, Error, Reason};

const LOGIN_KEY: &str = "authorization";
const CHANNEL_KEY: &str = "ferrymq-channel";

/// A gRPC channel whose calls are introduced.
pub type Channel = InterceptedService<tonic::transport::Channel, Introduction>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Introduction {
    pub login: Option<Login>,
    /// A SVRCONN.
    pub channel: Option<ChannelName>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Introduction {
    pub fn on(self, channel: tonic::transport::Channel) -> Channel {
        InterceptedService::new(channel, self)
    }

    pub fn read(headers: &HeaderMap) -> Result<Self, Error> {
        let unreadable = || {
            Error::new(Reason::NOT_AUTHORIZED, "the authorization cannot be read")
                .with_remedy("Send `Basic`, a blank, and the Base64 of user:password in UTF-8.")
        };
        let login = headers.get(LOGIN_KEY).map(|value| {
            let decoded = value.to_str().ok().and_then(Login::decode);
            decoded.ok_or_else(unreadable)
        });
        let channel = headers.get(CHANNEL_KEY);
        let channel =
            channel.map(|name| Self::channel_named(&String::from_utf8_lossy(name.as_bytes())));
        Ok(Self {
            login: login.transpose()?,
            channel: channel.transpose()?,
        })
    }

    pub fn channel_named(name: &str) -> Result<ChannelName, Error> {
        name.parse().map_err(|error: Error| {
            Error::new(Reason::UNKNOWN_CHANNEL_NAME, error.cause())
                .with_remedy("Name a channel that has CHLTYPE(SVRCONN).")
        })
    }
}

impl Interceptor for Introduction {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let login = self.login.as_ref().map(|login| (LOGIN_KEY, login.encode()));
        let channel = self
            .channel
            .as_ref()
            .map(|name| (CHANNEL_KEY, name.to_string()));
        for (key, text) in login.into_iter().chain(channel) {
            let mut value = AsciiMetadataValue::try_from(text).expect("Base64 and names are ASCII");
            value.set_sensitive(key == LOGIN_KEY);
            request.metadata_mut().insert(key, value);
        }
        Ok(request)
    }
}

impl Login {
    fn encode(&self) -> String {
        let both = format!("{}:{}", self.user, self.password);
        format!("Basic {}", BASE64_STANDARD.encode(both))
    }

    fn decode(header: &str) -> Option<Self> {
        let (scheme, encoded) = header.split_once(' ')?;
        let both = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        let (user, password) = both.split_once(':')?;
        scheme.eq_ignore_ascii_case("Basic").then(|| Self {
            user: user.to_owned(),
            password: password.to_owned(),
        })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Login");
        shown.field("user", &self.user).finish_non_exhaustive()
    }
}
