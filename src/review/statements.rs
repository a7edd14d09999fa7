//! Tells the kinds of statement apart, and reviews the simple ones.

use super::reviewer::Reviewer;
use super::{LockMode, TableWork, alter_table, constraints, indexes, partitions};
use crate::error::Result;
use crate::sql::command::{
    Command, Create, CreateDetails, DropObjects, Form, Maintenance, Name, NewRelation, Utility, UtilityStatement, Verb,
    WrittenName,
};
use crate::sql::guard::Statement;
use std::collections::HashSet;

/// The settings that change which table a name means, or whether a change of type rewrites.
const SETTINGS: [&str; 4] = ["search_path", "schema", "timezone", "time"];

/// Leaves what it finds in `reviewer.findings`.
pub fn review(reviewer: &mut Reviewer, statement: &Statement) -> Result<()> {
    let command = &statement.command;
    reviewer.findings.stands_alone = command.form == Form::NonTransactional;
    match (&command.only_sets, command.form) {
        (Some(setting), _) if SETTINGS.contains(&setting.as_str()) => reviewer.apply_setting(statement.text())?,
        (Some(_), _) | (_, Form::Report) => {}
        (_, Form::Query) => query(reviewer, command)?,
        _ => command.utilities.iter().try_for_each(|each| utility(reviewer, each))?,
    }
    // Migration tools wrap DDL in a block to make it conditional. It all goes into one entry.
    if command.verb == Verb::Do {
        reviewer.findings.safer.clear();
        reviewer
            .findings
            .cannot_judge("Of a DO block, only the DDL that is written out is reviewed, as if all of it ran.");
    } else if command.verb == Verb::Call {
        reviewer.findings.cannot_judge("What a procedure runs is not reviewed.");
    }
    Ok(())
}

fn query(reviewer: &mut Reviewer, command: &Command) -> Result<()> {
    for name in &command.creates {
        reviewer.schema.create_table(name, command.creates_temporary);
    }
    let is_harmless = |function: &String| function == "setval" || function.starts_with("pg_");
    if command.targets.is_empty() && !command.has_from && !command.functions.iter().all(is_harmless) {
        reviewer.findings.cannot_judge("What a function runs is not reviewed.");
    }
    for (index, name) in command.targets.iter().enumerate() {
        let Some(id) = reviewer.table(name, true)? else { continue };
        let indexed = &reviewer.schema.table(id).facts.indexed_columns;
        let mut looked_up = command.change.iter().flat_map(|change| &change.looked_up_columns);
        let reads_all = index == 0 && command.verb != Verb::Insert && !looked_up.any(|column| indexed.contains(column));
        reviewer.lock(id, LockMode::RowExclusive, if reads_all { TableWork::Scan } else { TableWork::None })?;
    }
    Ok(())
}

fn utility(reviewer: &mut Reviewer, statement: &UtilityStatement) -> Result<()> {
    let sql = &statement.sql;
    match &statement.utility {
        Utility::Create(new) => create(reviewer, sql, new)?,
        Utility::AlterTable(alter) => alter_table::review(reviewer, sql, alter)?,
        Utility::AlterOnTable(table) => lock_briefly(reviewer, [table], LockMode::AccessExclusive)?,
        Utility::MoveTablespace => reviewer.findings.cannot_judge("It locks and copies all that it moves."),
        Utility::CheckDomain => {
            reviewer.findings.cannot_judge("It blocks writes to each table that uses the domain, while it scans them.");
        }
        Utility::AlterExtension => reviewer.findings.cannot_judge("What an extension's script runs is not reviewed."),
        Utility::AlterType { name, on_typed_tables: Some(alter), .. } => {
            for id in reviewer.typed_tables(name)? {
                alter_table::review_table(reviewer, id, sql, alter)?;
            }
            // The columns of such a table cannot be changed one step at a time.
            reviewer.findings.safer.clear();
        }
        Utility::AlterType { .. } | Utility::RestartSequence { .. } => {}
        Utility::Drop(drop) => drop_objects(reviewer, drop)?,
        Utility::Truncate { tables, cascade } => truncate(reviewer, tables, *cascade)?,
        Utility::Reindex(reindex) => indexes::reindex(reviewer, reindex)?,
        Utility::Refresh { view, is_concurrent: true, .. } => {
            reviewer.lock_each([view], LockMode::Exclusive, TableWork::Scan)?;
        }
        Utility::Refresh { view, with_no_data: true, .. } => lock_briefly(reviewer, [view], LockMode::AccessExclusive)?,
        Utility::Refresh { view, rest, .. } => {
            for id in reviewer.lock_each([view], LockMode::AccessExclusive, TableWork::Rewrite)? {
                if reviewer.schema.table(id).facts.refreshes_concurrently {
                    reviewer.findings.safer = vec![format!("REFRESH MATERIALIZED VIEW CONCURRENTLY {rest}")];
                }
            }
        }
        Utility::Maintain(maintenance, tables) => maintain(reviewer, *maintenance, tables)?,
        Utility::Comment(table) => lock_briefly(reviewer, [table], LockMode::ShareUpdateExclusive)?,
        Utility::Lock { tables, mode } => {
            reviewer.findings.is_lock_command = true;
            lock_briefly(
                reviewer,
                tables,
                mode.as_deref().and_then(LockMode::named).unwrap_or(LockMode::AccessExclusive),
            )?;
        }
    }
    Ok(())
}

fn lock_briefly<'n>(reviewer: &mut Reviewer, tables: impl IntoIterator<Item = &'n Name>, lock: LockMode) -> Result<()> {
    reviewer.lock_each(tables, lock, TableWork::None).map(drop)
}

