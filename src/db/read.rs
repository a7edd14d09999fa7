//! Runs reads: a bounded window of rows for a result, or every row for a stream.

use super::describe::Described;
use super::params::{Bound, Param};
use super::session::Session;
use super::wrapper::{Wrapper, raw};
use crate::config::Limits;
use crate::error::Result;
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

impl Session {
    pub fn read(&mut self, statement: &Statement, params: &[Param], limit: usize, offset: u64) -> Result<Rows> {
        let described = self.describe(statement, params)?;
        let mut window = Window::new(described.columns(), limit, &self.limits());
        let (wrapper, sql, mut to_skip) = if statement.traits.form == Form::Report {
            (Wrapper::unwrapped(window.rows.columns.len()), statement.text().to_owned(), offset)
        } else {
            let wrapper = self.wrapper(&described, Some(window.cell_chars));
            // One row more than the limit tells a full result from a cut one.
            let sql = wrapper.around_query(statement.text(), Some((window.limit + 1, offset)));
            (wrapper, sql, 0)
        };
        self.each_row(&sql, &described.bound, &mut |row| {
            match to_skip {
                0 => window.push(wrapper.fields(row)),
                _ => to_skip -= 1,
            }
            Ok(())
        })?;
        Ok(window.rows)
    }

    pub fn stream(&mut self, statement: &Statement, params: &[Param], sink: &mut impl Sink) -> Result<()> {
        let described = self.describe(statement, params)?;
        let columns = described.columns();
        sink.columns(&columns)?;
        let (wrapper, sql) = if statement.traits.form == Form::Report {
            (Wrapper::unwrapped(columns.len()), statement.text().to_owned())
        } else {
            let wrapper = self.wrapper(&described, None);
            let sql = wrapper.around_query(statement.text(), None);
            (wrapper, sql)
        };
        self.each_row(&sql, &described.bound, &mut |row| sink.row(wrapper.fields(row))).map(drop)
    }

    /// The whole text of a SHOW or EXPLAIN, a line for each row.
    pub fn report(&mut self, statement: &Statement, params: &[Param]) -> Result<String> {
        let described = self.describe(statement, params)?;
        let mut lines = Vec::new();
        self.each_row(statement.text(), &described.bound, &mut |row| {
            lines.push(String::from_utf8_lossy(raw(row, 0).unwrap_or_default()).into_owned());
            Ok(())
        })?;
        Ok(lines.join("\n"))
    }

    pub(super) fn wrapper(&mut self, described: &Described, cell_chars: Option<usize>) -> Wrapper {
        Wrapper::new(described.prepared.columns(), cell_chars, &self.connection().facts)
    }

    /// Returns the count in the command tag. `sql` must select only built-in types: on others the driver deadlocks.
    pub(super) fn each_row(
        &mut self,
        sql: &str,
        bound: &[(Bound, Type)],
        take: &mut dyn FnMut(&Row) -> Result<()>,
    ) -> Result<u64> {
        self.start_step()?;
        if let Some(transaction) = &mut self.transaction {
            transaction.has_run = true;
        }
        let client = &mut self.connection().client;
        let mut run = || {
            let mut rows = client.query_typed_raw(sql, bound.iter().map(|(value, target)| (value, target.clone())))?;
            while let Some(row) = rows.next()? {
                if let Err(error) = take(&row) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(rows.rows_affected().unwrap_or_default()))
        };
        match run() {
            // A function may have swallowed the cancellation and finished with half its work done.
            Ok(Ok(count)) => self.watch.stopped().map_or(Ok(count), Err),
            Ok(Err(error)) => {
                self.abort_statement();
                Err(error)
            }
            Err(error) => Err(self.failure(&error, None)),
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
