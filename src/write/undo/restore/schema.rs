//! The part of an undo that puts definitions back.

use super::conflict;
use crate::catalog::candidates;
use crate::compare::Versions;
use crate::compare::outline::{self, COLUMN_ORDER, Outlines};
use crate::db::{Batch, WriteTransaction};
use crate::error::{Error, Result};
use crate::sql::text;
use crate::write::schema;
use crate::write::undo::file::{SchemaUndo, ValueCheck};
use serde_json::json;
use std::collections::BTreeSet;

/// Marks the errors of the stored statements.
pub const IN_DDL: &str = "in_ddl";
const SHOWN_CONFLICTS: usize = 10;
const DESCRIBED_KINDS: &str = "table view materialized foreign sequence function procedure aggregate type domain";

/// An object that an undo has not brought back exactly.
pub struct UnrestoredObject {
    pub object: String,
    pub differs: Vec<String>,
}

/// Enough to find its objects again.
pub fn names_in(undo: &SchemaUndo) -> BTreeSet<String> {
    undo.written.keys().chain(undo.old.keys()).flat_map(|object| text::names(object)).collect()
}

pub fn has_other_kinds(undo: &SchemaUndo) -> bool {
    let is_described = |object: &String| {
        !object.starts_with("foreign-") && DESCRIBED_KINDS.split(' ').any(|kind| object.split(' ').next() == Some(kind))
    };
    !undo.written.keys().chain(undo.old.keys()).all(is_described)
}

/// Every object must be as the write left it, and none may have taken the name of one that it dropped.
pub fn check_unchanged(transaction: &mut WriteTransaction, undo: &SchemaUndo) -> Result<()> {
    let named = candidates::named(transaction, &names_in(undo))?.0;
    let selection = schema::selection(named.iter().map(|object| (object.class, object.oid)));
    let Some(state) = schema::state_of(transaction, &selection, has_other_kinds(undo))? else {
        return Err(conflict("another session has locked one of its objects").hint("Try again."));
    };
    let versions = versions(transaction.facts().version);
    let (present, mut conflicts) = (outline::of(&state, versions), Vec::new());
    for object in undo.written.keys().chain(undo.old.keys().filter(|object| !undo.written.contains_key(*object))) {
        let differs = match (undo.written.get(object), present.get(object)) {
            (Some(written), Some(present)) => outline::differences([written, present], versions)
                .into_iter()
                .filter(|it| *it != COLUMN_ORDER)
                .collect(),
            (Some(_), None) => vec!["it is gone"],
            (None, Some(_)) => vec!["its name is taken"],
            (None, None) => Vec::new(),
        };
        if !differs.is_empty() {
            conflicts
                .push((object, json!({"object": object, "differs": differs[..differs.len().min(SHOWN_CONFLICTS)]})));
        }
    }
    let Some((first, _)) = conflicts.first() else { return Ok(()) };
    let shown: Vec<_> = conflicts.iter().take(SHOWN_CONFLICTS).map(|(_, shown)| shown.clone()).collect();
    Err(conflict(&format!("{first} has changed"))
        .with("conflicts", shown)
        .hint("If a later write of yours did that, undo it first. Otherwise change it back with DDL of your own."))
}

/// The converted values that the undo replaces must be those that the write left.
pub fn check_values(transaction: &mut WriteTransaction, undo: &SchemaUndo) -> Result<()> {
    for ValueCheck { table, sql, result } in &undo.checks {
        let batch = Batch::of(format!("LOCK TABLE ONLY {table} IN ACCESS EXCLUSIVE MODE; {sql}"));
        if transaction.send(batch)?.texts("sum").concat() != *result {
            return Err(conflict(&format!(
                "the values that it converted in {table} have changed, or rows have come or gone"
            ))
            .hint("Convert the column back with DDL of your own. With skip_conflicts, the later values are lost."));
        }
    }
    Ok(())
}

/// They are ours, written from the server's own descriptions, so they do not pass the guard.
pub fn run(transaction: &mut WriteTransaction, mut batch: Batch, statements: &[String]) -> Result<()> {
    statements.iter().for_each(|statement| batch.command(statement));
    transaction.send(batch).map(drop).map_err(|error: Error| error.with(IN_DDL, true))
}

/// `present` holds the objects that the undo has touched, and `meant` those that it had to.
pub fn unrestored(old: &Outlines, meant: &BTreeSet<String>, present: &Outlines, version: u32) -> Vec<UnrestoredObject> {
    let mut unrestored = Vec::new();
    for (object, old) in old {
        let differs = match present.get(object) {
            Some(now) => outline::differences([old, now], versions(version)),
            None if meant.contains(object) => vec!["it was not changed back"],
            None => Vec::new(),
        };
        if !differs.is_empty() {
            let differs = differs.into_iter().map(str::to_owned).collect();
            unrestored.push(UnrestoredObject { object: object.clone(), differs });
        }
    }
    unrestored
}

fn versions(version: u32) -> Versions {
    Versions([version / 10000; 2])
}
