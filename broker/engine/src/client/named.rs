//! Named clients. The number of each one's last operation is stored with that operation, so after a
//! lost connection the client learns exactly what took effect.

use std::collections::BTreeMap;

use ferrymq_commit_stream::{ClientKey, Operation, Record, RecordKey, StreamPosition};
use ferrymq_proto::{Error, Reason};

use crate::{SessionId, journal::Journal};

const MAX_NAME_BYTES: usize = 128;
const MAX_NAMES: usize = 100_000;

#[derive(Default)]
pub struct NamedClients {
    operations: BTreeMap<ClientKey, Operation>,
    holders: BTreeMap<ClientKey, SessionId>,
    /// A connection whose name was just taken over. It must end before anything else happens.
    pub replaced: Option<SessionId>,
}

/// A connection's hold on its name.
pub struct Name {
    key: ClientKey,
    instance: u64,
    pub last_operation: Operation,
    stored_operation: Operation,
}

impl Name {
    pub fn performed(&mut self, number: u64) {
        self.last_operation = Operation {
            number,
            instance: self.instance,
        };
    }
}

impl NamedClients {
    pub fn restore(&mut self, client: ClientKey, operation: Operation) {
        self.operations.insert(client, operation);
    }

    pub fn holder(&self, key: &ClientKey) -> Option<SessionId> {
        self.holders.get(key).copied()
    }

    pub fn claim(
        &mut self,
        key: ClientKey,
        instance: u64,
        session: SessionId,
    ) -> Result<Name, Error> {
        if key.name.len() > MAX_NAME_BYTES {
            let cause = format!("a client's name holds at most {MAX_NAME_BYTES} bytes");
            return Err(Error::new(Reason::OPTIONS_ERROR, cause).with_remedy("Shorten it."));
        }
        let known = self.operations.get(&key).copied();
        if known.is_none() && self.operations.len() >= MAX_NAMES {
            return Err(Error::new(
                Reason::RESOURCE_PROBLEM,
                format!("the queue manager remembers {MAX_NAMES} client names"),
            )
            .with_remedy("Use a name again, or have clients that are done forget theirs."));
        }
        self.replaced = self.holders.insert(key.clone(), session);
        let last_operation = known.unwrap_or_default();
        Ok(Name {
            key,
            instance,
            last_operation,
            stored_operation: last_operation,
        })
    }

    /// Once for a group of requests, and before their commit closes.
    pub fn store(&mut self, name: &mut Name, journal: &mut Journal) {
        let operation = name.last_operation;
        if std::mem::replace(&mut name.stored_operation, operation) != operation {
            self.operations.insert(name.key.clone(), operation);
            journal.set(Record::ClientOperation {
                client: name.key.clone(),
                operation,
            });
        }
    }

    pub fn forget(&mut self, name: &mut Name, journal: &mut Journal) -> StreamPosition {
        (name.last_operation, name.stored_operation) = Default::default();
        self.operations.remove(&name.key);
        journal.delete(RecordKey::ClientOperation(name.key.clone()))
    }

    pub fn release(&mut self, name: &Name, session: SessionId) {
        if self.holders.get(&name.key) == Some(&session) {
            self.holders.remove(&name.key);
        }
    }
}
