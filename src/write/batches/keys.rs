//! Cuts a table into ranges of its key, and confines a statement to one of them.
//!
//! A range holds so many rows of the table, whether or not they match the statement. Finding the next one is then a
//! short walk along the key's index, whatever the statement's condition would have made the planner do.

use crate::analysis::plan::parse_json;
use crate::catalog::preview::{KeyColumn, PreviewRequest, WriteTable};
use crate::config::Limits;
use crate::db::{Batch, EXACT_FLOAT_DIGITS, Prepared, Transaction};
use crate::error::{Error, Result};
use crate::sql::command::{RowChange, Verb};
use crate::sql::guard::{self, Access};
use crate::sql::names::{quote_name, quote_text};
use crate::write::request::Step;
use serde_json::Value;
use std::collections::HashMap;

/// Each column's value, as PostgreSQL prints it.
pub type Key = Vec<String>;

pub struct KeyedTable<'a> {
    step: &'a Step,
    change: &'a RowChange,
    pub table: WriteTable,
}

impl<'a> KeyedTable<'a> {
    /// Refuses a statement that cannot be run in batches.
    pub fn of(transaction: &mut Transaction, step: &'a Step) -> Result<Self> {
        let command = step.command();
        let is_plain = matches!(command.verb, Verb::Update | Verb::Delete) && !step.has_nested_changes();
        let Some(change) = command.change.as_ref().filter(|_| is_plain) else {
            return Err(Error::arguments("batch_size is for one UPDATE or DELETE. Leave it out."));
        };
        if change.has_returning || step.expect_rows.is_some() {
            return Err(Error::arguments(
                "batch_size cannot go with RETURNING or expect_rows, since each batch commits by itself. Leave one out.",
            ));
        }
        // Errors in the text get their positions here, before anything is added to it.
        let prepared = transaction.prepare(&step.statement, &step.params)?;
        if reads_its_own_table(transaction, &prepared)? {
            return Err(Error::refused(
                "This reads the table that it changes, so each batch would find other rows than one statement does. \
                 Leave out a LIMIT subquery, since batch_size does its job; or store the keys and values in another \
                 table first, and join to that.",
            ));
        }
        let preview =
            PreviewRequest { targets: vec![change.table.sql()], ..PreviewRequest::default() }.send(transaction)?;
        let Some(table) = preview.target().filter(|table| !table.key().is_empty()).cloned() else {
            return Err(Error::refused(format!(
                "batch_size walks a primary key or a unique key without NULLs, and {} has none. Name a table that \
                 has one, or leave batch_size out.",
                change.table.sql()
            )));
        };
        let is_generated = |name: &str| table.columns.iter().any(|column| column.generated && column.name == name);
        let may_change = |name: &String| change.assigned.contains(name) || is_generated(name);
        if let Some(column) = table.key().iter().find(|column| command.verb == Verb::Update && may_change(&column.name))
        {
            return Err(Error::refused(format!(
                "This can change {}, which is in the key that batch_size walks, so a row could be changed twice. \
                 Leave batch_size out.",
                column.name
            )));
        }
        Ok(Self { step, change, table })
    }

    /// The highest key now. Stopping there keeps new rows from drawing the work out for ever.
    pub fn last_key(&self, transaction: &mut Transaction) -> Result<Option<Key>> {
        self.find(transaction, "true", "DESC", 0, "true")
    }

    /// The key that ends the range of `size` rows after `after`. None if no more than that are left before `last`.
    pub fn range_end(
        &self,
        transaction: &mut Transaction,
        after: Option<&Key>,
        last: &Key,
        size: u64,
    ) -> Result<Option<Key>> {
        let start = after.map_or("true".to_owned(), |after| self.compare(0, ">", after));
        self.find(transaction, &start, "ASC", size - 1, &self.compare(0, "<", last))
    }

