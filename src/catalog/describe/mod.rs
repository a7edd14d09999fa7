//! Everything about one relation, in PostgreSQL's own words.

use super::relations::Relation;
use super::structure::{self, ForeignKey};
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::names::{qualified, quote_list};
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// Members that are null or empty are left out.
pub fn describe(transaction: &mut Transaction, relation: &Relation) -> Result<Object> {
    let oid = relation.oid.to_string();
    let mut description = Object::new();
    description.insert("schema".into(), relation.schema.as_str().into());
    description.insert("table".into(), relation.name.as_str().into());
    description.insert("kind".into(), relation.kind_name().into());

    let has_policies = transaction.facts().version >= 90500;
    let lists = [
        ("columns", include_str!("columns.sql")),
        ("constraints", include_str!("constraints.sql")),
        ("indexes", include_str!("indexes.sql")),
        ("triggers", include_str!("triggers.sql")),
        ("policies", include_str!("policies.sql")),
    ];
    let mut batch = Batch::default();
    batch.look_up("relation", include_str!("relation.sql"), &[&oid]);
    for (name, sql) in lists.into_iter().filter(|(name, _)| has_policies || *name != "policies") {
        batch.look_up(name, sql, &[&oid]);
    }
    structure::ask_keys_both_ways(&mut batch, relation.oid);
    let answers = transaction.send(batch)?;

    description.extend(answers.row::<Object>("relation")?);
    for (name, _) in lists {
        description.insert(name.into(), answers.rows(name)?.into_iter().map(without_blanks).collect());
    }
    let keys = structure::read_foreign_keys(&answers)?;
    let outgoing = keys.iter().filter(|key| key.outgoing);
    let outgoing = outgoing.map(|key| foreign_key(key, json!({"name": key.name, "definition": key.definition})));
    description.insert("foreign_keys".into(), outgoing.collect());
    let primary_key = description["constraints"][0]["definition"].as_str().unwrap_or_default().to_owned();
    let incoming = keys.iter().filter(|key| key.parent == relation.oid).map(|key| {
        foreign_key(
            key,
            json!({"table": key.child_name, "definition": incoming_definition(key, relation, &primary_key)}),
        )
    });
    description.insert("referenced_by".into(), incoming.collect());

    description.retain(|name, value| name == "columns" || !is_blank(value));
    Ok(description)
}

fn foreign_key(key: &ForeignKey, mut shown: Value) -> Value {
    if key.on_partition {
        shown["declared_on"] = "partitions".into();
    }
    shown
}

/// A key that leads to the described table's primary key need not say so: `(toy) ON DELETE CASCADE`.
fn incoming_definition(key: &ForeignKey, parent: &Relation, primary_key: &str) -> String {
    let definition = key.definition.as_deref().unwrap_or_default();
    let definition = definition.strip_prefix("FOREIGN KEY ").unwrap_or(definition);
    let (columns, target) = (quote_list(&key.columns), quote_list(&key.parent_columns));
    let start = format!("({columns}) REFERENCES {}({target})", qualified(&parent.schema, &parent.name));
    match definition.strip_prefix(&start) {
        Some(rest) if primary_key == format!("PRIMARY KEY ({target})") => format!("({columns}){rest}"),
        _ => definition.to_owned(),
    }
}

fn without_blanks(mut object: Object) -> Value {
    object.retain(|_, value| !is_blank(value));
    object.into()
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}
