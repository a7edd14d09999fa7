//! Small questions about any SQL text, for the modules that see no tokens.
//!
//! The text may not lex: it may be a function in another language, or a piece of dynamic SQL that ends inside a quote.
//! Each question then gives an error, or says what it does instead. None answers as it would for an empty text.

use super::lexer::{Token, TokenKind, tokenize};
use super::shape::{self, Tokens};
use super::thinning::tokenize_thinly;
use crate::error::Result;
use std::collections::BTreeSet;

pub enum Constant {
    String(String),
    Number(String),
}

/// Every name and keyword, as the server reads it. If the text does not lex, every word that could be one.
pub fn names(sql: &str) -> BTreeSet<String> {
    if let Ok(tokens) = tokenize_thinly(sql) {
        return tokens.iter().filter(|token| token.is_name()).map(Token::value).collect();
    }
    let words = sql.split(|character: char| !character.is_alphanumeric() && character != '_');
    let quoted = sql.split('"').skip(1).map(str::to_owned);
    words.map(str::to_ascii_lowercase).chain(quoted).filter(|name| !name.is_empty()).collect()
}

/// The names in each item of a comma-separated list, both as the server reads them and as they are written.
pub fn names_by_item(list: &str) -> Result<Vec<Vec<String>>> {
    let names = |item: Tokens| item.iter().flat_map(|name| [name.value(), name.text.to_owned()]).collect();
    Ok(shape::split(&tokenize(list)?, ",").map(names).collect())
}

/// Whether this is an EXPLAIN that runs its statement. A text that does not lex counts as one.
pub fn is_explain_analyze(sql: &str) -> bool {
    tokenize_thinly(sql).map_or(true, |tokens| shape::explained(&tokens).is_some_and(|(_, runs)| runs))
}

/// The value of every string.
pub fn strings(sql: &str) -> Result<Vec<String>> {
    Ok(tokenize(sql)?.iter().filter(|token| token.kind == TokenKind::String).map(Token::value).collect())
}

/// The strings and numbers in order. Of a huge list, only the first few thousand are given.
pub fn constants(sql: &str) -> Result<Vec<Constant>> {
    let constant = |token: &Token| match token.kind {
        TokenKind::String => Some(Constant::String(token.value())),
        TokenKind::Number => Some(Constant::Number(token.value())),
        _ => None,
    };
    Ok(tokenize_thinly(sql)?.iter().filter_map(constant).collect())
}

/// Each statement, from its first token to its last.
pub fn statements(sql: &str) -> Result<Vec<&str>> {
    Ok(shape::statements(&tokenize(sql)?).into_iter().map(|statement| shape::text(sql, statement)).collect())
}

/// The parts of the dotted name that starts at this byte. Empty if none does.
pub fn name_at(sql: &str, offset: usize) -> Result<Vec<String>> {
    let tokens = tokenize_thinly(sql)?;
    let start = tokens.iter().position(|token| token.start == offset).unwrap_or(tokens.len());
    Ok(shape::name_parts(shape::dotted_name(&tokens[start..]).0))
}

/// The first qualifier that the text writes before this name, such as a table's schema.
pub fn qualifier_of(sql: &str, name: &str) -> Result<Option<String>> {
    let is_qualified = |it: &Tokens| it[0].is_name() && it[1].is(".") && it[2].is_name() && it[2].value() == name;
    Ok(tokenize_thinly(sql)?.windows(3).find(is_qualified).map(|dotted| dotted[0].value()))
}

/// Puts what `replacement` gives in the place of each `$n`. It is given 0 for `$1`, and None keeps the placeholder.
pub fn replace_parameters(sql: &str, replacement: impl Fn(usize) -> Option<String>) -> Result<String> {
    replace_tokens(sql, |token| replacement(token.parameter_index()?))
}

/// The same for each name in plain double quotes. `replacement` is given what stands between them.
pub fn replace_quoted_names(sql: &str, replacement: impl Fn(&str) -> Option<String>) -> Result<String> {
    replace_tokens(sql, |token| replacement(token.text.strip_prefix('"')?.strip_suffix('"')?))
}

/// With an ellipsis in place of each string.
pub fn without_strings(sql: &str) -> Result<String> {
    replace_tokens(sql, |token| (token.kind == TokenKind::String).then(|| "...".to_owned()))
}

fn replace_tokens(sql: &str, replacement: impl Fn(&Token) -> Option<String>) -> Result<String> {
    let (mut replaced, mut copied) = (String::new(), 0);
    for token in tokenize(sql)? {
        if let Some(text) = replacement(&token) {
            replaced.extend([&sql[copied..token.start], &text]);
            copied = token.end();
        }
    }
    Ok(replaced + &sql[copied..])
}
