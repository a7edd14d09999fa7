//! Finds the object that a caller names or, failing that, the nearest real names.

use super::call::Call;
use super::reading;
use crate::analysis::words::{MAX_NEAREST, nearest};
use crate::catalog::relations::{LikelyRelations, Namesakes, Relation, Relations};
use crate::catalog::{readable, server, structure};
use crate::db::{Answers, Batch, Session, Transaction};
use crate::error::{Error, Kind, Result};
use crate::rows::cut;
use crate::sql::names::{parse_name, qualified, quote_list, quote_name};
use crate::sql::text;
use std::collections::BTreeMap;

/// How many suggestions may come from the schema that was named, and how many may share a name.
const NEAREST_IN_SCHEMA: usize = 3;
const NEAREST_NAMESAKES: usize = 2;

/// Tables as a caller names them. They are asked for in a batch, and then found among its answers.
pub struct WantedTables<'a> {
    pub schema: Option<&'a str>,
    pub tables: &'a [&'a str],
}

impl WantedTables<'_> {
    pub fn ask(&self, batch: &mut Batch) {
        if self.schema.is_some() {
            server::ask_schemas(batch);
        }
        let names: Vec<String> =
            self.tables.iter().flat_map(|table| readings(None, table)).filter_map(|mut parts| parts.pop()).collect();
        if !names.is_empty() {
            Namesakes::ask(batch, names.iter().map(String::as_str));
        }
    }

    /// Guesses that the names are meant as SQL would read them.
    pub fn ask_likely(&self, batch: &mut Batch, most: usize) {
        let schema = self.schema.and_then(as_one_name);
        let meant: Vec<_> = self.tables.iter().filter_map(|table| readings(schema.as_deref(), table).pop()).collect();
        let schema = match &meant[..] {
            [only] => only.iter().rev().nth(1).cloned(),
            _ => schema,
        };
        let names = meant.iter().filter_map(|parts| parts.last()).map(String::as_str);
        LikelyRelations::ask(batch, &schema.unwrap_or_default(), names, most);
    }

    /// The schema's real name.
    pub fn schema(&self, answers: &Answers) -> Result<Option<String>> {
        let Some(wanted) = self.schema else { return Ok(None) };
        let schemas = server::read_schemas(answers)?;
        let exists = |name: &String| schemas.iter().any(|schema| schema.name == *name);
        [wanted.to_owned()].into_iter().chain(as_one_name(wanted)).find(exists).map(Some).ok_or_else(|| {
            let near = nearest(wanted, schemas.iter().map(|schema| (schema.name.as_str(), schema.name.clone())));
            not_found("schema", wanted, near, "pg_list_schemas lists them.")
        })
    }

    /// A relation for each name, in order.
    pub fn tables(&self, transaction: &mut Transaction, answers: &Answers) -> Result<Vec<Relation>> {
        let schema = self.schema(answers)?;
        let namesakes = Namesakes::read(answers)?;
        let mut relations = Vec::new();
        for table in self.tables {
            let readings = readings(schema.as_deref(), table);
            let found = readings.iter().find_map(|parts| match parts.as_slice() {
                [name] => namesakes.find(None, name),
                [schema, name] => namesakes.find(Some(schema), name),
                [database, schema, name] if database == transaction.database() => namesakes.find(Some(schema), name),
                _ => None,
            });
            let Some(found) = found else {
                let schema = readings.iter().rev().find_map(|parts| parts.iter().rev().nth(1));
                let bare_name = table.rsplit('.').next().unwrap_or(table).trim_matches(['"', ' ']);
                let near = nearest_tables(transaction, schema.map(String::as_str), bare_name)?;
                return Err(not_found("table or view", table, near, "pg_schema with search finds tables."));
            };
            relations.push(found);
        }
        Ok(relations)
    }
}

pub fn table(transaction: &mut Transaction, schema: Option<&str>, table: &str) -> Result<Relation> {
    let (wanted, mut batch) = (WantedTables { schema, tables: &[table] }, Batch::default());
    wanted.ask(&mut batch);
    let answers = transaction.send(batch)?;
    Ok(wanted.tables(transaction, &answers)?.remove(0))
}

/// The text as SQL would read it, if that is a name without a dot.
pub fn as_one_name(text: &str) -> Option<String> {
    parse_name(text).filter(|parts| parts.len() == 1)?.pop()
}

/// The dotted names that the text may mean: the exact name, an exact `schema.name`, then as SQL would read it.
pub fn readings(schema: Option<&str>, table: &str) -> Vec<Vec<String>> {
    let in_schema = |name: &str| schema.into_iter().chain([name]).map(str::to_owned).collect();
    let mut readings: Vec<Vec<String>> = vec![in_schema(table)];
    for (at, _) in table.match_indices('.').take(8) {
        readings.push(vec![table[..at].to_owned(), table[at + 1..].to_owned()]);
    }
    readings.extend(parse_name(table).map(|parts| if let [name] = parts.as_slice() { in_schema(name) } else { parts }));
    readings
}

/// Adds the nearest real names to an error about an unknown table, column, function or schema.
pub fn with_nearest(session: &mut Session, error: Error, sql: &str) -> Error {
    let Some(code @ ("42P01" | "42703" | "42883" | "3F000")) = error.sqlstate() else { return error };
    let Some(wanted) = unknown_name(&error, sql) else { return error };
    let Ok((transaction, _)) = &mut session.read_catalog(&|_| ()) else { return error };
    let found = match code {
        "42P01" => nearest_tables(transaction, text::qualifier_of(sql, &wanted).ok().flatten().as_deref(), &wanted),
        "42703" => nearest_columns(transaction, &wanted, sql),
        "42883" => nearest_functions(transaction, &wanted),
        _ => server::schemas(transaction)
            .map(|all| nearest(&wanted, all.iter().map(|each| (each.name.as_str(), quote_name(&each.name))))),
    };
    match found {
        Ok(names) if !names.is_empty() => error.with("nearest", names),
        _ => error,
    }
}

