//! ALTER TABLE, one subcommand at a time.

use super::copy::CopyChange;
use super::reviewer::Reviewer;
use super::safer::AlteredTable;
use super::schema::{NamedObject, TableId};
use super::{LockMode, TableWork, columns, constraints, indexes, partitions};
use crate::catalog::review::TableFacts;
use crate::error::Result;
use crate::sql::command::{AlterTable, ColumnAction, ConstraintAction, Subcommand, TableAction};

/// What one subcommand does to its table.
#[derive(Default)]
pub struct SubcommandEffect {
    pub work: TableWork,
    /// Whole statements to run in its place.
    pub safer: Option<Vec<String>>,
}

/// ALTER TABLE and its kin may each name an index.
pub fn review(reviewer: &mut Reviewer, sql: &str, alter: &AlterTable) -> Result<()> {
    // Older dumps use ALTER TABLE for the owner of a sequence too.
    let may_be_missing = alter.if_exists || alter.actions().all(|action| matches!(action, TableAction::SetOwner));
    match reviewer.object(&alter.relation.name, may_be_missing)? {
        Some((_, NamedObject::Table(id))) => review_table(reviewer, id, sql, alter),
        Some((schema, NamedObject::IndexOn(id))) => indexes::alter(reviewer, id, &schema, alter),
        None => Ok(()),
    }
}

pub fn review_table(reviewer: &mut Reviewer, id: TableId, sql: &str, alter: &AlterTable) -> Result<()> {
    let facts = &reviewer.schema.table(id).facts;
    let table = AlteredTable {
        id,
        name: facts.name.clone(),
        written_name: &alter.relation.sql,
        head: &alter.head,
        is_partitioned: facts.kind == 'p',
        version: reviewer.version(),
    };
    let mut subcommands: Vec<&Subcommand> = alter.subcommands.iter().collect();
    // The server drops first, whatever the order.
    subcommands.sort_by_key(|each| {
        !matches!(
            each.action,
            TableAction::DropColumn(_)
                | TableAction::AlterColumn(_, ColumnAction::DropExpression)
                | TableAction::AlterConstraint(_, ConstraintAction::Drop)
        )
    });
    let (mut safer, mut is_improved, mut stays_long) = (Vec::new(), false, false);
    for subcommand in subcommands {
        let lock = LockMode::of_subcommand(&subcommand.action, table.version);
        // These two are always a statement's only subcommand.
        match &subcommand.action {
            TableAction::AttachPartition { partition, bounds } => {
                return partitions::attach(reviewer, sql, id, lock, partition, bounds);
            }
            TableAction::DetachPartition { partition, .. } => {
                return partitions::detach(reviewer, sql, id, lock, &partition.name);
            }
            _ => {}
        }
        reviewer.lock(id, lock, TableWork::None)?;
        let effect = review_subcommand(reviewer, &table, subcommand)?;
        reviewer.lock(id, lock, effect.work)?;
        match effect.safer.filter(|_| effect.work != TableWork::None) {
            Some(statements) => {
                safer.extend(statements);
                is_improved = true;
            }
            None => {
                safer.push(table.statement(&subcommand.sql));
                stays_long |= effect.work != TableWork::None && lock > LockMode::ShareUpdateExclusive;
            }
        }
    }
    if is_improved && !stays_long {
        reviewer.findings.safer = safer;
    }
    Ok(())
}

fn review_subcommand(
    reviewer: &mut Reviewer,
    table: &AlteredTable,
    subcommand: &Subcommand,
) -> Result<SubcommandEffect> {
    let (id, sql) = (table.id, &subcommand.sql);
    match &subcommand.action {
        TableAction::AddColumn(column) => return columns::add(reviewer, table, column),
        TableAction::AlterColumn(column, action) => return columns::alter(reviewer, table, sql, column, action),
        TableAction::AddConstraint(constraint) => return constraints::add(reviewer, table, sql, constraint),
        TableAction::AlterConstraint(name, action) => {
            return constraints::alter(reviewer, id, sql, name, action).map(SubcommandEffect::of);
        }
        TableAction::RenameTo(name) => {
            reviewer.warn_of_mentions(id, None)?;
            reviewer.schema.move_table(id, None, Some(name.clone()));
        }
        TableAction::SetSchema(schema) => {
            reviewer.warn_of_mentions(id, None)?;
            reviewer.schema.move_table(id, Some(schema.clone()), None);
        }
        TableAction::RenameColumn { old, new } => {
            reviewer.warn_of_mentions(id, Some(old))?;
            reviewer.schema.rename_column(id, old, new);
            reviewer.copy(id).remember(CopyChange::Alter(sql.clone()));
        }
        TableAction::DropColumn(column) => {
            reviewer.warn_of_mentions(id, Some(column))?;
            let family = reviewer.schema.with_descendants(id);
            reviewer.drop_foreign_keys(id, |key| key.other_end_of_any(&family, Some(column)))?;
            reviewer.schema.dropped.add_of_column("column", &family, column);
            reviewer.copy(id).remember(CopyChange::Alter(sql.clone()));
        }
        TableAction::SetClusterIndex => reviewer.schema.table(id).facts.is_clustered = true,
        TableAction::Inherit(parent) => {
            reviewer.lock_each([parent], LockMode::ShareUpdateExclusive, TableWork::None)?;
        }
        action if !table.is_partitioned && changes_storage(&mut reviewer.schema.table(id).facts, action) => {
            return Ok(SubcommandEffect::of(TableWork::Rewrite));
        }
        _ => {}
    }
    Ok(SubcommandEffect::default())
}

/// Notes in `facts` where and how the table is stored, which a temporary copy cannot show. Returns whether that is new.
fn changes_storage(facts: &mut TableFacts, action: &TableAction) -> bool {
    match action {
        TableAction::SetTablespace(name) => facts.tablespace.replace(name.clone()).as_ref() != Some(name),
        TableAction::SetAccessMethod(name) => facts.access_method.replace(name.clone()).as_ref() != Some(name),
        TableAction::SetUnlogged(is_unlogged) => {
            std::mem::replace(&mut facts.is_unlogged, *is_unlogged) != *is_unlogged
        }
        TableAction::SetOids(has_oids) => *has_oids,
        _ => false,
    }
}

impl SubcommandEffect {
    pub fn of(work: TableWork) -> Self {
        Self { work, safer: None }
    }
}
