//! Opens one connection as libpq would, with one login attempt, and learns what is on the other end.

mod balancer;
mod certificate;
mod chain;
mod hosts;
mod password;
#[cfg_attr(windows, path = "ssh/windows.rs")]
mod ssh;
mod tls;

use super::batch::{Answers, Batch};
use super::errors::{cause, connect_failure, failed_probe};
use super::facts::{Backend, ServerFacts};
use super::notices::{ASK_FOR_RECEIPT, NoticeRoute};
use super::pins::Pins;
use super::{replica_lag, statement_names};
use crate::config::{Endpoint, Server, SessionAttrs, SslMode};
use crate::error::{Error, Result};
use postgres::config::{ChannelBinding, SslMode as Encryption, SslNegotiation};
use postgres::{Client, SimpleQueryMessage, SimpleQueryRow};
use r2d2::ManageConnection;
use r2d2_postgres::PostgresConnectionManager;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use tokio_postgres_rustls::MakeRustlsConnect;

const KEEPALIVE_IDLE: Duration = Duration::from_secs(60);

/// A start-up parameter becomes the setting's default. A pooler can only SET it afterwards, and so shows itself.
const PROBE: &str = "\
    SELECT pg_catalog.current_setting('application_name'); SET LOCAL application_name TO DEFAULT; \
    SELECT pg_catalog.pg_backend_pid(), EXTRACT(epoch FROM pg_catalog.now()), \
        pg_catalog.current_setting('server_version_num'), pg_catalog.current_setting('server_encoding'), \
        pg_catalog.current_setting('application_name'), pg_catalog.pg_is_in_recovery(), \
        pg_catalog.current_setting('default_transaction_read_only'), \
        EXTRACT(epoch FROM pg_catalog.current_setting('statement_timeout')::pg_catalog.interval), \
        CASE WHEN pg_catalog.current_setting('server_version_num')::pg_catalog.int4 OPERATOR(pg_catalog.>=) 90300 \
            THEN EXTRACT(epoch FROM pg_catalog.current_setting('lock_timeout')::pg_catalog.interval) END, \
        pg_catalog.has_function_privilege('pg_catalog.pg_lock_status()', 'EXECUTE'), \
        pg_catalog.host(pg_catalog.inet_server_addr()), pg_catalog.current_setting('port'), \
        pg_catalog.has_table_privilege('pg_catalog.pg_roles', 'SELECT'), \
        pg_catalog.has_function_privilege('pg_catalog.pg_advisory_unlock_all()', 'EXECUTE')";

pub struct Connection {
    pub client: Client,
    pub tls: MakeRustlsConnect,
    pub facts: ServerFacts,
    pub backend: Backend,
    pub notices: NoticeRoute,
    /// The driver has prepared its statements for looking up custom types, and counts on finding them again.
    pub has_type_statements: bool,
    /// The names of statements that we removed from a pooler's backend, which the driver may still ask for.
    pub removed_statements: Vec<String>,
    pub idle_since: Instant,
    /// With PG_SSH, cancel requests go through it.
    _relay: Option<ssh::Relay>,
}

impl Connection {
    /// For questions beside or after a call, whose failure nobody is told about.
    pub fn ask(&mut self, batch: Batch) -> Option<Answers> {
        Some(Answers::new(rows(self.client.simple_query(&batch.sql(&self.facts)).ok()?).collect()))
    }
}

pub fn connect(server: &Arc<Server>, database: &str) -> Result<Connection> {
    let mut second_best = None;
    let mut failure = None;
    for endpoint in &server.endpoints {
        match connect_to(server, endpoint, database) {
            Ok(connection) if connection.facts.is(server.session_attrs) => return Ok(connection),
            Ok(connection) if server.session_attrs == SessionAttrs::PreferStandby => {
                second_best = second_best.or(Some(connection))
            }
            Ok(_) => {
                let message = format!("{endpoint} is not the kind of server that target_session_attrs asks for");
                failure = Some(Error::connection(message, "Name a host of that kind, or remove the parameter."));
            }
            // As in libpq, a server that turns the login down ends the search.
            Err(error) if error.sqlstate().is_some_and(|code| code.starts_with("28")) => return Err(error),
            Err(error) => failure = Some(error),
        }
    }
    second_best.ok_or_else(|| failure.expect("there is at least one endpoint"))
}

/// The driver's own timeout covers only TCP, so the attempt runs on a thread that can be left behind.
pub fn connect_to(server: &Arc<Server>, endpoint: &Endpoint, database: &str) -> Result<Connection> {
    let open_tunnel = |destination| ssh::Tunnel::open(destination, endpoint, server.connect_timeout);
    let attempt = Attempt {
        tunnel: endpoint.ssh.as_deref().map(open_tunnel).transpose()?,
        password: password::find(server, endpoint, database)?,
        server: server.clone(),
        endpoint: endpoint.clone(),
        database: database.to_owned(),
    };
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        drop(sender.send(attempt.run().map_err(|error| password::explain(error, attempt.password.as_deref()))))
    });
    let limit = server.connect_timeout.unwrap_or(Duration::MAX);
    receiver.recv_timeout(limit).unwrap_or_else(|error| {
        let cause = match error {
            RecvTimeoutError::Timeout => format!("timed out after {} s (PG_CONNECT_TIMEOUT)", limit.as_secs_f64()),
            RecvTimeoutError::Disconnected => "internal error while logging in".to_owned(),
        };
        Err(connect_failure(endpoint, &cause, None))
    })
}

