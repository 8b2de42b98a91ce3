//! What status says of a connection.

use ferrymq_integration_tests::wait_for;

use crate::{
    flow::Flow,
    sites::{MAIN_ADDRESS, PINNED_MODES, Sites, for_each},
};

#[test]
fn both_ends_name_the_transport_round_trip_and_loss() {
    for_each(PINNED_MODES, |mode| {
        let sites = Sites::start(mode);
        let flow = Flow::start(&sites);
        flow.wait_for_message(20);
        let (at_a, at_b) = (sites.a.link(), sites.b.link());
        assert_eq!(at_a.remote_address, MAIN_ADDRESS);
        assert_eq!(at_b.local_address, MAIN_ADDRESS);
        assert_eq!(at_a.local_address, at_b.remote_address);
        for link in [at_a, at_b] {
            assert!(mode.allows(link.transport()), "{link:?}");
            assert!(matches!(link.round_trip_us, Some(1..5_000_000)), "{link:?}");
        }

        for (sending, receiving) in [(&sites.a, &sites.b), (&sites.b, &sites.a)] {
            let lost_before = sending.link().packets_lost;
            receiving
                .host
                .filter_input("numgen random mod 100 < 15 drop");
            let link = wait_for("status shows the loss", || {
                Some(sending.link()).filter(|link| link.packets_lost >= lost_before + 5)
            });
            assert!(link.packets_lost < link.packets_sent, "{link:?}");
            flow.wait_until_current();
            receiving.host.open_firewall();
        }
        flow.audit();
    });
}
