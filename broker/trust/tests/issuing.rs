//! Making a data root's CA, and what its certificates let their holders do.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, sync::Arc, thread};

use ferrymq_channel_agent::Holder;
use ferrymq_proto::{DataRoot, Error, Reason};
use ferrymq_trust::{Credentials, Trust, issue};
use rustls::{ClientConnection, ServerConnection};
use tempfile::TempDir;

fn root() -> (TempDir, DataRoot) {
    let directory = TempDir::new().unwrap();
    let root = DataRoot::new(directory.path().join("home"));
    (directory, root)
}

fn create(root: &DataRoot, name: &str) -> Result<PathBuf, Error> {
    let name = name.parse().unwrap();
    let directory = root.queue_manager_dir(&name);
    issue(root, &name, &directory).map(|()| directory)
}

fn load(root: &DataRoot, directory: &std::path::Path) -> Result<Trust, Error> {
    ferrymq_trust::load(root, directory, &Default::default())
}

fn queue_manager(root: &DataRoot, name: &str) -> Trust {
    load(root, &create(root, name).unwrap()).unwrap()
}

fn admin(root: &DataRoot, trusting: &DataRoot) -> Credentials {
    let read = |root: &DataRoot, file| fs::read(root.authority_dir().join(file)).unwrap();
    Credentials::from_pem(
        &read(root, "admin.pem"),
        &read(root, "admin.key"),
        &read(trusting, "ca.pem"),
    )
    .unwrap()
}

/// Shakes hands in memory, and returns whether the server takes the caller for an administrator.
fn call(
    client: &Credentials,
    server: &Trust,
    host: &'static str,
) -> Result<Result<bool, Error>, rustls::Error> {
    let clients = &server.clients;
    let config = Arc::new(client.client_config(b"h2").unwrap());
    let mut client = ClientConnection::new(config, host.try_into().unwrap())?;
    let mut server = ServerConnection::new(clients.acceptor.clone())?;
    while server.is_handshaking() {
        let (mut there, mut back) = (Vec::new(), Vec::new());
        client.write_tls(&mut there).unwrap();
        server.read_tls(&mut &*there).unwrap();
        server.process_new_packets()?;
        server.write_tls(&mut back).unwrap();
        client.read_tls(&mut &*back).unwrap();
        client.process_new_packets()?;
    }
    Ok(clients
        .identify(server.peer_certificates().unwrap())
        .map(|it| it.is_administrator))
}

#[test]
fn only_this_roots_administrator_may_administer() {
    let ((_home, ours), (_away, theirs)) = (root(), root());
    let (a, b) = (queue_manager(&ours, "a/1"), queue_manager(&ours, "B"));
    assert_eq!(
        Holder::of(&a.credentials.certificate().unwrap()),
        Holder::QueueManager("a/1".parse().unwrap())
    );
    for host in ["ferrymq", "localhost", "127.0.0.1"] {
        assert_eq!(call(&admin(&ours, &ours), &a, host), Ok(Ok(true)));
    }
    assert_eq!(
        call(&b.credentials, &a, "ferrymq")
            .unwrap()
            .unwrap_err()
            .reason(),
        Reason::NOT_AUTHORIZED
    );
    create(&theirs, "C").unwrap();
    assert_eq!(
        call(&admin(&theirs, &ours), &a, "ferrymq"),
        Err(rustls::CertificateError::UnknownIssuer.into())
    );
}

#[test]
fn concurrent_creations_share_one_ca_despite_a_half_made_one() {
    let (_home, root) = root();
    fs::create_dir_all(root.path().join(".ca.new")).unwrap();
    fs::write(root.path().join(".ca.new/ca.key"), "-----BEGIN").unwrap();
    let root = &root;
    let all = thread::scope(|scope| {
        let threads = ["A", "B", "C", "D", "E", "F"]
            .map(|name| scope.spawn(move || queue_manager(root, name)));
        threads.map(|thread| thread.join().unwrap())
    });
    for server in &all {
        assert_eq!(call(&admin(root, root), server, "ferrymq"), Ok(Ok(true)));
    }
    assert!(!root.path().join(".ca.new").exists());
}

