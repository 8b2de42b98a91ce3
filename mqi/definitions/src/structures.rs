//! Every structure: its id, the length of each version on 64-bit Linux, and its fields with their initial values.

use std::mem::offset_of;

use crate::{
    structure::{either, structures},
    *,
};

pub type Name = Chars<48>;

const BLANK: Char = Char(b' ');
const MOST: i32 = 999_999_999;

fn id<S: Structure>() -> Chars<4> {
    Chars::padded(S::ID)
}

fn blank<const N: usize>() -> Chars<N> {
    Chars::padded("")
}

fn uncompressed<const N: usize>() -> [i32; N] {
    std::array::from_fn(|index| {
        if index == 0 {
            MQCOMPRESS_NONE
        } else {
            MQCOMPRESS_NOT_AVAILABLE
        }
    })
}

structures! { call_structures:
    MQCHARV "" [] {
        VSPtr: Address, VSOffset, VSBufSize, VSLength, VSCCSID = MQCCSI_APPL
    }
    MQAIR "AIR " [1: 328, 2: 584] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, AuthInfoType = MQAIT_CRL_LDAP, AuthInfoConnName: Chars<264>,
        LDAPUserNamePtr: Address as "PMQCHAR", LDAPUserNameOffset, LDAPUserNameLength, LDAPPassword: Chars<32>,
        OCSPResponderURL: Chars<256>
    }
    MQBNO "BNO " [1: 20] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, ApplType, Timeout = MQBNO_TIMEOUT_AS_DEFAULT, Options
    }
    MQBMHO "BMHO" [1: 12] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options = MQBMHO_DELETE_PROPERTIES
    }
    MQBO "BO  " [1: 12] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options
    }
    MQCBC "CBC " [1: 56, 2: 64] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, CallType, Hobj, CallbackArea: Address,
        ConnectionArea: Address, CompCode, Reason, State, DataLength, BufferLength, Flags, ReconnectDelay
    }
    MQCBD "CBD " [1: 168] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, CallbackType = MQCBT_MESSAGE_CONSUMER, Options,
        CallbackArea: Address, CallbackFunction: Address, CallbackName: Chars<128>,
        MaxMsgLength = MQCBD_FULL_MSG_LENGTH
    }
    MQCMHO "CMHO" [1: 12] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options
    }
    MQCTLO "CTLO" [1: 24] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, Reserved = MQWI_UNLIMITED, ConnectionArea: Address
    }
    MQSCO "SCO " [1: 536, 2: 544, 3: 560, 4: 568, 5: 632, 6: 648, 7: 672] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, KeyRepository: Chars<256>, CryptoHardware: Chars<256>,
        AuthInfoRecCount, AuthInfoRecOffset, AuthInfoRecPtr: Address as "PMQAIR", KeyResetCount, FipsRequired,
        EncryptionPolicySuiteB: [i32; 4] = [MQ_SUITE_B_NONE, 0, 0, 0], CertificateValPolicy,
        CertificateLabel: Chars<64>, KeyRepoPasswordPtr: Address, KeyRepoPasswordOffset, KeyRepoPasswordLength,
        HTTPSCertValidation, HTTPSCertRevocation, HTTPSKeyStorePtr: Address, HTTPSKeyStoreOffset,
        HTTPSKeyStoreLength
    }
    MQCSP "CSP " [1: 56, 2: 80, 3: 104] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, AuthenticationType, Reserved1: [u8; 4], CSPUserIdPtr: Address,
        CSPUserIdOffset, CSPUserIdLength, Reserved2: [u8; 8], CSPPasswordPtr: Address, CSPPasswordOffset,
        CSPPasswordLength, Reserved3: [u8; 8], InitialKeyPtr: Address, InitialKeyOffset, InitialKeyLength,
        Reserved4: [u8; 8], TokenPtr: Address, TokenOffset, TokenLength
    }
    MQCNO "CNO " [1: 12, 2: 24, 3: 152, 4: 168, 5: 200, 6: 224, 7: 256, 8: 272] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, ClientConnOffset, ClientConnPtr: Address,
        ConnTag: [u8; 128], SSLConfigPtr: Address as "PMQSCO", SSLConfigOffset, ConnectionId: [u8; 24],
        SecurityParmsOffset, SecurityParmsPtr: Address as "PMQCSP", CCDTUrlPtr: Address as "PMQCHAR", CCDTUrlOffset,
        CCDTUrlLength, Reserved: [u8; 8], ApplName: Chars<28> = blank(), Reserved2: [u8; 4],
        BalanceParmsPtr: Address as "PMQBNO", BalanceParmsOffset, Reserved3: [u8; 4]
    }
    MQDMHO "DMHO" [1: 12] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options
    }
    MQDMPO "DMPO" [1: 12] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options
    }
    MQGMO "GMO " [1: 72, 2: 80, 3: 100, 4: 112] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, WaitInterval, Signal1, Signal2, ResolvedQName: Name,
        MatchOptions = MQMO_MATCH_MSG_ID | MQMO_MATCH_CORREL_ID, GroupStatus: Char = BLANK,
        SegmentStatus: Char = BLANK, Segmentation: Char = BLANK, Reserved1: Char = BLANK, MsgToken: [u8; 16],
        ReturnedLength = MQRL_UNDEFINED, Reserved2, MsgHandle: i64
    }
    MQIMPO "IMPO" [1: 64] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, RequestedEncoding = MQENC_NATIVE,
        RequestedCCSID = MQCCSI_APPL, ReturnedEncoding = MQENC_NATIVE, ReturnedCCSID, Reserved1,
        ReturnedName: MQCHARV, TypeString: Chars<8>
    }
    MQMD "MD  " [1: 324, 2: 364] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Report, MsgType = MQMT_DATAGRAM, Expiry = MQEI_UNLIMITED,
        Feedback, Encoding = MQENC_NATIVE, CodedCharSetId, Format: Chars<8> = blank(),
        Priority = MQPRI_PRIORITY_AS_Q_DEF, Persistence = MQPER_PERSISTENCE_AS_Q_DEF, MsgId: [u8; 24],
        CorrelId: [u8; 24], BackoutCount, ReplyToQ: Name, ReplyToQMgr: Name, UserIdentifier: Chars<12>,
        AccountingToken: [u8; 32], ApplIdentityData: Chars<32>, PutApplType, PutApplName: Chars<28>,
        PutDate: Chars<8>, PutTime: Chars<8>, ApplOriginData: Chars<4>, GroupId: [u8; 24], MsgSeqNumber = 1, Offset,
        MsgFlags, OriginalLength = MQOL_UNDEFINED
    }
    MQMD1 "MD  " [1: 324] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Report, MsgType = MQMT_DATAGRAM, Expiry = MQEI_UNLIMITED,
        Feedback, Encoding = MQENC_NATIVE, CodedCharSetId, Format: Chars<8> = blank(),
        Priority = MQPRI_PRIORITY_AS_Q_DEF, Persistence = MQPER_PERSISTENCE_AS_Q_DEF, MsgId: [u8; 24],
        CorrelId: [u8; 24], BackoutCount, ReplyToQ: Name, ReplyToQMgr: Name, UserIdentifier: Chars<12>,
        AccountingToken: [u8; 32], ApplIdentityData: Chars<32>, PutApplType, PutApplName: Chars<28>,
        PutDate: Chars<8>, PutTime: Chars<8>, ApplOriginData: Chars<4>
    }
    MQMHBO "MHBO" [1: 12] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options = MQMHBO_PROPERTIES_IN_MQRFH2
    }
    MQOD "OD  " [1: 168, 2: 208, 3: 344, 4: 424] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, ObjectType = MQOT_Q, ObjectName: Name, ObjectQMgrName: Name,
        DynamicQName: Name = Chars::terminated("AMQ.*"), AlternateUserId: Chars<12>, RecsPresent, KnownDestCount,
        UnknownDestCount, InvalidDestCount, ObjectRecOffset, ResponseRecOffset, ObjectRecPtr: Address,
        ResponseRecPtr: Address, AlternateSecurityId: [u8; 40], ResolvedQName: Name, ResolvedQMgrName: Name,
        ObjectString: MQCHARV, SelectionString: MQCHARV, ResObjectString: MQCHARV, ResolvedType
    }
    MQOR "" [] {
        ObjectName: Name, ObjectQMgrName: Name
    }
    MQPD "PD  " [1: 24] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, Support = MQPD_SUPPORT_OPTIONAL, Context,
        CopyOptions = MQCOPY_DEFAULT
    }
    MQPMO "PMO " [1: 128, 2: 160, 3: 184] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, Timeout = -1, Context, KnownDestCount,
        UnknownDestCount, InvalidDestCount, ResolvedQName: Name, ResolvedQMgrName: Name, RecsPresent,
        PutMsgRecFields, PutMsgRecOffset, ResponseRecOffset, PutMsgRecPtr: Address, ResponseRecPtr: Address,
        OriginalMsgHandle: i64, NewMsgHandle: i64, Action, PubLevel = 9
    }
    MQRR "" [] {
        CompCode, Reason
    }
    MQSD "SD  " [1: 344] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, ObjectName: Name, AlternateUserId: Chars<12>,
        AlternateSecurityId: [u8; 40], SubExpiry = MQEI_UNLIMITED, ObjectString: MQCHARV, SubName: MQCHARV,
        SubUserData: MQCHARV, SubCorrelId: [u8; 24], PubPriority = MQPRI_PRIORITY_AS_PUBLISHED,
        PubAccountingToken: [u8; 32], PubApplIdentityData: Chars<32>, SelectionString: MQCHARV, SubLevel = 1,
        ResObjectString: MQCHARV
    }
    MQSMPO "SMPO" [1: 20] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, ValueEncoding = MQENC_NATIVE,
        ValueCCSID = MQCCSI_APPL
    }
    MQSRO "SRO " [1: 16] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Options, NumPubs
    }
    MQSTS "STAT" [1: 224, 2: 280] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, CompCode, Reason, PutSuccessCount, PutWarningCount,
        PutFailureCount, ObjectType = MQOT_Q, ObjectName: Name, ObjectQMgrName: Name, ResolvedObjectName: Name,
        ResolvedQMgrName: Name, ObjectString: MQCHARV, SubName: MQCHARV, OpenOptions, SubOptions
    }
}

