//! What Linux knows of a TCP connection. `getsockopt(TCP_INFO)` has no safe wrapper, so the same
//! `struct tcp_info` is asked for over netlink, as sock_diag(7) describes.

use std::{
    io::Read,
    net::SocketAddr,
    sync::{Mutex, PoisonError},
};

use socket2::{Socket, Type};

use crate::transport::canonical;

const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
const AF_NETLINK: i32 = 16;
const IPPROTO_TCP: u8 = 6;
const NETLINK_SOCK_DIAG: i32 = 4;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const INET_DIAG_INFO: u16 = 2;
const TCP_LISTEN: u8 = 10;

/// The sizes of `nlmsghdr`, `inet_diag_req_v2` and `inet_diag_msg`.
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: usize = 56;
const REPLY_BYTES: usize = 72;

/// Offsets in `tcp_info`, which only ever grows at its end.
const TCPI_RTT: usize = 68;
const TCPI_TOTAL_RETRANS: usize = 100;
const TCPI_SEGS_OUT: usize = 136;
const TCPI_DSACK_DUPS: usize = 216;

pub struct Meter {
    pub local: SocketAddr,
    pub remote: SocketAddr,
    last: Mutex<Reading>,
}

/// Empty where the system does not say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub round_trip_us: Option<u64>,
    pub sent: u64,
    pub sent_again: u64,
    /// Those sent again that turned out to have arrived.
    pub needless: u64,
}

impl Meter {
    pub fn new(local: SocketAddr, remote: SocketAddr) -> Self {
        Self {
            local: canonical(local),
            remote: canonical(remote),
            last: Mutex::default(),
        }
    }

    pub fn read(&self) -> Reading {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if cfg!(target_os = "linux")
            && let Some([round_trip_us, sent, sent_again, needless]) = self.ask_kernel()
        {
            *last = Reading {
                round_trip_us: Some(round_trip_us.into()),
                sent: widened(last.sent, sent),
                sent_again: widened(last.sent_again, sent_again),
                needless: widened(last.needless, needless),
            };
        }
        *last
    }

    fn ask_kernel(&self) -> Option<[u32; 4]> {
        let protocol = Some(NETLINK_SOCK_DIAG.into());
        let mut socket = Socket::new(AF_NETLINK.into(), Type::DGRAM, protocol).ok()?;
        // The kernel has answered by the time that `send` returns.
        socket.set_nonblocking(true).ok()?;
        socket.send(&self.request()).ok()?;
        let mut reply = [0; 2048];
        let length = socket.read(&mut reply).ok()?;
        let info = tcp_info(&reply[..length])?;
        let field = |offset| bytes_at(info, offset).map(u32::from_ne_bytes);
        Some([
            field(TCPI_RTT)?,
            field(TCPI_SEGS_OUT)?,
            field(TCPI_TOTAL_RETRANS)?,
            field(TCPI_DSACK_DUPS).unwrap_or(0),
        ])
    }

    fn request(&self) -> Vec<u8> {
        let (family, interface) = match self.remote {
            SocketAddr::V4(_) => (AF_INET, 0),
            SocketAddr::V6(remote) => (AF_INET6, remote.scope_id()),
        };
        let padded = |address| match address {
            SocketAddr::V4(address) => (u128::from(address.ip().to_bits()) << 96).to_be_bytes(),
            SocketAddr::V6(address) => address.ip().octets(),
        };
        let (sequence_and_sender, any_state, no_cookie) = ([0; 8], [0xff; 4], [0xff; 8]);
        [
            &((HEADER_BYTES + REQUEST_BYTES) as u32).to_ne_bytes()[..],
            &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
            &NLM_F_REQUEST.to_ne_bytes(),
            &sequence_and_sender,
            &[family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0],
            &any_state,
            &self.local.port().to_be_bytes(),
            &self.remote.port().to_be_bytes(),
            &padded(self.local),
            &padded(self.remote),
            &interface.to_ne_bytes(),
            &no_cookie,
        ]
        .concat()
    }
}

fn tcp_info(reply: &[u8]) -> Option<&[u8]> {
    let short = |bytes, offset| bytes_at(bytes, offset).map(u16::from_ne_bytes);
    // Once the connection has gone, the kernel finds the socket that listens on its port.
    if short(reply, 4)? != SOCK_DIAG_BY_FAMILY || *reply.get(HEADER_BYTES + 1)? == TCP_LISTEN {
        return None;
    }
    let mut attributes = reply.get(HEADER_BYTES + REPLY_BYTES..)?;
    loop {
        let length = usize::from(short(attributes, 0)?);
        let value = attributes.get(4..length)?;
        if short(attributes, 2)? == INET_DIAG_INFO {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The kernel's counters wrap at 32 bits, which a busy channel passes within a day.
fn widened(total: u64, counter: u32) -> u64 {
    total + u64::from(counter.wrapping_sub(total as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_goes_on_when_the_kernels_wraps() {
        assert_eq!(widened(5, 7), 7);
        assert_eq!(widened(u64::from(u32::MAX) - 1, 3), (1 << 32) + 3);
    }
}
