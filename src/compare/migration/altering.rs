//! The statements that change what stays. Each aspect that the comparison finds is either written or listed.

use super::changes::{Change, Changes, Unit};
use super::subject::Subject;
use super::{Migration, NOT_WRITTEN, Omission, columns, dropping, making};
use crate::catalog::description::{DescribedColumn, DescribedRelation, DescribedSequence, Type};
use crate::ddl::{self, DdlScript, typed_name};
use crate::sql::names::{qualified, quote_name, quote_text};

pub fn alter(migration: &mut Migration, changes: &Changes, change: &Change, [before, after]: [&Unit; 2]) {
    let is_redefined = before.compared.is_redefined(&after.compared, changes.versions);
    match [before.subject, after.subject] {
        [Subject::Column(old_table, old), Subject::Column(table, new)] => {
            columns::redefine(migration, changes, change, [(old_table, old), (table, new)]);
        }
        _ if !is_redefined => {}
        [Subject::Type(old), Subject::Type(new)] => redefine_type(migration, old, new),
        [_, Subject::Relation(view)] => migration.write(|script| script.replace_view(view)),
        [_, Subject::Function(it)] => it.definition.iter().for_each(|it| migration.add(it.clone())),
        [Subject::Sequence(old), Subject::Sequence(new)] => redefine_sequence(migration, old, new),
        [Subject::Other(old), Subject::Other(new)] => migration.write(|script| script.redefine_other([old, new])),
        [_, Subject::Default(of, it)] => columns::set_default(migration, of, it),
        [_, Subject::Constraint(of, it)] => {
            migration.add(format!("{} VALIDATE CONSTRAINT {}", ddl::alter(of), quote_name(&it.name)));
        }
        _ => migration.omit(after.subject.object(), NOT_WRITTEN),
    }
    let (mut script, mut protection) = (DdlScript::default(), DdlScript::default());
    for aspect in before.compared.differing_aspects(&after.compared, changes.versions) {
        let text = after.compared.aspect(aspect).map(|it| it.text.as_str());
        let is_written = match (aspect, after.subject) {
            // `settle` writes these, and a column's default is a change of its own.
            ("parent" | "type", _) | ("default", Subject::Column(..)) | ("owner", Subject::Sequence(_)) => true,
            _ if aspect.starts_with("privileges") => true,
            ("origin", Subject::Column(of, _) | Subject::Constraint(of, _)) => {
                changes.changes_parents(change) && (text.is_none() || of.partition_bound.is_some())
            }
            ("row security", Subject::Relation(it)) if it.has_row_security => {
                change_aspect(&mut protection, aspect, text, [before.subject, after.subject]).is_some()
            }
            _ => change_aspect(&mut script, aspect, text, [before.subject, after.subject]).is_some(),
        };
        if !is_written {
            migration.omit(after.subject.object(), format!("Its {aspect} differs. {NOT_WRITTEN}"));
        }
    }
    migration.append(&script);
    migration.append_after_columns(&protection);
}

/// Writes what has to wait until every object and column is there.
pub fn settle(migration: &mut Migration, changes: &Changes, change: &Change) {
    if let Some(Subject::Sequence(it)) = change.subject(1)
        && !ddl::is_identity(it)
    {
        let mut script = changes.script_in(&it.schema);
        let is_loose = change.is_made() || it.column.is_none() || dropping::changes_column(changes, change);
        let old_owner = change.kept().and_then(|[old, _]| old.subject.ownership()).map(|(it, _)| &it.owner);
        if is_loose && old_owner != Some(&it.ownership.owner) {
            script.owner(&ddl::sequence_object(it), &it.ownership.owner);
        }
        if is_loose {
            script.tie_sequence(it);
        }
        if change.is_made() {
            script.finish_sequence(it);
            if let Some([_, column]) = changes.owning_column(1, change).and_then(Change::kept)
                && matches!(column.subject, Subject::Column(_, it) if making::is_integer(it))
            {
                script.add(making::continue_after_rows(it));
            }
        }
        migration.append(&script);
    }
    let Some([before, after]) = change.kept().filter(|_| change.position == change.whole) else { return };
    let mut columns: [&[DescribedColumn]; 2] = [&[]; 2];
    if let [Subject::Relation(old), Subject::Relation(new)] = [before.subject, after.subject] {
        settle_relation(migration, changes, change, [old, new]);
        columns = [&old.columns, &new.columns];
    }
    let differs_in_privileges = |position: &usize| {
        let aspects =
            changes.all[*position].kept().map(|[a, b]| a.compared.differing_aspects(&b.compared, changes.versions));
        aspects.iter().flatten().any(|aspect| aspect.starts_with("privileges"))
    };
    if let (Some((old, _)), Some((new, object))) = (before.subject.ownership(), after.subject.ownership())
        && change.parts.iter().chain([&change.position]).any(differs_in_privileges)
    {
        migration.write(|script| script.change_privileges(&object, [old, new], columns));
    }
}

