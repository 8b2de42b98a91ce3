//! One queue, or a distribution list whose messages must reach every destination or none.

use ferrymq_client::{
    Bind, Connection, Destination, DestinationResults, DistributionList, Error, ListError, Message,
    Open, OpenList, Put, PutReceipt, Queue, Reason,
};

pub enum Destinations<'a> {
    One(Queue),
    List(DistributionList, &'a [Destination]),
}

pub enum Receipt<'a> {
    One(PutReceipt),
    List(PutReceipt<ListError>, &'a [Destination]),
}

impl<'a> Destinations<'a> {
    pub async fn open(
        connection: &Connection,
        names: &'a [Destination],
        bind: Option<Bind>,
    ) -> Result<Self, Error> {
        if let [name] = names {
            let open = connection.open(name).for_output();
            return bind.into_iter().fold(open, Open::bind).await.map(Self::One);
        }
        let opened = bind
            .into_iter()
            .fold(connection.open_list(names), OpenList::bind)
            .await;
        let list = opened.map_err(|failure| explain(names, failure))?;
        check(names, list.destinations())?;
        Ok(Self::List(list, names))
    }

    /// The queue manager would commit a put that reached only some of a list. So its receipt must
    /// be read before any commit is sent.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(..))
    }

    /// The longest message that needs no splitting.
    pub fn max_message_length(&self) -> usize {
        match self {
            Self::One(queue) => queue.max_message_length(),
            Self::List(list, _) => list.max_message_length(),
        }
    }

    /// The handle numbers groups and segments by the message's flags.
    pub async fn send(&self, message: Message, syncpoint: bool) -> Result<Receipt<'a>, Error> {
        Ok(match self {
            Self::One(queue) => Receipt::One(send(queue.put(message), syncpoint).await?),
            Self::List(list, names) => {
                Receipt::List(send(list.put(message), syncpoint).await?, names)
            }
        })
    }
}

impl Receipt<'_> {
    pub async fn outcome(self) -> Result<(), Error> {
        match self {
            Self::One(receipt) => receipt.await.map(drop),
            Self::List(receipt, names) => {
                let accepted = receipt.await.map_err(|failure| explain(names, failure))?;
                check(names, &accepted.destinations)
            }
        }
    }
}

async fn send<E: From<ListError>>(
    put: Put<'_, E>,
    syncpoint: bool,
) -> Result<PutReceipt<E>, Error> {
    let put = if syncpoint { put.syncpoint() } else { put };
    put.logical_order().pipelined().await
}

fn explain(names: &[Destination], failure: ListError) -> Error {
    check(names, &failure.destinations)
        .err()
        .unwrap_or(failure.error)
}

fn check(names: &[Destination], results: &DestinationResults) -> Result<(), Error> {
    let errors = results.iter().map(|result| result.error.as_ref());
    let failed = names
        .iter()
        .zip(errors)
        .filter_map(|(name, error)| Some((name, error?)));
    let failed: Vec<_> = failed.collect();
    let Some((_, first)) = failed.first() else {
        return Ok(());
    };
    let (reason, remedy) = match failed.iter().all(|(_, it)| it.reason() == first.reason()) {
        true => (first.reason(), first.remedy()),
        false => (
            Reason::MULTIPLE_REASONS,
            "Put each of them right, or leave it out.",
        ),
    };
    let each = failed
        .iter()
        .map(|(name, it)| format!("{name}: {}: {}", it.reason(), it.cause()));
    let cause = format!(
        "{} of {} destinations failed, so none has the message ({})",
        failed.len(),
        names.len(),
        each.collect::<Vec<_>>().join("; "),
    );
    Err(Error::new(reason, cause).with_remedy(remedy.to_owned()))
}
