//! Status fields that monitoring scripts ask for, and that have no value here. They show as blank.

use super::fields::{Field, Shape, Shown};
use crate::vocabulary::Subject;

#[rustfmt::skip]
pub(super) fn fields(subject: Subject) -> impl Iterator<Item = Field> {
    let keywords: &[_] = match subject {
        Subject::ChannelStatus => &[
            "COMPHDR", "COMPRATE", "COMPTIME", "CURSHCNV", "EXITTIME", "HBINT", "JOBNAME", "KAINT",
            "MAXSHCNV", "MCASTAT", "MONCHL", "RPRODUCT", "RVERSION", "SSLCERTI", "SSLCIPH", "SSLKEYDA",
            "SSLKEYTI", "SSLPEER", "SSLRKEYS", "STATCHL", "XBATCHSZ", "XQMSGSA", "XQTIME",
        ],
        Subject::Connections => &[
            "APPLDESC", "APPLTYPE", "ASTATE", "CLIENTID", "CONNOPTS", "CONNTAG", "DEST", "DESTQMGR",
            "EXTCONN", "EXTURID", "HSTATE", "QMURID", "READA", "SUBID", "SUBNAME", "TID", "TOPICSTR",
            "UOWLOG", "UOWLOGDA", "UOWLOGTI", "UOWSTDA", "UOWSTTI", "URTYPE",
        ],
        Subject::QueueHandles => &["APPLDESC", "APPLTYPE", "ASTATE", "HSTATE", "QMURID", "TID", "URID", "URTYPE"],
        Subject::QueueStatus => &["CURFSIZE", "CURMAXFS", "MEDIALOG", "MONQ", "QTIME"],
        Subject::QueueManagerStatus => &[
            "ARCHLOG", "ARCHSZ", "CURRLOG", "HOSTNAME", "INSTDESC", "INSTNAME", "INSTPATH", "LDAPCONN",
            "LOGINUSE", "LOGPATH", "LOGUTIL", "MEDIALOG", "MEDIASZ", "RECLOG", "RECSZ", "REUSESZ", "STANDBY",
        ],
        Subject::ListenerStatus => &["BACKLOG", "CONTROL", "DESCR", "PID", "TRPTYPE"],
        Subject::ServiceStatus => &[
            "CONTROL", "DESCR", "SERVTYPE", "STARTARG", "STARTCMD", "STDERR", "STDOUT", "STOPARG", "STOPCMD",
        ],
        _ => &[],
    };
    keywords.iter().map(|keyword| Field {
        keyword,
        synonym: None,
        help: "",
        shown: Shown::Blank,
        shape: Shape::Text,
    })
}
