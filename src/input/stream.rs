//! A file's rows in COPY's text format, made as they are read.

use super::Kind;
use super::column::{ColumnWriter, Conventions};
use super::record::Record;
use super::table::{FileRows, FileTable};
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::rows::cut;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

const MAX_NAMES_CHARS: usize = 200;

pub struct CopyStream {
    rows: FileRows,
    record: Record,
    columns: Vec<ColumnWriter>,
    /// Whole rows, of which `sent` bytes have been given out.
    pending: Vec<u8>,
    sent: usize,
    /// It follows the rows before it, and every later read repeats it.
    failure: Option<Error>,
    notes: Arc<Mutex<Vec<String>>>,
}

impl CopyStream {
    pub fn new(
        table: Arc<FileTable>,
        kinds: &[Option<Kind>],
        conventions: Conventions,
        notes: Arc<Mutex<Vec<String>>>,
    ) -> Self {
        let writer = |(index, kind): (usize, &Option<Kind>)| {
            kind.map(|kind| ColumnWriter::new(table.clone(), index, kind, conventions))
        };
        let columns = kinds.iter().enumerate().filter_map(writer).collect();
        let (rows, record) = (table.rows(), Record::default());
        Self { rows, record, columns, pending: Vec::new(), sent: 0, failure: None, notes }
    }

    fn fill(&mut self, wanted_bytes: usize) {
        self.pending.clear();
        self.sent = 0;
        while self.pending.len() < wanted_bytes && self.failure.is_none() {
            let row_start = self.pending.len();
            match self.write_row() {
                Ok(true) => {}
                Ok(false) => return self.publish_notes(),
                Err(error) => {
                    self.pending.truncate(row_start);
                    self.failure = Some(error);
                }
            }
        }
    }

    /// Returns false at the end of the file.
    fn write_row(&mut self) -> Result<bool> {
        if !self.rows.next(&mut self.record)? {
            return Ok(false);
        }
        for (index, column) in self.columns.iter_mut().enumerate() {
            if index > 0 {
                self.pending.push(b'\t');
            }
            column.write(&self.record, &mut self.pending)?;
        }
        self.pending.push(b'\n');
        Ok(true)
    }

    fn publish_notes(&self) {
        let mut headers: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for column in &self.columns {
            column.remarks.iter().for_each(|remark| headers.entry(remark).or_default().push(column.header()));
        }
        let remarks =
            headers.iter().map(|(start, names)| format!("{start} {}.", cut(&names.join(", "), MAX_NAMES_CHARS)));
        *lock(&self.notes) = self.rows.notes().into_iter().chain(remarks).collect();
    }
}

impl Read for CopyStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.sent == self.pending.len() {
            self.fill(buffer.len());
        }
        if let Some(error) = self.failure.as_ref().filter(|_| self.pending.is_empty()) {
            return Err(io::Error::other(error.clone()));
        }
        let length = (&self.pending[self.sent..]).read(buffer)?;
        self.sent += length;
        Ok(length)
    }
}

impl Drop for CopyStream {
    fn drop(&mut self) {
        self.publish_notes();
    }
}
