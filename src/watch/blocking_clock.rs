//! Times how long a dry run has kept others from a table. Reading its locks takes another connection, so the first
//! look is delayed, and a quick call needs none.

use super::Interrupt;
use std::time::{Duration, Instant};

/// Leaves time for the cancellation to arrive within the second.
const LIMIT: Duration = Duration::from_millis(900);
const FIRST_LOOK: Duration = Duration::from_millis(600);
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct BlockingClock {
    /// Whether the call counts as blocking when no look has answered in time.
    is_presumed: bool,
    /// The last moment at which it is known to have blocked nobody.
    harmless_at: Instant,
    next_look: Instant,
    /// How the call was blocking a table, once that has stopped it.
    pub stopped_for: Option<String>,
}

impl BlockingClock {
    pub fn new(is_presumed: bool) -> Self {
        let now = Instant::now();
        Self { is_presumed, harmless_at: now, next_look: now + FIRST_LOOK, stopped_for: None }
    }

    /// For a new transaction, which holds no lock yet.
    pub fn restart(&mut self) {
        *self = Self { stopped_for: self.stopped_for.take(), ..Self::new(self.is_presumed) };
    }

    pub fn has_run_out(&mut self, target: &dyn Interrupt) -> bool {
        if self.next_look <= Instant::now() {
            target.look_for_blocking();
            self.next_look = Instant::now() + LOOK_EVERY;
        }
        let how = match target.blocking() {
            Some((_, Some(how))) => Some(how),
            Some((seen_at, None)) => {
                self.harmless_at = self.harmless_at.max(seen_at);
                None
            }
            None => None,
        };
        if self.harmless_at.elapsed() > LIMIT {
            self.stopped_for = how.or_else(|| self.is_presumed.then(|| "may have been blocking a table".to_owned()));
        }
        self.stopped_for.is_some()
    }
}
