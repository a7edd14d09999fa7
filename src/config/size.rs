//! Reads a size as PostgreSQL writes one.

const UNITS: [(&str, u64); 4] = [("kb", 1), ("mb", 1 << 10), ("gb", 1 << 20), ("tb", 1 << 30)];

/// Only 0 goes without a unit, since a bare number might mean bytes or kilobytes.
pub fn kilobytes(text: &str) -> Option<u64> {
    if text == "0" {
        return Some(0);
    }
    let text = text.to_ascii_lowercase();
    let (number, factor) = UNITS.iter().find_map(|(unit, factor)| Some((text.strip_suffix(unit)?, factor)))?;
    number.trim_end().parse::<u64>().ok()?.checked_mul(*factor)
}
