//! Which columns are masked.

use super::names;
use crate::config::{ColumnPattern, MaskPatterns};

/// A column of a table, view or the like.
#[derive(Clone, Copy)]
pub struct ColumnName<'a> {
    pub schema: &'a str,
    pub table: &'a str,
    pub column: &'a str,
    /// Of a type that can hold a credential: text and its kin, bytea, json, uuid, or an array or domain of those.
    pub is_text_like: bool,
}

/// What a name says about the values under it. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sensitivity {
    #[default]
    Plain,
    /// The name often means something else, as `token` does, so only a value that could be a credential is masked.
    Doubtful,
    Secret,
}

pub fn sensitivity(patterns: &MaskPatterns, name: ColumnName) -> Sensitivity {
    let ColumnName { schema, table, column, is_text_like } = name;
    let matches = |pattern: &ColumnPattern| pattern.matches(schema, table, column);
    if patterns.unmask.iter().any(matches) {
        Sensitivity::Plain
    } else if patterns.mask.iter().any(matches) {
        Sensitivity::Secret
    } else if is_text_like {
        names::of_column(table, column)
    } else {
        Sensitivity::Plain
    }
}

pub fn is_masked(patterns: &MaskPatterns, name: ColumnName) -> bool {
    sensitivity(patterns, name) != Sensitivity::Plain
}

/// For text that names a column, and does not say of which table.
pub fn sensitivity_in_any_table(patterns: &MaskPatterns, column: &str) -> Sensitivity {
    if patterns.unmask.iter().any(|pattern| pattern.matches("", "", column)) {
        Sensitivity::Plain
    } else if patterns.mask.iter().any(|pattern| pattern.names_column(column)) {
        Sensitivity::Secret
    } else {
        names::of_name(column.as_bytes())
    }
}
