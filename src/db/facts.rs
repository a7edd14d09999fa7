//! What a login has learnt about the server, and what follows from that for the SQL that we send.

use super::pins::Pins;
use crate::config::{Endpoint, SessionAttrs};
use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub struct ServerFacts {
    pub endpoint: Endpoint,
    /// As in `server_version_num`.
    pub version: u32,
    pub encrypted: bool,
    /// Each transaction may run on another backend, shared with other clients.
    pub pooled: bool,
    /// The database holds any bytes, and counts bytes where we need characters.
    pub sql_ascii: bool,
    pub standby: bool,
    /// It is a standby that will say how far behind it is.
    pub(super) tells_lag: bool,
    pub(super) read_only: bool,
    /// The limits that the server sets for this role and database.
    pub(super) statement_timeout: Option<Duration>,
    pub(super) lock_timeout: Option<Duration>,
    pub pins: Arc<Pins>,
    pub sees_locks: bool,
    pub sees_roles: bool,
    /// Without this right a reset fails, and the connection is closed in its place.
    pub(super) may_unlock: bool,
    /// Notices reach us, so the server can give a receipt for what we send.
    pub(super) sends_notices: bool,
    /// What goes ahead of every text that is sent, so that a whole call runs on one server.
    pub(super) routing_comment: &'static str,
}

/// A server process, and a time at which it was ours, in seconds since 1970.
#[derive(Clone, Default)]
pub struct Backend {
    pub pid: String,
    pub ours_at: String,
}

impl ServerFacts {
    pub(super) fn routed<'a>(&self, sql: &'a str) -> Cow<'a, str> {
        match self.routing_comment {
            "" => sql.into(),
            comment => format!("{comment}{sql}").into(),
        }
    }

    /// Whether the backend's row counters are at zero when a transaction begins. They carry over from earlier
    /// transactions unless they are flushed, which we can ask for from version 15, on a backend of our own.
    pub fn counters_start_at_zero(&self) -> bool {
        !self.pooled && self.version >= 150000
    }

    pub(super) fn is(&self, wanted: SessionAttrs) -> bool {
        match wanted {
            SessionAttrs::Any => true,
            SessionAttrs::ReadWrite => !self.read_only,
            SessionAttrs::ReadOnly => self.read_only,
            SessionAttrs::Primary => !self.standby,
            SessionAttrs::Standby | SessionAttrs::PreferStandby => self.standby,
        }
    }

    /// SQL for a text on its way to us. A SQL_ASCII server refuses to send bytes that are not UTF-8, so there it
    /// travels in hexadecimal.
    pub(super) fn sendable(&self, text: &str) -> String {
        match self.sql_ascii {
            true => format!("pg_catalog.encode(pg_catalog.convert_to({text}, 'SQL_ASCII'), 'hex')"),
            false => text.to_owned(),
        }
    }

    /// The text that `sendable` stood for, with U+FFFD for bytes that are not UTF-8.
    pub(super) fn received<'a>(&self, sent: &'a str) -> Cow<'a, str> {
        if !self.sql_ascii {
            return sent.into();
        }
        let byte = |at: usize| u8::from_str_radix(sent.get(at..at + 2)?, 16).ok();
        let bytes: Vec<u8> = (0..sent.len()).step_by(2).filter_map(byte).collect();
        String::from_utf8_lossy(&bytes).into_owned().into()
    }
}
