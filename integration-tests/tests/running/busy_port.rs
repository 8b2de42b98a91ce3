//! A listener needs its port for both UDP and TCP, and says which it cannot have.

use std::net::{SocketAddr, TcpListener, UdpSocket};

use ferrymq_integration_tests::{Port, Root, lines};
use ferrymq_proto::Reason;

fn run_is_refused<Holder>(protocol: &str, hold: impl Fn(SocketAddr) -> Holder) {
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)");
    a.put("Q", &lines(0..3));
    a.stop();

    let holder = hold(a.port().address());
    let port = a.port().number().to_string();
    a.ferry("run", &[], "")
        .fails_with(Reason::BIND_FAILED, &[protocol, &port]);
    drop(holder);
    a.start();
    assert_eq!(a.get("Q"), lines(0..3));
}

#[test]
fn run_fails_if_the_tcp_port_is_taken() {
    run_is_refused("TCP", |address| TcpListener::bind(address).unwrap());
}

#[test]
fn run_fails_if_the_udp_port_is_taken() {
    run_is_refused("UDP", |address| UdpSocket::bind(address).unwrap());
}

#[test]
fn start_listener_fails_and_can_be_tried_again() {
    let a = Root::temporary().start("A");
    let port = Port::claim();
    let holder = TcpListener::bind(port.address()).unwrap();
    a.mqsc(&format!(
        "DEFINE LISTENER(SECOND) TRPTYPE(TCP) IPADDR('127.0.0.1') PORT({})",
        port.number()
    ));
    let outcome = a.ferry("mqsc", &[], "START LISTENER(SECOND)");
    assert_eq!(outcome.status.code(), Some(10), "{outcome:#?}");
    let said = outcome.stdout + &outcome.stderr;
    assert!(said.contains(&Reason::BIND_FAILED.to_string()), "{said}");
    drop(holder);
    a.mqsc("START LISTENER(SECOND)");
}
