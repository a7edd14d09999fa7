//! Finds what a destructive statement would lose: the relations that go with its target, and their true row counts.

use super::oid_array;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::sql::names::text_array;
use serde::Deserialize;
use serde_json::Value;

/// Which kinds of dependent relation a command drops or empties along with its target.
pub struct Reach {
    pub children: bool,
    pub referring_tables: bool,
    pub views: bool,
}

#[derive(Deserialize)]
pub struct DoomedRelation {
    pub oid: u32,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedRelation {
    pub oid: u32,
    /// Qualified and quoted.
    pub name: String,
    pub temporary: bool,
    pub has_row_security: bool,
    /// Each one's name and oid.
    pub policies: Vec<(String, u32)>,
    pub columns: Vec<TypedColumn>,
}

#[derive(Deserialize)]
pub struct TypedColumn {
    pub number: i16,
    pub name: String,
    pub type_name: String,
    /// The oid and modifier of its type or, for a domain, of the type under it.
    pub base_type: (u32, i32),
}

#[derive(Clone, Deserialize)]
pub struct CountableTable {
    pub oid: u32,
    name: String,
    /// It is no materialized view.
    pub stores_rows: bool,
    pub readable: bool,
    #[serde(default)]
    pub row_security: bool,
    pub bytes: Option<u64>,
    pub estimated_rows: u64,
}

#[derive(Deserialize)]
pub struct SequenceState {
    #[serde(default)]
    pub oid: u32,
    #[serde(default)]
    pub name: String,
    pub last_value: i64,
    pub is_called: bool,
    pub increment: i64,
    pub start_value: i64,
}

/// A change that a foreign key passes on: the columns that are set, or None for a delete.
#[derive(Deserialize)]
pub struct Cascade {
    pub child: u32,
    pub child_changed: Option<Vec<i16>>,
    pub parent: u32,
    pub parent_changed: Option<Vec<i16>>,
    /// SQL for the child's own rows in a FROM clause. `root` is the child's topmost parent, or else the child itself.
    pub own_rows: String,
    pub root: u32,
    pub root_name: String,
    /// The parent's column, the schema of the equality operator, and the child's column.
    pub columns: Vec<[String; 3]>,
}

#[derive(Deserialize)]
struct Count {
    rows: u64,
}

/// The relation that the caller's SQL means by `name`.
pub fn named(transaction: &mut Transaction, name: String) -> Result<Option<NamedRelation>> {
    let mut batch = Batch::default();
    batch.look_up_about(vec![name], "relation", include_str!("named.sql"), &[]);
    Ok(transaction.send(batch)?.rows("relation")?.pop())
}

/// The relation that the caller's SQL means by `name`, then those within reach. Partitions are folded.
pub fn doomed(transaction: &mut Transaction, name: String, reach: &Reach) -> Result<Vec<DoomedRelation>> {
    let flags = [reach.children, reach.referring_tables, reach.views].map(|flag| if flag { "true" } else { "false" });
    let mut batch = Batch::default();
    batch.look_up_about(vec![name], "doomed", include_str!("doomed.sql"), &flags);
    transaction.send(batch)?.rows("doomed")
}

/// The change to the table `name` itself, then what follows from it in the tables that this role can count.
pub fn cascades(
    transaction: &mut Transaction,
    name: String,
    deletes: bool,
    assigned: &[String],
) -> Result<Vec<Cascade>> {
    let (mut batch, assigned) = (Batch::default(), text_array(assigned.iter().map(String::as_str)));
    batch.look_up_about(vec![name], "cascades", include_str!("cascades.sql"), &[&deletes.to_string(), &assigned]);
    transaction.send(batch)?.rows("cascades")
}

/// `kind` is as DROP has it, in lower case.
pub fn object_may_exist(transaction: &mut Transaction, kind: &str, name: &str) -> Result<bool> {
    let mut batch = Batch::default();
    batch.look_up(
        "found",
        &format!("SELECT FROM ({}) o WHERE object_exists", include_str!("object_exists.sql")),
        &[kind, name],
    );
    Ok(!transaction.send(batch)?.texts("found").is_empty())
}

/// Gives the size and row estimate of each of these relations that stores rows.
pub fn tables(transaction: &mut Transaction, oids: &[u32], with_sizes: bool) -> Result<Vec<CountableTable>> {
    let mut batch = Batch::default();
    batch.look_up("tables", include_str!("tables.sql"), &[&oid_array(oids), &with_sizes.to_string()]);
    transaction.send(batch)?.rows("tables")
}

/// The rows that this role sees in each table, counted no further than its limit.
pub fn count_up_to(transaction: &mut Transaction, tables: &[(&CountableTable, u64)]) -> Result<Vec<u64>> {
    let mut batch = Batch::default();
    for (table, limit) in tables {
        // A table's name must not be searched for `$1`, as a lookup's SQL is.
        batch.command(format!(
            "SELECT pg_catalog.row_to_json(r) AS count \
             FROM (SELECT pg_catalog.count(*) AS rows FROM (SELECT 1 FROM {} LIMIT {limit}) t) r",
            table.name
        ));
    }
    let counts: Vec<Count> = transaction.send(batch)?.rows("count")?;
    Ok(counts.iter().map(|count| count.rows).collect())
}

/// All of a table's rows, though policies hide some: a plan reports what its filter removed. None if the policies
/// spare the scan altogether. It changes planner settings, so run it tentatively.
pub fn count_despite_row_security(transaction: &mut Transaction, table: &CountableTable) -> Result<Option<u64>> {
    let mut batch = Batch::of("SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off");
    if transaction.facts().version >= 90600 {
        batch.command("SET LOCAL max_parallel_workers_per_gather = 0");
    }
    batch.command(format!("EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) SELECT 1 FROM {}", table.name));
    let answers: Answers = transaction.send(batch)?;
    Ok(answers.rows::<Value>("QUERY PLAN")?.first().and_then(|plan| rows_scanned(&plan[0]["Plan"])))
}

/// Reads the state of the sequence that the caller's SQL means by `name`.
pub fn sequence_state(transaction: &mut Transaction, name: &str) -> Result<Option<SequenceState>> {
    let Some(sequence) = named(transaction, name.to_owned())? else { return Ok(None) };
    let (name, oid) = (sequence.name, sequence.oid);
    let state: Option<SequenceState> = match transaction.facts().version {
        100000.. => transaction.look_up(
            &format!(
                "SELECT last_value, is_called, seqincrement AS increment, seqstart AS start_value \
                 FROM {name}, pg_sequence WHERE seqrelid = {oid}"
            ),
            &[],
        )?,
        _ => transaction.look_up(&format!("SELECT *, increment_by AS increment FROM {name}"), &[])?,
    }
    .pop();
    Ok(state.map(|state| SequenceState { oid, name, ..state }))
}

/// The sequence that a column owns, if it has one. `table` is qualified and quoted.
pub fn serial_sequence(transaction: &mut Transaction, table: &str, column: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct SerialSequence {
        name: Option<String>,
    }
    let sql = "SELECT pg_get_serial_sequence($1, $2) AS name";
    Ok(transaction.look_up_one::<SerialSequence>(sql, &[table, column])?.name)
}

fn rows_scanned(node: &Value) -> Option<u64> {
    if node["Node Type"] == "Seq Scan" && node["Actual Loops"] == 1 {
        return Some((node["Actual Rows"].as_f64()? + node["Rows Removed by Filter"].as_f64().unwrap_or(0.0)) as u64);
    }
    let mut total = None;
    for child in node["Plans"].as_array()? {
        // The other children are subqueries of a policy.
        if ["Outer", "Member", "Subquery"].iter().any(|input| child["Parent Relationship"] == *input) {
            total = Some(total.unwrap_or(0) + rows_scanned(child)?);
        }
    }
    total
}
