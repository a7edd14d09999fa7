//! Holds the copy of a table against what DDL and statements have made of it, and writes the lines of its undo.

use super::copies::{ImageQuery, TableCopies, TableCopy, read_images};
use super::spool::{Spool, SpoolSpan, unwritable};
use super::{CapturedRows, obstacle};
use crate::catalog::preview::WriteColumn;
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::write::record::RowCounts;
use crate::write::undo::file::{self, Row};
use crate::write::undo::image::{self, Fields};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

/// What has become of a copied table.
#[derive(Default)]
pub struct TableFate {
    /// Its present name. None if it was dropped.
    pub name: Option<String>,
    /// The columns that it still has, by their old names.
    pub columns: HashMap<String, ColumnFate>,
    /// A statement changed its rows, or emptied it.
    pub has_other_rows: bool,
    /// Its unique indexes, and the NOT NULLs that they rest on, are still there.
    pub keeps_keys: bool,
}

pub struct ColumnFate {
    pub name: String,
    pub conversion: Option<Conversion>,
    /// The table has triggers, and the call does not name this column.
    pub is_set_by_trigger: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Conversion {
    /// It cannot have changed a value, though that may print otherwise.
    Widening,
    Unknown,
}

pub struct CopyComparison {
    pub oid: u32,
    /// For each old row, the present one that stands for it.
    partners: Vec<Option<u32>>,
    present: Vec<SpoolSpan>,
    /// For each of the copy's columns, its place in a present image.
    places: Vec<Option<usize>>,
    /// The converted columns whose old values only the copy has.
    pub changed_columns: HashSet<String>,
    /// The rows that came or went, or in which an old value differs that no trigger sets.
    pub changed_rows: u64,
}

impl TableCopies {
    /// One for each copy, in their order. None where the present rows could not be read.
    pub fn compare(
        &mut self,
        transaction: &mut WriteTransaction,
        fates: &[&TableFate],
        row_limit: u64,
    ) -> Result<Vec<Option<CopyComparison>>> {
        let queries: Vec<_> = self.tables.iter().zip(fates).map(|(copy, fate)| present_query(copy, fate)).collect();
        let images = read_images(transaction, &queries, self.encoding, row_limit, &mut self.spool, &mut |_, _, _| {})?;
        let mut comparisons = Vec::new();
        for ((copy, fate), (query, images)) in self.tables.iter().zip(fates).zip(queries.iter().zip(images)) {
            let present = query.is_some().then_some(images);
            comparisons.push(match present {
                Some(None) => None,
                present => CopyComparison::new(copy, fate, present.flatten(), &mut self.spool).ok(),
            });
        }
        Ok(comparisons)
    }

