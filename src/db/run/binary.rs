//! Runs a statement as it was written: takes its rows in binary, and sends those that will be shown back to be printed.

use super::params::Bound;
use super::prepare::Prepared;
use super::row::ServerRow;
use super::window::Window;
use super::write::Returning;
use crate::db::WriteTransaction;
use crate::db::transaction::WorkSoFar;
use crate::error::Result;
use crate::rows::Field;
use postgres::Row;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{Kind, Type};

/// Enough for any result, which shows at most four bytes a character.
const KEPT_BYTES_PER_CHAR: usize = 4;
/// Well under the protocol's 65,535, since one more row is added before this is checked.
const PARAMS_PER_QUERY: usize = 20_000;

const NEED_NO_PRINTING: &[Type] = &[Type::BOOL, Type::INT2, Type::INT4, Type::INT8, Type::TEXT, Type::VARCHAR];

impl WriteTransaction<'_> {
    /// Returns the count in the command tag.
    pub(super) fn run_in_binary(
        &mut self,
        prepared: &Prepared,
        returning: &mut Returning,
        window: &mut Window,
    ) -> Result<u64> {
        let (kept, count) = self.fetch_binary(prepared, returning, window)?;
        let columns = prepared.handle.columns();
        if columns.iter().all(|column| NEED_NO_PRINTING.contains(column.type_())) {
            for row in &kept {
                window.push(columns.iter().enumerate().map(|(at, column)| field(row, at, column.type_())));
            }
            return Ok(count);
        }
        let wrapper = self.wrapper(prepared, Some(window.cell_chars));
        let (mut selects, mut params) = (Vec::new(), Vec::new());
        for (index, row) in kept.iter().enumerate() {
            let mut values = Vec::new();
            for (at, column) in columns.iter().enumerate() {
                values.push(expression(row.value(at), column.type_(), &mut params));
            }
            selects.push(wrapper.around_query(&format!("SELECT {}", values.join(","))));
            if index + 1 == kept.len() || params.len() >= PARAMS_PER_QUERY || selects.len() == SELECTS_PER_QUERY {
                self.each_row(&selects.join(" UNION ALL "), &params, &mut |row| {
                    window.push(wrapper.fields(row));
                    Ok(())
                })?;
                (selects, params) = (Vec::new(), Vec::new());
            }
        }
        Ok(count)
    }

    fn fetch_binary(
        &mut self,
        prepared: &Prepared,
        returning: &mut Returning,
        window: &mut Window,
    ) -> Result<(Vec<Row>, u64)> {
        self.session.start_step()?;
        self.progress = WorkSoFar::Something;
        let mut bytes_left = self.session.limits().result_chars * KEPT_BYTES_PER_CHAR;
        let mut kept = Vec::new();
        let sql = returning.added_to(prepared.statement);
        let sql = &*self.facts.routed(&sql);
        let client = &mut self.session.connection().client;
        let mut run = || {
            // The driver has learnt the columns' types from the prepare, and so does not look them up in mid-stream.
            let mut rows = client.query_typed_raw(sql, prepared.bound.iter().map(|(value, it)| (value, it.clone())))?;
            while let Some(row) = rows.next()? {
                returning.take_from(&row);
                if kept.len() == window.limit || bytes_left == 0 {
                    window.rows.more = true;
                    continue;
                }
                bytes_left = bytes_left.saturating_sub(row.raw_size_bytes());
                kept.push(row);
            }
            Ok(rows.rows_affected().unwrap_or_default())
        };
        let count = run().map_err(|error| self.session.failure(&error, None))?;
        Ok((kept, count))
    }
}

/// The parser's stack bounds the length of a UNION.
const SELECTS_PER_QUERY: usize = 500;

fn field<'a>(row: &'a Row, at: usize, of_type: &Type) -> Field<'a> {
    let field = match *of_type {
        Type::BOOL => row.value(at).map(|value| Field::Bool(value == [1])),
        Type::TEXT | Type::VARCHAR => row.text(at).map(Field::Text),
        _ => row.integer(at).map(Field::Integer),
    };
    field.unwrap_or(Field::Null)
}

/// SQL for a binary value, whose bytes it adds to `params`. The server cannot read an anonymous record back, so
/// that is rebuilt from its fields.
fn expression(value: Option<&[u8]>, of_type: &Type, params: &mut Vec<(Bound, Type)>) -> String {
    let rebuilt = match (value, of_type) {
        (None, &Type::RECORD | &Type::RECORD_ARRAY) => Some("NULL::pg_catalog.text".to_owned()),
        (Some(bytes), &Type::RECORD) => record(bytes, params),
        (Some(bytes), &Type::RECORD_ARRAY) => record_array(bytes, params),
        _ => None,
    };
    rebuilt.unwrap_or_else(|| {
        let of_type = if *of_type == Type::UNKNOWN { Type::TEXT } else { of_type.clone() };
        params.push((Bound::Binary(value.map(<[u8]>::to_vec)), of_type));
        format!("${}", params.len())
    })
}

/// A count, then each field's type and value.
fn record(mut bytes: &[u8], params: &mut Vec<(Bound, Type)>) -> Option<String> {
    let mut fields = Vec::new();
    for _ in 0..take_number(&mut bytes)? {
        let oid = take_number(&mut bytes)?.cast_unsigned();
        let of_type = Type::from_oid(oid).unwrap_or_else(|| Type::new(String::new(), oid, Kind::Simple, String::new()));
        fields.push(expression(take_value(&mut bytes)?, &of_type, params));
    }
    Some(format!("ROW({})", fields.join(",")))
}

/// A count of dimensions, two more numbers, each dimension's length and lower bound, then the values.
fn record_array(mut bytes: &[u8], params: &mut Vec<(Bound, Type)>) -> Option<String> {
    let dimensions = take_number(&mut bytes)?;
    bytes = bytes.get(8..)?;
    let mut lengths = Vec::new();
    for _ in 0..dimensions {
        lengths.push(usize::try_from(take_number(&mut bytes)?).ok()?.max(1));
        take_number(&mut bytes)?;
    }
    let mut items = Vec::new();
    while !bytes.is_empty() {
        items.push(match take_value(&mut bytes)? {
            Some(item) => record(item, params)?,
            None => "NULL".to_owned(),
        });
    }
    for length in lengths.into_iter().rev() {
        items = items.chunks(length).map(|group| format!("ARRAY[{}]", group.join(","))).collect();
    }
    Some(items.pop().unwrap_or_else(|| "'{}'::pg_catalog.text".to_owned()))
}

fn take_number(bytes: &mut &[u8]) -> Option<i32> {
    Some(i32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

/// A length and that many bytes. A length of -1 is NULL.
fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(take_number(bytes)?) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
