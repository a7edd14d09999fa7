//! Reads the conditions of a VERBOSE plan, where every operation has its parentheses and every column its table.

use crate::sql::expression::is_type;
use crate::sql::lexer::{Token, TokenKind, tokenize};
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

/// Immutable, so an index can hold their results.
const TEXT_FUNCTIONS: &str = "lower upper btrim md5";
/// In a term that needs no operator of its own, such as IS NULL or a sort.
pub const ANY_OPERATOR: &str = "";
const TEXT_OID: u32 = 25;
const TSVECTOR_OID: u32 = 3614;

/// A column of one table, or an expression over its columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// As CREATE INDEX takes it.
    pub sql: String,
    /// None for an expression.
    pub column: Option<String>,
    /// A bare column, with no expression, sort order or operator class.
    pub is_plain: bool,
    pub value_type: ValueType,
    /// The type that the plan casts it to, without a schema.
    pub cast: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ValueType {
    OfColumn(String),
    BuiltIn(u32),
    Unknown,
}

/// One comparison that an index on `key` could answer.
#[derive(Clone, Debug)]
pub struct Term {
    pub key: Key,
    pub test: Test,
    /// For a call, the function's name.
    pub operator: String,
    /// The key stands to the right of the operator.
    pub is_commuted: bool,
    /// The other side is a column of another table.
    pub joins: bool,
    /// As the plan has it.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    Equal,
    OneOf,
    Range,
    /// LIKE with a fixed start.
    Prefix,
    /// Any other operator, such as `@>`.
    Other,
    /// A function that tests the key, such as `st_dwithin`.
    Call,
    /// An operator whose result the rows are sorted by, such as `<->`.
    Distance,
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
    /// The parts that test the table's columns in a way that gave no term.
    pub unread: Vec<String>,
}

/// Reads conditions for the table that has these aliases.
pub struct ConditionReader<'a> {
    pub aliases: &'a [String],
}

impl Key {
    fn column(name: &Token) -> Self {
        let name = name.value();
        let value_type = ValueType::OfColumn(name.clone());
        Self { sql: quote_name(&name), column: Some(name), is_plain: true, value_type, cast: None }
    }

    /// With a sort order or an operator class.
    pub fn followed_by(self, words: &str) -> Self {
        Self { sql: format!("{} {words}", self.sql), is_plain: false, ..self }
    }
}

impl Term {
    pub fn new(key: Key, test: Test, operator: &str) -> Self {
        Self { key, test, operator: operator.to_owned(), is_commuted: false, joins: false, text: String::new() }
    }
}

impl ConditionReader<'_> {
    /// Adds what an index could answer to `into`, and ignores the rest of the condition.
    pub fn read(&self, condition: &str, into: &mut Conditions) {
        let tokens = tokenize(condition).unwrap_or_default();
        for part in and_parts(&tokens) {
            if shape::find(part, "or").is_none() {
                match self.term(condition, part) {
                    Some(term) => into.terms.push(term),
                    None => self.note_unread(condition, part, into),
                }
                continue;
            }
            let arms: Vec<Vec<Term>> = shape::split(part, "or").map(|arm| self.terms(condition, arm)).collect();
            // If one arm cannot use an index, the whole table is read anyway.
            if arms.iter().all(|arm| !arm.is_empty()) {
                into.alternatives.push(arms);
            } else {
                self.note_unread(condition, part, into);
            }
        }
    }

    /// The term for a sort key such as `t.place <-> '(0,0)'`. An index gives only the nearest first.
    pub fn distance(&self, text: &str) -> Option<Term> {
        let tokens = tokenize(text).ok()?;
        let tokens = without_parentheses(&tokens);
        split_at_operator(tokens)?;
        Some(Term { test: Test::Distance, ..self.term(text, tokens).filter(|term| !term.joins)? })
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

    /// A negation keeps most rows, so no index is missed there.
    fn note_unread(&self, sql: &str, tokens: Tokens, into: &mut Conditions) {
        let is_negation = shape::find(tokens, "not").is_some()
            || split_at_operator(tokens).is_some_and(|(_, operator, _)| is_negated(shape::text(sql, operator)));
        if !is_negation && self.mentions_own_column(tokens) {
            into.unread.push(shape::text(sql, tokens).to_owned());
        }
    }

    fn term(&self, sql: &str, tokens: Tokens) -> Option<Term> {
        let term = match split_at_operator(tokens) {
            Some((left, operator, right)) => self.comparison(sql, left, shape::text(sql, operator), right)?,
            None => self.fixed_value(sql, tokens).or_else(|| self.call(sql, tokens))?,
        };
        Some(Term { text: shape::text(sql, tokens).to_owned(), ..term })
    }

    /// `flag`, `NOT flag` and `column IS NULL` each fix the column's value.
    fn fixed_value(&self, sql: &str, tokens: Tokens) -> Option<Term> {
        let tested = match tokens {
            [tested @ .., is, null] if is.is("is") && null.is("null") => tested,
            _ => shape::skip(tokens, "not"),
        };
        Some(Term::new(self.key(sql, tested)?, Test::Equal, ANY_OPERATOR))
    }

    /// A function whose first or second argument is a key.
    fn call(&self, sql: &str, tokens: Tokens) -> Option<Term> {
        let (name, rest) = shape::dotted_name(tokens);
        let Some((inside, [])) = shape::group(rest) else { return None };
        let arguments: Vec<Tokens> = shape::split(inside, ",").collect();
        let [left, right, ..] = arguments[..] else { return None };
        let term = self.comparison(sql, left, &name.last()?.value(), right)?;
        Some(Term { test: Test::Call, is_commuted: false, ..term })
    }

    fn comparison(&self, sql: &str, left: Tokens, operator: &str, right: Tokens) -> Option<Term> {
        let (key, other_side, is_commuted) = match self.key(sql, left) {
            Some(key) => (key, right, false),
            None => (self.key(sql, right)?, left, true),
        };
        // An index cannot look up a value that depends on the same row, nor one that must hold for a whole list.
        if self.mentions_own_column(other_side) || is_negated(operator) || shape::starts_with(other_side, "all") {
            return None;
        }
        let joins = !column_positions(other_side).is_empty();
        let test = match operator {
            "=" if shape::starts_with(other_side, "any") => Test::OneOf,
            "=" if joins => Test::Join,
            "=" => Test::Equal,
            "<" | "<=" | ">" | ">=" => Test::Range,
            "~~" if !is_commuted && has_fixed_start(other_side) => Test::Prefix,
            _ => Test::Other,
        };
        Some(Term { is_commuted, joins, ..Term::new(key, test, operator) })
    }

    /// None unless the tokens are a column of this table, or an expression over its columns that can be indexed.
    fn key(&self, sql: &str, tokens: Tokens) -> Option<Key> {
        let (tokens, cast) = without_cast(sql, without_parentheses(tokens));
        let columns = column_positions(tokens);
        if columns.is_empty() || !columns.iter().all(|&position| self.is_own_alias(&tokens[position])) {
            return None;
        }
        if let [_alias, _dot, column] = tokens {
            return Some(Key { cast, ..Key::column(column) });
        }
        if cast.is_some() || tokens.iter().any(|token| token.kind == TokenKind::Parameter) {
            return None;
        }
        let value_type = expression_type(tokens, &columns)?;
        let sql = format!("({})", without_aliases(sql, tokens, &columns));
        Some(Key { sql, column: None, is_plain: false, value_type, cast })
    }

    fn mentions_own_column(&self, tokens: Tokens) -> bool {
        column_positions(tokens).iter().any(|&position| self.is_own_alias(&tokens[position]))
    }

    fn is_own_alias(&self, token: &Token) -> bool {
        self.aliases.contains(&token.value())
    }
}

