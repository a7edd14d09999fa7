//! Writes a tree of joins as a FROM clause, with what the reader should know before trusting it.

use super::{Link, Tree};
use crate::catalog::relations::Relations;
use crate::sql::names::quote_name;
use serde_json::{Map, Value, json};
use std::collections::HashMap;

pub fn render(tree: &Tree, first: usize, links: &[Link], relations: &Relations) -> Value {
    let mut taken: Vec<String> = Vec::new();
    // Gives a table's alias and its entry in the clause. Only a name that is used twice needs an alias.
    let mut introduce = |table: usize| {
        let relation = &relations.list[table];
        let numbered = (2..).map(|number| format!("{}_{number}", crate::rows::prefix(&relation.name, 15)));
        let alias = [relation.name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|alias| !taken.contains(alias))
            .unwrap_or_default();
        let entry = if alias == relation.name {
            relation.sql_name()
        } else {
            format!("{} {}", relation.sql_name(), quote_name(&alias))
        };
        taken.push(alias.clone());
        (quote_name(&alias), entry)
    };
    let (alias, entry) = introduce(first);
    let mut aliases = HashMap::from([(first, alias)]);
    let mut clause = format!("FROM {entry}");
    let mut joins = Vec::new();
    for step in &tree.steps {
        let link = &links[step.link];
        let (alias, entry) = introduce(step.to);
        let to_parent = link.parent == step.to;
        let (near, far) =
            if to_parent { (&link.columns, &link.parent_columns) } else { (&link.parent_columns, &link.columns) };
        let equal = |(near, far): (&String, &String)| {
            format!("{alias}.{} = {}.{}", quote_name(far), aliases[&step.from], quote_name(near))
        };
        clause += &format!(" JOIN {entry} ON {}", near.iter().zip(far).map(equal).collect::<Vec<_>>().join(" AND "));
        // A chain of self-joins goes on from the latest copy.
        aliases.insert(step.to, alias);

        let mut join = Map::new();
        join.insert("table".into(), entry.into());
        join.insert("multiplies_rows".into(), (!to_parent && !link.one_to_one).into());
        for (flag, _) in [("nullable_key", to_parent && link.nullable), ("guessed", link.guessed)]
            .iter()
            .filter(|(_, is_set)| *is_set)
        {
            join.insert((*flag).into(), true.into());
        }
        joins.push(join);
    }
    json!({"from_clause": clause, "joins": joins})
}
