//! Traces the query whose rows a write will store, without running it.

use super::behind::Behind;
use super::{Origin, trace};
use crate::db::Transaction;
use crate::error::Result;
use crate::sql::guard::{self, Access};
use crate::sql::text;

/// The position and name of each of the query's columns that may hold a secret. Empty if it cannot be planned alone.
pub fn copied_secrets(transaction: &mut Transaction, query: &str) -> Result<Vec<(usize, String)>> {
    let Some(relations) = Behind::of(transaction, query, &[])?.into_secret_relations() else { return Ok(Vec::new()) };
    let Ok(statement) = guard::check(&without_parameters(query)?, 0, Access::Read, &transaction.config().limits) else {
        return Ok(Vec::new());
    };
    let secrets = transaction.tentatively(|transaction| {
        let prepared = transaction.prepare(&statement, &[])?;
        let origins = trace::result(transaction, &prepared.described(), &relations)?;
        let names = prepared.columns().into_iter().map(|column| column.name);
        Ok(names.enumerate().filter(|(at, _)| origins.get(*at) != Some(&Origin::Plain)).collect())
    })?;
    Ok(secrets.unwrap_or_default())
}

/// A part of a statement has only some of its parameters. NULL fits any type, and the plan keeps its outputs.
fn without_parameters(query: &str) -> Result<String> {
    text::replace_parameters(query, |_| Some(" NULL ".to_owned()))
}

/// Whether a trigger, procedure or block that `sql` runs handles a secret. No plan shows where it puts it.
pub fn code_may_copy_secret(transaction: &mut Transaction, sql: &str) -> Result<bool> {
    Ok(Behind::of(transaction, sql, &[])?.code_handles_secret())
}
