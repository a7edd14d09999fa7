//! Has the server parse the caller's text. That proves it one whole statement, gives errors the caller's
//! positions, and tells the types of its columns and parameters.

use super::errors::statement_error;
use super::params::{Bound, Param};
use super::session::Session;
use crate::error::{Error, Kind, Result};
use crate::rows::Column;
use crate::sql::guard::Statement;
use crate::sql::placeholders::count_mismatch;
use postgres::types::{Kind as TypeKind, Type};
use std::sync::atomic::Ordering;

pub(super) struct Described {
    pub prepared: postgres::Statement,
    pub bound: Vec<(Bound, Type)>,
}

impl Described {
    pub fn columns(&self) -> Vec<Column> {
        let column =
            |column: &postgres::Column| Column { name: column.name().into(), type_name: column.type_().name().into() };
        self.prepared.columns().iter().map(column).collect()
    }
}

impl Session {
    /// The params with the types that this statement gives them, so that SQL derived from it reads them alike;
    /// and the number of columns that it returns.
    pub fn settle(&mut self, statement: &Statement, params: &[Param]) -> Result<(Vec<Param>, usize)> {
        let described = self.describe(statement, params)?;
        let settled = params.iter().zip(described.bound).map(|(param, (_, target))| param.declared_as(target));
        Ok((settled.collect(), described.prepared.columns().len()))
    }

    pub(super) fn describe(&mut self, statement: &Statement, params: &[Param]) -> Result<Described> {
        self.ensure_transaction()?;
        self.restore_search_path()?;
        let mut types: Vec<Option<Type>> = params.iter().map(|param| param.declared.clone()).collect();
        let mut first_error = None;
        let prepared = loop {
            let may_retype = types.contains(&None);
            match self.prepare(statement.text(), &types, Some(statement), may_retype)? {
                Ok(prepared) => break prepared,
                Err(error) if may_retype && use_natural_types(&error, params, &mut types) => {
                    self.recover()?;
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
        if prepared.params().len() != params.len() {
            return Err(count_mismatch(prepared.params().len(), params.len()));
        }
        let bind = |(param, target): (&Param, &Type)| Ok((param.bind(target)?, target.clone()));
        let bound = params.iter().zip(prepared.params()).map(bind).collect::<Result<_>>()?;
        if statement.traits.lingers {
            self.retire();
        }
        Ok(Described { prepared, bound })
    }

    /// The inner error is the server's verdict on the text. With `recoverable`, `recover` can undo it.
    pub(super) fn prepare(
        &mut self,
        sql: &str,
        types: &[Option<Type>],
        statement: Option<&Statement>,
        recoverable: bool,
    ) -> Result<Result<postgres::Statement>> {
        let transaction = self.ensure_transaction()?;
        let (writes, has_run) = (transaction.writes, transaction.has_run);
        if recoverable && has_run {
            self.batch("SAVEPOINT mcp_prepare")?;
        }
        let unspecified = || Type::new(String::new(), 0, TypeKind::Pseudo, String::new());
        let types: Vec<Type> = types.iter().map(|declared| declared.clone().unwrap_or_else(unspecified)).collect();
        self.start_step()?;
        let mut outcome = self.connection().client.prepare_typed(sql, &types);
        if let Err(error) = &outcome
            && self.lost_type_statements(error)
            && !(writes && has_run)
        {
            self.pools.saw_pooler.store(true, Ordering::Relaxed);
            self.retire();
            self.begin_again()?;
            outcome = self.connection().client.prepare_typed(sql, &types);
        }
        let prepared = match outcome.map_err(|error| self.failure(&error, statement)) {
            Ok(prepared) => prepared,
            Err(error) if error.kind == Kind::Sql => return Ok(Err(error)),
            Err(error) => return Err(error),
        };
        let mut used = prepared.params().iter().chain(prepared.columns().iter().map(|column| column.type_()));
        self.connection().has_type_statements |= used.any(|used| Type::from_oid(used.oid()).is_none());
        if recoverable && has_run {
            self.batch("RELEASE mcp_prepare")?;
        }
        self.ensure_transaction()?.prepared.push(prepared.clone());
        Ok(Ok(prepared))
    }

    /// Makes the transaction usable again after a recoverable `prepare` has failed.
    pub(super) fn recover(&mut self) -> Result<()> {
        if self.ensure_transaction()?.has_run {
            self.batch("ROLLBACK TO mcp_prepare; RELEASE mcp_prepare").map(drop)
        } else {
            self.begin_again()
        }
    }

    /// Old poolers answer that the statement does not exist; those that track statements hang up.
    fn lost_type_statements(&mut self, error: &postgres::Error) -> bool {
        let connection = self.connection();
        match statement_error(error) {
            Some(server) => matches!(server.code().code(), "26000" | "42P05"),
            None => connection.facts.pooled && connection.has_type_statements,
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
    chosen.iter().for_each(|&index| types[index] = Some(params[index].natural_type()));
    !chosen.is_empty()
}
