//! A file of either format as headers and rows.

use super::csv::CsvRecords;
use super::json_lines::JsonRecords;
use super::layout::{self, Layout};
use super::record::{Form, Record, at_line};
use super::source::Source;
use crate::error::Result;
use crate::rows::{distinct_names, is_formula};
use std::path::Path;

pub struct FileTable {
    source: Source,
    /// None for JSON Lines.
    layout: Option<Layout>,
    pub headers: Vec<String>,
}

pub enum FileRows {
    Csv(Box<CsvRows>),
    Json(Box<JsonRecords>),
}

pub struct CsvRows {
    records: CsvRecords,
    header_line: u64,
    width: usize,
    quotes_everything: bool,
    empty_rows: u64,
    has_quoted_null: bool,
}

impl FileTable {
    pub fn of(source: Source, expected: &[String]) -> Result<Self> {
        let extension = Path::new(&source.name).extension().unwrap_or_default().to_ascii_lowercase();
        let (layout, mut names) = if matches!(extension.to_str(), Some("jsonl" | "ndjson" | "json")) {
            (None, JsonRecords::new(&source).all_keys()?)
        } else {
            let (layout, cells) = layout::find(&source, expected)?;
            (Some(layout), cells.iter().map(|cell| escaped_formula(cell).unwrap_or(cell).trim().to_owned()).collect())
        };
        if names.is_empty() {
            return Err(source.empty());
        }
        for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
            *name = format!("column_{}", index + 1);
        }
        Ok(Self { source, layout, headers: distinct_names(names.iter().map(String::as_str)) })
    }

    /// None for JSON Lines.
    pub fn delimiter(&self) -> Option<u8> {
        self.layout.as_ref().map(|layout| layout.delimiter)
    }

    pub fn rows(&self) -> FileRows {
        match &self.layout {
            None => FileRows::Json(Box::new(JsonRecords::new(&self.source))),
            Some(layout) => FileRows::Csv(Box::new(CsvRows {
                records: layout.records(&self.source),
                header_line: layout.header_line,
                width: self.headers.len(),
                quotes_everything: layout.quotes_everything,
                empty_rows: 0,
                has_quoted_null: false,
            })),
        }
    }

    pub fn note(&self) -> Option<String> {
        let layout = self.layout.as_ref().filter(|layout| layout.has_title)?;
        Some(format!("The header is on line {}; what is above it was skipped.", layout.header_line))
    }
}

impl FileRows {
    /// Returns false at the end of the file.
    pub fn next(&mut self, record: &mut Record) -> Result<bool> {
        match self {
            Self::Csv(rows) => rows.next(record),
            Self::Json(records) => records.next(record),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let Self::Csv(rows) = self else { return Vec::new() };
        let empty = rows.empty_rows + rows.records.empty_lines;
        let skipped = (empty > 0).then(|| format!("Skipped {empty} empty row(s)."));
        let quoted = rows.has_quoted_null.then(|| "Every value is quoted, so \"\" was read as NULL.".to_owned());
        skipped.into_iter().chain(quoted).collect()
    }
}

impl CsvRows {
    fn next(&mut self, record: &mut Record) -> Result<bool> {
        while self.records.next(record)? {
            if record.line <= self.header_line {
                self.records.empty_lines = 0;
                continue;
            }
            if self.quotes_everything && layout::is_all_quoted(record) {
                for (_, form) in record.fields.iter_mut().filter(|(range, _)| range.is_empty()) {
                    (*form, self.has_quoted_null) = (Form::Null, true);
                }
            }
            let (fields, used_width) = (record.fields.len(), record.used_width());
            if used_width == 0 && record.fields.iter().all(|(_, form)| *form != Form::Quoted) {
                self.empty_rows += 1;
            } else if fields < self.width || used_width > self.width {
                let found = if fields < self.width { fields } else { used_width };
                let problem = format!("the row has {found} value(s), and the header {}", self.width);
                return Err(at_line(record.line, &problem)
                    .hint("Quote a value that holds the delimiter or a line end, and remove lines that are no rows."));
            } else {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The text behind the apostrophe that an export puts before a formula.
pub fn escaped_formula(text: &str) -> Option<&str> {
    text.strip_prefix('\'').filter(|rest| is_formula(rest))
}
