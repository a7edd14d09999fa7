//! The course of a write call, for one statement or many: check, confirm, run, then commit or roll back.

use super::arguments::{Argument, Arguments, Shape, optional};
use super::report::Report;
use super::{Call, confirm, dry_run};
use crate::config::Config;
use crate::db::Param;
use crate::error::{Error, Kind, Result};
use crate::sql::guard::{self, Access, Form, Statement};
use serde_json::{Map, Value};

pub const DRY_RUN: Argument =
    optional("dry_run", Shape::Flag, "Run it, report rows, cascades and locks, then roll back");
pub const EXPECT_ROWS: Argument =
    optional("expect_rows", Shape::Count, "Roll back unless exactly this many rows are affected");

pub struct Write {
    sql: String,
    statement: Statement,
    params: Vec<Param>,
    expect_rows: Option<u64>,
    /// Nothing else in the call needs a transaction.
    is_alone: bool,
}

impl Write {
    pub fn check(arguments: &Arguments, access: Access, config: &Config) -> Result<Self> {
        let params = arguments.params();
        let statement = guard::check(arguments.sql(), params.len(), access, &config.limits)?;
        let expect_rows = arguments.count("expect_rows");
        let is_alone = access == Access::Write && expect_rows.is_none() && params.is_empty();
        if statement.traits.form == Form::NonTransactional && !is_alone {
            return Err(Error::refused(
                "This cannot run in a transaction. Send it alone to pg_execute, with only sql.",
            ));
        }
        Ok(Self { sql: arguments.sql().to_owned(), statement, params, expect_rows, is_alone })
    }
}

pub fn run(call: &mut Call, writes: &[Write], access: Access) -> Result<Vec<Report>> {
    let at = |index: usize| {
        move |error: Error| {
            if access == Access::Transaction { error.with("statement_index", index) } else { error }
        }
    };
    let is_dry = call.arguments.flag("dry_run");
    if is_dry {
        for (index, write) in writes.iter().enumerate() {
            dry_run::check_reversible(call.session, &write.statement).map_err(at(index))?;
        }
    } else {
        let asked: Vec<(&str, &Statement)> =
            writes.iter().map(|write| (write.sql.as_str(), &write.statement)).collect();
        confirm::destruction(call, &asked)?;
    }
    if let [write] = writes
        && write.statement.traits.form == Form::NonTransactional
    {
        return run_outside_transaction(call, write);
    }

    call.session.begin_write()?;
    let mut reports = Vec::new();
    for (index, write) in writes.iter().enumerate() {
        call.current_sql.clone_from(&write.sql);
        match run_one(call, write, is_dry, index + 1 == writes.len()) {
            Err(error) if write.is_alone && !is_dry && needs_no_transaction(&write.statement, &error) => {
                return run_outside_transaction(call, write);
            }
            outcome => reports.push(outcome.map_err(at(index))?),
        }
    }
    // Rolled back before the reply, which says that it was.
    if is_dry {
        call.session.release()
    } else {
        call.session.commit()?
    }
    Ok(reports)
}

/// The members that say how the call ended.
pub fn ending(call: &Call) -> Map<String, Value> {
    let is_dry = call.arguments.flag("dry_run");
    let mut ending = Map::from_iter([("committed".to_owned(), (!is_dry).into())]);
    if is_dry {
        ending.insert("dry_run".into(), true.into());
        ending.insert("note".into(), "Rolled back. Sequences may have advanced.".into());
    }
    ending
}

fn run_one(call: &mut Call, write: &Write, is_dry: bool, is_last: bool) -> Result<Report> {
    let Write { statement, params, .. } = write;
    let mut report = match is_dry {
        true => dry_run::rehearse(call, statement, params, is_last)?,
        false => Report { written: call.session.write(statement, params, usize::MAX)?, ..Report::default() },
    };
    report.command.clone_from(&statement.traits.command);
    let actual = report.written.rows_affected;
    match write.expect_rows {
        Some(expected) if expected != actual => Err(Error::new(
            Kind::UnexpectedRows,
            format!("Expected {expected} row(s) but {actual} were affected; everything was rolled back"),
        )
        .with("rows_affected", actual)
        .hint("Check the WHERE clause; dry_run without expect_rows shows the rows.")),
        _ => Ok(report),
    }
}

/// Which forms of CLUSTER, REINDEX and ALTER TYPE cannot run in one varies, and the server says so before it acts.
/// With a context, the complaint comes from inside a function, and so something has run.
fn needs_no_transaction(statement: &Statement, error: &Error) -> bool {
    statement.traits.form == Form::Utility && error.sqlstate() == Some("25001") && !error.fields.contains_key("context")
}

fn run_outside_transaction(call: &mut Call, write: &Write) -> Result<Vec<Report>> {
    call.session.write_outside_transaction(&write.statement)?;
    Ok(vec![Report { command: write.statement.traits.command.clone(), ..Report::default() }])
}
