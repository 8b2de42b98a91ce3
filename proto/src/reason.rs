//! Reason codes. Below 5000 they have the MQI's and PCF's numbers; from 5000 they are FerryMQ's
//! own. A number is never reused.

use std::fmt;

/// Why something failed, as a number that programs can act on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reason(u32);

struct Entry {
    name: &'static str,
    meaning: &'static str,
    remedy: &'static str,
}

impl Reason {
    pub const fn from_code(code: u32) -> Self {
        Self(code)
    }

    /// Takes a name such as `Q_FULL` or `MQRC_Q_FULL`, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let bare = ["MQRC_", "MQRCCF_", "MQFB_"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix));
        Self::ALL
            .iter()
            .copied()
            .find(|reason| reason.name() == bare.unwrap_or(&name))
    }

    pub const fn code(self) -> u32 {
        self.0
    }

    pub fn name(self) -> &'static str {
        self.entry().name
    }

    pub fn meaning(self) -> &'static str {
        self.entry().meaning
    }

    /// What to do about it in general. An [`Error`](crate::Error) may have a more exact remedy.
    pub fn remedy(self) -> &'static str {
        self.entry().remedy
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.name())
    }
}

impl fmt::Debug for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! reasons {
    ($($code:literal $name:ident $meaning:literal $remedy:literal;)*) => {
        impl Reason {
            $(#[doc = $meaning] pub const $name: Self = Self($code);)*

            /// Every reason that this version knows, by number.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            fn entry(self) -> Entry {
                match self.0 {
                    $($code => Entry { name: stringify!($name), meaning: $meaning, remedy: $remedy },)*
                    _ => Entry {
                        name: "UNKNOWN",
                        meaning: "This version does not know the reason.",
                        remedy: "Look it up with a newer version of `ferry reason`.",
                    },
                }
            }
        }
    };
}

