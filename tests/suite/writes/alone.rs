//! Generated writes, with nobody else in the database.

use super::state::{Counts, State};
use super::statements::{Kind, Write};
use super::trial::{Trial, seeds};
use crate::support::cluster::database;
use serde_json::Value;
use std::collections::BTreeSet;

const WRITES_PER_SEED: usize = 8;
const LEAST_PERCENT_OFFERED: usize = 95;

#[test]
fn writes_are_predicted_measured_and_undone_exactly() {
    let database = database();
    let mut offers = Offers::default();
    for seed in seeds(0..36) {
        let mut trial = Trial::start(&database, seed);
        // The undo ids not yet used, each with the state that it leads back to.
        let mut pending = Vec::new();
        for _ in 0..WRITES_PER_SEED {
            let before = trial.state();
            let write = trial.next_write(&before);
            let Some(result) = run_and_check(&mut trial, &write, &before) else { continue };
            let after = trial.state();
            offers.count(seed, &write, &result);
            match result.get("undo") {
                Some(id) if trial.rng.bool() => undo_redo_and_undo(&mut trial, id, &before, &after),
                Some(id) => pending.push((id.clone(), before)),
                None if after != before => pending.clear(),
                None => {}
            }
        }
        for (id, before) in pending.iter().rev() {
            undo(&mut trial, id, before);
        }
    }
    offers.check();
}

/// Gives the result, if the write was committed.
fn run_and_check(trial: &mut Trial, write: &Write, before: &State) -> Option<Value> {
    let rehearsed = trial.rehearse(write);
    let dry = trial.write(write, true);
    trial.check_data(before, "the dry run changed the data");
    let real = trial.write(write, false);
    trial.check(prediction(&dry) == prediction(&real), "the dry run did not predict the real run");
    match rehearsed {
        Err(sqlstate) => {
            trial.check(real["sqlstate"] == sqlstate, &format!("PostgreSQL alone fails with {sqlstate}"));
            trial.check_data(before, "a failed write changed the data");
            None
        }
        Ok(rehearsed) => {
            trial.check(real["committed"] == true, "PostgreSQL alone commits this");
            trial.check_data(&rehearsed, "the write did not do what it does in PostgreSQL alone");
            check_effects(trial, write, &real, before);
            Some(real)
        }
    }
}

/// Each statement's result.
fn parts(result: &Value) -> Vec<&Value> {
    result["results"].as_array().map_or(vec![result], |results| results.iter().collect())
}

/// What a dry run and a real run must agree on.
fn prediction(result: &Value) -> Vec<Value> {
    let mut prediction = vec![result["sqlstate"].clone(), result.get("undo_unavailable").is_some().into()];
    for part in parts(result) {
        prediction.push(part["rows_affected"].clone());
        // A dry run's samples share the size limit, so it may show fewer of the rows that were returned.
        prediction.push(part[if part["truncated"] == true { "rows_affected" } else { "row_count" }].clone());
        prediction.extend(part["other_tables"].as_array().into_iter().flatten().cloned());
    }
    prediction
}

fn check_effects(trial: &mut Trial, write: &Write, result: &Value, before: &State) {
    let after = trial.state();
    let changes = before.changes(&after);
    let promises = ["undo", "undo_unavailable"].iter().filter(|name| result.get(**name).is_some()).count();
    let is_single = write.statements.len() == 1;
    if !before.visible_changes(&after).is_empty() {
        trial.check(promises == 1, "a change has undo or undo_unavailable, and no more");
    } else if is_single && changes.is_empty() {
        trial.check(promises == 0, "there is nothing to undo");
    }
    let audited = trial.audit.last_with_outcome(&mut trial.client, "committed");
    let other_tables: Vec<_> = parts(result).iter().map(|part| &part["other_tables"]).collect();
    for (at, table) in trial.schema.tables.iter().enumerate() {
        let truth = Counts::of(&changes, at);
        let own = write.statements.iter().find(|statement| statement.target == at).map(|statement| statement.kind);
        let complaint = format!("{} truly had {truth:?}; the audit line is {audited}", table.name);
        // A row that moves to another partition may be counted as deleted and inserted.
        let may_move = table.is_partitioned && matches!(own, Some(Kind::MovePartition | Kind::ChangeKey));
        let is_changed_once = is_single && table.foreign_key_count() + usize::from(own.is_some()) <= 1;

        let whole = Counts::reported(&[&audited["rows"]], table.name);
        trial.check(if is_changed_once && !may_move { whole == truth } else { whole.covers(truth) }, &complaint);
        let others = Counts::reported(&other_tables, table.name);
        if own.is_none() {
            trial.check(others == whole, &complaint);
        } else if is_single && own != Some(Kind::With) {
            let total = result["rows_affected"].as_i64().unwrap_or(0) + others.total();
            trial.check(if is_changed_once { total == truth.total() } else { total >= truth.total() }, &complaint);
        }
    }
}

fn undo_redo_and_undo(trial: &mut Trial, id: &Value, before: &State, after: &State) {
    let dry = trial.undo(id, true);
    trial.check_data(after, "a dry undo changed the data");
    let undone = undo(trial, id, before);
    trial.check(dry["tables"] == undone["tables"], "the dry undo did not predict the real one");
    if let Some(redo) = undone.get("undo") {
        let redone = undo(trial, redo, after);
        trial.check(redone.get("undo").is_some(), "a redo cannot be undone");
        undo(trial, &redone["undo"], before);
    }
}

fn undo(trial: &mut Trial, id: &Value, wanted: &State) -> Value {
    let result = trial.undo(id, false);
    trial.check(result["committed"] == true && result["undone"] == *id, "an undo that was offered failed");
    trial.check_data(wanted, "the undo did not restore the data");
    trial.check(result.get("left_different").is_none(), "nothing was left different");
    result
}

/// Saying `undo_unavailable` every time would pass the other checks.
#[derive(Default)]
pub struct Offers {
    made: usize,
    withheld: Vec<String>,
    kinds_changing: BTreeSet<Kind>,
    kinds_offered: BTreeSet<Kind>,
}

impl Offers {
    pub fn count(&mut self, seed: u64, write: &Write, result: &Value) {
        let kinds = write.statements.iter().map(|statement| statement.kind);
        if result.get("undo").is_some() {
            self.made += 1;
            self.kinds_offered.extend(kinds);
        } else if let Some(reason) = result.get("undo_unavailable") {
            self.withheld.push(format!("Seed {seed}, {:?}: {reason}\n{}", write.form, write.script()));
            self.kinds_changing.extend(kinds);
        }
    }

    pub fn check(&self) {
        let all = self.made + self.withheld.len();
        let report =
            format!("undo was offered for {} of {all} writes. Not for:\n{}", self.made, self.withheld.join("\n"));
        assert!(all > 0 && self.made * 100 >= all * LEAST_PERCENT_OFFERED, "{report}");
        let never: Vec<_> = self.kinds_changing.difference(&self.kinds_offered).collect();
        assert!(never.is_empty(), "never for {never:?}; {report}");
    }
}
