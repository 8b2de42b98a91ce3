//! The client service: one stream is one connection to the engine.
//!
//! It is routed by hand rather than by generated code, so that frames reach [`requests`] undecoded.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::{Buf, Bytes};
use ferrymq_engine::Caller;
use ferrymq_proto::{
    Error, MAX_FRAME_BYTES, Reason,
    v1::{ServerFrame, messaging_server::SERVICE_NAME},
};
use tokio::sync::mpsc;
use tokio_stream::Stream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Code, Request, Response, Status, Streaming,
    body::Body,
    codec::{BufferSettings, Codec, DecodeBuf, Decoder},
    codegen::{BoxFuture, Service, http},
    server::{Grpc, NamedService},
};
use tonic_prost::ProstEncoder;

use super::requests;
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

struct UndecodedFrames;

impl MessagingService {
    pub fn new(engine: EngineHandle) -> Self {
        Self { engine }
    }

    fn connect(&self, mut request: Request<Streaming<Bytes>>) -> Result<Outgoing, Error> {
        let caller = request.extensions_mut().remove::<Caller>();
        let caller = caller
            .ok_or_else(|| Error::new(Reason::NOT_AUTHORIZED, "the caller is not identified"))?;
        let (session, items) = self.engine.connect_client(caller)?;
        let session = Arc::new(session);
        let reading = session.clone();
        let reader = tokio::spawn(async move {
            let outcome = forward_requests(request.into_inner(), &reading).await;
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

async fn forward_requests(
    mut frames: Streaming<Bytes>,
    session: &ClientSession,
) -> Result<(), Error> {
    while let Some(mut frame) = frames
        .message()
        .await
        .map_err(|status| unreadable(&status))?
    {
        while !frame.is_empty() {
            let (requests, bytes) = requests::next_group(&mut frame)?;
            if !requests.is_empty() {
                session.submit(requests, bytes).await;
            }
        }
    }
    Ok(())
}

fn unreadable(status: &Status) -> Error {
    match status.code() {
        Code::OutOfRange => Error::new(
            Reason::DATA_LENGTH_ERROR,
            format!("a frame is longer than {MAX_FRAME_BYTES} bytes"),
        ),
        _ => Error::new(
            Reason::CONNECTION_BROKEN,
            format!("the client's stream broke ({})", status.message()),
        ),
    }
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
            let session = tower::service_fn(move |request| {
                std::future::ready(
                    service
                        .connect(request)
                        .map(Response::new)
                        .map_err(|error| error.to_status()),
                )
            });
            Ok(Grpc::new(UndecodedFrames)
                .max_decoding_message_size(MAX_FRAME_BYTES)
                .streaming(session, request)
                .await)
        })
    }
}

impl Codec for UndecodedFrames {
    type Encode = ServerFrame;
    type Decode = Bytes;
    type Encoder = ProstEncoder<ServerFrame>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::default())
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Decoder for UndecodedFrames {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, frame: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(frame.copy_to_bytes(frame.remaining())))
    }
}
