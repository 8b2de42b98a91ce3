use std::{fs, io};

use ferrymq_client::{Message, Reason};
use ferrymq_integration_tests::{QueueManager, Root, block_on, lines, numbered, wait_until};

use crate::disk::Disk;

const FULL: Reason = Reason::Q_SPACE_NOT_AVAILABLE;
const BODY_BYTES: usize = 256 << 10;

/// A and B, of which the one named is on the disk.
fn two_sites(disk: &Disk, on_disk: &str) -> [QueueManager; 2] {
    let mut sites = ["A", "B"].map(|name| {
        if name == on_disk {
            disk.root()
        } else {
            Root::temporary()
        }
        .create(name)
    });
    let [a, b] = &mut sites;
    a.root().trust(b.root());
    b.root().trust(a.root());
    a.start();
    b.start();
    b.define_receiving_end();
    a.define_sending_end(b.port().number());
    sites
}

/// Until the last byte has gone, and the queue manager has noticed.
fn fill_with_a_foreign_file(disk: &Disk, site: &QueueManager) {
    let mut file = fs::File::create(disk.path().join("foreign")).unwrap();
    let free = disk.free_mebibytes() << 20;
    rustix::fs::fallocate(
        &file,
        rustix::fs::FallocateFlags::empty(),
        0,
        free - (1 << 20),
    )
    .unwrap();
    io::Seek::seek(&mut file, io::SeekFrom::End(0)).unwrap();
    // The limit keeps it from taking the reserve as well, should that be released meanwhile.
    let _ = io::copy(&mut io::Read::take(io::repeat(1), 2 << 20), &mut file);
    site.wait_until_shown("DISPLAY QMSTATUS", &["2056"]);
}

fn wait_until_puts_work(site: &QueueManager, queue: &str) {
    wait_until("puts work again", || {
        site.ferry("put", &[queue], "again\n").status.success()
    });
}

#[test]
fn our_own_backlog_is_refused_in_time_and_drains() {
    let Some(disk) = Disk::of_mebibytes(128) else {
        return;
    };
    let [mut a, mut b] = two_sites(&disk, "A");
    b.stop();
    let accepted = block_on(async {
        let connection = a.connect().await;
        let orders = connection.open("ORDERS").for_output().await.unwrap();
        let mut number = 0;
        loop {
            let body = numbered::body(number, Default::default(), BODY_BYTES);
            match orders.put(Message::new(body)).await {
                Ok(_) => number += 1,
                Err(error) if error.reason() == FULL => return number,
                Err(error) => panic!("{error}"),
            }
        }
    });
    assert!(accepted > 100, "{accepted}");
    a.crash_and_restart();
    assert_eq!(a.depth("B"), accepted);

    b.start();
    a.wait_until_empty("B");
    wait_until_puts_work(&a, "ORDERS");
    wait_until("the space is back", || disk.free_mebibytes() > 60);
    block_on(async {
        let connection = b.connect().await;
        let mut orders = connection.consume("ORDERS").await.unwrap();
        for number in 0..accepted {
            let message = orders.next().await.unwrap().unwrap();
            assert_eq!(numbered::read(&message.body, BODY_BYTES).unwrap().0, number);
        }
        assert_eq!(orders.next().await.unwrap().unwrap().body, "again");
    });
}

#[test]
fn a_foreign_file_stops_puts_but_not_gets_or_sending() {
    let Some(disk) = Disk::of_mebibytes(128) else {
        return;
    };
    let [mut a, mut b] = two_sites(&disk, "A");
    b.stop();
    a.mqsc("DEFINE QLOCAL(Q)");
    a.put("Q", &lines(0..2000));
    a.put("ORDERS", &lines(0..2000));
    fill_with_a_foreign_file(&disk, &a);
    a.ferry("put", &["Q"], "refused\n").fails_with(FULL, &[]);

    assert_eq!(a.get("Q"), lines(0..2000));
    b.start();
    assert_eq!(b.receive("ORDERS", 2000), lines(0..2000));
    a.wait_until_empty("B");
    fs::remove_file(disk.path().join("foreign")).unwrap();
    wait_until_puts_work(&a, "Q");
    a.assert_running();
    assert_eq!(a.get("Q"), "again\n");
}

#[test]
fn a_full_receiver_pauses_its_channel_and_dead_letters_nothing() {
    let Some(disk) = Disk::of_mebibytes(128) else {
        return;
    };
    let [a, mut b] = two_sites(&disk, "B");
    b.mqsc("ALTER CHANNEL(A.B) CHLTYPE(RCVR) MRRTY(0)");
    fill_with_a_foreign_file(&disk, &b);
    a.put("ORDERS", &lines(0..500));
    a.wait_for_problem("A.B", FULL);
    b.crash_and_restart();
    a.wait_for_problem("A.B", FULL);
    assert_eq!(a.depth("B"), 500);

    fs::remove_file(disk.path().join("foreign")).unwrap();
    assert_eq!(b.receive("ORDERS", 500), lines(0..500));
    assert_eq!(b.depth("SYSTEM.DEAD.LETTER.QUEUE"), 0);
}

/// Every blob file holds some of each queue, and is less than three-quarters garbage once one is cleared.
#[test]
fn clearing_one_queue_makes_room_though_anothers_messages_lie_among_its_own() {
    let Some(disk) = Disk::of_mebibytes(160) else {
        return;
    };
    let site = disk.root().start("A");
    site.mqsc("DEFINE QLOCAL(KEPT)\nDEFINE QLOCAL(CLEARED)");
    let kept = block_on(async {
        let (connection, mut kept) = (site.connect().await, 0);
        for is_kept in (0..).map(|number| number % 11 < 3) {
            let queue = if is_kept { "KEPT" } else { "CLEARED" };
            match connection
                .put(queue, Message::new(vec![b'x'; BODY_BYTES]))
                .await
            {
                Ok(_) => kept += usize::from(is_kept),
                Err(error) if error.reason() == FULL => break,
                Err(error) => panic!("{error}"),
            }
        }
        kept
    });
    site.mqsc("CLEAR QLOCAL(CLEARED)");
    wait_until_puts_work(&site, "CLEARED");
    assert_eq!(site.get("KEPT").len(), kept * (BODY_BYTES + 1));
}
