//! The code, indexes and constraints that DDL has destroyed, from the difference between two descriptions.

use super::{AFTER, BEFORE, Examination};
use crate::catalog::inventory::{Entry, EntryKind, Fate};
use crate::catalog::positions::SequencePosition;
use crate::compare::migration::changes::{Change, Changes};
use crate::compare::migration::subject::Subject;
use crate::ddl;
use crate::sql::names::qualified;
use crate::write::judge::{Concern, Loss};
use std::collections::{HashMap, HashSet};

/// `lost_values` are the concerns about rows. What went with those needs no line of its own.
pub fn of_definitions(examination: &Examination, changes: &Changes, lost_values: &[Concern]) -> Vec<Concern> {
    let reported: HashSet<(&str, &str)> =
        lost_values.iter().map(|it| (it.subject.as_str(), it.part.as_str())).collect();
    let mut concerns = Vec::new();
    for change in &changes.all {
        let Some(old) = change.subject(BEFORE) else { continue };
        if change.position == change.whole {
            concerns.extend(dropped_object(old).filter(|_| change.sides[AFTER].is_none()));
        } else if changes.all[change.whole].sides[AFTER].is_some() && !has_successor(changes, change) {
            concerns.extend(dropped_part(examination, old).filter(|_| !went_with_another(changes, change, &reported)));
        }
    }
    for other in &changes.states[BEFORE].listing.others {
        let stays =
            changes.states[AFTER].listing.others.iter().any(|it| it.kind == other.kind && it.name == other.name);
        let holds_code = !["schema", "default acl", "collation"].contains(&other.kind.as_str());
        if !stays && holds_code && !other.kind.starts_with("publication ") {
            let name = other.name.rsplit('.').next().unwrap_or_default().trim_matches('"');
            let is_named = !["cast", "operator"].contains(&other.kind.as_str());
            concerns.push(Concern::dropped(&other.kind, if is_named { name } else { "" }, ""));
        }
    }
    concerns
}

/// What shows in the catalog's rows alone.
pub fn of_states(examination: &Examination, positions: Option<&HashMap<u32, SequencePosition>>) -> Vec<Concern> {
    let (inventory, mut concerns) = (examination.inventory, Vec::new());
    for (old, new) in inventory.old_relations() {
        let was_used =
            positions.and_then(|it| it.get(&old.oid)).is_none_or(|it| it.is_called || it.last_value.abs() > 1);
        let Some(new) = new else {
            if old.kind == 'S' && old.belongs_to.is_none() && was_used {
                concerns.push(Concern::about_table(Loss::Drop, &old.name, old.oid));
            }
            continue;
        };
        if new.is_unfilled && !old.is_unfilled {
            concerns.push(Concern::about_table(Loss::Truncate, &old.name, old.oid));
        }
        // Where the text shows a restart, the forecast has held its value against the old one.
        let owner = old.belongs_to.and_then(|oid| inventory.relations[1].get(&oid));
        let is_restarted = old.file != new.file && new.at_start == Some(true) && was_used;
        if is_restarted
            && examination.ran_unread_code
            && !owner.is_some_and(|it| examination.emptied.contains(&it.name))
        {
            concerns.push(Concern::new(Loss::SetSequenceBack, &old.name).about(old.oid, 0));
        }
    }
    for attribute in dropped_attributes(examination) {
        concerns.push(Concern::dropped("attribute", &attribute.name, "").about(attribute.oid, attribute.number));
    }
    concerns
}

/// Those of composite types, whose values may be anywhere.
pub fn dropped_attributes<'a>(examination: &'a Examination) -> impl Iterator<Item = &'a Entry> {
    let types = examination
        .inventory
        .objects
        .values()
        .filter(|it| it.fate == Fate::Changed && it.entry().kind == EntryKind::Type);
    let entries = types.flat_map(|object| object.old_entries());
    entries.filter(|(old, new)| old.kind == EntryKind::Column && new.is_none()).map(|(old, _)| old)
}

fn dropped_object(old: Subject) -> Option<Concern> {
    match old {
        Subject::Relation(it) if !matches!(it.kind, 'r' | 'p') || it.managed_by.is_some() => {
            Some(Concern::about_table(Loss::Drop, &ddl::name_of(it), it.oid))
        }
        Subject::Function(it) => Some(Concern::dropped("function", &it.name, "").about(it.oid, 0)),
        Subject::Type(it) if !it.constraints.is_empty() || it.kind == 'b' => {
            Some(Concern::dropped("type", &it.name, "").about(it.oid, 0))
        }
        _ => None,
    }
}

