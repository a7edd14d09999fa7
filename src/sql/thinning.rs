//! Keeps the tokens of a huge statement few. A token takes 32 bytes, and such a statement is nearly always one long
//! list of values or rows, whose items tell nothing new after the first.

use super::lexer::{Token, TokenKind, tokenize_with};
use super::shape::{self, Tokens};
use crate::error::Result;

const KEPT_TOKENS: usize = 50_000;
/// The first items of a list are always kept, since some rules look at one by position, such as a third argument.
const KEPT_ITEMS: usize = 8;
const MAX_ITEM_TOKENS: usize = 2_000;

/// Like `tokenize`, but leaves out the items of a long list that differ from an earlier one only in their constants.
pub fn tokenize_thinly(sql: &str) -> Result<Vec<Token<'_>>> {
    // For each depth, where the commas of the list that is open there stand among the tokens.
    let mut lists: Vec<Vec<usize>> = Vec::new();
    tokenize_with(sql, |tokens| {
        // In DDL a string can name a function, so there each one counts.
        if tokens.len() < KEPT_TOKENS
            || !shape::starts_with_any(tokens, "select with values insert update delete merge")
        {
            return;
        }
        let at = tokens.len() - 1;
        lists.resize(tokens[at].depth as usize + 1, Vec::new());
        let Some(commas) = lists.last_mut().filter(|_| tokens[at].is(",")) else { return };
        if commas.len() >= KEPT_ITEMS {
            let start = commas[commas.len() - 1] + 1;
            let mut earlier = commas.windows(2).rev().take(KEPT_ITEMS).map(|pair| &tokens[pair[0] + 1..pair[1]]);
            let item = &tokens[start..at];
            if item.len() <= MAX_ITEM_TOKENS && (item.iter().all(is_inert) || earlier.any(|other| repeats(item, other)))
            {
                return tokens.truncate(start);
            }
        }
        commas.push(at);
    })
}

fn is_constant(token: &Token) -> bool {
    matches!(token.kind, TokenKind::Number | TokenKind::String)
        || (token.kind == TokenKind::Word && token.is_any("null true false default"))
}

fn is_inert(token: &Token) -> bool {
    is_constant(token) || matches!(token.text, "(" | ")" | "[" | "]" | "," | "-" | "+")
}

fn repeats(item: Tokens, other: Tokens) -> bool {
    outline(item).eq(outline(other)) && !item.iter().any(always_counts)
}

/// The texts of the tokens, with each constant and its sign as one empty text.
fn outline<'a>(tokens: Tokens<'_, 'a>) -> impl Iterator<Item = &'a str> {
    let is_sign = |at: usize| tokens[at].text == "-" && tokens.get(at + 1).is_some_and(is_constant);
    (0..tokens.len())
        .filter(move |&at| !is_sign(at))
        .map(|at| if is_constant(&tokens[at]) { "" } else { tokens[at].text })
}

/// A placeholder, the end of a statement, or a function whose constants the guard reads.
fn always_counts(token: &Token) -> bool {
    token.kind == TokenKind::Parameter
        || matches!(token.text, "?" | ";")
        || (token.is_name() && matches!(token.value().as_str(), "set_config" | "setval"))
}
