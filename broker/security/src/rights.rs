//! Sets of authorities.

use std::ops::BitOr;

use ferrymq_objects::{excerpt, suggestion};
use ferrymq_proto::{Error, Reason, v1::ObjectType};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights(u32);

macro_rules! rights {
    ($($name:ident $bit:literal)*) => {
        impl Rights {
            $(pub const $name: Self = Self(1 << $bit);)*
        }
        const SINGLE: &[(&str, Rights)] = &[$((stringify!($name), Rights::$name)),*];
    };
}

rights! {
    ALTUSR 0 BROWSE 1 CHG 2 CLR 3 CONNECT 4 CRT 5 CTRL 6 CTRLX 7 DLT 8 DSP 9 GET 10 INQ 11 PASSALL 12
    PASSID 13 PUB 14 PUT 15 RESUME 16 SET 17 SETALL 18 SETID 19 SUB 20 SYSTEM 21
}

const GROUPS: &[(&str, Rights)] = &[
    ("ALL", Rights::ALL),
    ("ALLADM", Rights::ALLADM),
    (
        "ALLMQI",
        Rights::ALL.without(Rights::ALLADM).without(Rights::SYSTEM),
    ),
    ("NONE", Rights::NONE),
];

impl Rights {
    pub const NONE: Self = Self(0);
    /// All but CRT, which is a right on a type and not on an object.
    pub const ALL: Self = Self((1 << SINGLE.len()) - 1).without(Self::CRT);
    const ALLADM: Self = Self::of(&[
        Self::CHG,
        Self::CLR,
        Self::CTRL,
        Self::CTRLX,
        Self::DLT,
        Self::DSP,
    ]);
    const CONTEXT: Self = Self::of(&[Self::PASSALL, Self::PASSID, Self::SETALL, Self::SETID]);

    pub fn parse(keywords: &[String]) -> Result<Self, Error> {
        let known = || SINGLE.iter().chain(GROUPS);
        keywords.iter().try_fold(Self::NONE, |all, keyword| {
            let found = known().find(|(name, _)| name.eq_ignore_ascii_case(keyword));
            found.map(|(_, rights)| all | *rights).ok_or_else(|| {
                let names = Vec::from_iter(known().map(|(name, _)| *name));
                let remedy =
                    suggestion(keyword, &names).unwrap_or(format!("Use {}.", names.join(", ")));
                Error::new(
                    Reason::ATTR_VALUE_ERROR,
                    format!("there is no authority {}", excerpt(keyword)),
                )
                .with_remedy(remedy)
            })
        })
    }

    /// Those that mean something for a type of object.
    pub fn for_type(object_type: ObjectType) -> Self {
        let own = match object_type {
            ObjectType::Queue => Self::of(&[
                Self::BROWSE,
                Self::CLR,
                Self::GET,
                Self::INQ,
                Self::PUT,
                Self::SET,
                Self::CONTEXT,
            ]),
            ObjectType::Qmgr => Self::of(&[
                Self::ALTUSR,
                Self::CONNECT,
                Self::CTRL,
                Self::INQ,
                Self::SET,
                Self::SETALL,
                Self::SETID,
                Self::SYSTEM,
            ]),
            ObjectType::Rqmname => Self::PUT | Self::CONTEXT,
            ObjectType::Topic => Self::of(&[
                Self::CLR,
                Self::CTRL,
                Self::PUB,
                Self::RESUME,
                Self::SUB,
                Self::CONTEXT,
            ]),
            ObjectType::Channel => Self::CTRL | Self::CTRLX,
            ObjectType::Listener | ObjectType::Service => Self::CTRL,
            ObjectType::Process => Self::INQ | Self::SET,
            ObjectType::Namelist | ObjectType::Authinfo => Self::INQ,
            _ => Self::NONE,
        };
        Self::of(&[own, Self::CHG, Self::CRT, Self::DLT, Self::DSP])
    }

    pub fn keywords(self) -> Vec<String> {
        let held = SINGLE.iter().filter(|(_, right)| self.contains(*right));
        held.map(|(name, _)| (*name).to_owned()).collect()
    }

    /// With the narrower context rights that wider ones include.
    pub fn widened(self) -> Self {
        if self.contains(Self::SETALL) {
            self | Self::CONTEXT
        } else if self.within(Self::CONTEXT) != Self::NONE {
            self | Self::PASSID
        } else {
            self
        }
    }

    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub const fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    const fn of(sets: &[Self]) -> Self {
        match sets {
            [] => Self::NONE,
            [first, rest @ ..] => Self(first.0 | Self::of(rest).0),
        }
    }
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
