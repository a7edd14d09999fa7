//! The light model of tables, views and their like: all of them with partitions folded into their parents, or one by
//! name. It takes no lock on a table.

use super::fragments::with_fragments;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::sql::names::{qualified, quote_name, text_array};
use serde::Deserialize;
use std::collections::HashMap;

/// From this many on, tables that inherit from one parent and add no column are treated as its partitions. Extensions
/// such as TimescaleDB partition in that way.
const LEAST_CHUNKS: usize = 10;
const CHUNK_SCHEMA: &str = "_timescaledb_internal";

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Relation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// `pg_class.relkind`.
    pub kind: char,
    /// The number of columns, dropped ones included.
    pub width: usize,
    pub estimated_rows: Option<i64>,
    pub comment: Option<String>,
    pub parent: Option<u32>,
    /// The first table that it inherits from, or is a partition of.
    pub inherits: Option<u32>,
    /// It has one parent, and no column of its own.
    #[serde(default)]
    pub only_inherits: bool,
    /// The extension that it belongs to.
    pub extension: Option<String>,
    #[serde(default)]
    pub row_security: bool,
    /// Set unless this role may read it whole.
    pub access: Option<LimitedAccess>,
    /// This role may neither read nor change any of it.
    #[serde(default)]
    pub is_unusable: bool,
    #[serde(skip)]
    pub partitions: usize,
    /// The bare name finds it along the search path.
    #[serde(skip)]
    pub visible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize)]
pub enum LimitedAccess {
    #[serde(rename = "none")]
    Denied,
    #[serde(rename = "some columns")]
    SomeColumns,
}

/// The relations, in any schema, that have one of a few names.
pub struct Namesakes {
    found: Vec<Namesake>,
    search_path: Vec<String>,
}

#[derive(Deserialize)]
struct Namesake {
    wanted: String,
    #[serde(flatten)]
    relation: Relation,
}

/// A guess at the relations that a call is about. Their details are asked for in the round trip that resolves the
/// caller's names, which saves a second trip if the guess is right.
#[derive(Deserialize)]
pub struct LikelyRelations {
    pub oids: Vec<u32>,
}

/// The user's relations, by schema and name, without the partitions.
pub struct Relations {
    pub list: Vec<Relation>,
    pub search_path: Vec<String>,
    /// Each oid's position in `list`. A partition has that of its topmost parent.
    index_of: HashMap<u32, usize>,
}

/// One relation together with its partitions and other descendants. A count of zero is None.
#[derive(Deserialize)]
pub struct RelationFamily {
    pub estimated_rows: Option<i64>,
    pub partitions: Option<u64>,
    pub inheriting_tables: Option<u64>,
    /// Set unless this role may read it whole.
    pub access: Option<LimitedAccess>,
}

impl Relation {
    /// The shortest name that SQL reads as this relation.
    pub fn sql_name(&self) -> String {
        if self.visible { quote_name(&self.name) } else { qualified(&self.schema, &self.name) }
    }

    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            'p' => "partitioned table",
            'v' => "view",
            'm' => "materialized view",
            'f' => "foreign table",
            _ => "table",
        }
    }
}

impl Relations {
    pub fn load(transaction: &mut Transaction) -> Result<Self> {
        let mut batch = Batch::default();
        Self::ask(&mut batch, "");
        Self::read(&transaction.send(batch)?)
    }

    /// Like `load`, in a batch whose answers `read` takes. It adds `schema` if that is one of the system's.
    pub fn ask(batch: &mut Batch, schema: &str) {
        batch.ask_search_path();
        batch.look_up("relations", &with_fragments(include_str!("all.sql")), &[schema]);
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        Ok(Self::fold(answers.rows("relations")?, answers.search_path()))
    }

    pub fn fold(mut all: Vec<Relation>, search_path: Vec<String>) -> Self {
        count_rows_in_ancestors(&mut all);
        treat_chunks_as_partitions(&mut all);
        let parents: HashMap<u32, u32> = all.iter().filter_map(|each| Some((each.oid, each.parent?))).collect();
        let partitions: Vec<Relation> = all.extract_if(.., |each| each.parent.is_some()).collect();
        let mut list = all;
        list.sort_by(|a, b| (&a.schema, &a.name).cmp(&(&b.schema, &b.name)));
        let mut index_of: HashMap<u32, usize> =
            list.iter().enumerate().map(|(index, each)| (each.oid, index)).collect();
        for partition in partitions {
            let root = std::iter::successors(Some(partition.oid), |oid| parents.get(oid).copied()).last();
            let Some(&index) = root.and_then(|root| index_of.get(&root)) else { continue };
            index_of.insert(partition.oid, index);
            list[index].is_unusable &= partition.is_unusable;
            list[index].partitions += usize::from(partition.kind != 'p');
        }
        for index in 0..list.len() {
            let key = |schema: &String| {
                list.binary_search_by(|each| (&each.schema, &each.name).cmp(&(schema, &list[index].name))).ok()
            };
            list[index].visible = search_path.iter().find_map(key) == Some(index);
        }
        Self { list, search_path, index_of }
    }

