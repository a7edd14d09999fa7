//! What a call's DDL has destroyed or laid open, from the catalog before and after. What the call itself created
//! is not in the earlier one, and so never counts.

use super::type_change::keeps_every_value;
use crate::catalog::inventory::{Inventory, RelationState};
use crate::write::judge::{Concern, Loss};

/// `emptied` names the tables that were truncated. `by_code` says that the call ran code whose text we have not
/// seen; without that, the small objects that went with an ALTER are no loss of their own.
pub fn losses(before: &Inventory, after: &Inventory, emptied: &[&str], by_code: bool) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for old in before.relations.values().filter(|old| !old.temporary) {
        let Some(new) = after.relations.get(&old.oid) else {
            if is_dropped_by_itself(old, before, after, by_code) {
                concerns.push(Concern::about_table(Loss::Drop, &old.name, old.oid));
            }
            continue;
        };
        let table = &before.topmost(old).name;
        if emptied.contains(&new.name.as_str()) {
            concerns.push(Concern::about_table(Loss::Truncate, &old.name, old.oid));
        }
        if old.parent.is_some() && new.parent.is_none() {
            concerns.push(Concern::about_table(Loss::DetachPartition, &old.name, old.oid));
        }
        let owner = old.belongs_to.and_then(|oid| after.relations.get(&oid));
        let restarted = old.file != new.file && new.at_start == Some(true);
        if by_code && restarted && !owner.is_some_and(|owner| emptied.contains(&owner.name.as_str())) {
            concerns.push(Concern::new(Loss::SetSequenceBack, &old.name));
        }
        add_column_losses(old, new, &mut concerns);
        add_lost_protection(table, old, new, by_code, &mut concerns);
    }
    for old in before.objects.iter().filter(|_| by_code) {
        if after.objects.iter().all(|new| new.oid != old.oid) {
            concerns.push(Concern::new(Loss::Drop, &format!("{} {}", old.kind, old.name)));
        }
    }
    add_grants(before, after, &mut concerns);
    concerns
}

fn is_dropped_by_itself(old: &RelationState, before: &Inventory, after: &Inventory, by_code: bool) -> bool {
    let is_dropped = |oid: u32| before.relations.contains_key(&oid) && !after.relations.contains_key(&oid);
    match old.kind {
        'r' | 'p' | 'v' | 'm' | 'f' => !old.parent.is_some_and(is_dropped),
        'S' => old.belongs_to.is_none(),
        // A constraint's index belongs to the constraint, and a change of type builds an index anew.
        'i' | 'I' => {
            let table = old.belongs_to.and_then(|oid| Some((before.relations.get(&oid)?, after.relations.get(&oid)?)));
            let keeps_columns = table.is_some_and(|(old, new)| new.columns.len() >= old.columns.len());
            by_code && keeps_columns && old.parent.is_none() && after.relations.values().all(|new| new.name != old.name)
        }
        _ => false,
    }
}

fn add_column_losses(old: &RelationState, new: &RelationState, concerns: &mut Vec<Concern>) {
    // An inherited column shares the fate of its parent's.
    for column in old.columns.iter().filter(|column| !column.inherited) {
        let (loss, detail) = match new.columns.iter().find(|new| new.number == column.number) {
            None => (Loss::DropColumn, column.name.clone()),
            Some(now) if !keeps_every_value((column.type_oid, column.modifier), (now.type_oid, now.modifier)) => {
                (Loss::ChangeType, format!("{} from {} to {}", column.name, column.type_name, now.type_name))
            }
            Some(_) => continue,
        };
        concerns.push(Concern::about_table(loss, &old.name, old.oid).part(&column.name, detail));
    }
}

