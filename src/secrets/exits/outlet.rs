//! Masks by shape whatever is about to leave: results, errors, rows and plans.

use crate::config::MaskPatterns;
use crate::rows::{Cell, Rows, split_at_cut_marker};
use crate::secrets::recognition::columns::{ColumnName, Sensitivity, sensitivity, sensitivity_in_any_table};
use crate::secrets::recognition::rows::RowPairs;
use crate::secrets::recognition::values::could_be_credential;
use crate::secrets::recognition::{MASK, shapes, sql};
use crate::sql::names::quote_name;
use crate::sql::passwords;
use serde_json::{Map, Value};
use std::borrow::Cow;

/// The members of a result that hold SQL, or quote parts of it.
const SQL_MEMBERS: &[&str] =
    &["query", "definition", "default", "generated", "domain", "using", "with_check", "context", "serves", "create"];
/// Members that are never masked, because the caller has to send them back unchanged.
const OWN_MEMBERS: &[&str] = &["confirm", "undo", "undone", "path"];
/// The column in which EXPLAIN answers.
const PLAN_COLUMN: &str = "QUERY PLAN";
/// Catalogs and functions that give SQL text, or how their names start.
const SQL_SOURCES: &str = "pg_stat_activity pg_stat_get_ pg_stat_statements pg_prepared_statements pg_proc pg_views \
    pg_matviews pg_rules pg_policies pg_indexes pg_get_ information_schema cron.job";

#[derive(Clone, Copy)]
pub struct Outlet<'a> {
    patterns: &'a MaskPatterns,
    is_off: bool,
    /// The cells come from a catalog that keeps SQL text.
    cells_hold_sql: bool,
    /// That SQL is what sessions have run, where a block may hold a role's password.
    cells_hold_statements: bool,
    /// The statement that gave the rows, and its parameters.
    statement: &'a str,
    parameters: &'a [Value],
}

impl<'a> Outlet<'a> {
    pub fn new(patterns: &'a MaskPatterns) -> Self {
        let is_off = patterns.is_off();
        Self { patterns, is_off, cells_hold_sql: false, cells_hold_statements: false, statement: "", parameters: &[] }
    }

    pub fn for_rows_of(self, statement: &str) -> Self {
        let statement = statement.to_ascii_lowercase();
        let cells_hold_sql = SQL_SOURCES.split(' ').any(|source| statement.contains(source));
        Self { cells_hold_sql, cells_hold_statements: cells_hold_sql && statement.contains("pg_stat_"), ..self }
    }

    /// A statement can name the values that it asks for, as in `WHERE key = 'smtp-password'`.
    pub fn for_answer_to(self, statement: &'a str, parameters: &'a [Value]) -> Self {
        Self { statement, parameters, ..self.for_rows_of(statement) }
    }

    /// Masks every string in a result or an error.
    pub fn mask_result(self, result: &mut Value) {
        self.mask_strings(result, false);
    }

    pub fn mask_json_plan(self, plan: &mut Value) {
        self.mask_strings(plan, true);
    }

