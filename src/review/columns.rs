//! The subcommands that add or change a column.

use super::alter_table::SubcommandEffect;
use super::copy::{CopyChange, TableCopy};
use super::reviewer::Reviewer;
use super::safer::AlteredTable;
use super::schema::TableId;
use super::widening::{self, Widening};
use super::{LARGE_TABLE_BYTES, LockMode, TableWork, constraints};
use crate::catalog::review::Layout;
use crate::error::Result;
use crate::sql::command::ClauseKind::{
    self, Check, Collate, ComputedDefault, ConstantDefault, ForeignKey, Generated, NotNull, Null, PrimaryKey, Unique,
};
use crate::sql::command::{ColumnAction, NewColumn};
use crate::sql::names::quote_name;

const DEFAULTS: &[ClauseKind] = &[ConstantDefault, ComputedDefault];

pub fn add(reviewer: &mut Reviewer, table: &AlteredTable, column: &NewColumn) -> Result<SubcommandEffect> {
    let mut copy = reviewer.copy(table.id);
    let before = if copy.is_worth_making() { copy.layout()?.ok() } else { None };
    let has_column = |layout: &Layout| layout.columns.iter().any(|known| known.name == column.name);
    if column.if_not_exists && before.as_ref().is_some_and(has_column) {
        return Ok(SubcommandEffect::default());
    }
    for constraint in column.constraints() {
        constraints::add_foreign_key(reviewer, table.id, constraint)?;
    }
    // A temporary table cannot refer to a lasting one. The key is checked only if the column has a default.
    let on_copy = add_column_with(column, |kind| kind != ForeignKey);
    let key_work = if column.has(&[ForeignKey]) && column.has(DEFAULTS) { TableWork::Scan } else { TableWork::None };
    let work = reviewer.work_of(table.id, &on_copy, guess_work(column, table.version))?.max(key_work);
    if column.has(&[NotNull]) && !column.has(DEFAULTS) && !column.has(&[Generated]) && work == TableWork::Scan {
        reviewer.findings.warn(format!("It fails if the table has a row, since {} has no default.", column.name));
    }
    let Some(before) = before.filter(|_| work != TableWork::None) else { return Ok(SubcommandEffect::of(work)) };
    // The safer steps are tried on the table as it was without the column.
    let mut copy = reviewer.copy(table.id);
    let after = copy.table.copy.layout.replace(before);
    let safer = add_in_steps(&mut copy, table, column)?;
    copy.table.copy.layout = after;
    Ok(SubcommandEffect { work, safer })
}

/// Adds the column in a way that takes no work, and then whatever that left out.
fn add_in_steps(copy: &mut TableCopy, table: &AlteredTable, column: &NewColumn) -> Result<Option<Vec<String>>> {
    let is_required = column.has(&[NotNull, PrimaryKey]);
    if column.has(&[Generated]) || (is_required && !column.has(DEFAULTS)) {
        return Ok(None);
    }
    let name = quote_name(&column.name);
    let with_default =
        add_column_with(column, |kind| DEFAULTS.contains(&kind) || matches!(kind, Collate | NotNull | Null));
    let bare = add_column_with(column, |kind| kind == Collate);
    let (first_steps, is_nullable) = if copy.takes_no_work(&with_default)? {
        (vec![table.statement(&with_default)], !column.has(&[NotNull]))
    } else if let Some(default) = column.clauses.iter().find(|clause| DEFAULTS.contains(&clause.kind))
        && copy.takes_no_work(&bare)?
    {
        let add = table.statement(&format!("{bare}, ALTER COLUMN {name} SET {}", default.unnamed_sql));
        let fill =
            format!("UPDATE {} SET {name} = DEFAULT WHERE {name} IS NULL /* with batch_size */", table.written_name);
        (vec![add, fill], true)
    } else {
        return Ok(None);
    };
    let mut steps = vec![Some(first_steps)];
    if is_nullable && is_required {
        steps.push(table.set_not_null(&column.name));
    }
    steps.extend(column.constraints().map(|constraint| table.add_constraint(&table.name_of(constraint), constraint)));
    Ok(steps.into_iter().collect::<Option<Vec<_>>>().map(|steps| steps.concat()))
}

/// The subcommand that adds the column with only some of its clauses.
fn add_column_with(column: &NewColumn, is_kept: impl Fn(ClauseKind) -> bool) -> String {
    let mut parts = vec!["ADD COLUMN", &column.name_and_type];
    parts.extend(column.clauses.iter().filter(|clause| is_kept(clause.kind)).map(|clause| clause.sql.as_str()));
    parts.join(" ")
}

