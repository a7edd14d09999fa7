//! Compares two objects, and keeps the most important differences.

use super::compared_object::{ComparedObject, Versions};
use std::collections::{BTreeMap, HashMap, HashSet};

const MOST_KEPT: usize = 100;

/// Kinds of object and aspects, the most important first: what breaks statements, what exposes data, what changes
/// behaviour, and what only costs time.
const IMPORTANCE: &[&[&str]] = &[
    &["schema", "extension", "table", "foreign table"],
    &["column", "type", "domain", "parent", "partition key"],
    &["row security", "policy", "view options"],
    &["constraint", "default", "view", "materialized view", "function", "procedure", "aggregate"],
    &["trigger", "event trigger", "rule", "state", "sequence", "persistence", "version"],
    &["privileges", "default privileges", "privileges on"],
    &["index"],
    &[ANYTHING_ELSE],
    &["owner", "column order"],
    &["options", "storage", "compression", "statistics", "statistics target", "tablespace", "clustering"],
    &["comment"],
    &[FOLDED_OWNERS, "line endings", "chunks"],
];
const ANYTHING_ELSE: &str = "";
const FOLDED_OWNERS: &str = "owners";
/// From this many on, differences that say the same of several objects become one.
const LEAST_FOLDED: usize = 4;

pub struct SchemaDifference {
    pub kind: String,
    pub name: String,
    /// The property that differs, or None if it is the object's existence or definition.
    pub aspect: Option<String>,
    /// None where a side has no such thing.
    pub sides: [Option<String>; 2],
    /// The columns that a partition's bound is about, on either side.
    pub parent_key: Vec<String>,
    /// How many more objects differ in the same way.
    pub more_objects: usize,
    is_derived: bool,
}

pub struct Differences {
    pub kept: Vec<SchemaDifference>,
    /// How many differences each topic has, including those that were not kept.
    pub counts: BTreeMap<String, usize>,
    /// The differences that come only from the two versions' defaults.
    pub of_versions: Vec<SchemaDifference>,
    /// The differences that tend to come by the hundred, by aspect and sides.
    repeated: BTreeMap<(String, [Option<String>; 2]), RepeatedDifference>,
    versions: Versions,
}

#[derive(Default)]
struct RepeatedDifference {
    first: Vec<SchemaDifference>,
    count: usize,
}

impl SchemaDifference {
    pub fn topic(&self) -> &str {
        let Some(aspect) = &self.aspect else { return &self.kind };
        ["privileges", "comment", "statistics target"].into_iter().find(|it| aspect.starts_with(it)).unwrap_or(aspect)
    }

    fn rank(&self) -> (bool, Option<usize>) {
        let position = |topic| IMPORTANCE.iter().position(|topics| topics.contains(&topic));
        let topic = if self.topic() == "owner" && self.more_objects > 0 { FOLDED_OWNERS } else { self.topic() };
        let rank = position(topic).or(position(ANYTHING_ELSE));
        (self.is_derived || rank == Some(IMPORTANCE.len() - 1), rank)
    }
}

impl Differences {
    pub(super) fn new(versions: Versions) -> Self {
        Self { kept: Vec::new(), counts: BTreeMap::new(), of_versions: Vec::new(), repeated: BTreeMap::new(), versions }
    }

    pub(super) fn compare(&mut self, this: Option<&ComparedObject>, other: Option<&ComparedObject>) {
        self.compare_within(None, [this, other], false);
    }

    pub(super) fn finish(&mut self) {
        for RepeatedDifference { mut first, count } in std::mem::take(&mut self.repeated).into_values() {
            if count >= LEAST_FOLDED {
                first.truncate(1);
                first[0].more_objects = count - 1;
            } else {
                // So few children are more likely tables that someone has made.
                first.iter_mut().for_each(|it| drop(it.aspect.take_if(|aspect| aspect == "chunks")));
            }
            self.kept.extend(first);
        }
        self.keep_most_important();
    }

    fn keep_most_important(&mut self) {
        self.kept.sort_by_cached_key(SchemaDifference::rank);
        self.kept.truncate(MOST_KEPT);
    }

