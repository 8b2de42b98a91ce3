//! One port number, with QUIC on UDP and TLS on TCP.

use std::{io, net::SocketAddr, sync::Arc};

use ferrymq_proto::link::Transport;

use crate::{
    Clients, Site, answering::Reception, port::Queues, quic::QuicListener, tcp::TcpListener,
};

/// How many free TCP ports are tried, to find one that is free for UDP too.
const ANY_PORT_TRIES: usize = 16;

pub struct Listener {
    site: Arc<Site>,
    quic: QuicListener,
    tcp: TcpListener,
}

impl Listener {
    /// Call it within a tokio runtime. `[::]` takes IPv4 too.
    pub fn bind(site: Arc<Site>, address: SocketAddr) -> Result<Self, (Transport, io::Error)> {
        let mut tries = if address.port() == 0 {
            ANY_PORT_TRIES
        } else {
            1
        };
        loop {
            let tcp = TcpListener::bind(site.clone(), address);
            let tcp = tcp.map_err(|error| (Transport::Tcp, error))?;
            tries -= 1;
            match QuicListener::bind(site.clone(), tcp.local_addr()) {
                Ok(quic) => return Ok(Self { site, quic, tcp }),
                Err(error) if tries == 0 => return Err((Transport::Quic, error)),
                Err(_) => {}
            }
        }
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.tcp.local_addr()
    }

    /// Serves until `stop` resolves. It then closes its channels, and returns once the port is free.
    pub async fn serve(
        self,
        queues: Arc<dyn Queues>,
        clients: impl Clients,
        stop: impl Future<Output = ()>,
    ) {
        let reception = Reception::new(self.site.local().clone(), queues);
        tokio::join!(
            async {
                stop.await;
                reception.stop();
            },
            self.quic.serve(&reception),
            self.tcp.serve(&reception, Arc::new(clients)),
        );
    }
}
