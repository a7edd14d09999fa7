//! `pg_schema` with `search`: offers every table, column, function and enum to the ranking.

use crate::analysis::outline::short_type;
use crate::analysis::search::{Search, Searchable};
use crate::catalog::relations::{Relation, Relations};
use crate::catalog::structure;
use crate::db::Transaction;
use crate::error::Result;
use crate::rows::cut;
use crate::sql::names::{qualified, quote_name};
use crate::tools::Call;
use serde::Serialize;
use serde_json::{Value, json};

const MAX_MATCHES: usize = 25;
const DETAIL_CHARS: usize = 400;

#[derive(Serialize)]
struct Match {
    kind: &'static str,
    name: String,
    /// A table's columns, a column's type, a function's result or an enum's labels.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    #[serde(skip)]
    table: Option<u32>,
}

pub fn matches(
    call: &Call,
    transaction: &mut Transaction,
    relations: &Relations,
    tables: &[&Relation],
    in_schema: &dyn Fn(&str) -> bool,
) -> Result<Value> {
    let mut search = Search::new(call.arguments.text("search").unwrap_or_default(), MAX_MATCHES);
    let path = &relations.search_path;
    let found = |kind, name, detail: &str, comment: &Option<String>| Match {
        kind,
        name,
        detail: cut(detail, DETAIL_CHARS),
        comment: comment.as_ref().map(|comment| cut(comment, DETAIL_CHARS)),
        table: None,
    };
    for table in tables {
        let candidate =
            Searchable { name: &table.name, owner: &table.schema, text: table.comment.as_deref(), weight: 1.0 };
        search.offer(&candidate, || Match {
            table: Some(table.oid),
            ..found(table.kind_name(), table.sql_name(), "", &table.comment)
        });
    }
    structure::each_column(transaction, &tables.iter().map(|table| table.oid).collect::<Vec<_>>(), |column| {
        let Some(table) = relations.get(column.table) else { return };
        let candidate =
            Searchable { name: &column.name, owner: &table.name, text: column.comment.as_deref(), weight: 0.9 };
        let name = || format!("{}.{}", table.sql_name(), quote_name(&column.name));
        search.offer(&candidate, || found("column", name(), &short_type(&column.type_name, path), &column.comment));
    })?;
    for function in structure::functions(transaction, false)?.iter().filter(|function| in_schema(&function.schema)) {
        let candidate = Searchable {
            name: &function.name,
            owner: &function.schema,
            text: function.comment.as_deref(),
            weight: 0.85,
        };
        let name =
            || format!("{}({})", short_type(&qualified(&function.schema, &function.name), path), function.arguments);
        search.offer(&candidate, || {
            found("function", name(), function.returns.as_deref().unwrap_or("procedure"), &function.comment)
        });
    }
    for each in structure::enums(transaction)?.iter().filter(|each| in_schema(&each.schema)) {
        let (name, labels) = (short_type(&each.name, path), each.labels.join(", "));
        search.offer(&Searchable { name: &name, owner: "", text: Some(&labels), weight: 0.8 }, || {
            found("enum", name.clone(), &labels, &None)
        });
    }

    let (mut best, total) = search.finish();
    let mut columns = Vec::new();
    structure::each_column(transaction, &best.iter().filter_map(|each| each.table).collect::<Vec<_>>(), |column| {
        columns.push(column)
    })?;
    for each in best.iter_mut().filter(|each| each.table.is_some()) {
        let names: Vec<String> = columns
            .iter()
            .filter(|column| Some(column.table) == each.table)
            .map(|column| quote_name(&column.name))
            .collect();
        each.detail = cut(&names.join(", "), DETAIL_CHARS);
    }
    let mut result = json!({"matches": best, "total": total, "truncated": total > MAX_MATCHES});
    if total == 0 || total > MAX_MATCHES {
        result["hint"] = if total == 0 {
            "Nothing matches. Try another word, or no search."
        } else {
            "These are the best. Add a word to narrow it."
        }
        .into();
    }
    Ok(result)
}
