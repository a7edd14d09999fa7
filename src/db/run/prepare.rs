//! Has the server parse the caller's text. That proves it one whole statement, gives errors the caller's
//! positions, and tells the types of its columns and parameters.

use super::params::{Bound, Param};
use crate::db::Transaction;
use crate::db::errors::statement_error;
use crate::db::transaction::Progress;
use crate::error::{Error, Kind, Result};
use crate::rows::Column;
use crate::sql::guard::Statement;
use crate::sql::placeholders::count_mismatch;
use postgres::types::{Kind as TypeKind, Type};
use std::sync::atomic::Ordering;

/// A statement that the server has accepted, with its parameters ready to send.
pub struct Prepared<'a> {
    pub statement: &'a Statement,
    pub(super) handle: postgres::Statement,
    pub(super) bound: Vec<(Bound, Type)>,
}

impl Prepared<'_> {
    pub fn returns_rows(&self) -> bool {
        !self.handle.columns().is_empty()
    }

    pub(super) fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for column in self.handle.columns() {
            columns.push(Column { name: column.name().into(), type_name: column.type_().name().into() });
        }
        columns
    }
}

impl Transaction<'_> {
    pub fn prepare<'a>(&mut self, statement: &'a Statement, params: &[Param]) -> Result<Prepared<'a>> {
        self.restore_search_path()?;
        let mut types: Vec<Option<Type>> = params.iter().map(|param| param.declared.clone()).collect();
        // Each guess at the types that the server rejects aborts the transaction, unless a savepoint catches it.
        let needs_savepoint = types.contains(&None) && self.progress == Progress::Something;
        if needs_savepoint {
            self.session.send("SAVEPOINT mcp_prepare")?;
        }
        let mut first_error = None;
        let handle = loop {
            match self.parse(statement.text(), &types, Some(statement)) {
                Ok(handle) => break handle,
                Err(error) if error.kind != Kind::Sql => return Err(error),
                Err(error) if use_natural_types(&error, params, &mut types) => {
                    self.recover_from_parse()?;
                    first_error.get_or_insert(error);
                }
                Err(error)
                    if params.is_empty() && error.sqlstate() == Some("42601") && statement.text().contains('?') =>
                {
                    return Err(error.hint("Correct the syntax. A ? is a placeholder only when params has values."));
                }
                Err(error) => return Err(first_error.unwrap_or(error)),
            }
        };
        if needs_savepoint {
            self.session.send("RELEASE mcp_prepare")?;
        }
        if handle.params().len() != params.len() {
            return Err(count_mismatch(handle.params().len(), params.len()));
        }
        let mut bound = Vec::new();
        for (param, target) in params.iter().zip(handle.params()) {
            bound.push((param.bind(target)?, target.clone()));
        }
        if statement.command.lingers {
            self.close_connection_afterwards();
        }
        Ok(Prepared { statement, handle, bound })
    }

    /// The oid and modifier of the type that the caller's SQL means by this text, as in `numeric(8, 2)`.
    /// For a domain they are those of its base type.
    pub fn resolve_type(&mut self, type_text: &str) -> Result<Option<(u32, i32)>> {
        self.restore_search_path()?;
        let handle = self.parse(&format!("SELECT CAST(NULL AS {type_text}\n)"), &[], None)?;
        Ok(handle.columns().first().map(|column| (column.type_().oid(), column.type_modifier())))
    }

    fn parse(
        &mut self,
        sql: &str,
        types: &[Option<Type>],
        statement: Option<&Statement>,
    ) -> Result<postgres::Statement> {
        let unspecified = Type::new(String::new(), 0, TypeKind::Pseudo, String::new());
        let types: Vec<Type> = types.iter().map(|declared| declared.as_ref().unwrap_or(&unspecified).clone()).collect();
        self.session.start_step()?;
        let mut outcome = self.session.connection().client.prepare_typed(sql, &types);
        if outcome.as_ref().is_err_and(|error| self.lost_type_statements(error)) {
            self.session.pools.saw_pooler.store(true, Ordering::Relaxed);
            self.close_connection_afterwards();
            if self.progress != Progress::Nothing {
                let message = "A connection pooler changed the backend, and nothing was committed";
                return Err(Error::connection(message, "Try again; the next call allows for the pooler."));
            }
            self.start_over()?;
            outcome = self.session.connection().client.prepare_typed(sql, &types);
        }
        let handle = outcome.map_err(|error| self.session.failure(&error, statement))?;
        let mut used = handle.params().iter().chain(handle.columns().iter().map(|column| column.type_()));
        self.session.connection().has_type_statements |= used.any(|used| Type::from_oid(used.oid()).is_none());
        self.session.held().prepared.push(handle.clone());
        Ok(handle)
    }

    /// Makes the transaction usable again after the server has rejected a statement before running any of it.
    pub(super) fn recover_from_parse(&mut self) -> Result<()> {
        let savepoint = match self.progress {
            Progress::Nothing => return self.start_over(),
            Progress::AtSavepoint => "mcp_step",
            Progress::Something => "mcp_prepare",
        };
        self.session.send(&format!("ROLLBACK TO {savepoint}"))?;
        Ok(())
    }

    /// Old poolers answer that the statement does not exist; those that track statements hang up.
    fn lost_type_statements(&mut self, error: &postgres::Error) -> bool {
        match statement_error(error) {
            Some(server) => matches!(server.code().code(), "26000" | "42P05"),
            None => self.facts.pooled && self.session.connection().has_type_statements,
        }
    }
}

/// In `? IS NULL` or `generate_series(?, ?)` the statement suggests no type, so the JSON value must.
/// Returns whether any type changed.
fn use_natural_types(error: &Error, params: &[Param], types: &mut [Option<Type>]) -> bool {
    let untyped = || (0..params.len()).filter(|&index| types[index].is_none());
    let chosen: Vec<usize> = match error.sqlstate() {
        Some("42P18" | "42P08") => {
            let digits =
                error.message.split('$').nth(1).and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
            let number = digits.and_then(|digits| digits.parse::<usize>().ok());
            untyped().filter(|index| Some(index + 1) == number).collect()
        }
        // Strings stay open to inference for as long as typing the others may be enough.
        Some("42725" | "42804") => {
            match untyped().filter(|&index| params[index].natural_type() != Type::TEXT).collect::<Vec<_>>() {
                others if others.is_empty() => untyped().collect(),
                others => others,
            }
        }
        _ => Vec::new(),
    };
    for &index in &chosen {
        types[index] = Some(params[index].natural_type());
    }
    !chosen.is_empty()
}
