//! What lasts through a restart, and what does not.

use ferrymq_client::Message;
use ferrymq_integration_tests::{QueueManager, Root, block_on, lines, wait_until};

fn with_queue() -> QueueManager {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)");
    a
}

#[test]
fn only_persistent_messages_survive() {
    for end in [QueueManager::kill, QueueManager::stop] {
        let mut a = with_queue();
        a.put("Q", "first\n");
        a.ferry("put", &["Q", "--non-persistent"], "fleeting\n")
            .succeeds();
        a.put("Q", "last\n");
        assert_eq!(a.depth("Q"), 3);
        end(&mut a);
        a.start();
        assert_eq!(a.depth("Q"), 2);
        assert_eq!(a.get("Q"), "first\nlast\n");
    }
}

#[test]
fn messages_that_were_got_stay_gone() {
    let mut a = with_queue();
    a.put("Q", &lines(0..1000));
    assert_eq!(a.receive("Q", 700), lines(0..700));
    a.kill();
    a.start();
    a.put("Q", &lines(1000..1100));
    a.kill();
    a.start();
    assert_eq!(a.get("Q"), lines(700..1100));
}

#[test]
fn an_open_unit_of_work_is_undone() {
    let mut a = with_queue();
    a.put("Q", "taken\n");
    block_on(async {
        let connection = a.connect_options().connect().await.unwrap();
        let queue = connection.open("Q").for_input().for_output().await.unwrap();
        let taken = queue.get().syncpoint().await.unwrap();
        assert_eq!(taken.unwrap().body, "taken");
        queue
            .put(Message::new("uncommitted"))
            .syncpoint()
            .await
            .unwrap();
        // Its sync takes all that came before it to disk.
        queue.put(Message::new("committed")).await.unwrap();
        a.kill();
    });
    a.start();
    assert_eq!(a.get("Q"), "taken\ncommitted\n");
}

#[test]
fn priority_order_survives() {
    let mut a = with_queue();
    let put = |a: &QueueManager, priority, line| {
        a.ferry("put", &["Q", "--priority", priority], line)
            .succeeds();
    };
    put(&a, "0", "low\n");
    put(&a, "9", "high 1\n");
    put(&a, "4", "middle\n");
    a.kill();
    a.start();
    put(&a, "9", "high 2\n");
    assert_eq!(a.get("Q"), "high 1\nhigh 2\nmiddle\nlow\n");
}

#[test]
fn a_stopped_channel_stays_stopped_until_it_is_started() {
    let (mut a, b) = Root::temporary().two_sites();
    a.put("ORDERS", &lines(0..1));
    a.wait_until_empty("B");
    a.mqsc("STOP CHANNEL(A.B)");
    wait_until("it stops", || a.channel("A.B")["state"] == "STOPPED");
    a.put("ORDERS", &lines(1..5));
    a.kill();
    a.start();
    a.put("ORDERS", &lines(5..10));
    assert_eq!(a.channel("A.B")["state"], "STOPPED");
    assert_eq!((a.depth("B"), b.depth("ORDERS")), (9, 1));

    a.mqsc("START CHANNEL(A.B)");
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), lines(0..10));
}

#[test]
fn a_sender_with_a_backlog_starts_by_itself() {
    let (mut a, mut b) = Root::temporary().two_sites();
    b.stop();
    a.put("ORDERS", &lines(0..100));
    a.kill();
    b.start();
    // No command reaches A, so nothing but its own start can set the channel going.
    a.spawn(&[]);
    assert_eq!(b.receive("ORDERS", 100), lines(0..100));
}
