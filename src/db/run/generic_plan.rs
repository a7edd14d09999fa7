//! Plans a statement whose `$n` have no values.
//!
//! PREPARE does that on every version from 12, and takes types for the parameters that suggest none. No rollback
//! removes a prepared statement, so ours is deallocated within the transaction, before a pooler lends the backend.

use crate::db::batch::Batch;
use crate::db::transaction::{Transaction, WorkSoFar};
use crate::error::{Error, Kind, Result};
use crate::sql::guard::Statement;
use crate::sql::normalized;
use postgres::error::ErrorPosition;
use std::hash::{BuildHasher, RandomState};

const MAX_PARAMETERS: usize = 65_535;
const MAX_GUESSES: usize = 100;
const UNKNOWN: &str = "pg_catalog.unknown";
const INTEGER: &str = "pg_catalog.int4";
const TEXT: &str = "pg_catalog.text";
const LEAVE_SAVEPOINT: &str = "ROLLBACK TO mcp_generic; RELEASE mcp_generic";

/// A statement that the server has accepted without values. Nothing of it exists on the server between plans.
pub struct GenericStatement {
    name: String,
    /// Our own EXPLAIN clause.
    explain: String,
    body: String,
    types: Vec<&'static str>,
    keeps_all_partitions: bool,
}

impl Transaction<'_> {
    /// `statement` comes from `Statement::explain`.
    pub fn prepare_generic(&mut self, statement: &Statement) -> Result<GenericStatement> {
        if self.facts.version < 120000 {
            return Err(Error::arguments("A plan for $n without values needs PostgreSQL 12. Give params."));
        }
        let mut generic = GenericStatement::new(statement)?;
        self.send(Batch::of("SAVEPOINT mcp_generic"))?;
        self.progress = WorkSoFar::Something;
        let mut guessed = Vec::new();
        let mut first_error = None;
        while let Some((error, position)) = self.try_prepare(&generic)? {
            if guessed.len() == MAX_GUESSES || !generic.guess_type(&error, position, &mut guessed) {
                self.send(Batch::of(LEAVE_SAVEPOINT))?;
                return Err(with_values_hint(if error.sqlstate() == Some("42883") {
                    first_error.unwrap_or(error)
                } else {
                    error
                }));
            }
            first_error.get_or_insert(error);
            self.send(Batch::of("ROLLBACK TO mcp_generic"))?;
        }
        self.clean_up(&format!("DEALLOCATE {}; RELEASE mcp_generic", generic.name))?;
        Ok(generic)
    }

    /// The whole text of the plan. It takes one round trip.
    pub fn generic_plan(&mut self, generic: &mut GenericStatement) -> Result<String> {
        let GenericStatement { name, explain, .. } = &*generic;
        let mut batch = Batch::of("SAVEPOINT mcp_generic; SET LOCAL plan_cache_mode = force_generic_plan");
        if generic.keeps_all_partitions {
            batch.command("SET LOCAL enable_partition_pruning = off");
        }
        batch.command(generic.prepare_sql());
        batch.command(format!("{explain} EXECUTE {name}({})", vec!["NULL"; generic.types.len()].join(",")));
        batch.command(format!("DEALLOCATE {name}; {LEAVE_SAVEPOINT}"));
        let plan = match self.send(batch) {
            Ok(answers) => answers.texts("QUERY PLAN").join("\n"),
            Err(error) => {
                // The first failure is the one to report, and a failed cleanup closes the connection.
                let _ = self.clean_up_failed_plan(name);
                return Err(with_values_hint(error));
            }
        };
        // The NULLs that stand in for the values match no partition, and EXPLAIN leaves those out.
        if !generic.keeps_all_partitions && has_removed_subplans(&plan) {
            generic.keeps_all_partitions = true;
            return self.generic_plan(generic);
        }
        Ok(plan)
    }

    /// Gives the server's objection, with its character position. Sent by itself, the text is proved one statement.
    fn try_prepare(&mut self, generic: &GenericStatement) -> Result<Option<(Error, usize)>> {
        self.session.start_step()?;
        let outcome = self.session.connection().client.execute_typed(&generic.prepare_sql(), &[]);
        let Err(failure) = outcome else { return Ok(None) };
        let error = self.session.failure(&failure, None);
        if error.sqlstate().is_none() || matches!(error.kind, Kind::Connection | Kind::Timeout) {
            return Err(error);
        }
        match failure.as_db_error().and_then(|server| server.position()) {
            Some(ErrorPosition::Original(position)) => Ok(Some((error, *position as usize))),
            _ => Ok(Some((error, 0))),
        }
    }

    fn clean_up_failed_plan(&mut self, name: &str) -> Result<()> {
        let mut batch = Batch::of(LEAVE_SAVEPOINT);
        batch.look_up("remaining", "SELECT 1 FROM pg_prepared_statements WHERE name = $1", &[name]);
        if self.send(batch).inspect_err(|_| self.close_connection_afterwards())?.texts("remaining").is_empty() {
            return Ok(());
        }
        self.clean_up(&format!("DEALLOCATE {name}"))
    }

    /// A pooler discards a backend whose client leaves in the middle of a transaction.
    fn clean_up(&mut self, sql: &str) -> Result<()> {
        self.send(Batch::of(sql)).map(drop).inspect_err(|_| self.close_connection_afterwards())
    }
}

