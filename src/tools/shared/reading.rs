//! What the tools that run a caller's read have in common.

use super::arguments::{Argument, Shape, optional};
use super::call::Call;
use crate::catalog::keyword_tables;
use crate::db::{Param, Prepared, ReadContext, Session, Touched, Transaction};
use crate::error::{Error, Result};
use crate::masking::{self, Failed, Mask};
use crate::output::size;
use crate::sql::guard::Statement;
use crate::sql::names::qualified;
use crate::sql::tables::keywords_in_place_of_tables;
use serde_json::{Map, Value, json};

pub const ROLE: Argument = optional("role", Shape::Text, "Run as this role");
pub const SETTINGS: Argument = optional("settings", Shape::List, "name=value: custom, search_path, TimeZone, planner");

/// The `role` and `settings` arguments, for `Session::read_as`.
pub fn context(call: &Call) -> Result<ReadContext> {
    let mut settings = Vec::new();
    for setting in call.arguments.list("settings") {
        let text = setting.as_str().ok_or_else(|| Error::arguments("settings must hold name=value strings."))?;
        if !text.trim().is_empty() {
            settings.push(text);
        }
    }
    ReadContext::new(call.arguments.text("role"), &settings)
}

/// Prepares a read and gives it to `work`. No error that it raises quotes a masked column.
pub fn run(
    session: &mut Session,
    context: &ReadContext,
    statement: &Statement,
    params: &[Param],
    work: impl FnOnce(&mut Transaction, &Prepared) -> Result<Value>,
) -> Result<Value> {
    let mut transaction = session.read_as(context)?;
    let prepared = transaction.prepare(statement, params)?;
    let outcome = work(&mut transaction, &prepared);
    drop(prepared);
    outcome.map_err(|error| {
        masking::without_secrets(session, &Failed { sql: statement.text(), ..Failed::default() }, error)
    })
}

/// The members that say why a read's rows may not be the ones that were meant. They take a quarter of the result at most.
pub fn remarks(
    call: &Call,
    transaction: &mut Transaction,
    statement: &Statement,
    touched: &Touched,
    mask: &Mask,
) -> Result<Map<String, Value>> {
    let mut remarks = json!({});
    let secured = touched.row_security(statement);
    if !secured.is_empty() {
        remarks["row_security"] = secured.into();
    }
    let notes: Vec<String> =
        keyword_note(transaction, statement)?.into_iter().chain(mask.advice().map(str::to_owned)).collect();
    if !notes.is_empty() {
        remarks["note"] = notes.join(" ").into();
    }
    size::shrink(&mut remarks, call.config.limits.result_chars / 4);
    Ok(remarks.as_object().cloned().unwrap_or_default())
}

fn keyword_note(transaction: &mut Transaction, statement: &Statement) -> Result<Option<String>> {
    let keywords = keywords_in_place_of_tables(statement.text());
    if keywords.is_empty() {
        return Ok(None);
    }
    let mut sentences = Vec::new();
    for table in keyword_tables::named_like(transaction, &keywords)? {
        let (keyword, name) = (table.keyword.to_uppercase(), qualified(&table.schema, &table.name));
        sentences.push(format!("{keyword} without quotes is a keyword. To read the table, write {name}."));
    }
    Ok((!sentences.is_empty()).then(|| sentences.join(" ")))
}
