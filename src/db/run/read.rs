//! Runs reads: a bounded window of rows for a result, or every row for a stream.

use super::params::Bound;
use super::prepare::Prepared;
use super::row::ServerRow;
use super::touched::{Question, Touched};
use super::wrapper::{Portion, PortionRow, Wrapper};
use crate::config::Limits;
use crate::db::Transaction;
use crate::db::transaction::Progress;
use crate::error::{Error, Result};
use crate::rows::{Cell, Column, Field, Rows, row_chars};
use crate::sql::guard::Form;
use postgres::Row;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;

/// Which of a statement's rows are wanted.
#[derive(Clone, Copy)]
pub struct Slice {
    pub limit: usize,
    pub offset: u64,
}

pub struct Read {
    pub rows: Rows,
    pub touched: Touched,
}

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

/// Puts a portion's rows into a window.
struct Intake<'a> {
    wrapper: &'a Wrapper,
    window: Window,
    position: u64,
    skips: &'a mut dyn FnMut(u64, &[Cell]) -> bool,
    has_unsent_rows: bool,
}

/// How a statement that was sent ended, short of failing while it ran.
pub(super) enum Sent {
    /// With the count in the command tag.
    Ran(u64),
    /// The server could not parse, plan or start it, so none of it has run.
    Rejected(Error),
}

