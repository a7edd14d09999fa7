//! CREATE INDEX, DROP INDEX, ALTER INDEX and REINDEX.

use super::copy::CopyChange;
use super::reviewer::Reviewer;
use super::schema::{NamedObject, TableId};
use super::{Blocks, LockMode, TableWork};
use crate::error::Result;
use crate::sql::command::{AlterTable, Create, DropObjects, Name, NewIndex, Reindex, TableAction};
use crate::sql::names::quote_name;

/// With more partitions than this, `safer` would crowd out the rest of the review.
const MAX_LISTED_PARTITIONS: usize = 20;

pub fn create(reviewer: &mut Reviewer, sql: &str, create: &Create, index: &NewIndex) -> Result<()> {
    let Some(id) = reviewer.table(&index.table.name, false)? else { return Ok(()) };
    let lock = if index.is_concurrent { LockMode::ShareUpdateExclusive } else { LockMode::Share };
    reviewer.lock(id, lock, TableWork::None)?;
    let facts = &reviewer.schema.table(id).facts;
    let (is_partitioned, partitions) = (facts.kind == 'p', facts.partitions.clone());
    if let Some(name) = &create.name {
        let name = Name(vec![facts.schema.clone(), name.last().to_owned()]);
        if create.if_not_exists && reviewer.object(&name, true)?.is_some() {
            return Ok(());
        }
        reviewer.schema.name_index(id, name.last());
    }
    reviewer.schema.table(id).facts.has_index = true;
    reviewer.copy(id).remember(CopyChange::new_index(create, index));
    if is_partitioned && (index.table.is_only || partitions.is_empty()) {
        return Ok(());
    }
    reviewer.lock(id, lock, TableWork::Scan)?;
    let NewIndex { create, definition, rest, .. } = index;
    if is_partitioned && partitions.len() > MAX_LISTED_PARTITIONS {
        reviewer
            .findings
            .warn("Safer: first build the same index CONCURRENTLY on each partition. This then adopts them.");
    } else if is_partitioned {
        // The index on the parent adopts those that match it.
        let on_each = partitions.iter().map(|partition| format!("{create} CONCURRENTLY ON {partition} {definition}"));
        reviewer.findings.safer = on_each.chain([sql.to_owned()]).collect();
    } else if !index.is_concurrent {
        reviewer.findings.safer = vec![format!("{create} CONCURRENTLY {rest}")];
    }
    Ok(())
}

pub fn drop(reviewer: &mut Reviewer, drop: &DropObjects) -> Result<()> {
    let lock = if drop.is_concurrent { LockMode::ShareUpdateExclusive } else { LockMode::AccessExclusive };
    let if_exists = if drop.if_exists { "IF EXISTS " } else { "" };
    let mut has_safer_form = !drop.is_concurrent && !drop.cascade;
    for name in drop.names.iter().map(|each| &each.name) {
        let Some((schema, NamedObject::IndexOn(id))) = reviewer.object(name, drop.if_exists)? else { continue };
        reviewer.lock(id, lock, TableWork::None)?;
        reviewer.schema.set_name(&schema, name.last(), None);
        reviewer.copy(id).remember(CopyChange::Other(format!("DROP INDEX pg_temp.{}", quote_name(name.last()))));
        has_safer_form &= reviewer.schema.table(id).facts.kind != 'p';
        reviewer.findings.safer.push(format!("DROP INDEX CONCURRENTLY {if_exists}{}", name.sql()));
    }
    reviewer.findings.safer.retain(|_| has_safer_form);
    Ok(())
}

/// These lock the index and not its table, whose `id` this is. But every query of the table opens the index to plan.
pub fn alter(reviewer: &mut Reviewer, id: TableId, schema: &str, alter: &AlterTable) -> Result<()> {
    let name = alter.relation.name.last();
    match alter.actions().next() {
        Some(TableAction::RenameTo(new_name)) => {
            reviewer.schema.set_name(schema, name, None);
            reviewer.schema.name_index(id, new_name);
            let sql = format!("ALTER INDEX pg_temp.{} RENAME TO {}", quote_name(name), quote_name(new_name));
            reviewer.copy(id).remember(CopyChange::Other(sql));
        }
        Some(TableAction::SetTablespace(_)) => {
            reviewer.lock(id, LockMode::AccessExclusive, TableWork::Rewrite)?;
            reviewer.findings.warn("The lock and the rewrite are of the index, which every query of the table needs.");
        }
        _ => {}
    }
    Ok(())
}

pub fn reindex(reviewer: &mut Reviewer, reindex: &Reindex) -> Result<()> {
    let target = reindex.target.as_ref();
    let tables = match (reindex.kind.as_str(), target) {
        ("index" | "table", Some(target)) => match reviewer.object(&target.name, false)? {
            Some((_, NamedObject::Table(id) | NamedObject::IndexOn(id))) => vec![id],
            None => return Ok(()),
        },
        (kind, _) => {
            let schema = match kind {
                "schema" => target.map(|target| target.name.last()),
                "system" => Some("pg_catalog"),
                _ => None,
            };
            reviewer.findings.goes_table_by_table("It rebuilds the indexes of one table after another.");
            reviewer.large_tables(|table| table.has_index && schema.is_none_or(|schema| table.schema == schema))?
        }
    };
    reviewer.findings.stands_alone |= reindex.is_concurrent;
    for id in tables {
        if reindex.is_concurrent {
            reviewer.lock(id, LockMode::ShareUpdateExclusive, TableWork::Scan)?;
        } else {
            // The index itself is locked exclusively, and every query of the table opens it to plan.
            reviewer.lock(id, LockMode::Share, TableWork::Scan)?.blocks = Blocks::ReadsAndWrites;
        }
    }
    if reviewer.version() >= 120000 && !reindex.is_concurrent && reindex.kind != "system" {
        let target = target.map(|target| format!(" {}", target.sql)).unwrap_or_default();
        reviewer.findings.safer = vec![format!("{} CONCURRENTLY{target}", reindex.head)];
    }
    Ok(())
}
