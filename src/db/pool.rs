//! One r2d2 pool for each database, and the thread that closes the idle ones.

use super::connect::{Connection, connect};
use crate::config::{Config, Server};
use crate::error::{Error, Result};
use crate::lock::lock;
use r2d2::{ManageConnection, Pool, PooledConnection};
use scheduled_thread_pool::ScheduledThreadPool;
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

/// How long an exit waits for the start-up probe, so that `mcp-postgresql </dev/null` still logs it.
const PROBE_GRACE: Duration = Duration::from_millis(500);
/// A backend frees its place a moment after its client has left.
const BACKEND_EXIT: Duration = Duration::from_millis(200);

/// The pools of all servers share it.
static R2D2_THREAD: LazyLock<Arc<ScheduledThreadPool>> = LazyLock::new(|| Arc::new(ScheduledThreadPool::new(1)));

pub struct Pools {
    pub(super) config: Arc<Config>,
    pub(super) server: Arc<Server>,
    by_database: Mutex<HashMap<PoolKey, Entry>>,
    probe: Mutex<Option<Receiver<Result<()>>>>,
    /// For a pooler that passed for a server at login, and gave itself away later.
    pub(super) saw_pooler: AtomicBool,
    /// The last write waited in vain for a second connection.
    pub(super) lacked_second: AtomicBool,
}

/// A write's second connection has a pool of its own, since a call holds one connection of a pool at most.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PoolKey {
    pub database: String,
    pub is_second: bool,
}

/// A place in a pool. Dropping its connection retires it.
pub type Lease = PooledConnection<Slots>;

/// r2d2 retries a failed login for ever and reports only a timeout. So it hands out empty slots, and
/// the caller connects: one attempt, and the real error at once.
pub struct Slots;

struct Entry {
    pool: Pool<Slots>,
    last_used: Instant,
}

impl Pools {
    pub fn new(config: Arc<Config>) -> Arc<Self> {
        Arc::new(Self {
            server: Arc::new(config.server.clone()),
            config,
            by_database: Mutex::default(),
            probe: Mutex::default(),
            saw_pooler: AtomicBool::new(false),
            lacked_second: AtomicBool::new(false),
        })
    }

    /// Connects in the background and logs the outcome. The first call takes the connection over.
    pub fn start_probe(self: &Arc<Self>) {
        let (sender, receiver) = mpsc::channel();
        *lock(&self.probe) = Some(receiver);
        let pools = self.clone();
        std::thread::spawn(move || {
            let Server { database, user, .. } = &*pools.server;
            let outcome = pools.take(&PoolKey { database: database.clone(), is_second: false }).map(|lease| {
                let facts = &lease.as_ref().expect("a lease starts connected").facts;
                let tls = if facts.encrypted { "on" } else { "off" };
                log::info!("Connected to {database} at {} as {user}; TLS is {tls}", facts.endpoint);
            });
            let _ = sender.send(outcome.inspect_err(|error| log::warn!("{error}")));
        });
    }

    /// One thread for all servers.
    pub fn start_evictor(servers: Vec<Arc<Self>>) {
        let Some(shortest) = servers.iter().filter_map(|pools| pools.config.idle_timeout).min() else { return };
        std::thread::spawn(move || {
            loop {
                std::thread::sleep((shortest / 3).max(Duration::from_secs(5)));
                for pools in &servers {
                    let timeout = pools.config.idle_timeout.unwrap_or(Duration::MAX);
                    pools.close_where(|entry| entry.last_used.elapsed() >= timeout);
                }
            }
        });
    }

    /// Says goodbye on idle connections, which keeps the server's log clean.
    pub fn close(&self) {
        if let Some(probe) = lock(&self.probe).take()
            && probe.recv_timeout(PROBE_GRACE).is_err_and(|error| error == RecvTimeoutError::Timeout)
        {
            log::info!("Exiting before the database answered");
        }
        self.close_where(|_| true);
    }

    /// A connected slot of this database's pool.
    pub(super) fn lease(&self, key: &PoolKey) -> Result<Lease> {
        let probe = if key.database == self.server.database { lock(&self.probe).take() } else { None };
        // A probe that is still under way counts as this call's attempt. An older verdict does not.
        if let Some(probe) = probe.filter(|probe| matches!(probe.try_recv(), Err(TryRecvError::Empty))) {
            probe.recv().unwrap_or(Ok(()))?;
        }
        self.take(key)
    }

