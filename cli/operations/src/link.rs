//! How a channel's connection is shown.

use ferrymq_proto::v1::LinkStatus;
use serde_json::{Value, json};

use crate::rendering::plain;

/// Its transport, round trip and loss.
pub fn cells(link: Option<&LinkStatus>) -> [String; 3] {
    let transport = link.map(|link| link.transport().keyword().to_owned());
    let round_trip = link.and_then(|link| link.round_trip_us);
    let round_trip = round_trip.map(|micros| format!("{:.1}ms", micros as f64 / 1000.0));
    let loss = link.map(|link| format!("{:.1}%", loss_percent(link)));
    [transport, round_trip, loss].map(|cell| plain(&cell.unwrap_or_default()))
}

pub fn to_json(link: &LinkStatus) -> Value {
    json!({
        "transport": link.transport().keyword(),
        "local_address": link.local_address,
        "remote_address": link.remote_address,
        "round_trip_us": link.round_trip_us,
        "packets_sent": link.packets_sent,
        "packets_lost": link.packets_lost,
        "loss_percent": loss_percent(link),
    })
}

fn loss_percent(link: &LinkStatus) -> f64 {
    100.0 * link.packets_lost as f64 / link.packets_sent.max(1) as f64
}