    /// The statement, for the rows whose keys come after `after` and no later than `end`.
    pub fn confined(&self, after: Option<&Key>, end: &Key, limits: &Limits) -> Result<Step> {
        // An index scan is ended, and partitions are pruned, only by conditions on single columns.
        let shared = after.map_or(0, |after| after.iter().zip(end).take_while(|(low, high)| low == high).count());
        let shared = shared.min(end.len() - 1);
        let mut range: Vec<String> = (0..shared).map(|at| self.compare_column(at, "=", end)).collect();
        range.push(self.compare(shared, "<=", end));
        range.extend(after.map(|after| self.compare(shared, ">", after)));
        if shared + 1 < end.len() {
            range.push(self.compare_column(shared, "<=", end));
            range.extend(after.map(|after| self.compare_column(shared, ">=", after)));
        }
        let (text, range) = (self.step.statement.text(), range.join(" AND "));
        let sql = match self.change.condition.clone() {
            Some(condition) => format!("{}({}\n) AND {range}", &text[..condition.start], &text[condition]),
            None => format!("{text}\nWHERE {range}"),
        };
        let params = self.step.params.clone();
        let statement = guard::check(&sql, params.len(), Access::Write, limits)?;
        Ok(Step { sql, statement, params, expect_rows: None, expect_error: None })
    }

    /// The key of the row at `offset` among those that meet `start`, if it passes `test`.
    fn find(
        &self,
        transaction: &mut Transaction,
        start: &str,
        direction: &str,
        offset: u64,
        test: &str,
    ) -> Result<Option<Key>> {
        let (alias, only) = (&self.change.alias, if self.change.only { "ONLY " } else { "" });
        let list = |before: &str, after: &str| {
            let item = |column: &KeyColumn| format!("{before}{alias}.{}{after}", quote_name(&column.name));
            self.table.key().iter().map(item).collect::<Vec<_>>().join(", ")
        };
        let sql = format!(
            "SET LOCAL extra_float_digits = {EXACT_FLOAT_DIGITS}; \
             SELECT {} FROM (SELECT {} FROM {only}{} {alias} WHERE {start} ORDER BY {} OFFSET {offset} LIMIT 1) {alias} \
             WHERE {test}",
            list("pg_catalog.concat(", ") AS key"),
            list("", ""),
            self.table.name,
            list("", &format!(" {direction}")),
        );
        Ok(Some(transaction.send(Batch::of(sql))?.texts("key")).filter(|key| !key.is_empty()))
    }

    /// Compares the key's columns, starting at `from`, in the order of its index.
    fn compare(&self, from: usize, operator: &str, key: &Key) -> String {
        let columns = &self.table.key()[from..];
        let schema = &columns[0].schema;
        if columns.iter().any(|column| column.schema != *schema) {
            // A comparison of rows takes its operators from one schema.
            return format!(
                "({} AND ({} OR {}))",
                self.compare_column(from, &format!("{}=", &operator[..1]), key),
                self.compare_column(from, &operator[..1], key),
                self.compare(from + 1, operator, key)
            );
        }
        let names: Vec<String> = columns.iter().map(|column| self.column(column)).collect();
        let values: Vec<String> = key[from..].iter().map(|value| quote_text(value)).collect();
        format!("({}) OPERATOR({schema}.{operator}) ({})", names.join(", "), values.join(", "))
    }

    fn compare_column(&self, at: usize, operator: &str, key: &Key) -> String {
        let column = &self.table.key()[at];
        format!("{} OPERATOR({}.{operator}) {}", self.column(column), column.schema, quote_text(&key[at]))
    }

    fn column(&self, column: &KeyColumn) -> String {
        self.table.column(&column.name).map(|column| column.comparable(&self.change.alias)).unwrap_or_default()
    }
}

/// Whether the plan scans a table that it changes more than once, as for a subquery, a self-join or a view.
fn reads_its_own_table(transaction: &mut Transaction, prepared: &Prepared) -> Result<bool> {
    let explain = format!("EXPLAIN (VERBOSE, FORMAT JSON) {}", prepared.statement.text());
    let plan = parse_json(&transaction.read_derived(prepared, &explain)?.concat().concat()).unwrap_or_default();
    fn table_of(node: &Value) -> Option<(&str, &str)> {
        node["Schema"].as_str().zip(node["Relation Name"].as_str())
    }
    fn listed<'a>(node: &'a Value, name: &str) -> &'a [Value] {
        node[name].as_array().map_or(&[], Vec::as_slice)
    }
    let top = &plan[0]["Plan"];
    let (mut scans, mut pending) = (HashMap::new(), Vec::from_iter(listed(top, "Plans")));
    while let Some(node) = pending.pop() {
        *scans.entry(table_of(node)).or_insert(0) += 1;
        pending.extend(listed(node, "Plans"));
    }
    let mut changed = listed(top, "Target Tables").iter().chain([top]).filter_map(table_of);
    Ok(changed.any(|table| scans.get(&Some(table)).is_some_and(|count| *count > 1)))
}
