//! Turns the driver's errors into ours, each with its likely fix.

use crate::config::Endpoint;
use crate::error::{Error, FailedConstraint, Kind};
use crate::sql::guard::Statement;
use postgres::error::{DbError, ErrorPosition, Severity};
use std::error::Error as _;

/// Likely fixes for a failed connection, by SQLSTATE or by words in the cause. The first match counts.
const CONNECT_FIXES: &[(&str, &str)] = &[
    ("administratively prohibited", "The SSH server must allow this forward: see AllowTcpForwarding and PermitOpen."),
    ("open failed", "Check PG_HOST and PG_PORT as the SSH server sees them, and that PostgreSQL listens there."),
    ("28P01", "Check PG_USERNAME and PG_PASSWORD."),
    ("3D000", "Check PG_DATABASE or the database argument; pg_list_databases shows the names."),
    ("no such database", "Check PG_DATABASE or the database argument against the pooler's list."),
    ("53300", "The server has no free connection. Try again later, or close idle sessions."),
    ("57P03", "The server is starting or stopping. Try again in a moment."),
    ("42501", "Grant this role CONNECT on the database."),
    ("password missing", MISSING_PASSWORD_FIX),
    ("client certificate", "Set PG_SSLCERT and PG_SSLKEY to a certificate that the server trusts."),
    ("pg_hba.conf", "Allow this host, role and database in pg_hba.conf, or change PG_SSLMODE to suit it."),
    ("28000", "Check PG_USERNAME, and how pg_hba.conf authenticates it."),
    ("authentication failed", "Check PG_USERNAME and PG_PASSWORD."),
    ("startup parameter", "A pooler refuses start-up options. Remove `options` from the URL, or PGOPTIONS."),
    ("does not support TLS", "Turn on ssl on the server. On a trusted network, set PG_SSLMODE=prefer."),
    ("NotValidForName", "Use the host name that the certificate was made for, or verify-ca with PG_SSLROOTCERT."),
    ("Expired", "Renew the server's certificate, and check this machine's clock."),
    ("expired", "Renew the server's certificate, and check this machine's clock."),
    ("PathLenConstraint", "The server's chain is longer than an authority in it allows. Have it issued again."),
    ("NameConstraint", "An authority in the server's chain may not vouch for its name. Have it issued again."),
    ("RequiredEku", "The server's certificate is not meant for a TLS server. Have it issued again."),
    ("22023", "Check PGTZ, PGDATESTYLE, PGGEQO and PGOPTIONS."),
    ("invalid peer certificate", "Set PG_SSLROOTCERT to the certificate of the authority that signed the server's."),
    ("fatal alert", "The server ended the TLS handshake. Check PG_SSLCERT and PG_SSLKEY; TLS 1.2 or later is needed."),
    ("internal error", "The log says where. TLS and SCRAM need /dev/urandom on old systems."),
    ("channel binding", "channel_binding=require needs TLS and a SCRAM password on the server."),
    ("unsupported authentication", "GSSAPI, SSPI and OAuth are not supported. Use a password or a certificate."),
];

const MISSING_PASSWORD_FIX: &str = match cfg!(windows) {
    true => r"Set PG_PASSWORD or PG_PASSWORD_COMMAND, or add a line to %APPDATA%\postgresql\pgpass.conf.",
    false => "Set PG_PASSWORD or PG_PASSWORD_COMMAND, or add a line to ~/.pgpass (mode 600).",
};

const POLICY_FIX: &str = "A policy or a view's check option does not allow the new row. Change its values; pg_describe_table shows the rule.";
const UNSET_FIX: &str = "Check the name. If the application sets it for each request, pass it in a read's settings, or SET LOCAL it in pg_execute_transaction.";

const DEFAULT_CONNECT_FIX: &str = "Check PG_HOST and PG_PORT, and that PostgreSQL is running and listening there.";

pub fn connect_failure(endpoint: &Endpoint, cause: &str, sqlstate: Option<&str>) -> Error {
    let applies = |(sign, _): &&(&str, &str)| sqlstate == Some(*sign) || cause.contains(sign);
    let fix = CONNECT_FIXES.iter().find(applies).map_or(DEFAULT_CONNECT_FIX, |(_, fix)| fix);
    let mut error = Error::new(Kind::Connection, format!("Cannot connect to {endpoint}: {cause}"));
    if let Some(code) = sqlstate {
        error = error.with("sqlstate", code);
    }
    error.hint(fix)
}

/// For a server that has let us log in, and then failed our first query. None if it says that a setting is wrong.
pub fn failed_probe(endpoint: &Endpoint, error: &postgres::Error) -> Option<Error> {
    let server = statement_error(error).filter(|server| server.code().code() != "22023")?;
    let message =
        format!("{endpoint} answered, but is not supported: our first query failed with: {}", server.message());
    let fix = "It speaks PostgreSQL's protocol, but we need PostgreSQL itself. If it is, let this role use pg_catalog.";
    Some(Error::connection(message, fix).with("sqlstate", server.code().code()))
}

pub fn cause(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(server), _) => server.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

