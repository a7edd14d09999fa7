//! What a handler works with, and what happens to every result on its way out.

use super::advice::{self, IsAbsent};
use super::arguments::Arguments;
use crate::audit::AuditLine;
use crate::config::Config;
use crate::db::{Notices, Param, Session};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::output::size;
use crate::output::table::{FrameWithRows, WrittenRows, WrittenTable};
use crate::secrets::Outlet;
use crate::sql::guard::{self, Access, Statement};
use crate::target::{Target, Targets};
use crate::write::{Answer, Caller, random_id};
use serde_json::{Map, Value, json};
use std::cell::Cell;

const UNMASK_MEMBER: &str = "unmask";
const UNMASK_HINT: &str = "Only the operator can lift a mask: PG_UNMASK=table.column, or * for all.";

/// The audit file keeps these besides flags and counts. Any other may hold a value or a token, or has its own member.
const AUDITED_ARGUMENTS: &str = "\
    schema table tables name pattern search via topic format file id other_schema columns on_conflict encoding \
    date_order decimal_mark";

/// The caller of the `call` command: a script, which cannot be asked or told anything.
pub struct Unattended;

/// A finished call's result or error.
pub struct ToolResult {
    /// For a table, this is only the frame, and `rows` holds the rest.
    result: Value,
    rows: Option<WrittenRows>,
    /// The result as compact JSON, within the size limit.
    pub text: String,
    pub failed: bool,
}

pub struct Call<'a> {
    pub targets: &'a Targets,
    /// The server that the call is for. A call for all servers uses only this one's limits and audit file.
    pub target: &'a Target,
    pub is_for_one_server: bool,
    pub config: &'a Config,
    pub caller: &'a dyn Caller,
    pub arguments: Arguments,
    pub journal: Journal,
    notices: Notices,
    rows: Cell<Option<WrittenRows>>,
}

impl<'a> Call<'a> {
    /// What `finish` adds to a result that has a masked column. A table must leave room for it.
    pub const UNMASK_CHARS: usize = UNMASK_MEMBER.len() + UNMASK_HINT.len() + r#","":"""#.len();

    pub fn new(
        tool: &str,
        targets: &'a Targets,
        chosen: Option<&'a Target>,
        caller: &'a dyn Caller,
        session: &Session,
    ) -> Self {
        let audited = || targets.all().iter().find(|target| target.audit.is_some());
        let target = chosen.or_else(audited).unwrap_or(targets.first());
        let mut journal = Journal::default();
        if let Some(file) = &target.audit {
            let line = AuditLine {
                call: random_id(16),
                server: chosen.map(|target| target.name.clone()).unwrap_or_default(),
                database: chosen.map(|_| session.database().to_owned()).unwrap_or_default(),
                user: chosen.map(|target| target.config.server.user.clone()).unwrap_or_default(),
                client: caller.name().map(str::to_owned),
                tool: tool.to_owned(),
                ..AuditLine::default()
            };
            journal = Journal::new(file.clone(), line);
            let journal_copy = journal.clone();
            session
                .watch()
                .when_given_up(move |error, was_cancelled| journal_copy.finish_with_error(error, was_cancelled));
        }
        Self {
            targets,
            target,
            is_for_one_server: chosen.is_some(),
            config: &target.config,
            caller,
            arguments: Arguments::default(),
            journal,
            notices: session.notices(),
            rows: Cell::default(),
        }
    }

    pub fn accept(&mut self, arguments: Arguments, session: &mut Session) {
        if let Some(database) = arguments.text("database") {
            session.use_database(database);
        }
        if self.is_for_one_server {
            self.journal.note(|line| line.database = session.database().to_owned());
        }
        self.journal.note(|line| note_arguments(line, &arguments));
        self.arguments = arguments;
    }

    /// The `sql` and `params` arguments, checked as a read.
    pub fn read_statement(&self) -> Result<(Statement, Vec<Param>)> {
        let params = self.arguments.params();
        Ok((guard::check(self.arguments.sql(), params.len(), Access::Read, &self.config.limits)?, params))
    }

    /// The characters that the handler's result may take, once the statements have run.
    pub fn budget(&self) -> usize {
        let server = self.shown_server().map(|name| json!({"server": name}));
        self.config.limits.result_chars - self.notices().iter().chain(&server).map(size::chars).sum::<usize>()
    }

