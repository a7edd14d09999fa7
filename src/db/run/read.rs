//! Runs a read for one page of its rows.
//!
//! Most reads take one round trip: BEGIN, the settings, the page and a screen of what it touched. These steps are added
//! for the reads that need them:
//!
//! | Step | For |
//! |---|---|
//! | BEGIN goes ahead | Text that could be read as several statements, or differently before our settings hold |
//! | The statement is prepared, its values bound and its cells cut | An error's exact position, a value that has no literal, a row too large to send whole, a page of SHOW or EXPLAIN, servers before 12 |
//! | The full question in `touched` | A view, a partition, a generated or composite column |
//! | Types are looked up | One that is neither built in nor that of a table's column |

use super::page::{self, Page, PageQuery, Slice};
use super::params::{Param, with_literals};
use super::prepare::{Described, Prepared};
use super::row::ServerRow;
use super::screen::NamedType;
use super::touched::Touched;
use super::window::Window;
use super::wrapper::Wrapper;
use crate::db::batch::{Answers, Batch};
use crate::db::begin::SharedRead;
use crate::db::context::ReadContext;
use crate::db::facts::ServerFacts;
use crate::db::link::Mode;
use crate::db::session::Session;
use crate::db::transaction::{Transaction, WorkSoFar};
use crate::error::{Error, Kind, Result};
use crate::rows::{Cell, Column, Rows};
use crate::sql::guard::{Form, Statement};
use crate::sql::text;
use postgres::types::Type;
use serde::Deserialize;
use std::borrow::Cow;
use std::collections::HashMap;

/// Before this version a whole row would lose digits of its floats.
const WHOLE_ROWS_SINCE: u32 = 120000;
/// Before this version a `statement_timeout` does not bind the round trip in which it is set.
const ONE_TRIP_SINCE: u32 = 130000;

/// A caller's read, as the guard has let it through.
#[derive(Clone, Copy)]
pub struct ReadRequest<'a> {
    pub statement: &'a Statement,
    pub params: &'a [Param],
}

pub struct Read<'a> {
    pub rows: Rows,
    pub described: Described<'a>,
    pub touched: Touched,
}

/// Gets each row's position and cells, and says whether to leave it out. It may be asked about a row twice.
pub type Skips<'a> = &'a mut dyn FnMut(u64, &[Cell]) -> bool;

impl Session {
    /// The transaction stays open, for questions about the read.
    pub fn read_page<'a>(
        &mut self,
        context: &ReadContext,
        query: ReadRequest<'a>,
        slice: Slice,
        skips: Skips,
    ) -> Result<(Transaction<'_>, Read<'a>)> {
        let (statement, limits) = (query.statement, self.limits());
        let can_wrap = statement.command.form != Form::Report && statement.is_self_contained;
        let text = query.text().filter(|_| can_wrap);
        let page_query = |text: &str, facts: &_| PageQuery { slice, limits: &limits, facts }.with_whole_rows(text);
        let (mut transaction, begun) = self.begin_sharing(context, statement, text.as_deref(), &page_query)?;
        // Pgpool may garble its answer when a statement is rejected with its execution already on the way.
        let needs_proof = |text: &str| text.contains(';') && !transaction.facts.routing_comment.is_empty();
        let Some(text) = text.filter(|text| transaction.facts.version >= WHOLE_ROWS_SINCE && !needs_proof(text)) else {
            begun?;
            let read = transaction.read_prepared(query, slice, skips)?;
            return Ok((transaction, read));
        };
        let whole = begun.and_then(|answers| {
            transaction.read_whole_rows(statement, text, answers.text(page::LABEL), slice, &mut *skips)
        });
        let read = match whole {
            Ok(Some(read)) => read,
            Err(error) if !may_be_our_doing(&error) => return Err(error),
            _ => {
                transaction.start_afresh()?;
                transaction.read_prepared(query, slice, skips)?
            }
        };
        Ok((transaction, read))
    }

    /// Begins a read, and gives the output of this EXPLAIN if it could travel with BEGIN.
    pub fn read_plan(
        &mut self,
        context: &ReadContext,
        explain: ReadRequest,
    ) -> Result<(Transaction<'_>, Option<String>)> {
        let text = explain.text();
        let (mut transaction, begun) =
            self.begin_sharing(context, explain.statement, text.as_deref(), &|text, _| text.into())?;
        let Ok(answers) = begun else {
            transaction.start_afresh()?;
            return Ok((transaction, None));
        };
        transaction.session.watch.stopped().map_or(Ok(()), Err)?;
        let lines = answers.texts("QUERY PLAN");
        Ok((transaction, (!lines.is_empty()).then(|| lines.join("\n"))))
    }

    /// Sends `wrap` of `text` with BEGIN where that is safe. An inner error may be our doing, and has left the
    /// transaction failed.
    fn begin_sharing(
        &mut self,
        context: &ReadContext,
        statement: &Statement,
        text: Option<&str>,
        wrap: &dyn Fn(&str, &ServerFacts) -> String,
    ) -> Result<(Transaction<'_>, Result<Answers>)> {
        // Without a semicolon no text can start a second statement, however the server reads it. And it reads all of a
        // round trip before any setting takes effect, though one of ours says what a backslash means.
        let text = text.filter(|text| !text.contains(';') && !statement.text().contains('\\'));
        let shared = |facts: &ServerFacts| {
            facts.pins.check(statement).ok()?;
            let sql = wrap(text.filter(|_| facts.version >= ONE_TRIP_SINCE)?, facts);
            Some(SharedRead { sql, label: text::without_strings(statement.text()).ok()? })
        };
        let begun = match self.begin_read(context, &shared) {
            Err(error) if !may_be_our_doing(&error) => return Err(error),
            begun => begun,
        };
        self.connection().facts.pins.check(statement)?;
        Ok((Transaction { context: context.clone(), ..Transaction::new(self, Mode::Read, WorkSoFar::Nothing) }, begun))
    }
}

