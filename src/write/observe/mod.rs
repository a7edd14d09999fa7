//! Finds the rows that a transaction has changed, once its statements have run as they were written.
//!
//! Until we commit, any other session still sees the versions that we replaced, and our row locks keep them still. So
//! the old rows are those that a second connection sees and we no longer do. The new ones are those that we see and
//! whose transaction is still in progress. A small table is searched whole. In a large one we follow clues, and
//! PostgreSQL's counters prove that they led to every row. A table that DDL locks against that connection is copied
//! beforehand instead.

mod clues;
mod copies;
mod copy_comparison;
mod pairing;
mod place;
mod probes;
mod queries;
mod search;
mod spool;

pub use clues::{Clues, can_return_rows, is_searched_whole};
pub use copies::{TableCopies, TableCopy};
pub use copy_comparison::{ColumnFate, Conversion, CopyComparison, TableFate};

use super::judge::FEW_ROWS;
use super::measure::Meter;
use super::record::TableChange;
use super::undo::file::{self, Header, Row};
use crate::catalog::footprint::LockedRelation;
use crate::catalog::preview::{self, ForeignKey};
use crate::db::{Batch, WriteTransaction};
use crate::error::{Error, Kind, Result};
use crate::sql::names::quote_text;
use queries::VersionReader;
use search::TableSearch;
use spool::{Spool, SpoolSpan};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

/// What may be read of tables in which no clue leads to the rows: for any write, and for one that would otherwise have
/// to be asked about.
const SCAN_BYTES: u64 = 64 << 20;
const SCAN_BYTES_TO_SPARE_A_QUESTION: u64 = 1 << 30;
/// Each follows the foreign keys one step further.
const MAX_ROUNDS: usize = 12;
const MAX_FILE_BYTES: usize = 128 << 20;

/// All the rows that a phase has changed, ready to be stored as an undo file.
pub struct CapturedUndo {
    pub header: Header,
    /// For each of its tables and columns, the number of rows in which that was updated.
    pub updated: Vec<Vec<u64>>,
    /// Those of the copied tables, then those of the others.
    lines: [(Spool, Vec<SpoolSpan>); 2],
}

/// The lines for the tables that were copied.
#[derive(Default)]
pub struct CapturedRows {
    pub tables: Vec<file::Table>,
    pub changes: Vec<file::Change>,
    updated: Vec<Vec<u64>>,
    spool: Spool,
    lines: Vec<SpoolSpan>,
}

impl CapturedUndo {
    pub fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &self.header)?;
        for (spool, lines) in &mut self.lines {
            for line in lines.iter() {
                out.write_all(b"\n")?;
                out.write_all(spool.read(*line)?.as_bytes())?;
            }
        }
        out.write_all(b"\n")?;
        let count = self.lines.iter().map(|(_, lines)| lines.len()).sum();
        serde_json::to_writer(&mut *out, &Row { end: Some(count), ..Row::default() })?;
        out.write_all(b"\n")
    }
}

/// The inner error says why there is no undo; the write is then as it was. The outer one is the write's own: it was
/// stopped, or has lost its connection. The tables in `skipped` are not searched: `copied` has their rows, or the call
/// made them.
pub fn keep(
    transaction: &mut WriteTransaction,
    meter: &Meter,
    clues: &Clues,
    changes: &mut [TableChange],
    (copied, skipped): (CapturedRows, &HashSet<u32>),
) -> Result<std::result::Result<CapturedUndo, String>> {
    let error = match find(transaction, meter, clues, changes, copied, skipped) {
        Ok(kept) => return Ok(Ok(kept)),
        Err(error) => error,
    };
    transaction.back_to_checkpoint(Batch::default())?;
    log::debug!("No undo: {}", error.kind.name());
    Ok(Err(match (error.kind, error.sqlstate()) {
        (Kind::Refused, None) => error.message.clone(),
        (Kind::Connection, _) => "Its old rows are read through a second connection, and none was to be had".to_owned(),
        (_, Some("55P03")) => "Its old rows could not be read, since a table is locked against readers".to_owned(),
        // The server's message could quote a value.
        (_, code) => format!("Its rows could not be read (SQLSTATE {})", code.unwrap_or("unknown")),
    }))
}