/// None unless the catalog has lost its row, which a change of options leaves in place.
fn dropped_part(examination: &Examination, old: Subject) -> Option<Concern> {
    let (whole, kind, name) = match old {
        Subject::Index(of, it) if !of.is_left_over(it) => (of.oid, EntryKind::Index, &it.name),
        Subject::Constraint(of, it) if it.kind != 'n' => (of.oid, EntryKind::Constraint, &it.name),
        Subject::DomainConstraint(of, it) if it.kind != 'n' => (of.oid, EntryKind::Constraint, &it.name),
        Subject::Trigger(of, it) => (of.oid, EntryKind::Trigger, &it.name),
        Subject::Rule(of, it) => (of.oid, EntryKind::Rule, &it.name),
        Subject::Policy(of, it) => (of.oid, EntryKind::Policy, &it.name),
        _ => return None,
    };
    let [before, after] = &examination.inventory.objects.get(&whole)?.sides;
    let entry = before.as_ref()?.part(kind, name)?;
    if after.iter().flat_map(|it| &it.parts).any(|part| part.id() == entry.id()) {
        return None;
    }
    let owner = &before.as_ref()?.whole;
    let concern = match kind {
        EntryKind::Index if examination.made_earlier.has_name("index", name) => return None,
        EntryKind::Index => Concern::new(Loss::Drop, &qualified(&owner.schema, name)),
        EntryKind::Policy => {
            Concern::new(Loss::DropPolicy, &qualified(&owner.schema, &owner.name)).part(name, name.clone())
        }
        EntryKind::Trigger => Concern::dropped("trigger", name, &owner.name),
        EntryKind::Rule => Concern::dropped("rule", name, &owner.name),
        _ => Concern::dropped("constraint", name, &owner.name),
    };
    Some(concern.about(entry.oid, 0))
}

/// Code counts as replaced if its name is still there. An index or constraint must still do the same, under any name.
fn has_successor(changes: &Changes, part: &Change) -> bool {
    let method_on = |definition: &str| {
        (definition.starts_with("CREATE UNIQUE"), definition.split_once(" USING ").map(|(_, rest)| rest.to_owned()))
    };
    let is_same = |old: &str, new: &str| old == new || old.strip_suffix(" NOT VALID") == Some(new);
    match (part.subject(BEFORE), changes.all[part.whole].subject(AFTER)) {
        (Some(Subject::Index(_, old)), Some(Subject::Relation(now))) => {
            now.indexes.iter().any(|new| method_on(&new.definition) == method_on(&old.definition))
        }
        (Some(Subject::Constraint(_, old)), Some(Subject::Relation(now))) => {
            now.constraints.iter().any(|new| is_same(&old.definition, &new.definition))
        }
        (Some(Subject::DomainConstraint(_, old)), Some(Subject::Type(now))) => {
            now.constraints.iter().any(|new| is_same(&old.definition, &new.definition))
        }
        _ => part.sides[AFTER].is_some(),
    }
}

/// Whether it followed a parent's part, was built anew for a column's type, or went with the only columns that it had
/// or with values that are asked about anyway.
fn went_with_another(changes: &Changes, part: &Change, reported: &HashSet<(&str, &str)>) -> bool {
    let Some(unit) = part.sides[BEFORE].as_ref() else { return true };
    let (mut own_columns, mut gone_columns) = (0, 0);
    for needed in unit.needs.iter().map(|position| &changes.all[*position]) {
        let Some(Subject::Column(table, old)) = needed.subject(BEFORE) else { continue };
        let (table, is_own) = (ddl::name_of(table), needed.whole == part.whole);
        let now = if let Some(Subject::Column(_, new)) = needed.subject(AFTER) { Some(new) } else { None };
        let is_gone = now.is_none_or(|new| new.number != old.number);
        let is_reported = reported.contains(&(&table, "")) || reported.contains(&(&table, &old.name));
        let is_rebuilt = part.sides[AFTER].is_some() && now.is_some_and(|new| new.base_type != old.base_type);
        if is_gone && is_reported || is_rebuilt {
            return true;
        }
        own_columns += usize::from(is_own);
        gone_columns += usize::from(is_own && is_gone);
    }
    let is_code = matches!(unit.subject, Subject::Trigger(..) | Subject::Rule(..) | Subject::Policy(..));
    changes.changes_parents(part) && !is_code
        || unit.attached_to.is_some()
        || unit.compared.is_derived
        || !is_code && gone_columns > 0 && gone_columns == own_columns
}
