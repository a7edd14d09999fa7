//! Changes to a column that stays.

use super::Migration;
use super::changes::{Change, Changes};
use super::subject::Subject;
use crate::catalog::description::{DescribedColumn, DescribedRelation};
use crate::compare::type_change;
use crate::ddl::{self, DdlScript, column_type, not_null_constraint};
use crate::sql::names::quote_name;

type ColumnOf<'a> = (&'a DescribedRelation, &'a DescribedColumn);

const FIRST_USER_OID: u32 = 16384;

/// Within each of these families the server converts by itself.
const TEXTS: &[&str] = &["character", "character varying", "text"];
const NUMBERS: &[&str] = &["smallint", "integer", "bigint", "numeric", "real", "double precision"];
const MOMENTS: &[&str] = &["date", "timestamp without time zone", "timestamp with time zone"];

pub fn redefine(migration: &mut Migration, changes: &Changes, change: &Change, sides: [ColumnOf; 2]) {
    let [(_, old), (table, new)] = sides;
    let (start, is_own) = (ddl::alter_column(table, new), !changes.follows_another(1, change));
    if table.query.is_some() {
        return;
    }
    if is_own && old.generated.is_some() && new.generated.is_none() {
        migration.add(format!("{start} DROP EXPRESSION"));
    }
    if change.is_retyped {
        if is_own && old.in_parents.is_none() || changes.changes_parents(change) {
            let using = conversion(old, new).filter(|_| new.generated.is_none());
            let statement = format!("{start} TYPE {}{}", column_type(new), using.unwrap_or_default());
            migration.add_lossy(statement, !keeps_every_value(old, new));
        }
        // A new type resets the storage and the compression.
        if new.storage.is_some() || new.compression.is_some() {
            migration.write(|script| script.column_settings(table, new));
        }
    }
    change_not_null(migration, sides);
    if old.identity.is_some() && new.identity.is_some() && old.identity != new.identity && is_own {
        migration
            .add(format!("{start} SET GENERATED {}", if new.identity == Some('a') { "ALWAYS" } else { "BY DEFAULT" }));
    }
}

pub fn set_default(migration: &mut Migration, table: &DescribedRelation, column: &DescribedColumn) {
    if let Some(default) = &column.expression {
        migration.add(format!("{} SET DEFAULT {default}", ddl::alter_own_column(table, column)));
    }
}

fn change_not_null(migration: &mut Migration, [(old_table, old), (table, new)]: [ColumnOf; 2]) {
    let start = ddl::alter_column(table, new);
    let [was_inherited, is_inherited] = [old, new].map(|it| it.in_parents.is_some_and(|parents| parents.is_not_null));
    let (old_constraint, new_constraint) = (not_null_constraint(old_table, old), not_null_constraint(table, new));
    if table.partition_bound.is_none()
        && old_constraint.zip(new_constraint).is_some_and(|(old, new)| old.is_local && !new.is_local)
    {
        migration.omit(Subject::Column(table, new).object(), "Its NOT NULL stays its own, and not only inherited");
    }
    if is_inherited
        && new.is_not_null
        && new_constraint.is_none_or(|it| !it.is_local)
        && (!old.is_not_null || was_inherited)
    {
        return;
    }
    let mut is_there = old.is_not_null;
    if old_constraint.zip(new_constraint).is_some_and(|(old, new)| old.definition != new.definition) {
        migration.add(format!("{start} DROP NOT NULL"));
        is_there = false;
    }
    // A parent's DROP NOT NULL reaches its children too.
    if new.is_not_null && (!is_there || was_inherited && !is_inherited) {
        let mut script = DdlScript::default();
        if is_there {
            script.add(format!("{start} SET NOT NULL"))
        } else {
            script.set_not_null(table, new)
        }
        migration.append_after_rows(&script);
    } else if is_there && !new.is_not_null {
        migration.add(format!("{start} DROP NOT NULL"));
    }
}

/// From PostgreSQL 18 a NOT NULL has a name. It is changed early, since a new column may need the old one.
pub fn rename_not_null(migration: &mut Migration, change: &Change) {
    if let Some([Subject::Column(old_table, old), Subject::Column(table, new)]) =
        change.kept().map(|it| it.map(|it| it.subject))
        && let (Some(old), Some(new)) = (not_null_constraint(old_table, old), not_null_constraint(table, new))
        && old.name != new.name
        && old.is_local
        && new.is_local
    {
        let [old, new] = [old, new].map(|it| quote_name(&it.name));
        migration.add(format!("{} RENAME CONSTRAINT {old} TO {new}", ddl::alter(table)));
    }
}

pub fn is_in_partition_key(column: &Change) -> bool {
    let Some(Subject::Column(table, column)) = column.subject(0) else { return false };
    let key = table.partition_key.as_deref().unwrap_or_default();
    table.parent_key.contains(&column.name)
        || key.split(['(', ')', ',', ' ']).any(|word| word == quote_name(&column.name))
}

/// Whether only a length or precision differs, so that the server can keep the column's indexes.
pub fn only_changes_length(column: &Change) -> bool {
    let [Some(Subject::Column(_, old)), Some(Subject::Column(_, new))] = [column.subject(0), column.subject(1)] else {
        return false;
    };
    old.data_type != new.data_type && split_type(&old.data_type).0 == split_type(&new.data_type).0
}

/// The USING clause, where one is needed. An explicit cast to a shorter text would cut values without an error.
fn conversion(old: &DescribedColumn, new: &DescribedColumn) -> Option<String> {
    let [from, to] = [old, new].map(|it| split_type(&it.data_type).0);
    let are_both = |family: &[&str]| family.contains(&from.as_str()) && family.contains(&to.as_str());
    let is_users_type = to.contains('.');
    if from == to && !is_users_type || TEXTS.contains(&to.as_str()) || are_both(NUMBERS) || are_both(MOMENTS) {
        return None;
    }
    let through = if are_both(&["boolean", "integer"]) { "" } else { "::text" };
    Some(format!(" USING {}{through}::{}", quote_name(&new.name), if is_users_type { &new.data_type } else { &to }))
}

/// The oid of a user's type means nothing in another database, so such a type is known by its name.
fn keeps_every_value(old: &DescribedColumn, new: &DescribedColumn) -> bool {
    let is_same_name = split_type(&old.data_type).0 == split_type(&new.data_type).0;
    let [from, to] = [(old, 0), (new, u32::from(!is_same_name))].map(|(column, mark)| match column.base_type {
        (FIRST_USER_OID.., modifier) => (FIRST_USER_OID + mark, modifier),
        built_in => built_in,
    });
    type_change::keeps_every_value(from, to)
}

/// A type without its length or precision, and that by itself.
fn split_type(name: &str) -> (String, &str) {
    let split = name.split_once('(').and_then(|(start, rest)| Some((start, rest.split_once(')')?)));
    split.map_or((name.to_owned(), ""), |(start, (size, end))| (format!("{start}{end}"), size))
}
