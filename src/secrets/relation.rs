//! A relation's columns, with those marked that are masked.

use super::columns::{ColumnName, is_masked};
use crate::config::MaskPatterns;
use crate::sql::lexer::Token;
use crate::sql::thinning::tokenize_thinly;
use serde::Deserialize;
use std::collections::BTreeSet;

#[derive(Deserialize)]
pub struct Relation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub kind: char,
    /// The schema and name of each table that it inherits from, or is a partition of.
    pub ancestors: Vec<[String; 2]>,
    /// The schema, table and name of each table column that a view or an index reads, through any views between.
    sources: Vec<[String; 3]>,
    pub columns: Vec<RelationColumn>,
}

#[derive(Deserialize)]
pub struct RelationColumn {
    pub name: String,
    pub number: i64,
    pub can_select: bool,
    is_text_like: bool,
    #[serde(skip)]
    pub is_masked: bool,
}

impl Relation {
    pub fn marked(mut self, patterns: &MaskPatterns) -> Self {
        let masks = |schema: &str, table: &str, column: &str, is_text_like| {
            is_masked(patterns, ColumnName { schema: schema.trim_matches('"'), table, column, is_text_like })
        };
        let secrets: Vec<&String> = self
            .sources
            .iter()
            .filter(|[schema, table, name]| masks(schema, table, name, true))
            .map(|it| &it[2])
            .collect();
        // A secret that a view reads and does not show under its own name may be in any column that it computes.
        let hides_secret = secrets.iter().any(|name| self.columns.iter().all(|column| column.name != **name));
        for column in &mut self.columns {
            let is_computed = self.sources.iter().all(|[_, _, name]| *name != column.name);
            let is_own = |schema: &str, table: &str| masks(schema, table, &column.name, column.is_text_like);
            column.is_masked = is_own(&self.schema, &self.name)
                || self.ancestors.iter().any(|[schema, table]| is_own(schema, table))
                || self.sources.iter().any(|[schema, table, name]| *name == column.name && is_own(schema, table))
                || (hides_secret && is_computed && column.is_text_like);
        }
        self
    }

    pub fn masked_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|column| column.is_masked).map(|column| column.name.as_str())
    }

    pub fn has_masked(&self) -> bool {
        self.masked_names().next().is_some()
    }

    pub fn masks(&self, column: &str) -> bool {
        self.masked_names().any(|name| name == column)
    }

    pub fn has_plain(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name && !column.is_masked)
    }

    /// Whether a name that SQL gives in these parts can mean this relation.
    pub fn is_named(&self, parts: &[String]) -> bool {
        match parts {
            [name] => *name == self.name,
            [.., schema, name] => *name == self.name && *schema == self.schema,
            [] => false,
        }
    }
}

/// Every name in the text. Some of them are relations, columns or functions.
pub fn names_in(sql: &str) -> BTreeSet<String> {
    tokenize_thinly(sql).unwrap_or_default().iter().filter(|token| token.is_name()).map(Token::value).collect()
}
