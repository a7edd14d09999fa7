//! Expressions that take a credential out of JSON or hstore by its name. What they give has lost its shape.

use super::origin::Origin;
use crate::secrets::recognition::columns::Sensitivity;
use crate::secrets::recognition::names;
use crate::sql::members::{picked_keys, table_columns};

/// A quick test that rules out most statements.
pub(super) fn may_pick_member(sql: &str) -> bool {
    ["->", "#>", "['", "[$", "json", "JSON", "_setting", "_SETTING"].iter().any(|sign| sql.contains(sign))
}

/// A text that cannot be read may pick anything.
pub(super) fn picks_credential(sql: &str) -> bool {
    picked_keys(sql).map_or(true, |keys| keys.into_iter().any(ends_in_credential))
}

/// For a column of the JSON_TABLE that `call` prints. One that an alias has renamed may be any of them.
pub(super) fn picked_by_column(call: &str, name: &str) -> Origin {
    let Ok(columns) = table_columns(call) else { return Origin::Unclear };
    let is_renamed = columns.iter().all(|(known, _)| known != name);
    let candidates = columns.iter().filter(|(known, _)| is_renamed || known == name);
    candidates.map(|(_, path)| sensitivity_of(path).into()).max().unwrap_or_default()
}

pub(super) fn ends_in_credential(path: &str) -> bool {
    sensitivity_of(path) != Sensitivity::Plain
}

pub(super) fn sensitivity_of(path: &str) -> Sensitivity {
    last_step(path).map_or(Sensitivity::Plain, |name| names::of_name(name.as_bytes()))
}

fn last_step(path: &str) -> Option<&str> {
    path.rsplit([',', '.', '{', '}', '"', '\'', '[', ']', '*']).map(str::trim).find(|step| !step.is_empty())
}
