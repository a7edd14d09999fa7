//! What a query's text says about the tables that it reads.

use super::guard::Statement;
use super::lexer::{Token, TokenKind, tokenize};
use super::names::quote_name;
use super::shape::{Tokens, is_label};
use crate::error::Result;

/// Each is a function call without parentheses, so in FROM it gives one row and no error.
const VALUE_KEYWORDS: &str = "\
    user current_user session_user system_user current_role current_catalog current_schema \
    current_date current_time current_timestamp localtime localtimestamp";

/// How a query reads some tables that the caller is interested in.
pub struct TableRead {
    /// One for each time that the query names one of them.
    pub tables: Vec<String>,
    /// It names one table once and has no UNION or window function, so each row of the result is one of that table.
    pub is_simple: bool,
    /// Each `column = 'string'` that all its rows must meet.
    equalities: Vec<(String, String)>,
}

impl TableRead {
    /// None if the query names none of the tables.
    pub fn of(sql: &str, wanted: &[&str]) -> Result<Option<Self>> {
        let tokens = tokenize(sql)?;
        let names = tokens.iter().filter(|token| token.is_name()).map(Token::value);
        let tables: Vec<String> = names.filter(|name| wanted.contains(&name.as_str())).collect();
        let has_any = |words| tokens.iter().any(|token| token.is_any(words));
        let is_simple = tables.len() == 1 && !has_any("union over");
        let only_narrows = is_simple && !has_any("or not case filter");
        let filter = tokens.iter().position(|token| token.is("where")).filter(|_| only_narrows);
        let tests = tokens[filter.unwrap_or(tokens.len())..].windows(3);
        let equalities = tests
            .filter(|test| test[0].kind == TokenKind::Word && test[1].is("=") && test[2].kind == TokenKind::String)
            .map(|test| (test[0].value(), test[2].value()))
            .collect();
        Ok((!tables.is_empty()).then_some(Self { tables, is_simple, equalities }))
    }

    /// The string that the query's WHERE holds this column to.
    pub fn fixed_value(&self, column: &str) -> Option<String> {
        self.equalities.iter().find(|(name, _)| name == column).map(|(_, value)| value.clone())
    }
}

/// The value keywords that stand where a table would, in lower case.
pub fn keywords_in_place_of_tables(statement: &Statement) -> Vec<String> {
    let tokens = statement.tokens();
    let mut keywords = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if token.is_any(VALUE_KEYWORDS) && starts_from_item(&tokens, index) && !keywords.contains(&token.value()) {
            keywords.push(token.value());
        }
    }
    keywords
}

/// Whether the text holds this table's name. `schema` is quoted, and may be left out if the table `is_visible`.
pub fn names_table(sql: &str, schema: &str, name: &str, is_visible: bool) -> bool {
    let Ok(tokens) = tokenize(sql) else { return true };
    (0..tokens.len()).any(|index| match &tokens[..=index] {
        [.., last] if !last.is_name() || last.value() != name => false,
        [.., qualifier, dot, _] if dot.is(".") => quote_name(&qualifier.value()) == schema,
        _ => is_visible && starts_from_item(&tokens, index),
    })
}

fn starts_from_item(tokens: Tokens, index: usize) -> bool {
    let Some(previous) = index.checked_sub(1) else { return false };
    if tokens[previous].is_any("( lateral only") {
        return starts_from_item(tokens, previous);
    }
    if !tokens[previous].is_any("from ,") {
        return tokens[previous].is_any("join table");
    }
    if tokens[previous].is("from") && !is_clause(tokens, previous) {
        return false;
    }
    // FROM also stands in `extract(year FROM …)`, where no SELECT comes before it.
    let depth = tokens[index].depth;
    let siblings = (0..index).rev().take_while(|&at| tokens[at].depth >= depth);
    let mut clauses = siblings.filter(|&at| tokens[at].depth == depth && is_clause(tokens, at)).map(|at| &tokens[at]);
    let is = |clause: Option<&Token>, word| clause.is_some_and(|clause| clause.is(word));
    is(clauses.next(), "from") && is(clauses.next(), "select")
}

fn is_clause(tokens: Tokens, index: usize) -> bool {
    let is_comparison = index > 0 && tokens[index].is("from") && tokens[index - 1].is("distinct");
    tokens[index].is_any("select from where having window order values") && !is_comparison && !is_label(tokens, index)
        || tokens[index].is("group") && tokens.get(index + 1).is_some_and(|next| next.is("by"))
}
