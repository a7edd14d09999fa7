//! Captures a statement that cannot return its rows to us, as MERGE and a data-changing WITH cannot. A cursor keeps
//! the snapshot from before it, and afterwards the rows' transaction ids tell which were replaced and which are new.

use super::{Collector, OUR_XIDS, image_of, obstacle_in, place_of, replaced_by_us};
use crate::catalog::preview::Preview;
use crate::db::{Batch, Prepared, WriteTransaction, Written};
use crate::error::Result;
use crate::sql::command::Verb;
use crate::write::undo::Side;
use std::collections::HashSet;

/// A larger table is not scanned. If the statement changes it, the row counters say so, and no undo is offered.
const MAX_SCANNED_BYTES: u64 = 32 << 20;

/// None if there is nothing that can be scanned; then nothing has run.
pub fn run(
    transaction: &mut WriteTransaction,
    prepared: &Prepared,
    preview: &Preview,
    collector: &mut Collector,
) -> Result<Option<Written>> {
    let (mut old_rows, mut new_rows) = (Vec::new(), Vec::new());
    for (index, table) in preview.tables.iter().enumerate().filter(|(_, table)| obstacle_in(table).is_none()) {
        let is_small = table.bytes.is_some_and(|bytes| bytes <= MAX_SCANNED_BYTES);
        let (alias, narrowing) = match merged_rows(prepared, preview) {
            _ if is_small => ("t", "true".to_owned()),
            Some(narrowed) if index == 0 => narrowed,
            _ => continue,
        };
        let (place, image, replaced) = (place_of(alias), image_of(alias, preview), replaced_by_us(alias));
        let from = format!("FROM {} {alias} WHERE {narrowing}", table.own_rows());
        old_rows.push(format!("SELECT {index}, {place}, {image} {from} AND {replaced}"));
        // A row that we only locked looks replaced too. It comes without an image, to show that it is still there.
        let is_new = format!("{alias}.xmin OPERATOR(pg_catalog.=) {OUR_XIDS}");
        new_rows.push(format!(
            "SELECT {index}, {place}, CASE WHEN {is_new} THEN {image} END {from} AND ({is_new} OR {replaced})"
        ));
    }
    if old_rows.is_empty() {
        return Ok(None);
    }
    let limit = collector.row_limit();
    let declare = format!("DECLARE mcp_old_rows NO SCROLL CURSOR FOR {} LIMIT {limit}", old_rows.join(" UNION ALL "));
    if !transaction.try_derived(prepared, &declare)? {
        return Ok(None);
    }
    if prepared.returns_rows() {
        // Falling back on another way to run the statement must not take the cursor with it.
        transaction.checkpoint(Batch::default(), true)?;
    }
    let written = transaction.run(prepared)?;
    let mut only_locked = HashSet::new();
    let new_rows = format!("{} LIMIT {limit}", new_rows.join(" UNION ALL "));
    transaction.run_derived(prepared, &new_rows, &mut |row| match row.image {
        Some(image) => collector.take(row.tag as usize, Side::New, image),
        None => only_locked.extend(row.place.map(str::to_owned)),
    })?;
    transaction.run_own("FETCH ALL FROM mcp_old_rows", Vec::new(), &mut |row| {
        if let Some(image) = row.image.filter(|_| row.place.is_some_and(|place| !only_locked.contains(place))) {
            collector.take(row.tag as usize, Side::Old, image);
        }
    })?;
    // An open cursor would keep later statements from altering its tables.
    transaction.send_with_next_checkpoint("CLOSE mcp_old_rows");
    Ok(Some(written))
}

/// For a MERGE: its target's alias, and a condition for the rows that its source matches.
fn merged_rows<'a>(prepared: &'a Prepared, preview: &Preview) -> Option<(&'a str, String)> {
    let (sql, command) = (prepared.statement.text(), &prepared.statement.command);
    let change = command.change.as_ref().filter(|_| command.verb == Verb::Merge && command.with.is_none())?;
    let (source, condition) = (&sql[change.sources.clone()?], &sql[change.condition.clone()?]);
    (!super::calls_something_with_effects(command, preview))
        .then(|| (change.alias.as_str(), format!("EXISTS (SELECT FROM {source}\n WHERE {condition}\n)")))
}
