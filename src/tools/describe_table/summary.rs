//! Writes what the catalog says about one relation as the tool's result. Members that are null or empty are left out.

use crate::catalog::description::{
    Constraint, DescendantIndex, DescribedColumn, DescribedRelation, Description, Policy, TriggerOrRule,
};
use crate::catalog::partition_bounds::PartitionBound;
use crate::catalog::relations::{Relation, RelationFamily};
use crate::catalog::structure::{self, ForeignKey};
use crate::db::{Answers, Batch};
use crate::ddl::policy_command;
use crate::error::{Error, Result};
use crate::rows::Cell;
use crate::secrets::Outlet;
use crate::sql::names::{qualified, quote_list};
use crate::tools::shared::masked_description;
use serde_json::{Value, json};

const BOUND_CHARS: usize = 200;

/// `oid` is SQL for the relation's oid.
pub fn ask(batch: &mut Batch, oid: &str) {
    Description::ask_for_display(batch, oid);
    DescendantIndex::ask(batch, oid);
    RelationFamily::ask(batch, oid);
    PartitionBound::ask(batch, oid);
    structure::ask_foreign_keys(batch, oid, "'{}'");
}

pub fn read(answers: &Answers, relation: &Relation, outlet: Outlet) -> Result<Value> {
    let table = masked_description::read(answers, outlet)?.relations.pop().ok_or_else(Error::vanished)?;
    let family = RelationFamily::read(answers)?;
    let keys = structure::read_foreign_keys(answers)?;
    let bounds = PartitionBound::read(answers)?;
    // Foreign keys have lists of their own, and a valid NOT NULL is shown on its column.
    let constraints = table.constraints.iter().filter(|it| it.kind != 'f' && !(it.kind == 'n' && it.is_valid));
    let incoming_keys = keys.iter().filter(|key| key.parent == table.oid);
    let mut summary = json!({
        "schema": table.schema,
        "table": table.name,
        "kind": relation.kind_name(),
        "comment": table.comment,
        "estimated_rows": family.estimated_rows,
        "partition_key": table.partition_key,
        "partitions": family.partitions,
        "partition_bounds": list(&bounds, |partition| partition_bound(partition, outlet)),
        "partition_bounds_omitted": bounds.first().map(|first| first.total - bounds.len()).filter(|count| *count > 0),
        "inheriting_tables": family.inheriting_tables,
        "partition_bound": table.partition_bound,
        "parents": table.parents,
        "row_security": only_if(table.has_row_security),
        "access": family.access,
        "options": table.query.as_ref().map(|_| &table.options),
        "definition": table.query.as_deref().map(str::trim),
        "columns": list(&table.columns, column),
        "constraints": list(constraints, constraint),
        "indexes": indexes(&table, &DescendantIndex::read(answers)?),
        "triggers": list(&table.triggers, trigger),
        "policies": list(&table.policies, policy),
        "foreign_keys": list(keys.iter().filter(|key| key.outgoing), outgoing_key),
        "referenced_by": list(incoming_keys, |key| incoming_key(key, &table)),
    });
    if let Some(members) = summary.as_object_mut() {
        members.retain(|name, value| name == "columns" || !is_blank(value));
    }
    Ok(summary)
}

fn column(column: &DescribedColumn) -> Value {
    let (default, generated) =
        if column.generated.is_some() { (&None, &column.expression) } else { (&column.expression, &None) };
    json!({
        "name": column.name,
        "type": without_default_time_zone(&column.data_type),
        "nullable": column.may_be_null,
        "default": default,
        "generated": generated,
        "virtual": only_if(column.generated == Some('v')),
        "identity": column.identity.map(|letter| if letter == 'a' { "always" } else { "by default" }),
        "domain": column.domain,
        "comment": column.comment,
        "enum": column.enum_labels,
    })
}

/// A user's type is qualified, and so has a dot.
fn without_default_time_zone(data_type: &str) -> String {
    if data_type.contains('.') { data_type.to_owned() } else { data_type.replace(" without time zone", "") }
}

