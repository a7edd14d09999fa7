//! Gathers what a search found and what it left out, and lays that out.

use super::needle::Needle;
use super::table::{Hit, Hits, SearchedTable};
use crate::output::size;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const MOST_FOUND: usize = 100;
/// For each list of tables' names.
const LIST_CHARS: usize = 600;

#[derive(Default)]
pub struct Report {
    /// By the positions of the table and the column.
    hits: BTreeMap<(usize, usize), Hit>,
    searched: BTreeSet<usize>,
    left: BTreeMap<Obstacle, Vec<String>>,
    pub row_security: BTreeSet<String>,
    /// The views and foreign tables that were not read, because they were not named.
    pub unnamed: usize,
}

/// Why a table was not searched, or not all of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    NoTime,
    Locked,
    Failed,
    Foreign,
    ManyPartitions,
    NoPrivilege,
    SomeColumns,
}

impl Obstacle {
    /// The server's message is never shown, since it may quote the value or a secret.
    pub fn of(sqlstate: Option<&str>) -> Self {
        match sqlstate {
            Some("57014") => Self::NoTime,
            Some("55P03") => Self::Locked,
            Some("42501") => Self::NoPrivilege,
            _ => Self::Failed,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::NoTime => "no_time",
            Self::Locked => "locked",
            Self::Failed => "failed",
            Self::Foreign => "foreign",
            Self::ManyPartitions => "many_partitions",
            Self::NoPrivilege => "no_privilege",
            Self::SomeColumns => "no_privilege_on_some_columns",
        }
    }
}

impl Report {
    pub fn leave(&mut self, obstacle: Obstacle, name: &str) {
        self.left.entry(obstacle).or_default().push(name.to_owned());
    }

    pub fn add(&mut self, table: usize, hits: Hits) {
        self.searched.insert(table);
        for (column, hit) in hits {
            let total = self.hits.entry((table, column)).or_default();
            total.count += hit.count;
            total.is_partial |= hit.is_partial;
            total.key = total.key.take().or(hit.key);
        }
    }

    pub fn into_json(self, tables: &[SearchedTable], needle: &Needle, budget: usize) -> Value {
        let mut result = json!({"found": [], "tables_searched": self.searched.len()});
        let masked: usize = tables.iter().map(|it| it.fitting(needle).filter(|at| it.is_masked[*at]).count()).sum();
        if masked > 0 {
            result["masked_columns_not_searched"] = masked.into();
        }
        let mut notes = Vec::new();
        for (obstacle, names) in &self.left {
            let shown = first_names(names);
            if shown.len() < names.len() {
                result["more_not_searched"][obstacle.name()] = (names.len() - shown.len()).into();
            }
            result["not_searched"][obstacle.name()] = shown.into();
        }
        if self.left.keys().any(|obstacle| *obstacle < Obstacle::NoPrivilege && *obstacle != Obstacle::Failed) {
            notes.push("To search what was left, pass its names as tables.".to_owned());
        }
        if self.left.contains_key(&Obstacle::Failed) {
            notes.push("pg_query gives the error of a table that failed.".to_owned());
        }
        if self.unnamed > 0 {
            notes.push(format!("Views and foreign tables ({}) are read only if named in tables.", self.unnamed));
        }
        let secured = Vec::from_iter(self.row_security);
        if !secured.is_empty() {
            let shown = first_names(&secured);
            result["row_security"] = shown.into();
            if shown.len() < secured.len() {
                result["more_row_security"] = (secured.len() - shown.len()).into();
            }
        }
        if !notes.is_empty() {
            result["note"] = notes.join(" ").into();
        }
        let found: Vec<Value> =
            self.hits.into_iter().map(|((table, column), hit)| entry(&tables[table], column, hit)).collect();
        let with_first = |count: usize| {
            let mut result = result.clone();
            result["found"] = found[..count].into();
            if count < found.len() {
                result["more_found"] = (found.len() - count).into();
            }
            result
        };
        let fits = |count| size::chars(&with_first(count)) <= budget;
        with_first(size::largest_fitting(found.len().min(MOST_FOUND), fits).unwrap_or(0))
    }
}

fn entry(table: &SearchedTable, column: usize, hit: Hit) -> Value {
    let mut entry = json!({"table": table.name, "column": table.columns[column].name});
    entry[if hit.is_partial { "count_at_least" } else { "count" }] = hit.count.into();
    if let Some(key) = hit.key {
        entry["key"] = key.into();
    }
    entry
}

fn first_names(names: &[String]) -> &[String] {
    &names[..size::largest_fitting(names.len(), |count| size::chars(&&names[..count]) <= LIST_CHARS).unwrap_or(0)]
}
