//! The statements that give objects and parts their old names back. Once those have run, the server prints every
//! definition in the old names, and what still differs is a real change.

use crate::catalog::inventory::{Entry, EntryKind, Inventory};
use crate::sql::names::{qualified, quote_name, quote_text};
use std::collections::{HashMap, HashSet};

struct Renamer<'a> {
    inventory: &'a Inventory,
    version: u32,
    statements: Vec<String>,
}

/// The entries that have another name or schema now, before and after.
pub fn renamed(inventory: &Inventory) -> Vec<[&Entry; 2]> {
    let entries = inventory.changed_objects().flat_map(|object| object.old_entries());
    entries
        .filter_map(|(old, new)| Some([old, new?]))
        .filter(|[old, new]| !new.follows && !new.has_name_of(old))
        .collect()
}

pub fn backwards(inventory: &Inventory, version: u32) -> Vec<String> {
    let mut renamed = renamed(inventory);
    // Each kind is named by the present names of the kinds after it.
    renamed.sort_by_key(|[old, _]| old.kind);
    let mut renamer = Renamer { inventory, version, statements: Vec::new() };
    let wanted: HashSet<_> = renamed.iter().map(|[old, _]| place(old)).collect();
    let present = inventory.objects.values().flat_map(|object| &object.sides[1]).flat_map(|it| it.entries());
    let mut in_the_way: Vec<&Entry> = present.filter(|it| !it.follows && wanted.contains(&place(it))).collect();
    in_the_way.sort_by_key(|entry| entry.kind);
    for turn in 0..=turn_of(EntryKind::Schema) {
        let mut names = HashMap::new();
        for entry in in_the_way.iter().filter(|entry| turn_of(entry.kind) == turn) {
            let aside = format!("aside_{}_{}", entry.oid, entry.number);
            renamer.rename(entry, &entry.schema, &entry.name, &aside);
            names.insert(entry.id(), aside);
        }
        for [old, new] in renamed.iter().filter(|[old, _]| turn_of(old.kind) == turn) {
            renamer.put_back(old, new, names.get(&new.id()).unwrap_or(&new.name));
        }
    }
    renamer.statements
}

/// Indexes, relations and types share their names, and so take one turn.
fn turn_of(kind: EntryKind) -> u8 {
    (if matches!(kind, EntryKind::Index | EntryKind::Type) { EntryKind::Relation } else { kind }) as u8
}

/// Two entries cannot have the same place.
fn place(entry: &Entry) -> (u8, u32, &str, Option<&String>) {
    let scope = match entry.kind {
        EntryKind::Schema => 0,
        _ if entry.schema_oid == 0 => entry.whole,
        _ => entry.schema_oid,
    };
    (turn_of(entry.kind), scope, &entry.name, entry.arguments.as_ref())
}

impl Renamer<'_> {
    fn put_back(&mut self, old: &Entry, new: &Entry, name: &str) {
        if name != old.name {
            self.rename(new, &new.schema, name, &old.name);
        }
        // An index moves with its table, and so does a column's sequence.
        let is_owned = self.inventory.relations[1].get(&new.oid).is_some_and(|it| it.belongs_to.is_some());
        if old.schema_oid != new.schema_oid && old.kind != EntryKind::Index && !is_owned {
            let schema = self.inventory.objects.get(&old.schema_oid).and_then(|schema| schema.sides[1].as_ref());
            let schema = schema.map_or(&old.schema, |schema| &schema.whole.name);
            let start = self.alter(new, &new.schema, &old.name);
            self.statements.push(format!("{start} SET SCHEMA {};", quote_name(schema)));
        }
    }

    fn rename(&mut self, entry: &Entry, schema: &str, from: &str, to: &str) {
        let Some(whole) = self.inventory.objects[&entry.whole].sides[1].as_ref().map(|it| &it.whole) else { return };
        let (name, is_of_type) = (qualified(&whole.schema, &whole.name), whole.kind == EntryKind::Type);
        let [old, new] = [from, to].map(quote_name);
        self.statements.push(match entry.kind {
            EntryKind::Column if is_of_type => format!("ALTER TYPE {name} RENAME ATTRIBUTE {old} TO {new} CASCADE;"),
            EntryKind::Column => format!("ALTER TABLE {name} RENAME COLUMN {old} TO {new};"),
            EntryKind::Constraint if is_of_type => format!("ALTER DOMAIN {name} RENAME CONSTRAINT {old} TO {new};"),
            EntryKind::Constraint => format!("ALTER TABLE {name} RENAME CONSTRAINT {old} TO {new};"),
            EntryKind::Trigger => format!("ALTER TRIGGER {old} ON {name} RENAME TO {new};"),
            EntryKind::Rule => format!("ALTER RULE {old} ON {name} RENAME TO {new};"),
            EntryKind::Policy => format!("ALTER POLICY {old} ON {name} RENAME TO {new};"),
            EntryKind::Label => format!("ALTER TYPE {name} RENAME VALUE {} TO {};", quote_text(from), quote_text(to)),
            _ => format!("{} RENAME TO {new};", self.alter(entry, schema, from)),
        });
    }

    fn alter(&self, entry: &Entry, schema: &str, name: &str) -> String {
        let kind = match entry.kind {
            EntryKind::Schema => return format!("ALTER SCHEMA {}", quote_name(name)),
            EntryKind::Function if self.version >= 110000 => "ROUTINE",
            EntryKind::Function => "FUNCTION",
            EntryKind::Statistics => "STATISTICS",
            EntryKind::Index => "INDEX",
            EntryKind::Type => "TYPE",
            _ => "TABLE",
        };
        let arguments = entry.arguments.as_ref().map(|types| format!("({types})")).unwrap_or_default();
        format!("ALTER {kind} {}{arguments}", qualified(schema, name))
    }
}
