//! A cable between two hosts that delays every packet, and loses some. Not every kernel has netem.

use std::{
    io::ErrorKind,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::host::Host;
use tun_rs::{DeviceBuilder, SyncDevice};

use crate::Result;

const MTU: usize = 1500;

#[derive(Clone, Copy)]
pub struct Cable {
    pub round_trip: Duration,
    /// In each direction.
    pub loss: f64,
    /// Bits a second, and how long a packet may wait for its turn before it is dropped.
    pub bottleneck: Option<(f64, Duration)>,
}

/// Host `n` gets 192.0.2.`n`. The cable's threads end with the hosts.
pub fn lay(hosts: &[Host; 2], cable: Cable) -> Result<()> {
    let mut ends = Vec::new();
    for (n, host) in (1..).zip(hosts) {
        let name = format!("ferry{:08x}", rand::random::<u32>());
        ends.push(Arc::new(
            DeviceBuilder::new()
                .name(&name)
                .enable(false)
                .build_sync()?,
        ));
        host.take_device(&name);
        // The queue is long, so that a busy machine adds no loss of its own.
        host.ip(&format!(
            "link set lo up
             link set {name} name eth0
             link set eth0 mtu {MTU} txqueuelen 20000 up
             address add 192.0.2.{n}/24 dev eth0"
        ));
    }
    for (from, to) in [(0, 1), (1, 0)] {
        carry(ends[from].clone(), ends[to].clone(), cable);
    }
    Ok(())
}

fn carry(from: Arc<SyncDevice>, to: Arc<SyncDevice>, cable: Cable) {
    let (send, under_way) = mpsc::channel();
    thread::spawn(move || {
        let (mut packet, mut free_at) = ([0; MTU], Instant::now());
        loop {
            match from.recv(&mut packet) {
                Ok(_) if rand::random_bool(cable.loss) => {}
                Ok(length) => {
                    let now = Instant::now();
                    let (bit_rate, patience) =
                        cable.bottleneck.unwrap_or((f64::INFINITY, Duration::ZERO));
                    if free_at <= now + patience {
                        free_at = free_at.max(now)
                            + Duration::from_secs_f64(length as f64 * 8.0 / bit_rate);
                        drop(
                            send.send((free_at + cable.round_trip / 2, packet[..length].to_vec())),
                        );
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return,
            }
        }
    });
    thread::spawn(move || {
        // Each wake costs more than a packet, so those due within this time go together.
        const SHORTEST_SLEEP: Duration = Duration::from_micros(500);
        for (due, packet) in under_way {
            if let Some(left) = due.checked_duration_since(Instant::now()) {
                thread::sleep(left.max(SHORTEST_SLEEP));
            }
            // What cannot be delivered is lost, as on any network.
            drop(to.send(&packet));
        }
    });
}
