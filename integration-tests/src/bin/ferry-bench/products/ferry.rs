//! FerryMQ, through its Rust client.

use std::{
    collections::VecDeque,
    path::Path,
    task::Poll,
    time::{Duration, Instant},
};

use ferrymq_client::{
    CommitReceipt, ConnectOptions, Connection, Message, PutReceipt, Queue, Reason, Tls,
};
use ferrymq_integration_tests::{PATIENCE, QueueManager, Root};
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, BoxStream, ReadyChunks, SelectAll},
};

use super::{Consumer, End, Label, MAX_TAKEN, Producer, Product};
use crate::{
    Result,
    job::{Arrivals, Job, PUTS_IN_FLIGHT},
};

/// ORDERS on each sender leads to ORDERS on B. So do ORDERS1 and on, if there are more queues.
pub struct Ferry {
    pub senders: Vec<QueueManager>,
    pub b: QueueManager,
    pub persistent: bool,
    /// How clients reach a queue manager.
    pub reach: fn(&QueueManager) -> ConnectOptions,
    queues: u64,
}

struct Putter {
    queues: Vec<Queue>,
    persistent: bool,
    count: usize,
    receipts: VecDeque<PutReceipt>,
    _connection: Connection,
}

struct Taker {
    queues: SelectAll<ReadyChunks<BoxStream<'static, ferrymq_client::Result<Message>>>>,
    committing: Option<CommitReceipt>,
    connection: Connection,
}

/// Over TCP with TLS, on the caller's thread like the peers' clients.
pub fn over_tls(site: &QueueManager) -> ConnectOptions {
    let file = |name| site.root().authority_file(name);
    let tls = Tls::new(file("ca.pem")).client_certificate(file("admin.pem"), file("admin.key"));
    ConnectOptions::new(site.name())
        .remote(site.port().address().to_string(), tls)
        .on_this_runtime()
}

