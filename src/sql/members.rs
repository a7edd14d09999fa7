//! Finds the expressions that take a member out of JSON or hstore by its name.

use super::lexer::{Token, TokenKind, tokenize};
use super::shape::{self, Tokens};
use crate::error::Result;

const OPERATORS: [&str; 4] = ["- > >", "- >", "# > >", "# >"];
const FUNCTIONS: &str = "json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text \
    jsonb_path_query jsonb_path_query_first jsonb_path_query_array json_value json_query current_setting";

/// Each key or path that the text picks, in its quotes.
pub fn picked_keys(sql: &str) -> Result<Vec<&str>> {
    let tokens = tokenize(sql)?;
    Ok((0..tokens.len()).flat_map(|at| keys_picked_at(&tokens[at..])).collect())
}

/// For tokens that start as `->> 'password'`, `settings['password']` or `jsonb_path_query(settings, '$.password')` do.
pub(super) fn keys_picked_at<'a>(tokens: Tokens<'_, 'a>) -> Vec<&'a str> {
    let candidates = match tokens {
        // A subscript follows a name or a parenthesis.
        [first, open, rest @ ..] if open.is("[") && (first.is_name() || first.is_any(") ]")) && !first.is("array") => {
            first_operand(rest)
        }
        [first, rest @ ..] if first.is_any(FUNCTIONS) => shape::group(rest).unwrap_or_default().0,
        _ => first_operand(shape::after_any(tokens, &OPERATORS).unwrap_or_default()),
    };
    candidates.iter().filter(|token| token.kind == TokenKind::String).map(|token| token.text).collect()
}

/// The first token that is no opening parenthesis, or nothing.
fn first_operand<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    tokens.iter().find(|token: &&Token| !token.is("(")).map_or(&[], std::slice::from_ref)
}
