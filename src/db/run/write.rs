//! Runs the statements of a write transaction.

use super::Batch;
use super::params::bind_texts;
use super::prepare::Prepared;
use super::read::{Sent, Window};
use super::row::ServerRow;
use super::wrapper::Wrapper;
use crate::db::{Transaction, WriteTransaction};
use crate::error::{Error, Kind, Result};
use crate::rows::Rows;
use crate::sql::guard::Form;
use postgres::Row;

/// SET ROLE could turn a member of a superuser role into one.
const IS_SUPERUSER: &str = "SELECT 1 FROM pg_roles WHERE rolsuper AND pg_has_role(session_user, oid, 'MEMBER')";

#[derive(Default)]
pub struct Written {
    pub rows_affected: u64,
    /// The first of the rows that the statement returned, if it is of a kind that returns any.
    pub rows: Option<Rows>,
}

/// A query that runs as part of an INSERT, UPDATE or DELETE, and so still sees the rows as they were.
pub struct SideQuery {
    /// More for the statement to return, each with a name. `rows` reads them from `"mcp result"`.
    pub returning: Vec<String>,
    /// Selects the three members of a `SideRow`.
    pub rows: String,
}

/// An int4 and two texts.
#[derive(Clone, Copy)]
pub struct SideRow<'a> {
    pub tag: i64,
    pub place: Option<&'a str>,
    pub image: Option<&'a str>,
}

impl WriteTransaction<'_> {
    /// Runs the statement to its end. One that returns rows needs the savepoint of a checkpoint.
    pub fn run(&mut self, prepared: &Prepared) -> Result<Written> {
        self.restore_search_path()?;
        let statement = prepared.statement;
        if statement.command.dynamic_sql {
            self.refuse_superuser()?;
        }
        let mut window = Window::new(prepared.columns(), usize::MAX, &self.session.limits());
        if window.rows.columns.is_empty() {
            let rows_affected = self.each_row(statement.text(), &prepared.bound, &mut |_| Ok(()))?;
            return Ok(Written { rows_affected, rows: None });
        }
        if statement.command.form == Form::Query
            && let Some(written) = self.run_wrapped(prepared, None, &mut |_| {})?
        {
            return Ok(written);
        }
        let rows_affected = if statement.command.form == Form::Report {
            let wrapper = Wrapper::unwrapped(window.rows.columns.len());
            self.each_row(statement.text(), &prepared.bound, &mut |row| {
                window.push(wrapper.fields(row));
                Ok(())
            })?
        } else {
            self.run_in_binary(prepared, &mut window)?
        };
        Ok(Written { rows_affected, rows: Some(window.rows) })
    }

    /// Runs the statement inside a WITH query, which prints its rows and may hold a side query. None if the server
    /// rejects that form, as it does for a table with rules; then nothing has run.
    pub fn run_wrapped(
        &mut self,
        prepared: &Prepared,
        side: Option<&SideQuery>,
        take: &mut dyn FnMut(SideRow),
    ) -> Result<Option<Written>> {
        self.restore_search_path()?;
        let mut window = Window::new(prepared.columns(), usize::MAX, &self.session.limits());
        let wrapper = self.wrapper(prepared, Some(window.cell_chars));
        let sql = wrapper.around_write(prepared.statement, window.limit + 1, side);
        let count_at = window.rows.columns.len().max(1);
        let mut rows_affected = 0;
        let sent = self.try_each_row(&sql, &prepared.bound, &mut |row| {
            match row.integer(count_at) {
                Some(count) => {
                    rows_affected = count.unsigned_abs();
                    window.push(wrapper.fields(row));
                }
                None => take(side_row(row)),
            }
            Ok(())
        })?;
        match sent {
            Sent::Ran(_) => {
                Ok(Some(Written { rows_affected, rows: Some(window.rows).filter(|rows| !rows.columns.is_empty()) }))
            }
            // A side query may wait for a lock that the statement itself does not need.
            Sent::Rejected(error) if error.kind == Kind::Sql || (side.is_some() && error.is_lock_timeout()) => {
                self.recover_from_parse()?;
                Ok(None)
            }
            Sent::Rejected(error) => Err(error),
        }
    }

    /// Runs SQL of our own that selects `SideRow`s, with text parameters.
    pub fn run_own(&mut self, sql: &str, params: Vec<String>, take: &mut dyn FnMut(SideRow)) -> Result<()> {
        self.restore_search_path()?;
        self.each_row(sql, &bind_texts(params), &mut |row| {
            take(side_row(row));
            Ok(())
        })?;
        Ok(())
    }

    /// Like `run_own`, for SQL that was made from parts of a prepared statement and has its parameters.
    pub fn run_derived(&mut self, prepared: &Prepared, sql: &str, take: &mut dyn FnMut(SideRow)) -> Result<()> {
        self.restore_search_path()?;
        self.each_row(sql, &prepared.bound, &mut |row| {
            take(side_row(row));
            Ok(())
        })?;
        Ok(())
    }

    /// Like `run_derived`, right after a checkpoint and for SQL with no rows. False if the server rejects it; then
    /// the transaction goes on from the checkpoint.
    pub fn try_derived(&mut self, prepared: &Prepared, sql: &str) -> Result<bool> {
        match self.run_derived(prepared, sql, &mut |_| {}) {
            Err(error) if error.kind == Kind::Sql || error.is_lock_timeout() => {
                self.back_to_checkpoint(Batch::default())?;
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// The pipeline has asked by now. This keeps any other path from running what nobody agreed to.
    pub(super) fn refuse_superuser(&mut self) -> Result<()> {
        if !self.session.terms.allows_dynamic_sql && self.can_be_superuser()? {
            return Err(unconfirmed_dynamic_sql());
        }
        Ok(())
    }
}

impl Transaction<'_> {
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

/// From a row's last three columns.
fn side_row(row: &Row) -> SideRow<'_> {
    let first = row.len() - 3;
    SideRow { tag: row.integer(first).unwrap_or(0), place: row.text(first + 1), image: row.text(first + 2) }
}
