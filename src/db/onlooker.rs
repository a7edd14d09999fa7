//! A second connection beside an open write. Until that commits, it still sees the rows as they were.
//!
//! The write holds its locks meanwhile, so the onlooker must never keep it waiting for long: for a login, for a
//! pooler's free backend or for a lock. The driver has no deadlines, so it works on a thread that can be left behind.

use super::batch::{Answers, Batch};
use super::link::LinkKind;
use super::session::Session;
use super::timeouts::at_most;
use super::transaction::WriteTransaction;
use crate::error::{Error, Kind, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::{Duration, Instant};

const HEARTBEAT: Duration = Duration::from_millis(300);
/// A minute's worth. Work that hangs, as on a dead disk, must not hold the write's locks for ever.
const MAX_HEARTBEATS: u32 = 200;
/// For one query.
const QUERY_LIMIT: Duration = Duration::from_secs(5);
const LOCK_LIMIT: &str = "100ms";
/// For a login or a free backend: on a direct link, behind a pooler, and where the last wait was in vain.
const DIRECT_WAIT: Duration = Duration::from_secs(3);
const POOLED_WAIT: Duration = Duration::from_secs(1);
const SHORT_WAIT: Duration = Duration::from_millis(250);
/// A login with TLS and a password takes about this many round trips.
const LOGIN_TRIPS: u32 = 10;
/// Rows cross between the threads in bundles of about this size.
const BUNDLE_BYTES: usize = 64 << 10;

pub struct Onlooker {
    requests: Sender<OnlookerRequest>,
    replies: Receiver<Result<OnlookerReply>>,
}

enum OnlookerRequest {
    Batch(Batch),
    Texts(String),
}

enum OnlookerReply {
    Texts(Vec<String>),
    Done(Answers),
}

impl WriteTransaction<'_> {
    /// Runs `work`, which does not use this connection. Meanwhile it sends an empty query now and then, since a limit
    /// on idle transactions would otherwise end the write.
    pub fn while_kept_alive<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.session.watch.pause();
        let client = &mut self.session.connection().client;
        let (is_working, has_finished) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                for _ in 0..MAX_HEARTBEATS {
                    let is_due = has_finished.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout);
                    if !is_due || client.batch_execute("").is_err() {
                        break;
                    }
                }
            });
            let outcome = work();
            drop(is_working);
            outcome
        })
    }

    /// Begins a read on a second connection, and sends `first`, which may take `allowance` to run.
    pub fn onlooker(&mut self, first: Batch, allowance: Duration) -> Result<(Onlooker, Answers)> {
        let pools = self.session.pools.clone();
        let mut session = Session::new(&pools, Arc::default());
        session.use_database(self.database());
        (session.pool.is_second, session.terms.isolation) = (true, Some("read committed"));
        let statement_limit = at_most("statement_timeout", &format!("{}s", QUERY_LIMIT.as_secs()));
        let mut batch =
            Batch::of(statement_limit + &at_most("lock_timeout", LOCK_LIMIT) + LinkKind::of(&self.facts).no_jit());
        batch.append(first);

        let ((requests, pending), (sender, replies)) = (mpsc::channel(), mpsc::sync_channel(2));
        let (has_ended, second_is_back) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            if let Err(error) = serve(&mut session, &batch, &pending, &sender) {
                let _ = sender.try_send(Err(error));
            }
            drop(session);
            drop(has_ended);
        });

        let wait = match self.facts.pooled {
            _ if pools.lacked_second.load(Ordering::Relaxed) => SHORT_WAIT,
            true => POOLED_WAIT,
            false => DIRECT_WAIT,
        };
        let patience = (wait + self.first_trip * LOGIN_TRIPS + allowance).min(QUERY_LIMIT);
        let onlooker = Onlooker { requests, replies };
        let answers = self.while_kept_alive(|| onlooker.receive(patience, &mut |_| Ok(())));
        let is_late = answers.as_ref().is_err_and(|error| error.kind == Kind::Connection && error.sqlstate().is_none());
        pools.lacked_second.store(is_late, Ordering::Relaxed);
        let answers = answers?;
        self.session.second_is_back = Some(second_is_back);
        Ok((onlooker, answers))
    }
}

impl Onlooker {
    pub fn send(&self, batch: Batch) -> Result<Answers> {
        let _ = self.requests.send(OnlookerRequest::Batch(batch));
        self.receive(QUERY_LIMIT, &mut |_| Ok(()))
    }

    /// Runs SQL that selects one text. After an error the onlooker is of no further use.
    pub fn each_text(&self, sql: String, take: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let _ = self.requests.send(OnlookerRequest::Texts(sql));
        self.receive(QUERY_LIMIT, take).map(drop)
    }

    fn receive(&self, patience: Duration, take: &mut dyn FnMut(&str) -> Result<()>) -> Result<Answers> {
        let deadline = Instant::now() + patience;
        loop {
            match self
                .replies
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
                .map_err(|_| gone())??
            {
                OnlookerReply::Texts(texts) => texts.iter().try_for_each(|text| take(text))?,
                OnlookerReply::Done(answers) => return Ok(answers),
            }
        }
    }
}

fn serve(
    session: &mut Session,
    first: &Batch,
    requests: &Receiver<OnlookerRequest>,
    replies: &SyncSender<Result<OnlookerReply>>,
) -> Result<()> {
    let may_stay_open = session.config().max_connections > 1;
    let (mut transaction, answers) = session.read_with(first)?;
    if !may_stay_open {
        transaction.close_connection_afterwards();
    }
    let reply = |reply: OnlookerReply| replies.send(Ok(reply)).map_err(|_| gone());
    reply(OnlookerReply::Done(answers))?;
    for request in requests {
        match request {
            OnlookerRequest::Batch(batch) => reply(OnlookerReply::Done(transaction.send(batch)?))?,
            OnlookerRequest::Texts(sql) => {
                let (mut bundle, mut bytes) = (Vec::new(), 0);
                transaction.each_text(&sql, Vec::new(), &mut |text| {
                    bundle.push(text.to_owned());
                    bytes += text.len();
                    if bytes < BUNDLE_BYTES {
                        return Ok(());
                    }
                    bytes = 0;
                    reply(OnlookerReply::Texts(std::mem::take(&mut bundle)))
                })?;
                reply(OnlookerReply::Texts(bundle))?;
                reply(OnlookerReply::Done(Answers::default()))?;
            }
        }
    }
    Ok(())
}

fn gone() -> Error {
    Error::new(Kind::Connection, "no second connection answered in time")
}
