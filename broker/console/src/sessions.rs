//! Who has signed in. A session only remembers its login: the admin service judges that at every call.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
};
use ferrymq_client::{ConnectOptions, Connection};
use ferrymq_proto::{Channel, Error, Reason};
use ring::digest::{SHA256, digest};

use crate::{Site, refusal::Refusal, server::Visitor};

const MAX_SESSIONS: usize = 256;
const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// A token's hash, so that the time that a comparison takes says nothing of the token.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(Vec<u8>);

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<Secret, Session>>);

struct Session {
    channel: Channel,
    /// Channel rules judged this one, so the token is good from no other.
    address: IpAddr,
    began: Instant,
    used: Instant,
}

/// A request's session.
pub struct SignedIn {
    pub channel: Channel,
    secret: Secret,
}

impl Secret {
    /// With its text.
    pub fn random() -> (String, Self) {
        let text = hex::encode(rand::random::<[u8; 32]>());
        let secret = Self::of(&text);
        (text, secret)
    }

    pub fn of(text: &str) -> Self {
        Self(digest(&SHA256, text.as_bytes()).as_ref().to_vec())
    }
}

impl Sessions {
    /// Returns its token. If there are too many, the one that was used least recently ends.
    pub fn begin(&self, channel: Channel, address: IpAddr) -> String {
        let mut sessions = self.live();
        if sessions.len() >= MAX_SESSIONS {
            let oldest = sessions.values().map(|session| session.used).min();
            sessions.retain(|_, session| Some(session.used) != oldest);
        }
        let ((token, secret), now) = (Secret::random(), Instant::now());
        sessions.insert(
            secret,
            Session {
                channel,
                address,
                began: now,
                used: now,
            },
        );
        token
    }

    pub fn end(&self, session: &SignedIn) {
        self.live().remove(&session.secret);
    }

    fn resume(&self, token: &str, address: IpAddr) -> Option<SignedIn> {
        let (secret, mut sessions) = (Secret::of(token), self.live());
        let session = sessions
            .get_mut(&secret)
            .filter(|session| session.address == address)?;
        session.used = Instant::now();
        Some(SignedIn {
            channel: session.channel.clone(),
            secret,
        })
    }

    fn live(&self) -> MutexGuard<'_, HashMap<Secret, Session>> {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|_, session| {
            session.used.elapsed() < IDLE_LIMIT && session.began.elapsed() < LIFETIME
        });
        sessions
    }
}

impl SignedIn {
    /// For puts and gets.
    pub async fn connect(&self) -> Result<Connection, Error> {
        ConnectOptions::new("")
            .application("ferry console")
            .connect_over(self.channel.clone())
            .await
    }
}

impl FromRequestParts<Arc<Site>> for SignedIn {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Refusal> {
        let session = || {
            let token = request
                .headers
                .get(header::AUTHORIZATION)?
                .to_str()
                .ok()?
                .strip_prefix("Bearer ")?;
            site.sessions
                .resume(token, request.extensions.get::<Visitor>()?.address)
        };
        session().ok_or_else(|| {
            let error = Error::new(Reason::NOT_AUTHORIZED, "the session has ended")
                .with_remedy("Sign in again.");
            Refusal(StatusCode::UNAUTHORIZED, error)
        })
    }
}
