//! Finds the rows that are no longer as the write left them, and shows the first few.

use super::conflict;
use super::part::{UndoPart, UndoTable};
use crate::catalog::preview::{self, ForeignKey};
use crate::db::{Batch, WriteTransaction};
use crate::error::{Error, Result};
use crate::rows::cut;
use crate::secrets::{MASK, Outlet};
use crate::write::secrecy;
use crate::write::undo::file::{Reader, Row};
use crate::write::undo::image::Fields;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashSet};

const SHOWN_ROWS: usize = 5;
const SHOWN_CHARS: usize = 200;

#[derive(Default)]
pub struct Conflicts {
    /// The rows' numbers in the file.
    pub lines: HashSet<usize>,
    /// A row's number and a column's place, where a trigger's value has changed since. That is no conflict.
    pub later_changes: HashSet<(usize, usize)>,
    /// The first rows' present values. None for one that is gone.
    shown: BTreeMap<usize, Option<Fields>>,
}

pub fn find(transaction: &mut WriteTransaction, parts: &[UndoPart]) -> Result<Conflicts> {
    let mut conflicts = Conflicts::default();
    for sql in parts.iter().filter_map(|part| part.conflicts_sql(parts)) {
        transaction.each_text(&sql, Vec::new(), &mut |line| {
            let (number, present) = line.split_once(' ').unwrap_or_default();
            let number = number.parse().unwrap_or_default();
            conflicts.lines.insert(number);
            if conflicts.shown.len() < SHOWN_ROWS {
                conflicts.shown.insert(number, serde_json::from_str(present).ok());
            }
            Ok(())
        })?;
    }
    for sql in parts.iter().filter_map(UndoPart::later_changes_sql) {
        transaction.each_text(&sql, Vec::new(), &mut |line| {
            let (number, place) = line.split_once(' ').unwrap_or_default();
            conflicts.later_changes.extend(number.parse().ok().zip(place.parse().ok()));
            Ok(())
        })?;
    }
    Ok(conflicts)
}

/// The numbers of the rows that would refer to a parent which is gone.
pub fn find_orphans(transaction: &mut WriteTransaction, parts: &[UndoPart], keys: &[ForeignKey]) -> Result<Vec<usize>> {
    let mut lines = Vec::new();
    let oids: Vec<u32> = keys.iter().map(|key| key.parent).collect();
    for parent in preview::tables(transaction, Batch::default(), &oids)?.0 {
        for key in keys.iter().filter(|key| key.parent == parent.oid) {
            let children = parts.iter().filter(|part| part.target.table.oid == key.child);
            for sql in children.filter_map(|part| part.orphans_sql(key, &parent, parts)) {
                transaction.each_text(&sql, Vec::new(), &mut |number| {
                    lines.extend(number.parse::<usize>().ok());
                    Ok(())
                })?;
            }
        }
    }
    Ok(lines)
}

impl Conflicts {
    pub fn into_error(
        mut self,
        transaction: &mut WriteTransaction,
        mut reader: Reader,
        targets: &[UndoTable],
    ) -> Result<Error> {
        let (config, mut number) = (transaction.config(), 0);
        let (mut shown, mut tables, mut fate) = (Vec::new(), Vec::new(), "changed or went");
        while let Some((table, row)) = reader.next_row()?.filter(|_| !self.shown.is_empty()) {
            number += 1;
            let (Some(present), target) = (self.shown.remove(&number), &targets[table]) else { continue };
            if present.is_none() && target.table.row_security {
                fate = "changed or went, or a policy now keeps this role from them";
            }
            let masked = secrecy::masked_columns(transaction, &config.masks, target.table)?;
            shown.push(describe(target, &row, present, &masked, Outlet::new(&config.masks)));
            tables.push(target.table.name.as_str());
        }
        tables.dedup();
        Ok(conflict(&format!("{} of its rows {fate}, the first in {}", self.lines.len(), tables.join(", ")))
            .with("conflicting_rows", self.lines.len())
            .with("conflicts", shown)
            .hint(
                "If a later write of yours did that, undo it first. With skip_conflicts, all other rows are put back.",
            ))
    }
}

/// Of a row that is there, only the columns that stand in the way.
fn describe(target: &UndoTable, row: &Row, present: Option<Fields>, masked: &[String], outlet: Outlet) -> Value {
    let (in_file, places) = (target.in_file, row.columns.as_deref().unwrap_or_default());
    let pairs = outlet.pairs_among(in_file.columns.iter().map(|column| column.name.as_str()));
    let kept = |at: usize| row.old.as_ref().or(row.new.as_ref())?[places.iter().position(|it| *it == at)?].as_deref();
    // Of a row that is gone we may not have kept the name, which may then have been a credential's.
    let label =
        |at: usize| kept(at).or_else(|| present.as_ref().map_or(Some("secret"), |values| values.get(at)?.as_deref()));
    let shown = |at: usize, value: &Option<String>| {
        let name = &in_file.columns[at].name;
        let text = value.as_ref().map(|text| match masked.contains(name) || pairs.is_secret(at, text, label) {
            true => MASK.to_owned(),
            false => cut(&outlet.cell(name, text).unwrap_or_else(|| text.clone()), SHOWN_CHARS),
        });
        (name.clone(), Value::from(text))
    };
    let [mut key, mut old, mut written, mut now] = [(); 4].map(|()| Map::new());
    for (index, &at) in places.iter().enumerate() {
        let [was, became] = [&row.old, &row.new].map(|side| side.as_ref().map(|values| &values[index]));
        let (expected, is_now) = (became.or(was).unwrap_or(&None), present.as_ref().and_then(|values| values.get(at)));
        if in_file.key.is_empty() || in_file.key.contains(&at) {
            key.extend([shown(at, expected)]);
        }
        if was != became && is_now != Some(expected) && (present.is_some() || (was.is_some() && became.is_some())) {
            old.extend(was.map(|value| shown(at, value)));
            written.extend(became.map(|value| shown(at, value)));
            now.extend(is_now.map(|value| shown(at, value)));
        }
    }
    let (old, written, now) = (row.old.as_ref().map(|_| old), row.new.as_ref().map(|_| written), present.map(|_| now));
    json!({"table": target.table.name, "key": key, "old": old, "written": written, "present": now})
}
