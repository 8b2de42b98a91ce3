use std::{
    fs::{self, File},
    ops::Range,
    path::PathBuf,
    process::Stdio,
    thread,
};

use ferrymq_client::ConnectOptions;
use ferrymq_proto::{DataRoot, Reason};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{Outcome, Port, Root, command::Process, wait_for, wait_until};

const LOG_LINES_SHOWN: usize = 80;

/// A queue manager, and its `ferry run` process while there is one.
#[derive(Debug)]
pub struct QueueManager {
    /// First, so that it ends before its files go.
    process: Option<Process>,
    name: String,
    port: Port,
    root: Root,
}

/// Input for `ferry put`, and what `ferry get` should then print.
pub fn lines(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("order {number}\n")).collect()
}

impl QueueManager {
    pub(crate) fn create(root: Root, name: &str) -> Self {
        let port = Port::claim();
        let number = port.number().to_string();
        let arguments = ["create", name, "--port", &number, "--bind", "127.0.0.1"];
        root.ferry(&arguments, "").succeeds();
        Self {
            process: None,
            name: name.to_owned(),
            port,
            root,
        }
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().expect("it is running").0.id()
    }

    pub fn connect_options(&self) -> ConnectOptions {
        ConnectOptions::new(&self.name).data_root(DataRoot::new(self.root.path()))
    }

    /// Starts its process, without waiting for it to serve.
    pub fn spawn(&mut self, options: &[&str]) {
        assert!(self.process.is_none(), "{} is running", self.name);
        let log = File::options()
            .append(true)
            .create(true)
            .open(self.log_path());
        let mut command = self.root.command();
        command.args(["run", &self.name]).args(options);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log.unwrap());
        self.process = Some(Process::spawn(&mut command));
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.start_with(&[]);
    }

    #[track_caller]
    pub fn start_with(&mut self, options: &[&str]) {
        self.spawn(options);
        wait_until(&format!("{} serves", self.name), || {
            self.assert_running();
            self.ferry("status", &[], "").status.success()
        });
    }

    /// Sends SIGKILL.
    #[track_caller]
    pub fn kill(&mut self) {
        self.assert_running();
        self.process = None;
    }

    /// Sends SIGTERM, and asserts a clean end.
    #[track_caller]
    pub fn stop(&mut self) {
        self.assert_running();
        let mut process = self.process.take().unwrap();
        kill_process(Pid::from_child(&process.0), Signal::TERM).unwrap();
        let status = wait_for(&format!("{} ends", self.name), || process.ended());
        assert!(status.success(), "{} ended with {status}", self.name);
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        let ended = self.process.as_mut().expect("it was started").ended();
        assert_eq!(ended, None, "{} ended by itself", self.name);
    }

    /// Runs `ferry VERB NAME ARGUMENTS`.
    #[track_caller]
    pub fn ferry(&self, verb: &str, arguments: &[&str], input: &str) -> Outcome {
        self.root
            .ferry(&[&[verb, &self.name], arguments].concat(), input)
    }

    #[track_caller]
    pub fn mqsc(&self, script: &str) -> String {
        self.ferry("mqsc", &[], script).succeeds()
    }

    #[track_caller]
    pub fn put(&self, destination: &str, lines: &str) {
        self.ferry("put", &[destination], lines).succeeds();
    }

    /// Whatever is on the queue now.
    #[track_caller]
    pub fn get(&self, queue: &str) -> String {
        self.ferry("get", &[queue], "").succeeds()
    }

    /// Waits for this many messages.
    #[track_caller]
    pub fn receive(&self, queue: &str, count: u32) -> String {
        let arguments = [queue, "--count", &count.to_string(), "--wait", "60"];
        self.ferry("get", &arguments, "").succeeds()
    }

    /// For the queue manager named A.
    pub fn define_sending_end(&self, port_of_b: u16) {
        self.mqsc(&format!(
            "DEFINE QLOCAL(B) USAGE(XMITQ)\n\
             DEFINE QREMOTE(ORDERS) RNAME(ORDERS) RQMNAME(B)\n\
             DEFINE CHANNEL(A.B) CHLTYPE(SDR) CONNAME('127.0.0.1({port_of_b})') XMITQ(B)\n"
        ));
    }

    /// For the queue manager named B.
    pub fn define_receiving_end(&self) {
        self.mqsc("DEFINE QLOCAL(ORDERS)\nDEFINE CHANNEL(A.B) CHLTYPE(RCVR)\n");
    }

    pub fn lift_depth_limit(&self, queue: &str) {
        self.mqsc(&format!("ALTER QLOCAL({queue}) MAXDEPTH(999999999)"));
    }

    #[track_caller]
    pub fn depth(&self, queue: &str) -> u64 {
        self.status_of("queues", queue)["depth"].as_u64().unwrap()
    }

    /// Once a transmission queue is empty, nothing more can arrive from it.
    #[track_caller]
    pub fn wait_until_empty(&self, queue: &str) {
        wait_until(&format!("{queue} is empty"), || self.depth(queue) == 0);
    }

    /// The channel's entry in `ferry status --json`.
    #[track_caller]
    pub fn channel(&self, name: &str) -> Value {
        self.status_of("channels", name)
    }

    /// Waits until the channel's status gives this reason, and returns that status.
    #[track_caller]
    pub fn wait_for_problem(&self, channel: &str, reason: Reason) -> Value {
        wait_for(
            &format!("{channel} on {} shows {reason}", self.name),
            || Some(self.channel(channel)).filter(|it| it["problem"]["reason"] == reason.code()),
        )
    }

    /// What all of its processes have logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn wait_until_logged(&self, reason: Reason) {
        let what = format!("{} logs {reason}", self.name);
        wait_until(&what, || self.log().contains(&reason.to_string()));
    }

    #[track_caller]
    fn status_of(&self, section: &str, name: &str) -> Value {
        let status = self.ferry("status", &["--json"], "").succeeds();
        let status: Value = serde_json::from_str(&status).unwrap();
        let mut entries = status[section].as_array().unwrap().iter();
        let entry = entries.find(|entry| entry["name"] == name);
        entry
            .unwrap_or_else(|| panic!("no {name} in {status:#}"))
            .clone()
    }

    fn log_path(&self) -> PathBuf {
        self.root.path().join(format!("{}.stderr", self.name))
    }
}

impl Drop for QueueManager {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!(
                "--- the end of {}'s log ---\n{}",
                self.name,
                last.join("\n")
            );
        }
    }
}
