//! A reply crosses two hops to a temporary queue, which lasts only as long as its requester.

use ferrymq_client::{Message, MessageExt, MessageType, Reason};
use ferrymq_integration_tests::{PATIENCE, QueueManager, Root, block_on};

#[test]
fn each_caller_gets_its_own_reply_though_the_server_crashed_between() {
    let [a, b, mut c] = Root::temporary().three_sites();
    block_on(async {
        let connection = a.connect().await;
        let ask = |item| {
            let request = connection.request("ORDERS@C", Message::text(item));
            request.timeout(PATIENCE).into_future()
        };
        let server = tokio::task::spawn_blocking(move || {
            c.wait_for_depth("ORDERS", 2);
            c.crash_and_restart();
            answer_last_first(&c, 2);
            c
        });
        let (tea, milk) = tokio::join!(ask("tea"), ask("milk"));
        let _c = server.await.unwrap();
        for (reply, expected) in [(tea.unwrap(), "TEA"), (milk.unwrap(), "MILK")] {
            assert_eq!(reply.body, expected);
            assert_eq!(reply.descriptor.msg_type, MessageType::REPLY);
        }
    });
    assert_eq!(b.depth("SYSTEM.DEAD.LETTER.QUEUE"), 0);
}

#[test]
fn a_temporary_queue_goes_with_a_crash_and_a_late_reply_is_dead_lettered() {
    let [mut a, _b, c] = Root::temporary().three_sites();
    let name = block_on(async {
        let connection = a.connect().await;
        let open = connection.open("SYSTEM.DEFAULT.MODEL.QUEUE").for_input();
        let replies = open.await.unwrap();
        let mut request = Message::text("tea");
        request.descriptor.msg_type = MessageType::REQUEST;
        request.descriptor.reply_to = Some(replies.resolved().clone());
        connection.put("ORDERS@C", request).await.unwrap();
        let name = replies.resolved().queue.to_string();
        assert_eq!(a.depth(&name), 0);
        a.crash_and_restart();
        name
    });
    a.ferry("browse", &[&name], "")
        .fails_with(Reason::UNKNOWN_OBJECT_NAME, &[&name]);

    answer_last_first(&c, 1);
    let arguments = ["SYSTEM.DEAD.LETTER.QUEUE", "--count", "1", "--wait", "60"];
    let late = &a.described("get", &arguments)[0];
    assert_eq!(late["body"], "TEA");
    assert_eq!(late["dead_letter"]["queue"], name);
}

fn answer_last_first(c: &QueueManager, count: usize) {
    block_on(async {
        let connection = c.connect().await;
        let orders = connection.open("ORDERS").for_input().await.unwrap();
        let mut requests = Vec::new();
        for _ in 0..count {
            let request = orders.get().syncpoint().wait(PATIENCE).await;
            requests.push(request.unwrap().expect("a request comes"));
        }
        for request in requests.iter().rev() {
            let reply_to = request.descriptor.reply_to.as_ref().unwrap().to_string();
            assert!(reply_to.starts_with("AMQ.") && reply_to.ends_with("@A"));
            let reply = Message::new(request.body.to_ascii_uppercase());
            connection.reply(request, reply).syncpoint().await.unwrap();
        }
        connection.disconnect().await.unwrap();
    });
}
