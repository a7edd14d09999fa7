//! Watches and stops what one of our connections is running, from other connections.

use super::blockers;
use super::connect::{Connection, connect_to};
use super::facts::Backend;
use crate::config::{Endpoint, Server};
use crate::lock::lock;
use crate::sql::names::quote_text;
use crate::watch::Interrupt;
use postgres::CancelToken;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio_postgres_rustls::MakeRustlsConnect;

/// An older sighting says nothing about why a statement has just timed out.
const SIGHTING_LASTS: Duration = Duration::from_millis(1200);

#[derive(Clone)]
pub struct Interrupter {
    /// None behind a pooler. The driver hangs up right after sending a cancel request, which makes PgBouncer
    /// drop the request or, in version 1.18, exit.
    token: Option<CancelToken>,
    tls: MakeRustlsConnect,
    server: Arc<Server>,
    endpoint: Endpoint,
    database: String,
    /// None behind a pooler.
    own: Option<Backend>,
    borrowed: Borrowed,
    /// The connection that looks for blockers, once it is needed. Err if it could not be opened.
    lookout: Arc<Mutex<Option<crate::error::Result<Connection>>>>,
    sighting: Arc<Mutex<Option<(Instant, String)>>>,
    blocking: Arc<Mutex<Option<BlockingSighting>>>,
    phase: Arc<Mutex<Option<String>>>,
}

/// When a look began, and how the backend was then blocking others, if it was.
type BlockingSighting = (Instant, Option<String>);

/// How to recognise the backend that a pooler has lent us.
#[derive(Clone)]
pub enum Borrowed {
    Nothing,
    Transaction(Backend),
    /// By the comment that the statement starts with.
    Statement(String),
}

impl Interrupter {
    pub fn new(connection: &Connection, server: Arc<Server>, database: String, borrowed: Borrowed) -> Self {
        Self {
            token: (!connection.facts.pooled).then(|| connection.client.cancel_token()),
            tls: connection.tls.clone(),
            server,
            endpoint: connection.facts.endpoint.clone(),
            database,
            own: (!connection.facts.pooled).then(|| connection.backend.clone()),
            borrowed,
            lookout: Arc::default(),
            sighting: Arc::default(),
            blocking: Arc::default(),
            phase: Arc::default(),
        }
    }

    /// Picks our backend out of pg_stat_activity, for as long as it is ours.
    fn condition(&self) -> Option<String> {
        let ours_since = |Backend { pid, ours_at }: &Backend, column: &str| {
            let (pid, ours_at) = (quote_text(pid), quote_text(ours_at));
            format!("pid = {pid} AND EXTRACT(epoch FROM {column}) - {ours_at} < 0.001")
        };
        match (&self.own, &self.borrowed) {
            (Some(backend), _) => Some(ours_since(backend, "backend_start")),
            (None, Borrowed::Nothing) => None,
            (None, Borrowed::Transaction(backend)) => Some(ours_since(backend, "xact_start")),
            (None, Borrowed::Statement(tag)) => Some(format!(
                "state = 'active' AND pid <> pg_backend_pid() AND strpos(query, {}) BETWEEN 1 AND 30",
                quote_text(tag)
            )),
        }
    }

    fn look<T>(&self, find: fn(&mut Connection, &str) -> Option<T>) -> Option<T> {
        // The last look may still be under way.
        let (mut lookout, ours) = (self.lookout.try_lock().ok()?, self.condition()?);
        let helper = lookout.get_or_insert_with(|| connect_to(&self.server, &self.endpoint, &self.database));
        find(helper.as_mut().ok()?, &ours)
    }

    /// Calls one of the server's functions for signalling a backend, over a connection of its own.
    fn signal(&self, function: &'static str) {
        let Some(condition) = self.condition() else { return };
        let sql = format!(
            "BEGIN; SET LOCAL search_path = pg_catalog; \
             SELECT {function}(pid) FROM pg_stat_activity WHERE usename = session_user AND {condition}; COMMIT"
        );
        let Self { server, endpoint, database, .. } = self.clone();
        std::thread::spawn(move || {
            let helper = connect_to(&server, &endpoint, &database);
            if !helper.is_ok_and(|mut helper| helper.client.batch_execute(&sql).is_ok()) {
                log::warn!("Cannot call {function}, so a stopped call's statement may still be running");
            }
        });
    }
}

impl Interrupt for Interrupter {
    fn cancel(&self) {
        let Some(token) = self.token.clone() else { return self.signal("pg_cancel_backend") };
        let tls = self.tls.clone();
        std::thread::spawn(move || {
            if let Err(error) = token.cancel_query(tls) {
                log::debug!("Cannot cancel: {error}");
            }
        });
    }

    /// A function can catch a cancellation, but not this.
    fn terminate(&self) {
        self.signal("pg_terminate_backend");
    }

    fn look_for_blocker(&self) {
        let this = self.clone();
        std::thread::spawn(move || {
            if let Some(blocker) = this.look(blockers::find) {
                *lock(&this.sighting) = Some((Instant::now(), blocker));
            }
        });
    }

    fn look_for_phase(&self) {
        let this = self.clone();
        std::thread::spawn(move || {
            let phase = this.look(blockers::phase);
            *lock(&this.phase) = phase;
        });
    }

    fn phase(&self) -> Option<String> {
        lock(&self.phase).clone()
    }

    fn blocker(&self) -> Option<String> {
        let (seen_at, blocker) = lock(&self.sighting).clone()?;
        (seen_at.elapsed() < SIGHTING_LASTS).then_some(blocker)
    }

    fn look_for_blocking(&self) {
        let this = self.clone();
        std::thread::spawn(move || {
            if let Some(sighting) = this.look(|helper, ours| Some((Instant::now(), blockers::blocking(helper, ours)?)))
            {
                *lock(&this.blocking) = Some(sighting);
            }
        });
    }

    fn blocking(&self) -> Option<BlockingSighting> {
        lock(&self.blocking).clone()
    }

    fn pid(&self) -> Option<u32> {
        match (&self.own, &self.borrowed) {
            (Some(backend), _) | (None, Borrowed::Transaction(backend)) => backend.pid.parse().ok(),
            _ => None,
        }
    }
}
