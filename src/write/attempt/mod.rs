//! One run of a call's steps, inside one transaction: each is looked at, run and measured, and then all are judged.

mod steps;
mod verdict;

use crate::catalog::preview::Preview;
use crate::config::{Config, MaskPatterns, WritePolicy};
use crate::db::WriteTransaction;
use crate::error::Result;
use crate::sql::command::{Command, Form, Verb};
use crate::write::judge::{Gate, Impact};
use crate::write::measure::Meter;
use crate::write::measure::effects::OwnRows;
use crate::write::pipeline::WriteRequest;
use crate::write::record::{Purpose, Record, StatementRecord};
use crate::write::step::Step;
use crate::write::undo::{RestoreState, UndoDraft};

pub const CHANGED_STRUCTURE: &str =
    "Only changes to rows can be undone, and it changed the structure or emptied a table";

pub enum Verdict {
    GoAhead,
    /// It needs a confirmation that it does not have. The record's impact says why.
    Stop,
}

pub struct Attempt<'a> {
    request: &'a WriteRequest,
    policy: &'a WritePolicy,
    masks: &'a MaskPatterns,
    gate: &'a Gate<'a>,
    meter: Meter,
    record: &'a mut Record,
    /// For each step that has run, the rows that its own count covers.
    own_rows: Vec<Vec<OwnRows>>,
    /// What was seen coming, which includes concerns that no measurement shows.
    foreseen: Impact,
    restore_state: RestoreState,
    tracks_counts: bool,
    ran_code: bool,
    /// Every row that was updated or deleted was announced with `expect_rows`.
    rows_were_expected: bool,
    pub draft: UndoDraft,
    pub may_have_set_sequence: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(
        request: &'a WriteRequest,
        config: &'a Config,
        gate: &'a Gate,
        meter: Meter,
        record: &'a mut Record,
    ) -> Self {
        Self {
            request,
            policy: &config.policy,
            masks: &config.masks,
            gate,
            meter,
            record,
            own_rows: Vec::new(),
            foreseen: Impact::default(),
            restore_state: RestoreState::default(),
            tracks_counts: true,
            ran_code: false,
            rows_were_expected: true,
            draft: UndoDraft::new(config.policy.undo_rows),
            may_have_set_sequence: false,
        }
    }

    /// `preview` is the first step's.
    pub fn run(&mut self, transaction: &mut WriteTransaction, mut preview: Preview) -> Result<Verdict> {
        for (index, step) in self.request.steps.iter().enumerate() {
            self.record.failed_at = Some(index);
            self.tracks_counts &= preview.tracks_counts;
            self.ran_code |= step.runs_code(&preview);
            self.meter.note_calls(preview.calls_users_code());
            let next_preview = match step {
                Step::Sql(sql) => self.run_sql(transaction, index, sql, &preview)?,
                Step::Restore(restore) => Some(self.run_restore(transaction, index, restore, &preview)?),
            };
            let Some(next_preview) = next_preview else {
                self.record.failed_at = None;
                return Ok(Verdict::Stop);
            };
            preview = next_preview;
        }
        self.record.failed_at = None;
        if self.meter.fire_deferred(transaction)? {
            self.ran_code = true;
            self.rows_were_expected = false;
            self.draft.note_other_change("A deferred trigger changed rows");
        }
        self.judge(transaction)
    }
}

impl StatementRecord {
    pub(super) fn of_unmeasured(command: &Command) -> Self {
        let purpose = match command.form {
            Form::Utility if command.verb == Verb::Set => Purpose::Setting,
            Form::Utility | Form::NonTransactional => Purpose::Structure,
            _ => Purpose::Data,
        };
        Self { command: command.tag.clone(), purpose, ..Self::default() }
    }
}
