//! Object names, checked once where they enter.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use crate::{Error, Reason, v1};

macro_rules! name {
    ($name:ident, $what:literal, $max:literal, $reason:ident) => {
        #[doc = concat!("A ", $what, "'s name: up to ", $max, " of `A-Z a-z 0-9 . / _ %`. Case matters.")]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                check(text, $what, $max, Reason::$reason)?;
                Ok(Self(text.into()))
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name!(QueueName, "queue", 48, OBJECT_NAME_ERROR);
name!(QueueManagerName, "queue manager", 48, Q_MGR_NAME_ERROR);
name!(ChannelName, "channel", 20, OBJECT_NAME_ERROR);
name!(ClusterName, "cluster", 48, OBJECT_NAME_ERROR);
name!(ListenerName, "listener", 48, OBJECT_NAME_ERROR);

/// A queue, and the queue manager that it is on. Written `QUEUE` or `QUEUE@QMGR`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Destination {
    pub queue: QueueName,
    /// `None` leaves it to the local queue manager's definitions.
    pub queue_manager: Option<QueueManagerName>,
}

impl Destination {
    #[doc(hidden)]
    pub fn from_wire(wire: &v1::Destination) -> Result<Self, Error> {
        let queue_manager = Some(&wire.queue_manager).filter(|name| !name.is_empty());
        Ok(Self {
            queue: wire.queue.parse()?,
            queue_manager: queue_manager.map(|name| name.parse()).transpose()?,
        })
    }

    #[doc(hidden)]
    pub fn to_wire(&self) -> v1::Destination {
        v1::Destination {
            queue: self.queue.as_str().to_owned(),
            queue_manager: self
                .queue_manager
                .as_ref()
                .map_or("", |name| name.as_str())
                .to_owned(),
        }
    }
}

impl From<QueueName> for Destination {
    fn from(queue: QueueName) -> Self {
        Self {
            queue,
            queue_manager: None,
        }
    }
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(match text.split_once('@') {
            Some((queue, queue_manager)) => Self {
                queue: queue.parse()?,
                queue_manager: Some(queue_manager.parse()?),
            },
            None => text.parse::<QueueName>()?.into(),
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.queue_manager {
            Some(queue_manager) => write!(f, "{}@{queue_manager}", self.queue),
            None => self.queue.fmt(f),
        }
    }
}

fn check(text: &str, what: &str, max: usize, reason: Reason) -> Result<(), Error> {
    let allowed = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '.' | '/' | '_' | '%');
    let fault = match text.chars().find(|c| !allowed(c)) {
        Some(stray) => format!("it contains {stray:?}"),
        None if text.is_empty() => "it is empty".to_owned(),
        None if text.len() > max => format!("it has {} characters", text.len()),
        None => return Ok(()),
    };
    let shown: String = text.chars().take(64).collect();
    Err(
        Error::new(reason, format!("{shown:?} is not a {what} name: {fault}")).with_remedy(
            format!("Use 1 to {max} of the characters A-Z a-z 0-9 . / _ %."),
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_to_their_alphabet_and_length() {
        assert!("a.B/c_9%".parse::<QueueName>().is_ok());
        assert!("Q".repeat(48).parse::<QueueName>().is_ok());
        assert!("Q".repeat(49).parse::<QueueName>().is_err());
        assert!("C".repeat(21).parse::<ChannelName>().is_err());
        let error = "QUEUE-ONE".parse::<QueueName>().unwrap_err();
        assert!(error.cause().contains("contains '-'"), "{error}");
    }

    #[test]
    fn a_destination_reads_as_it_is_written() {
        for text in ["ORDERS", "ORDERS@B"] {
            assert_eq!(text.parse::<Destination>().unwrap().to_string(), text);
        }
        for text in ["", "@B", "ORDERS@", "A@B@C"] {
            assert!(text.parse::<Destination>().is_err(), "{text}");
        }
    }
}
