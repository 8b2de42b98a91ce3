//! The functions, as C declares them. Each also ends with pointers to its completion code and reason.

#[rustfmt::skip]
pub const VERBS: &[(&str, &str)] = &[
    ("MQBACK", "MQHCONN connection"),
    ("MQBEGIN", "MQHCONN connection, PMQVOID options"),
    ("MQBUFMH", "MQHCONN connection, MQHMSG message, PMQVOID options, PMQVOID descriptor, MQLONG length, PMQVOID buffer, PMQLONG dataLength"),
    ("MQCB", "MQHCONN connection, MQLONG operation, PMQVOID callback, MQHOBJ object, PMQVOID descriptor, PMQVOID options"),
    ("MQCLOSE", "MQHCONN connection, PMQHOBJ object, MQLONG options"),
    ("MQCMIT", "MQHCONN connection"),
    ("MQCONN", "PMQCHAR name, PMQHCONN connection"),
    ("MQCONNX", "PMQCHAR name, PMQCNO options, PMQHCONN connection"),
    ("MQCRTMH", "MQHCONN connection, PMQVOID options, PMQHMSG message"),
    ("MQCTL", "MQHCONN connection, MQLONG operation, PMQVOID options"),
    ("MQDISC", "PMQHCONN connection"),
    ("MQDLTMH", "MQHCONN connection, PMQHMSG message, PMQVOID options"),
    ("MQDLTMP", "MQHCONN connection, MQHMSG message, PMQVOID options, PMQVOID name"),
    ("MQGET", "MQHCONN connection, MQHOBJ object, PMQVOID descriptor, PMQVOID options, MQLONG length, PMQVOID buffer, PMQLONG dataLength"),
    ("MQINQ", "MQHCONN connection, MQHOBJ object, MQLONG selectorCount, PMQLONG selectors, MQLONG integerCount, PMQLONG integers, MQLONG textLength, PMQCHAR text"),
    ("MQINQMP", "MQHCONN connection, MQHMSG message, PMQVOID options, PMQVOID name, PMQVOID descriptor, PMQLONG type, MQLONG length, PMQVOID value, PMQLONG dataLength"),
    ("MQMHBUF", "MQHCONN connection, MQHMSG message, PMQVOID options, PMQVOID name, PMQVOID descriptor, MQLONG length, PMQVOID buffer, PMQLONG dataLength"),
    ("MQOPEN", "MQHCONN connection, PMQVOID descriptor, MQLONG options, PMQHOBJ object"),
    ("MQPUT", "MQHCONN connection, MQHOBJ object, PMQVOID descriptor, PMQVOID options, MQLONG length, PMQVOID buffer"),
    ("MQPUT1", "MQHCONN connection, PMQVOID object, PMQVOID descriptor, PMQVOID options, MQLONG length, PMQVOID buffer"),
    ("MQSET", "MQHCONN connection, MQHOBJ object, MQLONG selectorCount, PMQLONG selectors, MQLONG integerCount, PMQLONG integers, MQLONG textLength, PMQCHAR text"),
    ("MQSETMP", "MQHCONN connection, MQHMSG message, PMQVOID options, PMQVOID name, PMQVOID descriptor, MQLONG type, MQLONG length, PMQVOID value"),
    ("MQSTAT", "MQHCONN connection, MQLONG type, PMQVOID status"),
    ("MQSUB", "MQHCONN connection, PMQVOID descriptor, PMQHOBJ object, PMQHOBJ subscription"),
    ("MQSUBRQ", "MQHCONN connection, MQHOBJ subscription, MQLONG action, PMQVOID options"),
];

pub const CONVERSION: &[(&str, &str)] = &[(
    "MQXCNVC",
    "MQHCONN connection, MQLONG options, MQLONG sourceCcsid, MQLONG sourceLength, PMQCHAR source, MQLONG targetCcsid, MQLONG targetLength, PMQCHAR target, PMQLONG dataLength",
)];

/// Those that bindings link with. Each fails with 2298.
#[rustfmt::skip]
pub const BAGS: &[(&str, &str)] = &[
    ("mqAddByteString", "MQHBAG bag, MQLONG selector, MQLONG length, PMQBYTE buffer"),
    ("mqAddInquiry", "MQHBAG bag, MQLONG selector"),
    ("mqAddInteger", "MQHBAG bag, MQLONG selector, MQLONG value"),
    ("mqAddIntegerFilter", "MQHBAG bag, MQLONG selector, MQLONG value, MQLONG comparison"),
    ("mqAddString", "MQHBAG bag, MQLONG selector, MQLONG length, PMQCHAR buffer"),
    ("mqAddStringFilter", "MQHBAG bag, MQLONG selector, MQLONG length, PMQCHAR buffer, MQLONG comparison"),
    ("mqCountItems", "MQHBAG bag, MQLONG selector, PMQLONG count"),
    ("mqCreateBag", "MQLONG options, PMQHBAG bag"),
    ("mqDeleteBag", "PMQHBAG bag"),
    ("mqExecute", "MQHCONN connection, MQLONG command, MQHBAG options, MQHBAG request, MQHBAG response, MQHOBJ commandQueue, MQHOBJ replyQueue"),
    ("mqInquireBag", "MQHBAG bag, MQLONG selector, MQLONG index, PMQHBAG value"),
    ("mqInquireByteString", "MQHBAG bag, MQLONG selector, MQLONG index, MQLONG length, PMQBYTE buffer, PMQLONG dataLength"),
    ("mqInquireInteger", "MQHBAG bag, MQLONG selector, MQLONG index, PMQLONG value"),
    ("mqInquireItemInfo", "MQHBAG bag, MQLONG selector, MQLONG index, PMQLONG foundSelector, PMQLONG type"),
    ("mqInquireString", "MQHBAG bag, MQLONG selector, MQLONG index, MQLONG length, PMQCHAR buffer, PMQLONG dataLength, PMQLONG ccsid"),
];
