//! `pg_schema` with `search`: offers every table, column, function and enum to the ranking.

use crate::analysis::outline::short_type;
use crate::analysis::search::{NameSearch, Searchable};
use crate::catalog::relations::{LimitedAccess, Relation, Relations};
use crate::catalog::structure::{ColumnsAndKeys, DatabaseSurvey};
use crate::db::Transaction;
use crate::error::Result;
use crate::rows::cut;
use crate::sql::names::{qualified, quote_list, quote_name};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};

const MAX_MATCHES: usize = 25;
const DETAIL_CHARS: usize = 400;
const MAX_NAMESAKES: usize = 8;

const COLUMN_WEIGHT: f64 = 0.9;
/// A foreign key mostly repeats the name of its table, which is the better answer.
const FOREIGN_KEY_WEIGHT: f64 = 0.72;
const FUNCTION_WEIGHT: f64 = 0.85;
const ENUM_WEIGHT: f64 = 0.8;
/// Multiplies the weight of what an extension brought.
const EXTENSION_WEIGHT: f64 = 0.7;

#[derive(Default, Serialize)]
struct Match {
    kind: &'static str,
    name: String,
    /// A table's columns, a column's type, a function's result or an enum's labels.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    access: Option<LimitedAccess>,
    /// The schemas, or for a column the tables, that hold a namesake which matches as well.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also_in: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    also_in_omitted: Option<usize>,
    #[serde(skip)]
    bare_name: String,
    #[serde(skip)]
    table: Option<u32>,
}

impl Match {
    fn new(kind: &'static str, bare_name: &str, name: String, detail: &str, comment: &Option<String>) -> Self {
        let comment = comment.as_ref().map(|comment| cut(comment, DETAIL_CHARS));
        Self { kind, name, detail: cut(detail, DETAIL_CHARS), comment, bare_name: bare_name.into(), ..Self::default() }
    }

    /// Notes where a namesake is, if it is one.
    fn fold(&mut self, kind: &str, bare_name: &str, place: impl FnOnce() -> String) -> bool {
        let is_namesake = self.kind == kind && self.bare_name == bare_name;
        if is_namesake && self.also_in.len() < MAX_NAMESAKES {
            self.also_in.push(place());
        } else if is_namesake {
            *self.also_in_omitted.get_or_insert(0) += 1;
        }
        is_namesake
    }
}

/// Of namesakes, the one whose table comes first in `tables` is shown.
pub fn matches(
    transaction: &mut Transaction,
    words: &str,
    relations: &Relations,
    tables: &[&Relation],
    survey: &DatabaseSurvey,
    early: &ColumnsAndKeys,
    in_schema: &dyn Fn(&str) -> bool,
) -> Result<Value> {
    let mut search: NameSearch<Match> = NameSearch::new(words, MAX_MATCHES);
    let path = &relations.search_path;
    let origin_weight = |in_extension| if in_extension { EXTENSION_WEIGHT } else { 1.0 };
    for table in tables {
        let (kind, weight) = (table.kind_name(), origin_weight(table.extension.is_some()));
        search.offer_or_fold(
            &Searchable { name: &table.name, owner: &table.schema, text: table.comment.as_deref(), weight },
            |other| other.fold(kind, &table.name, || quote_name(&table.schema)),
            || Match {
                table: Some(table.oid),
                access: table.access,
                ..Match::new(kind, &table.name, table.sql_name(), "", &table.comment)
            },
        );
    }

    // No other table can enter the best from here on, so one pass also gathers the columns to show.
    let mut shown_columns: HashMap<u32, Vec<String>> =
        search.best_so_far().filter_map(|each| Some((each.table?, Vec::new()))).collect();
    let keys: HashSet<(u32, &str)> = survey.references.iter().map(|key| (key.child, key.column.as_str())).collect();
    early.each_column(transaction, &tables.iter().map(|table| table.oid).collect::<Vec<_>>(), &mut |column| {
        let Some(table) = tables_own(relations, tables, column.table) else { return };
        if let Some(names) = shown_columns.get_mut(&table.oid) {
            names.push(column.name.clone());
        }
        let weight = if keys.contains(&(table.oid, &column.name)) { FOREIGN_KEY_WEIGHT } else { COLUMN_WEIGHT };
        let weight = weight * origin_weight(table.extension.is_some());
        let type_name = || short_type(&column.type_name, path);
        search.offer_or_fold(
            &Searchable { name: &column.name, owner: &table.name, text: column.comment.as_deref(), weight },
            |other| {
                other.bare_name == column.name
                    && other.detail == type_name()
                    && other.fold("column", &column.name, || table.sql_name())
            },
            || {
                let name = format!("{}.{}", table.sql_name(), quote_name(&column.name));
                Match {
                    access: table.access,
                    ..Match::new("column", &column.name, name, &type_name(), &column.comment)
                }
            },
        );
    })?;
    for function in survey.functions.iter().filter(|function| function.is_usable && in_schema(&function.schema)) {
        let weight = FUNCTION_WEIGHT * origin_weight(function.in_extension);
        let signature = format!("{}({})", function.name, function.arguments);
        let name =
            || format!("{}({})", short_type(&qualified(&function.schema, &function.name), path), function.arguments);
        let returns = function.returns.as_deref().unwrap_or("procedure");
        search.offer_or_fold(
            &Searchable { name: &function.name, owner: &function.schema, text: function.comment.as_deref(), weight },
            |other| other.fold("function", &signature, || quote_name(&function.schema)),
            || Match::new("function", &signature, name(), returns, &function.comment),
        );
    }
    for each in survey.enums.iter().filter(|each| each.is_usable && in_schema(&each.schema)) {
        let bare_name = short_type(&each.name, std::slice::from_ref(&each.schema));
        let labels = each.labels.join(", ");
        search.offer_or_fold(
            &Searchable { name: &bare_name, owner: &each.schema, text: Some(&labels), weight: ENUM_WEIGHT },
            |other| other.detail == labels && other.fold("enum", &bare_name, || quote_name(&each.schema)),
            || Match::new("enum", &bare_name, short_type(&each.name, path), &labels, &None),
        );
    }

    let (mut best, total) = search.finish();
    for each in &mut best {
        if let Some(names) = each.table.and_then(|table| shown_columns.get(&table)) {
            each.detail = cut(&quote_list(names), DETAIL_CHARS);
        }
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

/// A partition or a system table that the caller named is not among `relations` under its own oid.
fn tables_own<'a>(relations: &'a Relations, tables: &[&'a Relation], oid: u32) -> Option<&'a Relation> {
    relations
        .get(oid)
        .filter(|table| table.oid == oid)
        .or_else(|| tables.iter().copied().find(|table| table.oid == oid))
}
