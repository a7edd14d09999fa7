//! Stops what one of our connections is running, from other connections.

use super::connect::{Backend, Connection, connect_to};
use crate::config::{Endpoint, Server};
use crate::watch::Interrupt;
use postgres::CancelToken;
use postgres::types::Type;
use std::sync::Arc;
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone)]
pub struct Interrupter {
    token: CancelToken,
    tls: MakeRustlsConnect,
    server: Arc<Server>,
    endpoint: Endpoint,
    database: String,
    pooled: bool,
    /// Unknown behind a pooler until a transaction has begun.
    backend: Option<Backend>,
}

impl Interrupter {
    pub fn new(
        connection: &Connection,
        server: &Arc<Server>,
        database: &str,
        borrowed: Option<Backend>,
    ) -> Self {
        let pooled = connection.facts.pooled;
        Self {
            token: connection.client.cancel_token(),
            tls: connection.tls.clone(),
            server: server.clone(),
            endpoint: connection.facts.endpoint.clone(),
            database: database.to_owned(),
            pooled,
            backend: if pooled { borrowed } else { Some(connection.backend.clone()) },
        }
    }

    /// A function can catch a cancellation, but not this. The time proves that the process is still ours.
    fn end_backend(&self) -> Option<()> {
        let Backend { pid, ours_at } = self.backend.as_ref()?;
        let started = if self.pooled { "xact_start" } else { "backend_start" };
        let sql = format!(
            "SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity \
             WHERE pid = $1::pg_catalog.int4 AND usename = session_user \
               AND EXTRACT(epoch FROM {started})::pg_catalog.float8 - $2::pg_catalog.float8 < 0.001::pg_catalog.float8"
        );
        let mut helper = connect_to(&self.server, &self.endpoint, &self.database).ok()?;
        helper.client.execute_typed(&sql, &[(pid, Type::TEXT), (ours_at, Type::TEXT)]).ok().map(drop)
    }
}

impl Interrupt for Interrupter {
    fn cancel(&self) {
        let (token, tls) = (self.token.clone(), self.tls.clone());
        std::thread::spawn(move || {
            token.cancel_query(tls).inspect_err(|error| log::debug!("Cannot cancel: {error}"))
        });
    }

    fn terminate(&self) {
        let interrupter = self.clone();
        std::thread::spawn(move || {
            if interrupter.end_backend().is_none() {
                log::warn!("A statement ignored its cancellation, and its backend could not be ended");
            }
        });
    }
}
