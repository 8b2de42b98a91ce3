//! Whose rights apply.

use std::{fmt, sync::Arc};

/// How a name was come by, which bounds what it can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The data root's owner, its administrator's certificate, or a certified partner with no MCAUSER.
    Owner,
    /// By a password, MCAUSER or a mapping. Only such a name can be privileged.
    User,
    /// Only a certificate or a message says so.
    Named,
    /// The MCAUSER of a channel with ALLOWANON(YES).
    Anonymous,
    /// A queue manager that is trusted by its key.
    Site,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal {
    standing: Standing,
    /// The standing's tag, a colon and the name. Messages store this, so the tags never change.
    tagged: Arc<str>,
}

impl Standing {
    fn tag(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::User => "user",
            Self::Named => "named",
            Self::Anonymous => "anonymous",
            Self::Site => "qmgr",
        }
    }
}

impl Principal {
    pub fn new(standing: Standing, name: &str) -> Self {
        let tagged = format!("{}:{name}", standing.tag()).into();
        Self { standing, tagged }
    }

    /// Reads [`Self::authority`]. Text of another form stands for a name that has no rights.
    pub fn from_authority(authority: &Arc<str>) -> Self {
        let tag = authority.split_once(':').map(|(tag, _)| tag);
        let standings = [
            Standing::User,
            Standing::Named,
            Standing::Anonymous,
            Standing::Site,
        ];
        match standings
            .into_iter()
            .find(|standing| Some(standing.tag()) == tag)
        {
            Some(standing) => Self {
                standing,
                tagged: authority.clone(),
            },
            None => Self::new(Standing::Named, ""),
        }
    }

    /// What a message that it sent carries.
    pub fn authority(&self) -> Option<Arc<str>> {
        (self.standing != Standing::Owner).then(|| self.tagged.clone())
    }

    pub fn standing(&self) -> Standing {
        self.standing
    }

    pub fn name(&self) -> &str {
        &self.tagged[self.standing.tag().len() + 1..]
    }

    /// Its PRINCIPAL in authority records. No user's name has a colon, so none shares a site's.
    pub fn entity(&self) -> &str {
        match self.standing {
            Standing::Site => &self.tagged,
            _ => self.name(),
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.standing {
            Standing::Site => write!(f, "partner {}", self.name()),
            Standing::Anonymous => write!(f, "anonymous user {:?}", self.name()),
            _ => write!(f, "user {:?}", self.name()),
        }
    }
}
