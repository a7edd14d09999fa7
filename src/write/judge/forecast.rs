//! Works out what statements would destroy without running them, where their text or plan already shows a danger.
//! Running them to find out would take the very locks, or do the very work, that the question is about.

use super::impact::{Concern, Impact, Loss};
use super::rows_ahead::count_rows;
use crate::catalog::counting::{self, NamedRelation, Reach};
use crate::catalog::description::LEAST_VERSION;
use crate::catalog::preview::PreviewRequest;
use crate::compare::keeps_every_value;
use crate::db::Transaction;
use crate::error::Result;
use crate::sql::command::{Command, Create, CreateDetails, Danger, Form, Name, TableAction, Utility, Verb};
use crate::sql::script::ScriptEntry;
use crate::sql::text;
use crate::write::made::{CreatedObjects, family};
use crate::write::record::add_change;
use crate::write::request::Step;
use std::collections::HashMap;

/// A call of more steps is not looked at more closely than it must be, since each look takes round trips.
pub const SHORT_CALL: usize = 50;

pub const TOO_OLD_FOR_UNDO: &str = "The undo of DDL needs PostgreSQL 12";
pub const ANY_SEQUENCE: &str = "a sequence, with setval";

pub struct Forecast {
    /// It has no concerns about counts, which are judged together with what has run.
    pub impact: Impact,
    /// Running the steps would show no further reason to ask, as far as their text tells.
    pub is_complete: bool,
}

/// The first of the steps is the next to run. It leaves the transaction as it found it.
pub fn forecast(
    transaction: &mut Transaction,
    (steps, entries): (&[Step], &[ScriptEntry]),
    made: &CreatedObjects,
    with_rows: bool,
) -> Result<Forecast> {
    let is_counted = |command: &Command| {
        let is_worth_it =
            command.change.as_ref().is_some_and(|it| steps.len() <= SHORT_CALL || it.pinned_columns.is_empty());
        with_rows && is_worth_it && matches!(command.verb, Verb::Update | Verb::Delete)
    };
    let mut forecast = Forecast { impact: Impact::default(), is_complete: false };
    if !steps
        .iter()
        .map(Step::command)
        .any(|command| is_counted(command) || !command.dangers.is_empty() || made_policy(command).is_some())
    {
        return Ok(forecast);
    }
    forecast.impact.is_forecast = true;
    let count_phase = |phase: &mut usize, entry: &ScriptEntry| {
        *phase += usize::from(entry.starts_phase || entry.stands_alone);
        Some(*phase)
    };
    let (phases, mut last_made): (Vec<usize>, _) = (entries.iter().scan(0, count_phase).collect(), HashMap::new());
    for (index, step) in steps.iter().enumerate() {
        for each in &step.command().utilities {
            if let Utility::Create(Create { kind, name: Some(name), .. }) = &each.utility {
                last_made.insert((family(kind), name.last(), phases[index]), index);
            } else if let Utility::AlterTable(alter) = &each.utility {
                for action in alter.actions() {
                    let TableAction::AddConstraint(constraint) = action else { continue };
                    last_made.extend(
                        constraint
                            .name
                            .as_deref()
                            .map(|name| (("constraint".to_owned(), name, phases[index]), index + 1)),
                    );
                }
            }
        }
    }
    transaction.tentatively(|transaction| {
        forecast.is_complete = with_rows && steps.len() <= SHORT_CALL && !may_run_code(transaction, steps)?;
        for (index, step) in steps.iter().enumerate() {
            if only_changes_settings(step) {
                let prepared = transaction.prepare(&step.statement, &step.params)?;
                transaction.read_derived(&prepared, step.statement.text())?;
                continue;
            }
            // A sequence is judged just before it is set, because its new value may depend on the steps before.
            for danger in
                step.command().dangers.iter().filter(|it| index == 0 || !matches!(it, Danger::SetSequence { .. }))
            {
                if !is_made_again(danger, &last_made, index, phases[index]) {
                    forecast.add_danger(transaction, step, danger, made)?;
                }
            }
            forecast.impact.concerns.extend(new_policy(transaction, step)?);
            // What other DDL loses or lays open, only the schema before and after shows.
            let command = step.command();
            forecast.is_complete &= !command.changes_structure || command.dangers.len() >= alterations(command);
            if is_counted(step.command()) {
                forecast.add_rows(transaction, step)?;
            }
        }
        Ok(())
    })?;
    if transaction.facts().version < LEAST_VERSION && steps.iter().any(|step| step.command().changes_structure) {
        forecast.impact.no_undo = Some(TOO_OLD_FOR_UNDO.to_owned());
    }
    let count = forecast.impact.concerns.len();
    super::counts::drop_concerns_about_nothing(&mut forecast.impact, transaction)?;
    forecast.is_complete &= forecast.impact.concerns.len() == count;
    Ok(forecast)
}

