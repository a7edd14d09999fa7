//! One table's part in a search: the query for the rows that may hold the value, and the count of those that do.
//!
//! The server cannot tell which part of a text is masked. So it counts nothing, and each row that it finds is masked
//! here and searched again. A row that matches only in its masked part leaves no trace in the result.

use super::needle::{self, Needle};
use crate::catalog::searchable::SearchableColumn;
use crate::rows::cut;
use crate::secrets::recognition::rows::RowPairs;
use crate::secrets::{MASK, Outlet};
use crate::sql::names::quote_name;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// Enough of a cell to tell whether it names a credential.
const LABEL_CHARS: usize = 256;
const KEY_CHARS: usize = 100;
const LARGEST_EXACT_NUMBER: u64 = (1 << 53) - 1;

pub struct SearchedTable {
    /// As the result shows it.
    pub name: String,
    pub columns: Vec<SearchableColumn>,
    /// One for each column.
    pub is_masked: Vec<bool>,
}

/// A row that the server has found. Each list has an item for each column.
#[derive(Deserialize)]
pub struct CandidateRow {
    /// The cells that may hold the value.
    f1: Vec<Option<String>>,
    /// The key, and the cells that may name their neighbours.
    f2: Vec<Option<String>>,
}

/// By the column's position.
pub type Hits = BTreeMap<usize, Hit>;

#[derive(Default)]
pub struct Hit {
    pub count: u64,
    /// Counting stopped before the last row.
    pub is_partial: bool,
    /// That of the first row.
    pub key: Option<Map<String, Value>>,
}

impl SearchedTable {
    /// The positions of the columns that could hold the value.
    pub fn fitting(&self, needle: &Needle) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|at| needle.condition(&self.columns[*at]).is_some())
    }

    pub fn searched(&self, needle: &Needle) -> Vec<usize> {
        self.fitting(needle).filter(|at| !self.is_masked[*at]).collect()
    }

    /// Selects a `CandidateRow` as `found`. It runs under the caller's search path, on which policies count.
    pub fn query(&self, needle: &Needle, source: &str, searched: &[usize]) -> String {
        let (mut conditions, mut matches, mut context) = (Vec::new(), Vec::new(), Vec::new());
        for (at, column) in self.columns.iter().enumerate() {
            let text = format!("pg_catalog.concat(t.{}) COLLATE pg_catalog.\"C\"", quote_name(&column.name));
            let condition = needle.condition(column).filter(|_| searched.contains(&at));
            matches.push(condition.as_ref().map_or("NULL".into(), |it| format!("CASE WHEN {it} THEN {text} END")));
            conditions.extend(condition);
            context.push(match column.category {
                _ if column.key_width.is_some() => text,
                'S' | 'E' => format!("pg_catalog.left({text}, {LABEL_CHARS})"),
                _ => "NULL".to_owned(),
            });
        }
        let [matches, context] = [matches, context].map(|it| format!("ARRAY[{}]::pg_catalog.text[]", it.join(", ")));
        format!(
            "SELECT pg_catalog.row_to_json(ROW({matches}, {context}))::pg_catalog.text AS found \
             FROM {source} t WHERE {}",
            conditions.join(" OR ")
        )
    }

    pub fn count(&self, needle: &Needle, outlet: Outlet, rows: &[CandidateRow], hits: &mut Hits) {
        let pairs = outlet.pairs_among(self.columns.iter().map(|column| column.name.as_str()));
        for row in rows {
            for (at, text) in row.f1.iter().enumerate().filter_map(|(at, text)| Some((at, text.as_deref()?))) {
                let is_text = needle::is_text(&self.columns[at]);
                let holds_value = match self.masked(outlet, &pairs, row, at, text) {
                    None => !is_text || needle.is_in(text),
                    Some(masked) => is_text && masked.split(MASK).any(|shown| needle.is_in(shown)),
                };
                if holds_value {
                    let first = || Hit { key: self.key(outlet, &pairs, row), ..Hit::default() };
                    hits.entry(at).or_insert_with(first).count += 1;
                }
            }
        }
    }

    /// What a read would show in place of the cell. None if it would show it as it is.
    fn masked(&self, outlet: Outlet, pairs: &RowPairs, row: &CandidateRow, at: usize, text: &str) -> Option<String> {
        if self.is_masked[at] || pairs.is_secret(at, text, |label| row.f2.get(label)?.as_deref()) {
            return Some(MASK.to_owned());
        }
        outlet.cell(&self.columns[at].name, text)
    }

    /// None unless all of it can be shown.
    fn key(&self, outlet: Outlet, pairs: &RowPairs, row: &CandidateRow) -> Option<Map<String, Value>> {
        let (mut key, mut width) = (Map::new(), None);
        for (at, column) in self.columns.iter().enumerate().filter(|(_, column)| column.key_width.is_some()) {
            let text = row.f2.get(at)?.as_deref().filter(|text| !text.is_empty())?;
            if self.masked(outlet, pairs, row, at, text).is_some() {
                return None;
            }
            let is_exact = |it: &i64| column.type_name.starts_with("int") && it.unsigned_abs() <= LARGEST_EXACT_NUMBER;
            let number = text.parse().ok().filter(is_exact);
            key.insert(column.name.clone(), number.map_or_else(|| cut(text, KEY_CHARS).into(), Value::from));
            width = column.key_width;
        }
        (width == Some(key.len())).then_some(key)
    }
}
