//! The one form in which every kind of object is compared.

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