    /// `replaced` says which converted columns the undo drops and adds again.
    pub fn into_lines(
        mut self,
        compared: &[(&TableFate, &CopyComparison)],
        replaced: &HashSet<String>,
    ) -> Result<CapturedRows> {
        let mut captured = CapturedRows::default();
        for (fate, comparison) in compared {
            let copy = self.tables.iter().find(|copy| copy.table.oid == comparison.oid).expect("it was compared");
            let is_kept = |at: usize| {
                let name = &copy.columns[at].name;
                fate.columns.get(name).is_some_and(|it| it.conversion.is_none() || !replaced.contains(name))
            };
            let places: Vec<Option<usize>> =
                (0..copy.columns.len()).map(|at| comparison.places[at].filter(|_| is_kept(at))).collect();
            add_lines(&mut captured, copy, fate, comparison, &places, &mut self.spool)?;
        }
        captured.spool = self.spool;
        Ok(captured)
    }
}

/// None if its rows need not be read again: the copy shows them.
fn present_query(copy: &TableCopy, fate: &TableFate) -> Option<ImageQuery> {
    let is_converted = fate.columns.values().any(|column| column.conversion == Some(Conversion::Unknown));
    let from = fate.name.clone().filter(|_| fate.has_other_rows || (is_converted && !copy.is_empty()))?;
    let columns = copy.columns.iter().filter_map(|it| Some(fate.columns.get(&it.name)?.name.clone())).collect();
    Some(ImageQuery { from, columns, conditions: Vec::new() })
}

impl CopyComparison {
    fn new(copy: &TableCopy, fate: &TableFate, present: Option<Vec<SpoolSpan>>, spool: &mut Spool) -> Result<Self> {
        let kept: Vec<usize> =
            (0..copy.columns.len()).filter(|at| fate.columns.contains_key(&copy.columns[*at].name)).collect();
        let mut comparison = Self {
            oid: copy.table.oid,
            partners: vec![None; copy.rows.len()],
            present: Vec::new(),
            places: vec![None; copy.columns.len()],
            changed_columns: HashSet::new(),
            changed_rows: if fate.name.is_some() { 0 } else { copy.rows.len() as u64 },
        };
        let Some(present) = present else {
            kept.iter().for_each(|at| comparison.places[*at] = Some(*at));
            if fate.name.is_some() {
                (comparison.present, comparison.partners) =
                    (copy.rows.clone(), (0..copy.rows.len() as u32).map(Some).collect());
            }
            return Ok(comparison);
        };
        kept.iter().enumerate().for_each(|(place, at)| comparison.places[*at] = Some(place));
        comparison.present = present;
        let fate_of = |at: usize| &fate.columns[&copy.columns[at].name];
        let key = key_of(copy);
        let unconverted: Vec<usize> = kept.iter().copied().filter(|at| fate_of(*at).conversion.is_none()).collect();
        // If only a conversion has acted, a key that it computed may now be another row's.
        if !key.is_empty() && key.iter().all(|at| if fate.has_other_rows { &kept } else { &unconverted }.contains(at)) {
            comparison.pair_by(copy, &key, spool)?;
        }
        comparison.pair_by(copy, &kept, spool)?;
        if unconverted.len() < kept.len() {
            comparison.pair_by(copy, &unconverted, spool)?;
        }

        let (mut differs, mut changed_rows) = (vec![false; copy.columns.len()], 0);
        for (old, partner) in copy.rows.iter().zip(&comparison.partners) {
            let Some(partner) = partner else { continue };
            let (old, new) = (fields(spool, *old)?, fields(spool, comparison.present[*partner as usize])?);
            kept.iter().enumerate().for_each(|(place, at)| differs[*at] |= old[*at] != new[place]);
            let is_changed = |(place, at): (usize, &usize)| old[*at] != new[place] && !fate_of(*at).is_set_by_trigger;
            changed_rows += usize::from(kept.iter().enumerate().any(is_changed));
        }
        let paired = comparison.partners.iter().flatten().count();
        let has_new_rows = paired < comparison.present.len();
        for at in kept.iter().copied().filter(|at| differs[*at] || has_new_rows) {
            match fate_of(at).conversion {
                // Nothing else has changed it, so it only prints otherwise, and the copy stands for it.
                Some(Conversion::Widening) if !fate.has_other_rows => {}
                Some(_) => comparison.changed_columns.extend([copy.columns[at].name.clone()]),
                None => {}
            }
        }
        comparison.changed_rows = (changed_rows + copy.rows.len() + comparison.present.len() - 2 * paired) as u64;
        Ok(comparison)
    }

