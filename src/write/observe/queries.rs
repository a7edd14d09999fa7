//! One round of the search, in three queries. The second connection lists the versions that we may have replaced. We
//! say which of them we no longer see, and read our own. The second connection then reads those, if it still sees
//! them: one that another session has replaced meanwhile is gone there too.

use super::clues::Clues;
use super::place::{VersionPlace, ctids};
use super::probes::Probe;
use super::search::{NewVersion, OldVersion, TableSearch};
use super::spool::{Spool, SpoolSpan};
use super::{obstacle, same_settings};
use crate::catalog::footprint::Circumstances;
use crate::db::{Batch, EXACT_FLOAT_DIGITS, Onlooker, WriteTransaction};
use crate::error::{Error, Kind, Result};
use crate::write::undo::image;
use std::time::Duration;

const EQUALS: &str = "OPERATOR(pg_catalog.=)";
/// Beyond the changed rows, so many may look as if we had replaced them: those that we or others have locked.
const SPARE_CANDIDATES: u64 = 200_000;
/// Slower than any disk that a database is on.
const SCANNED_BYTES_A_SECOND: u64 = 20 << 20;

pub struct VersionReader<'a> {
    pub clues: &'a Clues,
    pub spool: Spool,
    /// Whether a version is ours is never in doubt, so a scan needs no counters to confirm it.
    pub is_exact: bool,
    circumstances: &'a Circumstances,
    version: u32,
    rows: u64,
    onlooker: Option<Onlooker>,
}

/// What a round has found for one search.
#[derive(Default)]
struct FoundInRound {
    candidates: Vec<VersionPlace>,
    /// Those that we no longer see, each with what took its place.
    gone: Vec<(VersionPlace, Option<NewVersion>)>,
    old: Vec<OldVersion>,
    new: Vec<NewVersion>,
}

impl<'a> VersionReader<'a> {
    pub fn new(circumstances: &'a Circumstances, clues: &'a Clues, version: u32, rows: u64) -> Self {
        let is_exact = version >= 100000 && !clues.has_one_snapshot && !may_have_wrapped(circumstances);
        Self { clues, spool: Spool::default(), is_exact, circumstances, version, rows, onlooker: None }
    }

    pub fn into_spool(self) -> Spool {
        self.spool
    }

    pub fn run_probes(&mut self, transaction: &mut WriteTransaction, searches: &mut [TableSearch]) -> Result<()> {
        let mut findings: Vec<FoundInRound> = searches.iter().map(|_| FoundInRound::default()).collect();
        self.list_candidates(transaction, searches, &mut findings)?;
        self.read_own(transaction, searches, &mut findings)?;
        transaction.while_kept_alive(|| self.read_old(searches, &mut findings))?;
        for (search, found) in searches.iter_mut().zip(findings) {
            drop(found.gone);
            (search.old_probes, search.new_probes) = (Vec::new(), Vec::new());
            search.add(found.old, found.new);
        }
        Ok(())
    }

