//! Finds the parts of a statement in its tokens. It never validates: the server is the parser.

use super::lexer::Token;

pub type Tokens<'t, 'a> = &'t [Token<'a>];

pub const QUERY_STARTS: &str = "select with values table (";

/// Whether the tokens start with these space-separated keywords or symbols.
pub fn starts_with(tokens: Tokens, words: &str) -> bool {
    after(tokens, words).is_some()
}

/// Whether the tokens end with these space-separated keywords or symbols.
pub fn ends_with(tokens: Tokens, words: &str) -> bool {
    let start = tokens.len().checked_sub(words.split(' ').count());
    start.is_some_and(|start| starts_with(&tokens[start..], words))
}

/// Whether the first token is one of these space-separated keywords or symbols.
pub fn starts_with_any(tokens: Tokens, words: &str) -> bool {
    tokens.first().is_some_and(|first| first.is_any(words))
}

/// What follows these space-separated keywords or symbols, if the tokens start with them.
pub fn after<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Option<Tokens<'t, 'a>> {
    let mut rest = tokens;
    for word in words.split(' ') {
        if !rest.first()?.is(word) {
            return None;
        }
        rest = &rest[1..];
    }
    Some(rest)
}

/// What follows the first of these phrases that the tokens start with.
pub fn after_any<'t, 'a>(tokens: Tokens<'t, 'a>, phrases: &[&str]) -> Option<Tokens<'t, 'a>> {
    phrases.iter().find_map(|words| after(tokens, words))
}

/// The tokens without these optional words at their start.
pub fn skip<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Tokens<'t, 'a> {
    after(tokens, words).unwrap_or(tokens)
}

/// The tokens from this index on, which may be past their end.
pub fn tail<'t, 'a>(tokens: Tokens<'t, 'a>, from: usize) -> Tokens<'t, 'a> {
    tokens.get(from..).unwrap_or_default()
}

/// Whether the token follows `AS` or a dot, where even a reserved word is only a name.
pub fn is_label(tokens: Tokens, index: usize) -> bool {
    // The word `as` can itself be such a name, as in `1 AS as` or `t.as`. In a run of them, every other one is.
    let keywords = tokens[..index].iter().rev().take_while(|token| token.is("as")).count();
    let after_dot = index > keywords && tokens[index - keywords - 1].is(".");
    (keywords % 2 == 1) != after_dot
}

/// Where any of these keywords or symbols stands outside inner parentheses.
pub fn positions(tokens: Tokens, words: &str) -> impl Iterator<Item = usize> {
    let depth = tokens.first().map_or(0, |first| first.depth);
    (0..tokens.len())
        .filter(move |&index| tokens[index].depth == depth && tokens[index].is_any(words) && !is_label(tokens, index))
}

/// The first of the `positions`.
pub fn find(tokens: Tokens, words: &str) -> Option<usize> {
    positions(tokens, words).next()
}

/// The tokens up to the one that `find` finds, or all of them.
pub fn before<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Tokens<'t, 'a> {
    &tokens[..find(tokens, words).unwrap_or(tokens.len())]
}

/// The tokens after the one that `find` finds.
pub fn following<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Option<Tokens<'t, 'a>> {
    Some(&tokens[find(tokens, words)? + 1..])
}

/// The parts between these keywords or symbols, outside inner parentheses.
pub fn split<'t, 'a>(tokens: Tokens<'t, 'a>, words: &'t str) -> impl Iterator<Item = Tokens<'t, 'a>> {
    let depth = tokens.first().map_or(0, |first| first.depth);
    tokens.split(move |token| token.depth == depth && token.is_any(words))
}

/// The parts between these keywords, outside inner parentheses and CASE expressions.
pub fn split_outside_case<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Vec<Tokens<'t, 'a>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut open_cases = 0usize;
    for index in positions(tokens, &format!("case end {words}")) {
        if tokens[index].is("case") {
            open_cases += 1;
        } else if tokens[index].is("end") {
            open_cases = open_cases.saturating_sub(1);
        } else if open_cases == 0 {
            parts.push(&tokens[start..index]);
            start = index + 1;
        }
    }
    parts.push(&tokens[start..]);
    parts
}

/// For tokens that start with a parenthesis or bracket: what it encloses, and what follows.
pub fn group<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>)> {
    let (open, rest) = tokens.split_first().filter(|(open, _)| open.is_any("( ["))?;
    let close = rest.iter().position(|token| token.depth <= open.depth)?;
    Some((&rest[..close], &rest[close + 1..]))
}

pub fn skip_group<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    group(tokens).map_or(tokens, |(_, rest)| rest)
}

/// A dotted name at the start of the tokens, and what follows it.
pub fn dotted_name<'t, 'a>(tokens: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Tokens<'t, 'a>) {
    let mut end = usize::from(tokens.first().is_some_and(Token::is_name));
    while end > 0 && matches!(tail(tokens, end), [dot, name, ..] if dot.is(".") && name.is_name()) {
        end += 2;
    }
    tokens.split_at(end)
}

pub fn name_parts(name: Tokens) -> Vec<String> {
    name.iter().step_by(2).map(Token::value).collect()
}

