//! What the text of one statement says about its place in a script, and about how closely it must be watched.

use super::split::line_breaks;
use super::{CopyData, Directive};
use crate::sql::command::{Command, Create, CreateDetails, Form, Maintenance, Span, TableAction, Utility, Verb};
use crate::sql::guard::Statement;
use crate::sql::lexer::TokenKind;
use crate::sql::transfers::transfers;
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Clone, Default)]
pub struct ScriptEntry {
    pub line: usize,
    pub last_line: usize,
    pub directives: Vec<Directive>,
    /// Tells apart the script's own BEGIN … COMMIT blocks.
    pub block: Option<usize>,
    /// The level that its block asks for.
    pub isolation: Option<&'static str>,
    pub copy_data: Option<CopyData>,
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
    pub storage: StorageEffect,
    /// The tables that it may rewrite or index, without their schemas. Empty if the text does not tell.
    pub tables: Vec<String>,
    /// It may rename a table or give it a parent, after which a table's name no longer tells whether it is new.
    pub renames: bool,
    /// For one that stands alone: the word CONCURRENTLY, and the names of its relations that have no schema.
    pub concurrently: Option<Span>,
    pub bare_relations: Vec<Span>,
}

/// How a statement may give an existing table a new file. A measurement cannot tell the ways apart, so statements
/// of different kinds are not measured together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum StorageEffect {
    #[default]
    Untouched,
    MayRewrite,
    /// TRUNCATE, or anything that may run code.
    MayEmpty,
    /// A block that alters tables, or an ALTER that calls code.
    MayDoEither,
}

impl ScriptEntry {
    pub(super) fn new(line: usize, statement: &Statement) -> Self {
        let (command, sql) = (&statement.command, statement.text());
        let functions: Vec<&str> = command.functions.iter().map(String::as_str).collect();
        let stands_alone = command.form == Form::NonTransactional;
        let runs_unseen_sql = command.form == Form::Procedure && (command.dynamic_sql || command.verb == Verb::Call);
        let utilities = || command.utilities.iter().map(|each| &each.utility);
        let relations = utilities().filter(|_| stands_alone).flat_map(Utility::relations);
        Self {
            line,
            last_line: line + line_breaks(sql),
            stands_alone,
            may_add_enum_value: command.added_enum_value().is_some()
                || (runs_unseen_sql && sql.to_ascii_lowercase().contains("add value")),
            transfer_outline: (!transfers(statement, &functions).is_empty()).then(|| outline(statement)),
            tables: match command.form {
                Form::Procedure if !runs_unseen_sql => altered_tables(command),
                Form::Utility => command.targets.iter().map(|name| name.last().to_owned()).collect(),
                _ => Vec::new(),
            },
            renames: (command.changes_structure && runs_unseen_sql) || utilities().any(renames_or_adopts_table),
            storage: storage(command),
            concurrently: command.concurrently.clone().filter(|_| stands_alone),
            bare_relations: relations.filter(|each| each.name.0.len() == 1).map(|each| each.span.clone()).collect(),
            ..Self::default()
        }
    }

    /// The line of an error's `position` in the statement's text.
    pub fn line_of(&self, sql: &str, position: usize) -> usize {
        let offset = sql.char_indices().nth(position.saturating_sub(1)).map_or(sql.len(), |(offset, _)| offset);
        self.line + line_breaks(&sql[..offset])
    }
}

fn storage(command: &Command) -> StorageEffect {
    let may_alter = || command.dynamic_sql || !altered_tables(command).is_empty();
    match (command.form, command.utilities.first().map(|each| &each.utility)) {
        (Form::Procedure, _) if command.changes_structure && may_alter() => StorageEffect::MayDoEither,
        (Form::Utility, Some(utility)) => storage_of_utility(utility, !command.functions.is_empty()),
        (Form::Utility | Form::NonTransactional, _) if command.tag != "COPY" => StorageEffect::Untouched,
        _ => StorageEffect::MayEmpty,
    }
}

fn storage_of_utility(utility: &Utility, calls_functions: bool) -> StorageEffect {
    match utility {
        Utility::Truncate { .. } => StorageEffect::MayEmpty,
        // The query that fills a table or a materialized view runs its functions.
        Utility::Create(Create { kind, details: CreateDetails::Relation(relation), .. })
            if kind != "view" && relation.is_made_from_query && calls_functions =>
        {
            StorageEffect::MayEmpty
        }
        Utility::AlterTable(alter) if alter.actions().any(TableAction::may_rewrite) => StorageEffect::MayRewrite,
        // With CASCADE, a change to a composite type reaches the tables of that type.
        Utility::AlterType { .. }
        | Utility::MoveTablespace
        | Utility::Refresh { .. }
        | Utility::Maintain(Maintenance::Cluster, _) => StorageEffect::MayRewrite,
        _ => StorageEffect::Untouched,
    }
}

fn altered_tables(command: &Command) -> Vec<String> {
    let altered = command.utilities.iter().filter_map(|each| match &each.utility {
        Utility::AlterTable(alter) => Some(alter.relation.name.last().to_owned()),
        _ => None,
    });
    altered.collect()
}

/// Whether a table gets another name, or becomes the partition or child of another.
fn renames_or_adopts_table(utility: &Utility) -> bool {
    match utility {
        Utility::AlterTable(alter) => alter.actions().any(|action| {
            matches!(action, TableAction::RenameTo(_) | TableAction::AttachPartition { .. } | TableAction::Inherit(_))
        }),
        Utility::Create(Create { details: CreateDetails::Relation(relation), .. }) => !relation.inherits.is_empty(),
        _ => false,
    }
}

fn outline(statement: &Statement) -> u64 {
    let mut hasher = DefaultHasher::new();
    for token in statement.tokens() {
        let is_constant =
            matches!(token.kind, TokenKind::Number | TokenKind::String) && statement.command.verb != Verb::Do;
        (if is_constant { "" } else { token.text }).hash(&mut hasher);
    }
    hasher.finish()
}
