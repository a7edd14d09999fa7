//! The question that travels with a read: which relations did it touch? Where they are all plain tables, its answer is
//! all that masks and `row_security` need. Anything else takes the full question in `touched`, and a round trip.

use super::touched::{OUR_LOCKS, RowSecurity, Touched, TouchedColumn, TouchedRelation};
use crate::db::batch::{decode_row, for_version};
use crate::error::Result;
use crate::sql::names::parse_name;
use postgres::types::Type;
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};

/// Locked along with tables, but nothing is read from them by name.
const AUXILIARY_KINDS: [&str; 4] = ["index", "sequence", "toast table", "composite type"];

pub struct Screen {
    /// A relation may be locked in several modes, and stands here once.
    relations: BTreeMap<u32, ScreenedRelation>,
}

/// A type that is not built in.
pub struct NamedType {
    pub name: String,
    /// For a domain, the type that it is made from. Otherwise 0.
    pub base: u32,
}

#[derive(Deserialize)]
struct ScreenedRelation {
    oid: u32,
    identity: ObjectIdentity,
    /// Some if its policies bind our role: whether the search path finds it.
    secured_and_visible: Option<bool>,
    parents: Vec<u32>,
    columns: Vec<ScreenedColumn>,
}

/// The names are quoted where SQL needs that.
#[derive(Deserialize)]
struct ObjectIdentity {
    #[serde(rename = "type")]
    kind: Option<String>,
    schema: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct ScreenedColumn {
    number: i16,
    name: String,
    /// Empty unless the column is generated.
    generation: String,
    type_oid: u32,
    type_name: String,
    type_category: char,
    base_type: u32,
}

impl Screen {
    /// A subquery. It refers to `after`, a count that is known only once the read has run and holds all its locks.
    pub fn sql(after: &str, version: u32) -> String {
        format!("({} {OUR_LOCKS} AND {after} IS NOT NULL)", for_version(include_str!("screen.sql"), version))
    }

    /// `json` is the subquery's value, which is NULL if nothing was locked.
    pub fn read(json: Option<&str>) -> Result<Self> {
        let mut locked: Vec<ScreenedRelation> = decode_row(json.unwrap_or("[]"))?;
        locked.retain(|it| it.identity.kind.as_deref().is_none_or(|kind| !AUXILIARY_KINDS.contains(&kind)));
        Ok(Self { relations: locked.into_iter().map(|relation| (relation.oid, relation)).collect() })
    }

    /// The types of the tables' columns, which are nearly always those of the result too.
    pub fn types(&self) -> HashMap<u32, NamedType> {
        let mut types = HashMap::new();
        for column in self.relations.values().flat_map(|relation| &relation.columns) {
            if Type::from_oid(column.type_oid).is_none() {
                types.insert(column.type_oid, NamedType { name: column.type_name.clone(), base: column.base_type });
            }
        }
        types
    }

    /// None if values may have come from somewhere that the screen does not show.
    pub fn touched(&self) -> Option<Touched> {
        let relations: Option<Vec<TouchedRelation>> = self.relations.values().map(|it| self.plain_table(it)).collect();
        relations.map(Touched::of)
    }

    fn plain_table(&self, locked: &ScreenedRelation) -> Option<TouchedRelation> {
        let unquoted = |name: &Option<String>| parse_name(name.as_deref()?)?.pop();
        let schema = unquoted(&locked.identity.schema).filter(|schema| schema != "pg_catalog")?;
        let kind = match locked.identity.kind.as_deref()? {
            "table" => 'r',
            "foreign table" => 'f',
            _ => return None,
        };
        // A table shares the masks of its ancestors, which are not locked when it is read by itself.
        if !locked.parents.iter().all(|parent| self.relations.contains_key(parent)) {
            return None;
        }
        let mut columns: Vec<TouchedColumn> = locked.columns.iter().map(plain_column).collect::<Option<_>>()?;
        columns.sort_by_key(|column| column.number);
        Some(TouchedRelation {
            oid: locked.oid,
            schema,
            name: unquoted(&locked.identity.name)?,
            kind,
            parents: locked.parents.clone(),
            sources: Vec::new(),
            calls_function: false,
            constants: None,
            columns,
            security: locked.secured_and_visible.map(|is_visible| RowSecurity {
                is_visible,
                policies_bind_us: true,
                parent_was_read: !locked.parents.is_empty(),
                policies_bind_views: Vec::new(),
            }),
        })
    }
}

/// None for a generated column, which may be made from a secret, and for one that may have fields, which may be secret.
fn plain_column(column: &ScreenedColumn) -> Option<TouchedColumn> {
    let may_have_fields = matches!(column.type_category, 'C' | 'A') && Type::from_oid(column.type_oid).is_none();
    (column.generation.is_empty() && !may_have_fields).then(|| TouchedColumn {
        number: column.number,
        name: column.name.clone(),
        type_oid: column.type_oid,
        type_category: column.type_category,
        formula: None,
        fields: None,
    })
}
