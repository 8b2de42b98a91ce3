//! Channels and restarts change nothing of a message. Only a get converts it.

use ferrymq_client::{
    AccountingToken, Context, ContextAccess, Descriptor, Id, Message, MessageExt, MessageFlags,
    MessageType, Origin, Property, PropertyValue, Timestamp,
};
use ferrymq_integration_tests::{QueueManager, Root, block_on};

/// "Hello, 42!" in CCSID 37.
const EBCDIC: &[u8] = b"\xC8\x85\x93\x93\x96\x6B\x40\xF4\xF2\x5A";
/// "中文 ok" in CCSID 1381.
const CHINESE: &[u8] = b"\xD6\xD0\xCE\xC4 ok";

#[test]
fn every_field_and_property_arrives_unchanged() {
    let sent = message_with_every_field();
    let c = carried(async |a| {
        let connection = a.connect().await;
        let open = connection.open("ORDERS@C").for_output();
        let orders = open.allow_context(ContextAccess::SetAll).await.unwrap();
        let put = orders.put(sent.clone()).context(Context::SetAll);
        put.await.unwrap();
    });
    assert_eq!(take(&c), sent);
}

#[test]
fn defaults_and_context_are_those_of_the_first_queue_manager() {
    let mut accepted = None;
    let c = carried(async |a| {
        a.mqsc("DEFINE QREMOTE(URGENT) RNAME(ORDERS) RQMNAME(C) XMITQ(B) DEFPRTY(6) DEFPSIST(YES)");
        let options = a.connect_options().application("payroll");
        let connection = options.connect().await.unwrap();
        let mut message = Message::default();
        message.descriptor.reply_to = "REPLIES".parse().ok();
        accepted = Some(connection.put("URGENT", message).await.unwrap());
    });
    let (accepted, got) = (accepted.unwrap(), take(&c).descriptor);
    assert_eq!((got.priority, got.persistent), (Some(6), Some(true)));
    assert_eq!(got.reply_to.unwrap().to_string(), "REPLIES@A");
    assert_eq!(got.msg_id, accepted.msg_id);
    let origin = Origin::new(Origin::UNIX, "payroll".into(), accepted.put_time);
    assert_eq!(got.origin, origin);
    assert_ne!(got.identity.user, "");
}

#[test]
fn text_crosses_as_it_is_and_is_converted_by_the_get() {
    let cases = [
        (37, EBCDIC, 1208, "Hello, 42!".as_bytes()),
        (1381, CHINESE, 1208, "中文 ok".as_bytes()),
        (1208, "Hello, 42!".as_bytes(), 37, EBCDIC),
        (1208, "中文 ok".as_bytes(), 1381, CHINESE),
    ];
    let c = carried(async |a| {
        let connection = a.connect().await;
        for (ccsid, bytes, ..) in cases {
            let mut message = Message::new(bytes);
            message.descriptor.format = Descriptor::TEXT_FORMAT.into();
            message.descriptor.ccsid = ccsid;
            connection.put("ORDERS@C", message).await.unwrap();
        }
    });
    let printed = c.ferry("browse", &["ORDERS", "--convert", "1208"], "");
    assert_eq!(printed.succeeds(), "Hello, 42!\n中文 ok\n".repeat(2));
    block_on(async {
        let connection = c.connect().await;
        let open = connection.open("ORDERS").for_browse().for_input();
        let orders = open.await.unwrap();
        for (ccsid, bytes, target, converted) in cases {
            let stored = orders.browse_first().await.unwrap().unwrap();
            assert_eq!((stored.descriptor.ccsid, &*stored.body), (ccsid, bytes));
            let got = orders.get().convert(target).await.unwrap().unwrap();
            assert_eq!((got.descriptor.ccsid, &*got.body), (target, converted));
        }
    });
}

#[test]
fn a_backout_count_outlasts_a_restart() {
    let mut c = carried(async |a| a.put("ORDERS@C", "difficult\n"));
    block_on(async {
        let connection = c.connect().await;
        let orders = connection.open("ORDERS").for_input().await.unwrap();
        for count in 0..2 {
            let got = orders.get().syncpoint().await.unwrap().unwrap();
            assert_eq!(got.descriptor.backout_count, count);
            connection.backout().await.unwrap();
        }
        // Its sync takes all that came before it to disk.
        let later = Message::text("later");
        connection.put("ORDERS", later).await.unwrap();
    });
    c.crash_and_restart();
    assert_eq!(take(&c).descriptor.backout_count, 2);
}

/// Has what `put` leaves on A read back from the disk at each queue manager. Returns C.
fn carried(put: impl AsyncFnOnce(&QueueManager)) -> QueueManager {
    let [mut a, mut b, mut c] = Root::temporary().three_sites();
    a.mqsc("STOP CHANNEL(A.B)");
    b.mqsc("STOP CHANNEL(B.C)");
    block_on(put(&a));
    for (site, next) in [(&mut a, "B"), (&mut b, "C")] {
        site.crash_and_restart();
        site.mqsc(&format!("START CHANNEL({}.{next})", site.name()));
        site.wait_until_empty(next);
    }
    c.crash_and_restart();
    c
}

fn take(c: &QueueManager) -> Message {
    block_on(async {
        let connection = c.connect().await;
        let orders = connection.open("ORDERS").for_input().await.unwrap();
        orders.get().await.unwrap().expect("it arrived")
    })
}

/// All but the expiry, which runs down.
fn message_with_every_field() -> Message {
    let mut message = Message::new((0..=255).collect::<Vec<u8>>());
    let it = &mut message.descriptor;
    // Exception reports, and PASS_CORREL_ID.
    it.report = 0x100_0040;
    it.msg_type = MessageType(70_000);
    it.feedback = 80_000;
    (it.encoding, it.ccsid, it.format) = (785, 500, Descriptor::TEXT_FORMAT.into());
    it.priority = Some(7);
    [it.msg_id, it.correl_id, it.group_id] = [1, 2, 3].map(|byte| Id::new([byte; 24]));
    it.reply_to = "REPLIES@ELSEWHERE".parse().ok();
    it.identity.user = "clerk".into();
    it.identity.accounting_token = AccountingToken::new([4; 32]);
    it.identity.data = "branch 7".into();
    it.origin = Origin::new(28, "teller".into(), Timestamp::from_micros(1_234_567_890));
    it.origin.data = "ATM".into();
    it.flags = MessageFlags::SEGMENTATION_ALLOWED | MessageFlags::SEGMENT | MessageFlags::IN_GROUP;
    (it.msg_seq_number, it.offset, it.original_length) = (5, 96, Some(256));
    let values = [
        PropertyValue::Null,
        true.into(),
        vec![0, 255].into(),
        i8::MIN.into(),
        i16::MIN.into(),
        i32::MIN.into(),
        i64::MAX.into(),
        0.1f32.into(),
        0.1f64.into(),
        "größe".into(),
        "".into(),
    ];
    let named = |(number, value)| Property {
        name: format!("usr.p{number}"),
        value,
    };
    it.properties = values.into_iter().enumerate().map(named).collect();
    message
}
