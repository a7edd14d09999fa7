//! Judges DDL by the difference between the schema before and after, whatever ran it, and writes that difference
//! backwards as its undo.
//!
//! `past` describes what `guess` expects the DDL to touch. Afterwards the inventory says what it did touch. If that is
//! more, the phase runs again with the right past or, where that could be noticed, is asked about.

mod destruction;
mod guess;
mod past;
mod present;
mod protection;
mod renames;
mod reversal;
mod values;

pub use guess::Guess;
pub use past::{NeededPast, Past, selection};
pub use present::state_of;

use super::judge::{Concern, Loss};
use super::made::CreatedObjects;
use super::measure::Meter;
use super::observe::{CapturedRows, Clues};
use super::undo::file::SchemaUndo;
use crate::catalog::description::ObjectClass;
use crate::catalog::inventory::{EntryKind, Fate, Inventory, TouchedObject};
use crate::compare::Versions;
use crate::compare::migration::changes::Changes;
use crate::compare::outline::{self, Outlines};
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::sql::names::qualified;
use present::Present;
use reversal::Reversal;
use std::collections::{BTreeMap, HashSet};
use values::ValueChanges;

/// The sides of a comparison, which leads backwards.
const AFTER: usize = 0;
const BEFORE: usize = 1;
/// Beyond this many, new objects are not described, and so there is no undo.
const MAX_NEW_OBJECTS: usize = 2000;
/// A change to any other catalog may be one to a schema, an extension, or an object of a rarer kind.
const DESCRIBED_CATALOGS: &str = "pg_class pg_attribute pg_type pg_constraint pg_depend pg_index pg_attrdef pg_proc \
    pg_namespace pg_trigger pg_policy pg_statistic_ext pg_rewrite pg_enum pg_description pg_inherits pg_foreign_table \
    pg_largeobject pg_largeobject_metadata";

/// What is known of a phase that has changed the structure.
pub struct Examination<'a> {
    pub inventory: &'a Inventory,
    pub meter: &'a Meter,
    pub clues: &'a Clues,
    /// By the call so far, and by its earlier phases.
    pub made: &'a CreatedObjects,
    pub made_earlier: &'a CreatedObjects,
    /// The tables that were truncated, by their present names.
    pub emptied: &'a [String],
    /// The tables whose changed rows are no loss.
    pub expendable: HashSet<u32>,
    /// The columns whose type the phase's text changes, each with whether it computes the new values.
    pub conversions: Vec<(&'a str, bool)>,
    pub renames_columns: bool,
    /// A function, a trigger or dynamic SQL ran.
    pub ran_unread_code: bool,
    pub wants_undo: bool,
    pub row_limit: u64,
    pub version: u32,
}

pub struct SchemaChange {
    pub concerns: Vec<Concern>,
    /// Or why there is none.
    pub undo: std::result::Result<(SchemaUndo, CapturedRows), String>,
    /// What it has touched, as it is now.
    pub written: Outlines,
    /// The tables whose old rows come from a copy, each with the number of rows that did more than get a new column.
    pub copied: BTreeMap<u32, u64>,
}

/// Whether anything that lasts is defined otherwise, or has been emptied or restarted.
pub fn has_changed(inventory: &Inventory, meter: &Meter) -> bool {
    let has_new_file = inventory
        .old_relations()
        .any(|(old, new)| "rS".contains(old.kind) && new.is_some_and(|new| new.file != old.file));
    has_new_file || changes_other_kinds(inventory, meter) || inventory.changed_objects().next().is_some()
}

/// Whether all that is new is children of old tables, as an extension or a trigger makes them for rows that arrive.
/// They are part of their parent.
pub fn only_adds_children(inventory: &Inventory, meter: &Meter) -> bool {
    let [before, after] = &inventory.relations;
    let is_new_child = |object: &TouchedObject| {
        let parent = after.get(&object.entry().oid).and_then(|table| table.inherits_from);
        object.fate == Fate::Made && parent.is_some_and(|parent| before.contains_key(&parent))
    };
    inventory.changed_objects().next().is_some()
        && inventory.changed_objects().all(is_new_child)
        && !changes_other_kinds(inventory, meter)
        && inventory.old_relations().all(|(old, new)| new.is_some_and(|new| new.file == old.file))
}

fn changes_other_kinds(inventory: &Inventory, meter: &Meter) -> bool {
    inventory.changed_objects().any(|object| object.class().is_none())
        || meter.rows_by_catalog.keys().any(|name| !DESCRIBED_CATALOGS.split(' ').any(|it| it == name))
}

