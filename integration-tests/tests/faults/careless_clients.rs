use ferrymq_integration_tests::{QueueManager, Root, block_on, careless};

fn site() -> QueueManager {
    careless::site(&Root::temporary())
}

#[test]
fn an_oversized_frame_is_refused_from_its_prefix() {
    block_on(careless::oversized_frame(&site()));
}

#[test]
fn unfinished_frames_make_way() {
    block_on(careless::unfinished_frames(&site(), 3, 2));
}

#[test]
fn consumers_that_never_read_hold_only_their_share() {
    block_on(careless::deaf_consumers(&site(), 2, 32));
}

#[test]
fn the_connection_after_the_ten_thousandth_is_refused() {
    block_on(careless::crowd(&site(), 200));
}

#[test]
fn a_unit_of_work_ends_at_maxumsgs() {
    block_on(careless::huge_unit_of_work(&site(), 100));
}

#[test]
fn stalled_handshakes_keep_nobody_out() {
    block_on(careless::stalled_handshakes(&site(), 600));
}
