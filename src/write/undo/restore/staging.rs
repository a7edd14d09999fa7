//! Sends an undo file's rows to the server a megabyte at a time, so that one statement can use them all while we hold
//! only a few. They wait there in settings of the transaction, which need no privilege and leave nothing behind.

use super::conflicts::Conflicts;
use super::part::{Action, CHANGED, CHANGED_BY_TRIGGER, LEFT_TO_TRIGGERS, UNCHANGED, UndoPart, UndoTable};
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::write::undo::file::{Reader, Row};
use crate::write::undo::image;

const CHUNK_BYTES: usize = 1 << 20;

/// Leaves out the rows that are in conflict.
pub fn stage<'a>(
    transaction: &mut WriteTransaction,
    mut reader: Reader,
    targets: &'a [UndoTable<'a>],
    conflicts: &Conflicts,
) -> Result<Vec<UndoPart<'a>>> {
    let (mut parts, mut pending): (Vec<UndoPart>, Vec<Vec<String>>) = Default::default();
    let (mut number, mut bytes) = (0, 0);
    while let Some((table, row)) = reader.next_row()? {
        number += 1;
        if conflicts.lines.contains(&number) {
            continue;
        }
        let (target, action) = (&targets[table], Action::undoing(&row));
        let at = parts
            .iter()
            .rposition(|part| std::ptr::eq(part.target, target) && part.action == action)
            .unwrap_or_else(|| {
                parts.push(UndoPart::new(target, action));
                pending.push(Vec::new());
                parts.len() - 1
            });
        let staged = staged(&mut parts[at], number, &row, conflicts);
        bytes += staged.len();
        pending[at].push(staged);
        if bytes > CHUNK_BYTES {
            send(transaction, &mut parts, &mut pending)?;
            bytes = 0;
        }
    }
    send(transaction, &mut parts, &mut pending)?;
    Ok(parts)
}

/// The array that `UndoPart` reads: the row's number, a mark for each column, a spare value with its column, and then
/// every column's old value and every column's written one.
fn staged(part: &mut UndoPart, number: usize, row: &Row, conflicts: &Conflicts) -> String {
    let in_file = part.target.in_file;
    let (mut values, mut marks) = (vec![None; 2 * in_file.columns.len()], vec![UNCHANGED; in_file.columns.len()]);
    for (index, &at) in row.columns.iter().flatten().enumerate() {
        let [old, new] = [&row.old, &row.new].map(|side| side.as_ref().map(|values| values[index].as_deref()));
        (values[at], values[in_file.columns.len() + at]) = (old.flatten(), new.flatten());
        if old != new {
            let is_triggers =
                in_file.columns[at].by_trigger && part.action == Action::Update && !in_file.key.contains(&at);
            marks[at] = if is_triggers { CHANGED_BY_TRIGGER } else { CHANGED };
            *part.changed.entry(at).or_default() += 1;
        }
    }
    // If only triggers changed this row, their columns are the whole change, and are checked for conflicts as such.
    if !marks.contains(&CHANGED) {
        marks.iter_mut().filter(|mark| **mark != UNCHANGED).for_each(|mark| *mark = CHANGED);
    }
    for (at, mark) in marks.iter_mut().enumerate().filter(|(_, mark)| **mark == CHANGED_BY_TRIGGER) {
        part.changed_by_trigger.insert(at);
        if conflicts.later_changes.contains(&(number, at)) {
            *mark = LEFT_TO_TRIGGERS;
        }
    }
    part.rows += 1;
    part.parked_rows += u64::from(row.spare.is_some());
    part.parked_columns.extend(row.spare.as_ref().map(|(at, _)| *at));
    let (number, marks) = (number.to_string(), String::from_iter(marks));
    let spare_column = row.spare.as_ref().map(|(at, _)| at.to_string());
    let head = [Some(&*number), Some(&*marks), spare_column.as_deref(), row.spare.as_ref().map(|(_, value)| &**value)];
    image::array(head.into_iter().chain(values))
}

fn send(transaction: &mut WriteTransaction, parts: &mut [UndoPart], pending: &mut [Vec<String>]) -> Result<()> {
    let (mut calls, mut params) = (Vec::new(), Vec::new());
    for (at, (part, rows)) in parts.iter_mut().zip(pending).enumerate().filter(|(_, (_, rows))| !rows.is_empty()) {
        let name = format!("mcp_undo.part_{at}_{}", part.chunks.len());
        params.push(image::array(std::mem::take(rows).iter().map(|row| Some(row.as_str()))));
        calls.push(format!("pg_catalog.set_config('{name}', ${}, true) IS NULL", params.len()));
        part.chunks.push(name);
    }
    if calls.is_empty() {
        return Ok(());
    }
    transaction.each_text(&format!("SELECT ARRAY[{}]::pg_catalog.text", calls.join(", ")), params, &mut |_| Ok(()))
}
