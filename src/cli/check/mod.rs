//! `check`: connects, and says in plain words how things are set up.

mod recipe;

use super::{FAILURE, bad_usage, print, printable, single_call};
use crate::catalog::readable;
use crate::catalog::server::{self, Powers};
use crate::config::{Config, DEFAULT, Password, SourcedValue, SslMode};
use crate::db::{ServerFacts, Session, Transaction};
use crate::error::Result;
use crate::secrets::{self, MarkedRelation};
use crate::sql::names::{qualified, quote_list, quote_name};
use crate::target::Targets;
use recipe::{Recipe, temp_limit_sql};
use std::io::Write;
use std::sync::Arc;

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

/// `check reader` and `check writer` print nothing but SQL, so that it can go to psql.
pub fn print_role(targets: &Arc<Targets>, kind: &str, schemas: &[&str]) -> u8 {
    let Some(recipe) = Recipe::parse(kind, schemas) else {
        return bad_usage("check takes reader or writer, and then the names of schemas");
    };
    if targets.are_several() {
        return bad_usage("a role is made on one server, so give the settings of only that one");
    }
    let outcome = single_call::run_supervised(targets, move |session, targets| {
        let target = &targets.all()[0];
        session.move_to(&target.pools);
        let (transaction, _) = &mut session.read_catalog(&|_| ())?;
        let masked = secrets::relations_with_masks(transaction, "rpfvm")?;
        Ok((recipe.sql(transaction, &masked)?, idle_patterns(transaction, &target.config)?))
    });
    let (problems, status) = match outcome {
        Ok((sql, warnings)) => {
            print(sql.trim_end());
            (warnings, 0)
        }
        Err(error) => (vec![targets.all()[0].with_own_settings(error).to_string()], FAILURE),
    };
    for problem in problems {
        let _ = writeln!(std::io::stderr(), "mcp-postgresql: {}", printable(&problem));
    }
    status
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
    let mask_lines = [idle_patterns(transaction, config)?, masked_columns(&masked, config)].concat();
    sections.push(section("Masked columns", &mask_lines));
    let reads_secret = readable::columns(transaction, masked.iter().map(|table| &*table.name))?.iter().any(|own| {
        let mut tables = masked.iter().filter(|table| table.schema == own.schema && table.name == own.name);
        tables.any(|table| own.columns.iter().any(|column| table.masks(column)))
    });
    if !powers.beyond_data.is_empty() || (config.read_only && reads_secret) || (config.read_only && writable > 0) {
        let title = "This role has more power than it needs. `check reader SCHEMA…` and `check writer SCHEMA…` print \
                     the SQL for a lesser one. For a reader of all schemas, run this as an administrator";
        sections.push(format!("{title}:\n\n{}", Recipe::READER.sql(transaction, &masked)?));
    }
    Ok(sections.join("\n"))
}

/// A warning for each pattern of PG_MASK or PG_UNMASK that matches no column, as one with a typo does.
fn idle_patterns(transaction: &mut Transaction, config: &Config) -> Result<Vec<String>> {
    let settings = [("PG_MASK", &config.masks.mask), ("PG_UNMASK", &config.masks.unmask)];
    if settings.iter().all(|(_, patterns)| patterns.is_empty()) {
        return Ok(Vec::new());
    }
    let tables = server::column_names(transaction)?;
    let columns = || tables.iter().flat_map(|table| table.columns.iter().map(move |column| (table, column)));
    let mut warnings = Vec::new();
    for (variable, patterns) in settings {
        for pattern in patterns {
            if !columns().any(|(table, column)| pattern.matches(&table.schema, &table.name, column)) {
                let text = pattern.0.join(".");
                warnings.push(format!(
                    "Warning: {} in {variable} matches no column of this database. Check its spelling.",
                    text.trim_start_matches("*.")
                ));
            }
        }
    }
    Ok(warnings)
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

fn section(title: &str, lines: &[String]) -> String {
    format!("{title}\n{}", lines.iter().map(|line| format!("  {}\n", printable(line))).collect::<String>())
}
