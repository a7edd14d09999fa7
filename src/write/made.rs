//! The one record of what a call has created. It may change or drop any of that without being asked.

use crate::catalog::footprint::Footprint;
use crate::catalog::inventory::{EntryKind, Fate, Inventory};
use crate::sql::command::Command;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CreatedObjects {
    /// Of objects, and of the parts that were added to old ones: an oid, and a column's number or 0.
    ids: HashSet<(u32, i16)>,
    /// The new columns of old tables, by their names.
    columns: HashSet<(u32, String)>,
    /// Each with its kind, from the text. A forecast has only names to go by, and a concurrent build is not measured.
    names: HashSet<(String, String)>,
}

impl CreatedObjects {
    /// From the catalog before and after a phase, and its locks.
    pub fn learn(&mut self, inventory: &Inventory, footprint: &Footprint) {
        let [before, after] = &inventory.relations;
        // One that the phase has also dropped is in neither.
        let gone = footprint.relations.values().filter(|it| it.kind.is_none() && it.is_locked("AccessExclusiveLock"));
        let locked = gone.map(|relation| &relation.oid).chain(after.keys());
        self.ids.extend(locked.filter(|oid| !before.contains_key(oid)).map(|oid| (*oid, 0)));
        for (oid, object) in &inventory.objects {
            if object.fate == Fate::Made {
                self.ids.insert((*oid, 0));
                self.ids.extend(object.sides[1].iter().flat_map(|it| &it.parts).map(|part| (part.oid, 0)));
            }
            let [Some(old), Some(new)] = &object.sides else { continue };
            let old_parts: HashSet<_> = old.parts.iter().map(|part| part.id()).collect();
            let added = || new.parts.iter().filter(|part| !old_parts.contains(&part.id()));
            self.ids.extend(added().map(|part| part.id()));
            self.columns.extend(added().filter(|it| it.kind == EntryKind::Column).map(|it| (*oid, it.name.clone())));
            // Once a column has lost its name, a statement that used that name may have meant it.
            for (old, _) in object.old_entries().iter().filter(|(old, new)| new.is_none_or(|new| new.name != old.name))
            {
                self.columns.remove(&(*oid, old.name.clone()));
            }
        }
    }

    /// For a statement that has run.
    pub fn learn_names(&mut self, command: &Command) {
        if let Some(kind) = command.tag.strip_prefix("CREATE ").filter(|kind| *kind != "TABLE") {
            self.names.extend(command.creates.iter().map(|name| (family(kind), name.last().to_owned())));
        }
    }

    pub fn has(&self, oid: u32) -> bool {
        self.ids.contains(&(oid, 0))
    }

    pub fn has_column(&self, table: u32, number: i16) -> bool {
        self.has(table) || self.ids.contains(&(table, number))
    }

    pub fn has_column_named(&self, table: u32, name: &str) -> bool {
        self.columns.contains(&(table, name.to_owned()))
    }

    pub fn has_name(&self, kind: &str, name: &str) -> bool {
        self.names.contains(&(family(kind), name.to_owned()))
    }
}

/// Kinds that share their names.
pub fn family(kind: &str) -> String {
    match kind.to_ascii_lowercase().as_str() {
        "procedure" | "routine" | "aggregate" => "function".to_owned(),
        "domain" => "type".to_owned(),
        other => other.to_owned(),
    }
}
