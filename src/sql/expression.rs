//! Recognises calls, casts and types among a statement's tokens.

use super::lexer::TokenKind;
use super::shape::{Tokens, after, before, dotted_name, following, group, positions, skip, split, starts_with_any};

/// The arguments of a call, for tokens that start with its parenthesis. Only the start of a long list is read, so
/// that deeply nested calls take linear time.
pub fn arguments<'t, 'a>(tokens: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    const MAX_TOKENS: usize = 1000;
    let Some((open, inside)) = tokens.split_first() else { return Vec::new() };
    let length = inside.iter().take(MAX_TOKENS).take_while(|token| token.depth > open.depth).count();
    split(&inside[..length], ",").collect()
}

/// For an item of a select list that is one call and perhaps an alias: the function's name, and its argument list.
pub fn lone_call<'t, 'a>(item: Tokens<'t, 'a>) -> Option<(String, Tokens<'t, 'a>)> {
    let (name, rest) = dotted_name(skip(item, "pg_catalog ."));
    let ([name], (arguments, rest)) = (name, group(rest)?) else { return None };
    let is_alias = match rest {
        [] => true,
        [alias] => alias.is_identifier(),
        [keyword, _] => keyword.is("as"),
        _ => false,
    };
    is_alias.then(|| (name.value(), arguments))
}

/// For a SELECT of nothing but `set_config` with constants: the setting, its value, and whether it is local.
pub fn constant_set_config(statement: Tokens) -> Option<(String, String, bool)> {
    let (function, [name, _, value, _, is_local]) = lone_call(after(statement, "select")?)? else { return None };
    let is_constant = function == "set_config" && name.kind == TokenKind::String && value.kind == TokenKind::String;
    is_constant.then(|| (name.value(), value.value(), is_local.is("true")))
}

/// Takes off the parentheses around a whole expression. Each pair costs a pass, so only the outer few go.
pub fn without_parentheses<'t, 'a>(mut tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    for _ in 0..8 {
        let Some((inner, [])) = group(tokens) else { break };
        tokens = inner;
    }
    tokens
}

/// The value and the type in `CAST(value AS type)`, or in an expression that ends in `::type`.
pub fn cast<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>)> {
    if let Some((inside, [])) = after(tokens, "cast").and_then(group) {
        return Some((before(inside, "as"), following(inside, "as")?));
    }
    let (value, rest) = tokens.split_at(positions(tokens, ":").last()?.checked_sub(1)?);
    let type_name = after(rest, ": :")?;
    is_type(type_name).then_some((value, type_name))
}

/// Whether the tokens are one type, such as `app.mood[]` or `timestamp(3) with time zone`.
pub fn is_type(tokens: Tokens) -> bool {
    after_type(tokens).is_some_and(<[_]>::is_empty)
}

/// What follows the type that the tokens start with.
pub fn after_type<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    let (name, mut rest) = dotted_name(tokens);
    name.first()?;
    loop {
        rest = match group(rest) {
            Some((_, after_group)) => after_group,
            None if starts_with_any(rest, "precision varying with without time zone") => &rest[1..],
            None => return Some(rest),
        };
    }
}
