//! What a statement does, as far as its text tells. It judges nothing: the guard refuses, and the tools ask.

mod alter_table;
mod calls;
mod change;
mod constraint;
mod create;
mod danger;
mod effects;
mod name;
mod pinned;
mod utility;
mod verb;

pub use alter_table::{AlterTable, ColumnAction, ConstraintAction, Subcommand, TableAction};
pub use change::RowChange;
pub use constraint::{ClauseKind, ColumnClause, NewColumn, NewConstraint, UniqueIndex};
pub use create::{Create, CreateDetails, NewIndex, NewRelation};
pub use danger::Danger;
pub use name::{Name, WrittenName, possible_names};
pub use utility::{DropObjects, Maintenance, Reindex, Utility, UtilityStatement};
pub use verb::{Form, Verb};

use super::plpgsql::BodyPiece;
use super::shape::{self, Tokens, With};
use effects::Nesting;

/// Bytes of `Statement::text()`.
pub type Span = std::ops::Range<usize>;

/// Effects include those of a DO body and of a statement under EXPLAIN ANALYZE. A routine that is being created does
/// not run, and neither does a statement under plain EXPLAIN.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub verb: Verb,
    pub form: Form,
    /// Such as "UPDATE" or "CREATE TABLE". For display only.
    pub tag: String,
    /// A WITH clause that is the first thing in the text, so not one inside parentheses.
    pub with: Option<WithClause>,
    /// The parts of an INSERT, UPDATE, DELETE or MERGE.
    pub change: Option<RowChange>,
    /// The statement itself if it defines or maintains objects, or those that a DO body writes out.
    pub utilities: Vec<UtilityStatement>,
    /// The name of the setting, if the statement is SET, RESET or one call of `set_config` with constants.
    pub only_sets: Option<String>,
    /// The main statement has a FROM clause.
    pub has_from: bool,
    /// The word CONCURRENTLY.
    pub concurrently: Option<Span>,
    /// The tables that the text names as changed, the main statement's first. Not those inside a DO body.
    pub targets: Vec<Name>,
    pub dangers: Vec<Danger>,
    /// The new objects, of any kind. With IF NOT EXISTS or OR REPLACE an object may be old, so it is left out.
    pub creates: Vec<Name>,
    /// The table and name of each new column, leaving out those with IF NOT EXISTS.
    pub adds_columns: Vec<(Name, String)>,
    /// The first 200 distinct names that stand before a parenthesis, without their schemas. Some are not functions.
    pub functions: Vec<String>,
    /// It changes a definition or a privilege, or empties or rebuilds a table. A new temporary object does not count.
    pub changes_structure: bool,
    /// It makes a temporary object, outside any DO body.
    pub creates_temporary: bool,
    pub builds_index: bool,
    /// The indexes that CREATE INDEX or REINDEX makes.
    pub index_builds: Vec<IndexBuild>,
    /// The level that SET TRANSACTION asks for, in lower case.
    pub isolation: Option<&'static str>,
    /// A DO body holds INSERT, UPDATE, DELETE or MERGE.
    pub body_changes_rows: bool,
    /// It runs ANALYZE, whose row estimates outlive a rollback.
    pub keeps_statistics: bool,
    /// A body, even that of a new routine, runs SQL that it works out itself, which the guard cannot read.
    pub dynamic_sql: bool,
    /// It leaves state in the session that only closing the connection clears.
    pub lingers: bool,
    /// It calls `setval`, which no rollback undoes.
    pub sets_sequence: bool,
}

#[derive(Clone, Debug)]
pub enum IndexBuild {
    New {
        table: Name,
        name: Option<String>,
        if_not_exists: bool,
    },
    /// Of an index, or of all that a table has.
    Again(Name),
    AgainInSchema(Name),
}

#[derive(Clone, Debug)]
pub struct WithClause {
    /// The byte at which the main statement starts.
    pub main_start: usize,
    /// One of its members is an INSERT, UPDATE, DELETE or MERGE.
    pub changes_rows: bool,
}

impl Command {
    /// The table whose rows the command's own count is of.
    pub fn counted_table(&self) -> Option<&Name> {
        let copied = || self.targets.first().filter(|_| self.verb == Verb::Copy);
        self.change.as_ref().map(|change| &change.table).or_else(copied)
    }

    /// The value that ALTER TYPE … ADD VALUE adds.
    pub fn added_enum_value(&self) -> Option<&str> {
        self.utilities.iter().find_map(|each| match &each.utility {
            Utility::AlterType { added_enum_value, .. } => added_enum_value.as_deref(),
            _ => None,
        })
    }

    /// Reads one non-empty statement. The guard walks through any DO body, and passes it to `add_body_piece`.
    pub(super) fn of(sql: &str, tokens: Tokens) -> Self {
        let with = With::of(tokens);
        let main = if with.main.is_empty() { tokens } else { with.main };
        let mut command = Self {
            verb: Verb::of(main),
            form: Form::of(tokens),
            tag: verb::tag(main),
            isolation: verb::isolation(tokens),
            change: RowChange::of(main),
            only_sets: verb::lone_setting(tokens),
            has_from: shape::find(main, "from").is_some(),
            concurrently: shape::find(tokens, "concurrently").map(|at| tokens[at].start..tokens[at].end()),
            ..Self::default()
        };
        if !with.bodies.is_empty() && !with.main.is_empty() {
            let changes_rows = with.bodies.iter().any(|body| shape::target(With::of(body).main).is_some());
            command.with = Some(WithClause { main_start: main[0].start, changes_rows });
        }
        command.add_effects(sql, tokens, Nesting::TopLevel);
        command.add_calls(tokens);
        command.add_setval_arguments(sql, tokens);
        command
    }

    pub(super) fn add_body_piece(&mut self, body: &str, piece: &BodyPiece) {
        if let Some(statement) = piece.statement {
            self.add_effects(body, statement, Nesting::DoBody);
        }
        self.add_calls(piece.tokens);
    }
}