/// Puts these in force where they are not, in their order.
pub fn same_settings(settings: &[[String; 2]]) -> Batch {
    let mut batch = Batch::default();
    for [name, value] in settings {
        let is_custom = name.contains('.');
        let (name, value) = (quote_text(name), quote_text(value));
        let differs = format!(" WHERE pg_catalog.current_setting({name}) OPERATOR(pg_catalog.<>) {value}");
        batch.command(format!(
            "SELECT pg_catalog.set_config({name}, {value}, true){}",
            if is_custom { "" } else { &differs }
        ));
    }
    batch
}

fn obstacle(reason: impl Into<String>) -> Error {
    Error::refused(reason)
}

fn find(
    transaction: &mut WriteTransaction,
    meter: &Meter,
    clues: &Clues,
    changes: &mut [TableChange],
    copied: CapturedRows,
    skipped: &HashSet<u32>,
) -> Result<CapturedUndo> {
    let circumstances = meter.circumstances.as_ref().filter(|it| it.transaction > 0);
    let circumstances = circumstances.ok_or_else(|| obstacle("Undo needs PostgreSQL 9.5 or later"))?;
    let (mut searches, foreign_keys) = searches(transaction, meter, clues, changes, skipped)?;
    let rows: u64 = changes.iter().map(TableChange::rows_to_put_back).sum();
    let mut allowance = if rows > FEW_ROWS { SCAN_BYTES_TO_SPARE_A_QUESTION } else { SCAN_BYTES };
    let mut reader = VersionReader::new(circumstances, clues, transaction.facts().version, rows);
    for round in 1.. {
        reader.run_probes(transaction, &mut searches)?;
        let Some(open) = searches.iter().position(|search| !search.is_complete(&reader)) else { break };
        if round < MAX_ROUNDS && probes::follow_clues(&mut searches, &foreign_keys, &mut reader)? {
            continue;
        }
        let unread = searches.iter_mut().filter(|search| !search.was_scanned && !search.is_complete(&reader));
        match unread.min_by_key(|search| search.bytes()).filter(|search| search.bytes() <= allowance) {
            Some(search) => allowance -= search.scan(),
            None => return Err(obstacle(searches[open].why_incomplete())),
        }
    }

    // The second connection can go back to its pool.
    let mut spool = reader.into_spool();
    let CapturedRows { mut tables, changes: copied_changes, mut updated, spool: copied_spool, lines: copied_lines } =
        copied;
    let (mut lines, searches) = (Vec::new(), parents_first(searches, |search| search.table.oid, &foreign_keys));
    let version = transaction.facts().version;
    for search in &searches {
        let (more, counts) =
            transaction.while_kept_alive(|| pairing::lines(search, tables.len(), &mut spool, version))?;
        tables.push(search.for_file());
        lines.extend(more);
        updated.push(counts);
    }
    if lines.iter().chain(&copied_lines).map(|line| line.length as usize).sum::<usize>() > MAX_FILE_BYTES {
        return Err(spool::too_large());
    }
    let change =
        |it: &TableChange| file::Change { table: it.table.clone(), rows: it.rows, incidental: it.is_incidental };
    let mut changes: Vec<_> = changes.iter().filter(|change| !change.is_expendable).map(change).collect();
    let counted: HashSet<String> = changes.iter().map(|change| change.table.clone()).collect();
    changes.extend(copied_changes.into_iter().filter(|change| !counted.contains(&change.table)));
    let header = Header {
        database_oid: circumstances.database_oid,
        transaction: circumstances.transaction,
        changes,
        settings: circumstances.settings.clone(),
        escaped: clues.encoding.is_escaped,
        tables,
        ..Header::default()
    };
    Ok(CapturedUndo { header, updated, lines: [(copied_spool, copied_lines), (spool, lines)] })
}