/// SET statements for PGTZ and its kin.
pub fn session_defaults(scope: &str, server: &Server) -> String {
    let mut sql = String::new();
    for (name, value) in &server.session_defaults {
        sql += &format!("SET {scope} {name} = {};", crate::sql::names::quote_text(value));
    }
    sql
}

pub fn rows(messages: Vec<SimpleQueryMessage>) -> impl Iterator<Item = SimpleQueryRow> {
    messages.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    })
}

struct Attempt {
    tunnel: Option<ssh::Tunnel>,
    server: Arc<Server>,
    endpoint: Endpoint,
    database: String,
    password: Option<String>,
}

/// A failed login, and whether libpq would try again with encryption the other way.
struct Refusal {
    error: Error,
    other_way_may_work: bool,
}

impl Attempt {
    /// The driver would send a wrong password to every address of a name, so they are tried here.
    fn run(&self) -> Result<Connection> {
        let addresses = self.addresses()?;
        let mut result = Err(connect_failure(&self.endpoint, "the name has no address", None));
        for address in &addresses {
            let tcp_limit = self.server.connect_timeout.map(|limit| limit / addresses.len() as u32);
            result = self.negotiate(*address, tcp_limit);
            if !result.as_ref().is_err_and(|error| error.message.contains("error connecting to server")) {
                break;
            }
        }
        result
    }

    fn addresses(&self) -> Result<Vec<Option<IpAddr>>> {
        if self.endpoint.is_socket() || self.tunnel.is_some() {
            return Ok(vec![None]);
        }
        match (self.endpoint.dialled_name(), self.endpoint.port).to_socket_addrs() {
            Ok(addresses) => Ok(addresses.map(|address| Some(address.ip())).collect()),
            Err(error) => Err(connect_failure(&self.endpoint, &error.to_string(), None)),
        }
    }

    fn negotiate(&self, address: Option<IpAddr>, tcp_limit: Option<Duration>) -> Result<Connection> {
        let (first, fallback) = match self.server.tls.mode {
            _ if self.endpoint.is_socket() => (Encryption::Disable, None),
            SslMode::Disable => (Encryption::Disable, None),
            SslMode::Allow => (Encryption::Disable, Some(Encryption::Require)),
            SslMode::Prefer => (Encryption::Prefer, Some(Encryption::Disable)),
            _ => (Encryption::Require, None),
        };
        let log_in = |encryption| self.log_in(self.driver_config(address, tcp_limit, encryption));
        match (log_in(first), fallback) {
            (Err(refusal), Some(fallback)) if refusal.other_way_may_work => {
                log_in(fallback).map_err(|second| {
                    // "No entry in pg_hba.conf" for the way that it does not allow would hide the real cause.
                    let says_less = second.error.sqlstate().is_none_or(|code| code == "28000");
                    if says_less { refusal.error } else { second.error }
                })
            }
            (result, _) => result.map_err(|refusal| refusal.error),
        }
    }

    fn driver_config(
        &self,
        address: Option<IpAddr>,
        tcp_limit: Option<Duration>,
        encryption: Encryption,
    ) -> postgres::Config {
        let server = &self.server;
        let mut config = postgres::Config::new();
        config.port(self.endpoint.port).dbname(&self.database).user(&server.user);
        config.application_name(&server.application_name).ssl_mode(encryption).keepalives_idle(KEEPALIVE_IDLE);
        config.channel_binding(match server.tls.channel_binding {
            Some(true) => ChannelBinding::Require,
            Some(false) => ChannelBinding::Disable,
            None => ChannelBinding::Prefer,
        });
        if server.tls.direct {
            config.ssl_negotiation(SslNegotiation::Direct);
        }
        if let Some(address) = address {
            config.hostaddr(address);
        }
        if let Some(limit) = tcp_limit {
            config.connect_timeout(limit);
        }
        if let Some(password) = &self.password {
            config.password(password);
        }
        if let Some(options) = &server.options {
            config.options(options);
        }
        config
    }

    /// Points the driver at the server or, with a tunnel, at a relay that takes over TLS.
    fn set_host(&self, config: &mut postgres::Config, connector: &tls::Connector) -> Result<Option<ssh::Relay>> {
        let Some(tunnel) = &self.tunnel else {
            config.host(&self.endpoint.host);
            return Ok(None);
        };
        let relay =
            ssh::Relay::start(tunnel, &self.endpoint.host, config, connector.config.clone()).map_err(|error| {
                Error::connection(format!("Cannot make a socket for PG_SSH: {error}"), "Check TMPDIR, and restart.")
            })?;
        config.host(&relay.directory().to_string_lossy()).ssl_mode(Encryption::Disable);
        Ok(Some(relay))
    }

