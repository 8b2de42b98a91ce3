//! Connections and their handles.

use ferrymq_integration_tests::{Root, assert_has, block_on};

#[test]
fn a_connection_is_found_by_its_handle_and_stopped_with_its_work_backed_out() {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)\nDEFINE QALIAS(DOOR) TARGET(Q)\nPING QMGR");
    a.put("Q", "held\n");
    block_on(async {
        let connection = a
            .connect_options()
            .application("hog")
            .connect()
            .await
            .unwrap();
        let queue = connection.open("DOOR").for_input().await.unwrap();
        queue.get().syncpoint().await.unwrap().unwrap();
        assert_has(
            a.mqsc("DISPLAY QSTATUS(Q) TYPE(HANDLE)"),
            &["APPLTAG(hog)", "INPUT(SHARED)", "OUTPUT(NO)"],
        );
        assert_has(
            a.mqsc("DISPLAY QSTATUS(Q) TYPE(HANDLE) OPENTYPE(INPUT) PID APPLTYPE"),
            &[&format!("PID({})", std::process::id()), "APPLTYPE( )"],
        );
        a.mqsc_fails(
            "DISPLAY QSTATUS(Q) TYPE(HANDLE) OPENTYPE(OUTPUT)",
            &["meets the condition"],
        );
        let handles = a.mqsc("DISPLAY CONN(*) TYPE(HANDLE) WHERE(OBJNAME EQ DOOR) ALL");
        assert_has(
            &handles,
            &[
                "AMQ8276I",
                "OPENOPTS(MQOO_INPUT_SHARED)",
                "UOWSTATE(ACTIVE)",
            ],
        );
        let id = &handles.rsplit_once(" CONN(").unwrap().1[..16];
        assert_has(
            a.mqsc(&format!("DISPLAY CONN({id})\nSTOP CONN({id})")),
            &["TYPE(CONN)", "AMQ8457I"],
        );
        assert!(connection.commit().await.is_err());
        a.mqsc_fails(&format!("STOP CONN({id})"), &["AMQ8147E"]);
    });
    assert_eq!(a.get("Q"), "held\n");
}
