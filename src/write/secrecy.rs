//! Finds where a write takes a masked column's values to a column that is not masked, and masks a dry run's samples.

use super::judge::{Concern, Loss};
use super::record::StatementRecord;
use super::request::Step;
use crate::catalog::preview::{Preview, WriteTable};
use crate::config::MaskPatterns;
use crate::db::{Param, Transaction};
use crate::error::Result;
use crate::masking::{self, copied_secrets};
use crate::rows::{Cell, Rows};
use crate::secrets::MASK;
use crate::secrets::columns::{ColumnName, is_masked};
use crate::sql::flow::{Output, secret_functions, secret_outputs};
use crate::sql::marked_relation::MarkedRelation;
use crate::sql::names::parse_name;
use crate::sql::text;
use crate::sql::transfers::{Transfer, transfers};

const FIGURE_TYPES: &str = "bool int2 int4 int8 float4 float8 numeric date time timestamp timestamptz interval";

/// A secret on its way into a column that is not masked.
pub struct Exposure {
    table: String,
    /// None if the text does not show which.
    pub column: Option<String>,
    secret: String,
}

/// What decides how much of a statement's rows may be shown.
pub struct Shown<'a> {
    /// The call so far. The statement is the last.
    pub steps: &'a [Step],
    pub exposures: &'a [Exposure],
    /// An earlier step has exposed a secret.
    pub follows_exposure: bool,
    pub is_dry: bool,
}

impl Exposure {
    pub fn concern(&self) -> Concern {
        let place = self.column.as_ref().map_or(self.table.clone(), |column| format!("{}.{column}", self.table));
        Concern::new(Loss::ExposeSecret, &place).part(&self.secret, self.secret.clone())
    }
}

/// It asks the catalog only if the statement stores something that it reads from other columns.
pub fn exposures(
    transaction: &mut Transaction,
    patterns: &MaskPatterns,
    step: &Step,
    preview: &Preview,
) -> Result<Vec<Exposure>> {
    let called: Vec<&str> = preview.function_bodies.iter().map(|[name, _]| name.as_str()).collect();
    let transfers = transfers(&step.statement, &called);
    if transfers.is_empty() || patterns.is_off() {
        return Ok(Vec::new());
    }
    let names = transfers.iter().flat_map(|it| text::names(&it.query).into_iter().chain(it.table.last().cloned()));
    let names = names.chain(preview.function_bodies.iter().flat_map(|[_, body]| text::names(body)));
    let relations = masking::relations_named(transaction, &names.collect::<Vec<_>>())?;
    let functions = secret_functions(&preview.function_bodies, &relations);
    let covers = covers(&relations, &preview.function_bodies);
    let mut exposures = Vec::new();
    for transfer in &transfers {
        let target = relations.iter().find(|relation| !transfer.is_new && relation.is_named(&transfer.table));
        let mut outputs = secret_outputs(&transfer.query, &relations, &functions);
        if let Some(cover) = text::names(&transfer.query).iter().find(|name| covers.contains(name)) {
            for (at, name) in copied_secrets(transaction, &transfer.query)? {
                if outputs.iter().all(|output| output.position.is_some_and(|known| known != at)) {
                    outputs.push(Output { name, position: Some(at), secret: format!("behind {cover}") });
                }
            }
        }
        for output in outputs {
            let column = output.position.and_then(|at| column_at(transfer, target, at));
            let column = column.or(Some(output.name).filter(|name| transfer.is_new && !name.is_empty()));
            if column.as_ref().is_none_or(|column| !stays_masked(patterns, transfer, target, column)) {
                exposures.push(Exposure { table: transfer.table.join("."), column, secret: output.secret });
            }
        }
    }
    Ok(exposures)
}

