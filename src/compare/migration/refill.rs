//! Leaves a gap in a migration, in which an undo puts old rows back. What could refuse them waits until after it.

use super::changes::{Change, Changes};
use super::subject::Subject;
use super::{Migration, MigrationStep, making};
use crate::catalog::description::{DescribedColumn, DescribedRelation, DescribedSequence};
use crate::ddl::{self, DdlScript};
use crate::sql::names::quote_name;
use std::collections::HashSet;

/// The oids are those of the second side's relations.
#[derive(Default)]
pub struct Refill {
    /// These are dropped and made again, although both sides have the name.
    pub replaced_columns: HashSet<(u32, String)>,
    /// Their triggers are off while the rows come back.
    pub without_triggers: HashSet<u32>,
}

/// The steps that have been put off, in the order in which they run.
#[derive(Default)]
pub struct WaitingSteps {
    /// They may update rows, so the triggers are still off.
    pub of_columns: Vec<MigrationStep>,
    pub of_relations: Vec<MigrationStep>,
}

impl Refill {
    pub(super) fn replaces(&self, changes: &Changes, table: &DescribedRelation, column: &DescribedColumn) -> bool {
        let replaces_parents = |parent: &&Change| match parent.kept().map(|[_, it]| it.subject) {
            Some(Subject::Relation(parent)) => self.replaces(changes, parent, column),
            _ => false,
        };
        self.replaced_columns.contains(&(table.oid, column.name.clone()))
            || !column.is_local && changes.parents(1, table).iter().any(replaces_parents)
    }

    pub(super) fn leave_gap(&self, migration: &mut Migration, changes: &Changes) {
        let mut triggers = Vec::new();
        for change in &changes.all {
            if let Some([Subject::Trigger(_, old), Subject::Trigger(table, _)]) =
                change.kept().map(|it| it.map(|it| it.subject))
                && self.without_triggers.contains(&table.oid)
                && table.query.is_none()
                && matches!(old.state, 'O' | 'A')
            {
                triggers.push((format!("ALTER TABLE ONLY {}", ddl::name_of(table)), old));
            }
        }
        for (start, trigger) in &triggers {
            migration.add(format!("{start} DISABLE TRIGGER {}", quote_name(&trigger.name)));
        }
        migration.rows_at = migration.steps.len();
        let WaitingSteps { of_columns, of_relations } = migration.waiting.take().unwrap_or_default();
        // A table with pending trigger events refuses ALTER TABLE.
        migration.add("SET CONSTRAINTS ALL IMMEDIATE".to_owned());
        migration.steps.extend(of_columns);
        for (start, trigger) in &triggers {
            migration.add(format!("{start} {} TRIGGER {}", ddl::reaction_state(trigger), quote_name(&trigger.name)));
        }
        migration.steps.extend(of_relations);
    }
}

/// Adds a column without values, and completes it once the old ones are back.
pub fn add_column(migration: &mut Migration, changes: &Changes, table: &DescribedRelation, column: &DescribedColumn) {
    // DEFAULT NULL overrides a domain's default.
    let values = ddl::generation(column).unwrap_or_else(|| " DEFAULT NULL".to_owned());
    migration.add(format!("{} ADD COLUMN {}{values}", ddl::alter(table), ddl::typed_name(column)));

    let mut script = changes.script_in(&table.schema);
    let sequences = changes.states[1].description.sequences_of(table).into_iter();
    let sequences: Vec<_> =
        sequences.filter(|it| it.column.as_ref().is_some_and(|it| it.name == column.name)).collect();
    let identity = sequences.iter().find(|it| ddl::is_identity(it));
    if column.generated.is_none() {
        let default = column.expression.as_ref().map_or("DROP DEFAULT".to_owned(), |it| format!("SET DEFAULT {it}"));
        script.add(format!("{} {default}", ddl::alter_column(table, column)));
    }
    // Rows that have arrived since have no old value.
    if let Some(identity) = identity {
        script.add(number_new_rows(table, column, identity));
    } else if column.is_not_null && column.expression.is_some() && column.generated.is_none() {
        for sequence in sequences.iter().filter(|_| making::is_integer(column)) {
            script.add(making::continue_after_rows(sequence));
        }
        let name = quote_name(&column.name);
        script.add(format!("UPDATE {} SET {name} = DEFAULT WHERE {name} IS NULL", ddl::name_of(table)));
    }
    if column.is_not_null {
        script.set_not_null(table, column);
    }
    if let Some(identity) = identity {
        script.sequence(identity);
        script.add(making::continue_after_rows(identity));
    }
    script.column_settings(table, column);
    script.column_grants(table, column);
    migration.append_after_rows(&script);
}

/// An identity can only be added to a column that is full.
fn number_new_rows(table: &DescribedRelation, column: &DescribedColumn, identity: &DescribedSequence) -> String {
    let (table, name, step) = (ddl::name_of(table), quote_name(&column.name), identity.increment);
    let last = if step > 0 { "max" } else { "min" };
    format!(
        "UPDATE {table} t SET {name} = n.number FROM (SELECT tableoid AS part, ctid AS place, \
         (SELECT COALESCE({last}({name}) + {step}, {}) FROM {table}) + {step} * (row_number() OVER () - 1) AS number \
         FROM {table} WHERE {name} IS NULL) n WHERE t.tableoid = n.part AND t.ctid = n.place",
        identity.start
    )
}

/// A new child has a valid copy of its parent's NOT VALID constraint, unless that is added after the child.
pub fn validate_inherited(script: &mut DdlScript, changes: &Changes, table: &DescribedRelation) {
    let parents = changes.parents(1, table);
    for constraint in table.constraints.iter().filter(|it| it.is_valid && !it.is_local && matches!(it.kind, 'c' | 'n'))
    {
        let is_unvalidated_in = |parent: &&Change| match parent.subject(1) {
            Some(Subject::Relation(it)) => it.constraints.iter().any(|it| it.name == constraint.name && !it.is_valid),
            _ => false,
        };
        if parents.iter().any(is_unvalidated_in) {
            script.add(format!("{} VALIDATE CONSTRAINT {}", ddl::alter(table), quote_name(&constraint.name)));
        }
    }
}

pub fn refresh(migration: &mut Migration, view: &DescribedRelation) {
    let mut script = DdlScript::default();
    script.add(format!("REFRESH {}", ddl::relation_object(view)));
    migration.append_after_columns(&script);
}
