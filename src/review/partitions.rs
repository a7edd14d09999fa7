//! Attaching, detaching and creating partitions.

use super::copy::create_copy;
use super::reviewer::Reviewer;
use super::schema::{SimulatedForeignKey, TableId};
use super::{LockMode, TableWork, safer};
use crate::error::Result;
use crate::sql::command::{Name, WrittenName};
use crate::sql::names::quote_name;

pub fn create(reviewer: &mut Reviewer, partition: TableId, parent: &Name) -> Result<()> {
    let Some(parent) = reviewer.table(parent, false)? else { return Ok(()) };
    reviewer.lock(parent, LockMode::AccessExclusive, TableWork::None)?.partitions = 0;
    inherit_keys(reviewer, parent, partition)?;
    reviewer.schema.table(partition).facts.parent = Some(parent);
    lock_default_partition(reviewer, parent, TableWork::Scan)
}

/// `sql` is the whole statement, and `lock` is what it takes on the parent.
pub fn attach(
    reviewer: &mut Reviewer,
    sql: &str,
    parent: TableId,
    lock: LockMode,
    name: &WrittenName,
    bounds: &str,
) -> Result<()> {
    let Some(partition) = reviewer.table(&name.name, false)? else { return Ok(()) };
    // The entry is about the partition, which has the stronger lock and all the work.
    reviewer.lock(partition, LockMode::AccessExclusive, TableWork::None)?;
    reviewer.lock(parent, lock, TableWork::None)?.partitions = 0;
    let checks_key = inherit_keys(reviewer, parent, partition)?;
    let (work, sparing_check) =
        if checks_key { (TableWork::Scan, None) } else { try_attaching(reviewer, parent, partition, bounds)? };
    if let Some(check) = sparing_check {
        let check_name = quote_name(&safer::default_name(&reviewer.schema.table(partition).facts.name, &[], "bounds"));
        let head = format!("ALTER TABLE {}", name.sql);
        reviewer.findings.safer = safer::under_check(&head, &check_name, &check, sql.to_owned());
    }
    reviewer.lock(partition, LockMode::AccessExclusive, work)?;
    reviewer.schema.table(partition).facts.parent = Some(parent);
    lock_default_partition(reviewer, parent, TableWork::Scan)
}

/// `sql` is the whole statement, and `lock` is what it takes on the parent.
pub fn detach(reviewer: &mut Reviewer, sql: &str, parent: TableId, lock: LockMode, name: &Name) -> Result<()> {
    let Some(partition) = reviewer.table(name, false)? else { return Ok(()) };
    reviewer.lock(parent, lock, TableWork::None)?.partitions = 0;
    reviewer.lock(partition, LockMode::AccessExclusive, TableWork::None)?;
    disinherit_keys(reviewer, parent, partition)?;
    reviewer.schema.table(partition).facts.parent = None;
    let has_default = reviewer.schema.table(parent).facts.default_partition.is_some();
    if lock == LockMode::AccessExclusive && reviewer.version() >= 140000 && !has_default {
        reviewer.findings.safer = vec![format!("{sql} CONCURRENTLY /* may leave its bounds as a CHECK */")];
    }
    lock_default_partition(reviewer, parent, TableWork::None)
}

/// The foreign keys that hold for a table's partitions: those that start there, and those that lead there.
fn keys_of_partitions(reviewer: &mut Reviewer, parent: TableId) -> Result<[Vec<SimulatedForeignKey>; 2]> {
    let line = reviewer.with_ancestors(parent)?;
    let keys = || reviewer.schema.foreign_keys.iter();
    Ok([
        keys().filter(|key| line.contains(&key.from)).cloned().collect(),
        keys().filter(|key| line.contains(&key.to)).cloned().collect(),
    ])
}

