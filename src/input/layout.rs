//! Finds a CSV file's delimiter and header, by reading its first rows with each delimiter.

use super::csv::CsvRecords;
use super::record::{Form, MAX_COLUMNS, Record, too_wide};
use super::source::Source;
use super::{loose_name, numbers};
use crate::error::{Error, Result};
use std::cmp::Reverse;
use std::collections::HashSet;

/// The earlier one wins a tie.
const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 60;

#[derive(Default)]
pub struct Layout {
    pub delimiter: u8,
    pub header_line: u64,
    pub has_title: bool,
    /// The header has quotes where none are needed, so quotes may say nothing about an empty value.
    pub quotes_everything: bool,
    /// The header has a space after each delimiter.
    pub is_spaced: bool,
}

/// What matters about a row that is not blank.
struct Outline {
    line: u64,
    fields: usize,
    used_width: usize,
    expected_names: usize,
    has_number: bool,
}

/// How well a delimiter fits. The members are compared in this order.
#[derive(PartialEq, PartialOrd)]
struct Fit {
    expected_names: usize,
    is_table: bool,
    rows_like_header: usize,
    used_width: usize,
}

/// Returns the header's cells too.
pub fn find(source: &Source, expected: &[String]) -> Result<(Layout, Vec<String>)> {
    let expected: HashSet<String> = expected.iter().map(|name| loose_name(name)).collect();
    let declared = declared_delimiter(source);
    let (mut best, mut first_error) = (None::<(Fit, Layout, Option<Error>)>, None);
    for delimiter in declared.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]) {
        let (mut rows, mut records) = (Vec::new(), CsvRecords::new(source, delimiter));
        // A fault in a later row is reported when that row is loaded.
        let fault = sample(&mut records, u64::from(declared.is_some()), &expected, &mut rows).err();
        let Some(at) = header_among(&rows) else {
            first_error.get_or_insert(fault.ok_or_else(|| source.empty())?);
            continue;
        };
        let Outline { line, fields, used_width, expected_names, .. } = rows[at];
        let rows_like_header = rows[at..].iter().filter(|row| row.fields == fields).count();
        let is_table = used_width > 1 && (at == 0 || rows_like_header * 2 > rows.len() - at);
        let fit = Fit { expected_names, is_table, rows_like_header, used_width };
        if best.as_ref().is_none_or(|(best, ..)| fit > *best) {
            best = Some((fit, Layout { delimiter, header_line: line, has_title: at > 0, ..Layout::default() }, fault));
        }
    }
    let mut layout = match best {
        // What was read before the fault may be only a title.
        Some((fit, _, Some(fault))) if fit.expected_names == 0 && !fit.is_table => return Err(fault),
        Some((_, layout, _)) => layout,
        None => return Err(first_error.unwrap_or_else(|| source.empty())),
    };
    let header = layout.header(source)?;
    layout.is_spaced = header.fields.len() > 1 && header.texts().skip(1).all(|text| text.starts_with(' '));
    let header = layout.header(source)?;
    if header.used_width() > MAX_COLUMNS {
        return Err(too_wide(header.line));
    }
    layout.quotes_everything = is_all_quoted(&header) && header.texts().any(|it| !it.contains([',', '"', '\n', '\r']));
    Ok((layout, header.texts().take(header.used_width()).map(str::to_owned).collect()))
}

impl Layout {
    /// From the start of the file.
    pub fn records(&self, source: &Source) -> CsvRecords {
        let mut records = CsvRecords::new(source, self.delimiter);
        records.is_spaced = self.is_spaced;
        records
    }

    fn header(&self, source: &Source) -> Result<Record> {
        let (mut records, mut header) = (self.records(source), Record::default());
        while header.line < self.header_line && records.next(&mut header)? {}
        Ok(header)
    }
}

pub fn is_all_quoted(record: &Record) -> bool {
    record.fields.iter().all(|(_, form)| *form == Form::Quoted)
}

/// Excel's first line `sep=;`.
fn declared_delimiter(source: &Source) -> Option<u8> {
    let mut first = Record::default();
    CsvRecords::new(source, 0).next(&mut first).ok()?;
    match first.text.as_bytes().split_at_checked(4)? {
        (start, &[delimiter]) if first.line == 1 && start.eq_ignore_ascii_case(b"sep=") => Some(delimiter),
        _ => None,
    }
}

fn sample(
    records: &mut CsvRecords,
    after_line: u64,
    expected: &HashSet<String>,
    rows: &mut Vec<Outline>,
) -> Result<()> {
    let mut record = Record::default();
    let is_expected = |text: &&str| (1..256).contains(&text.len()) && expected.contains(&loose_name(text));
    while rows.len() < SAMPLE_ROWS && records.next(&mut record)? {
        if record.line > after_line && record.used_width() > 0 {
            rows.push(Outline {
                line: record.line,
                fields: record.fields.len(),
                used_width: record.used_width(),
                expected_names: record.texts().filter(is_expected).count(),
                has_number: record.texts().any(|text| numbers::Number::parse(text.trim()).is_some()),
            });
        }
    }
    Ok(())
}

/// The first row that is no title. A title is narrower than the table, and names fewer of its columns.
fn header_among(rows: &[Outline]) -> Option<usize> {
    let count_like = |row: &Outline| rows.iter().filter(|other| other.fields == row.fields).count();
    let usual_fields = rows.iter().min_by_key(|row| Reverse(count_like(row)))?.fields;
    let width = rows.iter().filter(|row| row.fields == usual_fields).map(|row| row.used_width).max()?;
    let is_title = |at: usize| {
        let stands_apart = rows.get(at + 1).is_some_and(|next| next.line > rows[at].line + 1);
        rows[at].used_width < width && (rows[at].used_width * 2 <= width || stands_apart)
    };
    let by_shape = (0..rows.len()).find(|at| !is_title(*at))?;
    let by_names = (0..rows.len()).min_by_key(|at| Reverse(rows[*at].expected_names))?;
    let names = rows[by_names].expected_names;
    // One name further down may be a value, and one further up a title that happens to be a column's name.
    if names > 1 || (names == 1 && by_names <= by_shape && rows[by_shape].expected_names == 0) {
        return Some(by_names);
    }
    // Under a header that is too short comes a row of data, which must not be taken for the header.
    let may_be_data = rows[by_shape].has_number && rows[by_shape].expected_names == 0;
    let is_data = may_be_data && (width == 2 || rows[0].used_width > 1);
    Some(if is_data { 0 } else { by_shape })
}
