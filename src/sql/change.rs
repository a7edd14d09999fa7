//! Takes an INSERT, UPDATE or DELETE apart, so that a dry run can sample the rows that it touches.

use super::guard::Statement;
use super::lexer::tokenize;
use super::names::{quote_list, quote_text};
use super::shape::{self, Tokens, With};
use crate::rows::Column;

pub struct Change<'a> {
    pub verb: Verb,
    /// The table's name, as written.
    pub table: &'a str,
    /// The statement, also returning the table's whole row after any columns of its own.
    pub returning_rows: String,
    /// For an UPDATE: a query for the rows that it will change, each led by its own table's name and its ctid.
    pub affected_rows: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Insert,
    Update,
    Delete,
}

impl<'a> Change<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        let sql = statement.text();
        let tokens = tokenize(sql).ok()?;
        let with = With::of(&tokens);
        let verb = match with.main.first()?.value().as_str() {
            "insert" => Verb::Insert,
            "update" => Verb::Update,
            "delete" => Verb::Delete,
            _ => return None,
        };
        let (name, rest) = shape::target(with.main)?;
        let aliased = match shape::after(rest, "as") {
            Some(aliased) => aliased.first(),
            None => rest.first().filter(|next| verb != Verb::Insert && !next.is_any("set using where returning")),
        };
        let alias = aliased.or(name.last())?.text;
        let separator = if shape::find(with.main, "returning").is_some() { "," } else { " RETURNING" };
        let only_reads = with.bodies.iter().all(|body| shape::target(With::of(body).main).is_none());
        Some(Self {
            verb,
            table: shape::text(sql, name),
            returning_rows: format!("{sql}\n{separator} {alias}.*"),
            affected_rows: (verb == Verb::Update && only_reads).then(|| affected_rows(sql, with.main, alias)).flatten(),
        })
    }

    /// A query for what became of the row that was at `ctid`, if it was updated in place. `table` is as
    /// `affected_rows` printed it, and so is quoted already.
    pub fn new_version(table: &str, ctid: &str, columns: &[Column]) -> String {
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let (name, ctid) = (quote_text(table), quote_text(ctid));
        let latest = format!("(SELECT pg_catalog.currtid2({name}, {ctid}))");
        format!("SELECT {} FROM ONLY {table} WHERE ctid = {latest} AND NOT ctid = {ctid}", quote_list(&names))
    }
}

fn affected_rows(sql: &str, update: Tokens, alias: &str) -> Option<String> {
    let update = &update[..shape::find(update, "returning").unwrap_or(update.len())];
    let (head, condition) = update.split_at(shape::find(update, "where").unwrap_or(update.len()));
    let is_from =
        |&at: &usize| head[at].depth == head[0].depth && head[at].is("from") && !head[at - 1].is_any("distinct .");
    let condition = shape::text(sql, condition);
    let filter = match (1..head.len()).find(is_from) {
        Some(from) => format!("WHERE EXISTS (SELECT 1 {} {condition})", shape::text(sql, &head[from..])),
        None => condition.to_owned(),
    };
    let with = &sql[..update[0].start];
    let table = shape::text(sql, head.get(1..shape::find(head, "set")?)?);
    Some(format!("{with}SELECT {alias}.tableoid::pg_catalog.regclass, {alias}.ctid, {alias}.* FROM {table} {filter}"))
}
