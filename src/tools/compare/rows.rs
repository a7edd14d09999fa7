//! `pg_compare {table}`: finds the two tables, compares their rows, and masks those that are shown.

use super::row_report::{self, MaskedComparison};
use crate::catalog::comparable::ComparableTable;
use crate::compare::rows::{self, ExampleRows, Layout, Snapshots};
use crate::db::{Session, Transaction};
use crate::error::{Error, Result};
use crate::rows::{Column, Rows};
use crate::secrets::{self, Failed, Mask, Outlet};
use crate::sql::guard::{self, Access, Statement};
use crate::sql::names::quote_name;
use crate::tools::Call;
use crate::tools::shared::names;
use serde_json::Value;
use std::collections::BTreeSet;

const SAMPLE_CATALOGS: [&str; 2] = ["pg_statistic", "pg_statistic_ext_data"];
const TOO_SLOW: &str = "Each scan of the table must end within the time limit. Compare its partitions one at a time, \
    or raise PG_STATEMENT_TIMEOUT.";

pub struct TableSides<'a> {
    pub table: &'a str,
    /// They name the databases, and are equal if there is only one.
    pub labels: &'a [String; 2],
    pub outlets: [Outlet<'a>; 2],
}

/// What a side's locks say about its rows.
struct Traced {
    columns: Vec<Column>,
    mask: Mask,
    row_security: Vec<String>,
}

pub fn compare(call: &Call, this: &mut Session, mut other: Session, sides: &TableSides) -> Result<Value> {
    let is_one_database = sides.labels[0] == sides.labels[1];
    let (mut failed_side, mut selects) = (None, <[String; 2]>::default());
    let compared = Snapshots::begin(this, (!is_one_database).then_some(&mut other), &mut failed_side)
        .and_then(|mut snapshots| compare_in(call, &mut snapshots, sides, &mut selects));
    let compared = compared.map_err(|error| {
        let Some(side) = failed_side else { return error };
        let session = if side == 0 || is_one_database { &mut *this } else { &mut other };
        let failed = Failed { sql: &selects[side], ..Failed::default() };
        let error = secrets::without_secrets(session, &failed, error).with("side", sides.labels[side].as_str());
        if error.sqlstate() == Some("57014") { error.hint(TOO_SLOW) } else { error }
    });
    for select in &selects[..if is_one_database { 2 } else { 1 }] {
        secrets::mask_notices(this, select);
    }
    Ok(row_report::write(&compared?, sides.labels, call.budget() - Call::UNMASK_CHARS))
}

/// `selects` gets what each side reads, by which a failure is judged.
fn compare_in(
    call: &Call,
    snapshots: &mut Snapshots,
    sides: &TableSides,
    selects: &mut [String; 2],
) -> Result<MaskedComparison> {
    let layout = Layout::of(find_tables(call, snapshots, sides)?)?;
    *selects = [0, 1].map(|side| layout.select(side));
    let mut check = |side: usize| snapshots.on(side, |it| guard::check(&selects[side], 0, Access::Read, &it.limits()));
    let statements = [check(0)?, check(1)?];
    let mut comparison = rows::run(snapshots, &layout)?;
    let traced = snapshots.on_both(|transaction, side| trace(transaction, &statements[side]))?;
    let mut masked = BTreeSet::new();
    for (side, examples) in comparison.examples.iter_mut().enumerate() {
        let outlets = sides.outlets.map(|outlet| outlet.for_rows_of(&selects[side]));
        masked.extend(mask(examples, &traced[side].columns, &traced, outlets));
    }
    Ok(MaskedComparison { layout, comparison, masked, row_security: traced.map(|it| it.row_security) })
}

fn find_tables(call: &Call, snapshots: &mut Snapshots, sides: &TableSides) -> Result<[ComparableTable; 2]> {
    let this = snapshots.on(0, |it| names::table(it, call.arguments.text("schema"), sides.table))?;
    let other_schema = call.arguments.text("other_schema").unwrap_or(&this.schema);
    let other = snapshots.on(1, |it| names::table(it, Some(other_schema), &quote_name(&this.name)))?;
    if sides.labels[0] == sides.labels[1] && this.oid == other.oid {
        return Err(super::same_sides(call, &format!("{}.{}", sides.labels[0], this.schema)));
    }
    snapshots.on_both(|transaction, side| ComparableTable::load(transaction, [&this, &other][side]))
}

/// It follows the reading, since only the locks tell of a masked partition, or of what a view's functions have read.
fn trace(transaction: &mut Transaction, statement: &Statement) -> Result<Traced> {
    let prepared = transaction.prepare(statement, &[])?;
    let touched = transaction.ask_touched()?;
    if touched.relations().into_iter().flatten().any(|it| SAMPLE_CATALOGS.contains(&it.name.as_str())) {
        return Err(Error::refused("The planner's statistics hold samples of other tables, and are not compared.")
            .hint("Read them with pg_query."));
    }
    let described = prepared.described();
    let mask = Mask::of(transaction, &described, &touched)?;
    Ok(Traced { columns: described.columns.to_vec(), mask, row_security: touched.row_security(statement) })
}

/// Both sides' rules apply, since a value that the sides share would otherwise show through the laxer one. Gives the
/// positions of the columns that were masked.
fn mask(examples: &mut ExampleRows, columns: &[Column], traced: &[Traced; 2], outlets: [Outlet; 2]) -> Vec<usize> {
    let cells = examples.values_mut().map(|row| std::mem::take(&mut row.cells)).collect();
    let mut rows = Rows { columns: columns.to_vec(), rows: cells, more: false };
    traced.iter().for_each(|side| side.mask.apply(&mut rows));
    for outlet in outlets {
        rows = outlet.rows(&rows).into_owned();
    }
    examples.values_mut().zip(rows.rows).for_each(|(row, cells)| row.cells = cells);
    (0..columns.len()).filter(|at| rows.columns[*at].is_masked).collect()
}
