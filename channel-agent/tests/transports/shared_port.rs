//! Callers that are not channels.

use ferrymq_proto::TLS_SERVER_NAME;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UdpSocket,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::*;

async fn call_with_tls(
    credentials: &Credentials,
    alpn: &[u8],
    address: SocketAddr,
) -> io::Result<TlsStream<TcpStream>> {
    let connector = TlsConnector::from(Arc::new(credentials.client_config(alpn).unwrap()));
    let stream = TcpStream::connect(address).await?;
    connector
        .connect(TLS_SERVER_NAME.try_into().unwrap(), stream)
        .await
}

#[tokio::test]
async fn an_administrators_certificate_cannot_run_a_channel() {
    let (log, _guard) = Log::capture();
    let authority = Authority::new("CA");
    let listening = listen(
        &authority.site("B", &authority),
        ANY_PORT,
        &FakeQueues::default(),
    );
    let credentials = authority.issue(Holder::ADMINISTRATOR_UNIT, "A", &authority);
    assert_eq!(
        Site::new(partner("A"), &credentials).unwrap_err().reason(),
        Reason::NOT_AUTHORIZED
    );
    let tls = credentials.client_config(b"ferrymq-channel").unwrap();
    let config = quinn::ClientConfig::new(Arc::new(
        quinn::crypto::rustls::QuicClientConfig::try_from(tls).unwrap(),
    ));
    let endpoint = quinn::Endpoint::client(ANY_PORT).unwrap();
    let connection = endpoint
        .connect_with(config, listening.address, TLS_SERVER_NAME)
        .unwrap()
        .await
        .unwrap();
    assert!(
        connection
            .closed()
            .await
            .to_string()
            .contains("belongs to administrator")
    );
    assert_eq!(log.count("2035 NOT_AUTHORIZED"), 1);

    let mut stream = call_with_tls(&credentials, b"ferrymq-channel", listening.address)
        .await
        .unwrap();
    let mut said = Vec::new();
    stream.read_to_end(&mut said).await.unwrap();
    assert!(String::from_utf8_lossy(&said).contains("belongs to administrator"));
    assert_eq!(log.count("a client called"), 0);
    call_with_tls(&credentials, b"h2", listening.address)
        .await
        .unwrap_err();
    assert_eq!(log.count("a client called"), 1);
}

#[tokio::test]
async fn garbage_is_logged_once_and_does_no_harm() {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(100));
    let listening = listen(&b, ANY_PORT, &queues);
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    for length in (0..9000).step_by(90) {
        let garbage: Vec<u8> = (0..length).map(|_| rand::random()).collect();
        socket.send_to(&garbage, listening.address).await.unwrap();
    }
    let _sending = send(a, settings(listening.address, Transport::Quic), &queues);
    delivered(&queues).await;
    assert_eq!(log.count("not part of any channel"), 1);
}

#[tokio::test]
async fn callers_that_never_finish_make_way_for_a_channel() {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(3));
    let listening = listen(&b, ANY_PORT, &queues);
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let raised = rustix::process::Rlimit {
        current: limit.maximum,
        ..limit
    };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, raised).unwrap();
    let mut idle = Vec::new();
    for number in 0..600 {
        let mut stream = TcpStream::connect(listening.address).await.unwrap();
        // Half say nothing, and half begin a TLS record.
        stream.write_all(&[0x16][..number % 2]).await.unwrap();
        idle.push(stream);
    }
    let sending = send(a, settings(listening.address, Transport::Tcp), &queues);
    delivered(&queues).await;
    assert_eq!(
        (sending.status.report().failures, log.count("was cut off")),
        (0, 1)
    );
}
