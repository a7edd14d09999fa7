//! Adds what the columns hold to a description.

use super::figures::Figures;
use crate::catalog::relations::Relation;
use crate::catalog::values::{self, Method, ReadableColumn, Sample};
use crate::db::Transaction;
use crate::error::Result;
use crate::secrets::recognition::names;
use crate::secrets::{MarkedRelation, Mask, Sensitivity};
use crate::sql::guard::{self, Access, Statement};
use crate::sql::names::{qualified, quote_list};
use crate::tools::Call;
use serde_json::{Value, json};

pub const MOST_COLUMNS: usize = 100;
/// For what a plan does not show, such as a slow function or a foreign server.
const TIME_LIMIT: &str = "3s";
const NOT_GRANTED: &str = "This role may not read these columns.";

/// A sample, and what the locks that it took say about it.
struct TracedSample {
    sample: Sample,
    mask: Mask,
    row_security: Vec<String>,
}

pub fn add(
    call: &Call,
    transaction: &mut Transaction,
    relation: &Relation,
    marked: Option<&MarkedRelation>,
    description: &mut Value,
) -> Result<()> {
    let shown = description["columns"].as_array().map_or(&[][..], Vec::as_slice);
    if shown.is_empty() {
        return Ok(());
    }
    let mut columns = values::readable_columns(transaction, relation)?;
    columns.retain(|column| shown.iter().any(|it| it["name"] == column.name));
    if columns.is_empty() {
        description["values_unavailable"] = NOT_GRANTED.into();
        return Ok(());
    }
    let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    let sql = format!("SELECT {} FROM {}", quote_list(&names), qualified(&relation.schema, &relation.name));
    let statement = guard::check(&sql, 0, Access::Read, &call.config.limits)?;
    let TracedSample { sample, mask, row_security } = match read(transaction, relation, &columns, &statement)? {
        Ok(reading) => reading,
        Err(reason) => {
            description["values_unavailable"] = reason.into();
            return Ok(());
        }
    };
    let from = match sample.method {
        Method::AllRows => "all rows",
        Method::RandomRows => "a random sample",
        Method::FirstRows => "a sample of the first rows",
    };
    description["values"] = json!({"from": from, "rows": sample.rows});
    if !row_security.is_empty() {
        description["values"]["row_security"] = row_security.into();
    }
    if sample.rows == 0 {
        return Ok(());
    }

    let has_labels = names.iter().any(|name| names::is_label(name.as_bytes()));
    let is_whole = sample.method == Method::AllRows;
    let estimates = if is_whole { Vec::new() } else { values::distinct_estimates(transaction, relation)? };
    let (table_rows, mut masked) = (description["estimated_rows"].as_i64(), Vec::new());
    for shown in description["columns"].as_array_mut().into_iter().flatten() {
        let Some(at) = columns.iter().position(|column| shown["name"] == column.name) else { continue };
        let column = &columns[at];
        // A setting's common values stand apart from their names.
        let is_setting = has_labels && names::is_value(column.name.as_bytes()) && !call.config.masks.is_off();
        let least = if is_setting { Sensitivity::Doubtful } else { Sensitivity::Plain };
        let sensitivity = mask
            .sensitivity(at)
            .max(least)
            .max(marked.map_or(Sensitivity::Plain, |it| it.sensitivity_of(&column.name)));
        let mut figures = Figures {
            column,
            outlet: call.outlet().for_rows_of(&sql),
            sensitivity,
            is_masked: sensitivity == Sensitivity::Secret,
        };
        let estimate = estimates.iter().find(|it| it.name == column.name).and_then(|it| it.among(table_rows));
        shown["values"] = figures.of(&sample.summaries[at], estimate);
        if figures.is_masked {
            masked.push(column.name.as_str());
        }
    }
    if !masked.is_empty() {
        description["masked"] = masked.into();
    }
    Ok(())
}

/// The inner error says why there are no values. It never has the server's message, which may quote one.
fn read(
    transaction: &mut Transaction,
    relation: &Relation,
    columns: &[ReadableColumn],
    statement: &Statement,
) -> Result<std::result::Result<TracedSample, String>> {
    let mut sqlstate = None;
    let reading = transaction.tentatively(|transaction| {
        sample_and_trace(transaction, relation, columns, statement)
            .inspect_err(|error| sqlstate = error.sqlstate().map(str::to_owned))
    })?;
    let instead = "Ask for the values of its tables, or use pg_query with a WHERE.";
    Ok(reading.flatten().ok_or_else(|| match sqlstate.as_deref() {
        None => format!("Even its first rows may take a long scan. {instead}"),
        Some("57014") => format!("Sampling it took too long. {instead}"),
        Some("55P03") => "Another session has locked it. Try again.".to_owned(),
        Some("42501") => NOT_GRANTED.to_owned(),
        Some(code) => format!("Reading it failed with SQLSTATE {code}. pg_query gives the error."),
    }))
}

fn sample_and_trace(
    transaction: &mut Transaction,
    relation: &Relation,
    columns: &[ReadableColumn],
    statement: &Statement,
) -> Result<Option<TracedSample>> {
    transaction.limit_statements_to(TIME_LIMIT)?;
    let Some(sample) = values::take(transaction, relation, statement.text(), columns)? else { return Ok(None) };
    // Only the locks tell of a masked partition, or of the tables that a view's functions have read.
    let prepared = transaction.prepare(statement, &[])?;
    let touched = transaction.ask_touched()?;
    let mask = Mask::of(transaction, &prepared.described(), &touched)?;
    Ok(Some(TracedSample { sample, mask, row_security: touched.row_security(statement) }))
}