    pub fn index_of(&self, oid: u32) -> Option<usize> {
        self.index_of.get(&oid).copied()
    }

    pub fn get(&self, oid: u32) -> Option<&Relation> {
        self.index_of(oid).map(|index| &self.list[index])
    }
}

/// Adds each table's rows to its ancestors' estimates, since a query of a table also reads the tables below it.
fn count_rows_in_ancestors(all: &mut [Relation]) {
    let index_of: HashMap<u32, usize> = all.iter().enumerate().map(|(index, each)| (each.oid, index)).collect();
    let parent_of = |relation: &Relation| index_of.get(&relation.parent.or(relation.inherits)?).copied();
    let own: Vec<_> = all.iter().filter_map(|each| Some((parent_of(each)?, each.estimated_rows?))).collect();
    for (parent, rows) in own {
        let mut ancestor = Some(parent);
        while let Some(index) = ancestor {
            *all[index].estimated_rows.get_or_insert(0) += rows;
            ancestor = parent_of(&all[index]);
        }
    }
    // A chunk without an estimate may be compressed, and hold most of the rows.
    let uncounted = all.iter().filter(|each| each.schema == CHUNK_SCHEMA && each.estimated_rows.is_none());
    for hypertable in uncounted.filter_map(parent_of).collect::<Vec<_>>() {
        all[hypertable].estimated_rows = None;
    }
}

fn treat_chunks_as_partitions(all: &mut [Relation]) {
    let mut chunks: HashMap<u32, usize> = all.iter().map(|each| (each.oid, 0)).collect();
    for parent in all.iter().filter(|each| each.only_inherits).filter_map(|each| each.inherits) {
        chunks.entry(parent).and_modify(|count| *count += 1);
    }
    for each in all.iter_mut().filter(|each| each.only_inherits) {
        if each.inherits.and_then(|parent| chunks.get(&parent)).is_some_and(|count| *count >= LEAST_CHUNKS) {
            each.parent = each.inherits;
        }
    }
}

impl Namesakes {
    pub fn ask<'a>(batch: &mut Batch, names: impl IntoIterator<Item = &'a str>) {
        let names: std::collections::BTreeSet<&str> = names.into_iter().collect();
        batch.ask_search_path();
        batch.look_up("namesakes", include_str!("named.sql"), &[&text_array(names)]);
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        Ok(Self { found: answers.rows("namesakes")?, search_path: answers.search_path() })
    }

    /// The relation with exactly this name: in `schema`, or else the first along the search path.
    pub fn find(&self, schema: Option<&str>, name: &str) -> Option<Relation> {
        let in_schema =
            |schema: &str| self.found.iter().find(|each| each.wanted == name && each.relation.schema == schema);
        let first_on_path = self.search_path.iter().find_map(|schema| in_schema(schema));
        let relation = &schema.map_or(first_on_path, in_schema)?.relation;
        let visible = first_on_path.is_some_and(|first| first.relation.oid == relation.oid);
        Some(Relation { visible, ..relation.clone() })
    }
}

impl LikelyRelations {
    /// SQL for the oid of the first relation guessed, and for the array of all. Both are NULL if there is none.
    pub const FIRST: &str = "(SELECT ($relations)[1])";
    pub const ALL: &str = "(SELECT NULLIF($relations, '{}'))";

    /// Makes the guess. Lookups that use `FIRST` or `ALL` must follow directly in the batch. With no names, the guess
    /// is all of the user's relations.
    pub fn ask<'a>(batch: &mut Batch, schema: &str, names: impl IntoIterator<Item = &'a str>, most: usize) {
        batch.choose_relations("likely", include_str!("likely.sql"), &[&text_array(names), schema, &most.to_string()]);
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        answers.row("likely")
    }
}

impl RelationFamily {
    /// `oid` is SQL for the relation's oid.
    pub fn ask(batch: &mut Batch, oid: &str) {
        batch.look_up("family", &with_fragments(include_str!("family.sql")).replace("$1", oid), &[]);
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        answers.row("family")
    }
}
