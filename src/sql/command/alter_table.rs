//! Reads the subcommands of ALTER TABLE, which views, materialized views and indexes share.

use super::constraint::{NewColumn, NewConstraint, is_constraint};
use super::name::{first_identifier, identifier};
use super::{Name, WrittenName};
use crate::sql::expression;
use crate::sql::lexer::{Token, TokenKind};
use crate::sql::shape::{self, Tokens};

#[derive(Clone, Debug)]
pub struct AlterTable {
    /// The statement says TABLE, and not VIEW, INDEX or the like.
    pub says_table: bool,
    pub relation: WrittenName,
    pub if_exists: bool,
    /// The statement up to its first subcommand.
    pub head: String,
    pub subcommands: Vec<Subcommand>,
}

#[derive(Clone, Debug)]
pub struct Subcommand {
    pub sql: String,
    pub action: TableAction,
}

#[derive(Clone, Debug)]
pub enum TableAction {
    AddColumn(NewColumn),
    AlterColumn(String, ColumnAction),
    DropColumn(String),
    RenameColumn {
        old: String,
        new: String,
    },
    AddConstraint(Box<NewConstraint>),
    AlterConstraint(String, ConstraintAction),
    AttachPartition {
        partition: WrittenName,
        bounds: String,
    },
    /// FINALIZE counts as concurrent.
    DetachPartition {
        partition: WrittenName,
        is_concurrent: bool,
    },
    Inherit(Name),
    RenameTo(String),
    SetSchema(String),
    SetOwner,
    SetTablespace(String),
    SetAccessMethod(String),
    SetUnlogged(bool),
    SetOids(bool),
    /// SET or RESET of storage parameters, with every name in its parentheses.
    SetParameters(Vec<String>),
    /// CLUSTER ON or SET WITHOUT CLUSTER.
    SetClusterIndex,
    /// DISABLE ROW LEVEL SECURITY, or NO FORCE ROW LEVEL SECURITY.
    DisableRowSecurity,
    /// DISABLE TRIGGER or ENABLE REPLICA TRIGGER. The keywords ALL and USER are given in capitals.
    DisableTrigger(String),
    EnableTrigger,
    Other,
}

#[derive(Clone, Debug)]
pub enum ColumnAction {
    /// `formula` is what follows USING, if that is more than the column or a cast of it to the new type.
    SetType {
        new_type: String,
        formula: Option<String>,
    },
    SetNotNull,
    SetExpression,
    DropNotNull,
    DropExpression,
    /// SET STATISTICS, or SET or RESET of the planner's options.
    SetStatistics,
    /// Restarts an identity column. Without a value, it goes back to the sequence's start.
    Restart(Option<i64>),
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConstraintAction {
    Validate,
    Enforce,
    StopEnforcing,
    Drop,
    RenameTo(String),
    Other,
}

impl AlterTable {
    /// `rest` follows the kind of relation in `statement`.
    pub(super) fn read(sql: &str, statement: Tokens, rest: Tokens) -> Option<Self> {
        let named = shape::skip(rest, "if exists");
        let (_, subcommands) = shape::table(named);
        let read_subcommand = |tokens| Subcommand {
            sql: shape::text(sql, tokens).to_owned(),
            action: TableAction::read(sql, tokens).unwrap_or(TableAction::Other),
        };
        Some(Self {
            says_table: statement[1].is("table"),
            relation: WrittenName::at(sql, named)?,
            if_exists: named.len() < rest.len(),
            head: shape::text(sql, &statement[..statement.len() - subcommands.len()]).to_owned(),
            subcommands: shape::split(subcommands, ",").map(read_subcommand).collect(),
        })
    }

