//! `pg_import`: rows from a file or from a read, as one write. `source` gives them, `destination` matches their columns
//! with the table's, `statements` writes the SQL, and `bad_row` says which row an error is about.

mod bad_row;
mod destination;
mod query;
mod source;
mod statements;

use super::shared::arguments::{FROM_SERVER, Shape, optional, required};
use super::shared::writing::{self, CONFIRM, TIMEOUT};
use super::{Call, Effect, Tool};
use crate::catalog::loading;
use crate::config::Config;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::output;
use crate::secrets::Sensitivity;
use crate::sql::guard::{self, Access};
use crate::sql::names::quote_text;
use crate::sql::script::CopyData;
use crate::write::record::{Ending, Record};
use crate::write::{self, CopyInput, Step, WriteForm, WriteRequest};
use destination::Destination;
use serde_json::{Map, Value, json};
use source::{CountedRows, Source};
use statements::OnConflict;
use std::cell::Cell;
use std::io;
use std::rc::Rc;

pub const TOOL: Tool = Tool {
    name: "pg_import",
    description: "Load rows into a table as one write, from a read of any database or from a file. They bypass your context.",
    effect: Effect::ChangesDatabase,
    arguments: &[
        required("table", Shape::Text, "To load"),
        optional("file", Shape::Text, "CSV or JSON Lines, in PG_IMPORT_DIR").only_if(reads_files),
        optional("from_sql", Shape::Text, "A SELECT that gives the rows"),
        FROM_SERVER,
        optional("from_database", Shape::Text, "For from_sql"),
        optional("create", Shape::Flag, "Make the table"),
        optional("on_conflict", Shape::Choice(&["error", "skip", "update"]), "Default: error"),
        optional("columns", Shape::Pairs, "header=column; header= leaves it out"),
        optional("encoding", Shape::Text, "If not Unicode").only_if(reads_files),
        optional("date_order", Shape::Choice(&["dmy", "mdy", "ymd"]), "For 03/04/2024").only_if(reads_files),
        optional("decimal_mark", Shape::Choice(&[".", ","]), "For 1,234").only_if(reads_files),
        optional("dry_run", Shape::Flag, "Show the first rows as stored, then roll back"),
        TIMEOUT,
        CONFIRM,
    ],
    handler,
};

/// A dry run's rows are only a sample.
const MOST_CHARS: usize = 6000;

struct Import {
    source: Rc<Source>,
    destination: Destination,
    on_conflict: OnConflict,
    /// The server does not count those that a conflict or a trigger keeps out.
    rows_sent: Rc<Cell<u64>>,
}

fn reads_files(config: &Config) -> bool {
    config.import_directory.is_some()
}

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let mut destination = Destination::find(call, session)?;
    let source = Rc::new(Source::open(call, session, &destination.likely_headers(call))?);
    let result = destination.match_columns(call, session, &source).and_then(|()| {
        let on_conflict = OnConflict::of(call.arguments.text("on_conflict"), &destination)?;
        Import { source: source.clone(), destination, on_conflict, rows_sent: Rc::default() }.run(call, session)
    });
    source.finish(result.as_ref().err(), session);
    result
}

impl Import {
    fn run(&self, call: &Call, session: &mut Session) -> Result<Value> {
        // Only an INSERT gives its rows back as they were stored.
        let is_staged = self.destination.table.needs_insert
            || self.on_conflict != OnConflict::Error
            || call.arguments.flag("dry_run");
        let texts = match is_staged {
            true => statements::staged(&self.destination, statements::insert(&self.destination, &self.on_conflict)),
            false => statements::direct(&self.destination),
        };
        let mut request = writing::with_options(call, self.request(call, &texts)?);
        (request.concerns, request.given_secrets) = self.destination.exposures(&self.source);
        call.journal.note(|line| line.sql = self.source.sql().into_iter().chain(texts.iter().cloned()).collect());
        writing::allow_long_work(call, session, &request.steps)?;
        let mut record = write::run(session, &request, &writing::surroundings(call));

        let mut place = Map::new();
        // The statements are ours, so their numbers would tell the caller nothing.
        record.failed_at = None;
        if let Ending::Failed(error) = &mut record.ending {
            place = bad_row::place(self, call, session, error);
        }
        // The server's error may quote any value that it was sent.
        record.exposes_secret |=
            !request.given_secrets.is_empty() || self.source.sensitivities().contains(&Sensitivity::Secret);
        if let Err(mut error) = writing::conclude(call, session, &request, &record) {
            error.fields.extend(place);
            return Err(error);
        }
        Ok(self.result(call, session, record))
    }

    fn request(&self, call: &Call, texts: &[String]) -> Result<WriteRequest> {
        let limits = writing::limits(call)?;
        let steps = texts.iter().map(|sql| guard::check(sql, 0, Access::Script, &limits).map(Step::of));
        let mut request = WriteRequest::new(WriteForm::List, steps.collect::<Result<_>>()?)?;
        let kinds = self.destination.kinds();
        for (step, entry) in request.steps.iter().zip(&mut request.script.entries) {
            entry.copy_data = statements::is_copy(step)
                .then(|| CopyData::whole((self.source.identity(), call.arguments.pairs("columns"))));
        }
        let (source, count) = (self.source.clone(), self.rows_sent.clone());
        request.copy_input = Some(CopyInput::new(move || {
            count.set(0);
            Ok(Box::new(CountedRows { rows: source.rows(&kinds).map_err(io::Error::other)?, count: count.clone() }))
        }));
        Ok(request)
    }

    fn result(&self, call: &Call, session: &mut Session, mut record: Record) -> Value {
        let mut more = Map::from_iter([("table".to_owned(), self.destination.name.as_str().into())]);
        // The others only made the table and a place for the rows.
        record.statements.drain(..record.statements.len().saturating_sub(1));
        let rows_stored = record.statements.first().map_or(0, |it| it.written.rows_affected);
        if rows_stored < self.rows_sent.get() {
            more.insert("skipped".into(), (self.rows_sent.get() - rows_stored).into());
        }
        if self.destination.is_new {
            more.insert("created".into(), json!(statements::column_definitions(&self.destination)));
        }
        more.extend(self.source.remarks());
        let mut notes = self.source.notes();
        notes.extend(self.destination.notes.iter().cloned());
        if matches!(record.ending, Ending::Committed) {
            notes.extend(self.sequences_behind(session).unwrap_or_default());
        }
        if !notes.is_empty() {
            more.insert("notes".into(), notes.into());
        }
        output::write::imported(&record, more, call.budget().min(MOST_CHARS))
    }

    /// We leave a sequence alone, since no undo or rollback could move it back.
    fn sequences_behind(&self, session: &mut Session) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for column in self.destination.loaded() {
            let Some(sequence) = &column.sequence else { continue };
            let table = &self.destination.name;
            if let Some(value) = loading::value_ahead_of(&mut session.read()?, table, &column.name, sequence)? {
                notes.push(format!(
                    "The sequence of {} is behind, so a later INSERT may fail. To move it: SELECT setval({}, {value})",
                    column.name,
                    quote_text(sequence)
                ));
            }
        }
        Ok(notes)
    }
}

fn only_with(call: &Call, argument: &str, others: &[&str]) -> Result<()> {
    match others.iter().find(|other| call.arguments.text(other).is_some()) {
        Some(other) => Err(Error::arguments(format!("{other} goes with {argument} only."))),
        None => Ok(()),
    }
}
