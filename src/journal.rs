//! One call's lines in the audit file or, without a file, its line in the log.

use crate::audit::{AuditFile, AuditLine};
use crate::error::{Error, Result};
use crate::lock::lock;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// The member of an error, and the outcome in the audit file, for a statement that failed after it had committed a part.
pub const PARTLY_DONE: &str = "partly_done";

/// Its clones share the line, so that whoever ends the call first writes it: the worker, or the supervisor that
/// gives the worker up.
#[derive(Clone, Default)]
pub struct Journal(Option<Arc<OpenLine>>);

struct OpenLine {
    file: Arc<AuditFile>,
    started: Instant,
    line: Mutex<Option<AuditLine>>,
}

impl Journal {
    pub fn new(file: Arc<AuditFile>, line: AuditLine) -> Self {
        Self(Some(Arc::new(OpenLine { file, started: Instant::now(), line: Mutex::new(Some(line)) })))
    }

    /// `change` runs only if there is an audit file.
    pub fn note(&self, change: impl FnOnce(&mut AuditLine)) {
        if let Some(open) = &self.0
            && let Some(line) = &mut *lock(&open.line)
        {
            change(line);
        }
    }

    /// Puts the write on disk. If that fails, it must not be committed.
    pub fn before_commit(&self) -> Result<()> {
        let Some(open) = &self.0 else { return Ok(()) };
        let Some(line) = lock(&open.line).clone() else { return Ok(()) };
        let line = AuditLine { outcome: "committing".into(), duration: open.started.elapsed(), ..line };
        open.file.append(&line, true).map_err(|error| {
            Error::refused(format!("The audit file cannot be written, so nothing was committed: {error}"))
                .hint("Ask a person to check PG_AUDIT_FILE: its permissions, and the free space.")
        })
    }

    /// The log's line holds no SQL.
    pub fn log_commit(&self, place: &str, summary: &str) {
        if self.0.is_none() {
            log::info!("Committed on {place}: {summary}");
        }
    }

    /// Writes the call's last line. Only the first outcome counts.
    pub fn finish(&self, outcome: &str, sqlstate: Option<&str>) {
        let Some(open) = &self.0 else { return };
        let Some(line) = lock(&open.line).take() else { return };
        let (outcome, sqlstate) = (outcome.to_owned(), sqlstate.map(str::to_owned));
        let undo = line.undo.filter(|_| outcome == "committed");
        let line = AuditLine { outcome, sqlstate, undo, duration: open.started.elapsed(), ..line };
        if let Err(error) = open.file.append(&line, false) {
            log::error!("Cannot write to PG_AUDIT_FILE: {error}");
        }
    }

    pub fn finish_with_error(&self, error: &Error, was_cancelled: bool) {
        if error.fields.contains_key(PARTLY_DONE) {
            return self.finish(PARTLY_DONE, error.sqlstate());
        }
        let is_unknown = error.kind == crate::error::Kind::OutcomeUnknown;
        self.finish(if was_cancelled && !is_unknown { "cancelled" } else { error.kind.name() }, error.sqlstate());
    }
}
