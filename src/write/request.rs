//! What a write tool asks the engine to do.

use super::judge::{Caller, Concern};
use super::undo::Undoing;
use super::{CopyInput, WriteMemory};
use crate::config::Config;
use crate::db::Param;
use crate::error::Result;
use crate::journal::Journal;
use crate::review::StatementToReview;
use crate::sql::command::{Command, Verb};
use crate::sql::guard::Statement;
use crate::sql::script::Script;
use std::hash::{DefaultHasher, Hash, Hasher};

pub struct WriteRequest {
    pub form: WriteForm,
    /// Empty in an undo.
    pub steps: Vec<Step>,
    /// It has an entry for each step.
    pub script: Script,
    pub is_dry: bool,
    /// The `confirm` argument.
    pub token: Option<String>,
    /// Reasons to ask that the tool has found. Like a long lock, each stops a real run before its first step.
    pub concerns: Vec<Concern>,
    /// The unmasked columns in which the COPY data puts secrets.
    pub given_secrets: Vec<String>,
    /// For a script that has COPY data.
    pub copy_input: Option<CopyInput>,
}

pub enum WriteForm {
    Single,
    /// Several statements in one transaction.
    List,
    /// Its statements get no results of their own, and it may commit in several phases.
    Script,
    /// One range of a batched statement. It keeps no undo.
    Batch,
    Undo(Box<Undoing>),
}

pub struct Step {
    /// As the caller gave it.
    pub sql: String,
    pub statement: Statement,
    pub params: Vec<Param>,
    pub expect_rows: Option<u64>,
    /// The SQLSTATE with which it must fail.
    pub expect_error: Option<String>,
}

pub struct Surroundings<'a> {
    pub server_name: &'a str,
    pub config: &'a Config,
    pub memory: &'a WriteMemory,
    pub caller: &'a dyn Caller,
    pub journal: &'a Journal,
    /// The process ends after this call.
    pub is_last_call: bool,
}

impl WriteRequest {
    /// A real run without a token.
    pub fn new(form: WriteForm, steps: Vec<Step>) -> Result<Self> {
        let script = Script::of(steps.iter().map(|step| &step.statement))?;
        Ok(Self {
            form,
            steps,
            script,
            is_dry: false,
            token: None,
            concerns: Vec::new(),
            given_secrets: Vec::new(),
            copy_input: None,
        })
    }

    pub fn is_script(&self) -> bool {
        matches!(self.form, WriteForm::Script)
    }

    pub fn undoing(&self) -> Option<&Undoing> {
        if let WriteForm::Undo(undoing) = &self.form { Some(undoing) } else { None }
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.steps.iter().map(Step::command)
    }

    /// SQL that names all that the call uses, by which secrets are kept out of the server's errors and notices. An undo
    /// has no statements of the caller's, and uses every column of its tables.
    pub fn sql_for_masking(&self) -> String {
        let tables = self.undoing().into_iter().flat_map(Undoing::headers).flat_map(|header| &header.tables);
        let stored = self.undoing().into_iter().flat_map(|undoing| &undoing.statements).map(|it| it.text().to_owned());
        let statements = self.steps.iter().map(|step| step.sql.clone()).chain(stored);
        statements.chain(tables.map(|table| format!("TABLE {}", table.name))).collect::<Vec<_>>().join("\n;")
    }

    pub fn review_items(&self) -> Vec<StatementToReview<'_>> {
        let mut items = Vec::new();
        for (at, statement) in self.undoing().into_iter().flat_map(|undoing| &undoing.statements).enumerate() {
            items.push(StatementToReview { line: at + 1, statement, begins_transaction: at == 0 });
        }
        for (step, entry) in self.steps.iter().zip(&self.script.entries) {
            items.push(StatementToReview {
                line: entry.line,
                statement: &step.statement,
                begins_transaction: entry.starts_phase,
            });
        }
        items
    }

    /// Ties a confirmation to the call that it was given for.
    pub(super) fn fingerprint(&self, database: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        (database, self.undoing().map(|undoing| (&undoing.header.id, undoing.skips_conflicts))).hash(&mut hasher);
        for step in &self.steps {
            (step.sql.trim(), &step.expect_error, step.params.iter().map(Param::text).collect::<Vec<_>>())
                .hash(&mut hasher);
        }
        self.script.entries.iter().for_each(|entry| entry.copy_data.hash(&mut hasher));
        hasher.finish()
    }
}

impl Step {
    pub fn of(statement: Statement) -> Self {
        Self { sql: statement.text().to_owned(), statement, params: Vec::new(), expect_rows: None, expect_error: None }
    }

    pub fn command(&self) -> &Command {
        &self.statement.command
    }

    /// Whether it changes rows somewhere else than in a plain INSERT, UPDATE or DELETE at its top.
    pub(super) fn has_nested_changes(&self) -> bool {
        let command = self.command();
        command.with.as_ref().is_some_and(|with| with.changes_rows)
            || (command.verb == Verb::Explain && !command.targets.is_empty() && !command.changes_structure)
    }
}

impl Surroundings<'_> {
    pub(super) fn place(&self, database: &str) -> String {
        let addresses: Vec<String> = self.config.server.endpoints.iter().map(ToString::to_string).collect();
        format!("server {} ({}), database {database}", self.server_name, addresses.join(", "))
    }
}
