//! Starts and stops the programs of SERVICE objects.

use std::{
    collections::BTreeMap,
    fs::OpenOptions,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ferrymq_objects::{Config, ServiceConfig, name_matches};
use ferrymq_proto::{
    DataRoot, Error, QueueManagerName, Reason, Timestamp, log_ids,
    v1::{self, ObjectType},
};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use crate::runner::EngineHandle;

const PID_TOKEN: &str = "+MQ_SERVER_PID+";

/// STOP SERVICE waits this long for a server, so that a script's next command finds it stopped.
const STOP_TIME: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

type Servers = BTreeMap<String, v1::ServiceStatus>;

pub struct Programs {
    engine: EngineHandle,
    root: DataRoot,
    queue_manager: QueueManagerName,
    /// False under `--no-services`.
    enabled: bool,
    servers: Arc<Mutex<Servers>>,
}

impl Programs {
    pub fn new(
        engine: EngineHandle,
        root: DataRoot,
        queue_manager: QueueManagerName,
        enabled: bool,
    ) -> Self {
        Self {
            engine,
            root,
            queue_manager,
            enabled,
            servers: Arc::default(),
        }
    }

    /// One that cannot start is logged, and holds up nothing else.
    pub async fn start_with_queue_manager(&self) {
        for (name, _) in self.all(|config| config.starts_with_queue_manager).await {
            match self.start(&name).await {
                Err(error) if error.reason() != Reason::SERVICE_RUNNING => {
                    tracing::error!(
                        id = log_ids::SERVICE_FAILED,
                        reason = error.reason().code(),
                        "{error}"
                    );
                }
                _ => {}
            }
        }
    }

    pub async fn stop_with_queue_manager(&self) {
        let controlled = self.all(|config| config.stops_with_queue_manager).await;
        for (name, config) in controlled.iter().filter(|_| self.enabled) {
            match self.ask_to_stop(name, config) {
                Err(error)
                    if ![Reason::SERVICE_STOPPED, Reason::NO_STOP_CMD]
                        .contains(&error.reason()) =>
                {
                    tracing::error!(
                        id = log_ids::SERVICE_FAILED,
                        reason = error.reason().code(),
                        "{error}"
                    );
                }
                _ => {}
            }
        }
        self.wait_while(|servers| {
            controlled
                .iter()
                .any(|(name, _)| servers.contains_key(name))
        })
        .await;
    }

    pub async fn start(&self, name: &str) -> Result<(), Error> {
        let config = self.config(name).await?;
        if !self.enabled {
            return Ok(());
        }
        let mut servers = lock(&self.servers);
        if servers.contains_key(name) {
            return Err(is_running(name));
        } else if config.start_program.is_empty() {
            return Err(Error::new(
                Reason::NO_START_CMD,
                format!("service {name} has no STARTCMD"),
            )
            .with_object(name));
        }
        let child = self.spawn(
            name,
            &config,
            [&config.start_program, &config.start_arguments],
            None,
        )?;
        if config.is_server {
            let status = v1::ServiceStatus {
                name: name.to_owned(),
                process_id: child.id().unwrap_or_default(),
                start_time_us: Timestamp::now().as_micros(),
                stopping: false,
            };
            servers.insert(name.to_owned(), status);
        }
        self.watch(name, child);
        Ok(())
    }

    pub async fn stop(&self, name: &str) -> Result<(), Error> {
        let config = self.config(name).await?;
        if self.enabled {
            self.ask_to_stop(name, &config)?;
            self.wait_while(|servers| servers.contains_key(name)).await;
        }
        Ok(())
    }

    pub fn check_not_running(&self, name: &str) -> Result<(), Error> {
        match lock(&self.servers).contains_key(name) {
            true => Err(is_running(name)),
            false => Ok(()),
        }
    }

    pub fn statuses(&self, pattern: &str) -> Vec<v1::ServiceStatus> {
        let servers = lock(&self.servers);
        servers
            .values()
            .filter(|status| name_matches(pattern, &status.name))
            .cloned()
            .collect()
    }

    fn ask_to_stop(&self, name: &str, config: &ServiceConfig) -> Result<(), Error> {
        let mut servers = lock(&self.servers);
        let server = servers.get_mut(name);
        let process = server
            .as_ref()
            .and_then(|it| Pid::from_raw(it.process_id.try_into().ok()?));
        match (process, config.stop_program.is_empty()) {
            (None, _) if config.is_server => {
                return Err(Error::new(
                    Reason::SERVICE_STOPPED,
                    format!("service {name} is not running"),
                )
                .with_object(name));
            }
            (None, true) => {
                return Err(Error::new(
                    Reason::NO_STOP_CMD,
                    format!("service {name} has no STOPCMD"),
                )
                .with_object(name));
            }
            // It fails only if the process has just ended.
            (Some(process), true) => drop(kill_process(process, Signal::TERM)),
            (_, false) => self.watch(
                name,
                self.spawn(
                    name,
                    config,
                    [&config.stop_program, &config.stop_arguments],
                    process,
                )?,
            ),
        }
        server.into_iter().for_each(|server| server.stopping = true);
        Ok(())
    }

    fn spawn(
        &self,
        name: &str,
        config: &ServiceConfig,
        [program, arguments]: [&str; 2],
        server: Option<Pid>,
    ) -> Result<Child, Error> {
        let failure = |fault: String, remedy: &'static str| {
            Error::new(Reason::RESOURCE_PROBLEM, format!("service {name} {fault}"))
                .with_object(name)
                .with_remedy(remedy)
        };
        // A kill with a blank or zero id would reach other processes.
        if server.is_none() && arguments.contains(PID_TOKEN) {
            return Err(failure(
                format!("has no process for {PID_TOKEN}"),
                "Use that token only in the STOPARG of a SERVER.",
            ));
        }
        let output = |path: &str| {
            let file = || {
                OpenOptions::new()
                    .append(true)
                    .create(true)
                    .mode(0o600)
                    .open(self.expand(path, server))
            };
            match path {
                "" => Ok(Stdio::null()),
                _ => file().map(Stdio::from).map_err(|fault| {
                    failure(
                        format!("cannot write {path:?} ({fault})"),
                        "Correct its STDOUT or STDERR.",
                    )
                }),
            }
        };
        let child = Command::new(self.expand(program, server))
            .args(
                words(arguments)
                    .iter()
                    .map(|word| self.expand(word, server)),
            )
            .env("FERRY_HOME", self.root.path())
            .stdin(Stdio::null())
            .stdout(output(&config.output)?)
            .stderr(output(&config.errors)?)
            .process_group(0)
            .spawn()
            .map_err(|fault| {
                failure(
                    format!("cannot run {program:?} ({fault})"),
                    "Check the program's path and permissions.",
                )
            })?;
        tracing::info!(
            id = log_ids::SERVICE_STARTED,
            service = name,
            ?program,
            pid = child.id(),
            "started a program"
        );
        Ok(child)
    }

    fn expand(&self, text: &str, server: Option<Pid>) -> String {
        let own = std::env::current_exe().unwrap_or_default();
        let directory = |path: &Path| format!("{}/", path.display());
        let data = self.root.queue_manager_dir(&self.queue_manager);
        let tokens = [
            ("+QMNAME+", self.queue_manager.to_string()),
            ("+MQ_INSTALL_PATH+", directory(own.parent().unwrap_or(&own))),
            ("+MQ_DATA_PATH+", directory(self.root.path())),
            ("+MQ_Q_MGR_DATA_PATH+", directory(&data)),
            (
                "+MQ_Q_MGR_DATA_NAME+",
                data.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
            ),
        ];
        let pid = server.map(|pid| (PID_TOKEN, pid.as_raw_nonzero().to_string()));
        tokens
            .into_iter()
            .chain(pid)
            .fold(text.to_owned(), |text, (token, value)| {
                text.replace(token, &value)
            })
    }

    fn watch(&self, name: &str, mut child: Child) {
        let (servers, service, pid) = (self.servers.clone(), name.to_owned(), child.id());
        tokio::spawn(async move {
            let status = child
                .wait()
                .await
                .map_or_else(|fault| fault.to_string(), |status| status.to_string());
            lock(&servers).retain(|_, server| Some(server.process_id) != pid);
            tracing::info!(
                id = log_ids::SERVICE_ENDED,
                service,
                pid,
                status,
                "a program ended"
            );
        });
    }

    async fn wait_while(&self, condition: impl Fn(&Servers) -> bool) {
        let give_up = tokio::time::Instant::now() + STOP_TIME;
        while condition(&lock(&self.servers)) && tokio::time::Instant::now() < give_up {
            tokio::time::sleep(POLL).await;
        }
    }

    async fn config(&self, name: &str) -> Result<ServiceConfig, Error> {
        let name = name.to_owned();
        match self
            .engine
            .read(move |engine| {
                engine
                    .catalog()
                    .find(ObjectType::Service, &name)
                    .map(|it| it.config())
            })
            .await??
        {
            Config::Service(config) => Ok(config),
            _ => unreachable!("a service has a service's configuration"),
        }
    }

    async fn all(&self, is_wanted: fn(&ServiceConfig) -> bool) -> Vec<(String, ServiceConfig)> {
        let listing = self.engine.read(move |engine| {
            let services = engine
                .catalog()
                .matching(ObjectType::Service, "*")
                .filter(|it| !it.is_template());
            Vec::from_iter(services.filter_map(|service| match service.config() {
                Config::Service(config) if is_wanted(&config) => {
                    Some((service.name().to_owned(), config))
                }
                _ => None,
            }))
        });
        listing.await.unwrap_or_default()
    }
}

/// Blanks part them, except within a pair of quotes. All else stays, even `\` and `#`.
fn words(arguments: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut rest = arguments.chars();
    while let Some(next) = rest.next() {
        match rest.as_str().split_once(next) {
            Some((quoted, after)) if matches!(next, '"' | '\'') => {
                word.get_or_insert_default().push_str(quoted);
                rest = after.chars();
            }
            _ if next.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(next),
        }
    }
    words.extend(word);
    words
}

fn lock(servers: &Mutex<Servers>) -> MutexGuard<'_, Servers> {
    servers.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_running(name: &str) -> Error {
    Error::new(
        Reason::SERVICE_RUNNING,
        format!("service {name} is running"),
    )
    .with_object(name)
}
