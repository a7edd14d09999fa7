//! The subcommands that add or change a column.

use super::alter_table::{Altered, Outcome};
use super::copy::Change;
use super::reviewer::Reviewer;
use super::schema::TableId;
use super::{LARGE_TABLE_BYTES, Lock, Work, safer};
use crate::error::Result;
use crate::sql::command::first_identifier;
use crate::sql::lexer::tokenize;
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

const SERIAL_TYPES: &str = "smallserial serial bigserial serial2 serial4 serial8";

/// A column's definition, cut at its constraints.
struct NewColumn<'t, 'a> {
    name: String,
    /// The name and the type.
    start: Tokens<'t, 'a>,
    clauses: Vec<Clause<'t, 'a>>,
}

struct Clause<'t, 'a> {
    /// `CONSTRAINT name`, or nothing.
    label: Tokens<'t, 'a>,
    body: Tokens<'t, 'a>,
}

impl Reviewer<'_, '_> {
    /// `tokens` follow ADD COLUMN.
    pub fn add_column(&mut self, table: &Altered, tokens: Tokens) -> Result<Outcome> {
        let definition = shape::skip(tokens, "if not exists");
        let column = NewColumn::read(definition);
        let is_copied = self.is_worth_copying(table.id);
        if is_copied
            && definition.len() < tokens.len()
            && self.layout(table.id)?.is_ok_and(|layout| layout.columns.iter().any(|it| it.name == column.name))
        {
            return Ok(Outcome::default());
        }
        self.add_foreign_keys_of(table.id, definition)?;
        // A temporary table cannot refer to a lasting one. The key is checked only if the column has a default.
        let on_copy = self.column_with(&column, |clause| !clause.is("references"));
        let key_work = if column.has("references") && column.has("default") { Work::Scan } else { Work::None };
        let before = if is_copied { self.layout(table.id)?.ok() } else { None };
        let work = self.work_of(table.id, &on_copy, column.guess(self.version))?.max(key_work);
        if column.has("not") && !column.has("default generated") && work == Work::Scan {
            self.warn(format!("It fails if the table has a row, since {} has no default.", column.name));
        }
        let Some(before) = before.filter(|_| work != Work::None) else { return Ok(Outcome::of(work)) };
        let after = self.schema.table(table.id).layout.replace(before);
        let safer = self.add_column_in_steps(table, &column)?;
        self.schema.table(table.id).layout = after;
        Ok(Outcome { work, safer })
    }

    /// Adds the column in a way that takes no work, and then whatever that left out.
    fn add_column_in_steps(&mut self, table: &Altered, column: &NewColumn) -> Result<Option<Vec<String>>> {
        if column.has("generated") || (column.has("not primary") && !column.has("default")) {
            return Ok(None);
        }
        let name = quote_name(&column.name);
        let with_default = self.column_with(column, |clause| clause.is("collate default not null"));
        let bare = self.column_with(column, |clause| clause.is("collate"));
        let mut steps = Vec::new();
        let mut is_nullable = !column.has("not");
        if self.try_alter(table.id, &with_default)?.is_ok_and(|trial| trial.work == Work::None) {
            steps.push(table.statement(&with_default));
        } else if let Some(default) = column.clauses.iter().find(|clause| clause.is("default"))
            && self.try_alter(table.id, &bare)?.is_ok_and(|trial| trial.work == Work::None)
        {
            steps.push(table.statement(&format!("{bare}, ALTER COLUMN {name} SET {}", self.text(default.body))));
            steps
                .push(format!("UPDATE {} SET {name} = DEFAULT WHERE {name} IS NULL /* with batch_size */", table.name));
            is_nullable = true;
        } else {
            return Ok(None);
        }
        let table_name = self.schema.table(table.id).facts.name.clone();
        if is_nullable && column.has("not primary") {
            let Some(more) = safer::set_not_null(table, &table_name, &column.name, self.version) else {
                return Ok(None);
            };
            steps.extend(more);
        }
        for clause in column.clauses.iter().filter(|clause| clause.is("check unique primary references")) {
            let (words, label) = match &clause.body[0] {
                first if first.is("check") => (0, "check"),
                first if first.is("references") => (0, "fkey"),
                first if first.is("primary") => (2, "pkey"),
                _ => (clause.body.iter().take_while(|it| it.is_any("unique nulls not distinct")).count(), "key"),
            };
            let (kind, rest) = (self.text(&clause.body[..words]), self.text(&clause.body[words..]));
            let sql = match label {
                "check" => rest,
                "fkey" => format!("FOREIGN KEY ({name}) {rest}"),
                _ => format!("{kind} ({name}) {rest}"),
            };
            let columns = if label == "pkey" { &[][..] } else { std::slice::from_ref(&column.name) };
            let given = first_identifier(shape::tail(clause.label, 1));
            let constraint = given.unwrap_or_else(|| safer::default_name(&table_name, columns, label));
            let Some(more) = safer::add_constraint(table, &constraint, &sql, &tokenize(&sql)?, self.version) else {
                return Ok(None);
            };
            steps.extend(more);
        }
        Ok(Some(steps))
    }

    fn column_with(&self, column: &NewColumn, is_kept: impl Fn(&Clause) -> bool) -> String {
        let mut parts = vec!["ADD COLUMN".to_owned(), self.text(column.start)];
        for clause in column.clauses.iter().filter(|clause| is_kept(clause)) {
            parts.extend([self.text(clause.label), self.text(clause.body)]);
        }
        parts.retain(|part| !part.is_empty());
        parts.join(" ")
    }

