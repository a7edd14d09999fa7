//! Prints a command in the words of the case files. Whatever is empty or false is left out.

use mcp_postgresql::sql::command::{Danger, Name};
use mcp_postgresql::sql::guard::Statement;

pub fn of_verb(statement: &Statement) -> Vec<String> {
    let command = &statement.command;
    let mut facts = vec![format!("{:?}", command.verb), format!("{:?}", command.form), command.tag.clone()];
    if let Some(with) = &command.with {
        facts.push(format!("main {}", &statement.text()[with.main_start..]));
        add_flags(&mut facts, &[("changes_rows", with.changes_rows)]);
    }
    add_list(&mut facts, "functions", &command.functions);
    facts
}

pub fn of_change(statement: &Statement) -> Vec<String> {
    let Some(change) = &statement.command.change else { return Vec::new() };
    let mut facts = vec![format!("{} as {}", change.table.sql(), change.alias)];
    let spans = [("target", &Some(change.target.clone())), ("sources", &change.sources), ("where", &change.condition)];
    for (label, span) in spans {
        facts.extend(span.clone().map(|span| format!("{label} {}", &statement.text()[span])));
    }
    add_list(&mut facts, "assigned", &change.assigned);
    add_list(&mut facts, "pinned", &change.pinned_columns);
    add_flags(&mut facts, &[("only", change.only), ("upserts", change.upserts), ("returning", change.has_returning)]);
    facts
}

pub fn of_effects(statement: &Statement) -> Vec<String> {
    let command = &statement.command;
    let mut facts = Vec::new();
    add_list(&mut facts, "targets", &names(&command.targets));
    add_list(&mut facts, "creates", &names(&command.creates));
    facts.extend(command.adds_columns.iter().map(|(table, column)| format!("adds {} {column}", table.sql())));
    facts.extend(command.dangers.iter().map(of_danger));
    let flags = [
        ("structure", command.changes_structure),
        ("temporary", command.creates_temporary),
        ("index", command.builds_index),
        ("body_changes_rows", command.body_changes_rows),
        ("statistics", command.keeps_statistics),
        ("dynamic_sql", command.dynamic_sql),
        ("lingers", command.lingers),
        ("sets_sequence", command.sets_sequence),
    ];
    add_flags(&mut facts, &flags);
    facts
}

fn of_danger(danger: &Danger) -> String {
    match danger {
        Danger::DropRelations { names: dropped, cascade } => {
            format!("DropRelations {}{}", names(dropped).join(", "), word(" cascade", *cascade))
        }
        Danger::DropObject { kind, name, .. } => format!("DropObject {kind} ({})", name.sql()),
        Danger::Truncate { tables, cascade } => {
            let tables: Vec<String> = tables.iter().map(|(table, only)| table.sql() + word(" only", *only)).collect();
            format!("Truncate {}{}", tables.join(", "), word(" cascade", *cascade))
        }
        Danger::DropColumn { table, column } => format!("DropColumn {} {column}", table.sql()),
        Danger::ChangeType { table, column, new_type, computed } => {
            format!("ChangeType {} {column} {new_type}{}", table.sql(), word(" computed", *computed))
        }
        Danger::DetachPartition { table, partition } => format!("DetachPartition {} {}", table.sql(), partition.sql()),
        Danger::DisableRowSecurity { table } => format!("DisableRowSecurity {}", table.sql()),
        Danger::DisableTrigger { table, trigger } => format!("DisableTrigger {} {trigger}", table.sql()),
        Danger::DropPolicy { table, policy } => format!("DropPolicy {} {policy}", table.sql()),
        Danger::RestartSequence { sequence, value } => format!("RestartSequence {} {value:?}", sequence.sql()),
        Danger::RestartIdentity { table, column, value } => {
            format!("RestartIdentity {} {column} {value:?}", table.sql())
        }
        Danger::SetSequence { arguments: None, rest } => format!("SetSequence{rest}"),
        Danger::SetSequence { arguments: Some(arguments), rest } => format!("SetSequence {arguments:?} {rest:?}"),
        Danger::DisableAllTriggers => format!("{danger:?}"),
    }
}

fn names(names: &[Name]) -> Vec<String> {
    names.iter().map(Name::sql).collect()
}

fn word(word: &str, is_shown: bool) -> &str {
    if is_shown { word } else { "" }
}

fn add_list(facts: &mut Vec<String>, label: &str, items: &[String]) {
    if !items.is_empty() {
        facts.push(format!("{label} {}", items.join(", ")));
    }
}

fn add_flags(facts: &mut Vec<String>, flags: &[(&str, bool)]) {
    facts.extend(flags.iter().filter(|(_, is_set)| *is_set).map(|(label, _)| (*label).to_owned()));
}
