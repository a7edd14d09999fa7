//! Captures an INSERT, UPDATE or DELETE inside the statement itself: RETURNING gives the new rows, and the query
//! around it still sees the old ones.

use super::cascade::CascadeGraph;
use super::{Collector, calls_something_with_effects, exactly, image_of, obstacle_in, replaced_by_us};
use crate::catalog::preview::{Preview, WriteTable};
use crate::db::{Prepared, SideQuery, SideRow, WriteTransaction, Written};
use crate::error::Result;
use crate::sql::command::{Change, Verb};
use crate::sql::guard::Statement;
use crate::sql::names::{quote_name, text_array};
use crate::write::undo::Side;
use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};

/// The tag of the target's new rows. Old rows have the number of their state in the cascade graph.
const NEW_ROW: i64 = -1;

/// The rows that cascades reach. One may be reached by several foreign keys.
#[derive(Default)]
struct Reached {
    hasher: RandomState,
    places: HashSet<u64>,
    /// For each table, where its updated rows were.
    updated: BTreeMap<usize, Vec<String>>,
}

/// None if the server rejects the statement in this form; then nothing has run.
pub fn run(
    transaction: &mut WriteTransaction,
    prepared: &Prepared,
    preview: &Preview,
    collector: &mut Collector,
) -> Result<Option<Written>> {
    let command = &prepared.statement.command;
    let (Some(change), Some(target)) = (&command.change, preview.target()) else { return Ok(None) };
    // Children are locked as they are read, which takes the UPDATE privilege.
    let follows = |table: &WriteTable| collector.draft.is_some() && obstacle_in(table).is_none() && table.can_update;
    let graph = CascadeGraph::new(&preview.tables, command.verb == Verb::Delete, follows);
    let side = side_query(prepared.statement, change, target, preview, &graph, collector.row_limit());
    let mut reached = Reached::default();
    let written =
        transaction.run_wrapped(prepared, Some(&side), &mut |row| take(row, &graph, &mut reached, collector))?;
    if written.is_some() && collector.draft.as_ref().is_some_and(|draft| draft.is_alive()) {
        follow_updates(transaction, preview, reached.updated, collector)?;
    }
    Ok(written)
}

fn take(row: SideRow, graph: &CascadeGraph, reached: &mut Reached, collector: &mut Collector) {
    let Some(image) = row.image else { return };
    let Ok(state) = usize::try_from(row.tag).map(|number| &graph.states[number]) else {
        return collector.take(0, Side::New, image);
    };
    let Some(place) = row.place else { return collector.take(0, Side::Old, image) };
    let Some(draft) = &mut collector.draft else { return };
    if !reached.places.insert(reached.hasher.hash_one(place)) {
        return draft.note_second_visit(state.table);
    }
    draft.keep(state.table, Side::Old, image);
    if !state.is_deleted && draft.is_alive() {
        reached.updated.entry(state.table).or_default().push(place.to_owned());
    }
}

/// The cascades run after the statement's last row, so what they made of a row takes another query.
fn follow_updates(
    transaction: &mut WriteTransaction,
    preview: &Preview,
    updated: BTreeMap<usize, Vec<String>>,
    collector: &mut Collector,
) -> Result<()> {
    let (mut selects, mut params) = (Vec::new(), Vec::new());
    for (table, places) in updated {
        let split: Vec<(&str, &str)> =
            places.iter().map(|place| place.split_at(place.find('(').unwrap_or(0))).collect();
        params.push(text_array(split.iter().map(|(oid, _)| *oid)));
        params.push(text_array(split.iter().map(|(_, ctid)| *ctid)));
        selects.push(format!(
            "SELECT {table}, NULL::pg_catalog.text, (SELECT {image} FROM {name} t \
                 WHERE t.tableoid OPERATOR(pg_catalog.=) p.oid AND t.ctid OPERATOR(pg_catalog.=) p.latest) \
             FROM (SELECT oid, pg_catalog.currtid2(oid::pg_catalog.regclass::pg_catalog.text, place) AS latest \
                   FROM ROWS FROM (pg_catalog.unnest(${oids}::pg_catalog.oid[]), \
                                   pg_catalog.unnest(${places}::pg_catalog.tid[])) old(oid, place) \
                   WHERE pg_catalog.has_table_privilege(oid, 'SELECT') OFFSET 0) p",
            image = image_of("t", preview),
            name = preview.tables[table].own_rows(),
            oids = params.len() - 1,
            places = params.len(),
        ));
    }
    if selects.is_empty() {
        return Ok(());
    }
    transaction.run_own(&selects.join(" UNION ALL "), params, &mut |row| {
        if let (Some(draft), Some(image)) = (&mut collector.draft, row.image) {
            draft.keep(row.tag as usize, Side::New, image);
        }
    })
}

