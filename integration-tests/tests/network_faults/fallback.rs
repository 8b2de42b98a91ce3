//! Firewalls that pass only one of the transports.

use std::time::Instant;

use ferrymq_integration_tests::host::DROP_UDP;
use ferrymq_integration_tests::wait_until;
use ferrymq_proto::v1::Transport;

use crate::{
    flow::Flow,
    sites::{MAIN_ADDRESS, Mode, Sites, for_each},
    timing::{self, DETOUR_BOUND, RESUME_BOUND},
};

/// What becomes of UDP.
#[derive(Clone, Copy, Debug)]
enum Block {
    Dropped,
    /// With an ICMP error.
    Rejected,
    RepliesDropped,
    /// By the sender's own firewall.
    Forbidden,
}

const BLOCKS: [Block; 4] = [
    Block::Dropped,
    Block::Rejected,
    Block::RepliesDropped,
    Block::Forbidden,
];

#[test]
fn udp_blocked_from_the_start_leads_to_tcp() {
    for_each(BLOCKS, |block| {
        let sites = Sites::start(Mode::Automatic);
        block.begin(&sites);
        let (began, flow) = (Instant::now(), Flow::start(&sites));
        flow.wait_for_message(0);
        timing::record("the first put", began.elapsed(), DETOUR_BOUND);
        assert_runs_on(&sites, Transport::Tcp);
        flow.audit();
    });
}

#[test]
fn udp_blocked_mid_flow_leads_to_tcp_until_the_next_dial() {
    for_each(BLOCKS, |block| {
        let sites = Sites::start(Mode::Automatic);
        let flow = Flow::start(&sites);
        flow.wait_for_message(20);
        assert_runs_on(&sites, Transport::Quic);

        let blocked = Instant::now();
        block.begin(&sites);
        // Messages can still arrive for a while when only the replies are dropped.
        wait_until("the channel is on TCP", || {
            sites.a.link().transport() == Transport::Tcp
        });
        flow.wait_until_current();
        timing::record("UDP was blocked", blocked.elapsed(), DETOUR_BOUND);
        assert_runs_on(&sites, Transport::Tcp);

        sites.a.host.open_firewall();
        sites
            .b
            .host
            .filter_input("meta l4proto tcp reject with tcp reset");
        flow.wait_until_current();
        assert_runs_on(&sites, Transport::Quic);
        flow.audit();
    });
}

#[test]
fn a_pinned_channel_waits_for_its_own_transport() {
    for_each(
        [(Mode::QuicOnly, "UDP"), (Mode::TcpOnly, "TCP")],
        |(mode, protocol)| {
            let sites = Sites::start(mode);
            let rule = format!("meta l4proto {} drop", protocol.to_lowercase());
            sites.b.host.filter_input(&rule);
            let flow = Flow::start(&sites);
            sites
                .a
                .wait_for_cause(&format!("nothing answers on {protocol} at {MAIN_ADDRESS}"));
            assert_eq!(flow.arrived(), 0);

            let opened = Instant::now();
            sites.b.host.open_firewall();
            flow.wait_for_message(0);
            timing::record("the firewall opened", opened.elapsed(), RESUME_BOUND);
            assert!(mode.allows(sites.a.link().transport()));
            flow.audit();
        },
    );
}

#[track_caller]
fn assert_runs_on(sites: &Sites, transport: Transport) {
    assert_eq!(
        [sites.a.link().transport(), sites.b.link().transport()],
        [transport; 2]
    );
}

impl Block {
    fn begin(self, Sites { a, b }: &Sites) {
        match self {
            Self::Dropped => b.host.filter_input(DROP_UDP),
            Self::Rejected => b.host.filter_input("meta l4proto udp reject"),
            Self::RepliesDropped => a.host.filter_input(DROP_UDP),
            Self::Forbidden => a.host.filter_output(DROP_UDP),
        }
    }
}
