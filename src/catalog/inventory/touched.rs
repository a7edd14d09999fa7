//! Pairs the catalog's rows before and after by object id.

use crate::catalog::description::ObjectClass;
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};

pub struct TouchedObject {
    pub fate: Fate,
    /// Before and after. One that only had a part added or dropped may be known on one side alone.
    pub sides: [Option<ObjectEntries>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Made,
    Dropped,
    Changed,
    OnlyLocked,
}

pub struct ObjectEntries {
    pub whole: Entry,
    pub parts: Vec<Entry>,
}

/// What the catalog holds about an object, or about one of its parts.
#[derive(Deserialize)]
pub struct Entry {
    pub kind: EntryKind,
    pub oid: u32,
    /// A column's, or else 0.
    pub number: i16,
    pub whole: u32,
    pub name: String,
    /// 0 and empty for a part that has no schema of its own.
    pub schema_oid: u32,
    pub schema: String,
    /// It is renamed along with another: a parent's column, or a key's index.
    pub follows: bool,
    /// Differs after any change but one of name.
    pub stamp: String,
    /// A function's argument types.
    pub arguments: Option<String>,
    /// `e` for a part of an extension, and `i` for what the server made along with another object.
    tie: Option<char>,
    is_ours: bool,
    evidence: Option<Evidence>,
}

/// In the order in which names are put back.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    Column,
    Constraint,
    Trigger,
    Rule,
    Policy,
    Label,
    Statistics,
    Function,
    Index,
    Relation,
    Type,
    Schema,
    Other,
    /// It only says why an object is listed.
    Found,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
enum Evidence {
    /// On the old side, the change may be another session's, or one that was rolled back.
    ChangedRow,
    LockOnPart,
    OwnLock,
}

impl TouchedObject {
    /// As it was, or else as it is.
    pub fn entry(&self) -> &Entry {
        &self.sides.iter().flatten().next().expect("an object is on some side").whole
    }

    pub fn class(&self) -> Option<ObjectClass> {
        match self.entry().kind {
            EntryKind::Relation => Some(ObjectClass::Relation),
            EntryKind::Function => Some(ObjectClass::Function),
            EntryKind::Type => Some(ObjectClass::Type),
            _ => None,
        }
    }

    /// Whether it came or went as a part of an extension.
    pub fn follows_extension(&self) -> bool {
        self.entry().tie == Some('e') && matches!(self.fate, Fate::Made | Fate::Dropped)
    }

    /// For an object that stays: each entry that it had, itself first, with what that is now.
    pub fn old_entries(&self) -> Vec<(&Entry, Option<&Entry>)> {
        let [Some(old), Some(new)] = &self.sides else { return Vec::new() };
        let now: HashMap<_, _> = new.entries().map(|entry| (entry.id(), entry)).collect();
        old.entries().map(|entry| (entry, now.get(&entry.id()).copied())).collect()
    }
}

impl ObjectEntries {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::once(&self.whole).chain(&self.parts)
    }

    pub fn part(&self, kind: EntryKind, name: &str) -> Option<&Entry> {
        self.parts.iter().find(|part| part.kind == kind && part.name == name)
    }
}

impl Entry {
    pub fn id(&self) -> (u32, i16) {
        (self.oid, self.number)
    }

    pub fn has_name_of(&self, other: &Self) -> bool {
        self.name == other.name && self.schema_oid == other.schema_oid
    }
}

pub(super) fn pair(entries: [Vec<Entry>; 2]) -> BTreeMap<u32, TouchedObject> {
    let evidence: HashMap<u32, Evidence> = entries[0].iter().filter_map(|it| Some((it.oid, it.evidence?))).collect();
    let [mut before, after] = entries.map(by_object);
    let mut objects = BTreeMap::new();
    for (oid, new) in after {
        let mut object = TouchedObject { fate: Fate::Changed, sides: [before.remove(&oid), Some(new)] };
        let is_same = |(old, new): &(&Entry, Option<&Entry>)| {
            old.kind != EntryKind::Other && new.is_some_and(|new| new.stamp == old.stamp && new.has_name_of(old))
        };
        object.fate = match &object.sides {
            [None, Some(new)] if new.whole.is_ours => Fate::Made,
            [Some(old), Some(new)]
                if old.parts.len() == new.parts.len() && object.old_entries().iter().all(is_same) =>
            {
                Fate::OnlyLocked
            }
            _ => Fate::Changed,
        };
        objects.insert(oid, object);
    }
    for (oid, old) in before {
        let fate = match evidence.get(&oid) {
            Some(Evidence::OwnLock) => Fate::Dropped,
            Some(Evidence::LockOnPart) => Fate::Changed,
            _ => continue,
        };
        objects.insert(oid, TouchedObject { fate, sides: [Some(old), None] });
    }
    objects
}

fn by_object(entries: Vec<Entry>) -> BTreeMap<u32, ObjectEntries> {
    let (wholes, parts): (Vec<Entry>, Vec<Entry>) =
        entries.into_iter().partition(|it| it.kind >= EntryKind::Relation || it.kind == EntryKind::Function);
    let is_wanted = |whole: &Entry| {
        let is_temporary = whole.schema.starts_with("pg_temp_") || whole.schema.starts_with("pg_toast");
        whole.kind != EntryKind::Found && !is_temporary && (whole.tie != Some('i') || whole.kind == EntryKind::Relation)
    };
    let mut objects: BTreeMap<u32, ObjectEntries> = wholes
        .into_iter()
        .filter(is_wanted)
        .map(|whole| (whole.oid, ObjectEntries { whole, parts: Vec::new() }))
        .collect();
    for part in parts {
        objects.entry(part.whole).and_modify(|object| object.parts.push(part));
    }
    objects
}
