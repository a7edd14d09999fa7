//! Finds one session, and cancels or ends it.

use crate::db::Transaction;
use crate::error::Result;
use crate::sql::guard::Signal;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct SignalledSession {
    /// None if this role may not see the session's details.
    pub identity: Option<String>,
    pub role: Option<String>,
    pub database: Option<String>,
    pub application: Option<String>,
    pub address: Option<String>,
    pub state: Option<String>,
    pub transaction_seconds: Option<i64>,
    pub query: Option<String>,
    /// It is a superuser's, and this role is none.
    pub needs_superuser: bool,
    pub was_signalled: bool,
}

/// The signal is sent only if the session has this `identity`, which none has if it is empty.
pub fn signal_if(transaction: &mut Transaction, signal: Signal, identity: &str) -> Result<Option<SignalledSession>> {
    let (pid, only_cancels) = (signal.pid.to_string(), (!signal.terminates).to_string());
    Ok(transaction.look_up(include_str!("signalled.sql"), &[&pid, &only_cancels, identity])?.pop())
}
