//! Runs the scans within the time limit. Small ones share a round trip, and each gives up its locks before the next.

use super::needle::Needle;
use super::report::{Obstacle, Report};
use super::scope::Scan;
use super::table::{CandidateRow, Hits, SearchedTable};
use crate::db::{Batch, Transaction, at_most};
use crate::error::{Error, Kind, Result};
use crate::secrets::{self, Mask, Sensitivity};
use crate::sql::guard::{self, Access};
use crate::sql::names::quote_list;
use crate::tools::Call;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

const SCANS_AT_ONCE: usize = 50;
const PAGES_AT_ONCE: u64 = 2000;
/// For all the scans of one round trip. One that runs into this gets a turn of its own, after the others.
const SHARED_TIME: Duration = Duration::from_secs(3);
const LEAST_TIME: Duration = Duration::from_millis(50);
/// Stands in where there is no time limit.
const LONGEST_TIME: Duration = Duration::from_secs(24 * 3600);
const LOCK_WAIT: &str = "100ms";
/// A scan that finds more than this is read again through a cursor.
const FIRST_ROWS: usize = 2000;
const FIRST_BYTES: usize = 200_000;
const FETCHED_BYTES: usize = 2_000_000;
/// Counting a column's rows in one scan stops here.
const MOST_COUNTED: u64 = 10_000;
/// Says which scan of a round trip has failed, since the driver then gives none of its answers.
const PROGRESS: &str = "mcp.find_scan";
const BACK: &str = "ROLLBACK TO mcp_scan; RELEASE mcp_scan";

pub struct Search<'a, 's> {
    pub call: &'a Call<'a>,
    pub transaction: &'a mut Transaction<'s>,
    pub needle: &'a Needle,
    pub tables: &'a mut [SearchedTable],
    pub report: &'a mut Report,
    pub started: Instant,
}

