//! The threads that wait for the disk, so that the engine never does.

use std::{
    sync::mpsc::{self as sync, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use ferrymq_commit_stream::{Commit, Load, Reader, Writer};
use ferrymq_engine::Input;
use ferrymq_proto::{Error, Reason, log_ids};
use ferrymq_store::{StoreReader, StoreWriter};
use tokio::sync::mpsc;

use super::{handle::Peek, meter::Meter};

const SPACE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Bounds the loaded messages that the engine has not yet taken.
const NEWS_CAPACITY: usize = 16;

/// An error is a failed write, after which nothing more is written.
pub type News = Result<Input, Error>;

/// An administrator's use of the store, which may be too slow to go ahead of the engine's loads.
pub type Job = Box<dyn FnOnce(&StoreReader) + Send>;

/// Dropping it blocks until the store is closed: a process that exits before then can abort.
pub struct Disk {
    commits: sync::Sender<Vec<Commit>>,
    reads: sync::Sender<Read>,
    jobs: sync::Sender<Job>,
    pub news: mpsc::Receiver<News>,
    pub meter: Meter,
    /// Last, as they end only once the channels above are dropped.
    _threads: Threads,
}

struct Threads(Vec<JoinHandle<()>>);

enum Read {
    Load(Box<Load>),
    Peek(Peek),
}

impl Disk {
    /// `shortage` is what the engine was last told of the disk's space.
    pub fn start(
        writer: StoreWriter,
        reader: StoreReader,
        shortage: Option<Error>,
    ) -> Result<Self, Error> {
        let (commits, to_write) = sync::channel();
        let (reads, to_read) = sync::channel();
        let (tell, news) = mpsc::channel(NEWS_CAPACITY);
        let (jobs, to_do) = sync::channel::<Job>();
        let (tell_read, lent) = (tell.clone(), reader.clone());
        let meter = Meter::default();
        meter.note_space(writer.space());
        let timing = meter.clone();
        let threads = vec![
            spawn("store-writer", move || {
                write_all(writer, shortage, &to_write, &tell, &timing)
            })?,
            spawn("store-reader", move || {
                read_all(&reader, &to_read, &tell_read)
            })?,
            spawn("store-admin", move || {
                to_do.iter().for_each(|job| job(&lent))
            })?,
        ];
        Ok(Self {
            commits,
            reads,
            jobs,
            news,
            meter,
            _threads: Threads(threads),
        })
    }

    /// After a failed write they are dropped, and the failure is on its way in `news`.
    pub fn write(&self, commits: Vec<Commit>) {
        let _ = self.commits.send(commits);
    }

    pub fn load(&self, load: Box<Load>) {
        let _ = self.reads.send(Read::Load(load));
    }

    pub fn peek(&self, peek: Peek) {
        let _ = self.reads.send(Read::Peek(peek));
    }

    pub fn run(&self, job: Job) {
        let _ = self.jobs.send(job);
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            // A panic there has been reported, and has closed `news`.
            let _ = thread.join();
        }
    }
}

pub fn log_space(shortage: Option<&Error>) {
    match shortage {
        Some(shortage) => tracing::warn!(id = log_ids::DISK_LOW, "{shortage}"),
        None => tracing::info!(id = log_ids::DISK_RECOVERED, "the disk has room again"),
    }
}

/// Each write takes all that is waiting, so groups grow with the load and no timer is needed.
fn write_all(
    mut writer: StoreWriter,
    mut shortage: Option<Error>,
    commits: &sync::Receiver<Vec<Commit>>,
    news: &mpsc::Sender<News>,
    meter: &Meter,
) {
    let mut group = Vec::new();
    loop {
        match commits.recv_timeout(SPACE_CHECK_INTERVAL) {
            Ok(first) => group.extend(std::iter::once(first).chain(commits.try_iter()).flatten()),
            Err(RecvTimeoutError::Timeout) => writer.free_memory(),
            // If this fails, the next start replays the journal.
            Err(RecvTimeoutError::Disconnected) => return drop(writer.checkpoint()),
        }
        if let Some(last) = group.last() {
            let outcome = meter
                .time_sync(|| writer.write(&group))
                .map(|()| Input::Durable(last.position));
            let failed = outcome.is_err();
            drop(news.blocking_send(outcome));
            if failed {
                return;
            }
            group.clear();
        }
        if let (Err(failure), _) = meter.watch(|| writer.checkpoint_if_due()) {
            return drop(news.blocking_send(Err(failure)));
        }
        let now_short = writer.check_space();
        meter.note_space(writer.space());
        if now_short.is_some() != shortage.is_some() {
            shortage = now_short;
            log_space(shortage.as_ref());
            let _ = news.blocking_send(Ok(Input::DiskSpace(shortage.clone())));
        }
    }
}

fn read_all(reader: &StoreReader, reads: &sync::Receiver<Read>, news: &mpsc::Sender<News>) {
    for read in reads {
        match read {
            Read::Load(load) => {
                let result = reader.load(&load);
                if news
                    .blocking_send(Ok(Input::Loaded {
                        load: *load,
                        result,
                    }))
                    .is_err()
                {
                    return;
                }
            }
            Read::Peek(peek) => {
                let first = |load| reader.load(load).ok()?.into_iter().next();
                let found = peek.loads.iter().map(first).collect();
                let _ = peek.answer.send(found);
            }
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    let failed = |error| {
        Error::new(
            Reason::RESOURCE_PROBLEM,
            format!("cannot start a thread: {error}"),
        )
    };
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(work)
        .map_err(failed)
}