impl Transaction<'_> {
    pub fn read(&mut self, prepared: &Prepared, slice: Slice) -> Result<Read> {
        self.read_except(prepared, slice, 0, &mut |_, _| false)
    }

    /// Leaves out the rows for which `skips` holds, which must be `most_skipped` at most. It gets each row's position.
    pub fn read_except(
        &mut self,
        prepared: &Prepared,
        slice: Slice,
        most_skipped: usize,
        skips: &mut dyn FnMut(u64, &[Cell]) -> bool,
    ) -> Result<Read> {
        if prepared.statement.command.form == Form::Report {
            return self.read_report(prepared, slice);
        }
        if !Wrapper::takes_extras(prepared.handle.columns().len()) {
            let rows = self.read_query(prepared, slice, most_skipped, skips, None)?.rows;
            return Ok(Read { rows, touched: self.ask_touched()? });
        }
        loop {
            let question = self.question(prepared.statement);
            match self.read_query(prepared, slice, most_skipped, skips, question) {
                Err(error) if self.has_lost_kept(&error) => self.start_over_without_kept()?,
                Err(error) if Touched::is_withheld(&error) => {
                    self.start_over_without_kept()?;
                    return self.read_query(prepared, slice, most_skipped, skips, None);
                }
                outcome => return outcome,
            }
        }
    }

    fn read_query(
        &mut self,
        prepared: &Prepared,
        slice: Slice,
        most_skipped: usize,
        skips: &mut dyn FnMut(u64, &[Cell]) -> bool,
        mut question: Option<Question>,
    ) -> Result<Read> {
        let window = Window::new(prepared.columns(), slice.limit, &self.session.limits());
        let wrapper = &self.wrapper(prepared, Some(window.cell_chars));
        // One row more than the limit tells a full result from a cut one.
        let limit = window.limit + 1 + most_skipped;
        let portion = Portion { limit, offset: slice.offset, chars: window.chars_left, spare_rows: most_skipped };
        let mut intake = Intake { wrapper, window, position: slice.offset, skips, has_unsent_rows: false };
        let sql = |afterwards: Option<&str>| wrapper.around_portion(prepared.statement.text(), &portion, afterwards);
        match &mut question {
            Some(question) if self.can_keep_after(prepared) => {
                self.progress = Progress::Something;
                let query = |facts: &_| format!("SELECT {}", question.sql(facts));
                for row in self.send_with_kept(&sql(None), question.label(), &query)? {
                    // The wrapper's rows have more columns.
                    let answer = if row.len() == 1 { row.value(0) } else { intake.take(&row) };
                    answer.map_or(Ok(()), |value| question.add(value))?;
                }
            }
            question => {
                let sql = sql(question.as_ref().map(|question| question.sql(&self.facts)).as_deref());
                self.each_row(&sql, &prepared.bound, &mut |row| match (intake.take(row), &mut *question) {
                    (Some(value), Some(question)) => question.add(value),
                    _ => Ok(()),
                })?;
            }
        }
        let mut rows = intake.window.rows;
        rows.more |= intake.has_unsent_rows;
        let touched = question.map(|question| self.conclude(question)).transpose()?.unwrap_or_default();
        Ok(Read { rows, touched })
    }

    fn read_report(&mut self, prepared: &Prepared, slice: Slice) -> Result<Read> {
        let mut window = Window::new(prepared.columns(), slice.limit, &self.session.limits());
        let mut to_skip = slice.offset;
        let wrapper = Wrapper::unwrapped(window.rows.columns.len());
        self.each_row(prepared.statement.text(), &prepared.bound, &mut |row| {
            match to_skip {
                0 => window.push(wrapper.fields(row)),
                _ => to_skip -= 1,
            }
            Ok(())
        })?;
        Ok(Read { rows: window.rows, touched: Touched::default() })
    }

    /// Whether the query's plan has a part for parallel workers.
    pub fn plans_workers(&mut self, prepared: &Prepared) -> Result<bool> {
        let plan = self.read_derived(prepared, &format!("EXPLAIN {}", prepared.statement.text()))?;
        Ok(plan.iter().flatten().any(|line| line.trim_start().starts_with("Workers Planned:")))
    }

    pub fn stream(&mut self, prepared: &Prepared, sink: &mut impl Sink) -> Result<Touched> {
        let statement = prepared.statement;
        let columns = prepared.columns();
        sink.columns(&columns)?;
        let (wrapper, sql) = if statement.command.form == Form::Report {
            (Wrapper::unwrapped(columns.len()), statement.text().to_owned())
        } else {
            let wrapper = self.wrapper(prepared, None);
            let sql = wrapper.around_query(statement.text());
            (wrapper, sql)
        };
        self.each_row(&sql, &prepared.bound, &mut |row| sink.row(wrapper.fields(row)))?;
        self.ask_touched()
    }

    /// The whole text of a SHOW or EXPLAIN, a line for each row.
    pub fn report(&mut self, prepared: &Prepared) -> Result<String> {
        let mut lines = Vec::new();
        self.each_row(prepared.statement.text(), &prepared.bound, &mut |row| {
            lines.push(String::from_utf8_lossy(row.value(0).unwrap_or_default()).into_owned());
            Ok(())
        })?;
        Ok(lines.join("\n"))
    }

    /// Runs SQL that was made from parts of a prepared statement, with that statement's parameters. It must
    /// select only text, and few rows. NULL reads as empty.
    pub fn read_derived(&mut self, prepared: &Prepared, sql: &str) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        self.each_row(sql, &prepared.bound, &mut |row| {
            rows.push((0..row.len()).map(|index| row.text(index).unwrap_or_default().to_owned()).collect());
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
        let sql = &*self.facts.routed(sql);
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

impl Intake<'_> {
    /// Gives back the value of a row that is not the statement's.
    fn take<'r>(&mut self, row: &'r impl ServerRow) -> Option<&'r [u8]> {
        match self.wrapper.classify(row) {
            PortionRow::Own { has_next } => self.has_unsent_rows = has_next,
            PortionRow::Afterwards(value) => return value,
        }
        let cells: Vec<Cell> = self.wrapper.fields(row).map(|field| Cell::new(field, self.window.cell_chars)).collect();
        if !(self.skips)(self.position, &cells) {
            self.window.push_cells(cells);
        }
        self.position += 1;
        None
    }
}

impl Window {
    pub fn new(columns: Vec<Column>, limit: usize, limits: &Limits) -> Self {
        // Each cell takes a character and a comma at least.
        let most_that_fit = limits.result_chars / (2 * columns.len() + 2).max(3);
        Self {
            rows: Rows { columns, ..Rows::default() },
            limit: limit.min(limits.rows).min(most_that_fit.max(1)),
            cell_chars: limits.cell_chars.min(limits.result_chars),
            chars_left: limits.result_chars,
        }
    }

    pub fn push<'a>(&mut self, fields: impl Iterator<Item = Field<'a>>) {
        if self.is_full() {
            self.rows.more = true;
            return;
        }
        self.push_cells(fields.map(|field| Cell::new(field, self.cell_chars)).collect());
    }

    fn is_full(&self) -> bool {
        self.rows.rows.len() == self.limit || self.chars_left == 0
    }

    fn push_cells(&mut self, row: Vec<Cell>) {
        if self.is_full() {
            self.rows.more = true;
            return;
        }
        self.chars_left = self.chars_left.saturating_sub(row_chars(&row));
        self.rows.rows.push(row);
    }
}
