use ferrymq_client::{ConnectOptions, Message, Reason, Tls};

use crate::fixture::*;

#[tokio::test]
async fn an_unknown_queue_manager_differs_from_a_stopped_one() {
    let mut broker = Broker::start().await;
    assert_eq!(broker.connect().await.queue_manager().as_str(), "QM");
    let unknown = ConnectOptions::new("NONE").data_root(broker.root.clone());
    assert_eq!(reason(unknown.connect().await), Reason::Q_MGR_NAME_ERROR);
    broker.stop().await;
    let stopped = broker.options().connect().await;
    assert_eq!(reason(stopped), Reason::Q_MGR_NOT_AVAILABLE);
}

#[tokio::test]
async fn a_trusted_client_works_over_tls_with_the_queue_manager_that_it_named() {
    let (broker, address) = Broker::start_listening().await;
    for (name, address) in [("QM", address.clone()), ("", format!("https://{address}"))] {
        let options = ConnectOptions::new(name).remote(address, broker.tls());
        let connection = options.application("payroll").connect().await.unwrap();
        let queue = connection.open("Q").for_output().for_input().await.unwrap();
        queue.put(Message::new("hello")).await.unwrap();
        let got = queue.get().await.unwrap().unwrap();
        assert_eq!(got.body, "hello");
        assert_eq!(got.descriptor.origin.appl_name, "payroll");
        connection.disconnect().await.unwrap();
    }
    let other = ConnectOptions::new("OTHER").remote(address, broker.tls());
    assert_eq!(reason(other.connect().await), Reason::Q_MGR_NAME_ERROR);
}

#[tokio::test]
async fn each_tls_failure_is_2393_and_says_whose_it_is() {
    let (broker, address) = Broker::start_listening().await;
    let stranger = Broker::start().await;
    let (ours, theirs) = (broker.root.authority_dir(), stranger.root.authority_dir());
    let anonymous = Tls::new(ours.join("ca.pem"));
    let presenting = |cert, key| anonymous.clone().client_certificate(cert, key);
    for (tls, cause) in [
        (stranger.tls(), "is not trusted"),
        (
            presenting(theirs.join("admin.pem"), theirs.join("admin.key")),
            "refused this client",
        ),
        (
            presenting(ours.join("admin.pem"), theirs.join("admin.key")),
            "admin.key",
        ),
        (Tls::new(ours.join("missing.pem")), "missing.pem"),
    ] {
        let options = ConnectOptions::new("QM").remote(&address, tls);
        let error = options.connect().await.unwrap_err();
        assert_eq!(error.reason(), Reason::SSL_INITIALIZATION_ERROR, "{error}");
        assert!(error.cause().contains(cause), "{error}");
    }
    let unproven = ConnectOptions::new("QM").remote(&address, anonymous);
    assert_eq!(reason(unproven.connect().await), Reason::NOT_AUTHORIZED);
}

#[tokio::test]
async fn a_ca_file_saved_on_windows_works() {
    let (broker, address) = Broker::start_listening().await;
    let path = broker.root.authority_dir().join("ca.pem");
    let clean = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap();
    let options = ConnectOptions::new("QM").remote(address, broker.tls());
    options.connect().await.unwrap().disconnect().await.unwrap();
}

#[tokio::test]
async fn a_port_where_nothing_listens_is_2538() {
    let broker = Broker::start().await;
    // Bound, so that no other test can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let options = ConnectOptions::new("QM").remote(address, broker.tls());
    assert_eq!(reason(options.connect().await), Reason::HOST_NOT_AVAILABLE);
}

#[tokio::test]
async fn waiting_and_later_calls_fail_when_the_queue_manager_ends() {
    let mut broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    let mut consumer = connection.consume("Q").await.unwrap();
    let (got, pushed, ()) = tokio::join!(queue.get().wait(LONG), consumer.next(), broker.stop());
    let later = queue.put(Message::new("late")).await;
    for reason in [reason(got), reason(pushed.unwrap()), reason(later)] {
        let ending = [Reason::Q_MGR_STOPPING, Reason::Q_MGR_QUIESCING];
        assert!(ending.contains(&reason), "{reason}");
    }
    assert!(consumer.next().await.is_none());
}

#[tokio::test]
async fn a_queue_cannot_outlive_its_connection() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    drop(connection);
    let refused = queue.put(Message::new("late")).await;
    assert_eq!(reason(refused), Reason::HCONN_ERROR);
}
