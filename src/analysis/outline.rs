//! Writes tables in the few characters that let a whole database fit in one result.

use crate::catalog::relations::{Relation, Relations};
use crate::catalog::structure::{Column, ForeignKey, UniqueKey};
use crate::rows::cut;
use crate::sql::names::{quote_list, quote_name};
use serde_json::{Map, Value};

pub const LEGEND: &str = "type? is nullable; PK primary key; UQ unique; -> foreign key; rows are estimates";

const COMMENT_CHARS: usize = 200;

const SHORT_TYPES: &[(&str, &str)] = &[
    ("integer", "int"),
    ("boolean", "bool"),
    ("double precision", "float8"),
    ("character varying", "varchar"),
    ("character", "char"),
    ("timestamp with time zone", "timestamptz"),
    ("timestamp without time zone", "timestamp"),
    ("time without time zone", "time"),
];

/// Everything that an outline draws on, for any of the relations.
pub struct Outline<'a> {
    pub relations: &'a Relations,
    pub columns: &'a [Column],
    pub unique_keys: &'a [UniqueKey],
    pub foreign_keys: &'a [ForeignKey],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Full,
    /// Column names and keys, without types or comments.
    Columns,
}

impl Outline<'_> {
    pub fn table(&self, relation: &Relation, detail: Detail) -> Value {
        let unique: Vec<&UniqueKey> = self.unique_keys.iter().filter(|key| key.table == relation.oid).collect();
        let foreign: Vec<&ForeignKey> = self.foreign_keys.iter().filter(|key| key.child == relation.oid).collect();
        let column = |column: &Column| {
            let is_only = |columns: &[String]| columns == std::slice::from_ref(&column.name);
            let mut text = quote_name(&column.name);
            if detail == Detail::Full {
                // Every column of a view is nullable, which says nothing.
                let nullable = if column.nullable && !"vm".contains(relation.kind) { "?" } else { "" };
                text += &format!(" {}{nullable}", short_type(&column.type_name, &self.relations.search_path));
            }
            if unique.iter().any(|key| key.primary && key.columns.contains(&column.name)) {
                text += " PK";
            } else if unique.iter().any(|key| is_only(&key.columns)) {
                text += " UQ";
            }
            for key in foreign.iter().filter(|key| is_only(&key.columns)) {
                text += &format!(" -> {}", self.target(key));
            }
            if let Some(comment) = column.comment.as_ref().filter(|_| detail == Detail::Full) {
                text += &format!(" /* {} */", cut(comment, COMMENT_CHARS));
            }
            text
        };
        let columns: Vec<String> = self.columns.iter().filter(|each| each.table == relation.oid).map(column).collect();
        let composite_unique = unique.iter().filter(|key| !key.primary && key.columns.len() > 1);
        let composite_foreign = foreign.iter().filter(|key| key.columns.len() > 1);
        let keys: Vec<String> = (composite_unique.map(|key| format!("UQ ({})", quote_list(&key.columns))))
            .chain(composite_foreign.map(|key| format!("({}) -> {}", quote_list(&key.columns), self.target(key))))
            .collect();

        let mut table = heading(relation, detail);
        table.insert("columns".into(), columns.join(", ").into());
        if !keys.is_empty() {
            table.insert("keys".into(), keys.into());
        }
        table.into()
    }

    fn target(&self, key: &ForeignKey) -> String {
        let parent = self.relations.get(key.parent).map(Relation::sql_name).unwrap_or_default();
        format!("{parent}({})", quote_list(&key.parent_columns))
    }
}

fn heading(relation: &Relation, detail: Detail) -> Map<String, Value> {
    let comment = relation.comment.as_ref().filter(|_| detail == Detail::Full);
    let members = [
        ("name", Some(relation.sql_name().into())),
        ("kind", (relation.kind != 'r').then(|| relation.kind_name().into())),
        ("rows", relation.estimated_rows.map(Value::from)),
        ("comment", comment.map(|comment| cut(comment, COMMENT_CHARS).into())),
    ];
    members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// The type as people write it, without the schema if that is first on the search path.
pub fn short_type(type_name: &str, search_path: &[String]) -> String {
    let first_schema =
        search_path.iter().find(|schema| !schema.starts_with("pg_")).map(|schema| quote_name(schema) + ".");
    let shortened = SHORT_TYPES.iter().find_map(|(long, short)| {
        let rest = type_name.strip_prefix(long).filter(|rest| rest.is_empty() || rest.starts_with(['(', '[']))?;
        Some(format!("{short}{rest}"))
    });
    shortened.unwrap_or_else(|| {
        first_schema.and_then(|prefix| type_name.strip_prefix(&prefix)).unwrap_or(type_name).to_owned()
    })
}
