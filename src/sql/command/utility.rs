//! Reads the statements that define or maintain objects. CREATE and ALTER TABLE have files of their own.

use super::alter_table::{AlterTable, TableAction, restart_value};
use super::create::{Create, CreateDetails};
use super::name::first_identifier;
use super::verb::{is_relation_kind, object_kind};
use super::{Name, WrittenName};
use crate::sql::lexer::{Token, TokenKind, tokenize};
use crate::sql::shape::{self, Tokens};

/// A statement that defines or maintains objects, and its own text.
#[derive(Clone, Debug)]
pub struct UtilityStatement {
    pub sql: String,
    pub utility: Utility,
}

#[derive(Clone, Debug)]
pub enum Utility {
    Create(Create),
    AlterTable(AlterTable),
    /// ALTER of a trigger, policy or rule of this table.
    AlterOnTable(Name),
    /// ALTER TABLE ALL IN TABLESPACE, and the same for indexes and materialized views.
    MoveTablespace,
    /// An ALTER DOMAIN that checks the values which are stored already.
    CheckDomain,
    AlterExtension,
    AlterType {
        name: Name,
        dropped_attributes: Vec<String>,
        added_enum_value: Option<String>,
        /// What CASCADE does to each table of this type.
        on_typed_tables: Option<AlterTable>,
    },
    RestartSequence {
        sequence: Name,
        value: Option<i64>,
    },
    Drop(DropObjects),
    Truncate {
        tables: Vec<WrittenName>,
        cascade: bool,
    },
    Reindex(Reindex),
    Refresh {
        view: Name,
        /// The statement from the view's name on.
        rest: String,
        is_concurrent: bool,
        with_no_data: bool,
    },
    /// Without any table, it works through the whole database.
    Maintain(Maintenance, Vec<WrittenName>),
    /// COMMENT on this relation, or on one of its columns.
    Comment(Name),
    Lock {
        tables: Vec<Name>,
        /// The words between IN and MODE, without spaces.
        mode: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct DropObjects {
    /// In lower case, such as "table" or "text search parser".
    pub kind: String,
    pub names: Vec<WrittenName>,
    /// The table of a trigger, policy or rule.
    pub on_table: Option<Name>,
    pub if_exists: bool,
    pub is_concurrent: bool,
    pub cascade: bool,
}

#[derive(Clone, Debug)]
pub struct Reindex {
    /// In lower case: "index", "table" or "schema".
    pub kind: String,
    pub target: Option<WrittenName>,
    pub is_concurrent: bool,
    /// The statement up to the target's name.
    pub head: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    Analyze,
    Vacuum,
    VacuumFull,
    Cluster,
}

impl Utility {
    /// The relations that a statement names, if it is of a kind that can run outside a transaction.
    pub fn relations(&self) -> Vec<&WrittenName> {
        match self {
            Self::Create(Create { details: CreateDetails::Index(index), .. }) => vec![&index.table],
            Self::AlterTable(alter) => {
                let partitions = alter.actions().filter_map(|action| match action {
                    TableAction::DetachPartition { partition, .. } => Some(partition),
                    _ => None,
                });
                std::iter::once(&alter.relation).chain(partitions).collect()
            }
            Self::Drop(DropObjects { names, .. }) | Self::Maintain(_, names) => names.iter().collect(),
            Self::Reindex(reindex) if reindex.kind != "schema" => reindex.target.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// None for any other kind of statement, and for one that lacks a part which the server needs too.
    pub(super) fn read(sql: &str, statement: Tokens) -> Option<Self> {
        let (verb, rest) = statement.split_first()?;
        match verb.text.to_ascii_lowercase().as_str() {
            "create" => Some(Self::Create(Create::read(sql, statement))),
            "alter" => read_alter(sql, statement),
            "drop" => DropObjects::read(sql, rest).map(Self::Drop),
            "truncate" => {
                let list = shape::skip(rest, "table");
                Some(Self::Truncate { tables: WrittenName::list(sql, list), cascade: cascades(list) })
            }
            "reindex" => Reindex::read(sql, statement).map(Self::Reindex),
            "refresh" => read_refresh(sql, shape::skip(rest, "materialized view")),
            "vacuum" | "analyze" | "analyse" | "cluster" => Some(read_maintenance(sql, verb, rest)),
            "comment" => commented_relation(shape::skip(rest, "on")).map(Self::Comment),
            "lock" => {
                let words = shape::following(rest, "in").map(|words| shape::before(words, "mode"));
                let mode = words.map(|words| words.iter().map(|word| word.text).collect());
                Some(Self::Lock { tables: Name::list(shape::skip(rest, "table")), mode })
            }
            _ => None,
        }
    }
}

impl DropObjects {
    /// `tokens` follow the word DROP.
    fn read(sql: &str, tokens: Tokens) -> Option<Self> {
        tokens.first().filter(|word| word.kind == TokenKind::Word)?;
        let (kind, rest) = object_kind(tokens);
        let optional = shape::skip(rest, "concurrently");
        let objects = shape::skip(optional, "if exists");
        Some(Self {
            // The limit keeps a misspelt kind cheap to copy.
            kind: crate::rows::prefix(&kind, 63).to_owned(),
            names: WrittenName::list(sql, objects),
            on_table: shape::after(shape::tail(objects, 1), "on").and_then(Name::at),
            if_exists: objects.len() < optional.len(),
            is_concurrent: optional.len() < rest.len(),
            cascade: cascades(objects),
        })
    }

    /// Whether they are tables, views, materialized views or foreign tables.
    pub fn are_relations(&self) -> bool {
        is_relation_kind(&self.kind)
    }
}

impl Reindex {
    fn read(sql: &str, statement: Tokens) -> Option<Self> {
        let (kind, rest) = shape::skip_group(&statement[1..]).split_first()?;
        let target = shape::skip(rest, "concurrently");
        Some(Self {
            kind: kind.value(),
            target: WrittenName::at(sql, target),
            is_concurrent: statement.iter().any(|token| token.is("concurrently")),
            head: shape::text(sql, &statement[..statement.len() - target.len()]).to_owned(),
        })
    }
}

fn read_alter(sql: &str, statement: Tokens) -> Option<Utility> {
    let (kind, rest) = object_kind(&statement[1..]);
    let named = shape::skip(rest, "if exists");
    let (_, actions) = shape::dotted_name(named);
    match kind.as_str() {
        _ if shape::starts_with(rest, "all in") => Some(Utility::MoveTablespace),
        kind if kind == "index" || is_relation_kind(kind) => {
            AlterTable::read(sql, statement, rest).map(Utility::AlterTable)
        }
        "trigger" | "policy" | "rule" => shape::after(actions, "on").and_then(Name::at).map(Utility::AlterOnTable),
        "domain" => {
            let adds_check = shape::after_any(actions, &["add", "validate", "set not null"]).is_some();
            (adds_check && shape::find(actions, "valid").is_none()).then_some(Utility::CheckDomain)
        }
        "extension" => Some(Utility::AlterExtension),
        "type" => {
            let dropped = shape::split(actions, ",").filter_map(|action| shape::after(action, "drop attribute"));
            let added = shape::after(actions, "add value").and_then(|rest| shape::skip(rest, "if not exists").first());
            Some(Utility::AlterType {
                name: Name::at(named)?,
                dropped_attributes: dropped
                    .filter_map(|name| first_identifier(shape::skip(name, "if exists")))
                    .collect(),
                added_enum_value: added.map(Token::value),
                on_typed_tables: change_of_typed_tables(sql, actions),
            })
        }
        "sequence" => Some(Utility::RestartSequence { sequence: Name::at(named)?, value: restart_value(actions)? }),
        _ => None,
    }
}

/// The actions of ALTER TYPE that cascade, as the ALTER TABLE that the server makes of them.
fn change_of_typed_tables(sql: &str, actions: Tokens) -> Option<AlterTable> {
    let as_subcommand = |action: Tokens| match action {
        [verb, attribute, rest @ .., last] if attribute.is("attribute") && last.is("cascade") => {
            Some(format!("{} COLUMN {}", verb.text, shape::text(sql, rest)))
        }
        _ => None,
    };
    let subcommands: Vec<String> = shape::split(actions, ",").filter_map(as_subcommand).collect();
    if subcommands.is_empty() {
        return None;
    }
    let sql = format!("ALTER TABLE typed {}", subcommands.join(", "));
    let tokens = tokenize(&sql).ok()?;
    AlterTable::read(&sql, &tokens, &tokens[2..])
}

/// `tokens` follow REFRESH MATERIALIZED VIEW.
fn read_refresh(sql: &str, tokens: Tokens) -> Option<Utility> {
    let rest = shape::skip(tokens, "concurrently");
    Some(Utility::Refresh {
        view: Name::at(rest)?,
        rest: shape::text(sql, rest).to_owned(),
        is_concurrent: rest.len() < tokens.len(),
        with_no_data: shape::ends_with(rest, "with no data"),
    })
}

/// `tokens` follow VACUUM, ANALYZE or CLUSTER.
fn read_maintenance(sql: &str, verb: &Token, tokens: Tokens) -> Utility {
    let mut list = shape::skip_group(tokens);
    while shape::starts_with_any(list, "full freeze verbose analyze analyse") {
        list = &list[1..];
    }
    let options = &tokens[..tokens.len() - list.len()];
    let is_full = (0..options.len())
        .any(|at| options[at].is("full") && !shape::starts_with_any(&options[at + 1..], "false off 0"));
    let maintenance = match verb.value().as_str() {
        "cluster" => Maintenance::Cluster,
        "vacuum" if is_full => Maintenance::VacuumFull,
        "vacuum" => Maintenance::Vacuum,
        _ => Maintenance::Analyze,
    };
    // The old spelling of CLUSTER is `CLUSTER index ON table`.
    Utility::Maintain(maintenance, WrittenName::list(sql, shape::following(list, "on").unwrap_or(list)))
}

/// `tokens` follow COMMENT ON.
fn commented_relation(tokens: Tokens) -> Option<Name> {
    let (kind, rest) = object_kind(tokens);
    let (name, _) = shape::dotted_name(rest);
    match kind.as_str() {
        "column" => Name::at(&name[..name.len().saturating_sub(2)]),
        kind if is_relation_kind(kind) => Name::at(name),
        _ => None,
    }
}

/// Whether a list of names ends in the keyword CASCADE, and not in an object of that name.
fn cascades(list: Tokens) -> bool {
    matches!(list, [.., previous, last] if last.is("cascade") && !previous.is_any(", . only"))
}
