//! The result of `pg_compare {table}`.

use crate::compare::rows::{Example, ExampleRow, Finding, Layout, RowComparison};
use crate::output::size;
use crate::rows::{Cell, prefix};
use crate::secrets::MASK;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

const SHOWN_CHARS: usize = 100;
/// Of those, the ones before a late difference.
const LEAD_CHARS: usize = 30;
const SIDES: [&str; 2] = ["this", "other"];
const NO_KEY: &str = "No primary key or unique NOT NULL index has its columns on both sides, so whole rows were \
    counted. A changed row is on each side only.";
const NOT_COUNTED: &str = "The counts are lower bounds: too many rows differ, and those in not_counted hold more.";

pub struct MaskedComparison {
    pub layout: Layout,
    pub comparison: RowComparison,
    /// Positions in `Layout::columns`.
    pub masked: BTreeSet<usize>,
    pub row_security: [Vec<String>; 2],
}

pub fn write(compared: &MaskedComparison, labels: &[String; 2], budget: usize) -> Value {
    let RowComparison { tally, .. } = &compared.comparison;
    let findings =
        [("only_in_this", &tally.only_in[0]), ("only_in_other", &tally.only_in[1]), ("differing", &tally.differing)];
    let with_examples = |most: usize| {
        let mut result = heading(compared, labels);
        let mut shown_columns = BTreeSet::new();
        for (name, finding) in findings.into_iter().take(if compared.layout.key.is_some() { 3 } else { 2 }) {
            result[name] = describe(compared, finding, most, &mut shown_columns);
        }
        let masked = compared.masked.intersection(&shown_columns).map(|at| compared.layout.name(*at));
        add_list(&mut result, "masked", masked.collect());
        add_limits(&mut result, compared, labels);
        result
    };
    let most = findings.iter().map(|(_, finding)| finding.examples.len()).max().unwrap_or(0);
    with_examples((1..=most).rev().find(|most| size::chars(&with_examples(*most)) <= budget).unwrap_or(0))
}

fn heading(MaskedComparison { layout, comparison, .. }: &MaskedComparison, labels: &[String; 2]) -> Value {
    let [this, other] = [0, 1].map(|side| format!("{}.{}", labels[side], layout.tables[side].name));
    let key = layout.key.as_ref().map(|key| key.iter().map(|at| layout.name(*at)).collect::<Vec<_>>());
    json!({"this": this, "other": other, "key": key, "row_counts": comparison.rows})
}

fn describe(compared: &MaskedComparison, finding: &Finding, most: usize, shown_columns: &mut BTreeSet<usize>) -> Value {
    let mut examples: Vec<Value> =
        finding.examples.iter().take(most).filter_map(|it| example(compared, it, shown_columns)).collect();
    // The order of the hashes would say something about a masked key. Shorter first puts whole numbers in order.
    examples.sort_by_cached_key(|example| {
        let key = example["key"].to_string();
        (key.len(), key, example.to_string())
    });
    let mut described = json!({"count": finding.count});
    add_list(&mut described, "examples", examples);
    described
}

/// None if a view gave other rows when it was read again.
fn example(compared: &MaskedComparison, example: &Example, shown_columns: &mut BTreeSet<usize>) -> Option<Value> {
    let MaskedComparison { layout, comparison, .. } = compared;
    let sides = example.rows.iter().zip(&comparison.examples);
    let rows: Vec<&ExampleRow> =
        sides.filter_map(|(hash, rows)| Some(rows.get(&(*hash)?.row))).collect::<Option<_>>()?;
    let mut members = |columns: Vec<usize>, value: &dyn Fn(usize) -> Value| -> Map<String, Value> {
        shown_columns.extend(&columns);
        columns.into_iter().map(|at| (layout.name(at).to_owned(), value(at))).collect()
    };
    let (all, first) = (0..layout.columns.len(), |at: usize| shown(&rows[0].cells[at]));
    let mut entry = match &layout.key {
        Some(key) => json!({"key": members(key.clone(), &first)}),
        None => json!({"row": members(all.clone().collect(), &first)}),
    };
    if let [this, other] = rows[..] {
        let differing = all.filter(|at| this.hashes[*at] != other.hashes[*at]);
        let pairs: BTreeMap<_, _> = differing.map(|at| (at, shown_pair([&this.cells[at], &other.cells[at]]))).collect();
        entry["columns"] = members(pairs.keys().copied().collect(), &|at| json!(pairs[&at].0)).into();
        for (at, (_, place)) in pairs.into_iter().filter(|(_, (_, place))| !place.is_null()) {
            entry["differ_at"][layout.name(at)] = place;
        }
    }
    if example.count > 1 {
        entry["times"] = example.count.into();
    }
    Some(entry)
}

