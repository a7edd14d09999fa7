use super::shared::arguments::{Shape, optional};
use super::{Call, Effect, Tool};
use crate::analysis::diagnosis::{self, Finding};
use crate::catalog::health::{self, Overview};
use crate::catalog::relations::Relations;
use crate::catalog::{server, structure};
use crate::db::{Session, Transaction};
use crate::error::{Kind, Result};
use serde_json::{Map, Value, json};

const TOPICS: &[&str] = &["locks", "activity", "queries", "indexes", "vacuum", "sequences", "replication", "storage"];
const CHECKS: [Check; TOPICS.len()] = [locks, activity, queries, indexes, vacuum, sequences, replication, storage];

pub const TOOL: Tool = Tool {
    name: "pg_diagnose",
    description: "What is wrong now, worst first, each with evidence and a fix. It changes nothing. \
                  A topic goes deeper.",
    effect: Effect::Reads,
    arguments: &[optional("topic", Shape::Choice(TOPICS), "Default: all, briefly")],
    handler,
};

const BRIEF_FINDINGS: usize = 5;
const THOROUGH_FINDINGS: usize = 50;
const MAX_DETAILS: usize = 10;
const SEE_ALL: &str = "GRANT pg_read_all_stats to this role";

type Check = fn(&mut Checkup) -> Result<Vec<Finding>>;

