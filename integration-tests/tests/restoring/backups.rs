//! What a backup holds, and what a restore gives back.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::Duration,
};

use ferrymq_client::Message;
use ferrymq_integration_tests::{QueueManager, Root, block_on, lines, numbered, run, wait_until};

use crate::support::{Backup, assert_no_leftovers, files, with_ten_orders};

const BODY_BYTES: usize = 2048;

/// Each unit of work puts this many on each of two queues.
const UNIT: u64 = 10;

/// Ends the producer, after a panic too.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_backup_under_load_is_a_prefix_with_all_that_was_acknowledged() {
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(ONE) MAXDEPTH(999999999)\nDEFINE QLOCAL(TWO) LIKE(ONE)");
    let (acknowledged, finished) = (AtomicU64::new(0), AtomicBool::new(false));
    let taken = thread::scope(|scope| {
        let _finish = Finish(&finished);
        scope.spawn(|| block_on(produce(&a, &acknowledged, &finished)));
        let go_on = || {
            let goal = acknowledged.load(SeqCst) + 10 * UNIT;
            wait_until("more are put", || acknowledged.load(SeqCst) >= goal);
        };
        go_on();
        [(); 3].map(|()| {
            let before = acknowledged.load(SeqCst);
            let backup = Backup::of(&a);
            let after = acknowledged.load(SeqCst);
            go_on();
            (backup, before..=after + UNIT)
        })
    });
    for (backup, bounds) in taken {
        backup.roll_back(&mut a);
        let [one, two] = ["ONE", "TWO"].map(|queue| numbers_on(&a, queue));
        let count = one.len() as u64;
        assert!(bounds.contains(&count), "{count} is not in {bounds:?}");
        assert_eq!(count % UNIT, 0, "a unit of work was split");
        assert!(one.iter().copied().eq(0..count) && two == one);
    }
    assert_no_leftovers(a.root());
}

#[test]
fn a_backup_is_private_and_stands_alone_and_can_be_restored_again() {
    let mut a = with_ten_orders();
    a.kill();
    // Stopped, into an empty directory that others could read, by a relative path.
    let backup = Backup::absent();
    fs::create_dir(&backup.path).unwrap();
    fs::set_permissions(&backup.path, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = a.root().command();
    run(
        command.current_dir(&backup.path).args(["backup", "A", "."]),
        "",
    )
    .succeeds();

    let content = files(&backup.path);
    let secrets =
        ["ca.key", "admin.key"].map(|key| fs::read(a.root().authority_file(key)).unwrap());
    assert_eq!(backup.path.metadata().unwrap().mode() & 0o777, 0o700);
    for (path, bytes) in &content {
        let found = path.metadata().unwrap();
        assert_eq!(
            (found.mode() & 0o777, found.nlink()),
            (0o600, 1),
            "{path:?}"
        );
        assert!(!secrets.contains(bytes), "{path:?}");
    }
    let key = a.root().path().join("qmgrs/A/tls/qmgr.key");
    let original_key = fs::read(&key).unwrap();

    a.start();
    a.put("Q", &lines(10..20));
    backup.roll_back(&mut a);
    assert_eq!(a.get("Q"), lines(0..10));
    a.stop();
    a.ferry("delete", &[], "").succeeds();
    a.ferry("restore", &[backup.name()], "").succeeds();
    a.start();
    assert_eq!(a.get("Q"), lines(0..10));
    assert_eq!(fs::read(&key).unwrap(), original_key);
    assert!(
        files(&backup.path) == content,
        "a restore changed the backup"
    );
    assert_no_leftovers(a.root());
}

async fn produce(a: &QueueManager, acknowledged: &AtomicU64, finished: &AtomicBool) {
    let connection = a.connect().await;
    let one = connection.open("ONE").for_output().await.unwrap();
    let two = connection.open("TWO").for_output().await.unwrap();
    while !finished.load(SeqCst) {
        let first = acknowledged.load(SeqCst);
        for number in first..first + UNIT {
            for queue in [&one, &two] {
                let mut message = Message::new(numbered::body(number, Duration::ZERO, BODY_BYTES));
                message.descriptor.persistent = Some(true);
                queue.put(message).syncpoint().await.unwrap();
            }
        }
        connection.commit().await.unwrap();
        acknowledged.store(first + UNIT, SeqCst);
    }
}

fn numbers_on(a: &QueueManager, queue: &str) -> Vec<u64> {
    block_on(async {
        let connection = a.connect().await;
        let queue = connection.open(queue).for_input().await.unwrap();
        let mut numbers = Vec::new();
        while let Some(got) = queue.get().await.unwrap() {
            numbers.push(numbered::read(&got.body, BODY_BYTES).unwrap().0);
        }
        numbers
    })
}
