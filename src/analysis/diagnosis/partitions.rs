//! Partitions that are running out, rows that land in a default partition, and detaches left half done.

use super::{Finding, LEAST_ROWS, Severity, comment};
use crate::catalog::health::{NextBound, PartitionedTable};
use crate::sql::names::quote_text;
use serde_json::json;

const HOUR_SECONDS: i64 = 3600;
/// The most notice that is given. A table that ended longer ago than this and its last range's width may be an archive.
const WEEK_SECONDS: i64 = 7 * 24 * HOUR_SECONDS;

pub fn findings(tables: &[PartitionedTable]) -> Vec<Finding> {
    let of_table = |table| [running_out(table).or_else(|| crowded_default(table)), pending_detach(table)];
    tables.iter().flat_map(of_table).flatten().collect()
}

fn running_out(table: &PartitionedTable) -> Option<Finding> {
    let (left, step, bounds) = (table.seconds_left?, table.step_seconds?, table.next_bounds.as_ref()?);
    let (name, spills) = (&table.name, table.default_rows.is_some_and(|rows| rows > 0));
    let may_be_archive = -left > step.max(WEEK_SECONDS) && !spills;
    if left >= step.min(WEEK_SECONDS) || (may_be_archive && table.default_partition.is_some()) {
        return None;
    }
    let when = if left > 0 { format!("ends in {}", span(left)) } else { format!("ended {} ago", span(-left)) };
    let (severity, result) = match &table.default_partition {
        Some(default) => (Severity::Warning, format!("land in {default}")),
        None if may_be_archive => (Severity::Info, "are refused".to_owned()),
        None if left > 0 => (Severity::Warning, "are refused".to_owned()),
        None => (Severity::Critical, "are refused".to_owned()),
    };
    let mut evidence = json!({"table": name, "ends": bounds.first()?.starts});
    if spills {
        evidence["default_partition_rows"] = table.default_rows.into();
    }
    let finding = format!("The last partition of {name} {when}; later rows {result}");
    let sql = next_partitions_sql(table, bounds)?;
    Some(Finding {
        severity,
        finding,
        evidence,
        fix: if may_be_archive { comment(&format!("unless it is an archive: {sql}")) } else { sql },
        size: -left,
        ..Finding::default()
    })
}

fn next_partitions_sql(table: &PartitionedTable, bounds: &[NextBound]) -> Option<String> {
    let name = &table.name;
    let create = |pair: &[NextBound]| {
        let (from, to) = (quote_text(&pair[0].starts), quote_text(&pair[1].starts));
        format!("CREATE TABLE {} PARTITION OF {name} FOR VALUES FROM ({from}) TO ({to});", pair[0].name)
    };
    let create = bounds.windows(2).map(create).collect::<Vec<_>>().join(" ");
    let (Some(default), Some(columns)) = (&table.default_partition, &table.stored_columns) else {
        return Some(create);
    };
    // A partition cannot be made while the default one holds rows of its range.
    let (key, from, to) =
        (table.key.as_ref()?, quote_text(&bounds.first()?.starts), quote_text(&bounds.last()?.starts));
    let sql = format!(
        "BEGIN; ALTER TABLE {name} DETACH PARTITION {default}; {create} \
         WITH moved AS (DELETE FROM {default} WHERE {key} >= {from} AND {key} < {to} RETURNING *) \
         INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM moved; \
         ALTER TABLE {name} ATTACH PARTITION {default} DEFAULT; COMMIT;"
    );
    Some(if table.moving_has_effects == Some(true) {
        comment(&format!("check what its foreign keys, triggers, rules or policies do when rows move; then: {sql}"))
    } else {
        format!("{sql} -- locks the table while the rows move")
    })
}

fn crowded_default(table: &PartitionedTable) -> Option<Finding> {
    let (default, rows) = (table.default_partition.as_ref()?, table.default_rows?);
    (table.is_range && rows >= LEAST_ROWS && rows > table.largest_rows?).then(|| Finding {
        severity: Severity::Warning,
        finding: format!("{default} holds more rows than any range of {}, so ranges are missing", table.name),
        evidence: json!({"table": table.name, "default_partition_rows": rows}),
        fix: comment(&format!(
            "in one transaction: detach {default}, create partitions for its rows, move them, and attach it again"
        )),
        size: rows,
        ..Finding::default()
    })
}

fn pending_detach(table: &PartitionedTable) -> Option<Finding> {
    let (name, partition) = (&table.name, table.detaching.as_ref()?);
    Some(Finding {
        severity: Severity::Warning,
        finding: format!(
            "The detach of {partition} from {name} is pending: its rows are hidden, and no other detach can start"
        ),
        evidence: json!({"table": name, "partition": partition}),
        fix: format!("ALTER TABLE {name} DETACH PARTITION {partition} FINALIZE; -- unless the detach is still running"),
        size: 0,
        ..Finding::default()
    })
}

fn span(seconds: i64) -> String {
    match (seconds + HOUR_SECONDS / 2) / HOUR_SECONDS {
        0..2 => format!("{} min", seconds / 60),
        hours @ 2..72 => format!("{hours} hours"),
        hours => format!("{} days", hours / 24),
    }
}
