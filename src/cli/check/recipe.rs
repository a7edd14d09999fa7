//! The SQL that makes a role with no more power than the agent needs. It runs without a superuser.

use crate::catalog::server;
use crate::config::Config;
use crate::db::Transaction;
use crate::error::{Error, Result};
use crate::secrets::MarkedRelation;
use crate::sql::names::{parse_name, quote_list, quote_text};

/// Room for a few agents at once.
const CONNECTION_LIMIT: u32 = 20;

#[derive(Clone)]
pub struct Recipe {
    writes: bool,
    /// With none, all but the system's.
    schemas: Vec<String>,
}

impl Recipe {
    pub const READER: Self = Self { writes: false, schemas: Vec::new() };

    /// From the words after `check`.
    pub fn parse(kind: &str, schemas: &[&str]) -> Option<Self> {
        let schemas = schemas.iter().map(|name| (*name).to_owned()).collect();
        matches!(kind, "reader" | "writer").then(|| Self { writes: kind == "writer", schemas })
    }

    pub fn sql(&self, transaction: &mut Transaction, masked: &[MarkedRelation]) -> Result<String> {
        let (config, version) = (transaction.config(), transaction.facts().version);
        let (role, rights, on_sequences) = match self.writes {
            true => ("mcp_writer", "SELECT, INSERT, UPDATE, DELETE", "SELECT, USAGE"),
            false => ("mcp_reader", "SELECT", "SELECT"),
        };
        let schemas = self.schemas(transaction)?;
        let masked: String = masked.iter().filter(|table| schemas.contains(&table.schema)).map(masked_row).collect();
        let schemas: Vec<String> = schemas.iter().map(|name| quote_text(name)).collect();
        let schemas = format!("ARRAY[{}]::name[]", schemas.join(", "));
        let mut tag = "grants".to_owned();
        while [&masked, &schemas].iter().any(|text| text.contains(&format!("${tag}$"))) {
            tag.push('_');
        }
        let mut sql = format!(
            include_str!("recipe.sql"),
            role = role,
            connections = CONNECTION_LIMIT,
            limits = self.limits(role, &config, version),
            quote = format_args!("${tag}$"),
            schemas = schemas,
            rights = rights,
            on_sequences = on_sequences,
            optional = optional_steps(role, &config, version),
            // From 16 on, the creator of a role is a member without its rights, and can add a grant of its own.
            own_grant = if version >= 160000 { " AND grantor = member" } else { "" },
            masked = masked,
        );
        if self.writes && !masked.is_empty() {
            sql +=
                "-- A write to a table with masked columns has no undo, since the role cannot read its rows whole.\n";
        }
        if version < 150000 {
            sql += "-- Before PostgreSQL 15, consider: REVOKE CREATE ON SCHEMA public FROM PUBLIC;\n";
        }
        Ok(sql)
    }

    fn schemas(&self, transaction: &mut Transaction) -> Result<Vec<String>> {
        let all = server::schemas(transaction)?.into_iter().filter(|schema| !schema.system);
        let all: Vec<String> = all.map(|schema| schema.name).collect();
        if self.schemas.is_empty() {
            return Ok(all);
        }
        let find = |(index, wanted): (usize, &String)| {
            let as_sql = parse_name(wanted).unwrap_or_default();
            let found = all.iter().find(|name| *name == wanted);
            found.or_else(|| all.iter().find(|name| as_sql == [name.as_str()])).cloned().ok_or_else(|| {
                // The word is not repeated: it may be a password that lost its flag.
                let (place, names) = (index + 1, quote_list(&all));
                Error::arguments(format!(
                    "Schema {place} of those named is not in this database. Choose from: {names}."
                ))
            })
        };
        self.schemas.iter().enumerate().map(find).collect()
    }

    /// The role's statement timeout is the most that a call may ask for, since a lower one would hold against it.
    fn limits(&self, role: &str, config: &Config, version: u32) -> String {
        let longest = config.limits_with(Some(config.policy.max_timeout.unwrap_or(std::time::Duration::MAX)));
        let timeouts = [("statement_timeout", longest.statement_timeout), ("lock_timeout", config.limits.lock_timeout)];
        let mut settings = Vec::new();
        for (name, limit) in timeouts {
            let millis = limit.and_then(|limit| i32::try_from(limit.as_millis()).ok());
            settings.extend(millis.map(|millis| format!("{name} = '{millis}ms'")));
        }
        if version >= 90600 {
            settings.push("idle_in_transaction_session_timeout = '1min'".to_owned());
        }
        if !self.writes {
            settings.push("default_transaction_read_only = on".to_owned());
        }
        settings.iter().map(|setting| format!("ALTER ROLE {role} SET {setting};\n")).collect()
    }
}

/// A managed service's master user may lack the right to these, and the rest must still run.
fn optional_steps(role: &str, config: &Config, version: u32) -> String {
    let mut steps = Vec::new();
    if config.temp_limit_kb.is_some() {
        steps.push((temp_limit_sql(role, config), "Set temp_file_limit in the configuration of the server instead"));
    }
    if version >= 100000 {
        let warning = "Without pg_read_all_stats, pg_diagnose cannot see other sessions";
        steps.push((format!("GRANT pg_read_all_stats TO {role};"), warning));
    }
    let attempt = |(sql, warning): &(String, &str)| {
        format!("\n    BEGIN {sql}\n    EXCEPTION WHEN insufficient_privilege THEN RAISE WARNING '{warning}'; END;")
    };
    steps.iter().map(attempt).collect()
}

fn masked_row(table: &MarkedRelation) -> String {
    let plain: Vec<&str> = table.columns.iter().filter(|it| !it.is_masked()).map(|it| it.name.as_str()).collect();
    let fields = [&table.schema, &table.name, &quote_list(&plain)].map(|text| quote_text(text));
    format!("\n                ({}),", fields.join(", "))
}

pub fn temp_limit_sql(role: &str, config: &Config) -> String {
    let limit = match config.temp_limit_kb.unwrap_or_default() {
        kilobytes if kilobytes.is_multiple_of(1024) => format!("{}MB", kilobytes / 1024),
        kilobytes => format!("{kilobytes}kB"),
    };
    format!("ALTER ROLE {role} SET temp_file_limit = '{limit}';")
}