pub fn policy_concern(table: &str, policy: &str, is_new: bool) -> Concern {
    let how = match is_new {
        true => format!("the new policy {policy} lets more rows through"),
        false => format!("the policy {policy} changes, and may let more rows through"),
    };
    Concern::new(Loss::Weakens, table).part(policy, how)
}

/// For a step that makes a permissive policy, if its table is guarded already and has no policy of that name.
fn new_policy(transaction: &mut Transaction, step: &Step) -> Result<Option<Concern>> {
    let Some((policy, table)) = made_policy(step.command()) else { return Ok(None) };
    let found = transaction.tentatively(|transaction| counting::named(transaction, table.sql()))?.flatten();
    let is_new =
        |table: &NamedRelation| table.has_row_security && table.policies.iter().all(|(name, _)| name != policy);
    let table = found.filter(|table| is_new(table) && !text::names(&step.sql).contains("restrictive"));
    Ok(table.map(|table| policy_concern(&table.name, policy, true).about(table.oid, 0)))
}

fn made_policy(command: &Command) -> Option<(&str, &Name)> {
    match &command.utilities.first()?.utility {
        Utility::Create(Create { kind, name: Some(name), details: CreateDetails::OnTable(table), .. })
            if kind == "policy" =>
        {
            Some((name.last(), table))
        }
        _ => None,
    }
}

fn alterations(command: &Command) -> usize {
    match command.utilities.first().map(|each| &each.utility) {
        Some(Utility::AlterTable(alter)) => alter.subcommands.len(),
        _ => 1,
    }
}

/// Whether a later step of its phase makes again what this one drops, and that holds no rows. `last_made` gives such steps' numbers.
fn is_made_again(
    danger: &Danger,
    last_made: &HashMap<(String, &str, usize), usize>,
    index: usize,
    phase: usize,
) -> bool {
    let is_made = |kind: &str, name: &str| last_made.get(&(family(kind), name, phase)).is_some_and(|at| *at > index);
    match danger {
        Danger::DropObject { kind, name, .. } => is_made(kind, name.last()),
        Danger::DropPolicy { policy, .. } => is_made("policy", policy),
        Danger::DropRelations { names, .. } => names
            .iter()
            .all(|name| ["view", "materialized view", "index"].iter().any(|kind| is_made(kind, name.last()))),
        _ => false,
    }
}

impl Forecast {
    /// A step that fails here, as one does on a table that is still to be created, is judged when it has run.
    fn add_danger(
        &mut self,
        transaction: &mut Transaction,
        step: &Step,
        danger: &Danger,
        made: &CreatedObjects,
    ) -> Result<()> {
        let found = transaction.tentatively(|transaction| concerns(transaction, step, danger, made))?;
        // What goes with an object, and whether a column loses any value, only running it shows.
        let is_unsure =
            matches!(danger, Danger::DropObject { .. } | Danger::DropColumn { .. } | Danger::ChangeType { .. });
        self.is_complete &= found.is_some() && !is_unsure;
        let unknown = matches!(danger, Danger::SetSequence { .. }).then(any_sequence);
        for concern in found.unwrap_or_else(|| unknown.into_iter().collect()) {
            self.impact.add_concern(concern);
        }
        Ok(())
    }

