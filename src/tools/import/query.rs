//! A read as the source of an import. It runs under its own server's guard, limits and masks, but gives true values.

use super::{Call, TOOL};
use crate::db::{Batch, Pools, Prepared, ReadContext, Session, Sink, Touched, Transaction};
use crate::error::{Error, Result};
use crate::input::copy_text;
use crate::journal::Journal;
use crate::rows::{Column, Field};
use crate::secrets::{self, Failed, Mask, Sensitivity, Statistics};
use crate::sql::guard::Statement;
use crate::tools::shared::arguments::{Arguments, SQL};
use crate::tools::shared::{cost_limit, names, reading, servers};
use crate::watch::Watch;
use serde_json::{Map, Value, json};
use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::Duration;

const CHUNK_BYTES: usize = 64 * 1024;
const CHUNKS_AHEAD: usize = 4;
/// For a pooler's free backend. The write holds one meanwhile, and it may be the only one.
const BACKEND_WAIT: Duration = Duration::from_secs(3);

pub struct Query {
    read: Arc<Reading>,
    call_watch: Arc<Watch>,
    /// A server with an audit file of its own has every read of it on record there.
    journal: Journal,
    server: String,
    /// A pooler has a pool for each database.
    may_share_pool: bool,
    pub columns: Vec<Column>,
    pub sensitivities: Vec<Sensitivity>,
    pub remarks: Map<String, Value>,
}

/// What the thread that reads needs.
struct Reading {
    pools: Arc<Pools>,
    database: String,
    statement: Statement,
    timeout: Option<Duration>,
}

/// An empty chunk ends the rows, so that a thread which dies is not taken for one that has finished.
type Chunk = Result<Vec<u8>>;

pub struct QueryRows {
    chunks: Receiver<Chunk>,
    current: Cursor<Vec<u8>>,
    has_ended: bool,
    watch: Arc<Watch>,
}

struct CopyWriter<'a> {
    is_wanted: &'a [bool],
    chunk: Vec<u8>,
    chunks: &'a SyncSender<Chunk>,
}

impl Query {
    pub fn open(call: &Call, session: &mut Session, sql: &str) -> Result<Self> {
        call.journal.note(|line| line.sql = vec![sql.to_owned()]);
        let target = servers::other(call, TOOL.name, "from_server")?;
        // The read may need the very connection that this session holds.
        session.release();
        let mut other = target.session_beside(session);
        match call.arguments.text("from_database") {
            Some(database) => other.use_database(database),
            None if target.name == call.target.name => other.use_database(session.database()),
            None => {}
        }
        call.journal.note(|line| line.other = Some((target.name.clone(), other.database().to_owned())));
        let mut there = Call::new(TOOL.name, call.targets, Some(target), call.caller, &other);
        there.arguments = Arguments::read(&json!({"sql": sql}), [&SQL].into_iter())?;
        let mut journal = Journal::default();
        if target.audit != call.target.audit {
            journal = there.journal.clone();
            journal.note(|line| {
                (line.sql, line.other) =
                    (vec![sql.to_owned()], Some((call.target.name.clone(), session.database().to_owned())));
            });
        }
        let timeout = call.arguments.count("timeout").filter(|seconds| *seconds > 0).map(Duration::from_secs);
        let timeout = timeout.map(|given| target.config.policy.max_timeout.map_or(given, |most| given.min(most)));
        let mut open = || {
            let (statement, _) = there.read_statement()?;
            cost_limit::check_read(&there, &mut other, &ReadContext::default(), &statement)?;
            let database = other.database().to_owned();
            let read = Arc::new(Reading { pools: target.pools.clone(), database, statement, timeout });
            let transaction = &mut other.read()?;
            let prepared = transaction.prepare(&read.statement, &[])?;
            let touched = transaction.ask_touched()?;
            let no_mask = Mask::by_sensitivity(std::iter::empty());
            Ok(Self {
                columns: prepared.columns(),
                sensitivities: sensitivities(transaction, &prepared, &touched)?,
                remarks: reading::remarks(&there, transaction, &read.statement, &touched, &no_mask)?,
                read: read.clone(),
                call_watch: session.watch().clone(),
                journal: journal.clone(),
                server: target.name.clone(),
                may_share_pool: transaction.facts().pooled && read.database == session.database(),
            })
        };
        open().map_err(|error: Error| {
            journal.finish_with_error(&error, false);
            let error = explained(&mut other, sql, error);
            if target.name == call.target.name { error } else { target.with_own_settings(error) }
        })
    }