structures! { message_headers:
    MQCIH "CIH " [1: 164, 2: 180] {
        StrucId: Chars<4> = id::<Self>(), Version = 2, StrucLength = 180, Encoding, CodedCharSetId,
        Format: Chars<8> = blank(), Flags, ReturnCode, CompCode, Reason, UOWControl = MQCUOWC_ONLY,
        GetWaitInterval = MQCGWI_DEFAULT, LinkType = MQCLT_PROGRAM, OutputDataLength = MQCODL_AS_INPUT,
        FacilityKeepTime, ADSDescriptor, ConversationalTask, TaskEndStatus, Facility: [u8; 8],
        Function: Chars<4> = blank(), AbendCode: Chars<4> = blank(), Authenticator: Chars<8> = blank(),
        Reserved1: Chars<8> = blank(), ReplyToFormat: Chars<8> = blank(), RemoteSysId: Chars<4> = blank(),
        RemoteTransId: Chars<4> = blank(), TransactionId: Chars<4> = blank(), FacilityLike: Chars<4> = blank(),
        AttentionId: Chars<4> = blank(), StartCode: Chars<4> = blank(), CancelCode: Chars<4> = blank(),
        NextTransactionId: Chars<4> = blank(), Reserved2: Chars<8> = blank(), Reserved3: Chars<8> = blank(),
        CursorPosition, ErrorOffset, InputItem, Reserved4
    }
    MQDH "DH  " [1: 48] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, StrucLength, Encoding, CodedCharSetId,
        Format: Chars<8> = blank(), Flags, PutMsgRecFields, RecsPresent, ObjectRecOffset, PutMsgRecOffset
    }
    MQDLH "DLH " [1: 172] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, Reason, DestQName: Name, DestQMgrName: Name, Encoding,
        CodedCharSetId, Format: Chars<8> = blank(), PutApplType, PutApplName: Chars<28>, PutDate: Chars<8>,
        PutTime: Chars<8>
    }
    MQIIH "IIH " [1: 84] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, StrucLength = 84, Encoding, CodedCharSetId,
        Format: Chars<8> = blank(), Flags, LTermOverride: Chars<8> = blank(), MFSMapName: Chars<8> = blank(),
        ReplyToFormat: Chars<8> = blank(), Authenticator: Chars<8> = blank(), TranInstanceId: [u8; 16],
        TranState: Char = BLANK, CommitMode: Char = Char(b'0'), SecurityScope: Char = Char(b'C'),
        Reserved: Char = BLANK
    }
    MQMDE "MDE " [2: 72] {
        StrucId: Chars<4> = id::<Self>(), Version = 2, StrucLength = 72, Encoding = MQENC_NATIVE, CodedCharSetId,
        Format: Chars<8> = blank(), Flags, GroupId: [u8; 24], MsgSeqNumber = 1, Offset, MsgFlags,
        OriginalLength = MQOL_UNDEFINED
    }
    MQRFH "RFH " [1: 32] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, StrucLength = 32, Encoding = MQENC_NATIVE, CodedCharSetId,
        Format: Chars<8> = blank(), Flags
    }
    MQRFH2 "RFH " [2: 36] {
        StrucId: Chars<4> = id::<Self>(), Version = 2, StrucLength = 36, Encoding = MQENC_NATIVE,
        CodedCharSetId = MQCCSI_INHERIT, Format: Chars<8> = blank(), Flags, NameValueCCSID = 1208
    }
    MQRMH "RMH " [1: 108] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, StrucLength = 108, Encoding = MQENC_NATIVE, CodedCharSetId,
        Format: Chars<8> = blank(), Flags, ObjectType: Chars<8> = blank(), ObjectInstanceId: [u8; 24], SrcEnvLength,
        SrcEnvOffset, SrcNameLength, SrcNameOffset, DestEnvLength, DestEnvOffset, DestNameLength, DestNameOffset,
        DataLogicalLength, DataLogicalOffset, DataLogicalOffset2
    }
    MQTM "TM  " [1: 684] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, QName: Name, ProcessName: Name, TriggerData: Chars<64>,
        ApplType, ApplId: Chars<256>, EnvData: Chars<128>, UserData: Chars<128>
    }
    MQTMC2 "" [] {
        StrucId: Chars<4> = Chars::padded("TMC"), Version: Chars<4> = Chars::padded("   2"), QName: Name,
        ProcessName: Name, TriggerData: Chars<64>, ApplType: Chars<4> = blank(), ApplId: Chars<256>,
        EnvData: Chars<128>, UserData: Chars<128>, QMgrName: Name
    }
    MQWIH "WIH " [1: 120] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, StrucLength = 120, Encoding, CodedCharSetId,
        Format: Chars<8> = blank(), Flags, ServiceName: Chars<32> = blank(), ServiceStep: Chars<8> = blank(),
        MsgToken: [u8; 16], Reserved: Chars<32> = blank()
    }
    MQXQH "XQH " [1: 428] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, RemoteQName: Name, RemoteQMgrName: Name, MsgDesc: MQMD1
    }
}

