//! Counts the rows that an UPDATE or DELETE would change, cascades included, without changing any.

use super::counts::PATIENCE;
use crate::catalog::counting::{self, Cascade};
use crate::catalog::preview::{Preview, PreviewRequest, WriteTable};
use crate::db::{Prepared, Transaction};
use crate::error::Result;
use crate::sql::command::Verb;
use crate::sql::guard::functions::{FunctionClass, classify};
use crate::sql::names::quote_name;
use crate::write::record::{RowCounts, TableChange, add_change};
use crate::write::request::Step;
use serde_json::Value;

/// No row takes less of a page, so a table of few bytes cannot have many rows.
const LEAST_ROW_BYTES: u64 = 28;

/// The planner's time grows with them. Past this the count is too low, and the measurement corrects it.
const MAX_CASCADES: usize = 200;

/// False also where the rows could not be counted beforehand.
pub fn may_change_more_than(step: &Step, preview: &Preview, rows: u64) -> bool {
    let (Some(change), Some(table)) = (&step.command().change, preview.target()) else { return false };
    let names_one_row =
        !table.key().is_empty() && table.key().iter().all(|it| change.pinned_columns.contains(&it.name));
    let is_small = !table.has_children && table.bytes.is_some_and(|bytes| bytes / LEAST_ROW_BYTES <= rows);
    matches!(step.command().verb, Verb::Update | Verb::Delete) && !names_one_row && !is_small && can_count(table)
}

pub fn planned_rows(transaction: &mut Transaction, step: &Step) -> Result<u64> {
    let prepared = transaction.prepare(&step.statement, &step.params)?;
    rows_in_plan(transaction, &prepared)
}

/// A query for `selected` of each row that the statement's condition picks. None if evaluating that once more could
/// have an effect.
pub fn matching_rows(step: &Step, preview: &Preview, selected: &str) -> Option<String> {
    let (sql, command) = (step.statement.text(), step.command());
    let change = command.change.as_ref().filter(|_| command.verb != Verb::Insert)?;
    let has_effects =
        preview.calls_volatile || command.functions.iter().any(|name| classify(name) == Some(FunctionClass::Writes));
    let condition = change.condition.clone().map_or("true", |span| &sql[span]);
    if has_effects && (condition.contains('(') || change.sources.is_some() || command.with.is_some()) {
        return None;
    }
    let filter = match change.sources.clone() {
        Some(sources) => format!("EXISTS (SELECT FROM {}\n WHERE {condition}\n)", &sql[sources]),
        None => format!("({condition}\n)"),
    };
    // A WITH clause that changes rows is left out. If the condition needs it, the query fails.
    let with = command.with.as_ref().filter(|with| !with.changes_rows).map_or("", |with| &sql[..with.main_start]);
    Some(format!("{with}SELECT {selected} FROM {}\n WHERE {filter}", &sql[change.target.clone()]))
}

/// The statement's own table comes first. `guess` gets the planner's figure, should counting take too long.
pub fn count_rows(
    transaction: &mut Transaction,
    step: &Step,
    guess: &mut Option<TableChange>,
) -> Result<Option<Vec<TableChange>>> {
    let command = step.command();
    let Some(change) = command.change.as_ref().filter(|_| !step.has_nested_changes()) else { return Ok(None) };
    let wanted = PreviewRequest {
        targets: vec![change.table.sql()],
        functions: command.functions.clone(),
        looks_under_views: false,
    };
    let preview = wanted.send(transaction)?;
    let selected = format!("{0}.tableoid, {0}.ctid", change.alias);
    let (Some(target), Some(matching)) =
        (preview.target().filter(|it| can_count(it)), matching_rows(step, &preview, &selected))
    else {
        return Ok(None);
    };
    let cascades = counting::cascades(transaction, change.table.sql(), command.verb == Verb::Delete, &change.assigned)?;
    let mut states: Vec<&Cascade> = cascades.iter().take(1).collect();
    let steps = cascade_steps(&cascades, &mut states);
    // Compressed rows have no place, and without cascades none is needed.
    let sql = match matching_rows(step, &preview, "1").filter(|_| steps.is_empty()) {
        Some(rows) => format!("SELECT '0'::pg_catalog.text, pg_catalog.count(*)::pg_catalog.text FROM ({rows}) m"),
        None => counting_sql(&matching, &steps, &states),
    };
    let prepared = transaction.prepare(&step.statement, &step.params)?;
    let planned = rows_in_plan(transaction, &prepared)?;
    transaction.limit_statements_to(PATIENCE)?;
    let counted = transaction.read_derived(&prepared, &sql);
    if counted.as_ref().is_err_and(|error| error.sqlstate() == Some("57014")) {
        *guess = Some(TableChange::new(target.root, &target.root_name, lost(command.verb == Verb::Delete, planned)));
    }
    let mut changes = Vec::new();
    for row in counted? {
        let [Ok(state), Ok(count)] = [&row[0], &row[1]].map(|text| text.parse::<u64>()) else { continue };
        let Some(state) = states.get(state as usize) else { continue };
        add_change(
            &mut changes,
            TableChange::new(state.root, &state.root_name, lost(state.child_changed.is_none(), count)),
        );
    }
    Ok(Some(changes))
}

