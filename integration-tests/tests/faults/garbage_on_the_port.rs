//! Bytes that are not our protocol are logged, and disturb no channel.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream, UdpSocket},
};

use ferrymq_integration_tests::{PATIENCE, Root, lines};
use ferrymq_proto::Reason;
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn garbage() -> Vec<Vec<u8>> {
    let mut random = StdRng::seed_from_u64(1);
    let starts: [&[u8]; 4] = [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\x16\x03\x01\x00\x20",     // A TLS handshake record.
        b"\xc0\x00\x00\x00\x01\x08", // A QUIC initial packet.
        b"x",
    ];
    let mut samples = Vec::new();
    for start in starts {
        for length in [0, 40, 1300] {
            let noise = (0..length).map(|_| random.random::<u8>());
            samples.push(start.iter().copied().chain(noise).collect());
        }
    }
    samples
}

fn channel_outlasts(send: impl Fn(SocketAddr, &[u8])) {
    let (a, mut b) = Root::temporary().two_sites();
    a.put("ORDERS", &lines(0..100));
    a.wait_until_empty("B");
    for sample in garbage() {
        send(b.port().address(), &sample);
    }
    a.put("ORDERS", &lines(100..200));
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), lines(0..200));
    let url = b.port().address().to_string();
    b.ferry("status", &["--url", &url], "").succeeds();
    b.wait_until_logged(Reason::PROTOCOL_ERROR);
    b.stop();
}

#[test]
fn over_tcp() {
    channel_outlasts(|address, sample| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(sample).unwrap();
        // Either may find that the queue manager has already reset the connection.
        let _ = stream.shutdown(Shutdown::Write);
        if let Err(error) = stream.read_to_end(&mut Vec::new()) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
    });
}

#[test]
fn over_udp() {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    channel_outlasts(|address, sample| {
        socket.send_to(sample, address).unwrap();
    });
}
