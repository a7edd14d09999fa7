//! Describes tables in a compact form, so that a whole database fits in one result.

use crate::catalog::relations::{Relation, Relations};
use crate::catalog::structure::{ForeignKey, TableColumn, UniqueKey};
use crate::rows::cut;
use crate::sql::names::{quote_list, quote_name};
use crate::sql::text;
use serde_json::{Map, Value};

const LEGEND: &str = "type? is nullable; PK primary key; UQ unique; -> foreign key; rows are estimates";
const CAPITALS_LEGEND: &str = "; in SQL, put double quotes around any name with a capital";

const COMMENT_CHARS: usize = 200;

const SHORT_TYPES: &[(&str, &str)] = &[
    ("integer", "int"),
    ("boolean", "bool"),
    ("double precision", "float8"),
    ("character varying", "varchar"),
    ("character", "char"),
];

/// The catalog data of all the relations that may be described.
pub struct Outline<'a> {
    pub relations: &'a Relations,
    pub columns: &'a [TableColumn],
    pub unique_keys: &'a [UniqueKey],
    pub foreign_keys: &'a [ForeignKey],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Full,
    /// Column names and keys, without types or comments.
    Columns,
}

/// The keys of one table.
struct KeysOfTable<'a> {
    unique: Vec<&'a UniqueKey>,
    foreign: Vec<&'a ForeignKey>,
}

impl Outline<'_> {
    pub fn legend(&self) -> String {
        let has_capital = |name: &str| name.contains(|letter: char| letter.is_ascii_uppercase());
        let is_needed = self.columns.iter().any(|column| has_capital(&column.name) || has_capital(&column.type_name))
            || self.foreign_keys.iter().any(|key| has_capital(&self.target(key)));
        format!("{LEGEND}{}", if is_needed { CAPITALS_LEGEND } else { "" })
    }

    pub fn table(&self, relation: &Relation, detail: Detail) -> Value {
        let keys = KeysOfTable {
            unique: self.unique_keys.iter().filter(|key| key.table == relation.oid).collect(),
            foreign: self.foreign_keys.iter().filter(|key| key.child == relation.oid).collect(),
        };
        let mut columns = Vec::new();
        for column in self.columns {
            if column.table == relation.oid {
                columns.push(self.column(column, relation, &keys, detail));
            }
        }
        let mut table = heading(relation, detail);
        table.insert("columns".into(), columns.join(", ").into());
        let composite_keys = self.composite_keys(&keys);
        if !composite_keys.is_empty() {
            table.insert("keys".into(), composite_keys.into());
        }
        table.into()
    }

    fn column(&self, column: &TableColumn, relation: &Relation, keys: &KeysOfTable, detail: Detail) -> String {
        let mut text = quote_name(&column.name);
        if detail == Detail::Full {
            text += &format!(" {}", short_type(&column.type_name, &self.relations.search_path));
            // The catalog calls every column of a view nullable, so the mark would tell the reader nothing.
            let is_view = matches!(relation.kind, 'v' | 'm');
            if column.nullable && !is_view {
                text += "?";
            }
        }
        if let Some(mark) = &column.mark {
            text += &format!(" {mark}");
        }
        let only_this_column = [column.name.as_str()];
        if keys.unique.iter().any(|key| key.primary && key.columns.contains(&column.name)) {
            text += " PK";
        } else if keys.unique.iter().any(|key| key.columns == only_this_column) {
            text += " UQ";
        }
        for key in &keys.foreign {
            if key.columns == only_this_column {
                text += &format!(" -> {}", self.target(key));
            }
        }
        let mut text = with_bare_capitals(&text);
        if detail == Detail::Full
            && let Some(comment) = &column.comment
        {
            text += &format!(" /* {} */", cut(comment, COMMENT_CHARS));
        }
        text
    }

    /// Keys over several columns. A primary key is not among them, since each of its columns is marked.
    fn composite_keys(&self, keys: &KeysOfTable) -> Vec<String> {
        let mut lines = Vec::new();
        for key in &keys.unique {
            if !key.primary && key.columns.len() > 1 {
                lines.push(format!("UQ ({})", quote_list(&key.columns)));
            }
        }
        for key in &keys.foreign {
            if key.columns.len() > 1 {
                lines.push(format!("({}) -> {}", key_columns(key, &key.columns), self.target(key)));
            }
        }
        lines.iter().map(|line| with_bare_capitals(line)).collect()
    }

    fn target(&self, key: &ForeignKey) -> String {
        let parent = self.relations.get(key.parent).map(Relation::sql_name).unwrap_or_default();
        let mark = if key.not_enforced { " NOT ENFORCED" } else { "" };
        format!("{parent}({}){mark}", key_columns(key, &key.parent_columns))
    }
}

/// Drops the quotes around names that need them only for a capital letter. Escaped in JSON, those quotes would be a
/// tenth of the text of a camelCase schema.
fn with_bare_capitals(sql: &str) -> String {
    let bare = |name: &str| {
        let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        (is_word && name.contains(|letter: char| letter.is_ascii_uppercase())).then(|| name.to_owned())
    };
    text::replace_quoted_names(sql, bare).unwrap_or_else(|_| sql.to_owned())
}

fn key_columns(key: &ForeignKey, columns: &[String]) -> String {
    match columns.split_last() {
        Some((range, others)) if key.period => format!("{}, PERIOD {}", quote_list(others), quote_name(range)),
        _ => quote_list(columns),
    }
}

fn heading(relation: &Relation, detail: Detail) -> Map<String, Value> {
    let mut heading = Map::new();
    heading.insert("name".into(), relation.sql_name().into());
    if relation.kind != 'r' {
        heading.insert("kind".into(), relation.kind_name().into());
    }
    if let Some(rows) = relation.estimated_rows {
        heading.insert("rows".into(), rows.into());
    }
    if relation.partitions > 0 {
        heading.insert("partitions".into(), relation.partitions.into());
    }
    if relation.row_security {
        heading.insert("row_security".into(), true.into());
    }
    if let Some(access) = relation.access {
        heading.insert("access".into(), serde_json::json!(access));
    }
    if detail == Detail::Full
        && let Some(comment) = &relation.comment
    {
        heading.insert("comment".into(), cut(comment, COMMENT_CHARS).into());
    }
    heading
}

/// The type as people write it, without the schema if that is first on the search path.
pub fn short_type(type_name: &str, search_path: &[String]) -> String {
    if type_name.starts_with("time") && !type_name.contains(['.', '"']) {
        return match type_name.strip_prefix("timestamp").and_then(|rest| rest.split_once(" with time zone")) {
            Some((precision, brackets)) => format!("timestamptz{precision}{brackets}"),
            None => type_name.replace(" without time zone", ""),
        };
    }
    for (long, short) in SHORT_TYPES {
        if let Some(rest) = type_name.strip_prefix(long)
            && (rest.is_empty() || rest.starts_with(['(', '[']))
        {
            return format!("{short}{rest}");
        }
    }
    let Some(first_schema) = search_path.iter().find(|schema| !schema.starts_with("pg_")) else {
        return type_name.to_owned();
    };
    let qualifier = format!("{}.", quote_name(first_schema));
    type_name.strip_prefix(&qualifier).unwrap_or(type_name).to_owned()
}
