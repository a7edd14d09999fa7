//! Catalog records, written briefly. Tables get the oids 1, 2 and so on, and a list of columns is comma-separated.

use crate::build;
use mcp_postgresql::catalog::relations::{Relation, Relations};
use mcp_postgresql::catalog::structure::{ForeignKey, TableColumn, UniqueKey};
use serde_json::json;

/// A name without a schema is in `public`.
pub fn tables(names: &[&str]) -> Relations {
    let mut list = Vec::new();
    for (oid, name) in (1..).zip(names) {
        let (schema, name) = name.split_once('.').unwrap_or(("public", name));
        list.push(Relation { oid, schema: schema.into(), name: name.into(), kind: 'r', ..Relation::default() });
    }
    Relations::fold(list, vec!["public".into()])
}

pub fn column(table: u32, name: &str, type_name: &str) -> TableColumn {
    TableColumn { table, name: name.into(), type_name: type_name.into(), nullable: false, comment: None, mark: None }
}

pub fn unique_key(table: u32, primary: bool, columns: &str) -> UniqueKey {
    UniqueKey { table, primary, columns: split(columns) }
}

pub fn foreign_key(child: u32, columns: &str, parent: u32, parent_columns: &str) -> ForeignKey {
    build(
        json!({"name": "fk", "child_name": "", "on_partition": false, "outgoing": false}),
        json!({"child": child, "columns": split(columns), "parent": parent, "parent_columns": split(parent_columns)}),
    )
}

fn split(columns: &str) -> Vec<String> {
    columns.split(',').map(str::to_owned).collect()
}
