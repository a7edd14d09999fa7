//! Refuses, before anything runs, what this call could not honestly do.

use super::request::{Step, WriteForm, WriteRequest};
use crate::config::Config;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::rows::holds_cut_marker;
use crate::secrets::holds_mask;
use crate::sql::command::{Command, Form, Verb};
use crate::sql::{passwords, text};

pub fn check_step(request: &WriteRequest, index: usize, config: &Config) -> Result<()> {
    let step = &request.steps[index];
    let command = step.command();
    check_text(step, config)?;
    if command.form == Form::NonTransactional && !stands_alone(request, step) {
        return Err(Error::refused("This cannot run in a transaction. Send it alone to pg_execute, with only sql."));
    }
    if command.isolation.is_some() && command.isolation != request.script.isolation {
        return Err(Error::refused("A transaction has one isolation level. Leave out all but one."));
    }
    if command.creates_temporary && request.steps.len() == 1 && !request.is_dry {
        return Err(Error::refused(
            "A temporary object is gone when the call ends. Create and use it in one pg_execute_transaction, or \
             create an ordinary table.",
        ));
    }
    match lasting_effect(command) {
        Some(what) if request.is_dry => Err(not_reversible(what)),
        _ => Ok(()),
    }
}

/// The part of the check that does not depend on the rest of the call.
pub fn check_text(step: &Step, config: &Config) -> Result<()> {
    let command = step.command();
    if command.changes_structure && !config.policy.allow_ddl {
        return Err(ddl_is_off(&command.tag));
    }
    check_markers(&step.sql)?;
    if !config.masks.is_off() && holds_mask(&step.sql) {
        text::strings(&step.sql)?.iter().try_for_each(|string| check_value(string, config))?;
    }
    step.params.iter().try_for_each(|param| check_value(&param.text(), config))
}

/// Storing the mask would overwrite the secret that it stands for, and comparing with it would match the wrong rows.
pub fn check_value(text: &str, config: &Config) -> Result<()> {
    check_markers(text)?;
    if !config.masks.is_off() && holds_mask(text) {
        return Err(Error::refused(
            "This write holds [masked], which stands for a secret that was not shown. Leave that column out, or \
             change only the other parts of its value in SQL, as with replace() or jsonb_set().",
        ));
    }
    Ok(())
}

/// The steps with dynamic SQL, if the role is one that may not run it without a person's yes.
pub fn unchecked_for_superuser(session: &mut Session, steps: &[Step]) -> Result<Vec<usize>> {
    let dynamic: Vec<usize> = (0..steps.len()).filter(|index| steps[*index].command().dynamic_sql).collect();
    if dynamic.is_empty() || !session.read()?.can_be_superuser()? {
        return Ok(Vec::new());
    }
    if dynamic.iter().any(|index| passwords::hide(&steps[*index].sql) != steps[*index].sql) {
        return Err(Error::refused(
            "The person must see all of a superuser's dynamic SQL, and this holds a role's password, which is never \
             shown. Set the password in a statement of its own.",
        ));
    }
    Ok(dynamic)
}

/// The part of the check that depends on the server.
pub fn check_dry_run_on(command: &Command, version: u32) -> Result<()> {
    if command.verb == Verb::AlterSequence && version < 100000 {
        return Err(not_reversible("Before PostgreSQL 10, ALTER SEQUENCE takes effect at once"));
    }
    Ok(())
}

/// Whether nothing else in the call needs a transaction.
pub fn stands_alone(request: &WriteRequest, step: &Step) -> bool {
    matches!(request.form, WriteForm::Single) && step.expect_rows.is_none() && step.params.is_empty()
}

pub fn ddl_is_off(what: &str) -> Error {
    Error::refused(format!(
        "{what} changes the database's structure, and this server allows only data changes (PG_ALLOW_DDL). \
         Ask a person to run it."
    ))
}

/// A value that we showed in part must not be stored as if it were whole.
fn check_markers(text: &str) -> Result<()> {
    if holds_cut_marker(text) {
        return Err(Error::refused(
            "This write holds the marker of a cut value, so storing it would lose the rest. Change the value in SQL, \
             as with replace(), or read all of it in parts with substr().",
        ));
    }
    Ok(())
}

pub fn lasting_effect(command: &Command) -> Option<&'static str> {
    if command.form == Form::NonTransactional {
        Some("It runs outside any transaction")
    } else if command.sets_sequence {
        Some("setval changes its sequence for good")
    } else if command.keeps_statistics {
        Some("ANALYZE keeps its row estimates")
    } else if command.builds_index && command.body_changes_rows {
        Some("An index that is built in the block that changed the rows leaves its row count with the planner")
    } else {
        None
    }
}

fn not_reversible(what: &str) -> Error {
    Error::refused(format!("{what}, so a dry run cannot roll it back. Run it for real, or leave it out."))
}
