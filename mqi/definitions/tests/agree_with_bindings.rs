//! `libmqm-sys` was generated from IBM MQ's headers, so it is an independent check of ours.

use std::mem::offset_of;

use ferrymq_mqi_definitions as ours;

mod theirs {
    pub use libmqm_sys::{exits::*, mqai::*, pcf::*, *};
}

#[test]
fn every_number_agrees() {
    macro_rules! same {
        ($name:ident) => {
            (stringify!($name), ours::$name, theirs::$name as i32)
        };
    }
    static NUMBERS: &[(&str, i32, i32)] = &include!(concat!(env!("OUT_DIR"), "/checks.rs"));
    assert!(NUMBERS.len() > 4000);
    for (name, ours, theirs) in NUMBERS {
        assert_eq!(ours, theirs, "{name}");
    }
}

#[test]
fn every_field_has_the_same_place() {
    macro_rules! layouts {
        ($($name:ident: $($field:ident)*;)*) => {
            [$((stringify!($name), size_of::<theirs::$name>(), vec![$((stringify!($field), offset_of!(theirs::$name, $field))),*])),*]
        };
    }
    let expected = layouts! {
        MQCHARV: VSPtr VSOffset VSBufSize VSLength VSCCSID;
        MQAIR: StrucId Version AuthInfoType AuthInfoConnName LDAPUserNamePtr LDAPUserNameOffset LDAPUserNameLength
            LDAPPassword OCSPResponderURL;
        MQBNO: StrucId Version ApplType Timeout Options;
        MQBMHO: StrucId Version Options;
        MQBO: StrucId Version Options;
        MQCBC: StrucId Version CallType Hobj CallbackArea ConnectionArea CompCode Reason State DataLength
            BufferLength Flags ReconnectDelay;
        MQCBD: StrucId Version CallbackType Options CallbackArea CallbackFunction CallbackName MaxMsgLength;
        MQCMHO: StrucId Version Options;
        MQCTLO: StrucId Version Options Reserved ConnectionArea;
        MQSCO: StrucId Version KeyRepository CryptoHardware AuthInfoRecCount AuthInfoRecOffset AuthInfoRecPtr
            KeyResetCount FipsRequired EncryptionPolicySuiteB CertificateValPolicy CertificateLabel
            KeyRepoPasswordPtr KeyRepoPasswordOffset KeyRepoPasswordLength HTTPSCertValidation HTTPSCertRevocation
            HTTPSKeyStorePtr HTTPSKeyStoreOffset HTTPSKeyStoreLength;
        MQCSP: StrucId Version AuthenticationType Reserved1 CSPUserIdPtr CSPUserIdOffset CSPUserIdLength Reserved2
            CSPPasswordPtr CSPPasswordOffset CSPPasswordLength Reserved3 InitialKeyPtr InitialKeyOffset
            InitialKeyLength Reserved4 TokenPtr TokenOffset TokenLength;
        MQCNO: StrucId Version Options ClientConnOffset ClientConnPtr ConnTag SSLConfigPtr SSLConfigOffset
            ConnectionId SecurityParmsOffset SecurityParmsPtr CCDTUrlPtr CCDTUrlOffset CCDTUrlLength Reserved
            ApplName Reserved2 BalanceParmsPtr BalanceParmsOffset Reserved3;
        MQDMHO: StrucId Version Options;
        MQDMPO: StrucId Version Options;
        MQGMO: StrucId Version Options WaitInterval Signal1 Signal2 ResolvedQName MatchOptions GroupStatus
            SegmentStatus Segmentation Reserved1 MsgToken ReturnedLength Reserved2 MsgHandle;
        MQIMPO: StrucId Version Options RequestedEncoding RequestedCCSID ReturnedEncoding ReturnedCCSID Reserved1
            ReturnedName TypeString;
        MQMD: StrucId Version Report MsgType Expiry Feedback Encoding CodedCharSetId Format Priority Persistence
            MsgId CorrelId BackoutCount ReplyToQ ReplyToQMgr UserIdentifier AccountingToken ApplIdentityData
            PutApplType PutApplName PutDate PutTime ApplOriginData GroupId MsgSeqNumber Offset MsgFlags
            OriginalLength;
        MQMD1: StrucId Version Report MsgType Expiry Feedback Encoding CodedCharSetId Format Priority Persistence
            MsgId CorrelId BackoutCount ReplyToQ ReplyToQMgr UserIdentifier AccountingToken ApplIdentityData
            PutApplType PutApplName PutDate PutTime ApplOriginData;
        MQMHBO: StrucId Version Options;
        MQOD: StrucId Version ObjectType ObjectName ObjectQMgrName DynamicQName AlternateUserId RecsPresent
            KnownDestCount UnknownDestCount InvalidDestCount ObjectRecOffset ResponseRecOffset ObjectRecPtr
            ResponseRecPtr AlternateSecurityId ResolvedQName ResolvedQMgrName ObjectString SelectionString
            ResObjectString ResolvedType;
        MQOR: ObjectName ObjectQMgrName;
        MQPD: StrucId Version Options Support Context CopyOptions;
        MQPMO: StrucId Version Options Timeout Context KnownDestCount UnknownDestCount InvalidDestCount
            ResolvedQName ResolvedQMgrName RecsPresent PutMsgRecFields PutMsgRecOffset ResponseRecOffset
            PutMsgRecPtr ResponseRecPtr OriginalMsgHandle NewMsgHandle Action PubLevel;
        MQRR: CompCode Reason;
        MQSD: StrucId Version Options ObjectName AlternateUserId AlternateSecurityId SubExpiry ObjectString SubName
            SubUserData SubCorrelId PubPriority PubAccountingToken PubApplIdentityData SelectionString SubLevel
            ResObjectString;
        MQSMPO: StrucId Version Options ValueEncoding ValueCCSID;
        MQSRO: StrucId Version Options NumPubs;
        MQSTS: StrucId Version CompCode Reason PutSuccessCount PutWarningCount PutFailureCount ObjectType ObjectName
            ObjectQMgrName ResolvedObjectName ResolvedQMgrName ObjectString SubName OpenOptions SubOptions;
        MQCIH: StrucId Version StrucLength Encoding CodedCharSetId Format Flags ReturnCode CompCode Reason
            UOWControl GetWaitInterval LinkType OutputDataLength FacilityKeepTime ADSDescriptor ConversationalTask
            TaskEndStatus Facility Function AbendCode Authenticator Reserved1 ReplyToFormat RemoteSysId
            RemoteTransId TransactionId FacilityLike AttentionId StartCode CancelCode NextTransactionId Reserved2
            Reserved3 CursorPosition ErrorOffset InputItem Reserved4;
        MQDH: StrucId Version StrucLength Encoding CodedCharSetId Format Flags PutMsgRecFields RecsPresent
            ObjectRecOffset PutMsgRecOffset;
        MQDLH: StrucId Version Reason DestQName DestQMgrName Encoding CodedCharSetId Format PutApplType PutApplName
            PutDate PutTime;
        MQIIH: StrucId Version StrucLength Encoding CodedCharSetId Format Flags LTermOverride MFSMapName
            ReplyToFormat Authenticator TranInstanceId TranState CommitMode SecurityScope Reserved;
        MQMDE: StrucId Version StrucLength Encoding CodedCharSetId Format Flags GroupId MsgSeqNumber Offset MsgFlags
            OriginalLength;
        MQRFH: StrucId Version StrucLength Encoding CodedCharSetId Format Flags;
        MQRFH2: StrucId Version StrucLength Encoding CodedCharSetId Format Flags NameValueCCSID;
        MQRMH: StrucId Version StrucLength Encoding CodedCharSetId Format Flags ObjectType ObjectInstanceId
            SrcEnvLength SrcEnvOffset SrcNameLength SrcNameOffset DestEnvLength DestEnvOffset DestNameLength
            DestNameOffset DataLogicalLength DataLogicalOffset DataLogicalOffset2;
        MQTM: StrucId Version QName ProcessName TriggerData ApplType ApplId EnvData UserData;
        MQTMC2: StrucId Version QName ProcessName TriggerData ApplType ApplId EnvData UserData QMgrName;
        MQWIH: StrucId Version StrucLength Encoding CodedCharSetId Format Flags ServiceName ServiceStep MsgToken
            Reserved;
        MQXQH: StrucId Version RemoteQName RemoteQMgrName MsgDesc;
        MQCD: ChannelName Version ChannelType TransportType Desc QMgrName XmitQName ShortConnectionName MCAName
            ModeName TpName BatchSize DiscInterval ShortRetryCount ShortRetryInterval LongRetryCount
            LongRetryInterval SecurityExit MsgExit SendExit ReceiveExit SeqNumberWrap MaxMsgLength PutAuthority
            DataConversion SecurityUserData MsgUserData SendUserData ReceiveUserData UserIdentifier Password
            MCAUserIdentifier MCAType ConnectionName RemoteUserIdentifier RemotePassword MsgRetryExit
            MsgRetryUserData MsgRetryCount MsgRetryInterval HeartbeatInterval BatchInterval NonPersistentMsgSpeed
            StrucLength ExitNameLength ExitDataLength MsgExitsDefined SendExitsDefined ReceiveExitsDefined
            MsgExitPtr MsgUserDataPtr SendExitPtr SendUserDataPtr ReceiveExitPtr ReceiveUserDataPtr ClusterPtr
            ClustersDefined NetworkPriority LongMCAUserIdLength LongRemoteUserIdLength LongMCAUserIdPtr
            LongRemoteUserIdPtr MCASecurityId RemoteSecurityId SSLCipherSpec SSLPeerNamePtr SSLPeerNameLength
            SSLClientAuth KeepAliveInterval LocalAddress BatchHeartbeat HdrCompList MsgCompList CLWLChannelRank
            CLWLChannelPriority CLWLChannelWeight ChannelMonitoring ChannelStatistics SharingConversations
            PropertyControl MaxInstances MaxInstancesPerClient ClientChannelWeight ConnectionAffinity BatchDataLimit
            UseDLQ DefReconnect CertificateLabel SPLProtection QuantumSafeAlgorithm QuantumSafeRequired;
        MQCFH: Type StrucLength Version Command MsgSeqNumber Control CompCode Reason ParameterCount;
        MQCFBF: Type StrucLength Parameter Operator FilterValueLength FilterValue;
        MQCFBS: Type StrucLength Parameter StringLength String;
        MQCFGR: Type StrucLength Parameter ParameterCount;
        MQCFIF: Type StrucLength Parameter Operator FilterValue;
        MQCFIL: Type StrucLength Parameter Count Values;
        MQCFIL64: Type StrucLength Parameter Count Values;
        MQCFIN: Type StrucLength Parameter Value;
        MQCFIN64: Type StrucLength Parameter Reserved Value;
        MQCFSF: Type StrucLength Parameter Operator CodedCharSetId FilterValueLength FilterValue;
        MQCFSL: Type StrucLength Parameter CodedCharSetId Count StringLength Strings;
        MQCFST: Type StrucLength Parameter CodedCharSetId StringLength String;
        MQEPH: StrucId Version StrucLength Encoding CodedCharSetId Format Flags PCFHeader;
    };
    let all = all();
    assert_eq!(all.len(), expected.len());
    for (layout, expected) in all.iter().zip(expected) {
        let fields = Vec::from_iter(layout.members.iter().map(|it| (it.name, it.offset)));
        assert_eq!((layout.name, layout.size, fields), expected);
    }
}

