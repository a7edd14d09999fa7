//! A row's image is its text as PostgreSQL prints a record: `(1,"a b",,t)`. The server reads each value back exactly.
//! The SQL here runs under the caller's search path, so it qualifies every name.

use crate::catalog::preview::WriteColumn;
use crate::sql::names::quote_name;
use crate::sql::record::take_record;
use std::borrow::Cow;

/// None stands for NULL.
pub type Fields = Vec<Option<String>>;

/// A longer image is cut on the server.
pub const MAX_CHARS: usize = 4_000_000;

/// No value of more bytes stays in its row, if its column lets it be stored apart.
const MAX_INLINE_BYTES: usize = 2040;

const LEFT_OUT: &str = "\u{1}left out\u{1}";

/// SQL for the image of these values.
pub fn of(values: &[String]) -> String {
    // Unlike `left`, this cast does not count the characters of a text that is short enough anyway.
    format!("pg_catalog.concat(ROW({}))::pg_catalog.varchar({MAX_CHARS})::pg_catalog.text", values.join(", "))
}

/// SQL for a column of the row `alias`. If it `may_be_left_out`, a value that is stored apart is not even read.
pub fn value(alias: &str, column: &WriteColumn, may_be_left_out: bool) -> String {
    let value = format!("{alias}.{}", quote_name(&column.name));
    if !may_be_left_out || !column.is_toasted {
        return value;
    }
    format!(
        "CASE WHEN pg_catalog.pg_column_size({value}) OPERATOR(pg_catalog.>) {MAX_INLINE_BYTES} THEN '{LEFT_OUT}' ELSE {} END",
        printed(&value)
    )
}

pub fn is_left_out(field: &Option<String>) -> bool {
    field.as_deref() == Some(LEFT_OUT)
}

/// SQL for the text that a value's type prints. IS NULL alone also holds for a row of NULLs.
pub fn printed(value: &str) -> String {
    format!(
        "CASE WHEN {value} IS NULL AND pg_catalog.concat({value}) OPERATOR(pg_catalog.=) '' THEN NULL \
         ELSE pg_catalog.concat({value}) END"
    )
}

/// How values travel and are kept. A SQL_ASCII database holds any bytes, so there those beyond ASCII are escaped.
#[derive(Clone, Copy, Default)]
pub struct Encoding {
    pub is_escaped: bool,
}

impl Encoding {
    /// SQL for a value on its way out.
    pub fn sent(self, value: String) -> String {
        if self.is_escaped { self.text(&value) } else { value }
    }

    /// The same, always as text.
    pub fn text(self, value: &str) -> String {
        match self.is_escaped {
            true => format!("pg_catalog.encode(pg_catalog.convert_to({}, 'SQL_ASCII'), 'escape')", printed(value)),
            false => printed(value),
        }
    }

    /// SQL that makes a value of this column out of a text that was sent.
    pub fn received(self, text: &str, column: &WriteColumn) -> String {
        format!("{}::{}", self.unescaped(text), column.type_name)
    }

    /// The same for comparing with `WriteColumn::comparable`. No domain's constraint stands in its way.
    pub fn comparable(self, text: &str, column: &WriteColumn) -> String {
        format!("{}::{}", self.unescaped(text), column.base_type.as_ref().unwrap_or(&column.type_name))
    }

    fn unescaped(self, text: &str) -> String {
        match self.is_escaped {
            true => format!("pg_catalog.convert_from(pg_catalog.decode({text}, 'escape'), 'SQL_ASCII')"),
            false => format!("({text})"),
        }
    }
}

/// None if the text is not a whole record.
pub fn fields(mut image: &str) -> Option<Fields> {
    let record = take_record(&mut image).filter(|_| image.is_empty())?;
    Some(record.into_iter().map(|field| field.map(Cow::into_owned)).collect())
}

/// The text of an array of these values.
pub fn array<'a>(values: impl IntoIterator<Item = Option<&'a str>>) -> String {
    let mut array = String::from("{");
    for value in values {
        if array.len() > 1 {
            array.push(',');
        }
        match value {
            None => array += "NULL",
            Some(text) if !text.contains(['"', '\\']) => array.extend(["\"", text, "\""]),
            Some(text) => array.extend(["\"", &text.replace('\\', "\\\\").replace('"', "\\\""), "\""]),
        }
    }
    array + "}"
}
