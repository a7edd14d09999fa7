//! Writes the steps that lead from one schema to another. Pure: it never talks to a server.
//!
//! `changes` pairs the objects' smallest parts, `removal` decides which must be dropped, and `order` sorts them by
//! their dependencies. A script then drops, makes and alters, and last settles what had to wait for all of that.

mod altering;
mod changes;
mod columns;
mod dropping;
mod making;
mod order;
mod others;
mod removal;
mod subject;

use super::compared_object::Versions;
use super::pairing::Pair;
use crate::catalog::description::{Dependency, Description, Listing};
use crate::ddl::DdlScript;
use changes::Changes;

/// All that a migration needs to know of one side.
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
}

pub struct MigrationStep {
    pub sql: String,
    pub loses_data: bool,
}

pub struct Omission {
    /// Its kind and name.
    pub object: String,
    pub reason: String,
}

const NOT_WRITTEN: &str = "A migration does not write this";

/// The steps that make the first state like the second. `pairs` says which objects are the same on both sides.
pub fn between(states: &[SchemaState; 2], pairs: &[Pair], versions: Versions) -> Migration {
    let mut changes = Changes::new(states, pairs, versions);
    let mut migration = Migration { steps: Vec::new(), omissions: removal::decide(&mut changes) };
    let (drops, makes) = (order::of_drops(&mut migration, &changes), order::of_makes(&mut migration, &changes));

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
    for change in &makes {
        match change.kept() {
            Some(sides) => altering::alter(&mut migration, &changes, change, sides),
            None => making::make(&mut migration, &changes, change),
        }
    }
    for change in changes.all.iter().filter(|change| !change.is_left) {
        altering::settle(&mut migration, &changes, change);
    }
    for change in drops.iter().filter(|change| change.is_dropped_last) {
        dropping::drop(&mut migration, &changes, change);
    }
    others::finish(&mut migration, states, versions);
    // The server does not track what a function's body needs, so that may be made after the function.
    if migration.steps.iter().any(|step| step.sql.starts_with("CREATE OR REPLACE")) {
        let sql = "SET LOCAL check_function_bodies = off;".to_owned();
        migration.steps.insert(0, MigrationStep { sql, loses_data: false });
    }
    migration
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
        self.steps.extend(script.statements().iter().map(|sql| MigrationStep { sql: sql.clone(), loses_data: false }));
    }

    fn omit(&mut self, object: String, reason: impl Into<String>) {
        self.omissions.push(Omission { object, reason: reason.into() });
    }
}
