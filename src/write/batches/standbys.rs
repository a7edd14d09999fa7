//! Holds batches back while a standby is far behind, since each one adds to what it has to replay.

use crate::catalog::standbys;
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::write::Caller;
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Pace {
    last_look: Option<Instant>,
}

impl Pace {
    /// It waits for as long as a statement may take, and then fails.
    pub fn wait_for_standbys(
        &mut self,
        session: &mut Session,
        caller: &dyn Caller,
        waited: &mut Duration,
    ) -> Result<()> {
        if self.last_look.is_some_and(|look| look.elapsed() < LOOK_EVERY) {
            return Ok(());
        }
        let (started, limit) = (Instant::now(), session.config().limits_with(session.terms.timeout).statement_timeout);
        loop {
            let behind = standbys::far_behind(&mut session.read()?)?;
            self.last_look = Some(Instant::now());
            let Some(standby) = behind.first() else { return Ok(()) };
            session.release();
            let lag = format!("The standby {} is {} MB behind", standby.name, standby.bytes >> 20);
            if limit.is_some_and(|limit| started.elapsed() > limit) {
                let error = Error::new(Kind::Timeout, format!("{lag}, and did not catch up, so the batches stopped"));
                return Err(error.hint("Find the cause with pg_diagnose, and go on once it has caught up."));
            }
            caller.report_status(&format!("{lag}; waiting for it"));
            std::thread::sleep(LOOK_EVERY);
            *waited += LOOK_EVERY;
        }
    }
}
