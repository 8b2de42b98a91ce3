use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    ops::Range,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{self, UnixDatagram},
    },
};

/// Below the range that the kernel hands out, so no dial takes a port while its owner is down.
const CANDIDATES: Range<u16> = 15_000..32_000;

/// A loopback port that was free for both UDP and TCP. No other test gets it until it is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// A name that only one process can hold, and that the kernel frees however that ends.
    _claim: UnixDatagram,
}

impl Port {
    pub fn claim() -> Self {
        (0..1000)
            .find_map(|_| Self::try_claim(rand::random_range(CANDIDATES)))
            .expect("a port is free")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }

    fn try_claim(number: u16) -> Option<Self> {
        let name = net::SocketAddr::from_abstract_name(format!("ferrymq-test-port-{number}"));
        let _claim = UnixDatagram::bind_addr(&name.ok()?).ok()?;
        let port = Self { number, _claim };
        TcpListener::bind(port.address()).ok()?;
        UdpSocket::bind(port.address()).ok()?;
        Some(port)
    }
}