    /// Pairs the rows that are still single and agree in these columns. Any pairing at all ends in the same rows, so a
    /// hash can stand for the values.
    fn pair_by(&mut self, copy: &TableCopy, columns: &[usize], spool: &mut Spool) -> Result<()> {
        let (hasher, mut is_single) = (RandomState::new(), vec![true; self.present.len()]);
        self.partners.iter().flatten().for_each(|at| is_single[*at as usize] = false);
        let mut single: HashMap<u64, Vec<u32>> = HashMap::new();
        for at in (0..self.present.len()).rev().filter(|at| is_single[*at]) {
            let row = fields(spool, self.present[at])?;
            let values: Vec<_> = columns.iter().filter_map(|at| self.places[*at]).map(|place| &row[place]).collect();
            single.entry(hasher.hash_one(values)).or_default().push(at as u32);
        }
        for (old, partner) in copy.rows.iter().zip(&mut self.partners).filter(|(_, partner)| partner.is_none()) {
            let row = fields(spool, *old)?;
            *partner =
                single.get_mut(&hasher.hash_one(Vec::from_iter(columns.iter().map(|at| &row[*at])))).and_then(Vec::pop);
        }
        Ok(())
    }
}

/// `places` leaves out the columns that are NULL by the time that the undo comes to the rows.
fn add_lines(
    captured: &mut CapturedRows,
    copy: &TableCopy,
    fate: &TableFate,
    comparison: &CopyComparison,
    places: &[Option<usize>],
    spool: &mut Spool,
) -> Result<()> {
    let width = copy.columns.len();
    let is_as_it_was = |at: usize| !fate.has_other_rows && places[at].is_some();
    if fate.name.is_some() && !fate.has_other_rows && (0..width).all(is_as_it_was) {
        return Ok(());
    }
    let mut key = key_of(copy);
    let keeps_column = |at: &usize| fate.columns.get(&copy.columns[*at].name).is_some_and(|it| it.conversion.is_none());
    if fate.name.is_some() && !(fate.keeps_keys && key.iter().all(keeps_column)) {
        key.clear();
    }
    let (table, mut counts, mut updated) = (Some(captured.tables.len()), RowCounts::default(), vec![0; width]);
    let mut push = |spool: &mut Spool, row: Row| {
        let line = serde_json::to_string(&Row { table, ..row }).expect("texts always serialize");
        spool.push(&line).map(|span| captured.lines.push(span))
    };
    let mut is_single = vec![true; comparison.present.len()];
    let written = |spool: &mut Spool, at: usize| -> Result<Fields> {
        let row = fields(spool, comparison.present[at])?;
        Ok(places.iter().map(|place| place.and_then(|place| row[place].clone())).collect())
    };
    for (old, partner) in copy.rows.iter().zip(&comparison.partners) {
        let mut old = fields(spool, *old)?;
        old.truncate(width);
        let Some(partner) = partner.map(|at| at as usize) else {
            counts.deleted += 1;
            push(spool, Row { old: Some(old), ..Row::default() })?;
            continue;
        };
        is_single[partner] = false;
        let mut new = written(spool, partner)?;
        (0..width).filter(|at| is_as_it_was(*at)).for_each(|at| new[at].clone_from(&old[at]));
        let changed: Vec<usize> = (0..width).filter(|at| old[*at] != new[*at]).collect();
        if changed.iter().any(|at| copy.columns[*at].always_identity && places[*at].is_some()) {
            return Err(obstacle(format!("{} cannot be changed back", copy.table.name)));
        } else if !changed.is_empty() {
            counts.updated += 1;
            changed.iter().filter(|at| places[**at].is_some()).for_each(|at| updated[*at] += 1);
            let columns: Vec<usize> =
                (0..width).filter(|at| key.is_empty() || key.contains(at) || changed.contains(at)).collect();
            let [old, new] = [old, new].map(|mut row| Some(columns.iter().map(|at| row[*at].take()).collect()));
            push(spool, Row { columns: (!key.is_empty()).then_some(columns), old, new, ..Row::default() })?;
        }
    }
    for at in (0..is_single.len()).filter(|at| is_single[*at]) {
        counts.inserted += 1;
        let new = Some(written(spool, at)?);
        push(spool, Row { new, ..Row::default() })?;
    }
    if counts.total() == 0 {
        return Ok(());
    }
    let table = &copy.table;
    if copy.has_invalid_rows && (fate.name.is_none() || fate.has_other_rows) {
        return Err(obstacle(format!("An old row of {} breaks a NOT VALID constraint", table.name)));
    } else if table.has_rules && fate.name.is_some() {
        return Err(obstacle(format!("{} has rules", table.name)));
    } else if fate.name.is_some()
        && (counts.deleted > 0 && !table.can_insert || counts.inserted > 0 && !table.can_delete)
    {
        return Err(obstacle(format!("{} cannot be changed back by this role", table.name)));
    }
    let column =
        |it: &WriteColumn| file::Column { name: it.name.clone(), type_name: it.type_name.clone(), by_trigger: false };
    let columns = copy.columns.iter().map(column).collect();
    captured.tables.push(file::Table { oid: table.oid, name: table.name.clone(), named: true, columns, key });
    captured.updated.push(updated);
    captured.changes.push(file::Change { table: table.name.clone(), rows: counts, incidental: false });
    Ok(())
}

/// Empty if it has none, or one with a generated column.
fn key_of(copy: &TableCopy) -> Vec<usize> {
    let places = copy.table.key().iter().map(|key| copy.columns.iter().position(|column| column.name == key.name));
    places.collect::<Option<_>>().unwrap_or_default()
}

fn fields(spool: &mut Spool, image: SpoolSpan) -> Result<Fields> {
    image::fields(&spool.read(image).map_err(unwritable)?).ok_or_else(|| obstacle("A row could not be read whole"))
}