/// For when no copy can show it. Any function in a default but `now` is taken to be volatile.
fn guess_work(column: &NewColumn, version: u32) -> TableWork {
    if column.is_serial || column.has(&[ComputedDefault, Generated]) || (version < 110000 && column.has(DEFAULTS)) {
        TableWork::Rewrite
    } else if column.has(&[Check, Unique, PrimaryKey]) || (column.has(&[NotNull]) && !column.has(DEFAULTS)) {
        TableWork::Scan
    } else {
        TableWork::None
    }
}

/// `sql` is the subcommand.
pub fn alter(
    reviewer: &mut Reviewer,
    table: &AlteredTable,
    sql: &str,
    column: &str,
    action: &ColumnAction,
) -> Result<SubcommandEffect> {
    match action {
        ColumnAction::SetType { new_type, formula } => {
            reviewer.warn_of_dependents(table.id, column)?;
            let work = change_type(reviewer, table.id, sql, column)?;
            let plain_type = formula.is_none().then_some(new_type.as_str());
            let safer =
                if work == TableWork::Rewrite { avoid_rewrite(reviewer, table, column, plain_type)? } else { None };
            Ok(SubcommandEffect { work, safer })
        }
        ColumnAction::SetNotNull => set_not_null(reviewer, table, sql, column),
        ColumnAction::SetExpression => reviewer.work_of(table.id, sql, TableWork::Rewrite).map(SubcommandEffect::of),
        ColumnAction::DropNotNull | ColumnAction::DropExpression => {
            if matches!(action, ColumnAction::DropExpression) {
                let family = reviewer.schema.with_descendants(table.id);
                reviewer.schema.dropped.add_of_column("expression", &family, column);
            }
            reviewer.copy(table.id).remember(CopyChange::Alter(sql.to_owned()));
            Ok(SubcommandEffect::default())
        }
        _ => Ok(SubcommandEffect::default()),
    }
}

fn set_not_null(reviewer: &mut Reviewer, table: &AlteredTable, sql: &str, column: &str) -> Result<SubcommandEffect> {
    let mut safer = table.set_not_null(column);
    let mut copy = reviewer.copy(table.id);
    // From PostgreSQL 18 the column may have a NOT NULL that awaits validation, which no CHECK spares.
    if table.version >= 180000 && copy.is_worth_making() {
        let waiting = format!("NOT NULL {} NOT VALID", quote_name(column));
        let constraints = copy.layout()?.unwrap_or_default().constraints;
        if let Some(constraint) = constraints.iter().find(|constraint| constraint.sql == waiting) {
            safer = Some(vec![table.statement(&format!("VALIDATE CONSTRAINT {}", quote_name(&constraint.name)))]);
        }
    }
    Ok(SubcommandEffect { work: reviewer.work_of(table.id, sql, TableWork::Scan)?, safer })
}

/// The column's foreign keys are made anew, and checked again if it was rewritten.
fn change_type(reviewer: &mut Reviewer, id: TableId, sql: &str, column: &str) -> Result<TableWork> {
    let mut referring = Vec::new();
    for key in reviewer.schema.foreign_keys.clone() {
        let Some(other) = key.other_end(id, Some(column)) else { continue };
        let is_large = reviewer.lock(other, LockMode::AccessExclusive, TableWork::None)?.bytes > LARGE_TABLE_BYTES;
        if other == key.from && key.is_valid {
            reviewer.schema.table(id).copy.bears_on_large_table |= is_large;
            referring.push(other);
        }
    }
    let work = reviewer.work_of(id, sql, TableWork::Rewrite)?;
    if work == TableWork::Rewrite {
        for other in referring {
            reviewer.lock(other, LockMode::AccessExclusive, TableWork::Scan)?;
        }
    }
    Ok(work)
}

/// `new_type` is None if USING computes the values.
fn avoid_rewrite(
    reviewer: &mut Reviewer,
    table: &AlteredTable,
    column: &str,
    new_type: Option<&str>,
) -> Result<Option<Vec<String>>> {
    let warning = match new_type.map(|new_type| widening::of(reviewer, table, column, new_type)).transpose()? {
        Some(Widening::Steps(steps)) => return Ok(Some(steps)),
        Some(Widening::Hindered(reason)) => format!("No steps without a rewrite are given, since {reason}."),
        Some(Widening::OtherChange) | None => {
            "To avoid the rewrite, add a new column, fill it in batches, and swap the names.".to_owned()
        }
    };
    reviewer.findings.warn(warning);
    Ok(None)
}
