mod launch;

use std::{collections::HashSet, convert::Infallible, process::ExitCode, time::Duration};

use bytes::Bytes;
use ferrymq_client::{
    Connection, Context, DeadLetter, Destination, Error, Message, Origin, Queue, QueueName, Reason,
    Timestamp, TriggerMessage,
};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

use self::launch::Program;
use crate::{signals::EndSignals, target::Target};

const FIRST_REDIAL: Duration = Duration::from_millis(100);
const LONGEST_REDIAL: Duration = Duration::from_secs(2);

/// How long programs have to end, once a signal has been passed on to them.
const GRACE: Duration = Duration::from_secs(10);

const MAX_REMEMBERED: usize = 4096;

const EXAMPLES: &str = "\
A program is started with APPLICID's words, the MQTMC2 and ENVRDATA's words, and with FERRY_QMGR,
FERRY_QUEUE, FERRY_TRIGGER_DATA and FERRY_USER_DATA set. No shell is involved. The monitor waits for
it to end, unless ENVRDATA or APPLICID ends with &.

Examples:
  ferry trigger-monitor QM1
  ferry trigger-monitor QM1 BATCH.INITQ --max-programs 4";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The initiation queue
    #[arg(
        value_name = "INITQ",
        default_value = "SYSTEM.DEFAULT.INITIATION.QUEUE"
    )]
    queue: QueueName,
    /// The most programs that run at once; further trigger messages wait
    #[arg(long, value_name = "N", default_value_t = 64)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    max_programs: u16,
}

/// It lasts across connections, as its programs do.
struct Monitor {
    args: Args,
    programs: JoinSet<Ended>,
    awaits_foreground: bool,
    stop: watch::Sender<()>,
    /// Triggers that could not be started and were dead-lettered. Back-off sends them again and
    /// again, and one dead letter says all that there is to say.
    dead_lettered: HashSet<Bytes>,
}

struct Link {
    connection: Connection,
    queue: Queue,
}

struct Ended {
    queue: String,
    background: bool,
    failure: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let mut signals = EndSignals::install()?;
    let mut monitor = Monitor {
        args,
        programs: JoinSet::new(),
        awaits_foreground: false,
        stop: watch::Sender::new(()),
        dead_lettered: HashSet::new(),
    };
    let outcome = tokio::select! {
        _ = signals.next() => Ok(ExitCode::SUCCESS),
        Err(error) = monitor.serve_through_restarts() => Err(error),
    };
    monitor.end_programs().await;
    outcome
}

impl Monitor {
    /// Only the first connection must succeed, so that a mistake in the command is told at once.
    async fn serve_through_restarts(&mut self) -> Result<Infallible, Error> {
        let mut link = self.connect().await?;
        loop {
            let Err(mut error) = self.serve(link).await;
            if is_passing(&error) {
                tracing::warn!("connecting again after {error}");
            }
            let mut pause = FIRST_REDIAL;
            link = loop {
                if !is_passing(&error) {
                    return Err(error);
                }
                sleep(pause).await;
                pause = LONGEST_REDIAL.min(pause * 2);
                match self.connect().await {
                    Ok(link) => break link,
                    Err(latest) => error = latest,
                }
            };
        }
    }

    async fn connect(&self) -> Result<Link, Error> {
        let connection = self.args.target.connect().await?;
        let queue = connection.open(&self.args.queue).for_input().await?;
        Ok(Link { connection, queue })
    }

    async fn serve(&mut self, link: Link) -> Result<Infallible, Error> {
        tracing::info!(queue = %self.args.queue, "waiting for trigger messages");
        loop {
            let has_room = self.programs.len() < self.args.max_programs.into();
            let next = link.queue.get().syncpoint().wait(Duration::MAX);
            tokio::select! {
                biased;
                Some(Ok(ended)) = self.programs.join_next() => {
                    self.awaits_foreground &= ended.background;
                    link.queue.trigger_ended(&ended.queue, ended.failure.as_deref()).await?;
                }
                next = next.into_future(), if has_room && !self.awaits_foreground => {
                    if let Some(message) = next? {
                        self.act_on(&link, message).await?;
                        link.connection.commit().await?;
                    }
                }
            }
        }
    }

