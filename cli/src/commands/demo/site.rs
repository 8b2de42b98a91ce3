use std::{
    env,
    fs::{self, File},
    io,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use ferrymq_client::{ConnectOptions, DataRoot, Error, QueueManagerName, Reason};
use ferrymq_proto::v1;
use tokio::time::{Instant, sleep};

use crate::target;

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// How long the demo waits for something to change before it gives up.
const PATIENCE: Duration = Duration::from_secs(60);

/// A queue manager in a child process, which is killed when this is dropped.
pub struct Site {
    name: QueueManagerName,
    root: DataRoot,
    port: u16,
    mqsc: String,
    child: Option<Child>,
}

impl Site {
    pub fn new(root: &DataRoot, name: &str, port: u16, mqsc: String) -> Result<Self, Error> {
        Ok(Self {
            name: name.parse()?,
            root: root.clone(),
            port,
            mqsc,
            child: None,
        })
    }

    pub fn mqsc(&self) -> &str {
        &self.mqsc
    }

    pub fn options(&self) -> ConnectOptions {
        ConnectOptions::new(&self.name).data_root(self.root.clone())
    }

    /// Returns its pid once it serves. The first start creates it and runs its MQSC.
    pub async fn start(&mut self) -> Result<u32, Error> {
        let log = self.file("log");
        let child = self.spawn().map_err(failure)?;
        let child = self.child.insert(child);
        let deadline = Instant::now() + PATIENCE;
        while !target::is_served_by(&self.root, &self.name, child.id()).await {
            if child.try_wait().map_err(failure)?.is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(log).unwrap_or_default();
                let last = log.lines().last().unwrap_or("its log is empty");
                let cause = format!("queue manager {} did not start ({last})", self.name);
                return Err(Error::new(Reason::Q_MGR_NOT_AVAILABLE, cause)
                    .with_remedy("Remove that cause, and run the demo again."));
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(child.id())
    }

    /// Sends SIGKILL, and waits for the process to go.
    pub fn kill(&mut self) -> Result<(), Error> {
        let Some(mut child) = self.child.take() else {
            return Ok(());
        };
        let killed = child.kill().and_then(|()| child.wait());
        killed.map(drop).map_err(failure)
    }

    /// Watches a queue until its depth is `wanted`, and returns that depth.
    pub async fn depth_when(
        &self,
        queue: &str,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<u64, Error> {
        let mut admin = target::admin(self.options().channel().await?);
        let mut last_change = (0, Instant::now());
        loop {
            let request = v1::ListQueueStatusRequest { name: queue.into() };
            let found = target::answer(admin.list_queue_status(request).await)?;
            let depth = found.queues.iter().map(|queue| queue.depth).sum();
            if wanted(depth) {
                return Ok(depth);
            }
            if depth != last_change.0 {
                last_change = (depth, Instant::now());
            } else if last_change.1.elapsed() > PATIENCE {
                let cause = format!("queue {queue} on {} is stuck at depth {depth}", self.name);
                return Err(Error::new(Reason::UNEXPECTED_ERROR, cause)
                    .with_remedy("Check that UDP may pass on the loopback interface."));
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    fn spawn(&self) -> io::Result<Child> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["run", self.name.as_str(), "--log-format=text"]);
        if !ferrymq_broker::exists(&self.root, &self.name) {
            let script = self.file("mqsc");
            fs::write(&script, &self.mqsc)?;
            command.arg("--mqsc").arg(script);
            command.args(["--bind=127.0.0.1", &format!("--port={}", self.port)]);
        }
        let log = File::create(self.file("log"))?;
        command.env("FERRY_HOME", self.root.path());
        command.stdin(Stdio::null()).stdout(log.try_clone()?);
        command.stderr(log).spawn()
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.root.path().join(format!("{}.{extension}", self.name))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        drop(self.kill());
    }
}

/// Two loopback ports, each free for both TCP and UDP.
pub fn free_ports() -> Result<[u16; 2], Error> {
    const TRIES: usize = 100;
    let reserve = || {
        let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = tcp.local_addr()?;
        Ok((address.port(), tcp, UdpSocket::bind(address)?))
    };
    let persist = || (1..TRIES).fold(reserve(), |held, _| held.or_else(|_| reserve()));
    let (first, second) = (persist().map_err(failure)?, persist().map_err(failure)?);
    Ok([first.0, second.0])
}

pub fn failure(fault: io::Error) -> Error {
    let cause = format!("the demo's files, ports or processes cannot be had ({fault})");
    Error::new(Reason::RESOURCE_PROBLEM, cause)
        .with_remedy("Check that the temporary directory (TMPDIR) is writable and has room.")
}
