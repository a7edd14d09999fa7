//! What each topic reads, and what it must admit that it could not see.

use super::now;
use crate::analysis::diagnosis::indexes::{DAY_SECONDS, LEAST_STATISTICS_DAYS};
use crate::analysis::diagnosis::schema::IndexedTables;
use crate::analysis::diagnosis::{self, Finding};
use crate::catalog::health::{Fact, FactSource, Snapshot};
use crate::config::MaskPatterns;
use crate::db::ServerFacts;
use serde_json::{Map, Value, json};

const MAX_DETAILS: usize = 10;
/// Errors that say something about the server or the role: denied, locked, not loaded, not supported.
const EXPECTED_SQLSTATES: &[&str] = &["42501", "55P03", "55000", "0A000"];

pub struct Topic {
    pub name: &'static str,
    pub sources: &'static [FactSource],
    /// Read only when this topic is asked for.
    pub detail_sources: &'static [FactSource],
    /// The topics whose findings can be the cause of this one's.
    pub explained_by: &'static [&'static str],
    pub check: fn(&mut Checkup) -> Vec<Finding>,
}

const ACTIVITY_SOURCES: &[FactSource] = &[
    FactSource::Sessions,
    FactSource::Prepared,
    FactSource::Counters,
    FactSource::Clients,
    FactSource::ConnectionLimits,
];
const VACUUM_SOURCES: &[FactSource] = &[
    FactSource::Tables,
    FactSource::DatabaseAges,
    FactSource::Sessions,
    FactSource::Prepared,
    FactSource::Slots,
    FactSource::Replicas,
];

pub const TOPICS: &[Topic] = &[
    Topic { explained_by: &["activity", "replication"], ..topic("locks", &[FactSource::Sessions], locks) },
    Topic { explained_by: &["locks", "vacuum", "replication"], ..topic("activity", ACTIVITY_SOURCES, activity) },
    Topic { explained_by: &["vacuum"], ..topic("queries", &[FactSource::Statements], queries) },
    topic(
        "indexes",
        &[FactSource::Tables, FactSource::Indexes, FactSource::Keys, FactSource::Counters, FactSource::Replicas],
        indexes,
    ),
    Topic { explained_by: &["locks"], ..topic("vacuum", VACUUM_SOURCES, vacuum) },
    topic("sequences", &[FactSource::Sequences], sequences),
    topic(
        "replication",
        &[FactSource::Slots, FactSource::Replicas, FactSource::Sessions, FactSource::Wal],
        replication,
    ),
    Topic {
        detail_sources: &[FactSource::LargestTables, FactSource::DatabaseSize],
        explained_by: &["vacuum"],
        ..topic("storage", &[FactSource::Tables, FactSource::IndexSizes], storage)
    },
    topic("security", &[FactSource::Exposures], security),
    topic("partitions", &[FactSource::Partitions], partitions),
    topic("settings", &[FactSource::Settings], settings),
    Topic { explained_by: &["locks", "vacuum", "replication"], ..topic(now::NAME, &[], now::check) },
];

pub struct Checkup<'a> {
    pub snapshot: &'a Snapshot,
    pub server: &'a ServerFacts,
    masks: &'a MaskPatterns,
    pub thorough: bool,
    /// What could not be looked at, and so must not pass for healthy.
    pub unseen: Vec<String>,
    /// Facts that are worth showing with the topic, though they are no faults.
    pub details: Map<String, Value>,
}

const fn topic(name: &'static str, sources: &'static [FactSource], check: fn(&mut Checkup) -> Vec<Finding>) -> Topic {
    Topic { name, sources, detail_sources: &[], explained_by: &[], check }
}

impl<'a> Checkup<'a> {
    pub fn new(snapshot: &'a Snapshot, server: &'a ServerFacts, masks: &'a MaskPatterns, thorough: bool) -> Self {
        Self { snapshot, server, masks, thorough, unseen: Vec::new(), details: Map::new() }
    }

