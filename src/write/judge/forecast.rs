//! Works out what statements would destroy without running them, where their text or plan already shows a danger.
//! Running them to find out would take the very locks, or do the very work, that the question is about.

use super::counts::{self, PATIENCE};
use super::impact::{Concern, Impact, Loss};
use crate::catalog::counting::{self, Reach};
use crate::catalog::inventory;
use crate::catalog::preview::{Preview, WriteTable};
use crate::db::{Batch, Prepared, Transaction};
use crate::error::Result;
use crate::sql::command::{Danger, Name, Verb};
use crate::sql::names::{parse_name, quote_text};
use crate::write::capture::{CascadeGraph, matching_rows};
use crate::write::measure::type_change::keeps_every_value;
use crate::write::record::{RowCounts, TableChange, add_change};
use crate::write::step::{SqlStep, Step};
use serde_json::Value;

/// No row takes less of a page, so a table of few bytes cannot have many rows.
const LEAST_ROW_BYTES: u64 = 28;

pub struct Forecast<'a> {
    /// The whole call. Those before `next` have run.
    pub steps: &'a [Step],
    pub next: usize,
    /// What `steps[next]` will meet.
    pub preview: &'a Preview,
    pub row_limit: u64,
}

impl Forecast<'_> {
    /// Whether the text shows a danger that is due now. Most are due before anything runs. A sequence is judged
    /// just before it is set, because its new value may depend on the statements before.
    pub fn text_is_alarming(&self) -> bool {
        let dangers = |step: &Step| step.command().map_or(Vec::new(), |command| command.dangers.clone());
        let needs_forecast = |danger: &Danger| !matches!(danger, Danger::GrantToPublic | Danger::SetSequence { .. });
        (self.next == 0 && self.steps.iter().flat_map(dangers).any(|danger| needs_forecast(&danger)))
            || dangers(&self.steps[self.next]).iter().any(|danger| matches!(danger, Danger::SetSequence { .. }))
            || self.may_call_setval_unseen()
    }

    /// No measurement could stop a `setval` in time, so one that a function or a string mentions is taken as meant.
    pub fn may_call_setval_unseen(&self) -> bool {
        let in_a_string = |step: &SqlStep| {
            step.command().verb == Verb::Do && step.command().dynamic_sql && step.sql.to_lowercase().contains("setval")
        };
        self.preview.calls_setval || self.steps[self.next].as_sql().is_some_and(in_a_string)
    }

    /// `so_far` holds the changes of the steps that have run. It leaves the transaction as it found it.
    pub fn impact(&self, transaction: &mut Transaction, mut so_far: Vec<TableChange>) -> Result<Impact> {
        for change in &mut so_far {
            let name = parse_name(&change.table).unwrap_or_default();
            let names = [Name(name.last().cloned().into_iter().collect()), Name(name)];
            change.is_expendable |= names.iter().any(|name| self.is_created(self.next, name));
        }
        let mut impact = Impact { changes: so_far, is_forecast: true, ..Impact::default() };
        transaction.tentatively(|transaction| {
            for index in self.next..self.steps.len() {
                let Step::Sql(step) = &self.steps[index] else { continue };
                if only_changes_settings(step) {
                    let prepared = transaction.prepare(&step.statement, &step.params)?;
                    transaction.read_derived(&prepared, step.statement.text())?;
                } else {
                    self.add_step(transaction, index, step, &mut impact)?;
                }
            }
            Ok(())
        })?;
        counts::add_row_concerns(&mut impact, self.row_limit, None)?;
        counts::add_table_sizes(&mut impact, transaction)?;
        Ok(impact)
    }

    /// A step that fails here, as one does on a table that is still to be created, is judged when it has run.
    fn add_step(&self, transaction: &mut Transaction, index: usize, step: &SqlStep, impact: &mut Impact) -> Result<()> {
        for danger in &step.command().dangers {
            if matches!(danger, Danger::SetSequence { .. }) && index != self.next {
                continue;
            }
            let found = transaction.tentatively(|transaction| self.concerns(transaction, index, step, danger))?;
            let unknown =
                || if matches!(danger, Danger::SetSequence { .. }) { vec![any_sequence()] } else { Vec::new() };
            for concern in found.unwrap_or_else(unknown) {
                impact.add_concern(concern);
            }
        }
        if index == self.next && self.may_call_setval_unseen() {
            impact.add_concern(any_sequence());
        }
        let change = step.command().change.as_ref().filter(|change| !self.is_created(index, &change.table));
        if change.is_some() && matches!(step.command().verb, Verb::Update | Verb::Delete) {
            let mut guess = None;
            let counted = transaction.tentatively(|transaction| count_rows(transaction, step, &mut guess))?.flatten();
            impact.is_estimate |= counted.is_none() && guess.is_some();
            for change in counted.unwrap_or_else(|| guess.into_iter().collect()) {
                add_change(&mut impact.changes, change);
            }
        }
        Ok(())
    }

    fn concerns(
        &self,
        transaction: &mut Transaction,
        index: usize,
        step: &SqlStep,
        danger: &Danger,
    ) -> Result<Vec<Concern>> {
        let mut doomed = |loss, name: &Name, reach: Reach| -> Result<Vec<Concern>> {
            if self.is_created(index, name) {
                return Ok(Vec::new());
            }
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
            Danger::DropObject { name, .. } if self.is_created(index, name) => {}
            Danger::DropObject { kind, name } => {
                concerns.push(Concern::new(Loss::Drop, format!("{kind} {}", name.last()).trim_end()));
            }
            Danger::DisableAllTriggers => {
                concerns
                    .push(Concern::new(Loss::DisableTrigger, "every table").part("", "all, and foreign keys".into()));
            }
            Danger::SetSequence { arguments, rest } => {
                return sequences_set_back(transaction, step, arguments.as_ref(), rest);
            }
            Danger::GrantToPublic => {}
            _ => concerns.extend(self.concern_about_one_relation(transaction, index, danger)?),
        }
        Ok(concerns)
    }

    fn concern_about_one_relation(
        &self,
        transaction: &mut Transaction,
        index: usize,
        danger: &Danger,
    ) -> Result<Option<Concern>> {
        let (Danger::DropColumn { table: name, .. }
        | Danger::ChangeType { table: name, .. }
        | Danger::DetachPartition { partition: name, .. }
        | Danger::DisableRowSecurity { table: name }
        | Danger::DisableTrigger { table: name, .. }
        | Danger::DropPolicy { table: name, .. }
        | Danger::RestartIdentity { table: name, .. }
        | Danger::RestartSequence { sequence: name, .. }) = danger
        else {
            return Ok(None);
        };
        let found = if self.is_created(index, name) { None } else { inventory::named(transaction, name.sql())? };
        let Some(relation) = found.filter(|relation| !relation.temporary) else { return Ok(None) };
        let about_rows = |loss| Concern::about_table(loss, &relation.name, relation.oid);
        let old_column = |column: &String| relation.columns.iter().find(|old| old.name == *column);
        Ok(match danger {
            Danger::DropColumn { column, .. } => {
                old_column(column).map(|_| about_rows(Loss::DropColumn).part(column, column.clone()))
            }
            Danger::ChangeType { column, new_type, computed, .. } => {
                let (Some(old), Some(new)) = (old_column(column), transaction.resolve_type(new_type)?) else {
                    return Ok(None);
                };
                let detail = format!("{column} from {} to {new_type}", old.type_name);
                (*computed || !keeps_every_value((old.type_oid, old.modifier), new))
                    .then(|| about_rows(Loss::ChangeType).part(column, detail))
            }
            Danger::DetachPartition { .. } => Some(about_rows(Loss::DetachPartition)),
            Danger::DisableRowSecurity { .. } => {
                (relation.row_security > 0).then(|| Concern::new(Loss::DisableRowSecurity, &relation.name))
            }
            Danger::DisableTrigger { trigger, .. } => {
                Some(Concern::new(Loss::DisableTrigger, &relation.name).part("", trigger.clone()))
            }
            Danger::DropPolicy { policy, .. } => (relation.policies.iter().any(|old| old.name == *policy))
                .then(|| Concern::new(Loss::DropPolicy, &relation.name).part(policy, policy.clone())),
            Danger::RestartIdentity { column, value, .. } => {
                let (table, column) = (quote_text(&relation.name), quote_text(column));
                let sequence: Option<String> =
                    transaction.look_up_value(&format!("pg_get_serial_sequence({table}, {column})"))?;
                match sequence {
                    Some(sequence) => set_back(transaction, &sequence, *value, false)?,
                    None => None,
                }
            }
            Danger::RestartSequence { value, .. } => set_back(transaction, &relation.name, *value, false)?,
            _ => None,
        })
    }

    /// Whether the call makes an object of this name, by the step `index` at the latest. Only a block can make one
    /// in the step that destroys it, and there the order is unknown, so the measurement decides.
    fn is_created(&self, index: usize, name: &Name) -> bool {
        let mut created = self.steps[..=index].iter().filter_map(Step::command).flat_map(|command| &command.creates);
        created.any(|created| created == name)
    }
}

