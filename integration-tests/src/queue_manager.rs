use std::{
    fmt::Display,
    fs::{self, File},
    ops::Range,
    path::PathBuf,
    process::Stdio,
    thread,
};

use ferrymq_client::{ConnectOptions, Connection};
use ferrymq_proto::{DataRoot, Reason};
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
    launcher: Vec<String>,
}

/// Input for `ferry put`, and what `ferry get` should then print.
pub fn lines(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("order {number}\n")).collect()
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(parse).collect()
}

#[track_caller]
pub fn assert_has(text: impl Display, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "no {word:?} in {text}");
    }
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
            launcher: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    pub fn directory(&self) -> PathBuf {
        self.root.path().join("qmgrs").join(&self.name)
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    /// Its listener, as a channel's attribute.
    pub fn conname(&self) -> String {
        format!("CONNAME('127.0.0.1({})')", self.port.number())
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().expect("it is running").id()
    }

    pub fn connect_options(&self) -> ConnectOptions {
        ConnectOptions::new(&self.name).data_root(DataRoot::new(self.root.path()))
    }

    pub async fn connect(&self) -> Connection {
        self.connect_options().connect().await.unwrap()
    }

    /// From now on, its process is started by this command, which must `exec` it.
    pub fn launch_through(&mut self, launcher: Vec<String>) {
        self.launcher = launcher;
    }

    /// Starts its process, without waiting for it to serve.
    pub fn spawn(&mut self, options: &[&str]) {
        assert!(self.process.is_none(), "{} is running", self.name);
        let log = File::options()
            .append(true)
            .create(true)
            .open(self.log_path());
        let mut command = self.root.command_through(&self.launcher);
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

    /// Sends SIGKILL, and starts it again.
    #[track_caller]
    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.start();
    }

    /// Sends SIGTERM, and asserts a clean end.
    #[track_caller]
    pub fn stop(&mut self) {
        self.assert_running();
        self.process.take().unwrap().stop(&self.name);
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

    /// Asserts that a command fails, and that its answer has these words.
    #[track_caller]
    pub fn mqsc_fails(&self, script: &str, words: &[&str]) {
        let outcome = self.ferry("mqsc", &[], script);
        assert_eq!(outcome.status.code(), Some(10), "{outcome:#?}");
        assert_has(&outcome.stdout, words);
    }

    /// Waits until the answer to a DISPLAY has these words.
    #[track_caller]
    pub fn wait_until_shown(&self, command: &str, words: &[&str]) {
        let what = format!("{command} on {} shows {words:?}", self.name);
        wait_until(&what, || {
            let shown = self.ferry("mqsc", &[], command).stdout;
            words.iter().all(|word| shown.contains(word))
        });
    }

    /// Runs `ferry pair VERB NAME ARGUMENTS`.
    #[track_caller]
    pub fn pair(&self, verb: &str, arguments: &[&str]) -> Outcome {
        let arguments = [&["pair", verb, &self.name], arguments].concat();
        self.root.ferry(&arguments, "")
    }

    /// Returns the token.
    #[track_caller]
    pub fn invite(&self, partner: &str, options: &[&str]) -> String {
        let address = self.port.address().to_string();
        let arguments = [&[partner, "--address", &address], options].concat();
        self.pair("invite", &arguments).succeeds().trim().to_owned()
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

    /// Runs `ferry get --json` or `ferry browse --json`.
    #[track_caller]
    pub fn described(&self, verb: &str, arguments: &[&str]) -> Vec<Value> {
        let arguments = [arguments, &["--json"]].concat();
        json_lines(&self.ferry(verb, &arguments, "").succeeds())
    }

    /// Defines the channel `SELF.PARTNER` at both ends, and its transmission queue `PARTNER`.
    pub fn link_to(&self, partner: &Self) {
        let (from, to, conname) = (&self.name, &partner.name, partner.conname());
        partner.mqsc(&format!("DEFINE CHANNEL({from}.{to}) CHLTYPE(RCVR)"));
        self.mqsc(&format!(
            "DEFINE QLOCAL({to}) USAGE(XMITQ)\n\
             DEFINE CHANNEL({from}.{to}) CHLTYPE(SDR) {conname} XMITQ({to})\n"
        ));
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

    /// For good, so that it can only dial out.
    pub fn stop_listening(&self) {
        let listener = "LISTENER(SYSTEM.LISTENER.TCP.1)";
        self.mqsc(&format!("STOP {listener}\nDELETE {listener}"));
    }

    pub fn lift_depth_limit(&self, queue: &str) {
        self.mqsc(&format!("ALTER QLOCAL({queue}) MAXDEPTH(999999999)"));
    }

    #[track_caller]
    pub fn depth(&self, queue: &str) -> u64 {
        self.status_of("queues", queue)["depth"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn wait_for_depth(&self, queue: &str, depth: u64) {
        let what = format!("{queue} on {} holds {depth}", self.name);
        wait_until(&what, || self.depth(queue) == depth);
        if depth > 0 {
            // Status counts a message before it is on disk. A change is answered only after that.
            self.mqsc("ALTER QMGR DESCR('synced')");
        }
    }

    /// Once a transmission queue is empty, nothing more can arrive from it.
    #[track_caller]
    pub fn wait_until_empty(&self, queue: &str) {
        self.wait_for_depth(queue, 0);
    }

    /// The channel's entry in `ferry status --json`.
    #[track_caller]
    pub fn channel(&self, name: &str) -> Value {
        self.status_of("channels", name)
    }

    #[track_caller]
    pub fn wait_for_state(&self, channel: &str, state: &str) -> Value {
        wait_for(&format!("{channel} on {} is {state}", self.name), || {
            Some(self.channel(channel)).filter(|it| it["state"] == state)
        })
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

    /// Waits until one line of its log has all these words, and returns the last such line.
    #[track_caller]
    pub fn logged(&self, words: &[&str]) -> String {
        wait_for(&format!("{} logs {words:?}", self.name), || {
            let has_all = |line: &&str| words.iter().all(|word| line.contains(word));
            self.log().lines().rfind(has_all).map(str::to_owned)
        })
    }

    /// An entry of `ferry status --json`.
    #[track_caller]
    pub fn status_of(&self, section: &str, name: &str) -> Value {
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
