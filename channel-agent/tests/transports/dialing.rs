//! Which address and transport a call takes, and what it says when none will do.

use std::time::Instant;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsAcceptor;

use super::{relay::*, *};

/// Delivers through a relay that `prepare` sets up. Returns the transport, and the failures before.
async fn through(
    messages: usize,
    prepare: impl FnOnce(Relay, SocketAddr) -> Box<dyn Send>,
) -> (Transport, u64) {
    let ((a, b), queues) = (sites(), numbered(messages));
    let (listening, relay) = (listen(&b, ANY_PORT, &queues), Relay::new().await);
    let settings = settings(relay.address, None);
    let _kept = prepare(relay, listening.address);
    let sending = send(a, settings, &queues);
    delivered(&queues).await;
    (sending.link().transport(), sending.status.report().failures)
}

#[tokio::test]
async fn silence_on_udp_leads_to_tcp_in_the_same_dial() {
    let outcome = through(5, |relay, listener| {
        pass_tcp(relay.tcp, listener);
        Box::new(relay.udp)
    });
    assert_eq!(outcome.await, (Transport::Tcp, 0));
}

#[tokio::test]
async fn quic_is_taken_on_a_600_ms_link_though_tcp_is_quicker() {
    let (log, _guard) = Log::capture();
    let outcome = through(5, |relay, listener| {
        pass_tcp(relay.tcp, listener);
        pass_udp(relay.udp, listener, Duration::from_millis(300), |_| true);
        Box::new(())
    });
    assert_eq!(outcome.await, (Transport::Quic, 0));
    assert_eq!(log.count("WARN"), 0, "{}", log.0.lock().unwrap());
}

#[tokio::test]
async fn quic_is_taken_when_it_answers_only_after_tcp_has() {
    let outcome = through(5, |relay, listener| {
        let mut first = None;
        let is_back = move |_| first.get_or_insert_with(Instant::now).elapsed().as_millis() > 600;
        pass_tcp(relay.tcp, listener);
        pass_udp(relay.udp, listener, Duration::ZERO, is_back);
        Box::new(())
    });
    assert_eq!(outcome.await, (Transport::Quic, 0));
}

#[tokio::test]
async fn quic_connections_that_keep_dying_lead_to_tcp() {
    let outcome = through(500, |relay, listener| {
        pass_tcp(relay.tcp, listener);
        pass_udp(relay.udp, listener, Duration::ZERO, |sent| sent < 30_000);
        Box::new(())
    });
    assert_eq!(outcome.await, (Transport::Tcp, 2));
}

#[tokio::test]
async fn a_dead_address_is_reported_for_each_transport_that_was_tried() {
    let ((a, _), dead) = (sites(), Relay::new().await);
    let address = format!("127.0.0.1({})", dead.address.port());
    let udp = format!("nothing answers on UDP at {address}");
    let tcp = format!("TCP is refused at {address}");
    for (only, cause) in [
        (None, format!("{udp}, and {tcp}")),
        (Some(Transport::Quic), udp),
        (Some(Transport::Tcp), tcp),
    ] {
        let error = refusal(a.clone(), settings(dead.address, only)).await;
        assert_eq!(
            (error.reason(), error.cause()),
            (Reason::HOST_NOT_AVAILABLE, cause.as_str())
        );
    }
}

#[tokio::test]
async fn the_next_in_the_list_is_tried() {
    let ((a, b), queues, dead) = (sites(), numbered(3), Relay::new().await);
    let listening = listen(&b, ANY_PORT, &queues);
    let mut settings = settings(dead.address, None);
    settings.dialing.connection_name += &format!(",localhost({})", listening.address.port());
    let sending = send(a, settings, &queues);
    delivered(&queues).await;
    assert_eq!(sending.link().transport(), Transport::Quic);
}

#[tokio::test]
async fn a_server_that_is_no_listener_is_described() {
    let authority = Authority::new("CA");
    let credentials = authority.issue(Holder::QUEUE_MANAGER_UNIT, "B", &authority);
    let web_server = TlsAcceptor::from(Arc::new(
        credentials
            .server_config(&credentials.authorities(), b"h2")
            .unwrap(),
    ));
    for (greeting, reason, phrase) in [
        (None, Reason::PROTOCOL_ERROR, "takes no FerryMQ channels"),
        (
            Some("220 mail\r\n"),
            Reason::PROTOCOL_ERROR,
            "is not FerryMQ",
        ),
        (Some(""), Reason::HOST_NOT_AVAILABLE, "closes or resets it"),
    ] {
        let (relay, web_server) = (Relay::new().await, web_server.clone());
        let socket = relay.tcp.listen(16).unwrap();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = socket.accept().await {
                let Some(greeting) = greeting else {
                    drop(web_server.accept(stream).await);
                    continue;
                };
                stream.write_all(greeting.as_bytes()).await.unwrap();
                stream.shutdown().await.unwrap();
                drop(stream.read_to_end(&mut Vec::new()).await);
            }
        });
        let a = authority.site("A", &authority);
        let error = refusal(a, settings(relay.address, Transport::Tcp)).await;
        assert!(
            error.reason() == reason && error.cause().contains(phrase),
            "{error}"
        );
    }
}
