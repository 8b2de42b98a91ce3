//! A port that passes calls on to a listener, as a long link or a firewall would.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    io::copy_bidirectional,
    net::{TcpSocket, TcpStream, UdpSocket},
    time::sleep,
};

use crate::ANY_PORT;

/// Until told otherwise it refuses TCP, and is silent on UDP.
pub struct Relay {
    pub address: SocketAddr,
    pub tcp: TcpSocket,
    pub udp: Arc<UdpSocket>,
}

impl Relay {
    pub async fn new() -> Self {
        loop {
            let tcp = TcpSocket::new_v4().unwrap();
            tcp.bind(ANY_PORT).unwrap();
            let address = tcp.local_addr().unwrap();
            if let Ok(udp) = UdpSocket::bind(address).await.map(Arc::new) {
                return Self { address, tcp, udp };
            }
        }
    }
}

pub fn pass_tcp(socket: TcpSocket, listener: SocketAddr) {
    let socket = socket.listen(16).unwrap();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = socket.accept().await {
            let mut far = TcpStream::connect(listener).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
        }
    });
}

/// It serves the latest caller. `passes` is given how many bytes that one has sent.
pub fn pass_udp(
    socket: Arc<UdpSocket>,
    listener: SocketAddr,
    delay: Duration,
    mut passes: impl FnMut(usize) -> bool + Send + 'static,
) {
    tokio::spawn(async move {
        let (mut buffer, mut caller) = (vec![0; 1500], listener);
        let mut sent = HashMap::<SocketAddr, usize>::new();
        while let Ok((length, from)) = socket.recv_from(&mut buffer).await {
            let to = if from == listener {
                caller
            } else {
                caller = from;
                *sent.entry(caller).or_default() += length;
                listener
            };
            if passes(sent[&caller]) {
                let (socket, datagram) = (socket.clone(), buffer[..length].to_vec());
                tokio::spawn(async move {
                    sleep(delay).await;
                    socket.send_to(&datagram, to).await
                });
            }
        }
    });
}
