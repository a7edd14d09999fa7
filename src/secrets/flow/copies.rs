//! Finds where a write takes a secret to a column that is not masked. What a write stores is a query, and that is
//! traced as a read of it would be.

use super::marked_relation::MarkedRelation;
use super::mask::Mask;
use super::origin::Origin;
use super::reach::StatementReach;
use super::relations::ReachedRelations;
use super::{marking, members};
use crate::catalog::counting;
use crate::db::{Param, Transaction};
use crate::error::Result;
use crate::secrets::recognition::columns::{ColumnName, Sensitivity, sensitivity};
use crate::secrets::recognition::{names, sql};
use crate::sql::command::{Name, Verb};
use crate::sql::guard::{self, Access, Statement};
use crate::sql::text;
use crate::sql::transfers::{Transfer, transfers};

const NAMED_SECRETS: usize = 3;

/// A secret on its way into a column that is not masked.
pub struct SecretCopy {
    pub table: String,
    /// None if that is not known.
    pub column: Option<String>,
    /// The masked columns that it may come from.
    pub secret: String,
}

/// `functions` are the names of the users' own that the statement calls. It asks the catalog only if the statement
/// stores something that it reads, and plans only if a secret is in reach.
pub fn exposures(
    transaction: &mut Transaction,
    statement: &Statement,
    params: &[Param],
    functions: &[&str],
) -> Result<Vec<SecretCopy>> {
    let transfers = transfers(statement, functions);
    if transfers.is_empty() || !may_reach_secret(transaction, statement, params, functions)? {
        return Ok(Vec::new());
    }
    let relations = StatementReach::of(transaction, statement.text(), &[])?.relations;
    // With other values the planner could fold away a use of the secret.
    let prepared = if params.is_empty() { None } else { Some(transaction.prepare(statement, params)?) };
    let mut exposures = Vec::new();
    for transfer in &transfers {
        let query = prepared.as_ref().map_or(transfer.query.as_str().into(), |it| it.with_values(&transfer.query));
        let exposure =
            |column| SecretCopy { table: transfer.table.join("."), column, secret: secrets(&query, &relations) };
        let Some(stored) = trace(transaction, &query, &relations)? else {
            // No plan shows it, as when it uses a block's variable, which any of the block's statements may have filled.
            let sources = if statement.command.verb == Verb::Do {
                text::strings(statement.text())?
            } else {
                vec![query.to_string()]
            };
            if may_use_secret(transaction, &sources)? {
                exposures.push(exposure(None));
            }
            continue;
        };
        if stored.iter().all(|(_, origin)| *origin == Origin::Plain) {
            continue;
        }
        let target = if transfer.is_new { None } else { existing_target(transaction, transfer, &relations)? };
        for (position, (name, origin)) in stored.into_iter().enumerate() {
            let column = column_at(transfer, target.as_ref(), position).or(Some(name).filter(|_| transfer.is_new));
            let kept = column.as_ref().map(|column| sensitivity_of(transaction, transfer, target.as_ref(), column));
            if origin.sensitivity() > kept.unwrap_or(Sensitivity::Plain) {
                exposures.push(exposure(column));
            }
        }
    }
    Ok(exposures)
}

/// Whether a trigger, procedure or block that `sql` runs handles a secret. No plan shows where it puts it.
pub fn code_may_copy_secret(transaction: &mut Transaction, sql: &str) -> Result<bool> {
    Ok(StatementReach::of(transaction, sql, &[])?.code_handles_secret())
}

/// Rules out most writes in one round trip.
fn may_reach_secret(
    transaction: &mut Transaction,
    statement: &Statement,
    params: &[Param],
    functions: &[&str],
) -> Result<bool> {
    let values: Vec<String> = params.iter().map(Param::plain_text).collect();
    let names_credential = members::picks_credential(statement.text())
        || sql::names_asked_for(statement.text(), values.iter().map(String::as_str)) == Sensitivity::Secret;
    if names_credential || !functions.is_empty() || statement.command.verb == Verb::Do {
        return Ok(true);
    }
    let relations = ReachedRelations::named_in(transaction, &Vec::from_iter(text::names(statement.text())))?;
    Ok(relations.all.iter().any(|relation| relations.may_give_secret(relation)))
}

