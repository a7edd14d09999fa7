//! Reads from a query's text which of its columns hold a masked column's value. It serves writes, whose values may come
//! from tables and data-changing WITH queries that cannot be planned apart from them.

use super::lexer::{Token, tokenize};
use super::marked_relation::MarkedRelation;
use super::shape::{self, Tokens, With};
use super::text;
use std::collections::BTreeMap;

const LIST_ENDS: &str = "from where group having window order limit offset union intersect except returning";

/// A query that nests deeper is not followed, so that the stack stays small. All of it then counts as secret.
const DEEPEST: u32 = 100;

/// Each function that may return a secret, and the masked column behind it.
pub type SecretFunctions = BTreeMap<String, String>;

pub struct Output {
    /// Empty if the text gives it none.
    pub name: String,
    /// Its place in the row. None after a `*` whose width is unknown.
    pub position: Option<usize>,
    /// The masked column that it comes from, as `table.column`.
    pub secret: String,
}

struct Flow<'a> {
    /// The names that stand for a secret, and for a row that holds one, each with the masked column behind it.
    columns: BTreeMap<String, String>,
    rows: BTreeMap<String, String>,
    functions: SecretFunctions,
    /// By name and by alias.
    tables: BTreeMap<String, &'a MarkedRelation>,
}

/// The columns of the query that hold a secret.
pub fn secret_outputs(query: &str, relations: &[MarkedRelation], functions: &SecretFunctions) -> Vec<Output> {
    let Ok(tokens) = tokenize(query) else {
        let secret = named_secret(query, relations);
        return Vec::from_iter(secret.map(|secret| Output { name: String::new(), position: None, secret }));
    };
    let mut flow = Flow::of(&tokens, relations);
    flow.rows.extend(functions.clone());
    flow.functions.clone_from(functions);
    flow.add_function_columns(&tokens);
    let Some(secret) = flow.rows.values().next().cloned() else { return Vec::new() };
    if tokens.iter().any(|token| token.depth > DEEPEST) {
        return vec![Output { name: String::new(), position: None, secret }];
    }
    // An inner query stands after the one that reads it, and a WITH query before, so names are passed both ways.
    let inner: Vec<usize> = (0..tokens.len()).filter(|&at| tokens[at].is("(")).collect();
    for &open in inner.iter().chain(inner.iter().rev()).chain(&inner) {
        flow.add_inner_query(&tokens, open);
    }
    flow.outputs(&tokens)
}

/// Of these functions, each a name and a body, those that select a secret.
pub fn secret_functions(bodies: &[[String; 2]], relations: &[MarkedRelation]) -> SecretFunctions {
    let mut functions = SecretFunctions::new();
    for [name, body] in bodies {
        let Ok(tokens) = tokenize(body) else {
            functions.extend(named_secret(body, relations).map(|secret| (name.clone(), secret)));
            continue;
        };
        for statement in shape::split(&tokens, ";") {
            let Some(start) = statement.iter().position(|token| token.is_any("select with")) else { continue };
            let length = statement[start..].iter().take_while(|token| token.depth >= statement[start].depth).count();
            let mut outputs =
                secret_outputs(shape::text(body, &statement[start..start + length]), relations, &functions);
            functions.extend(outputs.pop().map(|output| (name.clone(), output.secret)));
        }
    }
    functions
}

/// A masked column of any relation that the text names. A text that does not lex is taken to select it.
fn named_secret(sql: &str, relations: &[MarkedRelation]) -> Option<String> {
    let names = text::names(sql);
    let mut named = relations.iter().filter(|relation| names.contains(&relation.name));
    named.find_map(|relation| Some(format!("{}.{}", relation.name, relation.masked_names().next()?)))
}

