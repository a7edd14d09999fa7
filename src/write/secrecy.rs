//! Masks the rows that a write shows: its samples, and what it has copied a secret into.

use super::record::StatementRecord;
use super::request::Step;
use crate::catalog::preview::{Preview, WriteTable};
use crate::config::MaskPatterns;
use crate::db::{Param, Transaction};
use crate::error::Result;
use crate::rows::{Cell, Rows};
use crate::secrets::{self, ColumnName, MASK, Mask, SecretCopy, Sensitivity, is_masked};
use crate::sql::names::parse_name;

/// What decides how much of a statement's rows may be shown.
pub struct Shown<'a> {
    /// The call so far. The statement is the last.
    pub steps: &'a [Step],
    pub exposures: &'a [SecretCopy],
    pub given_secrets: &'a [String],
    /// An earlier step has exposed a secret.
    pub follows_exposure: bool,
    pub is_dry: bool,
}

/// The names of a written table's masked columns.
pub fn masked_columns(
    transaction: &mut Transaction,
    patterns: &MaskPatterns,
    table: &WriteTable,
) -> Result<Vec<String>> {
    Ok(sensitive_columns(transaction, patterns, table)?.into_iter().map(|(name, _)| name).collect())
}

/// It asks the catalog only if there may be any.
fn sensitive_columns(
    transaction: &mut Transaction,
    patterns: &MaskPatterns,
    table: &WriteTable,
) -> Result<Vec<(String, Sensitivity)>> {
    let parts = parse_name(&table.name).unwrap_or_default();
    let [schema, name] = &parts[..] else {
        return Ok(table.columns.iter().map(|it| (it.name.clone(), Sensitivity::Secret)).collect());
    };
    let as_text = |column| ColumnName { schema: "", table: name, column, is_text_like: true };
    let is_suspect = table.kind == 'v'
        || table.root != table.oid
        || !patterns.mask.is_empty()
        || table.columns.iter().any(|column| column.may_hold_others() || is_masked(patterns, as_text(&column.name)));
    if !is_suspect || patterns.is_off() {
        return Ok(Vec::new());
    }
    let columns = secrets::marked(transaction, schema, name)?.into_iter().flat_map(|table| table.columns);
    Ok(columns.filter(|column| column.is_masked()).map(|column| (column.name, column.sensitivity)).collect())
}

/// A dry run asks nobody, so it must not show a secret in the place that it was copied to.
pub fn mask_statement(
    transaction: &mut Transaction,
    statement: &mut StatementRecord,
    preview: &Preview,
    shown: &Shown,
    ran_code: bool,
) -> Result<()> {
    let StatementRecord { written, before, after, .. } = statement;
    let mut secrets = Vec::new();
    if let Some(table) = preview.target().filter(|_| before.is_some() || after.is_some()) {
        secrets = sensitive_columns(transaction, &transaction.config().masks, table)?;
    }
    let is_copy =
        |name: &str| shown.exposures.iter().any(|it| it.column.as_deref().is_none_or(|column| column == name));
    // A trigger, a rule or a view may show a given value in any column.
    let may_spread = ran_code || preview.target().is_none_or(|table| !matches!(table.kind, 'r' | 'p'));
    let is_given = |name: &str| shown.given_secrets.iter().any(|column| may_spread || column == name);
    let sensitivity = |name: &str| {
        let own = secrets.iter().find(|(secret, _)| secret == name).map(|(_, sensitivity)| *sensitivity);
        own.unwrap_or(Sensitivity::Plain).max(secret_if(shown.follows_exposure || is_given(name)))
    };
    if let Some(rows) = before {
        mask_columns(rows, sensitivity);
    }
    if let Some(rows) = after {
        mask_columns(rows, |name| sensitivity(name).max(secret_if(is_copy(name))));
    }
    if let Some(rows) =
        written.rows.as_mut().filter(|_| shown.is_dry && (shown.follows_exposure || !shown.exposures.is_empty()))
    {
        mask_columns(rows, |_| Sensitivity::Secret);
    }
    let mut sets: Vec<&mut Rows> = after.iter_mut().chain(&mut written.rows).collect();
    if shown.is_dry && ran_code && shown.steps.len() > 1 {
        // Nobody sees what the code of an earlier step of a dry run has stored, except in these samples.
        sets.extend(before);
        mask_copies_by_code(transaction, shown.steps, None, sets)
    } else if preview.tables.iter().any(|table| table.triggers_set_sequence.is_some()) {
        mask_copies_by_code(transaction, &shown.steps[shown.steps.len() - 1..], before.as_ref(), sets)
    } else {
        Ok(())
    }
}

/// Masks what triggers, procedures or blocks may have copied into `shown`, if any that `steps` run handles a secret.
/// Values that the caller gave stay, and so do those in `before`. If all stay, the catalog is not asked.
fn mask_copies_by_code(
    transaction: &mut Transaction,
    steps: &[Step],
    before: Option<&Rows>,
    mut shown: Vec<&mut Rows>,
) -> Result<()> {
    let patterns = &transaction.config().masks;
    let sql = steps.iter().map(|step| step.sql.as_str()).collect::<Vec<_>>().join("\n;");
    let given = steps.iter().flat_map(|step| &step.params).map(Param::text).collect::<String>() + &sql;
    let is_known = |cell: &Cell| match cell {
        Cell::Null => true,
        Cell::Text(text) if text == MASK || given.contains(text.as_str()) => true,
        _ => given.contains(&cell.to_json().to_string()),
    };
    let mut suspects = Vec::new();
    for (set, rows) in shown.iter().enumerate() {
        for (at, column) in rows.columns.iter().enumerate() {
            // Only PG_MASK makes a secret of a number or a time.
            let is_figure = secrets::is_figure(column) && patterns.mask.is_empty();
            let old = before.and_then(|old| Some((old, old.columns.iter().position(|it| it.name == column.name)?)));
            let was_there = |cell: &Cell| old.is_some_and(|(old, at)| old.rows.iter().any(|row| row[at] == *cell));
            if !is_figure && !rows.rows.iter().all(|row| is_known(&row[at]) || was_there(&row[at])) {
                suspects.push((set, column.name.clone()));
            }
        }
    }
    if !suspects.is_empty() && !patterns.is_off() && secrets::code_may_copy_secret(transaction, &sql)? {
        for (set, column) in suspects {
            mask_columns(shown[set], |name| secret_if(name == column));
        }
    }
    Ok(())
}

fn secret_if(condition: bool) -> Sensitivity {
    if condition { Sensitivity::Secret } else { Sensitivity::Plain }
}

fn mask_columns(rows: &mut Rows, sensitivity: impl Fn(&str) -> Sensitivity) {
    Mask::by_sensitivity(rows.columns.iter().map(|column| sensitivity(&column.name))).apply(rows);
}
