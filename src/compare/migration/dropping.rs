//! The statements that take things away. None says CASCADE, so a script fails rather than drop what it does not name.

use super::Migration;
use super::changes::{Change, Changes};
use super::subject::Subject;
use crate::catalog::description::{DescribedRelation, OwningColumn};
use crate::ddl;
use crate::sql::names::{qualified, quote_name};

/// Unties what stays from what it will no longer belong to, which might otherwise take it along.
pub fn release(migration: &mut Migration, changes: &Changes, change: &Change) {
    match change.subject(0) {
        // A partition cannot be dropped while a foreign key leads to its parent.
        Some(Subject::Relation(table))
            if change.is_dropped
                && table.partition_bound.is_some()
                && changes.parents(0, table).iter().any(|parent| !parent.is_dropped) =>
        {
            leave_parents(migration, table);
        }
        Some(Subject::Relation(table)) if changes.changes_parents(change) => {
            leave_parents(migration, table);
            // A detached partition keeps copies of its parent's foreign keys, which no description has shown.
            for parent in changes.parents(0, table).iter().filter(|_| table.partition_bound.is_some()) {
                let Some(Subject::Relation(parent)) = parent.subject(0) else { continue };
                for key in parent.constraints.iter().filter(|it| it.kind == 'f') {
                    migration.add(format!("{} DROP CONSTRAINT IF EXISTS {}", ddl::alter(table), quote_name(&key.name)));
                }
            }
        }
        Some(subject @ Subject::Sequence(it))
            if change.kept().is_some()
                && it.column.is_some()
                && !ddl::is_identity(it)
                && changes_column(changes, change) =>
        {
            migration.add(format!("ALTER {} OWNED BY NONE", subject.object()));
        }
        _ => {}
    }
    if let [Some(Subject::Relation(old)), Some(Subject::Relation(new))] = [change.subject(0), change.subject(1)]
        && old.of_type.is_some()
        && old.of_type != new.of_type
    {
        migration.add(format!("{} NOT OF", ddl::alter(old)));
    }
}

fn leave_parents(migration: &mut Migration, table: &DescribedRelation) {
    for parent in &table.parents {
        migration.add(match table.partition_bound {
            Some(_) => format!("ALTER TABLE {parent} DETACH PARTITION {}", ddl::name_of(table)),
            None => format!("{} NO INHERIT {parent}", ddl::alter(table)),
        });
    }
}

/// Whether this sequence ends up with another column than it has, or with none.
pub fn changes_column(changes: &Changes, sequence: &Change) -> bool {
    let [old, new] = [0, 1].map(|side| changes.owning_column(side, sequence));
    old.map(|it| it.position) != new.map(|it| it.position) || old.is_some_and(|column| column.is_dropped)
}

pub fn drop(migration: &mut Migration, changes: &Changes, change: &Change) {
    let Some(unit) = change.sides[0].as_ref().filter(|_| !changes.follows_another(0, change)) else { return };
    if let Some(parent) = unit.attached_to.filter(|_| !changes.changes_parents(change)) {
        if !changes.all[parent].is_dropped {
            migration.omit(unit.subject.object(), "It belongs to an index of the parent table, which stays");
        }
        return;
    }
    match unit.subject {
        Subject::Column(of, it) => {
            let statement = format!("{} DROP COLUMN {}", ddl::alter(of), quote_name(&it.name));
            migration.add_lossy(statement, it.generated.is_none());
        }
        Subject::Default(of, it) => {
            if !changes.relation_part(0, of.oid, "column", &it.name).is_some_and(|column| column.is_dropped)
                || unit.needs.iter().any(|it| changes.all[*it].is_dropped && changes.all[*it].whole != change.whole)
            {
                migration.add(format!("{} DROP DEFAULT", ddl::alter_own_column(of, it)));
            }
        }
        // A NOT NULL is changed with its column.
        Subject::Constraint(_, it) if it.kind == 'n' => {}
        Subject::Constraint(of, it) => {
            migration.add(format!("{} DROP CONSTRAINT {}", ddl::alter(of), quote_name(&it.name)))
        }
        Subject::DomainConstraint(of, it) => {
            migration.add(format!("ALTER {} DROP CONSTRAINT {}", ddl::type_object(of), quote_name(&it.name)));
        }
        Subject::Sequence(_) if changes.owning_column(0, change).is_some_and(|column| column.is_dropped) => {}
        Subject::Sequence(it) => match &it.column {
            Some(OwningColumn { table, name, identity: Some(_), .. }) => {
                migration.add_lossy(format!("ALTER TABLE {table} ALTER {} DROP IDENTITY", quote_name(name)), true);
            }
            _ => migration.add_lossy(format!("DROP {}", unit.subject.object()), true),
        },
        Subject::Type(it) if change.is_dropped_last => {
            migration.add(format!("DROP TYPE {}", qualified(&it.schema, &name_aside(it.oid))));
        }
        Subject::Function(it) if change.is_dropped_last => {
            migration.add(format!("DROP ROUTINE {}", qualified(&it.schema, &name_aside(it.oid))));
        }
        Subject::Other(it) => migration.write(|script| script.drop_other(it)),
        subject => migration.add_lossy(format!("DROP {}", subject.object()), subject.is_table()),
    }
}

/// Frees the name of a type or function that is still in use, since its successor may need it.
pub fn set_aside(migration: &mut Migration, change: &Change) {
    let (subject, oid) = match change.subject(0) {
        Some(subject @ Subject::Type(it)) => (subject, it.oid),
        Some(subject @ Subject::Function(it)) => (subject, it.oid),
        _ => return,
    };
    migration.add(format!("ALTER {} RENAME TO {}", subject.object(), name_aside(oid)));
}

fn name_aside(oid: u32) -> String {
    format!("replaced_{oid}")
}
