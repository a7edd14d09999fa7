//! Masks the rows that a write returns.

use super::statistics::Statistics;
use crate::catalog::preview::{WriteColumn, WriteTable};
use crate::config::MaskPatterns;
use crate::db::{Prepared, Transaction};
use crate::error::Result;
use crate::rows::Rows;
use crate::secrets::flow::mask::Mask;
use crate::secrets::recognition::columns::{ColumnName, is_masked};
use crate::sql::names::parse_name;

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