struct Checkup<'a, 's> {
    transaction: &'a mut Transaction<'s>,
    overview: &'a Overview,
    version: u32,
    thorough: bool,
    /// What could not be looked at, and so must not pass for healthy.
    unseen: Vec<String>,
    /// IndexCatalog that are worth showing with the topic, though they are no faults.
    details: Map<String, Value>,
}

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let mut transaction = session.read()?;
    let overview = health::overview(&mut transaction)?;
    let version = transaction.facts().version;
    let wanted = call.arguments.text("topic");
    let most = if wanted.is_some() { THOROUGH_FINDINGS } else { BRIEF_FINDINGS };
    let (mut findings, mut not_checked, mut omitted, mut details) = (Vec::new(), Vec::new(), Map::new(), Map::new());
    for (topic, check) in TOPICS.iter().zip(CHECKS).filter(|(topic, _)| wanted.is_none_or(|wanted| wanted == **topic)) {
        let mut checkup = Checkup {
            transaction: &mut transaction,
            overview: &overview,
            version,
            thorough: wanted.is_some(),
            unseen: Vec::new(),
            details: Map::new(),
        };
        let mut found = match check(&mut checkup) {
            Ok(found) => found,
            // One topic that is closed to this role, or waits for a lock, must not hide the others.
            Err(error) if error.kind == Kind::Sql || error.sqlstate() == Some("55P03") => {
                checkup.transaction.start_over()?;
                checkup.unseen.push(error.message);
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        found.sort_by_key(|finding| (finding.severity, std::cmp::Reverse(finding.size)));
        if found.len() > most {
            omitted.insert((*topic).into(), found.split_off(most).len().into());
        }
        findings.extend(found.into_iter().map(|finding| (*topic, finding)));
        not_checked.extend(checkup.unseen.iter().map(|reason| format!("{topic}: {reason}")));
        details.extend(checkup.details.into_iter().filter(|_| wanted.is_some()));
    }
    findings.sort_by_key(|(_, finding)| finding.severity);

    let with_topic = |(topic, finding): &(&str, Finding)| {
        let mut finding = json!(finding);
        finding["topic"] = (*topic).into();
        finding
    };
    let mut result = Map::from_iter([("findings".to_owned(), findings.iter().map(with_topic).collect())]);
    if !not_checked.is_empty() {
        result.insert("not_checked".into(), not_checked.into());
    }
    if !omitted.is_empty() {
        result.insert("truncated".into(), true.into());
        result.insert("more_findings".into(), omitted.into());
        result.insert(
            "hint".into(),
            if wanted.is_some() { "These are the worst." } else { "Pass a topic for more of its findings." }.into(),
        );
    }
    result.extend(details);
    Ok(result.into())
}

impl Checkup<'_, '_> {
    fn show(&mut self, name: &str, items: impl IntoIterator<Item = Value>) {
        self.details.insert(name.into(), items.into_iter().take(MAX_DETAILS).collect());
    }

    fn unless(&mut self, is_seen: bool, reason: impl Into<String>) -> bool {
        self.unseen.extend((!is_seen).then(|| reason.into()));
        is_seen
    }

    fn needs_all_sessions(&mut self, what: &str) {
        self.unless(self.overview.sees_all_sessions, format!("this role cannot see {what}; {SEE_ALL}"));
    }
}

fn locks(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    let sessions = health::activity(checkup.transaction)?;
    let waiting = sessions.iter().filter(|session| session.waits_for.is_some()).count();
    checkup.unless(
        checkup.version >= 90600,
        format!("{waiting} session(s) wait for a lock; naming blockers needs PostgreSQL 9.6"),
    );
    if waiting > 0 {
        checkup.needs_all_sessions("other roles' states and queries");
    }
    Ok(diagnosis::locks::findings(&sessions))
}

fn activity(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    let sessions = health::activity(checkup.transaction)?;
    checkup.needs_all_sessions("other roles' transactions");
    let Overview { connections, connection_limit, .. } = checkup.overview;
    checkup.details.insert("connections".into(), json!({"used": connections, "limit": connection_limit}));
    checkup.show(
        "oldest_transactions",
        sessions.iter().filter(|session| !session.background).map(diagnosis::activity::summary),
    );
    Ok(diagnosis::activity::findings(&sessions, &health::prepared_transactions(checkup.transaction)?, checkup.overview))
}

fn queries(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    let Some(schema) = server::extension_schema(checkup.transaction, "pg_stat_statements")? else {
        checkup.unseen.push(
            "pg_stat_statements is not installed; add it to shared_preload_libraries, then CREATE EXTENSION".into(),
        );
        return Ok(Vec::new());
    };
    checkup.needs_all_sessions("other roles' statements");
    let statements = health::statements(checkup.transaction, &schema)?;
    checkup.show("top_by_total_time", statements.iter().map(|statement| json!(statement)));
    Ok(diagnosis::queries::findings(&statements))
}

fn indexes(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    let is_counted =
        checkup.unless(checkup.overview.tracks_counts, "track_counts is off, so unused indexes cannot be told");
    let facts = diagnosis::indexes::IndexCatalog {
        relations: &Relations::load(checkup.transaction)?,
        indexes: &structure::indexes(checkup.transaction, &[])?,
        foreign_keys: &structure::foreign_keys(checkup.transaction, None)?,
        counting_since: is_counted
            .then(|| checkup.overview.counting_since.as_deref().unwrap_or("its statistics began")),
    };
    Ok(diagnosis::indexes::findings(&facts, checkup.thorough))
}

fn vacuum(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    let is_standby = checkup.transaction.facts().standby;
    checkup.unless(!is_standby, "a standby keeps no counts of dead or changed rows; ask the primary");
    checkup.unless(checkup.overview.tracks_counts, "track_counts is off, so dead and changed rows are not counted");
    checkup.details.insert("autovacuum".into(), checkup.overview.autovacuum.into());
    Ok(diagnosis::tables::vacuum(
        &health::tables(checkup.transaction)?,
        &health::database_ages(checkup.transaction)?,
        checkup.overview,
    ))
}

fn sequences(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    if !checkup.unless(checkup.version >= 100000, "needs PostgreSQL 10") {
        return Ok(Vec::new());
    }
    let sequences = health::sequences(checkup.transaction)?;
    let hidden = sequences.iter().filter(|sequence| !sequence.readable).count();
    checkup.unless(hidden == 0, format!("this role cannot read {hidden} sequence(s); GRANT SELECT on them"));
    Ok(diagnosis::sequences::findings(&sequences))
}

fn replication(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    let (slots, replicas) = (health::slots(checkup.transaction)?, health::replicas(checkup.transaction)?);
    if replicas.iter().any(|replica| replica.state.is_none()) {
        checkup.needs_all_sessions("how far the replicas lag");
    }
    checkup.show("replicas", replicas.iter().map(|replica| json!(replica)));
    checkup.show("slots", slots.iter().map(|slot| json!(slot)));
    Ok(diagnosis::replication::findings(&slots, &replicas))
}

fn storage(checkup: &mut Checkup) -> Result<Vec<Finding>> {
    let tables = health::tables(checkup.transaction)?;
    let hidden = tables.iter().filter(|table| table.hides_widths).count();
    checkup.unless(hidden == 0, format!("this role cannot read {hidden} large table(s), so their bloat is unknown"));
    if checkup.thorough {
        let largest = health::largest_tables(checkup.transaction)?;
        checkup.show("largest_tables", largest);
        checkup.details.insert("database_bytes".into(), health::database_bytes(checkup.transaction)?.into());
    }
    Ok(diagnosis::tables::bloat(&tables))
}
