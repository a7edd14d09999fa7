//! A typed description of any number of objects, complete enough to make them again. It takes one round trip,
//! so a large schema can be read a slice at a time. Names are bare; types and expressions are SQL, fully qualified.

mod grants;
mod listing;
mod objects;
mod parts;

pub use grants::{Grant, Ownership};
pub use listing::{Class, Listed, Listing, OtherObject};
pub use objects::{Function, OwningColumn, Relation, Sequence, Type};
pub use parts::{Column, Constraint, Index, Policy, Reaction, Statistics};

use super::oid_array;
use crate::db::{Answers, Batch};
use crate::error::Result;
use serde::de::DeserializeOwned;
use std::collections::HashMap;

/// As in `server_version_num`.
pub const LEAST_VERSION: u32 = 120000;

/// The oids of what to describe. A relation brings its parts, and the sequences that its columns own.
#[derive(Default)]
pub struct Selection {
    pub relations: Vec<u32>,
    pub functions: Vec<u32>,
    pub types: Vec<u32>,
}

pub struct Description {
    pub relations: Vec<Relation>,
    pub sequences: Vec<Sequence>,
    pub functions: Vec<Function>,
    pub types: Vec<Type>,
}

impl Description {
    pub fn ask(batch: &mut Batch, selection: &Selection) {
        let lists = [&selection.relations, &selection.functions, &selection.types];
        let [relations, functions, types] = lists.map(|oids| !oids.is_empty());
        let params = lists.map(|oids| oid_array(oids));
        for (is_needed, label, sql) in [
            (relations, "described_relations", include_str!("relations.sql")),
            (relations || types, "columns", include_str!("columns.sql")),
            (relations || types, "constraints", include_str!("constraints.sql")),
            (relations, "indexes", include_str!("indexes.sql")),
            (relations, "triggers", include_str!("triggers.sql")),
            (relations, "rules", include_str!("rules.sql")),
            (relations, "policies", include_str!("policies.sql")),
            (relations, "statistics", include_str!("statistics.sql")),
            (relations, "sequences", include_str!("sequences.sql")),
            (functions, "functions", include_str!("functions.sql")),
            (types, "types", include_str!("types.sql")),
        ] {
            if is_needed {
                batch.look_up(label, sql, &params.each_ref().map(String::as_str));
            }
        }
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        let mut columns = Parts::read(answers, "columns", |it: &Column| it.relation)?;
        let mut constraints = Parts::read(answers, "constraints", |it: &Constraint| (it.relation, it.domain))?;
        let mut indexes = Parts::read(answers, "indexes", |it: &Index| it.relation)?;
        let mut triggers = Parts::read(answers, "triggers", |it: &Reaction| it.relation)?;
        let mut rules = Parts::read(answers, "rules", |it: &Reaction| it.relation)?;
        let mut policies = Parts::read(answers, "policies", |it: &Policy| it.relation)?;
        let mut statistics = Parts::read(answers, "statistics", |it: &Statistics| it.relation)?;

        let mut relations: Vec<Relation> = answers.rows("described_relations")?;
        for relation in &mut relations {
            relation.columns = columns.take(relation.oid);
            relation.constraints = constraints.take((relation.oid, 0));
            relation.indexes = indexes.take(relation.oid);
            relation.triggers = triggers.take(relation.oid);
            relation.rules = rules.take(relation.oid);
            relation.policies = policies.take(relation.oid);
            relation.statistics = statistics.take(relation.oid);
        }
        let mut types: Vec<Type> = answers.rows("types")?;
        for each in &mut types {
            each.columns = columns.take(each.relation);
            each.constraints = constraints.take((0, each.oid));
        }
        Ok(Self { relations, sequences: answers.rows("sequences")?, functions: answers.rows("functions")?, types })
    }

    pub fn sequences_of(&self, relation: &Relation) -> Vec<&Sequence> {
        let is_owned = |it: &&Sequence| it.column.as_ref().is_some_and(|column| column.relation == relation.oid);
        self.sequences.iter().filter(is_owned).collect()
    }
}

/// A lookup's rows, by the object that they belong to.
struct Parts<Key, Part>(HashMap<Key, Vec<Part>>);

impl<Key: std::hash::Hash + Eq, Part: DeserializeOwned> Parts<Key, Part> {
    fn read(answers: &Answers, label: &str, key: fn(&Part) -> Key) -> Result<Self> {
        let mut parts: HashMap<Key, Vec<Part>> = HashMap::new();
        for part in answers.rows(label)? {
            parts.entry(key(&part)).or_default().push(part);
        }
        Ok(Self(parts))
    }

    fn take(&mut self, key: Key) -> Vec<Part> {
        self.0.remove(&key).unwrap_or_default()
    }
}
