//! The ways in which two versions of PostgreSQL print the same SQL differently.

use super::lexer::{Token, TokenKind, tokenize};
use super::names::{parse_name, quote_name, quote_text};

/// Names that have needed quotes only since some version after 12.
pub const NEW_KEYWORDS: &str = "json json_array json_arrayagg json_exists json_object json_objectagg json_query \
    json_scalar json_serialize json_table json_value merge_action normalize system_user";

/// Bounds the recursion of `as_calls`.
const DEEPEST_REWRITE: u32 = 200;

/// The text as it would be printed if the schema `from` were named `to`. That includes a function's body and search
/// path, and names in constants such as `'s.t'::regclass`. A text that does not lex stays as it is.
pub fn with_schema_renamed(text: &str, from: &str, to: &str) -> String {
    let Ok(tokens) = tokenize(text) else { return text.to_owned() };
    let (mut renamed, mut done, mut is_in_search_path) = (String::new(), 0, false);
    for (at, token) in tokens.iter().enumerate() {
        let is_at = |at: usize, words: &str| tokens.get(at).is_some_and(|it| it.is_any(words));
        is_in_search_path =
            token.is("search_path") || is_in_search_path && (token.is_any("to ,") || token.kind == TokenKind::String);
        let names_schema = is_at(at + 1, ".") && !is_at(at.wrapping_sub(1), ".") || is_at(at.wrapping_sub(1), "schema");
        let replacement = match token.kind {
            _ if token.is_name() && names_schema && parse_name(token.text).is_some_and(|it| it == [from]) => {
                quote_name(to)
            }
            TokenKind::String if is_in_search_path && token.text == quote_text(from) => quote_text(to),
            TokenKind::String if is_at(at + 3, "regclass regtype regproc regprocedure regconfig") => {
                let [from, to] = [from, to].map(|name| format!("'{}.", quote_name(name).replace('\'', "''")));
                token.text.replacen(&from, &to, usize::from(token.text.starts_with(&from)))
            }
            TokenKind::String
                if token.depth == 0 && token.text.starts_with('$') && text.starts_with("CREATE OR REPLACE") =>
            {
                let tag = &token.text[..token.text[1..].find('$').map_or(0, |end| end + 2)];
                let body = &token.text[tag.len()..token.text.len() - tag.len()];
                // The space keeps a body from being taken for a definition, which bounds the recursion.
                format!("{tag}{}{tag}", &with_schema_renamed(&format!(" {body}"), from, to)[1..])
            }
            _ => continue,
        };
        renamed.extend([&text[done..token.start], &replacement]);
        done = token.end();
    }
    renamed + &text[done..]
}

/// `is_between` says whether a major version came after the older server's, and no later than the newer one's. Texts
/// that do not lex differ.
pub fn is_same_across_versions(older: &str, newer: &str, is_between: impl Fn(u32) -> bool) -> bool {
    let (Ok(old), Ok(mut new)) = (tokenize(older), tokenize(newer)) else { return false };
    if is_between(14) && new.iter().all(|token| token.depth < DEEPEST_REWRITE) {
        new = as_calls(&new);
    }
    let (mut at_old, mut at_new) = (0, 0);
    while at_old < old.len() || at_new < new.len() {
        let rest = &new[at_new..];
        if is_between(16) && is_dropped_qualifier(&old, at_old, &new, at_new) {
            (at_old, at_new) = (at_old + 3, at_new + 1);
        } else if old.get(at_old).zip(rest.first()).is_some_and(|(old, new)| is_same_token(old, new)) {
            (at_old, at_new) = (at_old + 1, at_new + 1);
        } else if is_between(14) && is_argument_mode(&new, at_new) {
            at_new += 1;
        } else if matches!(rest, [word, name, ..] if word.is("as") && name.text == "\"?column?\"") {
            // Older versions leave out the name of a column that has none.
            at_new += 2;
        } else {
            return false;
        }
    }
    true
}

/// Rewrites SQL's own syntax for some functions as the calls that versions before 14 print.
fn as_calls<'a>(mut tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut rewritten: Vec<Token> = Vec::new();
    while let [first, rest @ ..] = tokens {
        let Some(close) = rest.iter().position(|token| token.depth <= first.depth).filter(|_| first.is("(")) else {
            rewritten.push(*first);
            tokens = rest;
            continue;
        };
        let inside = &rest[..close];
        let word = |text| Token { text, kind: TokenKind::Word, ..*first };
        let (name, arguments) = call(rewritten.last(), inside).unwrap_or(("", vec![inside]));
        if !matches!(name, "" | "timezone" | "\"overlaps\"") {
            rewritten.pop();
        }
        rewritten.extend((!name.is_empty()).then(|| word(name)));
        rewritten.push(*first);
        let mut arguments: Vec<_> = arguments.into_iter().map(as_calls).collect();
        if let ("date_part", [field]) = (name, &arguments[0][..]) {
            arguments[0] = vec![Token { kind: TokenKind::String, ..*field }, word(":"), word(":"), word("text")];
        }
        rewritten.extend(arguments.join(&word(",")));
        rewritten.push(rest[close]);
        tokens = &rest[close + 1..];
        if let Some(at) = type_of_compared_number(tokens).filter(|_| name == "date_part") {
            rewritten.extend(tokens[..at].iter().copied().chain([word("double"), word("precision")]));
            tokens = &tokens[at + 1..];
        }
    }
    rewritten
}

