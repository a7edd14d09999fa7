//! The audit file: one JSON object a line, in the format that docs/formats.md promises.

use crate::config::ColumnPattern;
use crate::rows::cut;
use crate::secrets::recognition::sql::mask_for_audit;
use crate::secrets::recognition::{MASK, shapes};
use crate::sql::names::quote_text;
use crate::sql::passwords;
use serde::Serialize;
use serde_json::{Map, Value};
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Changes only when a member is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// The most characters that are kept of each statement.
pub const STATEMENT_CHARS: usize = 10_000;
/// The same for each argument or setting, and the most items that are kept of a list.
const ARGUMENT_CHARS: usize = 1000;
const ARGUMENT_ITEMS: usize = 100;

/// The file is opened anew for each line, so that lines follow its name when it is rotated away.
#[derive(Debug, PartialEq)]
pub struct AuditFile {
    path: PathBuf,
    masked_columns: Vec<ColumnPattern>,
}

#[derive(Clone, Debug, Default)]
pub struct AuditLine {
    /// An id that the lines of one call share.
    pub call: String,
    pub server: String,
    pub database: String,
    pub user: String,
    /// The server and database of a comparison's other side.
    pub other: Option<(String, String)>,
    pub client: Option<String>,
    pub tool: String,
    /// The statements as they were given. They are masked and cut when the line is written.
    pub sql: Vec<String>,
    pub outcome: String,
    pub role: Option<String>,
    /// Each as `name=value`. Like the arguments, they are masked and cut when the line is written.
    pub settings: Vec<String>,
    pub arguments: Map<String, Value>,
    pub sqlstate: Option<String>,
    pub rows_returned: Option<u64>,
    pub transaction_id: Option<u64>,
    pub rows: Vec<TableRows>,
    pub emptied: Vec<String>,
    pub dropped: Vec<String>,
    pub confirmed_by: Option<String>,
    pub undoes: Option<String>,
    pub undo: Option<String>,
    pub duration: Duration,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct TableRows {
    pub table: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub inserted: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub updated: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub deleted: u64,
}

impl AuditFile {
    /// Creates the file if need be, so that a wrong path shows at start-up and not at the first write.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        if crate::paths::is_device(path.as_ref()) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a pipe or device cannot be synced to disk"));
        }
        let audit = Self { path: std::path::absolute(path)?, masked_columns: Vec::new() };
        audit.open_for_appending()?;
        Ok(audit)
    }

    /// Also masks the literals that SQL ties to these columns.
    pub fn masking(self, masked_columns: Vec<ColumnPattern>) -> Self {
        Self { masked_columns, ..self }
    }

    /// With `sync`, the line is on the disk when this returns.
    pub fn append(&self, line: &AuditLine, sync: bool) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(&StoredLine::new(line, &self.masked_columns))?;
        bytes.push(b'\n');
        let file = self.open_for_appending()?;
        let lock = Lock::take(&file);
        let is_new = file.metadata()?.len() == 0;
        if !is_new && !ends_with_newline(&file)? {
            // A crash or a full disk tore the last line. This one must not become part of it.
            bytes.insert(0, b'\n');
        }
        // Only a single write is sure to stay in one piece among those of other processes.
        if (&file).write(&bytes)? < bytes.len() {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "only part of the line could be written"));
        }
        drop(lock);
        if is_new {
            self.sync_directory();
        }
        if sync { file.sync_data() } else { Ok(()) }
    }

    fn open_for_appending(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).append(true).create(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.open(&self.path)?;
        // A pipe would block us when it is full, and may be the one that carries the protocol.
        #[cfg(unix)]
        if std::os::unix::fs::FileTypeExt::is_fifo(&file.metadata()?.file_type()) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a pipe cannot be synced to disk"));
        }
        Ok(file)
    }

    /// A new file survives a power cut only if its name does. Some systems cannot sync a directory at all.
    fn sync_directory(&self) {
        if let Some(directory) = self.path.parent()
            && let Err(error) = File::open(directory).and_then(|directory| directory.sync_all())
        {
            log::debug!("the audit file's directory was not synced: {error}");
        }
    }
}

