//! What a query's text says about the tables that it reads.

use super::lexer::{Token, tokenize};
use super::names::quote_name;
use super::shape::{Tokens, is_label};

/// Each is a function call without parentheses, so in FROM it gives one row and no error.
const VALUE_KEYWORDS: &str = "\
    user current_user session_user system_user current_role current_catalog current_schema \
    current_date current_time current_timestamp localtime localtimestamp";

/// The value keywords that stand where a table would, in lower case.
pub fn keywords_in_place_of_tables(sql: &str) -> Vec<String> {
    let tokens = tokenize(sql).unwrap_or_default();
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
    let tokens = tokenize(sql).unwrap_or_default();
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
