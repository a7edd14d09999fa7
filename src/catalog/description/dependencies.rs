//! What each object needs in order to exist, which decides the order of a migration.

use super::{LEAST_VERSION, ObjectClass};
use crate::db::{Answers, Batch};
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Dependency {
    /// None for a kind of object that no description holds, such as a cast.
    pub dependent: Option<ObjectAddress>,
    /// Its kind and name. None for a default or a constraint.
    pub dependent_name: Option<String>,
    pub needed: ObjectAddress,
    /// `pg_depend.deptype`.
    pub kind: char,
}

/// A described object, or one of its parts.
#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
pub struct ObjectAddress {
    pub class: ObjectClass,
    pub oid: u32,
    /// The part's kind, such as `column`, and its bare name. Both are empty for the object itself.
    pub kind: String,
    pub name: String,
}

impl Dependency {
    /// Asks about the whole database.
    pub fn ask(batch: &mut Batch) {
        batch.look_up_since(LEAST_VERSION, "dependencies", include_str!("dependencies.sql"), &[]);
    }

    pub fn read(answers: &Answers) -> Result<Vec<Self>> {
        answers.rows("dependencies")
    }
}
