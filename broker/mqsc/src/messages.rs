//! The messages that answer commands. Scripts match on their ids, which are `runmqsc`'s.

use ferrymq_proto::{Error, Reason, log_ids::LogId, v1::ObjectType};

const NOTHING_TO_DO: &str = "Nothing needs doing.";

macro_rules! messages {
    (@remedy) => { NOTHING_TO_DO };
    (@remedy $remedy:literal) => { $remedy };
    ($($name:ident $id:literal $text:literal $($remedy:literal)?;)*) => {
        $(pub(crate) const $name: LogId =
            LogId { id: $id, meaning: $text, remedy: messages!(@remedy $($remedy)?) };)*

        /// Every message that MQSC prints.
        pub const MESSAGE_IDS: &[LogId] = &[$($name),*];
    };
}

messages! {
    QUEUE_MANAGER_CHANGED "AMQ8005I" "FerryMQ queue manager changed.";
    QUEUE_CREATED "AMQ8006I" "FerryMQ queue created.";
    QUEUE_DELETED "AMQ8007I" "FerryMQ queue deleted.";
    QUEUE_CHANGED "AMQ8008I" "FerryMQ queue changed.";
    PROCESS_CREATED "AMQ8010I" "FerryMQ process created.";
    PROCESS_DELETED "AMQ8011I" "FerryMQ process deleted.";
    PROCESS_CHANGED "AMQ8012I" "FerryMQ process changed.";
    CHANNEL_CREATED "AMQ8014I" "FerryMQ channel created.";
    CHANNEL_DELETED "AMQ8015I" "FerryMQ channel deleted.";
    CHANNEL_CHANGED "AMQ8016I" "FerryMQ channel changed.";
    CHANNEL_STARTING "AMQ8018I" "Start FerryMQ channel accepted." "Follow it with DISPLAY CHSTATUS.";
    CHANNEL_STOPPING "AMQ8019I" "Stop FerryMQ channel accepted." "Follow it with DISPLAY CHSTATUS.";
    CHANNEL_PINGED "AMQ8020I" "Ping FerryMQ channel complete.";
    LISTENER_STARTING "AMQ8021I" "Request to start FerryMQ listener accepted.";
    QUEUE_CLEARED "AMQ8022I" "FerryMQ queue cleared.";
    CHANNEL_RESET "AMQ8023I" "FerryMQ channel reset.";
    CHANNEL_RESOLVED "AMQ8025I" "FerryMQ channel resolved.";
    SUB_CREATED "AMQ8094I" "FerryMQ subscription created.";
    SUB_DELETED "AMQ8095I" "FerryMQ subscription deleted.";
    SUB_DETAILS "AMQ8096I" "Display subscription details.";
    SUB_CHANGED "AMQ8098I" "FerryMQ subscription changed.";
    FAILED "AMQ8101E" "FerryMQ could not process the command." "Follow the advice in the line that comes after it.";
    NO_SUCH_QUEUE_MANAGER "AMQ8118E" "FerryMQ queue manager does not exist." "Check the name with `ferry list`; case matters.";
    NOT_AUTHORIZED "AMQ8135E" "Not authorized." "See the queue manager's log for what was refused.";
    QUEUE_NOT_EMPTY "AMQ8143E" "FerryMQ queue not empty." "Empty it first, or delete it with PURGE.";
    CONNECTION_BROKEN "AMQ8145E" "Connection broken." "Start the queue manager, and check whether the last command took effect.";
    QUEUE_MANAGER_NOT_AVAILABLE "AMQ8146E" "FerryMQ queue manager not available." "Start it with `ferry start`.";
    NOT_FOUND "AMQ8147E" "FerryMQ object not found." "Check the name: MQSC folds unquoted names to upper case.";
    IN_USE "AMQ8148E" "FerryMQ object in use." "Wait until its handles are closed.";
    ALREADY_EXISTS "AMQ8150E" "FerryMQ object already exists." "Choose another name, or define it with REPLACE.";
    WRONG_TYPE "AMQ8151E" "FerryMQ object has different type." "Use its own type, or delete it first.";
    LIKE_WRONG_TYPE "AMQ8152E" "Source FerryMQ object has different type." "Name one of the same type in LIKE.";
    CHANNEL_NOT_FOUND "AMQ8227E" "Channel not found." "Check the name: MQSC folds unquoted names to upper case.";
    CONNECTION_DETAILS "AMQ8276I" "Display Connection details.";
    SYNTAX_ERROR "AMQ8405I" "Syntax error detected at or near end of command segment below:-" "Correct the command at the line and column given.";
    PROCESS_DETAILS "AMQ8407I" "Display Process details.";
    QUEUE_MANAGER_DETAILS "AMQ8408I" "Display Queue Manager details.";
    QUEUE_DETAILS "AMQ8409I" "Display Queue details.";
    CHANNEL_DETAILS "AMQ8414I" "Display Channel details.";
    QUEUE_MANAGER_PINGED "AMQ8415I" "Ping FerryMQ Queue Manager command complete.";
    CHANNEL_STATUS "AMQ8417I" "Display Channel Status details.";
    NO_CHANNEL_STATUS "AMQ8420I" "Channel Status not found." "An inactive channel has no current status; DISPLAY CHSTATUS with SAVED shows it too.";
    BAD_VALUE "AMQ8425E" "Attribute value error." "Correct the attribute that the next line names.";
    VALID_COMMANDS "AMQ8426I" "Valid MQSC commands are:";
    VALID_SYNTAX "AMQ8427I" "Valid syntax for the MQSC command:";
    CLUSTER_MEMBER "AMQ8441I" "Display Cluster Queue Manager details.";
    QUEUE_STATUS "AMQ8450I" "Display queue status details.";
    CONNECTION_STOPPED "AMQ8457I" "FerryMQ connection stopped.";
    NAMELIST_DETAILS "AMQ8550I" "Display namelist details.";
    NAMELIST_CHANGED "AMQ8551I" "FerryMQ namelist changed.";
    NAMELIST_CREATED "AMQ8552I" "FerryMQ namelist created.";
    NAMELIST_DELETED "AMQ8553I" "FerryMQ namelist deleted.";
    RESUMED "AMQ8556I" "RESUME QUEUE MANAGER accepted.";
    SUSPENDED "AMQ8557I" "SUSPEND QUEUE MANAGER accepted.";
    CLUSTER_REFRESHED "AMQ8558I" "REFRESH CLUSTER accepted.";
    CLUSTER_RESET "AMQ8559I" "RESET CLUSTER accepted.";
    SECURITY_REFRESHED "AMQ8560I" "FerryMQ security cache refreshed.";
    AUTHINFO_CREATED "AMQ8563I" "FerryMQ authentication information object created.";
    AUTHINFO_DELETED "AMQ8564I" "FerryMQ authentication information object deleted.";
    AUTHINFO_DETAILS "AMQ8566I" "Display authentication information details.";
    AUTHINFO_CHANGED "AMQ8567I" "FerryMQ authentication information object changed.";
    LISTENER_CHANGED "AMQ8623I" "FerryMQ listener changed.";
    SERVICE_CHANGED "AMQ8624I" "FerryMQ service object changed.";
    SERVICE_CREATED "AMQ8625I" "FerryMQ service object created.";
    LISTENER_CREATED "AMQ8626I" "FerryMQ listener created.";
    SERVICE_DETAILS "AMQ8629I" "Display service information details.";
    LISTENER_DETAILS "AMQ8630I" "Display listener information details.";
    LISTENER_STATUS "AMQ8631I" "Display listener status details.";
    SERVICE_STATUS "AMQ8632I" "Display service status details.";
    TOPIC_DETAILS "AMQ8633I" "Display topic details.";
    LISTENER_DELETED "AMQ8636I" "FerryMQ listener deleted.";
    SERVICE_DELETED "AMQ8637I" "FerryMQ service object deleted.";
    TOPIC_CREATED "AMQ8690I" "FerryMQ topic created.";
    TOPIC_CHANGED "AMQ8691I" "FerryMQ topic changed.";
    TOPIC_DELETED "AMQ8692I" "FerryMQ topic deleted.";
    QUEUE_MANAGER_STATUS "AMQ8705I" "Display Queue Manager Status Details.";
    LISTENER_STOPPING "AMQ8706I" "Request to stop FerryMQ listener accepted.";
    LISTENER_ACTIVE "AMQ8730W" "Listener already active." "Add IGNSTATE(YES) to a START that may be repeated.";
    LISTENER_NOT_ACTIVE "AMQ8731W" "Listener not active." "Add IGNSTATE(YES) to a STOP that may be repeated.";
    SERVICE_STOPPING "AMQ8732I" "Request to stop Service accepted.";
    SERVICE_STARTING "AMQ8733I" "Request to start Service accepted.";
    QUEUE_MANAGER_REFRESHED "AMQ8759I" "REFRESH QMGR accepted.";
    COMMINFO_CREATED "AMQ8858I" "FerryMQ comminfo object created.";
    COMMINFO_CHANGED "AMQ8859I" "FerryMQ comminfo object changed.";
    COMMINFO_DELETED "AMQ8860I" "FerryMQ comminfo object deleted.";
    COMMINFO_DETAILS "AMQ8861I" "Display comminfo details.";
    AUTHORITY_SET "AMQ8862I" "FerryMQ authority record set.";
    AUTHORITY_DELETED "AMQ8863I" "FerryMQ authority record deleted.";
    AUTHORITY_DETAILS "AMQ8864I" "Display authority record details.";
    ENTITY_AUTHORITY "AMQ8866I" "Display entity authority details.";
    RULE_SET "AMQ8877I" "FerryMQ channel authentication record set.";
    RULE_DETAILS "AMQ8878I" "Display channel authentication record details.";
    RULE_EXISTS "AMQ8883E" "Channel authentication record already exists." "Add ACTION(REPLACE).";
    RULE_NOT_FOUND "AMQ8884E" "Channel authentication record not found." "List them with DISPLAY CHLAUTH(*).";
    RULES_DISABLED "AMQ8898I" "Display channel authentication record details - currently disabled." "Enforce them with ALTER QMGR CHLAUTH(ENABLED).";
    CHANNEL_IN_USE "AMQ9514E" "Channel is in use." "Stop it first, or add IGNSTATE(YES) to a START that may be repeated.";
    CHANNEL_NOT_ACTIVE "AMQ9533W" "Channel is not currently active." "Add IGNSTATE(YES) to a STOP that may be repeated.";
    NO_RULE_APPLIES "AMQ9783I" "No channel authentication record applies, so the caller is let in.";
}

