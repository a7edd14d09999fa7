//! What the server's statistics say right now.

use crate::db::Transaction;
use crate::error::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Deserialize)]
pub struct Overview {
    pub sees_all_sessions: bool,
    pub tracks_counts: bool,
    pub autovacuum: bool,
    pub connections: i64,
    pub connection_limit: i64,
    pub freeze_max_age: i64,
    pub counting_since: Option<String>,
}

/// What is None is hidden from this role, or does not apply.
#[derive(Default, Deserialize)]
pub struct Activity {
    pub pid: i32,
    pub user: Option<String>,
    pub database: Option<String>,
    pub state: Option<String>,
    pub query: Option<String>,
    pub transaction_seconds: Option<i64>,
    pub state_seconds: Option<i64>,
    /// 0 stands for a prepared transaction.
    pub blocked_by: Vec<i32>,
    pub waits_for: Option<String>,
    pub relation: Option<String>,
    pub background: bool,
}

#[derive(Deserialize, Serialize)]
pub struct PreparedTransaction {
    pub gid: String,
    pub database: String,
    pub seconds: i64,
}

#[derive(Deserialize, Serialize)]
pub struct StatementStatistics {
    pub query: String,
    pub calls: i64,
    pub total_ms: i64,
    pub mean_ms: f64,
    pub rows: i64,
}

#[derive(Deserialize)]
pub struct TableStatistics {
    /// Qualified and quoted.
    pub name: String,
    pub live_rows: i64,
    pub dead_rows: i64,
    pub analysed_rows: i64,
    #[serde(default)]
    pub changed_rows: i64,
    /// True overrules `changed_rows`.
    pub unchanged_since_analysis: bool,
    pub last_vacuum: Option<String>,
    pub last_analyze: Option<String>,
    pub bytes: i64,
    /// The average width of a row's data, for tables big enough to matter.
    pub row_bytes: Option<f64>,
    pub hides_widths: bool,
}

#[derive(Deserialize, Serialize)]
pub struct DatabaseAge {
    pub name: String,
    pub age: i64,
}

#[derive(Deserialize)]
pub struct Sequence {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub least: i64,
    pub most: i64,
    pub ascending: bool,
    pub readable: bool,
    pub last_value: Option<i64>,
    /// The narrowest column that it feeds.
    pub table: Option<String>,
    pub column: Option<String>,
    pub column_type: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Slot {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub active: bool,
    pub retained_bytes: Option<i64>,
}

#[derive(Deserialize, Serialize)]
pub struct Replica {
    pub name: String,
    pub state: Option<String>,
    pub behind_bytes: Option<i64>,
}

pub fn overview(transaction: &mut Transaction) -> Result<Overview> {
    transaction.look_up_one(include_str!("overview.sql"), &[])
}

pub fn activity(transaction: &mut Transaction) -> Result<Vec<Activity>> {
    transaction.look_up(include_str!("sessions.sql"), &[])
}

pub fn prepared_transactions(transaction: &mut Transaction) -> Result<Vec<PreparedTransaction>> {
    transaction.look_up(include_str!("prepared_transactions.sql"), &[])
}

/// The dearest first. `schema` is the extension's, quoted.
pub fn statements(transaction: &mut Transaction, schema: &str) -> Result<Vec<StatementStatistics>> {
    transaction.look_up(&include_str!("statements.sql").replace("{schema}.", &format!("{schema}.")), &[])
}

pub fn tables(transaction: &mut Transaction) -> Result<Vec<TableStatistics>> {
    transaction.look_up(include_str!("tables.sql"), &[])
}

pub fn largest_tables(transaction: &mut Transaction) -> Result<Vec<Value>> {
    transaction.look_up(include_str!("largest_tables.sql"), &[])
}

pub fn database_bytes(transaction: &mut Transaction) -> Result<i64> {
    transaction.look_up_value("pg_database_size(current_database())")
}

pub fn database_ages(transaction: &mut Transaction) -> Result<Vec<DatabaseAge>> {
    transaction.look_up(include_str!("database_ages.sql"), &[])
}

pub fn sequences(transaction: &mut Transaction) -> Result<Vec<Sequence>> {
    transaction.look_up(include_str!("sequences.sql"), &[])
}

pub fn slots(transaction: &mut Transaction) -> Result<Vec<Slot>> {
    transaction.look_up(include_str!("slots.sql"), &[])
}

pub fn replicas(transaction: &mut Transaction) -> Result<Vec<Replica>> {
    transaction.look_up(include_str!("replicas.sql"), &[])
}
