//! Columns: their declarations, and what can only be set afterwards.

use super::relations::{alter, name_of};
use super::sequences::identity;
use super::{DdlScript, clause, foreign_options, storage_options};
use crate::catalog::description::{Constraint, DescribedColumn, DescribedRelation, DescribedSequence};
use crate::sql::names::quote_name;

impl DdlScript {
    /// One column, as if it were added to its table. A view's has no statement of its own.
    pub fn column(&mut self, relation: &DescribedRelation, column: &DescribedColumn, sequences: &[&DescribedSequence]) {
        if relation.query.is_none() {
            let mut declaration = declaration(relation, column, sequences);
            if column.is_not_null && !says_not_null(relation, column) && has_valid_not_null(relation, column) {
                declaration += " NOT NULL";
            }
            self.add(format!("ALTER TABLE {} ADD COLUMN {declaration}", name_of(relation)));
            self.column_settings(relation, column);
            self.column_grants(relation, column);
        }
    }

    /// A new column of a table that exists, with its NOT NULL under that constraint's own name.
    pub fn added_column(
        &mut self,
        relation: &DescribedRelation,
        column: &DescribedColumn,
        sequences: &[&DescribedSequence],
    ) {
        let mut declaration = declaration(relation, column, sequences);
        let named = not_null_constraint(relation, column).filter(|it| !is_plain_not_null(relation, it));
        if let Some(constraint) = named {
            declaration += &format!(", ADD {}", super::named_constraint(constraint));
        }
        self.add(format!("{} ADD COLUMN {declaration}", alter(relation)));
        self.column_settings(relation, column);
        self.column_grants(relation, column);
        for sequence in sequences.iter().filter(|it| it.column.as_ref().is_some_and(|it| it.name == column.name)) {
            self.finish_sequence(sequence);
        }
    }

    /// From PostgreSQL 18 it has a name of its own.
    pub fn set_not_null(&mut self, relation: &DescribedRelation, column: &DescribedColumn) {
        match not_null_constraint(relation, column).filter(|it| !is_plain_not_null(relation, it)) {
            Some(constraint) => self.add_constraint(relation, constraint),
            None => self.add(format!("{} SET NOT NULL", alter_column(relation, column))),
        }
    }

    /// What a column needs once a parent, a type or a query has added it.
    pub fn derived_column(&mut self, relation: &DescribedRelation, column: &DescribedColumn) {
        let has_parents_default = column.in_parents.unwrap_or_default().has_default;
        if relation.partition_bound.is_some() && has_parents_default && column.expression.is_none() {
            self.add(format!("{} DROP DEFAULT", alter_column(relation, column)));
        }
        self.undeclared_column(relation, column);
        self.column_settings(relation, column);
        self.column_grants(relation, column);
    }

    /// For a column that comes from a parent, a type or a query.
    pub(super) fn undeclared_column(&mut self, relation: &DescribedRelation, column: &DescribedColumn) {
        let start = alter_column(relation, column);
        if let (Some(default), None) = (&column.expression, column.generated) {
            self.add(format!("{start} SET DEFAULT {default}"));
        }
        if says_not_null(relation, column) {
            self.add(format!("{start} SET NOT NULL"));
        }
    }

    pub fn column_settings(&mut self, relation: &DescribedRelation, column: &DescribedColumn) {
        let inherits_default = relation.partition_bound.is_none() && column.in_parents.unwrap_or_default().has_default;
        for setting in [
            if inherits_default && column.expression.is_none() { " DROP DEFAULT".to_owned() } else { String::new() },
            clause("SET STORAGE", storage(column)),
            clause("SET COMPRESSION", compression(column)),
            clause("SET STATISTICS", column.statistics.map(|target| target.to_string())),
            clause("SET", column.options.as_deref().and_then(storage_options)),
            clause("OPTIONS", column.foreign_options.as_deref().and_then(foreign_options)),
        ] {
            if !setting.is_empty() {
                self.add(alter_column(relation, column) + &setting);
            }
        }
        self.comment(&format!("COLUMN {}.{}", name_of(relation), quote_name(&column.name)), &column.comment);
    }

