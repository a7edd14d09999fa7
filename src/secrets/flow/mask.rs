//! How each column of a statement's result is masked, however the statement is spelt.

use super::origin::{Origin, hides, mask_members};
use super::reach::StatementReach;
use super::relations::{ReachedRelations, STATISTICS};
use super::{members, trace};
use crate::config::MaskPatterns;
use crate::db::{Described, Sink, Touched, Transaction};
use crate::error::Result;
use crate::rows::{Cell, Column, Field, Rows};
use crate::secrets::recognition::MASK;
use crate::secrets::recognition::columns::{ColumnName, Sensitivity, sensitivity};
use crate::secrets::recognition::sql::names_asked_for;
use crate::sql::guard::Form;
use std::collections::HashMap;

/// No credential survives being turned into one of these.
const FIGURE_TYPES: &str = "bool int2 int4 int8 float4 float8 numeric date time timestamp timestamptz interval";

/// How each column of a statement's result is masked.
pub struct Mask {
    pub(super) origins: Vec<Origin>,
    /// For the members of whole rows.
    masked_names: HashMap<String, Sensitivity>,
}

/// Passes a stream on with its masked values replaced.
pub struct MaskedSink<'a, S> {
    pub mask: &'a Mask,
    pub sink: &'a mut S,
    /// Filled in as the stream passes, with those marked that were masked.
    pub columns: Vec<Column>,
}

pub fn is_figure(column: &Column) -> bool {
    FIGURE_TYPES.split(' ').any(|name| name == column.type_name)
}

/// For a query that a function runs, whose values no plan follows into the result.
fn may_give_secret(transaction: &mut Transaction, query: &str) -> Result<bool> {
    let StatementReach { relations, uses_secret, .. } = StatementReach::of(transaction, query, &[])?;
    // A view may have renamed the secret.
    let is_behind_view = relations.has_masks() && relations.all.iter().any(|relation| relation.is_view());
    let names_credential =
        members::picks_credential(query) || names_asked_for(query, std::iter::empty()) == Sensitivity::Secret;
    Ok(uses_secret || is_behind_view || names_credential)
}

impl Mask {
    /// It takes no round trip unless `touched` has a masked column, or the statement picks a credential out of JSON.
    pub fn of(transaction: &mut Transaction, described: &Described, touched: &Touched) -> Result<Self> {
        let config = transaction.config();
        let nothing = Self::by_sensitivity(described.columns.iter().map(|_| Sensitivity::Plain));
        if config.masks.is_off() || described.statement.command.form == Form::Report {
            return Ok(nothing);
        }
        if transaction.facts().version < Touched::LEAST_VERSION {
            let by_name = |column: &Column| {
                let name = ColumnName { schema: "", table: "", column: &column.name, is_text_like: true };
                sensitivity(&config.masks, name)
            };
            return Ok(Self::by_sensitivity(described.columns.iter().map(by_name)));
        }
        for query in &described.statement.inner_queries {
            if may_give_secret(transaction, query)? {
                return Ok(Self { origins: vec![Origin::Unclear; described.columns.len()], ..nothing });
            }
        }
        let relations = ReachedRelations::of_statement(transaction, described.statement, touched)?;
        let picks_credential = members::may_pick_member(&described.text) && members::picks_credential(&described.text);
        if !relations.has_masks() && !picks_credential && !trace::view_picks_credential(transaction, &relations)? {
            return Ok(nothing);
        }
        Self::among(transaction, described, &relations)
    }

    pub fn by_sensitivity(columns: impl Iterator<Item = Sensitivity>) -> Self {
        Self { origins: columns.map(Origin::from).collect(), masked_names: HashMap::new() }
    }

    /// The columns that hold the planner's sample values, of whichever column.
    pub(in crate::secrets) fn of_samples(transaction: &mut Transaction, described: &Described) -> Result<Self> {
        let relations = ReachedRelations::new(
            transaction.relations_named(&STATISTICS.map(str::to_owned))?,
            &MaskPatterns::default(),
        );
        Self::among(transaction, described, &relations)
    }

