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
    let of_columns = columns_in(&tokens).into_iter().map(|(_, path)| path);
    Ok((0..tokens.len()).flat_map(|at| keys_picked_at(&tokens[at..])).chain(of_columns).collect())
}

/// The name of each column of a JSON_TABLE, and the path that it picks.
pub fn table_columns(sql: &str) -> Result<Vec<(String, &str)>> {
    Ok(columns_in(&tokenize(sql)?))
}

fn columns_in<'a>(tokens: Tokens<'_, 'a>) -> Vec<(String, &'a str)> {
    let mut columns = Vec::new();
    for at in (0..tokens.len()).filter(|&at| tokens[at].is("columns")) {
        let Some((list, _)) = shape::group(&tokens[at + 1..]) else { continue };
        for column in shape::split(list, ",") {
            let Some(name) = column.first().filter(|name| !name.is("nested")) else { continue };
            // Without a path, a column picks the member of its own name.
            let path = shape::following(column, "path").and_then(|rest| rest.first()).unwrap_or(name);
            columns.push((name.value(), path.text));
        }
    }
    columns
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
