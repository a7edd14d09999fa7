//! Reads the values of a row, whether they came in binary or, in a record, as text. None is NULL.

use crate::sql::record::PrintedRecord;
use postgres::Row;
use postgres::types::{FromSql, Type};

pub trait ServerRow {
    fn value(&self, index: usize) -> Option<&[u8]>;
    fn text(&self, index: usize) -> Option<&str>;
    /// For an int2, int4 or int8.
    fn integer(&self, index: usize) -> Option<i64>;
}

impl ServerRow for Row {
    fn value(&self, index: usize) -> Option<&[u8]> {
        self.get::<_, Option<Raw>>(index).map(|raw| raw.0)
    }

    fn text(&self, index: usize) -> Option<&str> {
        // The server checks what it sends against the client encoding.
        Some(std::str::from_utf8(self.value(index)?).expect("the server sends UTF-8"))
    }

    fn integer(&self, index: usize) -> Option<i64> {
        Some(match *self.value(index)? {
            [a, b] => i16::from_be_bytes([a, b]).into(),
            [a, b, c, d] => i32::from_be_bytes([a, b, c, d]).into(),
            ref bytes => bytes.try_into().map_or(0, i64::from_be_bytes),
        })
    }
}

impl ServerRow for PrintedRecord<'_> {
    fn value(&self, index: usize) -> Option<&[u8]> {
        self.text(index).map(str::as_bytes)
    }

    fn text(&self, index: usize) -> Option<&str> {
        self[index].as_deref()
    }

    fn integer(&self, index: usize) -> Option<i64> {
        Some(self.text(index)?.parse().expect("the server prints an integer"))
    }
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
