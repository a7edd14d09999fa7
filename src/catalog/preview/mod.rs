//! The tables that a write changes, and the functions that it calls.

use super::oid_array;
use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::sql::names::{quote_name, text_array};
use serde::Deserialize;

/// The first version whose catalog has all that `tables.sql` reads.
pub const LEAST_VERSION: u32 = 90500;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct PreviewRequest {
    /// As the caller's SQL names them.
    pub targets: Vec<String>,
    pub functions: Vec<String>,
    pub looks_under_views: bool,
}

/// What the catalog says about a statement's tables and functions before it runs.
#[derive(Default, Deserialize)]
pub struct Preview {
    /// The targets that exist, in the order in which they were named.
    #[serde(skip)]
    pub tables: Vec<WriteTable>,
    #[serde(skip)]
    pub view_hides_rows: bool,
    /// Whether it calls a volatile function that is not built in.
    pub calls_volatile: bool,
    /// The name and body of each such function that can return a value of a table.
    pub function_bodies: Vec<[String; 2]>,
    /// Those that may write, also where only another function calls them.
    #[serde(skip)]
    pub writing_functions: Vec<FunctionSource>,
    pub tracks_counts: bool,
    pub is_read_only: bool,
    /// The transaction is REPEATABLE READ or SERIALIZABLE.
    pub has_one_snapshot: bool,
}

#[derive(Clone, Default, Deserialize)]
pub struct WriteTable {
    pub oid: u32,
    /// Qualified and quoted.
    pub name: String,
    pub kind: char,
    pub temporary: bool,
    /// Its place among the tables that were asked about, from 1.
    pub position: usize,
    /// Its topmost parent if it is a partition, or else itself.
    pub root: u32,
    pub root_name: String,
    pub can_select: bool,
    pub can_insert: bool,
    pub can_delete: bool,
    pub row_security: bool,
    pub has_rules: bool,
    /// None if it has no triggers.
    pub triggers_set_sequence: Option<bool>,
    pub view_query: Option<String>,
    /// An estimate if it has partitions or other children.
    pub bytes: Option<u64>,
    pub has_children: bool,
    pub columns: Vec<WriteColumn>,
    /// Its B-trees on plain columns, the primary key first.
    pub indexes: Vec<WriteIndex>,
    /// For each NOT VALID constraint, SQL that holds if the row `t` meets it.
    pub unvalidated: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct WriteColumn {
    pub name: String,
    pub type_name: String,
    /// The oid of its type or, for a domain, of the type under it. `base_type` names the type under a domain.
    pub base_oid: u32,
    pub base_type: Option<String>,
    pub always_identity: bool,
    pub generated: bool,
    pub may_have_fields: bool,
    /// A value of more than about 2 kB is stored apart from its row.
    pub is_toasted: bool,
    pub can_update: bool,
}

#[derive(Clone, Deserialize)]
pub struct WriteIndex {
    /// It is checked row by row, not at the end of a statement.
    pub is_unique: bool,
    /// Unique, and never NULL.
    pub is_key: bool,
    pub columns: Vec<KeyColumn>,
}

#[derive(Clone, Deserialize)]
pub struct KeyColumn {
    pub name: String,
    /// The schema of the column's equality operator.
    pub schema: String,
}

#[derive(Clone, Deserialize)]
pub struct FunctionSource {
    pub name: String,
    pub body: String,
}

#[derive(Deserialize)]
pub struct ForeignKey {
    pub child: u32,
    pub parent: u32,
    /// The parent's column, the schema of the equality operator, and the child's column.
    pub columns: Vec<[String; 3]>,
}

/// What a foreign key does to its child when the parent changes.
#[derive(Deserialize)]
pub struct KeyAction {
    pub child: u32,
    pub parent: u32,
    pub deletes: bool,
    pub updates_on_delete: bool,
    /// The parent's columns whose change updates the child.
    pub follows_columns: Vec<String>,
}

impl PreviewRequest {
    pub fn ask(&self, batch: &mut Batch, version: u32) {
        if !self.targets.is_empty() && version >= LEAST_VERSION {
            batch.look_up_about(self.targets.clone(), "tables", include_str!("tables.sql"), &[]);
            if self.looks_under_views {
                batch.look_up("hidden_rows", include_str!("hidden_rows.sql"), &[]);
            }
        }
        let functions = text_array(self.functions.iter().map(String::as_str));
        batch.look_up("context", include_str!("context.sql"), &[&functions]);
        if !self.functions.is_empty() {
            batch.look_up("writing_functions", include_str!("writing_functions.sql"), &[&functions]);
        }
    }

