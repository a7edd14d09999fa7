//! Writes the statements that add a constraint without blocking a table while it is read.

use super::alter_table::Altered;
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

const MAX_NAME_BYTES: usize = 63;

/// `body` is a table constraint without its name, as tokens of `sql`.
pub fn add_constraint(table: &Altered, name: &str, sql: &str, body: Tokens, version: u32) -> Option<Vec<String>> {
    let name = quote_name(name);
    let first = body.first()?;
    if first.is_any("unique primary") {
        return with_index_first(table, &name, sql, body);
    }
    let can_wait = first.is_any("check not") || (first.is("foreign") && (!table.is_partitioned || version >= 180000));
    can_wait.then(|| validated_later(&table.head, &name, shape::text(sql, body)))
}

/// From PostgreSQL 12, a valid CHECK spares SET NOT NULL its scan.
pub fn set_not_null(table: &Altered, table_name: &str, column: &str, version: u32) -> Option<Vec<String>> {
    let name = quote_name(&default_name(table_name, &[column.to_owned()], "filled"));
    let column = quote_name(column);
    let statement = table.statement(&format!("ALTER COLUMN {column} SET NOT NULL"));
    (version >= 120000).then(|| under_check(&table.head, &name, &format!("CHECK ({column} IS NOT NULL)"), statement))
}

/// Runs a statement while a passing CHECK proves what it would scan for.
pub fn under_check(head: &str, name: &str, check: &str, statement: String) -> Vec<String> {
    let mut steps = validated_later(head, name, check);
    steps.extend([statement, format!("{head} DROP CONSTRAINT {name}")]);
    steps
}

/// The name that the server gives a constraint: the longer part is cut until the whole fits.
pub fn default_name(table: &str, columns: &[String], label: &str) -> String {
    let (mut table, mut columns) = (table.to_owned(), columns.join("_"));
    let room = MAX_NAME_BYTES - label.len() - 1 - usize::from(!columns.is_empty());
    while table.len() + columns.len() > room {
        if table.len() > columns.len() {
            table.pop()
        } else {
            columns.pop()
        };
    }
    if columns.is_empty() { format!("{table}_{label}") } else { format!("{table}_{columns}_{label}") }
}

fn validated_later(head: &str, name: &str, body: &str) -> Vec<String> {
    vec![format!("{head} ADD CONSTRAINT {name} {body} NOT VALID"), format!("{head} VALIDATE CONSTRAINT {name}")]
}

fn with_index_first(table: &Altered, name: &str, sql: &str, body: Tokens) -> Option<Vec<String>> {
    let open = shape::find(body, "(")?;
    if table.is_partitioned || body.iter().any(|token| token.is("overlaps")) {
        return None;
    }
    let (kind, nulls) = body[..open].split_at(if body[0].is("primary") { open.min(2) } else { 1 });
    let timing = shape::find(&body[open..], "deferrable not initially").map_or(body.len(), |at| open + at);
    let options = &body[open..timing];
    let columns = shape::before(options, "with using");
    let storage = shape::before(&options[columns.len()..], "using");
    let tablespace = shape::skip(&options[columns.len() + storage.len()..], "using index");
    let joined = |parts: &[Tokens]| {
        let texts: Vec<&str> = parts.iter().filter(|it| !it.is_empty()).map(|part| shape::text(sql, part)).collect();
        texts.join(" ")
    };
    let index = joined(&[columns, nulls, storage, tablespace]);
    let constraint =
        format!("ADD CONSTRAINT {name} {} USING INDEX {name} {}", joined(&[kind]), joined(&[&body[timing..]]));
    Some(vec![
        format!("CREATE UNIQUE INDEX CONCURRENTLY {name} ON {} {index}", table.name),
        table.statement(constraint.trim_end()),
    ])
}
