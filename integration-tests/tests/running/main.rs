//! Starting a queue manager, reaching it, and reading its log.

mod bad_mqsc;
mod busy_port;
mod grpcurl;
mod json_logs;
mod second_run;
mod untrusted_certificate;
