use std::{
    fs,
    io::{BufRead, BufReader, Read},
    net::{Ipv4Addr, TcpListener, UdpSocket},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// Longer than anything should take; it only keeps a failing test from hanging.
const LONG: Duration = Duration::from_secs(60);

/// A data root. Dropping it kills the queue managers that were started in it.
pub struct Home(TempDir);

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With queue manager QM running this MQSC.
    pub fn with(mqsc: &str) -> Self {
        let home = Self::new();
        home.file("setup.mqsc", mqsc);
        home.run("start QM --mqsc setup.mqsc").ok();
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.command_under(&[], arguments)
    }

    /// Runs it through another program, such as `nohup`.
    pub fn spawn_under(&self, wrapper: &[&str], arguments: &str) -> Child {
        self.command_under(wrapper, arguments).spawn().unwrap()
    }

    fn command_under(&self, wrapper: &[&str], arguments: &str) -> Command {
        let words = [wrapper, &[env!("CARGO_BIN_EXE_ferry")]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        for setting in ["URL", "CA", "CERT", "KEY", "LOG", "LOG_FORMAT"] {
            command.env_remove(format!("FERRY_{setting}"));
        }
        command.env("FERRY_HOME", self.path());
        command.current_dir(self.path());
        command.args(arguments.split_whitespace());
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn run(&self, arguments: &str) -> Ran {
        finish(self.spawn(arguments))
    }

    pub fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let input = fs::File::open(self.file("input", input)).unwrap();
        finish(self.command(arguments).stdin(input).spawn().unwrap())
    }

    /// Queue Q's entry in QM's status.
    pub fn queue(&self) -> Value {
        self.queue_named("Q")
    }

    pub fn queue_named(&self, name: &str) -> Value {
        let status = self.run("status QM --json").json();
        let mut queues = status["queues"].as_array().unwrap().iter();
        queues.find(|queue| queue["name"] == name).unwrap().clone()
    }

    pub fn running(&self) -> Vec<u32> {
        let listed = serde_json::from_slice(&self.run("list --json").stdout);
        let listed: Vec<Value> = listed.unwrap_or_default();
        let pids = listed.iter().filter_map(|entry| entry["pid"].as_u64());
        pids.map(|pid| pid as u32).collect()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        for pid in self.running() {
            signal(pid, Signal::KILL);
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        String::from_utf8(self.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        let object = |line| serde_json::from_str(line).unwrap();
        self.ok().lines().map(object).collect()
    }

    #[track_caller]
    pub fn fails_with(&self, phrases: &[&str]) {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase}: {}", self.stderr);
        }
    }
}

pub fn finish(child: Child) -> Ran {
    let pid = child.id();
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    let output: Output = ended.recv_timeout(LONG).unwrap_or_else(|_| {
        signal(pid, Signal::KILL);
        panic!("the command never ended: {:?}", ended.recv_timeout(LONG));
    });
    Ran {
        code: output.status.code(),
        stdout: output.stdout,
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Returns a function that waits for the stream's next line.
pub fn line_reader(stream: impl Read + Send + 'static) -> impl Fn() -> String {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(stream).lines();
        lines.try_for_each(|line| sender.send(line.unwrap()))
    });
    move || lines.recv_timeout(LONG).expect("a line")
}

pub fn signal(pid: u32, signal: Signal) {
    // It may have ended already.
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + LONG;
    while !holds() {
        assert!(Instant::now() < deadline, "the condition never held");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn lines(numbers: impl IntoIterator<Item = u32>) -> String {
    numbers.into_iter().map(|it| format!("{it}\n")).collect()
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