#[test]
fn every_version_has_the_same_length() {
    macro_rules! lengths {
        ($($name:ident)*) => { [$((stringify!($name), theirs::$name)),*] };
    }
    let expected = lengths! {
        MQAIR_LENGTH_1 MQAIR_LENGTH_2 MQBNO_LENGTH_1 MQBMHO_LENGTH_1 MQBO_LENGTH_1 MQCBC_LENGTH_1 MQCBC_LENGTH_2
        MQCBD_LENGTH_1 MQCMHO_LENGTH_1 MQCTLO_LENGTH_1 MQSCO_LENGTH_1 MQSCO_LENGTH_2 MQSCO_LENGTH_3 MQSCO_LENGTH_4
        MQSCO_LENGTH_5 MQSCO_LENGTH_6 MQSCO_LENGTH_7 MQCSP_LENGTH_1 MQCSP_LENGTH_2 MQCSP_LENGTH_3 MQCNO_LENGTH_1
        MQCNO_LENGTH_2 MQCNO_LENGTH_3 MQCNO_LENGTH_4 MQCNO_LENGTH_5 MQCNO_LENGTH_6 MQCNO_LENGTH_7 MQCNO_LENGTH_8
        MQDMHO_LENGTH_1 MQDMPO_LENGTH_1 MQGMO_LENGTH_1 MQGMO_LENGTH_2 MQGMO_LENGTH_3 MQGMO_LENGTH_4 MQIMPO_LENGTH_1
        MQMD_LENGTH_1 MQMD_LENGTH_2 MQMD1_LENGTH_1 MQMHBO_LENGTH_1 MQOD_LENGTH_1 MQOD_LENGTH_2 MQOD_LENGTH_3
        MQOD_LENGTH_4 MQPD_LENGTH_1 MQPMO_LENGTH_1 MQPMO_LENGTH_2 MQPMO_LENGTH_3 MQSD_LENGTH_1 MQSMPO_LENGTH_1
        MQSRO_LENGTH_1 MQSTS_LENGTH_1 MQSTS_LENGTH_2 MQCIH_LENGTH_1 MQCIH_LENGTH_2 MQDH_LENGTH_1 MQDLH_LENGTH_1
        MQIIH_LENGTH_1 MQMDE_LENGTH_2 MQRFH_LENGTH_1 MQRFH2_LENGTH_2 MQRMH_LENGTH_1 MQTM_LENGTH_1 MQWIH_LENGTH_1
        MQXQH_LENGTH_1 MQCD_LENGTH_1 MQCD_LENGTH_2 MQCD_LENGTH_3 MQCD_LENGTH_4 MQCD_LENGTH_5 MQCD_LENGTH_6
        MQCD_LENGTH_7 MQCD_LENGTH_8 MQCD_LENGTH_9 MQCD_LENGTH_10 MQCD_LENGTH_11 MQCD_LENGTH_12 MQCD_LENGTH_13
        MQEPH_LENGTH_1
    };
    let mut expected = expected.into_iter();
    for layout in all() {
        for (version, length) in layout.versions {
            let name = format!("{}_LENGTH_{version}", layout.name);
            assert_eq!(Some((name.as_str(), *length)), expected.next());
        }
        assert!(
            layout
                .versions
                .last()
                .is_none_or(|(_, length)| *length == layout.size),
            "{}",
            layout.name
        );
    }
}

fn all() -> Vec<ours::Layout> {
    let lists = [
        ours::call_structures,
        ours::message_headers,
        ours::channel_structures,
        ours::pcf_structures,
    ];
    lists.into_iter().flat_map(|list| list()).collect()
}
