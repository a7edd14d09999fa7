//! Spends a result's budget: names for all tables, then columns and keys, then types, each for the main tables first.

use crate::analysis::outline::{Detail, Outline, short_type};
use crate::catalog::relations::{LimitedAccess, Relation, Relations};
use crate::catalog::structure::{ColumnsAndKeys, DatabaseSurvey};
use crate::db::Transaction;
use crate::error::Result;
use crate::output::size::{self, chars, largest_fitting};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashMap, HashSet};

/// What a table and a column take at the very least, to skip loading columns that cannot fit.
const LEAST_TABLE_CHARS: usize = 25;
const LEAST_COLUMN_CHARS: usize = 3;
const WAY_ON: &str = "Ask for more with tables, search or schema.";

pub struct SchemaOverview<'a> {
    pub relations: &'a Relations,
    pub survey: &'a DatabaseSurvey,
    pub tables: Vec<&'a Relation>,
    /// Members of the result that say which tables were left out.
    pub folded: Map<String, Value>,
    pub budget: usize,
}

impl SchemaOverview<'_> {
    /// `in_schema` says whose enums are wanted even if no column has them.
    pub fn build(
        &self,
        transaction: &mut Transaction,
        early: ColumnsAndKeys,
        in_schema: &dyn Fn(&str) -> bool,
    ) -> Result<Value> {
        let ranked = self.ranked();
        let mut least = 0;
        let may_fit = |table: &&&Relation| {
            let is_within = least <= self.budget;
            least += LEAST_TABLE_CHARS + table.name.len() + table.width * LEAST_COLUMN_CHARS;
            is_within
        };
        let loaded: Vec<&Relation> = ranked.iter().take_while(may_fit).copied().collect();
        let details = early.of(transaction, loaded.iter().map(|table| table.oid).collect())?;
        let outline = Outline {
            relations: self.relations,
            columns: &details.columns,
            unique_keys: &details.unique_keys,
            foreign_keys: &details.foreign_keys,
        };
        let enums = |tables: &[&Relation], in_schema: &dyn Fn(&str) -> bool| -> Map<String, Value> {
            let oids: HashSet<u32> = tables.iter().map(|table| table.oid).collect();
            let columns = details.columns.iter().filter(|column| oids.contains(&column.table));
            let used: HashSet<&str> = columns.map(|column| column.type_name.trim_end_matches("[]")).collect();
            (self.survey.enums.iter())
                .filter(|each| (each.is_usable && in_schema(&each.schema)) || used.contains(each.name.as_str()))
                .map(|each| (short_type(&each.name, &self.relations.search_path), json!(each.labels)))
                .collect()
        };
        let outlined = |tables: &[&Relation], detail| -> Vec<Value> {
            tables.iter().map(|table| outline.table(table, detail)).collect()
        };
        let fits = |result: &Value| chars(result) <= self.budget;

        let legend = outline.legend();
        let brief = outlined(&loaded, Detail::Columns);
        if loaded.len() == ranked.len() {
            let whole = self.result(&legend, outlined(&self.tables, Detail::Full), enums(&loaded, in_schema), None);
            if fits(&whole) {
                return Ok(whole);
            }
            let full = outlined(&loaded, Detail::Full);
            let hint = format!("Too large for types and comments on all; main tables first. {WAY_ON}");
            let with_types = |count: usize| {
                let tables = [&full[..count], &brief[count..]].concat();
                self.result(&legend, tables, enums(&loaded[..count], &|_| false), Some(&hint))
            };
            if let Some(count) = largest_fitting(loaded.len(), |count| fits(&with_types(count))) {
                return Ok(with_types(count));
            }
        }
        Ok(self.with_names(&legend, &ranked, &brief))
    }

    /// Gives the columns of as many tables as leave room to name the rest, or else of as many as fill half of the
    /// budget.
    fn with_names(&self, legend: &str, ranked: &[&Relation], brief: &[Value]) -> Value {
        let hint = format!("Too large: the main tables have columns, the rest only names. {WAY_ON}");
        let result = |described: usize, named: usize| {
            let mut result = self.result(legend, brief[..described].to_vec(), Map::new(), Some(&hint));
            result["total"] = ranked.len().into();
            let (named, omitted) = ranked[described..].split_at(named.min(ranked.len() - described));
            let mut lists: BTreeMap<&str, Vec<String>> = BTreeMap::new();
            for table in named {
                lists.entry(list_for(table)).or_default().push(table.sql_name());
            }
            for (list, mut names) in lists {
                names.sort();
                result[list] = names.join(", ").into();
            }
            if !omitted.is_empty() {
                result["tables_omitted"] = omitted.len().into();
                result["schemas"] = self.largest_schemas();
            }
            result
        };
        let most_described =
            |named, budget| largest_fitting(brief.len(), |count| chars(&result(count, named)) <= budget).unwrap_or(0);
        let described = most_described(ranked.len(), self.budget).max(most_described(0, self.budget / 2));
        let fits = |named| chars(&result(described, named)) <= self.budget;
        let named = if fits(ranked.len()) { ranked.len() } else { largest_fitting(ranked.len(), fits).unwrap_or(0) };
        size::fit(result(described, named), self.budget)
    }

    fn result(&self, legend: &str, tables: Vec<Value>, enums: Map<String, Value>, hint: Option<&str>) -> Value {
        let mut result = json!({"legend": legend, "tables": tables});
        if !enums.is_empty() {
            result["enums"] = enums.into();
        }
        for (name, value) in &self.folded {
            result[name] = value.clone();
        }
        if let Some(hint) = hint {
            result["truncated"] = true.into();
            result["hint"] = hint.into();
        }
        result
    }

    /// The main tables first: readable, large and often referred to. Ten times the rows weigh as twice the keys.
    fn ranked(&self) -> Vec<&Relation> {
        let mut references: HashMap<u32, f64> = HashMap::new();
        for key in &self.survey.references {
            *references.entry(key.parent).or_default() += 1.0;
            // A table that joins others matters more than one that stands alone.
            *references.entry(key.child).or_default() += 0.1;
        }
        let weight = |table: &Relation| {
            let rows = table.estimated_rows.unwrap_or(0) as f64;
            3.0 * rows.ln_1p() + 10.0 * references.get(&table.oid).map_or(0.0, |count| f64::ln_1p(*count))
        };
        let mut ranked = self.tables.clone();
        // In millionths, since floats have no total order.
        let rank = |table: &Relation| -(weight(table) * 1e6) as i64;
        ranked.sort_by_cached_key(|table| (table.access == Some(LimitedAccess::Denied), rank(table), !table.visible));
        ranked
    }

    fn largest_schemas(&self) -> Value {
        let mut schemas: Vec<&[&Relation]> = self.tables.chunk_by(|a, b| a.schema == b.schema).collect();
        schemas.sort_by_key(|tables| std::cmp::Reverse(tables.len()));
        let most = (self.budget / 1000).max(1);
        schemas.iter().take(most).map(|tables| json!({"name": tables[0].schema, "tables": tables.len()})).collect()
    }
}

/// The member that names a table which is not described.
fn list_for(table: &Relation) -> &'static str {
    match table.access {
        Some(LimitedAccess::Denied) => "unreadable_tables",
        _ if table.row_security => "other_tables_with_row_security",
        _ => "other_tables",
    }
}
