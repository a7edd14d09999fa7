//! Writes a migration's review as members of a result.

use super::size::{chars, largest_fitting};
use crate::analysis::diagnosis::readable_bytes;
use crate::review::{Blocks, Review, ReviewEntry, TableUse, TableWork};
use serde_json::{Map, Value, json};

const SHOWN_OTHER_TABLES: usize = 10;
const SHOWN_LINES: usize = 20;

/// Returns `review` and, unless they are empty, `not_judged`, `left_out` and `advice`. Entries that do not fit
/// are left out, the harmless ones first.
pub fn members(review: &Review, budget: usize) -> Map<String, Value> {
    let mut by_weight: Vec<(usize, &ReviewEntry)> = review.entries.iter().enumerate().collect();
    by_weight.sort_by_cached_key(|(_, it)| {
        std::cmp::Reverse((it.blocks_while_working(), !it.warnings.is_empty(), it.main.blocks, it.main.bytes))
    });
    let with_first = |count: usize| {
        let (shown, left_out) = by_weight.split_at(count);
        let mut shown = shown.to_vec();
        shown.sort_by_key(|(index, _)| *index);
        let mut members = Map::new();
        members.insert("review".into(), shown.iter().map(|(_, it)| entry(it)).collect());
        if !left_out.is_empty() {
            let long = left_out.iter().filter(|(_, it)| it.blocks_while_working()).count();
            let text = format!("{} entries, of which {long} block a table while they scan or rewrite", left_out.len());
            members.insert("left_out".into(), text.into());
        }
        if !review.not_judged.is_empty() {
            members.insert("not_judged".into(), not_judged(review));
        }
        if shown.iter().any(|(_, it)| it.safer.len() > 1 || !it.held.is_empty()) {
            let advice = "A lock is held until commit. Run each statement of safer, and any that has still_locked, in \
                          a call of its own.";
            members.insert("advice".into(), advice.into());
        }
        members
    };
    with_first(largest_fitting(by_weight.len(), |count| chars(&with_first(count)) <= budget).unwrap_or(0))
}

fn entry(entry: &ReviewEntry) -> Value {
    let mut object = Map::new();
    object.insert("line".into(), entry.line.into());
    object.extend(table_use(&entry.main, true));
    if !entry.others.is_empty() {
        let mut others: Vec<Value> =
            entry.others.iter().take(SHOWN_OTHER_TABLES).map(|each| table_use(each, false).into()).collect();
        if entry.others.len() > SHOWN_OTHER_TABLES {
            others.push(format!("…[{} more]", entry.others.len() - SHOWN_OTHER_TABLES).into());
        }
        object.insert("also_locks".into(), others.into());
    }
    if !entry.held.is_empty() {
        let held = |(line, each): &(usize, TableUse)| json!({"table": each.table, "since_line": line, "blocks": each.blocks.name()});
        object.insert("still_locked".into(), entry.held.iter().map(held).collect());
    }
    if !entry.safer.is_empty() {
        object.insert("safer".into(), (entry.safer.join(";\n") + ";").into());
    }
    if !entry.warnings.is_empty() {
        object.insert("warning".into(), entry.warnings.join(" ").into());
    }
    object.into()
}

fn table_use(each: &TableUse, is_main: bool) -> Map<String, Value> {
    let shows_work = is_main || each.work != TableWork::None;
    let mut object = Map::new();
    object.insert("table".into(), each.table.as_str().into());
    if shows_work {
        object.insert("size".into(), readable_bytes(each.bytes as i64).into());
    }
    if each.partitions > 0 && each.blocks != Blocks::Nothing {
        object.insert("partitions".into(), each.partitions.into());
    }
    object.insert("lock".into(), each.lock.name().into());
    object.insert("blocks".into(), each.blocks.name().into());
    if shows_work {
        object.insert("work".into(), each.work.name().into());
    }
    object
}

/// Lines with the same reason go together.
fn not_judged(review: &Review) -> Value {
    let mut reasons: Vec<(&str, Vec<Value>)> = Vec::new();
    for (line, reason) in review.not_judged.iter().take(SHOWN_LINES) {
        match reasons.iter_mut().find(|(known, _)| known == reason) {
            Some((_, lines)) => lines.push((*line).into()),
            None => reasons.push((reason, vec![(*line).into()])),
        }
    }
    let mut list: Vec<Value> = reasons.into_iter().map(|(why, lines)| json!({"lines": lines, "why": why})).collect();
    if review.not_judged.len() > SHOWN_LINES {
        list.push(format!("…[{} more]", review.not_judged.len() - SHOWN_LINES).into());
    }
    list.into()
}
