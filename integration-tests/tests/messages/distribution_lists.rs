//! Destinations behind one transmission queue travel as one message, and fan out at the far end.

use ferrymq_client::{Id, Message, Overrides, Reason};
use ferrymq_integration_tests::{QueueManager, Root, block_on, noise, wait_for};

const MEBIBYTE: usize = 1 << 20;

#[test]
fn local_and_remote_copies_keep_their_own_ids_through_restarts() {
    let [mut a, mut b, mut c] = Root::temporary().three_sites();
    a.mqsc("DEFINE QLOCAL(NEWS)\nSTOP CHANNEL(A.B)");
    b.mqsc("DEFINE QLOCAL(NEWS)\nSTOP CHANNEL(B.C)");
    c.mqsc("DEFINE QLOCAL(NEWS)");
    let list = ["NEWS", "NEWS@B", "NEWS@C", "ORDERS@C", "LOST@C", "LOST"];
    let correl_id = |index: usize| Id::new([index as u8 + 1; 24]);
    let results = block_on(async {
        let connection = a.connect().await;
        let opened = connection.open_list(list).await.unwrap();
        let undone = opened.put(Message::new("draft")).syncpoint();
        undone.await.unwrap();
        connection.backout().await.unwrap();

        let overrides = (0..list.len()).map(|index| {
            let mut overrides = Overrides::default();
            overrides.correl_id = Some(correl_id(index));
            overrides
        });
        let put = opened.put(Message::new("news")).overrides(overrides);
        let accepted = put.syncpoint().await.unwrap();
        connection.commit().await.unwrap();
        assert_eq!(accepted.warning.unwrap().reason(), Reason::MULTIPLE_REASONS);
        accepted.destinations
    });
    let counts = (results.known(), results.unknown(), results.invalid());
    assert_eq!(counts, (1, 4, 1));

    for (site, next) in [(&mut a, "B"), (&mut b, "C")] {
        site.crash_and_restart();
        assert_eq!(site.depth(next), 1, "on {}", site.name());
        site.mqsc(&format!("START CHANNEL({}.{next})", site.name()));
        site.wait_until_empty(next);
    }
    c.crash_and_restart();
    let places = [
        (&a, "NEWS"),
        (&b, "NEWS"),
        (&c, "NEWS"),
        (&c, "ORDERS"),
        (&c, "SYSTEM.DEAD.LETTER.QUEUE"),
    ];
    for (index, (site, queue)) in places.into_iter().enumerate() {
        let copies = site.described("get", &[queue]);
        assert_eq!(copies.len(), 1, "{}: {copies:?}", list[index]);
        assert_eq!(copies[0]["body"], "news");
        assert_eq!(copies[0]["correl_id"], correl_id(index).to_string());
        assert_eq!(copies[0]["msg_id"], results[index].msg_id.to_string());
        let earlier = &results[..index];
        assert!(earlier.iter().all(|it| it.msg_id != results[index].msg_id));
    }
}

#[test]
fn a_mebibyte_for_twenty_queues_crosses_the_channel_once() {
    let (a, mut b) = Root::temporary().two_sites();
    let queues: Vec<_> = (0..20).map(|number| format!("BRANCH.{number}")).collect();
    let define = |queue| format!("DEFINE QLOCAL({queue})\n");
    b.mqsc(&queues.iter().map(define).collect::<String>());
    let file = a.root().path().join("prices");
    let body = noise::bytes(1, MEBIBYTE);
    std::fs::write(&file, &body).unwrap();
    let remote: Vec<_> = queues.iter().map(|queue| format!("{queue}@B")).collect();
    let mut arguments = vec!["--file", file.to_str().unwrap()];
    arguments.extend(remote.iter().map(String::as_str));
    a.ferry("put", &arguments, "").succeeds();
    a.wait_until_empty("B");

    let sent = wait_for("the status counts the message", || {
        let (batches, bytes) = (counter(&a, "BATCHES"), counter(&a, "BYTSSENT"));
        (batches > 0 && bytes >= MEBIBYTE).then_some(bytes)
    });
    println!("BYTSSENT({sent})");
    assert!(sent < MEBIBYTE * 12 / 10, "{sent} bytes were sent");

    b.crash_and_restart();
    block_on(async {
        let connection = b.connect().await;
        for name in &queues {
            let queue = connection.open(name).for_input().await.unwrap();
            let copy = queue.get().await.unwrap();
            assert!(copy.is_some_and(|copy| copy.body == body), "{name}");
            assert!(queue.get().await.unwrap().is_none(), "{name}");
        }
    });
}

fn counter(a: &QueueManager, keyword: &str) -> usize {
    let status = a.mqsc("DISPLAY CHSTATUS(A.B) ALL");
    let (_, after) = status.split_once(&format!("{keyword}(")).expect(&status);
    after.split_once(')').unwrap().0.parse().unwrap()
}
