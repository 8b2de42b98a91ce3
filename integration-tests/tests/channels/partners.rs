//! `ferry pair`, between sites that each have a data root of their own.

use ferrymq_integration_tests::{QueueManager, Root, assert_has, lines, wait_until};
use ferrymq_proto::Reason;
use serde_json::Value;

fn site(name: &str) -> QueueManager {
    let site = Root::temporary().start(name);
    site.mqsc("DEFINE QLOCAL(IN)");
    site
}

/// It can only dial out.
fn branch_of(hub: &QueueManager, name: &str) -> QueueManager {
    let branch = site(name);
    branch.stop_listening();
    branch.pair("join", &[&hub.invite(name, &[])]).succeeds();
    branch
}

#[track_caller]
fn exchange(one: &QueueManager, other: &QueueManager) {
    for (from, to) in [(one, other), (other, one)] {
        from.put(&format!("IN@{}", to.name()), &lines(0..20));
        assert_eq!(to.receive("IN", 20), lines(0..20));
    }
}

/// Each partner's name and state.
fn listed(site: &QueueManager) -> Vec<String> {
    let partners: Vec<Value> =
        serde_json::from_str(&site.pair("list", &["--json"]).succeeds()).unwrap();
    let text = |partner: &Value| {
        ["name", "state"]
            .map(|field| partner[field].as_str().unwrap())
            .join(" ")
    };
    partners.iter().map(text).collect()
}

#[test]
fn two_commands_open_both_ways_for_good() {
    let mut hub = site("HEADQUARTERS");
    let mut shop = branch_of(&hub, "BRANCH.NORTH");
    exchange(&hub, &shop);
    hub.crash_and_restart();
    exchange(&hub, &shop);
    shop.crash_and_restart();
    exchange(&hub, &shop);
    assert_eq!(listed(&hub), ["BRANCH.NORTH PAIRED"]);
    assert_eq!(listed(&shop), ["HEADQUARTERS PAIRED"]);
    assert_has(
        hub.ferry("route", &["IN@BRANCH.NORTH"], "").succeeds(),
        &["IN at BRANCH.NORTH"],
    );
}

#[test]
fn a_token_survives_a_mail_and_a_restart() {
    let (mut hub, shop) = (site("HUB"), site("SHOP"));
    let token = hub.invite("SHOP", &[]);
    assert_eq!(listed(&hub), ["SHOP INVITED"]);
    hub.kill();
    shop.pair("join", &[&token])
        .fails_with(Reason::HOST_NOT_AVAILABLE, &[]);
    hub.start();
    let (start, rest) = token.split_at(40);
    shop.pair("join", &[start])
        .fails_with(Reason::TOKEN_NOT_VALID, &[]);
    let wrapped = format!("\u{feff} {start}\r\n{rest}\r\n");
    shop.root()
        .ferry(&["pair", "join", "SHOP", "-"], &wrapped)
        .succeeds();
    exchange(&hub, &shop);
    assert!(!(hub.log() + &shop.log()).contains(rest));
}

#[test]
fn a_token_works_once_for_one_name_until_it_expires() {
    let (hub, shop, twin) = (site("HUB"), site("SHOP"), site("SHOP"));
    let brief = hub.invite("SHOP", &["--expires", "1s"]);
    wait_until("it expires", || listed(&hub) == ["SHOP EXPIRED"]);
    shop.pair("join", &[&brief])
        .fails_with(Reason::TOKEN_NOT_VALID, &["expired"]);

    let withdrawn = hub.invite("SHOP", &[]);
    hub.pair("revoke", &["SHOP"]).succeeds();
    shop.pair("join", &[&withdrawn])
        .fails_with(Reason::TOKEN_NOT_VALID, &["withdrawn"]);

    let token = hub.invite("SHOP", &[]);
    site("OTHER")
        .pair("join", &[&token])
        .fails_with(Reason::TOKEN_NOT_VALID, &["SHOP, not for OTHER"]);
    shop.pair("join", &[&token]).succeeds();
    twin.pair("join", &[&token])
        .fails_with(Reason::TOKEN_NOT_VALID, &["has been used"]);
    shop.pair("join", &[&token])
        .fails_with(Reason::PARTNER_EXISTS, &["only once"]);
    assert!(listed(&twin).is_empty());
    exchange(&hub, &shop);
}

