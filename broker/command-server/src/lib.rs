//! The command server. It reads PCF from SYSTEM.ADMIN.COMMAND.QUEUE as any client would, and has MQSC's code make each
//! command's calls with the rights of whoever sent it. So commands get the same checks and the same log lines.

mod commands;
mod filter;
mod replies;
mod request;
mod serving;
mod statistics;
mod tables;

pub use serving::serve;