    fn log_in(&self, mut config: postgres::Config) -> std::result::Result<Connection, Refusal> {
        let may_encrypt = config.get_ssl_mode() != Encryption::Disable;
        let connector = tls::Connector::new(&self.server.tls, may_encrypt)
            .map_err(|error| Refusal { error, other_way_may_work: false })?;
        let relay =
            self.set_host(&mut config, &connector).map_err(|error| Refusal { error, other_way_may_work: false })?;
        let refusal = |error: postgres::Error| {
            let sqlstate = error.code().map(|code| code.code());
            let relay_failure = relay.as_ref().filter(|_| sqlstate.is_none()).and_then(ssh::Relay::failure);
            let summary = relay_failure.clone().unwrap_or_else(|| error.to_string());
            let cause = relay_failure.unwrap_or_else(|| cause(&error));
            let handshake_failed = summary.contains("TLS") || cause.contains("fatal alert");
            let rejected = sqlstate == Some("28000") || cause.contains("SSL required");
            Refusal {
                error: connect_failure(&self.endpoint, &cause, sqlstate),
                other_way_may_work: handshake_failed || (rejected && connector.was_used() == may_encrypt),
            }
        };
        let notices = NoticeRoute::default();
        config.notice_callback(notices.collector());
        let dialled = config.get_hostaddrs().first().copied();
        let mut client = PostgresConnectionManager::new(config, connector.driver.clone()).connect().map_err(refusal)?;
        statement_names::count_connection();

        // A bad default is reported here, where it cannot be taken for a fault in the caller's statement.
        let defaults = session_defaults("LOCAL", &self.server);
        let probe_with =
            |pins: &str| format!("BEGIN READ ONLY; {defaults} {PROBE}; {pins}; {ASK_FOR_RECEIPT}; ROLLBACK");
        let mut probe = client.simple_query(&probe_with(Pins::SQL));
        let sees_pins = !probe.as_ref().is_err_and(|error| error.code().is_some_and(|code| code.code() == "42501"));
        if !sees_pins {
            probe = client.simple_query(&format!("ROLLBACK; {}", probe_with("")));
        }
        let mut answers = rows(probe.map_err(|error| match failed_probe(&self.endpoint, &error) {
            Some(error) => Refusal { error, other_way_may_work: false },
            None => refusal(error),
        })?);
        let (first_row, row) = (answers.next(), answers.next());
        let rest: Vec<_> = answers.collect();
        let mut pins = Pins::read(sees_pins.then_some(&rest), self.server.options.as_deref());
        pins.find_setters(&mut client);
        let name_in_force = first_row.as_ref().and_then(|row| row.try_get(0).ok().flatten()).unwrap_or_default();
        let field = |index| row.as_ref().and_then(|row| row.try_get(index).ok().flatten()).unwrap_or_default();
        let is_direct = name_in_force == field(4) && is_stored_form(field(4), &self.server.application_name);
        let mut facts = ServerFacts {
            endpoint: self.endpoint.clone(),
            version: field(2).parse().unwrap_or_default(),
            encrypted: connector.was_used(),
            pooled: self.server.declared_pooler || !is_direct,
            sql_ascii: field(3) == "SQL_ASCII",
            standby: field(5) == "t",
            tells_lag: false,
            read_only: field(5) == "t" || field(6) == "on",
            statement_timeout: timeout(field(7)),
            lock_timeout: timeout(field(8)),
            pins: pins.into(),
            sees_locks: field(9) == "t",
            sees_roles: field(12) == "t",
            may_unlock: field(13) == "t",
            sends_notices: notices.has_receipt(),
            routing_comment: "",
        };
        // Some services' standbys refuse the question, which would fail every read.
        facts.tells_lag = facts.standby && client.batch_execute(&replica_lag::sql(facts.version)).is_ok();
        let is_relayed = field(10).parse().ok() != dialled || field(11).parse() != Ok(self.endpoint.port);
        if is_relayed && !facts.pooled && !facts.read_only {
            facts.routing_comment = balancer::routing_comment(&mut client)
                .map_err(refusal)?
                .ok_or_else(|| Refusal { error: balancer::refusal(&self.endpoint), other_way_may_work: false })?;
        }
        let backend = Backend { pid: field(0).into(), ours_at: field(1).into() };
        Ok(Connection {
            client,
            tls: connector.driver,
            facts,
            backend,
            notices,
            has_type_statements: false,
            removed_statements: Vec::new(),
            idle_since: Instant::now(),
            _relay: relay,
        })
    }
}

/// The server cuts an application's name to 63 bytes, and replaces what is not printable ASCII.
fn is_stored_form(stored: &str, name: &str) -> bool {
    let kept: String = name.chars().take_while(|c| matches!(c, ' '..='~')).take(63).collect();
    if kept == name { stored == name } else { !stored.is_empty() && stored.starts_with(&kept) }
}

fn timeout(seconds: &str) -> Option<Duration> {
    let millis = (seconds.parse::<f64>().ok()? * 1000.0).round() as u64;
    (millis > 0).then(|| Duration::from_millis(millis))
}
