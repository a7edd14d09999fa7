//! What earlier phases of a script have created, which it may change or drop without being asked.

use crate::catalog::inventory::{Inventory, RelationState};
use crate::sql::command::Command;
use std::collections::HashSet;

#[derive(Clone, Default)]
pub struct OwnObjects {
    /// Of relations, triggers and policies.
    oids: HashSet<u32>,
    columns: HashSet<(u32, i16)>,
    /// A new function or type takes no lock, and a concurrent build is not measured, so those go by name.
    names: HashSet<String>,
}

impl OwnObjects {
    pub fn learn(&mut self, [before, after]: &[Inventory; 2]) {
        for new in after.relations.values() {
            let Some(old) = before.relations.get(&new.oid) else {
                self.oids.insert(new.oid);
                continue;
            };
            let added = new.columns.iter().filter(|it| old.columns.iter().all(|old| old.number != it.number));
            self.columns.extend(added.map(|column| (new.oid, column.number)));
            let old_parts: Vec<u32> = parts(old).collect();
            self.oids.extend(parts(new).filter(|oid| !old_parts.contains(oid)));
        }
    }

    pub fn learn_names(&mut self, command: &Command) {
        if ["CREATE INDEX", "CREATE FUNCTION", "CREATE PROCEDURE", "CREATE TYPE", "CREATE DOMAIN"]
            .contains(&&*command.tag)
        {
            self.names.extend(command.creates.iter().map(|name| name.last().to_owned()));
        }
    }

    pub fn has_relation(&self, oid: u32) -> bool {
        self.oids.contains(&oid)
    }

    /// Makes a phase's past what it was before the script.
    pub fn remove_from(&self, before: &mut Inventory) {
        before
            .relations
            .retain(|oid, it| !(self.oids.contains(oid) || (it.kind == 'i' && self.names.contains(&it.bare_name))));
        before.objects.retain(|object| !self.names.contains(&object.name));
        before.grants.retain(|grant| !self.oids.contains(&grant.oid));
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
