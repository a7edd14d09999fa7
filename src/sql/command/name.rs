//! The names of objects, as the server reads them.

use super::Span;
use crate::sql::lexer::{Token, tokenize};
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

/// The server cuts a longer identifier to this length.
const MAX_IDENTIFIER_BYTES: usize = 63;
/// The server rejects a name with more parts. The limit keeps a name cheap to copy.
const MAX_PARTS: usize = 4;

/// The parts of a dotted name, without quotes and folded to lower case where they had none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name(pub Vec<String>);

/// A name together with the way that a statement writes it.
#[derive(Clone, Debug)]
pub struct WrittenName {
    pub name: Name,
    pub sql: String,
    /// Where `sql` stands in the statement, or in the DO body that holds it.
    pub span: Span,
    /// ONLY stands before it.
    pub is_only: bool,
}

impl Name {
    /// Quoted where needed.
    pub fn sql(&self) -> String {
        let parts: Vec<String> = self.0.iter().map(|part| quote_name(part)).collect();
        parts.join(".")
    }

    /// The name without its schema.
    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// The dotted name at the start of the tokens.
    pub(super) fn at(tokens: Tokens) -> Option<Self> {
        let (name, _) = shape::dotted_name(tokens);
        let parts: Vec<String> = name.iter().step_by(2).take(MAX_PARTS).map(identifier).collect();
        (!parts.is_empty()).then_some(Self(parts))
    }

    /// The table at the start of the tokens, which may have ONLY before it.
    pub(super) fn of_table(tokens: Tokens) -> Option<Self> {
        Self::at(shape::table(tokens).0)
    }

    /// The name that starts each item of a comma-separated list.
    pub(super) fn list(tokens: Tokens) -> Vec<Self> {
        shape::split(tokens, ",").filter_map(Self::of_table).collect()
    }
}

impl WrittenName {
    /// The name at the start of the tokens, which may have ONLY before it.
    pub(super) fn at(sql: &str, tokens: Tokens) -> Option<Self> {
        let (written, _) = shape::table(tokens);
        let span = written.first()?.start..written.last()?.end();
        let is_only = shape::starts_with(tokens, "only");
        Some(Self { name: Name::at(written)?, sql: sql[span.clone()].to_owned(), span, is_only })
    }

    /// The name that starts each item of a comma-separated list.
    pub(super) fn list(sql: &str, tokens: Tokens) -> Vec<Self> {
        shape::split(tokens, ",").filter_map(|item| Self::at(sql, item)).collect()
    }
}

pub(super) fn identifier(token: &Token) -> String {
    let mut name = token.value();
    let mut length = name.len().min(MAX_IDENTIFIER_BYTES);
    while !name.is_char_boundary(length) {
        length -= 1;
    }
    name.truncate(length);
    name
}

/// The identifier at the start of the tokens.
pub(super) fn first_identifier(tokens: Tokens) -> Option<String> {
    tokens.first().filter(|token| token.is_name()).map(identifier)
}

/// Keeps the first of each name, in order.
pub(super) fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

/// Each word of the text that may be a name, with the number of parentheses around it.
pub fn possible_names(sql: &str) -> Vec<(String, u32)> {
    let tokens = tokenize(sql).unwrap_or_default();
    tokens.iter().filter(|token| token.is_name()).map(|token| (identifier(token), token.depth)).collect()
}