    /// `finish` masks every result. A handler needs this only for what it measures, cuts or writes elsewhere.
    pub fn outlet(&self) -> Outlet<'_> {
        Outlet::new(&self.config.masks).for_answer_to(self.arguments.sql(), self.arguments.list("params"))
    }

    /// Gives the handler's result for a table whose cells it has masked. `finish` puts the rows in.
    pub fn table_result(&self, table: WrittenTable) -> Value {
        self.rows.set(Some(table.rows));
        table.frame.into()
    }

    /// Masks a result or an error, and fits it to the size limit. Every call ends here.
    pub fn finish(self, result: Result<Value>, session: &Session, is_absent: IsAbsent) -> ToolResult {
        let failed = result.is_err();
        self.journal.note(|line| line.rows_returned = result.as_ref().ok().and_then(|it| it["row_count"].as_u64()));
        self.finish_journal(result.as_ref().err(), session);
        let mut result = match (result, self.shown_server()) {
            (Ok(result), _) => result,
            (Err(error), Some(_)) => self.target.with_own_settings(error).into_json(),
            (Err(error), None) => error.into_json(),
        };
        advice::adjust_result(&mut result, is_absent);
        if let (Value::Object(result), Some(name)) = (&mut result, self.shown_server()) {
            result.shift_insert(0, "server".into(), name.into());
        }
        if let (Value::Object(result), Some(Value::Object(notices))) = (&mut result, self.notices()) {
            result.extend(notices);
        }
        self.outlet().mask_result(&mut result);
        let rows = self.rows.take();
        let room = || self.config.limits.result_chars.saturating_sub(size::chars(&result));
        if lists_masked_columns(&result) && (rows.is_some() || room() > Self::UNMASK_CHARS) {
            result[UNMASK_MEMBER] = UNMASK_HINT.into();
        }
        let outcome = match (result, rows) {
            (Value::Object(frame), Some(rows)) if !failed => ToolResult::of_table(frame, rows),
            (result, _) => ToolResult::new(result, failed),
        };
        let limit = self.config.limits.result_chars;
        if size::is_within(&outcome.text, limit) {
            return outcome;
        }
        ToolResult::new(size::fit(outcome.into_value(), limit), failed)
    }

    pub fn finish_journal(&self, error: Option<&Error>, session: &Session) {
        match error {
            None => self.journal.finish("done", None),
            Some(error) => self.journal.finish_with_error(error, session.watch().is_cancelled()),
        }
    }

    /// Every result says which server it came from, unless `default` is the only one.
    fn shown_server(&self) -> Option<&str> {
        let says_something = self.targets.are_several() || self.target.is_named();
        (self.is_for_one_server && says_something).then_some(&self.target.name)
    }

    /// The server's notices, masked and cut to a quarter of the size limit.
    fn notices(&self) -> Option<Value> {
        let texts = Some(self.notices.list()).filter(|texts| !texts.is_empty())?;
        let mut notices = json!({"notices": texts});
        self.outlet().mask_result(&mut notices);
        size::shrink(&mut notices, self.config.limits.result_chars / 4);
        Some(notices)
    }
}

fn note_arguments(line: &mut AuditLine, arguments: &Arguments) {
    line.role = arguments.text("role").map(str::to_owned);
    line.settings = arguments.list("settings").iter().filter_map(Value::as_str).map(str::to_owned).collect();
    let is_audited = |(name, value): &(&String, &Value)| {
        value.is_boolean() || value.is_number() || AUDITED_ARGUMENTS.split(' ').any(|it| it == *name)
    };
    line.arguments = arguments.iter().filter(is_audited).map(|(name, value)| (name.clone(), value.clone())).collect();
}

/// A write has its tables within its result.
fn lists_masked_columns(result: &Value) -> bool {
    match result {
        Value::Object(members) => result["masked"].is_array() || members.values().any(lists_masked_columns),
        Value::Array(items) => items.iter().any(lists_masked_columns),
        _ => false,
    }
}

impl ToolResult {
    pub fn new(result: Value, failed: bool) -> Self {
        Self { text: serde_json::to_string(&result).expect("a Value always serializes"), result, rows: None, failed }
    }

    fn of_table(frame: Map<String, Value>, rows: WrittenRows) -> Self {
        let text = serde_json::to_string(&FrameWithRows(&frame, &rows)).expect("a table always serializes");
        Self { text, result: frame.into(), rows: Some(rows), failed: false }
    }

    pub fn into_value(mut self) -> Value {
        if let Some(rows) = self.rows {
            self.result["rows"] = rows.to_value();
        }
        self.result
    }
}

impl Caller for Unattended {
    fn name(&self) -> Option<&str> {
        None
    }

    fn can_ask_person(&self) -> bool {
        false
    }

    fn ask_person(&self, _: &str, _: &str) -> Answer {
        Answer::Failed
    }

    fn earlier_answers(&self) -> Vec<(String, Answer)> {
        Vec::new()
    }

    fn report_progress(&self, _: u64) {}
}