    /// The server names the table of a column that is simply selected, and the plan shows the rest. Each takes a round
    /// trip, so the one that is likelier to settle every column comes first.
    pub(super) fn among(
        transaction: &mut Transaction,
        described: &Described,
        relations: &ReachedRelations,
    ) -> Result<Self> {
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
        for (origin, column) in origins.iter_mut().zip(&described.columns) {
            if *origin == Origin::FromDoubtful && is_figure(column) {
                *origin = Origin::Plain;
            }
        }
        Ok(Self { origins, masked_names: relations.masked_names.clone() })
    }

    pub fn is_empty(&self) -> bool {
        self.origins.iter().all(|origin| *origin == Origin::Plain)
    }

    /// Also masks what `other` does. Returns whether that is more than before.
    pub fn widen(&mut self, other: Self) -> bool {
        let mut is_wider = false;
        for (origin, other) in self.origins.iter_mut().zip(other.origins).filter(|(own, other)| **own < *other) {
            is_wider |= *origin < Origin::FromDoubtful;
            *origin = other;
        }
        self.masked_names.extend(other.masked_names);
        is_wider
    }

    pub fn apply(&self, rows: &mut Rows) {
        for (at, column) in rows.columns.iter_mut().enumerate() {
            column.is_masked |= self.hides_all(at);
            for cell in rows.rows.iter_mut().map(|row| &mut row[at]) {
                let masked = match &*cell {
                    Cell::Null => None,
                    Cell::Text(text) => self.text(at, text).map(Cell::Text),
                    Cell::Prefix(start, length) if self.origins[at] == Origin::JsonRows => {
                        self.text(at, start).map(|start| Cell::Prefix(start, *length))
                    }
                    _ => (self.origins[at] != Origin::Plain).then(|| Cell::Text(MASK.into())),
                };
                if let Some(masked) = masked {
                    (*cell, column.is_masked) = (masked, true);
                }
            }
        }
    }

    /// What is shown in place of a column's text. None if it is shown as it is.
    fn text(&self, column: usize, text: &str) -> Option<String> {
        match self.origins[column] {
            Origin::JsonRows => mask_members(text, &self.masked_names),
            origin => hides(origin.sensitivity(), text).then(|| MASK.into()),
        }
    }

    /// How to get the columns that were masked only to be safe.
    pub fn advice(&self) -> Option<&'static str> {
        self.origins.iter().any(|origin| matches!(origin, Origin::Unclear | Origin::FromDoubtful)).then_some(
            "Some columns are masked because they may be made from a masked column. Select the others by name, straight \
             from their tables, and leave the masked one out of whole rows, subqueries and functions.",
        )
    }

    /// For a reader that cannot mask inside a value.
    pub fn sensitivity(&self, column: usize) -> Sensitivity {
        self.origins[column].sensitivity()
    }

    fn hides_all(&self, column: usize) -> bool {
        self.origins[column] >= Origin::FromDoubtful
    }
}

impl<S: Sink> Sink for MaskedSink<'_, S> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        self.columns = columns.to_vec();
        for (at, column) in self.columns.iter_mut().enumerate() {
            // The mask is text, whatever the column's type.
            if self.mask.origins[at] >= Origin::Doubtful {
                *column = Column { is_masked: self.mask.hides_all(at), ..Column::new(&column.name, "text") };
            }
        }
        self.sink.columns(&self.columns)
    }

    fn row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> Result<()> {
        let mut row: Vec<(Field, Option<String>)> = Vec::with_capacity(self.columns.len());
        for (at, field) in fields.enumerate() {
            let masked = match field {
                Field::Null => None,
                Field::Text(text) => self.mask.text(at, text),
                _ => (self.mask.origins[at] != Origin::Plain).then(|| MASK.into()),
            };
            self.columns[at].is_masked |= masked.is_some();
            row.push((field, masked));
        }
        self.sink.row(row.iter().map(|(field, masked)| masked.as_deref().map_or(*field, Field::Text)))
    }
}
