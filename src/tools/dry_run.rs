//! Runs a write for its effects, which the caller then rolls back.

use super::Call;
use super::report::Report;
use crate::analysis::effects::{OwnRows, effects};
use crate::catalog::footprint::{counts_are_tracked, footprint};
use crate::catalog::relations;
use crate::db::{Param, Session};
use crate::error::{Error, Result};
use crate::rows::{Cell, Rows};
use crate::sql::change::{Change, Verb};
use crate::sql::guard::{self, Access, Form, Statement};
use crate::sql::names::parse_name;

const SAMPLE_ROWS: usize = 5;
/// The table and ctid that lead each of `Change::affected_rows`.
const PLACE_COLUMNS: usize = 2;

pub fn check_reversible(session: &mut Session, statement: &Statement) -> Result<()> {
    let traits = &statement.traits;
    let what = match traits.command.as_str() {
        _ if traits.form == Form::NonTransactional => "It runs outside any transaction",
        _ if traits.sets_sequence => "setval changes its sequence for good",
        "ANALYZE" | "ANALYSE" => "ANALYZE keeps its row estimates",
        "ALTER SEQUENCE" if session.facts()?.version < 100000 => {
            "Before PostgreSQL 10, ALTER SEQUENCE takes effect at once"
        }
        _ => return Ok(()),
    };
    Err(Error::refused(format!("{what}, so a dry run cannot roll it back. Run it for real, or leave it out.")))
}

/// The last statement's effects include those of deferred triggers.
pub fn rehearse(call: &mut Call, statement: &Statement, params: &[Param], is_last: bool) -> Result<Report> {
    let change = Change::of(statement);
    let name = change.as_ref().and_then(|change| parse_name(change.table)).unwrap_or_default();
    let target = relations::find_dotted(call.session, &name)?;
    // Returning rows brings the SELECT policies in, which could hide rows that the real statement would change.
    let hides_rows =
        target.as_ref().map(|table| relations::has_row_security(call.session, table)).transpose()? == Some(true);
    let samples_safely = |change: &&Change| change.verb == Verb::Insert || !hides_rows;
    let mut before = footprint(call.session)?;
    let sampled = change
        .as_ref()
        .filter(samples_safely)
        .map(|change| sample(call, statement, params, change))
        .transpose()?
        .flatten();
    let mut report = match sampled {
        Some(report) => report,
        None => {
            // A failed attempt still counts in the statistics.
            before = if change.is_some() { footprint(call.session)? } else { before };
            Report { written: call.session.write(statement, params, usize::MAX)?, ..Report::default() }
        }
    };
    if is_last {
        call.session.check_deferred_constraints()?;
    }

    let own = target.zip(change).map(|(table, change)| OwnRows {
        table,
        verb: change.verb,
        count: report.written.rows_affected as i64,
    });
    report.effects = effects(&before, &footprint(call.session)?, own, &statement.traits);
    if !counts_are_tracked(call.session)? {
        report.effects.insert("other_tables".into(), "unknown: track_counts is off".into());
    }
    Ok(report)
}

/// Runs the statement so that it also returns whole rows. None if the server will not, as for a role without SELECT.
fn sample(call: &mut Call, statement: &Statement, params: &[Param], change: &Change) -> Result<Option<Report>> {
    let (params, own_columns) = call.session.settle(statement, params)?;
    let limits = &call.config.limits;
    // Its placeholders are numbered already, and it may use only some of them.
    let derived = |sql: &str| guard::check(sql, 0, Access::Transaction, limits);
    let old_rows = match &change.affected_rows {
        Some(sql) => call.session.attempt(|session| session.read(&derived(sql)?, &params, SAMPLE_ROWS, 0))?,
        None => None,
    };
    let limit = if own_columns > 0 { usize::MAX } else { SAMPLE_ROWS };
    let attempt = call.session.attempt(|session| session.write(&derived(&change.returning_rows)?, &params, limit))?;
    let Some(mut written) = attempt else { return Ok(None) };
    let mut returned = written.rows.take().unwrap_or_default();
    let whole_rows = split_off_columns(&mut returned, own_columns);
    written.rows = (own_columns > 0).then_some(returned);

    let pairs = match old_rows {
        // When both samples hold every row they need no pairing, which a row that changed partition would defeat.
        Some(mut old_rows) if !old_rows.more && old_rows.rows.len() as u64 == written.rows_affected => {
            Some((split_off_columns(&mut old_rows, PLACE_COLUMNS), whole_rows.clone()))
        }
        Some(old_rows) => call.session.attempt(|session| follow(session, old_rows, &derived))?,
        None => None,
    };
    let samples = match (pairs.filter(|(before, _)| !before.rows.is_empty()), change.verb) {
        _ if written.rows_affected == 0 => Vec::new(),
        (Some((before, after)), _) => vec![("before", before), ("after", after)],
        (None, Verb::Delete) => vec![("before", whole_rows)],
        (None, _) => vec![("after", whole_rows)],
    };
    Ok(Some(Report { written, samples, ..Report::default() }))
}

/// Pairs each old row with its new version, so that both samples show the same rows even if a key changed.
fn follow(
    session: &mut Session,
    mut old_rows: Rows,
    derived: &dyn Fn(&str) -> Result<Statement>,
) -> Result<(Rows, Rows)> {
    let mut before = split_off_columns(&mut old_rows, PLACE_COLUMNS);
    let mut after = Rows { columns: before.columns.clone(), ..Rows::default() };
    let mut kept = Vec::new();
    for (place, old) in old_rows.rows.iter().zip(before.rows) {
        let [Cell::Text(table), Cell::Text(ctid)] = place.as_slice() else { continue };
        let sql = Change::new_version(table, ctid, &before.columns);
        if let Some(new) = session.read(&derived(&sql)?, &[], 1, 0)?.rows.pop() {
            kept.push(old);
            after.rows.push(new);
        }
    }
    before.rows = kept;
    Ok((before, after))
}

/// Takes the columns from `at` on, for the first few rows.
fn split_off_columns(rows: &mut Rows, at: usize) -> Rows {
    let mut taken: Vec<Vec<Cell>> = rows.rows.iter_mut().map(|row| row.split_off(at)).collect();
    taken.truncate(SAMPLE_ROWS);
    Rows { columns: rows.columns.split_off(at), rows: taken, more: false }
}
