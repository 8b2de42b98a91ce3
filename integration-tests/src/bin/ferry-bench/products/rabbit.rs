//! RabbitMQ: a quorum queue on each node, and a shovel on A.

use std::{env, fs, net::SocketAddr, path::Path, process::Command};

use ferrymq_integration_tests::{Port, block_on, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::{
    Consumer, End, Label, Producer, Product,
    amqp::{Client, PREFETCH, USER},
    server::{Server, installed},
};
use crate::Result;

pub struct Rabbit {
    nodes: [Server; 2],
    _port_mapper: Server,
    /// Each node's for AMQP, each node's for Erlang, and the port mapper's.
    ports: [Port; 5],
    _files: TempDir,
}

impl Rabbit {
    pub fn start(directory: &Path) -> Result<Self> {
        let files = TempDir::with_prefix_in("rabbit-", directory)?;
        let ports = [(); 5].map(|()| Port::claim());
        let mut mapper = Command::new(installed("rabbitmq/bin/epmd")?);
        mapper.args([
            "-address",
            "127.0.0.1",
            "-port",
            &ports[4].number().to_string(),
        ]);
        let rabbit = Self {
            _port_mapper: Server::start(mapper, &files.path().join("epmd.log"))?,
            nodes: [
                start_node(End::A, files.path(), &ports)?,
                start_node(End::B, files.path(), &ports)?,
            ],
            ports,
            _files: files,
        };
        for end in [End::A, End::B] {
            wait_until("RabbitMQ serves", || rabbit.depth(end).is_ok());
        }
        Ok(rabbit)
    }

    fn address(&self, end: End) -> SocketAddr {
        self.ports[end as usize].address()
    }

    fn depth(&self, end: End) -> Result<u32> {
        block_on(Client::depth(self.address(end)))
    }
}

fn start_node(end: End, files: &Path, ports: &[Port; 5]) -> Result<Server> {
    let name = format!("{end:?}").to_lowercase();
    let home = files.join(&name);
    fs::create_dir(&home)?;
    let shovel = json!({"component": "shovel", "vhost": "/", "name": "onward", "value": {
        "src-uri": "amqp://", "src-queue": "q", "src-predeclared": true, "src-prefetch-count": PREFETCH,
        "dest-uri": format!("amqp://{USER}:{USER}@{}", ports[1].address()), "dest-queue": "q",
        "dest-predeclared": true, "ack-mode": "on-confirm", "reconnect-delay": 1,
    }});
    let definitions = json!({
        "vhosts": [{"name": "/"}],
        "users": [{"name": USER, "password": USER, "tags": []}],
        "permissions": [{"user": USER, "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
        "queues": [{"name": "q", "vhost": "/", "durable": true, "auto_delete": false,
                    "arguments": {"x-queue-type": "quorum"}}],
        "parameters": Vec::from_iter((end == End::A).then_some(shovel)),
    });
    fs::write(home.join("definitions.json"), definitions.to_string())?;
    fs::write(
        home.join("plugins"),
        ["[rabbitmq_shovel].", "[]."][end as usize],
    )?;
    let configuration = format!(
        "listeners.tcp.1 = {}\ndistribution.listener.interface = 127.0.0.1\n\
         definitions.import_backend = local_filesystem\ndefinitions.local.path = {}\n",
        ports[end as usize].address(),
        home.join("definitions.json").display()
    );
    fs::write(home.join("rabbitmq.conf"), configuration)?;

    let mut path = installed("rabbitmq/bin")?.into_os_string();
    path.extend([":".into(), env::var_os("PATH").unwrap_or_default()]);
    let mut command = Command::new(installed("rabbitmq/lib/rabbitmq/sbin/rabbitmq-server")?);
    command
        .current_dir(&home)
        .env("PATH", path)
        .env("HOME", &home)
        .env("RABBITMQ_NODENAME", format!("{name}@localhost"))
        .env(
            "RABBITMQ_DIST_PORT",
            ports[2 + end as usize].number().to_string(),
        )
        .env("RABBITMQ_CONFIG_FILE", home.join("rabbitmq.conf"))
        .env("RABBITMQ_MNESIA_BASE", home.join("data"))
        .env("RABBITMQ_LOG_BASE", home.join("logs"))
        .env("RABBITMQ_ENABLED_PLUGINS_FILE", home.join("plugins"))
        // Otherwise both nodes would pin their schedulers to the same cores.
        .env("RABBITMQ_SCHEDULER_BIND_TYPE", "u")
        // The script then becomes the VM, so its process is the one to measure and kill.
        .env("RUNNING_UNDER_SYSTEMD", "true")
        .env("ERL_EPMD_PORT", ports[4].number().to_string())
        .env(
            "ERL_AFLAGS",
            "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        );
    Server::start(command, &home.with_extension("log"))
}

impl Product for Rabbit {
    fn label(&self) -> Result<Label> {
        let version = fs::read_dir(installed("rabbitmq/conda-meta")?)?.find_map(|entry| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            Some(
                name.strip_prefix("rabbitmq-server-")?
                    .split('-')
                    .next()?
                    .to_owned(),
            )
        });
        Ok(Label {
            name: "RabbitMQ, quorum queues",
            version: version.ok_or("RabbitMQ's version is not recorded")?,
            syncs_before_acknowledging: true,
            settings: "Publisher confirms; a shovel on A with `on-confirm`; prefetch 2,000; no TLS",
        })
    }

    async fn producer(&self, _: usize) -> Result<impl Producer + use<>> {
        Client::producer(self.address(End::A)).await
    }

    async fn consumer(&self) -> Result<impl Consumer + use<>> {
        Client::consumer(self.address(End::B)).await
    }

    fn process_ids(&self, end: End) -> Vec<u32> {
        self.nodes[end as usize].process_ids()
    }

    fn kill(&mut self, end: End) {
        self.nodes[end as usize].kill();
    }

    fn spawn(&mut self, end: End) -> Result<()> {
        self.nodes[end as usize].spawn()
    }

    fn finish_job(&self) -> Result<()> {
        match self.depth(End::A)? + block_on(Client::drain(self.address(End::B)))? {
            0 => Ok(()),
            extra => {
                Err(format!("audit failed: {extra} more messages arrived than were put").into())
            }
        }
    }
}