    /// `is_explained`: the whole's definition differs, which accounts for what is derived from it.
    fn compare_within(
        &mut self,
        whole: Option<&ComparedObject>,
        items: [Option<&ComparedObject>; 2],
        is_explained: bool,
    ) {
        let Some(item) = items[0].or(items[1]) else { return };
        let difference = |aspect: Option<&str>, sides| SchemaDifference {
            kind: item.kind.to_string(),
            name: match whole {
                Some(whole) if item.kind == "column" => format!("{}.{}", whole.name, item.name),
                Some(whole) => format!("{} on {}", item.name, whole.name),
                None => item.name.clone(),
            },
            aspect: aspect.map(str::to_owned),
            sides,
            parent_key: items.iter().flatten().flat_map(|it| it.parent_key.clone()).collect(),
            more_objects: 0,
            is_derived: aspect.is_none() && items.iter().flatten().all(|it| it.is_derived),
        };
        let is_explained = is_explained && item.is_derived;
        let [Some(this), Some(other)] = items else {
            if item.is_chunk {
                self.add(difference(Some("chunks"), items.map(|item| item.map(|_| String::new()))));
            } else if !is_explained {
                let shown = |item: &ComparedObject| item.summary.clone().unwrap_or_else(|| item.definition.clone());
                self.add(difference(None, items.map(|item| item.map(shown))));
            }
            return;
        };
        if this.kind != other.kind {
            return self.add(difference(None, [this, other].map(|item| Some(item.kind.to_string()))));
        }
        let is_redefined = this.is_redefined(other, self.versions);
        if is_redefined && this.definition.replace("\r\n", "\n") == other.definition.replace("\r\n", "\n") {
            let ending = |item: &ComparedObject| if item.definition.contains("\r\n") { "CRLF" } else { "LF" };
            self.add(difference(Some("line endings"), [this, other].map(|item| Some(ending(item).to_owned()))));
        } else if is_redefined && !is_explained {
            self.add(difference(None, [this, other].map(|item| Some(item.definition.clone()))));
        }
        for aspect in this.differing_aspects(other, self.versions) {
            let found = difference(Some(aspect), [this, other].map(|it| it.aspect(aspect).map(|it| it.text.clone())));
            if this.is_version_default(other, aspect, self.versions) {
                self.of_versions.push(found)
            } else {
                self.add(found)
            }
        }
        if !is_redefined && let Some(orders) = column_orders(this, other) {
            self.add(difference(Some("column order"), orders.map(Some)));
        }
        let mut unpaired: HashMap<_, _> = other.parts.iter().map(|part| (key(part), part)).collect();
        for part in &this.parts {
            self.compare_within(Some(this), [Some(part), unpaired.remove(&key(part))], is_redefined);
        }
        for part in other.parts.iter().filter(|part| unpaired.contains_key(&key(part))) {
            self.compare_within(Some(this), [None, Some(part)], is_redefined);
        }
    }

    fn add(&mut self, difference: SchemaDifference) {
        *self.counts.entry(difference.topic().to_owned()).or_default() += 1;
        if let topic @ ("owner" | "line endings" | "chunks") = difference.topic() {
            let RepeatedDifference { first, count } =
                self.repeated.entry((topic.to_owned(), difference.sides.clone())).or_default();
            first.extend((*count < LEAST_FOLDED).then_some(difference));
            *count += 1;
            return;
        }
        self.kept.push(difference);
        if self.kept.len() >= 2 * MOST_KEPT {
            self.keep_most_important();
        }
    }
}

fn key(part: &ComparedObject) -> (&str, &str) {
    (&part.kind, &part.name)
}

/// The columns that both have, if their order differs.
fn column_orders(this: &ComparedObject, other: &ComparedObject) -> Option<[String; 2]> {
    let [these, those] = [this, other].map(|item| {
        item.parts.iter().filter(|part| part.kind == "column").map(|part| part.name.as_str()).collect::<Vec<_>>()
    });
    if these == those {
        return None;
    }
    let orders = [(&these, &those), (&those, &these)].map(|(names, others)| {
        let others: HashSet<&&str> = others.iter().collect();
        names.iter().filter(|name| others.contains(name)).copied().collect::<Vec<_>>().join(", ")
    });
    (orders[0] != orders[1]).then_some(orders)
}
