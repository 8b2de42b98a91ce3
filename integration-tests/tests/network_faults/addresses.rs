//! The forms of CONNAME and LOCLADDR, and who shares a listener's port.

use std::time::Instant;

use ferrymq_integration_tests::host::DROP_UDP;
use ferrymq_integration_tests::{lines, run};

use crate::{
    flow::Flow,
    sites::{EVERY_MODE, MAIN_ADDRESS, Mode, PINNED_MODES, SPARE_ADDRESS, Sites, for_each},
    timing::{self, DETOUR_BOUND},
};

const RESTART_LISTENER: &str =
    "STOP LISTENER(SYSTEM.LISTENER.TCP.1)\nSTART LISTENER(SYSTEM.LISTENER.TCP.1)";
const DROP_MAIN_ADDRESS: &str = "ip daddr 192.0.2.2 drop";

#[test]
fn a_list_skips_a_dead_entry_and_fails_over_mid_flow() {
    for_each(EVERY_MODE, |mode| {
        let sites = Sites::start(mode);
        sites.alter_sender(&format!("CONNAME('{MAIN_ADDRESS},{SPARE_ADDRESS}')"));
        sites.b.host.filter_input(DROP_MAIN_ADDRESS);
        let flow = Flow::start(&sites);
        flow.wait_until_current();
        assert_eq!(sites.a.link().remote_address, SPARE_ADDRESS);

        let mut moves = vec![("ip daddr 192.0.2.12 drop", MAIN_ADDRESS)];
        if timing::is_asserted() {
            moves.push((DROP_MAIN_ADDRESS, SPARE_ADDRESS));
        }
        for (rule, survivor) in moves {
            let failed = Instant::now();
            sites.b.host.filter_input(rule);
            flow.wait_until_current();
            let event = format!("all but {survivor} failed");
            timing::record(&event, failed.elapsed(), DETOUR_BOUND);
            assert_eq!(sites.a.link().remote_address, survivor);
        }
        flow.audit();
    });
}

#[test]
fn a_host_name_is_looked_up_at_each_dial() {
    for_each(PINNED_MODES, |mode| {
        let sites = Sites::start(mode);
        sites.alter_sender("CONNAME('b.test')");
        let flow = Flow::start(&sites);
        sites
            .a
            .wait_for_cause("host \"b.test\" cannot be looked up");

        sites.a.host.write_hosts_file("192.0.2.2 b.test\n");
        flow.wait_until_current();
        assert_eq!(sites.a.link().remote_address, MAIN_ADDRESS);

        sites.a.host.write_hosts_file("192.0.2.12 b.test\n");
        sites.b.mqsc(RESTART_LISTENER);
        flow.wait_until_current();
        assert_eq!(sites.a.link().remote_address, SPARE_ADDRESS);
        flow.audit();
    });
}

#[test]
fn ipv6_serves_both_transports() {
    let listeners = [
        ("2001:db8::2", &["--bind", "2001:db8::2"][..]),
        ("2001:db8::2", &[]),
        ("fe80::2%eth0", &[]),
    ];
    let cases = PINNED_MODES.map(|mode| listeners.map(|listener| (mode, listener)));
    for_each(cases.concat(), |(mode, (host, options))| {
        let sites = Sites::listening(mode, options);
        sites.alter_sender(&format!("CONNAME('{host}(1414)')"));
        let flow = Flow::start(&sites);
        flow.wait_for_message(10);
        let address = host.trim_end_matches("%eth0");
        for (link, listener) in [
            (sites.a.link(), sites.a.link().remote_address),
            (sites.b.link(), sites.b.link().local_address),
        ] {
            assert!(listener.starts_with(address), "{link:?}");
            assert!(
                mode.allows(link.transport()) && link.round_trip_us.is_some(),
                "{link:?}"
            );
        }
        flow.audit();
    });
}

#[test]
fn locladdr_passes_a_firewall_that_admits_one_address_and_port() {
    for_each(EVERY_MODE, |mode| {
        let sites = Sites::start(mode);
        sites
            .b
            .host
            .filter_input("ip saddr . th sport != { 192.0.2.11 . 5000 } drop");
        sites.alter_sender("LOCLADDR('192.0.2.99')");
        let flow = Flow::start(&sites);
        sites.a.wait_for_cause("LOCLADDR 192.0.2.99 cannot be used");

        sites.alter_sender("LOCLADDR('192.0.2.11(5000)')");
        flow.wait_until_current();
        // The next connection needs the port that this one has.
        sites.b.mqsc(RESTART_LISTENER);
        flow.wait_until_current();
        assert_eq!(sites.b.link().remote_address, "192.0.2.11(5000)");
        flow.audit();
    });
}

#[test]
fn a_client_and_a_channel_share_one_tcp_port() {
    for_each([Mode::TcpOnly], |mode| {
        let sites = Sites::start(mode);
        sites.b.host.filter_input("tcp dport != 1414 drop");
        sites.a.host.filter_input(DROP_UDP);
        sites.b.mqsc("DEFINE QLOCAL(DIRECT)");
        let flow = Flow::start(&sites);
        flow.wait_until_current();
        let connection = sites.b.link().remote_address;

        let root = sites.b.root();
        let mut put = root.command_through(&sites.a.host.launcher());
        put.args(["put", "B", "DIRECT", "--url=192.0.2.2:1414"]);
        for (flag, file) in [
            ("--ca", "ca.pem"),
            ("--cert", "admin.pem"),
            ("--key", "admin.key"),
        ] {
            put.arg(flag).arg(root.authority_file(file));
        }
        run(&mut put, &lines(0..50)).succeeds();
        assert_eq!(sites.b.get("DIRECT"), lines(0..50));
        assert_eq!(sites.b.link().remote_address, connection);
        flow.audit();
    });
}
