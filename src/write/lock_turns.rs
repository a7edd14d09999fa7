//! Whoever comes after DDL that waits for a lock has to wait too. So DDL waits in short turns, and between them its
//! transaction is rolled back and the queue drains.

use super::request::WriteRequest;
use crate::db::{Batch, Session, at_most};
use crate::error::Error;
use crate::review;
use crate::sql::command::Name;
use crate::sql::guard::Statement;
use crate::sql::names::text_array;
use crate::sql::script::{Directive, Script};
use crate::sql::text;
use std::ops::Range;
use std::time::{Duration, Instant};

const TURN: Duration = Duration::from_millis(400);
const PAUSE: Duration = Duration::from_millis(400);

pub struct LockTurns {
    /// The tables that the phase names, without their schemas.
    tables: Vec<String>,
    /// For all the turns together. None is no limit.
    limit: Option<Duration>,
    /// When the first turn began, if it has failed.
    waiting_since: Option<Instant>,
}

impl LockTurns {
    /// None if the phase takes no such lock, or has said that it will not wait.
    pub fn of(request: &WriteRequest, script: &Script, phase: Range<usize>) -> Option<Self> {
        let stored = request.undoing().into_iter().flat_map(|undoing| &undoing.statements);
        let steps = request.steps[phase.clone()].iter().zip(&script.entries[phase.clone()]);
        let own = steps
            .filter(|(_, entry)| !entry.stands_alone && entry.copy_data.is_none())
            .map(|(step, _)| &step.statement);
        let ddl: Vec<&Statement> = own.chain(stored).filter(|statement| review::may_block(statement)).collect();
        let says_nowait = |it: &&Statement| {
            it.text().to_ascii_lowercase().contains("nowait") && text::names(it.text()).contains("nowait")
        };
        if ddl.is_empty() || request.is_dry || ddl.iter().any(says_nowait) {
            return None;
        }
        let tables = ddl.iter().flat_map(|it| &it.command.targets).map(Name::last).map(str::to_owned).collect();
        let mut directives = script.entries[..phase.end].iter().flat_map(|entry| &entry.directives).rev();
        let limit = directives.find_map(|directive| match directive {
            Directive::Limit { name, wanted, .. } if name == "lock_timeout" => Some(*wanted),
            _ => None,
        });
        Some(Self { tables, limit: limit.filter(|limit| !limit.is_zero()), waiting_since: None })
    }

    /// For the start of each try.
    pub fn ask(&self, batch: &mut Batch) {
        batch.command(at_most("lock_timeout", &format!("{}ms", TURN.as_millis())));
        if self.waiting_since.is_some() {
            let tables = text_array(self.tables.iter().map(String::as_str));
            batch.look_up("longer_turn", include_str!("lock_turns.sql"), &[&tables]);
        }
    }

    pub fn limit_to(&mut self, limit: Option<Duration>) {
        self.limit = self.limit.into_iter().chain(limit).min();
    }

    /// How soon the wait may end for good, so that the watch can find out in time who is in the way.
    pub fn last_wait(&self, lock_limit: Option<Duration>) -> Option<Duration> {
        let waited = self.waiting_since.map_or(Duration::ZERO, |since| since.elapsed());
        let limit = self.limit.into_iter().chain(lock_limit).min();
        limit.filter(|limit| waited + 3 * TURN + PAUSE > *limit).map(|limit| limit.min(TURN))
    }

    /// Returns whether the phase has run out of a turn, and may have another. It has been rolled back by then.
    pub fn pause_after(&mut self, error: &Error, session: &mut Session) -> bool {
        if error.sqlstate() != Some("55P03") {
            return false;
        }
        let waited = self.waiting_since.get_or_insert_with(|| Instant::now() - TURN).elapsed();
        if self.limit.is_some_and(|limit| waited + PAUSE + TURN > limit) {
            return false;
        }
        session.release();
        std::thread::sleep(PAUSE);
        true
    }
}