fn shown(cell: &Cell) -> Value {
    cell.narrowed(SHOWN_CHARS).to_json()
}

/// Two values that differ, and where, or null if their starts show it. It sees only masked text, and counts no
/// characters past a mask, since either would tell about the secret.
fn shown_pair(cells: [&Cell; 2]) -> ([Value; 2], Value) {
    let starts = cells.map(shown);
    let [Some(this), Some(other)] = cells.map(|cell| match cell {
        Cell::Text(text) => Some((text, text.chars().count())),
        Cell::Prefix(start, length) => Some((start, *length)),
        _ => None,
    }) else {
        return (starts, Value::Null);
    };
    let alike = this.0.chars().zip(other.0.chars()).take_while(|(this, other)| this == other).count();
    let common = prefix(this.0, alike);
    let has_mask = common.contains(MASK);
    if alike < SHOWN_CHARS || !cells.iter().any(|cell| cell.narrowed(SHOWN_CHARS).is_cut()) {
        return (starts, Value::Null);
    }
    if this.0 == other.0 || cells.iter().any(|cell| matches!(cell, Cell::Prefix(start, _) if start == common)) {
        let place = match has_mask {
            true if cells.iter().any(|cell| cell.is_cut()) => "a masked part, or far into the value".to_owned(),
            true => "a masked part".to_owned(),
            false => format!("after {alike}"),
        };
        return (starts, place.into());
    }
    let skipped = prefix(common, alike - LEAD_CHARS).len();
    let around = |(text, length): (&String, usize)| {
        Cell::Prefix(format!("…{}", prefix(&text[skipped..], SHOWN_CHARS)), length).to_json()
    };
    ([this, other].map(around), if has_mask { Value::Null } else { (alike + 1).into() })
}

/// Adds what was not compared, or may mislead.
fn add_limits(result: &mut Value, compared: &MaskedComparison, labels: &[String; 2]) {
    let MaskedComparison { layout, comparison, row_security, .. } = compared;
    for (side, names) in SIDES.iter().zip(&layout.one_sided) {
        add_list(result, &format!("columns_only_in_{side}"), names.clone());
    }
    add_list(result, "unreadable_columns", layout.unreadable.clone());
    for [this, other] in layout.columns.iter().filter(|[this, other]| this.built_in_type != other.built_in_type) {
        result["types"][&this.name] = json!([this.declared_type, other.declared_type]);
    }
    let mut notes = Vec::from_iter(layout.key.is_none().then(|| NO_KEY.to_owned()));
    if comparison.tally.not_counted != [0, 0] {
        result["not_counted"] = json!(comparison.tally.not_counted);
        notes.push(NOT_COUNTED.to_owned());
    }
    let secured: BTreeSet<&str> =
        (0..2).filter(|side| !row_security[*side].is_empty()).map(|it| &*labels[it]).collect();
    if !secured.is_empty() {
        result["row_security"] = json!(row_security.iter().flatten().collect::<BTreeSet<_>>());
        notes.push(format!("Row security may have hidden rows in {}.", Vec::from_iter(secured).join(" and ")));
    }
    if !notes.is_empty() {
        result["note"] = notes.join(" ").into();
    }
}

fn add_list(result: &mut Value, name: &str, list: Vec<impl Into<Value>>) {
    if !list.is_empty() {
        result[name] = list.into();
    }
}
