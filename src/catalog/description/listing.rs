//! Lists everything in a database's schemas. Objects that a `Description` can describe are only named; the rest come in
//! full.

use super::{LEAST_GATED_VERSION, LEAST_VERSION, ObjectAddress, Ownership};
use crate::catalog::fragments::with_fragments;
use crate::db::{Answers, Batch};
use crate::error::Result;
use serde::Deserialize;

#[derive(Default)]
pub struct Listing {
    /// As in `server_version_num`. Before `LEAST_VERSION`, nothing is listed.
    pub version: u32,
    pub listed: Vec<ListedObject>,
    pub others: Vec<OtherObject>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum ObjectClass {
    Relation,
    Function,
    Type,
}

#[derive(Deserialize)]
pub struct ListedObject {
    pub class: ObjectClass,
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// A function's argument types.
    pub arguments: Option<String>,
    /// The table of which it is a partition or a sequence.
    pub table: Option<u32>,
}

#[derive(Deserialize)]
pub struct OtherObject {
    /// This and `name` are as `pg_identify_object` gives them.
    pub kind: String,
    pub name: String,
    pub schema: Option<String>,
    /// None for a kind whose details are not read.
    pub definition: Option<String>,
    pub ownership: Option<Ownership>,
    pub comment: Option<String>,
    /// An extension's version.
    pub version: Option<String>,
    /// Which of `version`, `comment`, `owner` and `privileges of PUBLIC` are as this server makes them by itself.
    pub stock: Vec<String>,
    /// The oid of its catalog, and its own.
    #[serde(default)]
    pub id: (u32, u32),
    /// What it needs, and what needs it. The latter is left out for kinds that any number of objects may need.
    #[serde(default)]
    pub links: Vec<Link>,
}

#[derive(Deserialize)]
pub struct Link {
    pub is_needed: bool,
    /// As in `OtherObject`.
    pub id: (u32, u32),
    /// Set if a `Description` can hold it.
    pub place: Option<ObjectAddress>,
}

const DEFAULT_PRIVILEGES: &str = include_str!("default_privileges.sql");
const OTHERS: &str = include_str!("others.sql");

impl Listing {
    pub fn ask(batch: &mut Batch, schema: Option<&str>) {
        batch.command("SHOW server_version_num");
        for (label, sql) in [("listed", include_str!("listed.sql")), ("others", DEFAULT_PRIVILEGES), ("others", OTHERS)]
        {
            batch.look_up_since(LEAST_VERSION, label, &with_fragments(sql), &[schema.unwrap_or_default()]);
        }
    }

    /// Asks only for `others`, in all schemas. Default privileges alone cost the same in a database of any size.
    pub fn ask_others(batch: &mut Batch, only_default_privileges: bool) {
        batch.look_up_since(LEAST_GATED_VERSION, "others", DEFAULT_PRIVILEGES, &[""]);
        if !only_default_privileges {
            batch.look_up_since(LEAST_GATED_VERSION, "others", &with_fragments(OTHERS), &[""]);
        }
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        let version = answers.texts("server_version_num").concat().parse().unwrap_or_default();
        Ok(Self { version, listed: answers.rows("listed")?, others: answers.rows("others")? })
    }
}
