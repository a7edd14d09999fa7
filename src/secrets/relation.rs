//! A relation's columns, with those marked that are masked.

use crate::sql::lexer::Token;
use crate::sql::thinning::tokenize_thinly;
use std::collections::BTreeSet;

pub struct Relation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// The tables that it inherits from, or is a partition of, at any distance.
    pub ancestors: Vec<u32>,
    pub kind: char,
    pub columns: Vec<RelationColumn>,
}

pub struct RelationColumn {
    pub name: String,
    pub number: i16,
    pub is_masked: bool,
}

impl Relation {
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
