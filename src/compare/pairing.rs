//! Pairs the two sides' objects by name.

use super::compared_object::Versions;
use super::spelling::comparable_name;
use crate::catalog::description::{ListedObject, Listing, ObjectClass, OtherObject};
use std::collections::{BTreeMap, BTreeSet, HashSet};

pub struct Pair {
    pub class: ObjectClass,
    pub oids: [Option<u32>; 2],
    schema: String,
    /// On the last side that has it: the table of which it is a partition or a sequence.
    table: Option<u32>,
}

pub fn shared_schemas(listings: &[Listing; 2]) -> BTreeSet<String> {
    let [these, those] = listings.each_ref().map(|listing| {
        let schemas = listing.others.iter().filter(|object| object.kind == "schema");
        schemas.filter_map(|schema| schema.schema.clone()).chain(["pg_catalog".to_owned()]).collect::<HashSet<_>>()
    });
    these.intersection(&those).cloned().collect()
}

/// In the order of their names, which keeps a table and its sequences together.
pub fn pairs(listings: &[Listing; 2], versions: Versions) -> Vec<Pair> {
    let mut by_name = BTreeMap::new();
    for (side, listing) in listings.iter().enumerate() {
        for &ListedObject { class, oid, ref schema, ref name, ref arguments, table } in &listing.listed {
            let key = (schema, name, class, arguments.as_ref().map(|types| comparable_name(types, versions)));
            let pair = by_name.entry(key).or_insert(Pair { class, oids: [None; 2], schema: schema.clone(), table });
            (pair.oids[side], pair.table) = (Some(oid), table);
        }
    }
    by_name.into_values().collect()
}

/// Leaves out what is missing only because its schema or table is missing.
pub fn keep_unexplained(pairs: &mut Vec<Pair>, shared_schemas: &BTreeSet<String>) {
    pairs.retain(|pair| shared_schemas.contains(&pair.schema));
    let relations = pairs.iter().filter(|pair| pair.class == ObjectClass::Relation);
    let lone_relations: HashSet<(usize, u32)> = relations.filter_map(Pair::alone).collect();
    pairs.retain(|pair| {
        !pair.alone().zip(pair.table).is_some_and(|((side, _), table)| lone_relations.contains(&(side, table)))
    });
}

/// Pairs the objects that a listing holds in full.
pub fn other_pairs(listings: [&Listing; 2], versions: Versions) -> Vec<[Option<&OtherObject>; 2]> {
    let mut by_name: BTreeMap<_, [Option<&OtherObject>; 2]> = BTreeMap::new();
    for (side, listing) in listings.into_iter().enumerate() {
        for object in &listing.others {
            by_name.entry((&object.kind, comparable_name(&object.name, versions))).or_default()[side] = Some(object);
        }
    }
    by_name.into_values().collect()
}

impl Pair {
    pub fn new(class: ObjectClass, oids: [Option<u32>; 2]) -> Self {
        Self { class, oids, schema: String::new(), table: None }
    }

    /// The side and the oid, if only one side has it.
    fn alone(&self) -> Option<(usize, u32)> {
        match self.oids {
            [Some(oid), None] => Some((0, oid)),
            [None, Some(oid)] => Some((1, oid)),
            _ => None,
        }
    }
}
