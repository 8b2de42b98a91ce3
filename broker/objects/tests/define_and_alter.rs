//! The rules of DEFINE and ALTER, as the admin service's callers meet them.

use std::time::Duration;

use ferrymq_objects::*;
use ferrymq_proto::{
    Error, Reason, Timestamp,
    link::{ChannelType, Compression, Dialing, Transport},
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
                    USAGE=XMITQ MSGDLVSQ=FIFO DEFSOPT=EXCL BOTHRESH=3 BOQNAME=BAD TRIGTYPE=DEPTH \
                    TRIGDPTH=5 TRIGMPRI=6 TRIGDATA=data INITQ=INIT PROCESS=p QDEPTHHI=90 \
                    QDPLOEV=ENABLED DISTL=YES DEFBIND=GROUP CLWLUSEQ=ANY";
    let put = PutDefaults {
        put_enabled: false,
        persistent: true,
        priority: 4,
        bind: ferrymq_proto::v1::Bind::Group,
        longest_life: None,
    };
    let expected = LocalQueueConfig {
        stream: None,
        put,
        spreading: ferrymq_objects::Spreading {
            advertised: false,
            prefers_local: Some(false),
        },
        get_enabled: false,
        max_depth: 7,
        max_message_length: 8,
        transmission: true,
        fifo: true,
        shareable: true,
        default_exclusive: true,
        backout_threshold: 3,
        backout_queue: "BAD".parse().ok(),
        dynamic: None,
        trigger: TriggerConfig {
            enabled: false,
            kind: TriggerType::Depth,
            depth: 5,
            priority: 6,
            data: "data".into(),
            initiation_queue: "INIT".parse().ok(),
            process: Some("p".into()),
        },
        events: DepthEvents {
            high_percent: 90,
            low_percent: 20,
            high: false,
            low: true,
            full: true,
        },
    };
    let config = define(catalog, Qlocal, "Q", settings);
    assert_eq!(config, Config::LocalQueue(expected));

    let expected = RemoteQueueConfig {
        put,
        queue: "q".parse().ok(),
        queue_manager: "B".parse().ok(),
        transmission_queue: None,
    };
    let settings = "PUT=DISABLED DEFPSIST=YES DEFPRTY=4 DEFBIND=GROUP RNAME=q RQMNAME=B XMITQ=";
    let config = define(catalog, Qremote, "R", settings);
    assert_eq!(config, Config::RemoteQueue(expected));

    let expected = AliasQueueConfig {
        put,
        get_enabled: true,
        target: "Q".parse().ok(),
        to_topic: false,
    };
    let settings = "PUT=DISABLED DEFPSIST=YES DEFPRTY=4 DEFBIND=GROUP targq=Q TARGTYPE=QUEUE";
    let config = define(catalog, Qalias, "A", settings);
    assert_eq!(config, Config::AliasQueue(expected));

    let expected = ProcessConfig {
        application_type: 6,
        application_id: "/bin/p".into(),
        environment: "&".into(),
        user_data: "u".into(),
    };
    let config = define(
        catalog,
        Process,
        "Q",
        "APPLICID=/bin/p ENVRDATA=& USERDATA=u",
    );
    assert_eq!(config, Config::Process(expected));

    let expected = ReceiverConfig {
        end: ChannelEnd {
            channel_type: ChannelType::Receiver,
            partner: "A".parse().ok(),
            dialing: Dialing {
                only: Some(Transport::Tcp),
                ..Dialing::default()
            },
            limits: ChannelLimits {
                batch_messages: 7,
                message_bytes: 0,
                fast: false,
            },
            compression: vec![Compression::Lz4],
            sequence_wrap: 100,
        },
        use_dead_letter_queue: false,
        retry_count: 10,
        retry_interval: Duration::from_millis(25),
    };
    let settings = "CHLTYPE=RCVR BATCHSZ=7 MAXMSGL=0 NPMSPEED=NORMAL USEDLQ=NO MRTMR=25 \
                    RQMNAME=A TRPTYPE=TLS COMPMSG=RLE SEQWRAP=100";
    let config = define(catalog, Channel, "R", settings);
    assert_eq!(config, Config::Receiver(expected));

    let expected = SenderConfig {
        end: ChannelEnd {
            channel_type: ChannelType::Sender,
            partner: None,
            dialing: Dialing {
                connection_name: "b(1415)".into(),
                ..Dialing::default()
            },
            limits: ChannelLimits {
                batch_messages: 50,
                message_bytes: 4_194_304,
                fast: true,
            },
            compression: vec![Compression::Unspecified],
            sequence_wrap: 999_999_999,
        },
        transmission_queue: "B".parse().ok(),
        batch_bytes: Some(5_120_000),
        batch_interval: Duration::ZERO,
        convert: false,
        heartbeat: Duration::from_secs(300),
        disconnect_after: None,
        short_retry_count: 10,
        short_retry_interval: Duration::from_secs(3),
        long_retry_count: 999_999_999,
        long_retry_interval: Duration::from_secs(9),
        use_dead_letter_queue: true,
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
        checks_channel_rules: true,
        network_obstacle: None,
        cluster_obstacle: None,
        max_channels: 10_000,
        max_active_channels: 10_000,
        most_channels_used: 999_999_999,
        prefers_local: true,
        max_message_length: 4_194_304,
        max_handles: 256,
        max_uncommitted: 5,
        default_transmission_queue: "HUB".parse().ok(),
        dead_letter_queue: "SYSTEM.DEAD.LETTER.QUEUE".parse().ok(),
        trigger_interval: Duration::from_millis(999_999_999),
        performance_events: false,
        max_property_bytes: None,
    };
    let altered = alter(catalog, Qmgr, "", "MAXUMSGS=5 DEFXMITQ=HUB").unwrap();
    assert_eq!(altered.config(), Config::QueueManager(expected.clone()));
    assert_eq!(shown(&altered, "QMNAME CCSID"), "QM 1208");

    let expected = QueueManagerConfig {
        max_uncommitted: 10_000,
        default_transmission_queue: None,
        dead_letter_queue: None,
        trigger_interval: Duration::ZERO,
        performance_events: true,
        max_property_bytes: Some(0),
        ..expected
    };
    let altered = alter(
        catalog,
        Qmgr,
        "",
        "DEADQ= TRIGINT=0 PERFMEV=ENABLED MAXPROPL=0",
    )
    .unwrap();
    assert_eq!(altered.config(), Config::QueueManager(expected));
}

