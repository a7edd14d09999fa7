//! Finds what differs between two databases' schemas.
//!
//! Both are listed, and objects are paired by name. Then the same slice of pairs is read from both sides at once, each
//! in a transaction of its own, which bounds our memory and the servers' locks.

mod compared_object;
mod differences;
pub mod migration;
mod objects;
pub mod outline;
mod pairing;
mod privileges;
mod relations;
mod renaming;
pub mod rows;
mod sides;
mod spelling;
mod type_change;

pub use compared_object::{ComparedObject, Versions};
pub use differences::{Differences, SchemaDifference};
pub use pairing::Pair;
pub use type_change::keeps_every_value;

use crate::catalog::description::{
    BY_INDEX, Dependency, DependencyEnd, Description, LEAST_VERSION, Listing, ObjectClass, OtherObject, Selection,
};
use crate::db::{Batch, Session};
use crate::error::{Error, Kind, Result};
use crate::rows::cut;
use migration::{Migration, SchemaState};
use renaming::SchemaRenaming;
use sides::Sides;
use std::collections::BTreeSet;

const SLICE_OBJECTS: usize = 500;

pub struct Comparison {
    pub differences: Differences,
    /// Major versions.
    pub versions: [u32; 2],
    /// The kinds of object that are there, and are compared only by name.
    pub known_by_name: BTreeSet<String>,
}

pub struct ComparedMigration {
    pub migration: Migration,
    /// The other side, from which the steps take their texts.
    pub target: Description,
    pub known_by_name: BTreeSet<String>,
}

/// What to compare.
#[derive(Clone, Copy)]
pub struct ComparedSides<'a> {
    /// They name the sides in errors.
    pub labels: &'a [String; 2],
    /// Each side's schema, or None for all. The second is read as if it had the name of the first.
    pub schemas: Option<[&'a str; 2]>,
}

/// `other` must have a branch of the call's watch.
pub fn run(this: &mut Session, other: Session, compared: ComparedSides) -> Result<Comparison> {
    let mut sides = Sides::new(this, other, compared.labels);
    let (listings, versions) = list(&mut sides, compared)?;
    let mut differences = Differences::new(versions);
    let schemas = pairing::shared_schemas(&listings);
    compare_others(&listings, &schemas, versions, &mut differences);
    let mut pairs = pairing::pairs(&listings, versions);
    pairing::keep_unexplained(&mut pairs, &schemas);
    for slice in pairs.chunks(SLICE_OBJECTS) {
        let mut items = describe(&mut sides, slice, compared)?.map(|it| objects::items(&it, versions));
        for pair in slice {
            let [this, other] = [0, 1].map(|side| items[side].remove(&(pair.class, pair.oids[side]?)));
            differences.compare(this.as_ref(), other.as_ref());
        }
    }
    differences.finish();
    Ok(Comparison { differences, versions: versions.0, known_by_name: known_by_name(&listings) })
}

/// Reads both sides whole, and writes what makes this one like the other.
pub fn migrate(this: &mut Session, other: Session, compared: ComparedSides) -> Result<ComparedMigration> {
    let mut sides = Sides::new(this, other, compared.labels);
    let (listings, versions) = list(&mut sides, compared)?;
    let (pairs, known_by_name) = (pairing::pairs(&listings, versions), known_by_name(&listings));
    let mut states =
        listings.map(|listing| SchemaState { listing, description: Description::default(), dependencies: Vec::new() });
    for slice in pairs.chunks(SLICE_OBJECTS) {
        for (state, description) in states.iter_mut().zip(describe(&mut sides, slice, compared)?) {
            state.description.append(description);
        }
        let dependencies = sides.read(selections(slice), ask_for_dependents, Dependency::read)?;
        states.iter_mut().zip(dependencies).for_each(|(state, found)| state.dependencies.extend(found));
    }
    let migration = migration::between(&states, &pairs, versions, None);
    let [_, SchemaState { description: target, .. }] = states;
    Ok(ComparedMigration { migration, target, known_by_name })
}

fn list(sides: &mut Sides, compared: ComparedSides) -> Result<([Listing; 2], Versions)> {
    let wanted = [0, 1].map(|side| compared.schemas.map(|names| names[side].to_owned()));
    let mut listings = sides.read(wanted, |batch, it| Listing::ask(batch, it.as_deref()), Listing::read)?;
    if let Some(side) = listings.iter().position(|listing| listing.version < LEAST_VERSION) {
        return Err(Error::arguments(format!(
            "pg_compare needs PostgreSQL 12, and {} is older.",
            compared.labels[side]
        ))
        .hint("Use pg_schema on each side."));
    }
    let has_schema = listings.each_ref().map(|listing| listing.others.iter().any(|object| object.kind == "schema"));
    let not_found =
        |message| Err(Error::new(Kind::NotFound, message).hint("Pass a name from pg_list_schemas, without quotes."));
    match compared.schemas {
        Some([this, other]) if this != other && !has_schema[1] => {
            return not_found(format!("The other side has no schema {}", cut(other, 64)));
        }
        Some([this, _]) if has_schema == [false; 2] => {
            return not_found(format!("Neither side has a schema {} to compare", cut(this, 64)));
        }
        Some([this, other]) if this != other => SchemaRenaming { from: other, to: this }.listing(&mut listings[1]),
        _ => {}
    }
    let versions = Versions(listings.each_ref().map(|listing| listing.version / 10000));
    Ok((listings, versions))
}

fn describe(sides: &mut Sides, slice: &[Pair], compared: ComparedSides) -> Result<[Description; 2]> {
    let mut descriptions = sides.read(selections(slice), ask_for_slice, Description::read)?;
    if let Some([to, from]) = compared.schemas.filter(|[this, other]| this != other) {
        SchemaRenaming { from, to }.description(&mut descriptions[1]);
    }
    Ok(descriptions)
}

fn compare_others(
    listings: &[Listing; 2],
    shared_schemas: &BTreeSet<String>,
    versions: Versions,
    differences: &mut Differences,
) {
    let is_unexplained = |object: &&OtherObject| {
        matches!(object.kind.as_str(), "schema" | "extension" | "privileges on")
            || object.schema.as_ref().is_none_or(|schema| shared_schemas.contains(schema))
    };
    for pair in pairing::other_pairs(listings.each_ref(), versions) {
        let [this, other] = [0, 1]
            .map(|side| pair[side].filter(is_unexplained).map(|it| objects::other(it, &listings[side], versions)));
        differences.compare(this.as_ref(), other.as_ref());
    }
}

/// The kinds whose details are not read.
fn known_by_name(listings: &[Listing; 2]) -> BTreeSet<String> {
    let others = listings.iter().flat_map(|listing| &listing.others);
    others.filter(|object| object.definition.is_none()).map(|object| object.kind.clone()).collect()
}

fn ask_for_slice(batch: &mut Batch, selection: &Selection) {
    batch.command(BY_INDEX);
    Description::ask(batch, selection);
}

fn ask_for_dependents(batch: &mut Batch, selection: &Selection) {
    batch.command(BY_INDEX);
    Dependency::ask(batch, selection, DependencyEnd::Needed);
}

fn selections(slice: &[Pair]) -> [Selection; 2] {
    [0, 1].map(|side| {
        let oids = |class| slice.iter().filter(|pair| pair.class == class).filter_map(|pair| pair.oids[side]).collect();
        Selection {
            relations: oids(ObjectClass::Relation),
            functions: oids(ObjectClass::Function),
            types: oids(ObjectClass::Type),
        }
    })
}
