//! A TCP proxy on loopback that relays one connection at a time, and cuts it at a chosen byte.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread::{self, JoinHandle},
};

use ferrymq_integration_tests::{wait_for, wait_until};

pub struct Proxy {
    listener: TcpListener,
    server: SocketAddr,
    /// It has dialled, and is kept waiting.
    caller: Option<TcpStream>,
}

/// How many bytes get through in one direction.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    Never,
    Requests(usize),
    Replies(usize),
}

pub struct Link {
    server: Arc<TcpStream>,
    /// Each returns what it withheld.
    requests: JoinHandle<Vec<u8>>,
    replies: JoinHandle<Vec<u8>>,
}

/// The server's half of a cut connection. It does not know of the cut until this is dropped.
pub struct Remnant {
    server: Arc<TcpStream>,
    withheld: Vec<u8>,
}

impl Proxy {
    pub fn before(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self {
            listener,
            server,
            caller: None,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap()
    }

    /// The client has then given up its last connection, and learns nothing until the next relay.
    #[track_caller]
    pub fn wait_for_dial(&mut self) {
        if self.caller.is_none() {
            self.caller = Some(wait_for("the client dials", || self.listener.accept().ok()).0);
        }
    }

    #[track_caller]
    pub fn relay(&mut self, cut: Cut) -> Link {
        self.wait_for_dial();
        let client = Arc::new(self.caller.take().unwrap());
        let server = Arc::new(TcpStream::connect(self.server).unwrap());
        client.set_nodelay(true).unwrap();
        server.set_nodelay(true).unwrap();
        let (request_bytes, reply_bytes) = match cut {
            Cut::Never => (usize::MAX, usize::MAX),
            Cut::Requests(bytes) => (bytes, usize::MAX),
            Cut::Replies(bytes) => (usize::MAX, bytes),
        };
        let spawn = |from: &Arc<TcpStream>, to: &Arc<TcpStream>, budget| {
            let [from, to, client, server] = [from, to, &client, &server].map(Arc::clone);
            thread::spawn(move || {
                let withheld = copy(&from, &to, budget);
                let _ = client.shutdown(Shutdown::Both);
                // This wakes the other thread, and sends the server nothing.
                let _ = server.shutdown(Shutdown::Read);
                withheld
            })
        };
        Link {
            requests: spawn(&client, &server, request_bytes),
            replies: spawn(&server, &client, reply_bytes),
            server,
        }
    }
}

impl Link {
    #[track_caller]
    pub fn wait_for_end(self) -> Remnant {
        wait_until("the connection ends", || {
            self.requests.is_finished() && self.replies.is_finished()
        });
        Remnant {
            server: self.server,
            withheld: self.requests.join().unwrap(),
        }
    }
}

impl Remnant {
    /// As if the network had only delayed the last requests.
    pub fn deliver_late(self) {
        // The server may have closed it by now.
        let _ = (&*self.server).write_all(&self.withheld);
    }
}

/// Returns what it read beyond its budget.
fn copy(mut from: &TcpStream, mut to: &TcpStream, mut budget: usize) -> Vec<u8> {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let (passed, withheld) = buffer[..length].split_at(length.min(budget));
        budget -= passed.len();
        if to.write_all(passed).is_err() || !withheld.is_empty() {
            return withheld.to_vec();
        }
    }
    Vec::new()
}
