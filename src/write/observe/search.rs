//! The search for one table's changed rows: what has been found, where to look next, and when it is done.

use super::clues::{Clues, is_small};
use super::obstacle;
use super::place::VersionPlace;
use super::probes::{self, Probe};
use super::queries::VersionReader;
use super::spool::SpoolSpan;
use crate::catalog::footprint::{LockedRelation, RowCounts};
use crate::catalog::preview::{WriteColumn, WriteTable};
use crate::error::Result;
use crate::write::measure::Meter;
use crate::write::undo::{file, image};
use std::collections::HashSet;

pub struct TableSearch<'a> {
    pub table: WriteTable,
    /// The table itself, or its partitions that changed.
    pub stores: Vec<&'a LockedRelation>,
    pub counts: RowCounts,
    /// Those that an image has. Generated ones come back by themselves.
    pub columns: Vec<WriteColumn>,
    /// SQL for the image of the row `t`.
    pub image: String,
    /// The stores can be read by their own names, and show the same rows as the table.
    pub reads_stores: bool,
    /// PostgreSQL will say which new version took an old one's place.
    pub knows_successors: bool,
    /// A statement updated more of its rows than were counted, so some went to another partition.
    pub has_moved_rows: bool,
    is_named: bool,
    /// For each column: the table has triggers, and the call does not name it.
    pub is_set_by_trigger: Vec<bool>,

    /// Where to look next for old and for new versions.
    pub old_probes: Vec<Probe>,
    pub new_probes: Vec<Probe>,
    pub was_scanned: bool,
    pub old: Vec<OldVersion>,
    pub new: Vec<NewVersion>,
    /// The places of both, in order.
    found: Vec<VersionPlace>,
    /// Where statements said that they had put a version.
    sighted: Vec<VersionPlace>,
    /// How many old and new versions have been followed to other tables.
    pub followed: (usize, usize),
    pub has_tried_conditions: bool,
}

pub struct OldVersion {
    pub place: VersionPlace,
    pub image: SpoolSpan,
    pub successor: Option<VersionPlace>,
}

#[derive(Clone, Copy)]
pub struct NewVersion {
    pub place: VersionPlace,
    pub image: SpoolSpan,
    /// Counts up with the statements of the transaction.
    pub command: u32,
}

impl<'a> TableSearch<'a> {
    pub fn new(table: WriteTable, stores: Vec<&'a LockedRelation>, meter: &Meter, clues: &Clues) -> Result<Self> {
        if !table.can_select {
            return Err(obstacle(format!("{} is not readable by this role", table.name)));
        } else if table.has_rules {
            return Err(obstacle(format!("{} has rules", table.name)));
        }
        let mut counts = RowCounts::default();
        stores.iter().for_each(|store| counts.add(meter.rows_in(store)));
        let reads_stores = table.kind != 'p' || (!table.row_security && stores.iter().all(|store| store.is_open));
        let knows_successors = counts.updated > 0 && reads_stores;
        let columns: Vec<WriteColumn> =
            table.columns.iter().filter(|it| !it.generated || table.is_in_key(&it.name)).cloned().collect();

        // A large value that stayed as it was need not be read. Either no large value changed, or only plain
        // statements changed the table and none of them assigned it.
        let name =
            meter.footprint().relations.get(&table.oid).and_then(|it| it.bare_name.as_deref()).unwrap_or_default();
        let tagged = meter.tags.get(name).copied().unwrap_or_default();
        let assigned: Option<&HashSet<String>> =
            clues.assigned_in(name).filter(|_| !meter.has_run_code() && tagged == counts);
        let kept_large_values = !stores.iter().any(|store| meter.changed_large_values(store));
        let only_updates = knows_successors && counts.inserted + counts.deleted == 0 && !table.key().is_empty();
        let value = |column: &WriteColumn| {
            let is_untouched = kept_large_values || assigned.is_some_and(|assigned| !assigned.contains(&column.name));
            clues.encoding.sent(image::value(
                "t",
                column,
                only_updates && is_untouched && !table.is_in_key(&column.name),
            ))
        };
        let has_triggers = stores.iter().any(|store| store.has_triggers);
        let mut search = Self {
            image: image::of(&columns.iter().map(value).collect::<Vec<_>>()),
            has_moved_rows: table.kind == 'p'
                && counts.inserted == counts.deleted
                && tagged.inserted + tagged.deleted == 0,
            is_named: stores.first().is_some_and(|store| clues.names_table(meter, store.root)),
            is_set_by_trigger: columns.iter().map(|column| has_triggers && !clues.names(&column.name)).collect(),
            table,
            stores,
            counts,
            columns,
            reads_stores,
            knows_successors,
            old_probes: Vec::new(),
            new_probes: Vec::new(),
            was_scanned: false,
            old: Vec::new(),
            new: Vec::new(),
            found: Vec::new(),
            sighted: Vec::new(),
            followed: (0, 0),
            has_tried_conditions: false,
        };
        search.sighted = probes::follow_trails(&mut search, clues);
        if is_small(search.bytes())
            && (search.sighted.is_empty() && search.old_probes.is_empty() || !clues.has_one_snapshot)
        {
            search.scan();
        }
        Ok(search)
    }

