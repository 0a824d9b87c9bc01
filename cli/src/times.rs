//! Reads the times that options give.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub fn time(text: &str) -> Result<Duration, &'static str> {
    let is_sensible = |time: &Duration| !time.is_zero() && time.as_secs() <= 24 * 60 * 60;
    humantime::parse_duration(text)
        .ok()
        .filter(is_sensible)
        .ok_or("write a time of up to a day, as in 500ms, 30s or 2m")
}

pub fn unix_ms(text: &str) -> Result<i64, &'static str> {
    let ago = || Some(SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?).unwrap_or(UNIX_EPOCH));
    let time = humantime::parse_rfc3339_weak(text).or_else(|_| humantime::parse_rfc3339(&format!("{text}T00:00:00Z")));
    let time =
        time.ok().or_else(ago).ok_or("write 2027-01-31, 2027-01-31T09:30:00Z (both UTC), or an age such as 12h")?;
    Ok(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
}
