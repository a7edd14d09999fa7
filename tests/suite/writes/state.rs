//! What the tables hold, as another session sees it, and the true difference between two such moments.

use super::schema::Schema;
use serde_json::Value;
use std::collections::BTreeMap;

/// A table's place in the schema, and the row's `tag`.
pub type RowId = (usize, i64);

#[derive(Clone, PartialEq)]
pub struct State(pub BTreeMap<RowId, Row>);

#[derive(Clone, PartialEq)]
pub struct Row {
    /// Its `id` and `part`.
    pub key: (i32, i32),
    pub n: i32,
    pub text: String,
    /// Changes with every update, even one that changes no value.
    version: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Inserted,
    Updated,
    Deleted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
}

impl State {
    /// Makes every session that reads a state print values exactly, and alike.
    pub const SETTINGS: &str = "SET extra_float_digits = 3; SET DateStyle = ISO; SET IntervalStyle = postgres;";

    pub fn read(session: &mut postgres::Client, schema: &Schema) -> Self {
        let mut selects = Vec::new();
        for (at, table) in schema.tables.iter().enumerate() {
            selects.push(format!("SELECT {at}, tag, id, part, t::text, xmin::text, n FROM {} t", table.name));
        }
        let mut rows = BTreeMap::new();
        for found in session.query_typed(&selects.join(" UNION ALL "), &[]).unwrap() {
            let id = (found.get::<_, i32>(0) as usize, found.get(1));
            let row =
                Row { key: (found.get(2), found.get(3)), n: found.get(6), text: found.get(4), version: found.get(5) };
            assert!(rows.insert(id, row).is_none(), "the row {id:?} is there twice, in:\n{}", schema.sql);
        }
        Self(rows)
    }

    pub fn keys(&self, table: usize) -> Vec<(i32, i32)> {
        self.0.iter().filter(|(id, _)| id.0 == table).map(|(_, row)| row.key).collect()
    }

    pub fn text(&self, id: RowId) -> Option<&str> {
        self.0.get(&id).map(|row| row.text.as_str())
    }

    pub fn changes(&self, later: &Self) -> BTreeMap<RowId, Change> {
        let mut changes = BTreeMap::new();
        for (id, row) in &self.0 {
            match later.0.get(id) {
                None => changes.insert(*id, Change::Deleted),
                Some(later_row) if later_row != row => changes.insert(*id, Change::Updated),
                Some(_) => None,
            };
        }
        for id in later.0.keys().filter(|id| !self.0.contains_key(id)) {
            changes.insert(*id, Change::Inserted);
        }
        changes
    }

    /// Leaves out updates that changed no value.
    pub fn visible_changes(&self, later: &Self) -> BTreeMap<RowId, Change> {
        let mut changes = self.changes(later);
        changes.retain(|id, _| self.text(*id) != later.text(*id));
        changes
    }
}

impl Counts {
    pub fn of(changes: &BTreeMap<RowId, Change>, table: usize) -> Self {
        let mut counts = Self::default();
        for (_, change) in changes.iter().filter(|(id, _)| id.0 == table) {
            match change {
                Change::Inserted => counts.inserted += 1,
                Change::Updated => counts.updated += 1,
                Change::Deleted => counts.deleted += 1,
            }
        }
        counts
    }

    /// Adds up what lists such as `other_tables` say about one table.
    pub fn reported(lists: &[&Value], table: &str) -> Self {
        let mut counts = Self::default();
        for entry in lists.iter().filter_map(|list| list.as_array()).flatten() {
            if entry["table"] == format!("public.{table}") {
                counts.inserted += entry["inserted"].as_i64().unwrap_or(0);
                counts.updated += entry["updated"].as_i64().unwrap_or(0);
                counts.deleted += entry["deleted"].as_i64().unwrap_or(0);
            }
        }
        counts
    }

    pub fn total(self) -> i64 {
        self.inserted + self.updated + self.deleted
    }

    /// For a table whose rows may have been changed twice, and so counted twice. No change may be missing, and the
    /// table must have grown or shrunk by just as much.
    pub fn covers(self, truth: Self) -> bool {
        self.inserted - self.deleted == truth.inserted - truth.deleted
            && self.deleted >= truth.deleted
            && self.updated + self.deleted >= truth.updated + truth.deleted
    }
}
