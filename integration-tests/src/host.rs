//! Network namespaces. They have no names, so they go with their last process however a test ends.

use std::{
    fs,
    io::{self, PipeWriter},
    process::Command,
    sync::LazyLock,
};

use tempfile::TempDir;

use crate::{Outcome, Process, run, wait_until};

/// The rule that drops all traffic.
pub const DROP_ALL: &str = "drop";
pub const DROP_UDP: &str = "meta l4proto udp drop";

/// A machine with its own interfaces, firewall and host names.
pub struct Host {
    holder: Process,
    /// The holder ends when this closes.
    _lifeline: PipeWriter,
    files: TempDir,
}

impl Host {
    /// Why no host can be made here.
    pub fn obstacle() -> Option<&'static str> {
        static OBSTACLE: LazyLock<Option<String>> = LazyLock::new(|| {
            let trial = "ip link add type veth && nft add table inet trial";
            let mut command = Command::new("unshare");
            let obstacle = match command
                .args(["--net", "--mount", "sh", "-c", trial])
                .output()
            {
                Ok(output) if output.status.success() => return None,
                Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
                Err(error) => format!("unshare: {error}"),
            };
            Some(format!(
                "network namespaces need root, iproute2 and nftables ({obstacle})"
            ))
        });
        OBSTACLE.as_deref()
    }

    /// Two hosts with a cable between them. Host `n` has 192.0.2.`n`, a spare 192.0.2.1`n`,
    /// 2001:db8::`n` and fe80::`n`.
    pub fn pair() -> [Self; 2] {
        let hosts = [Self::start(), Self::start()];
        let peer = hosts[1].holder.id();
        hosts[0].ip(&format!(
            "link add eth0 type veth peer name eth0 netns {peer}"
        ));
        for (n, host) in (1..).zip(&hosts) {
            host.ip(&format!(
                "link set lo up
                 link set eth0 addrgenmode none
                 link set eth0 up
                 address add 192.0.2.{n}/24 dev eth0
                 address add 192.0.2.1{n}/24 dev eth0
                 address add 2001:db8::{n}/64 dev eth0 nodad
                 address add fe80::{n}/64 dev eth0 nodad"
            ));
        }
        hosts
    }

    /// With no cable.
    pub fn start() -> Self {
        let (input, _lifeline) = io::pipe().unwrap();
        let mut command = Command::new("unshare");
        let holder = Process::spawn(command.args(["--net", "--mount", "cat"]).stdin(input));
        // Until then, entering its namespaces would mean entering this machine's own.
        wait_until("the namespaces are made", || {
            fs::read_to_string(format!("/proc/{}/comm", holder.id())).unwrap() == "cat\n"
        });
        let host = Self {
            holder,
            _lifeline,
            files: TempDir::with_prefix("ferry-host-").unwrap(),
        };
        for (name, text) in [
            ("hosts", ""),
            ("nsswitch.conf", "passwd: files\nhosts: files\n"),
        ] {
            let (own, shared) = (host.files.path().join(name), format!("/etc/{name}"));
            fs::write(&own, text).unwrap();
            host.run(&["mount", "--bind", own.to_str().unwrap(), &shared], "")
                .succeeds();
        }
        host
    }

    /// What runs a command on this host, when put before it.
    pub fn launcher(&self) -> Vec<String> {
        let target = format!("--target={}", self.holder.id());
        ["nsenter", &target, "--net", "--mount", "--wd"]
            .map(String::from)
            .into()
    }

    /// Moves a network device of this process's own to it.
    #[track_caller]
    pub fn take_device(&self, name: &str) {
        let target = self.holder.id().to_string();
        run(
            Command::new("ip").args(["link", "set", name, "netns", &target]),
            "",
        )
        .succeeds();
    }

    /// Runs commands of `ip`, one to a line.
    #[track_caller]
    pub fn ip(&self, commands: &str) {
        self.run(&["ip", "-batch", "-"], commands).succeeds();
    }

    /// Replaces the firewall with one rule for what arrives, which its sender cannot see at work.
    #[track_caller]
    pub fn filter_input(&self, rule: &str) {
        self.filter("input", rule);
    }

    /// The same for what leaves, where a drop makes the send fail.
    #[track_caller]
    pub fn filter_output(&self, rule: &str) {
        self.filter("output", rule);
    }

    pub fn open_firewall(&self) {
        self.filter_input("accept");
    }

    pub fn write_hosts_file(&self, text: &str) {
        fs::write(self.files.path().join("hosts"), text).unwrap();
    }

    #[track_caller]
    fn filter(&self, hook: &str, rule: &str) {
        let script = format!(
            "add table inet faults
             delete table inet faults
             add table inet faults
             add chain inet faults rules {{ type filter hook {hook} priority 0; }}
             add rule inet faults rules {rule}\n"
        );
        self.run(&["nft", "--file", "-"], &script).succeeds();
    }

    #[track_caller]
    fn run(&self, words: &[&str], input: &str) -> Outcome {
        let launcher = self.launcher();
        run(
            Command::new(&launcher[0]).args(&launcher[1..]).args(words),
            input,
        )
    }
}
