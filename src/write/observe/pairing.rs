//! Turns a table's old and new versions into lines of the undo file, in an order in which they can be put back.

use super::obstacle;
use super::search::{NewVersion, TableSearch};
use super::spool::{Spool, SpoolSpan, unwritable};
use crate::error::{Error, Result};
use crate::write::undo::file::Row;
use crate::write::undo::image::{self, Fields};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

/// The values that updates take from each other under unique indexes, as hashes.
#[derive(Default)]
struct Claims {
    hasher: RandomState,
    /// The update whose row has the value now.
    holders: HashMap<u64, u32>,
    /// In the order of the updates: one, a value that it needs back, and a column in which that differs.
    needs: Vec<(u32, u64, u16)>,
}

struct Lines<'a> {
    search: &'a TableSearch<'a>,
    table: usize,
    spool: &'a mut Spool,
    updated: Vec<u64>,
}

/// Also returns, for each column, the number of rows in which it was updated.
pub fn lines(
    search: &TableSearch,
    table: usize,
    spool: &mut Spool,
    version: u32,
) -> Result<(Vec<SpoolSpan>, Vec<u64>)> {
    let mut writer = Lines { search, table, spool, updated: vec![0; search.columns.len()] };
    let partners = writer.partners()?;
    let (mut is_replacement, mut updates, mut lines) = (vec![false; search.new.len()], Vec::new(), Vec::new());
    for (old, partner) in search.old.iter().zip(partners) {
        if let Some(new) = partner {
            is_replacement[new as usize] = true;
            updates.push((old, &search.new[new as usize]));
        } else {
            let old = Some(writer.whole(old.image, search.table.can_insert)?);
            lines.push(writer.push(Row { old, ..Row::default() })?);
        }
    }
    for (new, _) in search.new.iter().zip(is_replacement).filter(|(_, is_replacement)| !is_replacement) {
        let new = Some(writer.whole(new.image, search.table.can_delete)?);
        lines.push(writer.push(Row { new, ..Row::default() })?);
    }
    // The write's own order met every constraint, so the reverse most likely does.
    updates.sort_by_key(|(old, new)| Reverse((new.command, old.place)));
    let (mut claims, mut changed) = (Claims::default(), Vec::new());
    for (old, new) in updates {
        changed.extend(writer.update(old.image, new, changed.len() as u32, &mut claims)?);
    }
    // Before version 12 a join cannot look a row up by its place, so the planner picks the order of keyless rows.
    let needs_order = claims.needs.iter().any(|(_, value, _)| claims.holders.contains_key(value));
    if needs_order && version < 120000 && search.key().is_empty() {
        return Err(obstacle(format!("Rows of {} have swapped unique values, and it has no key", search.table.name)));
    }
    lines.extend(writer.in_order_of_claims(changed, &claims)?);
    Ok((lines, writer.updated))
}

