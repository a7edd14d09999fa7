//! Runs the statements of a write transaction.

use super::params::{Bound, bind_texts};
use super::prepare::{MAX_KEPT_BYTES, Prepared, explained};
use super::row::ServerRow;
use super::stream::Sent;
use super::window::Window;
use super::wrapper::Wrapper;
use crate::db::batch::Batch;
use crate::db::transaction::{Transaction, WorkSoFar, WriteTransaction};
use crate::error::{Error, Kind, Result};
use crate::rows::Rows;
use crate::sql::guard::{Form, Statement};
use postgres::Row;
use postgres::types::Type;
use std::borrow::Cow;

/// SET ROLE could turn a member of a superuser role into one.
const IS_SUPERUSER: &str = "SELECT 1 FROM pg_roles WHERE rolsuper AND pg_has_role(session_user, oid, 'MEMBER')";

#[derive(Default)]
pub struct Written {
    pub rows_affected: u64,
    /// The first of the rows that the statement returned, if it is of a kind that returns any.
    pub rows: Option<Rows>,
}

/// More for an INSERT, UPDATE or DELETE to return, for our own use.
pub struct Returning<'a> {
    /// Each gives a text. With none, the statement is sent as it was written.
    pub expressions: Vec<String>,
    /// Gets each expression's number and value, for every row.
    pub take: &'a mut dyn FnMut(usize, &str),
}

impl Returning<'_> {
    pub(super) fn added_to<'s>(&self, statement: &'s Statement) -> Cow<'s, str> {
        if self.expressions.is_empty() {
            return statement.text().into();
        }
        let has_own = statement.command.change.as_ref().is_some_and(|change| change.has_returning);
        format!("{}{} {}", statement.text(), if has_own { "," } else { " RETURNING" }, self.expressions.join(", "))
            .into()
    }

    pub(super) fn take_from(&mut self, row: &Row) {
        let first = row.len() - self.expressions.len();
        for number in 0..self.expressions.len() {
            (self.take)(number, row.text(first + number).unwrap_or_default());
        }
    }
}

impl WriteTransaction<'_> {
    /// Runs the statement to its end. One that returns rows needs the savepoint of a checkpoint.
    pub fn run(&mut self, prepared: &Prepared, returning: &mut Returning) -> Result<Written> {
        let (statement, command) = (prepared.statement, &prepared.statement.command);
        self.before_running(statement)?;
        let mut window = Window::new(prepared.columns(), usize::MAX, &self.session.limits());
        if !prepared.returns_rows() {
            return Ok(Written {
                rows_affected: self.run_for_count(statement, &prepared.bound, returning)?,
                rows: None,
            });
        }
        // Inside our wrapper a change would be a SELECT to the server's log, and to its triggers.
        if command.form == Form::Query
            && (command.change.is_none() || !prepared.has_binary_form())
            && let Some(written) = self.run_wrapped(prepared)?
        {
            return Ok(written);
        }
        let rows_affected = if command.form == Form::Report {
            let wrapper = Wrapper::for_report(window.rows.columns.len());
            self.each_row(statement.text(), &prepared.bound, &mut |row| {
                window.push(wrapper.fields(row));
                Ok(())
            })?
        } else {
            self.run_in_binary(prepared, returning, &mut window)?
        };
        Ok(Written { rows_affected, rows: Some(window.rows) })
    }

    /// For a statement without parameters, whose own rows nobody reads: one round trip, as in psql. In this form the
    /// server rejects a text that it reads as several statements. Returns the count in the command tag.
    pub fn run_unread(&mut self, statement: &Statement, returning: &mut Returning) -> Result<u64> {
        self.before_running(statement)?;
        if statement.command.lingers {
            self.set_backend_tainted(true);
        }
        if statement.text().len() > MAX_KEPT_BYTES {
            self.close_connection_afterwards();
        }
        if !returning.expressions.is_empty() {
            return self.run_for_count(statement, &[], returning);
        }
        self.session.start_step()?;
        self.progress = WorkSoFar::Something;
        let sql = self.facts.routed(statement.text());
        let outcome = self.session.connection().client.execute_typed(&sql, &[]);
        outcome.map_err(|error| explained(self.session.failure(&error, Some(statement)), statement))
    }

    /// Like `read_derived`, right after a checkpoint with a savepoint. If the server refuses it, there are no rows.
    pub fn read_at_checkpoint(&mut self, prepared: &Prepared, sql: &str) -> Result<Vec<Vec<String>>> {
        let progress = self.progress;
        let rows = match self.read_derived(prepared, sql) {
            Err(error) if error.sqlstate().is_some() => self.back_to_checkpoint(Batch::default()).map(|_| Vec::new()),
            rows => rows,
        };
        self.progress = progress;
        rows
    }

    fn before_running(&mut self, statement: &Statement) -> Result<()> {
        if statement.command.dynamic_sql { self.refuse_superuser() } else { Ok(()) }
    }

    fn run_for_count(
        &mut self,
        statement: &Statement,
        bound: &[(Bound, Type)],
        returning: &mut Returning,
    ) -> Result<u64> {
        self.each_row(&returning.added_to(statement), bound, &mut |row| {
            returning.take_from(row);
            Ok(())
        })
    }

    /// Runs the statement inside a WITH query, which prints its rows. None if the server rejects that form; then
    /// nothing has run.
    fn run_wrapped(&mut self, prepared: &Prepared) -> Result<Option<Written>> {
        let mut window = Window::new(prepared.columns(), usize::MAX, &self.session.limits());
        let wrapper = self.wrapper(prepared, Some(window.cell_chars));
        let sql = wrapper.around_write(prepared.statement, window.limit + 1);
        let mut rows_affected = 0;
        let sent = self.try_each_row(&sql, &prepared.bound, &mut |row| {
            rows_affected = row.integer(wrapper.width()).unwrap_or_default().unsigned_abs();
            window.push(wrapper.fields(row));
            Ok(())
        })?;
        match sent {
            Sent::Ran(_) => Ok(Some(Written { rows_affected, rows: Some(window.rows) })),
            Sent::Rejected(error) if error.kind == Kind::Sql => self.recover_from_parse().map(|()| None),
            Sent::Rejected(error) => Err(error),
        }
    }

    /// The engine has asked by now. This keeps any other path from running what nobody agreed to.
    fn refuse_superuser(&mut self) -> Result<()> {
        if !self.session.terms.allows_dynamic_sql && self.can_be_superuser()? {
            return Err(unconfirmed_dynamic_sql());
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Runs SQL of our own that selects one text, with text parameters. An error from `take` stops the whole call.
    pub fn each_text(
        &mut self,
        sql: &str,
        params: Vec<String>,
        take: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        self.each_row(sql, &bind_texts(params), &mut |row| take(row.text(0).unwrap_or_default())).map(drop)
    }

    /// True also where the server keeps the answer from us.
    pub fn can_be_superuser(&mut self) -> Result<bool> {
        if !self.facts.sees_roles {
            return Ok(true);
        }
        let mut batch = Batch::default();
        batch.look_up("superuser", IS_SUPERUSER, &[]);
        Ok(!self.send(batch)?.texts("superuser").is_empty())
    }
}

pub fn unconfirmed_dynamic_sql() -> Error {
    Error::refused(
        "A superuser's body may not run dynamic SQL, which the guard cannot read, unless the person agrees, and this \
         client cannot ask them. Write the statements out, give EXECUTE one string literal, or connect as an \
         ordinary role.",
    )
}