    fn add_rows(&mut self, transaction: &mut Transaction, step: &Step) -> Result<()> {
        let mut guess = None;
        let counted = transaction.tentatively(|transaction| count_rows(transaction, step, &mut guess))?.flatten();
        self.is_complete &= counted.is_some();
        self.impact.is_estimate |= counted.is_none() && guess.is_some();
        for change in counted.unwrap_or_else(|| guess.into_iter().collect()) {
            add_change(&mut self.impact.changes, change);
        }
        Ok(())
    }
}

fn may_run_code(transaction: &mut Transaction, steps: &[Step]) -> Result<bool> {
    if steps.iter().any(|step| step.command().form == Form::Procedure || step.has_nested_changes()) {
        return Ok(true);
    }
    let functions: Vec<String> = steps.iter().flat_map(|step| step.command().functions.clone()).collect();
    Ok(!functions.is_empty()
        && PreviewRequest { functions, ..PreviewRequest::default() }.send(transaction)?.calls_volatile)
}

fn concerns(
    transaction: &mut Transaction,
    step: &Step,
    danger: &Danger,
    made: &CreatedObjects,
) -> Result<Vec<Concern>> {
    let mut doomed = |loss, name: &Name, reach: Reach| -> Result<Vec<Concern>> {
        let relations = counting::doomed(transaction, name.sql(), &reach)?;
        Ok(relations.iter().map(|relation| Concern::about_table(loss, &relation.name, relation.oid)).collect())
    };
    let mut concerns = Vec::new();
    match danger {
        Danger::DropRelations { names, cascade } => {
            for name in names {
                concerns.extend(doomed(
                    Loss::Drop,
                    name,
                    Reach { children: true, referring_tables: false, views: *cascade },
                )?);
            }
        }
        Danger::Truncate { tables, cascade } => {
            for (name, only) in tables {
                concerns.extend(doomed(
                    Loss::Truncate,
                    name,
                    Reach { children: !only, referring_tables: *cascade, views: false },
                )?);
            }
        }
        // A type counts only for its constraints, and statistics for nothing.
        Danger::DropObject { kind, .. } if ["type", "statistics", "collation", "schema"].contains(&kind.as_str()) => {}
        Danger::DropObject { kind, name, .. } if made.has_name(kind, name.last()) => {}
        Danger::DropObject { kind, name, .. } if !counting::object_may_exist(transaction, kind, name.last())? => {}
        Danger::DropObject { kind, name, table } => {
            concerns.push(Concern::dropped(kind, name.last(), table.as_ref().map_or("", Name::last)));
        }
        Danger::DisableAllTriggers => {
            concerns.push(Concern::new(Loss::DisableTrigger, "every table").part("", "all, and foreign keys".into()));
        }
        Danger::SetSequence { arguments, rest } => {
            return sequences_set_back(transaction, step, arguments.as_ref(), rest);
        }
        _ => concerns.extend(concern_about_one_relation(transaction, danger)?),
    }
    Ok(concerns)
}