fn create(reviewer: &mut Reviewer, sql: &str, create: &Create) -> Result<()> {
    match (&create.details, create.kind.as_str(), &create.name) {
        (CreateDetails::Index(index), ..) => indexes::create(reviewer, sql, create, index)?,
        (CreateDetails::Relation(relation), _, Some(name)) => create_relation(reviewer, name, create, relation)?,
        (CreateDetails::OnTable(table), "trigger", _) => lock_briefly(reviewer, [table], LockMode::ShareRowExclusive)?,
        (CreateDetails::OnTable(table), "statistics", _) => {
            lock_briefly(reviewer, [table], LockMode::ShareUpdateExclusive)?
        }
        (CreateDetails::OnTable(table), ..) => lock_briefly(reviewer, [table], LockMode::AccessExclusive)?,
        (CreateDetails::SchemaWithStatements, ..) => {
            reviewer.findings.cannot_judge("The statements inside CREATE SCHEMA are not reviewed.");
        }
        (_, "type" | "domain" | "schema" | "collation", Some(name)) => reviewer.remember_type(name.last(), sql),
        _ => {}
    }
    Ok(())
}

fn create_relation(reviewer: &mut Reviewer, name: &Name, create: &Create, relation: &NewRelation) -> Result<()> {
    if (create.or_replace || create.if_not_exists)
        && let Some(id) = reviewer.table(name, true)?
    {
        if create.or_replace {
            reviewer.lock(id, LockMode::AccessExclusive, TableWork::None)?;
        }
        return Ok(());
    }
    let id = reviewer.schema.create_table(name, create.is_temporary);
    if let Some(parent) = &relation.partition_of {
        partitions::create(reviewer, id, parent)?;
    }
    for key in &relation.foreign_keys {
        constraints::add_foreign_key(reviewer, id, key)?;
    }
    lock_briefly(reviewer, &relation.inherits, LockMode::ShareUpdateExclusive)
}

fn drop_objects(reviewer: &mut Reviewer, drop: &DropObjects) -> Result<()> {
    if drop.kind == "index" {
        indexes::drop(reviewer, drop)?;
    } else if let Some(table) = &drop.on_table {
        if let Some(id) = reviewer.table(table, drop.if_exists)? {
            reviewer.lock(id, LockMode::AccessExclusive, TableWork::None)?;
            drop.names.iter().for_each(|each| reviewer.schema.dropped.add(&drop.kind, Some(id), each.name.last()));
        }
    } else if drop.are_relations() {
        for written in &drop.names {
            let Some(id) = reviewer.table(&written.name, drop.if_exists)? else { continue };
            reviewer.lock(id, LockMode::AccessExclusive, TableWork::None)?;
            reviewer.warn_of_mentions(id, None)?;
            let family = reviewer.schema.with_descendants(id);
            reviewer.drop_foreign_keys(id, |key| key.other_end_of_any(&family, None))?;
            partitions::drop(reviewer, id)?;
            reviewer.schema.table(id).is_dropped = true;
            reviewer.schema.forget_name(id);
        }
    } else {
        drop.names.iter().for_each(|each| reviewer.schema.dropped.add(&drop.kind, None, each.name.last()));
        if drop.cascade {
            reviewer.findings.cannot_judge("It locks each table that loses something with it.");
        }
    }
    Ok(())
}

fn truncate(reviewer: &mut Reviewer, names: &[WrittenName], cascade: bool) -> Result<()> {
    let mut tables =
        reviewer.lock_each(names.iter().map(|each| &each.name), LockMode::AccessExclusive, TableWork::None)?;
    let mut next = 0;
    while next < tables.len() && cascade {
        let mut emptied: HashSet<_> = reviewer.schema.with_descendants(tables[next]);
        emptied.extend(reviewer.with_ancestors(tables[next])?);
        let keys = reviewer.schema.foreign_keys.iter().filter(|key| emptied.contains(&key.to));
        for from in keys.map(|key| key.from).collect::<Vec<_>>() {
            if !tables.contains(&from) {
                reviewer.lock(from, LockMode::AccessExclusive, TableWork::None)?;
                tables.push(from);
            }
        }
        next += 1;
    }
    for id in tables {
        reviewer.schema.table(id).facts.bytes = 0;
    }
    Ok(())
}

fn maintain(reviewer: &mut Reviewer, maintenance: Maintenance, tables: &[WrittenName]) -> Result<()> {
    let (lock, work) = match maintenance {
        Maintenance::VacuumFull | Maintenance::Cluster => (LockMode::AccessExclusive, TableWork::Rewrite),
        Maintenance::Vacuum => (LockMode::ShareUpdateExclusive, TableWork::Scan),
        // ANALYZE reads a sample of fixed size.
        Maintenance::Analyze => (LockMode::ShareUpdateExclusive, TableWork::None),
    };
    let is_cluster = maintenance == Maintenance::Cluster;
    if tables.is_empty() && work == TableWork::Rewrite {
        reviewer
            .findings
            .goes_table_by_table("It blocks reads and writes of one table after another, while it rewrites them.");
        for id in reviewer.large_tables(|table| !is_cluster || table.is_clustered)? {
            reviewer.lock(id, lock, work)?;
        }
    }
    for id in reviewer.lock_each(tables.iter().map(|each| &each.name), lock, work)? {
        reviewer.schema.table(id).facts.is_clustered |= is_cluster;
    }
    Ok(())
}