    pub fn actions(&self) -> impl Iterator<Item = &TableAction> {
        self.subcommands.iter().map(|subcommand| &subcommand.action)
    }
}

impl TableAction {
    /// Whether the server may write the table anew for it. Any new column may, since it can be of a domain with a
    /// constraint.
    pub fn may_rewrite(&self) -> bool {
        matches!(
            self,
            Self::AddColumn(_)
                | Self::AlterColumn(_, ColumnAction::SetType { .. } | ColumnAction::SetExpression)
                | Self::SetTablespace(_)
                | Self::SetAccessMethod(_)
                | Self::SetUnlogged(_)
                | Self::SetOids(_)
        )
    }

    pub fn builds_index(&self) -> bool {
        match self {
            Self::AddColumn(column) => column.clauses.iter().any(|clause| clause.kind.builds_index()),
            Self::AddConstraint(constraint) => constraint.kind.builds_index(),
            Self::AlterColumn(_, action) => matches!(action, ColumnAction::SetType { .. }),
            _ => false,
        }
    }

    fn read(sql: &str, tokens: Tokens) -> Option<Self> {
        let (verb, rest) = tokens.split_first()?;
        let column = shape::skip(rest, "column");
        Some(match verb.text.to_ascii_lowercase().as_str() {
            "add" if is_constraint(rest) => Self::AddConstraint(Box::new(NewConstraint::of_table(sql, rest)?)),
            "add" => Self::AddColumn(NewColumn::read(sql, column)?),
            _ if shape::starts_with(rest, "constraint") => {
                let named = shape::skip(&rest[1..], "if exists");
                Self::AlterConstraint(first_identifier(named)?, ConstraintAction::read(verb, &named[1..]))
            }
            "alter" => {
                let name = first_identifier(column)?;
                let action = ColumnAction::read(sql, &name, &column[1..]);
                Self::AlterColumn(name, action)
            }
            "drop" => Self::DropColumn(first_identifier(shape::skip(column, "if exists"))?),
            "rename" if shape::starts_with(rest, "to") => Self::RenameTo(first_identifier(&rest[1..])?),
            "rename" => {
                Self::RenameColumn { old: first_identifier(column)?, new: first_identifier(shape::tail(column, 2))? }
            }
            "attach" => {
                let named = shape::after(rest, "partition")?;
                let bounds = shape::text(sql, shape::dotted_name(named).1).to_owned();
                Self::AttachPartition { partition: WrittenName::at(sql, named)?, bounds }
            }
            "detach" => {
                let named = shape::after(rest, "partition")?;
                let is_concurrent = shape::starts_with_any(shape::dotted_name(named).1, "concurrently finalize");
                Self::DetachPartition { partition: WrittenName::at(sql, named)?, is_concurrent }
            }
            "inherit" => Self::Inherit(Name::at(rest)?),
            "owner" => Self::SetOwner,
            "cluster" => Self::SetClusterIndex,
            "set" | "reset" => Self::read_set(rest)?,
            _ => Self::read_switch(tokens)?,
        })
    }

    /// `tokens` follow SET or RESET.
    fn read_set(tokens: Tokens) -> Option<Self> {
        let (first, value) = (tokens.first()?, identifier(tokens.last()?));
        Some(match first.text.to_ascii_lowercase().as_str() {
            "(" => Self::SetParameters(tokens.iter().filter(|token| token.is_name()).map(identifier).collect()),
            "schema" => Self::SetSchema(value),
            "tablespace" => Self::SetTablespace(value),
            "access" => Self::SetAccessMethod(value),
            "logged" | "unlogged" => Self::SetUnlogged(first.is("unlogged")),
            "with" | "without" if value == "oids" => Self::SetOids(first.is("with")),
            "without" => Self::SetClusterIndex,
            _ => return None,
        })
    }

