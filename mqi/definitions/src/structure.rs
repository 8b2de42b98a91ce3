//! What every structure can do, and the macro that declares one.

use crate::{Field, Order};

pub trait Structure: Field + Default + Clone {
    const NAME: &str;
    /// Empty if it has none.
    const ID: &str;
    /// Each version, with its length. Empty if it has no versions.
    const VERSIONS: &[(i32, usize)];

    fn members() -> Vec<Member>;

    fn length_of(version: i32) -> Option<usize> {
        Self::VERSIONS
            .iter()
            .find(|(known, _)| *known == version)
            .map(|(_, length)| *length)
    }

    /// The fields that `bytes` is too short for keep their initial values.
    fn decode(bytes: &[u8], order: Order) -> Self {
        if bytes.len() >= size_of::<Self>() {
            return Self::get(bytes, order);
        }
        let mut whole = Self::default().encode(order);
        whole[..bytes.len()].copy_from_slice(bytes);
        Self::get(&whole, order)
    }

    fn encode(&self, order: Order) -> Vec<u8> {
        let mut bytes = vec![0; size_of::<Self>()];
        self.set(&mut bytes, order);
        bytes
    }
}

pub struct Member {
    pub name: &'static str,
    pub offset: usize,
    pub declaration: String,
    pub initializer: String,
}

/// A structure, for code that goes through them all.
pub struct Layout {
    pub name: &'static str,
    pub id: &'static str,
    pub versions: &'static [(i32, usize)],
    pub size: usize,
    pub members: Vec<Member>,
}

impl Layout {
    pub fn of<S: Structure>() -> Self {
        Self {
            name: S::NAME,
            id: S::ID,
            versions: S::VERSIONS,
            size: size_of::<S>(),
            members: S::members(),
        }
    }
}

/// The first of its arguments.
macro_rules! either {
    (type $first:ty $(, $rest:ty)*) => {
        $first
    };
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

/// A field is an MQLONG and starts as zero, unless it says otherwise. `as` gives a pointer's C type.
macro_rules! structures {
    ($list:ident: $($name:ident $id:literal [$($version:literal: $length:literal),*] {
        $($field:ident $(: $type:ty)? $(as $c_type:literal)? $(= $initial:expr)?),*
    })*) => {
        pub fn $list() -> Vec<Layout> {
            vec![$(Layout::of::<$name>()),*]
        }

        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            #[repr(C)]
            pub struct $name {
                $(pub $field: either!(type $($type,)? i32),)*
            }

            impl Default for $name {
                fn default() -> Self {
                    Self { $($field: either!($($initial,)? Field::zero()),)* }
                }
            }

            impl Field for $name {
                fn zero() -> Self {
                    Self::default()
                }

                fn get(bytes: &[u8], order: Order) -> Self {
                    Self { $($field: Field::get(&bytes[offset_of!(Self, $field)..], order),)* }
                }

                fn set(&self, bytes: &mut [u8], order: Order) {
                    $(self.$field.set(&mut bytes[offset_of!(Self, $field)..], order);)*
                }

                fn declaration() -> (&'static str, String) {
                    (Self::NAME, String::new())
                }

                fn initializer(&self) -> String {
                    format!("{{{}}}", [$(self.$field.initializer()),*].join(", "))
                }

                fn texts(&mut self, visit: &mut dyn FnMut(&mut [u8])) {
                    $(self.$field.texts(visit);)*
                }
            }

            impl Structure for $name {
                const NAME: &str = stringify!($name);
                const ID: &str = $id;
                const VERSIONS: &[(i32, usize)] = &[$(($version, $length)),*];

                fn members() -> Vec<Member> {
                    let initial = Self::default();
                    vec![$({
                        let declared = <either!(type $($type,)? i32) as Field>::declaration();
                        let name = stringify!($field);
                        Member {
                            name,
                            offset: offset_of!(Self, $field),
                            declaration: format!("{} {name}{}", either!($($c_type,)? declared.0), declared.1),
                            initializer: initial.$field.initializer(),
                        }
                    }),*]
                }
            }
        )*
    };
}

pub(crate) use {either, structures};
