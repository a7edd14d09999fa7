//! What the tools that run a caller's read have in common.

use super::arguments::{Argument, Shape, optional};
use super::call::Call;
use crate::catalog::keyword_tables;
use crate::db::{ReadContext, Session, Touched, Transaction};
use crate::error::{Error, Result};
use crate::output::size;
use crate::secrets::{self, Failed, Mask};
use crate::sql::guard::Statement;
use crate::sql::names::qualified;
use crate::sql::tables::keywords_in_place_of_tables;
use serde_json::{Map, Value, json};

pub const ROLE: Argument = optional("role", Shape::Text, "Run as this role");
pub const SETTINGS: Argument = optional("settings", Shape::List, "name=value: custom, search_path, TimeZone, planner");

/// The settings that we change for a read.
const OWN_SETTINGS: [&str; 7] = [
    "statement_timeout",
    "lock_timeout",
    "temp_file_limit",
    "transaction_read_only",
    "synchronize_seqscans",
    "extra_float_digits",
    "datestyle",
];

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

/// Runs `work`, so that no error which it raises quotes a masked column.
pub fn guarded(call: &Call, session: &mut Session, work: fn(&Call, &mut Session) -> Result<Value>) -> Result<Value> {
    work(call, session).map_err(|error| {
        let given = json!([call.arguments.text("role"), call.arguments.list("settings")]).to_string();
        secrets::without_secrets(
            session,
            &Failed { sql: call.arguments.sql(), params: &given, exposes_secret: false },
            error,
        )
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
    if let Some(seconds) = transaction.replica_lag() {
        remarks["replica_lag_s"] = seconds.into();
    }
    let notes = [keyword_note(transaction, statement)?, own_settings_note(statement), mask.advice().map(str::to_owned)];
    let notes: Vec<String> = notes.into_iter().flatten().collect();
    if !notes.is_empty() {
        remarks["note"] = notes.join(" ").into();
    }
    size::shrink(&mut remarks, call.config.limits.result_chars / 4);
    Ok(remarks.as_object().cloned().unwrap_or_default())
}

/// A statement that asks for a setting which we change for the call would otherwise pass ours for the server's.
fn own_settings_note(statement: &Statement) -> Option<String> {
    let text = statement.text().to_ascii_lowercase();
    let has = |word: &str| text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').any(|it| it == word);
    if !["show", "current_setting", "pg_settings"].into_iter().any(|word| text.contains(word) && has(word)) {
        return None;
    }
    let lists_all = text.split_whitespace().eq(["show", "all"]) || has("pg_settings") && !has("reset_val");
    let asked: Vec<&str> = OWN_SETTINGS.into_iter().filter(|name| lists_all || has(name)).collect();
    (!asked.is_empty()).then(|| {
        format!(
            "This tool sets {} for its own calls. The server's value is in pg_settings.reset_val.",
            asked.join(", ")
        )
    })
}

fn keyword_note(transaction: &mut Transaction, statement: &Statement) -> Result<Option<String>> {
    let keywords = keywords_in_place_of_tables(statement);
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
