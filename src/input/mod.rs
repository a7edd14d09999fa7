//! Turns a CSV or JSON Lines file, as people save it, into COPY's text format.
//!
//! `source` gives the file's text, `csv` and `json_lines` cut it into records, and `layout` finds a CSV file's header.
//! `stream` has `column` write each value, and `guess` chooses types for a new table.

mod column;
pub mod copy_text;
mod csv;
mod dates;
mod guess;
mod json_lines;
mod layout;
mod numbers;
mod record;
mod source;
mod stream;
mod table;

use crate::error::{Error, Result};
use crate::lock::lock;
use column::Conventions;
use record::Record;
use source::Source;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use stream::CopyStream;
use table::FileTable;

/// What a target column holds, as far as that decides how a value is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Integer,
    Number,
    Boolean,
    Date,
    /// With or without a time zone.
    Timestamp,
    Timestamptz,
    Json,
    Array,
    Other,
}

/// The texts are as the caller typed them.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub encoding: Option<String>,
    pub date_order: Option<String>,
    pub decimal_mark: Option<String>,
    /// For a server that masks nothing, where `[masked]` is a text like any other.
    pub accepts_mask: bool,
}

pub struct RowFile {
    table: Arc<FileTable>,
    conventions: Conventions,
    stream_notes: Arc<Mutex<Vec<String>>>,
}

impl RowFile {
    /// `directory` is canonical. `expected` are names that the header is likely to hold.
    pub fn open(directory: &Path, file: &str, options: &Options, expected: &[String]) -> Result<Self> {
        let conventions = Conventions {
            date_order: options.date_order.as_deref().map(dates::Order::named).transpose()?,
            decimal_mark: options.decimal_mark.as_deref().map(numbers::Mark::named).transpose()?,
            accepts_mask: options.accepts_mask,
        };
        let source = Source::open(directory, file, options.encoding.as_deref())?;
        Ok(Self { table: Arc::new(FileTable::of(source, expected)?), conventions, stream_notes: Arc::default() })
    }

    /// They are distinct, and none is empty. For JSON Lines, every key that occurs.
    pub fn headers(&self) -> &[String] {
        &self.table.headers
    }

    /// A cautious SQL type for each header, from every row.
    pub fn guess_columns(&self) -> Result<Vec<(&'static str, Kind)>> {
        guess::columns(&self.table)
    }

    /// Streams COPY's text format. A header whose kind is None is left out. An I/O error wraps our `Error`.
    pub fn rows(&self, kinds: &[Option<Kind>]) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(CopyStream::new(self.table.clone(), kinds, self.conventions, self.stream_notes.clone())))
    }

    /// The line on which a row of the stream starts. Both count from 1.
    pub fn line_of(&self, row: u64) -> Result<u64> {
        let (mut rows, mut record) = (self.table.rows(), Record::default());
        for _ in 0..row {
            if !rows.next(&mut record)? {
                return Err(Error::arguments("The file changed while it was read. Try again."));
            }
        }
        Ok(record.line)
    }

    /// What was skipped or inferred. It is complete once a stream has ended or been dropped.
    pub fn notes(&self) -> Vec<String> {
        self.table.note().into_iter().chain(lock(&self.stream_notes).iter().cloned()).collect()
    }
}

/// A name without case, spacing and punctuation, to match a header with a column.
pub fn loose_name(name: &str) -> String {
    name.chars().flat_map(char::to_lowercase).filter(|character| character.is_alphanumeric()).collect()
}