fn settle_relation(migration: &mut Migration, changes: &Changes, change: &Change, [old, new]: [&DescribedRelation; 2]) {
    if changes.changes_parents(change) {
        migration.write(|script| script.attach(new));
        for parent in new.parents.iter().filter(|_| new.partition_bound.is_none()) {
            migration.add(format!("{} INHERIT {parent}", ddl::alter(new)));
        }
    }
    if let Some(of_type) = new.of_type.as_ref().filter(|_| old.of_type != new.of_type) {
        migration.add(format!("{} OF {of_type}", ddl::alter(new)));
    }
    if old.replica_identity != new.replica_identity && new.replica_identity == 'd' {
        migration.add(format!("{} REPLICA IDENTITY DEFAULT", ddl::alter(new)));
    }
    let stays = |it: &&DescribedColumn| {
        changes.relation_part(0, old.oid, "column", &it.name).is_some_and(|it| it.kept().is_some())
    };
    let kept: Vec<&String> = old.columns.iter().filter(stays).map(|it| &it.name).collect();
    if !new.columns.iter().map(|it| &it.name).take(kept.len()).eq(kept.iter().copied()) {
        let reason = "Its column order differs, which only a new table could mend".to_owned();
        migration.omissions.push(Omission { object: ddl::relation_object(new), reason, is_column_order: true });
    }
}

/// None if there is no statement for it. `text` is the aspect's new value.
fn change_aspect(script: &mut DdlScript, aspect: &str, text: Option<&str>, sides: [Subject; 2]) -> Option<()> {
    let object = sides[1].object();
    let comment = |object: &str| format!("COMMENT ON {object} IS {}", text.map_or("NULL".to_owned(), quote_text));
    match (aspect, sides) {
        ("comment", _) => script.add(comment(&object)),
        ("owner", _) => script.add(format!("ALTER {object} OWNER TO {}", text?)),
        (_, [Subject::Relation(old), Subject::Relation(new)]) => change_relation(script, aspect, text, [old, new])?,
        (_, [Subject::Column(_, old), Subject::Column(of, new)]) => {
            let start = ddl::alter_own_column(of, new);
            let options = [old, new].map(|it| it.options.as_deref().unwrap_or_default());
            match aspect {
                "storage" => script
                    .add(format!("{start} SET STORAGE {}", ddl::storage_name(new.storage.unwrap_or(new.type_storage)))),
                "compression" => script.add(format!("{start} SET COMPRESSION {}", text.unwrap_or("default"))),
                "statistics target" => script.add(format!("{start} SET STATISTICS {}", text.unwrap_or("-1"))),
                "options" => script.change_storage_options(&start, options),
                _ => return None,
            }
        }
        ("state", [_, Subject::Trigger(of, it)]) => {
            script.add(format!("{} {} TRIGGER {}", ddl::alter(of), text?, quote_name(&it.name)))
        }
        ("state", [_, Subject::Rule(of, it)]) => {
            script.add(format!("{} {} RULE {}", ddl::alter(of), text?, quote_name(&it.name)))
        }
        ("persistence", [_, Subject::Sequence(_)]) => script.add(format!("ALTER {object} SET {}", text?)),
        ("statistics target", [_, Subject::Statistics(_)]) => {
            script.add(format!("ALTER {object} SET STATISTICS {}", text.unwrap_or("-1")));
        }
        ("default", [_, Subject::Type(_)]) => {
            script.add(format!(
                "ALTER {object} {}",
                text.map_or("DROP DEFAULT".to_owned(), |it| format!("SET DEFAULT {it}"))
            ));
        }
        (_, [_, Subject::Type(it)]) => {
            let column = aspect.strip_prefix("comment on ")?;
            if it.columns.iter().any(|it| quote_name(&it.name) == column) {
                script.add(comment(&format!("COLUMN {}.{column}", qualified(&it.schema, &it.name))));
            }
        }
        _ => {
            let ((_, old), (table, new)) = (sides[0].index()?, sides[1].index()?);
            let object = Subject::Index(table, new).object();
            match aspect {
                "comment on its index" => script.add(comment(&object)),
                "options" => script.change_storage_options(&format!("ALTER {object}"), [&old.options, &new.options]),
                "tablespace" => script.add(format!("ALTER {object} SET TABLESPACE {}", text.unwrap_or("pg_default"))),
                "clustering" | "replica identity" if text.is_some() => script.index_settings(table, new),
                "clustering" if !table.indexes.iter().any(|it| it.is_clustered) => {
                    script.add(format!("{} SET WITHOUT CLUSTER", ddl::alter(table)));
                }
                // What takes its place is written for that index, or for the table.
                "clustering" | "replica identity" => {}
                _ => {
                    let position = aspect.strip_prefix("statistics target ")?;
                    script.add(format!("ALTER {object} ALTER {position} SET STATISTICS {}", text.unwrap_or("-1")));
                }
            }
        }
    }
    Some(())
}

