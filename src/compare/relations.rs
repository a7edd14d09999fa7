//! Turns a table or view, with its parts, into the form in which it is compared.

use super::compared_object::{ComparedObject, Versions};
use crate::catalog::description::{Constraint, DescribedColumn, DescribedIndex, DescribedRelation, TriggerOrRule};
use crate::ddl::{self, column_type, foreign_options, is_plain_not_null, storage_options};
use crate::sql::names::{qualified, quote_list, quote_name};

pub fn relation(relation: &DescribedRelation, versions: Versions) -> ComparedObject {
    let kind = match relation.kind {
        'v' => "view",
        'm' => "materialized view",
        'f' => "foreign table",
        _ => "table",
    };
    let definition = relation.query.as_deref().unwrap_or_default().trim();
    let mut item = ComparedObject::new(kind, qualified(&relation.schema, &relation.name), definition);
    if relation.query.is_none() {
        let names: Vec<&String> = relation.columns.iter().map(|column| &column.name).collect();
        item.summary = Some(format!("({})", quote_list(&names)));
    }
    let only_inherits = !relation.parents.is_empty() && relation.columns.iter().all(|column| !column.is_local);
    item.is_chunk = relation.is_chunk() || only_inherits && relation.partition_bound.is_none();
    add_properties(&mut item, relation);
    item.add_ownership(&relation.ownership, None, versions);

    item.parts.extend(relation.columns.iter().map(|it| column(relation, it, versions)));
    for each in relation.constraints.iter().filter(|it| !is_said_by_column(relation, it, versions)) {
        let mut part = constraint(each);
        if let Some(index) = relation.indexes.iter().find(|index| index.backs_constraint && index.name == each.name) {
            part.add("options", storage_options(&sorted(&index.options)));
            part.add("comment on its index", index.comment.as_ref());
            add_index_settings(&mut part, index);
        }
        item.parts.push(part);
    }
    for index in relation.indexes.iter().filter(|index| !index.backs_constraint) {
        let mut part = ComparedObject::new("index", quote_name(&index.name), &index.definition);
        add_index_settings(&mut part, index);
        item.parts.push(part.with_comment(&index.comment));
    }
    item.parts.extend(relation.triggers.iter().map(|trigger| reaction("trigger", trigger)));
    item.parts.extend(relation.rules.iter().map(|rule| reaction("rule", rule)));
    for policy in &relation.policies {
        let clauses = ddl::policy_clauses(policy, &sorted(&policy.roles));
        item.parts.push(
            ComparedObject::new("policy", quote_name(&policy.name), clauses.trim()).with_comment(&policy.comment),
        );
    }
    for statistics in &relation.statistics {
        let mut part =
            ComparedObject::new("statistics", qualified(&statistics.schema, &statistics.name), &statistics.definition);
        part.add("owner", Some(quote_name(&statistics.owner)));
        part.add("statistics target", statistics.target);
        item.parts.push(part.with_comment(&statistics.comment));
    }
    item.with_comment(&relation.comment)
}

pub fn constraint(constraint: &Constraint) -> ComparedObject {
    let mut item = ComparedObject::new("constraint", quote_name(&constraint.name), &constraint.definition);
    item.is_derived = !constraint.is_local;
    item.add("origin", item.is_derived.then_some("inherited"));
    item.with_comment(&constraint.comment)
}

fn add_properties(item: &mut ComparedObject, relation: &DescribedRelation) {
    let parents = relation.parents.join(", ");
    let parents = match &relation.partition_bound {
        Some(bound) => Some(format!("PARTITION OF {parents} {bound}")),
        None => (!parents.is_empty()).then(|| format!("INHERITS ({parents})")),
    };
    item.add("parent", parents);
    item.parent_key.clone_from(&relation.parent_key);
    item.add("partition key", relation.partition_key.as_ref());
    item.add("type", relation.of_type.as_ref());
    item.add("persistence", relation.is_unlogged.then_some("UNLOGGED"));
    item.add("access method", relation.access_method.as_deref().map(quote_name));
    // A view's options decide whose privileges and policies apply.
    let options = if relation.kind == 'v' { "view options" } else { "options" };
    item.add(
        options,
        storage_options(&sorted(&relation.options.iter().map(|it| with_plain_boolean(it)).collect::<Vec<_>>())),
    );
    item.add("tablespace", relation.tablespace.as_deref().map(quote_name));
    item.add("server", relation.server.as_deref().map(quote_name));
    item.add("foreign options", foreign_options(&sorted(&relation.foreign_options)));
    let replica_identity = match relation.replica_identity {
        'f' => Some("FULL"),
        'n' if matches!(relation.kind, 'r' | 'p') => Some("NOTHING"),
        _ => None,
    };
    item.add("replica identity", replica_identity);
    let row_security = match (relation.has_row_security, relation.forces_row_security) {
        (true, true) => "enabled and forced",
        (true, false) => "enabled",
        (false, true) => "disabled but forced",
        (false, false) => "disabled",
    };
    item.add("row security", matches!(relation.kind, 'r' | 'p').then_some(row_security));
}

