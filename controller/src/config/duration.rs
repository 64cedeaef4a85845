//! Durations as Kubernetes writes them, such as `90s` or `1h30m`.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};

pub fn required<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let signed = text.parse::<jiff::SignedDuration>().ok();
    // Nanoseconds in an i64 are the limit in Kubernetes, and keep sums with a clock from overflowing.
    let in_range = signed.filter(|duration| i64::try_from(duration.as_nanos()).is_ok());
    in_range
        .and_then(|duration| Duration::try_from(duration).ok())
        .ok_or_else(|| {
            D::Error::custom(format!(
                "{text:?} is not a duration such as \"90s\" or \"1h30m\""
            ))
        })
}

pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    required(deserializer).map(Some)
}
