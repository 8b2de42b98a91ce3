use std::{
    fmt::Debug,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use ferrymq_broker::{Listen, QueueManager, RunOptions};
use ferrymq_client::{
    ConnectOptions, Connection, Consumer, DataRoot, Message, Queue, Reason, Result, Tls,
};
use ferrymq_proto::{
    Channel,
    v1::{self, admin_client::AdminClient, value::Kind},
};
use tempfile::TempDir;
use tokio::{sync::oneshot, time::timeout};

/// Longer than anything should take; it only keeps a failing test from hanging.
pub const LONG: Duration = Duration::from_secs(60);

/// Queue manager QM, with a local queue Q.
pub struct Broker {
    name: &'static str,
    pub root: DataRoot,
    /// Its thread, which stops it when the sender is dropped.
    serving: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    home: Arc<TempDir>,
}

impl Broker {
    pub async fn start() -> Self {
        Self::start_with(Arc::new(TempDir::new().unwrap()), "QM", None).await
    }

    /// Also returns its listener's address.
    pub async fn start_listening() -> (Self, String) {
        Self::listen(Arc::new(TempDir::new().unwrap()), "QM").await
    }

    /// Another listening queue manager, which the same certificates suit.
    pub async fn start_sibling(&self, name: &'static str) -> (Self, String) {
        Self::listen(self.home.clone(), name).await
    }

    async fn listen(home: Arc<TempDir>, name: &'static str) -> (Self, String) {
        let port = free_port();
        let bind = Some(Ipv4Addr::LOCALHOST.into());
        let broker = Self::start_with(home, name, Some(Listen { port, bind })).await;
        (broker, format!("127.0.0.1:{port}"))
    }

    async fn start_with(home: Arc<TempDir>, name: &'static str, listen: Option<Listen>) -> Self {
        let root = DataRoot::new(home.path());
        ferrymq_broker::create(&root, &name.parse().unwrap(), listen).unwrap();
        let mut broker = Self {
            name,
            root,
            serving: None,
            home,
        };
        broker.serve().await;
        broker.define("Q", &[("MAXDEPTH", 1_000_000)]).await;
        broker
    }

    pub async fn serve(&mut self) {
        let (running, stopped) = oneshot::channel();
        let (root, name) = (self.root.clone(), self.name);
        self.serving = Some((
            running,
            thread::spawn(move || serve_until(root, name, stopped)),
        ));
        eventually(async || self.options().connect().await.is_ok()).await;
    }

    pub async fn stop(&mut self) {
        let (running, thread) = self.serving.take().unwrap();
        drop(running);
        eventually(async || thread.is_finished()).await;
        thread.join().unwrap();
    }

    pub fn options(&self) -> ConnectOptions {
        ConnectOptions::new(self.name).data_root(self.root.clone())
    }

    pub fn tls(&self) -> Tls {
        let files = self.root.authority_dir();
        Tls::new(files.join("ca.pem"))
            .client_certificate(files.join("admin.pem"), files.join("admin.key"))
    }

    pub async fn connect(&self) -> Connection {
        self.options().connect().await.unwrap()
    }

    /// A connection, with Q open for everything.
    pub async fn open(&self) -> (Connection, Queue) {
        let connection = self.connect().await;
        let open = connection.open("Q").for_output().for_shared_input();
        let queue = open.for_browse().await.unwrap();
        (connection, queue)
    }

    pub async fn define(&self, queue: &str, attributes: &[(&str, i64)]) {
        let request = v1::DefineObjectRequest {
            r#type: v1::ObjectType::Qlocal.into(),
            name: queue.into(),
            attributes: attributes.iter().map(number).collect(),
            replace: true,
            ..Default::default()
        };
        self.admin().await.define_object(request).await.unwrap();
    }

    pub async fn alter_queue_manager(&self, attributes: &[(&str, i64)]) {
        let request = v1::AlterObjectRequest {
            r#type: v1::ObjectType::Qmgr.into(),
            attributes: attributes.iter().map(number).collect(),
            ..Default::default()
        };
        self.admin().await.alter_object(request).await.unwrap();
    }

    /// Runs MQSC commands, one a line, each of which must succeed.
    pub async fn mqsc(&self, script: &str) {
        let channel = self.options().channel().await.unwrap();
        let mut session = ferrymq_mqsc::Session::new(channel, "test");
        let mut assembler = ferrymq_mqsc::Assembler::default();
        for c in script.chars().chain(['\n']) {
            if let Some(statement) = assembler.push(c).and_then(|line| line.statement) {
                let outcome = session.run(&statement).await;
                assert!(outcome.failure.is_none(), "{}", outcome.text);
            }
        }
    }

    pub async fn queue_manager_status(&self) -> v1::GetQueueManagerStatusResponse {
        let request = v1::GetQueueManagerStatusRequest {};
        let response = self.admin().await.get_queue_manager_status(request).await;
        response.unwrap().into_inner()
    }

    /// Begins a clean end, which gives connections time to finish.
    pub async fn quiesce(&self) {
        let request = v1::StopQueueManagerRequest { immediate: false };
        self.admin()
            .await
            .stop_queue_manager(request)
            .await
            .unwrap();
    }

    /// The messages that a new connection finds on a queue.
    pub async fn messages(&self, queue: &str) -> Vec<Message> {
        let connection = self.connect().await;
        let mut browser = connection.consume(queue).browse().await.unwrap();
        let mut messages = Vec::new();
        while let Some(message) = next(&mut browser).await.unwrap() {
            messages.push(message);
        }
        messages
    }

    pub async fn bodies(&self, queue: &str) -> Vec<String> {
        self.messages(queue).await.iter().map(text).collect()
    }

    pub async fn status(&self) -> v1::QueueStatus {
        self.status_of("Q").await
    }

    pub async fn status_of(&self, queue: &str) -> v1::QueueStatus {
        let request = v1::ListQueueStatusRequest { name: queue.into() };
        let response = self.admin().await.list_queue_status(request).await;
        response.unwrap().into_inner().queues.remove(0)
    }

    /// Puts the numbers as text on Q.
    pub async fn fill(&self, numbers: impl IntoIterator<Item = u32>) {
        let (connection, queue) = self.open().await;
        let mut receipts = Vec::new();
        for number in numbers {
            let put = queue.put(Message::new(number.to_string()));
            receipts.push(put.pipelined().await.unwrap());
        }
        for receipt in receipts {
            receipt.await.unwrap();
        }
        connection.disconnect().await.unwrap();
    }

    /// The bodies that a new connection finds on Q.
    pub async fn contents(&self) -> Vec<String> {
        self.bodies("Q").await
    }

    async fn admin(&self) -> AdminClient<Channel> {
        AdminClient::new(self.options().channel().await.unwrap())
    }
}

/// RocksDB aborts a process that exits with a store still open.
impl Drop for Broker {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.serving.take() {
            drop(running);
            assert!(thread.join().is_ok() || thread::panicking());
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve_until(root: DataRoot, name: &str, stopped: oneshot::Receiver<()>) {
    let name = name.parse().unwrap();
    let opened = QueueManager::open(&root, &name, RunOptions::default()).await;
    let queue_manager = opened.unwrap();
    let mut admin = AdminClient::new(queue_manager.admin_channel().await.unwrap());
    let stop = async move {
        drop(stopped.await);
        let request = v1::StopQueueManagerRequest { immediate: true };
        admin.stop_queue_manager(request).await.unwrap();
    };
    queue_manager.serve(stop).await.unwrap();
}

/// Takes messages until the queue is empty, and commits none.
pub async fn drain(consumer: &mut Consumer) -> Vec<String> {
    let mut bodies = Vec::new();
    while let Some(message) = next(consumer).await.unwrap() {
        bodies.push(text(&message));
    }
    bodies
}

pub async fn next(consumer: &mut Consumer) -> Result<Option<Message>> {
    let next = timeout(LONG, consumer.next_within(Duration::ZERO)).await;
    next.expect("the consumer stalled")
}

pub fn text(message: &Message) -> String {
    String::from_utf8(message.body.to_vec()).unwrap()
}

pub fn body(got: Result<Option<Message>>) -> String {
    text(&got.unwrap().expect("a message"))
}

pub fn numbers(numbers: impl IntoIterator<Item = u32>) -> Vec<String> {
    numbers.into_iter().map(|it| it.to_string()).collect()
}

pub fn reason<T: Debug>(outcome: Result<T>) -> Reason {
    outcome.unwrap_err().reason()
}

pub fn warned(warning: Option<ferrymq_client::Error>) -> Reason {
    warning.expect("a warning").reason()
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let waited = timeout(LONG, waiting).await;
    waited.expect("the condition never held");
}

pub fn free_port() -> u16 {
    loop {
        let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = tcp.local_addr().unwrap();
        if UdpSocket::bind(address).is_ok() {
            return address.port();
        }
    }
}

fn number((keyword, value): &(&str, i64)) -> (String, v1::Value) {
    let kind = Some(Kind::Number(*value));
    ((*keyword).to_owned(), v1::Value { kind })
}
