//! What becomes of messages, between real processes.

mod dead_letters;
mod descriptors;
mod distribution_lists;
mod expiry;
mod full_queue;
mod groups_and_segments;
mod large_messages;
mod main_job;
mod reports;
mod request_reply;
mod triggering;
mod unknown_queue;
