//! One step of a write call, and what has to be known before it runs.

use super::undo::RestoreStep;
use crate::catalog::preview::{ANY_COLUMN, Preview, PreviewRequest};
use crate::db::{Batch, Param};
use crate::sql::command::{Command, Form, Name, Verb};
use crate::sql::guard::Statement;

pub enum Step {
    Sql(Box<SqlStep>),
    Restore(RestoreStep),
}

pub struct SqlStep {
    /// As the caller gave it.
    pub sql: String,
    pub statement: Statement,
    pub params: Vec<Param>,
    pub expect_rows: Option<u64>,
}

impl Step {
    pub fn as_sql(&self) -> Option<&SqlStep> {
        match self {
            Self::Sql(step) => Some(step),
            Self::Restore(_) => None,
        }
    }

    pub fn command(&self) -> Option<&Command> {
        self.as_sql().map(SqlStep::command)
    }

    /// Adds what must be set and looked up ahead of this step.
    pub(super) fn ask_preview(&self, batch: &mut Batch, version: u32, is_dry: bool) {
        match self {
            Self::Sql(step) => step.preview_request(is_dry).ask(batch, version),
            Self::Restore(step) => step.ask_preview(batch, version),
        }
    }

    /// DDL runs without one where it can, because PostgreSQL treats a type that was made inside one as unfinished.
    pub(super) fn wants_savepoint(&self) -> bool {
        self.as_sql().is_none_or(|step| {
            step.command().form != Form::Utility || !step.params.is_empty() || step.command().sets_sequence
        })
    }

    /// Whether it runs code whose effects its text does not show.
    pub(super) fn runs_code(&self, preview: &Preview) -> bool {
        let has_hooks = preview.tables.iter().any(|table| table.triggers_set_sequence.is_some() || table.has_rules);
        has_hooks || preview.calls_volatile || self.command().is_some_and(|command| command.form == Form::Procedure)
    }

    pub(super) fn may_set_sequence(&self, preview: &Preview) -> bool {
        let says_so = |command: &Command| command.sets_sequence || command.dynamic_sql;
        preview.calls_volatile
            || preview.tables.iter().any(|table| table.triggers_set_sequence == Some(true))
            || self.command().is_some_and(says_so)
    }
}

impl SqlStep {
    pub fn command(&self) -> &Command {
        &self.statement.command
    }

    /// Whether it changes rows somewhere else than in a plain INSERT, UPDATE or DELETE at its top.
    pub(super) fn has_nested_changes(&self) -> bool {
        let command = self.command();
        command.with.as_ref().is_some_and(|with| with.changes_rows)
            || (command.verb == Verb::Explain && !command.targets.is_empty() && !command.changes_structure)
    }

    pub(super) fn preview_request(&self, is_dry: bool) -> PreviewRequest {
        let command = self.command();
        let mut request = PreviewRequest { functions: command.functions.clone(), ..PreviewRequest::default() };
        if self.has_nested_changes() || command.verb == Verb::Merge {
            request.deletes = true;
            request.assigned = vec![ANY_COLUMN.to_owned()];
        } else if let Some(change) = &command.change {
            request.deletes = command.verb == Verb::Delete;
            request.assigned = change.assigned.clone();
        } else {
            return request;
        }
        request.targets = command.targets.iter().map(Name::sql).collect();
        request.looks_under_views = is_dry;
        request
    }
}
