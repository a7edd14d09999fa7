//! The statement that fetches one page of a read, and the reading of its answer.
//!
//! It need not know the read's columns. The server prints each row as a record, and joins the records into one text, so
//! the answer is the same by either protocol. The first record is a header: the count of rows, and whatever was asked for.

use super::screen::Screen;
use crate::config::Limits;
use crate::db::batch::decode_row;
use crate::db::facts::ServerFacts;
use crate::error::{Error, Kind, Result};
use crate::sql::record::{PrintedRecord, take_record};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use std::borrow::Cow;

/// The name of the answer's one column.
pub const LABEL: &str = "mcp_page";
/// A larger row is not sent whole, and a mark that is no record stands in its place.
const MAX_ROW_BYTES: usize = 1 << 20;
/// No further row is sent after about this much.
const MAX_PAGE_BYTES: usize = 2 << 20;

/// Which of a statement's rows are wanted.
#[derive(Clone, Copy)]
pub struct Slice {
    pub limit: usize,
    pub offset: u64,
    /// How many of them the caller may leave out, so that as many more must be fetched.
    pub spare_rows: usize,
}

pub struct PageQuery<'a> {
    pub slice: Slice,
    pub limits: &'a Limits,
    pub facts: &'a ServerFacts,
}

/// An answer whose rows have not been read yet.
pub struct Page<'a> {
    header: PrintedRecord<'a>,
    unread: &'a str,
    /// The rows within the slice that have not been taken, whether or not they were sent.
    rows_left: usize,
}

/// The keys of a JSON object, in order, and with those that repeat.
struct ObjectKeys(Vec<String>);

impl PageQuery<'_> {
    /// Rows travel whole. The header has the columns' names and types, and the screen if this role may see locks.
    pub fn with_whole_rows(&self, query: &str) -> String {
        // Joined on false, the read gives a row of NULLs without running.
        let columns = "(SELECT pg_catalog.concat(pg_catalog.encode(pg_catalog.record_send(h.*), 'hex'), ' ', \
            pg_catalog.row_to_json(h.*)) FROM (SELECT r.* FROM (SELECT) one LEFT JOIN \"mcp rows\" r ON false) h)";
        let screen = if self.facts.sees_locks { Screen::sql("page.total", self.facts.version) } else { "NULL".into() };
        // A row fills at least its length of a result, or a whole cell if it has to be cut. The last term bounds bytes.
        let Limits { cell_chars, result_chars, .. } = self.limits;
        let weight = format!(
            "GREATEST(LEAST(pg_catalog.length(line), {cell_chars}), \
             pg_catalog.octet_length(line) OPERATOR(pg_catalog./) {})",
            (MAX_PAGE_BYTES / result_chars).max(4)
        );
        let line = format!(
            "CASE WHEN pg_catalog.octet_length(line) OPERATOR(pg_catalog.>) {MAX_ROW_BYTES} THEN '!' ELSE line END"
        );
        self.sql(query, &self.sliced_rows(), &line, &weight, &format!(", {columns}, {screen}"))
    }

    /// `cut` turns a query into one that cuts each of its cells.
    pub fn with_cut_cells(&self, query: &str, cut: impl Fn(&str) -> String) -> String {
        // No character of a result stands for more than four bytes.
        let weight = "pg_catalog.octet_length(line) OPERATOR(pg_catalog./) 4";
        self.sql(query, &cut(&self.sliced_rows()), "line", weight, "")
    }

    fn sliced_rows(&self) -> String {
        let Slice { limit, offset, spare_rows } = self.slice;
        // One row more than the limit tells a full result from a cut one. A row takes three characters at least.
        let limit = limit.min(self.limits.rows).min(self.limits.result_chars / 3) + 1 + spare_rows;
        format!("SELECT * FROM \"mcp rows\" LIMIT {limit} OFFSET {offset}")
    }

    /// A materialized WITH query is planned as if it stood alone, yet runs only as far as it is read. A row is sent
    /// unless the weights of those before it, less the spare ones, already fill a result.
    fn sql(&self, query: &str, rows: &str, line: &str, weight: &str, more_of_header: &str) -> String {
        let materialized = if self.facts.version >= 120000 { "MATERIALIZED " } else { "" };
        let answer = format!("pg_catalog.concat(ROW(page.total{more_of_header}), page.lines)");
        format!(
            "WITH \"mcp rows\" AS {materialized}({query}\n) SELECT {} AS {LABEL} FROM (\
             SELECT pg_catalog.count(*), pg_catalog.string_agg(\
             CASE WHEN earlier OPERATOR(pg_catalog.>) {} THEN NULL ELSE {line} END, '') FROM (\
             SELECT line, pg_catalog.sum({weight}) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND {} PRECEDING) FROM (\
             SELECT ROW(r.*)::pg_catalog.text FROM ({rows}) r OFFSET 0) printed(line)\
             ) weighed(line, earlier)) page(total, lines)",
            self.facts.sendable(&answer),
            self.limits.result_chars,
            self.slice.spare_rows + 1,
        )
    }
}

impl<'a> Page<'a> {
    pub fn read(mut answer: &'a str) -> Result<Self> {
        let header = take_record(&mut answer).ok_or_else(unreadable)?;
        let rows_left = header[0].as_deref().and_then(|total| total.parse().ok()).ok_or_else(unreadable)?;
        Ok(Self { header, unread: answer, rows_left })
    }

    /// The name and type oid of each column, for a page of whole rows.
    pub fn columns(&self) -> Result<Vec<(String, u32)>> {
        let (types, names) = self.field(1).and_then(|columns| columns.split_once(' ')).ok_or_else(unreadable)?;
        let mut columns = Vec::new();
        for (index, name) in decode_row::<ObjectKeys>(names)?.0.into_iter().enumerate() {
            // A binary record is a count, then each field's type and length, all of eight hexadecimal digits.
            let digits = types.get(8 + 16 * index..16 + 16 * index).ok_or_else(unreadable)?;
            columns.push((name, u32::from_str_radix(digits, 16).map_err(|_| unreadable())?));
        }
        Ok(columns)
    }

    pub fn screen(&self) -> Result<Screen> {
        Screen::read(self.field(2))
    }

    /// None at the end of the rows that were sent.
    pub fn take_row(&mut self) -> Option<PrintedRecord<'a>> {
        let row = take_record(&mut self.unread)?;
        self.rows_left -= 1;
        Some(row)
    }

    pub fn has_rows_left(&self) -> bool {
        self.rows_left > 0
    }

    fn field(&self, index: usize) -> Option<&str> {
        self.header.get(index)?.as_ref().map(Cow::as_ref)
    }
}

fn unreadable() -> Error {
    Error::new(Kind::Sql, "This server prints records in an unexpected way").hint("Check that it is PostgreSQL.")
}

impl<'de> Deserialize<'de> for ObjectKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for ObjectKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut members: M) -> std::result::Result<Self, M::Error> {
        while let Some((key, IgnoredAny)) = members.next_entry()? {
            self.0.push(key);
        }
        Ok(self)
    }
}
