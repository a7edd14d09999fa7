//! A place for `PG_AUDIT_FILE`, and its lines.

use super::client::{Client, IDLE_CALL};
use serde_json::Value;

pub struct AuditFile(tempfile::TempDir);

impl AuditFile {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> String {
        self.0.path().join("audit.jsonl").display().to_string()
    }

    pub fn text(&self) -> String {
        std::fs::read_to_string(self.path()).unwrap_or_default()
    }

    /// The lines of every call that the client has made so far.
    pub fn lines(&self, client: &mut Client) -> Vec<Value> {
        client.finish_earlier_calls();
        let text = self.text();
        let mut lines = Vec::new();
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n') && !line.contains(IDLE_CALL)) {
            lines.push(serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")));
        }
        lines
    }

    /// The last line, or null if that has another outcome.
    pub fn last_with_outcome(&self, client: &mut Client, outcome: &str) -> Value {
        self.lines(client).pop().filter(|line| line["outcome"] == outcome).unwrap_or_default()
    }
}
