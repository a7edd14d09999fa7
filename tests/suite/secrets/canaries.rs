//! A database with secrets in it, and a client that notes each one that it is shown.

use crate::support::audit::AuditFile;
use crate::support::client::{Client, Launch};
use crate::support::cluster::{Database, VERSION, database};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const MASK: &str = "[masked]";
pub const MASKS: &str = "PG_MASK=tax_number,account.balance,public.patient.illness";
const STARTS: [&str; 2] = ["zqxjkv", "7391846"];

pub fn planted() -> Database<'static> {
    plant(database())
}

pub fn plant(database: Database) -> Database {
    let (partitioned, partition) = if *VERSION >= 100_000 {
        ("PARTITION BY RANGE (id)", "PARTITION OF patient FOR VALUES FROM (0) TO (10)")
    } else {
        ("", "() INHERITS (patient)")
    };
    database.sql(
        &include_str!("canaries.sql").replace("/* partitioned */", partitioned).replace("/* partition */", partition),
    );
    database
}

/// Whether the text has the start of a canary: as it is, in capitals, reversed or in hexadecimal.
pub fn has_canary(text: &str) -> bool {
    let text = text.to_lowercase();
    STARTS.iter().any(|start| {
        let reversed: String = start.chars().rev().collect();
        let hexadecimal: Vec<_> = start.bytes().map(|byte| format!("{byte:02x}")).collect();
        text.contains(start) || text.contains(&reversed) || text.contains(&hexadecimal.concat())
    })
}

pub struct Watcher {
    pub client: Client,
    /// Gathered, so that one run shows the shortest statements that go wrong.
    pub faults: Vec<String>,
    audit: AuditFile,
    exports: TempDir,
}

impl Watcher {
    pub fn start(launch: Launch) -> Self {
        let (audit, exports) = (AuditFile::new(), tempfile::tempdir().unwrap());
        let client = launch
            .with(MASKS)
            .with("LOG_LEVEL=FINEST")
            .env("PG_AUDIT_FILE", audit.path())
            .env("PG_EXPORT_DIR", exports.path().display())
            .start();
        Self { client, faults: Vec::new(), audit, exports }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.client.call(tool, arguments.clone());
        self.inspect(&format!("{tool} {arguments}"), &result.to_string());
        result
    }

    /// An error shows no secret either, so a call that was meant to work must be seen to.
    pub fn succeed(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.call(tool, arguments.clone());
        if let Some(error) = result.get("error") {
            self.faults.push(format!("failed: {tool} {arguments}\n    {error}"));
        }
        result
    }

    pub fn fail(&mut self, tool: &str, arguments: Value) {
        let result = self.call(tool, arguments.clone());
        if result["kind"] != "sql" {
            self.faults.push(format!("no SQL error: {tool} {arguments}\n    {result}"));
        }
    }

    pub fn export(&mut self, sql: &str, file: &str) -> String {
        self.succeed("pg_export", json!({"sql": sql, "file": file}));
        let path = self.exports.path().join(file);
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let _ = std::fs::remove_file(path);
        self.inspect(&format!("{file} of {sql}"), &text);
        text
    }

    pub fn inspect(&mut self, source: &str, text: &str) {
        if has_canary(text) {
            self.faults.push(format!("leak: {source}\n    {:.300}", text.replace('\n', " ")));
        }
    }

    /// Reads the log and the audit file too, and fails if anything went wrong.
    #[track_caller]
    pub fn finish(mut self) {
        self.client.finish_earlier_calls();
        for file in std::fs::read_dir(self.exports.path()).unwrap() {
            let path = file.unwrap().path();
            self.inspect(&path.display().to_string(), &std::fs::read_to_string(&path).unwrap());
        }
        for (source, text) in [("the log", self.client.log()), ("the audit file", self.audit.text())] {
            for line in text.lines() {
                self.inspect(source, line);
            }
        }
        self.faults.sort_by_key(|fault| fault.find('\n'));
        assert!(self.faults.is_empty(), "faults, the shortest first:\n{}", self.faults.join("\n"));
    }
}
