//! Reads a length of time as PostgreSQL writes one: `30s`, `1.5 min`, `500ms`.

use std::time::Duration;

/// Each unit in milliseconds. A bare number is seconds.
const UNITS: &[(&str, f64)] =
    &[("", 1e3), ("us", 1e-3), ("ms", 1.0), ("s", 1e3), ("min", 60e3), ("h", 3600e3), ("d", 86400e3)];

pub fn parse(text: &str) -> Option<Duration> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let (_, unit) = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text[number.len()..]))?;
    let milliseconds = number.trim_end().parse::<f64>().ok().filter(|number| *number >= 0.0)? * unit;
    // Zero means no limit, so a tiny limit must not be rounded down to it.
    let least = if milliseconds > 0.0 { 1.0 } else { 0.0 };
    Some(Duration::from_millis(milliseconds.round().max(least) as u64))
}
