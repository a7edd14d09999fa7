//! The one error that tools return.

use serde_json::{Map, Value};
use std::ops::{Deref, DerefMut};

pub type Result<T> = std::result::Result<T, Error>;

/// Boxed, since every `Result` is as large as its error, and every `?` would copy it.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub kind: Kind,
    pub message: String,
    /// Further members of the reply: `sqlstate`, `hint`, `position` and the like.
    pub fields: Map<String, Value>,
    pub constraint: Option<FailedConstraint>,
    /// Its words come from a RAISE, and so may be any value.
    pub is_raised: bool,
    /// The server has pointed into the text that was sent, so that statement did not run.
    pub has_position: bool,
}

#[derive(Clone, Debug)]
pub struct FailedConstraint {
    pub table: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Refused,
    Sql,
    Arguments,
    NotFound,
    Connection,
    Timeout,
    UnexpectedRows,
    NeedsConfirmation,
    Declined,
    Conflict,
    OutcomeUnknown,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self::of(kind, message.into())
    }

    fn of(kind: Kind, message: String) -> Self {
        Self(Box::new(Details {
            kind,
            message,
            fields: Map::new(),
            constraint: None,
            is_raised: false,
            has_position: false,
        }))
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Kind::Refused, message)
    }

    pub fn arguments(message: impl Into<String>) -> Self {
        Self::new(Kind::Arguments, message)
    }

    pub fn connection(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Kind::Connection, message).hint(fix)
    }

    pub fn outcome_unknown(cause: &str) -> Self {
        Self::new(Kind::OutcomeUnknown, format!("The write may or may not have been committed: {cause}"))
            .hint("Read the data to see whether it took effect before running it again.")
    }

    pub fn vanished() -> Self {
        Self::new(Kind::NotFound, "The object was dropped during the call").hint("Try again.")
    }

    /// A reader of rows may have wrapped an error of ours.
    pub fn in_reading(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::arguments(format!("The rows cannot be read: {error}.")))
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field.to_owned(), value.into());
        self
    }

    pub fn hint(self, next_step: impl Into<String>) -> Self {
        self.with("hint", next_step.into())
    }

    pub fn sqlstate(&self) -> Option<&str> {
        self.fields.get("sqlstate")?.as_str()
    }

    pub fn is_lock_timeout(&self) -> bool {
        self.sqlstate() == Some("55P03")
    }

    pub fn into_json(self) -> Value {
        let mut object = Map::new();
        object.insert("kind".into(), self.kind.name().into());
        object.insert("error".into(), self.0.message.into());
        object.extend(self.0.fields);
        object.into()
    }
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.fields.get("hint").and_then(Value::as_str) {
            Some(hint) => write!(out, "{}. {hint}", self.message.trim_end_matches('.')),
            None => out.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Sql => "sql",
            Self::Arguments => "arguments",
            Self::NotFound => "not_found",
            Self::Connection => "connection",
            Self::Timeout => "timeout",
            Self::UnexpectedRows => "unexpected_rows",
            Self::NeedsConfirmation => "needs_confirmation",
            Self::Declined => "declined",
            Self::Conflict => "conflict",
            Self::OutcomeUnknown => "outcome_unknown",
        }
    }
}
