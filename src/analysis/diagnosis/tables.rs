//! What VACUUM and ANALYZE have left undone, and the space that it costs.

use super::causes::Condition;
use super::{Finding, LEAST_ROWS, MEGABYTE, NEVER, Severity, readable_bytes};
use crate::catalog::health::{DatabaseAge, IndexSize, Overview, TableStatistics, Toast};
use crate::sql::names::quote_name;
use serde_json::json;

/// A table with fewer than `LEAST_ROWS` live rows is reported only from this many dead ones.
const MANY_DEAD_ROWS: i64 = 10_000;
/// Autovacuum's own default thresholds are 20% dead and 10% changed, so these mean that it has not kept up.
const DEAD_PERCENT: i64 = 25;
const CHANGED_PERCENT: i64 = 25;
const WARNING_ROWS: i64 = 100_000;
/// An age in transactions. The server stops accepting writes at about 2.1 billion.
const CRITICAL_AGE: i64 = 1_000_000_000;
const BLOAT_FACTOR: f64 = 3.0;
const WARNING_BLOAT_BYTES: i64 = 100 * MEGABYTE;
/// A row's header and its pointer, with some padding.
const ROW_OVERHEAD_BYTES: f64 = 32.0;
const ENTRY_OVERHEAD_BYTES: f64 = 16.0;
/// A B-tree's pages are half empty after a split, so it takes more to call it bloated.
const INDEX_BLOAT_FACTOR: f64 = 4.0;
/// The most that a chunk of a long value takes.
const CHUNK_BYTES: i64 = 2048;
const LEAST_BLOATED_BYTES: i64 = 4 * MEGABYTE;

pub fn vacuum(tables: &[TableStatistics], databases: &[DatabaseAge], overview: &Overview) -> Vec<Finding> {
    let mut findings = Vec::new();
    for database in databases {
        findings.extend(wraparound(database, overview));
    }
    for table in tables.iter().filter(|table| !table.partitioned) {
        findings.extend(dead_rows(table, overview).or_else(|| dead_toast(table)));
        findings.extend(stale_statistics(table));
    }
    findings
}

pub fn bloat(tables: &[TableStatistics]) -> Vec<Finding> {
    tables.iter().filter_map(|table| bloated_table(table).or_else(|| bloated_toast(table))).collect()
}

pub fn bloated_index(index: &IndexSize, version: u32) -> Option<Finding> {
    let filled_share = index.fillfactor.unwrap_or(90.0) / 100.0;
    let needed_bytes = index.entries as f64 * (index.entry_bytes? + ENTRY_OVERHEAD_BYTES) / filled_share;
    if index.bytes as f64 <= needed_bytes * INDEX_BLOAT_FACTOR {
        return None;
    }
    let name = &index.name;
    Some(Finding {
        evidence: json!({"bytes": index.bytes, "estimated_entries": index.entries}),
        fix: match version {
            120000.. => format!("REINDEX INDEX CONCURRENTLY {name};"),
            _ => format!("REINDEX INDEX {name}; -- locks the table while it runs"),
        },
        defeated_by: vec![Condition::PinnedRows(index.table), Condition::Bloat(index.table)],
        ..wasted(&format!("Index {name}"), index.bytes, needed_bytes as i64)
    })
}

pub(super) fn needs_vacuum(table: &TableStatistics) -> bool {
    has_dead_rows(table) || table.toast.as_ref().is_some_and(is_mostly_dead)
}

fn has_dead_rows(table: &TableStatistics) -> bool {
    let least_dead = if table.live_rows < LEAST_ROWS { MANY_DEAD_ROWS } else { LEAST_ROWS };
    table.dead_rows >= least_dead && table.dead_rows * 100 >= table.live_rows * DEAD_PERCENT
}

fn is_mostly_dead(toast: &Toast) -> bool {
    toast.dead_chunks * CHUNK_BYTES >= LEAST_BLOATED_BYTES && toast.dead_chunks >= toast.live_chunks
}

fn wraparound(database: &DatabaseAge, overview: &Overview) -> Option<Finding> {
    // Autovacuum starts freezing at `freeze_max_age`, so twice that age means that it is not succeeding.
    if database.age <= CRITICAL_AGE.min(2 * overview.freeze_max_age) {
        return None;
    }
    let percent = database.age * 100 / i64::from(i32::MAX);
    Some(Finding {
        severity: Severity::from_thresholds(database.age, 0, CRITICAL_AGE),
        finding: format!("Database {} is {percent}% of the way to wraparound", quote_name(&database.name)),
        evidence: json!({"age": database.age, "autovacuum_freeze_max_age": overview.freeze_max_age}),
        fix: "VACUUM FREEZE; -- in that database, once old transactions and slots are gone".into(),
        size: database.age,
        defeated_by: vec![Condition::CannotFreeze],
        ..Finding::default()
    })
}

