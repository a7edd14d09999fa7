//! The standbys that are far behind this server. A role without pg_monitor sees none.

use crate::db::{Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Standby {
    pub name: String,
    pub bytes: u64,
}

pub fn far_behind(transaction: &mut Transaction) -> Result<Vec<Standby>> {
    let mut batch = Batch::default();
    batch.look_up_since(100000, "standbys", include_str!("standbys.sql"), &[]);
    match transaction.send(batch) {
        Err(error) if error.sqlstate() == Some("42501") => Ok(Vec::new()),
        answers => answers?.rows("standbys"),
    }
}
