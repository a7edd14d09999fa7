//! What the server's statistics say right now.

mod partitions;
mod sampling;
mod sequences;
mod settings;
mod snapshot;
mod workload;

pub use partitions::{NextBound, PartitionedTable};
pub use sampling::{RecentStatement, Running, Sampling, StatementTotals};
pub use sequences::{KeyEnd, Sequence, SequenceColumn, SequenceKey};
pub use settings::{RiskySetting, SettingScope};
pub use snapshot::{Fact, FactSource, Snapshot};
pub use workload::dearest_statements;

use crate::rows::Cell;
use serde::{Deserialize, Deserializer, Serialize};

/// `schema` is that of pg_stat_statements, quoted. Each statement is cut to `chars`.
fn statements_sql(schema: &str, chars: usize) -> String {
    include_str!("statements.sql").replace("{chars}", &chars.to_string()).replace("{schema}.", &format!("{schema}."))
}

/// The start of a text, with the usual marker if there is more.
pub fn marked(start: &str, full_chars: usize) -> String {
    if start.chars().count() >= full_chars {
        return start.to_owned();
    }
    Cell::Prefix(start.into(), full_chars).to_json().as_str().unwrap_or(start).to_owned()
}

/// Reads a text that was sent as its start and its full length.
fn cut_text<'de, D: Deserializer<'de>, T: From<String> + Default>(from: D) -> Result<T, D::Error> {
    let parts = Option::<(Option<String>, Option<String>)>::deserialize(from)?;
    let Some((Some(start), Some(chars))) = parts else { return Ok(T::default()) };
    Ok(marked(&start, chars.parse().unwrap_or(0)).into())
}

#[derive(Deserialize)]
pub struct Overview {
    pub sees_all_sessions: bool,
    pub sees_locks: bool,
    /// It may list the WAL files.
    #[serde(default)]
    pub sees_wal: bool,
    /// `synchronous_standby_names`, on a primary that has any.
    pub synchronous_standbys: Option<String>,
    pub tracks_counts: bool,
    pub autovacuum: bool,
    pub max_connections: i64,
    /// The connections that are left for ordinary roles, without the reserved ones.
    pub connection_limit: i64,
    pub freeze_max_age: i64,
    pub locks_per_transaction: usize,
    /// Where pg_stat_statements is installed, quoted.
    pub statements_schema: Option<String>,
}

#[derive(Deserialize)]
pub struct Counters {
    pub connections: i64,
    /// For how long this database's statistics have been gathered.
    pub age_seconds: Option<i64>,
}

#[derive(Deserialize)]
pub struct ReferringKey {
    pub name: String,
    pub table: u32,
    pub columns: Vec<String>,
}

/// One session of the server. A field is None if it is hidden from this role, or does not apply.
#[derive(Default, Deserialize)]
pub struct Activity {
    pub pid: i32,
    pub user: Option<String>,
    pub database: Option<String>,
    pub application: Option<String>,
    pub address: Option<String>,
    /// As `type:event`.
    pub wait_event: Option<String>,
    /// For how many transactions its snapshot, or its own transaction, has held VACUUM back.
    pub xmin_age: Option<i64>,
    pub in_this_database: bool,
    pub state: Option<String>,
    #[serde(default, deserialize_with = "cut_text")]
    pub query: Option<String>,
    /// It is a superuser's, and this role is none.
    #[serde(default)]
    pub needs_superuser: bool,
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
    pub xmin_age: i64,
    #[serde(skip_serializing)]
    pub in_this_database: bool,
}

/// The connections that one application has to one database, as one role.
#[derive(Deserialize, Serialize)]
pub struct ClientGroup {
    pub application: Option<String>,
    pub user: String,
    pub database: String,
    pub connections: i64,
    /// None if their states are hidden.
    pub idle: Option<i64>,
    /// Those that have been idle for a minute, the longest first. A superuser's are listed only to a superuser.
    #[serde(skip_serializing)]
    pub long_idle_pids: Vec<i32>,
}