/// Whether the planner expects the statement to update or delete more than `row_limit` rows. It is not asked where
/// the table is too small for that, or the statement names one row by its key.
pub fn plan_is_alarming(
    transaction: &mut Transaction,
    prepared: &Prepared,
    preview: &Preview,
    row_limit: u64,
) -> Result<bool> {
    let command = &prepared.statement.command;
    let (Some(change), Some(table)) = (&command.change, preview.target()) else { return Ok(false) };
    let names_one_row =
        !table.key.is_empty() && table.key.iter().all(|column| change.pinned_columns.contains(&column.name));
    let is_small = table.bytes.is_some_and(|bytes| bytes / LEAST_ROW_BYTES <= row_limit);
    if !matches!(command.verb, Verb::Update | Verb::Delete) || names_one_row || is_small || !can_count(table) {
        return Ok(false);
    }
    Ok(planned_rows(transaction, prepared)? > row_limit)
}

/// Whether a SELECT finds the rows that the statement would change.
fn can_count(table: &WriteTable) -> bool {
    table.can_select && !table.row_security && !table.has_rules && !table.temporary && "rp".contains(table.kind)
}

fn planned_rows(transaction: &mut Transaction, prepared: &Prepared) -> Result<u64> {
    let rows = transaction.read_derived(prepared, &format!("EXPLAIN (FORMAT JSON) {}", prepared.statement.text()))?;
    let plan = crate::analysis::plan::parse_json(&rows.concat().concat()).unwrap_or_default();
    let inputs = plan[0]["Plan"]["Plans"].as_array().map_or(&[][..], Vec::as_slice);
    let is_input = |node: &&Value| node["Parent Relationship"] == "Outer" || node["Parent Relationship"] == "Member";
    Ok(inputs.iter().filter(is_input).filter_map(|node| node["Plan Rows"].as_f64()).sum::<f64>() as u64)
}