    async fn act_on(&mut self, link: &Link, message: Message) -> Result<(), Error> {
        let trigger = match decode(&message) {
            Ok(trigger) => trigger,
            Err(error) => {
                tracing::error!("{error}");
                return link.dead_letter(message, error.reason()).await;
            }
        };
        let error = match Program::start(&trigger, link.connection.queue_manager()) {
            Ok(program) => {
                self.dead_lettered.remove(&message.body);
                self.supervise(program, trigger.queue);
                return Ok(());
            }
            Err(error) => error,
        };
        tracing::error!(queue = ?trigger.queue, "{error}");
        if self.dead_lettered.len() >= MAX_REMEMBERED {
            self.dead_lettered.clear();
        }
        if self.dead_lettered.insert(message.body.clone()) || message.descriptor.is_persistent() {
            link.dead_letter(message, error.reason()).await?;
        }
        let failure = format!("{}: {}", error.reason(), error.cause());
        link.queue
            .trigger_ended(&trigger.queue, Some(&failure))
            .await
    }

    fn supervise(&mut self, program: Program, queue: String) {
        tracing::info!(?queue, program = ?program.name(), "started");
        let (background, mut stop) = (program.background, self.stop.subscribe());
        self.awaits_foreground = !background;
        self.programs.spawn(async move {
            let failure = program.finish(stop.changed()).await;
            match &failure {
                Some(failure) => tracing::warn!(?queue, "{failure}"),
                None => tracing::info!(?queue, "its program ended"),
            }
            Ended {
                queue,
                background,
                failure,
            }
        });
    }

    async fn end_programs(&mut self) {
        self.stop.send_replace(());
        let all_ended = async { while self.programs.join_next().await.is_some() {} };
        if timeout(GRACE, all_ended).await.is_err() {
            let left = self.programs.len();
            tracing::warn!(left, "programs outlasted SIGTERM, and are left running");
        }
    }
}

impl Link {
    /// With nowhere to put it, a persistent message ends the monitor, and so stays on its queue.
    async fn dead_letter(&self, mut message: Message, reason: Reason) -> Result<(), Error> {
        let source = Destination {
            queue: self.queue.resolved().queue.clone(),
            queue_manager: Some(self.connection.queue_manager().clone()),
        };
        let origin = Origin::new(
            Origin::UNIX,
            "ferry trigger-monitor".to_owned(),
            Timestamp::now(),
        );
        let letter = DeadLetter::new(reason, Some(source.clone()), origin);
        message.descriptor.dead_letter = Some(Box::new(letter));
        let persistent = message.descriptor.is_persistent();
        let deadq = self.connection.dead_letter_queue();
        let put = match deadq.filter(|deadq| **deadq != source.queue) {
            Some(deadq) => {
                let put = self.connection.put(deadq, message);
                put.context(Context::SetAll).syncpoint().await.map(drop)
            }
            None => Err(Error::new(
                Reason::UNKNOWN_OBJECT_NAME,
                "there is no DEADQ to put it on",
            )
            .with_remedy("Set one with ALTER QMGR, or remove the message with `ferry get`.")),
        };
        match put {
            Err(error) if persistent => {
                let cause = format!(
                    "a message on {source} cannot be dead-lettered: {}",
                    error.cause()
                );
                return Err(error.with_cause(cause));
            }
            Err(error) => tracing::error!("a non-persistent message was dropped after {error}"),
            Ok(()) => {}
        }
        Ok(())
    }
}

fn decode(message: &Message) -> Result<TriggerMessage, Error> {
    let format = message.descriptor.format.trim_end();
    if format != TriggerMessage::FORMAT {
        let cause = format!("a message on the initiation queue has the format {format:?}");
        return Err(Error::new(Reason::TM_ERROR, cause));
    }
    TriggerMessage::decode(&message.body).map_err(|it| Error::new(Reason::TM_ERROR, it.cause()))
}

/// Whether waiting may put it right.
fn is_passing(error: &Error) -> bool {
    matches!(
        error.reason(),
        Reason::CHANNEL_NOT_AVAILABLE
            | Reason::CONNECTION_BROKEN
            | Reason::GET_INHIBITED
            | Reason::HOST_NOT_AVAILABLE
            | Reason::MAX_CONNS_LIMIT_REACHED
            | Reason::OBJECT_CHANGED
            | Reason::OBJECT_IN_USE
            | Reason::OUTCOME_UNKNOWN
            | Reason::Q_MGR_NOT_AVAILABLE
            | Reason::Q_MGR_QUIESCING
            | Reason::Q_MGR_STOPPING
    )
}