structures! { channel_structures:
    MQCD "" [1: 984, 2: 1312, 3: 1480, 4: 1568, 5: 1584, 6: 1688, 7: 1792, 8: 1888, 9: 1912, 10: 1920, 11: 1984,
        12: 1992, 13: 2000] {
        ChannelName: Chars<20>, Version = 6, ChannelType = MQCHT_SENDER, TransportType = MQXPT_LU62, Desc: Chars<64>,
        QMgrName: Name, XmitQName: Name, ShortConnectionName: Chars<20>, MCAName: Chars<20>, ModeName: Chars<8>,
        TpName: Chars<64>, BatchSize = 50, DiscInterval = 6000, ShortRetryCount = 10, ShortRetryInterval = 60,
        LongRetryCount = MOST, LongRetryInterval = 1200, SecurityExit: Chars<128>, MsgExit: Chars<128>,
        SendExit: Chars<128>, ReceiveExit: Chars<128>, SeqNumberWrap = MOST, MaxMsgLength = 4 << 20,
        PutAuthority = MQPA_DEFAULT, DataConversion, SecurityUserData: Chars<32>, MsgUserData: Chars<32>,
        SendUserData: Chars<32>, ReceiveUserData: Chars<32>, UserIdentifier: Chars<12>, Password: Chars<12>,
        MCAUserIdentifier: Chars<12>, MCAType = MQMCAT_PROCESS, ConnectionName: Chars<264>,
        RemoteUserIdentifier: Chars<12>, RemotePassword: Chars<12>, MsgRetryExit: Chars<128>,
        MsgRetryUserData: Chars<32>, MsgRetryCount = 10, MsgRetryInterval = 1000, HeartbeatInterval = 300,
        BatchInterval, NonPersistentMsgSpeed = MQNPMS_FAST, StrucLength = 2000, ExitNameLength = MQ_EXIT_NAME_LENGTH,
        ExitDataLength = MQ_EXIT_DATA_LENGTH, MsgExitsDefined, SendExitsDefined, ReceiveExitsDefined,
        MsgExitPtr: Address, MsgUserDataPtr: Address, SendExitPtr: Address, SendUserDataPtr: Address,
        ReceiveExitPtr: Address, ReceiveUserDataPtr: Address, ClusterPtr: Address, ClustersDefined, NetworkPriority,
        LongMCAUserIdLength, LongRemoteUserIdLength, LongMCAUserIdPtr: Address, LongRemoteUserIdPtr: Address,
        MCASecurityId: [u8; 40], RemoteSecurityId: [u8; 40], SSLCipherSpec: Chars<32>, SSLPeerNamePtr: Address,
        SSLPeerNameLength, SSLClientAuth, KeepAliveInterval = MQKAI_AUTO, LocalAddress: Chars<48>, BatchHeartbeat,
        HdrCompList: [i32; 2] = uncompressed(), MsgCompList: [i32; 16] = uncompressed(), CLWLChannelRank,
        CLWLChannelPriority, CLWLChannelWeight = 50, ChannelMonitoring, ChannelStatistics, SharingConversations = 10,
        PropertyControl, MaxInstances = MOST, MaxInstancesPerClient = MOST, ClientChannelWeight,
        ConnectionAffinity = MQCAFTY_PREFERRED, BatchDataLimit = 5000, UseDLQ = MQUSEDLQ_YES, DefReconnect,
        CertificateLabel: Chars<64>, SPLProtection, QuantumSafeAlgorithm, QuantumSafeRequired
    }
}

