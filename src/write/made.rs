//! The one record of what a call has created. It may change or drop any of that without being asked.

use crate::catalog::footprint::Footprint;
use crate::catalog::inventory::{Inventory, RelationState};
use crate::sql::command::Command;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CreatedObjects {
    /// Of relations, triggers and policies.
    oids: HashSet<u32>,
    columns: HashSet<(u32, i16)>,
    /// Each with its kind. A new function or type takes no lock, and a concurrent build is not measured, so the
    /// catalog does not show that they are ours.
    names: HashSet<(String, String)>,
}

impl CreatedObjects {
    /// From the catalog before and after a phase, and its locks.
    pub fn learn(&mut self, [before, after]: &[Inventory; 2], footprint: &Footprint) {
        // One that the phase has also dropped is in neither.
        let gone = footprint.relations.values().filter(|it| it.kind.is_none() && it.is_locked("AccessExclusiveLock"));
        let locked = gone.map(|relation| &relation.oid).chain(after.relations.keys());
        self.oids.extend(locked.filter(|oid| !before.relations.contains_key(oid)));
        for new in after.relations.values() {
            let Some(old) = before.relations.get(&new.oid) else { continue };
            self.columns.extend((old.last_column + 1..=new.last_column).map(|number| (new.oid, number)));
            let old_parts: Vec<u32> = parts(old).collect();
            self.oids.extend(parts(new).filter(|oid| !old_parts.contains(oid)));
        }
    }

    /// For a statement that has run.
    pub fn learn_names(&mut self, command: &Command) {
        if let Some(kind) = command.tag.strip_prefix("CREATE ").filter(|kind| *kind != "TABLE") {
            self.names.extend(command.creates.iter().map(|name| (family(kind), name.last().to_owned())));
        }
    }

    pub fn has(&self, oid: u32) -> bool {
        self.oids.contains(&oid)
    }

    pub fn has_column(&self, table: u32, number: i16) -> bool {
        self.has(table) || self.columns.contains(&(table, number))
    }

    pub fn has_name(&self, kind: &str, name: &str) -> bool {
        self.names.contains(&(family(kind), name.to_owned()))
    }

    /// Makes the past of a later phase what it was before the call. `self` must hold only the earlier phases.
    pub fn remove_from(&self, before: &mut Inventory) {
        before
            .relations
            .retain(|oid, it| !(self.has(*oid) || (it.kind == 'i' && self.has_name("index", &it.bare_name))));
        before.objects.retain(|object| !self.has_name(&object.kind, &object.name));
        before.grants.retain(|grant| !self.has(grant.oid));
        for relation in before.relations.values_mut() {
            relation.columns.retain(|column| !self.columns.contains(&(relation.oid, column.number)));
            relation.triggers.retain(|trigger| !self.oids.contains(&trigger.oid));
            relation.policies.retain(|policy| !self.oids.contains(&policy.oid));
        }
    }
}

fn parts(relation: &RelationState) -> impl Iterator<Item = u32> {
    relation.triggers.iter().map(|trigger| trigger.oid).chain(relation.policies.iter().map(|policy| policy.oid))
}

/// Kinds that share their names.
fn family(kind: &str) -> String {
    match kind.to_ascii_lowercase().as_str() {
        "procedure" | "routine" | "aggregate" => "function".to_owned(),
        "domain" => "type".to_owned(),
        other => other.to_owned(),
    }
}
