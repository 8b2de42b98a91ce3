//! Network connections run on threads of their own, so that a program that blocks its runtime still
//! shows the queue manager that it is alive.

use std::{io, sync::LazyLock, thread};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, Reason, Result};

const MAX_THREADS: usize = 4;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads(cores.div_ceil(2).min(MAX_THREADS))
        .thread_name("ferrymq-network")
        .enable_all()
        .build()
});

#[derive(Clone)]
pub struct Background(Handle);

impl Background {
    pub fn get() -> Result<Self> {
        let runtime = RUNTIME.as_ref().map_err(|fault| failed(fault))?;
        Ok(Self(runtime.handle().clone()))
    }

    pub fn current() -> Self {
        Self(Handle::current())
    }

    /// The sockets and timers that `work` makes belong to these threads.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        // A set aborts its task if the caller gives up.
        let mut task = tokio::task::JoinSet::new();
        task.spawn_on(work, &self.0);
        let outcome = task.join_next().await.expect("the set holds a task");
        outcome.map_err(|fault| failed(&fault))?
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Background {
    fn execute(&self, task: F) {
        self.0.spawn(task);
    }
}

fn failed(fault: &dyn std::error::Error) -> Error {
    let cause = format!("the client's network thread failed ({fault})");
    Error::new(Reason::RESOURCE_PROBLEM, cause).with_remedy("Check this process's limits.")
}