#[test]
fn keys_are_private() {
    let (_home, root) = root();
    let (own, ca) = (create(&root, "A").unwrap(), root.authority_dir());
    let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [
            own.join("qmgr.key"),
            ca.join("ca.key"),
            ca.join("admin.key")
        ]
        .map(mode),
        [0o600; 3]
    );
    assert_eq!([own, ca].map(mode), [0o700; 2]);
}

#[test]
fn files_saved_on_windows_still_work() {
    let (_home, root) = root();
    let (own, ca) = (create(&root, "A").unwrap(), root.authority_dir());
    for path in [
        own.join("qmgr.key"),
        own.join("qmgr.pem"),
        ca.join("ca.key"),
        ca.join("ca.pem"),
    ] {
        let text = fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
        fs::write(path, format!("\u{feff}{text}")).unwrap();
    }
    let (a, b) = (load(&root, &own).unwrap(), queue_manager(&root, "B"));
    assert!(call(&a.credentials, &b, "ferrymq").is_ok());
}

#[test]
fn a_damaged_ca_is_reported_and_never_replaced() {
    let (_home, root) = root();
    let (own, ca) = (create(&root, "A").unwrap(), root.authority_dir());
    let before = fs::read(ca.join("ca.pem")).unwrap();
    fs::copy(own.join("qmgr.key"), ca.join("ca.key")).unwrap();
    assert!(
        create(&root, "B")
            .unwrap_err()
            .cause()
            .contains("is damaged")
    );
    fs::remove_file(ca.join("ca.key")).unwrap();
    assert!(create(&root, "B").unwrap_err().cause().contains("ca.key"));
    assert_eq!(fs::read(ca.join("ca.pem")).unwrap(), before);
}

#[test]
fn further_cas_count_for_channels_and_never_for_administrators() {
    let ((_home, ours), (_away, theirs)) = (root(), root());
    let own = create(&ours, "A").unwrap();
    create(&theirs, "C").unwrap();
    let stranger = admin(&theirs, &ours);
    let pem = fs::read_to_string(theirs.authority_dir().join("ca.pem")).unwrap();
    let utf_16 = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    let utf_16: Vec<u8> = utf_16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let unknown = Err(rustls::CertificateError::UnknownIssuer.into());

    for (parent, content) in [
        (own.clone(), pem.trim_end().as_bytes()),
        (ours.authority_dir(), &utf_16[..]),
    ] {
        let chain = stranger.certificate().unwrap().chain;
        let is_partner = || {
            load(&ours, &own)
                .unwrap()
                .credentials
                .authorities()
                .certifies(&chain)
        };
        assert!(!is_partner());
        let trusted = parent.join("trusted");
        fs::create_dir(&trusted).unwrap();
        fs::write(trusted.join("theirs.pem"), content).unwrap();
        fs::write(trusted.join("notes.txt"), "not a certificate").unwrap();
        assert!(is_partner());
        let as_client = || call(&stranger, &load(&ours, &own).unwrap(), "ferrymq");
        assert_eq!(as_client(), unknown);
        fs::rename(&trusted, parent.join("clients")).unwrap();
        assert_eq!(as_client(), Ok(Ok(false)));
        assert!(!is_partner());
        fs::rename(parent.join("clients"), &trusted).unwrap();

        let bad = trusted.join("bad.pem");
        for content in ["", "not a certificate", &pem[..200]] {
            fs::write(&bad, content).unwrap();
            let error = load(&ours, &own).err().unwrap();
            assert!(error.cause().contains(bad.to_str().unwrap()), "{error}");
        }
        fs::remove_dir_all(trusted).unwrap();
    }
}