/// The answers to DEFINE, ALTER, DELETE and DISPLAY of one type of object.
pub(crate) struct ObjectMessages {
    pub created: LogId,
    pub changed: LogId,
    pub deleted: LogId,
    pub details: LogId,
}

#[rustfmt::skip]
pub(crate) fn of_type(object_type: ObjectType) -> ObjectMessages {
    use ObjectType::*;
    let [created, changed, deleted, details] = match object_type {
        Queue | Qlocal | Qalias | Qremote | Qmodel => [QUEUE_CREATED, QUEUE_CHANGED, QUEUE_DELETED, QUEUE_DETAILS],
        Channel | Clntconn => [CHANNEL_CREATED, CHANNEL_CHANGED, CHANNEL_DELETED, CHANNEL_DETAILS],
        Listener => [LISTENER_CREATED, LISTENER_CHANGED, LISTENER_DELETED, LISTENER_DETAILS],
        Process => [PROCESS_CREATED, PROCESS_CHANGED, PROCESS_DELETED, PROCESS_DETAILS],
        Namelist => [NAMELIST_CREATED, NAMELIST_CHANGED, NAMELIST_DELETED, NAMELIST_DETAILS],
        Authinfo => [AUTHINFO_CREATED, AUTHINFO_CHANGED, AUTHINFO_DELETED, AUTHINFO_DETAILS],
        Service => [SERVICE_CREATED, SERVICE_CHANGED, SERVICE_DELETED, SERVICE_DETAILS],
        Topic => [TOPIC_CREATED, TOPIC_CHANGED, TOPIC_DELETED, TOPIC_DETAILS],
        Sub => [SUB_CREATED, SUB_CHANGED, SUB_DELETED, SUB_DETAILS],
        Comminfo => [COMMINFO_CREATED, COMMINFO_CHANGED, COMMINFO_DELETED, COMMINFO_DETAILS],
        // No command defines or deletes a queue manager.
        Qmgr | Rqmname | Unspecified => [FAILED, QUEUE_MANAGER_CHANGED, FAILED, QUEUE_MANAGER_DETAILS],
    };
    ObjectMessages { created, changed, deleted, details }
}

