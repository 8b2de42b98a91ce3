//! Admits every call of every service, so that a new one cannot be left open.

use std::{
    net::IpAddr,
    sync::Arc,
    task::{Context, Poll},
};

use ferrymq_engine::Caller;
use ferrymq_proto::{
    Error, Introduction, Reason,
    v1::{admin_server, messaging_server},
};
use ferrymq_security::{Principal, Standing};
use tonic::{
    body::Body,
    codegen::{BoxFuture, Service, http},
};

use super::{connection::Identified, passwords};
use crate::{certificates::Certificates, runner::EngineHandle};

#[derive(Clone)]
pub struct Gate {
    pub engine: EngineHandle,
    pub certificates: Arc<Certificates>,
}

#[derive(Clone)]
pub struct Gated<S>(pub Gate, pub S);

/// Who makes an administrative call. A session gets its [`Caller`] instead, and is admitted at its Hello.
#[derive(Clone)]
pub struct Admitted {
    pub principal: Principal,
    /// What it proved itself to be, which MCAUSER or a mapping may have replaced.
    pub proven_name: String,
    /// `None` on the local socket.
    pub address: Option<IpAddr>,
}

impl Gate {
    async fn admit(&self, request: &mut http::request::Parts) -> Result<(), Error> {
        let unknown = || Error::new(Reason::NOT_AUTHORIZED, "the caller is not identified");
        let identified = request
            .extensions
            .remove::<Identified>()
            .ok_or_else(unknown)?;
        let stay = identified.stay();
        let caller = self.identify(&identified, &request.headers).await?;
        let service = request.uri.path().split('/').nth(1).unwrap_or_default();
        // The owner needs no engine, which may be why it is calling.
        let is_local_owner = caller.address.is_none() && caller.login.is_none();
        let asking = caller.clone();
        if service == admin_server::SERVICE_NAME {
            let principal = match is_local_owner {
                true => (caller.acts_as.clone())
                    .unwrap_or_else(|| Principal::new(Standing::Owner, &caller.user)),
                false => {
                    self.engine
                        .read(move |engine| engine.admit_administrator(&asking))
                        .await??
                }
            };
            let proven_name = caller.proven_name().unwrap_or_default().to_owned();
            request.extensions.insert(Admitted {
                principal,
                proven_name,
                address: caller.address,
            });
        } else {
            let waits_for_hello = service == messaging_server::SERVICE_NAME && caller.has_proof();
            if !is_local_owner && !waits_for_hello {
                self.engine
                    .read(move |engine| engine.admit_stranger(&asking))
                    .await??;
            }
            request.extensions.insert(caller);
        }
        stay.for_good();
        Ok(())
    }

    async fn identify(
        &self,
        identified: &Identified,
        headers: &http::HeaderMap,
    ) -> Result<Caller, Error> {
        let mut caller = identified.caller.clone()?;
        let Introduction { login, channel } = Introduction::read(headers)?;
        caller.channel = channel;
        if let Some(certificate) = &mut caller.certificate
            && let Some(objection) = self.certificates.clients().objection(certificate)
        {
            Arc::make_mut(certificate).revoked = Some(objection.why);
        }
        if let Some(login) = login {
            caller.login = Some(passwords::check(&self.engine, login, &identified.proven).await?);
        }
        Ok(caller)
    }
}

impl<S> Service<http::Request<Body>> for Gated<S>
where
    S: Service<http::Request<Body>, Response = http::Response<Body>> + Clone + Send + 'static,
    S::Future: Send,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<S::Response, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.1.poll_ready(cx)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        // It is this one, and not its clone, that is ready.
        let Self(gate, mut inner) = std::mem::replace(self, self.clone());
        Box::pin(async move {
            let (mut parts, body) = request.into_parts();
            match gate.admit(&mut parts).await {
                Ok(()) => inner.call(http::Request::from_parts(parts, body)).await,
                Err(error) => Ok(error.to_status().into_http()),
            }
        })
    }
}