fn bloated_table(table: &TableStatistics) -> Option<Finding> {
    // The room that a fillfactor keeps free is wanted, and VACUUM FULL would keep it too.
    let filled_share = table.fillfactor.unwrap_or(100.0) / 100.0;
    let needed_bytes = table.analysed_rows as f64 * (table.row_bytes? + ROW_OVERHEAD_BYTES) / filled_share;
    if table.bytes as f64 <= needed_bytes * BLOAT_FACTOR {
        return None;
    }
    Some(Finding {
        evidence: json!({"bytes": table.bytes, "estimated_rows": table.analysed_rows}),
        ..rewrite(table, wasted(&format!("Table {}", table.name), table.bytes, needed_bytes as i64))
    })
}

fn bloated_toast(table: &TableStatistics) -> Option<Finding> {
    let toast =
        table.toast.as_ref().filter(|toast| toast.bytes >= LEAST_BLOATED_BYTES && toast.vacuumed_chunks >= 0)?;
    let needed_bytes = toast.vacuumed_chunks * CHUNK_BYTES;
    (toast.bytes as f64 > needed_bytes as f64 * BLOAT_FACTOR).then(|| Finding {
        evidence: json!(toast),
        ..rewrite(table, wasted(&format!("The TOAST of {}", table.name), toast.bytes, needed_bytes))
    })
}

fn wasted(what: &str, bytes: i64, needed_bytes: i64) -> Finding {
    let size = bytes - needed_bytes;
    Finding {
        severity: Severity::from_thresholds(size, WARNING_BLOAT_BYTES, NEVER),
        finding: format!("{what} is bloated: about {} of its {} is empty", readable_bytes(size), readable_bytes(bytes)),
        size,
        ..Finding::default()
    }
}

fn rewrite(table: &TableStatistics, finding: Finding) -> Finding {
    Finding {
        fix: format!("VACUUM FULL {}; -- locks the table while it runs", table.name),
        causes: vec![Condition::Bloat(table.oid)],
        defeated_by: vec![Condition::PinnedRows(table.oid)],
        ..finding
    }
}

fn dead_rows(table: &TableStatistics, overview: &Overview) -> Option<Finding> {
    let TableStatistics { name, live_rows, dead_rows, .. } = table;
    has_dead_rows(table).then(|| Finding {
        severity: Severity::from_thresholds(*dead_rows, WARNING_ROWS, NEVER),
        finding: format!("Table {name} has {dead_rows} dead rows beside {live_rows} live ones"),
        evidence: json!({"last_vacuum": table.last_vacuum, "autovacuum": overview.autovacuum && !table.skips_autovacuum}),
        size: *dead_rows,
        ..clean(table)
    })
}

fn dead_toast(table: &TableStatistics) -> Option<Finding> {
    let toast = table.toast.as_ref().filter(|toast| is_mostly_dead(toast))?;
    let percent = toast.dead_chunks * 100 / (toast.dead_chunks + toast.live_chunks);
    Some(Finding {
        severity: Severity::from_thresholds(toast.dead_chunks * CHUNK_BYTES, WARNING_BLOAT_BYTES, NEVER),
        finding: format!("The TOAST of {}, which holds its long values, is {percent}% dead", table.name),
        evidence: json!({"dead_chunks": toast.dead_chunks, "live_chunks": toast.live_chunks}),
        size: toast.dead_chunks,
        ..clean(table)
    })
}

fn clean(table: &TableStatistics) -> Finding {
    Finding {
        fix: format!("VACUUM ANALYZE {};", table.name),
        note: table.skips_autovacuum.then_some("It will return while the table has autovacuum_enabled off."),
        defeated_by: vec![Condition::PinnedRows(table.oid)],
        ..Finding::default()
    }
}

fn stale_statistics(table: &TableStatistics) -> Option<Finding> {
    let TableStatistics { name, changed_rows, analysed_rows, .. } = table;
    let changed_much = *changed_rows >= LEAST_ROWS && changed_rows * 100 >= analysed_rows * CHANGED_PERCENT;
    let is_tiny = table.live_rows.max(*analysed_rows) < LEAST_ROWS;
    if is_tiny || !changed_much || table.unchanged_since_analysis {
        return None;
    }
    // A smaller change seldom flips a plan, so it is not blamed for a slow statement.
    let misleads = changed_rows >= analysed_rows;
    let rows_then = (*analysed_rows > 0 || table.last_analyze.is_some()).then_some(analysed_rows);
    Some(Finding {
        causes: Vec::from_iter(misleads.then(|| Condition::Misjudged(table.bare_name.to_lowercase()))),
        severity: Severity::from_thresholds(*changed_rows, WARNING_ROWS, NEVER),
        finding: format!("Table {name} has stale statistics: {changed_rows} rows changed since it was analysed"),
        evidence: json!({"last_analyze": table.last_analyze, "rows_then": rows_then}),
        fix: format!("ANALYZE {name};"),
        size: *changed_rows,
        ..Finding::default()
    })
}
