//! What the catalog says about the relations that a statement has touched, and about all that they are made from.

use super::row::ServerRow;
use crate::db::batch::{decode_row, for_version};
use crate::db::facts::ServerFacts;
use crate::db::link::Mode;
use crate::db::transaction::Transaction;
use crate::error::Result;
use crate::sql::guard::Statement;
use crate::sql::names::{qualified, quote_name, quote_text, text_array};
use crate::sql::tables::names_table;
use postgres::types::Type;
use serde::Deserialize;

/// Our own locks name what the transaction has read, so the cost does not grow with the catalog. Of the system's
/// tables only pg_authid, pg_user_mapping, pg_subscription, pg_statistic and pg_statistic_ext_data matter.
pub(super) const OUR_LOCKS: &str = "\
    FROM pg_catalog.pg_lock_status() WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() \
    AND (relation OPERATOR(pg_catalog.>=) '16384' OR relation OPERATOR(pg_catalog.=) ANY ('{1260,1418,6100,2619,3429}'))";

#[derive(Default)]
pub struct Touched {
    relations: Option<Vec<TouchedRelation>>,
}

#[derive(Clone, Deserialize)]
pub struct TouchedRelation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub kind: char,
    pub parents: Vec<u32>,
    /// What a view's definition reads.
    pub sources: Vec<u32>,
    /// A view's definition calls a function that is not built in.
    pub calls_function: bool,
    /// Those in a view's definition, as the server stores them.
    pub constants: Option<String>,
    /// In the order of their numbers.
    pub columns: Vec<TouchedColumn>,
    pub(super) security: Option<RowSecurity>,
}

#[derive(Clone, Deserialize)]
pub struct TouchedColumn {
    pub number: i16,
    pub name: String,
    pub(super) type_oid: u32,
    pub(super) type_category: char,
    /// A generated column's expression, as the server stores it.
    pub formula: Option<String>,
    /// Those of a composite type, or of an array or domain of one.
    pub fields: Option<Vec<TouchedColumn>>,
}

/// For a table that was read and has row security turned on.
#[derive(Clone, Deserialize)]
pub(super) struct RowSecurity {
    pub is_visible: bool,
    pub policies_bind_us: bool,
    pub parent_was_read: bool,
    /// For the views on it. None for one that was not read.
    pub policies_bind_views: Vec<Option<bool>>,
}

/// Whether the owner of the view `v` is exempt from row security. Some servers keep that from ordinary roles.
const OWNER_BYPASSES: &str =
    "(SELECT rolsuper OR rolbypassrls FROM pg_catalog.pg_roles WHERE oid OPERATOR(pg_catalog.=) v.relowner)";

const FORMULA: &str = "\
    CASE WHEN attgenerated OPERATOR(pg_catalog.<>) '' THEN (SELECT adbin::pg_catalog.text FROM pg_catalog.pg_attrdef \
    WHERE adrelid OPERATOR(pg_catalog.=) attrelid AND adnum OPERATOR(pg_catalog.=) attnum) END";

impl Touched {
    pub const LEAST_VERSION: u32 = 90500;

    pub(super) fn of(relations: Vec<TouchedRelation>) -> Self {
        Self { relations: Some(relations) }
    }

    /// None if the server would not say.
    pub fn relations(&self) -> Option<&[TouchedRelation]> {
        self.relations.as_deref()
    }

    /// The tables whose policies applied to the statement.
    pub fn row_security(&self, statement: &Statement) -> Vec<String> {
        let mut names = Vec::new();
        for table in self.relations.iter().flatten().filter(|table| table.policies_applied(statement)) {
            names.push(qualified(&table.schema, &table.name));
        }
        names.sort();
        names
    }
}