/// One for each table that an undo has to change. Partitions that were written through their root make one.
fn searches<'a>(
    transaction: &mut WriteTransaction,
    meter: &'a Meter,
    clues: &Clues,
    changes: &mut [TableChange],
    skipped: &HashSet<u32>,
) -> Result<(Vec<TableSearch<'a>>, Vec<ForeignKey>)> {
    let relations = &meter.footprint().relations;
    let has_own_inserts = changes.iter().any(|change| change.rows_to_put_back() > 0 && change.rows.inserted > 0);
    let mut stores: BTreeMap<u32, Vec<&LockedRelation>> = BTreeMap::new();
    for (store, _) in meter.changed_tables().filter(|(store, _)| !skipped.contains(&store.oid)) {
        let change = changes.iter().find(|change| change.oid == store.root && !change.is_expendable);
        if change.is_some_and(|change| !change.is_incidental || (has_own_inserts && !store.is_extensions)) {
            let is_partition = store.inherits_from.is_none() && relations.contains_key(&store.root);
            stores.entry(if is_partition { store.root } else { store.oid }).or_default().push(store);
        }
    }
    let oids: Vec<u32> = stores.keys().copied().collect();
    // A lone table was described before the write, and its foreign keys matter only if it is large and refers to itself.
    let known = clues.described(&oids).filter(|table| is_searched_whole(table) || clues.has_sighted_all(meter, table));
    let (tables, foreign_keys) = match known {
        Some(table) => (vec![table.clone()], Vec::new()),
        None if oids.is_empty() => Default::default(),
        None => preview::tables(transaction, Batch::default(), &oids).map(|(tables, keys, _)| (tables, keys))?,
    };

    // What a trigger has added cannot stay if it refers to a row that the undo deletes.
    let root = |oid: u32| relations.get(&oid).map_or(oid, |relation| relation.root);
    while let Some(at) = changes.iter().position(|change| {
        let loses_rows =
            |oid| changes.iter().any(|it| it.oid == root(oid) && it.rows_to_put_back() > 0 && it.rows.inserted > 0);
        change.is_incidental && foreign_keys.iter().any(|key| root(key.child) == change.oid && loses_rows(key.parent))
    }) {
        changes[at].is_incidental = false;
    }
    let mut searches = Vec::new();
    for table in
        tables.into_iter().filter(|table| changes.iter().any(|it| it.oid == root(table.oid) && !it.is_incidental))
    {
        let stores = stores.remove(&table.oid).unwrap_or_default();
        searches.push(TableSearch::new(table, stores, meter, clues)?);
    }
    Ok((searches, foreign_keys))
}

/// Tables that refer to each other in a circle keep their order.
fn parents_first<T>(tables: Vec<T>, oid: fn(&T) -> u32, foreign_keys: &[ForeignKey]) -> Vec<T> {
    let mut parents: HashMap<u32, Vec<u32>> = HashMap::new();
    foreign_keys.iter().for_each(|key| parents.entry(key.child).or_default().push(key.parent));
    let mut path: Vec<u32> = tables.iter().rev().map(oid).collect();
    let (mut waiting, mut ordered): (HashMap<u32, T>, _) =
        (tables.into_iter().map(|it| (oid(&it), it)).collect(), Vec::new());
    let mut begun = HashSet::new();
    while let Some(&table) = path.last() {
        begun.insert(table);
        match parents.get_mut(&table).and_then(Vec::pop) {
            Some(parent) => path.extend(Some(parent).filter(|parent| !begun.contains(parent))),
            None => ordered.extend(path.pop().and_then(|table| waiting.remove(&table))),
        }
    }
    ordered
}