#[test]
fn a_join_replaces_no_route() {
    let (hub, shop) = (site("HUB"), site("SHOP"));
    shop.mqsc("DEFINE QREMOTE(HUB) RQMNAME(ELSEWHERE)");
    let token = hub.invite("SHOP", &[]);
    shop.pair("join", &[&token])
        .fails_with(Reason::PARTNER_EXISTS, &["named HUB"]);
    shop.mqsc("DELETE QREMOTE(HUB)");
    shop.pair("join", &[&token]).succeeds();
    exchange(&hub, &shop);
}

#[test]
fn an_unpaired_queue_manager_is_refused() {
    let (hub, stranger) = (site("HUB"), site("STRANGER"));
    stranger.link_to(&hub);
    stranger.put("IN@HUB", "unwanted\n");
    let status = stranger.wait_for_problem("STRANGER.HUB", Reason::SSL_INITIALIZATION_ERROR);
    assert_has(status, &["ferry pair"]);
    hub.wait_until_logged(Reason::SSL_INITIALIZATION_ERROR);
    assert_eq!((hub.depth("IN"), stranger.depth("HUB")), (0, 1));
}

#[test]
fn a_paired_site_cannot_take_another_name() {
    let hub = site("HUB");
    let (north, south) = (branch_of(&hub, "NORTH"), branch_of(&hub, "SOUTH"));
    south.mqsc("STOP CHANNEL(HUB.SOUTH)");
    hub.wait_for_state("HUB.SOUTH", "INACTIVE");
    hub.put("IN@SOUTH", "for the south\n");

    // NORTH's own CA vouches for it, and it trusts HUB, so only HUB can refuse.
    north.root().trust(hub.root());
    let false_south = north.root().start("SOUTH");
    false_south.mqsc(&format!(
        "DEFINE QLOCAL(IN)\nDEFINE QLOCAL(HUB) USAGE(XMITQ)\n\
         DEFINE CHANNEL(SOUTH.HUB) CHLTYPE(SDR) XMITQ(HUB) {0}\n\
         DEFINE CHANNEL(HUB.SOUTH) CHLTYPE(RQSTR) {0}\nSTART CHANNEL(HUB.SOUTH)",
        hub.conname()
    ));
    false_south.put("IN@HUB", "forged\n");
    for channel in ["SOUTH.HUB", "HUB.SOUTH"] {
        let status = false_south.wait_for_problem(channel, Reason::SSL_INITIALIZATION_ERROR);
        assert_has(status, &["HUB reports"]);
    }
    assert_eq!((hub.depth("IN"), false_south.depth("IN")), (0, 0));
    south.mqsc("START CHANNEL(HUB.SOUTH)");
    assert_eq!(south.receive("IN", 1), "for the south\n");
}

#[test]
fn a_branch_gets_only_its_own_channels() {
    let hub = site("HUB");
    let north = branch_of(&hub, "NORTH");
    let _south = branch_of(&hub, "SOUTH");
    hub.mqsc(
        "DEFINE QLOCAL(EAST) USAGE(XMITQ)\nDEFINE CHANNEL(HUB.EAST) CHLTYPE(SVR) XMITQ(EAST)\n\
         DEFINE CHANNEL(ANYONE) CHLTYPE(RCVR)",
    );
    hub.put("IN@EAST", "for the east\n");
    north.mqsc("DEFINE QLOCAL(OUT) USAGE(XMITQ)");
    for (channel, end) in [
        ("HUB.SOUTH", "CHLTYPE(RQSTR)"),
        ("HUB.EAST", "CHLTYPE(RQSTR)"),
        ("SOUTH.HUB", "CHLTYPE(SDR) XMITQ(OUT)"),
        ("ANYONE", "CHLTYPE(SDR) XMITQ(OUT)"),
    ] {
        north.mqsc(&format!(
            "DEFINE CHANNEL({channel}) {end} RQMNAME(HUB) {}\nSTART CHANNEL({channel})",
            hub.conname()
        ));
        let status = north.wait_for_problem(channel, Reason::NOT_AUTHORIZED);
        assert_has(status, &[&format!("{channel} on HUB is not for NORTH")]);
    }
    assert_eq!((hub.depth("EAST"), north.depth("IN")), (1, 0));
}

