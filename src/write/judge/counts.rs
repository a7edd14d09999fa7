//! The concerns that rest on numbers of rows.

use super::impact::{Concern, Impact, Loss, TableSize};
use crate::catalog::counting::{self, CountableTable};
use crate::db::Transaction;
use crate::error::Result;
use crate::write::record::TableChange;
use std::collections::HashMap;

/// Changing more rows than this is a concern if they are nine tenths of their table, or cannot be put back.
pub const FEW_ROWS: u64 = 10;
/// Larger tables get an estimate, since counting them would be a burden of its own.
const COUNTED_BYTES: u64 = 512 << 20;
const MAX_COUNTED_TABLES: usize = 50;
/// For the queries that only inform a question.
pub const PATIENCE: &str = "5s";

/// `transaction` is the write's own, after its changes. Without it, only the total is judged.
pub fn add_row_concerns(impact: &mut Impact, limit: u64, transaction: Option<&mut Transaction>) -> Result<()> {
    let (lost, changed) = (impact.lost_rows(), impact.changes.iter().map(TableChange::rows_to_put_back).sum::<u64>());
    if impact.no_undo.is_some() && changed > FEW_ROWS {
        impact.add_concern(Concern::new(Loss::NoUndo, "").part("", changed.to_string()));
    }
    if lost > limit {
        let about = if impact.is_estimate { "about " } else { "" };
        let detail = format!("{about}{lost} rows, more than the {limit} of PG_CONFIRM_ROWS");
        impact.add_concern(Concern::new(Loss::ManyRows, "").part("", detail));
        return Ok(());
    }
    let mut large = impact.changes.clone();
    large.retain(|change| !change.is_expendable && change.rows.lost() > FEW_ROWS);
    let Some(transaction) = transaction.filter(|_| !large.is_empty()) else { return Ok(()) };
    let tables = counting::tables(transaction, &large.iter().map(|change| change.oid).collect::<Vec<_>>(), false)?;
    // Past twice the changed rows, the answer is no.
    let most = 2 * large.iter().map(|change| change.rows.total()).max().unwrap_or_default();
    let readable: Vec<_> = tables.iter().filter(|table| table.readable).map(|table| (table, most)).collect();
    let mut counts = counting::count_up_to(transaction, &readable)?.into_iter();
    for table in &tables {
        let Some(change) = large.iter().find(|change| change.oid == table.oid) else { continue };
        let visible_now = if table.readable { counts.next() } else { None };
        let visible_before = visible_now.map(|rows| (rows + change.rows.deleted).saturating_sub(change.rows.inserted));
        let rows_before = match visible_before {
            Some(rows) if !table.row_security => rows,
            rows => table.estimated_rows.max(rows.unwrap_or_default()),
        };
        let lost = change.rows.lost().min(rows_before);
        if lost > FEW_ROWS && lost * 10 >= rows_before * 9 {
            let detail = format!("{lost} of the {rows_before} rows");
            impact.add_concern(Concern::new(Loss::MostOfTable, &change.table).part("", detail));
        }
    }
    Ok(())
}

/// For a forecast: takes out the concerns about tables that have no rows, and notes if the rest have too many for an undo.
pub fn drop_concerns_about_nothing(impact: &mut Impact, transaction: &mut Transaction) -> Result<()> {
    let oids: Vec<u32> = impact.concerns.iter().filter_map(|concern| concern.table).collect();
    if oids.is_empty() {
        return Ok(());
    }
    let limit = transaction.config().policy.undo_rows;
    let mut tables = counting::tables(transaction, &oids, false)?;
    let is_open = |table: &&CountableTable| table.stores_rows && table.readable && !table.row_security;
    let open: Vec<_> = tables.iter().filter(is_open).map(|table| (table, limit + 1)).collect();
    let counts = transaction.tentatively(|transaction| counting::count_up_to(transaction, &open))?.unwrap_or_default();
    let counts: HashMap<u32, u64> = open.iter().map(|(table, _)| table.oid).zip(counts).collect();
    impact.concerns.retain(|concern| concern.table.is_none_or(|oid| counts.get(&oid) != Some(&0)));
    tables.retain(|table| {
        table.stores_rows && impact.concerns.iter().any(|it| it.table == Some(table.oid) && it.loss.takes_values())
    });
    if tables.iter().map(|table| counts.get(&table.oid).copied().unwrap_or(limit + 1)).sum::<u64>() > limit {
        impact.no_undo =
            Some(format!("Its rows are over {limit} (PG_UNDO_ROWS), or privileges or row security hide some"));
    }
    Ok(())
}

/// Counts the tables that concerns are about. They must still be as they were before the write.
pub fn add_table_sizes(impact: &mut Impact, transaction: &mut Transaction) -> Result<()> {
    let uncounted = impact.concerns.iter().filter(|concern| concern.size.is_none());
    let oids: Vec<u32> = uncounted.filter_map(|concern| concern.table).collect();
    if oids.is_empty() {
        return Ok(());
    }
    // A table that someone else has locked has no size, and gets only its estimate.
    let tables = match transaction.tentatively(|transaction| counting::tables(transaction, &oids, true))? {
        Some(tables) => tables,
        None => counting::tables(transaction, &oids, false)?,
    };
    for (index, table) in tables.iter().enumerate() {
        let is_countable = table.readable && table.bytes.is_some_and(|bytes| bytes <= COUNTED_BYTES);
        let mut exact = None;
        if is_countable && index < MAX_COUNTED_TABLES {
            exact = transaction.tentatively(|transaction| count_all(transaction, table))?.flatten();
        }
        let size =
            TableSize { rows: exact.unwrap_or(table.estimated_rows), is_exact: exact.is_some(), bytes: table.bytes };
        for concern in impact.concerns.iter_mut().filter(|concern| concern.table == Some(table.oid)) {
            concern.size = Some(size);
        }
    }
    Ok(())
}

fn count_all(transaction: &mut Transaction, table: &CountableTable) -> Result<Option<u64>> {
    transaction.limit_statements_to(PATIENCE)?;
    if table.row_security {
        return counting::count_despite_row_security(transaction, table);
    }
    Ok(counting::count_up_to(transaction, &[(table, i64::MAX as u64)])?.pop())
}
