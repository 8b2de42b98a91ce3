//! The rules of DEFINE and ALTER, as the admin service's callers meet them.

use std::time::Duration;

use ferrymq_objects::*;
use ferrymq_proto::{
    Error, Reason, Timestamp,
    v1::{self, ObjectType, ObjectType::*},
};

const CREATED: Timestamp = Timestamp::from_micros(1_746_564_199_000_000);
const LATER: Timestamp = Timestamp::from_micros(1_835_395_201_000_000);
const SENDER: &str = "CHLTYPE=SDR CONNAME=b(1415) XMITQ=B";

fn catalog() -> Catalog {
    Catalog::new(&"QM".parse().unwrap())
}

/// `settings` is a list of `KEYWORD=text`.
fn request(object_type: ObjectType, name: &str, settings: &str) -> v1::DefineObjectRequest {
    let setting = |setting: &str| {
        let (keyword, text) = setting.split_once('=').unwrap();
        (keyword.to_owned(), Value::Text(text.into()).to_wire())
    };
    v1::DefineObjectRequest {
        r#type: object_type.into(),
        name: name.into(),
        attributes: settings.split_terminator(' ').map(setting).collect(),
        ..Default::default()
    }
}

fn define(catalog: &mut Catalog, object_type: ObjectType, name: &str, settings: &str) -> Config {
    let request = request(object_type, name, settings);
    let definition = catalog.define(&request, CREATED).unwrap();
    catalog.insert(definition.clone());
    definition.config()
}

fn alter(
    catalog: &Catalog,
    object_type: ObjectType,
    name: &str,
    settings: &str,
) -> Result<Definition, Error> {
    let request = v1::AlterObjectRequest {
        r#type: object_type.into(),
        name: name.into(),
        attributes: request(object_type, name, settings).attributes,
        force: false,
    };
    catalog.alter(&request, LATER)
}

fn shown(definition: &Definition, keywords: &str) -> String {
    let values = keywords.split(' ').map(|k| definition.value(k).unwrap());
    let values: Vec<_> = values.map(Value::to_string).collect();
    values.join(" ")
}

#[test]
fn every_attribute_reaches_its_field() {
    let catalog = &mut catalog();
    let settings = "put=disabled DefPsist=Yes DEFPRTY=4 GET=DISABLED MAXDEPTH=7 MAXMSGL=8 \
                    USAGE=XMITQ MSGDLVSQ=FIFO DEFSOPT=EXCL";
    let put = PutDefaults {
        put_enabled: false,
        persistent: true,
        priority: 4,
    };
    let expected = LocalQueueConfig {
        put,
        get_enabled: false,
        max_depth: 7,
        max_message_length: 8,
        transmission: true,
        fifo: true,
        shareable: true,
        default_exclusive: true,
    };
    let config = define(catalog, Qlocal, "Q", settings);
    assert_eq!(config, Config::LocalQueue(expected));

    let expected = RemoteQueueConfig {
        put,
        queue: "q".parse().ok(),
        queue_manager: "B".parse().ok(),
        transmission_queue: None,
    };
    let settings = "PUT=DISABLED DEFPSIST=YES DEFPRTY=4 RNAME=q RQMNAME=B XMITQ=";
    let config = define(catalog, Qremote, "R", settings);
    assert_eq!(config, Config::RemoteQueue(expected));

    let expected = SenderConfig {
        connection_name: "b(1415)".into(),
        transmission_queue: "B".parse().ok(),
        limits: ChannelLimits {
            batch_messages: 50,
            message_bytes: 4_194_304,
            fast: true,
        },
        heartbeat: Duration::from_secs(300),
        disconnect_after: None,
        short_retry_count: 10,
        short_retry_interval: Duration::from_secs(3),
        long_retry_count: 999_999_999,
        long_retry_interval: Duration::from_secs(9),
    };
    let config = define(
        catalog,
        Channel,
        "C",
        &format!("{SENDER} DISCINT=0 LONGTMR=9"),
    );
    assert_eq!(config, Config::Sender(expected));

    let expected = ListenerConfig {
        port: 1414,
        address: "::1".into(),
        starts_with_queue_manager: true,
    };
    let config = define(catalog, Listener, "L", "IPADDR=::1 CONTROL=STARTONLY");
    assert_eq!(config, Config::Listener(expected));

    let expected = QueueManagerConfig {
        max_message_length: 4_194_304,
        max_handles: 256,
        max_uncommitted: 5,
        default_transmission_queue: "HUB".parse().ok(),
    };
    let altered = alter(catalog, Qmgr, "", "MAXUMSGS=5 DEFXMITQ=HUB").unwrap();
    assert_eq!(altered.config(), Config::QueueManager(expected));
}

#[test]
fn what_is_left_out_comes_from_like_or_the_current_template() {
    let mut catalog = catalog();
    let template = alter(&catalog, Qlocal, "SYSTEM.DEFAULT.LOCAL.QUEUE", "DEFPRTY=3").unwrap();
    catalog.insert(template);
    define(&mut catalog, Qlocal, "A", "MAXDEPTH=9 DEFPRTY=1");

    let mut like = request(Qlocal, "B", "DEFPRTY=2");
    like.like = "A".into();
    let copy = catalog.define(&like, LATER).unwrap();
    assert_eq!(shown(&copy, "MAXDEPTH DEFPRTY CRDATE"), "9 2 2028-02-29");

    let mut replace = request(Qlocal, "A", "");
    replace.replace = true;
    let replaced = catalog.define(&replace, LATER).unwrap();
    assert_eq!(
        shown(&replaced, "MAXDEPTH DEFPRTY CRDATE CRTIME ALTDATE ALTTIME"),
        "5000 3 2025-05-06 20.43.19 2028-02-29 00.00.01"
    );

    let altered = alter(&catalog, Qlocal, "A", "DEFPRTY=5").unwrap();
    assert_eq!(shown(&altered, "MAXDEPTH DEFPRTY"), "9 5");
}