    pub fn send(&self, transaction: &mut Transaction) -> Result<Preview> {
        let mut batch = Batch::default();
        self.ask(&mut batch, transaction.facts().version);
        Preview::read(&transaction.send(batch)?)
    }
}

impl Preview {
    pub fn calls_users_code(&self) -> bool {
        self.calls_volatile || !self.function_bodies.is_empty()
    }

    pub fn calls_setval(&self) -> bool {
        self.writing_functions.iter().any(|function| function.body.to_ascii_lowercase().contains("setval"))
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        let mut preview: Self = answers.rows("context")?.pop().unwrap_or_default();
        preview.tables = answers.rows("tables")?;
        preview.tables.sort_by_key(|table| table.position);
        preview.writing_functions = answers.rows("writing_functions")?;
        preview.view_hides_rows = !answers.texts("hidden_rows").is_empty();
        Ok(preview)
    }

    /// The table of the main statement.
    pub fn target(&self) -> Option<&WriteTable> {
        self.tables.first().filter(|table| table.position == 1)
    }
}

/// Those of these tables that exist, and their foreign keys. `batch` goes first in the same round trip, and its answers
/// come last.
pub fn tables(transaction: &mut Transaction, batch: Batch, oids: &[u32]) -> Result<FoundTables> {
    find_tables(transaction, batch, "$1::oid[]", &oid_array(oids))
}

/// The same, by their qualified and quoted names.
pub fn tables_named(transaction: &mut Transaction, batch: Batch, names: &[&str]) -> Result<FoundTables> {
    let name = if transaction.facts().version < 90600 { "textout(name)" } else { "name" };
    let oids = format!("ARRAY(SELECT to_regclass({name})::oid FROM unnest($1::text[]) name)");
    find_tables(transaction, batch, &oids, &text_array(names.iter().copied()))
}

type FoundTables = (Vec<WriteTable>, Vec<ForeignKey>, Answers);

fn find_tables(transaction: &mut Transaction, mut batch: Batch, oids: &str, list: &str) -> Result<FoundTables> {
    batch.look_up("tables", &include_str!("tables.sql").replace("$relations", oids), &[list]);
    batch.look_up("foreign_keys", &include_str!("foreign_keys.sql").replace("$1::oid[]", oids), &[list]);
    let answers = transaction.send(batch)?;
    Ok((answers.rows("tables")?, answers.rows("foreign_keys")?, answers))
}

pub fn actions_on(transaction: &mut Transaction, children: &[u32]) -> Result<Vec<KeyAction>> {
    let mut batch = Batch::default();
    batch.look_up("actions", include_str!("actions.sql"), &[&oid_array(children)]);
    transaction.send(batch)?.rows("actions")
}

impl WriteTable {
    /// Its name for a FROM clause, with its partitions but without tables that inherit from it.
    pub fn own_rows(&self) -> String {
        if self.kind == 'p' { self.name.clone() } else { format!("ONLY {}", self.name) }
    }

    /// The primary key, or another that is unique and never NULL. Empty if there is none.
    pub fn key(&self) -> &[KeyColumn] {
        self.indexes.iter().find(|index| index.is_key).map_or(&[], |index| &index.columns)
    }

    pub fn is_in_key(&self, column: &str) -> bool {
        self.key().iter().any(|key| key.name == column)
    }

    pub fn column(&self, name: &str) -> Option<&WriteColumn> {
        self.columns.iter().find(|column| column.name == name)
    }
}

impl WriteColumn {
    /// Whether it may hold a secret despite its own name: it is generated from other columns, or its values have fields.
    pub fn may_hold_others(&self) -> bool {
        self.generated || self.may_have_fields
    }

    /// SQL for this column of the row `alias`, ready to compare. A domain over an enum has no operators until it is cast.
    pub fn comparable(&self, alias: &str) -> String {
        let cast = self.base_type.as_ref().map(|name| format!("::{name}")).unwrap_or_default();
        format!("{alias}.{}{cast}", quote_name(&self.name))
    }
}
