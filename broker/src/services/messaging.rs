//! The client service: one stream is one connection to the engine.
//!
//! It is routed by hand rather than by generated code, so that frames reach [`requests`] undecoded.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use ferrymq_engine::Caller;
use ferrymq_proto::{
    Error, Reason,
    v1::{ClientFrame, ServerFrame, messaging_server::SERVICE_NAME},
};
use tokio::sync::mpsc;
use tokio_stream::Stream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Request, Response, Status, Streaming,
    body::Body,
    codegen::{BoxFuture, Service, http},
    server::{Grpc, NamedService},
};
use tonic_prost::ProstCodec;

use super::{frames::Frames, requests};
use crate::runner::{ClientItem, ClientSession, EngineHandle};

const SESSION_PATH: &str = "/ferrymq.v1.Messaging/Session";

/// A frame closes after the event that reaches this.
const FRAME_BYTES: usize = 256 << 10;

/// About what an event without a message adds to a frame.
const EVENT_BYTES: usize = 64;

/// The engine is told of flushed messages in steps of this, well below what it allows unflushed.
const FLUSH_STEP_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct MessagingService {
    engine: EngineHandle,
}

/// The frames that go to one client. Dropping it ends the connection.
struct Outgoing {
    session: Arc<ClientSession>,
    items: mpsc::UnboundedReceiver<ClientItem>,
    unreported_bytes: usize,
    /// Once the events have ended: the error still to be sent, if any.
    ending: Option<Option<Error>>,
    _reader: AbortOnDropHandle<()>,
}

impl MessagingService {
    pub fn new(engine: EngineHandle) -> Self {
        Self { engine }
    }

    fn connect(&self, caller: Option<Caller>, body: Body) -> Result<Outgoing, Error> {
        let caller = caller
            .ok_or_else(|| Error::new(Reason::NOT_AUTHORIZED, "the caller is not identified"))?;
        let (session, items) = self.engine.connect_client(caller)?;
        let session = Arc::new(session);
        let reading = session.clone();
        let reader = tokio::spawn(async move {
            let outcome = forward_requests(Frames::new(body), &reading).await;
            reading.end(outcome.err()).await;
        });
        Ok(Outgoing {
            session,
            items,
            unreported_bytes: 0,
            ending: None,
            _reader: AbortOnDropHandle::new(reader),
        })
    }
}

async fn forward_requests(mut frames: Frames, session: &ClientSession) -> Result<(), Error> {
    while let Some((mut frame, share)) = frames.next().await? {
        while !frame.is_empty() {
            let (requests, bytes) = requests::next_group(&mut frame)?;
            if !requests.is_empty() {
                share
                    .unless_too_slow(session.submit(requests, bytes))
                    .await?;
            }
        }
    }
    Ok(())
}

impl Stream for Outgoing {
    type Item = Result<ServerFrame, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        while self.ending.is_none() && bytes < FRAME_BYTES {
            // Only an empty channel is polled, as each poll spends the task's share of the runtime.
            let item = match self.items.try_recv() {
                Ok(item) => Some(item),
                Err(_) if !events.is_empty() => break,
                Err(_) => std::task::ready!(self.items.poll_recv(cx)),
            };
            match item {
                Some(ClientItem::Permit(_)) => {}
                Some(ClientItem::Event(event)) => {
                    let message_bytes = event.message_bytes();
                    self.unreported_bytes += message_bytes;
                    bytes += EVENT_BYTES + message_bytes;
                    match event.into_wire() {
                        Ok(event) => events.push(event),
                        Err(ending) => self.ending = Some(ending),
                    }
                }
                None => self.ending = Some(Some(self.session.unavailable())),
            }
        }
        if self.unreported_bytes >= FLUSH_STEP_BYTES {
            let flushed = std::mem::take(&mut self.unreported_bytes);
            self.session.flushed(flushed);
        }
        if !events.is_empty() {
            return Poll::Ready(Some(Ok(ServerFrame { events })));
        }
        Poll::Ready(
            self.ending
                .as_mut()
                .and_then(Option::take)
                .map(|error| Err(error.to_status())),
        )
    }
}

impl NamedService for MessagingService {
    const NAME: &'static str = SERVICE_NAME;
}

impl Service<http::Request<Body>> for MessagingService {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move {
            if request.uri().path() != SESSION_PATH {
                return Ok(Status::unimplemented("this version has no such method").into_http());
            }
            // tonic only encodes. It would buffer each frame before anything could count it.
            let (mut parts, mut body) = request.into_parts();
            let caller = parts.extensions.remove::<Caller>();
            let session = tower::service_fn(move |_: Request<Streaming<ClientFrame>>| {
                let outgoing = service.connect(caller.clone(), std::mem::take(&mut body));
                std::future::ready(
                    outgoing
                        .map(Response::new)
                        .map_err(|error| error.to_status()),
                )
            });
            let request = http::Request::from_parts(parts, Body::empty());
            Ok(Grpc::new(ProstCodec::default())
                .streaming(session, request)
                .await)
        })
    }
}
