//! Reads a function's body. SQL in strings and comments does not count.

use super::{Equality, MAX_DEPTH};
use crate::sql::lexer::{Token, tokenize};
use crate::sql::shape::{Tokens, dotted_name, name_parts};

/// What may follow a query's FROM and WHERE clauses, in SQL or PL/pgSQL.
const ENDINGS: &str =
    "; group order having window limit offset fetch for union intersect except returning into loop select conflict";
const JOIN_WORDS: &str = "join inner left right full cross natural";
/// Each may take a pass over the whole body.
const MAX_QUERIES: usize = 100;

struct Query<'f, C> {
    table: &'f dyn Fn(&[String]) -> Option<u32>,
    column: &'f dyn Fn(u32, &str) -> Option<C>,
    /// The queries of WITH, which hide tables of the same name.
    hidden: &'f [String],
    /// Each FROM item's alias and, if it is a table, its oid.
    items: Vec<(String, Option<u32>)>,
    found: Vec<Equality<C>>,
}

/// One list for each FROM clause. `table` gives the oid for a dotted name, and `column` looks in that table.
pub fn in_text<C>(
    body: &str,
    table: &dyn Fn(&[String]) -> Option<u32>,
    column: &dyn Fn(u32, &str) -> Option<C>,
) -> Vec<Vec<Equality<C>>> {
    // A join is only ever claimed on evidence, and a body that cannot be read gives none.
    let tokens = match tokenize(body) {
        Ok(tokens) if tokens.iter().all(|token| token.depth <= MAX_DEPTH) => tokens,
        _ => return Vec::new(),
    };
    let hidden = names_in_with(&tokens);
    let mut queries = Vec::new();
    let starts = (1..tokens.len()).filter(|at| tokens[*at].is("from") && !tokens[at - 1].is("distinct"));
    for start in starts.take(MAX_QUERIES) {
        let (depth, rest) = (tokens[start].depth, &tokens[start + 1..]);
        let end = (0..rest.len()).find(|at| rest[*at].depth < depth || is_word(rest, *at, depth, ENDINGS));
        let clauses = split(&rest[..end.unwrap_or(rest.len())], "where");
        let mut query = Query { table, column, hidden: &hidden, items: Vec::new(), found: Vec::new() };
        query.read_from(clauses[0]);
        if let Some(condition) = clauses.get(1) {
            query.read_condition(condition);
        }
        queries.push(query.found);
    }
    queries
}

impl<C> Query<'_, C> {
    fn read_from(&mut self, clause: Tokens) {
        for joined in split(clause, ",") {
            let first = self.items.len();
            for join in split(joined, JOIN_WORDS) {
                let (parts, own) = (split(join, "on using"), self.items.len());
                self.read_item(parts[0]);
                let Some(condition) = parts.get(1) else { continue };
                if join[parts[0].len()].is("on") {
                    self.read_condition(condition);
                    continue;
                }
                for name in condition.iter().filter(|token| token.is_name()).map(Token::value) {
                    let left = (first..own).find_map(|item| self.column_of(item, &name));
                    let right = (own..self.items.len()).find_map(|item| self.column_of(item, &name));
                    self.found.extend(left.zip(right).map(Equality::from));
                }
            }
        }
    }

    fn read_item(&mut self, item: Tokens) {
        if let Some(inner) = inside_parentheses(item).filter(|inner| !is_subquery(inner)) {
            return self.read_from(inner);
        }
        let (name, rest) =
            dotted_name(if item.first().is_some_and(|first| first.is("only")) { &item[1..] } else { item });
        let name = name_parts(name);
        let is_hidden = matches!(&name[..], [bare] if self.hidden.contains(bare));
        let table = if is_hidden { None } else { (self.table)(&name) };
        self.items.push(match (rest, name.last()) {
            ([], Some(bare)) => (bare.clone(), table),
            ([], None) => return,
            ([alias], _) if alias.is_name() => (alias.value(), table),
            ([word, alias], _) if word.is("as") => (alias.value(), table),
            // A subquery, a function, or a table whose columns are renamed.
            _ => (String::new(), None),
        });
    }

    fn read_condition(&mut self, condition: Tokens) {
        if split(condition, "or case").len() > 1 || is_subquery(condition) {
            return;
        }
        for term in split(condition, "and") {
            if let Some(inner) = inside_parentheses(term) {
                self.read_condition(inner);
            } else if let [left, right] = split(term, "=")[..] {
                self.found.extend(self.plain_column(left).zip(self.plain_column(right)).map(Equality::from));
            }
        }
    }

    fn plain_column(&self, tokens: Tokens) -> Option<(usize, C)> {
        let (name, []) = dotted_name(tokens) else { return None };
        match &name_parts(name)[..] {
            [.., alias, column] => self.column_of(self.items.iter().position(|item| item.0 == *alias)?, column),
            [column] => {
                let mut owners = (0..self.items.len()).filter_map(|item| self.column_of(item, column));
                owners.next().filter(|_| owners.next().is_none())
            }
            [] => None,
        }
    }

    fn column_of(&self, item: usize, name: &str) -> Option<(usize, C)> {
        Some((item, (self.column)(self.items[item].1?, name)?))
    }
}

/// Each `name AS (` and `name (columns) AS (`.
fn names_in_with(tokens: Tokens) -> Vec<String> {
    let mut names = Vec::new();
    for at in (1..tokens.len()).filter(|at| tokens[at - 1].is("as") && tokens[*at].is_any("( materialized not")) {
        let name = tokens[..at - 1].iter().rfind(|token| token.depth <= tokens[at].depth && !token.is_any("( )"));
        names.extend(name.filter(|name| name.is_name()).map(Token::value));
    }
    names
}

/// At these words, outside parentheses. There is always a first piece.
fn split<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Vec<Tokens<'t, 'a>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for at in (0..tokens.len()).filter(|at| is_word(tokens, *at, tokens[0].depth, words)) {
        pieces.push(&tokens[start..at]);
        start = at + 1;
    }
    pieces.push(&tokens[start..]);
    pieces
}

/// After a dot, a keyword is a column's name.
fn is_word(tokens: Tokens, at: usize, depth: u32, words: &str) -> bool {
    tokens[at].depth == depth && tokens[at].is_any(words) && (at == 0 || !tokens[at - 1].is("."))
}

fn inside_parentheses<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    let [open, inner @ .., close] = tokens else { return None };
    (open.is("(") && close.is(")") && inner.iter().all(|token| token.depth > open.depth)).then_some(inner)
}

fn is_subquery(tokens: Tokens) -> bool {
    split(tokens, "select values").len() > 1
}
