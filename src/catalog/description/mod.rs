//! The full model: a typed description of any number of objects, complete enough to make them again. It takes one
//! round trip, so a large schema can be read a slice at a time. The server locks each relation that it prints.
//! Names are bare; types and expressions are SQL, fully qualified.

mod dependencies;
mod grants;
mod listing;
mod objects;
mod parts;

pub use dependencies::{Dependency, DependencyEnd, ObjectAddress};
pub use grants::{Grant, Ownership};
pub use listing::{ListedObject, Listing, ObjectClass, OtherObject};
pub use objects::{DescribedFunction, DescribedRelation, DescribedSequence, OwningColumn, Type};
pub use parts::{
    Constraint, DescendantIndex, DescribedColumn, DescribedIndex, ExtendedStatistics, Policy, TriggerOrRule,
};

use super::fragments::with_fragments;
use super::oid_array;
use crate::db::{Answers, Batch};
use crate::error::Result;
use serde::de::DeserializeOwned;
use std::collections::{HashMap, HashSet};

/// The oldest server whose objects `Description::ask` can describe, as in `server_version_num`.
pub const LEAST_VERSION: u32 = 120000;
/// From here on descriptions are good enough to judge a change, though not to make every object again.
const LEAST_GATED_VERSION: u32 = 90500;

/// These decide how constants and names are printed, and may differ between servers, databases and roles.
pub const SAME_PRINTING: &str = "SET LOCAL TimeZone = 'UTC'; SET LOCAL IntervalStyle = postgres; \
    SET LOCAL bytea_output = hex; SET LOCAL lc_monetary = 'C'; SET LOCAL quote_all_identifiers = off";

/// The planner would rather scan a whole catalog for each selection.
pub const BY_INDEX: &str =
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off";

/// The oids of what to describe. A relation brings its parts, and the sequences that its columns own.
#[derive(Clone, Default)]
pub struct Selection {
    pub relations: Vec<u32>,
    pub functions: Vec<u32>,
    pub types: Vec<u32>,
}

#[derive(Default)]
pub struct Description {
    pub relations: Vec<DescribedRelation>,
    pub sequences: Vec<DescribedSequence>,
    pub functions: Vec<DescribedFunction>,
    pub types: Vec<Type>,
}

/// A lookup, with the oldest version that it runs on. In its SQL, `$1`, `$2` and `$3` are the lists of a `Selection`,
/// and `$4` says whether the description is for display.
type Query = (&'static str, &'static str, u32);

const RELATIONS: Query = ("described_relations", include_str!("relations.sql"), 0);
const COLUMNS: Query = ("columns", include_str!("columns.sql"), 0);
const CONSTRAINTS: Query = ("constraints", include_str!("constraints.sql"), 0);
const INDEXES: Query = ("indexes", include_str!("indexes.sql"), 0);
const TRIGGERS: Query = ("triggers", include_str!("triggers.sql"), 0);
const POLICIES: Query = ("policies", include_str!("policies.sql"), 90500);
const RULES: Query = ("rules", include_str!("rules.sql"), 0);
const STATISTICS: Query = ("statistics", include_str!("statistics.sql"), 100000);
const SEQUENCES: Query = ("sequences", include_str!("sequences.sql"), LEAST_GATED_VERSION);
const FUNCTIONS: Query = ("functions", include_str!("functions.sql"), LEAST_GATED_VERSION);
const TYPES: Query = ("types", include_str!("types.sql"), LEAST_GATED_VERSION);

impl Description {
    /// Asks for all that it takes to make the selected objects again.
    pub fn ask(batch: &mut Batch, selection: &Selection) {
        let lists = [&selection.relations, &selection.functions, &selection.types];
        let [has_relations, has_functions, has_types] = lists.map(|oids| !oids.is_empty());
        let [relations, functions, types] = lists.map(|oids| oid_array(oids));
        let groups: [(bool, &[Query]); 4] = [
            (has_relations, &[RELATIONS, INDEXES, TRIGGERS, POLICIES, RULES, STATISTICS, SEQUENCES]),
            (has_relations || has_types, &[COLUMNS, CONSTRAINTS]),
            (has_functions, &[FUNCTIONS]),
            (has_types, &[TYPES]),
        ];
        for (_, queries) in groups.into_iter().filter(|(is_needed, _)| *is_needed) {
            for &(label, sql, least_version) in queries {
                let params = [&relations, &functions, &types, "false"];
                batch.look_up_since(least_version, label, &with_fragments(sql), &params);
            }
        }
    }

    /// Asks about one relation, on a server of any version, for someone to read. Definitions come with fewer
    /// parentheses, so they may not make an exact copy. `oid` is SQL for the relation's oid.
    pub fn ask_for_display(batch: &mut Batch, oid: &str) {
        for (label, sql, least_version) in [RELATIONS, COLUMNS, CONSTRAINTS, INDEXES, TRIGGERS, POLICIES] {
            let sql = with_fragments(sql).replace("$1", &format!("ARRAY[{oid}]"));
            batch.look_up_since(least_version, label, &sql, &["{}", "{}", "{}", "true"]);
        }
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        let mut columns = Parts::read(answers, "columns", |it: &DescribedColumn| it.relation)?;
        let mut constraints = Parts::read(answers, "constraints", |it: &Constraint| (it.relation, it.domain))?;
        let mut indexes = Parts::read(answers, "indexes", |it: &DescribedIndex| it.relation)?;
        let mut triggers = Parts::read(answers, "triggers", |it: &TriggerOrRule| it.relation)?;
        let mut rules = Parts::read(answers, "rules", |it: &TriggerOrRule| it.relation)?;
        let mut policies = Parts::read(answers, "policies", |it: &Policy| it.relation)?;
        let mut statistics = Parts::read(answers, "statistics", |it: &ExtendedStatistics| it.relation)?;

        let mut relations: Vec<DescribedRelation> = answers.rows("described_relations")?;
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

    /// Adds another slice of the same database. A sequence comes both by itself and with its table, and is kept once.
    pub fn append(&mut self, slice: Self) {
        let known: HashSet<u32> = self.sequences.iter().map(|sequence| sequence.oid).collect();
        self.sequences.extend(slice.sequences.into_iter().filter(|sequence| !known.contains(&sequence.oid)));
        self.relations.extend(slice.relations);
        self.functions.extend(slice.functions);
        self.types.extend(slice.types);
    }

    pub fn sequences_of(&self, relation: &DescribedRelation) -> Vec<&DescribedSequence> {
        let is_owned =
            |it: &&DescribedSequence| it.column.as_ref().is_some_and(|column| column.relation == relation.oid);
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
