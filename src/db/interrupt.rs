//! Stops what one of our connections is running, from other connections.

use super::connect::{Backend, Connection, connect_to};
use crate::config::{Endpoint, Server};
use crate::sql::names::quote_text;
use crate::watch::Interrupt;
use postgres::CancelToken;
use std::sync::Arc;
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone)]
pub struct Interrupter {
    /// None behind a pooler. The driver hangs up right after sending a cancel request, which makes PgBouncer
    /// drop the request or, in version 1.18, exit.
    token: Option<CancelToken>,
    tls: MakeRustlsConnect,
    server: Arc<Server>,
    endpoint: Endpoint,
    database: String,
    /// Picks our backend out of pg_stat_activity, for as long as it is ours.
    condition: Option<String>,
}

/// How to recognise the backend that a pooler has lent us.
pub enum Borrowed {
    Nothing,
    Transaction(Backend),
    /// Outside a transaction, by the comment that the statement starts with.
    Statement(String),
}

impl Interrupter {
    pub fn new(connection: &Connection, server: &Arc<Server>, database: &str, borrowed: Borrowed) -> Self {
        let pooled = connection.facts.pooled;
        let ours_since = |Backend { pid, ours_at }: &Backend, column: &str| {
            let (pid, ours_at) = (quote_text(pid), quote_text(ours_at));
            format!("pid = {pid} AND EXTRACT(epoch FROM {column}) - {ours_at} < 0.001")
        };
        let condition = match borrowed {
            _ if !pooled => Some(ours_since(&connection.backend, "backend_start")),
            Borrowed::Nothing => None,
            Borrowed::Transaction(backend) => Some(ours_since(&backend, "xact_start")),
            Borrowed::Statement(tag) => Some(format!("state = 'active' AND strpos(query, {}) = 1", quote_text(&tag))),
        };
        Self {
            token: (!pooled).then(|| connection.client.cancel_token()),
            tls: connection.tls.clone(),
            server: server.clone(),
            endpoint: connection.facts.endpoint.clone(),
            database: database.to_owned(),
            condition,
        }
    }

    /// Calls one of the server's functions for signalling a backend, over a connection of its own.
    fn signal(&self, function: &'static str) {
        let Self { server, endpoint, database, condition: Some(condition), .. } = self.clone() else {
            return;
        };
        let sql = format!(
            "SET LOCAL search_path = pg_catalog; \
             SELECT {function}(pid) FROM pg_stat_activity WHERE usename = session_user AND {condition}"
        );
        std::thread::spawn(move || {
            let helper = connect_to(&server, &endpoint, &database).ok();
            if helper
                .and_then(|mut helper| helper.client.batch_execute(&format!("BEGIN; {sql}; COMMIT")).ok())
                .is_none()
            {
                log::warn!("Cannot call {function}, so a stopped call's statement may still be running");
            }
        });
    }
}

impl Interrupt for Interrupter {
    fn cancel(&self) {
        let Some(token) = self.token.clone() else { return self.signal("pg_cancel_backend") };
        let tls = self.tls.clone();
        std::thread::spawn(move || token.cancel_query(tls).inspect_err(|error| log::debug!("Cannot cancel: {error}")));
    }

    /// A function can catch a cancellation, but not this.
    fn terminate(&self) {
        self.signal("pg_terminate_backend");
    }
}