/// The views and functions whose sources no text at hand shows, so that the plan must be asked. Only a function that
/// is one plain SELECT of masked tables is judged by its text.
fn covers<'a>(relations: &'a [MarkedRelation], function_bodies: &'a [[String; 2]]) -> Vec<&'a String> {
    let is_view = |relation: &MarkedRelation| matches!(relation.kind, 'v' | 'm');
    let mut covers: Vec<&String> = relations.iter().filter(|it| is_view(it)).map(|it| &it.name).collect();
    for [name, body] in function_bodies {
        let names = text::names(body);
        let read: Vec<&MarkedRelation> = relations.iter().filter(|it| names.contains(&it.name)).collect();
        let is_nested = body.to_ascii_lowercase().matches("select").count() > 1;
        if is_nested || read.iter().any(|it| is_view(it)) || !read.iter().any(|it| it.has_masked()) {
            covers.push(name);
        }
    }
    covers
}

fn column_at(transfer: &Transfer, target: Option<&MarkedRelation>, position: usize) -> Option<String> {
    match target {
        Some(table) if transfer.columns.is_empty() => Some(table.columns.get(position)?.name.clone()),
        _ => transfer.columns.get(position).cloned(),
    }
}

fn stays_masked(patterns: &MaskPatterns, transfer: &Transfer, target: Option<&MarkedRelation>, column: &str) -> bool {
    match (target, transfer.table.as_slice()) {
        (Some(table), _) => table.masks(column),
        (None, [.., schema, table]) => is_masked(patterns, ColumnName { schema, table, column, is_text_like: true }),
        (None, [table]) => is_masked(patterns, ColumnName { schema: "public", table, column, is_text_like: true }),
        (None, []) => false,
    }
}

/// The masked columns of the table that a dry run samples. It asks the catalog only if there may be any.
pub fn masked_columns(
    transaction: &mut Transaction,
    patterns: &MaskPatterns,
    table: &WriteTable,
) -> Result<Vec<String>> {
    let parts = parse_name(&table.name).unwrap_or_default();
    let [schema, name] = &parts[..] else { return Ok(table.columns.iter().map(|it| it.name.clone()).collect()) };
    let as_text = |column| ColumnName { schema: "", table: name, column, is_text_like: true };
    let is_suspect = table.kind == 'v'
        || table.root != table.oid
        || !patterns.mask.is_empty()
        || table.columns.iter().any(|column| column.may_hold_others() || is_masked(patterns, as_text(&column.name)));
    if !is_suspect || patterns.is_off() {
        return Ok(Vec::new());
    }
    masking::masked_columns(transaction, schema, name)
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
        secrets = masked_columns(transaction, &transaction.config().masks, table)?;
    }
    let is_copy =
        |name: &str| shown.exposures.iter().any(|it| it.column.as_deref().is_none_or(|column| column == name));
    let is_secret = |name: &str| shown.follows_exposure || secrets.iter().any(|secret| secret == name);
    if let Some(rows) = before {
        mask_columns(rows, is_secret);
    }
    if let Some(rows) = after {
        mask_columns(rows, |name| is_secret(name) || is_copy(name));
    }
    if let Some(rows) =
        written.rows.as_mut().filter(|_| shown.is_dry && (shown.follows_exposure || !shown.exposures.is_empty()))
    {
        mask_columns(rows, |_| true);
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
            let is_figure = FIGURE_TYPES.split(' ').any(|name| name == column.type_name) && patterns.mask.is_empty();
            let old = before.and_then(|old| Some((old, old.columns.iter().position(|it| it.name == column.name)?)));
            let was_there = |cell: &Cell| old.is_some_and(|(old, at)| old.rows.iter().any(|row| row[at] == *cell));
            if !is_figure && !rows.rows.iter().all(|row| is_known(&row[at]) || was_there(&row[at])) {
                suspects.push((set, column.name.clone()));
            }
        }
    }
    if !suspects.is_empty() && !patterns.is_off() && masking::code_may_copy_secret(transaction, &sql)? {
        for (set, column) in suspects {
            mask_columns(shown[set], |name| name == column);
        }
    }
    Ok(())
}

fn mask_columns(rows: &mut Rows, is_secret: impl Fn(&str) -> bool) {
    for (index, column) in rows.columns.iter_mut().enumerate().filter(|(_, column)| is_secret(&column.name)) {
        column.is_masked = true;
        for row in rows.rows.iter_mut().filter(|row| row[index] != Cell::Null) {
            row[index] = Cell::Text(MASK.to_owned());
        }
    }
}