fn ends_with_newline(mut file: &File) -> io::Result<bool> {
    let mut last = [b'\n'];
    let length = file.seek(SeekFrom::End(0))?;
    file.seek(SeekFrom::Start(length.saturating_sub(1)))?;
    // Nothing is read if the file was truncated meanwhile, and then no line is torn.
    Ok(file.read(&mut last)? == 0 || last == *b"\n")
}

/// Keeps other processes from writing between our look at the last line and our own write.
struct Lock<'a>(#[cfg_attr(not(unix), allow(dead_code))] &'a File);

impl<'a> Lock<'a> {
    /// Goes on without the lock after about a second, since a suspended process must not stop the others.
    fn take(file: &'a File) -> Self {
        #[cfg(unix)]
        for _ in 0..1000 {
            use rustix::fs::{FlockOperation, flock};
            if flock(file, FlockOperation::NonBlockingLockExclusive) != Err(rustix::io::Errno::WOULDBLOCK) {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Self(file)
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // If this fails, closing the file lets go of the lock.
        #[cfg(unix)]
        let _ = rustix::fs::flock(self.0, rustix::fs::FlockOperation::Unlock);
    }
}

/// A line as it is stored, with its members in their order.
#[derive(Serialize)]
struct StoredLine<'a> {
    v: u32,
    time: String,
    call: &'a str,
    server: &'a str,
    database: &'a str,
    user: &'a str,
    client: Option<&'a str>,
    tool: &'a str,
    sql: Option<String>,
    outcome: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    arguments: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_server: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_database: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sqlstate: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rows_returned: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transaction_id: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    rows: &'a [TableRows],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    emptied: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    dropped: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    confirmed_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    undoes: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<&'a str>,
    duration_ms: u128,
}

impl<'a> StoredLine<'a> {
    fn new(line: &'a AuditLine, masked_columns: &[ColumnPattern]) -> Self {
        // Masking comes first, since a cut could take away what shows that a string is a secret.
        let statements: Vec<String> = line
            .sql
            .iter()
            .map(|sql| cut(&mask_for_audit(&passwords::hide(sql), masked_columns), STATEMENT_CHARS))
            .collect();
        Self {
            v: FORMAT_VERSION,
            time: humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string(),
            call: &line.call,
            server: &line.server,
            database: &line.database,
            user: &line.user,
            client: line.client.as_deref(),
            tool: &line.tool,
            sql: (!statements.is_empty()).then(|| statements.join(";\n")),
            outcome: &line.outcome,
            role: line.role.as_deref().map(stored_text),
            settings: line.settings.iter().take(ARGUMENT_ITEMS).map(|it| stored_setting(it, masked_columns)).collect(),
            arguments: stored_members(&line.arguments),
            rows_returned: line.rows_returned,
            transaction_id: line.transaction_id,
            other_server: line.other.as_ref().map(|(server, _)| server.as_str()),
            other_database: line.other.as_ref().map(|(_, database)| database.as_str()),
            sqlstate: line.sqlstate.as_deref(),
            rows: &line.rows,
            emptied: &line.emptied,
            dropped: &line.dropped,
            confirmed_by: line.confirmed_by.as_deref(),
            undoes: line.undoes.as_deref(),
            undo: line.undo.as_deref(),
            duration_ms: line.duration.as_millis(),
        }
    }
}

/// A value is masked whole if SQL that set it would be masked.
fn stored_setting(setting: &str, masked_columns: &[ColumnPattern]) -> (String, Value) {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    let (name, value) = (name.trim().to_ascii_lowercase(), value.trim());
    let sql = format!("{name} = {}", quote_text(value));
    let shown = if mask_for_audit(&sql, masked_columns) == sql { value } else { MASK };
    (stored_text(&name), stored_text(shown).into())
}

fn stored_members(members: &Map<String, Value>) -> Map<String, Value> {
    members.iter().take(ARGUMENT_ITEMS).map(|(name, value)| (stored_text(name), stored_value(value))).collect()
}

fn stored_value(value: &Value) -> Value {
    match value {
        Value::String(text) => stored_text(text).into(),
        Value::Array(items) => items.iter().take(ARGUMENT_ITEMS).map(stored_value).collect(),
        Value::Object(members) => stored_members(members).into(),
        other => other.clone(),
    }
}

fn stored_text(text: &str) -> String {
    cut(&shapes::mask(text), ARGUMENT_CHARS)
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
