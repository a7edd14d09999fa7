//! Runs reads: a bounded window of rows for a result, or every row for a stream.

use super::params::{Bound, Param};
use super::prepare::Prepared;
use super::wrapper::{Wrapper, raw, text};
use crate::config::Limits;
use crate::db::Transaction;
use crate::db::transaction::Progress;
use crate::error::{Error, Result};
use crate::rows::{Cell, Column, Field, Rows, row_chars};
use crate::sql::guard::{Form, Statement};
use postgres::Row;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;

/// Takes a whole result, row by row.
pub trait Sink {
    fn columns(&mut self, columns: &[Column]) -> Result<()>;
    fn row<'a>(&mut self, fields: impl Iterator<Item = Field<'a>>) -> Result<()>;
}

/// Keeps rows until there are more than a result can show.
pub(super) struct Window {
    pub rows: Rows,
    pub limit: usize,
    pub cell_chars: usize,
    chars_left: usize,
}

/// How a statement that was sent ended, short of failing while it ran.
pub(super) enum Sent {
    /// With the count in the command tag.
    Ran(u64),
    /// The server could not parse, plan or start it, so none of it has run.
    Rejected(Error),
}

impl Transaction<'_> {
    pub fn read(&mut self, statement: &Statement, params: &[Param], limit: usize, offset: u64) -> Result<Rows> {
        let prepared = self.prepare(statement, params)?;
        let mut window = Window::new(prepared.columns(), limit, &self.session.limits());
        let (wrapper, sql, mut to_skip) = if statement.command.form == Form::Report {
            (Wrapper::unwrapped(window.rows.columns.len()), statement.text().to_owned(), offset)
        } else {
            let wrapper = self.wrapper(&prepared, Some(window.cell_chars));
            // One row more than the limit tells a full result from a cut one.
            let sql = wrapper.around_query(statement.text(), Some((window.limit + 1, offset)));
            (wrapper, sql, 0)
        };
        self.each_row(&sql, &prepared.bound, &mut |row| {
            match to_skip {
                0 => window.push(wrapper.fields(row)),
                _ => to_skip -= 1,
            }
            Ok(())
        })?;
        Ok(window.rows)
    }

    pub fn stream(&mut self, statement: &Statement, params: &[Param], sink: &mut impl Sink) -> Result<()> {
        let prepared = self.prepare(statement, params)?;
        let columns = prepared.columns();
        sink.columns(&columns)?;
        let (wrapper, sql) = if statement.command.form == Form::Report {
            (Wrapper::unwrapped(columns.len()), statement.text().to_owned())
        } else {
            let wrapper = self.wrapper(&prepared, None);
            let sql = wrapper.around_query(statement.text(), None);
            (wrapper, sql)
        };
        self.each_row(&sql, &prepared.bound, &mut |row| sink.row(wrapper.fields(row)))?;
        Ok(())
    }

    /// The whole text of a SHOW or EXPLAIN, a line for each row.
    pub fn report(&mut self, statement: &Statement, params: &[Param]) -> Result<String> {
        let prepared = self.prepare(statement, params)?;
        let mut lines = Vec::new();
        self.each_row(statement.text(), &prepared.bound, &mut |row| {
            lines.push(String::from_utf8_lossy(raw(row, 0).unwrap_or_default()).into_owned());
            Ok(())
        })?;
        Ok(lines.join("\n"))
    }

    /// Runs SQL that was made from parts of a prepared statement, with that statement's parameters. It must
    /// select only text, and few rows. NULL reads as empty.
    pub fn read_derived(&mut self, prepared: &Prepared, sql: &str) -> Result<Vec<Vec<String>>> {
        self.restore_search_path()?;
        let mut rows = Vec::new();
        self.each_row(sql, &prepared.bound, &mut |row| {
            rows.push((0..row.len()).map(|index| text(row, index).unwrap_or_default().to_owned()).collect());
            Ok(())
        })?;
        Ok(rows)
    }

    pub(super) fn wrapper(&self, prepared: &Prepared, cell_chars: Option<usize>) -> Wrapper {
        Wrapper::new(prepared.handle.columns(), cell_chars, &self.facts)
    }

    /// Returns the count in the command tag.
    pub(super) fn each_row(
        &mut self,
        sql: &str,
        bound: &[(Bound, Type)],
        take: &mut dyn FnMut(&Row) -> Result<()>,
    ) -> Result<u64> {
        match self.try_each_row(sql, bound, take)? {
            Sent::Ran(count) => Ok(count),
            Sent::Rejected(error) => Err(error),
        }
    }

    /// `sql` must select only built-in types: on others the driver deadlocks.
    pub(super) fn try_each_row(
        &mut self,
        sql: &str,
        bound: &[(Bound, Type)],
        take: &mut dyn FnMut(&Row) -> Result<()>,
    ) -> Result<Sent> {
        self.session.start_step()?;
        let (mut has_started, mut count, mut refusal) = (false, 0, None);
        let client = &mut self.session.connection().client;
        let mut run = || {
            let mut rows = client.query_typed_raw(sql, bound.iter().map(|(value, target)| (value, target.clone())))?;
            has_started = true;
            while let Some(row) = rows.next()? {
                if let Err(error) = take(&row) {
                    refusal = Some(error);
                    break;
                }
            }
            count = rows.rows_affected().unwrap_or_default();
            Ok(())
        };
        let outcome = run().map_err(|error| self.session.failure(&error, None));
        if has_started {
            self.progress = Progress::Something;
        }
        if let Some(error) = refusal {
            // Nobody will read the remaining rows, and closing the connection would wait for them all.
            self.session.watch.interrupt();
            self.close_connection_afterwards();
            return Err(error);
        }
        match outcome {
            // A function may have swallowed the cancellation and finished with half its work done.
            Ok(()) => self.session.watch.stopped().map_or(Ok(Sent::Ran(count)), Err),
            Err(error) if has_started => Err(error),
            Err(error) => Ok(Sent::Rejected(error)),
        }
    }
}

impl Window {
    pub fn new(columns: Vec<Column>, limit: usize, limits: &Limits) -> Self {
        Self {
            rows: Rows { columns, ..Rows::default() },
            // No row takes fewer than three characters.
            limit: limit.min(limits.rows).min(limits.result_chars / 3),
            cell_chars: limits.cell_chars.min(limits.result_chars),
            chars_left: limits.result_chars,
        }
    }

    pub fn push<'a>(&mut self, fields: impl Iterator<Item = Field<'a>>) {
        if self.rows.rows.len() == self.limit || self.chars_left == 0 {
            self.rows.more = true;
            return;
        }
        let row: Vec<Cell> = fields.map(|field| Cell::new(field, self.cell_chars)).collect();
        self.chars_left = self.chars_left.saturating_sub(row_chars(&row));
        self.rows.rows.push(row);
    }
}
