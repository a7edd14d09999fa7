//! Everything about one relation, in PostgreSQL's own words.

use super::relations::Relation;
use super::structure::{ForeignKey, foreign_keys};
use crate::db::Transaction;
use crate::error::Result;
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// Members that are null or empty are left out.
pub fn describe(transaction: &mut Transaction, relation: &Relation) -> Result<Object> {
    let oid = relation.oid.to_string();
    let mut description = Object::new();
    description.insert("schema".into(), relation.schema.as_str().into());
    description.insert("table".into(), relation.name.as_str().into());
    description.insert("kind".into(), relation.kind_name().into());
    description.extend(transaction.look_up_one::<Object>(include_str!("relation.sql"), &[&oid])?);

    let has_policies = transaction.facts().version >= 90500;
    let lists = [
        ("columns", include_str!("columns.sql")),
        ("constraints", include_str!("constraints.sql")),
        ("indexes", include_str!("indexes.sql")),
        ("triggers", include_str!("triggers.sql")),
        ("policies", include_str!("policies.sql")),
    ];
    for (name, sql) in lists.into_iter().filter(|(name, _)| has_policies || *name != "policies") {
        description.insert(name.into(), transaction.look_up(sql, &[&oid])?.into_iter().map(without_blanks).collect());
    }
    let keys = foreign_keys(transaction, Some(relation.oid))?;
    let outgoing = keys.iter().filter(|key| key.outgoing).map(|key| foreign_key(key, None));
    description.insert("foreign_keys".into(), outgoing.collect());
    let incoming =
        keys.iter().filter(|key| key.parent == relation.oid).map(|key| foreign_key(key, Some(&key.child_name)));
    description.insert("referenced_by".into(), incoming.collect());

    description.retain(|name, value| name == "columns" || !is_blank(value));
    Ok(description)
}

fn foreign_key(key: &ForeignKey, table: Option<&str>) -> Value {
    let declared_on = key.on_partition.then_some("partitions");
    match json!({"table": table, "name": key.name, "definition": key.definition, "declared_on": declared_on}) {
        Value::Object(object) => without_blanks(object),
        other => other,
    }
}

fn without_blanks(mut object: Object) -> Value {
    object.retain(|_, value| !is_blank(value));
    object.into()
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}