fn add_lost_protection(
    table: &str,
    old: &RelationState,
    new: &RelationState,
    by_code: bool,
    concerns: &mut Vec<Concern>,
) {
    if new.row_security < old.row_security {
        concerns.push(Concern::new(Loss::DisableRowSecurity, table));
    }
    for policy in old.policies.iter().filter(|old| new.policies.iter().all(|new| new.oid != old.oid)) {
        concerns.push(Concern::new(Loss::DropPolicy, table).part(&policy.name, policy.name.clone()));
    }
    for trigger in &old.triggers {
        let now = new.triggers.iter().find(|new| new.oid == trigger.oid);
        if trigger.enabled && now.is_some_and(|now| !now.enabled) {
            let detail = if trigger.internal { "a foreign key's" } else { &trigger.name };
            concerns.push(Concern::new(Loss::DisableTrigger, table).part("", detail.to_owned()));
        } else if now.is_none() && by_code && !trigger.internal {
            concerns.push(Concern::new(Loss::Drop, &format!("trigger {} on {table}", trigger.name)));
        }
    }
}

fn add_grants(before: &Inventory, after: &Inventory, concerns: &mut Vec<Concern>) {
    let old: std::collections::HashMap<_, _> =
        before.grants.iter().map(|grant| ((grant.oid, grant.part), &grant.privileges)).collect();
    for grant in after.grants.iter().filter(|grant| !grant.needs_owner || old.contains_key(&(grant.oid, 0))) {
        let had = old.get(&(grant.oid, grant.part));
        let gained: Vec<&str> = grant
            .privileges
            .iter()
            .filter(|each| had.is_none_or(|had| !had.contains(each)))
            .map(String::as_str)
            .collect();
        if !gained.is_empty() {
            concerns.push(Concern::new(Loss::GrantToPublic, &grant.name).part("", gained.join(", ")));
        }
    }
}

/// What making a table writes to, with its columns, constraints and indexes.
const WRITTEN_FOR_A_TABLE: &[&str] =
    &["pg_class", "pg_attribute", "pg_type", "pg_constraint", "pg_depend", "pg_index", "pg_attrdef", "pg_namespace"];

/// Whether all that is new is children of old tables, as an extension or a trigger makes them for rows that arrive.
/// They are part of their parent.
pub fn only_adds_children(before: &Inventory, after: &Inventory, catalogs: &[&str]) -> bool {
    let is_expected = |name: &&str| WRITTEN_FOR_A_TABLE.contains(name) || ["pg_inherits", "pg_trigger"].contains(name);
    let is_new_table = |it: &&RelationState| !before.relations.contains_key(&it.oid) && !"iIt".contains(it.kind);
    let mut new_tables = after.relations.values().filter(is_new_table).peekable();
    // A child's foreign key adds internal triggers to the table that it refers to.
    let without_internal = |relation: &RelationState| {
        let triggers = relation.triggers.iter().filter(|trigger| !trigger.internal).cloned().collect();
        RelationState { triggers, ..relation.clone() }
    };
    new_tables.peek().is_some()
        && new_tables.all(|table| table.inherits_from.is_some_and(|parent| before.relations.contains_key(&parent)))
        && before
            .relations
            .values()
            .all(|old| after.relations.get(&old.oid).map(without_internal) == Some(without_internal(old)))
        && catalogs.iter().all(is_expected)
}

/// Whether the call changed the structure of anything but temporary objects and materialized views' contents.
pub fn changes_lasting_structure(before: &Inventory, after: &Inventory, catalogs: &[&str], saw_scratch: bool) -> bool {
    let is_refreshed = |oid: &u32| before.relations.contains_key(oid) && after.relations.contains_key(oid);
    let mut is_explained = saw_scratch;
    for (oid, relation) in before.relations.iter().chain(&after.relations) {
        let owner_is_view =
            relation.belongs_to.and_then(|oid| after.relations.get(&oid)).is_some_and(|it| it.kind == 'm');
        if relation.temporary || (is_refreshed(oid) && (relation.kind == 'm' || owner_is_view)) {
            is_explained = true;
        } else if relation.kind != 't' && !relation.name.starts_with("pg_toast") {
            return true;
        }
    }
    !is_explained || catalogs.iter().any(|name| !WRITTEN_FOR_A_TABLE.contains(name))
}