/// The stretch of `sql` that these tokens came from.
pub fn text<'a>(sql: &'a str, tokens: Tokens) -> &'a str {
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => &sql[first.start..last.end()],
        _ => "",
    }
}

/// The non-empty statements. A semicolon does not end one inside parentheses, which hold a rule's actions, or inside
/// BEGIN ATOMIC.
pub fn statements<'t, 'a>(tokens: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut in_atomic = false;
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.depth == 0) {
        if token.is(";") && !in_atomic {
            found.push(&tokens[start..index]);
            start = index + 1;
        } else if index > start {
            in_atomic = is_in_atomic_after(in_atomic, &tokens[start..], &tokens[index - 1], token);
        }
    }
    found.push(&tokens[start..]);
    found.retain(|statement| !statement.is_empty());
    found
}

/// Whether a BEGIN ATOMIC body is open after `token`, which is outside parentheses. `opening` starts the statement.
pub fn is_in_atomic_after(was_in_atomic: bool, opening: Tokens, previous: &Token, token: &Token) -> bool {
    if was_in_atomic {
        return !(token.is("end") && previous.is_any("; atomic"));
    }
    token.is("atomic") && previous.is("begin") && creates_routine(opening)
}

pub fn creates_routine(tokens: Tokens) -> bool {
    after(tokens, "create").is_some_and(|rest| starts_with_any(skip(rest, "or replace"), "function procedure"))
}

/// A statement's leading WITH clause.
#[derive(Default)]
pub struct With<'t, 'a> {
    /// The statement inside each member's parentheses.
    pub bodies: Vec<Tokens<'t, 'a>>,
    /// What follows the clause, or the whole statement if there is none.
    pub main: Tokens<'t, 'a>,
}

impl<'t, 'a> With<'t, 'a> {
    pub fn of(tokens: Tokens<'t, 'a>) -> Self {
        let mut with = Self { bodies: Vec::new(), main: tokens };
        let Some(mut rest) = after(tokens, "with") else { return with };
        // The name, RECURSIVE and the column list all stand before AS.
        while let Some(as_at) = find(rest, "as")
            && let Some((body, following)) = group(skip(skip(&rest[as_at + 1..], "not"), "materialized"))
        {
            with.bodies.push(body);
            with.main = following;
            for (clause, last_keyword) in [("search", "set"), ("cycle", "using")] {
                if starts_with(with.main, clause) {
                    with.main = tail(with.main, find(with.main, last_keyword).map_or(0, |at| at + 2));
                }
            }
            let Some(next) = after(with.main, ",") else { break };
            rest = next;
        }
        with
    }
}

/// The statement itself and those in its WITH clause, each without its own WITH. PostgreSQL allows a
/// data-changing statement no deeper than this.
pub fn commands<'t, 'a>(tokens: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    let parentheses = tokens.iter().take_while(|token| token.is("(")).count();
    let with = With::of(&tokens[parentheses..]);
    with.bodies.iter().map(|body| With::of(body).main).chain([with.main]).collect()
}

/// The statement under an EXPLAIN, and whether it is run.
pub fn explained<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, bool)> {
    let rest = after(tokens, "explain")?;
    match group(rest) {
        Some((options, statement)) if !starts_with_any(options, QUERY_STARTS) => {
            Some((statement, split(options, ",").any(turns_analyze_on)))
        }
        _ if rest.first().is_some_and(is_analyze) => Some((skip(&rest[1..], "verbose"), true)),
        _ => Some((skip(rest, "verbose"), false)),
    }
}

fn turns_analyze_on(option: Tokens) -> bool {
    match option {
        [name, value] => is_analyze(name) && !matches!(value.value().as_str(), "false" | "off" | "0"),
        _ => option.first().is_some_and(is_analyze),
    }
}

fn is_analyze(token: &Token) -> bool {
    token.is_name() && matches!(token.value().as_str(), "analyze" | "analyse")
}

/// The table that an INSERT, UPDATE, DELETE or MERGE changes, and what follows its name.
pub fn target<'t, 'a>(command: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>)> {
    let (name, rest) = table(after_any(command, &["insert into", "update", "delete from", "merge into"])?);
    (!name.is_empty()).then_some((name, rest))
}

/// The name in `[ONLY] name [*]` or `ONLY (name)`, and what follows.
pub fn table<'t, 'a>(tokens: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Tokens<'t, 'a>) {
    let tokens = skip(tokens, "only");
    let (name, rest) = group(tokens).unwrap_or_else(|| dotted_name(tokens));
    (name, skip(rest, "*"))
}

/// For what follows SET or RESET, `[LOCAL] name {TO | =} value`: the name, and the first token of the value.
pub fn assignment<'t, 'a>(tokens: Tokens<'t, 'a>) -> (String, Tokens<'t, 'a>) {
    let has_scope =
        starts_with_any(tokens, "local session") && !starts_with_any(&tokens[1..], "authorization characteristics");
    let (name, rest) = dotted_name(&tokens[usize::from(has_scope)..]);
    (name_parts(name).join("."), rest.get(1..2).unwrap_or_default())
}

/// A routine that is being created calls nothing yet, and neither does a statement under plain EXPLAIN.
pub fn runs_its_calls(statement: Tokens) -> bool {
    !creates_routine(statement) && explained(statement).is_none_or(|(_, runs)| runs)
}
