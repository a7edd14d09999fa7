//! Writes one column's figures. A value is masked while it is whole, and only then cut.

use crate::catalog::values::{Keys, MOST_COMMON, ReadableColumn, Summary};
use crate::rows::{Cell, Field};
use crate::secrets::{MASK, Outlet, Sensitivity, hides};
use serde_json::{Value, json};

const VALUE_CHARS: usize = 60;
/// How many common values are shown of a column that has too many to show all.
const FEW_COMMON: usize = 5;

pub struct Figures<'a> {
    pub column: &'a ReadableColumn,
    pub outlet: Outlet<'a>,
    pub sensitivity: Sensitivity,
    /// If set beforehand, only counts are given. Afterwards it also tells of a secret inside a value.
    pub is_masked: bool,
}

impl Figures<'_> {
    pub fn of(&mut self, summary: &Summary, estimated_distinct: Option<u64>) -> Value {
        let mut figures = json!({});
        if summary.filled < summary.rows {
            figures["null_share"] = share(summary.rows - summary.filled, summary.rows).into();
        }
        if summary.read < summary.filled {
            figures["too_long"] = (summary.filled - summary.read).into();
        }
        if summary.read > 0 {
            figures["distinct"] = summary.distinct.into();
        }
        if let Some(estimate) = estimated_distinct.filter(|estimate| *estimate > summary.distinct) {
            figures["distinct_by_statistics"] = estimate.into();
        }
        match &summary.json {
            _ if self.is_masked => {}
            Some(keys) if keys.key_count > 0 => self.add_keys(keys, &mut figures),
            _ => self.add_values(summary, &mut figures),
        }
        figures
    }

    fn add_keys(&mut self, keys: &Keys, figures: &mut Value) {
        figures["objects"] = keys.objects.into();
        figures["keys"] = keys.keys.iter().map(|(key, types, times)| json!([self.shown(key), types, times])).collect();
        if keys.key_count > keys.keys.len() {
            figures["keys_omitted"] = (keys.key_count - keys.keys.len()).into();
        }
    }

    fn add_values(&mut self, summary: &Summary, figures: &mut Value) {
        let shows_all = summary.distinct <= MOST_COMMON as u64;
        let common = summary.common.iter().filter(|(_, times)| shows_all || *times > 1);
        let common = common.take(if shows_all { MOST_COMMON } else { FEW_COMMON });
        let common: Vec<Value> = common.map(|(value, times)| json!([self.shown(value), times])).collect();
        if !common.is_empty() {
            figures["common"] = common.into();
        }
        if let (Some(least), Some(greatest)) = (&summary.least, &summary.greatest)
            && self.column.is_ordered
            && summary.distinct > 1
        {
            figures["range"] = json!([self.shown(least), self.shown(greatest)]);
        }
    }

    /// As `pg_query` would give it.
    fn shown(&mut self, text: &str) -> Value {
        let masked =
            if hides(self.sensitivity, text) { Some(MASK.into()) } else { self.outlet.cell(&self.column.name, text) };
        self.is_masked |= masked.is_some();
        let text = masked.as_deref().unwrap_or(text);
        let field = match self.column.built_in_type.as_str() {
            "bool" => Field::Bool(text == "t"),
            "int2" | "int4" | "int8" => text.parse().map_or(Field::Text(text), Field::Integer),
            "float4" | "float8" => Field::Float(text),
            _ => Field::Text(text),
        };
        Cell::new(field, usize::MAX).narrowed(VALUE_CHARS).to_json()
    }
}

/// Four places, so that one row of the largest sample still shows.
fn share(part: u64, whole: u64) -> f64 {
    (part as f64 / whole as f64 * 10_000.0).round() / 10_000.0
}
