//! The objects that a listing holds in full. Some are made before all else and dropped after it, some take their turn
//! among the described objects, and the rest are only listed.

use super::changes::Changes;
use super::{Migration, NOT_WRITTEN, SchemaState};
use crate::catalog::description::OtherObject;
use crate::compare::compared_object::Versions;
use crate::compare::{objects, pairing};
use crate::ddl::{self, DdlScript, other_object as object};
use crate::sql::names::quote_text;

/// In the order in which they are made.
const WRITTEN_KINDS: [&str; 3] = ["schema", "extension", "collation"];

const KINDS_MADE_IN_TURN: &[&str] = &[
    "operator",
    "cast",
    "conversion",
    "event trigger",
    "publication",
    "publication relation",
    "publication namespace",
    "text search configuration",
    "text search dictionary",
];
/// The triggers and policies are those on an extension's tables.
const KINDS_ONLY_DROPPED: &[&str] =
    &["operator class", "operator family", "text search parser", "text search template", "trigger", "policy"];

pub fn takes_turn(other: &OtherObject) -> bool {
    KINDS_MADE_IN_TURN.contains(&&*other.kind) || KINDS_ONLY_DROPPED.contains(&&*other.kind)
}

/// A listing of one schema has its tables' memberships, but does not tell whether the publication is there.
pub fn can_be_made(changes: &Changes, other: &OtherObject) -> bool {
    let is_listed =
        |name| changes.states[1].listing.others.iter().any(|it| it.kind == "publication" && it.name == name);
    KINDS_MADE_IN_TURN.contains(&&*other.kind) && ddl::publication_of(other).is_none_or(is_listed)
}

/// Makes and changes what other objects may need.
pub fn prepare(migration: &mut Migration, states: &[SchemaState; 2], versions: Versions) {
    let listings = states.each_ref().map(|state| &state.listing);
    let mut pairs = pairing::other_pairs(listings, versions);
    pairs.sort_by_cached_key(|pair| {
        let new = pair[1]?;
        Some((WRITTEN_KINDS.iter().position(|kind| new.kind == *kind)?, extension_depth(new, &listings[1].others)))
    });
    for pair in pairs {
        let Some(new) = pair[1].filter(|it| it.kind != "default acl" && !takes_turn(it)) else { continue };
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

/// The length of the longest chain of extensions that it requires. CASCADE would put those in its own schema.
fn extension_depth(extension: &OtherObject, all: &[OtherObject]) -> usize {
    let is_required = |it: &&OtherObject| it.kind == "extension" && extension.links.iter().any(|link| link.id == it.id);
    all.iter().filter(is_required).map(|it| 1 + extension_depth(it, all)).max().unwrap_or_default()
}

/// Drops what nothing needs any more. Default privileges change last, so that they touch nothing made here.
pub fn finish(migration: &mut Migration, states: &[SchemaState; 2], versions: Versions, is_undo: bool) {
    let (mut schemas, mut extensions) = (Vec::new(), Vec::new());
    for pair in pairing::other_pairs(states.each_ref().map(|state| &state.listing), versions) {
        match pair {
            [Some(it), _] | [_, Some(it)] if it.kind == "default acl" => {
                migration
                    .write(|script| script.change_default_privileges(&it.name, pair.map(|it| it?.ownership.as_ref())));
            }
            [Some(old), None] => match old.kind.as_str() {
                "schema" if is_undo => schemas.push(old),
                "schema" => migration
                    .omit(object(old), "It is emptied but stays, since DROP SCHEMA needs PG_ALLOW_ADMIN=schemas"),
                "extension" => extensions.push(old.name.as_str()),
                "collation" => migration.write(|script| script.drop_other(old)),
                _ if takes_turn(old) => {}
                _ => migration.omit(object(old), format!("Only this side has it. {NOT_WRITTEN}")),
            },
            _ => {}
        }
    }
    // In one statement, since they may require each other.
    if !extensions.is_empty() {
        migration.add_lossy(format!("DROP EXTENSION {}", extensions.join(", ")), true);
    }
    migration.write(|script| schemas.iter().for_each(|schema| script.drop_other(schema)));
}
