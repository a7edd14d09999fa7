//! What each object needs in order to exist, which decides the order of a migration.

use super::{LEAST_GATED_VERSION, ObjectClass, Selection};
use crate::catalog::fragments::with_fragments;
use crate::catalog::oid_array;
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

#[derive(Clone, Copy)]
pub enum DependencyEnd {
    Dependent,
    Needed,
}

impl Dependency {
    /// Asks for the edges that have a selected object, or one of its parts, at this end.
    pub fn ask(batch: &mut Batch, selection: &Selection, direction: DependencyEnd) {
        let end = match direction {
            DependencyEnd::Dependent => "classid, objid",
            DependencyEnd::Needed => "refclassid, refobjid",
        };
        let sql = with_fragments(include_str!("dependencies.sql")).replace("{end}", end);
        let lists = [&selection.relations, &selection.functions, &selection.types].map(|oids| oid_array(oids));
        batch.look_up_since(LEAST_GATED_VERSION, "dependencies", &sql, &lists.each_ref().map(String::as_str));
    }

    pub fn read(answers: &Answers) -> Result<Vec<Self>> {
        answers.rows("dependencies")
    }
}
