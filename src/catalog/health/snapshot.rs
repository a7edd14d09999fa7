//! Reads all that a diagnosis needs in one round trip. If that fails, it asks for each part alone, so that one which
//! is denied or locked does not hide the others.

use super::sequences::{self, Sequence};
use super::{
    Activity, Counters, DatabaseAge, Overview, PreparedTransaction, ReferringKey, Replica, Slot, StatementStatistics,
    TableStatistics,
};
use super::{ClientGroup, ConnectionLimit, IndexSize, Wal};
use super::{PartitionedTable, RiskySetting, Sampling};
use crate::catalog::security::{EXPOSURES_SQL, Exposure};
use crate::catalog::structure::Index;
use crate::db::{Answers, Transaction};
use crate::error::{Error, Kind, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Stands in for `pg_locks` where that is denied.
const NO_LOCKS: &str = "(SELECT 0 AS pid, ''::text AS mode, ''::text AS locktype, 0::oid AS database, \
                        0::oid AS relation, true AS granted WHERE false)";
/// Stands in for a listing of the WAL's files where that is denied.
const NO_FILES: &str = "(SELECT ''::text AS name, 0::int8 AS size, now() AS modification WHERE false)";

const SHOWN_STATEMENT_CHARS: usize = 500;

/// The rows of one source, or the reason why they could not be read. A source that was not asked for has no rows.
pub type Fact<T> = Result<Vec<T>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FactSource {
    Sessions,
    Counters,
    Clients,
    ConnectionLimits,
    Wal,
    IndexSizes,
    Prepared,
    Statements,
    Tables,
    Indexes,
    Keys,
    DatabaseAges,
    Slots,
    Replicas,
    LargestTables,
    DatabaseSize,
    Exposures,
    Settings,
    Partitions,
    /// This must come last, since reading the sequences ends the transaction.
    Sequences,
}

pub struct Snapshot {
    pub overview: Overview,
    pub sessions: Fact<Activity>,
    pub counters: Fact<Counters>,
    pub clients: Fact<ClientGroup>,
    pub connection_limits: Fact<ConnectionLimit>,
    pub wal: Fact<Wal>,
    pub index_sizes: Fact<IndexSize>,
    pub prepared: Fact<PreparedTransaction>,
    /// The dearest first.
    pub statements: Fact<StatementStatistics>,
    pub tables: Fact<TableStatistics>,
    pub indexes: Fact<Index>,
    /// The widest first.
    pub keys: Fact<ReferringKey>,
    pub database_ages: Fact<DatabaseAge>,
    pub slots: Fact<Slot>,
    pub replicas: Fact<Replica>,
    pub largest_tables: Fact<Value>,
    pub database_size: Fact<Value>,
    pub exposures: Fact<Exposure>,
    pub settings: Fact<RiskySetting>,
    pub partitions: Fact<PartitionedTable>,
    pub sequences: Fact<Sequence>,
    /// Taken apart from the rest, and only on request.
    pub sampling: Option<Sampling>,
}

/// Each round trip, with the sources that it asked for.
struct Replies(Vec<(Vec<FactSource>, Result<Answers>)>);

impl Snapshot {
    pub fn take(transaction: &mut Transaction, mut sources: Vec<FactSource>) -> Result<Self> {
        sources.sort();
        sources.dedup();
        let (overview, mut sequences) = first_look(transaction, &sources)?;
        let listed = sequences.as_deref().unwrap_or_default();
        let together = ask(transaction, &sources, &overview, listed)?;
        let mut replies = Replies(Vec::new());
        if together.is_ok() || sources.len() == 1 {
            replies.0.push((sources, together));
        } else {
            for source in sources {
                replies.0.push((vec![source], ask(transaction, &[source], &overview, listed)?));
            }
        }
        if let (Ok(listed), Some(reply)) = (&mut sequences, replies.to(FactSource::Sequences)) {
            let outcome = match reply {
                Ok(answers) => sequences::complete(transaction, listed, answers, &overview),
                Err(error) => Err(error.clone()),
            };
            if let Err(error) = recover(transaction, outcome)? {
                sequences = Err(error);
            }
        }
        Ok(Self {
            overview,
            sessions: replies.rows(FactSource::Sessions),
            counters: replies.rows(FactSource::Counters),
            clients: replies.rows(FactSource::Clients),
            connection_limits: replies.rows(FactSource::ConnectionLimits),
            wal: replies.rows(FactSource::Wal),
            index_sizes: replies.rows(FactSource::IndexSizes),
            prepared: replies.rows(FactSource::Prepared),
            statements: replies.rows(FactSource::Statements),
            tables: replies.rows(FactSource::Tables),
            indexes: replies.rows(FactSource::Indexes),
            keys: replies.rows(FactSource::Keys),
            database_ages: replies.rows(FactSource::DatabaseAges),
            slots: replies.rows(FactSource::Slots),
            replicas: replies.rows(FactSource::Replicas),
            largest_tables: replies.rows(FactSource::LargestTables),
            database_size: replies.rows(FactSource::DatabaseSize),
            exposures: replies.rows(FactSource::Exposures),
            settings: replies.rows(FactSource::Settings),
            partitions: replies.rows(FactSource::Partitions),
            sequences,
            sampling: None,
        })
    }
}

impl Overview {
    /// What a query's `{locks}` stands for.
    pub(super) fn locks(&self) -> &'static str {
        if self.sees_locks { "pg_locks" } else { NO_LOCKS }
    }
}