enum Turn<'a> {
    FirstRows(Vec<&'a Scan>),
    Cursor(&'a Scan),
}

impl Search<'_, '_> {
    pub fn run(mut self, scans: &[Scan]) -> Result<()> {
        let limit = self.transaction.write_limits().statement_timeout.unwrap_or(LONGEST_TIME);
        let mut turns = turns(scans);
        while let Some(turn) = turns.pop_front() {
            let left = limit.saturating_sub(self.started.elapsed());
            // A slow table must leave time for those after it.
            let time = if turns.is_empty() { left } else { left / 2 };
            match turn {
                Turn::FirstRows(scans) if left < LEAST_TIME => {
                    scans.iter().for_each(|scan| self.report.leave(Obstacle::NoTime, &scan.name));
                }
                Turn::Cursor(scan) if left < LEAST_TIME => self.report.leave(Obstacle::NoTime, &scan.name),
                Turn::FirstRows(scans) if scans.len() == 1 => self.first_rows(scans, time, &mut turns)?,
                Turn::FirstRows(scans) => self.first_rows(scans, SHARED_TIME.min(left / 4), &mut turns)?,
                Turn::Cursor(scan) => self.all_rows(scan, Instant::now() + time)?,
            }
        }
        Ok(())
    }

    /// Adds to `turns` what is left to do.
    fn first_rows<'t>(&mut self, scans: Vec<&'t Scan>, time: Duration, turns: &mut VecDeque<Turn<'t>>) -> Result<()> {
        let mut batch = Batch::default();
        for (at, scan) in scans.iter().enumerate() {
            let table = &self.tables[scan.table];
            let query = table.query(self.needle, &scan.source, &table.searched(self.needle));
            batch.command(format!("SET LOCAL {PROGRESS} = {at}; SAVEPOINT mcp_scan; {}", limits(time)));
            batch.command(format!(
                "SELECT CASE WHEN pg_catalog.sum(pg_catalog.octet_length(found)) OVER (ROWS UNBOUNDED PRECEDING) \
                 OPERATOR(pg_catalog.<=) {FIRST_BYTES} THEN found ELSE 'null' END AS found{at} \
                 FROM ({query} LIMIT {FIRST_ROWS}) candidates; {BACK}"
            ));
        }
        let answers = match self.transaction.send(batch) {
            Ok(answers) => answers,
            Err(error) => return self.go_around(scans, error, turns),
        };
        for (at, scan) in scans.into_iter().enumerate() {
            let rows: Option<Vec<CandidateRow>> = answers.rows(&format!("found{at}"))?.into_iter().collect();
            let Some(rows) = rows.filter(|rows| rows.len() < FIRST_ROWS) else {
                turns.push_front(Turn::Cursor(scan));
                continue;
            };
            let mut hits = Hits::new();
            self.tables[scan.table].count(self.needle, self.call.outlet(), &rows, &mut hits);
            self.report.add(scan.table, hits);
        }
        Ok(())
    }

    /// Sets aside the scan that failed, and has the others run again.
    fn go_around<'t>(&mut self, scans: Vec<&'t Scan>, error: Error, turns: &mut VecDeque<Turn<'t>>) -> Result<()> {
        if error.sqlstate().is_none() || error.kind == Kind::Connection {
            return Err(error);
        }
        let question = format!("{BACK}; SELECT pg_catalog.current_setting('{PROGRESS}') AS failed");
        let failed = self.transaction.send(Batch::of(question)).and_then(|answers| answers.row::<usize>("failed"));
        let Some(at) = failed.ok().filter(|at| *at < scans.len()) else { return Err(error) };
        match Obstacle::of(error.sqlstate()) {
            Obstacle::NoTime if scans.len() > 1 => turns.push_back(Turn::FirstRows(vec![scans[at]])),
            obstacle => self.report.leave(obstacle, &scans[at].name),
        }
        for others in [&scans[at + 1..], &scans[..at]].into_iter().filter(|others| !others.is_empty()) {
            turns.push_front(Turn::FirstRows(others.to_vec()));
        }
        Ok(())
    }

    fn all_rows(&mut self, scan: &Scan, deadline: Instant) -> Result<()> {
        let (table, mut hits, mut sqlstate) = (&mut self.tables[scan.table], Hits::new(), None);
        let mut reading =
            CursorReading { call: self.call, needle: self.needle, scan, table, deadline, hits: &mut hits };
        let outcome = self.transaction.tentatively(|transaction| {
            reading.run(transaction).inspect_err(|error| sqlstate = error.sqlstate().map(str::to_owned))
        })?;
        if let Some(Some(row_security)) = outcome {
            self.report.row_security.extend(row_security);
            self.report.add(scan.table, hits);
        } else {
            let obstacle = if outcome.is_some() { Obstacle::NoTime } else { Obstacle::of(sqlstate.as_deref()) };
            self.report.leave(obstacle, &scan.name);
            // A view's masks are known in full only once it has been read.
            if scan.view.is_none() && !hits.is_empty() {
                hits.values_mut().for_each(|hit| hit.is_partial = true);
                self.report.add(scan.table, hits);
            }
        }
        Ok(())
    }
}

/// One scan, read in pieces so that memory does not grow with what it finds.
struct CursorReading<'a> {
    call: &'a Call<'a>,
    needle: &'a Needle,
    scan: &'a Scan,
    table: &'a mut SearchedTable,
    deadline: Instant,
    hits: &'a mut Hits,
}