    /// Masks text in which values may have been cut. What stands before a marker may be the start of a secret.
    pub fn text(self, text: &str) -> Cow<'_, str> {
        if self.is_off {
            return Cow::Borrowed(text);
        }
        let (mut masked, mut rest) = (String::new(), text);
        while let Some((start, marker, after)) = split_at_cut_marker(rest) {
            masked.extend([&shapes::mask_prefix(start), marker]);
            rest = after;
        }
        if masked.is_empty() { shapes::mask(text) } else { Cow::Owned(masked + &shapes::mask(rest)) }
    }

    pub fn sql(self, text: &str) -> String {
        let mask = |text| sql::mask_with(text, &|name| self.most_sensitive([name]));
        match split_at_cut_marker(text) {
            _ if self.is_off => text.to_owned(),
            Some((start, marker, "")) => shapes::mask_prefix(&mask(start)).into_owned() + marker,
            _ => mask(text),
        }
    }

    /// For a statement that a session has run. In a stored function, this would hide strings that are no password.
    pub fn past_statement(self, text: &str) -> String {
        if self.is_off { text.to_owned() } else { self.sql(&passwords::hide(text)) }
    }

    /// For a statement that has changed tables with these columns.
    pub fn sql_of_write<'c>(self, text: &str, columns: impl Iterator<Item = &'c str>) -> String {
        match self.most_sensitive(columns) {
            Sensitivity::Plain => self.sql(text),
            column => self.sql(&sql::mask_inserted(text, column)),
        }
    }

    /// A default stands apart from its column's name, so the two are put together to be judged.
    pub fn default_of(self, name: &str, default: &str) -> String {
        let start = format!("{} = ", quote_name(name));
        self.sql(&format!("{start}{default}")).strip_prefix(&start).unwrap_or(default).to_owned()
    }

    /// The same where the table is known, which may be what masks the column.
    pub fn default_in(self, schema: &str, table: &str, column: &str, default: &str) -> String {
        let start = match sensitivity(self.patterns, ColumnName { schema, table, column, is_text_like: true }) {
            Sensitivity::Plain => return self.default_of(column, default),
            Sensitivity::Doubtful => "token = ",
            Sensitivity::Secret => "secret = ",
        };
        sql::mask(&format!("{start}{default}")).split_off(start.len())
    }

    /// A partition's bound holds values of its parent's `key` columns.
    pub fn bound<'k>(self, key: impl Iterator<Item = &'k str>, bound: &str) -> String {
        let is_secret = match self.most_sensitive(key) {
            Sensitivity::Plain => false,
            Sensitivity::Doubtful => could_be_credential(bound),
            Sensitivity::Secret => true,
        };
        if is_secret && bound.contains('\'') { format!("FOR VALUES {MASK}") } else { bound.to_owned() }
    }

    /// Masks the parameters that stand where a string would be masked.
    pub fn mask_parameters(self, text: &str, values: &mut [String]) {
        if !self.is_off {
            sql::mask_parameters(text, values, &|name| self.most_sensitive([name]));
        }
    }

    fn most_sensitive<'c>(self, columns: impl IntoIterator<Item = &'c str>) -> Sensitivity {
        let each = columns.into_iter().map(|column| sensitivity_in_any_table(self.patterns, column));
        each.max().filter(|_| !self.is_off).unwrap_or_default()
    }

    /// Finds the columns of a result whose values another cell, or the statement, may name.
    pub fn pairs_among<'c>(self, columns: impl Iterator<Item = &'c str>) -> RowPairs {
        if self.is_off {
            return RowPairs::default();
        }
        let parameters = self.parameters.iter().filter_map(Value::as_str);
        let is_unmasked = |column: &str| self.patterns.unmask.iter().any(|pattern| pattern.matches("", "", column));
        RowPairs::new(&Vec::from_iter(columns), sql::names_asked_for(self.statement, parameters), is_unmasked)
    }

    /// Masks what EXPLAIN printed, in any format.
    pub fn plan(self, plan: &str) -> String {
        if !plan.starts_with(['[', '-']) {
            return self.sql(plan);
        }
        // JSON and YAML put each condition in double quotes, on a line of its own.
        let mut masked = String::new();
        for line in plan.split_inclusive('\n') {
            let start = line.find(": \"").map(|at| at + 2).or(line.find('"')).map_or(line.len(), |quote| quote + 1);
            let end = line.trim_end_matches([',', '\n']).strip_suffix('"').map_or(line.len(), str::len).max(start);
            masked.extend([&line[..start], &self.sql(&line[start..end]), &line[end..]]);
        }
        masked
    }

    /// Masks cells before they are laid out, so that the layout counts what is shown. It copies only if it must.
    pub fn rows(self, rows: &Rows) -> Cow<'_, Rows> {
        let mut masked = Cow::Borrowed(rows);
        let pairs = self.pairs_among(rows.columns.iter().map(|column| column.name.as_str()));
        for (index, column) in rows.columns.iter().enumerate().filter(|(_, column)| !column.is_plain) {
            for (row_index, row) in rows.rows.iter().enumerate() {
                let text_of = |at: usize| if let Cell::Text(text) = &row[at] { Some(text.as_str()) } else { None };
                let shown = match &row[index] {
                    Cell::Text(text) | Cell::Prefix(text, _) if pairs.is_secret(index, text, text_of) => {
                        Some(Cell::Text(MASK.to_owned()))
                    }
                    Cell::Text(text) => self.cell(&column.name, text).map(Cell::Text),
                    Cell::Prefix(start, length) => {
                        self.cut_cell(&column.name, start).map(|it| Cell::Prefix(it, *length))
                    }
                    _ => None,
                };
                let Some(shown) = shown else { continue };
                let rows = masked.to_mut();
                rows.columns[index].is_masked = true;
                rows.rows[row_index][index] = shown;
            }
        }
        masked
    }

    /// None if there is nothing to mask.
    pub fn cell(self, column: &str, text: &str) -> Option<String> {
        let masked = match column {
            _ if self.is_off => return None,
            PLAN_COLUMN => Cow::Owned(self.plan(text)),
            _ if self.cells_hold_statements && text.contains(['\'', '$']) => Cow::Owned(self.past_statement(text)),
            _ if self.cells_hold_sql && text.contains(['\'', '$']) => Cow::Owned(self.sql(text)),
            _ => self.text(text),
        };
        changed(masked, text)
    }

    fn cut_cell(self, column: &str, start: &str) -> Option<String> {
        if self.is_off {
            return None;
        }
        let masked = shapes::mask_prefix(start);
        self.cell(column, &masked).or_else(|| changed(masked, start))
    }

    /// Returns whether it masked anything.
    fn mask_strings(self, value: &mut Value, is_sql: bool) -> bool {
        let mut has_masked = false;
        match value {
            Value::String(text) => {
                if let Some(masked) = changed(if is_sql { self.sql(text).into() } else { self.text(text) }, text) {
                    (*text, has_masked) = (masked, true);
                }
            }
            Value::Array(items) => {
                for item in items {
                    has_masked |= self.mask_strings(item, is_sql);
                }
            }
            Value::Object(members) => {
                self.mask_table(members);
                // A part of a definition does not lex, so it was masked as SQL while it was whole.
                let holds_part = members.contains_key("definition_chars");
                for (name, member) in members {
                    let is_done = name == "rows" && member[0].is_array();
                    if let ("query", Value::String(text)) = (name.as_str(), &mut *member) {
                        let masked = self.past_statement(text);
                        has_masked |= masked != *text;
                        *text = masked;
                    } else if !is_done && !OWN_MEMBERS.contains(&name.as_str()) {
                        has_masked |=
                            self.mask_strings(member, is_sql || !holds_part && SQL_MEMBERS.contains(&name.as_str()));
                    }
                }
            }
            _ => {}
        }
        has_masked
    }

    /// If the object has rows, masks them and adds the columns concerned to its `masked`.
    fn mask_table(self, table: &mut Map<String, Value>) {
        let Some(columns) = table.get("rows").map(|_| table.get("columns").and_then(Value::as_array)) else { return };
        let pairs = self.pairs_among(columns.into_iter().flatten().filter_map(Value::as_str));
        let Some(Value::Array(rows)) = table.get_mut("rows") else { return };
        let mut concerned = std::collections::BTreeSet::new();
        for row in rows.iter_mut().filter_map(Value::as_array_mut) {
            for index in 0..row.len() {
                if row[index].as_str().is_some_and(|text| pairs.is_secret(index, text, |at| row.get(at)?.as_str())) {
                    row[index] = MASK.into();
                    concerned.insert(index);
                } else if self.mask_strings(&mut row[index], false) {
                    concerned.insert(index);
                }
            }
        }
        for index in concerned {
            let Some(name) = table.get("columns").map(|columns| columns[index].clone()) else { return };
            if let Value::Array(listed) = table.entry("masked").or_insert(Value::Array(Vec::new()))
                && !listed.contains(&name)
            {
                listed.push(name);
            }
        }
    }
}

fn changed(masked: Cow<str>, original: &str) -> Option<String> {
    match masked {
        Cow::Owned(masked) if masked != original => Some(masked),
        _ => None,
    }
}
