//! The users that the queue manager keeps.

use std::collections::BTreeMap;

use ferrymq_commit_stream::{Record, RecordKey, User};
use ferrymq_objects::excerpt;
use ferrymq_proto::{Error, Reason, v1};

use crate::Edit;

/// Its members, and a user of this name, are administrators.
pub const PRIVILEGED_GROUP: &str = "mqm";

const MAX_NAME_CHARS: usize = 64;
const MAX_GROUPS: usize = 256;

#[derive(Default)]
pub struct Users(BTreeMap<String, User>);

/// Of a user or a group.
pub fn check_name(name: &str) -> Result<(), Error> {
    let is_allowed = |next: char| !next.is_control() && !matches!(next, ':' | ',' | '*');
    if (1..=MAX_NAME_CHARS).contains(&name.chars().count())
        && name.chars().all(is_allowed)
        && name.trim() == name
    {
        return Ok(());
    }
    Err(Error::new(
        Reason::ATTR_VALUE_ERROR,
        format!("{:?} is not a user's or a group's name", excerpt(name)),
    )
    .with_remedy(format!(
        "Use up to {MAX_NAME_CHARS} characters, without a colon, a comma or a *."
    )))
}

impl Users {
    pub fn restore(&mut self, user: User) {
        self.0.insert(user.name.clone(), user);
    }

    /// `password_hash` takes the place of the request's password.
    pub fn set(
        &mut self,
        request: &v1::SetUserRequest,
        password_hash: Option<String>,
    ) -> Result<Edit, Error> {
        let name = &request.name;
        check_name(name)?;
        let mut user = match (self.0.get(name), request.create) {
            (Some(user), false) => user.clone(),
            (None, true) => User {
                name: name.clone(),
                ..User::default()
            },
            (None, false) => return Err(unknown(name)),
            (Some(_), true) => {
                return Err(Error::new(
                    Reason::OBJECT_ALREADY_EXISTS,
                    format!("user {name:?} exists"),
                )
                .with_remedy("Change it with `ferry user password` or `ferry user groups`."));
            }
        };
        if let Some(v1::TextList { items }) = &request.groups {
            items.iter().try_for_each(|group| check_name(group))?;
            if items.len() > MAX_GROUPS {
                return Err(Error::new(
                    Reason::ATTR_VALUE_ERROR,
                    format!("a user can be in at most {MAX_GROUPS} groups"),
                ));
            }
            user.groups.clone_from(items);
            user.groups.sort();
            user.groups.dedup();
        }
        user.password_hash = password_hash.unwrap_or(user.password_hash);
        self.restore(user.clone());
        Ok(Edit::Set(Record::User(user)))
    }

    pub fn delete(&mut self, name: &str) -> Result<Edit, Error> {
        let user = self.0.remove(name).ok_or_else(|| unknown(name))?;
        Ok(Edit::Delete(RecordKey::User(user.name)))
    }

    pub fn list(&self) -> Vec<v1::User> {
        let describe = |user: &User| v1::User {
            name: user.name.clone(),
            groups: user.groups.clone(),
            has_password: !user.password_hash.is_empty(),
        };
        self.0.values().map(describe).collect()
    }

    pub fn password_hash(&self, name: &str) -> Option<&str> {
        Some(self.0.get(name)?.password_hash.as_str()).filter(|hash| !hash.is_empty())
    }

    /// None for a name that is not kept here, such as an MCAUSER.
    pub fn groups_of(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], |user| &user.groups)
    }

    pub fn is_privileged(&self, name: &str) -> bool {
        name == PRIVILEGED_GROUP
            || self
                .groups_of(name)
                .iter()
                .any(|group| group == PRIVILEGED_GROUP)
    }
}

fn unknown(name: &str) -> Error {
    Error::new(
        Reason::UNKNOWN_OBJECT_NAME,
        format!("there is no user {:?}", excerpt(name)),
    )
    .with_remedy("Check the name with `ferry user list`; case matters.")
}
