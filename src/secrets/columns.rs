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
    } else if patterns.mask.iter().any(matches) || (is_text_like && is_credential_of_table(table, column)) {
        Sensitivity::Secret
    } else if !is_text_like || !is_credential(column) {
        Sensitivity::Plain
    } else if ["token", "account_key"].contains(&column) {
        Sensitivity::Doubtful
    } else {
        Sensitivity::Secret
    }
}

pub fn is_masked(patterns: &MaskPatterns, name: ColumnName) -> bool {
    sensitivity(patterns, name) != Sensitivity::Plain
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
