//! Chooses the rows to look at, so that no large table is read whole.

use super::ReadableColumn;
use super::summary::{Summary, summarize};
use crate::catalog::fragments::with_fragments;
use crate::catalog::relations::Relation;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;
use serde_json::Value;

const MOST_PAGES: u64 = 1000;
const MOST_ROWS: u64 = 10_000;
const MOST_CELLS: u64 = 300_000;
const FIRST_ROWS: u64 = 1000;
/// A random sample of fewer rows than this, as under a narrow policy, may say less than the first rows do.
const ENOUGH_ROWS: u64 = 100;
/// In the planner's units: about a scan of half a million narrow rows.
const MOST_COST: f64 = 10_000.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    AllRows,
    RandomRows,
    FirstRows,
}

pub struct Sample {
    pub method: Method,
    pub rows: u64,
    /// One for each column, in order.
    pub summaries: Vec<Summary>,
}

#[derive(Deserialize)]
struct PageCount {
    pages: Option<u64>,
}

/// `select` reads `columns`, one at least, and ends at the relation's name.
/// None if even the first rows would take a long scan.
pub fn take(
    transaction: &mut Transaction,
    relation: &Relation,
    select: &str,
    columns: &[ReadableColumn],
) -> Result<Option<Sample>> {
    let storage: PageCount =
        super::ask(transaction, &with_fragments(include_str!("pages.sql")), relation)?.row("about")?;
    let mut random = None;
    if let Some(pages) = storage.pages {
        let sample = random_rows(transaction, select, pages, columns)?;
        if sample.method == Method::AllRows || sample.rows >= ENOUGH_ROWS {
            return Ok(Some(sample));
        }
        random = Some(sample);
    }
    Ok(first_rows(transaction, select, columns)?.or(random))
}

fn random_rows(transaction: &mut Transaction, select: &str, pages: u64, columns: &[ReadableColumn]) -> Result<Sample> {
    let limit = MOST_ROWS.min(MOST_CELLS / columns.len() as u64);
    let is_small = pages <= MOST_PAGES;
    let percent = 100.0 * MOST_PAGES as f64 / pages as f64;
    let some_pages = if is_small { String::new() } else { format!("TABLESAMPLE pg_catalog.system ({percent})") };
    let query = format!("{select} {some_pages} ORDER BY pg_catalog.random() LIMIT {limit}");
    let summaries = summarize(transaction, &query, columns)?;
    let rows = summaries[0].rows;
    Ok(Sample { method: if is_small && rows < limit { Method::AllRows } else { Method::RandomRows }, rows, summaries })
}

fn first_rows(transaction: &mut Transaction, select: &str, columns: &[ReadableColumn]) -> Result<Option<Sample>> {
    let query = format!("{select} LIMIT {FIRST_ROWS}");
    let plan = transaction.send(Batch::of(format!("EXPLAIN (FORMAT JSON) {query}")))?.texts("QUERY PLAN").concat();
    let plan: Value = serde_json::from_str(&plan).unwrap_or_default();
    if is_dear(&plan[0]["Plan"]) || has_dear_filter(&plan[0]["Plan"]) {
        return Ok(None);
    }
    let summaries = summarize(transaction, &query, columns)?;
    let rows = summaries[0].rows;
    Ok(Some(Sample { method: if rows < FIRST_ROWS { Method::AllRows } else { Method::FirstRows }, rows, summaries }))
}

fn is_dear(node: &Value) -> bool {
    node["Total Cost"].as_f64().is_none_or(|cost| cost > MOST_COST)
}

/// Whether the plan has a filter or a join that may make a long scan. The planner counts on the limit to end a scan
/// early, but such a step may let no row through.
fn has_dear_filter(node: &Value) -> bool {
    let is_join = node.get("Join Type").is_some_and(|kind| kind != "Left");
    let drops_rows = is_join || node.get("Filter").is_some() || node.get("Join Filter").is_some();
    (drops_rows && is_dear(node)) || node["Plans"].as_array().into_iter().flatten().any(has_dear_filter)
}
