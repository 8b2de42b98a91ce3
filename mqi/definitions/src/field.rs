//! The types that structures are made of.

/// The byte order of integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Little,
    Big,
}

/// Text of a fixed length. It ends at a zero byte, and is padded with blanks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Chars<const N: usize>(pub [u8; N]);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Char(pub u8);

/// A pointer's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub usize);

/// `bytes` starts at the field, and is at least as long.
pub trait Field: Sized {
    fn zero() -> Self;
    fn get(bytes: &[u8], order: Order) -> Self;
    fn set(&self, bytes: &mut [u8], order: Order);
    /// The C type, and what follows the name.
    fn declaration() -> (&'static str, String);
    fn initializer(&self) -> String;
    /// Visits each piece of text.
    fn texts(&mut self, _visit: &mut dyn FnMut(&mut [u8])) {}
}

/// What is not UTF-8 is read as Latin-1, which is the likeliest other character set, and loses nothing.
pub fn text_of(bytes: &[u8]) -> String {
    std::str::from_utf8(bytes).map_or_else(
        |_| bytes.iter().copied().map(char::from).collect(),
        str::to_owned,
    )
}

impl Order {
    pub const NATIVE: Self = if cfg!(target_endian = "big") {
        Self::Big
    } else {
        Self::Little
    };

    /// `None` if the MQI encoding gives none.
    pub fn of(encoding: i32) -> Option<Self> {
        match encoding & crate::MQENC_INTEGER_MASK {
            crate::MQENC_INTEGER_NORMAL => Some(Self::Big),
            crate::MQENC_INTEGER_REVERSED => Some(Self::Little),
            _ => None,
        }
    }
}

impl<const N: usize> Chars<N> {
    /// Text that is too long is cut after the last whole character that fits.
    pub fn padded(text: &str) -> Self {
        Self::filled(text, b' ')
    }

    /// As a C string literal fills an array.
    pub fn terminated(text: &str) -> Self {
        Self::filled(text, 0)
    }

    pub fn text(&self) -> String {
        let end = self.0.iter().position(|byte| *byte == 0).unwrap_or(N);
        text_of(&self.0[..end]).trim_end_matches(' ').to_owned()
    }

    fn filled(text: &str, filler: u8) -> Self {
        let (mut bytes, length) = ([filler; N], text.floor_char_boundary(N));
        bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self(bytes)
    }
}

macro_rules! integer_field {
    ($($integer:ty => $c_type:literal),*) => {$(
        impl Field for $integer {
            fn zero() -> Self {
                0
            }

            fn get(bytes: &[u8], order: Order) -> Self {
                match order {
                    Order::Little => Self::from_le_bytes(Field::get(bytes, order)),
                    Order::Big => Self::from_be_bytes(Field::get(bytes, order)),
                }
            }

            fn set(&self, bytes: &mut [u8], order: Order) {
                match order {
                    Order::Little => self.to_le_bytes().set(bytes, order),
                    Order::Big => self.to_be_bytes().set(bytes, order),
                }
            }

            fn declaration() -> (&'static str, String) {
                ($c_type, String::new())
            }

            fn initializer(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

integer_field!(i32 => "MQLONG", i64 => "MQINT64", usize => "size_t");

impl<const N: usize> Field for [u8; N] {
    fn zero() -> Self {
        [0; N]
    }

    fn get(bytes: &[u8], _: Order) -> Self {
        let mut field = [0; N];
        field.copy_from_slice(&bytes[..N]);
        field
    }

    fn set(&self, bytes: &mut [u8], _: Order) {
        bytes[..N].copy_from_slice(self);
    }

    fn declaration() -> (&'static str, String) {
        ("MQBYTE", format!("[{N}]"))
    }

    fn initializer(&self) -> String {
        let length = self.iter().rposition(|byte| *byte != 0).unwrap_or(0) + 1;
        format!("{{{}}}", crate::headers::characters(&self[..length]))
    }
}

/// A field that is written as the one that it wraps.
macro_rules! wrapped_field {
    () => {
        fn zero() -> Self {
            Self(Field::zero())
        }

        fn get(bytes: &[u8], order: Order) -> Self {
            Self(Field::get(bytes, order))
        }

        fn set(&self, bytes: &mut [u8], order: Order) {
            self.0.set(bytes, order);
        }

        fn initializer(&self) -> String {
            self.0.initializer()
        }
    };
}

impl<const N: usize> Field for Chars<N> {
    wrapped_field!();

    fn declaration() -> (&'static str, String) {
        ("MQCHAR", format!("[{N}]"))
    }

    fn texts(&mut self, visit: &mut dyn FnMut(&mut [u8])) {
        visit(&mut self.0);
    }
}

impl Field for Address {
    wrapped_field!();

    fn declaration() -> (&'static str, String) {
        ("MQPTR", String::new())
    }
}

impl Field for Char {
    fn zero() -> Self {
        Self(0)
    }

    fn get(bytes: &[u8], _: Order) -> Self {
        Self(bytes[0])
    }

    fn set(&self, bytes: &mut [u8], _: Order) {
        bytes[0] = self.0;
    }

    fn declaration() -> (&'static str, String) {
        ("MQCHAR", String::new())
    }

    fn initializer(&self) -> String {
        crate::headers::characters(&[self.0])
    }

    fn texts(&mut self, visit: &mut dyn FnMut(&mut [u8])) {
        visit(std::slice::from_mut(&mut self.0));
    }
}

macro_rules! array_field {
    ($($item:ty),*) => {$(
        impl<const N: usize> Field for [$item; N] {
            fn zero() -> Self {
                [0; N]
            }

            fn get(bytes: &[u8], order: Order) -> Self {
                std::array::from_fn(|index| Field::get(&bytes[index * size_of::<$item>()..], order))
            }

            fn set(&self, bytes: &mut [u8], order: Order) {
                for (item, bytes) in self.iter().zip(bytes.chunks_mut(size_of::<$item>())) {
                    item.set(bytes, order);
                }
            }

            fn declaration() -> (&'static str, String) {
                (<$item>::declaration().0, format!("[{N}]"))
            }

            fn initializer(&self) -> String {
                format!("{{{}}}", self.map(|item| item.to_string()).join(","))
            }
        }
    )*};
}

array_field!(i32, i64);
