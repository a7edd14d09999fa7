//! What a statement did beyond its own rows, from the transaction's footprint before and after it.

use crate::catalog::footprint::{Footprint, Lock, Table};
use crate::catalog::relations::Relation;
use crate::sql::change::Verb;
use crate::sql::guard::{Form, Traits};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// The modes that DDL takes, weakest first, with what each holds up.
const LOCKS: &[(&str, &str)] = &[
    ("ShareUpdateExclusiveLock", "VACUUM and DDL"),
    ("ShareLock", "writes"),
    ("ShareRowExclusiveLock", "writes"),
    ("ExclusiveLock", "writes"),
    ("AccessExclusiveLock", "reads and writes"),
];

/// The rows that the statement's own count already covers.
pub struct OwnRows {
    pub table: Relation,
    pub verb: Verb,
    pub count: i64,
}

pub fn effects(before: &Footprint, after: &Footprint, own: Option<OwnRows>, traits: &Traits) -> Map<String, Value> {
    let survivors = || after.tables.values().filter_map(|new| Some((before.tables.get(&new.oid)?, new)));
    let renewed = root_names(survivors().filter(|(old, new)| old.file != new.file).map(|(_, new)| new), after);
    let dropped = before.tables.values().filter(|old| !after.tables.contains_key(&old.oid));
    let mut effects = Map::new();
    let mut list = |name: &str, items: Value, even_if_empty: bool| {
        if even_if_empty || items != json!([]) {
            effects.insert(name.into(), items);
        }
    };
    let is_ddl = traits.form == Form::Utility && traits.command != "SET";
    list("other_tables", changed_rows(before, after, own), !is_ddl && traits.command != "SET");
    list("locks", locks(before, after), is_ddl);
    list(if traits.command == "TRUNCATE" { "emptied" } else { "rewritten" }, renewed, is_ddl);
    list(
        "dropped",
        dropped
            .filter(|old| old.root == old.oid || after.tables.contains_key(&old.root))
            .map(|old| old.name.as_str())
            .collect(),
        false,
    );
    effects
}

fn changed_rows(before: &Footprint, after: &Footprint, own: Option<OwnRows>) -> Value {
    let counters = |table: &Table| [table.inserted, table.updated, table.deleted];
    let mut by_root: BTreeMap<u32, [i64; 3]> = BTreeMap::new();
    for table in after.tables.values() {
        let old = before.tables.get(&table.oid).map_or([0; 3], counters);
        let total = by_root.entry(table.root).or_default();
        (0..3).for_each(|kind| total[kind] += (counters(table)[kind] - old[kind]).max(0));
    }
    if let Some(OwnRows { table, verb, mut count }) = own
        && let Some([inserted, updated, deleted]) =
            after.tables.get(&table.oid).and_then(|table| by_root.get_mut(&table.root))
    {
        // An upsert's count covers its updates, and an update moves a row between partitions by delete and insert.
        let moved = if verb == Verb::Update && table.kind == 'p' { (count - *updated).clamp(0, *inserted) } else { 0 };
        (*inserted, *deleted) = (*inserted - moved, *deleted - moved);
        let covered = match verb {
            Verb::Insert => vec![inserted, updated],
            Verb::Update => vec![updated],
            Verb::Delete => vec![deleted],
        };
        for counter in covered {
            let part = count.min(*counter);
            (*counter, count) = (*counter - part, count - part);
        }
    }
    let entry = |(root, counts): (u32, [i64; 3])| {
        let changed = ["inserted", "updated", "deleted"].into_iter().zip(counts).filter(|(_, count)| *count > 0);
        let name = ("table".to_owned(), after.tables.get(&root)?.name.as_str().into());
        let entry: Map<String, Value> =
            [name].into_iter().chain(changed.map(|(kind, count)| (kind.to_owned(), count.into()))).collect();
        (entry.len() > 1).then(|| Value::from(entry))
    };
    by_root.into_iter().filter_map(entry).collect()
}

/// The strongest new lock on each table that other sessions can see.
fn locks(before: &Footprint, after: &Footprint) -> Value {
    let held: HashSet<&Lock> = before.locks.iter().collect();
    let mut strongest: BTreeMap<&str, usize> = BTreeMap::new();
    for lock in after.locks.iter().filter(|lock| !held.contains(lock)) {
        let root = before.tables.get(&lock.relation).and_then(|table| before.tables.get(&table.root));
        if let (Some(root), Some(strength)) = (root, LOCKS.iter().position(|(mode, _)| *mode == lock.mode)) {
            strongest.entry(&root.name).and_modify(|known| *known = strength.max(*known)).or_insert(strength);
        }
    }
    strongest
        .into_iter()
        .map(|(table, strength)| json!({"table": table, "mode": LOCKS[strength].0, "blocks": LOCKS[strength].1}))
        .collect()
}

fn root_names<'a>(tables: impl Iterator<Item = &'a Table>, footprint: &Footprint) -> Value {
    let names: BTreeSet<&str> =
        tables.filter_map(|table| footprint.tables.get(&table.root)).map(|root| root.name.as_str()).collect();
    names.into_iter().collect()
}