impl FactSource {
    fn label_and_sql(self) -> (&'static str, &'static str) {
        match self {
            Self::Sessions => ("sessions", include_str!("sessions.sql")),
            Self::Counters => ("counters", include_str!("counters.sql")),
            Self::Clients => ("clients", include_str!("clients.sql")),
            Self::ConnectionLimits => ("connection_limits", include_str!("connection_limits.sql")),
            Self::Wal => ("wal", include_str!("wal.sql")),
            Self::IndexSizes => ("index_sizes", include_str!("index_sizes.sql")),
            Self::Prepared => ("prepared", include_str!("prepared_transactions.sql")),
            Self::Statements => ("statements", include_str!("statements.sql")),
            Self::Tables => ("tables", include_str!("tables.sql")),
            Self::Indexes => ("indexes", include_str!("../structure/indexes.sql")),
            Self::Keys => ("keys", include_str!("keys.sql")),
            Self::DatabaseAges => ("database_ages", include_str!("database_ages.sql")),
            Self::Slots => ("slots", include_str!("slots.sql")),
            Self::Replicas => ("replicas", include_str!("replicas.sql")),
            Self::LargestTables => ("largest_tables", include_str!("largest_tables.sql")),
            Self::DatabaseSize => ("database_size", "SELECT pg_database_size(current_database()) AS bytes"),
            Self::Exposures => ("exposures", &EXPOSURES_SQL),
            Self::Settings => ("settings", include_str!("settings.sql")),
            Self::Partitions => ("partitions", include_str!("partitions.sql")),
            Self::Sequences => ("sequences", include_str!("sequences.sql")),
        }
    }
}

impl Replies {
    fn to(&self, source: FactSource) -> Option<&Result<Answers>> {
        self.0.iter().find(|(sources, _)| sources.contains(&source)).map(|(_, reply)| reply)
    }

    fn rows<T: DeserializeOwned>(&self, source: FactSource) -> Fact<T> {
        match self.to(source) {
            Some(Ok(answers)) => answers.rows(source.label_and_sql().0),
            Some(Err(error)) => Err(error.clone()),
            None => Ok(Vec::new()),
        }
    }
}

/// What the other queries are built from: the settings, and the list of sequences.
fn first_look(transaction: &mut Transaction, sources: &[FactSource]) -> Result<(Overview, Fact<Sequence>)> {
    let (label, sql) = FactSource::Sequences.label_and_sql();
    let mut batch = transaction.catalog_limits();
    batch.look_up("overview", include_str!("overview.sql"), &[]);
    let wants_sequences = sources.contains(&FactSource::Sequences) && transaction.facts().version >= 100000;
    if wants_sequences {
        batch.look_up(label, sql, &[]);
    }
    let outcome = transaction.send(batch);
    match recover(transaction, outcome)? {
        Ok(answers) => {
            let overview = answers.rows("overview")?.pop().expect("a query without FROM has one row");
            Ok((overview, answers.rows(label)))
        }
        Err(error) if wants_sequences => Ok((first_look(transaction, &[])?.0, Err(error))),
        Err(error) => Err(error),
    }
}

fn ask(
    transaction: &mut Transaction,
    sources: &[FactSource],
    overview: &Overview,
    sequences: &[Sequence],
) -> Result<Result<Answers>> {
    let mut batch = transaction.catalog_limits();
    for source in sources {
        let (label, sql) = source.label_and_sql();
        match (source, &overview.statements_schema) {
            (FactSource::Sequences, _) => {
                batch.append(sequences::values_batch(transaction, sequences, overview));
            }
            (FactSource::Statements, None) => {}
            (FactSource::Statements, Some(schema)) => {
                batch.look_up(label, &super::statements_sql(schema, SHOWN_STATEMENT_CHARS), &[]);
            }
            (FactSource::Partitions, _) => batch.look_up_since(100000, label, sql, &[]),
            (FactSource::Wal, _) => {
                let [files, marks] =
                    if overview.sees_wal { ["pg_ls_waldir()", "pg_ls_archive_statusdir()"] } else { [NO_FILES; 2] };
                batch.look_up(label, &sql.replace("{wal_files}", files).replace("{archive_marks}", marks), &[]);
            }
            (FactSource::Exposures, _) => {
                // The planner cannot estimate privilege tests, and would loop over thousands of rows for each of them.
                batch.command("SET LOCAL enable_nestloop = off");
                batch.look_up(label, sql, &[]);
                batch.command("SET LOCAL enable_nestloop TO DEFAULT");
            }
            _ => {
                batch.look_up(label, &sql.replace("{locks}", overview.locks()), &[]);
            }
        }
    }
    let outcome = transaction.send(batch);
    recover(transaction, outcome)
}

/// Begins the transaction again after an error that concerns only one query, and gives that as the inner error. Any
/// other error is the outer one, and ends the call.
fn recover<T>(transaction: &mut Transaction, outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if !concerns_one_query(&error) => Err(error),
        Err(error) => transaction.start_over().map(|()| Err(error)),
        answered => Ok(answered),
    }
}

pub(super) fn concerns_one_query(error: &Error) -> bool {
    error.kind == Kind::Sql || error.is_lock_timeout()
}
