//! Authority records, and the rights that they add up to.

use std::collections::BTreeMap;

use ferrymq_commit_stream::Record;
use ferrymq_objects::{excerpt, namespace, type_keyword};
use ferrymq_proto::{
    Error, QueueManagerName, QueueName, Reason,
    v1::{AuthorityRecord, ObjectType},
};

use crate::{Edit, Rights, check_name, profile::Profile, quoted};

/// The queue manager's profile.
pub const OWN_PROFILE: &str = "self";
/// It holds CRT for a whole type.
pub const CLASS_PROFILE: &str = "@class";

#[derive(Default)]
pub struct Authorities {
    /// By whether the holder is a group, then by its name.
    holders: [BTreeMap<String, Grants>; 2],
}

/// By type, then by profile.
type Grants = BTreeMap<ObjectType, BTreeMap<String, (Profile, Rights)>>;

/// Returns the record in its stored form.
pub fn check_authority(given: &AuthorityRecord) -> Result<AuthorityRecord, Error> {
    let object_type = namespace(given.r#type());
    if matches!(object_type, ObjectType::Unspecified | ObjectType::Sub) {
        return Err(Error::new(
            Reason::OBJECT_TYPE_ERROR,
            "the record names no type that has authorities",
        )
        .with_remedy("Give one such as QUEUE or QMGR."));
    }
    match given.entity.strip_prefix("qmgr:").filter(|_| !given.group) {
        Some(partner) => partner.parse::<QueueManagerName>().map(drop)?,
        None => check_name(&given.entity)?,
    }
    let profile = match given.profile.as_str() {
        class if class.eq_ignore_ascii_case(CLASS_PROFILE) => CLASS_PROFILE,
        _ if object_type == ObjectType::Qmgr => OWN_PROFILE,
        other
            if other.replace(['*', '?'], "A").parse::<QueueName>().is_ok()
                && other.matches("**").count() <= 1 =>
        {
            other
        }
        other => {
            return Err(Error::new(
                Reason::ATTR_VALUE_ERROR,
                format!("{:?} is not a profile", excerpt(other)),
            )
            .with_remedy("Give an object's name, in which ? and * may stand, and ** once."));
        }
    };
    Rights::parse(&given.rights)?;
    Ok(AuthorityRecord {
        profile: profile.to_owned(),
        r#type: object_type.into(),
        ..given.clone()
    })
}

/// The command that adds the record's rights.
pub fn authority_command(record: &AuthorityRecord) -> String {
    let holder = if record.group { "GROUP" } else { "PRINCIPAL" };
    let rights = Some(record.rights.join(",")).filter(|rights| !rights.is_empty());
    format!(
        "SET AUTHREC PROFILE({}) OBJTYPE({}) {holder}({}) AUTHADD({})",
        quoted(&record.profile),
        type_keyword(record.r#type()),
        quoted(&record.entity),
        rights.as_deref().unwrap_or("NONE")
    )
}

impl Authorities {
    pub fn restore(&mut self, record: &AuthorityRecord) -> Result<(), Error> {
        *self.entry(record) = Rights::parse(&record.rights)?;
        Ok(())
    }

    /// A record with no rights stays, and hides wider profiles from its holder.
    pub fn set(&mut self, added: &AuthorityRecord, removed: &[String]) -> Result<Vec<Edit>, Error> {
        let mut record = check_authority(added)?;
        let (added, removed) = (Rights::parse(&record.rights)?, Rights::parse(removed)?);
        let meaningful = Rights::for_type(record.r#type());
        let mut edits = Vec::new();
        if record.profile != CLASS_PROFILE {
            edits.push(self.change(
                &record,
                added.within(meaningful).without(Rights::CRT),
                removed,
            ));
        }
        if record.profile == CLASS_PROFILE || (added | removed).contains(Rights::CRT) {
            record.profile = CLASS_PROFILE.to_owned();
            edits.push(self.change(&record, added.within(Rights::CRT), removed));
        }
        Ok(edits)
    }

    pub fn delete(&mut self, record: &AuthorityRecord) -> Result<Edit, Error> {
        let record = check_authority(record)?;
        let holders = &mut self.holders[usize::from(record.group)];
        let profiles = holders
            .get_mut(&record.entity)
            .and_then(|grants| grants.get_mut(&record.r#type()));
        if profiles
            .and_then(|profiles| profiles.remove(&record.profile))
            .is_none()
        {
            let cause = format!(
                "{:?} has no authority record for {}",
                record.entity, record.profile
            );
            return Err(Error::new(Reason::UNKNOWN_OBJECT_NAME, cause)
                .with_remedy("List them with DISPLAY AUTHREC."));
        }
        Ok(Edit::Delete(Record::Authority(record).key()))
    }

    /// Deletes the records of exactly this object, so that a later namesake does not inherit them.
    pub fn forget(&mut self, object_type: ObjectType, name: &str) -> Vec<Edit> {
        let (object_type, mut edits) = (namespace(object_type), Vec::new());
        for (group, holders) in [false, true].into_iter().zip(&mut self.holders) {
            for (entity, grants) in holders {
                if grants
                    .get_mut(&object_type)
                    .and_then(|profiles| profiles.remove(name))
                    .is_some()
                {
                    let record = record_of(name, object_type, (entity, group), Rights::NONE);
                    edits.push(Edit::Delete(Record::Authority(record).key()));
                }
            }
        }
        edits
    }

    pub fn list(&self) -> Vec<AuthorityRecord> {
        let mut records = Vec::new();
        for (group, holders) in [false, true].into_iter().zip(&self.holders) {
            for (entity, grants) in holders {
                for (object_type, profiles) in grants {
                    let each = profiles.iter();
                    records.extend(each.map(|(profile, (_, rights))| {
                        record_of(profile, *object_type, (entity, group), *rights)
                    }));
                }
            }
        }
        records
    }

    /// One holder's, from its most specific profile for the object.
    pub fn rights(&self, entity: &str, group: bool, object_type: ObjectType, name: &str) -> Rights {
        let grants = self.holders[usize::from(group)].get(entity);
        let Some(profiles) = grants.and_then(|grants| grants.get(&namespace(object_type))) else {
            return Rights::NONE;
        };
        let name = if object_type == ObjectType::Qmgr {
            OWN_PROFILE
        } else {
            name
        };
        let matching = profiles
            .values()
            .filter(|(profile, _)| profile.matches(name));
        let best = profiles
            .get(name)
            .or_else(|| matching.max_by_key(|(profile, _)| &profile.precision));
        let held = best.into_iter().chain(profiles.get(CLASS_PROFILE));
        held.fold(Rights::NONE, |all, (_, rights)| all | *rights)
    }

    fn change(&mut self, record: &AuthorityRecord, added: Rights, removed: Rights) -> Edit {
        let rights = self.entry(record);
        *rights = rights.without(removed) | added;
        Edit::Set(Record::Authority(AuthorityRecord {
            rights: rights.keywords(),
            ..record.clone()
        }))
    }

    fn entry(&mut self, record: &AuthorityRecord) -> &mut Rights {
        let grants = self.holders[usize::from(record.group)]
            .entry(record.entity.clone())
            .or_default();
        let profile = grants
            .entry(record.r#type())
            .or_default()
            .entry(record.profile.clone());
        &mut profile
            .or_insert_with(|| (Profile::new(&record.profile), Rights::NONE))
            .1
    }
}

fn record_of(
    profile: &str,
    object_type: ObjectType,
    (entity, group): (&str, bool),
    rights: Rights,
) -> AuthorityRecord {
    AuthorityRecord {
        profile: profile.to_owned(),
        r#type: object_type.into(),
        entity: entity.to_owned(),
        group,
        rights: rights.keywords(),
    }
}
