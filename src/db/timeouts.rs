//! The time limits of a call. One that a DBA has set for the role or database is kept if it is lower than our default.

use super::facts::ServerFacts;
use crate::config::Limits;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub statement: Timeout,
    pub lock: Timeout,
}

#[derive(Clone, Copy)]
pub struct Timeout {
    name: &'static str,
    /// Where our limit came from.
    pub variable: &'static str,
    ours: Option<Duration>,
    /// The user chose our limit, so it holds even against a lower one.
    is_given: bool,
    servers: Option<Duration>,
}

impl Timeouts {
    pub fn new(limits: &Limits, facts: &ServerFacts, limits_lock_waits: bool) -> Self {
        Self {
            statement: Timeout {
                name: "statement_timeout",
                variable: "PG_STATEMENT_TIMEOUT",
                ours: limits.statement_timeout,
                is_given: limits.statement_timeout_given,
                servers: facts.statement_timeout,
            },
            lock: Timeout {
                name: "lock_timeout",
                variable: "PG_LOCK_TIMEOUT",
                ours: limits.lock_timeout.filter(|_| limits_lock_waits && facts.version >= 90300),
                is_given: limits.lock_timeout_given,
                servers: facts.lock_timeout,
            },
        }
    }

    /// Sets them for the transaction, or else for the session.
    pub fn sql(&self, is_local: bool) -> String {
        self.statement.sql(is_local) + &self.lock.sql(is_local)
    }

    /// How soon a wait for a lock can be cut short.
    pub fn soonest(&self) -> Option<Duration> {
        self.statement.in_force().into_iter().chain(self.lock.in_force()).min()
    }
}

impl Timeout {
    /// A sentence that names the limit in force.
    pub fn describe(&self) -> Option<String> {
        let (seconds, Self { name, variable, .. }) = (self.in_force()?.as_secs_f64(), self);
        Some(if self.in_force() == self.ours {
            format!("The limit is {variable}, {seconds} s.")
        } else {
            format!("The limit is the server's {name} for this role, {seconds} s.")
        })
    }

    pub fn in_force(&self) -> Option<Duration> {
        match (self.ours, self.servers) {
            (Some(ours), Some(servers)) if !self.is_given => Some(ours.min(servers)),
            (ours, servers) => ours.or(servers),
        }
    }

    fn sql(&self, is_local: bool) -> String {
        let Some(limit) = self.ours.map(|limit| limit.as_millis()) else { return String::new() };
        if !self.is_given {
            return lower(self.name, &format!("{limit}ms"), is_local);
        }
        format!("SET {} {} = {limit};", if is_local { "LOCAL" } else { "SESSION" }, self.name)
    }
}

/// SQL that lowers a timeout for the transaction, and keeps one that is lower already. `limit` has a unit.
pub fn at_most(timeout: &str, limit: &str) -> String {
    lower(timeout, limit, true)
}

fn lower(timeout: &str, limit: &str, is_local: bool) -> String {
    let found = format!("pg_catalog.current_setting('{timeout}')::pg_catalog.interval");
    format!(
        "SELECT pg_catalog.set_config('{timeout}', '{limit}', {is_local}) \
         WHERE {found} OPERATOR(pg_catalog.=) '0' OR {found} OPERATOR(pg_catalog.>) '{limit}';"
    )
}
