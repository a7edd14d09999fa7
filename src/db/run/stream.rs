//! Runs a statement with its parameters bound, and takes its rows as they come.

use super::params::Bound;
use super::prepare::Prepared;
use super::row::ServerRow;
use super::touched::Touched;
use super::wrapper::Wrapper;
use crate::db::transaction::{Transaction, WorkSoFar};
use crate::error::{Error, Result};
use crate::rows::{Column, Field};
use crate::sql::guard::Form;
use crate::sql::record::take_record;
use postgres::Row;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;

/// Takes a whole result, row by row.
pub trait Sink {
    fn columns(&mut self, columns: &[Column]) -> Result<()>;
    fn row<'a>(&mut self, fields: impl Iterator<Item = Field<'a>>) -> Result<()>;
}

/// How a statement that was sent ended, short of failing while it ran.
pub(super) enum Sent {
    /// With the count in the command tag.
    Ran(u64),
    /// The server could not parse, plan or start it, so none of it has run.
    Rejected(Error),
}

impl Transaction<'_> {
    pub fn stream(&mut self, prepared: &Prepared, sink: &mut impl Sink) -> Result<Touched> {
        let statement = prepared.statement;
        let columns = prepared.columns();
        sink.columns(&columns)?;
        if statement.command.form == Form::Report {
            let wrapper = Wrapper::for_report(columns.len());
            self.each_row(statement.text(), &prepared.bound, &mut |row| sink.row(wrapper.fields(row)))?;
            return self.ask_touched();
        }
        let (wrapper, facts) = (self.wrapper(prepared, None), self.facts.clone());
        let sql = wrapper.around_query(statement.text());
        if facts.sql_ascii {
            // Any value may hold bytes that the server refuses to send as they are.
            let sql = format!("SELECT {} FROM ({sql}) r", facts.sendable("ROW(r.*)::pg_catalog.text"));
            self.each_row(&sql, &prepared.bound, &mut |row| {
                let line = facts.received(row.text(0).unwrap_or_default());
                sink.row(wrapper.fields(&take_record(&mut &*line).expect("the server prints a whole record")))
            })?;
        } else {
            self.each_row(&sql, &prepared.bound, &mut |row| sink.row(wrapper.fields(row)))?;
        }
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
            self.progress = WorkSoFar::Something;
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