impl GenericStatement {
    fn new(statement: &Statement) -> Result<Self> {
        let (explain, body) = statement.text().split_at(statement.text().find(')').map_or(0, |end| end + 1));
        let mut types = Vec::new();
        for (_, number) in normalized::parameters(body) {
            if !(1..=MAX_PARAMETERS).contains(&number) {
                return Err(Error::arguments(format!("Number the placeholders from $1 to at most ${MAX_PARAMETERS}.")));
            }
            // A number that the statement skips needs a type too.
            types.resize(types.len().max(number), TEXT);
            types[number - 1] = UNKNOWN;
        }
        let name = format!("mcp_generic_{:016x}", RandomState::new().hash_one(()));
        Ok(Self { name, explain: explain.to_owned(), body: body.to_owned(), types, keeps_all_partitions: false })
    }

    fn prepare_sql(&self) -> String {
        let types = if self.types.is_empty() { String::new() } else { format!("({})", self.types.join(",")) };
        format!("PREPARE {}{types} AS {}", self.name, self.body)
    }

    /// Types a parameter that the server could not, as in `$1 IS NULL` or `$1 + $2`. Returns whether there was one.
    fn guess_type(&mut self, error: &Error, position: usize, guessed: &mut Vec<usize>) -> bool {
        let (index, type_name) = match error.sqlstate() {
            Some("42P18") => {
                let named = normalized::parameters(&error.message).pop();
                (named.and_then(|(_, number)| number.checked_sub(1)), TEXT)
            }
            Some("42725") => (self.untyped_parameter_from(position), INTEGER),
            // No function or operator takes the integer that was just tried.
            Some("42883") => (guessed.last().copied(), TEXT),
            _ => return false,
        };
        let Some(index) = index.filter(|&index| self.types.get(index).is_some_and(|known| *known != type_name)) else {
            return false;
        };
        self.types[index] = type_name;
        guessed.push(index);
        true
    }

    fn untyped_parameter_from(&self, position: usize) -> Option<usize> {
        let sql = self.prepare_sql();
        let (from, _) = sql.char_indices().nth(position.checked_sub(1)?)?;
        let later = normalized::parameters(&sql).into_iter().filter(|(offset, _)| *offset >= from);
        later.map(|(_, number)| number - 1).find(|&index| self.types[index] == UNKNOWN)
    }
}

fn has_removed_subplans(plan: &str) -> bool {
    plan.split("Subplans Removed").skip(1).any(|rest| !rest.trim_start_matches(['"', ':', ' ']).starts_with('0'))
}

/// For the errors that the lack of values can cause.
fn with_values_hint(error: Error) -> Error {
    match error.sqlstate() {
        Some("42P18" | "42P08" | "42725" | "42804" | "42883" | "23502" | "23514") => {
            error.hint("If a $n is the cause, cast it, as in $1::date, or give params.")
        }
        Some("42803" | "42P10") => error.hint("Where two $n stand for the same constant, give them the same number."),
        _ => error,
    }
}
