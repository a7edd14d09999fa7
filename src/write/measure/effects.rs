//! What one statement did beyond its own rows, from the transaction's footprint before and after it.

use super::Measurement;
use crate::catalog::footprint::{Footprint, LockedRelation, RowCounts};
use crate::catalog::inventory::Inventory;
use crate::sql::command::{Command, Form, Verb};
use crate::write::record::{StatementEffects, TableChange, TableLock};
use std::collections::{BTreeMap, BTreeSet};

/// The modes that DDL takes, weakest first, with what each holds up.
const LOCKS: &[(&str, &str)] = &[
    ("ShareUpdateExclusiveLock", "VACUUM and DDL"),
    ("ShareLock", "writes"),
    ("ShareRowExclusiveLock", "writes"),
    ("ExclusiveLock", "writes"),
    ("AccessExclusiveLock", "reads and writes"),
];

/// Tables and views of all sorts, as `pg_class.relkind` has them.
const TABLE_KINDS: &str = "rpvmf";

/// The rows that a statement's own count covers.
#[derive(Clone, Copy)]
pub struct OwnRows {
    pub root: u32,
    pub verb: Verb,
    pub count: u64,
}

/// What was there before a statement.
pub struct BeforeStatement<'a> {
    pub footprint: &'a Footprint,
    /// The catalog before and after the whole call; None if the call left it alone.
    pub inventory: Option<&'a Inventory>,
}

struct OldRelation<'a> {
    name: &'a str,
    root_name: &'a str,
    kind: char,
    file: Option<u32>,
    parent: Option<u32>,
}

pub fn count_moves_as_updates(changes: &mut [TableChange], own: OwnRows) {
    if let Some(change) = changes.iter_mut().find(|change| change.oid == own.root && own.verb == Verb::Update) {
        change.rows = change.rows.with_moves_as_updates(own.count);
    }
}

/// The rows that the statement's own count covers, and the others.
pub fn split_own_rows(measured: &Measurement) -> (RowCounts, Vec<TableChange>) {
    let (mut own, mut others) = (RowCounts::default(), measured.changes.clone());
    if let Some(OwnRows { root, verb, mut count }) = measured.own
        && let Some(change) = others.iter_mut().find(|change| change.oid == root)
    {
        let all = change.rows;
        let RowCounts { inserted, updated, deleted } = &mut change.rows;
        let covered = match verb {
            // An upsert's count covers its updates.
            Verb::Insert => vec![inserted, updated],
            Verb::Copy => vec![inserted],
            Verb::Update => vec![updated],
            Verb::Delete => vec![deleted],
            _ => vec![inserted, updated, deleted],
        };
        for counter in covered {
            let part = count.min(*counter);
            (*counter, count) = (*counter - part, count - part);
        }
        own = all.since(change.rows);
    }
    others.retain(|change| change.rows.total() > 0);
    (own, others)
}

/// Everything but `other_tables`, for the relations whose oids are `wanted`.
pub fn structure_effects(
    past: &BeforeStatement,
    after: &Measurement,
    wanted: impl Fn(&u32) -> bool,
) -> StatementEffects {
    let command = &after.command;
    let mut strongest_locks: BTreeMap<&str, usize> = BTreeMap::new();
    let (mut emptied, mut rewritten, mut dropped) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    let is_gone = |oid: u32| after.footprint.relations.get(&oid).is_some_and(|relation| relation.kind.is_none());
    for relation in after.footprint.relations.values().filter(|relation| !relation.temporary && wanted(&relation.oid)) {
        let Some(old) = past.relation(relation).filter(|old| TABLE_KINDS.contains(old.kind)) else { continue };
        let has_new_file = relation.kind.is_some() && relation.file != old.file;
        if relation.kind.is_none() && !old.parent.is_some_and(is_gone) {
            dropped.push(old.name.to_owned());
        } else if past.lost_its_pages(relation) || has_new_file && was_emptied(past, command, relation, after) {
            emptied.insert(past.topmost_name(relation));
        } else if has_new_file {
            rewritten.insert(past.topmost_name(relation));
        }
        // A lock that an earlier statement took shows again where this one plainly needs it too.
        let needs_it_again = has_new_file || (names(command, relation) && command.form == Form::Utility);
        let held = past.footprint.relations.get(&relation.oid).filter(|_| !needs_it_again);
        for mode in relation.modes.iter().filter(|mode| held.is_none_or(|held| !held.modes.contains(mode))) {
            if let Some(strength) = LOCKS.iter().position(|(name, _)| name == mode) {
                let strongest = strongest_locks.entry(old.root_name).or_default();
                *strongest = strength.max(*strongest);
            }
        }
    }
    let mut locks = Vec::new();
    for (table, strength) in strongest_locks {
        locks.push(TableLock { table: table.to_owned(), mode: LOCKS[strength].0, blocks: LOCKS[strength].1 });
    }
    let (rewritten, emptied) = (rewritten.into_iter().collect(), emptied.into_iter().collect());
    StatementEffects { other_tables: None, locks, rewritten, emptied, dropped }
}

