//! Decides what must be dropped: what the second side lacks, what no ALTER can change, and all that needs either.

use super::changes::{Change, Changes, Unit};
use super::subject::Subject;
use super::{NOT_WRITTEN, Omission, Refill, columns, others};
use crate::catalog::description::{DescribedFunction, Type};
use crate::ddl::{self, column_type, typed_name};
use std::collections::HashSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fate {
    Dropped,
    Retyped,
}

/// Marks each change, and returns those that cannot be made.
pub fn decide(changes: &mut Changes, refill: Option<&Refill>) -> Vec<Omission> {
    let mut omissions = Vec::new();
    for position in 0..changes.all.len() {
        let change = &changes.all[position];
        let Some(subject) = change.subject(0).or(change.subject(1)) else { continue };
        if changes.all[change.whole].is_left {
            changes.all[position].is_left = true;
            continue;
        }
        let fates = match (obstacle(changes, change), own_fate(changes, change, refill)) {
            (Some(reason), _) => Err(reason.to_owned()),
            (None, Some(fate)) => consequences(changes, position, fate),
            (None, None) => continue,
        };
        match fates {
            Ok(fates) => {
                for (position, fate) in fates {
                    changes.all[position].is_dropped |= fate == Fate::Dropped;
                    changes.all[position].is_retyped |= fate == Fate::Retyped;
                }
            }
            Err(reason) => {
                omissions.push(Omission { object: subject.object(), reason, is_column_order: false });
                changes.all[position].is_left = true;
            }
        }
    }
    mark_types_in_use(changes);
    omissions
}

/// Why no statement of ours should touch this object.
fn obstacle(changes: &Changes, change: &Change) -> Option<&'static str> {
    let is_foreign = |side| matches!(change.subject(side), Some(Subject::Relation(it)) if it.kind == 'f');
    let differs = |position: &usize| match &changes.all[*position].sides {
        [Some(Unit { compared: old, .. }), Some(Unit { compared: new, .. })] => {
            old.kind != new.kind
                || old.is_redefined(new, changes.versions)
                || !old.differing_aspects(new, changes.versions).is_empty()
        }
        _ => true,
    };
    if (is_foreign(0) || is_foreign(1)) && change.parts.iter().chain([&change.position]).any(differs) {
        return Some("pg_migrate does not make, change or drop a foreign table");
    }
    match [change.subject(0), change.subject(1)] {
        [Some(Subject::Relation(it)), None] | [None, Some(Subject::Relation(it))] if it.is_chunk() => {
            Some("TimescaleDB makes and drops its own chunks")
        }
        [None, Some(Subject::Type(it))] if !"cder".contains(it.kind) => Some("A base type needs its own code"),
        [_, Some(Subject::Other(it))]
            if !others::can_be_made(changes, it)
                && (change.sides[0].is_none() || own_fate(changes, change, None).is_some()) =>
        {
            Some(NOT_WRITTEN)
        }
        [Some(_), Some(_)] if change.position == change.whole => {
            let [before, after] = [0, 1].map(|side| change.subject(side).map(bare_name));
            (before != after).then_some("A migration does not rename")
        }
        _ => None,
    }
}

fn bare_name(subject: Subject<'_>) -> Option<(&str, &str)> {
    match subject {
        Subject::Relation(it) => Some((&it.schema, &it.name)),
        Subject::Sequence(it) => Some((&it.schema, &it.name)),
        Subject::Function(it) => Some((&it.schema, &it.name)),
        Subject::Type(it) => Some((&it.schema, &it.name)),
        _ => None,
    }
}

fn own_fate(changes: &Changes, change: &Change, refill: Option<&Refill>) -> Option<Fate> {
    let before = change.sides[0].as_ref()?;
    let Some(after) = &change.sides[1] else { return Some(Fate::Dropped) };
    if let [Subject::Column(of, old), Subject::Column(table, new)] = [before.subject, after.subject] {
        let is_regenerated = new.generated.is_some() && before.compared.is_redefined(&after.compared, changes.versions);
        return match () {
            _ if of.query.is_some() => None,
            _ if refill.is_some_and(|it| it.replaces(changes, table, new)) => Some(Fate::Dropped),
            _ if is_regenerated && ddl::generation(old) != ddl::generation(new) => Some(Fate::Dropped),
            _ => (column_type(old) != column_type(new)).then_some(Fate::Retyped),
        };
    }
    (!can_be_altered(changes, change, [before, after])).then_some(Fate::Dropped)
}

fn can_be_altered(changes: &Changes, change: &Change, [before, after]: [&Unit; 2]) -> bool {
    let is_same = !before.compared.is_redefined(&after.compared, changes.versions);
    let aspects = before.compared.differing_aspects(&after.compared, changes.versions);
    match [before.subject, after.subject] {
        [Subject::Relation(old), Subject::Relation(new)] => {
            let keeps_columns = old.columns.len() <= new.columns.len()
                && old.columns.iter().zip(&new.columns).all(|(old, new)| typed_name(old) == typed_name(new));
            let keeps_query = match old.kind {
                'v' => keeps_columns,
                'm' => is_same && keeps_columns,
                _ => true,
            };
            old.kind == new.kind && keeps_query && !aspects.contains(&"partition key")
        }
        [Subject::Sequence(old), Subject::Sequence(new)] => {
            let [old_column, new_column] = [0, 1].map(|side| changes.owning_column(side, change).map(|it| it.position));
            ddl::is_identity(old) == ddl::is_identity(new) && (!ddl::is_identity(old) || old_column == new_column)
        }
        [Subject::Function(old), Subject::Function(new)] => {
            is_same || heading(old).is_some() && heading(old) == heading(new)
        }
        [Subject::Type(old), Subject::Type(new)] => is_same || can_type_be_altered(old, new),
        [Subject::Default(..), _] => true,
        [Subject::Other(old), Subject::Other(new)] => is_same || ddl::can_redefine_other([old, new]),
        [Subject::Constraint(_, key), _]
            if key.kind == 'f' && joins_changes_of_persistence(changes, change, before) =>
        {
            false
        }
        [Subject::Constraint(_, old), Subject::Constraint(_, new)] => {
            is_same || old.definition.strip_suffix(" NOT VALID") == Some(&new.definition)
        }
        [Subject::Index(_, old), Subject::Index(..)] => is_same && (old.is_valid || !aspects.contains(&"state")),
        _ => is_same && before.compared.kind == after.compared.kind,
    }
}