/// The rows that an UPDATE or DELETE would change, cascades included. `guess` gets the planner's figure first, for
/// when counting takes too long.
fn count_rows(
    transaction: &mut Transaction,
    step: &SqlStep,
    guess: &mut Option<TableChange>,
) -> Result<Option<Vec<TableChange>>> {
    let mut batch = Batch::default();
    step.preview_request(false).ask(&mut batch, transaction.facts().version);
    let preview = Preview::read(&transaction.send(batch)?)?;
    let Some(target) = preview.target().filter(|table| can_count(table) && !step.has_nested_changes()) else {
        return Ok(None);
    };
    let Some(matching) = matching_rows(&step.statement, &preview, false) else { return Ok(None) };
    let deletes = step.command().verb == Verb::Delete;
    let prepared = transaction.prepare(&step.statement, &step.params)?;
    let planned = planned_rows(transaction, &prepared)?;
    let graph = CascadeGraph::new(&preview.tables, deletes, can_count);
    transaction.limit_statements_to(PATIENCE)?;
    let counted = transaction.read_derived(&prepared, &graph.counting_sql(&matching));
    if counted.as_ref().is_err_and(|error| error.sqlstate() == Some("57014")) {
        *guess = Some(table_change(target, deletes, planned));
    }
    let mut changes = Vec::new();
    for row in counted? {
        let [Ok(state), Ok(count)] = [&row[0], &row[1]].map(|text| text.parse::<u64>()) else { continue };
        let state = &graph.states[state as usize];
        add_change(&mut changes, table_change(&preview.tables[state.table], state.is_deleted, count));
    }
    Ok(Some(changes))
}

fn table_change(table: &WriteTable, deletes: bool, count: u64) -> TableChange {
    let (updated, deleted) = if deletes { (0, count) } else { (count, 0) };
    let rows = RowCounts { inserted: 0, updated, deleted };
    TableChange { oid: table.root, table: table.root_name.clone(), rows, is_expendable: false }
}

/// Later statements need these to find the same tables and rows as they will in earnest.
fn only_changes_settings(step: &SqlStep) -> bool {
    let command = step.command();
    command.dangers.is_empty()
        && (command.verb == Verb::Set
            || (command.verb == Verb::Select && command.functions == ["set_config"] && !step.has_nested_changes()))
}

/// Evaluates a `setval`'s arguments without calling it.
fn sequences_set_back(
    transaction: &mut Transaction,
    step: &SqlStep,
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
    Ok(goes_back.then(|| Concern::new(Loss::SetSequenceBack, &state.name).part("", detail)))
}

fn any_sequence() -> Concern {
    Concern::new(Loss::SetSequenceBack, "a sequence, with setval")
}
