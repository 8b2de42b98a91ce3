//! IBM MQ's keywords that this version lacks. They are no spelling mistakes, and errors say so.

use ferrymq_proto::v1::ObjectType;

pub(crate) fn is_attribute(object_type: ObjectType, keyword: &str) -> bool {
    let keywords = match object_type {
        ObjectType::Qmgr => QUEUE_MANAGER,
        ObjectType::Queue
        | ObjectType::Qlocal
        | ObjectType::Qremote
        | ObjectType::Qalias
        | ObjectType::Qmodel => QUEUE,
        ObjectType::Channel => CHANNEL,
        ObjectType::Listener => "BACKLOG",
        ObjectType::Process | ObjectType::Namelist | ObjectType::Unspecified => "",
    };
    keywords.split(' ').any(|known| known == keyword)
}

pub(crate) const CHANNEL_TYPES: &[&str] = &["AMQP", "CLNTCONN", "MQTT"];

const QUEUE_MANAGER: &str = "\
    ACCTCONO ACCTINT ACCTMQI ACCTQ ACTIVREC ACTVCONO ACTVTRC AUTHOREV CERTLABL CERTVPOL CHAD \
    CHADEV CHADEXIT CHLAUTH CHLEV CLWLDATA CLWLEXIT CLWLLEN CMDEV CMDLEVEL COMMANDQ CONFIGEV \
    CONNAUTH CRDATE CRTIME CUSTOM DISTL IMGINTVL IMGLOGLN IMGRCOVO IMGRCOVQ IMGSCHED INHIBTEV \
    IPADDRV KEYRPWD LOCALEV LOGGEREV MARKINT MAXPRTY MONACLS MONCHL MONQ PARENT PLATFORM PSCLUS \
    PSMODE PSNPMSG PSNPRES PSRTYCNT PSSYNCPT REMOTEEV REVDNS ROUTEREC SCHINIT SCMDSERV SSLCRLNL \
    SSLCRYP SSLEV SSLFIPS SSLKEYR SSLRKEYC STATACLS STATCHL STATINT STATMQI STATQ STRSTPEV SUITEB \
    SYNCPT TREELIFE VERSION";

const QUEUE: &str = "\
    ACCTQ CAPEXPRY CUSTOM DEFPRESP DEFREADA IMGRCOVQ MAXFSIZE MONQ NPMCLASS PROPCTL QSVCIEV \
    QSVCINT RETINTVL SCOPE STATQ STREAMQ STRMQOS";

const CHANNEL: &str = "\
    AFFINITY CERTLABL CLNTWGHT DEFRECON MCANAME MCATYPE MCAUSER MODENAME MONCHL MRDATA MREXIT \
    MSGDATA MSGEXIT PASSWORD PROPCTL PUTAUT QMNAME RCVDATA RCVEXIT SCYDATA SCYEXIT SENDDATA \
    SENDEXIT SSLCAUTH SSLCIPH SSLPEER STATCHL TPNAME USERID";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[test]
    fn nothing_in_the_table_is_listed_here() {
        for kind in Kind::ALL {
            for keyword in kind.attributes().iter().map(|a| a.keyword()) {
                assert!(!is_attribute(kind.object_type(), keyword), "{keyword}");
            }
            assert!(!CHANNEL_TYPES.contains(&kind.subtype().unwrap_or_default()));
        }
    }
}