fn partition_bound(partition: &PartitionBound, outlet: Outlet) -> Value {
    let bound = outlet.bound(partition.key.iter().map(String::as_str), &partition.bound);
    let bound = Cell::Text(outlet.text(bound.trim_start_matches("FOR VALUES ")).into()).narrowed(BOUND_CHARS);
    json!({"name": partition.name, "bound": bound.to_json(), "detach_pending": only_if(partition.is_detaching)})
}

fn constraint(constraint: &Constraint) -> Value {
    json!({"name": constraint.name, "definition": constraint.definition})
}

/// The primary key's index comes first, and those that only descendants have come last.
fn indexes(table: &DescribedRelation, of_descendants: &[DescendantIndex]) -> Vec<Value> {
    let mut own: Vec<_> = table.indexes.iter().collect();
    own.sort_by_key(|index| table.primary_key().is_none_or(|key| key.name != index.name));
    let mut shown = list(own, |own| index(&own.name, &own.definition, own.is_valid, None));
    shown.extend(list(of_descendants, |it| index(&it.name, &it.definition, it.is_valid, Some(it.table_count))));
    shown
}

/// The definition is given from its method on, since the reader already has the names before that.
fn index(name: &str, definition: &str, is_valid: bool, on_partitions: Option<u64>) -> Value {
    let is_outside_quotes = |at: usize| definition[..at].matches('"').count().is_multiple_of(2);
    let using = definition.match_indices(" USING ").find(|(at, _)| is_outside_quotes(*at));
    let from_method = using.map_or(definition, |(at, word)| &definition[at + word.len()..]);
    let unique = if definition.starts_with("CREATE UNIQUE ") { "UNIQUE " } else { "" };
    json!({
        "name": name,
        "definition": format!("{unique}{from_method}"),
        "invalid": only_if(!is_valid),
        "on_partitions": on_partitions,
    })
}

fn trigger(trigger: &TriggerOrRule) -> Value {
    json!({"name": trigger.name, "definition": trigger.definition, "disabled": only_if(trigger.state == 'D')})
}

fn policy(policy: &Policy) -> Value {
    json!({
        "name": policy.name,
        "command": policy_command(policy).unwrap_or("ALL"),
        "restrictive": only_if(!policy.is_permissive),
        "roles": if policy.roles.is_empty() { json!(["public"]) } else { json!(policy.roles) },
        "using": policy.using,
        "with_check": policy.with_check,
    })
}

fn outgoing_key(key: &ForeignKey) -> Value {
    json!({"name": key.name, "definition": key.definition, "declared_on": key.on_partition.then_some("partitions")})
}

/// A key that leads to the described table's primary key need not say so: `(toy) ON DELETE CASCADE`.
fn incoming_key(key: &ForeignKey, parent: &DescribedRelation) -> Value {
    let whole = key.definition.as_deref().unwrap_or_default();
    let whole = whole.strip_prefix("FOREIGN KEY ").unwrap_or(whole);
    let (columns, target) = (quote_list(&key.columns), quote_list(&key.parent_columns));
    let start = format!("({columns}) REFERENCES {}({target})", qualified(&parent.schema, &parent.name));
    let is_to_primary_key = parent.primary_key().is_some_and(|it| it.definition == format!("PRIMARY KEY ({target})"));
    let definition = match whole.strip_prefix(&start) {
        Some(rest) if is_to_primary_key => format!("({columns}){rest}"),
        _ => whole.to_owned(),
    };
    json!({"table": key.child_name, "definition": definition, "declared_on": key.on_partition.then_some("partitions")})
}

/// Writes each item as an object, without its blank members.
fn list<Item>(items: impl IntoIterator<Item = Item>, write: impl Fn(Item) -> Value) -> Vec<Value> {
    let mut objects: Vec<Value> = items.into_iter().map(write).collect();
    for members in objects.iter_mut().filter_map(Value::as_object_mut) {
        members.retain(|_, value| !is_blank(value));
    }
    objects
}

/// A flag that is shown only when it is set.
fn only_if(flag: bool) -> Option<bool> {
    flag.then_some(true)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}