    fn list_candidates(
        &mut self,
        transaction: &mut WriteTransaction,
        searches: &[TableSearch],
        findings: &mut [FoundInRound],
    ) -> Result<()> {
        let (mut selects, mut scanned_bytes) = (Vec::new(), 0);
        for (number, search) in searches.iter().enumerate().filter(|(_, search)| search.counts.lost() > 0) {
            for rows in search.old_probes.iter().flat_map(|probe| rows_of(search, probe)) {
                selects.push(format!(
                    "SELECT {number} AS search, t.tableoid, t.ctid {rows} AND {}",
                    self.may_be_replaced()
                ));
            }
            scanned_bytes += if search.old_probes.is_empty() { 0 } else { search.bytes() };
        }
        if selects.is_empty() {
            return Ok(());
        }
        let limit = self.rows + SPARE_CANDIDATES;
        let query = Batch::of(format!(
            "SELECT search AS candidates, tableoid, pg_catalog.string_agg(ctid::pg_catalog.text, ' ') \
             FROM ({} LIMIT {limit}) c GROUP BY search, tableoid",
            selects.join(" UNION ALL ")
        ));
        let answers = match &self.onlooker {
            Some(onlooker) => transaction.while_kept_alive(|| onlooker.send(query))?,
            None => {
                let mut first = self.onlooker_settings();
                first.append(query);
                let allowance = Duration::from_secs_f64(scanned_bytes as f64 / SCANNED_BYTES_A_SECOND as f64);
                let (onlooker, answers) = transaction.onlooker(first, allowance)?;
                if answers.texts("sees_write").is_empty() {
                    return Err(Error::new(Kind::Connection, "The second connection has reached another server"));
                }
                self.onlooker = Some(onlooker);
                answers
            }
        };
        let mut count = 0;
        for row in answers.texts("candidates").chunks_exact(3) {
            let number: usize = row[0].parse().unwrap_or_default();
            let places =
                row[2].split(' ').filter_map(|ctid| VersionPlace::parse(&row[1], ctid)).inspect(|_| count += 1);
            findings[number].candidates.extend(places.filter(|place| !searches[number].has_found(*place)));
        }
        if count == limit {
            Err(obstacle("Too many rows of its tables are locked to find its own among them"))
        } else {
            Ok(())
        }
    }

    /// A line is a search's number, a table, the candidate that it answers for if any, and then a version if any.
    fn read_own(
        &mut self,
        transaction: &mut WriteTransaction,
        searches: &[TableSearch],
        findings: &mut [FoundInRound],
    ) -> Result<()> {
        let mut selects = Vec::new();
        for (number, (search, found)) in searches.iter().zip(&mut *findings).enumerate() {
            let version = format!("pg_catalog.concat(t.ctid, ' ', t.cmin, ' ', {})", search.image);
            found.candidates.sort();
            found.candidates.dedup();
            for places in found.candidates.chunk_by(|one, other| one.table == other.table) {
                selects.push(successors_sql(search, number, places, &version));
            }
            let has_other_new_rows =
                search.counts.inserted > 0 || (search.counts.updated > 0 && !search.knows_successors);
            for rows in search.new_probes.iter().filter(|_| has_other_new_rows).flat_map(|probe| rows_of(search, probe))
            {
                selects.push(format!(
                    "SELECT pg_catalog.concat({number}, ' ', t.tableoid, '  ', {version}) {rows} AND {}",
                    self.is_ours()
                ));
            }
        }
        if selects.is_empty() {
            return Ok(());
        }
        // An error must not stop the call, so the rest is passed over.
        let mut failure = None;
        transaction.each_text(&printed_exactly(&selects), Vec::new(), &mut |line| {
            if failure.is_none() {
                failure = self.take_own(line, findings).err();
            }
            Ok(())
        })?;
        failure.map_or(Ok(()), Err)
    }

    fn take_own(&mut self, line: &str, findings: &mut [FoundInRound]) -> Result<()> {
        let [number, table, candidate, ctid, command, image] = split(line);
        let found = &mut findings[number.parse::<usize>().unwrap_or_default()];
        let mut version = None;
        if let Some(place) = VersionPlace::parse(table, ctid) {
            version =
                Some(NewVersion { place, image: self.keep(image)?, command: command.parse().unwrap_or_default() });
        }
        match VersionPlace::parse(table, candidate) {
            Some(candidate) => found.gone.push((candidate, version)),
            None => found.new.extend(version),
        }
        Ok(())
    }

