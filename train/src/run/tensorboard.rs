//! TensorBoard event files: protobuf messages in TFRecord framing.

use prost::Message;

use super::history::MetricHistory;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(message, required, tag = "5")]
    summary: Summary,
}

#[derive(Message)]
struct Summary {
    #[prost(message, required, tag = "1")]
    value: Scalar,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, required, tag = "2")]
    simple_value: f32,
}

/// Returns the contents of an event file for `history`.
pub fn encode_events(history: &MetricHistory) -> Vec<u8> {
    let mut bytes = Vec::new();
    for point in &history.points {
        let summary =
            Summary { value: Scalar { tag: point.series.clone(), simple_value: point.value } };
        let event = Event { wall_time: point.time as f64, step: point.step as i64, summary }
            .encode_to_vec();
        for part in [&(event.len() as u64).to_le_bytes()[..], &event] {
            let masked_crc = crc32c::crc32c(part).rotate_right(15).wrapping_add(0xa282_ead8);
            bytes.extend(part.iter().chain(&masked_crc.to_le_bytes()));
        }
    }
    bytes
}
