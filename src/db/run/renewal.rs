//! Commands for batches that walk the whole catalog.

use super::Batch;
use crate::db::Transaction;
use crate::db::link::{Link, Mode};

impl Transaction<'_> {
    /// Makes catalog queries give up on a lock as soon as a write would, and spares them compilation.
    pub fn catalog_limits(&self) -> Batch {
        let link = Link::of(&self.facts);
        Batch::of(link.timeouts("LOCAL", Mode::Write, &self.limits()) + link.no_jit())
    }

    /// Ends this read in the middle of a batch, which frees all its locks, and begins another like it.
    pub fn renewal(&self) -> Batch {
        assert!(self.mode == Mode::Read, "a write never starts over");
        let mut batch = Batch::of("ROLLBACK");
        batch.append(Link::of(&self.facts).begin(Mode::Read, &self.limits(), &self.session.pools.server));
        batch.append(self.catalog_limits());
        batch
    }
}
