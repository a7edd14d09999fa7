//! Writes the steps that lead from one schema to another. Pure: it never talks to a server.
//!
//! `changes` pairs the objects' smallest parts, `removal` decides which must be dropped, and `order` sorts them by
//! their dependencies. A script then drops, makes and alters, and last settles what had to wait for all of that.

mod altering;
pub mod changes;
mod columns;
mod dropping;
mod making;
mod order;
mod others;
mod refill;
mod removal;
pub mod subject;

pub use refill::Refill;

use super::compared_object::Versions;
use super::pairing::Pair;
use crate::catalog::description::{Dependency, Description, Listing};
use crate::ddl::DdlScript;
use changes::{Change, Changes};
use refill::WaitingSteps;
use subject::Subject;

/// All that a migration needs to know of one side.
#[derive(Default)]
pub struct SchemaState {
    pub listing: Listing,
    pub description: Description,
    pub dependencies: Vec<Dependency>,
}

#[derive(Default)]
pub struct Migration {
    pub steps: Vec<MigrationStep>,
    /// What still differs after the steps.
    pub omissions: Vec<Omission>,
    /// Steps that fail on a table with rows.
    pub cautions: Vec<String>,
    /// With a `Refill`: the index in `steps` at which the old rows are put back.
    pub rows_at: usize,
    /// Set while those rows are still to come.
    waiting: Option<WaitingSteps>,
}

pub struct MigrationStep {
    pub sql: String,
    pub loses_data: bool,
}

pub struct Omission {
    /// Its kind and name.
    pub object: String,
    pub reason: String,
    pub is_column_order: bool,
}

const NOT_WRITTEN: &str = "A migration does not write this";

/// The steps that make the first state like the second. `pairs` says which objects are the same on both sides.
pub fn between(states: &[SchemaState; 2], pairs: &[Pair], versions: Versions, refill: Option<&Refill>) -> Migration {
    let mut changes = Changes::new(states, pairs, versions);
    changes.add_others();
    let omissions = removal::decide(&mut changes, refill);
    let mut migration =
        Migration { omissions, waiting: refill.map(|_| WaitingSteps::default()), ..Migration::default() };
    let (drops, makes) = (order::of_drops(&mut migration, &changes), order::of_makes(&mut migration, &changes));

    // A new event trigger must not fire for the rest of the script.
    let is_event_trigger =
        |it: &&Change| matches!(it.subject(1), Some(Subject::Other(it)) if it.kind == "event trigger");
    let (event_triggers, makes): (Vec<_>, Vec<_>) = makes.into_iter().partition(is_event_trigger);

    others::prepare(&mut migration, states, versions);
    for change in changes.all.iter().filter(|change| !change.is_left) {
        dropping::release(&mut migration, &changes, change);
    }
    for change in drops.iter().filter(|change| !change.is_dropped_last) {
        dropping::drop(&mut migration, &changes, change);
    }
    for change in drops.iter().filter(|change| change.is_dropped_last) {
        dropping::set_aside(&mut migration, change);
    }
    for change in &makes {
        columns::rename_not_null(&mut migration, change);
    }
    let holds_rows = |change: &&Change| change.subject(1).is_some_and(Subject::precedes_rows);
    let (early, late) = makes.split_at(makes.iter().rposition(holds_rows).map_or(0, |last| last + 1));
    early.iter().for_each(|change| make_or_alter(&mut migration, &changes, change, refill));
    refill.inspect(|refill| refill.leave_gap(&mut migration, &changes));
    late.iter().for_each(|change| make_or_alter(&mut migration, &changes, change, refill));
    for change in changes.all.iter().filter(|change| !change.is_left) {
        altering::settle(&mut migration, &changes, change);
    }
    for change in drops.iter().filter(|change| change.is_dropped_last) {
        dropping::drop(&mut migration, &changes, change);
    }
    others::finish(&mut migration, states, versions, refill.is_some());
    event_triggers.iter().for_each(|change| make_or_alter(&mut migration, &changes, change, refill));
    // The server does not track what a function's body needs, so that may be made after the function.
    if migration.steps.iter().any(|step| step.sql.starts_with("CREATE OR REPLACE")) {
        let sql = "SET LOCAL check_function_bodies = off;".to_owned();
        migration.steps.insert(0, MigrationStep { sql, loses_data: false });
        migration.rows_at += 1;
    }
    migration
}

fn make_or_alter(migration: &mut Migration, changes: &Changes, change: &Change, refill: Option<&Refill>) {
    match change.kept() {
        Some(sides) => altering::alter(migration, changes, change, sides),
        None => making::make(migration, changes, change),
    }
    if let Some(Subject::Relation(view)) = change.subject(1).filter(|_| refill.is_some())
        && view.kind == 'm'
        && view.is_populated
    {
        let lacks_rows = match change.kept() {
            Some([old, _]) => matches!(old.subject, Subject::Relation(old) if !old.is_populated),
            None => migration.awaits_rows(),
        };
        if lacks_rows {
            refill::refresh(migration, view);
        }
    }
}

impl Migration {
    fn add(&mut self, statement: String) {
        self.add_lossy(statement, false);
    }

    fn add_lossy(&mut self, statement: String, loses_data: bool) {
        self.steps.push(MigrationStep { sql: statement + ";", loses_data });
    }

    fn write(&mut self, write: impl FnOnce(&mut DdlScript)) {
        let mut script = DdlScript::default();
        write(&mut script);
        self.append(&script);
    }

    fn append(&mut self, script: &DdlScript) {
        self.steps.extend(steps_of(script));
    }

    fn awaits_rows(&self) -> bool {
        self.waiting.is_some()
    }

    fn append_after_rows(&mut self, script: &DdlScript) {
        self.waiting.as_mut().map_or(&mut self.steps, |it| &mut it.of_columns).extend(steps_of(script));
    }

    fn append_after_columns(&mut self, script: &DdlScript) {
        self.waiting.as_mut().map_or(&mut self.steps, |it| &mut it.of_relations).extend(steps_of(script));
    }

    fn omit(&mut self, object: String, reason: impl Into<String>) {
        self.omissions.push(Omission { object, reason: reason.into(), is_column_order: false });
    }
}

fn steps_of(script: &DdlScript) -> impl Iterator<Item = MigrationStep> {
    script.statements().iter().map(|sql| MigrationStep { sql: sql.clone(), loses_data: false })
}
