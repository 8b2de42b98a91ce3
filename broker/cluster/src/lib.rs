//! Queue manager clusters, with no I/O, clock or randomness: the [`Repository`] knows who has
//! which queue, and the [`Balancer`] chooses among them. See `docs/cluster-repository.md`.

mod answers;
mod balancer;
mod cluster;
mod configuration;
pub mod limits;
mod listings;
mod output;
mod records;
mod repository;
mod return_addresses;
mod table;

pub use answers::{Answer, Destination, Instance, Member, MemberKey};
pub use balancer::{Availability, Balancer, Candidate, ChoiceOptions};
pub use configuration::{
    Advertised, Attributes, Bind, Configuration, Entitlement, Identity, ManualSender, ObjectKind,
    OwnReceiver, Receiver, Sender, Target,
};
pub use listings::{ClusterStatus, Contact, SenderStatus};
pub use output::{Notice, Outgoing, Output, Write};
pub use repository::Repository;
