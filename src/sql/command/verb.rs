//! What the first words of a statement tell.

use crate::sql::expression;
use crate::sql::shape::{self, QUERY_STARTS, Tokens};

/// The kind of the main statement, which follows any WITH clause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verb {
    /// Also VALUES and TABLE.
    Select,
    Insert,
    Update,
    Delete,
    Merge,
    /// Only FROM STDIN.
    Copy,
    Show,
    Explain,
    Call,
    Do,
    Set,
    Create,
    Alter,
    AlterSequence,
    Drop,
    Truncate,
    /// Also REVOKE.
    Grant,
    #[default]
    Other,
}

/// How a statement can be run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// It can stand in a subquery, or in a WITH clause if it changes data.
    Query,
    /// SHOW or EXPLAIN, whose rows are already text.
    Report,
    /// CALL or DO.
    Procedure,
    /// VACUUM or a CONCURRENTLY command.
    NonTransactional,
    #[default]
    Utility,
}

/// The first entry that matches counts.
const VERBS: &[(&str, Verb)] = &[
    ("insert", Verb::Insert),
    ("update", Verb::Update),
    ("delete", Verb::Delete),
    ("merge", Verb::Merge),
    ("show", Verb::Show),
    ("explain", Verb::Explain),
    ("call", Verb::Call),
    ("do", Verb::Do),
    ("set", Verb::Set),
    ("create", Verb::Create),
    ("alter sequence", Verb::AlterSequence),
    ("alter", Verb::Alter),
    ("drop", Verb::Drop),
    ("truncate", Verb::Truncate),
    ("grant", Verb::Grant),
    ("revoke", Verb::Grant),
];

/// Words between the verb and the kind of object, which the server's tags leave out.
const MODIFIERS: &str = "or replace global local temp temporary unlogged unique recursive constraint";

impl Verb {
    pub(super) fn of(main: Tokens) -> Self {
        if shape::starts_with_any(main, QUERY_STARTS) {
            return Self::Select;
        }
        VERBS.iter().find(|(words, _)| shape::starts_with(main, words)).map_or(Self::Other, |(_, verb)| *verb)
    }
}

impl Form {
    pub(super) fn of(tokens: Tokens) -> Self {
        match &tokens[0] {
            first if first.is_any(QUERY_STARTS) || first.is_any("insert update delete merge") => Self::Query,
            first if first.is_any("show explain") => Self::Report,
            first if first.is_any("call do") => Self::Procedure,
            first if first.is("vacuum") => Self::NonTransactional,
            first if !first.is("refresh") && shape::find(tokens, "concurrently").is_some() => Self::NonTransactional,
            _ => Self::Utility,
        }
    }
}

/// The level in a SET TRANSACTION that asks for nothing else.
pub(super) fn isolation(tokens: Tokens) -> Option<&'static str> {
    let modes = shape::after(tokens, "set transaction isolation level")?;
    let asks_no_more = |rest: Tokens| shape::skip(shape::skip(rest, ","), "read write").is_empty();
    let levels = ["serializable", "repeatable read", "read committed", "read uncommitted"];
    levels.into_iter().find(|level| shape::after(modes, level).is_some_and(asks_no_more))
}

/// The setting's name in lower case, for a statement that does nothing but set or reset it.
pub(super) fn lone_setting(tokens: Tokens) -> Option<String> {
    let name = match shape::after_any(tokens, &["set", "reset"]) {
        Some(rest) => shape::assignment(rest).0,
        None => expression::constant_set_config(tokens)?.0,
    };
    Some(name.to_ascii_lowercase())
}

/// The driver does not pass on the server's command tag, so this reads it off the tokens.
pub(super) fn tag(main: Tokens) -> String {
    if main[0].is_any(QUERY_STARTS) {
        return "SELECT".into();
    }
    let mut words = vec![main[0].shown()];
    if main[0].is_any("create alter drop refresh") {
        for word in after_modifiers(&main[1..]) {
            words.push(word.shown());
            if !word.is_any("materialized foreign default event text search") {
                break;
            }
        }
    }
    words.join(" ")
}

pub(super) fn after_modifiers<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    &tokens[tokens.iter().take_while(|token| token.is_any(MODIFIERS)).count()..]
}

/// Splits the kind of object, such as "table" or "text search parser", from what follows it.
pub(super) fn object_kind<'t, 'a>(tokens: Tokens<'t, 'a>) -> (String, Tokens<'t, 'a>) {
    let length = match tokens {
        [first, ..] if first.is("text") => 3,
        [first, ..] if first.is_any("materialized foreign event default") => 2,
        [first, second, next, ..] if first.is("operator") && second.is_any("class family") && next.is_name() => 2,
        _ => 1,
    };
    let (kind, rest) = tokens.split_at(length.min(tokens.len()));
    let words: Vec<String> = kind.iter().map(|word| word.text.to_ascii_lowercase()).collect();
    (words.join(" "), rest)
}

/// Whether objects of this kind have columns and rows.
pub(super) fn is_relation_kind(kind: &str) -> bool {
    matches!(kind, "table" | "view" | "materialized view" | "foreign table")
}
