use std::{fs, time::Duration};

use ferrymq_client::{
    Context, DeadLetter, Id, Message, MessageExt, MessageFlags, Origin, PropertyValue, Reason,
    Timestamp,
};
use ferrymq_integration_tests::{QueueManager, Root, block_on, lines};

fn site() -> QueueManager {
    let site = Root::temporary().start("A");
    site.mqsc("DEFINE QLOCAL(FROM)\nDEFINE QLOCAL(TO)");
    site
}

fn unusual_message() -> Message {
    let mut message = Message::new(vec![0, 0xff, b'\n'])
        .with_priority(7)
        .with_expiry(Duration::from_secs(3600))
        .with_reply_to("REPLIES@B".parse().unwrap())
        .with_flags(MessageFlags::IN_GROUP | MessageFlags::SEGMENT);
    let values = [
        PropertyValue::Null,
        true.into(),
        vec![0, 255].into(),
        (-8i8).into(),
        16i16.into(),
        32.into(),
        i64::MAX.into(),
        0.1f32.into(),
        f64::NEG_INFINITY.into(),
        "größe".into(),
    ];
    (0..)
        .zip(values)
        .for_each(|(n, value)| message.set_property(format!("p{n}"), value));
    let it = &mut message.descriptor;
    (it.correl_id, it.group_id, it.msg_seq_number, it.offset) =
        (Id::new([1; 24]), Id::new([2; 24]), 3, 96);
    (it.ccsid, it.encoding, it.format, it.feedback) = (37, 785, "PAYROLL".into(), 70_000);
    (it.identity.user, it.identity.data) = ("till".into(), "branch 7".into());
    it.identity.accounting_token = "0405".parse().unwrap();
    it.origin = Origin::new(
        11,
        "payroll".into(),
        Timestamp::from_micros(1_700_000_000_000_001),
    );
    it.dead_letter = Some(Box::new(DeadLetter::new(
        Reason::Q_FULL,
        "Q@B".parse().ok(),
        it.origin.clone(),
    )));
    message
}

#[test]
fn an_import_gives_back_every_field_however_the_file_was_saved() {
    let site = site();
    let take_all = |queue| {
        block_on(async {
            let (connection, mut messages) = (site.connect().await, Vec::new());
            let queue = connection.open(queue).for_input().await.unwrap();
            while let Some(mut message) = queue.get().await.unwrap() {
                message.descriptor.expiry = message
                    .descriptor
                    .expiry
                    .map(|left| Duration::from_secs(left.as_secs() / 1000));
                messages.push(message);
            }
            messages
        })
    };
    block_on(async {
        let connection = site.connect().await;
        for message in [
            unusual_message(),
            Message::text("\u{feff}\"two\"\r\nlines"),
            Message::new("").with_persistence(false),
        ] {
            connection
                .put("FROM", message)
                .context(Context::SetAll)
                .await
                .unwrap();
        }
    });
    let path = site.root().path().join("export");
    let file = path.to_str().unwrap();
    site.ferry("export", &["FROM", "--file", file], "")
        .succeeds();
    site.ferry("export", &["FROM", "--file", file], "")
        .fails_with(Reason::PATH_NOT_USABLE, &["exists"]);
    let originals = take_all("FROM");
    assert_eq!(originals.len(), 3);
    site.ferry("import", &["TO", "--file", file], "").succeeds();
    assert_eq!(take_all("TO"), originals);

    let saved = format!(
        "\u{feff}{}",
        fs::read_to_string(&path)
            .unwrap()
            .trim_end()
            .replace('\n', "\r\n\r\n")
    );
    site.ferry("import", &["TO"], &saved).succeeds();
    assert_eq!(take_all("TO"), originals);
}

#[test]
fn a_faulty_export_imports_nothing_and_a_refused_import_goes_on_where_it_stopped() {
    let site = site();
    site.put("FROM", &lines(0..1100));
    let export = site.ferry("export", &["FROM"], "").succeeds();
    let without_end = &export[..export.trim_end().rfind('\n').unwrap()];
    for (input, words) in [
        ("", ":0: it is empty"),
        (without_end, ":1101: it stops before"),
        (&export.replace("order 1099\"", "order 1099"), ":1101:"),
        (
            &export.replace("\"ccsid\"", "\"cssid\""),
            ":2: unknown field",
        ),
        (&export.repeat(2), ":1103: there is more"),
    ] {
        site.ferry("import", &["TO"], input)
            .fails_with(Reason::EXPORT_NOT_VALID, &[words]);
    }
    assert_eq!(site.depth("TO"), 0);

    site.mqsc("ALTER QLOCAL(TO) MAXDEPTH(700)");
    let refused = site.ferry("import", &["TO"], &export);
    let kept = refused
        .stderr
        .split(['`', ' '])
        .find(|word| word.contains("ferry-import-"))
        .unwrap()
        .to_owned();
    refused.fails_with(Reason::Q_FULL, &["line 702", "500 of 1100"]);
    site.lift_depth_limit("TO");
    site.ferry("import", &["TO"], &export.replace("order 3\"", "order 4\""))
        .fails_with(Reason::EXPORT_NOT_VALID, &["no longer starts"]);
    site.ferry("import", &["TO", "--file", &kept], "")
        .succeeds();
    fs::remove_file(kept).unwrap();
    assert_eq!(site.get("TO"), lines(0..1100));
}

#[test]
fn a_transmission_queues_messages_keep_their_destinations() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("DEFINE QLOCAL(COPIES)");
    a.mqsc("STOP CHANNEL(A.B)");
    a.ferry("put", &["ORDERS", "COPIES@B"], &lines(0..3))
        .succeeds();
    let export = a.ferry("export", &["B"], "").succeeds();
    a.mqsc("CLEAR QLOCAL(B)\nSTART CHANNEL(A.B)");
    a.ferry("import", &["B"], &export).succeeds();
    assert_eq!(
        [b.receive("ORDERS", 3), b.receive("COPIES", 3)],
        [lines(0..3), lines(0..3)]
    );
}
