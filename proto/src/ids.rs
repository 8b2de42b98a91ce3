use std::{fmt, str::FromStr};

use crate::{Error, Reason};

macro_rules! padded_bytes {
    ($(#[$doc:meta])* $name:ident, $length:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name([u8; $length]);

        impl $name {
            /// All zeros, which stands for no value.
            pub const NONE: Self = Self([0; $length]);

            pub const fn new(bytes: [u8; $length]) -> Self {
                Self(bytes)
            }

            /// Pads a shorter value with zeros.
            pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
                let mut padded = [0; $length];
                let Some(start) = padded.get_mut(..bytes.len()) else {
                    let cause = format!("{} holds {} bytes, not {}", $what, $length, bytes.len());
                    return Err(Error::new(Reason::MD_ERROR, cause).with_remedy("Shorten it."));
                };
                start.copy_from_slice(bytes);
                Ok(Self(padded))
            }

            pub const fn as_bytes(&self) -> &[u8; $length] {
                &self.0
            }

            #[inline]
            pub fn is_none(&self) -> bool {
                *self == Self::NONE
            }

            #[doc(hidden)]
            pub fn to_wire(&self) -> Vec<u8> {
                self.wire_bytes().to_vec()
            }

            #[inline]
            pub(crate) fn wire_bytes(&self) -> &[u8] {
                if self.0 == [0; $length] { &[] } else { &self.0 }
            }
        }

        /// Reads hex digits.
        impl FromStr for $name {
            type Err = Error;

            fn from_str(digits: &str) -> Result<Self, Error> {
                let bytes = hex::decode(digits).map_err(|fault| {
                    Error::new(Reason::MD_ERROR, format!("{digits:?} is not {} ({fault})", $what))
                        .with_remedy(format!("Give up to {} pairs of hex digits.", $length))
                })?;
                Self::from_slice(&bytes)
            }
        }

        /// Writes hex digits.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

padded_bytes!(
    /// A message, correlation or group id.
    Id, 24, "an id"
);
padded_bytes!(
    /// Says whom to charge for the work that a message causes.
    AccountingToken, 32, "an accounting token"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_hex_is_padded_and_long_hex_is_refused() {
        let id: Id = "AB01".parse().unwrap();
        assert_eq!(id.to_string(), format!("ab01{}", "0".repeat(44)));
        assert_eq!(
            "00".repeat(25).parse::<Id>().unwrap_err().reason(),
            Reason::MD_ERROR
        );
        assert!("xyz".parse::<Id>().is_err());
    }
}