/// A logged table cannot refer to an unlogged one, and keys may form a cycle, so no order would always do.
fn joins_changes_of_persistence(changes: &Changes, key: &Change, before: &Unit) -> bool {
    let changes_persistence = |table: usize| match [0, 1].map(|side| changes.all[table].subject(side)) {
        [Some(Subject::Relation(old)), Some(Subject::Relation(new))] => old.is_unlogged != new.is_unlogged,
        _ => false,
    };
    let mut tables = before.needs.iter().map(|needed| changes.all[*needed].whole);
    changes_persistence(key.whole) && tables.any(|table| table != key.whole && changes_persistence(table))
}

/// A function's name, arguments and result, which CREATE OR REPLACE cannot change.
fn heading(function: &DescribedFunction) -> Option<&str> {
    Some(function.definition.as_ref()?.split_once("\n LANGUAGE ")?.0)
}

fn can_type_be_altered(old: &Type, new: &Type) -> bool {
    match [old.kind, new.kind] {
        ['e', 'e'] => new.labels.iter().filter(|label| old.labels.contains(label)).eq(&old.labels),
        ['d', 'd'] => old.base == new.base && old.collation == new.collation,
        ['c', 'c'] => true,
        _ => false,
    }
}

/// All that follows from one fate, or why it cannot be.
fn consequences(changes: &Changes, first: usize, fate: Fate) -> Result<HashSet<(usize, Fate)>, String> {
    let (mut found, mut waiting) = (HashSet::new(), vec![(first, fate)]);
    while let Some((position, fate)) = waiting.pop() {
        let change = &changes.all[position];
        if change.is_dropped || change.sides[0].is_none() || !found.insert((position, fate)) {
            continue;
        }
        // What goes with its table without a word is no obstacle, unless the table comes back without it.
        if let Some(outside) = change.outside_dependents.iter().find(|it| it.kind == 'n' || change.sides[1].is_some()) {
            let name = outside.dependent_name.as_deref().unwrap_or("a default or constraint of another schema");
            return Err(format!("It is needed by {name}, which this migration cannot drop or make"));
        }
        if change.is_needed_outside {
            return Err(
                "It is needed by an object of another schema, which this migration cannot drop or make".to_owned()
            );
        }
        if let Some(Subject::Other(it)) = change.subject(1).filter(|_| fate == Fate::Dropped)
            && !others::can_be_made(changes, it)
        {
            return Err(format!("It is needed by {} {}, which this migration cannot make", it.kind, it.name));
        }
        if fate == Fate::Retyped && columns::is_in_partition_key(change) {
            return Err("A partition key's type cannot be changed".to_owned());
        }
        waiting.extend(change.parts.iter().map(|part| (*part, Fate::Dropped)));
        for dependent in change.dependents.iter().map(|it| &changes.all[*it]) {
            waiting.extend(fate_of_dependent(change, fate, dependent)?.map(|fate| (dependent.position, fate)));
        }
    }
    Ok(found)
}

fn fate_of_dependent(needed: &Change, fate: Fate, dependent: &Change) -> Result<Option<Fate>, String> {
    let (Some(subject), Some(needed_subject)) = (dependent.subject(0), needed.subject(0)) else { return Ok(None) };
    Ok(match subject {
        _ if dependent.sides[1].is_none() || dependent.whole == needed.position => Some(Fate::Dropped),
        // A child is detached from a parent that goes.
        Subject::Relation(it) if it.query.is_none() && matches!(needed_subject, Subject::Relation(_)) => None,
        Subject::Relation(it) if it.query.is_none() => {
            return Err(format!("It is needed by {}, which holds rows", subject.object()));
        }
        Subject::Column(..) if matches!(needed_subject, Subject::Type(_) | Subject::Relation(_)) => Some(Fate::Retyped),
        Subject::Sequence(_) if fate == Fate::Retyped => None,
        _ if fate == Fate::Retyped && subject.index().is_some() && columns::only_changes_length(needed) => None,
        _ => Some(Fate::Dropped),
    })
}

/// A dropped type must outlast the conversion of its columns, and so must the types that it is made of.
fn mark_types_in_use(changes: &mut Changes) {
    let needs = |change: &Change| change.sides[0].iter().flat_map(|unit| unit.needs.clone()).collect::<Vec<_>>();
    let mut waiting: Vec<usize> =
        changes.all.iter().filter(|it| it.is_retyped && !it.is_dropped).flat_map(needs).collect();
    while let Some(position) = waiting.pop() {
        let change = &mut changes.all[position];
        if change.is_dropped && !change.is_dropped_last {
            change.is_dropped_last = true;
            waiting.extend(needs(change));
        }
    }
}
