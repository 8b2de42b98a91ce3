//! Accepting channels on a TCP port, and passing on whoever else calls it.

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use ferrymq_proto::{Error, Reason};
use rustls::server::Acceptor;
use socket2::{Domain, Socket, Type};
use tokio::{
    io::AsyncBufReadExt,
    net::TcpStream,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::{LazyConfigAcceptor, StartHandshake};

use super::{
    handshakes::{Handshakes, MAX_HANDSHAKES, Place},
    line::{self, tls_fault},
};
use crate::{
    Site,
    answering::Reception,
    driver::stopped,
    identity::ALPN,
    transport::{Connection, LISTENER_HANDSHAKE_LIMIT, canonical, unfinished_handshake},
};

const BACKLOG: i32 = 1024;

/// A failed accept is usually a lack of file descriptors, which trying again at once cannot cure.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(250);

/// Takes the callers that do not ask for the channel protocol.
pub trait Clients: Send + Sync + 'static {
    /// Completes the handshake, and hands the connection on. It is dropped if it takes too long.
    fn admit(
        &self,
        from: SocketAddr,
        hello: StartHandshake<TcpStream>,
    ) -> impl Future<Output = ()> + Send;

    /// The caller did not speak TLS, or was too slow.
    fn turned_away(&self, from: SocketAddr, error: &io::Error);
}

pub struct TcpListener {
    site: Arc<Site>,
    socket: tokio::net::TcpListener,
    address: SocketAddr,
}

impl TcpListener {
    pub fn bind(site: Arc<Site>, address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        let socket = tokio::net::TcpListener::from_std(socket.into())?;
        let address = socket.local_addr()?;
        Ok(Self {
            site,
            socket,
            address,
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Returns once `reception` has stopped, and its channels have closed.
    pub async fn serve(self, reception: &Arc<Reception>, clients: Arc<impl Clients>) {
        let (mut callers, mut stop) = (JoinSet::new(), reception.stop_signal());
        tokio::select! {
            () = stopped(&mut stop) => {}
            never = self.accept_all(&mut callers, reception, clients) => match never {},
        }
        drop(self);
        while callers.join_next().await.is_some() {}
    }

    async fn accept_all(
        &self,
        callers: &mut JoinSet<()>,
        reception: &Arc<Reception>,
        clients: Arc<impl Clients>,
    ) -> Infallible {
        let mut handshakes = Handshakes::new();
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                Some(_) = callers.join_next() => continue,
            };
            let (stream, from) = match accepted {
                Ok((stream, from)) => (stream, canonical(from)),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                    continue;
                }
            };
            let caller = Caller {
                site: self.site.clone(),
                reception: reception.clone(),
                clients: clients.clone(),
                from,
            };
            let spawn = |place| callers.spawn(caller.answer(stream, place));
            if let Some(ousted) = handshakes.begin(from.ip(), spawn).await {
                let cause = format!(
                    "a slow caller at {ousted} was cut off, because {MAX_HANDSHAKES} handshakes are under way on TCP"
                );
                let error = Error::new(Reason::MAX_CONNS_LIMIT_REACHED, cause)
                    .with_remedy("If it lasts, find what floods the port from that address.");
                reception.log_failure(None, None, &error);
            }
        }
    }
}

struct Caller<C> {
    site: Arc<Site>,
    reception: Arc<Reception>,
    clients: Arc<C>,
    from: SocketAddr,
}

impl<C: Clients> Caller<C> {
    async fn answer(self, stream: TcpStream, place: Place) {
        let (mut stop, mut is_channel) = (self.reception.stop_signal(), false);
        let outcome = tokio::select! {
            () = stopped(&mut stop) => return,
            outcome = timeout(LISTENER_HANDSHAKE_LIMIT, self.sort(stream, &mut is_channel)) => outcome,
        };
        let failed = |error| self.reception.log_failure(None, None, &error);
        match outcome {
            Ok(Ok(Some(connection))) => self.reception.answer(connection, place).await,
            Ok(Ok(None)) => {}
            Ok(Err(error)) => failed(error),
            Err(_) if is_channel => failed(unfinished_handshake(self.from)),
            Err(elapsed) => self.clients.turned_away(self.from, &elapsed.into()),
        }
    }

    /// The protocol that the caller asks for decides both its verifier and where it is handed.
    async fn sort(
        &self,
        stream: TcpStream,
        is_channel: &mut bool,
    ) -> Result<Option<Connection>, Error> {
        // It fails only if the caller has gone already, which the handshake then finds.
        let _ = stream.set_nodelay(true);
        // A probe that connects and says nothing, as health checks do, is not worth a log line.
        if !matches!(stream.peek(&mut [0]).await, Ok(1..)) {
            return Ok(None);
        }
        match LazyConfigAcceptor::new(Acceptor::default(), stream).await {
            Ok(hello) if asks_for_channel(&hello) => {
                *is_channel = true;
                return self.authenticate(hello).await;
            }
            Ok(hello) => self.clients.admit(self.from, hello).await,
            Err(error) => self.clients.turned_away(self.from, &error),
        }
        Ok(None)
    }

    /// `None` if the caller hangs up before it calls, as one does when QUIC has answered after all.
    async fn authenticate(
        &self,
        hello: StartHandshake<TcpStream>,
    ) -> Result<Option<Connection>, Error> {
        let caller = self.from.ip();
        let stream = match hello.into_stream(self.site.identity.server.clone()).await {
            Ok(stream) => stream,
            Err(error) => {
                return tls_fault(&error).map_or(Ok(None), |fault| {
                    let cause =
                        format!("the TLS handshake with a caller at {caller} failed ({fault})");
                    Err(Error::new(Reason::SSL_INITIALIZATION_ERROR, cause))
                });
            }
        };
        let mut identified =
            line::identify(&self.site, stream.into(), self.from, caller.to_string()).await?;
        let speaks = matches!(identified.stream.fill_buf().await, Ok([_, ..]));
        Ok(speaks.then(|| identified.into()))
    }
}

fn asks_for_channel(hello: &StartHandshake<TcpStream>) -> bool {
    let hello = hello.client_hello();
    hello.alpn().into_iter().flatten().any(|name| name == ALPN)
}
