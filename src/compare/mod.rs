//! Finds what differs between two databases' schemas.
//!
//! Both are listed, and objects are paired by name. Then the same slice of pairs is read from both sides at once, each
//! in a transaction of its own, which bounds our memory and the servers' locks.

mod compared_object;
mod differences;
mod objects;
mod pairing;
mod privileges;
mod relations;
mod sides;
mod spelling;

pub use differences::{Differences, SchemaDifference};

use crate::catalog::description::{Description, LEAST_VERSION, Listing, ObjectClass, Selection};
use crate::db::{Batch, Session};
use crate::error::{Error, Kind, Result};
use crate::rows::cut;
use compared_object::{ComparedObject, Versions};
use pairing::Pair;
use sides::Sides;
use std::collections::{BTreeMap, BTreeSet};

const SLICE_OBJECTS: usize = 500;

pub struct Comparison {
    pub differences: Differences,
    /// Major versions.
    pub versions: [u32; 2],
    /// The kinds of object that are there, and are compared only by name.
    pub known_by_name: BTreeSet<String>,
}

/// `labels` name the sides in errors. `other` must have a branch of the call's watch.
pub fn run(this: &mut Session, other: Session, labels: &[String; 2], schema: Option<&str>) -> Result<Comparison> {
    let mut sides = Sides::new(this, other, labels);
    let wanted = schema.map(str::to_owned);
    let listings =
        sides.read([wanted.clone(), wanted], |batch, it| Listing::ask(batch, it.as_deref()), Listing::read)?;
    if let Some(side) = listings.iter().position(|listing| listing.version < LEAST_VERSION) {
        return Err(Error::arguments(format!("pg_compare needs PostgreSQL 12, and {} is older.", labels[side]))
            .hint("Use pg_schema on each side."));
    }
    let versions = Versions(listings.each_ref().map(|listing| listing.version / 10000));
    if let Some(schema) = schema
        && !listings.iter().flat_map(|listing| &listing.others).any(|object| object.kind == "schema")
    {
        return Err(Error::new(Kind::NotFound, format!("Neither side has a schema {} to compare", cut(schema, 64)))
            .hint("Pass a name from pg_list_schemas, without quotes."));
    }

    let mut differences = Differences::new(versions);
    let schemas = pairing::shared_schemas(&listings);
    let known_by_name = compare_others(&listings, &schemas, versions, &mut differences);
    let pairs = pairing::pairs(listings.map(|listing| listing.listed), &schemas, versions);
    for slice in pairs.chunks(SLICE_OBJECTS) {
        let descriptions = sides.read([0, 1].map(|side| selection(slice, side)), ask_for_slice, Description::read)?;
        let mut items = descriptions.map(|description| objects::items(&description, versions));
        for pair in slice {
            let [this, other] = [0, 1].map(|side| items[side].remove(&(pair.class, pair.oids[side]?)));
            differences.compare(this.as_ref(), other.as_ref());
        }
    }
    differences.keep_most_important();
    Ok(Comparison { differences, versions: versions.0, known_by_name })
}

/// Returns the kinds whose details were not compared.
fn compare_others(
    listings: &[Listing; 2],
    shared_schemas: &BTreeSet<String>,
    versions: Versions,
    differences: &mut Differences,
) -> BTreeSet<String> {
    let mut pairs: BTreeMap<(&str, String), [Option<ComparedObject>; 2]> = BTreeMap::new();
    let mut known_by_name = BTreeSet::new();
    for (side, listing) in listings.iter().enumerate() {
        for object in &listing.others {
            let stands_alone = matches!(object.kind.as_str(), "schema" | "extension" | "privileges on");
            if !stands_alone && object.schema.as_ref().is_some_and(|schema| !shared_schemas.contains(schema)) {
                continue;
            }
            let key = (object.kind.as_str(), spelling::comparable_name(&object.name, versions));
            pairs.entry(key).or_default()[side] = Some(objects::other(object, listing, versions));
            if object.definition.is_none() {
                known_by_name.insert(object.kind.clone());
            }
        }
    }
    for [this, other] in pairs.values() {
        differences.compare(this.as_ref(), other.as_ref());
    }
    known_by_name
}

fn ask_for_slice(batch: &mut Batch, selection: &Selection) {
    // The planner would rather scan a whole catalog for each slice.
    batch.command("SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off");
    Description::ask(batch, selection);
}

fn selection(slice: &[Pair], side: usize) -> Selection {
    let oids = |class| slice.iter().filter(|pair| pair.class == class).filter_map(|pair| pair.oids[side]).collect();
    Selection {
        relations: oids(ObjectClass::Relation),
        functions: oids(ObjectClass::Function),
        types: oids(ObjectClass::Type),
    }
}
