//! Writes a tree of joins as a FROM clause, and marks the joins that multiply rows, may lose rows or are guessed.

use super::{Link, Tree};
use crate::catalog::relations::{Relation, Relations};
use crate::rows::prefix;
use crate::sql::names::quote_name;
use serde_json::{Value, json};
use std::collections::HashMap;

/// A character takes up to four bytes, and a name with its number must stay within PostgreSQL's 63.
const ALIAS_STEM_CHARS: usize = 15;

/// One appearance of a table in the clause.
struct FromItem {
    /// What follows FROM or JOIN.
    sql: String,
    /// The quoted name that qualifies its columns.
    alias: String,
}

pub fn render(tree: &Tree, first: usize, links: &[Link], relations: &Relations) -> Value {
    let mut taken_names = Vec::new();
    let first_item = from_item(&relations.list[first], &mut taken_names);
    let mut clause = format!("FROM {}", first_item.sql);
    let mut aliases = HashMap::from([(first, first_item.alias)]);
    let mut joins = Vec::new();
    for step in &tree.steps {
        let link = &links[step.link];
        let item = from_item(&relations.list[step.to], &mut taken_names);
        let to_parent = link.parent == step.to;
        clause += &format!(" JOIN {} ON {}", item.sql, condition(link, to_parent, &item.alias, &aliases[&step.from]));
        // When a table is joined to itself again, the next join starts from this latest copy.
        aliases.insert(step.to, item.alias);

        let mut join = json!({"table": item.sql, "multiplies_rows": !to_parent && !link.one_to_one});
        if to_parent && link.nullable {
            join["nullable_key"] = true.into();
        }
        if link.guessed {
            join["guessed"] = true.into();
        }
        joins.push(join);
    }
    json!({"from_clause": clause, "joins": joins})
}

/// A table gets a numbered alias only if its name is already in the clause.
fn from_item(relation: &Relation, taken_names: &mut Vec<String>) -> FromItem {
    let mut name = relation.name.clone();
    let mut number = 1;
    while taken_names.contains(&name) {
        number += 1;
        name = format!("{}_{number}", prefix(&relation.name, ALIAS_STEM_CHARS));
    }
    let alias = quote_name(&name);
    let sql = if name == relation.name { relation.sql_name() } else { format!("{} {alias}", relation.sql_name()) };
    taken_names.push(name);
    FromItem { sql, alias }
}

fn condition(link: &Link, to_parent: bool, to_alias: &str, from_alias: &str) -> String {
    let (from_columns, to_columns) =
        if to_parent { (&link.columns, &link.parent_columns) } else { (&link.parent_columns, &link.columns) };
    let mut equalities = Vec::new();
    for (from_column, to_column) in from_columns.iter().zip(to_columns) {
        equalities.push(format!("{to_alias}.{} = {from_alias}.{}", quote_name(to_column), quote_name(from_column)));
    }
    equalities.join(" AND ")
}
