//! What VACUUM and ANALYZE have left undone, and the space that it costs.

use super::{Finding, LEAST_ROWS, MEGABYTE, NEVER, Severity, readable_bytes};
use crate::catalog::health::{DatabaseAge, Overview, TableStatistics};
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

pub fn vacuum(tables: &[TableStatistics], databases: &[DatabaseAge], overview: &Overview) -> Vec<Finding> {
    let mut findings = Vec::new();
    for database in databases {
        findings.extend(wraparound(database, overview));
    }
    for table in tables.iter().filter(|table| !table.partitioned) {
        findings.extend(dead_rows(table, overview));
        findings.extend(stale_statistics(table));
    }
    findings
}

pub fn bloat(tables: &[TableStatistics]) -> Vec<Finding> {
    tables.iter().filter_map(bloated_table).collect()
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
    })
}

fn bloated_table(table: &TableStatistics) -> Option<Finding> {
    // The room that a fillfactor keeps free is wanted, and VACUUM FULL would keep it too.
    let filled_share = table.fillfactor.unwrap_or(100.0) / 100.0;
    let needed_bytes = table.analysed_rows as f64 * (table.row_bytes? + ROW_OVERHEAD_BYTES) / filled_share;
    if table.bytes as f64 <= needed_bytes * BLOAT_FACTOR {
        return None;
    }
    let wasted_bytes = table.bytes - needed_bytes as i64;
    let (wasted, total) = (readable_bytes(wasted_bytes), readable_bytes(table.bytes));
    Some(Finding {
        severity: Severity::from_thresholds(wasted_bytes, WARNING_BLOAT_BYTES, NEVER),
        finding: format!("Table {} is bloated: about {wasted} of its {total} is empty", table.name),
        evidence: json!({"bytes": table.bytes, "estimated_rows": table.analysed_rows}),
        fix: format!("VACUUM FULL {}; -- locks the table while it runs", table.name),
        size: wasted_bytes,
    })
}

fn dead_rows(table: &TableStatistics, overview: &Overview) -> Option<Finding> {
    let TableStatistics { name, live_rows, dead_rows, .. } = table;
    let least_dead = if *live_rows < LEAST_ROWS { MANY_DEAD_ROWS } else { LEAST_ROWS };
    if *dead_rows < least_dead || dead_rows * 100 < live_rows * DEAD_PERCENT {
        return None;
    }
    Some(Finding {
        severity: Severity::from_thresholds(*dead_rows, WARNING_ROWS, NEVER),
        finding: format!("Table {name} has {dead_rows} dead rows beside {live_rows} live ones"),
        evidence: json!({"last_vacuum": table.last_vacuum, "autovacuum": overview.autovacuum}),
        fix: format!("VACUUM ANALYZE {name};"),
        size: *dead_rows,
    })
}

fn stale_statistics(table: &TableStatistics) -> Option<Finding> {
    let TableStatistics { name, changed_rows, analysed_rows, .. } = table;
    let changed_much = *changed_rows >= LEAST_ROWS && changed_rows * 100 >= analysed_rows * CHANGED_PERCENT;
    let is_tiny = table.live_rows.max(*analysed_rows) < LEAST_ROWS;
    if is_tiny || !changed_much || table.unchanged_since_analysis {
        return None;
    }
    Some(Finding {
        severity: Severity::from_thresholds(*changed_rows, WARNING_ROWS, NEVER),
        finding: format!("Table {name} has stale statistics: {changed_rows} rows changed since it was analysed"),
        evidence: json!({"last_analyze": table.last_analyze, "rows_then": analysed_rows}),
        fix: format!("ANALYZE {name};"),
        size: *changed_rows,
    })
}
