//! `check`: connects, and says in plain words how things are set up.

use super::{FAILURE, print, printable, single_call};
use crate::catalog::readable;
use crate::catalog::server::{self, Powers};
use crate::config::{Config, DEFAULT, Password, SourcedValue, SslMode};
use crate::db::{ServerFacts, Session, Transaction};
use crate::error::Result;
use crate::secrets::{self, MarkedRelation};
use crate::sql::names::{qualified, quote_list, quote_name};
use crate::target::Targets;
use std::sync::Arc;

const ROLE: &str = "mcp_reader";
const MAX_LISTED_TABLES: usize = 30;
/// These may hold a password or a token, so their values are not printed.
const SECRET_SETTINGS: &[&str] = &["PG_PASSWORD", "PG_PASSWORD_COMMAND", "options"];
/// Each optional extension, and what is lost without it.
const EXTENSIONS: &[(&str, &str)] = &[
    ("pg_stat_statements", "pg_diagnose cannot name slow queries"),
    ("hypopg", "pg_advise_indexes cannot cost its advice"),
];

/// All servers are tried at once, so that those that are down do not add up their timeouts.
pub fn run(targets: &Arc<Targets>) -> u8 {
    std::thread::scope(|scope| {
        let checks: Vec<_> = (0..targets.all().len()).map(|index| scope.spawn(move || check(targets, index))).collect();
        let mut failed = Vec::new();
        for (target, check) in targets.all().iter().zip(checks) {
            if targets.are_several() || target.is_named() {
                print(&format!("== Server {} ==\n", target.name));
            }
            print(&section("Settings", &settings(&target.config)));
            match check.join().expect("the work has a thread of its own") {
                Ok(text) => print(&text),
                Err(error) => {
                    print(&section("Connection", &[format!("Failed. {error}")]));
                    failed.push(target.name.as_str());
                }
            }
        }
        if targets.are_several() && !failed.is_empty() {
            print(&format!("Failed: {}.", failed.join(", ")));
        }
        if failed.is_empty() { 0 } else { FAILURE }
    })
}

fn check(targets: &Arc<Targets>, index: usize) -> Result<String> {
    single_call::run_supervised(targets, move |session, targets| {
        let target = &targets.all()[index];
        session.move_to(&target.pools);
        findings(session, &target.config)
    })
    .map_err(|error| targets.all()[index].with_own_settings(error))
}

fn settings(config: &Config) -> Vec<String> {
    let (defaults, given): (Vec<_>, Vec<_>) = config.sources.iter().partition(|(_, value)| value.origin == DEFAULT);
    let mut lines: Vec<String> =
        given.into_iter().chain(defaults).map(|(name, value)| setting_line(name, value)).collect();
    if let Password::File { path: Some(path), .. } = &config.server.password {
        lines.push(format!("No password is set; if the server wants one, {} is searched.", path.display()));
    }
    lines.extend(config.sources.ignored.iter().map(|what| format!("Ignored: {what}.")));
    lines
}

fn setting_line(name: &str, value: &SourcedValue) -> String {
    let shown = if SECRET_SETTINGS.contains(&name) { "(not shown)" } else { &value.text };
    let origin = match value.origin.as_str() {
        DEFAULT => "the default".to_owned(),
        flag if flag.starts_with("--") => format!("from the flag {flag}"),
        argument if argument.starts_with("the ") => format!("from {argument}"),
        variable => format!("from the variable {variable}"),
    };
    format!("{name} = {shown}, {origin}")
}

fn findings(session: &mut Session, config: &Config) -> Result<String> {
    let (transaction, identity) = &mut server::identity(session)?;
    let (powers, facts) = (server::powers(transaction)?, transaction.facts().clone());
    let mut connection = vec![
        format!(
            "Connected to database {} at {} as {}: PostgreSQL {}.",
            identity.database, facts.endpoint, identity.user, identity.version
        ),
        encryption(&facts, config).to_owned(),
    ];
    if facts.pooled {
        connection.push("A connection pooler is in between.".to_owned());
    }
    if facts.standby {
        connection.push("The server is a standby, so writes will fail.".to_owned());
    }

    let Powers { tables, readable, writable, .. } = powers;
    let mut role = vec![format!("It can read {readable} and change {writable} of the {tables} tables and views.")];
    role.extend(powers.beyond_data.iter().map(|power| format!("It can {power}.")));
    if powers.roles_hidden {
        role.push("Its other powers are unknown, since it may not read pg_roles.".to_owned());
    }
    if let Some(ours) = config.temp_limit_kb
        && server::temp_limit_kb(transaction)?.is_none_or(|in_force| in_force > ours)
    {
        role.push(format!(
            "It cannot set a limit on temporary files, so PG_TEMP_LIMIT does not hold. As a superuser, run: {}",
            temp_limit_sql(&quote_name(&identity.user), config)
        ));
    }
    role.push(format!("The write tools are {} (PG_READ_ONLY).", if config.read_only { "off" } else { "on" }));

    let mut extensions = Vec::new();
    for (name, without_it) in EXTENSIONS {
        extensions.push(match server::extension_schema(transaction, name)? {
            Some(_) => format!("{name} is installed."),
            None => format!("{name} is missing, so {without_it}."),
        });
    }
    let mut sections =
        vec![section("Connection", &connection), section("Role", &role), section("Optional extensions", &extensions)];
    let masked = secrets::relations_with_masks(transaction, "rpfvm")?;
    sections.push(section("Masked columns", &masked_columns(&masked, config)));
    let reads_secret = readable::columns(transaction, masked.iter().map(|table| &*table.name))?.iter().any(|own| {
        let mut tables = masked.iter().filter(|table| table.schema == own.schema && table.name == own.name);
        tables.any(|table| own.columns.iter().any(|column| table.masks(column)))
    });
    if !powers.beyond_data.is_empty() || (config.read_only && reads_secret) || (config.read_only && writable > 0) {
        let title = "This role has more power than it needs. For one that can only read, run this as an administrator";
        sections.push(format!(
            "{title}:\n\n{}",
            reader_role_sql(transaction, &identity.database, facts.version, &masked)?.join("\n")
        ));
    }
    Ok(sections.join("\n"))
}