/// Names the columns that a role may read, where it was refused a table of which it may read only some.
pub fn with_readable_columns(call: &Call, session: &mut Session, error: Error) -> Error {
    if error.sqlstate() != Some("42501") {
        return error;
    }
    let mut names = text::names(call.arguments.sql());
    names.retain(|name| error.message.contains(name.as_str()));
    let relations = reading::context(call)
        .and_then(|context| readable::columns(&mut session.read_as(&context)?, names.iter().map(String::as_str)));
    let mut sentences = Vec::new();
    for table in relations.unwrap_or_default() {
        let readable: Vec<&str> = table.columns.iter().map(String::as_str).collect();
        if table.has_others {
            let name = qualified(&table.schema, &table.name);
            sentences.push(format!("Of {name}, this role may read only: {}.", quote_list(&readable)));
        }
    }
    if sentences.is_empty() { error } else { error.hint(sentences.join(" ")) }
}

/// Finds the name that an error is about. Messages may be translated, so it trusts the error's position first, and then
/// only the message's quotes and parentheses.
fn unknown_name(error: &Error, sql: &str) -> Option<String> {
    if let Some(position) = error.fields.get("position").and_then(|position| position.as_u64()) {
        let (offset, _) = sql.char_indices().nth(position.checked_sub(1)? as usize)?;
        // With a column of a table that is not in FROM, the message is about the table.
        return text::name_at(sql, offset).ok()?.into_iter().rev().find(|part| error.message.contains(part.as_str()));
    }
    let quoted = error.message.split(['"', '«', '»']).nth(1);
    let called = || error.message.split_once('(')?.0.rsplit(' ').next();
    let dotted = || error.message.split(' ').find(|word| word.contains('.'));
    Some(quoted.or_else(called).or_else(dotted)?.rsplit('.').next()?.trim().to_owned())
}

fn nearest_tables(transaction: &mut Transaction, schema: Option<&str>, wanted: &str) -> Result<Vec<String>> {
    let relations = Relations::load(transaction)?;
    let candidates = relations.list.iter().map(|table| Candidate {
        schema: &table.schema,
        name: &table.name,
        visible: table.visible,
        shown: table.sql_name(),
    });
    Ok(nearest_in(schema, wanted, candidates.collect()))
}

pub struct Candidate<'a> {
    pub schema: &'a str,
    pub name: &'a str,
    /// On the search path.
    pub visible: bool,
    pub shown: String,
}

/// Picks the names nearest to `wanted`, with those in `schema` first. Namesakes are limited, so that a name that every
/// tenant has does not fill the list.
pub fn nearest_in(schema: Option<&str>, wanted: &str, candidates: Vec<Candidate>) -> Vec<String> {
    let (own, mut others): (Vec<Candidate>, Vec<_>) = candidates.into_iter().partition(|it| Some(it.schema) == schema);
    others.sort_by_key(|it| !it.visible);
    let mut seen: BTreeMap<&str, usize> = own.iter().map(|it| (it.name, NEAREST_NAMESAKES)).collect();
    others.retain(|it| *seen.entry(it.name).and_modify(|count| *count += 1).or_insert(1) <= NEAREST_NAMESAKES);
    let near = |some: Vec<Candidate>| nearest(wanted, some.into_iter().map(|it| (it.name, it.shown)));
    near(own).into_iter().take(NEAREST_IN_SCHEMA).chain(near(others)).take(MAX_NEAREST).collect()
}

/// Looks in the tables that the statement names and, if none of their columns comes near, in all.
fn nearest_columns(transaction: &mut Transaction, wanted: &str, sql: &str) -> Result<Vec<String>> {
    let relations = Relations::load(transaction)?;
    let mentioned = text::names(sql);
    let (named, others): (Vec<&Relation>, _) =
        relations.list.iter().partition(|relation| mentioned.contains(&relation.name));
    for tables in [named, others] {
        // Each name once, with the first table that has it, keeps this small on a large database.
        let mut owners: BTreeMap<String, u32> = BTreeMap::new();
        let oids: Vec<u32> = tables.iter().map(|table| table.oid).collect();
        structure::each_column(transaction, &oids, &mut |column| {
            owners.entry(column.name).or_insert(column.table);
        })?;
        let shown = |name, oid: &u32| Some(format!("{}.{}", relations.get(*oid)?.sql_name(), quote_name(name)));
        let near = nearest(wanted, owners.iter().filter_map(|(name, oid)| Some((name.as_str(), shown(name, oid)?))));
        if !near.is_empty() {
            return Ok(near);
        }
    }
    Ok(Vec::new())
}

fn nearest_functions(transaction: &mut Transaction, wanted: &str) -> Result<Vec<String>> {
    let (functions, path) = structure::functions_and_search_path(transaction)?;
    let shown = |function: &structure::FunctionSummary| match path.contains(&function.schema) {
        true => format!("{}({})", quote_name(&function.name), function.arguments),
        false => format!("{}({})", qualified(&function.schema, &function.name), function.arguments),
    };
    Ok(nearest(wanted, functions.iter().map(|function| (function.name.as_str(), shown(function)))))
}

pub fn not_found(what: &str, wanted: &str, nearest: Vec<String>, next_step: &str) -> Error {
    Error::new(Kind::NotFound, format!("No {what} is named {}", cut(wanted, 200)))
        .with("nearest", nearest)
        .hint(next_step)
}
