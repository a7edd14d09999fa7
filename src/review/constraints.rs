//! The subcommands about constraints. Foreign keys cannot stand on a copy, so the review keeps track of them itself.

use super::alter_table::SubcommandEffect;
use super::copy::CopyChange;
use super::reviewer::Reviewer;
use super::safer::{AlteredTable, default_name};
use super::schema::{SimulatedForeignKey, TableId};
use super::{LockMode, TableWork};
use crate::catalog::review::Layout;
use crate::error::Result;
use crate::sql::command::{ClauseKind, ConstraintAction, NewConstraint};

/// `sql` is the subcommand.
pub fn add(
    reviewer: &mut Reviewer,
    table: &AlteredTable,
    sql: &str,
    constraint: &NewConstraint,
) -> Result<SubcommandEffect> {
    let mut work = if constraint.is_unchecked { TableWork::None } else { TableWork::Scan };
    if constraint.kind == ClauseKind::ForeignKey {
        let name = add_foreign_key(reviewer, table.id, constraint)?.unwrap_or_else(|| table.name_of(constraint));
        return Ok(SubcommandEffect { work, safer: table.add_constraint(&name, constraint) });
    }
    if let Some(name) = constraint.name.as_ref().filter(|_| constraint.kind.builds_index()) {
        reviewer.schema.name_index(table.id, name);
    }
    if constraint.adopts_index {
        let guess = if constraint.kind == ClauseKind::Unique { TableWork::None } else { TableWork::Scan };
        return reviewer.work_of(table.id, sql, guess).map(SubcommandEffect::of);
    }
    let mut copy = reviewer.copy(table.id);
    if work == TableWork::None || !copy.is_worth_making() {
        copy.remember(CopyChange::Alter(sql.to_owned()));
        return Ok(SubcommandEffect::of(work));
    }
    // The copy shows which name the server would choose, and which columns may be NULL.
    let before = copy.layout()?.unwrap_or_default();
    let mut name = None;
    match copy.try_alter(sql)? {
        Ok(trial) => {
            let Layout { checks, tried_checks, .. } = &trial.after;
            name = match checks.iter().find(|check| !tried_checks.contains(&check.name)) {
                Some(check) => Some(copy.table.copy.checks.free_name(&check.name)),
                None => added_name(constraint, &before, &trial.after),
            };
            work = trial.work;
            copy.table.copy.layout = Some(trial.after);
        }
        Err(reason) if copy.settings.obstacle.is_none() => work = reviewer.findings.guess(work, &reason),
        Err(_) => {}
    }
    let mut steps = Vec::new();
    for column in constraint.columns.iter().filter(|_| constraint.kind == ClauseKind::PrimaryKey) {
        if !before.columns.iter().any(|known| known.name == *column && known.not_null) {
            steps.push(table.set_not_null(column));
        }
    }
    steps.push(table.add_constraint(&name.unwrap_or_else(|| table.name_of(constraint)), constraint));
    Ok(SubcommandEffect { work, safer: steps.into_iter().collect::<Option<Vec<_>>>().map(|steps| steps.concat()) })
}

/// The name that the constraint got on a copy. A primary key may bring NOT NULL constraints with it.
fn added_name(constraint: &NewConstraint, before: &Layout, after: &Layout) -> Option<String> {
    let first_word = |sql: &str| sql.split(|it: char| !it.is_alphabetic()).next().map(str::to_ascii_lowercase);
    let mut added = after.constraints.iter().filter(|new| before.constraints.iter().all(|old| old.name != new.name));
    added.find(|new| first_word(&new.sql) == first_word(&constraint.sql)).map(|new| new.name.clone())
}

/// Returns the key's name. None for any other kind of constraint, and if the table that it refers to is missing.
pub fn add_foreign_key(reviewer: &mut Reviewer, from: TableId, constraint: &NewConstraint) -> Result<Option<String>> {
    let Some((target, to_columns)) = constraint.references.clone() else { return Ok(None) };
    let Some(to) = reviewer.table(&target, false)? else { return Ok(None) };
    reviewer.lock(to, LockMode::TO_ADD_KEY, TableWork::None)?;
    let from_columns = constraint.columns.clone();
    let name = constraint.name.clone().unwrap_or_else(|| {
        let named_columns = if reviewer.version() >= 120000 { from_columns.len() } else { from_columns.len().min(1) };
        let table = reviewer.schema.table(from).facts.name.clone();
        let labels = (0..).map(|number| if number == 0 { "fkey".to_owned() } else { format!("fkey{number}") });
        let mut names = labels.map(|label| default_name(&table, &from_columns[..named_columns], &label));
        names.find(|name| reviewer.schema.foreign_key(from, name).is_none()).unwrap_or_default()
    });
    let is_valid = !constraint.is_unchecked;
    reviewer.schema.foreign_keys.push(SimulatedForeignKey {
        name: name.clone(),
        is_valid,
        from,
        to,
        from_columns,
        to_columns,
    });
    Ok(Some(name))
}

/// VALIDATE, DROP, ALTER or RENAME CONSTRAINT. `sql` is the subcommand.
pub fn alter(
    reviewer: &mut Reviewer,
    id: TableId,
    sql: &str,
    name: &str,
    action: &ConstraintAction,
) -> Result<TableWork> {
    let Some(key) = reviewer.schema.foreign_key(id, name) else {
        if *action == ConstraintAction::Validate {
            return reviewer.work_of(id, sql, TableWork::Scan);
        }
        reviewer.copy(id).remember(CopyChange::Alter(sql.to_owned()));
        return Ok(TableWork::None);
    };
    let to = key.to;
    match action {
        ConstraintAction::Drop => {
            reviewer.drop_foreign_keys(id, |key| (key.from == id && key.name == name).then_some(to))?;
        }
        ConstraintAction::StopEnforcing => {
            key.is_valid = false;
            reviewer.lock(to, LockMode::TO_DROP_KEY, TableWork::None)?;
        }
        ConstraintAction::RenameTo(new_name) => key.name.clone_from(new_name),
        ConstraintAction::Validate | ConstraintAction::Enforce if !key.is_valid => {
            key.is_valid = true;
            let lock = if *action == ConstraintAction::Enforce { LockMode::TO_ADD_KEY } else { LockMode::RowShare };
            reviewer.lock(to, lock, TableWork::None)?;
            return Ok(TableWork::Scan);
        }
        _ => {}
    }
    Ok(TableWork::None)
}