#[test]
fn each_mistake_has_its_reason() {
    let mut catalog = catalog();
    define(&mut catalog, Qlocal, "Q", "");
    define(&mut catalog, Channel, "C", SENDER);
    let long_description = format!("DESCR={}", "é".repeat(65));
    for (object_type, name, settings, code) in [
        (Qlocal, "Q", "", 2100),
        (Qremote, "Q", "", 4002),
        (Channel, "C", "CHLTYPE=RCVR", 4002),
        (Qlocal, "A-B", "", 2152),
        (Channel, "TWENTY.ONE.CHARACTERS", "CHLTYPE=RCVR", 2152),
        (Queue, "N", "", 2043),
        (Qmgr, "N", "", 2043),
        (Unspecified, "N", "", 2043),
        (Channel, "N", "", 3228),
        (Channel, "N", "CHLTYPE=SDR XMITQ=B", 3228),
        (Channel, "N", "CHLTYPE=SVRCONN", 2298),
        (Channel, "N", "CHLTYPE=RCVR XMITQ=B", 4005),
        (Channel, "N", "CHLTYPE=SDR XMITQ=B CONNAME=b:1", 4005),
        (Qlocal, "N", "MAXDEPTH=-1", 4005),
        (Qlocal, "N", "MAXDEPTH=1000000000", 4005),
        (Qlocal, "N", "MAXDEPTH=1 maxdepth=2", 4005),
        (Qlocal, "N", "CURDEPTH=1", 4005),
        (Qlocal, "N", "SHARE=YES", 4005),
        (Qlocal, "N", "DESCR=a\nb", 4005),
        (Qlocal, "N", &long_description, 4005),
        (Qremote, "N", "RNAME=A-B", 4005),
        (Listener, "N", "PORT=65536", 4005),
    ] {
        let result = catalog.define(&request(object_type, name, settings), LATER);
        assert_eq!(result.unwrap_err().reason().code(), code, "{settings}");
    }
    for (object_type, name, settings, code) in [
        (Qlocal, "N", "", 2085),
        (Channel, "N", "", 4032),
        (Qremote, "Q", "", 4002),
        (Channel, "C", "CHLTYPE=RCVR", 4002),
        (Channel, "C", "XMITQ=", 3228),
    ] {
        let error = alter(&catalog, object_type, name, settings).unwrap_err();
        assert_eq!(error.reason().code(), code, "{error}");
    }
    let mut like = request(Qremote, "N", "");
    like.like = "Q".into();
    let error = catalog.define(&like, LATER).unwrap_err();
    assert_eq!(error.reason(), Reason::LIKE_OBJECT_WRONG_TYPE);
}

#[test]
fn a_misspelt_attribute_is_told_from_one_that_is_not_offered() {
    let error = |settings| {
        let result = catalog().define(&request(Qlocal, "Q", settings), LATER);
        result.unwrap_err().to_string()
    };
    assert_eq!(
        error("maxdepht=1"),
        "4005 ATTR_VALUE_ERROR: unknown attribute MAXDEPHT for QLOCAL. Did you mean MAXDEPTH?"
    );
    assert!(error("MAXFSIZE=1").contains("does not offer the attribute MAXFSIZE"));
}

#[test]
fn the_stored_form_reads_back_even_from_an_older_version() {
    let mut catalog = catalog();
    define(&mut catalog, Channel, "C", SENDER);
    define(&mut catalog, Qlocal, "Q", "MAXDEPTH=9 DESCR=é");
    for definition in catalog.iter() {
        let read = Definition::from_object(&definition.to_object()).unwrap();
        assert_eq!(&read, definition);
        assert_eq!(read.config(), definition.config());
    }
    let mut older = catalog.find(Queue, "Q").unwrap().to_object();
    older.attributes.remove("MAXDEPTH");
    let read = Definition::from_object(&older).unwrap();
    assert_eq!(shown(&read, "MAXDEPTH DESCR"), "5000 é");
}

#[test]
fn listings_go_by_type_and_generic_name() {
    let mut catalog = catalog();
    for (object_type, name) in [
        (Qlocal, "B"),
        (Qremote, "AB"),
        (Qlocal, "A"),
        (Listener, "A"),
    ] {
        define(&mut catalog, object_type, name, "");
    }
    catalog.remove(Qremote, "B");
    let names = |catalog: &Catalog, object_type, pattern| {
        let found = catalog.matching(object_type, pattern);
        found.map(Definition::name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(&catalog, Queue, "A*"), "A AB");
    assert_eq!(names(&catalog, Queue, "A"), "A");
    assert_eq!(
        names(&catalog, Qlocal, ""),
        "A B SYSTEM.DEFAULT.LOCAL.QUEUE"
    );
    assert_eq!(names(&catalog, Qmgr, "OTHER"), "QM");
    catalog.remove(Qlocal, "A");
    assert_eq!(names(&catalog, Queue, "A*"), "AB");
    assert_eq!(names(&catalog, Listener, "A*"), "A");
}