impl<'a> ReadRequest<'a> {
    /// With its values written in. None if it must be prepared, which also sees to any state that it leaves behind.
    fn text(self) -> Option<Cow<'a, str>> {
        with_literals(self.statement, self.params).filter(|_| !self.statement.command.lingers)
    }
}

/// Whether our wrapper or our literals may have caused the error or moved its position: it points into the text, or is
/// about syntax and privileges (42), an unsupported form (0A) or a size (54). Any other is the statement's own.
fn may_be_our_doing(error: &Error) -> bool {
    let is_of_class = |class: &&str| error.sqlstate().is_some_and(|code| code.starts_with(class));
    error.kind == Kind::Sql && (error.has_position || ["42", "0A", "54"].iter().any(is_of_class))
}

impl Transaction<'_> {
    /// The statement will run again, and raise its notices again.
    fn start_afresh(&mut self) -> Result<()> {
        self.start_over()?;
        self.session.notices().clear();
        Ok(())
    }

    /// `answer` is there if the read has travelled with BEGIN. None if the rows were too large to fill the page.
    fn read_whole_rows<'a>(
        &mut self,
        statement: &'a Statement,
        text: Cow<'a, str>,
        answer: Option<&str>,
        slice: Slice,
        skips: Skips,
    ) -> Result<Option<Read<'a>>> {
        let (limits, facts) = (self.limits(), self.facts.clone());
        let answer = match answer {
            Some(answer) => Cow::Borrowed(answer),
            None => {
                let sql = PageQuery { slice, limits: &limits, facts: &facts }.with_whole_rows(&text);
                match text.contains(';') {
                    true => self.fetch_page(&sql, None)?.into(),
                    false => self.send(Batch::of(sql))?.texts(page::LABEL).concat().into(),
                }
            }
        };
        // A function may have swallowed the cancellation and finished with half its work done.
        self.session.watch.stopped().map_or(Ok(()), Err)?;
        self.progress = WorkSoFar::Something;
        let answer = facts.received(&answer);
        let mut page = Page::read(&answer)?;
        let screen = page.screen()?;
        let (columns, types) = self.base_types(page.columns()?, screen.types())?;
        let mut window = Window::new(columns.clone(), slice.limit, &limits);
        fill(&mut window, &mut page, &Wrapper::for_records(&types), slice.offset, skips);
        if page.has_rows_left() && !window.is_full() {
            return Ok(None);
        }
        let touched = match screen.touched().filter(|_| facts.sees_locks) {
            Some(touched) => touched,
            None => self.ask_touched()?,
        };
        Ok(Some(Read { rows: window.rows, described: Described { statement, text, columns, sources: None }, touched }))
    }

    fn read_prepared<'a>(&mut self, query: ReadRequest<'a>, slice: Slice, skips: Skips) -> Result<Read<'a>> {
        let prepared = self.prepare(query.statement, query.params)?;
        let (described, limits, facts) = (prepared.described(), self.limits(), self.facts.clone());
        let mut window = Window::new(prepared.columns(), slice.limit, &limits);
        if query.statement.command.form == Form::Report {
            self.read_report(&prepared, slice.offset, &mut window)?;
            return Ok(Read { rows: window.rows, described, touched: Touched::default() });
        }
        let wrapper = self.wrapper(&prepared, Some(window.cell_chars));
        let page_query = PageQuery { slice: Slice { limit: window.limit, ..slice }, limits: &limits, facts: &facts };
        let sql = page_query.with_cut_cells(query.statement.text(), |rows| wrapper.around_query(rows));
        let answer = self.fetch_page(&sql, Some(&prepared))?;
        fill(&mut window, &mut Page::read(&facts.received(&answer))?, &wrapper, slice.offset, skips);
        Ok(Read { rows: window.rows, described, touched: self.ask_touched()? })
    }

    /// By the extended protocol, in which the server refuses a text that it reads as several statements.
    fn fetch_page(&mut self, sql: &str, prepared: Option<&Prepared>) -> Result<String> {
        let mut answer = String::new();
        self.each_row(sql, prepared.map_or(&[], |prepared| &prepared.bound), &mut |row| {
            answer += row.text(0).unwrap_or_default();
            Ok(())
        })?;
        Ok(answer)
    }

    /// SHOW and EXPLAIN cannot be wrapped, so all their rows come.
    fn read_report(&mut self, prepared: &Prepared, mut to_skip: u64, window: &mut Window) -> Result<()> {
        let wrapper = Wrapper::for_report(window.rows.columns.len());
        self.each_row(prepared.statement.text(), &prepared.bound, &mut |row| {
            match to_skip {
                0 => window.push(wrapper.fields(row)),
                _ => to_skip -= 1,
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Gives the columns as psql would see them, with its base type in place of each domain, and their built-in types.
    fn base_types(
        &mut self,
        mut columns: Vec<(String, u32)>,
        mut named: HashMap<u32, NamedType>,
    ) -> Result<(Vec<Column>, Vec<Option<Type>>)> {
        loop {
            let mut unknown = Vec::new();
            for (_, oid) in &mut columns {
                while let Some(domain) = named.get(oid).filter(|it| it.base != 0) {
                    *oid = domain.base;
                }
                if Type::from_oid(*oid).is_none() && !named.contains_key(oid) {
                    unknown.push(oid.to_string());
                }
            }
            if unknown.is_empty() {
                break;
            }
            named.extend(self.look_up_types(&unknown)?);
        }
        let column = |(name, oid): &(String, u32)| match Type::from_oid(*oid) {
            Some(built_in) => Column::new(name, built_in.name()),
            None => Column::custom(name, &named[oid].name),
        };
        Ok((columns.iter().map(column).collect(), columns.iter().map(|(_, oid)| Type::from_oid(*oid)).collect()))
    }

    fn look_up_types(&mut self, oids: &[String]) -> Result<Vec<(u32, NamedType)>> {
        #[derive(Deserialize)]
        struct TypeRow {
            oid: u32,
            name: String,
            base: u32,
        }
        let mut batch = Batch::default();
        let sql = "SELECT oid::int8, typname AS name, typbasetype::int8 AS base FROM pg_type WHERE oid = ANY ($1)";
        batch.look_up("types", sql, &[&format!("{{{}}}", oids.join(","))]);
        let rows: Vec<TypeRow> = self.send(batch)?.rows("types")?;
        if rows.is_empty() {
            return Err(Error::vanished());
        }
        Ok(rows.into_iter().map(|row| (row.oid, NamedType { name: row.name, base: row.base })).collect())
    }

    /// Whether the plan of a read that has run has a part for parallel workers.
    pub fn plans_workers(&mut self, described: &Described) -> Result<bool> {
        let plan = self.send(Batch::of(format!("EXPLAIN {}\n", described.text)))?.texts("QUERY PLAN");
        Ok(plan.iter().any(|line| line.trim_start().starts_with("Workers Planned:")))
    }
}

/// `position` is that of the page's first row.
fn fill(window: &mut Window, page: &mut Page, wrapper: &Wrapper, mut position: u64, skips: Skips) {
    while let Some(row) = page.take_row() {
        let cells = window.cells(wrapper.fields(&row));
        if !skips(position, &cells) {
            window.push_cells(cells);
        }
        position += 1;
    }
    window.rows.more |= page.has_rows_left();
}