/// Where `numeric` stands in a leading `< 6::numeric`. A whole number takes the type of the EXTRACT that it is compared
/// with, and compares alike in both. In arithmetic the type changes the result.
fn type_of_compared_number(tokens: &[Token]) -> Option<usize> {
    let at = tokens.iter().take(8).position(|token| token.is("numeric"))?;
    let text: String = tokens[..at].iter().map(|token| token.text).collect();
    let number = text.strip_prefix(['<', '=', '>'])?.strip_suffix("::")?.trim_start_matches(['=', '>']);
    number.trim_matches(['(', ')']).parse::<i32>().ok().map(|_| at)
}

/// The function and arguments that these parentheses stand for, given the token before them.
fn call<'t, 'a>(before: Option<&Token>, inside: &'t [Token<'a>]) -> Option<(&'static str, Vec<&'t [Token<'a>]>)> {
    let split = |tokens: &'t [Token<'a>], word: &str| {
        let at = tokens.iter().position(|token| token.text == word && token.depth == inside[0].depth)?;
        Some((&tokens[..at], &tokens[at + 1..]))
    };
    let split_at_each = |words: &[&str]| {
        let (mut arguments, mut rest) = (Vec::new(), inside);
        for word in words {
            if let Some((argument, after)) = split(rest, word) {
                arguments.push(argument);
                rest = after;
            }
        }
        arguments.push(rest);
        arguments
    };
    match before.map(|token| token.text) {
        Some("TRIM") => {
            let ([end, characters @ ..], text) = split(inside, "FROM")? else { return None };
            let names = [("BOTH", "btrim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")];
            let (_, name) = names.into_iter().find(|(word, _)| end.is(word))?;
            Some((name, if characters.is_empty() { vec![text] } else { vec![text, characters] }))
        }
        Some("SUBSTRING") => Some(("\"substring\"", split_at_each(&["FROM", "FOR", "SIMILAR", "ESCAPE"]))),
        Some("OVERLAY") => Some(("\"overlay\"", split_at_each(&["PLACING", "FROM", "FOR"]))),
        Some("EXTRACT") => Some(("date_part", split_at_each(&["FROM"]))),
        Some("POSITION") => {
            let ([_, part @ .., _], [_, whole @ .., _]) = split(inside, "IN")? else { return None };
            Some(("\"position\"", vec![whole, part]))
        }
        _ => {
            if let Some(([_, first @ .., _], [_, second @ .., _])) = split(inside, "OVERLAPS") {
                return Some(("\"overlaps\"", vec![first, second]));
            }
            let (time, [_, _, zone @ ..]) = split(inside, "AT")? else { return None };
            Some(("timezone", vec![zone, time]))
        }
    }
}

fn is_same_token(old: &Token, new: &Token) -> bool {
    old.text == new.text
        // The field of an EXTRACT has no quotes.
        || new.kind == TokenKind::String && old.kind == new.kind && old.text.trim_matches('\'') == new.text
        || new.kind == TokenKind::QuotedName && new.text.trim_matches('"') == old.text && old.is_any(NEW_KEYWORDS)
}

/// From 14 a procedure's arguments say IN.
fn is_argument_mode(tokens: &[Token], at: usize) -> bool {
    at > 0 && tokens.get(at).is_some_and(|token| token.is("in")) && tokens[at - 1].is_any("( ,")
}

/// From 16 a query of one table prints `name` for `item.name`. A schema before a function, a type, a collation or a
/// table is never passed over: without it, the name would be the system's or a WITH query's.
fn is_dropped_qualifier(old: &[Token], at_old: usize, new: &[Token], at_new: usize) -> bool {
    let ([table, dot, column, after @ ..], [bare, after_bare @ ..]) = (&old[at_old..], &new[at_new..]) else {
        return false;
    };
    let starts_with = |tokens: &[Token], symbols| tokens.first().is_some_and(|token| token.is_any(symbols));
    if !dot.is(".") || !is_same_token(column, bare) || starts_with(after, "( .") || starts_with(after_bare, "( .") {
        return false;
    }
    let is_type_or_collation = at_old == 0 || old[at_old - 1].is_any(": collate .");
    let may_be_table = column.text.starts_with("pg_")
        || old.windows(3).any(|it| it[0].text == column.text && it[1].is("as") && it[2].is_any("( materialized not"));
    let is_read = (0..old.len()).any(|at| old[at].text == table.text && !starts_with(&old[at + 1..], "."));
    !is_type_or_collation && !may_be_table && is_read
}
