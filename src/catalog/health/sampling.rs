//! What the server did during a few seconds. Each sample is a transaction of its own, since `pg_stat_activity` stands
//! still within one, and so that no snapshot, lock or pooled backend is held in between.

use super::snapshot::concerns_one_query;
use super::{Fact, Overview};
use crate::db::Session;
use crate::error::Result;
use crate::sql::names::text_array;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const SPAN: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(150);
const MOST_STATEMENTS: usize = 100;

pub struct Sampling {
    pub seconds: f64,
    /// The sessions that were running at each moment.
    pub samples: Fact<Vec<Running>>,
    /// The statements that finished meanwhile, the dearest first. Empty without pg_stat_statements.
    pub statements: Fact<RecentStatement>,
}

#[derive(Deserialize)]
pub struct Running {
    pub pid: i32,
    pub user: Option<String>,
    pub database: Option<String>,
    pub application: Option<String>,
    pub address: Option<String>,
    /// With the pid, this tells one run of a statement from the next.
    pub started: String,
    pub seconds: i64,
    pub query: String,
    pub query_chars: usize,
    pub is_cut_by_server: bool,
    /// It is a superuser's, and this role is none.
    pub needs_superuser: bool,
    /// The same for statements of one database that differ only in their values.
    pub shape: String,
    /// As in `Lock:tuple`.
    pub wait: Option<String>,
    pub is_client: Option<bool>,
}

pub struct RecentStatement {
    pub text: StatementText,
    /// All its runs before the first sample.
    pub past: StatementTotals,
    pub recent: StatementTotals,
}

#[derive(Deserialize)]
pub struct StatementText {
    key: String,
    pub database: Option<String>,
    pub query: String,
    pub query_chars: usize,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct StatementTotals {
    pub calls: i64,
    pub ms: f64,
    pub blocks: i64,
}

#[derive(Deserialize)]
struct TotalsRow {
    key: String,
    calls: i64,
    ms: f64,
    blocks: i64,
}

impl Sampling {
    pub fn take(session: &mut Session) -> Result<Self> {
        let overview = look::<Overview>(session, include_str!("overview.sql"), &[])??.pop();
        let schema = overview.and_then(|overview| overview.statements_schema);
        let before = schema.as_deref().map(|schema| totals(session, schema)).transpose()?;
        let started = Instant::now();
        let samples = sample(session)?;
        let seconds = started.elapsed().as_secs_f64();
        let statements = match schema.zip(before) {
            Some((schema, Ok(before))) => statements_since(session, &schema, &before)?,
            Some((_, Err(error))) => Err(error),
            None => Ok(Vec::new()),
        };
        Ok(Self { seconds, samples, statements })
    }
}

fn sample(session: &mut Session) -> Result<Fact<Vec<Running>>> {
    let mut samples = Vec::new();
    let mut first_taken = None;
    loop {
        let is_last = first_taken.is_some_and(|first: Instant| first.elapsed() >= SPAN);
        match look(session, include_str!("running.sql"), &[])? {
            Ok(running) => samples.push(running),
            Err(error) => return Ok(Err(error)),
        }
        if is_last {
            return Ok(Ok(samples));
        }
        first_taken.get_or_insert_with(Instant::now);
        std::thread::sleep(PAUSE);
    }
}

fn totals(session: &mut Session, schema: &str) -> Result<Result<HashMap<String, StatementTotals>>> {
    let rows = look(session, &include_str!("statement_totals.sql").replace("{schema}", schema), &[])?;
    let entry = |TotalsRow { key, calls, ms, blocks }| (key, StatementTotals { calls, ms, blocks });
    Ok(rows.map(|rows| rows.into_iter().map(entry).collect()))
}

fn statements_since(
    session: &mut Session,
    schema: &str,
    before: &HashMap<String, StatementTotals>,
) -> Result<Fact<RecentStatement>> {
    let after = match totals(session, schema)? {
        Ok(after) => after,
        Err(error) => return Ok(Err(error)),
    };
    let mut changes = Vec::new();
    for (key, all) in &after {
        // Totals that fell were reset or evicted meanwhile.
        let past = before.get(key).copied().filter(|past| past.calls <= all.calls).unwrap_or_default();
        let recent =
            StatementTotals { calls: all.calls - past.calls, ms: all.ms - past.ms, blocks: all.blocks - past.blocks };
        if recent.calls > 0 {
            changes.push((key.as_str(), past, recent));
        }
    }
    changes.sort_by(|(.., one), (.., other)| other.ms.total_cmp(&one.ms));
    changes.truncate(MOST_STATEMENTS);
    let keys = text_array(changes.iter().map(|(key, ..)| *key));
    let sql = include_str!("statement_texts.sql").replace("{schema}", schema);
    Ok(look::<StatementText>(session, &sql, &[&keys])?.map(|mut texts| {
        let with_text = |(key, past, recent)| {
            let text = texts.swap_remove(texts.iter().position(|text| text.key == key)?);
            Some(RecentStatement { text, past, recent })
        };
        changes.into_iter().filter_map(with_text).collect()
    }))
}

/// Runs one query, and gives the connection back. The inner error concerns only this query.
fn look<T: DeserializeOwned>(session: &mut Session, sql: &str, params: &[&str]) -> Result<Fact<T>> {
    let rows = session.read_catalog(&|batch| batch.look_up("sampled", sql, params)).map(|(_, answers)| answers);
    session.release();
    match rows {
        Err(error) if !concerns_one_query(&error) => Err(error),
        answers => Ok(answers.and_then(|answers| answers.rows("sampled"))),
    }
}
