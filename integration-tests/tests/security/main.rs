//! Who may connect, and what they may do, through the real binary.

mod authorities;
mod calls;
mod certificates;
mod client_tables;
mod issuing;
mod logins;
mod partners;
mod revocation;
mod rules;
mod support;
