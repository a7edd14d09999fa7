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
    /// A bare column, with no expression, sort order or operator class.
    pub is_plain: bool,
}

/// One comparison that an index on `key` could answer.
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
    /// One entry for each OR, with the terms of each of its arms.
    pub alternatives: Vec<Vec<Vec<Term>>>,
}

/// Reads conditions for the table that has these aliases.
pub struct ConditionReader<'a> {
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

impl ConditionReader<'_> {
    /// Adds what an index could answer to `into`, and ignores the rest of the condition.
    pub fn read(&self, condition: &str, into: &mut Conditions) {
        let tokens = tokenize(condition).unwrap_or_default();
        for part in and_parts(&tokens) {
            if shape::find(part, "or").is_none() {
                into.terms.extend(self.term(condition, part));
                continue;
            }
            let arms: Vec<Vec<Term>> = shape::split(part, "or").map(|arm| self.terms(condition, arm)).collect();
            // If one arm cannot use an index, the whole table is read anyway.
            if arms.iter().all(|arm| !arm.is_empty()) {
                into.alternatives.push(arms);
            }
        }
    }

    /// A sort key's column, and the words after it, such as DESC.
    pub fn sort_key(&self, text: &str) -> Option<(Key, String)> {
        let tokens = tokenize(text).ok()?;
        let (key, order) = tokens.split_at(shape::find(&tokens, "desc nulls").unwrap_or(tokens.len()));
        Some((self.key(text, key)?, shape::text(text, order).to_owned()))
    }

    /// The column in `min(column)` or `max(column)`.
    pub fn min_or_max_key(&self, text: &str) -> Option<Key> {
        let tokens = tokenize(text).ok()?;
        let call = shape::skip(&tokens, "partial");
        if !shape::starts_with_any(call, "min max") {
            return None;
        }
        let Some((argument, [])) = shape::group(shape::tail(call, 1)) else { return None };
        match argument {
            // Outputs are qualified only when the query has several tables.
            [column] if column.is_name() => Some(Key::column(column)),
            _ => self.key(text, argument),
        }
    }

    fn terms(&self, sql: &str, tokens: Tokens) -> Vec<Term> {
        and_parts(tokens).filter_map(|part| self.term(sql, part)).collect()
    }

    fn term(&self, sql: &str, tokens: Tokens) -> Option<Term> {
        let Some((left, operator, right)) = split_at_operator(tokens) else {
            // `flag`, `NOT flag` and `column IS NULL` each fix the column's value.
            let tested = match tokens {
                [tested @ .., is, null] if is.is("is") && null.is("null") => tested,
                _ => shape::skip(tokens, "not"),
            };
            return Some(Term { key: self.key(sql, tested)?, test: Test::Equal });
        };
        let (key, other_side) = match self.key(sql, left) {
            Some(key) => (key, right),
            None => (self.key(sql, right)?, left),
        };
        // An index cannot look up a value that depends on the same row.
        let other_columns = column_positions(other_side);
        if other_columns.iter().any(|&position| self.is_own_alias(&other_side[position])) {
            return None;
        }
        let test = match shape::text(sql, operator) {
            "=" if shape::starts_with(other_side, "any") => Test::OneOf,
            "=" if other_columns.is_empty() => Test::Equal,
            "=" => Test::Join,
            "<" | "<=" | ">" | ">=" => Test::Range,
            "~~" if has_fixed_start(other_side) => Test::Prefix,
            "@>" | "&&" | "@@" | "?" | "?|" | "?&" => Test::Contains,
            _ => return None,
        };
        Some(Term { key, test })
    }

    /// None unless the tokens are a column of this table, or an expression over its columns that can be indexed.
    fn key(&self, sql: &str, tokens: Tokens) -> Option<Key> {
        let tokens = without_text_cast(without_parentheses(tokens));
        let columns = column_positions(tokens);
        if columns.is_empty() || !columns.iter().all(|&position| self.is_own_alias(&tokens[position])) {
            return None;
        }
        if let [_alias, _dot, column] = tokens {
            return Some(Key::column(column));
        }
        let is_call = shape::starts_with_any(tokens, INDEXABLE_FUNCTIONS) && shape::skip_group(&tokens[1..]).is_empty();
        let is_json_field = shape::starts_with(shape::tail(tokens, 3), "- >") && columns == [0];
        let has_parameter = tokens.iter().any(|token| token.kind == TokenKind::Parameter);
        if !(is_call || is_json_field) || has_parameter {
            return None;
        }
        Some(Key { sql: format!("({})", without_aliases(sql, tokens, &columns)), column: None, is_plain: false })
    }

    fn is_own_alias(&self, token: &Token) -> bool {
        self.aliases.contains(&token.value())
    }
}

/// The operands of AND, each without its parentheses.
fn and_parts<'t, 'a>(tokens: Tokens<'t, 'a>) -> impl Iterator<Item = Tokens<'t, 'a>> {
    shape::split(without_parentheses(tokens), "and").map(without_parentheses)
}

/// What stands before the first operator outside parentheses, that operator, and what stands after it.
fn split_at_operator<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>, Tokens<'t, 'a>)> {
    let depth = tokens.first()?.depth;
    let start = tokens.iter().position(|token| token.depth == depth && is_operator_symbol(token))?;
    let (left, rest) = tokens.split_at(start);
    // Each character of an operator such as `>=` is a token of its own.
    let length = rest.iter().take_while(|token| token.depth == depth && is_operator_symbol(token)).count();
    let (operator, right) = rest.split_at(length);
    Some((left, operator, right))
}

fn is_operator_symbol(token: &Token) -> bool {
    token.kind == TokenKind::Symbol && !token.is_any("( ) [ ] . , :")
}

/// Whether a LIKE pattern is a literal that does not start with a wildcard.
fn has_fixed_start(pattern: Tokens) -> bool {
    pattern.first().is_some_and(|text| text.kind == TokenKind::String && !text.value().starts_with(['%', '_']))
}

/// The index of the first token of each `alias.column`.
fn column_positions(tokens: Tokens) -> Vec<usize> {
    let mut positions = Vec::new();
    for position in 0..tokens.len() {
        let [alias, dot, column, rest @ ..] = &tokens[position..] else { break };
        // `schema.function(…)` and `::schema.type` have the same form as a column.
        let is_function = shape::starts_with(rest, "(");
        let is_type = position > 0 && tokens[position - 1].is(":");
        if alias.is_name() && dot.is(".") && column.is_name() && !is_function && !is_type {
            positions.push(position);
        }
    }
    positions
}

/// The text of `tokens` with the `alias.` left out at each of these positions, as CREATE INDEX needs it.
fn without_aliases(sql: &str, tokens: Tokens, column_positions: &[usize]) -> String {
    let mut text = String::new();
    let mut copy_from = tokens[0].start;
    for &position in column_positions {
        text += &sql[copy_from..tokens[position].start];
        copy_from = tokens[position + 2].start;
    }
    text + &sql[copy_from..tokens[tokens.len() - 1].end()]
}

/// A plan shows a varchar column as `(column)::text`, and a plain index on the column still serves it.
fn without_text_cast<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    if let [operand @ .., _first_colon, colon, type_name] = tokens
        && colon.is(":")
        && type_name.is("text")
        && let Some((_, [])) = shape::group(operand)
    {
        return without_parentheses(operand);
    }
    tokens
}

fn without_parentheses<'t, 'a>(mut tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    while let Some((inner, [])) = shape::group(tokens) {
        tokens = inner;
    }
    tokens
}
