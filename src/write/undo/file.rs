//! The undo file, in the format that docs/formats.md promises: a header, a line for each row, and a last line.

use super::image::Fields;
use crate::compare::outline::Outlines;
use crate::error::{Error, Kind, Result};
use crate::rows::cut;
use crate::state::StateDir;
use crate::write::record::RowCounts;
use serde::{Deserialize, Serialize};
use std::io::{BufRead, ErrorKind, Read};

pub const KIND: &str = "undo";
/// A file that has been applied, and still holds the only copy of some value.
pub const USED_KIND: &str = "undone";
pub const FORMAT: &str = "mcp-postgresql undo";
/// Changes only when a member is removed or changes its meaning.
pub const VERSION: u32 = 1;

/// No line of ours is longer, so a foreign file cannot fill the memory.
const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Header {
    pub format: String,
    pub v: u32,
    pub id: String,
    pub time: String,
    pub database: String,
    pub database_oid: u32,
    pub transaction: u64,
    /// Masked and cut.
    pub sql: String,
    pub changes: Vec<Change>,
    /// In the order in which they must be set.
    pub settings: Vec<[String; 2]>,
    pub escaped: bool,
    /// Parents come before their children.
    pub tables: Vec<Table>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<SchemaUndo>,
    /// The id of the undo for what the same call had committed before. It is applied after this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SchemaUndo {
    /// The objects as the write left them, and as they were.
    pub written: Outlines,
    pub old: Outlines,
    /// The statements to run before and after the rows are put back.
    pub before_rows: Vec<String>,
    pub after_rows: Vec<String>,
    pub checks: Vec<ValueCheck>,
}

/// A query over the values that the statements will drop, and what it gave right after the write.
#[derive(Clone, Serialize, Deserialize)]
pub struct ValueCheck {
    pub table: String,
    pub sql: String,
    pub result: String,
}

impl SchemaUndo {
    pub fn statements(&self) -> impl Iterator<Item = &String> {
        self.before_rows.iter().chain(&self.after_rows)
    }

    pub fn is_empty(&self) -> bool {
        self.statements().all(|sql| sql.starts_with("SET "))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub table: String,
    pub rows: RowCounts,
    /// Its rows are not in the file, and an undo leaves them.
    pub incidental: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    pub oid: u32,
    pub name: String,
    /// The write's text names it. Any other was reached by a foreign key or a trigger.
    pub named: bool,
    pub columns: Vec<Column>,
    /// Places in `columns`. Empty if it has no key.
    pub key: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// The table has triggers, and the write's text does not name this column.
    pub by_trigger: bool,
}

/// An insert has only `new`, and a delete only `old`. The last line has only `end`, the number of rows.
#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<usize>,
    /// The places of the values. Without it, they are all there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Fields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Fields>,
    /// A column's place, and a value that it must take first, since another row needs the one that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spare: Option<(usize, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<usize>,
}

pub struct Reader {
    pub header: Header,
    input: Box<dyn BufRead + Send>,
    line: String,
    rows: usize,
}

impl Reader {
    pub fn open(files: &StateDir, id: &str) -> Result<Self> {
        match files.open(KIND, id) {
            Ok(input) => Self::new(input),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::new(Kind::NotFound, format!("No undo has the id {}", cut(id, 64))).hint(
                    "Each works once, and expires after PG_UNDO_KEEP. pg_undo with list shows those that are kept.",
                ))
            }
            Err(error) => Err(damaged(&error.to_string())),
        }
    }

    pub fn new(input: Box<dyn BufRead + Send>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Label {
            format: String,
            v: u32,
        }
        let mut reader = Self { header: Header::default(), input, line: String::new(), rows: 0 };
        reader.read_line()?;
        match reader.parse::<Label>()? {
            Label { format, .. } if format != FORMAT => return Err(damaged("it is no undo file")),
            Label { v: VERSION, .. } => reader.header = reader.parse()?,
            Label { v, .. } => {
                let message = format!(
                    "The undo file has version {v}, and this release reads version {VERSION}. Nothing was undone"
                );
                return Err(Error::refused(message).hint("Use the release that wrote it, or a later one."));
            }
        }
        if reader.header.tables.iter().any(|table| table.key.iter().any(|at| *at >= table.columns.len())) {
            return Err(damaged("a key is not among its table's columns"));
        }
        Ok(reader)
    }

    /// The row's table, and the row with `columns` filled in. None after the last.
    pub fn next_row(&mut self) -> Result<Option<(usize, Row)>> {
        self.read_line()?;
        let mut row: Row = self.parse()?;
        if let Some(count) = row.end {
            return if count == self.rows { Ok(None) } else { Err(damaged("rows are missing")) };
        }
        self.rows += 1;
        let unfit = || damaged(&format!("line {} does not fit its table", self.rows + 1));
        let number = row.table.filter(|number| *number < self.header.tables.len()).ok_or_else(unfit)?;
        let width = self.header.tables[number].columns.len();
        let columns = row.columns.get_or_insert_with(|| (0..width).collect());
        let has_values = row.old.iter().chain(&row.new).all(|values| values.len() == columns.len());
        let has_places = columns.iter().chain(row.spare.iter().map(|(at, _)| at)).all(|at| *at < width);
        if !has_values || !has_places || (row.old.is_none() && row.new.is_none()) {
            return Err(unfit());
        }
        Ok(Some((number, row)))
    }

    fn read_line(&mut self) -> Result<()> {
        self.line.clear();
        let read = self.input.by_ref().take(MAX_LINE_BYTES).read_line(&mut self.line);
        read.map_err(|error| damaged(&error.to_string()))?;
        if self.line.is_empty() { Err(damaged("it ends early")) } else { Ok(()) }
    }

    /// The parser's own message could quote a value.
    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.line).map_err(|_| damaged("a line is cut short, or is not ours"))
    }
}

pub(super) fn damaged(how: &str) -> Error {
    Error::refused(format!("The undo file is damaged: {how}. Nothing was undone"))
        .hint("Repair the rows by hand or from a backup. A person can read what is left of the file, in PG_UNDO_DIR.")
}
