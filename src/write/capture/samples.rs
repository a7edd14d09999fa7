//! The few rows that a dry run shows.

use crate::catalog::preview::{WriteColumn, WriteTable};
use crate::rows::{Cell, Column, Field, Rows};
use crate::sql::command::Verb;
use crate::write::undo::{Side, image};

pub const SAMPLE_ROWS: usize = 5;

#[derive(Default)]
pub struct Sampler {
    old: Vec<image::Fields>,
    new: Vec<image::Fields>,
}

impl Sampler {
    pub fn take(&mut self, side: Side, image: &str) {
        let rows = if side == Side::Old { &mut self.old } else { &mut self.new };
        if rows.len() < SAMPLE_ROWS {
            rows.extend(image::fields(image));
        }
    }

    /// The rows before and after. An UPDATE shows only its key and the columns that it changed.
    pub fn finish(mut self, table: &WriteTable, verb: Verb, cell_chars: usize) -> (Option<Rows>, Option<Rows>) {
        if verb == Verb::Insert {
            self.old.clear();
        }
        self.old.retain(|row| row.len() == table.columns.len());
        self.new.retain(|row| row.len() == table.columns.len());
        let key = table.key_indexes();
        let is_changed = |at: usize| self.old.iter().zip(&self.new).any(|(old, new)| old[at] != new[at]);
        let mut shown: Vec<usize> =
            (0..table.columns.len()).filter(|&at| key.contains(&at) || is_changed(at)).collect();
        if shown.is_empty() || self.old.is_empty() || self.new.is_empty() {
            shown = (0..table.columns.len()).collect();
        }
        (sample(&self.old, table, &shown, cell_chars), sample(&self.new, table, &shown, cell_chars))
    }
}

fn sample(images: &[image::Fields], table: &WriteTable, shown: &[usize], cell_chars: usize) -> Option<Rows> {
    let mut rows = Rows::default();
    for &at in shown {
        rows.columns.push(Column::new(&table.columns[at].name, ""));
    }
    for fields in images {
        let cell = |&at: &usize| Cell::new(field(fields[at].as_deref(), &table.columns[at]), cell_chars);
        rows.rows.push(shown.iter().map(cell).collect());
    }
    (!images.is_empty()).then_some(rows)
}

/// The same value as in a result. The numbers are the oids of bool, the integers and the floats.
fn field<'a>(text: Option<&'a str>, column: &WriteColumn) -> Field<'a> {
    let Some(text) = text else { return Field::Null };
    match column.base_oid {
        16 => Field::Bool(text == "t"),
        20 | 21 | 23 => text.parse().map_or(Field::Text(text), Field::Integer),
        700 | 701 => Field::Float(text),
        _ => Field::Text(text),
    }
}