    /// The subcommands that turn row security or a trigger on or off.
    fn read_switch(tokens: Tokens) -> Option<Self> {
        if shape::after_any(tokens, &["disable row level", "no force row level"]).is_some() {
            return Some(Self::DisableRowSecurity);
        }
        if shape::after_any(tokens, &["enable trigger", "enable always trigger"]).is_some() {
            return Some(Self::EnableTrigger);
        }
        let name = shape::after_any(tokens, &["disable trigger", "enable replica trigger"])?.first()?;
        Some(Self::DisableTrigger(if name.is_any("all user") { name.shown() } else { identifier(name) }))
    }
}

impl ColumnAction {
    /// `tokens` follow the column's name.
    fn read(sql: &str, column: &str, tokens: Tokens) -> Self {
        let is_any = |phrases: &[&str]| shape::after_any(tokens, phrases).is_some();
        if let Some(rest) = shape::after_any(tokens, &["type", "set data type"]) {
            let new_type = shape::before(rest, "collate using");
            let using = shape::following(rest, "using").filter(|using| !only_converts(using, column, new_type));
            let formula = using.map(|using| shape::text(sql, using).to_owned());
            Self::SetType { new_type: shape::text(sql, new_type).to_owned(), formula }
        } else if is_any(&["set not null"]) {
            Self::SetNotNull
        } else if is_any(&["set expression"]) {
            Self::SetExpression
        } else if is_any(&["drop not null"]) {
            Self::DropNotNull
        } else if is_any(&["drop expression"]) {
            Self::DropExpression
        } else if is_any(&["set statistics", "set (", "reset ("]) {
            Self::SetStatistics
        } else if is_any(&["set default"]) {
            Self::Other
        } else {
            restart_value(tokens).map_or(Self::Other, Self::Restart)
        }
    }
}

impl ConstraintAction {
    /// `tokens` follow the constraint's name.
    fn read(verb: &Token, tokens: Tokens) -> Self {
        let enforces = |at: usize| at == 0 || !tokens[at - 1].is("not");
        match verb.text.to_ascii_lowercase().as_str() {
            "validate" => Self::Validate,
            "drop" => Self::Drop,
            "rename" => Self::RenameTo(first_identifier(shape::tail(tokens, 1)).unwrap_or_default()),
            _ if shape::find(tokens, "enforced").is_some_and(enforces) => Self::Enforce,
            _ if shape::find(tokens, "enforced").is_some() => Self::StopEnforcing,
            _ => Self::Other,
        }
    }
}

/// Whether a USING expression is just the column, or a cast of it to the new type.
fn only_converts(using: Tokens, column: &str, new_type: Tokens) -> bool {
    let using = expression::without_parentheses(using);
    let (value, cast_type) = expression::cast(using).unwrap_or((using, new_type));
    let is_column =
        matches!(expression::without_parentheses(value), [name] if name.is_name() && identifier(name) == column);
    is_column && cast_type.iter().map(identifier).eq(new_type.iter().map(identifier))
}

/// None unless RESTART is among these options of a sequence. Otherwise the value that follows it, if one does.
pub(super) fn restart_value(options: Tokens) -> Option<Option<i64>> {
    // After these words, as in `OWNED BY restart.id`, it is a name.
    let is_keyword =
        |at: &usize| options[*at].is("restart") && (*at == 0 || !options[at - 1].is_any("to schema by as ."));
    (0..options.len()).find(is_keyword).map(|at| integer(shape::skip(&options[at + 1..], "with")))
}

/// The signed integer at the start of the tokens.
fn integer(tokens: Tokens) -> Option<i64> {
    let sign = if shape::starts_with(tokens, "-") { "-" } else { "" };
    let (number, rest) = shape::skip(shape::skip(tokens, "-"), "+").split_first()?;
    if number.kind != TokenKind::Number {
        return None;
    }
    // The lexer reads 1_000 and 0x1F, which PostgreSQL 16 allows, as a number and then a word.
    let ending = rest.first().filter(|word| word.start == number.end()).map_or("", |word| word.text);
    let text = format!("{}{ending}", number.text).to_ascii_lowercase().replace('_', "");
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, text.as_str()),
    };
    i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
}
