//! Runs single catalog queries, and gives the commands for batches that walk the whole catalog.

use crate::db::batch::Batch;
use crate::db::link::{LinkKind, Mode};
use crate::db::timeouts::Timeouts;
use crate::db::transaction::Transaction;
use crate::error::{Error, Result};
use serde::de::DeserializeOwned;

impl Transaction<'_> {
    /// Sends a batch of one catalog query, and gives its rows.
    pub fn look_up<T: DeserializeOwned>(&mut self, sql: &str, params: &[&str]) -> Result<Vec<T>> {
        let mut batch = Batch::default();
        if self.mode == Mode::Read {
            batch = self.catalog_limits();
        }
        batch.look_up("found", sql, params);
        self.send(batch)?.rows("found")
    }

    /// Like `look_up`, for a query that is about one object.
    pub fn look_up_one<T: DeserializeOwned>(&mut self, sql: &str, params: &[&str]) -> Result<T> {
        self.look_up(sql, params)?.pop().ok_or_else(Error::vanished)
    }

    /// Spares catalog queries compilation.
    pub fn catalog_limits(&mut self) -> Batch {
        Batch::of(LinkKind::of(&self.facts).no_jit())
    }

    /// Ends this read in the middle of a batch, which frees all its locks, and begins another like it.
    pub fn renewal(&self) -> Batch {
        assert!(self.mode == Mode::Read, "a write never starts over");
        let mut batch = Batch::of("ROLLBACK");
        let timeouts = Timeouts::new(&self.limits(), &self.facts, true);
        let link = LinkKind::of(&self.facts);
        batch.append(link.begin(
            Mode::Read,
            self.session.terms.isolation,
            &timeouts,
            &self.session.pools.server,
            false,
        ));
        batch.command(link.no_jit());
        batch
    }
}
