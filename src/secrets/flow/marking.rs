//! Which columns of a table, partition, view or materialized view are masked. A view's are those of `SELECT *` from it.

use super::marked_relation::{MarkedColumn, MarkedRelation};
use super::origin::Origin;
use super::reach::StatementReach;
use super::relations::ReachedRelations;
use super::trace;
use crate::db::{self, Transaction};
use crate::error::Result;
use crate::sql::names::qualified;
use serde::Deserialize;

/// So that memory does not grow with the catalog.
const NAMES_AT_ONCE: usize = 500;

/// One relation, if it exists. A tool that shows a column's values asks this first.
pub fn marked(transaction: &mut Transaction, schema: &str, name: &str) -> Result<Option<MarkedRelation>> {
    let relations = ReachedRelations::named_in(transaction, &[name.to_owned()])?;
    Ok(mark(transaction, &relations, |it| it.schema == schema && it.name == name)?.pop())
}

/// The relations of these names, in any schema. One round trip, and some more for each view.
pub fn relations_named(transaction: &mut Transaction, names: &[String]) -> Result<Vec<MarkedRelation>> {
    let relations = ReachedRelations::named_in(transaction, names)?;
    mark(transaction, &relations, |relation| names.contains(&relation.name))
}

/// Every relation of these kinds, as in `pg_class.relkind`, that has a masked column and is not the system's.
pub fn relations_with_masks(transaction: &mut Transaction, kinds: &str) -> Result<Vec<MarkedRelation>> {
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    let sql = "SELECT DISTINCT relname AS name FROM pg_class WHERE oid >= 16384 AND strpos($1, relkind::text) > 0";
    let names: Vec<String> = transaction.look_up::<Named>(sql, &[kinds])?.into_iter().map(|it| it.name).collect();
    let mut found = Vec::new();
    for names in names.chunks(NAMES_AT_ONCE) {
        let relations = ReachedRelations::named_in(transaction, names)?;
        // Planning a view takes locks, so those that can give no secret are passed over.
        let is_wanted = |it: &db::TouchedRelation| {
            kinds.contains(it.kind) && names.contains(&it.name) && relations.may_give_secret(it)
        };
        found.extend(mark(transaction, &relations, is_wanted)?.into_iter().filter(MarkedRelation::has_masked));
    }
    found.sort_by(|one, other| (&one.schema, &one.name).cmp(&(&other.schema, &other.name)));
    Ok(found)
}

pub fn mark(
    transaction: &mut Transaction,
    relations: &ReachedRelations,
    is_wanted: impl Fn(&db::TouchedRelation) -> bool,
) -> Result<Vec<MarkedRelation>> {
    let mut marked = Vec::new();
    for relation in relations.all.iter().filter(|relation| is_wanted(relation)) {
        let traced = if relation.is_view() { trace_view(transaction, relation)? } else { None };
        let mut columns = Vec::new();
        for (at, column) in relation.columns.iter().enumerate() {
            let passed_on = traced.as_ref().map(|origins| origins.get(at).copied().unwrap_or(Origin::Unclear));
            let sensitivity =
                passed_on.unwrap_or_default().sensitivity().max(relations.sensitivity(relation, &column.name));
            columns.push(MarkedColumn { name: column.name.clone(), number: column.number, sensitivity });
        }
        marked.push(MarkedRelation {
            oid: relation.oid,
            schema: relation.schema.clone(),
            name: relation.name.clone(),
            ancestors: relations.ancestors(relation),
            kind: relation.kind,
            columns,
        });
    }
    Ok(marked)
}

/// None if there is no secret behind the view. Empty if this role may not plan it.
fn trace_view(transaction: &mut Transaction, view: &db::TouchedRelation) -> Result<Option<Vec<Origin>>> {
    let sql = format!("SELECT * FROM {}", qualified(&view.schema, &view.name));
    let Some(relations) = StatementReach::of(transaction, &sql, &[])?.into_secret_relations() else { return Ok(None) };
    let origins = transaction.tentatively(|transaction| trace::query(transaction, &sql, &[], &relations))?;
    Ok(Some(origins.unwrap_or_default()))
}
