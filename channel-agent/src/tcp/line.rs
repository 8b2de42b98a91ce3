//! A channel's TCP connection, at either end. Its buffers are left to the kernel, which grows them
//! to suit a long link only so long as no size is asked for.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
};

use ferrymq_proto::{
    Error,
    channel::v1::Close,
    link::{Peer, Transport},
    v1,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

use super::statistics::Meter;
use crate::{
    Site,
    driver::Driver,
    protocol::{Frame, broken},
    transport::{Connection, Line, shown},
};

/// A connection whose handshake is complete.
pub struct Identified {
    pub stream: TlsStream<TcpStream>,
    peer: Peer,
    line: TcpLine,
}

struct TcpLine {
    /// What errors call the other end.
    partner: String,
    meter: Meter,
}

/// If no channel may run with the certificate's holder, it is told why.
pub async fn identify(
    site: &Site,
    stream: TlsStream<TcpStream>,
    remote: SocketAddr,
    partner: String,
) -> Result<Identified, Error> {
    let (socket, tls) = stream.get_ref();
    let local = socket
        .local_addr()
        .map_err(|error| explain(&error, &partner))?;
    let chain = tls.peer_certificates().unwrap_or_default();
    match site.identity.peer(chain, remote, Transport::Tcp) {
        Ok(peer) => {
            let meter = Meter::new(local, peer.address);
            let line = TcpLine { partner, meter };
            Ok(Identified { stream, peer, line })
        }
        Err(refusal) => {
            let (reader, writer) = tokio::io::split(stream);
            let error = Some(refusal.to_wire());
            let last_words = [Frame::Close(Close { error })];
            Driver::new(reader, writer).close(last_words).await;
            Err(refusal)
        }
    }
}

pub fn tls_fault(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn explain(error: &io::Error, partner: &str) -> Error {
    broken(match error.kind() {
        ErrorKind::UnexpectedEof => format!("{partner} closed the TCP connection"),
        ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            format!("the TCP connection was reset by {partner}, or by a firewall on the way")
        }
        ErrorKind::TimedOut => format!("{partner} stopped answering on TCP"),
        _ => format!("the TCP connection with {partner} broke ({error})"),
    })
}

impl From<Identified> for Connection {
    fn from(identified: Identified) -> Self {
        let (reader, writer) = tokio::io::split(identified.stream);
        Self {
            peer: identified.peer,
            reader: Box::new(reader),
            writer: Box::new(writer),
            line: Box::new(identified.line),
        }
    }
}

impl Line for TcpLine {
    fn explain(&self, error: &io::Error) -> Error {
        explain(error, &self.partner)
    }

    fn measure(&self) -> v1::LinkStatus {
        let reading = self.meter.read();
        v1::LinkStatus {
            transport: Transport::Tcp.into(),
            local_address: shown(self.meter.local),
            remote_address: shown(self.meter.remote),
            round_trip_us: reading.round_trip_us,
            packets_sent: reading.sent,
            packets_lost: reading.sent_again.saturating_sub(reading.needless),
        }
    }
}
