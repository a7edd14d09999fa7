//! What one write did, as a result shows it.

use crate::db::Written;
use crate::output::size::{chars, shares};
use crate::output::table::{Rest, table};
use crate::rows::Rows;
use serde_json::{Map, Value};

#[derive(Default)]
pub struct Report {
    pub command: String,
    pub written: Written,
    /// A dry run's findings.
    pub effects: Map<String, Value>,
    /// A dry run's `before` and `after`.
    pub samples: Vec<(&'static str, Rows)>,
}

impl Report {
    pub fn to_json(&self, budget: usize) -> Map<String, Value> {
        let mut result = Map::new();
        result.insert("command".into(), self.command.as_str().into());
        result.insert("rows_affected".into(), self.written.rows_affected.into());
        result.extend(self.effects.clone());

        let returned = self.written.rows.iter().map(|rows| (None, rows));
        let tables: Vec<(Option<&str>, &Rows)> =
            returned.chain(self.samples.iter().map(|(name, rows)| (Some(*name), rows))).collect();
        let budget = budget.saturating_sub(chars(&result) + self.samples.len() * r#","before":"#.len());
        let needs: Vec<usize> = tables.iter().map(|(_, rows)| chars(&table(rows, Rest::Unavailable, budget))).collect();
        for ((name, rows), share) in tables.into_iter().zip(shares(&needs, budget)) {
            let mut shown = table(rows, Rest::Unavailable, share);
            match name {
                // A sample is never all the rows, and the reader knows the types.
                Some(name) => {
                    shown.retain(|member, _| member.starts_with("columns") || member == "rows");
                    result.insert(name.into(), shown.into());
                }
                None => result.extend(shown),
            }
        }
        result
    }
}
