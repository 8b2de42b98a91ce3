//! The MQSC language, as a translation onto the admin service.
//!
//! A [`Script`] turns bytes into [`Line`]s, some of which complete a [`Statement`]. A [`Session`]
//! parses each statement, runs it, and words the result as `runmqsc` does.

mod assembler;
mod call;
mod channels;
mod clusters;
mod command;
mod completion;
mod display;
mod dump;
mod execute;
mod fault;
mod help;
mod inserts;
mod lexer;
mod messages;
mod parameters;
mod remarks;
mod script;
mod secrets;
mod security;
mod session;
#[cfg(test)]
mod testing;
mod vocabulary;

pub use assembler::{Assembler, Line, MAX_COMMAND_BYTES, Statement};
pub use call::Call;
pub use completion::complete;
pub use display::Row;
pub use dump::dump;
pub use help::reference_page;
pub use inserts::Inserts;
pub use messages::MESSAGE_IDS;
pub use script::{Script, likely_encoding};
pub use secrets::Censor;
pub use session::{Failure, FailureKind, Outcome, Session};
