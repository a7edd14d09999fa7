use super::shared::arguments::{PARAMS, SQL, Shape, optional};
use super::shared::cost_limit;
use super::shared::reading::{self, ROLE, SETTINGS};
use super::{Call, Effect, Tool};
use crate::db::{Param, Read, ReadContext, ReadRequest, Session, Slice, Transaction};
use crate::error::Result;
use crate::output::size;
use crate::output::table::{Rest, WrittenTable, written_table};
use crate::paging::{self, FirstPage};
use crate::secrets::{Mask, Statistics};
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
    handler: |call, session| reading::guarded(call, session, query),
};

fn query(call: &Call, session: &mut Session) -> Result<Value> {
    let (statement, params) = call.read_statement()?;
    let limit = call.arguments.count("limit").filter(|limit| *limit > 0);
    let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    let slice = Slice { limit, offset: call.arguments.count("offset").unwrap_or(0), spare_rows: 0 };
    let mut context = reading::context(call)?;
    cost_limit::check_read(call, session, &context, &statement)?;
    let values: Vec<String> = params.iter().map(Param::text).collect();
    let key = paging::hash((session.database(), statement.text(), values, &context));
    let is_query = statement.command.form != Form::Report;
    if is_query {
        context.scan_from_the_start();
    }
    if is_query && slice.offset > 0 {
        context.use_no_workers();
    }
    let pages = Pages { call, query: ReadRequest { statement: &statement, params: &params }, context, slice, key };
    let page = if is_query && slice.offset == 0 { pages.first(session)? } else { pages.later(session)? };
    Ok(call.table_result(page))
}

/// One call's part in reading a result page by page. See `paging` for how the pages are made to fit together.
struct Pages<'a> {
    call: &'a Call<'a>,
    query: ReadRequest<'a>,
    context: ReadContext,
    slice: Slice,
    /// The same for every page of one read.
    key: u64,
}

impl Pages<'_> {
    fn first(mut self, session: &mut Session) -> Result<WrittenTable> {
        let paging = &self.call.target.paging;
        let (mut transaction, read) = session.read_page(&self.context, self.query, self.slice, &mut |_, _| false)?;
        let page = result(self.call, &mut transaction, &read, self.slice)?;
        if !read.rows.more && page.row_count == read.rows.rows.len() {
            paging.forget(self.key);
            return Ok(page);
        }
        if self.call.target.is_last_call() && transaction.plans_workers(&read.described)? {
            // Another process will read on, and it can only count rows in the order that they have without workers.
            self.context.use_no_workers();
            return self.by_offset(session);
        }
        paging.remember(self.key, FirstPage::of(&read.rows.rows[..page.row_count]));
        Ok(page)
    }

    fn later(self, session: &mut Session) -> Result<WrittenTable> {
        let paging = &self.call.target.paging;
        let Some(mut first) = paging.first_page(self.key) else { return self.by_offset(session) };
        let Some(offset) = first.position_of(self.slice.offset) else { return self.by_offset(session) };
        let (was_fresh, from_there) = (first.is_fresh(), Slice { offset, spare_rows: first.row_count(), ..self.slice });
        let (mut transaction, read) =
            session.read_page(&self.context, self.query, from_there, &mut |at, row| first.holds(at, row))?;
        if first.came_first() {
            paging.forget(self.key);
        } else if was_fresh && (first.came_first_but_changed() || !transaction.plans_workers(&read.described)?) {
            // Workers did not move the first page's rows, so their values have changed, and only counting is right.
            paging.forget(self.key);
            return self.by_offset(session);
        } else {
            paging.remember(self.key, first);
        }
        result(self.call, &mut transaction, &read, self.slice)
    }

    fn by_offset(&self, session: &mut Session) -> Result<WrittenTable> {
        let (mut transaction, read) = session.read_page(&self.context, self.query, self.slice, &mut |_, _| false)?;
        result(self.call, &mut transaction, &read, self.slice)
    }
}

fn result(call: &Call, transaction: &mut Transaction, read: &Read, slice: Slice) -> Result<WrittenTable> {
    let mask = Mask::of(transaction, &read.described, &read.touched)?;
    let remarks = reading::remarks(call, transaction, read.described.statement, &read.touched, &mask)?;
    let mut rows = call.outlet().rows(&read.rows);
    if let Some(statistics) = Statistics::read_by(transaction, &read.described)? {
        statistics.mask(rows.to_mut());
    }
    if !mask.is_empty() {
        mask.apply(rows.to_mut());
    }
    let mut room = if remarks.is_empty() { 0 } else { size::chars(&remarks) };
    if rows.columns.iter().any(|column| column.is_masked) {
        room += Call::UNMASK_CHARS;
    }
    let mut result = written_table(&rows, Rest::FromOffset(slice.offset), call.budget().saturating_sub(room));
    result.frame.extend(remarks);
    Ok(result)
}
