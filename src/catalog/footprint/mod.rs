//! What the open transaction has done so far to each table, for a dry run to compare.

use crate::db::Session;
use crate::error::Result;
use serde::Deserialize;
use std::collections::BTreeMap;

pub struct Footprint {
    pub tables: BTreeMap<u32, Table>,
    pub locks: Vec<Lock>,
}

#[derive(Deserialize)]
pub struct Table {
    pub oid: u32,
    /// Qualified and quoted.
    pub name: String,
    /// Changes when the table is written anew.
    pub file: u32,
    /// Its topmost parent if it is a partition, or else itself.
    pub root: u32,
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
pub struct Lock {
    pub relation: u32,
    pub mode: String,
}

pub fn footprint(session: &mut Session) -> Result<Footprint> {
    let tables: Vec<Table> = session.look_up(include_str!("tables.sql"), &[])?;
    let locks = session.look_up(include_str!("locks.sql"), &[])?;
    Ok(Footprint { tables: tables.into_iter().map(|table| (table.oid, table)).collect(), locks })
}

/// Without it the counters stand still.
pub fn counts_are_tracked(session: &mut Session) -> Result<bool> {
    session.look_up_value("current_setting('track_counts')::bool")
}
