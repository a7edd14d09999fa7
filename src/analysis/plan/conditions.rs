//! Reads the conditions of a VERBOSE plan, where every operation has its parentheses and every column its table.

use crate::sql::lexer::{Token, TokenKind, tokenize};
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

/// Immutable, so an index can hold their results.
const INDEXABLE_FUNCTIONS: &str = "lower upper btrim md5 abs";

/// A column of one table, or an expression over its columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// As CREATE INDEX takes it.
    pub sql: String,
    /// None for an expression.
    pub column: Option<String>,
    /// The column and nothing more.
    pub is_plain: bool,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub key: Key,
    pub test: Test,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    Equal,
    OneOf,
    Range,
    /// LIKE with a fixed start.
    Prefix,
    /// What a GIN index answers, such as `@>`.
    Contains,
    /// Equal to a column of another table.
    Join,
}

/// What a condition says about one table.
#[derive(Default)]
pub struct Conditions {
    /// All of these hold.
    pub terms: Vec<Term>,
    /// And of each of these lists, one arm holds.
    pub alternatives: Vec<Vec<Vec<Term>>>,
}

/// Reads conditions for the table that has these aliases.
pub struct Reader<'a> {
    pub aliases: &'a [String],
}

impl Key {
    fn column(name: &Token) -> Self {
        Self { sql: quote_name(&name.value()), column: Some(name.value()), is_plain: true }
    }

    /// With a sort order or an operator class.
    pub fn followed_by(self, words: &str) -> Self {
        Self { sql: format!("{} {words}", self.sql), column: self.column, is_plain: false }
    }
}

impl Reader<'_> {
    pub fn read(&self, condition: &str, into: &mut Conditions) {
        let tokens = tokenize(condition).unwrap_or_default();
        for part in shape::split(unwrap(&tokens), "and").map(unwrap) {
            if shape::find(part, "or").is_none() {
                into.terms.extend(self.term(condition, part));
                continue;
            }
            let arm = |arm: Tokens| {
                shape::split(unwrap(arm), "and").filter_map(|part| self.term(condition, unwrap(part))).collect()
            };
            let arms: Vec<Vec<Term>> = shape::split(part, "or").map(arm).collect();
            into.alternatives.extend(arms.iter().all(|arm| !arm.is_empty()).then_some(arms));
        }
    }

    /// A sort key's column, and the words after it, such as DESC.
    pub fn sort_key(&self, text: &str) -> Option<(Key, String)> {
        let tokens = tokenize(text).ok()?;
        let (key, order) = tokens.split_at(shape::find(&tokens, "desc nulls").unwrap_or(tokens.len()));
        Some((self.key(text, key)?, shape::text(text, order).to_owned()))
    }

    /// The column in `min(column)` or `max(column)`.
    pub fn extreme(&self, text: &str) -> Option<Key> {
        let tokens = tokenize(text).ok()?;
        let call = shape::skip(&tokens, "partial");
        let (argument, rest) =
            shape::group(shape::tail(call, 1)).filter(|_| shape::starts_with_any(call, "min max"))?;
        match argument {
            _ if !rest.is_empty() => None,
            // Outputs are qualified only when the query has several tables.
            [column] if column.is_name() => Some(Key::column(column)),
            _ => self.key(text, argument),
        }
    }

    fn term(&self, sql: &str, tokens: Tokens) -> Option<Term> {
        let depth = tokens.first()?.depth;
        let is_operator =
            |token: &Token| token.depth == depth && token.kind == TokenKind::Symbol && !token.is_any("( ) [ ] . , :");
        let Some(at) = tokens.iter().position(is_operator) else {
            // `flag`, `NOT flag` and `column IS NULL` each fix the column's value.
            let tested = match tokens {
                [tested @ .., is, null] if is.is("is") && null.is("null") => tested,
                _ => shape::skip(tokens, "not"),
            };
            return Some(Term { key: self.key(sql, tested)?, test: Test::Equal });
        };
        let (left, rest) = tokens.split_at(at);
        let (operator, right) = rest.split_at(rest.iter().take_while(|token| is_operator(token)).count());
        let (key, other) =
            self.key(sql, left).map(|key| (key, right)).or_else(|| Some((self.key(sql, right)?, left)))?;
        let others: Vec<String> = references(other).map(|at| other[at].value()).collect();
        let has_fixed_start = || {
            other.first().is_some_and(|text| text.kind == TokenKind::String && !text.value().starts_with(['%', '_']))
        };
        let test = match shape::text(sql, operator) {
            _ if others.iter().any(|alias| self.aliases.contains(alias)) => return None,
            "=" if shape::starts_with(other, "any") => Test::OneOf,
            "=" if others.is_empty() => Test::Equal,
            "=" => Test::Join,
            "<" | "<=" | ">" | ">=" => Test::Range,
            "~~" if has_fixed_start() => Test::Prefix,
            "@>" | "&&" | "@@" | "?" | "?|" | "?&" => Test::Contains,
            _ => return None,
        };
        Some(Term { key, test })
    }

    fn key(&self, sql: &str, tokens: Tokens) -> Option<Key> {
        // varchar columns are compared as text, which their indexes allow for.
        let tokens = match unwrap(tokens) {
            [column @ .., _, colon, text]
                if colon.is(":")
                    && text.is("text")
                    && shape::group(column).is_some_and(|(_, rest)| rest.is_empty()) =>
            {
                unwrap(column)
            }
            whole => whole,
        };
        let columns: Vec<usize> = references(tokens).collect();
        if columns.is_empty() || !columns.iter().all(|&at| self.aliases.contains(&tokens[at].value())) {
            return None;
        }
        if let [_, _, column] = tokens {
            return Some(Key::column(column));
        }
        let is_call = shape::starts_with_any(tokens, INDEXABLE_FUNCTIONS) && shape::skip_group(&tokens[1..]).is_empty();
        let is_json_field = shape::starts_with(shape::tail(tokens, 3), "- >") && columns == [0];
        if !(is_call || is_json_field) || tokens.iter().any(|token| token.kind == TokenKind::Parameter) {
            return None;
        }
        let (mut expression, mut copied) = (String::new(), tokens[0].start);
        for at in columns {
            expression += &sql[copied..tokens[at].start];
            copied = tokens[at + 2].start;
        }
        Some(Key {
            sql: format!("({expression}{})", &sql[copied..tokens[tokens.len() - 1].end()]),
            column: None,
            is_plain: false,
        })
    }
}

/// Where each `alias.column` starts. A qualified type or function is none.
fn references<'t>(tokens: Tokens<'t, '_>) -> impl Iterator<Item = usize> + 't {
    let is_reference = |at: &usize| {
        matches!(shape::tail(tokens, *at), [alias, dot, column, rest @ ..]
            if alias.is_name() && dot.is(".") && column.is_name() && !shape::starts_with(rest, "("))
            && (*at == 0 || !tokens[at - 1].is(":"))
    };
    (0..tokens.len()).filter(is_reference).collect::<Vec<_>>().into_iter()
}

fn unwrap<'t, 'a>(mut tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    while let Some((inner, [])) = shape::group(tokens) {
        tokens = inner;
    }
    tokens
}