pub(crate) fn line(message: LogId) -> String {
    format!("{}: {}", message.id, message.meaning)
}

/// The line that announces a failure.
pub(crate) fn failure_line(error: &Error) -> String {
    let message = match error.reason() {
        Reason::UNKNOWN_OBJECT_NAME
        | Reason::LSTR_STATUS_NOT_FOUND
        | Reason::SERV_STATUS_NOT_FOUND
        | Reason::CONNECTION_ID_ERROR => NOT_FOUND,
        Reason::OBJECT_ALREADY_EXISTS => ALREADY_EXISTS,
        Reason::OBJECT_WRONG_TYPE => WRONG_TYPE,
        Reason::LIKE_OBJECT_WRONG_TYPE => LIKE_WRONG_TYPE,
        Reason::OBJECT_OPEN | Reason::OBJECT_IN_USE => IN_USE,
        Reason::Q_NOT_EMPTY => QUEUE_NOT_EMPTY,
        Reason::ATTR_VALUE_ERROR | Reason::PARM_MISSING => BAD_VALUE,
        Reason::CHANNEL_NOT_FOUND => CHANNEL_NOT_FOUND,
        Reason::CHL_STATUS_NOT_FOUND => NO_CHANNEL_STATUS,
        Reason::CHANNEL_IN_USE => CHANNEL_IN_USE,
        Reason::CHANNEL_NOT_ACTIVE => CHANNEL_NOT_ACTIVE,
        Reason::LISTENER_RUNNING => LISTENER_ACTIVE,
        Reason::LISTENER_STOPPED => LISTENER_NOT_ACTIVE,
        Reason::CHLAUTH_ALREADY_EXISTS => RULE_EXISTS,
        Reason::CHLAUTH_NOT_FOUND => RULE_NOT_FOUND,
        Reason::NOT_AUTHORIZED => NOT_AUTHORIZED,
        Reason::CONNECTION_BROKEN => CONNECTION_BROKEN,
        Reason::Q_MGR_NAME_ERROR => NO_SUCH_QUEUE_MANAGER,
        Reason::Q_MGR_NOT_AVAILABLE | Reason::Q_MGR_QUIESCING | Reason::Q_MGR_STOPPING => {
            QUEUE_MANAGER_NOT_AVAILABLE
        }
        _ => FAILED,
    };
    match error.object() {
        name if !name.is_empty() && [NOT_FOUND, CHANNEL_NOT_FOUND].contains(&message) => {
            line(message).replace("not found", &format!("{name} not found"))
        }
        _ => line(message),
    }
}

/// Text from a script or a queue manager, with nothing that a terminal would act on.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_rise_so_none_is_used_twice() {
        assert!(MESSAGE_IDS.is_sorted_by(|a, b| a.id[..7] < b.id[..7]));
    }
}