fn masked_columns(tables: &[MarkedRelation], config: &Config) -> Vec<String> {
    if config.masks.is_off() {
        return vec!["Masking is off (PG_UNMASK).".to_owned()];
    }
    let mut lines = Vec::new();
    for table in tables.iter().take(MAX_LISTED_TABLES) {
        let columns: Vec<&str> = table.masked_names().collect();
        lines.push(format!("{}: {}", qualified(&table.schema, &table.name), quote_list(&columns)));
    }
    if tables.len() > MAX_LISTED_TABLES {
        lines.push(format!("…and {} more tables and views.", tables.len() - MAX_LISTED_TABLES));
    }
    let advice = "A mask guards against accidents. A filter can still probe a value; only privileges stop that.";
    lines.push(if tables.is_empty() { "None. PG_MASK adds columns." } else { advice }.to_owned());
    lines
}

fn encryption(facts: &ServerFacts, config: &Config) -> &'static str {
    let tls = &config.server.tls;
    match tls.mode {
        _ if facts.endpoint.is_socket() => "TLS is off, as always on a Unix socket.",
        _ if !facts.encrypted && facts.endpoint.ssh.is_some() => {
            "TLS is off: data travels in plain text beyond the SSH server. PG_SSLMODE=require insists on it."
        }
        _ if !facts.encrypted => "TLS is off: data travels in plain text. PG_SSLMODE=require insists on it.",
        SslMode::VerifyFull => "TLS is on, and the server's certificate and name were verified.",
        mode if mode == SslMode::VerifyCa || tls.roots.is_some() => {
            "TLS is on, and the server's certificate was verified, but not its name."
        }
        _ => "TLS is on, but the server was not verified. PG_SSLMODE=verify-full does that.",
    }
}

fn reader_role_sql(
    transaction: &mut Transaction,
    database: &str,
    version: u32,
    masked: &[MarkedRelation],
) -> Result<Vec<String>> {
    let mut sql = vec![
        format!("CREATE ROLE {ROLE} LOGIN; -- then give it a password, in psql with: \\password {ROLE}"),
        format!("ALTER ROLE {ROLE} SET default_transaction_read_only = on;"),
        format!("GRANT CONNECT ON DATABASE {} TO {ROLE};", quote_name(database)),
    ];
    let config = transaction.config();
    if config.temp_limit_kb.is_some() {
        // A managed service's master user may lack the right, and the rest must still run.
        sql.push(format!(
            "DO $$ BEGIN {} EXCEPTION WHEN insufficient_privilege THEN \
             RAISE WARNING 'Set temp_file_limit in the server''s configuration instead'; END $$;",
            temp_limit_sql(ROLE, &config)
        ));
    }
    if version >= 100000 {
        sql.push(format!("GRANT pg_read_all_stats TO {ROLE}; -- lets pg_diagnose see other sessions"));
    }
    for schema in server::schemas(transaction)?.iter().filter(|schema| !schema.system) {
        let name = quote_name(&schema.name);
        sql.push(format!("GRANT USAGE ON SCHEMA {name} TO {ROLE};"));
        for objects in ["TABLES", "SEQUENCES"] {
            sql.push(format!("GRANT SELECT ON ALL {objects} IN SCHEMA {name} TO {ROLE};"));
            sql.push(format!("ALTER DEFAULT PRIVILEGES IN SCHEMA {name} GRANT SELECT ON {objects} TO {ROLE};"));
        }
    }
    if !masked.is_empty() {
        sql.push("-- These keep it from the masked columns. Repeat them for a table that gets one later.".to_owned());
    }
    for table in masked {
        let name = qualified(&table.schema, &table.name);
        let plain: Vec<&str> = table.columns.iter().filter(|it| !it.is_masked()).map(|it| it.name.as_str()).collect();
        sql.push(format!("REVOKE SELECT ON {name} FROM {ROLE};"));
        if !plain.is_empty() {
            sql.push(format!("GRANT SELECT ({}) ON {name} TO {ROLE};", quote_list(&plain)));
        }
    }
    if version < 150000 {
        sql.push("-- Before PostgreSQL 15, consider: REVOKE CREATE ON SCHEMA public FROM PUBLIC;".to_owned());
    }
    Ok(sql)
}

fn temp_limit_sql(role: &str, config: &Config) -> String {
    let limit = match config.temp_limit_kb.unwrap_or_default() {
        kilobytes if kilobytes.is_multiple_of(1024) => format!("{}MB", kilobytes / 1024),
        kilobytes => format!("{kilobytes}kB"),
    };
    format!("ALTER ROLE {role} SET temp_file_limit = '{limit}';")
}

fn section(title: &str, lines: &[String]) -> String {
    format!("{title}\n{}", lines.iter().map(|line| format!("  {}\n", printable(line))).collect::<String>())
}