fn concern_about_one_relation(transaction: &mut Transaction, danger: &Danger) -> Result<Option<Concern>> {
    let Some(name) = danger.relations().pop() else { return Ok(None) };
    let found = counting::named(transaction, name.sql())?;
    let Some(relation) = found.filter(|relation| !relation.temporary) else { return Ok(None) };
    let about_rows = |loss| Concern::about_table(loss, &relation.name, relation.oid);
    let old_column = |column: &String| relation.columns.iter().find(|old| old.name == *column);
    Ok(match danger {
        Danger::DropColumn { column, .. } => old_column(column)
            .map(|old| about_rows(Loss::DropColumn).about(relation.oid, old.number).part(column, column.clone())),
        Danger::ChangeType { column, new_type, computed, .. } => {
            let (Some(old), Some(new)) = (old_column(column), transaction.resolve_type(new_type)?) else {
                return Ok(None);
            };
            let detail = format!("{column} from {} to {new_type}", old.type_name);
            (*computed || !keeps_every_value(old.base_type, new))
                .then(|| about_rows(Loss::ChangeType).about(relation.oid, old.number).part(column, detail))
        }
        Danger::DetachPartition { .. } => Some(about_rows(Loss::Detach)),
        Danger::DisableRowSecurity { .. } => relation
            .has_row_security
            .then(|| Concern::new(Loss::DisableRowSecurity, &relation.name).about(relation.oid, 0)),
        Danger::DisableTrigger { trigger, .. } => {
            Some(Concern::new(Loss::DisableTrigger, &relation.name).about(relation.oid, 0).part("", trigger.clone()))
        }
        Danger::DropPolicy { policy, .. } => (relation.policies.iter().find(|(name, _)| name == policy))
            .map(|(_, oid)| Concern::new(Loss::DropPolicy, &relation.name).about(*oid, 0).part(policy, policy.clone())),
        Danger::RestartIdentity { column, value, .. } => {
            match counting::serial_sequence(transaction, &relation.name, column)? {
                Some(sequence) => set_back(transaction, &sequence, *value, false)?,
                None => None,
            }
        }
        Danger::RestartSequence { value, .. } => set_back(transaction, &relation.name, *value, false)?,
        _ => None,
    })
}

/// Later statements need these to find the same tables and rows as they will in earnest.
fn only_changes_settings(step: &Step) -> bool {
    let command = step.command();
    command.dangers.is_empty()
        && (command.verb == Verb::Set
            || (command.verb == Verb::Select && command.functions == ["set_config"] && !step.has_nested_changes()))
}

/// Evaluates a `setval`'s arguments without calling it.
fn sequences_set_back(
    transaction: &mut Transaction,
    step: &Step,
    arguments: Option<&(String, String, Option<String>)>,
    rest: &str,
) -> Result<Vec<Concern>> {
    let Some((sequence, value, is_called)) = arguments else { return Ok(vec![any_sequence()]) };
    let is_called = is_called.as_deref().unwrap_or("true");
    let sql = format!(
        "SELECT pg_catalog.concat(({sequence}\n)::pg_catalog.regclass), pg_catalog.concat(({value}\n)::pg_catalog.int8), \
         pg_catalog.concat(({is_called}\n)::pg_catalog.bool) {rest}\n"
    );
    let prepared = transaction.prepare(&step.statement, &step.params)?;
    let mut concerns = Vec::new();
    for row in transaction.read_derived(&prepared, &format!("SELECT * FROM ({sql}) arguments LIMIT 1000"))? {
        // With a NULL among its arguments, setval does nothing.
        if let (false, Ok(value)) = (row[0].is_empty() || row[2].is_empty(), row[1].parse()) {
            concerns.extend(set_back(transaction, &row[0], Some(value), row[2] == "t")?);
        }
    }
    Ok(concerns)
}

/// A concern if the sequence would hand out a value again. Without `value` it goes back to its start.
fn set_back(transaction: &mut Transaction, name: &str, value: Option<i64>, is_called: bool) -> Result<Option<Concern>> {
    let Some(state) = counting::sequence_state(transaction, name)? else { return Ok(None) };
    let next =
        |value: i64, is_called: bool| i128::from(value) + i128::from(if is_called { state.increment } else { 0 });
    let value = value.unwrap_or(state.start_value);
    let goes_back = (next(value, is_called) - next(state.last_value, state.is_called)).signum()
        == -i128::from(state.increment.signum());
    let detail = format!("from {} to {value}", state.last_value);
    Ok(goes_back.then(|| Concern::new(Loss::SetSequenceBack, &state.name).about(state.oid, 0).part("", detail)))
}

fn any_sequence() -> Concern {
    Concern::new(Loss::SetSequenceBack, ANY_SEQUENCE)
}
