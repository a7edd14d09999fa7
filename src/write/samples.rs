//! The few rows that a dry run shows for each statement. Its RETURNING clause gives them, and for an UPDATE a look
//! beforehand gives the old ones.

use super::judge::matching_rows;
use super::observe::can_return_rows;
use super::request::Step;
use super::undo::image::{self, Fields};
use crate::catalog::preview::{Preview, WriteColumn, WriteTable};
use crate::db::{Prepared, WriteTransaction, with_exact_floats};
use crate::error::Result;
use crate::rows::{Cell, Column, Field, Rows};
use crate::secrets::recognition::names;
use crate::sql::command::Verb;

const SAMPLE_ROWS: usize = 5;

pub struct Sampler<'a> {
    table: &'a WriteTable,
    verb: Verb,
    expression: String,
    /// The places of the columns that tell a row before and after. Empty if none do.
    key: Vec<usize>,
    /// Each with what became of it, once that has come by.
    old: Vec<(Fields, Option<Fields>)>,
    first_returned: Vec<Fields>,
}

impl<'a> Sampler<'a> {
    /// None if the statement cannot return its rows.
    pub fn begin(
        transaction: &mut WriteTransaction,
        step: &Step,
        prepared: &Prepared,
        preview: &'a Preview,
    ) -> Result<Option<Self>> {
        let (command, targets) = (step.command(), &step.command().targets);
        let (Some(change), Some(table)) = (&command.change, preview.target()) else { return Ok(None) };
        // The rows that a WITH clause changes in the same table cannot be told from the statement's own.
        let is_changed_twice = targets.iter().skip(1).any(|other| other.last() == targets[0].last());
        if is_changed_twice || !can_return_rows(command, table, preview.view_hides_rows) {
            return Ok(None);
        }
        let is_assigned = |column: &WriteColumn| change.assigned.contains(&column.name);
        let mut values = Vec::new();
        for column in &table.columns {
            let is_needed = command.verb != Verb::Update || is_assigned(column) || identifies_row(table, column);
            values.push(image::value(&change.alias, column, !is_needed));
        }
        let mut expression = image::of(&values);
        if transaction.facts().version < 120000 {
            expression = with_exact_floats(&expression);
        }
        let mut key: Vec<usize> =
            (0..table.columns.len()).filter(|&at| table.is_in_key(&table.columns[at].name)).collect();
        if key.iter().any(|&at| is_assigned(&table.columns[at])) {
            key.clear();
        }
        let mut sampler =
            Self { table, verb: command.verb, expression, key, old: Vec::new(), first_returned: Vec::new() };
        if let Some(matching) =
            matching_rows(step, preview, &sampler.expression).filter(|_| command.verb == Verb::Update)
        {
            let rows = transaction.read_at_checkpoint(prepared, &format!("{matching} LIMIT {SAMPLE_ROWS}"))?;
            sampler.old = rows.iter().filter_map(|row| Some((sampler.fields(&row[0])?, None))).collect();
        }
        Ok(Some(sampler))
    }

    pub fn expression(&self) -> String {
        self.expression.clone()
    }

    pub fn take(&mut self, image: &str) {
        let awaits_new = !self.key.is_empty() && self.old.iter().any(|(_, new)| new.is_none());
        if !awaits_new && self.first_returned.len() == SAMPLE_ROWS {
            return;
        }
        let Some(row) = self.fields(image) else { return };
        if let Some((_, new)) =
            self.old.iter_mut().find(|(old, _)| awaits_new && self.key.iter().all(|&at| old[at] == row[at]))
        {
            *new = Some(row.clone());
        }
        if self.first_returned.len() < SAMPLE_ROWS {
            self.first_returned.push(row);
        }
    }

    /// The rows before and after. An UPDATE shows only its key and the columns that it changed.
    pub fn finish(self, cell_chars: usize) -> (Option<Rows>, Option<Rows>) {
        let Self { table, verb, key, old, first_returned, .. } = self;
        let (old, new): (Vec<Fields>, Vec<Fields>) = match verb {
            Verb::Delete => (first_returned, Vec::new()),
            _ if key.is_empty() => {
                (old.into_iter().map(|(old, _)| old).take(first_returned.len()).collect(), first_returned)
            }
            _ if old.iter().all(|(_, new)| new.is_none()) => (Vec::new(), first_returned),
            _ => old.into_iter().filter_map(|(old, new)| Some((old, new?))).unzip(),
        };
        let is_changed = |at: usize| old.iter().zip(&new).any(|(old, new)| old[at] != new[at]);
        let mut shown: Vec<usize> = (0..table.columns.len())
            .filter(|&at| identifies_row(table, &table.columns[at]) || is_changed(at))
            .collect();
        if shown.is_empty() || old.is_empty() || new.is_empty() {
            shown = (0..table.columns.len()).collect();
        }
        shown.retain(|&at| !old.iter().chain(&new).any(|row| image::is_left_out(&row[at])));
        (sample(&old, table, &shown, cell_chars), sample(&new, table, &shown, cell_chars))
    }

    fn fields(&self, image: &str) -> Option<Fields> {
        image::fields(image).filter(|fields| fields.len() == self.table.columns.len())
    }
}

/// Besides the key, a setting's name does, and it decides whether the setting's value is masked.
fn identifies_row(table: &WriteTable, column: &WriteColumn) -> bool {
    table.is_in_key(&column.name)
        || names::is_label(column.name.as_bytes()) && table.columns.iter().any(|it| names::is_value(it.name.as_bytes()))
}

fn sample(images: &[Fields], table: &WriteTable, shown: &[usize], cell_chars: usize) -> Option<Rows> {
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