/// The name and origin of each of the query's columns. None if the server cannot plan it by itself.
fn trace(
    transaction: &mut Transaction,
    query: &str,
    relations: &ReachedRelations,
) -> Result<Option<Vec<(String, Origin)>>> {
    let Ok(statement) = guard::check(query, 0, Access::Script, &transaction.limits()) else { return Ok(None) };
    transaction.tentatively(|transaction| {
        let described = transaction.prepare(&statement, &[])?.described();
        let mut origins = Mask::among(transaction, &described, relations)?.origins;
        // A setting's value that is asked for by a credential's name would be stored without that name.
        let has_label = described.columns.iter().any(|column| names::is_label(column.name.as_bytes()));
        if !has_label && sql::names_asked_for(query, std::iter::empty()) == Sensitivity::Secret {
            for (origin, _) in
                origins.iter_mut().zip(&described.columns).filter(|(_, it)| names::is_value(it.name.as_bytes()))
            {
                *origin = Origin::Secret;
            }
        }
        Ok(described.columns.into_iter().map(|column| column.name).zip(origins).collect())
    })
}

/// The coarse rule, for what no plan shows: whether the texts, or the views and functions in them, name a masked
/// column or take a whole row that has one.
fn may_use_secret(transaction: &mut Transaction, texts: &[String]) -> Result<bool> {
    let reach = StatementReach::without_triggers(transaction, &texts.join("\n;"))?;
    Ok(reach.uses_secret || texts.iter().any(|text| members::picks_credential(text)))
}

/// The masked columns that the query names or, failing that, any in its reach.
fn secrets(query: &str, relations: &ReachedRelations) -> String {
    let (names, mut in_reach) = (text::names(query), Vec::new());
    let named = relations.all.iter().filter(|relation| names.contains(&relation.name));
    let read: Vec<u32> = named.flat_map(|it| relations.below(it).into_iter().chain([it])).map(|it| it.oid).collect();
    for table in relations.with_masks() {
        for column in relations.masked_columns(table) {
            let closeness = usize::from(read.contains(&table.oid)) + usize::from(names.contains(column));
            in_reach.push((closeness, format!("{}.{column}", table.name)));
        }
    }
    let closest = in_reach.iter().map(|(closeness, _)| *closeness).max();
    let named = in_reach.into_iter().filter(|(closeness, _)| Some(*closeness) == closest).map(|(_, name)| name);
    let named: Vec<String> = named.take(NAMED_SECRETS).collect();
    if named.is_empty() { "(a value beside a credential's name)".to_owned() } else { named.join(" or ") }
}

fn column_at(transfer: &Transfer, target: Option<&MarkedRelation>, position: usize) -> Option<String> {
    match target {
        Some(table) if transfer.columns.is_empty() => Some(table.columns.get(position)?.name.clone()),
        _ => transfer.columns.get(position).cloned(),
    }
}

/// Tables in several schemas may have the name, so the server says which is meant.
fn existing_target(
    transaction: &mut Transaction,
    transfer: &Transfer,
    relations: &ReachedRelations,
) -> Result<Option<MarkedRelation>> {
    let Some(table) = counting::named(transaction, Name(transfer.table.clone()).sql())? else { return Ok(None) };
    Ok(marking::mark(transaction, relations, |it| it.oid == table.oid)?.pop())
}

/// How the column that the values go to is masked.
fn sensitivity_of(
    transaction: &Transaction,
    transfer: &Transfer,
    target: Option<&MarkedRelation>,
    column: &str,
) -> Sensitivity {
    let (schema, table) = match transfer.table.as_slice() {
        [.., schema, table] => (schema.as_str(), table),
        [table] => ("public", table),
        [] => return Sensitivity::Plain,
    };
    let by_name = || sensitivity(&transaction.config().masks, ColumnName { schema, table, column, is_text_like: true });
    target.map_or_else(by_name, |table| table.sensitivity_of(column))
}
