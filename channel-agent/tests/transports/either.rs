//! What must hold on each transport.

use std::future::pending;

use ferrymq_proto::{MAX_BODY_BYTES, v1::ChannelState};

use super::*;

macro_rules! on_each_transport {
    ($($story:ident,)*) => {$(
        mod $story {
            #[tokio::test]
            async fn quic() {
                super::$story(super::Transport::Quic).await;
            }

            #[tokio::test]
            async fn tcp() {
                super::$story(super::Transport::Tcp).await;
            }
        }
    )*};
}

on_each_transport! {
    several_windows_of_messages_arrive_and_the_channel_stops_cleanly,
    the_longest_message_arrives,
    distrust_at_either_end_is_logged_once_by_both,
    a_refusal_by_the_queue_manager_reaches_the_sender,
    a_stopped_listener_frees_its_port_and_the_sender_goes_on_with_the_next,
    a_listener_that_died_resets_its_old_connections_when_it_is_back,
    status_names_the_transport_and_both_addresses_from_the_start,
    locladdr_gives_each_connection_its_address_and_a_port_of_its_range,
}

async fn several_windows_of_messages_arrive_and_the_channel_stops_cleanly(transport: Transport) {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(20_000));
    let listening = listen(&b, ANY_PORT, &queues);
    let sending = send(a, settings(listening.address, transport), &queues);
    delivered(&queues).await;
    let report = sending.status.report();
    assert!(
        report.state == ChannelState::Running && report.bytes_sent > 20_000 * 2048,
        "{report:?}"
    );
    until("the packets are counted", || {
        sending.link().packets_sent > 100
    })
    .await;
    sending.stop.send_replace(Some(StopMode::Quiesce));
    assert_eq!(sending.task.await.unwrap(), AgentExit::Stopped);
    until("both ends log a normal end", || log.count("AMQ9001I") == 2).await;
    assert_eq!((log.count("AMQ9002I"), log.count("WARN")), (2, 0));
}

async fn the_longest_message_arrives(transport: Transport) {
    let ((a, b), queues) = (
        sites(),
        holding([message("a"), patterned(MAX_BODY_BYTES), message("z")]),
    );
    let listening = listen(&b, ANY_PORT, &queues);
    let sending = send(a, settings(listening.address, transport), &queues);
    delivered(&queues).await;
    drop(sending.stop);
    assert_eq!(sending.task.await.unwrap(), AgentExit::Stopped);
}

async fn distrust_at_either_end_is_logged_once_by_both(transport: Transport) {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    for (a, b, phrase) in [
        (
            ours.site("A", &ours),
            theirs.site("B", &ours),
            "B is not trusted",
        ),
        (
            theirs.site("A", &ours),
            ours.site("B", &ours),
            "B reports: A is not trusted",
        ),
    ] {
        let (log, _guard) = Log::capture();
        let listening = listen(&b, ANY_PORT, &FakeQueues::default());
        let error = refusal(a, settings(listening.address, transport)).await;
        assert_eq!(error.reason(), Reason::SSL_INITIALIZATION_ERROR);
        assert!(error.cause().contains(phrase), "{error}");
        until("both ends log it", || log.count("AMQ9633E") >= 2).await;
        assert_eq!(log.count("AMQ9633E"), 2);
    }
}

async fn a_refusal_by_the_queue_manager_reaches_the_sender(transport: Transport) {
    let (a, b) = sites();
    let listening = listen(&b, ANY_PORT, &FakeQueues::default());
    let mut settings = settings(listening.address, transport);
    settings.end.channel = "OTHER".parse().unwrap();
    let error = refusal(a, settings).await;
    assert_eq!(
        (error.reason(), error.cause()),
        (Reason::UNKNOWN_CHANNEL_NAME, "B reports: no such channel")
    );
}

async fn a_stopped_listener_frees_its_port_and_the_sender_goes_on_with_the_next(
    transport: Transport,
) {
    let ((a, b), queues) = (sites(), numbered(20_000));
    let listening = listen(&b, ANY_PORT, &queues);
    let busy = Listener::bind(b.clone(), listening.address).err().unwrap();
    assert_eq!(busy.1.kind(), io::ErrorKind::AddrInUse);
    let _sending = send(a, settings(listening.address, transport), &queues);
    until("messages flow", || {
        !queues.0.lock().unwrap().arrived.is_empty()
    })
    .await;
    drop(listening.stop);
    listening.task.await.unwrap();
    let _listening = listen(&b, listening.address, &queues);
    delivered(&queues).await;
}

