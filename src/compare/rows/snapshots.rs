//! The transactions in which the two sides are read from start to end.

use crate::db::{Session, Transaction};
use crate::error::{Error, Kind, Result};
use crate::watch::Watch;
use std::sync::Arc;

pub struct Snapshots<'s> {
    this: Snapshot<'s>,
    /// None if both tables are in one database, and so share a snapshot.
    other: Option<Snapshot<'s>>,
    /// The side whose failure ended the comparison.
    failed_side: &'s mut Option<usize>,
}

struct Snapshot<'s> {
    transaction: Transaction<'s>,
    watch: Arc<Watch>,
}

impl<'s> Snapshots<'s> {
    /// `other` must have a branch of the call's watch.
    pub fn begin(
        this: &'s mut Session,
        other: Option<&'s mut Session>,
        failed_side: &'s mut Option<usize>,
    ) -> Result<Self> {
        let this = Snapshot::begin(this).inspect_err(|_| *failed_side = Some(0))?;
        let other = other.map(Snapshot::begin).transpose().inspect_err(|_| *failed_side = Some(1))?;
        Ok(Self { this, other, failed_side })
    }

    pub fn on<T>(&mut self, side: usize, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let snapshot = self.other.as_mut().filter(|_| side == 1).unwrap_or(&mut self.this);
        snapshot.run(work).inspect_err(|_| *self.failed_side = Some(side))
    }

    /// At once, if they have a connection each.
    pub fn on_both<T: Send>(&mut self, work: impl Fn(&mut Transaction, usize) -> Result<T> + Sync) -> Result<[T; 2]> {
        let Some(other) = &mut self.other else {
            return Ok([self.on(0, |it| work(it, 0))?, self.on(1, |it| work(it, 1))?]);
        };
        let other_watch = other.watch.clone();
        let (this, other) = std::thread::scope(|scope| {
            let reader = scope.spawn(|| other.run(|it| work(it, 1)));
            let this = self.this.run(|it| work(it, 0)).inspect_err(|_| other_watch.cancel());
            (this, reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        *self.failed_side = [&this, &other].iter().position(|outcome| outcome.is_err());
        Ok([this?, other?])
    }
}

impl<'s> Snapshot<'s> {
    fn begin(session: &'s mut Session) -> Result<Self> {
        session.terms.isolation = Some("REPEATABLE READ");
        let watch = session.watch().clone();
        let (transaction, _) = session.read_catalog(&|_| ())?;
        watch.pause();
        Ok(Self { transaction, watch })
    }

    /// The time that it then waits for the other side does not count against its limit.
    fn run<T>(&mut self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let outcome = work(&mut self.transaction);
        self.watch.pause();
        outcome
    }
}

/// A number that one of our queries has printed.
pub fn number<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::new(Kind::Sql, "The server printed a hash or a count in an unexpected form."))
}