    fn read_old(&mut self, searches: &[TableSearch], findings: &mut [FoundInRound]) -> Result<()> {
        let mut selects = Vec::new();
        for (number, (search, found)) in
            searches.iter().zip(&mut *findings).enumerate().filter(|(_, (_, it))| !it.gone.is_empty())
        {
            found.gone.sort_unstable_by_key(|(place, _)| *place);
            found.candidates = Vec::new();
            found.old.reserve_exact(found.gone.len());
            let is_valid =
                search.table.unvalidated.iter().map(String::as_str).chain(["true"]).collect::<Vec<_>>().join(" AND ");
            for rows in rows_of(search, &Probe::Places(found.gone.iter().map(|(place, _)| *place).collect())) {
                selects.push(format!(
                    "SELECT pg_catalog.concat({number}, ' ', t.tableoid, ' ', t.ctid, ' ', {is_valid}, ' ', {}) {rows}",
                    search.image
                ));
            }
        }
        let Some(onlooker) = self.onlooker.take_if(|_| !selects.is_empty()) else { return Ok(()) };
        onlooker.each_text(printed_exactly(&selects), &mut |line| {
            let [number, table, ctid, is_valid, image] = split(line);
            let number: usize = number.parse().unwrap_or_default();
            let (found, place) = (&mut findings[number], VersionPlace::parse(table, ctid));
            let Ok(at) = found.gone.binary_search_by_key(&place, |(place, _)| Some(*place)) else { return Ok(()) };
            if is_valid != "t" {
                return Err(obstacle(format!(
                    "An old row of {} breaks a NOT VALID constraint",
                    searches[number].table.name
                )));
            }
            let (place, successor) = found.gone[at];
            found.old.push(OldVersion {
                place,
                image: self.keep(image)?,
                successor: successor.map(|version| version.place),
            });
            found.new.extend(successor);
            Ok(())
        })?;
        self.onlooker = Some(onlooker);
        Ok(())
    }

    fn keep(&mut self, image: &str) -> Result<SpoolSpan> {
        if image.len() >= image::MAX_CHARS { Err(obstacle("A row is over 4 MB")) } else { self.spool.push(image) }
    }

    fn onlooker_settings(&self) -> Batch {
        let Circumstances { pid, transaction, settings, .. } = self.circumstances;
        let mut batch = same_settings(settings);
        batch.command(format!(
            "SELECT 1 AS sees_write FROM pg_catalog.pg_lock_status() WHERE pid {EQUALS} {pid} AND transactionid {EQUALS} '{}'",
            *transaction as u32
        ));
        batch
    }

    /// SQL for how many transactions after ours the one in this column of `t` began. Our subtransactions all did.
    fn distance(&self, column: &str) -> String {
        let ours = self.circumstances.transaction as u32;
        format!(
            "((SELECT pg_catalog.age('{ours}'::pg_catalog.xid)::pg_catalog.int8) OPERATOR(pg_catalog.-) pg_catalog.age(t.{column}))"
        )
    }

    /// While several transactions have a hold on a row, as a foreign key's check does, its xmax names a list of them.
    fn may_be_replaced(&self) -> String {
        format!(
            "CASE WHEN t.xmax {EQUALS} '0' THEN false WHEN {} OPERATOR(pg_catalog.>=) 0 THEN true \
             ELSE pg_catalog.int4range(1, 1000000) OPERATOR(pg_catalog.@>) pg_catalog.mxid_age(t.xmax) END",
            self.distance("xmax")
        )
    }

    /// A version that we see is ours if its transaction has not ended. Once ids have wrapped around, a frozen row can
    /// bear any, so those that cannot have been handed out yet are passed over.
    fn is_ours(&self) -> String {
        let (ours, distance) = (self.circumstances.transaction, self.distance("xmin"));
        let ended = format!(
            "(SELECT pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot()) OPERATOR(pg_catalog.-) {ours})"
        );
        let margin = match () {
            () if !may_have_wrapped(self.circumstances) => u64::from(u32::MAX),
            () if self.clues.has_one_snapshot => 1_000_000,
            () => self.rows + 1000,
        };
        let is_open = match self.version {
            100000.. => {
                format!("pg_catalog.txid_status({distance} OPERATOR(pg_catalog.+) {ours}) {EQUALS} 'in progress'")
            }
            _ => "true".to_owned(),
        };
        format!(
            "CASE WHEN {distance} OPERATOR(pg_catalog.<) 0 THEN false WHEN {distance} {EQUALS} 0 THEN true \
             WHEN {distance} OPERATOR(pg_catalog.<) {ended} THEN {is_open} \
             ELSE {distance} OPERATOR(pg_catalog.<) ({ended} OPERATOR(pg_catalog.+) {margin}) END"
        )
    }
}

