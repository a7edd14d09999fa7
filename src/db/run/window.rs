//! Keeps a statement's first rows, until there are more than a result can show.

use crate::config::Limits;
use crate::rows::{Cell, Column, Field, Rows, row_chars};

pub struct Window {
    pub rows: Rows,
    pub limit: usize,
    pub cell_chars: usize,
    chars_left: usize,
}

impl Window {
    pub fn new(columns: Vec<Column>, limit: usize, limits: &Limits) -> Self {
        // Each cell takes a character and a comma at least.
        let most_that_fit = limits.result_chars / (2 * columns.len() + 2).max(3);
        Self {
            rows: Rows { columns, ..Rows::default() },
            limit: limit.min(limits.rows).min(most_that_fit.max(1)),
            cell_chars: limits.cell_chars.min(limits.result_chars),
            chars_left: limits.result_chars,
        }
    }

    pub fn push<'a>(&mut self, fields: impl Iterator<Item = Field<'a>>) {
        if self.is_full() {
            self.rows.more = true;
            return;
        }
        self.push_cells(self.cells(fields));
    }

    pub fn cells<'a>(&self, fields: impl Iterator<Item = Field<'a>>) -> Vec<Cell> {
        fields.map(|field| Cell::new(field, self.cell_chars)).collect()
    }

    pub fn push_cells(&mut self, row: Vec<Cell>) {
        if self.is_full() {
            self.rows.more = true;
            return;
        }
        self.chars_left = self.chars_left.saturating_sub(row_chars(&row));
        self.rows.rows.push(row);
    }

    pub fn is_full(&self) -> bool {
        self.rows.rows.len() == self.limit || self.chars_left == 0
    }
}
