//! Cuts CSV into records. It drives `csv_core` by the field, since only that shows whether a field was quoted, which
//! is all that tells an empty text from NULL.

use super::record::{Form, MAX_ROW_BYTES, Record, at_line, too_long, too_wide};
use super::source::{Source, Text};
use crate::error::Result;
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use std::io::BufRead;

/// A spreadsheet may pad a row to the width of its sheet.
const MAX_FIELDS: usize = 16_384;

pub struct CsvRecords {
    source: Source,
    text: Text,
    parser: Reader,
    /// The row's fields without their quoting. Its length is the room that there is.
    content: Vec<u8>,
    line: u64,
    /// The last two bytes that were consumed.
    tail: [u8; 2],
    pub empty_lines: u64,
    /// Whether a space after a delimiter belongs to it.
    pub is_spaced: bool,
}

impl CsvRecords {
    pub fn new(source: &Source, delimiter: u8) -> Self {
        Self {
            source: source.clone(),
            text: source.text(),
            parser: ReaderBuilder::new().delimiter(delimiter).build(),
            content: vec![0; 1024],
            line: 1,
            tail: [0; 2],
            empty_lines: 0,
            is_spaced: false,
        }
    }

    /// Returns false at the end of the file.
    pub fn next(&mut self, record: &mut Record) -> Result<bool> {
        if !self.pass_line_ends()? {
            return Ok(false);
        }
        record.line = self.line;
        record.fields.clear();
        let mut length = 0;
        loop {
            let (end, form, is_last) = self.read_field(length)?;
            record.fields.push((length..end, form));
            if is_last {
                length = end;
                break;
            }
            if record.fields.len() > MAX_FIELDS {
                return Err(too_wide(record.line));
            }
            // This keeps the halves of a character in two fields from passing as a whole one.
            self.make_room(end)?;
            self.content[end] = b',';
            length = end + 1;
            if self.is_spaced && self.peek()? == Some(b' ') {
                self.text.consume(1);
            }
        }
        self.line += 1;
        record.text.clear();
        record.text.push_str(self.source.checked(&self.content[..length], record.line)?);
        Ok(true)
    }

    fn peek(&mut self) -> Result<Option<u8>> {
        Ok(self.text.fill_buf().map_err(|error| self.source.unreadable(&error))?.first().copied())
    }

    /// Returns whether anything follows them.
    fn pass_line_ends(&mut self) -> Result<bool> {
        loop {
            let byte = match self.peek()? {
                Some(byte @ (b'\r' | b'\n')) => byte,
                other => return Ok(other.is_some()),
            };
            self.text.consume(1);
            self.tail = [self.tail[1], byte];
            if self.tail != *b"\r\n" {
                self.line += 1;
                self.empty_lines += 1;
            }
        }
    }

    /// Puts a field into `content` at `start`. Returns its end, its form, and whether it ends the record.
    fn read_field(&mut self, start: usize) -> Result<(usize, Form, bool)> {
        let (mut end, mut consumed, mut is_quoted) = (start, 0, false);
        let (is_last, ends_file) = loop {
            self.make_room(end)?;
            let input = self.text.fill_buf().map_err(|error| self.source.unreadable(&error))?;
            is_quoted |= consumed == 0 && input.first() == Some(&b'"');
            let (result, read, written) = self.parser.read_field(input, &mut self.content[end..]);
            self.tail = match input[..read] {
                [.., before, last] => [before, last],
                [last] => [self.tail[1], last],
                [] => self.tail,
            };
            let ends_file = input.is_empty();
            self.text.consume(read);
            consumed += read;
            end += written;
            match result {
                ReadFieldResult::Field { record_end } => break (record_end, ends_file),
                ReadFieldResult::End => break (true, true),
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
            }
        };
        if !is_quoted {
            return Ok((end, if end == start { Form::Null } else { Form::Bare }, is_last));
        }
        // The parser accepts anything, so an open quote would silently swallow the rows after it.
        let count = |wanted: u8| self.content[start..end].iter().filter(|byte| **byte == wanted).count();
        let proper_length = end - start + count(b'"') + 2 + usize::from(!ends_file);
        if consumed != proper_length || self.tail[usize::from(ends_file)] != b'"' {
            return Err(at_line(self.line, "a quoted value is not closed, or goes on after its closing quote")
                .hint("Within quotes, write a quote twice."));
        }
        self.line += count(b'\n') as u64;
        Ok((end, Form::Quoted, is_last))
    }

    fn make_room(&mut self, used: usize) -> Result<()> {
        if used == self.content.len() {
            if used >= MAX_ROW_BYTES {
                return Err(too_long(self.line));
            }
            self.content.resize(used * 2, 0);
        }
        Ok(())
    }
}