#[derive(Deserialize)]
pub struct ConnectionLimit {
    /// Of a role, or else of a database.
    pub of_role: bool,
    pub name: String,
    pub most: i64,
}

#[derive(Deserialize)]
pub struct Wal {
    /// The size of all its files, and the most that the settings account for.
    pub bytes: Option<i64>,
    pub expected_bytes: Option<i64>,
    pub archives: bool,
    /// The file that the archiver's last attempt failed on.
    pub failing_file: Option<String>,
    pub last_archived: Option<String>,
    pub unarchived_files: Option<i64>,
    pub unarchived_seconds: Option<i64>,
}

/// A large B-tree.
#[derive(Deserialize)]
pub struct IndexSize {
    pub name: String,
    pub table: u32,
    pub bytes: i64,
    pub entries: i64,
    /// The average width of an entry's data.
    pub entry_bytes: Option<f64>,
    pub fillfactor: Option<f64>,
}

#[derive(Deserialize, Serialize)]
pub struct StatementStatistics {
    #[serde(deserialize_with = "cut_text")]
    pub query: String,
    pub calls: i64,
    pub total_ms: i64,
    pub mean_ms: f64,
    pub rows: i64,
    pub percent_of_time: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TableStatistics {
    pub oid: u32,
    pub partitioned: bool,
    /// Set for a partition.
    pub parent: Option<u32>,
    /// It is locked as CREATE INDEX CONCURRENTLY and VACUUM lock it.
    pub in_maintenance: bool,
    pub fillfactor: Option<f64>,
    /// Qualified and quoted.
    pub name: String,
    pub bare_name: String,
    pub live_rows: i64,
    pub dead_rows: i64,
    pub analysed_rows: i64,
    pub changed_rows: i64,
    /// The last ANALYZE saw the table as it is now, whatever `changed_rows` says.
    pub unchanged_since_analysis: bool,
    pub last_vacuum: Option<String>,
    pub last_analyze: Option<String>,
    pub bytes: i64,
    /// The average width of a row's data, for tables big enough to matter.
    pub row_bytes: Option<f64>,
    pub hides_widths: bool,
    pub seconds_since_vacuum: Option<i64>,
    /// Its own option turns autovacuum off.
    pub skips_autovacuum: bool,
    pub toast: Option<Toast>,
}

/// Where a table keeps its long values, in chunks.
#[derive(Deserialize, Serialize)]
pub struct Toast {
    pub live_chunks: i64,
    pub dead_chunks: i64,
    /// These two are as the last VACUUM saw them.
    pub bytes: i64,
    pub vacuumed_chunks: i64,
}

#[derive(Deserialize, Serialize)]
pub struct DatabaseAge {
    pub name: String,
    pub age: i64,
}

#[derive(Deserialize, Serialize)]
pub struct Slot {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub active: bool,
    /// A standby's copy of a failover slot, which is never active there.
    #[serde(default, skip_serializing)]
    pub synced: bool,
    pub retained_bytes: Option<i64>,
    /// The WAL that its consumer needs has been removed.
    #[serde(default)]
    pub lost: bool,
    pub xmin_age: Option<i64>,
    pub catalog_xmin_age: Option<i64>,
}

#[derive(Deserialize, Serialize)]
pub struct Replica {
    pub name: String,
    pub state: Option<String>,
    pub behind_bytes: Option<i64>,
    pub behind_seconds: Option<i64>,
    pub sync_state: Option<String>,
    /// Of the oldest snapshot that its feedback reports.
    pub xmin_age: Option<i64>,
    /// It is the server that was asked.
    #[serde(default, skip_serializing)]
    pub is_this_server: bool,
    /// Whether its replay waits for a query. Known only of this server, from version 13.
    #[serde(skip_serializing)]
    pub in_conflict: Option<bool>,
}
