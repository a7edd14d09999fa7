//! What PUBLIC and the API roles can reach, by the real grants.

use super::fragments::with_fragments;
use crate::db::{Answers, Batch};
use crate::error::Result;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub static EXPOSURES_SQL: LazyLock<String> = LazyLock::new(|| with_fragments(include_str!("exposures.sql")));

#[derive(Deserialize)]
pub struct Exposure {
    pub kind: ExposureKind,
    /// Qualified and quoted; a function has its argument types.
    pub object: String,
    /// Who can reach it. `public` stands for everyone.
    pub roles: Option<Vec<String>>,
    pub commands: Option<Vec<String>>,
    /// The policy, or the tables that are bypassed. For `Credentials`, the plain schema and name.
    pub names: Vec<String>,
    /// For `Credentials`: every readable column, and whether its type can hold one.
    pub columns: Option<ReadableColumns>,
    /// How many more of its kind, with the same commands, are not listed.
    pub left_out: usize,
}

/// A table's readable columns. They are kept as one text, since a map for each of thousands of tables would take tens
/// of megabytes.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<String, bool>")]
pub struct ReadableColumns(String);

#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum ExposureKind {
    OpenTable,
    IdlePolicies,
    TruePolicy,
    TrueCheck,
    OwnClaims,
    Truncate,
    ForeignTable,
    UserList,
    View,
    StoredView,
    Definer,
    MutablePath,
    Credentials,
}

impl From<BTreeMap<String, bool>> for ReadableColumns {
    fn from(columns: BTreeMap<String, bool>) -> Self {
        Self(columns.iter().map(|(name, is_text)| format!("{}{name}\0", u8::from(*is_text))).collect())
    }
}

impl ReadableColumns {
    /// Each name, and whether its type is like text.
    pub fn iter(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.split_terminator('\0').map(|column| (&column[1..], column.starts_with('1')))
    }
}

/// The roles of an API, and `public`.
pub fn ask_audience(batch: &mut Batch) {
    batch.look_up_since(90500, "audience", &with_fragments("WITH {audience} SELECT role FROM audience"), &[]);
}

pub fn audience(answers: &Answers) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Member {
        role: String,
    }
    answers.each_row("audience").map(|member| member.map(|Member { role }| role)).collect()
}

/// A table whose rows a view shows to a role that the table itself keeps them from.
#[derive(Deserialize)]
pub struct OpenedTable {
    pub view_oid: u32,
    pub view: String,
    pub table_oid: u32,
    pub table: String,
    pub role: String,
}

/// The answer has the label `opened`.
pub fn ask_opened_tables(batch: &mut Batch, views: &[u32]) {
    if !views.is_empty() {
        batch.look_up_since(90500, "opened", &with_fragments(include_str!("opened.sql")), &[&super::oid_array(views)]);
    }
}
