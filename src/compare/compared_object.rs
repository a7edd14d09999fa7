//! The one form in which every kind of object is compared.

use super::spelling::is_same_sql;
use std::borrow::Cow;

#[derive(Default)]
pub struct ComparedObject {
    pub kind: Cow<'static, str>,
    /// Its name as SQL. A part, such as a column, is named without the object that it belongs to.
    pub name: String,
    pub definition: String,
    /// Shown in place of the definition when the other side has no such object.
    pub summary: Option<String>,
    pub aspects: Vec<Aspect>,
    pub parts: Vec<ComparedObject>,
    /// It is inherited from a parent table or made by a view's query, so a difference there explains one here.
    pub is_derived: bool,
    /// It only holds a share of its parent's rows, and comes and goes with the data.
    pub is_chunk: bool,
    /// The columns that a partition's bound is about.
    pub parent_key: Vec<String>,
}

/// A property that can differ by itself, such as an owner or a default.
pub struct Aspect {
    pub name: Cow<'static, str>,
    pub text: String,
    /// It has the value that this version of the server gives it by default.
    pub is_stock: bool,
}

/// The two sides' major versions.
#[derive(Clone, Copy)]
pub struct Versions(pub [u32; 2]);

impl ComparedObject {
    pub fn new(kind: impl Into<Cow<'static, str>>, name: String, definition: impl Into<String>) -> Self {
        Self { kind: kind.into(), name, definition: definition.into(), ..Self::default() }
    }

    pub fn add(&mut self, aspect: impl Into<Cow<'static, str>>, text: Option<impl ToString>) {
        if let Some(text) = text {
            self.aspects.push(Aspect { name: aspect.into(), text: text.to_string(), is_stock: false });
        }
    }

    pub fn with_comment(mut self, comment: &Option<String>) -> Self {
        self.add("comment", comment.as_ref());
        self
    }

    pub fn aspect(&self, name: &str) -> Option<&Aspect> {
        self.aspects.iter().find(|aspect| aspect.name == name)
    }

    pub fn is_redefined(&self, other: &Self, versions: Versions) -> bool {
        !is_same_sql([&self.definition, &other.definition], versions)
    }

    pub fn differing_aspects<'a>(&'a self, other: &'a Self, versions: Versions) -> Vec<&'a str> {
        let all = self.aspects.iter().chain(other.aspects.iter().filter(|it| self.aspect(&it.name).is_none()));
        let is_same = |name: &str| match [self, other].map(|item| item.aspect(name)) {
            [Some(this), Some(other)] => {
                let is_sql = matches!(name, "default" | "parent" | "partition key" | "type");
                this.text == other.text || is_sql && is_same_sql([&this.text, &other.text], versions)
            }
            // Only a column's sequence has no owner of its own, and its definition says that it is one.
            _ => name == "owner",
        };
        all.map(|aspect| &*aspect.name).filter(|name| !is_same(name)).collect()
    }

    /// Whether this aspect differs only because each side has its version's default.
    pub fn is_version_default(&self, other: &Self, aspect: &str, versions: Versions) -> bool {
        versions.differ() && [self, other].iter().all(|item| item.aspect(aspect).is_some_and(|it| it.is_stock))
    }
}

impl Versions {
    pub fn differ(self) -> bool {
        self.0[0] != self.0[1]
    }

    /// Whether only one side has what came with this version.
    pub fn straddle(self, major: u32) -> bool {
        (self.0[0] < major) != (self.0[1] < major)
    }
}