    pub fn rows(&self, is_wanted: Vec<bool>) -> Result<QueryRows> {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        let (read, watch) = (self.read.clone(), self.call_watch.branch());
        let planned = (self.columns.iter().map(|it| it.name.clone()).collect::<Vec<_>>(), self.sensitivities.clone());
        let mut session = Session::new(&read.pools, watch.clone());
        let (has_begun, beginning) = mpsc::channel();
        let has_begun = self.may_share_pool.then_some(has_begun);
        std::thread::spawn(move || {
            session.use_database(&read.database);
            session.terms.timeout = read.timeout;
            let mut writer = CopyWriter { is_wanted: &is_wanted, chunk: Vec::new(), chunks: &sender };
            let outcome = read.stream(&mut session, has_begun, &mut writer, &planned.0, &planned.1);
            let outcome = outcome.map_err(|error| explained(&mut session, read.statement.text(), error));
            // The write's own second connection may be waiting for this one.
            drop(session);
            let _ = sender.send(outcome.map(|()| Vec::new()));
        });
        if beginning.recv_timeout(BACKEND_WAIT) == Err(RecvTimeoutError::Timeout) {
            let message = "from_sql needs two connections at once, one to read and one to write, and the pooler had no \
                second one free. Nothing was loaded";
            let fix = "Within one database, use INSERT … SELECT in pg_execute. Otherwise ask a person for a \
                pool_size of 2 or more, or try again if the pool was only busy.";
            return Err(Error::connection(message, fix).with("in", "from_sql"));
        }
        Ok(QueryRows { chunks, current: Cursor::default(), has_ended: false, watch })
    }

    pub fn sql(&self) -> &str {
        self.read.statement.text()
    }

    pub fn identity(&self) -> String {
        format!("{:?}", (&self.server, &self.read.database, self.sql()))
    }

    pub fn finish(&self, error: Option<&Error>, session: &Session) {
        match error {
            None => self.journal.finish("done", None),
            Some(error) => self.journal.finish_with_error(error, session.watch().is_cancelled()),
        }
    }
}

impl Reading {
    /// `names` and `planned` are what the write was judged by.
    fn stream(
        &self,
        session: &mut Session,
        has_begun: Option<Sender<()>>,
        writer: &mut CopyWriter,
        names: &[String],
        planned: &[Sensitivity],
    ) -> Result<()> {
        let transaction = &mut session.read()?;
        has_begun.map_or(Ok(()), |it| it.send(())).map_err(|_| write_has_ended())?;
        // In another style, the other side might read an interval's signs differently.
        transaction.send(Batch::of("SET LOCAL IntervalStyle = postgres"))?;
        let prepared = transaction.prepare(&self.statement, &[])?;
        if !prepared.columns().iter().map(|column| &column.name).eq(names) {
            return Err(Error::arguments("The read's columns have changed meanwhile. Try again."));
        }
        let touched = transaction.stream(&prepared, writer)?;
        // What a function reads by dynamic SQL shows only once it has run.
        if sensitivities(transaction, &prepared, &touched)?.iter().zip(planned).any(|(found, planned)| found > planned)
        {
            return Err(Error::refused("A function in the read turned out to use a masked column. Nothing was loaded")
                .hint("Select the columns straight from their tables."));
        }
        writer.send()
    }
}

/// A value that no plan follows into the result may be any secret.
fn sensitivities(transaction: &mut Transaction, prepared: &Prepared, touched: &Touched) -> Result<Vec<Sensitivity>> {
    let described = prepared.described();
    let mask = Mask::of(transaction, &described, touched)?;
    let is_unclear = !transaction.config().masks.is_off()
        && (Statistics::read_by(transaction, &described)?.is_some()
            || secrets::code_may_copy_secret(transaction, described.statement.text())?);
    Ok((0..described.columns.len())
        .map(|at| if is_unclear { Sensitivity::Secret } else { mask.sensitivity(at) })
        .collect())
}

fn explained(session: &mut Session, sql: &str, error: Error) -> Error {
    let error = secrets::without_secrets(session, &Failed { sql, ..Failed::default() }, error);
    names::with_nearest(session, error, sql).with("in", "from_sql")
}

fn write_has_ended() -> Error {
    Error::arguments("The write has ended.")
}

impl CopyWriter<'_> {
    fn send(&mut self) -> Result<()> {
        let chunk = std::mem::replace(&mut self.chunk, Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8));
        let is_taken = chunk.is_empty() || self.chunks.send(Ok(chunk)).is_ok();
        if is_taken { Ok(()) } else { Err(write_has_ended()) }
    }
}

impl Sink for CopyWriter<'_> {
    fn columns(&mut self, _: &[Column]) -> Result<()> {
        Ok(())
    }

    fn row<'a>(&mut self, fields: impl Iterator<Item = Field<'a>>) -> Result<()> {
        for (field, _) in fields.zip(self.is_wanted).filter(|(_, is_wanted)| **is_wanted) {
            match field {
                Field::Null => self.chunk.extend_from_slice(copy_text::NULL),
                Field::Bool(value) => self.chunk.extend_from_slice(if value { b"true" } else { b"false" }),
                Field::Integer(value) => write!(self.chunk, "{value}").expect("a vector takes any bytes"),
                Field::Float(text) | Field::Text(text) | Field::Prefix(text, _) => {
                    copy_text::write(text, &mut self.chunk)?
                }
            }
            self.chunk.push(b'\t');
        }
        self.chunk.pop();
        self.chunk.push(b'\n');
        if self.chunk.len() < CHUNK_BYTES { Ok(()) } else { self.send() }
    }
}

impl Read for QueryRows {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 || self.has_ended {
                return Ok(length);
            }
            let chunk = self.chunks.recv().map_err(io::Error::other)?.map_err(io::Error::other)?;
            (self.has_ended, self.current) = (chunk.is_empty(), Cursor::new(chunk));
        }
    }
}

impl Drop for QueryRows {
    fn drop(&mut self) {
        if !self.has_ended {
            self.watch.cancel();
        }
    }
}
