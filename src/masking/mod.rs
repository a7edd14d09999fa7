//! Masks by column: finds out which of a statement's values come from a masked column, however it is spelt.

mod behind;
mod columns;
mod copies;
mod expression;
mod failure;
mod formulas;
mod members;
mod plan;
mod readers;
mod relations;
mod statistics;
mod trace;

pub use columns::{masked_columns, relations_named, relations_with_masks};
pub use copies::{code_may_copy_secret, copied_secrets};
pub use failure::{Failed, mask_notices, without_secrets};
pub use statistics::{Statistics, StatisticsFilter};

use crate::catalog::preview::{WriteColumn, WriteTable};
use crate::config::MaskPatterns;
use crate::db::{Described, Prepared, Sink, Touched, Transaction};
use crate::error::Result;
use crate::rows::{Cell, Column, Field, Rows};
use crate::secrets::MASK;
use crate::secrets::columns::{ColumnName, is_masked};
use crate::sql::guard::Form;
use crate::sql::names::parse_name;
use relations::{Relations, STATISTICS};

/// Where a value comes from. Of several sources, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    #[default]
    Plain,
    /// It cannot be followed, and the statement reads a secret.
    Unclear,
    Secret,
}

/// The origin of each column of a statement's result.
pub struct Mask(Vec<Origin>);

/// Passes a stream on with its masked columns replaced.
pub struct MaskedSink<'a, S> {
    pub mask: &'a Mask,
    pub sink: &'a mut S,
}

impl Mask {
    /// It takes no round trip unless `touched` has a masked column, or the statement picks a credential out of JSON.
    pub fn of(transaction: &mut Transaction, described: &Described, touched: &Touched) -> Result<Self> {
        let config = transaction.config();
        let nothing = Self(vec![Origin::Plain; described.columns.len()]);
        if config.masks.is_off() || described.statement.command.form == Form::Report {
            return Ok(nothing);
        }
        if transaction.facts().version < Touched::LEAST_VERSION {
            let by_name = |column: &Column| {
                let name = ColumnName { schema: "", table: "", column: &column.name, is_text_like: true };
                if is_masked(&config.masks, name) { Origin::Secret } else { Origin::Plain }
            };
            return Ok(Self(described.columns.iter().map(by_name).collect()));
        }
        let relations = Relations::of_statement(transaction, described.statement, touched)?;
        let picks_credential = members::may_pick_member(&described.text) && members::picks_credential(&described.text);
        if !relations.has_masks() && !picks_credential && !trace::view_picks_credential(transaction, &relations)? {
            return Ok(nothing);
        }
        Self::among(transaction, described, &relations)
    }

    /// The columns that hold the planner's sample values, of whichever column.
    fn of_samples(transaction: &mut Transaction, described: &Described) -> Result<Self> {
        let relations =
            Relations::new(transaction.relations_named(&STATISTICS.map(str::to_owned))?, &MaskPatterns::default());
        Self::among(transaction, described, &relations)
    }

    /// The server names the table of a column that is simply selected, and the plan shows the rest. Each takes a round
    /// trip, so the one that is likelier to settle every column comes first.
    fn among(transaction: &mut Transaction, described: &Described, relations: &Relations) -> Result<Self> {
        let is_of_table =
            |it: &Column| relations.all.iter().any(|table| !table.is_view() && table.has_column(&it.name));
        let sources_first = described.sources.is_some() || described.columns.iter().all(is_of_table);
        let mut origins = vec![Origin::Unclear; described.columns.len()];
        for asks_sources in [sources_first, !sources_first] {
            if !origins.contains(&Origin::Unclear) {
                break;
            }
            let found = match asks_sources {
                true => transaction.column_sources(described)?.into_iter().map(|it| relations.origin_of(it)).collect(),
                false => trace::result(transaction, described, relations)?,
            };
            for (origin, found) in origins.iter_mut().zip(found).filter(|(origin, _)| **origin == Origin::Unclear) {
                *origin = found;
            }
        }
        Ok(Self(origins))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|origin| *origin == Origin::Plain)
    }

    /// Also masks what `other` does. Returns whether that is more than before.
    pub fn widen(&mut self, other: &Self) -> bool {
        let is_wider = (0..self.0.len()).any(|at| other.hides(at) && !self.hides(at));
        for (origin, other) in self.0.iter_mut().zip(&other.0) {
            *origin = (*origin).max(*other);
        }
        is_wider
    }

    pub fn apply(&self, rows: &mut Rows) {
        for at in (0..rows.columns.len()).filter(|at| self.hides(*at)) {
            rows.columns[at].is_masked = true;
            for row in rows.rows.iter_mut().filter(|row| row[at] != Cell::Null) {
                row[at] = Cell::Text(MASK.into());
            }
        }
    }

    /// How to get the columns that were masked only to be safe.
    pub fn advice(&self) -> Option<&'static str> {
        self.0.contains(&Origin::Unclear).then_some(
            "Some columns are masked because they cannot be traced and the statement reads a masked column. \
             Select them straight from their tables, or leave the masked column out of subqueries and functions.",
        )
    }

    pub fn hides(&self, column: usize) -> bool {
        self.0[column] != Origin::Plain
    }
}

impl<S: Sink> Sink for MaskedSink<'_, S> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        // The mask is text, whatever the column's type.
        let mut columns = columns.to_vec();
        for (_, column) in columns.iter_mut().enumerate().filter(|(at, _)| self.mask.hides(*at)) {
            *column = Column { is_masked: true, ..Column::new(&column.name, "text") };
        }
        self.sink.columns(&columns)
    }

    fn row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> Result<()> {
        self.sink.row(fields.zip(&self.mask.0).map(|(field, origin)| match (field, origin) {
            (Field::Null, _) | (_, Origin::Plain) => field,
            _ => Field::Text(MASK),
        }))
    }
}

/// Masks the rows that a write to `target` has just returned.
pub fn mask_returned(
    transaction: &mut Transaction,
    prepared: &Prepared,
    target: Option<&WriteTable>,
    rows: &mut Rows,
) -> Result<()> {
    let patterns = &transaction.config().masks;
    if !patterns.is_off() && !target.is_some_and(|table| returns_only_plain_columns(patterns, prepared, table)) {
        let (described, touched) = (prepared.described(), transaction.ask_touched()?);
        Mask::of(transaction, &described, &touched)?.apply(rows);
        if let Some(statistics) = Statistics::read_by(transaction, &described)? {
            statistics.mask(rows);
        }
    }
    Ok(())
}

/// Spares `RETURNING id` a round trip. A pattern may name the table's parent or child, so with any we have to ask.
fn returns_only_plain_columns(patterns: &MaskPatterns, prepared: &Prepared, target: &WriteTable) -> bool {
    let Some(table) = parse_name(&target.root_name).and_then(|mut parts| parts.pop()) else { return false };
    let is_secret = |column: &WriteColumn| {
        is_masked(
            &MaskPatterns::default(),
            ColumnName { schema: "", table: &table, column: &column.name, is_text_like: true },
        )
    };
    matches!(target.kind, 'r' | 'p')
        && patterns.mask.is_empty()
        && prepared.sources().iter().all(|source| source.is_some_and(|(oid, _)| oid == target.oid))
        && !target.columns.iter().any(|column| column.may_hold_others() || is_secret(column))
}