    pub fn column_grants(&mut self, relation: &DescribedRelation, column: &DescribedColumn) {
        for grant in column.acl.iter().flatten() {
            self.grant(&name_of(relation), Some(&column.name), grant, &relation.ownership);
        }
    }
}

/// A partition is made as a table of its own and then attached, which keeps its columns' order and its indexes' names.
pub(super) fn is_declared(relation: &DescribedRelation, column: &DescribedColumn) -> bool {
    relation.query.is_none() && relation.of_type.is_none() && (column.is_local || relation.partition_bound.is_some())
}

pub fn typed_name(column: &DescribedColumn) -> String {
    format!("{} {}", quote_name(&column.name), column_type(column))
}

pub fn column_type(column: &DescribedColumn) -> String {
    format!("{}{}", column.data_type, clause("COLLATE", column.collation.as_ref()))
}

/// ` GENERATED ALWAYS AS …`, if it is.
pub fn generation(column: &DescribedColumn) -> Option<String> {
    let kept = if column.generated? == 'v' { "VIRTUAL" } else { "STORED" };
    Some(format!(" GENERATED ALWAYS AS ({}) {kept}", column.expression.as_ref()?))
}

pub fn storage(column: &DescribedColumn) -> Option<&'static str> {
    column.storage.map(storage_name)
}

pub fn storage_name(letter: char) -> &'static str {
    match letter {
        'p' => "PLAIN",
        'e' => "EXTERNAL",
        'm' => "MAIN",
        _ => "EXTENDED",
    }
}

pub fn compression(column: &DescribedColumn) -> Option<&'static str> {
    column.compression.map(|letter| if letter == 'l' { "lz4" } else { "pglz" })
}

pub(super) fn declaration(
    relation: &DescribedRelation,
    column: &DescribedColumn,
    sequences: &[&DescribedSequence],
) -> String {
    let mut text =
        typed_name(column) + &generation(column).unwrap_or_else(|| clause("DEFAULT", column.expression.as_ref()));
    for sequence in sequences.iter().filter(|it| it.column.as_ref().is_some_and(|owner| owner.name == column.name)) {
        text.extend(identity(sequence, Some(&relation.name)).map(|identity| format!(" {identity}")));
    }
    if says_not_null(relation, column) {
        text += " NOT NULL";
    }
    text
}

/// Whether a bare NOT NULL on its column makes just this constraint.
pub fn is_plain_not_null(relation: &DescribedRelation, constraint: &Constraint) -> bool {
    constraint.column.as_ref().is_some_and(|column| constraint.name == format!("{}_{column}_not_null", relation.name))
        && constraint.is_valid
        && !constraint.definition.ends_with(" NO INHERIT")
}

fn says_not_null(relation: &DescribedRelation, column: &DescribedColumn) -> bool {
    match not_null_constraint(relation, column) {
        Some(it) => is_plain_not_null(relation, it) && (it.is_local || relation.partition_bound.is_some()),
        None => {
            column.is_not_null && (is_declared(relation, column) || !column.in_parents.unwrap_or_default().is_not_null)
        }
    }
}

fn has_valid_not_null(relation: &DescribedRelation, column: &DescribedColumn) -> bool {
    not_null_constraint(relation, column).is_none_or(|constraint| constraint.is_valid)
}

pub fn not_null_constraint<'a>(relation: &'a DescribedRelation, column: &DescribedColumn) -> Option<&'a Constraint> {
    relation.constraints.iter().find(|constraint| constraint.column.as_ref() == Some(&column.name))
}

pub fn alter_column(relation: &DescribedRelation, column: &DescribedColumn) -> String {
    format!("{} ALTER {}", alter(relation), quote_name(&column.name))
}

/// Like `alter_column`, but leaves the table's children alone.
pub fn alter_own_column(relation: &DescribedRelation, column: &DescribedColumn) -> String {
    alter_column(relation, column).replacen("ALTER TABLE ", "ALTER TABLE ONLY ", usize::from(relation.kind != 'v'))
}
