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
    READ_FAILED "FMQ1010E" "Messages could not be read from the store. Gets from their queue fail meanwhile, and the read is tried again." "Check the disk.";
    DEAD_LETTERED "AMQ9544E" "Messages could not be delivered, and were put on the dead-letter queue or discarded as they asked. Later messages have passed them." "Remove the cause, then list and replay them with `ferry dlq`.";
    NOTICE_DROPPED "FMQ1011E" "A report or event could be put neither on its queue nor on the dead-letter queue. It is dropped, unless it is for a discarded message, which its channel then holds." "Remove the cause that the line names, and check the queue manager's DEADQ.";
    FAST_MESSAGES_LOST "FMQ1012W" "A fast channel ended while its receiver still held non-persistent messages that their queue had no room for." "Send them as persistent, or give the channel NPMSPEED(NORMAL).";
    DISK_LOW "FMQ1002W" "The disk is nearly full, so puts are refused. Gets and sending channels go on." "Free some space, or let the queues drain.";
    DISK_RECOVERED "FMQ1003I" "The disk has room again, and puts are accepted." "Nothing needs doing.";
    CLIENT_REFUSED "FMQ1004W" "A network client was refused, because it did not speak TLS 1.3 or its certificate is not trusted." "Connect over TLS 1.3, with a password or a certificate that a trusted CA signed.";
    LOGIN_REFUSED "AMQ5534E" "A client was refused, because it did not prove who it is as its channel and CONNAUTH demand." "Correct its password or certificate, or follow the advice in the line.";
    CHANNEL_BLOCKED "AMQ9777E" "A CHLAUTH rule refused a client or a partner." "If it should be let in, run the command that the line gives.";
    CHANNEL_WOULD_BE_BLOCKED "AMQ9787W" "A CHLAUTH rule with WARN(YES) would have refused a client or a partner." "Nothing needs doing, unless the rule is to be enforced.";
    AUTHORITY_LACKING "AMQ8077W" "A user or a partner lacks a right that its call or its message needs." "If it should have it, run the command that the line gives.";
    ADMINISTERED "FMQ1040I" "The user that the line names made an administrative change." "Nothing needs doing, if that was intended.";
    CERTIFICATES_LOADED "FMQ1041I" "Keys, CAs and revocation lists were read again." "Nothing needs doing.";
    REVOCATION_UNKNOWN "FMQ1042E" "Revocation lists could not be read. The last ones are used until they expire; with none, certificates are refused." "Remove the cause that the line names, then run REFRESH SECURITY TYPE(SSL).";
    SERVICE_STARTED "AMQ5028I" "A service's program started." "Nothing needs doing.";
    SERVICE_ENDED "AMQ5029I" "A service's program ended." "If that was not intended, see its STDOUT and STDERR files.";
    SERVICE_FAILED "FMQ1043E" "A service's program could not be started." "Remove the cause that the line names, then run START SERVICE.";
    COMMAND_FAILED "FMQ1050W" "A command on SYSTEM.ADMIN.COMMAND.QUEUE failed. Its sender was told only the reason code." "Correct the program that sent it, or remove the cause that the line names.";
    COMMAND_UNANSWERED "FMQ1051W" "A command could not be read or answered. If it was persistent, it was dead-lettered." "Remove the cause that the line names, and check whether the command took effect.";
    COMMAND_SERVER_WAITING "FMQ1052W" "The command server cannot read SYSTEM.ADMIN.COMMAND.QUEUE. It tries again every second." "Remove the cause that the line names.";
    CONSOLE_STARTED "FMQ1060I" "The console, metrics and health checks are served at the address that the line names." "To sign in, open the link that `ferry console` prints.";
    CONSOLE_SIGN_IN "FMQ1061I" "Someone signed in to the console." "Nothing needs doing, if that was intended.";
    CLIENT_SILENT "FMQ1022W" "A network client fell silent, so it was disconnected and its unit of work backed out." "Check that client's process, its machine and the network.";
    NETWORK_CONNECTIONS_FULL "FMQ1023W" "A network connection was closed at once, because the remaining file descriptors are kept for the store, channels and local clients." "Find what holds so many connections, or raise the hard limit on open files.";
    MAX_INSTANCES "AMQ9489E" "A client was refused, because its channel is at MAXINST." "Check the client that the line names for leaked connections, or raise MAXINST.";
    MAX_CLIENT_INSTANCES "AMQ9490E" "A client was refused, because its address is at the channel's MAXINSTC." "Check the client that the line names for leaked connections, or raise MAXINSTC.";
    MAX_CHANNELS "AMQ9513E" "A client or channel was refused, because the queue manager is at MAXCHL or ACTCHL." "Check the client that the line names for leaked connections, or raise the limit with ALTER QMGR.";
    PARTNER_RECREATED "FMQ1005W" "A channel's partner was deleted and created again, so the channel starts from its first sequence number." "Nothing needs doing, if that was intended.";
    CHANNEL_PAUSED "FMQ1006W" "A channel is connected, but its next message cannot go on. Nothing is lost." "Remove the cause that the line names; the channel then goes on by itself.";
    PARTNER_PAIRED "FMQ1020I" "A queue manager was paired with this one, and is now trusted by its key." "If that was not intended, run `ferry pair revoke`.";
    PARTNER_REVOKED "FMQ1021I" "A partner is no longer trusted, and its channels were stopped." "Nothing needs doing.";
    CLUSTER_NOT_UPDATED "FMQ1030E" "A change could not be passed on to a cluster, which goes on with what it knew." "Remove the cause that the line names, then run REFRESH CLUSTER.";
    CLUSTER_MESSAGE_REFUSED "FMQ1031W" "A message from another member's repository was refused, and dropped." "Check that member's cluster channels, and how it was trusted.";
    CLUSTER_NAMESAKE "FMQ1032E" "Two running queue managers claim the same name in a cluster." "Stop one of them, then run REFRESH CLUSTER on the other.";
    MEMBER_UNREACHABLE "FMQ1033W" "A cluster member cannot be reached. New messages avoid it, and those that wait for it go to other instances unless they are bound or in doubt." "Check the member and its channel; it is used again as soon as it answers.";
    CLAIMS_PARKED "FMQ1034W" "A cluster member was created again while messages were in doubt with its old self. The channel runs on without them." "List them with `ferry indoubt`, then run RESOLVE CHANNEL.";
    CHANNEL_STARTED "AMQ9002I" "A channel is running." "Nothing needs doing.";
    CHANNEL_ENDED "AMQ9001I" "A channel ended normally." "Nothing needs doing.";
    HOST_NOT_AVAILABLE "AMQ9202E" "A sender channel cannot reach its partner. Messages wait on the transmission queue while it retries." "Check its CONNAME, that the partner's listener is running, and that firewalls pass UDP or TCP on its port.";
    INVALID_DATA "AMQ9207E" "Something that is not the channel protocol arrived, and was discarded." "Find what sends to this port from the address that the line names.";
    CONNECTION_LOST "AMQ9209E" "A channel's connection closed or fell silent. No persistent message is lost, and the sender dials again." "Check the partner and the network, if it keeps happening.";
    CHANNEL_IN_DOUBT "AMQ9507E" "A channel is held, because it has messages in doubt with another partner." "List them with `ferry indoubt`, find out whether they arrived, then run RESOLVE CHANNEL at the sender.";
    CHANNEL_OUT_OF_STEP "AMQ9526E" "A channel is held, because its ends disagree on what has passed." "Work out what was lost or would be repeated, then run RESET CHANNEL at the sender.";
    CERTIFICATE_REFUSED "AMQ9633E" "One end of a channel does not trust the other's certificate." "Pair the two with `ferry pair`, or have each trust the CA that signed the other's certificate.";
    CHANNEL_IDLE "AMQ9545I" "A channel or a client's connection closed, because it carried nothing for its DISCINT." "Nothing needs doing: the next message starts a channel, and a client can connect again.";
    CHANNEL_FAILED "AMQ9999E" "A channel was refused, or ended with an error. No persistent message is lost." "Remove the cause that the line names.";
}

/// The log target of the spans of traced messages.
pub const SPAN_TARGET: &str = "ferrymq::spans";
