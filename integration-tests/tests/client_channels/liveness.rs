use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use ferrymq_client::{Message, Reason};
use ferrymq_integration_tests::{Process, QueueManager, Root, block_on, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::{over_network, url_option};

/// Longer than a silent connection lasts.
const OUTLASTING: Duration = Duration::from_secs(12);

/// A `ferry get` whose output nobody reads.
struct Blocked {
    process: Process,
    output: io::PipeReader,
}

fn signal(process_id: u32, signal: Signal) {
    kill_process(Pid::from_raw(process_id as i32).unwrap(), signal).unwrap();
}

/// More than a pipe holds.
fn backlog() -> String {
    format!("{}\n", "x".repeat(100_000)).repeat(10)
}

fn blocked_reader(a: &QueueManager, queue: &str, options: &[&str]) -> Blocked {
    a.mqsc(&format!("DEFINE QLOCAL({queue})"));
    a.put(queue, &backlog());
    let (mut output, pipe) = io::pipe().unwrap();
    let mut command = a.root().command();
    command.args(["get", "A", queue]).args(options);
    let process = Process::spawn(command.stdout(pipe).stderr(Stdio::null()));
    output.read_exact(&mut [0]).unwrap();
    Blocked { process, output }
}

fn readers(a: &QueueManager, queue: &str) -> u64 {
    a.status_of("queues", queue)["input_handles"]
        .as_u64()
        .unwrap()
}

/// Relays one connection, at about 50 kB a second each way.
fn slow_link(server: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    let trickle = |mut from: &TcpStream, mut to: &TcpStream| {
        let mut buffer = [0; 5_000];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..count]).is_ok()
        {
            thread::sleep(Duration::from_micros(20 * count as u64));
        }
    };
    thread::spawn(move || {
        let (near, far) = (
            listener.accept().unwrap().0,
            TcpStream::connect(server).unwrap(),
        );
        thread::scope(|scope| {
            scope.spawn(|| trickle(&near, &far));
            trickle(&far, &near);
        });
    });
    address
}

#[test]
fn dead_clients_are_backed_out_and_slow_ones_are_left_alone() {
    let a = Root::temporary().start("A");
    let url = url_option(&a);
    let mut slow = [
        blocked_reader(&a, "BLOCKED", &[&url]),
        blocked_reader(&a, "SUSPENDED", &[]),
    ];
    signal(slow[1].process.id(), Signal::STOP);
    let since = Instant::now();

    for (queue, options, fate) in [
        ("LOCAL", &[][..], Signal::KILL),
        ("KILLED", &[&*url], Signal::KILL),
        ("FROZEN", &[&*url], Signal::STOP),
    ] {
        let reader = blocked_reader(&a, queue, options);
        signal(reader.process.id(), fate);
        wait_until("its reader is gone", || readers(&a, queue) == 0);
        assert_eq!(a.log().contains("FMQ1022W"), fate == Signal::STOP);
        assert!(a.get(queue) == backlog(), "{queue} lost messages");
    }

    thread::sleep(OUTLASTING.saturating_sub(since.elapsed()));
    assert_eq!([readers(&a, "BLOCKED"), readers(&a, "SUSPENDED")], [1, 1]);
    signal(slow[1].process.id(), Signal::CONT);
    for Blocked { process, output } in &mut slow {
        assert!(io::read_to_string(output).unwrap() == backlog()[1..]);
        process.succeeds("the slow reader");
    }
}

#[test]
fn neither_a_slow_link_nor_a_blocked_runtime_is_taken_for_death() {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(UP)\nDEFINE QLOCAL(DOWN)\nDEFINE QLOCAL(HELD)");
    let body = "x".repeat(50_000 * OUTLASTING.as_secs() as usize);
    a.put("DOWN", &body);
    let slowly = async || {
        over_network(&a, slow_link(a.port().address()))
            .connect()
            .await
            .unwrap()
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            block_on(async {
                slowly()
                    .await
                    .put("UP", Message::new(body.clone()))
                    .await
                    .unwrap();
            })
        });
        scope.spawn(|| {
            block_on(async {
                let connection = slowly().await;
                let mut consumer = connection.consume("DOWN").await.unwrap();
                assert!(consumer.next().await.unwrap().unwrap().body == body);
                consumer.commit().await.unwrap();
            })
        });
        block_on(async {
            let connection = over_network(&a, a.port().address())
                .connect()
                .await
                .unwrap();
            connection
                .put("HELD", Message::new("held"))
                .syncpoint()
                .await
                .unwrap();
            thread::sleep(OUTLASTING);
            connection.commit().await.unwrap();
        });
    });
    assert_eq!(
        ["UP", "DOWN", "HELD"].map(|queue| a.depth(queue)),
        [1, 0, 1]
    );
}

#[test]
fn a_client_notices_a_frozen_queue_manager() {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)");
    block_on(async {
        let connection = over_network(&a, a.port().address())
            .connect()
            .await
            .unwrap();
        let mut consumer = connection.consume("Q").await.unwrap();
        signal(a.process_id(), Signal::STOP);
        let error = consumer.next_within(2 * OUTLASTING).await.unwrap_err();
        assert_eq!(error.reason(), Reason::CONNECTION_BROKEN);
    });
}