fn may_have_wrapped(circumstances: &Circumstances) -> bool {
    circumstances.transaction >= 1 << 31
}

/// FROM and WHERE clauses that between them select the probe's rows as `t`.
fn rows_of(search: &TableSearch, probe: &Probe) -> Vec<String> {
    let whole = |condition: &str| format!("FROM {} t WHERE {condition}", search.table.own_rows());
    // The subquery hides the number of places from the planner, which would otherwise scan the table for many.
    let at =
        |places: &[VersionPlace]| format!("t.ctid {EQUALS} ANY (ARRAY(SELECT pg_catalog.unnest({})))", ctids(places));
    match probe {
        Probe::Condition(condition) => vec![whole(condition)],
        Probe::Everything if !search.reads_stores => vec![whole("true")],
        Probe::Places(places) if !search.reads_stores => vec![whole(&at(places))],
        Probe::Everything => {
            search.stores.iter().map(|store| format!("FROM ONLY {} t WHERE true", store.name)).collect()
        }
        Probe::Places(places) => {
            let by_store = places.chunk_by(|one, other| one.table == other.table);
            by_store.map(|places| format!("FROM {} t WHERE {}", store_of(search, places), at(places))).collect()
        }
    }
}

fn store_of(search: &TableSearch, places: &[VersionPlace]) -> String {
    let store = search.stores.iter().find(|store| search.reads_stores && store.oid == places[0].table);
    store.map_or_else(|| search.table.own_rows(), |store| format!("ONLY {}", store.name))
}

/// Selects the candidates of one store that we no longer see. `currtid2` gives the latest version of a row.
fn successors_sql(search: &TableSearch, number: usize, places: &[VersionPlace], version: &str) -> String {
    let (oid, store) = (places[0].table, store_of(search, places));
    let name = store.strip_prefix("ONLY ").filter(|_| search.knows_successors);
    let latest =
        name.map_or("c".to_owned(), |name| format!("pg_catalog.currtid2({}, c)", crate::sql::names::quote_text(name)));
    format!(
        "SELECT pg_catalog.concat({number}, ' ', {oid}, ' ', s.c, ' ', t.version) \
         FROM (SELECT c, {latest} AS latest FROM pg_catalog.unnest({}) c OFFSET 0) s \
         LEFT JOIN LATERAL (SELECT t.ctid {EQUALS} s.c AS is_same, CASE WHEN NOT t.ctid {EQUALS} s.c THEN {version} END AS version \
         FROM {store} t WHERE t.ctid {EQUALS} s.latest AND t.tableoid {EQUALS} {oid} OFFSET 0) t ON true WHERE t.is_same IS NOT TRUE",
        ctids(places)
    )
}

/// One query, whose condition is evaluated before any row. It sets what makes every value read back as it was.
pub fn printed_exactly(selects: &[String]) -> String {
    format!(
        "SELECT * FROM ({}) r WHERE (SELECT pg_catalog.set_config('extra_float_digits', '{EXACT_FLOAT_DIGITS}', true) IS NOT NULL \
         AND pg_catalog.set_config('DateStyle', 'ISO', true) IS NOT NULL)",
        selects.join(" UNION ALL ")
    )
}

/// The last part is the rest of the line. Those that are missing are empty.
fn split<const N: usize>(line: &str) -> [&str; N] {
    let mut parts = line.splitn(N, ' ');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}