reasons! {
    265 APPL_CANNOT_BE_STARTED "A trigger monitor could not start the program that a process definition names." "Check the process's APPLICID.";
    266 TM_ERROR "A message on an initiation queue is not a trigger message." "Put nothing else on an initiation queue.";
    267 APPL_TYPE_ERROR "A process definition's APPLTYPE is not one that this trigger monitor starts." "Set it to UNIX or DEF.";
    2001 ALIAS_BASE_Q_TYPE_ERROR "An alias names another alias or a model queue." "Set its TARGET to a local or remote queue.";
    2002 ALREADY_CONNECTED "The connection has already said Hello." "Send Hello once, as the first request.";
    2003 BACKED_OUT "The unit of work was backed out instead of committed." "Do its work again.";
    2009 CONNECTION_BROKEN "The connection to the queue manager was lost. Uncommitted work is backed out; a put or commit that had no reply may or may not have taken effect." "Check the queue manager with `ferry status`, and connect again.";
    2010 DATA_LENGTH_ERROR "The message is longer than a connection can carry." "Keep a body within 100 MiB.";
    2011 DYNAMIC_Q_NAME_ERROR "The name for a dynamic queue is not valid." "Give a queue name, or up to 32 characters and a final *.";
    2012 ENVIRONMENT_ERROR "The environment does not allow the call." "Correct the setting, file or permission that the error names.";
    2013 EXPIRY_ERROR "The message's expiry is zero." "Give a positive lifetime, or none.";
    2016 GET_INHIBITED "Gets are disabled on the queue." "Alter the queue with GET(ENABLED).";
    2017 HANDLE_NOT_AVAILABLE "The connection has as many handles as MAXHANDS allows." "Close some, or raise it with ALTER QMGR MAXHANDS(n).";
    2018 HCONN_ERROR "The connection is not open." "Connect first.";
    2019 HOBJ_ERROR "The handle is not open on this connection." "Open the queue again.";
    2024 SYNCPOINT_LIMIT_REACHED "The unit of work holds as many messages as MAXUMSGS allows." "Commit more often, or raise it with ALTER QMGR MAXUMSGS(n).";
    2025 MAX_CONNS_LIMIT_REACHED "The queue manager has as many connections as it allows." "Look for a program that connects without disconnecting.";
    2026 MD_ERROR "A field of the message descriptor is not valid." "Correct the field that the error names.";
    2027 MISSING_REPLY_TO_Q "A request, or a message that asks for reports, names no reply queue." "Set its reply-to queue.";
    2029 MSG_TYPE_ERROR "The message type is not valid." "Use request, reply, report, datagram, or 65536 to 999999999.";
    2030 MSG_TOO_BIG_FOR_Q "The message is longer than the queue's MAXMSGL." "Raise the queue's MAXMSGL, or allow segmentation.";
    2031 MSG_TOO_BIG_FOR_Q_MGR "The message is longer than the queue manager's MAXMSGL." "Raise it with ALTER QMGR MAXMSGL(n), or allow segmentation.";
    2033 NO_MSG_AVAILABLE "The queue has no message that matches." "Wait longer, or check what the get matches on.";
    2034 NO_MSG_UNDER_CURSOR "The browse cursor is not on a message." "Browse again; another program may have taken it.";
    2035 NOT_AUTHORIZED "The caller is not allowed to do this." "See the queue manager's log for what was refused.";
    2036 NOT_OPEN_FOR_BROWSE "The handle was not opened for browsing." "Open the queue for browsing.";
    2037 NOT_OPEN_FOR_INPUT "The handle was not opened for input." "Open the queue for input.";
    2038 NOT_OPEN_FOR_INQUIRE "The handle was not opened for inquiry." "Open the object for inquiry.";
    2039 NOT_OPEN_FOR_OUTPUT "The handle was not opened for output." "Open the queue for output.";
    2040 NOT_OPEN_FOR_SET "The handle was not opened for setting attributes." "Open the queue for setting.";
    2041 OBJECT_CHANGED "A definition that the handle was opened through has changed." "Close the handle and open it again.";
    2042 OBJECT_IN_USE "The queue is open in a way that conflicts with this open." "Wait for the other handle to close, or have both share the queue.";
    2043 OBJECT_TYPE_ERROR "The object type is missing, or does not suit the call." "Name a type that the call takes.";
    2045 OPTION_NOT_VALID_FOR_TYPE "The option does not apply to this type of queue." "Get and browse only local queues, on their own queue manager.";
    2046 OPTIONS_ERROR "The options are missing or contradict each other." "Correct the options that the error names.";
    2047 PERSISTENCE_ERROR "The persistence value is not valid." "Choose persistent, non-persistent or the queue's default.";
    2048 PERSISTENT_NOT_ALLOWED "A temporary queue cannot hold persistent messages." "Put a non-persistent message, or use a model with DEFTYPE(PERMDYN).";
    2049 PRIORITY_EXCEEDS_MAXIMUM "The priority is above 9, so the message was queued as if it were 9." "Use 0 to 9.";
    2050 PRIORITY_ERROR "The priority is not valid." "Use 0 to 9.";
    2051 PUT_INHIBITED "Puts are disabled on the queue." "Alter the queue with PUT(ENABLED).";
    2052 Q_DELETED "The queue was deleted after it was opened." "Close the handle.";
    2053 Q_FULL "The queue holds as many messages as its MAXDEPTH allows." "Get messages from it, or raise its MAXDEPTH.";
    2055 Q_NOT_EMPTY "The queue holds messages or uncommitted work." "Empty it first, or delete it with PURGE.";
    2056 Q_SPACE_NOT_AVAILABLE "The queue manager's disk is nearly full." "Free some space, or let the queues drain.";
    2057 Q_TYPE_ERROR "This type of queue cannot be used here." "Name a queue of another type.";
    2058 Q_MGR_NAME_ERROR "There is no queue manager of that name here." "Check the name with `ferry list`; case matters.";
    2059 Q_MGR_NOT_AVAILABLE "The queue manager is not running." "Start it with `ferry start`.";
    2061 REPORT_OPTIONS_ERROR "The report options are not valid." "Ask for each kind of report in one way only.";
    2067 SELECTOR_ERROR "The attribute is unknown, or cannot be set by an application." "Check its keyword.";
    2068 SELECTOR_NOT_FOR_TYPE "The attribute does not apply to this type of queue." "Leave it out.";
    2079 TRUNCATED_MSG_ACCEPTED "The message was longer than the buffer, and only its start was returned." "Use a larger buffer.";
    2080 TRUNCATED_MSG_FAILED "The message is longer than the buffer, and stays on the queue." "Get it again with a larger buffer.";
    2082 UNKNOWN_ALIAS_BASE_Q "An alias names a queue that is not defined." "Define the queue, or correct the alias's TARGET.";
    2085 UNKNOWN_OBJECT_NAME "No object of that name is defined." "Define it, or check the name: MQSC folds unquoted names to upper case.";
    2087 UNKNOWN_REMOTE_Q_MGR "There is no route to that queue manager." "Define a transmission queue with its name, or set the remote queue's XMITQ.";
    2090 WAIT_INTERVAL_ERROR "The wait interval is not valid." "Give milliseconds, or -1 to wait without limit.";
    2091 XMIT_Q_TYPE_ERROR "The transmission queue is not a local queue." "Name a local queue with USAGE(XMITQ).";
    2092 XMIT_Q_USAGE_ERROR "The queue's USAGE does not suit the call." "Give a transmission queue USAGE(XMITQ), and put to it through a remote queue or QUEUE@QMGR.";
    2093 NOT_OPEN_FOR_PASS_ALL "The handle was not opened to pass all context." "Open it with that option.";
    2094 NOT_OPEN_FOR_PASS_IDENT "The handle was not opened to pass identity context." "Open it with that option.";
    2095 NOT_OPEN_FOR_SET_ALL "The handle was not opened to set all context." "Open it with that option.";
    2096 NOT_OPEN_FOR_SET_IDENT "The handle was not opened to set identity context." "Open it with that option.";
    2097 CONTEXT_HANDLE_ERROR "The handle to pass context from does not save context." "Open the input queue to save context.";
    2098 CONTEXT_NOT_AVAILABLE "The handle to pass context from has not got a message." "Get a message through it first; a browse saves no context.";
    2100 OBJECT_ALREADY_EXISTS "An object of that name exists." "Choose another name, or define it with REPLACE.";
    2101 OBJECT_DAMAGED "The queue manager's stored data is damaged or incomplete." "Keep the files as they are. Restore from a backup, or recover what is left with `ferry salvage`.";
    2102 RESOURCE_PROBLEM "The operating system refused something that the call needs." "Check the disk, the permissions and the process's limits.";
    2110 FORMAT_ERROR "The message's format cannot be converted, so it was returned as it is." "Put text with the format MQSTR.";
    2111 SOURCE_CCSID_ERROR "The message's character set is not supported, so it was returned as it is." "Convert it in the application.";
    2115 TARGET_CCSID_ERROR "The character set asked for is not supported, so the message was returned as it is." "Ask for a supported one, such as 1208.";
    2119 NOT_CONVERTED "The body is not valid in its character set, so it was returned as it is." "Check the CCSID that the sender sets.";
    2120 CONVERTED_MSG_TOO_BIG "The converted body outgrew the buffer, so it was returned as it is." "Use a larger buffer.";
    2136 MULTIPLE_REASONS "The destinations of a distribution list had different outcomes." "Look at each destination's result.";
    2137 OPEN_FAILED "This destination of the distribution list did not open." "Look at its result from the open.";
    2152 OBJECT_NAME_ERROR "The name is not valid." "Use A-Z a-z 0-9 . / _ %, up to 48 characters (20 for a channel).";
    2161 Q_MGR_QUIESCING "The queue manager is ending." "Finish and disconnect; connect again once it has restarted.";
    2162 Q_MGR_STOPPING "The queue manager has stopped serving." "Connect again once it has restarted.";
    2184 REMOTE_Q_NAME_ERROR "The remote definition names no queue." "Set its RNAME.";
    2185 INCONSISTENT_PERSISTENCE "The messages of a group, or segments of a message, differ in persistence." "Give them all the same persistence.";
    2189 CLUSTER_RESOLUTION_ERROR "No full repository has said where in the cluster the name is." "Check with DISPLAY CLUSQMGR that a full repository is reachable, then try again.";
    2195 UNEXPECTED_ERROR "Something happened that should not be possible." "Report it, with the queue manager's log.";
    2196 UNKNOWN_XMIT_Q "The transmission queue is not defined." "Define it as a local queue with USAGE(XMITQ).";
    2197 UNKNOWN_DEF_XMIT_Q "The default transmission queue is not defined." "Define it, or correct the queue manager's DEFXMITQ.";
    2198 DEF_XMIT_Q_TYPE_ERROR "The default transmission queue is not a local queue." "Correct the queue manager's DEFXMITQ.";
    2199 DEF_XMIT_Q_USAGE_ERROR "The default transmission queue lacks USAGE(XMITQ)." "Alter it with USAGE(XMITQ).";
    2209 NO_MSG_LOCKED "The handle has no message locked." "Nothing needs unlocking.";
    2218 MSG_TOO_BIG_FOR_CHANNEL "The message is longer than the channel's MAXMSGL." "Raise the channel's MAXMSGL at both ends, and restart it.";
    2224 Q_DEPTH_HIGH "A queue's depth rose to its QDEPTHHI." "Check that its consumers keep up.";
    2225 Q_DEPTH_LOW "A queue's depth fell to its QDEPTHLO." "Nothing needs doing.";
    2241 INCOMPLETE_GROUP "The handle is in the middle of a message group." "Finish the group with its last message.";
    2242 INCOMPLETE_MSG "The handle is in the middle of a segmented message." "Finish the message with its last segment.";
    2243 INCONSISTENT_CCSIDS "The segments differ in character set, so only the leading ones were joined." "Get the rest separately.";
    2244 INCONSISTENT_ENCODINGS "The segments differ in encoding, so only the leading ones were joined." "Get the rest separately.";
    2245 INCONSISTENT_UOW "Part of a group or segmented message is under syncpoint, and part is not." "Choose the same for every part.";
    2246 INVALID_MSG_UNDER_CURSOR "The cursor is not on the first segment of a message." "Browse to the first segment.";
    2247 MATCH_OPTIONS_ERROR "The get matches on a value that contradicts logical order." "Leave out the group, sequence number and offset.";
    2249 MSG_FLAGS_ERROR "The message flags are not valid." "Use only the segment and group flags.";
    2250 MSG_SEQ_NUMBER_ERROR "The sequence number within the group is not valid." "Use 1 to 999999999.";
    2251 OFFSET_ERROR "The segment's offset is not valid." "Keep a logical message within 999999999 bytes.";
    2252 ORIGINAL_LENGTH_ERROR "A report segment's original length is less than its data." "Give the length of the segment reported on.";
    2253 SEGMENT_LENGTH_ZERO "A segment other than the last is empty." "Put at least one byte in it.";
    2255 UOW_NOT_AVAILABLE "Splitting or joining a persistent message needs a unit of work, and the connection already has one open." "Make the call under syncpoint, or commit first.";
    2258 GROUP_ID_ERROR "One group id was given for all destinations of a distribution list." "Give each destination its own, or none.";
    2259 INCONSISTENT_BROWSE "Logical order was switched on or off during a browse." "Browse from the first message again.";
    2268 CLUSTER_PUT_INHIBITED "Puts are disabled on every instance of the cluster queue." "Alter one of them with PUT(ENABLED).";
    2278 CLIENT_CONN_ERROR "The client channel table or MQSERVER cannot be used." "Correct it at the place that the error names.";
    2298 FUNCTION_NOT_SUPPORTED "This version does not offer the function." "Check the manual for what is supported.";
    2362 BACKOUT_THRESHOLD_REACHED "The message was backed out as often as the queue's BOTHRESH allows." "Find why its consumer fails, then replay it.";
    2393 SSL_INITIALIZATION_ERROR "TLS could not be set up, or a certificate is not trusted." "Check that each end's certificate was signed by a CA that the other trusts.";
    2442 PROPERTY_NAME_ERROR "A property's name is not valid." "Use letters, digits, _ and $, in parts joined by dots that do not start with a digit.";
    2478 PROPERTIES_TOO_BIG "The message's properties are too long." "Move the data into the body.";
    2513 PROPERTY_NAME_LENGTH_ERR "A property's name is empty or too long." "Use 1 to 4095 characters.";
    2537 CHANNEL_NOT_AVAILABLE "The channel is stopped, in use by another instance, or at a limit on instances." "Start it with START CHANNEL, or deal with the limit that the error names.";
    2538 HOST_NOT_AVAILABLE "Nothing answers at that address." "Check the address, that the partner's listener is running, and that firewalls pass its port.";
    2540 UNKNOWN_CHANNEL_NAME "The partner has no channel of that name." "Define the channel with the same name at both ends.";
    3065 CHL_STATUS_NOT_FOUND "The channel is inactive, so it has no status." "Start it, or put a message on its transmission queue.";
    3097 PARM_SYNTAX_ERROR "The command cannot be read." "Correct it at the place that the error names.";
    3174 CONNECTION_ID_ERROR "No connection has that id." "Find it with DISPLAY CONN(*).";
    3228 PARM_MISSING "The command lacks something that it needs." "Add what the error names.";
    3249 LISTENER_RUNNING "The listener is running." "Stop it with STOP LISTENER first.";
    3250 LSTR_STATUS_NOT_FOUND "The listener is not running, so it has no status." "Start it with START LISTENER.";
    3251 SERVICE_RUNNING "The service is running." "Stop it with STOP SERVICE first.";
    3252 SERV_STATUS_NOT_FOUND "The service is not running, so it has no status." "Start it with START SERVICE.";
    3253 SERVICE_STOPPED "The service is not running." "Start it with START SERVICE.";
    3262 NO_START_CMD "The service has no STARTCMD." "Set one with ALTER SERVICE.";
    3263 NO_STOP_CMD "The service has no STOPCMD." "Set one with ALTER SERVICE.";
    3268 LISTENER_STOPPED "The listener is not running." "Start it with START LISTENER.";
    3316 CHLAUTH_ALREADY_EXISTS "A channel authentication rule for the same callers exists." "Add ACTION(REPLACE).";
    3317 CHLAUTH_NOT_FOUND "There is no such channel authentication rule." "List them with DISPLAY CHLAUTH(*).";
    4002 OBJECT_WRONG_TYPE "An object of that name exists with another type." "Use its own type, or delete it first.";
    4003 LIKE_OBJECT_WRONG_TYPE "The object to copy has another type." "Name one of the same type in LIKE.";
    4004 OBJECT_OPEN "The object is in use." "Wait until its handles are closed and their work is committed.";
    4005 ATTR_VALUE_ERROR "An attribute is unknown, or its value is not allowed." "Correct the attribute that the error names.";
    4024 BIND_FAILED "The listener cannot use its address and port." "Stop what is using the port, or choose another.";
    4025 CHANNEL_INDOUBT "The channel has messages that its partner may or may not hold." "Let it reconnect to the same partner, or list them with `ferry indoubt` and settle them with RESOLVE CHANNEL.";
    4031 CHANNEL_IN_USE "The channel is running." "Stop it with STOP CHANNEL first.";
    4032 CHANNEL_NOT_FOUND "No channel of that name is defined." "Define it, or check the name.";
    4041 WRONG_CHANNEL_TYPE "The channel's type does not suit the command or its partner." "Check CHLTYPE at both ends.";
    4064 CHANNEL_NOT_ACTIVE "The channel is already stopped." "Nothing needs doing.";
    5001 EARLIER_PUT_FAILED "An earlier put on the connection failed, so this call was not tried." "Deal with that failure, acknowledge it, and send again from there.";
    5002 OUTCOME_UNKNOWN "The store failed while the work was being written, so it may or may not have taken effect." "Connect again, and check before repeating it.";
    5003 PROTOCOL_ERROR "The other end sent something that the protocol does not allow." "Check that it is a FerryMQ queue manager or client, and that nothing else uses the port.";
    5004 CHANNEL_OUT_OF_STEP "The two ends of the channel disagree on what has passed, because one was restored or cloned." "Work out what was lost or would be repeated, then run RESET CHANNEL at the sender.";
    5005 CHANNEL_PARTNER_CHANGED "The channel reached another queue manager than the one that it has served." "Correct its CONNAME, or accept the new partner with RESET CHANNEL.";
    5006 Q_MGR_RUNNING "The queue manager is already running." "Use the running one, or end it with `ferry stop`.";
    5007 Q_MGR_EXISTS "A queue manager of that name exists." "Choose another name, or remove it with `ferry delete`.";
    5008 VERSION_NOT_SUPPORTED "The data or the partner needs another version of FerryMQ." "Upgrade the older one.";
    5009 NO_CHANNEL_FOR_XMIT_Q "No sender channel serves the transmission queue." "Define one with CHLTYPE(SDR) and this XMITQ.";
    5010 ROUTING_LOOP "The message has crossed too many channels, so its route is a loop." "Correct the remote queue and queue manager alias definitions along it.";
    5011 CLIENT_REPLACED "A newer connection has the same client name, so this one was ended." "Give each running producer a name of its own.";
    5012 OPERATION_REPEATED "A named client used an operation number that is not above its last." "Go on from the number that the queue manager reports at connection.";
    5013 TOKEN_NOT_VALID "The pairing token is damaged, used, expired or meant for another queue manager." "Get a new one with `ferry pair invite`.";
    5014 PARTNER_EXISTS "Pairing would replace a partner, route or channel that exists." "Revoke or delete it first, or pair under another name.";
    5015 PARTNER_NOT_FOUND "No partner or invitation has that name." "Check the name with `ferry pair list`; case matters.";
    5016 CHANNEL_LIMIT_REACHED "The queue manager runs as many channels as MAXCHL or ACTCHL allows." "Stop some, or raise the limit with ALTER QMGR.";
    5020 BACKUP_NOT_VALID "The directory does not hold a whole, undamaged backup." "Check the path, or restore from another backup.";
    5021 PATH_NOT_USABLE "The file or directory to be written exists already, or is in a place that cannot hold it." "Name another one.";
    5022 EXPORT_NOT_VALID "The input is not a whole, undamaged export of messages." "Check the file, or make it again with `ferry export`.";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_rise_so_none_is_used_twice() {
        assert!(Reason::ALL.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn a_reason_is_found_by_any_form_of_its_name() {
        for name in ["Q_FULL", "MQRC_Q_FULL", "mqrc_q_full"] {
            assert_eq!(Reason::from_name(name), Some(Reason::from_code(2053)));
        }
        assert_eq!(Reason::from_name("UNKNOWN"), None);
    }
}
