//! Partitioned tables, and where their ranges end.

use serde::Deserialize;

/// All names are quoted.
#[derive(Deserialize)]
pub struct PartitionedTable {
    pub name: String,
    pub is_range: bool,
    /// The key's first column, unless that is an expression.
    pub key: Option<String>,
    pub default_partition: Option<String>,
    pub default_rows: Option<i64>,
    /// The rows of the largest other partition.
    pub largest_rows: Option<i64>,
    /// A partition whose concurrent detach has not finished.
    pub detaching: Option<String>,
    /// Until the last range ends, if the key is one date or time. Negative once it has.
    pub seconds_left: Option<i64>,
    /// The width of the last range.
    pub step_seconds: Option<i64>,
    /// Where the last range ends, and then where the next two would. Set only within a month of the end.
    pub next_bounds: Option<Vec<NextBound>>,
    /// The columns that an INSERT can give, if the default partition has rows.
    pub stored_columns: Option<String>,
    /// Moving rows out of the default partition would involve foreign keys, triggers, rules or policies.
    pub moving_has_effects: Option<bool>,
}

#[derive(Deserialize)]
pub struct NextBound {
    /// For a partition that starts here.
    pub name: String,
    pub starts: String,
}
