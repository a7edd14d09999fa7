//! Which columns are masked.

use super::names::{is_credential, is_credential_of_table};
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

pub fn is_masked(patterns: &MaskPatterns, name: ColumnName) -> bool {
    let ColumnName { schema, table, column, is_text_like } = name;
    if patterns.unmask.iter().any(|pattern| pattern.matches(schema, table, column)) {
        return false;
    }
    (is_text_like && (is_credential(column) || is_credential_of_table(table, column)))
        || patterns.mask.iter().any(|pattern| pattern.matches(schema, table, column))
}

/// Whether a column of this name is masked in some table, for text that does not say which table it means.
/// A pattern for all of a table's columns does not count, since it would match every word.
pub fn may_be_masked(patterns: &MaskPatterns, column: &str) -> bool {
    let is_unmasked = patterns.unmask.iter().any(|pattern| pattern.matches("", "", column));
    let names_it = |pattern: &ColumnPattern| {
        let [schema, table, own] = &pattern.0;
        own != "*" && pattern.matches(schema, table, column)
    };
    !is_unmasked && (is_credential(column) || patterns.mask.iter().any(names_it))
}