/// Returns whether the partition's rows must be checked against a key.
fn inherit_keys(reviewer: &mut Reviewer, parent: TableId, partition: TableId) -> Result<bool> {
    let [outgoing, incoming] = keys_of_partitions(reviewer, parent)?;
    let mut checks_key = false;
    for key in outgoing {
        reviewer.lock(key.to, LockMode::TO_ADD_KEY, TableWork::None)?;
        // The parent's key takes the place of the same one on the partition.
        let is_same = |own: &SimulatedForeignKey| {
            own.from == partition && own.to == key.to && own.from_columns == key.from_columns && own.is_valid
        };
        checks_key |= !reviewer.schema.foreign_keys.iter().any(is_same);
        reviewer.drop_foreign_keys(partition, |own| is_same(own).then_some(own.to))?;
    }
    for key in incoming {
        reviewer.lock(key.from, LockMode::TO_ADD_KEY, TableWork::None)?;
    }
    Ok(checks_key)
}

/// The partition keeps the keys that start at it. A table that refers to it is searched for rows that still do.
fn disinherit_keys(reviewer: &mut Reviewer, parent: TableId, partition: TableId) -> Result<()> {
    let [outgoing, incoming] = keys_of_partitions(reviewer, parent)?;
    for key in outgoing {
        reviewer.lock(key.to, LockMode::TO_ADD_KEY, TableWork::None)?;
        reviewer.schema.foreign_keys.push(SimulatedForeignKey { from: partition, ..key });
    }
    for key in incoming {
        reviewer.lock(key.from, LockMode::TO_DROP_KEY, TableWork::Scan)?;
    }
    Ok(())
}

/// Dropping a partition changes its parent, and takes with it the keys that lead to any table above it.
pub fn drop(reviewer: &mut Reviewer, partition: TableId) -> Result<()> {
    let Some(parent) = reviewer.schema.table(partition).facts.parent else { return Ok(()) };
    reviewer.lock(parent, LockMode::AccessExclusive, TableWork::None)?;
    for key in &keys_of_partitions(reviewer, parent)?[1] {
        reviewer.lock(key.to, LockMode::TO_DROP_KEY, TableWork::None)?;
        reviewer.drop_foreign_keys(partition, |each| (each.to == key.to).then_some(each.from))?;
    }
    Ok(())
}

/// The server searches the default partition for rows that belong in a new one.
fn lock_default_partition(reviewer: &mut Reviewer, parent: TableId, work: TableWork) -> Result<()> {
    if let Some(default) = reviewer.schema.table(parent).facts.default_partition {
        reviewer.lock(default, LockMode::AccessExclusive, work)?;
    }
    Ok(())
}

/// Returns the work on the partition, and any CHECK that would spare it.
fn try_attaching(
    reviewer: &mut Reviewer,
    parent: TableId,
    partition: TableId,
    bounds: &str,
) -> Result<(TableWork, Option<String>)> {
    if !reviewer.copy(partition).is_worth_making() {
        return Ok((TableWork::Scan, None));
    }
    if reviewer.schema.table(parent).is_new {
        return Ok((reviewer.findings.guess(TableWork::Scan, "the parent does not exist yet."), None));
    }
    let parent_copy = match reviewer.copy(parent).layout()? {
        Ok(layout) => create_copy("pg_temp.mcp_parent", &layout, true)?,
        Err(reason) => return Ok((reviewer.findings.guess(TableWork::Scan, &reason), None)),
    };
    let mut copy = reviewer.copy(partition);
    let attach = format!("ALTER TABLE pg_temp.mcp_parent ATTACH PARTITION {} {bounds}", copy.name());
    let trial = match copy.try_statement(&parent_copy, &attach)? {
        Ok(trial) => trial,
        Err(reason) => return Ok((reviewer.findings.guess(TableWork::Scan, &reason), None)),
    };
    if let Some(condition) = trial.after.partition_condition.filter(|_| trial.work != TableWork::None) {
        let check = format!("CHECK ({condition})");
        let setup = format!("{parent_copy} ALTER TABLE {} ADD {check}", copy.name());
        if copy.try_statement(&setup, &attach)?.is_ok_and(|trial| trial.work == TableWork::None) {
            return Ok((trial.work, Some(check)));
        }
        reviewer.findings.warn("A CHECK of the bounds, and indexes that match the parent's, can spare the scan.");
    }
    Ok((trial.work, None))
}