fn change_relation(
    script: &mut DdlScript,
    aspect: &str,
    text: Option<&str>,
    [old, new]: [&DescribedRelation; 2],
) -> Option<()> {
    let start = ddl::alter(new);
    match aspect {
        "persistence" if new.kind == 'r' => script.add(format!("{start} SET {}", text.unwrap_or("LOGGED"))),
        "access method" => script.add(format!("{start} SET ACCESS METHOD {}", text.unwrap_or("heap"))),
        "tablespace" => script.add(format!("{start} SET TABLESPACE {}", text.unwrap_or("pg_default"))),
        "options" | "view options" => script.change_storage_options(&start, [&old.options, &new.options]),
        "replica identity" => text.iter().for_each(|text| script.add(format!("{start} REPLICA IDENTITY {text}"))),
        "row security" => {
            if old.has_row_security != new.has_row_security {
                script.add(format!(
                    "{start} {} ROW LEVEL SECURITY",
                    if new.has_row_security { "ENABLE" } else { "DISABLE" }
                ));
            }
            if old.forces_row_security != new.forces_row_security {
                script.add(format!(
                    "{start} {}FORCE ROW LEVEL SECURITY",
                    if new.forces_row_security { "" } else { "NO " }
                ));
            }
        }
        _ => return None,
    }
    Some(())
}

fn redefine_sequence(migration: &mut Migration, old: &DescribedSequence, new: &DescribedSequence) {
    if old.data_type != new.data_type || ddl::sequence_options(old) != ddl::sequence_options(new) {
        let DescribedSequence { data_type, increment, least, most, start, cache, .. } = new;
        migration.add(format!(
            "ALTER {} AS {data_type} INCREMENT {increment} MINVALUE {least} MAXVALUE {most} START {start} CACHE {cache} {}CYCLE",
            ddl::sequence_object(new),
            if new.cycles { "" } else { "NO " }
        ));
    }
}

fn redefine_type(migration: &mut Migration, old: &Type, new: &Type) {
    let start = format!("ALTER {}", ddl::type_object(new));
    for (at, label) in new.labels.iter().enumerate().filter(|(_, label)| !old.labels.contains(label)) {
        let next = new.labels[at..].iter().find(|it| old.labels.contains(it));
        let place = next.map(|next| format!(" BEFORE {}", quote_text(next))).unwrap_or_default();
        migration.add(format!("{start} ADD VALUE {}{place}", quote_text(label)));
    }
    // A NOT NULL that has a name of its own is a change of its own.
    let is_named = new.constraints.iter().any(|it| it.kind == 'n' && it.name != format!("{}_not_null", new.name));
    if old.is_not_null != new.is_not_null && !is_named {
        let mut script = DdlScript::default();
        script.add(format!("{start} {} NOT NULL", if new.is_not_null { "SET" } else { "DROP" }));
        if new.is_not_null { migration.append_after_columns(&script) } else { migration.append(&script) }
    }
    // Here CASCADE only passes the change on to the tables of this type.
    let is_in = |of: &Type, column: &DescribedColumn| of.columns.iter().any(|it| it.name == column.name);
    for column in old.columns.iter().filter(|it| !is_in(new, it)) {
        migration.add_lossy(format!("{start} DROP ATTRIBUTE {} CASCADE", quote_name(&column.name)), true);
    }
    for column in new.columns.iter().filter(|it| !is_in(old, it)) {
        migration.add(format!("{start} ADD ATTRIBUTE {} CASCADE", typed_name(column)));
    }
    let kept = old.columns.iter().filter(|it| is_in(new, it));
    if kept.zip(&new.columns).any(|(old, new)| typed_name(old) != typed_name(new)) {
        migration.omit(ddl::type_object(new), format!("Its attributes' types or order differ. {NOT_WRITTEN}"));
    }
}
