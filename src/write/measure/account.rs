//! Adds up the rows that a phase has changed, and finds what the counters cannot account for.

use super::Meter;
use super::effects::{OwnRows, count_moves_as_updates};
use crate::catalog::footprint::LockedRelation;
use crate::sql::command::Verb;
use crate::write::judge::{Concern, Loss};
use crate::write::made::CreatedObjects;
use crate::write::record::{RowCounts, TableChange, add_change, rows_of};
use crate::write::request::WriteRequest;
use std::collections::{HashMap, HashSet};

/// A row in one of these has the server run something later, where no gate sees it.
const JOB_TABLES: &[&str] = &[
    "cron.job",
    "_timescaledb_catalog.bgw_job",
    "_timescaledb_config.bgw_job",
    "pgagent.pga_jobstep",
    "timetable.task",
];

#[derive(Default)]
pub struct Account {
    pub changes: Vec<TableChange>,
    pub concerns: Vec<Concern>,
    /// Why some change cannot be found in a table, and so cannot be undone.
    pub gap: Option<String>,
}

pub fn of(meter: &Meter, made: &CreatedObjects, request: &WriteRequest) -> Account {
    let mut account = Account { changes: meter.changes(), ..Account::default() };
    let tagged_roots = account.add_tags(meter);
    account.add_uncounted_tables(meter, made, request, &tagged_roots);
    account.add_large_objects(meter);
    for change in &mut account.changes {
        change.is_expendable |= made.has(change.oid) || only_fills(change, meter, made, request);
        if JOB_TABLES.contains(&change.table.as_str()) && change.rows.inserted + change.rows.updated > 0 {
            account.concerns.push(Concern::new(Loss::Schedules, &change.table));
        }
    }
    if !meter.has_settled {
        account.concerns.push(Concern::new(Loss::Uncounted, "the tables of a trigger that keeps deferring itself"));
        account.gap = Some("A deferred trigger is still to run".to_owned());
    }
    account
}

/// Whether plain UPDATEs changed all these rows, and gave values only to columns that the call added.
fn only_fills(change: &TableChange, meter: &Meter, made: &CreatedObjects, request: &WriteRequest) -> bool {
    let relations = &meter.footprint().relations;
    let Some(name) = relations.get(&change.oid).and_then(|table| table.bare_name.as_ref()) else { return false };
    let statements = request.commands().filter_map(|command| command.change.as_ref());
    let mut assigned = statements.filter(|it| it.table.last() == name).flat_map(|it| &it.assigned).peekable();
    change.rows.updated == change.rows.total()
        && meter.tags.get(name) == Some(&change.rows)
        && assigned.peek().is_some()
        && assigned.all(|column| made.has_column_named(change.oid, column))
        && !relations.values().any(|table| table.root == change.oid && table.has_triggers)
}

impl Account {
    /// Where the statements' command tags say more than the counters, they count. Returns the tables that have one.
    fn add_tags(&mut self, meter: &Meter) -> HashSet<u32> {
        let mut by_name: HashMap<&str, Vec<&LockedRelation>> = HashMap::new();
        for relation in meter.footprint().relations.values() {
            by_name.entry(relation.bare_name.as_deref().unwrap_or_default()).or_default().push(relation);
        }
        let (mut tagged_roots, all_rows) =
            (HashSet::new(), meter.measurements.iter().map(|it| it.rows() + it.temporary_rows).sum());
        for (name, tagged) in &meter.tags {
            let Some(named) = by_name.get(name.as_str()).filter(|named| named.iter().all(|it| !it.temporary)) else {
                continue;
            };
            let roots: HashSet<u32> = named.iter().map(|relation| relation.root).collect();
            for root in &roots {
                count_moves_as_updates(
                    &mut self.changes,
                    OwnRows { root: *root, verb: Verb::Update, count: tagged.updated },
                );
            }
            // The rows of a view, or of a table with rules, are counted wherever they went.
            let goes_elsewhere = named.iter().any(|relation| relation.has_rules);
            let counted: u64 = if goes_elsewhere {
                all_rows
            } else {
                roots.iter().map(|root| rows_of(&self.changes, *root).total()).sum()
            };
            if tagged.total() > counted {
                let table = named.iter().find(|relation| !relation.is_counted).unwrap_or(&named[0]);
                let missing = tagged.since(rows_of(&self.changes, table.root));
                add_change(&mut self.changes, TableChange::new(table.root, &table.root_name, missing));
                self.gap = Some(format!("PostgreSQL does not count all the rows of {}", table.root_name));
            }
            tagged_roots.extend(roots);
        }
        tagged_roots
    }

    /// Without counters, a writer's lock on a table is the only sign that its rows may have changed. Only if nothing
    /// but plain statements ran do their tags say it all.
    fn add_uncounted_tables(
        &mut self,
        meter: &Meter,
        made: &CreatedObjects,
        request: &WriteRequest,
        tagged_roots: &HashSet<u32>,
    ) {
        let ran_code = meter.has_run_code();
        let hiders = meter.circumstances.as_ref().map_or(&[][..], |it| &it.functions_that_stop_counting);
        let calls_hider = request.commands().any(|command| command.functions.iter().any(|name| hiders.contains(name)));
        for table in meter.written_tables().filter(|table| !made.has(table.root)) {
            let has_counts = meter.rows_in(table).total() > 0;
            let is_hidden = ran_code && !hiders.is_empty() && (calls_hider || !has_counts);
            let is_packed = table.is_compressed && has_counts;
            if is_packed {
                self.changes.retain(|change| change.oid != table.oid);
                self.gap = Some("It changed compressed rows".to_owned());
            }
            // A distributed table's cascades run on other servers, and leave not even a lock here.
            let may_cascade = table.has_key_actions && rows_of(&self.changes, table.root).lost() > 0;
            let is_told_by_tags = !ran_code && !may_cascade && (is_packed || tagged_roots.contains(&table.root));
            if (!table.is_counted || is_hidden || is_packed) && !is_told_by_tags {
                self.concerns.push(Concern::new(Loss::Uncounted, &table.root_name));
                self.gap = Some(format!("PostgreSQL does not count the rows of {}", table.root_name));
            }
        }
    }

    fn add_large_objects(&mut self, meter: &Meter) {
        // Objects that came or went; or else the pages of those that were written to.
        for catalog in ["pg_largeobject_metadata", "pg_largeobject"] {
            if let Some(rows) = meter.rows_by_catalog.get(catalog).copied().filter(|rows| *rows != RowCounts::default())
            {
                add_change(&mut self.changes, TableChange::new(0, &format!("pg_catalog.{catalog}"), rows));
                self.gap = Some("It changed large objects".to_owned());
                return;
            }
        }
    }
}
