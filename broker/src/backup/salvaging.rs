//! Checking a stopped queue manager's store, and replacing a damaged one with what can be read of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use ferrymq_commit_stream::{QueueId, Record, RecordKey};
use ferrymq_engine::{Engine, Now, Options};
use ferrymq_proto::{
    DataRoot, Error, QueueManagerName, Reason, Timestamp,
    link::{Incarnation, KeyId, Partner},
    v1::{self, ObjectType},
};
use ferrymq_store::{Counts, Salvage};

use super::STORE_DIRECTORY;
use crate::directory::{self, Draft, Lock, failed};

const DAMAGED_PREFIX: &str = "damaged-";

/// A stopped queue manager, which cannot start while this lasts.
pub struct Examination {
    root: DataRoot,
    name: QueueManagerName,
    lock: Lock,
}

pub struct Whole {
    pub messages: u64,
    pub records: usize,
}

pub struct Salvaged {
    /// By name.
    pub queues: BTreeMap<String, Counts>,
    /// There may be losses that are not counted, and messages that had been got may be back.
    pub has_gaps: bool,
    /// Its own definition was lost, so the defaults of a new queue manager were filled in.
    pub took_defaults: bool,
    /// Where the damaged store is kept.
    pub original: PathBuf,
}

impl Examination {
    pub fn begin(root: &DataRoot, name: &QueueManagerName) -> Result<Self, Error> {
        let lock = directory::lock(root, name).map_err(|error| match error.reason() {
            Reason::Q_MGR_RUNNING => error.with_remedy(format!(
                "End it first with `ferry stop {name}`. `ferry backup` verifies one that is running."
            )),
            _ => error,
        })?;
        Ok(Self {
            root: root.clone(),
            name: name.clone(),
            lock,
        })
    }

    /// Reads every message and record, and changes nothing.
    pub fn check(&self) -> Result<Whole, Error> {
        check(&self.root.queue_manager_dir(&self.name))
    }

    /// Builds the queue manager under another name, and puts it in place only once it checks out.
    pub fn salvage(&self) -> Result<Salvaged, Error> {
        let (old, draft) = (
            self.root.queue_manager_dir(&self.name),
            Draft::new(&self.root)?,
        );
        let Salvage {
            mut records,
            queues,
            has_gaps,
            incarnation,
        } = ferrymq_store::salvage(&old, draft.path())?;
        let took_defaults = self.mend(&mut records, &queues, incarnation)?;
        let named = |record: &Record| match record {
            Record::Object { object, queue } => {
                Some((object.name.clone(), *queues.get(queue.as_ref()?)?))
            }
            _ => None,
        };
        let queues = records.iter().filter_map(named).collect();
        let now = Timestamp::now();
        ferrymq_store::mark_restored(draft.path(), records, now, has_gaps)?;
        check(draft.path())?;

        let kept = format!("{DAMAGED_PREFIX}{}", now.as_micros());
        link_tree(&old.join(STORE_DIRECTORY), &draft.path().join(&kept))?;
        for entry in fs::read_dir(&old).map_err(failed("read", &old))? {
            let name = entry.map_err(failed("read", &old))?.file_name();
            let home = match name == ferrymq_store::WITNESS {
                true => draft.path().join(&kept).join(&name),
                false => draft.path().join(&name),
            };
            if !home.exists() {
                link_tree(&old.join(&name), &home)?;
            }
        }
        draft.replace(&self.root, &self.name, &self.lock)?;
        Ok(Salvaged {
            queues,
            has_gaps,
            took_defaults,
            original: old.join(kept),
        })
    }

    /// Supplies what a start cannot do without. Returns whether that took the defaults.
    fn mend(
        &self,
        records: &mut Vec<Record>,
        held: &BTreeMap<QueueId, Counts>,
        incarnation: Option<Incarnation>,
    ) -> Result<bool, Error> {
        let keys: BTreeSet<_> = records.iter().map(Record::key).collect();
        let defined: BTreeSet<_> = records.iter().filter_map(queue_of).collect();
        let is_own = |key: &RecordKey| matches!(key, RecordKey::Object(ObjectType::Qmgr, _));
        let takes_defaults = !keys.iter().any(is_own);
        let orphans: BTreeMap<_, _> = held
            .keys()
            .filter(|id| !defined.contains(id))
            .map(|id| (format!("SALVAGED.{}", id.0), *id))
            .collect();
        let homes = Vec::from_iter(orphans.keys().map(|name| v1::DefineObjectRequest {
            r#type: ObjectType::Qlocal.into(),
            name: name.clone(),
            ..Default::default()
        }));
        let identity = Partner {
            name: self.name.clone(),
            incarnation: incarnation.unwrap_or_else(|| Incarnation(rand::random())),
        };
        let mut last_id = defined
            .iter()
            .chain(held.keys())
            .map(|id| id.0)
            .max()
            .unwrap_or(0);
        for mut record in ferrymq_engine::initial_records(identity, &homes, Timestamp::now())? {
            let mut is_needed = takes_defaults || record.key() == RecordKey::Identity;
            if let Record::Object { object, queue } = &mut record {
                let orphan = orphans.get(&object.name).copied();
                // DEFINE takes its defaults from these.
                is_needed |= orphan.is_some() || object.name.starts_with("SYSTEM.DEF");
                last_id += 1;
                *queue = queue.map(|_| orphan.unwrap_or(QueueId(last_id)));
            }
            records.extend((is_needed && !keys.contains(&record.key())).then_some(record));
        }
        records.retain(|record| match record {
            Record::Claim { claim, .. } => defined.contains(&claim.queue),
            _ => true,
        });
        Ok(takes_defaults)
    }
}

fn check(directory: &Path) -> Result<Whole, Error> {
    let recovered = ferrymq_store::check(directory)?;
    let whole = Whole {
        messages: recovered
            .pages
            .iter()
            .map(|page| page.published.len() as u64)
            .sum(),
        records: recovered.records.len(),
    };
    // It is never run, and what it would write is dropped.
    let options = Options {
        seed: 0,
        services: false,
        key: KeyId::default(),
    };
    Engine::new(
        recovered,
        options,
        Now {
            wall: Timestamp::now(),
            ..Now::default()
        },
    )?;
    Ok(whole)
}

fn queue_of(record: &Record) -> Option<QueueId> {
    match record {
        Record::Object { queue, .. } => *queue,
        _ => None,
    }
}

fn link_tree(from: &Path, to: &Path) -> Result<(), Error> {
    if from.is_symlink() || !from.is_dir() {
        return fs::hard_link(from, to).map_err(failed("link", from));
    }
    directory::create_directories(to)?;
    for entry in fs::read_dir(from).map_err(failed("read", from))? {
        let name = entry.map_err(failed("read", from))?.file_name();
        link_tree(&from.join(&name), &to.join(&name))?;
    }
    directory::sync_directory(to)
}