/// For a queue manager that has just been spawned.
pub async fn connect_once_serving(queue_manager: &mut QueueManager) -> Result<Connection> {
    let start = Instant::now();
    loop {
        match queue_manager.connect_options().connect().await {
            Err(error)
                if error.reason() == Reason::Q_MGR_NOT_AVAILABLE && start.elapsed() < PATIENCE =>
            {
                queue_manager.assert_running();
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            outcome => return Ok(outcome?),
        }
    }
}

/// Puts them on ORDERS, and returns once every put is acknowledged.
pub async fn put_all(
    options: &ConnectOptions,
    messages: impl Iterator<Item = Message>,
) -> Result<()> {
    let mut putter = Putter::open(options, 1, true).await?;
    for message in messages {
        putter.settle(PUTS_IN_FLIGHT - 1).await?;
        putter.put_message(message).await?;
    }
    putter.settle(0).await
}

/// Fails if B has more than was taken.
pub fn check_nothing_left(a: &QueueManager, b: &QueueManager) -> Result<()> {
    a.wait_until_empty("B");
    match b.depth("ORDERS") {
        0 => Ok(()),
        extra => Err(format!("audit failed: {extra} more messages arrived than were put").into()),
    }
}

fn queue_name(index: u64) -> String {
    match index {
        0 => "ORDERS".to_owned(),
        _ => format!("ORDERS{index}"),
    }
}

impl Ferry {
    pub fn start(directory: &Path) -> Self {
        let (a, b) = Root::under(directory).two_sites();
        Self::of(vec![a], b)
    }

    pub fn of(senders: Vec<QueueManager>, b: QueueManager) -> Self {
        senders
            .iter()
            .for_each(|sender| sender.lift_depth_limit("B"));
        b.lift_depth_limit("ORDERS");
        Self {
            senders,
            b,
            persistent: true,
            reach: over_tls,
            queues: 1,
        }
    }

    pub fn spread_over(&mut self, queues: u64) {
        let script = |define: fn(String) -> String| {
            let definitions = String::from_iter((1..queues).map(queue_name).map(define));
            format!("ALTER QMGR MAXHANDS({queues})\n{definitions}")
        };
        self.senders[0].mqsc(&script(|name| {
            format!("DEFINE QREMOTE({name}) RNAME({name}) RQMNAME(B)\n")
        }));
        self.b
            .mqsc(&script(|name| format!("DEFINE QLOCAL({name})\n")));
        self.queues = queues;
    }

    fn site(&mut self, end: End) -> &mut QueueManager {
        match end {
            End::A => &mut self.senders[0],
            End::B => &mut self.b,
        }
    }
}

impl Product for Ferry {
    fn label(&self) -> Result<Label> {
        let version = self.b.root().ferry(&["--version"], "").succeeds();
        Ok(Label {
            name: "FerryMQ",
            version: version.trim().trim_start_matches("ferry ").to_owned(),
            syncs_before_acknowledging: true,
            settings: "Defaults, with MAXDEPTH lifted; QUIC with TLS between the sites; clients on TCP with TLS, and on the caller's runtime",
        })
    }

    async fn producer(&self, index: usize) -> Result<impl Producer + use<>> {
        let options = (self.reach)(&self.senders[index % self.senders.len()]);
        Putter::open(&options, self.queues, self.persistent).await
    }

    async fn consumer(&self) -> Result<impl Consumer + use<>> {
        Taker::open(&(self.reach)(&self.b), self.queues, u64::MAX).await
    }

    fn queues(&self) -> u64 {
        self.queues
    }

    fn process_ids(&self, end: End) -> Vec<u32> {
        match end {
            End::A => self.senders.iter().map(QueueManager::process_id).collect(),
            End::B => vec![self.b.process_id()],
        }
    }

    fn kill(&mut self, end: End) {
        self.site(end).kill();
    }

    fn spawn(&mut self, end: End) -> Result<()> {
        self.site(end).spawn(&[]);
        Ok(())
    }

    fn finish_job(&self) -> Result<()> {
        self.senders
            .iter()
            .try_for_each(|a| check_nothing_left(a, &self.b))
    }
}

/// For the parts that have one producer or consumer on ORDERS, and no peer.
impl Job {
    pub async fn produce(self, options: &ConnectOptions) -> Result<()> {
        put_all(
            options,
            (0..self.count).map(|number| Message::new(self.body(number))),
        )
        .await
    }

    pub async fn consume(self, options: &ConnectOptions) -> Result<Arrivals> {
        self.take(Taker::open(options, 1, self.count).await?).await
    }
}

impl Putter {
    async fn open(options: &ConnectOptions, queues: u64, persistent: bool) -> Result<Self> {
        let (connection, mut opened) = (options.connect().await?, Vec::new());
        for index in 0..queues {
            opened.push(connection.open(queue_name(index)).for_output().await?);
        }
        Ok(Self {
            queues: opened,
            persistent,
            count: 0,
            receipts: VecDeque::new(),
            _connection: connection,
        })
    }

    async fn put_message(&mut self, message: Message) -> Result<()> {
        let queue = &self.queues[self.count % self.queues.len()];
        self.receipts
            .push_back(queue.put(message).pipelined().await?);
        self.count += 1;
        Ok(())
    }
}

impl Producer for Putter {
    async fn put(&mut self, body: Vec<u8>) -> Result<()> {
        let mut message = Message::new(body);
        message.descriptor.persistent = Some(self.persistent);
        self.put_message(message).await
    }

    /// The client sends as soon as its task can run.
    async fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    async fn settle(&mut self, in_flight: usize) -> Result<()> {
        while self.receipts.len() > in_flight
            && let Some(oldest) = self.receipts.pop_front()
        {
            oldest.await?;
        }
        Ok(())
    }
}

impl Taker {
    async fn finish_committing(&mut self) -> Result<()> {
        match self.committing.take() {
            Some(last) => Ok(last.await?),
            None => Ok(()),
        }
    }

    async fn open(options: &ConnectOptions, count: u64, limit: u64) -> Result<Self> {
        let (connection, mut queues) = (options.connect().await?, SelectAll::new());
        for index in 0..count {
            let mut consumer = connection.consume(queue_name(index)).limit(limit).await?;
            // At its limit it must stay open, or what has been taken would go back before the last commit.
            let consumer =
                stream::poll_fn(move |context| match consumer.poll_next_unpin(context) {
                    Poll::Ready(None) => Poll::Pending,
                    next => next,
                })
                .boxed();
            queues.push(consumer.ready_chunks(MAX_TAKEN.div_ceil(count as usize).max(16)));
        }
        Ok(Self {
            queues,
            committing: None,
            connection,
        })
    }
}

impl Consumer for Taker {
    async fn receive(&mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        let (mut next, mut count) = (self.queues.next().await, 0);
        if next.is_none() {
            return Err("the consumer ended".into());
        }
        while let Some(messages) = next {
            count += messages.len();
            for message in messages {
                take(&message?.body);
            }
            next = (count < MAX_TAKEN)
                .then(|| self.queues.next().now_or_never()?)
                .flatten();
        }
        Ok(())
    }

    /// One commit is under way while it takes more.
    async fn acknowledge(&mut self) -> Result<()> {
        match self.committing.replace(self.connection.commit()) {
            Some(previous) => Ok(previous.await?),
            None => Ok(()),
        }
    }

    async fn settle(&mut self) -> Result<()> {
        self.acknowledge().await?;
        self.finish_committing().await
    }

    async fn close(mut self) -> Result<()> {
        self.finish_committing().await?;
        Ok(self.connection.disconnect().await?)
    }
}
