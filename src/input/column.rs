//! Writes one column's values as the server reads them. What is not understood here is left for the server to judge.
//!
//! A column has one decimal mark and one order of dates. When a value can be read in two ways before either is known,
//! the file is read a second time, as far as the first value that settles it.

use super::Kind;
use super::copy_text::{self, NULL};
use super::dates::{self, Day, ORDERS, Order, SpelledDate};
use super::numbers::{Mark, Number, is_digits};
use super::record::{Form, Record};
use super::table::{FileTable, escaped_formula};
use crate::error::{Error, Result};
use crate::rows::{cut, holds_cut_marker};
use crate::secrets::holds_mask;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::Arc;

/// What the caller has settled for the whole file.
#[derive(Clone, Copy)]
pub struct Conventions {
    pub date_order: Option<Order>,
    pub decimal_mark: Option<Mark>,
    pub accepts_mask: bool,
}

pub struct ColumnWriter {
    table: Arc<FileTable>,
    index: usize,
    kind: Kind,
    given: Conventions,
    decimal_mark: Option<Mark>,
    currency: Option<char>,
    /// The orders in which all its dates so far can be read.
    date_orders: Vec<Order>,
    /// Each is the start of a note, which the columns' names complete.
    pub remarks: BTreeSet<&'static str>,
}

impl ColumnWriter {
    pub fn new(table: Arc<FileTable>, index: usize, kind: Kind, given: Conventions) -> Self {
        let date_orders = given.date_order.map_or(ORDERS.to_vec(), |order| vec![order]);
        Self {
            table,
            index,
            kind,
            given,
            decimal_mark: given.decimal_mark,
            currency: None,
            date_orders,
            remarks: BTreeSet::new(),
        }
    }

    pub fn header(&self) -> &str {
        &self.table.headers[self.index]
    }

