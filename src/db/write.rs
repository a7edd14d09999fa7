//! Runs writes, inside the session's transaction or, for the few that need it, outside any.

use super::describe::Described;
use super::errors::{cause, statement_error};
use super::params::{Bound, Param};
use super::read::Window;
use super::session::Session;
use super::wrapper::{Wrapper, integer, raw};
use crate::error::{Error, Kind, Result};
use crate::rows::Rows;
use crate::sql::guard::{Form, Statement};
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;

/// SET ROLE could turn a member of a superuser role into one.
const IS_SUPERUSER: &str = "\
    SELECT 1 FROM pg_catalog.pg_roles WHERE rolsuper AND pg_catalog.pg_has_role(session_user, oid, 'MEMBER')";

/// Binary rows kept for printing: enough for any result, which shows at most four bytes a character.
const KEPT_BYTES_PER_CHAR: usize = 4;

#[derive(Default)]
pub struct Written {
    pub rows_affected: u64,
    /// What the statement returned, if it is of a kind that returns rows.
    pub rows: Option<Rows>,
}

impl Session {
    /// Runs the statement to its end, and keeps at most `limit` of the rows that it returns.
    pub fn write(&mut self, statement: &Statement, params: &[Param], limit: usize) -> Result<Written> {
        let described = self.describe(statement, params)?;
        if statement.traits.dynamic_sql && !self.batch(IS_SUPERUSER)?.is_empty() {
            return Err(Error::refused(
                "A superuser's body may not run dynamic SQL (EXECUTE), which the guard cannot read. \
                 Write the statements out, or connect as an ordinary role.",
            ));
        }
        let mut window = Window::new(described.columns(), limit, &self.limits());
        let rows_affected = match statement.traits.form {
            _ if window.rows.columns.is_empty() => {
                let rows_affected = self.each_row(statement.text(), &described.bound, &mut |_| Ok(()))?;
                return Ok(Written { rows_affected, rows: None });
            }
            Form::Report => {
                let wrapper = Wrapper::unwrapped(window.rows.columns.len());
                self.each_row(statement.text(), &described.bound, &mut |row| {
                    window.push(wrapper.fields(row));
                    Ok(())
                })?
            }
            Form::Query => self.write_wrapped(statement, &described, &mut window)?,
            _ => self.print_binary(&described.prepared, &described.bound, &mut window)?,
        };
        Ok(Written { rows_affected, rows: Some(window.rows) })
    }

    /// For VACUUM and its kind, which commit as they go.
    pub fn write_outside_transaction(&mut self, statement: &Statement) -> Result<()> {
        let tag = self.leave_transaction()?;
        let statement = &statement.clone().prefixed(&tag);
        // Behind a pooler a plain SET would reach other clients, so there only the watchdog limits it.
        if !self.connection().facts.pooled {
            let timeouts = self.timeouts("SESSION", true);
            self.batch(&format!("{timeouts} {}", self.pinned_settings("SESSION")))?;
        }
        self.watch.point_of_no_return(self.limits().statement_timeout)?;
        let Err(error) = self.connection().client.execute_typed(statement.text(), &[]) else { return Ok(()) };
        if statement_error(&error).is_none() {
            self.retire();
            return Err(Error::outcome_unknown(&cause(&error)));
        }
        let error = super::errors::convert(&error, Some(statement));
        let may_leave_index = statement.traits.command.contains("INDEX")
            && (error.kind == Kind::Timeout || error.sqlstate().is_some_and(|code| code.starts_with('2')));
        Err(match may_leave_index {
            true => {
                error.hint("An invalid index may be left behind: pg_describe_table shows it. Drop it, then try again.")
            }
            false => error,
        })
    }

    /// Tries something inside a write transaction. If the server refuses it, the transaction goes on without it.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.restore_search_path()?;
        self.batch("SAVEPOINT mcp_attempt")?;
        self.ensure_transaction()?.has_run = true;
        match work(self) {
            Ok(value) => self.batch("RELEASE mcp_attempt").map(|_| Some(value)),
            Err(error) if matches!(error.kind, Kind::Sql | Kind::Refused | Kind::Arguments) => {
                self.ensure_transaction()?.hidden_path = None;
                self.batch("ROLLBACK TO mcp_attempt; RELEASE mcp_attempt").map(|_| None)
            }
            Err(error) => Err(error),
        }
    }

    fn write_wrapped(&mut self, statement: &Statement, described: &Described, window: &mut Window) -> Result<u64> {
        let wrapper = self.wrapper(described, Some(window.cell_chars));
        let sql = wrapper.around_write(statement.text(), window.limit + 1)?;
        let types: Vec<Option<Type>> = described.bound.iter().map(|(_, target)| Some(target.clone())).collect();
        // Rules, for one, keep a statement out of a WITH clause. Nothing has run when the server says so.
        if self.prepare(&sql, &types, None, true)?.is_err() {
            self.recover()?;
            let prepared = self.prepare(statement.text(), &types, Some(statement), false)??;
            return self.print_binary(&prepared, &described.bound, window);
        }
        let mut count = 0;
        self.each_row(&sql, &described.bound, &mut |row| {
            count = raw(row, row.len() - 1).map_or(0, integer).unsigned_abs();
            window.push(wrapper.fields(row));
            Ok(())
        })?;
        Ok(count)
    }

    /// For what cannot be wrapped: takes the rows in binary, and sends those it will show back to be printed.
    fn print_binary(
        &mut self,
        prepared: &postgres::Statement,
        bound: &[(Bound, Type)],
        window: &mut Window,
    ) -> Result<u64> {
        self.start_step()?;
        self.ensure_transaction()?.has_run = true;
        let mut bytes_left = self.limits().result_chars * KEPT_BYTES_PER_CHAR;
        let mut kept: Vec<Vec<(Bound, Type)>> = Vec::new();
        let client = &mut self.connection().client;
        let mut run = || {
            let mut rows = client.query_raw(prepared, bound.iter().map(|(value, _)| value))?;
            while let Some(row) = rows.next()? {
                if kept.len() == window.limit || bytes_left == 0 {
                    window.rows.more = true;
                    continue;
                }
                bytes_left = bytes_left.saturating_sub(row.raw_size_bytes());
                let value = |(index, column): (usize, &postgres::Column)| {
                    (Bound::Binary(raw(&row, index).map(<[u8]>::to_vec)), column.type_().clone())
                };
                kept.push(prepared.columns().iter().enumerate().map(value).collect());
            }
            Ok(rows.rows_affected().unwrap_or_default())
        };
        let count = run().map_err(|error| self.failure(&error, None))?;

        let wrapper = Wrapper::new(prepared.columns(), Some(window.cell_chars), &self.connection().facts);
        let placeholders: Vec<String> = (1..=prepared.columns().len()).map(|number| format!("${number}")).collect();
        let sql = wrapper.around_query(&format!("SELECT {}", placeholders.join(",")), None);
        for values in kept {
            self.each_row(&sql, &values, &mut |row| {
                window.push(wrapper.fields(row));
                Ok(())
            })?;
        }
        Ok(count)
    }
}
