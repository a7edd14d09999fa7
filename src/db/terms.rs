//! What one call asks of its transactions, beyond the settings.

use super::connect::ServerFacts;
use super::link::Timeouts;
use super::session::Session;
use crate::config::Limits;
use crate::error::Error;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// The call's tool has a `timeout` argument.
    pub offers_timeout: bool,
    /// That argument, which stands in for PG_STATEMENT_TIMEOUT.
    pub timeout: Option<Duration>,
    /// For a write's BEGIN. It cannot be set later, because our lookups come before the caller's statements.
    pub isolation: Option<&'static str>,
    /// A person has agreed that a superuser may run SQL which the guard could not read.
    pub allows_dynamic_sql: bool,
}

impl Session {
    pub(super) fn limits(&self) -> Limits {
        self.pools.config.limits_with(self.terms.timeout)
    }

    pub(super) fn timeouts_on(&self, facts: &ServerFacts, limits_lock_waits: bool) -> Timeouts {
        let mut timeouts = Timeouts::new(&self.limits(), facts, limits_lock_waits);
        if self.terms.timeout.is_some() {
            timeouts.statement.variable = "the call's timeout";
        }
        timeouts
    }

    /// For a statement that ran out of time: adds how much more the call could have asked for, if any.
    pub(super) fn with_longer_timeout(&mut self, error: Error) -> Error {
        let config = self.config();
        let longest = config.limits_with(Some(config.policy.max_timeout.unwrap_or(Duration::MAX)));
        let most = Timeouts::new(&longest, &self.connection().facts, false).statement.in_force();
        if !self.terms.offers_timeout || most <= self.timeouts().statement.in_force() {
            return error;
        }
        let ceiling = most.filter(|most| *most < Duration::MAX).map(|most| format!(", up to {} s", most.as_secs()));
        let hint = error.fields.get("hint").and_then(|hint| hint.as_str()).unwrap_or_default();
        let hint = format!("{hint} If it needs longer, pass timeout{}.", ceiling.unwrap_or_default());
        error.hint(hint)
    }

    /// Runs a clean-up on a new connection, even if the call was stopped. Each of its steps gets `limit`.
    pub fn despite_stop<T>(&mut self, limit: Duration, clean_up: impl FnOnce(&mut Self) -> T) -> T {
        self.release();
        let (terms, watch) = (self.terms, self.watch.clone());
        self.terms.timeout = Some(limit);
        let outcome = watch.despite_stop(|| {
            let outcome = clean_up(self);
            self.release();
            outcome
        });
        self.terms = terms;
        outcome
    }
}