async fn a_listener_that_died_resets_its_old_connections_when_it_is_back(transport: Transport) {
    let (log, _guard) = Log::capture();
    let ((a, b), queues) = (sites(), numbered(20_000));
    let (bound, address) = oneshot::channel();
    let (site, doomed_queues) = (b.clone(), queues.clone());
    // Dropping a runtime ends its tasks with no goodbye, as a kill does.
    let doomed = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(async {
            let listener = Listener::bind(site, ANY_PORT).unwrap();
            bound.send(listener.local_addr()).unwrap();
            tokio::spawn(listener.serve(Arc::new(doomed_queues.clone()), NoClients, pending()));
            until("messages flow", || {
                doomed_queues.0.lock().unwrap().confirmed > 0
            })
            .await;
        });
    });
    let address = address.await.unwrap();
    let _sending = send(a, settings(address, transport), &queues);
    doomed.await.unwrap();
    let _listening = listen(&b, address, &queues);
    delivered(&queues).await;
    assert_eq!(
        (
            log.count("has restarted") + log.count("the TCP connection"),
            log.count("nothing was heard")
        ),
        (1, 0)
    );
}

async fn status_names_the_transport_and_both_addresses_from_the_start(transport: Transport) {
    for host in ["127.0.0.1", "::1"] {
        let ((a, b), queues) = (sites(), numbered(1));
        let address = SocketAddr::new(host.parse().unwrap(), 0);
        if std::net::UdpSocket::bind(address).is_err() {
            println!("skipped for {host}, which this machine lacks");
            continue;
        }
        let listening = listen(&b, address, &queues);
        let sending = send(a, settings(listening.address, transport), &queues);
        delivered(&queues).await;
        let (near, far) = (sending.link(), queues.answering_link());
        assert_eq!(
            near.remote_address,
            format!("{host}({})", listening.address.port())
        );
        assert_eq!(
            (&near.local_address, &near.remote_address),
            (&far.remote_address, &far.local_address)
        );
        for link in [near, far] {
            assert_eq!(link.transport(), transport);
            assert!(
                link.round_trip_us.is_some() && link.packets_sent > 0,
                "{link:?}"
            );
        }
    }
}

async fn locladdr_gives_each_connection_its_address_and_a_port_of_its_range(transport: Transport) {
    let (a, b) = sites();
    let from = |listening: &Listening, local_address: &str| {
        let mut settings = settings(listening.address, transport);
        settings.dialing.local_address = local_address.to_owned();
        settings
    };
    // No other test uses this address, so its ports are free.
    let host = format!("127.{}.0.2", rand::random_range(1..=254));
    let range = format!("{host}(14001,14002)");
    let queues = numbered(1);
    let listening = listen(&b, ANY_PORT, &queues);
    let mut running = Vec::new();
    for _ in 0..2 {
        let sending = send(a.clone(), from(&listening, &range), &queues);
        until("it runs", || {
            sending.status.report().state == ChannelState::Running
        })
        .await;
        delivered(&queues).await;
        running.push(sending);
    }
    let mut used: Vec<_> = running.iter().map(|one| one.link().local_address).collect();
    used.sort();
    assert_eq!(used, [14001, 14002].map(|port| format!("{host}({port})")));

    for (local_address, reason, phrase) in [
        (range.as_str(), Reason::BIND_FAILED, "every port is in use"),
        (
            "192.0.2.1",
            Reason::BIND_FAILED,
            "LOCLADDR 192.0.2.1 cannot be used",
        ),
        (
            "::1",
            Reason::HOST_NOT_AVAILABLE,
            "only one of them is IPv6",
        ),
    ] {
        let error = refusal(a.clone(), from(&listening, local_address)).await;
        assert!(
            error.reason() == reason && error.cause().contains(phrase),
            "{error}"
        );
    }

    let freed = running.pop().unwrap();
    let port = freed.link().local_address;
    freed.stop.send_replace(Some(StopMode::Quiesce));
    freed.task.await.unwrap();
    let again = send(a, from(&listening, &range), &queues);
    until("it runs", || {
        again.status.report().state == ChannelState::Running
    })
    .await;
    assert_eq!(
        (again.link().local_address, again.status.report().failures),
        (port, 0)
    );
}
