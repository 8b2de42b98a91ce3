//! The ids that log lines carry in their `id` field, and what each means.

/// One kind of log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogId {
    /// Such as `AMQ9202E`. The last letter is the severity: I, W or E.
    pub id: &'static str,
    pub meaning: &'static str,
    pub remedy: &'static str,
}

macro_rules! log_ids {
    ($($name:ident $id:literal $meaning:literal $remedy:literal;)*) => {
        $(#[doc = $meaning] pub const $name: &str = $id;)*

        pub const ALL: &[LogId] = &[$(LogId { id: $id, meaning: $meaning, remedy: $remedy }),*];
    };
}

log_ids! {
    QUEUE_MANAGER_STARTED "AMQ8003I" "The queue manager is serving." "Nothing needs doing.";
    QUEUE_MANAGER_ENDED "AMQ8004I" "The queue manager ended." "Nothing needs doing.";
    LISTENER_STARTED "AMQ5026I" "A listener is accepting connections." "Nothing needs doing.";
    LISTENER_ENDED "AMQ5027I" "A listener ended." "Nothing needs doing.";
    STORE_FAILED "FMQ1001E" "A read or write of the store failed. Nothing that depended on it was acknowledged, and the queue manager is reloading its state from disk." "Check the disk, and its free space.";
    DISK_LOW "FMQ1002W" "The disk is nearly full, so puts are refused. Gets and sending channels go on." "Free some space, or let the queues drain.";
    DISK_RECOVERED "FMQ1003I" "The disk has room again, and puts are accepted." "Nothing needs doing.";
    CLIENT_REFUSED "FMQ1004W" "A network client was refused, because it did not speak TLS 1.3 or its certificate is not trusted." "Connect with the data root's CA and a client certificate that it signed.";
    PARTNER_RECREATED "FMQ1005W" "A channel's partner was deleted and created again, so the channel starts from its first sequence number." "Nothing needs doing, if that was intended.";
    CHANNEL_PAUSED "FMQ1006W" "A channel is connected, but its next message cannot go on. Nothing is lost." "Remove the cause that the line names; the channel then goes on by itself.";
}
