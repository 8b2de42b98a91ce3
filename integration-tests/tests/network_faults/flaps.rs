//! A link that keeps going down and coming up.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{
    flow::Flow,
    sites::{Mode, Sites, for_each},
    timing::{self, RESUME_BOUND},
};

const FLAPS: u64 = 200;

#[test]
fn messages_cross_between_each_of_200_flaps() {
    // A connection outlives a short flap, so some last until both ends have given it up.
    let long_every = if timing::is_asserted() { 10 } else { 67 };
    for_each([Mode::Automatic, Mode::TcpOnly], |mode| {
        let sites = Sites::start(mode);
        let hosts = [&sites.a.host, &sites.b.host];
        for host in hosts {
            // Most flaps lose an ARP request, which Linux would repeat only after a second.
            host.ip("ntable change name arp_cache dev eth0 retrans 20");
        }
        let flow = Flow::start(&sites);
        flow.wait_until_current();
        let mut slowest = Duration::ZERO;
        for (flap, host) in (1..=FLAPS).zip(hosts.iter().cycle()) {
            host.ip("link set eth0 down");
            let first_held = flow.next_put();
            if flap % long_every == long_every / 2 {
                sites.wait_until_disconnected();
            } else {
                thread::sleep(Duration::from_millis(10 + flap * 7 % 40));
            }
            assert!(
                flow.arrived() <= first_held,
                "messages crossed a link that is down"
            );
            let returned = Instant::now();
            host.ip("link set eth0 up");
            flow.wait_for_message(first_held);
            slowest = slowest.max(returned.elapsed());
        }
        timing::record("the worst of the flaps", slowest, RESUME_BOUND);
        flow.audit();
    });
}
