//! Finds the columns that a condition holds to one value, as `id = 7` does.

use super::name::{distinct, identifier};
use crate::sql::expression;
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, Tokens};

/// How far to look into nested parentheses and casts. Each level reads its tokens again.
const MAX_NESTING: usize = 8;

/// A column without a qualifier is taken to be the target's, since the server rejects one that is ambiguous.
pub(super) fn pinned_columns(condition: Tokens, alias: &str) -> Vec<String> {
    let mut columns = Vec::new();
    add_pinned(condition, alias, 0, &mut columns);
    distinct(columns)
}

fn add_pinned(condition: Tokens, alias: &str, nesting: usize, columns: &mut Vec<String>) {
    // OR offers a way round each term, and BETWEEN has an AND of its own.
    if nesting > MAX_NESTING || shape::split_outside_case(condition, "or between").len() > 1 {
        return;
    }
    for term in shape::split_outside_case(condition, "and") {
        if let Some((inner, [])) = shape::group(term) {
            if !shape::starts_with_any(inner, "select with values table") {
                add_pinned(inner, alias, nesting + 1, columns);
            }
        } else if let Some(equals) = shape::find(term, "=") {
            let (left, right) = (&term[..equals], &term[equals + 1..]);
            if is_constant(right) {
                columns.extend(target_column(left, alias));
            } else if is_constant(left) {
                columns.extend(target_column(right, alias));
            }
        }
    }
}

fn target_column(tokens: Tokens, alias: &str) -> Option<String> {
    match shape::dotted_name(tokens) {
        ([column], []) if column.is_identifier() => Some(identifier(column)),
        ([.., table, _, column], []) if identifier(table) == alias => Some(identifier(column)),
        _ => None,
    }
}

/// Whether this is one literal or parameter, perhaps cast.
fn is_constant(mut tokens: Tokens) -> bool {
    for _ in 0..MAX_NESTING {
        tokens = expression::without_parentheses(tokens);
        match expression::cast(tokens) {
            Some((value, _)) => tokens = value,
            None => break,
        }
    }
    match tokens {
        [only] => {
            matches!(only.kind, TokenKind::String | TokenKind::Number | TokenKind::Parameter)
                || only.is_any("true false")
        }
        [sign, number] if number.kind == TokenKind::Number => sign.is_any("+ -"),
        // As in `date '2024-01-31'`.
        [type_name @ .., text] => text.kind == TokenKind::String && expression::is_type(type_name),
        [] => false,
    }
}
