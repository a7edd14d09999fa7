//! What a write is about to meet: its tables, the foreign keys that cascade from them, and the functions it calls.

use super::oid_array;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::order::Order;
use crate::sql::names::{quote_name, text_array};
use serde::Deserialize;

/// The first version whose catalog has all that `tables.sql` reads.
const LEAST_VERSION: u32 = 90500;
/// In `PreviewRequest::assigned`, any column.
pub const ANY_COLUMN: &str = "*";

#[derive(Default)]
pub struct PreviewRequest {
    /// As the caller's SQL names them.
    pub targets: Vec<String>,
    pub deletes: bool,
    pub assigned: Vec<String>,
    pub functions: Vec<String>,
    pub looks_under_views: bool,
}

#[derive(Default, Deserialize)]
pub struct Preview {
    /// The targets that exist, in the order that they were named; then the tables that cascades reach.
    #[serde(skip)]
    pub tables: Vec<WriteTable>,
    #[serde(skip)]
    pub view_hides_rows: bool,
    /// Both are about functions that are not built in.
    pub calls_volatile: bool,
    pub calls_setval: bool,
    /// The name and body of each such function that can return a value of a table.
    pub function_bodies: Vec<[String; 2]>,
    pub tracks_counts: bool,
    pub settings: Vec<[String; 2]>,
}

#[derive(Clone, Default, Deserialize)]
pub struct WriteTable {
    pub oid: u32,
    /// Qualified and quoted.
    pub name: String,
    pub kind: char,
    pub temporary: bool,
    /// Its place among the targets, from 1.
    pub position: Option<usize>,
    pub root: u32,
    pub root_name: String,
    pub can_select: bool,
    pub can_insert: bool,
    pub can_update: bool,
    pub can_delete: bool,
    pub row_security: bool,
    pub has_rules: bool,
    /// It has a NOT VALID constraint, which its old rows may break.
    pub has_unvalidated: bool,
    /// None if it has no triggers.
    pub triggers_set_sequence: Option<bool>,
    pub bytes: Option<u64>,
    pub columns: Vec<WriteColumn>,
    /// The primary key, or another that is unique and never NULL.
    pub key: Vec<KeyColumn>,
    pub cascades: Vec<Cascade>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct WriteColumn {
    pub name: String,
    pub type_oid: u32,
    pub modifier: i32,
    /// For a domain, the type under it.
    pub base_oid: u32,
    pub always_identity: bool,
    pub generated: bool,
    pub may_have_fields: bool,
}

impl WriteColumn {
    /// Whether it may be masked for more than its own name.
    pub fn may_hold_others(&self) -> bool {
        self.generated || self.may_have_fields
    }
}

#[derive(Clone, Deserialize)]
pub struct KeyColumn {
    pub name: String,
    /// Where the index's equality operator is.
    pub schema: String,
    pub base_type: Option<String>,
}

/// A foreign key that passes one kind of change on. A change is the columns that were set, or None for a delete.
#[derive(Clone, Deserialize)]
pub struct Cascade {
    pub parent_changed: Option<Vec<i16>>,
    /// The statement itself makes that change to the parent.
    pub from_statement: bool,
    pub child: u32,
    pub child_changed: Option<Vec<i16>>,
    /// The parent's column, the schema of the equality operator, and the child's column.
    pub columns: Vec<[String; 3]>,
}

impl PreviewRequest {
    pub fn ask(&self, batch: &mut Batch, version: u32) {
        if !self.targets.is_empty() && version >= LEAST_VERSION {
            let params = [&self.deletes.to_string(), &text_array(self.assigned.iter().map(String::as_str))];
            batch.look_up_about(
                self.targets.clone(),
                "tables",
                include_str!("tables.sql"),
                &params.map(|text| &**text),
            );
            if self.looks_under_views {
                batch.look_up("hidden_rows", include_str!("hidden_rows.sql"), &[]);
            }
        }
        batch.look_up(
            "context",
            include_str!("context.sql"),
            &[&text_array(self.functions.iter().map(String::as_str))],
        );
    }
}

impl Preview {
    pub fn calls_users_code(&self) -> bool {
        self.calls_volatile || !self.function_bodies.is_empty()
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        let mut preview: Self = answers.rows("context")?.pop().unwrap_or_default();
        preview.tables = answers.rows("tables")?;
        preview.tables.order_by_key(|table| (table.position.unwrap_or(usize::MAX), table.oid));
        preview.view_hides_rows = !answers.texts("hidden_rows").is_empty();
        Ok(preview)
    }

    /// The table of the main statement.
    pub fn target(&self) -> Option<&WriteTable> {
        self.tables.first().filter(|table| table.position == Some(1))
    }

    pub fn setting(&self, name: &str) -> &str {
        self.settings.iter().find(|[known, _]| known == name).map_or("", |[_, value]| value)
    }
}

/// One of `children` that a foreign key changes along with one of `parents`.
pub fn cascade_child(transaction: &mut Transaction, children: &[u32], parents: &[u32]) -> Result<Option<u32>> {
    #[derive(Deserialize)]
    struct Child {
        oid: u32,
    }
    let (children, parents) = (oid_array(children), oid_array(parents));
    let found: Vec<Child> = transaction.look_up(include_str!("cascade_children.sql"), &[&children, &parents])?;
    Ok(found.first().map(|child| child.oid))
}

impl WriteTable {
    /// Its name for a FROM clause, with its partitions but without tables that inherit from it.
    pub fn own_rows(&self) -> String {
        if self.kind == 'p' { self.name.clone() } else { format!("ONLY {}", self.name) }
    }

    pub fn column_index(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub fn key_indexes(&self) -> Vec<usize> {
        self.key.iter().filter_map(|column| self.column_index(&column.name)).collect()
    }
}

impl KeyColumn {
    /// SQL that compares this column of the row `alias` with a value, in a way that the key's index serves.
    pub fn equals(&self, alias: &str, value: &str) -> String {
        // A domain over an enum has no operators until it is cast.
        let cast = self.base_type.as_ref().map(|name| format!("::{name}")).unwrap_or_default();
        format!("{alias}.{}{cast} OPERATOR({}.=) {value}{cast}", quote_name(&self.name), self.schema)
    }
}