/// The server's report, when it says that the statement failed and the connection lives on.
pub fn statement_error(error: &postgres::Error) -> Option<&DbError> {
    // A pooler reports a lost server as a plain ERROR of class 08, without the severity that the server sends.
    error.as_db_error().filter(|server| match server.parsed_severity() {
        Some(severity) => severity == Severity::Error,
        None => server.severity() != "FATAL" && !server.code().code().starts_with("08"),
    })
}

/// `statement` is the text that was sent, when it is the caller's and so has positions worth reporting.
/// `lead` counts the characters that were sent ahead of it.
pub fn convert(error: &postgres::Error, statement: Option<&Statement>, lead: usize) -> Error {
    if cause(error).contains("statement pooling mode") {
        return statement_mode();
    }
    let Some(server) = statement_error(error) else {
        let message = format!("The connection was lost, and nothing was committed: {}", cause(error));
        return Error::connection(message, "Try again; the next call reconnects.");
    };
    let code = server.code().code();
    let (kind, next_step) = next_step(code);
    let mut converted = Error::new(kind, server.message()).with("sqlstate", code);
    converted.constraint = server.table().map(|table| FailedConstraint { table: table.to_owned() });
    converted.is_raised = is_raised(server);
    converted.has_position = matches!(server.position(), Some(ErrorPosition::Original(_)));
    if let Some(detail) = server.detail() {
        converted = converted.with("detail", detail);
    }
    if let (Some(ErrorPosition::Original(position)), Some(statement)) = (server.position(), statement)
        && let Some(position) = statement.original_position((*position as usize).saturating_sub(lead))
    {
        converted = converted.with("position", position);
    }
    if let Some(context) = server.where_().and_then(without_values) {
        converted = converted.with("context", context);
    }
    let next_step = match (code, server.routine()) {
        (_, Some("ExecWithCheckOptions")) => POLICY_FIX,
        ("42704", Some("find_option" | "GetConfigOptionByName")) => UNSET_FIX,
        _ => next_step,
    };
    converted.hint(server.hint().unwrap_or(next_step))
}

/// The parts of a context that say where to look: a function, and the row of a COPY. No translation changes the name
/// of a programming language or of COPY. The rest would repeat a parameter's value or the row.
fn without_values(context: &str) -> Option<String> {
    let copy_at = if context.starts_with("COPY ") { Some(0) } else { context.find("\nCOPY ") };
    let (code, copy) = context.split_at(copy_at.unwrap_or(context.len()));
    let is_code = code.contains("PL/") || code.contains("SQL") && !code.contains(" = '");
    let code = if is_code { crate::rows::cut(code, 300) } else { String::new() };
    let kept = code + copy.split([':', '：']).next().unwrap_or_default();
    Some(kept.trim().to_owned()).filter(|kept| !kept.is_empty())
}

pub fn is_raised(report: &DbError) -> bool {
    matches!(report.routine(), Some("exec_stmt_raise" | "exec_stmt_assert" | "PLy_output" | "do_util_elog"))
}

/// Whether an error's hint is ours rather than the server's.
pub fn is_own_hint(sqlstate: &str, hint: &str) -> bool {
    next_step(sqlstate).1 == hint || [POLICY_FIX, UNSET_FIX].contains(&hint)
}

/// For a pooler that lets us log in, and then hangs up at BEGIN. The driver may lose its last words.
pub fn refused_begin(error: Error) -> Error {
    if error.message.ends_with("connection closed") { statement_mode() } else { error }
}

fn statement_mode() -> Error {
    Error::connection(
        "The pooler hangs up on a transaction, as PgBouncer does in statement mode, and every call needs one",
        "Use a pool with pool_mode = transaction or session, or connect directly.",
    )
}

/// `limit` is a sentence on the limit that ran out, if one did, and `blocker` one on what the statement waited for.
pub fn explain_timeout(error: Error, limit: Option<String>, blocker: Option<String>) -> Error {
    let advice = match blocker {
        Some(blocker) => format!("{blocker} Try again when that transaction has ended."),
        None => next_step(error.sqlstate().unwrap_or_default()).1.to_owned(),
    };
    error.hint(limit.map_or(advice.clone(), |limit| format!("{advice} {limit}")))
}

fn next_step(sqlstate: &str) -> (Kind, &'static str) {
    let next_step = match sqlstate {
        "57014" => {
            return (Kind::Timeout, "Narrow the statement or check its plan.");
        }
        "55P03" => {
            return (Kind::Timeout, "Another session holds the lock; pg_diagnose names it. Try again later.");
        }
        "25006" => "This changes data. Use pg_execute, on a primary server and a role that may write.",
        "25001" => "This cannot run in a transaction. Send it alone to pg_execute, without dry_run.",
        "2D000" => "Each call is one transaction, so a procedure cannot commit inside it.",
        "40001" | "40P01" => "It clashed with another transaction and was rolled back. Try again.",
        "42501" => "This role lacks the right. Ask a person for a GRANT or, if only an owner may do it, to run it.",
        "42P01" | "42703" | "42883" | "3F000" => "Check the name; pg_schema with search finds it.",
        "42P18" | "42P08" => "Cast the placeholder, as in ?::int.",
        _ if sqlstate.starts_with("23") => "Change the data to satisfy the constraint; pg_describe_table lists them.",
        _ => "Correct the statement or its params, and try again.",
    };
    (Kind::Sql, next_step)
}
