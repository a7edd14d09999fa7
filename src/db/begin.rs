//! A transaction's first round trip: BEGIN, our settings, and whatever can travel with them.

use super::batch::{Answers, Batch};
use super::facts::ServerFacts;
use super::interrupt::Borrowed;
use super::link::{LinkKind, Loan, Mode};
use super::notices::ASK_FOR_RECEIPT;
use super::session::Session;
use super::{errors, replica_lag, temp_files};
use crate::error::{Error, Kind, Result};
use crate::rows::prefix;
use std::hash::{BuildHasher, RandomState};

/// pg_stat_activity keeps only the start of a long text, so this much of a read is repeated there.
const SHOWN_CHARS: usize = 500;

/// Both parts are worked out for each attempt, since another attempt may reach another server.
pub(super) struct Opening<'a> {
    pub mode: Mode,
    /// Our own statements, which are safe to repeat.
    pub batch: &'a dyn Fn(&ServerFacts) -> Batch,
    pub read: &'a dyn Fn(&ServerFacts) -> Option<SharedRead>,
}

/// The caller's read, where it follows BEGIN in the same round trip.
pub(super) struct SharedRead {
    /// It must hold no semicolon, so that it can only be one statement.
    pub sql: String,
    /// The caller's statement without its strings, for a DBA who looks at our session.
    pub label: String,
}

impl Session {
    pub(super) fn begin(&mut self, opening: &Opening) -> Result<Answers> {
        let follows_read = self.check_out(opening.mode)?;
        let mut has_read_started = false;
        let error = match self.send_begin(opening, follows_read, &mut has_read_started) {
            Err(error) if error.kind == Kind::Connection => error,
            outcome => return outcome,
        };
        // The connection may have died while it was idle. But a read that somebody has ended is not run again: then
        // BEGIN alone tells whether it was a pooler that hangs up on any transaction.
        let was_ended = has_read_started;
        let again = if was_ended { &Opening { read: &|_| None, ..*opening } } else { opening };
        let follows_read = self.check_out(opening.mode)?;
        let is_pooled = self.connection().facts.pooled;
        match self.send_begin(again, follows_read, &mut has_read_started) {
            Ok(_) if was_ended => Err(error),
            Err(error) if is_pooled => Err(errors::refused_begin(error)),
            outcome => outcome,
        }
    }

    fn send_begin(&mut self, opening: &Opening, follows_read: bool, has_read_started: &mut bool) -> Result<Answers> {
        let (facts, notices) = (self.connection().facts.clone(), self.connection().notices.clone());
        let read = (opening.read)(&facts).filter(|_| facts.sends_notices);
        let (link, timeouts) = (LinkKind::of(&facts), self.timeouts());
        let mut batch = link.begin(opening.mode, self.terms.isolation, &timeouts, &self.pools.server, read.is_some());
        if follows_read {
            batch = LinkKind::after_open_read(batch);
        }
        if opening.mode == Mode::Read {
            // These go ahead of the call's role, which may have fewer rights than the login.
            if let Some(limit) = self.pools.config.temp_limit_kb {
                batch.command(temp_files::limit_sql(limit, facts.version));
            }
            if facts.tells_lag {
                batch.command(replica_lag::sql(facts.version));
            }
        }
        batch.append((opening.batch)(&facts));
        let is_idle = self.has_been_idle();
        if facts.sends_notices && (is_idle || read.is_some()) {
            batch.command(ASK_FOR_RECEIPT);
        }
        let (mut comment, has_read) = (String::new(), read.is_some());
        if let Some(read) = read {
            if facts.pooled {
                // Until a pooler's backend has answered we do not know which it is, so the read is found by its text.
                comment = self.tag_next_statement();
                batch.command(Loan::BEFORE_READ);
                self.held().loan = Loan::Unlisted;
            }
            // The semicolon keeps the comments out of BEGIN, which pg_stat_statements would count anew for each.
            comment += &format!("-- {}\n;", prefix(&read.label, SHOWN_CHARS).replace(['\n', '\r'], " "));
            batch.command(read.sql);
        }

        let sql = comment + &batch.sql(&facts);
        notices.forget_receipt();
        let rows = match (is_idle, facts.sends_notices) {
            (false, _) => self.send(&sql),
            (true, true) => self.send_after_idling(&sql),
            // Without a receipt, only a quick answer can prove the connection alive.
            (true, false) => self.send_after_idling("SELECT 1").and_then(|_| self.send(&sql)),
        };
        if let Err(error) = &rows {
            *has_read_started = has_read && notices.has_receipt();
            if error.has_position {
                // Nothing of the caller's ran, so it left nothing on a pooler's backend.
                self.held().loan = Loan::None;
            }
        }
        let answers = Answers::new(rows?);
        self.held().replica_lag = replica_lag::read(&answers);
        self.note_lent_backend(&answers)?;
        Ok(answers)
    }

    /// Returns a comment, by which the statement that starts with it will be found and stopped behind a pooler.
    pub(super) fn tag_next_statement(&mut self) -> String {
        let tag = format!("/* {:016x} */ ", RandomState::new().hash_one(()));
        self.make_stoppable(Borrowed::Statement(tag.clone()));
        tag
    }

    fn note_lent_backend(&mut self, answers: &Answers) -> Result<()> {
        let Some((backend, found)) = LinkKind::lent_backend(answers)? else { return Ok(()) };
        self.make_stoppable(Borrowed::Transaction(backend));
        let is_name_reused = self.connection().removed_statements.iter().any(|name| found.statements().contains(name));
        self.held().loan = Loan::Listed(found);
        if is_name_reused {
            // The driver would run the other client's statement in place of its own.
            self.close_afterwards();
            return Err(Error::connection("Another client has reused the name of our statement", "Try again."));
        }
        Ok(())
    }
}
