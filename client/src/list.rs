//! Distribution lists: one put, many queues.

use std::{
    fmt::{self, Display},
    ops::Deref,
    sync::Arc,
};

use ferrymq_proto::v1;
use futures_util::future::BoxFuture;

use crate::{
    Connection, ContextAccess, Error, Id, Message, Put, Reason, Result,
    handle::Handle,
    put::To,
    session::{Marks, Session},
};

/// Several queues, open for output. Destinations behind one transmission queue share one copy.
///
/// An open or a put that reaches any destination succeeds, with the warning 2136
/// `MULTIPLE_REASONS` if it missed others. **Check the results** to learn which.
///
/// ```no_run
/// # use ferrymq_client::{Connection, Message};
/// # async fn example(connection: Connection) -> ferrymq_client::Result<()> {
/// let branches = connection.open_list(["PRICES", "PRICES@B", "PRICES@C"]).await?;
/// let accepted = branches.put(Message::new("tea 2.10")).await?;
/// for error in accepted.destinations.iter().filter_map(|result| result.error.as_ref()) {
///     eprintln!("{error}");
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct DistributionList {
    handle: Handle,
    warning: Option<Error>,
    destinations: DestinationResults,
    max_message_length: usize,
}

/// A call to [`Connection::open_list`].
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct OpenList<'a> {
    session: &'a Arc<Session>,
    open: Result<v1::Open>,
    marks: Marks,
}

/// What became of one destination in an open or a put.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DestinationResult {
    /// `None` if it succeeded. On a put, one that did not open has 2137 `OPEN_FAILED`.
    pub error: Option<Error>,
    /// It is on another queue manager.
    pub remote: bool,
    /// Its copy's message id.
    pub msg_id: Id,
    /// Its copy's correlation id.
    pub correl_id: Id,
    /// Its copy's group.
    pub group_id: Id,
}

/// A slice with one result for each destination, in the list's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DestinationResults(Vec<DestinationResult>);

/// An open or a put that reached no destination. `?` turns it into an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListError {
    /// The reason that all destinations share, or else 2136 `MULTIPLE_REASONS`.
    pub error: Error,
    /// Empty if the call failed before any destination was tried.
    pub destinations: DestinationResults,
}

impl Connection {
    /// Opens several queues, each `QUEUE` or `QUEUE@QMGR`, as a [`DistributionList`].
    pub fn open_list(&self, destinations: impl IntoIterator<Item = impl Display>) -> OpenList<'_> {
        OpenList {
            session: &self.session,
            open: list_to_wire(destinations),
            marks: Marks::default(),
        }
    }

    /// Opens a [`DistributionList`], puts one message and closes it, all in one request.
    pub fn put_list(
        &self,
        destinations: impl IntoIterator<Item = impl Display>,
        message: Message,
    ) -> Put<'_, ListError> {
        let to = list_to_wire(destinations).map(|open| To::Once(Box::new(open)));
        Put::new(&self.session, to, message)
    }
}

impl DistributionList {
    /// Puts a copy to each destination.
    pub fn put(&self, message: Message) -> Put<'_, ListError> {
        Put::new(
            &self.handle.session,
            Ok(To::Handle(self.handle.id)),
            message,
        )
    }

    /// How the open went for each destination.
    pub fn destinations(&self) -> &DestinationResults {
        &self.destinations
    }

    /// 2136 `MULTIPLE_REASONS`, if some destinations did not open.
    pub fn warning(&self) -> Option<&Error> {
        self.warning.as_ref()
    }

    /// The longest message that every destination could take unsplit, when the list was opened.
    pub fn max_message_length(&self) -> usize {
        self.max_message_length
    }

    /// Closes it, as dropping it does. It gives a warning if a group or a segmented message was left
    /// unfinished.
    pub async fn close(self) -> Result<Option<Error>> {
        self.handle.close().await
    }
}

impl OpenList<'_> {
    /// For the cluster queues among them. By default each one's DEFBIND decides.
    pub fn bind(mut self, bind: crate::Bind) -> Self {
        if let Ok(open) = &mut self.open {
            open.set_bind(bind.to_wire());
        }
        self
    }

    /// Lets puts pass or set context. It may be called more than once.
    pub fn allow_context(mut self, access: ContextAccess) -> Self {
        if let Ok(open) = &mut self.open {
            open.push_allow_context(access.to_wire());
        }
        self
    }

    /// Whether to fail with 2161 `Q_MGR_QUIESCING` while the queue manager is ending. By default
    /// it does not.
    pub fn fail_if_quiescing(mut self, fail: bool) -> Self {
        self.marks.fail_if_quiescing = fail;
        self
    }
}

impl<'a> IntoFuture for OpenList<'a> {
    type Output = Result<DistributionList, ListError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let opened = Handle::open(self.session, self.open?, self.marks).await?;
            Ok(DistributionList {
                handle: opened.handle,
                warning: opened.warning,
                destinations: opened.destinations,
                max_message_length: opened.details.max_message_length as usize,
            })
        })
    }
}

impl DestinationResults {
    /// How many local queues succeeded.
    pub fn known(&self) -> usize {
        self.iter()
            .filter(|result| result.error.is_none() && !result.remote)
            .count()
    }

    /// How many remote queues succeeded, as far as their transmission queues.
    pub fn unknown(&self) -> usize {
        self.iter()
            .filter(|result| result.error.is_none() && result.remote)
            .count()
    }

    /// How many failed.
    pub fn invalid(&self) -> usize {
        self.iter().filter(|result| result.error.is_some()).count()
    }

    pub(crate) fn from_wire(wire: Vec<v1::DestinationResult>) -> Result<Self> {
        let mut results = Vec::with_capacity(wire.len());
        for result in wire {
            results.push(DestinationResult {
                error: result.error.map(Error::from_wire),
                remote: result.remote,
                msg_id: Id::from_slice(&result.msg_id)?,
                correl_id: Id::from_slice(&result.correl_id)?,
                group_id: Id::from_slice(&result.group_id)?,
            });
        }
        Ok(Self(results))
    }
}

impl Deref for DestinationResults {
    type Target = [DestinationResult];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl ListError {
    pub(crate) fn new(error: Error, destinations: DestinationResults) -> Self {
        Self {
            error,
            destinations,
        }
    }
}

impl From<Error> for ListError {
    fn from(error: Error) -> Self {
        Self::new(error, DestinationResults::default())
    }
}

impl From<ListError> for Error {
    fn from(failure: ListError) -> Self {
        failure.error
    }
}

impl Display for ListError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for ListError {}

/// The queue manager checks the names, so that a bad one fails only its own destination.
fn list_to_wire(destinations: impl IntoIterator<Item = impl Display>) -> Result<v1::Open> {
    let to_wire = |name: String| {
        let (queue, queue_manager) = name.split_once('@').unwrap_or((&name, ""));
        v1::Destination {
            queue: queue.to_owned(),
            queue_manager: queue_manager.to_owned(),
        }
    };
    let names = destinations.into_iter().map(|name| name.to_string());
    let distribution_list: Vec<_> = names.map(to_wire).collect();
    if distribution_list.is_empty() {
        return Err(
            Error::new(Reason::OPTIONS_ERROR, "the distribution list is empty")
                .with_remedy("Name at least one queue."),
        );
    }
    Ok(v1::Open {
        distribution_list,
        output: true,
        ..Default::default()
    })
}
