//! The objects that a listing holds in full. Schemas, extensions, collations and default privileges are written.

use super::{Migration, NOT_WRITTEN, SchemaState};
use crate::catalog::description::OtherObject;
use crate::compare::compared_object::Versions;
use crate::compare::{objects, pairing};
use crate::ddl::DdlScript;
use crate::sql::names::quote_text;

/// In the order in which they are made.
const WRITTEN_KINDS: [&str; 3] = ["schema", "extension", "collation"];

/// Makes and changes what other objects may need.
pub fn prepare(migration: &mut Migration, states: &[SchemaState; 2], versions: Versions) {
    let listings = states.each_ref().map(|state| &state.listing);
    let mut pairs = pairing::other_pairs(listings, versions);
    pairs.sort_by_key(|pair| WRITTEN_KINDS.iter().position(|kind| pair[1].is_some_and(|it| it.kind == *kind)));
    for pair in pairs {
        let Some(new) = pair[1].filter(|it| it.kind != "default acl") else { continue };
        let is_written = WRITTEN_KINDS.contains(&new.kind.as_str());
        let Some(old) = pair[0] else {
            if is_written {
                let mut script = DdlScript::under_default_privileges(&listings[0].others, "");
                script.other_object(new);
                migration.append(&script);
            } else {
                migration.omit(object(new), format!("Only the other side has it. {NOT_WRITTEN}"));
            }
            continue;
        };
        let [before, after] = [(old, 0), (new, 1)].map(|(it, side)| objects::other(it, listings[side], versions));
        if before.is_redefined(&after, versions) {
            match new.definition.as_ref().filter(|_| new.kind == "extension") {
                Some(schema) => migration.add(format!("ALTER {} SET {schema}", object(new))),
                None => migration.omit(object(new), format!("Its definition differs. {NOT_WRITTEN}")),
            }
        }
        let mut has_other_privileges = false;
        for aspect in before.differing_aspects(&after, versions) {
            let text = after.aspect(aspect).map(|it| it.text.as_str());
            match (aspect, text) {
                _ if before.is_version_default(&after, aspect, versions) => {
                    migration.omit(object(new), format!("Each side has its version's default for {aspect}"));
                }
                ("comment", _) if is_written => {
                    migration.add(format!("COMMENT ON {} IS {}", object(new), text.map_or("NULL".into(), quote_text)));
                }
                ("owner", Some(owner)) if is_written => {
                    migration.add(format!("ALTER {} OWNER TO {owner}", object(new)))
                }
                _ if new.kind == "schema" => has_other_privileges = true,
                _ => migration.omit(object(new), format!("Its {aspect} differs. {NOT_WRITTEN}")),
            }
        }
        if let (true, Some(old), Some(ownership)) = (has_other_privileges, &old.ownership, &new.ownership) {
            migration.write(|script| script.change_privileges(&object(new), [old, ownership], [&[]; 2]));
        }
    }
}

/// Drops what nothing needs any more. Default privileges change last, so that they touch nothing made here.
pub fn finish(migration: &mut Migration, states: &[SchemaState; 2], versions: Versions, is_undo: bool) {
    let mut schemas = Vec::new();
    for pair in pairing::other_pairs(states.each_ref().map(|state| &state.listing), versions) {
        match pair {
            [Some(it), _] | [_, Some(it)] if it.kind == "default acl" => {
                migration
                    .write(|script| script.change_default_privileges(&it.name, pair.map(|it| it?.ownership.as_ref())));
            }
            [Some(old), None] => match old.kind.as_str() {
                "schema" if is_undo => schemas.push(old),
                "schema" => {
                    migration.omit(object(old), "It is emptied but stays, since pg_migrate refuses DROP SCHEMA")
                }
                "extension" | "collation" => {
                    migration.add_lossy(format!("DROP {}", object(old)), old.kind == "extension")
                }
                _ => migration.omit(object(old), format!("Only this side has it. {NOT_WRITTEN}")),
            },
            _ => {}
        }
    }
    schemas.into_iter().for_each(|schema| migration.add(format!("DROP {}", object(schema))));
}

fn object(other: &OtherObject) -> String {
    format!("{} {}", other.kind.to_uppercase(), other.name)
}