impl TouchedRelation {
    pub fn is_view(&self) -> bool {
        matches!(self.kind, 'v' | 'm')
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    fn policies_applied(&self, statement: &Statement) -> bool {
        let Some(security) = &self.security else { return false };
        if security.policies_bind_views.contains(&Some(true)) {
            return true;
        }
        // Through a parent only the parent's policies count, and through a view only the view's owner.
        let has_detour = security.parent_was_read || security.policies_bind_views.contains(&Some(false));
        security.policies_bind_us
            && (!has_detour
                || names_table(statement.text(), &quote_name(&self.schema), &self.name, security.is_visible))
    }
}

impl TouchedColumn {
    /// As JSON and hstore do.
    pub fn may_have_members(&self) -> bool {
        self.type_category == 'U'
    }

    /// A domain has its base type's category. That of bytea, json and uuid is U.
    pub fn is_text_like(&self) -> bool {
        let plain_arrays =
            [Type::BOOL_ARRAY, Type::INT2_ARRAY, Type::INT4_ARRAY, Type::INT8_ARRAY, Type::NUMERIC_ARRAY];
        matches!(self.type_category, 'S' | 'U' | 'A') && !plain_arrays.iter().any(|it| it.oid() == self.type_oid)
    }
}

/// Gives a row of JSON for each relation whose oid `oids` selects, and for each that those are made from.
fn question(oids: &str, facts: &ServerFacts) -> String {
    let sql = for_version(include_str!("touched.sql"), facts.version);
    let sql = sql.replace("{owner_bypasses}", if facts.sees_roles { OWNER_BYPASSES } else { "false" });
    let sql = sql.replace("{formula}", if facts.version >= 120000 { FORMULA } else { "NULL" });
    let source = format!("(WITH RECURSIVE locked AS ({oids}), {sql}\nOFFSET 0) touched WHERE facts IS NOT NULL");
    format!("SELECT {} FROM {source}", facts.sendable("facts"))
}

impl Transaction<'_> {
    /// Asks in a round trip of its own. A statement holds its locks from the moment that it is prepared.
    pub fn ask_touched(&mut self) -> Result<Touched> {
        if !self.facts.sees_locks || self.facts.version < Touched::LEAST_VERSION {
            return Ok(Touched::default());
        }
        match self.ask_about(&format!("SELECT relation {OUR_LOCKS}")) {
            // Some servers keep their locks or catalogs from a role, and its reads must work too.
            Err(error) if self.mode == Mode::Read && matches!(error.sqlstate(), Some("42501" | "42883")) => {
                self.start_over()?;
                Ok(Touched::default())
            }
            outcome => outcome.map(Touched::of),
        }
    }

    /// Those with one of these names, in any schema, and all that they are made from.
    pub fn relations_named(&mut self, names: &[String]) -> Result<Vec<TouchedRelation>> {
        // The system's views have no recorded sources.
        let sources = names.iter().filter_map(|name| match &**name {
            "pg_shadow" => Some("pg_authid"),
            "pg_user_mappings" => Some("pg_user_mapping"),
            "pg_stats" => Some("pg_statistic"),
            "pg_stats_ext" | "pg_stats_ext_exprs" => Some("pg_statistic_ext_data"),
            _ => None,
        });
        let names = quote_text(&text_array(names.iter().map(String::as_str).chain(sources)));
        let oids = format!("SELECT oid FROM pg_catalog.pg_class WHERE relname OPERATOR(pg_catalog.=) ANY ({names})");
        if self.facts.version < Touched::LEAST_VERSION { Ok(Vec::new()) } else { self.ask_about(&oids) }
    }

    fn ask_about(&mut self, oids: &str) -> Result<Vec<TouchedRelation>> {
        let (facts, mut relations) = (self.facts.clone(), Vec::new());
        // It changes nothing, so a statement that is rejected next can still be recovered from.
        let progress = self.progress;
        self.each_row(&question(oids, &facts), &[], &mut |row| {
            let mut relation: TouchedRelation = decode_row(&facts.received(row.text(0).unwrap_or_default()))?;
            relation.columns.sort_by_key(|column| column.number);
            relations.push(relation);
            Ok(())
        })?;
        self.progress = progress;
        Ok(relations)
    }
}
