//! One QUIC stream on loopback, with a thread for each end.

use std::{
    net::Ipv4Addr,
    sync::{Arc, mpsc},
    thread,
    time::Instant,
};

use ferrymq_integration_tests::block_on;
use quinn::{
    ClientConfig, Endpoint, EndpointConfig, MtuDiscoveryConfig, ServerConfig, TokioRuntime,
    TransportConfig,
    rustls::{RootCertStore, pki_types::PrivatePkcs8KeyDer},
};

use crate::Result;

/// As for a channel.
const DATAGRAM_BYTES: u16 = 6500;
const SOCKET_BUFFER_BYTES: usize = 8 << 20;

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS: usize = 4096;

pub fn bytes_a_second() -> Result<f64> {
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone())?;
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let server = ServerConfig::with_single_cert(vec![own.cert.der().clone()], key.into())?;
    let (tell, told) = mpsc::channel();
    let receiver = thread::spawn(move || {
        block_on(async {
            let endpoint = endpoint(Some(server))?;
            tell.send(endpoint.local_addr()?)?;
            let connection = endpoint.accept().await.ok_or("nobody called")?.await?;
            let (mut stream, began, mut bytes) =
                (connection.accept_uni().await?, Instant::now(), 0);
            while let Some(chunk) = stream.read_chunk(usize::MAX, true).await? {
                bytes += chunk.bytes.len();
            }
            let rate = bytes as f64 / began.elapsed().as_secs_f64();
            connection.close(0u32.into(), b"");
            endpoint.wait_idle().await;
            Result::Ok(rate)
        })
    });
    block_on(async {
        let (mut discovery, mut transport) =
            (MtuDiscoveryConfig::default(), TransportConfig::default());
        discovery.upper_bound(DATAGRAM_BYTES);
        transport.mtu_discovery_config(Some(discovery));
        let mut client = ClientConfig::with_root_certificates(Arc::new(roots))?;
        client.transport_config(Arc::new(transport));
        let connection = endpoint(None)?
            .connect_with(client, told.recv()?, "localhost")?
            .await?;
        let (mut stream, chunk) = (
            connection.open_uni().await?,
            bytes::Bytes::from(vec![1; CHUNK_BYTES]),
        );
        for _ in 0..CHUNKS {
            stream.write_chunk(chunk.clone()).await?;
        }
        stream.finish()?;
        connection.closed().await;
        Result::Ok(())
    })?;
    receiver.join().map_err(|_| "the QUIC receiver panicked")?
}

fn endpoint(server: Option<ServerConfig>) -> Result<Endpoint> {
    let socket = std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    rustix::net::sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BUFFER_BYTES)?;
    let mut config = EndpointConfig::default();
    config.max_udp_payload_size(DATAGRAM_BYTES)?;
    Ok(Endpoint::new(
        config,
        server,
        socket,
        Arc::new(TokioRuntime),
    )?)
}