fn column(relation: &DescribedRelation, column: &DescribedColumn, versions: Versions) -> ComparedObject {
    let mut definition = column_type(column) + &ddl::generation(column).unwrap_or_default();
    // From 17 a partition repeats its parent's identity.
    match column.identity.filter(|_| relation.partition_bound.is_none() || !versions.straddle(17)) {
        Some('a') => definition += " GENERATED ALWAYS AS IDENTITY",
        Some(_) => definition += " GENERATED BY DEFAULT AS IDENTITY",
        None => {}
    }
    if column.is_not_null {
        definition += " NOT NULL";
    }
    let mut item = ComparedObject::new("column", quote_name(&column.name), definition);
    let default = column.expression.as_ref().filter(|_| column.generated.is_none());
    item.summary = default.map(|default| format!("{} DEFAULT {default}", item.definition));
    item.is_derived = !column.is_local || relation.query.is_some();
    item.add("origin", (!column.is_local).then_some("inherited"));
    item.add("default", default);
    item.add("storage", ddl::storage(column));
    item.add("compression", ddl::compression(column));
    item.add("statistics target", column.statistics);
    item.add("options", column.options.as_deref().and_then(|options| storage_options(&sorted(options))));
    item.add("foreign options", column.foreign_options.as_deref().and_then(|it| foreign_options(&sorted(it))));
    item.add_grants(column.acl.iter().flatten(), &relation.ownership.owner, versions);
    item.with_comment(&column.comment)
}

/// Whether this is a NOT NULL of which the column's definition says all. Before 18 it has no name.
fn is_said_by_column(relation: &DescribedRelation, constraint: &Constraint, versions: Versions) -> bool {
    if constraint.kind != 'n' || constraint.comment.is_some() {
        return false;
    }
    if versions.straddle(18) {
        return constraint.is_valid && !constraint.definition.ends_with(" NO INHERIT");
    }
    let column = relation.columns.iter().find(|column| constraint.column.as_ref() == Some(&column.name));
    let is_inherited = column.and_then(|column| column.in_parents).is_some_and(|parents| parents.is_not_null);
    is_plain_not_null(relation, constraint) && !(constraint.is_local && is_inherited)
}

fn add_index_settings(item: &mut ComparedObject, index: &DescribedIndex) {
    item.add("state", (!index.is_valid).then_some("invalid"));
    item.add("tablespace", index.tablespace.as_deref().map(quote_name));
    item.add("clustering", index.is_clustered.then_some("CLUSTER ON"));
    item.add("replica identity", index.is_replica_identity.then_some("USING INDEX"));
    for (position, target) in &index.statistics {
        item.add(format!("statistics target {position}"), Some(target));
    }
}

fn reaction(kind: &'static str, reaction: &TriggerOrRule) -> ComparedObject {
    let mut item = ComparedObject::new(kind, quote_name(&reaction.name), &reaction.definition);
    item.is_derived = reaction.parent_state.is_some();
    item.add("state", Some(ddl::reaction_state(reaction)));
    item.with_comment(&reaction.comment)
}

/// Sorts a list whose order means nothing, so that equal lists compare equal.
fn sorted(list: &[String]) -> Vec<String> {
    let mut list = list.to_vec();
    list.sort();
    list
}

/// The server keeps an option's value as it was written, so `on` and `true` would differ.
fn with_plain_boolean(option: &str) -> String {
    let (name, value) = option.split_once('=').unwrap_or((option, "true"));
    let is_flag = name.starts_with("security_") || name.ends_with("_enabled");
    match value.to_ascii_lowercase().as_str() {
        "on" | "true" | "yes" | "t" | "y" => format!("{name}=true"),
        "off" | "false" | "no" | "f" | "n" => format!("{name}=false"),
        "1" | "0" if is_flag => format!("{name}={}", value == "1"),
        _ => option.to_owned(),
    }
}
