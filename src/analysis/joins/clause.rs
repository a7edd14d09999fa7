//! Writes a tree of joins as a FROM clause, and marks the joins that multiply rows, may lose rows or are guessed.

use super::{Basis, JoinGraph, JoinTree, TableLink};
use crate::catalog::relations::Relation;
use crate::rows::prefix;
use crate::sql::names::{quote_name, quote_text};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};

/// A character takes up to four bytes, and a name with its number must stay within PostgreSQL's 63.
const ALIAS_STEM_CHARS: usize = 15;

/// One appearance of a table in the clause.
struct FromItem {
    /// What follows FROM or JOIN.
    sql: String,
    /// The quoted name that qualifies its columns.
    alias: String,
}

/// With several trees, each says how it differs.
pub fn render(trees: &[JoinTree], graph: &JoinGraph) -> Value {
    let mut paths = Vec::new();
    for tree in trees {
        let mut path = clause(tree, graph);
        if trees.len() > 1 {
            path["differs"] = difference(tree, trees, graph).into();
        }
        paths.push(path);
    }
    paths.into()
}

fn clause(tree: &JoinTree, graph: &JoinGraph) -> Value {
    let (tables, first) = (&graph.schema.relations.list, graph.request.tables[0]);
    let mut taken_names = HashSet::new();
    let first_item = from_item(&tables[first], &mut taken_names);
    let mut clause = format!("FROM {}", first_item.sql);
    let mut aliases = HashMap::from([(first, first_item.alias)]);
    let shared_parents = graph.shared_parents(tree, &graph.request.tables);
    let mut joins = Vec::new();
    for step in &tree.steps {
        let link = &graph.links[step.link];
        let item = from_item(&tables[step.to], &mut taken_names);
        let to_parent = link.parent == step.to;
        clause += &format!(" JOIN {} ON {}", item.sql, condition(link, to_parent, &item.alias, &aliases[&step.from]));
        // When a table is joined to itself again, the next join starts from this latest copy.
        aliases.insert(step.to, item.alias);

        let multiplies_rows = if to_parent { link.has_many_parents } else { !link.one_to_one };
        let mut join = json!({"table": item.sql, "multiplies_rows": multiplies_rows});
        for (mark, applies) in [
            ("nullable_key", to_parent && link.nullable),
            ("not_enforced", link.is_unenforced),
            ("guessed", link.guess.is_some()),
            ("looks_empty", !graph.request.names(step.to) && graph.looks_empty(step.to)),
        ] {
            if applies {
                join[mark] = true.into();
            }
        }
        if let Some(agree) = link.guess.as_ref().and_then(|guess| guess.statistics_agree) {
            join["statistics_agree"] = agree.into();
        }
        if let Some(definition) = link.seen_in.as_deref() {
            join["seen_in"] = definition.into();
        }
        if shared_parents.iter().any(|(_, second)| *second == step.link) {
            join["shared_parent"] = tables[link.parent].sql_name().into();
        }
        joins.push(join);
    }
    json!({"from_clause": clause, "joins": joins})
}

/// Names the tables that some other tree does without or, where those do not tell it apart, the keys.
fn difference(tree: &JoinTree, trees: &[JoinTree], graph: &JoinGraph) -> String {
    let name = |table: usize| graph.schema.relations.list[table].sql_name();
    let tables_of = |tree: &JoinTree| tree.steps.iter().map(|step| step.to).collect::<HashSet<_>>();
    let all_tables: Vec<HashSet<usize>> = trees.iter().map(tables_of).collect();
    let own_tables = tables_of(tree);
    let passed = tree.steps.iter().map(|step| step.to);
    let through: Vec<String> =
        passed.filter(|table| all_tables.iter().any(|all| !all.contains(table))).map(name).collect();
    let mut rivals = Vec::new();
    for (other, tables) in trees.iter().zip(&all_tables) {
        if through.is_empty() || *tables == own_tables {
            rivals.push(other.steps.iter().map(|step| step.link).collect::<HashSet<_>>());
        }
    }
    let mut keys = Vec::new();
    for step in tree.steps.iter().filter(|step| rivals.iter().any(|links| !links.contains(&step.link))) {
        let link = &graph.links[step.link];
        keys.extend(link.columns.iter().map(|column| format!("{}.{}", name(link.child), quote_name(column))));
    }
    let parts = [("through", through), ("by", keys)].into_iter().filter(|(_, names)| !names.is_empty());
    parts.map(|(word, names)| format!("{word} {}", names.join(", "))).collect::<Vec<_>>().join(" ")
}

/// A table gets a numbered alias only if its name is already in the clause.
fn from_item(relation: &Relation, taken_names: &mut HashSet<String>) -> FromItem {
    let mut name = relation.name.clone();
    let mut number = 1;
    while taken_names.contains(&name) {
        number += 1;
        name = format!("{}_{number}", prefix(&relation.name, ALIAS_STEM_CHARS));
    }
    let alias = quote_name(&name);
    let sql = if name == relation.name { relation.sql_name() } else { format!("{} {alias}", relation.sql_name()) };
    taken_names.insert(name);
    FromItem { sql, alias }
}

fn condition(link: &TableLink, to_parent: bool, to_alias: &str, from_alias: &str) -> String {
    let (from_columns, to_columns) =
        if to_parent { (&link.columns, &link.parent_columns) } else { (&link.parent_columns, &link.columns) };
    let mut terms = Vec::new();
    for (from_column, to_column) in from_columns.iter().zip(to_columns) {
        let operator = if link.has_period && terms.len() + 1 == to_columns.len() { "&&" } else { "=" };
        terms.push(format!("{to_alias}.{} {operator} {from_alias}.{}", quote_name(to_column), quote_name(from_column)));
    }
    if let Some(Basis::Polymorphic { column, value }) = link.guess.as_ref().map(|guess| &guess.basis) {
        let child_alias = if to_parent { from_alias } else { to_alias };
        terms.push(format!("{child_alias}.{} = {}", quote_name(column), quote_text(value)));
    }
    terms.join(" AND ")
}