impl Lines<'_> {
    /// For each old version, the new one that took its place. A deleted row whose key was inserted again counts as
    /// updated, since a DELETE would set off other cascades. So does one that moved to another partition.
    fn partners(&mut self) -> Result<Vec<Option<u32>>> {
        let TableSearch { old, new, has_moved_rows, .. } = self.search;
        let mut by_place: Vec<u32> = (0..new.len() as u32).collect();
        by_place.sort_by_key(|at| new[*at as usize].place);
        let find =
            |place| by_place.binary_search_by_key(&place, |at| new[*at as usize].place).ok().map(|at| by_place[at]);
        let mut partners: Vec<Option<u32>> = old.iter().map(|version| version.successor.and_then(find)).collect();
        let (key, hasher) = (self.search.key(), RandomState::new());
        let others: Vec<usize> = (0..self.search.columns.len()).filter(|at| !key.contains(at)).collect();
        let ways = [
            (!key.is_empty(), &key[..]),
            (*has_moved_rows, &others),
            (*has_moved_rows, &key[..key.len().min(1)]),
            (*has_moved_rows, &[]),
        ];
        for (_, columns) in ways.into_iter().filter(|(applies, _)| *applies) {
            let mut is_single = vec![true; new.len()];
            partners.iter().flatten().for_each(|at| is_single[*at as usize] = false);
            if !is_single.contains(&true) || partners.iter().all(Option::is_some) {
                break;
            }
            // Any pairing at all ends in the same rows, so a hash can stand for the values.
            let mut hash = |image: SpoolSpan| {
                self.fields(image).map(|row| hasher.hash_one(Vec::from_iter(columns.iter().map(|at| &row[*at]))))
            };
            let mut single: HashMap<u64, Vec<u32>> = HashMap::new();
            for at in (0..new.len()).rev().filter(|at| is_single[*at]) {
                single.entry(hash(new[at].image)?).or_default().push(at as u32);
            }
            for (version, partner) in old.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
                *partner = single.get_mut(&hash(version.image)?).and_then(Vec::pop);
            }
        }
        Ok(partners)
    }

    /// None if the row is as it was.
    fn update(
        &mut self,
        old: SpoolSpan,
        new: &NewVersion,
        number: u32,
        claims: &mut Claims,
    ) -> Result<Option<SpoolSpan>> {
        let (old, new, search) = (self.fields(old)?, self.fields(new.image)?, self.search);
        let differs = |at: usize| old[at] != new[at];
        let mut changed = (0..old.len()).filter(|at| differs(*at) && !search.columns[*at].generated).peekable();
        if changed.peek().is_none() {
            return Ok(None);
        }
        let changed: Vec<usize> = changed.collect();
        // A role need not be allowed to set what a trigger sets beside its own change, such as `updated_at`.
        let has_own_change = changed.iter().any(|at| !search.is_set_by_trigger[*at]);
        for at in changed {
            let is_left_to_trigger = has_own_change && search.is_set_by_trigger[at];
            if (!search.columns[at].can_update && !is_left_to_trigger) || search.columns[at].always_identity {
                return Err(self.cannot_be_changed_back());
            } else if image::is_left_out(&old[at]) || image::is_left_out(&new[at]) {
                return Err(self.unreadable());
            }
        }
        for (which, index) in search.table.indexes.iter().enumerate().filter(|(_, index)| index.is_unique) {
            let places = || index.columns.iter().filter_map(|column| search.place_of(&column.name));
            let Some(column) = places().find(|at| differs(*at)) else { continue };
            let claim = |row: &Fields| {
                let values: Option<Vec<&String>> = places().map(|at| row[at].as_ref()).collect();
                values.map(|values| claims.hasher.hash_one((which, values)))
            };
            let (held, needed) = (claim(&new), claim(&old));
            claims.holders.extend(held.map(|value| (value, number)));
            claims.needs.extend(needed.map(|value| (number, value, column as u16)));
        }
        for at in (0..old.len()).filter(|at| differs(*at)) {
            self.updated[at] += 1;
        }
        let has_key = !search.table.key().is_empty();
        let is_kept = |at: &usize| !has_key || differs(*at) || search.table.is_in_key(&search.columns[*at].name);
        let columns: Vec<usize> = (0..old.len()).filter(is_kept).collect();
        let [old, new] = [old, new].map(|mut row| Some(columns.iter().map(|at| row[*at].take()).collect()));
        self.push(Row { columns: has_key.then_some(columns), old, new, ..Row::default() }).map(Some)
    }

    /// A unique index is checked row by row, so a row that holds another's old value goes back first. Where rows have
    /// taken each other's values in a circle, one of them steps aside to a spare value.
    fn in_order_of_claims(&mut self, mut lines: Vec<SpoolSpan>, claims: &Claims) -> Result<Vec<SpoolSpan>> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Waiting,
            Begun,
            Done,
        }
        let (mut states, mut order, mut spares) = (vec![State::Waiting; lines.len()], Vec::new(), 0);
        for first in 0..lines.len() {
            let mut path = vec![first];
            while let Some(&current) = path.last().filter(|at| states[**at] != State::Done) {
                states[current] = State::Begun;
                let needs = &claims.needs[claims.needs.partition_point(|need| (need.0 as usize) < current)..];
                let needs = needs.iter().take_while(|need| need.0 as usize == current);
                let holders: Vec<(usize, usize)> = needs
                    .filter_map(|(_, value, at)| Some((*claims.holders.get(value)? as usize, usize::from(*at))))
                    .collect();
                if let Some((holder, _)) = holders.iter().find(|(holder, _)| states[*holder] == State::Waiting) {
                    path.push(*holder);
                    continue;
                }
                for (holder, column) in holders.into_iter().filter(|(holder, _)| states[*holder] == State::Begun) {
                    spares += 1;
                    lines[holder] = self.with_spare(lines[holder], column, spares)?;
                }
                states[current] = State::Done;
                order.extend(path.pop());
            }
        }
        Ok(order.into_iter().map(|at| lines[at]).collect())
    }

    /// The numbers are the oids of the types.
    fn with_spare(&mut self, line: SpoolSpan, column: usize, number: u32) -> Result<SpoolSpan> {
        let mut row: Row =
            serde_json::from_str(&self.spool.read(line).map_err(unwritable)?).map_err(|_| self.unreadable())?;
        let value = match self.search.columns[column].base_oid {
            21 => Some((i16::MAX as u32).saturating_sub(number).to_string()),
            20 | 23 | 700 | 701 | 1700 => Some((i32::MAX as u32 - number).to_string()),
            25 | 1042 | 1043 => Some(format!("~{number:x}~")),
            1082 | 1114 | 1184 => Some(format!("{}-01-01", 9000 + number)),
            2950 => Some(format!("{number:032x}")),
            _ => None,
        };
        let is_unfit = row.spare.as_ref().is_some_and(|(other, _)| *other != column);
        let swapped = || {
            obstacle(format!(
                "Rows of {} have swapped unique values, and there is no spare one",
                self.search.table.name
            ))
        };
        row.spare = Some((column, value.filter(|_| !is_unfit).ok_or_else(swapped)?));
        self.push(row)
    }

    fn whole(&mut self, image: SpoolSpan, is_allowed: bool) -> Result<Fields> {
        let fields = self.fields(image)?;
        match () {
            () if !is_allowed => Err(self.cannot_be_changed_back()),
            () if fields.iter().any(image::is_left_out) => Err(self.unreadable()),
            () => Ok(fields),
        }
    }

    fn fields(&mut self, image: SpoolSpan) -> Result<Fields> {
        let (fields, width) = (image::fields(&self.spool.read(image).map_err(unwritable)?), self.search.columns.len());
        // A row without columns prints like one with a NULL.
        let mut fields = fields.filter(|fields| fields.len() == width.max(1)).ok_or_else(|| self.unreadable())?;
        fields.truncate(width);
        Ok(fields)
    }

    fn push(&mut self, row: Row) -> Result<SpoolSpan> {
        self.spool
            .push(&serde_json::to_string(&Row { table: Some(self.table), ..row }).expect("texts always serialize"))
    }

    fn cannot_be_changed_back(&self) -> Error {
        obstacle(format!("{} cannot be changed back by this role", self.search.table.name))
    }

    fn unreadable(&self) -> Error {
        obstacle(format!("A row of {} could not be read whole", self.search.table.name))
    }
}