    pub(super) fn give_back(&self, key: &PoolKey, lease: Lease) {
        drop(lease);
        if let Some(entry) = lock(&self.by_database).get_mut(key) {
            entry.last_used = Instant::now();
        }
    }

    pub(super) fn check_allowed(&self, database: &str) -> Result<()> {
        if !self.config.allows(database) {
            let allowed = self.config.allowed_databases.join(", ");
            return Err(Error::refused(format!("PG_ALLOWED_DATABASES allows only: {allowed}. Pass one as database.")));
        }
        Ok(())
    }

    fn take(&self, key: &PoolKey) -> Result<Lease> {
        let database = &key.database;
        self.check_allowed(database)?;
        let mut lease = self.pool(key).get().map_err(|error| Error::connection(error.to_string(), "Try again."))?;
        if lease.is_none() {
            self.keep_idle((self.config.max_connections as usize).saturating_sub(1 + usize::from(key.is_second)));
            // A mistyped name must not leave a pool behind.
            let forget = |_: &Error| drop(lock(&self.by_database).remove(key));
            let connection = lease.insert(self.connect(database).inspect_err(forget)?);
            connection.facts.pooled |= self.saw_pooler.load(Ordering::Relaxed);
        }
        Ok(lease)
    }

    fn connect(&self, database: &str) -> Result<Connection> {
        match connect(&self.server, database) {
            // The server or the role is out of connections, and some are our own idle ones.
            Err(error) if error.sqlstate() == Some("53300") && self.keep_idle(0) > 0 => {
                std::thread::sleep(BACKEND_EXIT);
                connect(&self.server, database)
            }
            outcome => outcome,
        }
    }

    /// Closes all idle connections but the `count` that were used last. Returns how many it closed.
    fn keep_idle(&self, count: usize) -> usize {
        let mut last_uses = Vec::new();
        for entry in lock(&self.by_database).values() {
            if entry.pool.state().idle_connections > 0 && !is_in_use(&entry.pool) {
                last_uses.push(entry.last_used);
            }
        }
        last_uses.sort();
        last_uses.truncate(last_uses.len().saturating_sub(count));
        self.close_where(|entry| last_uses.contains(&entry.last_used));
        last_uses.len()
    }

    fn pool(&self, key: &PoolKey) -> Pool<Slots> {
        let mut by_database = lock(&self.by_database);
        // Calls run one at a time, so a slot that is still out belongs to a worker that was given up.
        let usable = by_database.get(key).map(|entry| entry.pool.clone()).filter(|pool| !is_in_use(pool));
        let pool = usable.unwrap_or_else(|| {
            Pool::builder()
                .max_size(self.config.max_connections)
                .min_idle(Some(0))
                .idle_timeout(None)
                .max_lifetime(None)
                .test_on_check_out(false)
                .thread_pool(R2D2_THREAD.clone())
                .build_unchecked(Slots)
        });
        by_database.insert(key.clone(), Entry { pool: pool.clone(), last_used: Instant::now() });
        pool
    }

    fn close_where(&self, is_due: impl Fn(&Entry) -> bool) {
        // Collected first, so that closing sockets holds no lock.
        let closed: Vec<_> =
            lock(&self.by_database).extract_if(|_, entry| is_due(entry) && !is_in_use(&entry.pool)).collect();
        for (PoolKey { database, .. }, _) in &closed {
            log::debug!("Closing the idle connection to {database}");
        }
    }
}

impl ManageConnection for Slots {
    type Connection = Option<Connection>;
    type Error = Infallible;

    fn connect(&self) -> std::result::Result<Self::Connection, Infallible> {
        Ok(None)
    }

    /// Never asked: a call's BEGIN is the test, and costs no round trip of its own.
    fn is_valid(&self, _: &mut Self::Connection) -> std::result::Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, slot: &mut Self::Connection) -> bool {
        slot.as_ref().is_none_or(|connection| connection.client.is_closed())
    }
}

fn is_in_use(pool: &Pool<Slots>) -> bool {
    let state = pool.state();
    state.idle_connections < state.connections
}