    pub fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let (text, form) = record.field(self.index);
        self.write_value(text, form, out).map_err(|mut error| {
            // Reading ahead may have met a fault in another line.
            if error.fields.contains_key("line") {
                return error;
            }
            let header = cut(self.header(), 100);
            error.message = format!("Line {}, column {header}: {}", record.line, error.message);
            error.with("line", record.line).with("column", header)
        })
    }

    fn write_value(&mut self, mut text: &str, form: Form, out: &mut Vec<u8>) -> Result<()> {
        self.check_whole(text)?;
        if matches!(form, Form::Bare | Form::Quoted)
            && let Some(formula) = escaped_formula(text)
        {
            text = formula;
            self.remarks.insert("The apostrophe before a formula was removed in");
        }
        let is_null = match self.kind {
            _ if form == Form::Null => true,
            Kind::Text | Kind::Other => false,
            Kind::Json => form != Form::JsonString && text.trim().is_empty(),
            _ => {
                text = text.trim();
                if is_null_word(text) {
                    self.remarks.insert("NULL, \\N, NA or N/A was read as NULL in");
                }
                text.is_empty() || is_null_word(text)
            }
        };
        if matches!(self.kind, Kind::Date) && text.contains(':') {
            self.remarks.insert("The time of day was left out in");
        }
        match self.kind {
            _ if is_null => out.extend_from_slice(NULL),
            Kind::Integer | Kind::Number if !is_digits(text) => self.write_number(text, form, out)?,
            // The server would drop the offset without a word, and store two moments as one.
            Kind::Timestamp if dates::has_offset(text) => {
                return Err(Error::arguments("this time has an offset from UTC, which a timestamp column cannot keep")
                    .hint("Give the times without offsets, or load them into a timestamptz column."));
            }
            Kind::Date | Kind::Timestamp | Kind::Timestamptz if !dates::is_iso(text) => self.write_date(text, out)?,
            // An export writes a JSON value as a string that holds its text.
            Kind::Json if form == Form::JsonString && !is_json_text(text) => {
                copy_text::write(&Value::from(text).to_string(), out)?;
            }
            Kind::Array if text.starts_with('[') => match serde_json::from_str::<Vec<Value>>(text) {
                Ok(items) => copy_text::write(&copy_text::array_literal(&items), out)?,
                Err(_) => copy_text::write(text, out)?,
            },
            _ => copy_text::write(text, out)?,
        }
        Ok(())
    }

    fn check_whole(&self, text: &str) -> Result<()> {
        if !text.bytes().any(|byte| matches!(byte, b'[' | b'%')) {
            return Ok(());
        }
        if holds_cut_marker(text) {
            return Err(Error::refused("it holds the marker of a cut value, so the rest of the value is missing")
                .hint("Write the file with pg_export, which cuts nothing, or copy the rows with from_sql."));
        }
        if !self.given.accepts_mask && holds_mask(text) {
            return Err(Error::refused("it holds [masked], which stands for a secret that was not shown")
                .hint("Leave that column out, or copy the rows with from_sql, which passes true values."));
        }
        Ok(())
    }

    fn write_number(&mut self, text: &str, form: Form, out: &mut Vec<u8>) -> Result<()> {
        let Some(number) = Number::parse(text) else { return copy_text::write(text, out) };
        if let Some(currency) = number.currency {
            if self.currency.is_none() {
                self.remarks.insert("The currency sign was left out in");
            }
            if *self.currency.get_or_insert(currency) != currency {
                return Err(Error::arguments("this amount is in another currency than those above it")
                    .hint("Give the currency a column of its own."));
            }
        }
        let mark =
            if form == Form::Json || !number.has_point_or_comma() { Mark::Point } else { self.mark_of(&number)? };
        number.write(mark, self.kind == Kind::Integer, out);
        Ok(())
    }

    fn mark_of(&mut self, number: &Number) -> Result<Mark> {
        let mark = match (self.decimal_mark, number.proven_mark()) {
            (Some(known), Some(proven)) if known != proven => {
                return Err(Error::arguments(format!(
                    "this number does not fit the column's decimal mark, which is \"{}\"",
                    known.character()
                ))
                .hint("Write all of the column's numbers in one way, and name their decimal_mark."));
            }
            (Some(known), _) => return Ok(known),
            (None, Some(proven)) => proven,
            (None, None) => self.settle_mark(number)?,
        };
        self.decimal_mark = Some(mark);
        if mark == Mark::Comma {
            self.remarks.insert("A comma was read as the decimal mark, and a point as marking thousands, in");
        } else if number.digits.contains(',') {
            self.remarks.insert("A comma was read as marking thousands in");
        }
        Ok(mark)
    }

    /// For a number such as 1,234 or 1.234.
    fn settle_mark(&self, number: &Number) -> Result<Mark> {
        let (has_comma, delimiter) = (number.digits.contains(','), self.table.delimiter());
        // This is how programs write numbers, so it costs no second reading. A decimal comma further down is an error.
        if !has_comma && matches!(delimiter, None | Some(b',')) {
            return Ok(Mark::Point);
        }
        match self.first_in_column(|text| Number::parse(text)?.proven_mark())? {
            Some(mark) => Ok(mark),
            // Spreadsheets write semicolons where the comma is the decimal mark.
            None if !has_comma && delimiter != Some(b';') => Ok(Mark::Point),
            None if self.kind == Kind::Integer && delimiter == Some(b',') => Ok(Mark::Point),
            None => Err(Error::arguments(format!(
                "in a number such as 1{}234 the mark may stand before decimals or between thousands, and no other \
                 value in the column settles it",
                if has_comma { ',' } else { '.' }
            ))
            .hint("Pass decimal_mark: \",\" or \".\".")),
        }
    }

    fn write_date(&mut self, text: &str, out: &mut Vec<u8>) -> Result<()> {
        let Some(date) = SpelledDate::parse(text) else {
            // The server would read other digits by its DateStyle, which says nothing about this file.
            let leading_digits = text.bytes().take_while(u8::is_ascii_digit).count();
            return if matches!(leading_digits, 0 | 8) { copy_text::write(text, out) } else { Err(not_a_date()) };
        };
        let day = if date.depends_on_order() {
            self.day_by_order(&date)?
        } else {
            date.read(self.given.date_order.unwrap_or(Order::Dmy)).ok_or_else(not_a_date)?
        };
        if date.has_short_year() {
            self.remarks.insert("Years of two digits were read as 1970 to 2069 in");
        }
        day.write(out);
        if !date.time.is_empty() {
            out.push(b' ');
        }
        // Newer systems put a narrow space before AM and PM.
        for (index, part) in date.time.split('\u{202f}').enumerate() {
            out.extend((index > 0).then_some(b' '));
            copy_text::write(part, out)?;
        }
        Ok(())
    }

    fn day_by_order(&mut self, date: &SpelledDate) -> Result<Day> {
        if !narrow(&mut self.date_orders, date) {
            if ORDERS.iter().all(|order| date.read(*order).is_none()) {
                return Err(not_a_date());
            }
            let whose = if self.given.date_order.is_some() { "date_order" } else { "the column's other dates" };
            return Err(Error::arguments(format!("this date does not fit {whose} ({})", names(&self.date_orders)))
                .hint("Write all of the column's dates in one order."));
        }
        let only_reading = |orders: &[Order]| {
            let first = date.read(orders[0]);
            first.filter(|_| orders[1..].iter().all(|order| date.read(*order) == first))
        };
        if only_reading(&self.date_orders).is_none() {
            let mut orders = self.date_orders.clone();
            self.first_in_column(|text| {
                narrow(&mut orders, &SpelledDate::parse(text).filter(SpelledDate::depends_on_order)?);
                (orders.len() == 1).then_some(())
            })?;
            self.date_orders = orders;
        }
        if let ([order], None) = (&self.date_orders[..], self.given.date_order) {
            self.remarks.insert(match order {
                Order::Dmy => "Dates were read with the day first in",
                Order::Mdy => "Dates were read with the month first in",
                Order::Ymd => "Dates were read with the year first in",
            });
        }
        only_reading(&self.date_orders).ok_or_else(|| {
            Error::arguments("this date can be read in more than one order, and no other date in the column settles it")
                .hint(format!("Pass date_order: {}.", names(&self.date_orders)))
        })
    }

    fn first_in_column<T>(&self, mut find: impl FnMut(&str) -> Option<T>) -> Result<Option<T>> {
        let (mut rows, mut record) = (self.table.rows(), Record::default());
        while rows.next(&mut record)? {
            let (text, form) = record.field(self.index);
            if form != Form::Json
                && let Some(found) = find(text.trim())
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

/// How programs write a missing value. It counts only where it could not be a value.
pub fn is_null_word(text: &str) -> bool {
    text.len() <= 4 && ["null", "\\N", "na", "n/a"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn is_json_text(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Keeps the orders in which `date` can be read. If there is none, it keeps them all and returns false.
fn narrow(orders: &mut Vec<Order>, date: &SpelledDate) -> bool {
    let fits = orders.iter().any(|order| date.read(*order).is_some());
    if fits && orders.len() > 1 {
        orders.retain(|order| date.read(*order).is_some());
    }
    fits
}

fn names(orders: &[Order]) -> String {
    orders.iter().map(|order| order.name()).collect::<Vec<_>>().join(" or ")
}

fn not_a_date() -> Error {
    Error::arguments("this is not a date")
        .hint("Write it as 2024-12-31. If a spreadsheet saved it as a number, format the cell as a date.")
}