    /// What a scan reads.
    pub fn bytes(&self) -> u64 {
        let of_stores = self.stores.iter().filter_map(|store| store.bytes).sum();
        if self.reads_stores { of_stores } else { self.table.bytes.unwrap_or_default().max(of_stores) }
    }

    /// Has the next round read all of it. Returns the bytes.
    pub fn scan(&mut self) -> u64 {
        (self.old_probes, self.new_probes, self.was_scanned) = (vec![Probe::Everything], vec![Probe::Everything], true);
        self.bytes()
    }

    pub fn has_found(&self, place: VersionPlace) -> bool {
        self.found.binary_search(&place).is_ok()
    }

    /// For the end of a round, in which several probes may have led to the same row.
    pub fn add(&mut self, mut old: Vec<OldVersion>, mut new: Vec<NewVersion>) {
        old.sort_unstable_by_key(|version| version.place);
        old.dedup_by_key(|version| version.place);
        new.sort_unstable_by_key(|version| version.place);
        new.dedup_by_key(|version| version.place);
        new.retain(|version| !self.has_found(version.place));
        self.found.extend(old.iter().map(|version| version.place).chain(new.iter().map(|version| version.place)));
        self.found.sort_unstable();
        self.old.extend(old);
        self.new.extend(new);
    }

    /// Each update or delete ends a version of a row, and each update or insert begins one. A version that the
    /// transaction both began and ended is seen by nobody, and neither are those of a block that was rolled back.
    pub fn is_complete(&self, reader: &VersionReader) -> bool {
        let ended = self.counts.lost().checked_sub(self.old.len() as u64);
        let begun = (self.counts.inserted + self.counts.updated).checked_sub(self.new.len() as u64);
        let (Some(ended), Some(begun)) = (ended, begun) else { return false };
        let passing = self.sighted.iter().filter(|place| !self.has_found(**place)).count() as u64;
        let saw_everything = self.was_scanned && !self.table.row_security;
        (ended == begun && (ended == passing || saw_everything)) || (saw_everything && reader.is_exact)
    }

    pub fn why_incomplete(&self) -> String {
        match () {
            () if !self.was_scanned => {
                format!("Its rows in {} could be found only by reading all of that large table", self.table.name)
            }
            () if self.table.row_security => {
                format!("Row security on {} may hide rows that it changed, or it changed one twice", self.table.name)
            }
            () => format!("Its rows in {} could not be told from those of other sessions", self.table.name),
        }
    }

    pub fn place_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| known.name == column)
    }

    pub fn key(&self) -> Vec<usize> {
        self.table.key().iter().filter_map(|column| self.place_of(&column.name)).collect()
    }

    pub fn for_file(&self) -> file::Table {
        let column = |(it, &by_trigger): (&WriteColumn, _)| file::Column {
            name: it.name.clone(),
            type_name: it.type_name.clone(),
            by_trigger,
        };
        let columns = self.columns.iter().zip(&self.is_set_by_trigger).map(column).collect();
        file::Table {
            oid: self.table.oid,
            name: self.table.name.clone(),
            named: self.is_named,
            columns,
            key: self.key(),
        }
    }
}
