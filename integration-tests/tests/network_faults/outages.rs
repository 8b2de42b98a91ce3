//! The network fails in one direction or both, and comes back.

use std::{
    thread,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::host::{DROP_ALL, DROP_UDP};
use ferrymq_proto::v1::Transport;

use crate::{
    flow::Flow,
    sites::{EVERY_MODE, MAIN_ADDRESS, Mode, Sites, for_each},
    timing::{self, DETOUR_BOUND, RESUME_BOUND},
};

/// Some that a connection outlives, some that end at each stage of a redial, and one after which
/// every back-off has grown.
const TIMED_OUTAGE_SECONDS: [f64; 9] = [1.0, 2.0, 3.2, 4.5, 5.5, 7.0, 9.0, 12.0, 60.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Partition,
    /// The sender has no route, so each dial fails at once.
    LinkDown,
    LossToReceiver,
    LossToSender,
    /// A partition that ends for TCP alone.
    PartitionThenNoUdp,
}

#[test]
fn a_partition_loses_nothing() {
    for_each(EVERY_MODE, |mode| survives(Fault::Partition, mode));
}

#[test]
fn a_link_that_is_down_loses_nothing() {
    for_each(EVERY_MODE, |mode| survives(Fault::LinkDown, mode));
}

#[test]
fn one_way_loss_loses_and_repeats_nothing() {
    let faults = [Fault::LossToReceiver, Fault::LossToSender];
    let cases = faults.map(|fault| EVERY_MODE.map(|mode| (fault, mode)));
    for_each(cases.concat(), |(fault, mode)| survives(fault, mode));
}

#[test]
fn a_network_that_returns_without_udp_is_used() {
    for_each([Mode::Automatic], |mode| {
        survives(Fault::PartitionThenNoUdp, mode)
    });
}

fn survives(fault: Fault, mode: Mode) {
    let sites = Sites::start(mode);
    let flow = Flow::start(&sites);
    suffer(&sites, &flow, fault, || {
        sites.wait_until_disconnected();
        assert!(
            sites.a.channel_status().in_doubt > 0,
            "no batch was under way"
        );
        sites.a.wait_for_cause(MAIN_ADDRESS);
    });
    assert!(mode.allows(sites.a.link().transport()));
    if timing::is_asserted() {
        for seconds in TIMED_OUTAGE_SECONDS {
            suffer(&sites, &flow, fault, || {
                thread::sleep(Duration::from_secs_f64(seconds))
            });
        }
    }
    flow.audit();
}

/// The fault lasts until `outage` returns.
fn suffer(sites: &Sites, flow: &Flow, fault: Fault, outage: impl FnOnce()) {
    flow.wait_until_current();
    fault.begin(sites);
    let (began, first_held) = (Instant::now(), flow.next_put());
    outage();
    let (lasted, arrived) = (began.elapsed(), flow.arrived());
    assert!(
        arrived <= first_held || fault == Fault::LossToSender,
        "messages crossed during the outage"
    );

    let returned = Instant::now();
    fault.end(sites);
    flow.wait_for_message(arrived.max(first_held));
    let (took, transport) = (returned.elapsed(), sites.a.link().transport());
    let bound = if fault == Fault::PartitionThenNoUdp {
        assert_eq!(transport, Transport::Tcp);
        DETOUR_BOUND
    } else {
        RESUME_BOUND
    };
    timing::record(
        &format!("an outage of {lasted:.1?}, on {transport:?}"),
        took,
        bound,
    );
}

impl Fault {
    fn begin(self, Sites { a, b }: &Sites) {
        match self {
            Self::LinkDown => a.host.ip("link set eth0 down"),
            Self::LossToReceiver => b.host.filter_input(DROP_ALL),
            Self::LossToSender => a.host.filter_input(DROP_ALL),
            Self::Partition | Self::PartitionThenNoUdp => {
                b.host.filter_input(DROP_ALL);
                a.host.filter_input(DROP_ALL);
            }
        }
    }

    fn end(self, Sites { a, b }: &Sites) {
        match self {
            Self::LinkDown => a.host.ip("link set eth0 up"),
            Self::PartitionThenNoUdp => {
                a.host.open_firewall();
                b.host.filter_input(DROP_UDP);
            }
            _ => {
                a.host.open_firewall();
                b.host.open_firewall();
            }
        }
    }
}
