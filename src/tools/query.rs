use super::shared::arguments::{PARAMS, SQL, Shape, optional};
use super::shared::reading::{self, ROLE, SETTINGS};
use super::{Call, Effect, Tool};
use crate::db::{Param, Prepared, Read, Session, Slice, Transaction};
use crate::error::Result;
use crate::masking::{Mask, Statistics};
use crate::output::size;
use crate::output::table::{Rest, WrittenTable, written_table};
use crate::paging::{self, FirstPage, Paging};
use crate::sql::guard::Form;
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_query",
    description: "Run a read: SELECT, WITH, VALUES, TABLE, SHOW or EXPLAIN. Values are exact; numeric and json come \
                  as strings. Rows are capped: aggregate in SQL, or page with ORDER BY and offset.",
    effect: Effect::Reads,
    arguments: &[
        SQL,
        PARAMS,
        optional("limit", Shape::Count, "Most rows to return, within the server's cap"),
        optional("offset", Shape::Count, "Rows to skip"),
        ROLE,
        SETTINGS,
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (statement, params) = call.read_statement()?;
    let limit = call.arguments.count("limit").filter(|limit| *limit > 0);
    let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    let slice = Slice { limit, offset: call.arguments.count("offset").unwrap_or(0) };
    let mut context = reading::context(call)?;
    let values: Vec<String> = params.iter().map(Param::text).collect();
    let key = paging::hash((session.database(), statement.text(), values, &context));
    let is_query = statement.command.form != Form::Report;
    if is_query {
        context.scan_from_the_start();
    }
    if is_query && slice.offset > 0 {
        context.use_no_workers();
    }

    reading::run(session, &context, &statement, &params, |transaction, prepared| {
        if is_query && slice.offset == 0 {
            return Ok(call.table_result(first_page(call, transaction, prepared, slice, key)?));
        }
        let read = later_page(&call.target.paging, transaction, prepared, slice, key)?;
        Ok(call.table_result(result(call, transaction, prepared, &read, slice)?))
    })
}

fn first_page(
    call: &Call,
    transaction: &mut Transaction,
    prepared: &Prepared,
    slice: Slice,
    key: u64,
) -> Result<WrittenTable> {
    let paging = &call.target.paging;
    let read = transaction.read(prepared, slice)?;
    let page = result(call, transaction, prepared, &read, slice)?;
    let shown = page.row_count;
    if !read.rows.more && shown == read.rows.rows.len() {
        paging.forget(key);
        return Ok(page);
    }
    if call.target.is_last_call() && transaction.plans_workers(prepared)? {
        // Another process will read on, and it can only count rows in the order that they have without workers.
        transaction.use_no_workers()?;
        let read = transaction.read(prepared, slice)?;
        return result(call, transaction, prepared, &read, slice);
    }
    paging.remember(key, FirstPage::of(&read.rows.rows[..shown]));
    Ok(page)
}

fn later_page(
    paging: &Paging,
    transaction: &mut Transaction,
    prepared: &Prepared,
    slice: Slice,
    key: u64,
) -> Result<Read> {
    let Some(mut first) = paging.first_page(key) else { return transaction.read(prepared, slice) };
    let Some(offset) = first.position_of(slice.offset) else { return transaction.read(prepared, slice) };
    let (was_fresh, most_skipped) = (first.is_fresh(), first.row_count());
    let from_there = Slice { offset, ..slice };
    let read = transaction.read_except(prepared, from_there, most_skipped, &mut |at, row| first.holds(at, row))?;
    if first.came_first() {
        paging.forget(key);
        return Ok(read);
    }
    // If workers did not move the first page's rows, then their values have changed, and only counting is right.
    if was_fresh && (first.came_first_but_changed() || !transaction.plans_workers(prepared)?) {
        paging.forget(key);
        return transaction.read(prepared, slice);
    }
    paging.remember(key, first);
    Ok(read)
}

fn result(
    call: &Call,
    transaction: &mut Transaction,
    prepared: &Prepared,
    read: &Read,
    slice: Slice,
) -> Result<WrittenTable> {
    let mask = Mask::of(transaction, prepared, &read.touched)?;
    let remarks = reading::remarks(call, transaction, prepared.statement, &read.touched, &mask)?;
    let room = if remarks.is_empty() { 0 } else { size::chars(&remarks) };
    let mut rows = call.outlet().rows(&read.rows);
    if let Some(statistics) = Statistics::read_by(transaction, prepared)? {
        statistics.mask(rows.to_mut());
    }
    if !mask.is_empty() {
        mask.apply(rows.to_mut());
    }
    let mut result = written_table(&rows, Rest::FromOffset(slice.offset), call.budget().saturating_sub(room));
    result.frame.extend(remarks);
    Ok(result)
}
