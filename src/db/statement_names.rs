//! Keeps the driver's statement names clear of those that other clients have left on a pooler's backend.
//!
//! The driver names statements `s0`, `s1` and so on, as it does in every program that uses it. Its counter is one
//! for the process, and can be neither read nor set. So we keep bounds on it, and skip names by using them up.

use postgres::Client;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The driver prepares up to this many statements on a connection by itself, for looking up types.
const TYPE_STATEMENTS: u64 = 3;

/// The counter is at least this.
static USED: AtomicU64 = AtomicU64::new(0);
/// And at most this much higher.
static UNSEEN: AtomicU64 = AtomicU64::new(0);

pub fn count_connection() {
    UNSEEN.fetch_add(TYPE_STATEMENTS, Relaxed);
}

/// Call it before each statement is prepared. Afterwards, the names that the driver picks are not in `taken`.
pub fn claim(client: &mut Client, taken: &[String]) {
    let mut numbers: Vec<u64> = taken.iter().filter_map(|name| name.strip_prefix('s')?.parse().ok()).collect();
    numbers.sort();
    for number in numbers {
        if number > USED.load(Relaxed) + UNSEEN.load(Relaxed) {
            break;
        }
        while USED.load(Relaxed) <= number {
            // The driver takes a name, finds that it cannot encode this text, and sends nothing.
            drop(client.prepare("\0"));
            USED.fetch_add(1, Relaxed);
        }
    }
    USED.fetch_add(1, Relaxed);
}