impl CursorReading<'_> {
    /// Gives the tables below a view whose policies applied. None if the time ran out.
    fn run(&mut self, transaction: &mut Transaction) -> Result<Option<Vec<String>>> {
        let Some((schema, name)) = &self.scan.view else { return Ok(self.count(transaction)?.then(Vec::new)) };
        transaction.send(self.limits())?;
        let marked = secrets::marked(transaction, schema, name)?;
        for (column, is_masked) in self.table.columns.iter().zip(&mut self.table.is_masked) {
            *is_masked |= marked.as_ref().is_none_or(|it| it.masks(&column.name));
        }
        if !self.count(transaction)? {
            return Ok(None);
        }
        // Only the locks tell of the tables that a view's functions have read.
        let names: Vec<&str> = self.table.columns.iter().map(|column| column.name.as_str()).collect();
        let sql = format!("SELECT {} FROM {}", quote_list(&names), self.scan.source);
        let statement = guard::check(&sql, 0, Access::Read, &self.call.config.limits)?;
        let prepared = transaction.prepare(&statement, &[])?;
        let touched = transaction.ask_touched()?;
        let mask = Mask::of(transaction, &prepared.described(), &touched)?;
        for (at, is_masked) in self.table.is_masked.iter_mut().enumerate() {
            *is_masked |= mask.sensitivity(at) != Sensitivity::Plain;
        }
        self.hits.retain(|at, _| !self.table.is_masked[*at]);
        Ok(Some(touched.row_security(&statement)))
    }

    /// Returns whether it came to the end. When a column has been counted far enough, it starts over with the others.
    fn count(&mut self, transaction: &mut Transaction) -> Result<bool> {
        let (mut searched, mut wanted, mut is_open) = (self.table.searched(self.needle), 20, false);
        while !searched.is_empty() {
            if Instant::now() >= self.deadline {
                return Ok(false);
            }
            let mut batch = self.limits();
            if !std::mem::replace(&mut is_open, true) {
                self.hits.retain(|_, hit| hit.is_partial);
                let query = self.table.query(self.needle, &self.scan.source, &searched);
                batch.command(format!("DECLARE mcp_find NO SCROLL CURSOR FOR {query}"));
            }
            batch.command(format!("FETCH {wanted} FROM mcp_find"));
            let answers = transaction.send(batch)?;
            let rows: Vec<CandidateRow> = answers.rows("found")?;
            self.table.count(self.needle, self.call.outlet(), &rows, self.hits);
            let columns = searched.len();
            for (at, hit) in self.hits.iter_mut().filter(|(_, hit)| hit.count > MOST_COUNTED) {
                (hit.count, hit.is_partial) = (MOST_COUNTED, true);
                searched.retain(|other| other != at);
            }
            if rows.len() < wanted {
                break;
            }
            if searched.len() < columns {
                transaction.send(Batch::of("CLOSE mcp_find"))?;
                is_open = false;
            }
            let bytes: usize = answers.texts("found").iter().map(String::len).sum();
            wanted = (wanted * FETCHED_BYTES / bytes).clamp(1, 5000);
        }
        Ok(true)
    }

    fn limits(&self) -> Batch {
        Batch::of(limits(self.deadline.saturating_duration_since(Instant::now())))
    }
}

fn turns(scans: &[Scan]) -> VecDeque<Turn<'_>> {
    let mut turns = VecDeque::new();
    for scan in scans {
        match turns.back_mut() {
            _ if scan.view.is_some() => turns.push_back(Turn::Cursor(scan)),
            Some(Turn::FirstRows(others))
                if others.len() < SCANS_AT_ONCE
                    && others.iter().map(|it| it.pages).sum::<u64>() + scan.pages <= PAGES_AT_ONCE =>
            {
                others.push(scan);
            }
            _ => turns.push_back(Turn::FirstRows(vec![scan])),
        }
    }
    turns
}

/// SQL that gives the next statement what is left of `time`, counted from the start of the round trip.
/// Before PostgreSQL 13 a new timeout holds within a round trip only after a command such as SAVEPOINT.
fn limits(time: Duration) -> String {
    let spent = "pg_catalog.date_part('epoch', \
                 pg_catalog.clock_timestamp() OPERATOR(pg_catalog.-) pg_catalog.statement_timestamp())";
    let left = format!("{} OPERATOR(pg_catalog.-) ({spent} OPERATOR(pg_catalog.*) 1000)", time.as_millis());
    format!(
        "{} SELECT pg_catalog.set_config('statement_timeout', \
         GREATEST({left}, {})::pg_catalog.int4::pg_catalog.text, true); SAVEPOINT mcp_limits; RELEASE mcp_limits",
        at_most("lock_timeout", LOCK_WAIT),
        LEAST_TIME.as_millis()
    )
}
