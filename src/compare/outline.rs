//! Objects as plain texts, which can be stored and later held against the same database.

use super::compared_object::{ComparedObject, Versions};
use super::migration::SchemaState;
use super::objects;
use super::spelling::is_same_sql;
use std::collections::BTreeMap;

pub const COLUMN_ORDER: &str = "column order";

/// By each object's kind and name, as in `table public.t`.
pub type Outlines = BTreeMap<String, Outline>;

/// By what each text is about, as in `column id: default`.
pub type Outline = BTreeMap<String, String>;

pub fn of(state: &SchemaState, versions: Versions) -> Outlines {
    let others = state.listing.others.iter().map(|other| objects::other(other, &state.listing, versions));
    let mut outlines = Outlines::new();
    for object in objects::items(&state.description, versions).into_values().chain(others) {
        let mut outline = Outline::new();
        add(&mut outline, "", &object);
        for part in &object.parts {
            add(&mut outline, &format!("{} {}", part.kind, part.name), part);
        }
        outline.extend(object.summary.filter(|_| object.kind == "table").map(|order| (COLUMN_ORDER.to_owned(), order)));
        outlines.insert(format!("{} {}", object.kind, object.name), outline);
    }
    outlines
}

/// What the two do not say alike.
pub fn differences([one, other]: [&Outline; 2], versions: Versions) -> Vec<&str> {
    let all = one.keys().chain(other.keys().filter(|about| !one.contains_key(*about)));
    let is_same =
        |about: &str| one.get(about).zip(other.get(about)).is_some_and(|(a, b)| is_same_sql([a, b], versions));
    all.map(String::as_str).filter(|about| !is_same(about)).collect()
}

/// `part` is empty for the object itself.
fn add(outline: &mut Outline, part: &str, object: &ComparedObject) {
    outline.insert(if part.is_empty() { "definition" } else { part }.to_owned(), object.definition.clone());
    for aspect in &object.aspects {
        let about = if part.is_empty() { aspect.name.to_string() } else { format!("{part}: {}", aspect.name) };
        outline.insert(about, aspect.text.clone());
    }
}