/// None unless an index can hold the expression.
fn expression_type(tokens: Tokens, columns: &[usize]) -> Option<ValueType> {
    if columns == [0] && shape::starts_with(shape::tail(tokens, 3), "- >") {
        let is_text = shape::starts_with(shape::tail(tokens, 5), ">");
        return Some(if is_text { ValueType::BuiltIn(TEXT_OID) } else { ValueType::OfColumn(tokens[2].value()) });
    }
    let Some((arguments, [])) = shape::group(shape::tail(tokens, 1)) else { return None };
    if tokens[0].is_any(TEXT_FUNCTIONS) {
        return Some(ValueType::BuiltIn(TEXT_OID));
    }
    // It is immutable only when it names its configuration.
    if tokens[0].is("to_tsvector") && shape::starts_with(shape::tail(arguments, 1), ": : regconfig ,") {
        return Some(ValueType::BuiltIn(TSVECTOR_OID));
    }
    tokens[0].is("abs").then_some(ValueType::Unknown)
}

fn is_negated(operator: &str) -> bool {
    operator == "<>" || operator.starts_with("!~")
}

/// The operands of AND, each without its parentheses.
fn and_parts<'t, 'a>(tokens: Tokens<'t, 'a>) -> impl Iterator<Item = Tokens<'t, 'a>> {
    shape::split(without_parentheses(tokens), "and").map(without_parentheses)
}

/// What stands before the first operator outside parentheses, that operator, and what stands after it.
fn split_at_operator<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>, Tokens<'t, 'a>)> {
    let depth = tokens.first()?.depth;
    // One whose schema is off the search path is written `OPERATOR(schema.&&)`.
    if let Some(start) = shape::find(tokens, "operator")
        && let Some((name, right)) = shape::group(&tokens[start + 1..])
    {
        return Some((&tokens[..start], shape::tail(name, 2), right));
    }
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

/// A plan shows a varchar column as `(column)::text`, and a plain index on the column may still serve it.
fn without_cast<'t, 'a>(sql: &str, tokens: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Option<String>) {
    if let Some((operand, rest)) = shape::group(tokens)
        && let Some(type_name) = shape::after(rest, ": :").filter(|name| is_type(name))
    {
        let unqualified = shape::following(type_name, ".").unwrap_or(type_name);
        return (without_parentheses(operand), Some(shape::text(sql, unqualified).to_owned()));
    }
    (tokens, None)
}

fn without_parentheses<'t, 'a>(mut tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    while let Some((inner, [])) = shape::group(tokens) {
        tokens = inner;
    }
    tokens
}
