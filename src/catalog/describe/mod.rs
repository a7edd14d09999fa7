//! Everything about one relation, in PostgreSQL's own words.

use super::relations::{Likely, Relation};
use super::structure::{self, ForeignKey};
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::sql::names::{qualified, quote_list};
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// Each with the oldest version that has it.
const LISTS: [(&str, &str, u32); 5] = [
    ("columns", include_str!("columns.sql"), 0),
    ("constraints", include_str!("constraints.sql"), 0),
    ("indexes", include_str!("indexes.sql"), 0),
    ("triggers", include_str!("triggers.sql"), 0),
    ("policies", include_str!("policies.sql"), 90500),
];

/// `oid` is SQL for the relation's.
pub fn ask(batch: &mut Batch, oid: &str) {
    batch.look_up("relation", &include_str!("relation.sql").replace("$1", oid), &[]);
    for (name, sql, least_version) in LISTS {
        batch.look_up_since(least_version, name, &sql.replace("$1", oid), &[]);
    }
    structure::ask_foreign_keys(batch, oid, "'{}'");
}

/// It asks again unless the `early` answers are about this relation. Members that are null or empty are left out.
pub fn describe(transaction: &mut Transaction, relation: &Relation, early: Answers) -> Result<Object> {
    let mut answers = early;
    if Likely::read(&answers)?.oids != [relation.oid] {
        let mut batch = Batch::default();
        ask(&mut batch, &format!("'{}'", relation.oid));
        answers = transaction.send(batch)?;
    }
    let mut description = Object::new();
    description.insert("schema".into(), relation.schema.as_str().into());
    description.insert("table".into(), relation.name.as_str().into());
    description.insert("kind".into(), relation.kind_name().into());
    description.extend(answers.row::<Object>("relation")?);
    for (name, ..) in LISTS {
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