    /// `rest` follows ALTER COLUMN.
    pub fn alter_column(&mut self, table: &Altered, action: Tokens, rest: Tokens) -> Result<Outcome> {
        let (id, sql) = (table.id, self.text(action));
        let column = first_identifier(rest).unwrap_or_default();
        let change = shape::tail(rest, 1);
        if shape::after_any(change, &["type", "set data type"]).is_some() {
            return self.change_type(id, &column, &sql).map(Outcome::of);
        }
        if shape::starts_with(change, "set not null") {
            return self.set_not_null(table, &column, &sql);
        }
        if shape::starts_with(change, "set expression") {
            return self.work_of(id, &sql, Work::Rewrite).map(Outcome::of);
        }
        if shape::after_any(change, &["drop not null", "drop expression"]).is_some() {
            self.remember(id, Change::Alter(sql));
        }
        Ok(Outcome::default())
    }

    fn set_not_null(&mut self, table: &Altered, column: &str, action: &str) -> Result<Outcome> {
        let mut safer = safer::set_not_null(table, &self.schema.table(table.id).facts.name, column, self.version);
        // From PostgreSQL 18 the column may have a NOT NULL that awaits validation, which no CHECK spares.
        if self.version >= 180000 && self.is_worth_copying(table.id) {
            let waiting = format!("NOT NULL {} NOT VALID", quote_name(column));
            let constraints = self.layout(table.id)?.unwrap_or_default().constraints;
            if let Some(constraint) = constraints.iter().find(|constraint| constraint.sql == waiting) {
                safer = Some(vec![table.statement(&format!("VALIDATE CONSTRAINT {}", quote_name(&constraint.name)))]);
            }
        }
        Ok(Outcome { work: self.work_of(table.id, action, Work::Scan)?, safer })
    }

    /// The column's foreign keys are made anew, and checked again if it was rewritten.
    fn change_type(&mut self, id: TableId, column: &str, action: &str) -> Result<Work> {
        let mut referring = Vec::new();
        for key in self.schema.foreign_keys.clone() {
            let Some(other) = key.other_end(id, Some(column)) else { continue };
            let is_large = self.uses(other, Lock::AccessExclusive, Work::None)?.bytes > LARGE_TABLE_BYTES;
            if other == key.from && key.is_valid {
                self.schema.table(id).bears_on_large_table |= is_large;
                referring.push(other);
            }
        }
        let work = self.work_of(id, action, Work::Rewrite)?;
        if work == Work::Rewrite {
            for other in referring {
                self.uses(other, Lock::AccessExclusive, Work::Scan)?;
            }
            self.warn("To avoid the rewrite, add a new column, fill it in batches, and swap the names.".into());
        }
        Ok(work)
    }

    /// `tokens` are `old TO new`.
    pub fn rename_column(&mut self, id: TableId, tokens: Tokens) -> Result<()> {
        let (Some(old), Some(new)) = (first_identifier(tokens), first_identifier(shape::tail(tokens, 2))) else {
            return Ok(());
        };
        self.warn_of_mentions(id, Some(&old))?;
        let rename = |columns: &mut Vec<String>| {
            for column in columns.iter_mut().filter(|column| **column == old) {
                column.clone_from(&new);
            }
        };
        rename(&mut self.schema.table(id).facts.indexed_columns);
        for key in &mut self.schema.foreign_keys {
            if key.from == id {
                rename(&mut key.from_columns);
            }
            if key.to == id {
                rename(&mut key.to_columns);
            }
        }
        Ok(())
    }
}

impl<'t, 'a> NewColumn<'t, 'a> {
    fn read(tokens: Tokens<'t, 'a>) -> Self {
        let words = "constraint not null default check unique primary references generated collate";
        let mut starts: Vec<usize> = shape::positions(tokens, words).filter(|&at| starts_clause(tokens, at)).collect();
        starts.push(tokens.len());
        let mut clauses = Vec::new();
        let mut label: Tokens = &[];
        for bounds in starts.windows(2) {
            let body = &tokens[bounds[0]..bounds[1]];
            if body[0].is("constraint") {
                label = body;
            } else {
                clauses.push(Clause { label: std::mem::take(&mut label), body });
            }
        }
        Self { name: first_identifier(tokens).unwrap_or_default(), start: &tokens[..starts[0]], clauses }
    }

    fn has(&self, words: &str) -> bool {
        self.clauses.iter().any(|clause| clause.is(words))
    }

    /// Any function but `now` is taken to be volatile.
    fn guess(&self, version: u32) -> Work {
        let default = self.clauses.iter().find(|clause| clause.is("default")).map(|clause| clause.body);
        let is_call = |pair: Tokens| pair[0].is_identifier() && !pair[0].is("now") && pair[1].is("(");
        let is_computed = default.is_some_and(|default| version < 110000 || default.windows(2).any(is_call));
        if is_computed || self.has("generated") || shape::starts_with_any(shape::tail(self.start, 1), SERIAL_TYPES) {
            Work::Rewrite
        } else if self.has("check unique primary") || (self.has("not") && default.is_none()) {
            Work::Scan
        } else {
            Work::None
        }
    }
}

impl Clause<'_, '_> {
    fn is(&self, words: &str) -> bool {
        shape::starts_with_any(self.body, words)
    }
}

/// The same words also stand inside clauses, as in ON DELETE SET NULL, BY DEFAULT and NOT DEFERRABLE.
fn starts_clause(tokens: Tokens, at: usize) -> bool {
    match &tokens[..=at] {
        [] | [_] | [_, _] => false,
        [.., before, word] if word.is("not") => !before.is("is") && shape::starts_with(&tokens[at..], "not null"),
        [.., before, word] if word.is_any("null default") => !before.is_any("set by not is default"),
        _ => true,
    }
}
