//! Reads an expression as EXPLAIN VERBOSE prints it, down to the parts whose values can end up in its result.

use super::members::starts_with_pick;
use super::texts::name_of;
use crate::sql::lexer::{TokenKind, tokenize};
use crate::sql::shape::{self, Tokens};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    /// The alias is empty in a plan of one relation. `*` is the whole row.
    Column {
        alias: String,
        name: String,
    },
    Call(String),
    /// By its name in the plan, such as `SubPlan 1`, with the position of its column.
    Subplan(String, usize),
    /// `$0`: a subplan's value, before PostgreSQL 17.
    Parameter(String),
    /// A credential that is taken out of JSON by its name.
    Credential,
    Text(String),
    Other(String),
    Unreadable,
}

pub(super) fn parts(expression: &str) -> Vec<Part> {
    let Ok(tokens) = tokenize(expression) else { return vec![Part::Unreadable] };
    let mut parts = Vec::new();
    let mut rest = &tokens[..];
    while !rest.is_empty() {
        let (part, after) = first_part(rest);
        // A name and its subscript start together, while a test that is skipped whole shows no value.
        let is_skipped = matches!(part, None | Some(Part::Other(_))) && rest.len() - after.len() > 1;
        if !is_skipped && (0..rest.len() - after.len()).any(|at| starts_with_pick(&rest[at..])) {
            parts.push(Part::Credential);
        }
        parts.extend(part);
        rest = after;
    }
    parts
}

fn first_part<'t, 'a>(tokens: Tokens<'t, 'a>) -> (Option<Part>, Tokens<'t, 'a>) {
    let other = |text: &str| Some(Part::Other(text.to_owned()));
    let (first, rest) = (&tokens[0], &tokens[1..]);
    if let Some((inside, after)) = shape::group(tokens)
        && is_only_a_test(inside)
    {
        return (other("test"), after);
    }
    match rest {
        // These choose and order rows, as WHERE and ORDER BY do.
        [open, ..] if open.is("(") && first.is_any("count filter over") => (other(first.text), shape::skip_group(rest)),
        [by, ..] if first.is("order") && by.is("by") => {
            let end = rest.iter().position(|token| token.depth < first.depth).unwrap_or(rest.len());
            (None, &rest[end..])
        }
        // The keys of an ordered-set aggregate are its values.
        _ if first.is("within") => (None, shape::after(rest, "group ( order by").unwrap_or(rest)),
        [_, number, after @ ..] if first.text == "hashed" && number.kind == TokenKind::Number => (other("test"), after),
        [number, after @ ..] if matches!(first.text, "SubPlan" | "InitPlan") => {
            let column =
                shape::after(after, ") .").and_then(|column| column.first()?.text.strip_prefix("col")?.parse().ok());
            let position = column.map_or(0, |column: usize| column.saturating_sub(1));
            let after = if column.is_some() { &after[3..] } else { after };
            (Some(Part::Subplan(format!("{} {}", first.text, number.text), position)), after)
        }
        [colon, after @ ..] if first.is(":") && colon.is(":") => (None, shape::skip_group(shape::dotted_name(after).1)),
        [dot, star, after @ ..] if first.is_name() && dot.is(".") && star.is("*") => {
            (Some(Part::Column { alias: name_of(first), name: "*".into() }), after)
        }
        _ if first.is_name() => {
            let (name, after) = shape::dotted_name(tokens);
            let mut names = shape::name_parts(name);
            let last = names.pop().unwrap_or_default();
            let part = match shape::starts_with(after, "(") {
                true => Part::Call(last),
                false => Part::Column { alias: names.pop().unwrap_or_default(), name: last },
            };
            (Some(part), if name.is_empty() { rest } else { after })
        }
        _ if first.is_any("( )") => (None, rest),
        _ if first.kind == TokenKind::Parameter => (Some(Part::Parameter(first.text.to_owned())), rest),
        _ if first.kind == TokenKind::String => (Some(Part::Text(first.text.to_owned())), rest),
        _ => (other(first.text), rest),
    }
}

/// The server puts each test in parentheses of its own. A call's argument has a second pair.
fn is_only_a_test(inside: Tokens) -> bool {
    let ends_with =
        |words: &str, count| inside.len() > count && shape::starts_with(&inside[inside.len() - count..], words);
    ends_with("is null", 2) || ends_with("is not null", 3) || inside.first().is_some_and(|first| first.is("exists"))
}
