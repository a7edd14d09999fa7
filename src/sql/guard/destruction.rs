//! Spots the writes that a person should confirm first.

use super::Inspection;
use crate::sql::shape::{self, Tokens};

#[derive(Clone, Debug)]
pub struct Destruction {
    /// Such as "DELETE with no WHERE".
    pub action: &'static str,
    /// The dotted names of the tables that lose data, where there are any.
    pub tables: Vec<Vec<String>>,
}

impl Inspection<'_> {
    pub(super) fn note_destruction(&mut self, statement: Tokens) {
        // CREATE TABLE AS runs the WITH clause of its query.
        let query = shape::find(statement, "as")
            .filter(|_| shape::starts_with(statement, "create"))
            .map(|at| &statement[at + 1..]);
        let statement = query.filter(|query| shape::starts_with(query, "with")).unwrap_or(statement);
        self.destroys.extend(shape::commands(statement).into_iter().filter_map(destruction));
    }
}

fn destruction(command: Tokens) -> Option<Destruction> {
    let (verb, rest) = command.split_first().filter(|(verb, _)| verb.is_name())?;
    let (action, names) = match verb.value().as_str() {
        "drop" => {
            let kinds = ["table", "materialized view", "foreign table"];
            ("DROP", kinds.iter().find_map(|kind| shape::after(rest, kind)).unwrap_or_default())
        }
        "truncate" => ("TRUNCATE", shape::skip(rest, "table")),
        "alter" => {
            let rest = shape::after(rest, "table").or_else(|| shape::after(rest, "type"))?;
            let (name, actions) = shape::dotted_name(shape::skip(shape::skip(rest, "if exists"), "only"));
            let drops_column = |action: Tokens| {
                shape::after(action, "drop").is_some_and(|what| !shape::starts_with(what, "constraint"))
            };
            shape::split(shape::skip(actions, "*"), ",").any(drops_column).then_some(("DROP COLUMN", name))?
        }
        "update" | "delete" if shape::find(command, "where").is_none() => {
            let action = if verb.is("update") { "UPDATE with no WHERE" } else { "DELETE with no WHERE" };
            (action, shape::target(command)?.0)
        }
        _ => return None,
    };
    let table = |item: Tokens| shape::name_parts(shape::dotted_name(shape::skip(item, "only")).0);
    let tables = shape::split(shape::skip(names, "if exists"), ",").map(table).filter(|name| !name.is_empty());
    Some(Destruction { action, tables: tables.collect() })
}