impl<'a> Flow<'a> {
    fn of(tokens: Tokens, relations: &'a [MarkedRelation]) -> Self {
        let mut flow = Self {
            columns: BTreeMap::new(),
            rows: BTreeMap::new(),
            functions: BTreeMap::new(),
            tables: BTreeMap::new(),
        };
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_name()) {
            let name = token.value();
            let schema = (at >= 2 && tokens[at - 1].is(".")).then(|| tokens[at - 2].value());
            let parts: Vec<String> = schema.into_iter().chain([name.clone()]).collect();
            let alias = shape::skip(&tokens[at + 1..], "as").first().filter(|alias| alias.is_identifier());
            for relation in relations.iter().filter(|relation| relation.is_named(&parts)) {
                let after_alias = shape::tail(shape::skip(&tokens[at + 1..], "as"), 1);
                let new_names = shape::group(after_alias).filter(|_| alias.is_some()).map_or(&[][..], |list| list.0);
                for (new_name, column) in new_names.iter().filter(|it| it.is_name()).zip(&relation.columns) {
                    if column.is_masked {
                        flow.columns.insert(new_name.value(), format!("{name}.{}", column.name));
                    }
                }
                for own_name in alias.map(Token::value).into_iter().chain([name.clone()]) {
                    for column in relation.masked_names() {
                        flow.columns.insert(column.to_owned(), format!("{name}.{column}"));
                        flow.rows.insert(own_name.clone(), format!("{name}.{column}"));
                    }
                    if relation.has_masked() || !flow.tables.contains_key(&own_name) {
                        flow.tables.insert(own_name, relation);
                    }
                }
            }
        }
        flow
    }

    /// The text does not show what a function in FROM calls its columns, so any name may be one that no table has.
    fn add_function_columns(&mut self, tokens: Tokens) {
        let Some(from) = tokens.iter().position(|token| token.is("from")) else { return };
        let names =
            |tokens: Tokens| tokens.iter().filter(|it| it.is_identifier()).map(Token::value).collect::<Vec<_>>();
        let Some(secret) = names(&tokens[from..]).iter().find_map(|name| self.functions.get(name)).cloned() else {
            return;
        };
        let is_named = |table: &&MarkedRelation, name: &str| table.name == name || table.has_plain(name);
        for name in names(tokens) {
            if !self.tables.values().any(|table| is_named(table, &name)) {
                self.columns.entry(name).or_insert(secret.clone());
            }
        }
    }

    /// Takes note of the names under which the subquery or WITH query at `open` passes secrets on.
    fn add_inner_query(&mut self, tokens: Tokens, open: usize) {
        if !shape::starts_with_any(&tokens[open + 1..], "select with table values update delete") {
            return;
        }
        let Some((body, after)) = shape::group(&tokens[open..]) else { return };
        let before = &tokens[..open];
        let is_with_query = before.last().is_some_and(|word| word.is_any("as materialized"));
        let heading =
            match before.iter().rposition(|it| it.depth == tokens[open].depth && it.is_any("with recursive ,")) {
                Some(start) if is_with_query => &before[start + 1..],
                _ => shape::skip(after, "as"),
            };
        let renamed = shape::group(shape::tail(heading, 1)).map_or(&[][..], |(names, _)| names);
        let renamed: Vec<String> = renamed.iter().filter(|name| name.is_name()).map(Token::value).collect();
        for Output { name, position, secret } in self.outputs(body) {
            let new_names = renamed.iter().enumerate().filter(|(at, _)| position.is_none_or(|own| own == *at));
            for name in new_names.map(|(_, name)| name.clone()).chain([name]) {
                self.columns.entry(name).or_insert(secret.clone());
            }
            if let Some(alias) = heading.first().filter(|alias| alias.is_identifier()) {
                self.rows.insert(alias.value(), secret);
            }
        }
    }

    fn outputs(&self, query: Tokens) -> Vec<Output> {
        let mut outputs = Vec::new();
        for branch in shape::split(With::of(query).main, "union intersect except") {
            let branch = shape::skip(shape::skip(branch, "all"), "distinct");
            let opening = branch.iter().take_while(|token| token.is("(")).count();
            let branch = shape::group(&branch[opening.saturating_sub(1)..]).map_or(branch, |(inner, _)| inner);
            let from = shape::following(branch, "from").map_or(&[][..], |from| shape::before(from, LIST_ENDS));
            if let Some(list) = shape::after(branch, "select") {
                let list = shape::after(list, "distinct on").map_or(shape::skip(list, "distinct"), shape::skip_group);
                self.add_list(shape::before(list, LIST_ENDS), from, &mut outputs);
            } else if let Some(table) = shape::after(branch, "table") {
                self.add_star(table, Some(0), &mut outputs);
            } else if let Some(rows) = shape::after(branch, "values") {
                for (row, _) in shape::split(rows, ",").filter_map(shape::group) {
                    self.add_list(row, &[], &mut outputs);
                }
            } else if let (Some(list), Some((table, _))) =
                (shape::following(branch, "returning"), shape::target(branch))
            {
                self.add_list(list, table, &mut outputs);
            }
        }
        outputs
    }

    fn add_list(&self, list: Tokens, from: Tokens, outputs: &mut Vec<Output>) {
        let mut position = Some(0);
        for item in shape::split(list, ",") {
            position = match item {
                [star] if star.is("*") => self.add_star(from, position, outputs),
                [.., table, dot, star] if dot.is(".") && star.is("*") => self.add_star(&[*table], position, outputs),
                _ => {
                    let name = output_name(item);
                    let value =
                        if item.len() > 2 && item[item.len() - 2].is("as") { &item[..item.len() - 2] } else { item };
                    outputs.extend(self.secret_in(value).map(|secret| Output { name, position, secret }));
                    position.map(|at| at + 1)
                }
            };
        }
    }

    /// Returns the position after the columns of `from`, if their number is known.
    fn add_star(&self, from: Tokens, position: Option<usize>, outputs: &mut Vec<Output>) -> Option<usize> {
        let (name, rest) = shape::table(from);
        let table =
            name.last().filter(|_| shape::skip(rest, "as").len() <= 1).and_then(|it| self.tables.get(&it.value()));
        let Some(table) = table else {
            let outermost = from.iter().filter(|token| token.is_name() && token.depth == from[0].depth);
            let secret = outermost.filter_map(|token| self.rows.get(&token.value())).next();
            outputs.extend(secret.map(|secret| Output { name: String::new(), position: None, secret: secret.clone() }));
            return None;
        };
        for (at, column) in table.columns.iter().enumerate().filter(|(_, column)| column.is_masked) {
            let (name, secret) = (column.name.clone(), format!("{}.{}", table.name, column.name));
            outputs.push(Output { name, position: position.map(|start| start + at), secret });
        }
        position.map(|start| start + table.columns.len())
    }

    /// Counting a secret, testing it for NULL, or filtering a subquery by it does not pass it on.
    fn secret_in(&self, value: Tokens) -> Option<String> {
        let mut at = 0;
        while let Some(token) = value.get(at) {
            let rest = &value[at + 1..];
            at += 1;
            if token.is_any("count exists filter") && shape::starts_with(rest, "(") {
                at = value.len() - shape::skip_group(rest).len();
            } else if shape::starts_with(rest, "(") && token.is_name() && self.functions.contains_key(&token.value()) {
                return self.functions.get(&token.value()).cloned();
            } else if token.is("(") && shape::starts_with_any(rest, "select with table") {
                let (query, after) = shape::group(&value[at - 1..])?;
                if let Some(output) = self.outputs(query).pop() {
                    return Some(output.secret);
                }
                at = value.len() - after.len();
            } else if token.is_name() && !shape::starts_with_any(rest, "( is isnull notnull") {
                let is_qualifier = shape::starts_with(rest, ".") && !shape::starts_with(rest, ". *");
                let owner = (at >= 3 && value[at - 2].is(".")).then(|| value[at - 3].value());
                let is_plain = owner.and_then(|it| self.tables.get(&it)).is_some_and(|it| it.has_plain(&token.value()));
                let secret = self.columns.get(&token.value()).or_else(|| self.rows.get(&token.value()));
                if !is_qualifier && !is_plain && secret.is_some() {
                    return secret.cloned();
                }
            }
        }
        None
    }
}

/// The alias, or the column that is selected, perhaps with a cast.
fn output_name(item: Tokens) -> String {
    let has_alias = item.len() > 2 && item[item.len() - 2].is("as");
    let item = if has_alias { item } else { shape::before(item, ":") };
    item.last().filter(|last| last.is_name()).map(Token::value).unwrap_or_default()
}
