use std::{
    fs::File,
    io::{Read, Seek, Write},
    process::{Child, Command, ExitStatus},
};

use ferrymq_proto::Reason;
use rustix::process::{Pid, Signal, kill_process};

use crate::wait_for;

/// How a command ended, and what it printed.
#[derive(Debug)]
#[must_use]
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// A child that is killed and reaped when dropped.
#[derive(Debug)]
pub struct Process(pub(crate) Child);

/// Runs a command to its end, with `input` on its standard input.
#[track_caller]
pub fn run(command: &mut Command, input: &str) -> Outcome {
    // Files cannot fill up and block either side, as pipes can.
    let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    command
        .stdin(stdin)
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap());
    let mut process = Process::spawn(command);
    let command = format!("{:?}", command.get_args().collect::<Vec<_>>());
    let status = wait_for(&format!("{command} ends"), || process.ended());
    Outcome {
        command,
        status,
        stdout: text(stdout),
        stderr: text(stderr),
    }
}

impl Outcome {
    /// Asserts success, and returns the standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// Asserts a failure whose standard error gives the reason's number and name, and these words.
    #[track_caller]
    pub fn fails_with(self, reason: Reason, words: &[&str]) -> String {
        assert!(
            self.status.code().is_some_and(|code| code != 0),
            "{self:#?}"
        );
        for word in [reason.to_string().as_str()].iter().chain(words) {
            assert!(self.stderr.contains(word), "no {word:?} in {self:#?}");
        }
        self.stdout
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let spawned = command.spawn();
        Self(spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Sends SIGTERM, and asserts a clean end.
    #[track_caller]
    pub fn stop(mut self, name: &str) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        self.succeeds(name);
    }

    /// Waits for its end, and asserts success.
    #[track_caller]
    pub fn succeeds(&mut self, name: &str) {
        let status = wait_for(&format!("{name} ends"), || self.ended());
        assert!(status.success(), "{name} ended with {status}");
    }

    pub fn ended(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
