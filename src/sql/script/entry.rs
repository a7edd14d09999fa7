//! What the text of one statement says about its place in a script, and about how closely it must be watched.

use super::Directive;
use super::split::line_breaks;
use crate::sql::command::{Command, Form, Span, Verb};
use crate::sql::guard::Statement;
use crate::sql::lexer::{Token, TokenKind, tokenize};
use crate::sql::shape::{self, Tokens};
use crate::sql::transfers::transfers;
use std::hash::{DefaultHasher, Hash, Hasher};

/// An ALTER TABLE without any of these words never writes its table anew.
const REWRITING_WORDS: &str = "type default generated serial bigserial smallserial serial2 serial4 serial8 logged unlogged tablespace access oids";

#[derive(Clone, Default)]
pub struct Entry {
    pub line: usize,
    pub last_line: usize,
    pub directives: Vec<Directive>,
    /// Tells apart the script's own BEGIN … COMMIT blocks.
    pub block: Option<usize>,
    /// It cannot run in a transaction.
    pub stands_alone: bool,
    /// What came before it must be committed first.
    pub starts_phase: bool,
    /// Deferred checks must be made before it.
    pub needs_settled_constraints: bool,
    pub may_add_enum_value: bool,
    /// Nothing may be added to its text, since the server has refused that.
    pub runs_as_written: bool,
    /// It stores values that it reads. Statements that differ only in their constants have the same number here.
    pub transfer_outline: Option<u64>,
    pub storage: Storage,
    /// The tables that it may rewrite or index, without their schemas. Empty if the text does not tell.
    pub tables: Vec<String>,
    /// From here on, a table's name does not tell whether it is new.
    pub renames: bool,
    /// For one that stands alone: the word CONCURRENTLY, and the names of its relations that have no schema.
    pub concurrently: Option<Span>,
    pub bare_relations: Vec<Span>,
}

/// How a statement may give an existing table a new file. A measurement cannot tell the ways apart, so statements
/// of different kinds are not measured together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    Untouched,
    MayRewrite,
    /// TRUNCATE, or anything that may run code.
    MayEmpty,
    /// A block that alters tables, or an ALTER that calls code.
    MayDoEither,
}

impl Entry {
    pub(super) fn new(line: usize, tokens: Tokens, statement: &Statement) -> Self {
        let (command, sql) = (&statement.command, statement.text());
        let functions: Vec<&str> = command.functions.iter().map(String::as_str).collect();
        let stores_values = !transfers(sql, tokens, &functions).is_empty();
        let stands_alone = command.form == Form::NonTransactional;
        let concurrently = shape::find(tokens, "concurrently").filter(|_| stands_alone);
        Self {
            line,
            last_line: line + line_breaks(sql),
            stands_alone,
            may_add_enum_value: added_enum_value(tokens).is_some()
                || (command.form == Form::Procedure && sql.to_ascii_lowercase().contains("add value")),
            transfer_outline: stores_values.then(|| outline(tokens, command)),
            tables: match command.form {
                Form::Procedure => tables_altered_in_block(tokens),
                Form::Utility => command.targets.iter().map(|name| name.last().to_owned()).collect(),
                _ => Vec::new(),
            },
            renames: command.changes_structure
                && ["rename to", "attach", "inherit"].iter().any(|words| sql.to_ascii_lowercase().contains(words)),
            storage: storage(tokens, command),
            concurrently: concurrently.map(|at| tokens[at].start..tokens[at].end()),
            bare_relations: if stands_alone { bare_relations(tokens) } else { Vec::new() },
            ..Self::default()
        }
    }

    /// The line of an error's `position` in the statement's text.
    pub fn line_of(&self, sql: &str, position: usize) -> usize {
        let offset = sql.char_indices().nth(position.saturating_sub(1)).map_or(sql.len(), |(offset, _)| offset);
        self.line + line_breaks(&sql[..offset])
    }
}

pub(super) fn added_enum_value(tokens: Tokens) -> Option<String> {
    let (_, action) = shape::dotted_name(shape::after(tokens, "alter type")?);
    shape::skip(shape::after(action, "add value")?, "if not exists").first().map(Token::value)
}

fn storage(tokens: Tokens, command: &Command) -> Storage {
    // A new column of a domain with a constraint is checked by a rewrite, so any new column counts.
    let adds_column = !command.adds_columns.is_empty() || shape::find(tokens, "column").is_some();
    match command.form {
        Form::Procedure if command.changes_structure && !tables_altered_in_block(tokens).is_empty() => {
            Storage::MayDoEither
        }
        Form::Utility if command.verb == Verb::Truncate => Storage::MayEmpty,
        Form::Utility if fills_with_calls(command, tokens) => Storage::MayEmpty,
        Form::Utility if tokens[0].is_any("cluster refresh") => Storage::MayRewrite,
        Form::Utility if command.verb == Verb::Alter && (adds_column || tokens.iter().any(is_rewriting_word)) => {
            Storage::MayRewrite
        }
        Form::Utility | Form::NonTransactional => Storage::Untouched,
        _ => Storage::MayEmpty,
    }
}

/// A table or materialized view that is made from a query, whose functions then run.
fn fills_with_calls(command: &Command, tokens: Tokens) -> bool {
    let holds_rows = ["CREATE TABLE", "CREATE MATERIALIZED VIEW"].iter().any(|tag| command.tag.starts_with(tag));
    holds_rows && !command.functions.is_empty() && shape::find(tokens, "as").is_some()
}

fn tables_altered_in_block(tokens: Tokens) -> Vec<String> {
    let mut tables = Vec::new();
    for body in tokens.iter().filter(|token| token.kind == TokenKind::String).map(Token::value) {
        let inner = tokenize(&body).unwrap_or_default();
        for rest in (0..inner.len()).filter_map(|at| shape::after(&inner[at..], "alter table")) {
            tables.extend(shape::table(shape::skip(rest, "if exists")).0.last().map(Token::value));
        }
        // What it runs with EXECUTE.
        tables.extend(tables_altered_in_block(&inner));
    }
    tables
}

fn is_rewriting_word(token: &Token) -> bool {
    token.kind == TokenKind::Word && token.is_any(REWRITING_WORDS)
}

fn outline(tokens: Tokens, command: &Command) -> u64 {
    let mut hasher = DefaultHasher::new();
    for token in tokens {
        let is_constant = matches!(token.kind, TokenKind::Number | TokenKind::String) && command.verb != Verb::Do;
        (if is_constant { "" } else { token.text }).hash(&mut hasher);
    }
    hasher.finish()
}

fn bare_relations(tokens: Tokens) -> Vec<Span> {
    let after_verb = shape::skip_group(&tokens[1..]);
    let mut lists = match tokens[0].value().as_str() {
        "create" => vec![shape::following(tokens, "on").map(|rest| shape::table(rest).0).unwrap_or_default()],
        "alter" => {
            let partition = shape::following(tokens, "partition").unwrap_or_default();
            vec![shape::table(shape::skip(shape::tail(tokens, 2), "if exists")).0, shape::dotted_name(partition).0]
        }
        _ if shape::starts_with(after_verb, "schema") => Vec::new(),
        _ => {
            let options = "index table concurrently if exists full freeze verbose analyze analyse only";
            let names = &after_verb[after_verb.iter().take_while(|token| token.is_any(options)).count()..];
            shape::split(names, ",").map(|item| shape::dotted_name(item).0).collect()
        }
    };
    lists.retain(|name| name.len() == 1);
    lists.iter().map(|name| name[0].start..name[0].end()).collect()
}