impl Examination<'_> {
    /// The inner error is what the past lacks, and is given only if the phase `may_run_again`.
    pub fn examine(
        &self,
        transaction: &mut WriteTransaction,
        mut past: Past,
        may_run_again: bool,
    ) -> Result<std::result::Result<SchemaChange, NeededPast>> {
        let known: HashSet<u32> = present::objects_in(&past.state.description).map(|(_, oid, _)| oid).collect();
        let other_kinds =
            changes_other_kinds(self.inventory, self.meter) || past.has_other_kinds && !self.meter.tracks_counts;
        let missed: Vec<&TouchedObject> = self.old_objects().filter(|it| !known.contains(&it.entry().oid)).collect();
        let misses_other_kinds = other_kinds && !past.has_other_kinds;
        if may_run_again && (misses_other_kinds || !missed.is_empty()) {
            let values = ValueChanges::new(self, [&past.state.description; 2]);
            return Ok(Err(self.needed(&past, &values, other_kinds)));
        }

        let is_made = |oid: u32| self.inventory.objects.get(&oid).is_some_and(|it| it.fate == Fate::Made);
        let (objects, has_all_new) = self.objects_to_describe(&past, &known);
        let renames = renames::backwards(self.inventory, self.version);
        let present =
            Present::read(transaction, &objects, other_kinds && !misses_other_kinds, &renames, &self.changed_views())?;
        let is_described = present.is_some();
        let Present { mut state, under_new_names, audience, opened, default_privileges } = present.unwrap_or_default();
        let mut values = ValueChanges::new(self, [&past.state.description, &state.description]);
        let lacks_copy =
            values.tables().any(|it| it.needs_copy(&HashSet::new()) && !past.copies.tried.contains(&it.old.oid));
        if may_run_again && (lacks_copy || past.positions.is_none() && self.loses_position()) {
            return Ok(Err(self.needed(&past, &values, other_kinds)));
        }
        values.compare(transaction, &mut past.copies, self.row_limit)?;

        // Both sides must hold the same objects, apart from those that came or went.
        present::retain(&mut state.description, |oid| known.contains(&oid) || is_made(oid));
        let still_there: HashSet<u32> = present::objects_in(&state.description).map(|(_, oid, _)| oid).collect();
        let is_dropped = |oid| {
            self.inventory.objects.get(&oid).is_some_and(|it| it.fate == Fate::Dropped && !it.follows_extension())
        };
        present::retain(&mut past.state.description, |oid| {
            still_there.contains(&oid) || is_described && is_dropped(oid)
        });
        if !other_kinds || misses_other_kinds || !is_described {
            past.state.listing = default_privileges;
        }
        let versions = Versions([self.version / 10000; 2]);
        let (as_it_is, under_old_names) = match under_new_names {
            Some(renamed) => (renamed, Some(state)),
            None => (state, None),
        };
        let written = outline::of(&as_it_is, versions);
        let mut states = [as_it_is, past.state];
        let of_successors = protection::of_successors(&states, versions, &audience);
        if let Some(state) = under_old_names {
            states[AFTER] = state;
        }
        let pairs = present::pairs([&states[AFTER].description, &states[BEFORE].description]);

        let mut concerns = values.losses(self, &past.copies);
        let changes = Changes::new(&states, &pairs, versions);
        concerns.extend(destruction::of_definitions(self, &changes, &concerns));
        concerns.extend(destruction::of_states(self, past.positions.as_ref()));
        concerns.extend(protection::weakenings(self, &changes, &audience));
        concerns.extend(of_successors);
        concerns.extend(protection::through_views(&changes, &opened));
        let unexamined: Vec<&TouchedObject> = if is_described { missed } else { self.old_objects().collect() };
        concerns.extend(unexamined.iter().filter_map(|object| self.unexamined(object)));
        if other_kinds && (misses_other_kinds || !is_described) {
            concerns.push(Concern::new(Loss::Unexamined, "a schema, an extension or default privileges"));
        }

        let copied =
            values.tables().filter_map(|it| Some((it.old.oid, it.comparison.as_ref()?.changed_rows))).collect();
        let undo = if !is_described || !unexamined.is_empty() || misses_other_kinds {
            Err("What it changed could not be described".to_owned())
        } else if !has_all_new {
            Err(format!("It makes more than {MAX_NEW_OBJECTS} objects"))
        } else {
            let checks = values.checks(transaction)?;
            let positions = &past.positions.unwrap_or_default();
            Reversal {
                examination: self,
                states: &states,
                pairs: &pairs,
                versions,
                renames,
                values: &values,
                positions,
            }
            .write(past.copies, &written, checks)
        };
        Ok(Ok(SchemaChange { concerns, undo, written, copied }))
    }

    /// Those that were there, have changed, and can be described.
    fn old_objects(&self) -> impl Iterator<Item = &TouchedObject> {
        self.inventory
            .changed_objects()
            .filter(|it| it.fate != Fate::Made && it.class().is_some() && !it.follows_extension())
    }

    /// Also says whether all the new ones are among them. Without an undo only those matter that may replace another.
    fn objects_to_describe(&self, past: &Past, known: &HashSet<u32>) -> (BTreeMap<u32, ObjectClass>, bool) {
        let touched = self.inventory.objects.values().filter(|it| !it.follows_extension());
        let with_class = |object: &TouchedObject| Some((object.entry().oid, object.class()?));
        let (made, old): (Vec<_>, Vec<_>) = touched.partition(|object| object.fate == Fate::Made);
        let old_names: HashSet<&String> = old.iter().map(|it| &it.entry().name).collect();
        let has_all_new = self.wants_undo && made.len() <= MAX_NEW_OBJECTS;
        let made = made.into_iter().filter(|it| has_all_new || old_names.contains(&it.entry().name));
        let old = old.into_iter().filter(|it| it.fate != Fate::Dropped && known.contains(&it.entry().oid));
        let owners: HashSet<u32> = self.owners_of_sequences().collect();
        let dependents = present::objects_in(&past.state.description)
            .filter(|(_, oid, _)| past.dependents.contains(oid) || owners.contains(oid));
        (
            made.chain(old).filter_map(with_class).chain(dependents.map(|(class, oid, _)| (oid, class))).collect(),
            has_all_new,
        )
    }

    fn changed_views(&self) -> Vec<u32> {
        let oids = self.inventory.changed_objects().map(|object| object.entry().oid);
        oids.filter(|oid| self.inventory.relations[1].get(oid).is_some_and(|it| "vm".contains(it.kind))).collect()
    }

    /// They are not locked when a sequence joins or leaves them.
    fn owners_of_sequences(&self) -> impl Iterator<Item = u32> {
        self.inventory.relations.iter().flatten().filter_map(|(_, relation)| relation.belongs_to)
    }

    fn loses_position(&self) -> bool {
        let mut sequences = self.inventory.old_relations().filter(|(old, _)| old.kind == 'S');
        sequences.any(|(old, new)| new.is_none_or(|new| new.file != old.file && new.at_start == Some(true)))
    }

    fn needed(&self, past: &Past, values: &ValueChanges, other_kinds: bool) -> NeededPast {
        let [before, after] = &self.inventory.relations;
        let old = self.inventory.objects.values().filter(|it| it.fate != Fate::Made && !it.follows_extension());
        // To give these their old definitions, an undo may have to drop them.
        let may_be_remade = |object: &&TouchedObject| {
            let is_view = before.get(&object.entry().oid).is_some_and(|it| it.kind == 'v');
            object.fate == Fate::Changed && (is_view || object.entry().kind == EntryKind::Type)
        };
        let is_rewritten =
            |oid: u32| before.get(&oid).zip(after.get(&oid)).is_some_and(|(old, new)| old.file != new.file);
        let at_stake = values.tables().filter(|it| it.needs_copy(&HashSet::new()) || is_rewritten(it.old.oid));
        NeededPast {
            objects: old.clone().map(|object| object.entry().oid).chain(self.owners_of_sequences()).collect(),
            with_dependents: old
                .filter(may_be_remade)
                .map(|it| it.entry().oid)
                .chain(past.dependents.iter().copied())
                .collect(),
            rows_of: at_stake.map(|table| table.old.oid).chain(past.copies.tried.iter().copied()).collect(),
            other_kinds,
        }
    }

    /// None for a table that was dropped, whose rows are judged apart.
    fn unexamined(&self, object: &TouchedObject) -> Option<Concern> {
        let (entry, relation) = (object.entry(), self.inventory.relations[0].get(&object.entry().oid));
        let concern = match (object.fate, relation) {
            (Fate::Dropped, Some(relation)) if "rpS".contains(relation.kind) => return None,
            (Fate::Dropped, Some(relation)) => Concern::new(Loss::Drop, &relation.name),
            (Fate::Dropped, None) if entry.kind == EntryKind::Function => Concern::dropped("function", &entry.name, ""),
            (Fate::Dropped, None) => Concern::dropped("type", &entry.name, ""),
            _ => Concern::new(Loss::Unexamined, &qualified(&entry.schema, &entry.name)),
        };
        Some(concern.about(entry.oid, 0))
    }
}