    /// The fact's rows. If it could not be read there are none, and the reason is noted.
    pub fn read<T>(&mut self, fact: &'a Fact<T>) -> &'a [T] {
        let error = match fact {
            Ok(rows) => return rows,
            Err(error) => error,
        };
        let is_expected = error.sqlstate().is_some_and(|code| EXPECTED_SQLSTATES.contains(&code));
        self.unseen.push(format!("{}{}", if is_expected { "" } else { "our query failed: " }, error.message));
        &[]
    }

    pub fn show(&mut self, name: &str, items: impl IntoIterator<Item = Value>) {
        self.details.insert(name.into(), items.into_iter().take(MAX_DETAILS).collect());
    }

    /// Notes the reason unless the condition holds, and returns the condition.
    pub fn require(&mut self, condition: bool, reason: impl Into<String>) -> bool {
        if !condition {
            self.unseen.push(reason.into());
        }
        condition
    }

    pub fn require_all_sessions(&mut self, what: &str) {
        let reason = format!("this role cannot see {what}; GRANT pg_read_all_stats to this role");
        self.require(self.snapshot.overview.sees_all_sessions, reason);
    }
}

fn locks(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    checkup.require(snapshot.overview.sees_locks, "this role may not read pg_locks");
    let sessions = checkup.read(&snapshot.sessions);
    let waiting = sessions.iter().filter(|session| session.waits_for.is_some()).count();
    checkup.require(
        checkup.server.version >= 90600,
        format!("{waiting} session(s) wait for a lock; naming blockers needs PostgreSQL 9.6"),
    );
    if waiting > 0 {
        checkup.require_all_sessions("other roles' states and queries");
    }
    diagnosis::locks::findings(sessions)
}

fn activity(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    let sessions = checkup.read(&snapshot.sessions);
    checkup.require_all_sessions("other roles' transactions");
    let mut findings = diagnosis::activity::findings(sessions, checkup.read(&snapshot.prepared));
    let clients = checkup.read(&snapshot.clients);
    for limit in checkup.read(&snapshot.connection_limits) {
        findings.extend(diagnosis::connections::of_role_or_database(limit, clients, sessions));
    }
    if let Some(counters) = checkup.read(&snapshot.counters).first() {
        let connections = json!({"used": counters.connections, "limit": snapshot.overview.connection_limit});
        checkup.details.insert("connections".into(), connections);
        findings.extend(diagnosis::connections::of_server(counters.connections, &snapshot.overview, clients, sessions));
    }
    let open = sessions.iter().filter(|session| !session.background && session.transaction_seconds.is_some());
    checkup.show("oldest_transactions", open.map(diagnosis::activity::summary));
    findings
}

fn queries(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    let advice = "pg_stat_statements is not installed; add it to shared_preload_libraries, then CREATE EXTENSION";
    if !checkup.require(snapshot.overview.statements_schema.is_some(), advice) {
        return Vec::new();
    }
    checkup.require_all_sessions("other roles' statements");
    let statements = checkup.read(&snapshot.statements);
    checkup.show("top_by_total_time", statements.iter().map(|statement| json!(statement)));
    diagnosis::queries::findings(statements)
}

fn indexes(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    let (tables, indexes) = (checkup.read(&snapshot.tables), checkup.read(&snapshot.indexes));
    let keys = checkup.read(&snapshot.keys);
    // Advice would be wrong if it came from only some of these facts.
    if !checkup.unseen.is_empty() {
        return Vec::new();
    }
    let schema = IndexedTables::new(tables, indexes);
    let mut review = diagnosis::indexes::review(&schema, tables, keys);
    let mut findings = diagnosis::foreign_keys::findings(&schema, keys);
    findings.append(&mut review.redundant);
    let can_tell_invalid = review.invalid.is_empty() || (snapshot.overview.sees_locks && !checkup.server.standby);
    if checkup.require(can_tell_invalid, "some indexes are invalid or still being built; the primary's pg_locks tells")
    {
        findings.append(&mut review.invalid);
    }
    review.unscanned.retain(|index| checkup.thorough || diagnosis::indexes::is_notable(index));
    if !review.unscanned.is_empty()
        && let Some(days) = days_of_scan_counts(checkup)
    {
        let has_replicas = !snapshot.replicas.as_ref().is_ok_and(Vec::is_empty);
        for index in review.unscanned {
            findings.push(diagnosis::indexes::unused(&schema, index, days, has_replicas));
        }
    }
    findings
}

/// None, with the reason noted, if the counts cannot show that an index is unused.
fn days_of_scan_counts(checkup: &mut Checkup) -> Option<i64> {
    let snapshot = checkup.snapshot;
    let Some(seconds) = checkup.read(&snapshot.counters).first()?.age_seconds else {
        checkup.unseen.push("the age of the statistics is unknown, so unused indexes cannot be told".into());
        return None;
    };
    let obstacle = if !snapshot.overview.tracks_counts {
        "track_counts is off".to_owned()
    } else if checkup.server.standby {
        "a standby counts only its own scans".to_owned()
    } else if seconds < LEAST_STATISTICS_DAYS * DAY_SECONDS {
        format!("the statistics are {} hour(s) old, less than a week", seconds / 3600)
    } else {
        return Some(seconds / DAY_SECONDS);
    };
    checkup.unseen.push(format!("{obstacle}, so unused indexes cannot be told"));
    None
}

fn vacuum(checkup: &mut Checkup) -> Vec<Finding> {
    let Snapshot { overview, tables, database_ages, sessions, prepared, slots, replicas, .. } = checkup.snapshot;
    checkup.require(!checkup.server.standby, "a standby keeps no counts of dead or changed rows; ask the primary");
    checkup.require(overview.tracks_counts, "track_counts is off, so dead and changed rows are not counted");
    checkup.details.insert("autovacuum".into(), overview.autovacuum.into());
    let tables = checkup.read(tables);
    let (sessions, prepared) = (checkup.read(sessions), checkup.read(prepared));
    let holders = diagnosis::horizon::holders(sessions, prepared, checkup.read(slots), checkup.read(replicas));
    let mut findings = diagnosis::horizon::findings(holders, tables, overview.freeze_max_age);
    findings.extend(diagnosis::tables::vacuum(tables, checkup.read(database_ages), overview));
    findings
}

fn sequences(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    checkup.require(checkup.server.version >= 100000, "needs PostgreSQL 10");
    let sequences = checkup.read(&snapshot.sequences);
    let hidden = sequences.iter().filter(|sequence| !sequence.readable).count();
    checkup.require(hidden == 0, format!("this role cannot read {hidden} sequence(s); GRANT SELECT on them"));
    let unread = sequences.iter().flat_map(|sequence| &sequence.keys).filter(|key| key.end.is_none()).count();
    let reason = format!("{unread} key(s) are locked or hidden from this role, so their sequences may be behind");
    checkup.require(unread == 0 || !checkup.thorough, reason);
    diagnosis::sequences::findings(sequences)
}

fn replication(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    let (slots, replicas) = (checkup.read(&snapshot.slots), checkup.read(&snapshot.replicas));
    if replicas.iter().any(|replica| replica.state.is_none()) {
        checkup.require_all_sessions("how far the replicas lag");
    }
    checkup.show("replicas", replicas.iter().map(|replica| json!(replica)));
    checkup.show("slots", slots.iter().map(|slot| json!(slot)));
    let sessions = checkup.read(&snapshot.sessions);
    let mut findings = diagnosis::replication::findings(slots, replicas, sessions);
    if let (Some(names), Ok(replicas)) = (&snapshot.overview.synchronous_standbys, &snapshot.replicas) {
        findings.extend(diagnosis::replication::hanging_commits(names, replicas, sessions));
    }
    for wal in checkup.read(&snapshot.wal) {
        let reason = "the WAL that waits for the archiver is unknown; that needs pg_monitor and PostgreSQL 12";
        checkup.require(snapshot.overview.sees_wal || !wal.archives, reason);
        findings.extend(diagnosis::wal::findings(wal));
    }
    findings
}

fn partitions(checkup: &mut Checkup) -> Vec<Finding> {
    diagnosis::partitions::findings(checkup.read(&checkup.snapshot.partitions))
}

fn settings(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    let settings = checkup.read(&snapshot.settings);
    for hidden in settings.iter().filter(|setting| checkup.thorough && setting.is_ours).collect::<Vec<_>>() {
        checkup.unseen.push(format!("this session's own {} hides the server's", hidden.name));
    }
    diagnosis::settings::findings(settings, snapshot.overview.max_connections)
}

fn security(checkup: &mut Checkup) -> Vec<Finding> {
    let exposures = checkup.read(&checkup.snapshot.exposures);
    diagnosis::security::findings(exposures, checkup.masks, checkup.server.version.into())
}

fn storage(checkup: &mut Checkup) -> Vec<Finding> {
    let snapshot = checkup.snapshot;
    let tables = checkup.read(&snapshot.tables);
    let hidden = tables.iter().filter(|table| table.hides_widths).count();
    checkup.require(hidden == 0, format!("this role cannot read {hidden} large table(s), so their bloat is unknown"));
    let largest = checkup.read(&snapshot.largest_tables);
    checkup.show("largest_tables", largest.iter().cloned());
    if let Some(size) = checkup.read(&snapshot.database_size).first() {
        checkup.details.insert("database_bytes".into(), size["bytes"].clone());
    }
    let mut findings = diagnosis::tables::bloat(tables);
    for index in checkup.read(&snapshot.index_sizes) {
        findings.extend(diagnosis::tables::bloated_index(index, checkup.server.version));
    }
    findings
}