fn side_query(
    statement: &Statement,
    change: &Change,
    target: &WriteTable,
    preview: &Preview,
    graph: &CascadeGraph,
    limit: u64,
) -> SideQuery {
    let (alias, verb) = (&change.alias, statement.command.verb);
    let mut returning = vec![format!("{} AS \"mcp image\"", image_of(alias, preview))];
    let returned = format!("\"mcp image\" FROM \"mcp result\" LIMIT {limit}");
    let mut selects = Vec::new();
    if verb != Verb::Delete {
        selects.push(format!("(SELECT {NEW_ROW}, NULL::pg_catalog.text, {returned})"));
    }
    let has_old_rows = "rp".contains(target.kind) && !target.row_security && (verb == Verb::Update || change.upserts);
    let keeps_key = target.key.iter().all(|column| !change.assigned.contains(&column.name));
    let old_rows = if verb == Verb::Delete && !graph.has_cascades() {
        selects.push(format!("(SELECT 0, NULL::pg_catalog.text, {returned})"));
        None
    } else if verb == Verb::Delete {
        returning.push(format!("{alias}.tableoid AS \"mcp oid\", {alias}.ctid AS \"mcp place\""));
        Some("SELECT \"mcp oid\", \"mcp place\", \"mcp image\" FROM \"mcp result\"".to_owned())
    } else if !has_old_rows {
        None
    } else if let Some(matching) =
        matching_rows(statement, preview, true).filter(|_| target.key.is_empty() || !keeps_key)
    {
        Some(matching)
    } else {
        old_rows_by_key(target, preview, alias, &mut returning)
    };
    let rows = match old_rows {
        None => selects.join(" UNION ALL "),
        Some(old_rows) => {
            selects.push("SELECT 0, NULL::pg_catalog.text, image FROM \"mcp old\"".to_owned());
            let mut members = format!("\"mcp old\"(oid, place, image) AS (SELECT * FROM ({old_rows}) o LIMIT {limit})");
            if graph.has_cascades() {
                let roots = cascading_rows(graph, target, preview, alias, verb, &mut returning);
                members += &format!(", {}", graph.reached_sql(&roots, Some(&image_of("c", preview))));
                selects.push(format!(
                    "(SELECT state, pg_catalog.concat(oid, place), image FROM \"mcp reached\" \
                     WHERE image IS NOT NULL LIMIT {limit})"
                ));
            }
            format!("WITH RECURSIVE {members} {}", selects.join(" UNION ALL "))
        }
    };
    SideQuery { returning, rows }
}

/// A query for the table, place and image of each row that the statement's condition picks. None if evaluating that
/// once more could have an effect. With `replaced`, only the rows that the statement did replace.
pub fn matching_rows(statement: &Statement, preview: &Preview, replaced: bool) -> Option<String> {
    let (sql, command) = (statement.text(), &statement.command);
    let change = command.change.as_ref().filter(|_| matches!(command.verb, Verb::Update | Verb::Delete))?;
    let has_effects = calls_something_with_effects(command, preview);
    let condition = change.condition.clone().map_or("true", |span| &sql[span]);
    let looks_at_calls = condition.contains('(') || change.sources.is_some() || command.with.is_some();
    if (has_effects && looks_at_calls) || command.with.as_ref().is_some_and(|with| with.changes_rows) {
        return None;
    }
    let mut filter = match change.sources.clone() {
        Some(sources) => format!("EXISTS (SELECT FROM {}\n WHERE {condition}\n)", &sql[sources]),
        None => format!("({condition}\n)"),
    };
    let alias = &change.alias;
    let mut image = "NULL".to_owned();
    if replaced {
        filter += &format!(" AND {}", replaced_by_us(alias));
        image = image_of(alias, preview);
    }
    let with = command.with.as_ref().map_or("", |with| &sql[..with.main_start]);
    Some(format!(
        "{with}SELECT {alias}.tableoid, {alias}.ctid, {image} FROM {}\n WHERE {filter}",
        &sql[change.target.clone()]
    ))
}

/// Finds each returned row's old version through the key's index, in the order in which they were changed.
fn old_rows_by_key(target: &WriteTable, preview: &Preview, alias: &str, returning: &mut Vec<String>) -> Option<String> {
    let mut conditions = Vec::new();
    for (number, column) in target.key.iter().enumerate() {
        returning.push(format!("{alias}.{} AS \"mcp key {number}\"", quote_name(&column.name)));
        conditions.push(column.equals("t", &format!("r.\"mcp key {number}\"")));
    }
    (!conditions.is_empty()).then(|| {
        format!(
            "SELECT o.* FROM \"mcp result\" r, \
             LATERAL (SELECT t.tableoid, t.ctid, {} FROM {} t WHERE {} AND {} OFFSET 0) o",
            image_of("t", preview),
            target.own_rows(),
            conditions.join(" AND "),
            replaced_by_us("t"),
        )
    })
}

/// The old rows from which cascades start. An UPDATE that sets a referenced column to the value it had starts none.
fn cascading_rows(
    graph: &CascadeGraph,
    target: &WriteTable,
    preview: &Preview,
    alias: &str,
    verb: Verb,
    returning: &mut Vec<String>,
) -> String {
    if verb == Verb::Delete {
        return "SELECT oid, place FROM \"mcp old\"".to_owned();
    }
    let referenced = |alias: &str| {
        let columns: Vec<String> =
            graph.referenced_columns().map(|name| format!("{alias}.{}", quote_name(name))).collect();
        exactly(format!("pg_catalog.concat(ROW({}))", columns.join(", ")), preview)
    };
    returning.push(format!("{} AS \"mcp referenced\"", referenced(alias)));
    format!(
        "SELECT oid, place FROM (SELECT o.oid, o.place, (SELECT {} FROM {} t \
             WHERE t.tableoid OPERATOR(pg_catalog.=) o.oid AND t.ctid OPERATOR(pg_catalog.=) o.place) AS referenced \
             FROM \"mcp old\" o OFFSET 0) o \
         WHERE NOT EXISTS (SELECT FROM \"mcp result\" r WHERE r.\"mcp referenced\" OPERATOR(pg_catalog.=) o.referenced)",
        referenced("t"),
        target.own_rows(),
    )
}