/// Whether a SELECT finds the rows that the statement would change.
fn can_count(table: &WriteTable) -> bool {
    table.can_select && !table.row_security && !table.has_rules && !table.temporary && "rp".contains(table.kind)
}

fn rows_in_plan(transaction: &mut Transaction, prepared: &Prepared) -> Result<u64> {
    let rows = transaction.read_derived(prepared, &format!("EXPLAIN (FORMAT JSON) {}", prepared.statement.text()))?;
    let plan = crate::analysis::plan::parse_json(&rows.concat().concat()).unwrap_or_default();
    let inputs = plan[0]["Plan"]["Plans"].as_array().map_or(&[][..], Vec::as_slice);
    let is_input = |node: &&Value| node["Parent Relationship"] == "Outer" || node["Parent Relationship"] == "Member";
    Ok(inputs.iter().filter(is_input).filter_map(|node| node["Plan Rows"].as_f64()).sum::<f64>() as u64)
}

/// A state is one kind of change to one table. For each foreign key, this gives a query that leads from the row `n`
/// in one state to its children in another.
fn cascade_steps<'a>(cascades: &'a [Cascade], states: &mut Vec<&'a Cascade>) -> Vec<String> {
    let (mut steps, mut from) = (Vec::new(), 0);
    while let Some(&parent) = states.get(from) {
        let follows =
            |cascade: &&Cascade| cascade.parent == parent.child && cascade.parent_changed == parent.child_changed;
        for cascade in cascades.iter().filter(follows).take(MAX_CASCADES.saturating_sub(steps.len())) {
            let is_same =
                |state: &&Cascade| state.child == cascade.child && state.child_changed == cascade.child_changed;
            let to = states.iter().position(is_same).unwrap_or_else(|| {
                states.push(cascade);
                states.len() - 1
            });
            let mut step = format!(
                "SELECT {to}, c.tableoid, c.ctid::pg_catalog.text FROM {} p, {} c WHERE n.state OPERATOR(pg_catalog.=) {from} \
                 AND p.tableoid OPERATOR(pg_catalog.=) n.oid AND p.ctid OPERATOR(pg_catalog.=) n.place::pg_catalog.tid",
                parent.own_rows, cascade.own_rows
            );
            for [theirs, schema, own] in &cascade.columns {
                step += &format!(" AND p.{} OPERATOR({schema}.=) c.{}", quote_name(theirs), quote_name(own));
            }
            steps.push(step);
        }
        from += 1;
    }
    steps
}

/// A query for each state's number and count of rows. A row that is both updated and deleted counts once, as deleted.
fn counting_sql(matching: &str, steps: &[String], states: &[&Cascade]) -> String {
    let deleting: Vec<String> =
        (0..states.len()).filter(|&at| states[at].child_changed.is_none()).map(|at| at.to_string()).collect();
    format!(
        "WITH RECURSIVE \"mcp reached\"(state, oid, place) AS (\
         SELECT 0, oid, place::pg_catalog.text FROM ({matching}) m(oid, place) \
         UNION SELECT e.* FROM \"mcp reached\" n, LATERAL ({}) e) \
         SELECT state::pg_catalog.text, pg_catalog.count(*)::pg_catalog.text \
         FROM (SELECT DISTINCT ON (oid, place) state FROM \"mcp reached\" \
         ORDER BY oid, place, state OPERATOR(pg_catalog.<>) ALL ('{{{}}}')) once GROUP BY state ORDER BY once.state",
        steps.join(" UNION ALL "),
        deleting.join(",")
    )
}

fn lost(deletes: bool, count: u64) -> RowCounts {
    RowCounts { inserted: 0, updated: if deletes { 0 } else { count }, deleted: if deletes { count } else { 0 } }
}
