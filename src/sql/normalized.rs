//! Statements as pg_stat_statements prints them, with `$n` in place of each constant, even where SQL allows none.

use super::lexer::{Token, TokenKind, tokenize};
use super::shape::{self, Tokens, ends_with};
use crate::error::Result;

/// The reserved or unreserved words that may stand right before a value, and so are not its type.
const BEFORE_A_VALUE: &str = "all and any array asymmetric between both by case default distinct else escape exists \
    first for from groups having ilike in is leading like limit next not offset on or passing placing range return \
    returning rows select set similar some symmetric then to trailing using value values variadic when where zone";
const TYPES_OF_SEVERAL_WORDS: &[&str] = &[
    "timestamp with time zone",
    "timestamp without time zone",
    "time with time zone",
    "time without time zone",
    "double precision",
    "character varying",
    "bit varying",
];
const INTERVAL_FIELDS: &str = "year month day hour minute second to";

/// Each `$n`: its byte offset, and its number. In a text that does not lex, such as a message with an apostrophe,
/// those inside quotes count too.
pub fn parameters(sql: &str) -> Vec<(usize, usize)> {
    let starts: Vec<usize> = match tokenize(sql) {
        Ok(tokens) => tokens.iter().filter(|it| it.kind == TokenKind::Parameter).map(|token| token.start).collect(),
        Err(_) => sql.match_indices('$').map(|(start, _)| start).collect(),
    };
    let numbered = |start: usize| {
        let digits = sql[start + 1..].split(|it: char| !it.is_ascii_digit()).next().filter(|it| !it.is_empty())?;
        Some((start, digits.parse().unwrap_or(usize::MAX)))
    };
    starts.into_iter().filter_map(numbered).collect()
}

/// Turns `interval $1` into a cast, and gives `extract($1 FROM …)` a field, so that the server can parse them.
pub fn repair(sql: &str) -> Result<String> {
    let tokens = tokenize(sql)?;
    let (mut repaired, mut copied) = (String::new(), 0);
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == TokenKind::Parameter) {
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        let (start, end, replacement) = if ends_with(before, "extract (") {
            (token.start, token.end(), "'epoch'".to_owned())
        } else if let Some(type_name) = type_at_end(before) {
            let field_count = after.iter().take_while(|word| word.is_any(INTERVAL_FIELDS)).count();
            let last = if ends_with(before, "interval") { &tokens[index + field_count] } else { token };
            (type_name[0].start, last.end(), format!("CAST({} AS {})", token.text, shape::text(sql, type_name)))
        } else {
            continue;
        };
        if start >= copied {
            repaired.extend([&sql[copied..start], &replacement]);
            copied = end;
        }
    }
    Ok(repaired + &sql[copied..])
}

fn type_at_end<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    if let Some(words) = TYPES_OF_SEVERAL_WORDS.iter().find(|words| ends_with(tokens, words)) {
        return Some(&tokens[tokens.len() - words.split(' ').count()..]);
    }
    match tokens {
        [.., schema, dot, name] if schema.is_name() && dot.is(".") && name.is_name() => tokens.get(tokens.len() - 3..),
        [_, .., name] if is_type_name(name) => tokens.get(tokens.len() - 1..),
        _ => None,
    }
}

fn is_type_name(token: &Token) -> bool {
    token.is_name() && !token.is_any(BEFORE_A_VALUE)
}
