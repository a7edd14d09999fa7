//! Reads CREATE.

use super::constraint::{NewConstraint, foreign_keys};
use super::verb::{after_modifiers, is_relation_kind, object_kind};
use super::{Name, WrittenName};
use crate::error::{Error, Result};
use crate::sql::lexer::tokenize;
use crate::sql::shape::{self, Tokens};

#[derive(Clone, Debug)]
pub struct Create {
    /// In lower case, such as "table" or "materialized view".
    pub kind: String,
    /// None for a cast or an operator, and where the server is left to choose it.
    pub name: Option<Name>,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub is_temporary: bool,
    pub details: CreateDetails,
}

#[derive(Clone, Debug)]
pub enum CreateDetails {
    Index(NewIndex),
    /// A table, view, materialized view or foreign table.
    Relation(NewRelation),
    /// A trigger, policy, rule or statistics object, with the table that it belongs to.
    OnTable(Name),
    /// A schema, with further statements inside it.
    SchemaWithStatements,
    None,
}

#[derive(Clone, Debug)]
pub struct NewIndex {
    /// The statement up to the word INDEX.
    pub create: String,
    /// What follows INDEX and CONCURRENTLY.
    pub rest: String,
    pub is_concurrent: bool,
    pub table: WrittenName,
    /// What follows the table's name.
    pub definition: String,
}

#[derive(Clone, Debug, Default)]
pub struct NewRelation {
    pub partition_of: Option<Name>,
    pub inherits: Vec<Name>,
    pub foreign_keys: Vec<NewConstraint>,
    pub is_made_from_query: bool,
}

impl Create {
    /// Reads a definition that the server has printed.
    pub fn parse(sql: &str) -> Result<Self> {
        match &tokenize(sql)?[..] {
            tokens if shape::starts_with(tokens, "create") => Ok(Self::read(sql, tokens)),
            _ => Err(Error::refused("The server printed a definition that does not start with CREATE.")),
        }
    }

    pub(super) fn read(sql: &str, statement: Tokens) -> Self {
        let object = after_modifiers(&statement[1..]);
        let modifiers = &statement[1..statement.len() - object.len()];
        let (kind, after_kind) = object_kind(object);
        let optional = shape::skip(after_kind, "concurrently");
        let rest = shape::skip(shape::skip(optional, "if not exists"), "authorization");
        let is_nameless = matches!(kind.as_str(), "cast" | "operator") || shape::starts_with(rest, "on");
        let name = if is_nameless { None } else { Name::at(rest) };
        let on_table = |word| shape::following(rest, word).and_then(Name::of_table).map(CreateDetails::OnTable);
        let details = match kind.as_str() {
            "index" => NewIndex::read(sql, statement, after_kind).map(CreateDetails::Index),
            "trigger" | "policy" => on_table("on"),
            "rule" => on_table("to"),
            "statistics" => on_table("from"),
            "schema" => shape::find(rest, "create grant").map(|_| CreateDetails::SchemaWithStatements),
            kind if is_relation_kind(kind) => Some(CreateDetails::Relation(NewRelation::read(sql, rest))),
            _ => None,
        };
        Self {
            or_replace: shape::starts_with(modifiers, "or replace"),
            if_not_exists: shape::starts_with(optional, "if not exists"),
            is_temporary: is_temporary(modifiers, name.as_ref()),
            details: details.unwrap_or(CreateDetails::None),
            kind,
            name,
        }
    }
}

impl NewIndex {
    /// `after_kind` follows the word INDEX in `statement`.
    fn read(sql: &str, statement: Tokens, after_kind: Tokens) -> Option<Self> {
        let rest = shape::skip(after_kind, "concurrently");
        let target = shape::following(rest, "on")?;
        Some(Self {
            create: shape::text(sql, &statement[..statement.len() - after_kind.len()]).to_owned(),
            rest: shape::text(sql, rest).to_owned(),
            is_concurrent: rest.len() < after_kind.len(),
            table: WrittenName::at(sql, target)?,
            definition: shape::text(sql, shape::table(target).1).to_owned(),
        })
    }
}

impl NewRelation {
    /// `tokens` start with the relation's name.
    fn read(sql: &str, tokens: Tokens) -> Self {
        let (_, definition) = shape::dotted_name(tokens);
        let parent = shape::after(definition, "partition of");
        let (elements, options) =
            shape::group(parent.map_or(definition, |named| shape::dotted_name(named).1)).unwrap_or_default();
        let parents = shape::after(options, "inherits").and_then(shape::group);
        Self {
            partition_of: parent.and_then(Name::at),
            inherits: parents.map(|(list, _)| Name::list(list)).unwrap_or_default(),
            foreign_keys: shape::split(elements, ",").flat_map(|element| foreign_keys(sql, element)).collect(),
            is_made_from_query: shape::find(definition, "as").is_some(),
        }
    }
}

/// For SELECT INTO: the new table's name, and whether it is temporary.
pub(super) fn select_into(tokens: Tokens) -> Option<(Option<Name>, bool)> {
    let main = shape::commands(tokens).pop().filter(|main| shape::starts_with_any(main, shape::QUERY_STARTS))?;
    // INTO belongs to the first SELECT, which may be in parentheses.
    let into = (0..main.len()).find(|&index| main[index].is("into") && !shape::is_label(main, index))?;
    let clause = &main[into + 1..];
    // In `INTO temp FROM t`, the table itself is called temp.
    let modifiers = clause.windows(2).take_while(|pair| {
        pair[0].is_any("global local temp temporary unlogged") && (pair[1].is("table") || pair[1].is_identifier())
    });
    let (modifiers, rest) = clause.split_at(modifiers.count());
    let name = Name::at(shape::skip(rest, "table"));
    let is_temporary = is_temporary(modifiers, name.as_ref());
    Some((name, is_temporary))
}

fn is_temporary(modifiers: Tokens, name: Option<&Name>) -> bool {
    name.is_some_and(|name| matches!(&name.0[..], [.., schema, _] if schema == "pg_temp"))
        || modifiers.iter().any(|word| word.is_any("temp temporary"))
}