#[test]
fn a_server_stays_with_the_first_requester_that_it_served() {
    let root = Root::temporary();
    let [mut hub, north, south] = ["HUB", "NORTH", "SOUTH"].map(|name| root.start(name));
    hub.mqsc("DEFINE QLOCAL(NORTH) USAGE(XMITQ)\nDEFINE CHANNEL(OUT) CHLTYPE(SVR) XMITQ(NORTH)");
    let request = format!(
        "DEFINE QLOCAL(IN)\nDEFINE CHANNEL(OUT) CHLTYPE(RQSTR) {}\nSTART CHANNEL(OUT)",
        hub.conname()
    );
    north.mqsc(&request);
    hub.put("IN@NORTH", "first\n");
    assert_eq!(north.receive("IN", 1), "first\n");
    north.mqsc("STOP CHANNEL(OUT)");
    hub.crash_and_restart();
    hub.put("IN@NORTH", "second\n");
    south.mqsc(&request);
    assert_has(
        south.wait_for_problem("OUT", Reason::CHANNEL_PARTNER_CHANGED),
        &["serves NORTH, not SOUTH"],
    );
    north.mqsc("START CHANNEL(OUT)");
    assert_eq!(north.receive("IN", 1), "second\n");
}

#[test]
fn revoking_closes_the_channels_and_pairing_again_loses_nothing() {
    let mut hub = site("HUB");
    let shop = branch_of(&hub, "SHOP");
    exchange(&hub, &shop);
    assert_has(
        hub.pair("revoke", &["SHOP"]).succeeds(),
        &["HUB.SHOP", "SHOP.HUB"],
    );
    hub.put("IN@SHOP", "down\n");
    shop.put("IN@HUB", "up\n");
    for _ in 0..2 {
        for channel in ["HUB.SHOP", "SHOP.HUB"] {
            assert_eq!(hub.channel(channel)["state"], "STOPPED");
            shop.wait_for_problem(channel, Reason::SSL_INITIALIZATION_ERROR);
        }
        assert!(listed(&hub).is_empty());
        hub.crash_and_restart();
    }
    assert_eq!((hub.depth("IN"), shop.depth("IN")), (0, 0));
    hub.pair("revoke", &["SHOP"])
        .fails_with(Reason::PARTNER_NOT_FOUND, &["SHOP"]);

    shop.pair("revoke", &["HUB"]).succeeds();
    shop.pair("join", &[&hub.invite("SHOP", &[])]).succeeds();
    assert_eq!(shop.receive("IN", 1), "down\n");
    assert_eq!(hub.receive("IN", 1), "up\n");
}

#[test]
fn a_restored_site_is_still_paired() {
    let hub = site("HUB");
    let mut shop = branch_of(&hub, "SHOP");
    exchange(&hub, &shop);
    hub.wait_until_empty("SHOP");
    shop.wait_until_empty("HUB");
    shop.stop();
    let backup = shop.root().path().join("backup");
    let backup = backup.to_str().unwrap();
    shop.ferry("backup", &[backup], "").succeeds();
    shop.ferry("delete", &["--yes"], "").succeeds();
    shop.ferry("restore", &[backup], "").succeeds();
    shop.start();
    exchange(&hub, &shop);
}

#[test]
fn a_requester_left_inactive_calls_again() {
    let [hub, shop] = ["HUB", "SHOP"].map(|name| Root::temporary().start(name));
    shop.pair("join", &[&hub.invite("SHOP", &[])]).succeeds();
    shop.mqsc("DEFINE QLOCAL(IN)");
    for how in ["", "QMNAME(HUB)"] {
        shop.wait_for_state("HUB.SHOP", "RUNNING");
        shop.mqsc(&format!("STOP CHANNEL(HUB.SHOP) STATUS(INACTIVE) {how}"));
        hub.put("IN@SHOP", "still\n");
        assert_eq!(shop.receive("IN", 1), "still\n");
    }
}
