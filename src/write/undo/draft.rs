//! Collects a running call's undo, and proves it complete against PostgreSQL's own row counters.

use super::history::{KeptStep, KeptWrite};
use super::image;
use super::store::{ImageWriter, Side};
use crate::catalog::preview::{Preview, WriteTable};
use crate::write::measure::Measurement;
use crate::write::record::TableChange;

/// An undo sends its rows back in one statement, and holds them in memory meanwhile.
const MAX_BYTES: u64 = 128 << 20;

pub struct UndoDraft {
    row_limit: u64,
    writer: ImageWriter,
    steps: Vec<KeptStep>,
    current: CurrentStep,
    rows: u64,
    /// Why there will be no undo.
    failure: Option<String>,
    changed_anything: bool,
}

#[derive(Default)]
struct CurrentStep {
    kept: KeptStep,
    /// For each table: the old images, the new images, and the rows that a second cascade reached again.
    tallies: Vec<[u64; 3]>,
    /// Why its rows are not being kept. That matters only if it changes any.
    obstacle: Option<String>,
}

impl UndoDraft {
    pub fn new(row_limit: u64) -> Self {
        Self {
            row_limit,
            writer: ImageWriter::default(),
            steps: Vec::new(),
            current: CurrentStep::default(),
            rows: 0,
            failure: (row_limit == 0).then(|| "Undo is off (PG_UNDO_ROWS)".to_owned()),
            changed_anything: false,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.failure.is_none()
    }

    pub fn row_limit(&self) -> u64 {
        self.row_limit
    }

    /// Images name their table by its place in `preview`.
    pub fn begin_step(&mut self, preview: &Preview, only_updates: bool, obstacle: Option<String>) {
        let (tables, settings) = (preview.tables.clone(), preview.settings.clone());
        let kept = KeptStep { tables, settings, only_updates, range: self.writer.bytes..self.writer.bytes };
        self.current = CurrentStep { kept, tallies: vec![[0; 3]; preview.tables.len()], obstacle };
    }

    pub fn keep(&mut self, table: usize, side: Side, image: &str) {
        let known = &self.current.kept.tables[table];
        if self.failure.is_some() || known.temporary {
            return;
        }
        let tally = &mut self.current.tallies[table][usize::from(side == Side::New)];
        *tally += 1;
        // The table may have been altered between our looking at it and the statement's getting its lock.
        if *tally == 1 && image::fields(image).is_none_or(|fields| fields.len() != known.columns.len()) {
            return self.give_up("The table changed while it ran");
        }
        if self.writer.bytes + image.len() as u64 > MAX_BYTES {
            return self.give_up(&format!("Its rows take more than {} MB", MAX_BYTES >> 20));
        }
        if let Err(error) = self.writer.push(table, side, image) {
            self.give_up(&format!("Its rows could not be kept in the temporary directory: {error}"));
        }
    }

    pub fn note_second_visit(&mut self, table: usize) {
        self.current.tallies[table][2] += 1;
    }

    /// The current step runs without being captured after all.
    pub fn cannot_capture(&mut self, reason: &str) {
        self.current.obstacle = Some(reason.to_owned());
    }

    pub fn give_up(&mut self, reason: &str) {
        self.failure.get_or_insert_with(|| reason.to_owned());
    }

    /// For a change that no image holds.
    pub fn note_other_change(&mut self, reason: &str) {
        self.changed_anything = true;
        self.give_up(reason);
    }

    /// This reason goes before any other, since it is the one that no other wording of the call would avoid.
    pub fn note_structure_change(&mut self, reason: &str) {
        self.failure = None;
        self.note_other_change(reason);
    }

    /// Keeps the step if its images account for every row that it changed. `runs_code` says that something other
    /// than the statement and its foreign keys may have changed rows.
    pub fn end_step(&mut self, measured: &Measurement, runs_code: bool) {
        let mut step = std::mem::take(&mut self.current);
        self.rows += measured.rows();
        self.changed_anything |= measured.rows() > 0;
        if measured.changed_large_objects() {
            self.note_other_change("It changed large objects");
        }
        if self.rows > self.row_limit && self.row_limit > 0 {
            self.failure = Some(format!("It changed more than {} rows (PG_UNDO_ROWS)", self.row_limit));
        }
        if let Some(gap) = measured.changes.iter().find_map(|change| step.gap_in(change, runs_code)) {
            self.give_up(&gap);
        }
        for (table, [old, new, _]) in step.kept.tables.iter().zip(&step.tallies) {
            let is_counted = measured.changes.iter().any(|change| change.oid == table.root);
            if old + new > 0 && !is_counted {
                self.give_up(&format!("Rows of {} did not change as its foreign keys say", table.name));
            }
        }
        step.kept.range.end = self.writer.bytes;
        if !step.kept.range.is_empty() {
            self.steps.push(step.kept);
        }
    }

    /// None if the call changed nothing.
    pub fn finish(self, database: &str) -> Option<Result<KeptWrite, String>> {
        if !self.changed_anything {
            return None;
        }
        if let Some(failure) = self.failure {
            return Some(Err(failure));
        }
        Some(match self.writer.finish() {
            Ok(file) => Ok(KeptWrite { database: database.to_owned(), file, steps: self.steps }),
            Err(error) => Err(format!("Its rows could not be kept in the temporary directory: {error}")),
        })
    }
}

impl CurrentStep {
    /// Why the images do not suffice to reverse this change, if they do not.
    fn gap_in(&self, change: &TableChange, runs_code: bool) -> Option<String> {
        if self.obstacle.is_some() {
            return self.obstacle.clone();
        }
        let [mut old, mut new, mut second_visits] = [0; 3];
        for (table, tally) in self.kept.tables.iter().zip(&self.tallies).filter(|(table, _)| table.root == change.oid) {
            if let Some(obstacle) = obstacle_to_restoring(table, change).filter(|_| tally[0] + tally[1] > 0) {
                return Some(format!("{} {obstacle}", table.name));
            }
            [old, new, second_visits] = [old + tally[0], new + tally[1], second_visits + tally[2]];
        }
        // Each update or delete ends a version of a row, and each update or insert begins one. A row that two
        // cascades change has a version in between, which is neither needed nor seen.
        let rows = change.rows;
        let unseen = [rows.lost().checked_sub(old), (rows.inserted + rows.updated).checked_sub(new)];
        match unseen {
            [Some(ended), Some(begun)] if ended == begun && ended <= if runs_code { 0 } else { second_visits } => None,
            _ if old + new == 0 && runs_code => Some(format!("A trigger or function changed rows of {}", change.table)),
            _ if runs_code => {
                Some(format!("A trigger, function or other session also changed rows of {}", change.table))
            }
            _ => Some(format!("Not every changed row of {} could be read as it was", change.table)),
        }
    }
}

/// It completes a sentence that starts with the table's name.
fn obstacle_to_restoring(table: &WriteTable, change: &TableChange) -> Option<&'static str> {
    let rows = change.rows;
    if table.key.is_empty() && rows.inserted + rows.updated > 0 {
        Some("has no primary key")
    } else if (rows.deleted > 0 && !table.can_insert)
        || (rows.inserted > 0 && !table.can_delete)
        || (rows.updated > 0 && !table.can_update)
    {
        Some("cannot be changed back by this role")
    } else if table.has_unvalidated && rows.lost() > 0 {
        Some("has a NOT VALID constraint, which its old rows may break")
    } else {
        None
    }
}