structures! { pcf_structures:
    MQCFH "" [] {
        Type = MQCFT_COMMAND, StrucLength = 36, Version = 1, Command, MsgSeqNumber = 1, Control = MQCFC_LAST,
        CompCode, Reason, ParameterCount
    }
    MQCFBF "" [] {
        Type = MQCFT_BYTE_STRING_FILTER, StrucLength = 20, Parameter, Operator, FilterValueLength,
        FilterValue: [u8; 1]
    }
    MQCFBS "" [] {
        Type = MQCFT_BYTE_STRING, StrucLength = 16, Parameter, StringLength, String: [u8; 1]
    }
    MQCFGR "" [] {
        Type = MQCFT_GROUP, StrucLength = 16, Parameter, ParameterCount
    }
    MQCFIF "" [] {
        Type = MQCFT_INTEGER_FILTER, StrucLength = 20, Parameter, Operator, FilterValue
    }
    MQCFIL "" [] {
        Type = MQCFT_INTEGER_LIST, StrucLength = 16, Parameter, Count, Values: [i32; 1]
    }
    MQCFIL64 "" [] {
        Type = MQCFT_INTEGER64_LIST, StrucLength = 16, Parameter, Count, Values: [i64; 1]
    }
    MQCFIN "" [] {
        Type = MQCFT_INTEGER, StrucLength = 16, Parameter, Value
    }
    MQCFIN64 "" [] {
        Type = MQCFT_INTEGER64, StrucLength = 24, Parameter, Reserved, Value: i64
    }
    MQCFSF "" [] {
        Type = MQCFT_STRING_FILTER, StrucLength = 24, Parameter, Operator, CodedCharSetId, FilterValueLength,
        FilterValue: Chars<1>
    }
    MQCFSL "" [] {
        Type = MQCFT_STRING_LIST, StrucLength = 24, Parameter, CodedCharSetId, Count, StringLength,
        Strings: Chars<1>
    }
    MQCFST "" [] {
        Type = MQCFT_STRING, StrucLength = 20, Parameter, CodedCharSetId, StringLength, String: Chars<1>
    }
    MQEPH "EPH " [1: 68] {
        StrucId: Chars<4> = id::<Self>(), Version = 1, StrucLength = 68, Encoding, CodedCharSetId,
        Format: Chars<8> = blank(), Flags,
        PCFHeader: MQCFH = MQCFH { Type: MQCFT_NONE, Version: 3, ..MQCFH::default() }
    }
}
