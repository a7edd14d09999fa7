//! Tables, views and their like: all of them with partitions folded, or one by name.

use crate::db::Transaction;
use crate::error::Result;
use crate::sql::names::{qualified, quote_name};
use serde::Deserialize;
use std::collections::HashMap;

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
    #[serde(default)]
    pub is_extension_view: bool,
    #[serde(skip)]
    pub partitions: usize,
    /// The bare name finds it along the search path.
    #[serde(skip)]
    pub visible: bool,
}

/// The user's relations, by schema and name, without the partitions.
pub struct Relations {
    pub list: Vec<Relation>,
    pub search_path: Vec<String>,
    /// A partition's oid leads to its topmost parent.
    index_of: HashMap<u32, usize>,
}

#[derive(Deserialize)]
pub struct Size {
    pub bytes: Option<i64>,
    pub estimated_rows: Option<i64>,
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
        Self::load_with(transaction, "")
    }

    /// Also loads `schema` if it is one of the system's.
    pub fn load_with(transaction: &mut Transaction, schema: &str) -> Result<Self> {
        Ok(Self::fold(transaction.look_up(include_str!("all.sql"), &[schema])?, transaction.search_path()?))
    }

    pub fn fold(all: Vec<Relation>, search_path: Vec<String>) -> Self {
        let parents: HashMap<u32, u32> = all.iter().filter_map(|each| Some((each.oid, each.parent?))).collect();
        let (partitions, mut list): (Vec<_>, Vec<_>) = all.into_iter().partition(|each| each.parent.is_some());
        list.sort_by(|a, b| (&a.schema, &a.name).cmp(&(&b.schema, &b.name)));
        let mut index_of: HashMap<u32, usize> =
            list.iter().enumerate().map(|(index, each)| (each.oid, index)).collect();
        for partition in partitions {
            let root = std::iter::successors(Some(partition.oid), |oid| parents.get(oid).copied()).last();
            let Some(&index) = root.and_then(|root| index_of.get(&root)) else { continue };
            index_of.insert(partition.oid, index);
            let root = &mut list[index];
            root.partitions += usize::from(partition.kind != 'p');
            root.estimated_rows =
                [root.estimated_rows, partition.estimated_rows].into_iter().flatten().reduce(|a, b| a + b);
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

/// The relation with exactly this name: in `schema`, or else the first along the search path.
pub fn find(transaction: &mut Transaction, schema: Option<&str>, name: &str) -> Result<Option<Relation>> {
    let found: Vec<Relation> = transaction.look_up(include_str!("named.sql"), &[name])?;
    let in_schema = |schema: &str| found.iter().find(|relation| relation.schema == schema);
    let first_on_path = transaction.search_path()?.iter().find_map(|schema| in_schema(schema));
    let relation = schema.map_or(first_on_path, in_schema);
    Ok(relation.map(|relation| Relation {
        visible: first_on_path.is_some_and(|first| first.oid == relation.oid),
        ..relation.clone()
    }))
}

/// The relation that SQL means by the parts of a dotted name.
pub fn find_dotted(transaction: &mut Transaction, parts: &[String]) -> Result<Option<Relation>> {
    match parts {
        [name] => find(transaction, None, name),
        [schema, name] => find(transaction, Some(schema), name),
        [database, schema, name] if database == transaction.database() => find(transaction, Some(schema), name),
        _ => Ok(None),
    }
}

pub fn size(transaction: &mut Transaction, relation: &Relation) -> Result<Size> {
    transaction.look_up_one(include_str!("size.sql"), &[&relation.oid.to_string()])
}