#[test]
fn an_application_type_is_a_keyword_or_a_number() {
    for (given, number) in [
        ("unix", 6),
        ("DEF", 6),
        ("WINDOWSNT", 11),
        ("CICS", 1),
        ("65536", 65536),
    ] {
        let config = define(&mut catalog(), Process, "P", &format!("APPLTYPE={given}"));
        assert!(
            matches!(config, Config::Process(p) if p.application_type == number),
            "{given}"
        );
    }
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
        (Channel, "N", "CHLTYPE=FAX", 4005),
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
        (Qalias, "Q", "", 4002),
        (Qmodel, "Q", "", 4002),
        (Process, "A-B", "", 2152),
        (Namelist, "", "", 2152),
        (Qlocal, "N", "DEFTYPE=PERMDYN", 4005),
        (Qmodel, "N", "DEFTYPE=PREDEFINED", 4005),
        (Qlocal, "N", "PROCESS=A-B", 4005),
        (Qlocal, "N", "TRIGDPTH=0", 4005),
        (Qlocal, "N", "QDEPTHHI=101", 4005),
        (Qalias, "N", "TARGET=A TARGQ=B", 4005),
        (Qalias, "N", "TARGTYPE=CHANNEL", 4005),
        (Process, "N", "APPLTYPE=-1", 4005),
        (Process, "N", "APPLTYPE=PDP11", 4005),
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
fn text_for_a_trigger_message_is_limited_in_bytes() {
    for (object_type, keyword, bytes) in [
        (Qlocal, "TRIGDATA", 64),
        (Process, "APPLICID", 256),
        (Process, "ENVRDATA", 128),
        (Process, "USERDATA", 128),
    ] {
        let fits = format!("{keyword}={}", "é".repeat(bytes / 2));
        let define = |settings: &str| catalog().define(&request(object_type, "N", settings), LATER);
        assert_eq!(shown(&define(&fits).unwrap(), keyword).len(), bytes);
        let error = define(&format!("{fits}x")).unwrap_err();
        assert!(
            error.cause().contains(&format!("{} bytes", bytes + 1)),
            "{error}"
        );
    }
}

#[test]
fn a_namelist_holds_up_to_256_names_in_order() {
    let define = |object_type, keyword: &str, names: &[&str]| {
        let mut request = request(object_type, "N", "");
        let names = Value::List(names.iter().map(|&name| name.into()).collect());
        request.attributes.insert(keyword.into(), names.to_wire());
        catalog().define(&request, LATER)
    };
    let list = define(Namelist, "NAMES", &["B", "a  ", "B"]).unwrap();
    assert_eq!(shown(&list, "NAMES NAMCOUNT"), "B,a,B 3");
    assert_eq!(Definition::from_object(&list.to_object()).unwrap(), list);
    for (names, count) in [(&[" "][..], "0"), (&["A"; 256], "256")] {
        assert_eq!(
            shown(&define(Namelist, "NAMES", names).unwrap(), "NAMCOUNT"),
            count
        );
    }
    for (result, fault) in [
        (define(Namelist, "NAMES", &["A"; 257]), "257 names"),
        (define(Namelist, "NAMES", &["A", "B-C"]), "B-C"),
        (define(Qalias, "TARGET", &["A"]), "not a list"),
    ] {
        let error = result.unwrap_err();
        assert!(error.cause().contains(fault), "{error}");
    }
}

#[test]
fn a_model_makes_a_dynamic_local_queue() {
    let mut catalog = catalog();
    define(
        &mut catalog,
        Qmodel,
        "KEPT",
        "DEFTYPE=PERMDYN MAXDEPTH=9 INITQ=I",
    );
    let dynamic = |queue: &Definition| match queue.config() {
        Config::LocalQueue(config) => config.dynamic,
        other => panic!("{other:?}"),
    };
    let reply = catalog
        .instantiate("SYSTEM.DEFAULT.MODEL.QUEUE", "AMQ.1", LATER)
        .unwrap();
    assert_eq!(shown(&reply, "SHARE DEFSOPT"), "false EXCL");
    assert_eq!(dynamic(&reply), Some(Dynamic::Temporary));

    let queue = catalog.instantiate("KEPT", "Q", LATER).unwrap();
    assert_eq!(
        shown(&queue, "MAXDEPTH INITQ CRDATE ALTDATE"),
        "9 I 2028-02-29 2028-02-29"
    );
    assert_eq!(Definition::from_object(&queue.to_object()).unwrap(), queue);
    catalog.insert(queue);
    let altered = alter(&catalog, Qlocal, "Q", "MAXDEPTH=1").unwrap();
    assert_eq!(dynamic(&altered), Some(Dynamic::Permanent));

    let mut like = request(Qlocal, "COPY", "");
    like.like = "Q".into();
    assert_eq!(dynamic(&catalog.define(&like, LATER).unwrap()), None);

    for (model, name, code) in [
        ("KEPT", "Q", 2100),
        ("KEPT", "KEPT", 2100),
        ("KEPT", "A-B", 2152),
        ("Q", "N", 4002),
        ("NONE", "N", 2085),
    ] {
        let error = catalog.instantiate(model, name, LATER).unwrap_err();
        assert_eq!(error.reason().code(), code, "{error}");
    }
}

#[test]
fn the_standard_objects_include_a_dead_letter_queue_that_takes_anything() {
    let mut catalog = catalog();
    for request in standard_objects() {
        catalog.insert(catalog.define(&request, CREATED).unwrap());
    }
    let name = shown(catalog.find(Qmgr, "").unwrap(), "DEADQ");
    let queue = catalog.find(Qlocal, &name).unwrap();
    assert_eq!(shown(queue, "MAXDEPTH MAXMSGL"), "999999999 104857600");
    for name in [
        "SYSTEM.DEFAULT.INITIATION.QUEUE",
        "SYSTEM.CHANNEL.INITQ",
        "SYSTEM.ADMIN.PERFM.EVENT",
    ] {
        assert!(!catalog.find(Qlocal, name).unwrap().is_template());
    }
}

#[test]
fn a_misspelt_attribute_gets_the_nearest_keyword() {
    let error = |settings| {
        let result = catalog().define(&request(Qlocal, "Q", settings), LATER);
        result.unwrap_err().to_string()
    };
    assert_eq!(
        error("maxdepht=1"),
        "4005 ATTR_VALUE_ERROR: unknown attribute MAXDEPHT for QLOCAL. Did you mean MAXDEPTH?"
    );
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
