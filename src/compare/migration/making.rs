//! The statements that make what is new, or has been dropped to be made again.

use super::changes::{Change, Changes};
use super::subject::Subject;
use super::{Migration, columns, refill};
use crate::catalog::description::{DescribedColumn, DescribedSequence};
use crate::ddl;
use crate::sql::names::{qualified, quote_name, quote_text};

pub fn make(migration: &mut Migration, changes: &Changes, change: &Change) {
    let Some(subject) = change.subject(1) else { return };
    let mut script = changes.script_in(match subject {
        Subject::Type(it) => &it.schema,
        Subject::Sequence(it) => &it.schema,
        Subject::Function(it) => &it.schema,
        Subject::Relation(it) | Subject::Column(it, _) => &it.schema,
        _ => "",
    });
    let identities = |relation| {
        let sequences = changes.states[1].description.sequences_of(relation).into_iter();
        sequences.filter(|it| ddl::is_identity(it)).collect::<Vec<_>>()
    };
    match subject {
        Subject::Type(it) => script.data_type(it),
        Subject::Function(it) => script.function(it),
        Subject::Sequence(it) if ddl::is_identity(it) => {
            script.sequence(it);
            script.add(continue_after_rows(it));
        }
        Subject::Sequence(it) => script.create_sequence(it),
        Subject::Relation(it) => {
            script.bare_relation(it, &identities(it));
            migration.append(&std::mem::replace(&mut script, changes.script_in(&it.schema)));
            script.complete_relation_alone(it, &identities(it));
            if migration.awaits_rows() {
                refill::validate_inherited(&mut script, changes, it);
            }
            for index in it.indexes.iter().filter(|index| it.is_left_over(index)) {
                migration.omit(Subject::Index(it, index).object(), "It is invalid on the other side");
            }
            if let Some(extension) = &it.managed_by {
                migration.omit(subject.object(), format!("It is made as a plain table, without {extension}"));
            }
            return migration.append_after_columns(&script);
        }
        Subject::Column(of, it) if changes.follows_another(1, change) => {
            script.derived_column(of, it);
            return migration.append_after_rows(&script);
        }
        Subject::Column(of, it) if migration.awaits_rows() => refill::add_column(migration, changes, of, it),
        Subject::Column(of, it) => {
            if it.is_not_null && it.expression.is_none() && it.identity.is_none() {
                let column = subject.object();
                migration
                    .cautions
                    .push(format!("{column} is NOT NULL without a default, so it fails if the table has rows"));
            }
            script.added_column(of, it, &identities(of));
        }
        Subject::Default(of, it) => columns::set_default(migration, of, it),
        Subject::Constraint(of, it) if it.kind == 'n' || changes.follows_another(1, change) => {
            script.constraint_comment(of, it);
        }
        Subject::Constraint(of, it) => {
            match subject.index() {
                Some((_, index)) => script.index(of, index),
                None => script.add_constraint(of, it),
            }
            script.constraint_comment(of, it);
        }
        Subject::DomainConstraint(of, it) => {
            script.add(format!("ALTER {} ADD {}", ddl::type_object(of), ddl::named_constraint(it)));
            script.comment(&subject.object(), &it.comment);
        }
        Subject::Index(of, it) if of.is_left_over(it) => {
            migration.omit(subject.object(), "It is invalid on the other side")
        }
        Subject::Index(of, it) => script.index(of, it),
        Subject::Trigger(of, it) => script.own_or_inherited_trigger(of, it),
        Subject::Rule(of, it) => script.rule(of, it),
        Subject::Policy(of, it) => script.policy(of, it),
        Subject::Statistics(it) => script.statistics(it),
        Subject::Other(it) => script.other_object(it),
    }
    migration.append(&script);
}

/// A new sequence for a column that has rows would otherwise hand out their numbers again.
pub fn continue_after_rows(sequence: &DescribedSequence) -> String {
    let (table, column) = sequence.column.as_ref().map(|it| (&*it.table, quote_name(&it.name))).unwrap_or_default();
    let (last, reaches) = if sequence.increment > 0 { ("max", ">=") } else { ("min", "<=") };
    let name = qualified(&sequence.schema, &sequence.name);
    format!(
        "SELECT setval({}, {last}({column})) FROM {table} HAVING {last}({column}) {reaches} (SELECT last_value FROM {name})",
        quote_text(&name)
    )
}

pub fn is_integer(column: &DescribedColumn) -> bool {
    matches!(&*column.data_type, "smallint" | "integer" | "bigint")
}
