//! Commands for batches that walk the whole catalog.

use super::Batch;
use crate::db::Transaction;
use crate::db::link::{Link, Mode, Timeouts};

impl Transaction<'_> {
    /// Makes catalog queries give up on a lock as soon as a write would, and spares them compilation.
    pub fn catalog_limits(&mut self) -> Batch {
        let timeouts = self.session.limit_lock_waits();
        Batch::of(timeouts.sql(true) + Link::of(&self.facts).no_jit())
    }

    /// Ends this read in the middle of a batch, which frees all its locks, and begins another like it.
    pub fn renewal(&self) -> Batch {
        assert!(self.mode == Mode::Read, "a write never starts over");
        let mut batch = Batch::of("ROLLBACK");
        let timeouts = Timeouts::new(&self.limits(), &self.facts, true);
        let link = Link::of(&self.facts);
        batch.append(link.begin(Mode::Read, self.session.terms.isolation, &timeouts, &self.session.pools.server));
        batch.command(link.no_jit());
        batch
    }
}