impl StatementEffects {
    /// Adds what later statements did to the structure. Each table keeps its strongest lock.
    pub fn add(&mut self, later: Self) {
        let lists = [
            (&mut self.rewritten, later.rewritten),
            (&mut self.emptied, later.emptied),
            (&mut self.dropped, later.dropped),
        ];
        for (known, names) in lists {
            known.extend(names);
            known.sort();
            known.dedup();
        }
        let weakness = |lock: &TableLock| LOCKS.iter().rev().position(|(mode, _)| *mode == lock.mode);
        self.locks.extend(later.locks);
        self.locks.sort_by(|one, other| (&one.table, weakness(one)).cmp(&(&other.table, weakness(other))));
        self.locks.dedup_by(|one, other| one.table == other.table);
    }
}

/// TRUNCATE and a rewrite both give a table a new file. A rewrite's is that of its scratch copy, whose oid it bears,
/// and its rows are not counted as inserted into the table.
fn was_emptied(past: &BeforeStatement, command: &Command, table: &LockedRelation, after: &Measurement) -> bool {
    let truncates = |danger: &_| matches!(danger, crate::sql::command::Danger::Truncate { .. });
    if table.kind != Some('r') || command.verb == Verb::Truncate {
        return command.verb == Verb::Truncate;
    }
    let copy = table.file.and_then(|file| after.footprint.relations.get(&file));
    let was_rewritten = copy.is_some_and(|copy| past.is_scratch_copy(copy));
    // TRUNCATE resets the counters, so their difference could hide a refill.
    let may_have_lost_rows = table.is_empty() != Some(false) || table.counts.inserted > 0 || !table.is_counted;
    if command.form == Form::Utility {
        // It may call functions, as CREATE TABLE AS does. A move to another tablespace makes no scratch copy.
        let is_root_named = after.footprint.relations.get(&table.root).is_some_and(|root| names(command, root));
        let is_plain_ddl = command.tag.is_empty() && !after.called_users_code;
        let is_own_work =
            is_plain_ddl || names(command, table) || was_rewritten && (is_root_named || !after.called_users_code);
        return may_have_lost_rows && !is_own_work;
    }
    let was_refilled = after.changes.iter().any(|change| change.oid == table.root && change.rows.inserted > 0);
    if !was_rewritten || was_refilled || command.dangers.iter().any(truncates) {
        return true;
    }
    // Code that we have not read may have done both to it. A changed row may have fired a trigger.
    let is_all_read =
        command.changes_structure && !command.dynamic_sql && !after.called_users_code && after.rows() == 0;
    may_have_lost_rows && !is_all_read
}

fn names(command: &Command, relation: &LockedRelation) -> bool {
    command.targets.iter().any(|name| Some(name.last()) == relation.bare_name.as_deref())
}

impl<'a> BeforeStatement<'a> {
    /// None if the statement created it, or if it was gone already.
    fn relation(&self, now: &'a LockedRelation) -> Option<OldRelation<'a>> {
        let known = self.footprint.relations.get(&now.oid);
        let Some([before, _]) = self.inventory.map(|it| &it.relations).filter(|_| known.is_none()) else {
            let LockedRelation { oid, name, root, root_name, kind, file, .. } = known.unwrap_or(now);
            let parent = Some(*root).filter(|root| root != oid);
            return Some(OldRelation { name, root_name, kind: (*kind)?, file: *file, parent });
        };
        // A relation with only a writer's lock is not in the inventory, and has nothing to report.
        let old = before.get(&now.oid).filter(|old| !old.temporary)?;
        let root_name = if now.kind.is_some() { &now.root_name } else { &old.topmost(before).name };
        Some(OldRelation { name: &old.name, root_name, kind: old.kind, file: Some(old.file), parent: old.parent() })
    }

    /// TRUNCATE keeps the file of a table that this transaction has already given a new one.
    fn lost_its_pages(&self, now: &LockedRelation) -> bool {
        let known = self.footprint.relations.get(&now.oid);
        now.is_empty() == Some(true)
            && known.is_some_and(|known| known.file == now.file && known.bytes.is_some_and(|bytes| bytes > 0))
    }

    fn is_scratch_copy(&self, now: &LockedRelation) -> bool {
        let existed = self.inventory.is_some_and(|it| it.relations[0].contains_key(&now.oid));
        now.kind.is_none() && !existed && !self.footprint.relations.contains_key(&now.oid)
    }

    /// A partition is named as its parent only if the parent was part of the change.
    fn topmost_name(&self, relation: &LockedRelation) -> String {
        let listed = self.inventory.and_then(|it| Some(it.relations[1].get(&relation.oid)?.topmost(&it.relations[1])));
        listed.map_or(&relation.name, |topmost| &topmost.name).clone()
    }
}
