//! Settings: from flags, variables and URLs to checked values.

pub mod duration;
mod flags;
mod keywords;
mod masks;
mod names;
mod near_miss;
mod server;
mod service;
pub mod settings;
mod setup;
pub mod size;
mod sources;
mod url;

pub use masks::{ColumnPattern, MaskPatterns};
pub use names::{DEFAULT_SERVER, normalized};
pub use server::{Endpoint, Password, Server, SessionAttrs, SslMode, Tls};
pub use setup::Setup;
pub use sources::{DEFAULT, SourcedValue, Sources};

use log::LevelFilter;
use std::path::PathBuf;
use std::time::Duration;

pub struct Config {
    pub server: Server,
    pub limits: Limits,
    /// The most temporary files of a read, in kilobytes.
    pub temp_limit_kb: Option<u64>,
    /// The most that a read's plan may cost.
    pub max_cost: Option<f64>,
    pub read_only: bool,
    pub confirm_destructive: bool,
    pub confirm_by: ConfirmBy,
    pub policy: WritePolicy,
    /// It need not exist yet. None if the user has no home.
    pub undo_dir: Option<PathBuf>,
    /// Zero keeps undos only while the process lives.
    pub undo_keep: Duration,
    pub audit_file: Option<PathBuf>,
    pub masks: MaskPatterns,
    /// An empty list allows every database.
    pub allowed_databases: Vec<String>,
    /// An empty list allows every tool. `tools::check_names` knows which names exist.
    pub tools: Vec<String>,
    pub export_dir: Option<PathBuf>,
    pub import_directory: Option<PathBuf>,
    pub script_dir: Option<PathBuf>,
    pub max_connections: u32,
    pub idle_timeout: Option<Duration>,
    pub log_level: LevelFilter,
    pub sources: Sources,
}

/// How a write is confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfirmBy {
    /// By a person if the client can elicit, and otherwise by a token.
    Auto,
    Token,
    Person,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub rows: usize,
    pub cell_chars: usize,
    pub result_chars: usize,
    pub statements: usize,
    pub statement_timeout: Option<Duration>,
    pub lock_timeout: Option<Duration>,
    /// Whether each timeout was set by the user, and is not just our default.
    pub statement_timeout_given: bool,
    pub lock_timeout_given: bool,
    pub allow_admin: AllowedAdmin,
}

/// What a write may do, and how much of it is kept for undo.
#[derive(Clone, Copy)]
pub struct WritePolicy {
    /// A call that updates or deletes more rows than this needs confirmation.
    pub confirm_rows: u64,
    /// The most rows of one call that are kept for undo. Zero turns undo off.
    pub undo_rows: u64,
    pub allow_ddl: bool,
    /// The most that a write's `timeout` may ask for.
    pub max_timeout: Option<Duration>,
    /// Whether the user set `max_timeout`. If so, it overrides a lower `statement_timeout` of the role.
    pub max_timeout_given: bool,
}

/// What the write tools may do that they otherwise refuse.
#[derive(Clone, Copy, Default)]
pub struct AllowedAdmin {
    /// Cancel or end one session.
    pub sessions: bool,
    /// Create, alter and drop ordinary roles, and change their members.
    pub roles: bool,
    /// DROP SCHEMA.
    pub schemas: bool,
}

/// A smaller result could not hold an error, or one cut row with its hint.
const MIN_RESULT_CHARS: i64 = 500;

const CONFIRM_BY: &[(&str, ConfirmBy)] =
    &[("auto", ConfirmBy::Auto), ("token", ConfirmBy::Token), ("person", ConfirmBy::Person)];

const MAX_UNDO_DAYS: u64 = 3650;

/// java.util.logging's names, then the usual ones.
const LOG_LEVELS: &[(&str, LevelFilter)] = &[
    ("SEVERE", LevelFilter::Error),
    ("WARNING", LevelFilter::Warn),
    ("INFO", LevelFilter::Info),
    ("CONFIG", LevelFilter::Info),
    ("FINE", LevelFilter::Debug),
    ("FINER", LevelFilter::Trace),
    ("FINEST", LevelFilter::Trace),
    ("ALL", LevelFilter::Trace),
    ("error", LevelFilter::Error),
    ("warn", LevelFilter::Warn),
    ("debug", LevelFilter::Debug),
    ("trace", LevelFilter::Trace),
    ("off", LevelFilter::Off),
];

impl Config {
    /// By PG_TOOLS alone.
    pub fn lists_tool(&self, name: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|listed| listed == name)
    }

    /// The error names the setting at fault.
    fn read(sources: Sources) -> Result<Self, String> {
        let allowed_databases: Vec<String> = sources.list("PG_ALLOWED_DATABASES").map(str::to_owned).collect();
        if allowed_databases.is_empty() && sources.get("PG_ALLOWED_DATABASES").is_some() {
            return Err(sources.invalid("PG_ALLOWED_DATABASES", "database names with commas between them"));
        }
        Ok(Self {
            server: Server::read(&sources)?,
            limits: Limits {
                rows: sources.count("PG_MAX_ROWS", 1)?,
                cell_chars: sources.count("PG_MAX_CELL_CHARS", 1)?,
                result_chars: sources.count("PG_MAX_RESULT_CHARS", MIN_RESULT_CHARS)?,
                statements: sources.count("PG_TRANSACTION_MAX_STATEMENTS", 1)?,
                statement_timeout: sources.timeout("PG_STATEMENT_TIMEOUT")?,
                lock_timeout: sources.timeout("PG_LOCK_TIMEOUT")?,
                statement_timeout_given: !sources.is_default("PG_STATEMENT_TIMEOUT"),
                lock_timeout_given: !sources.is_default("PG_LOCK_TIMEOUT"),
                allow_admin: AllowedAdmin::read(&sources)?,
            },
            temp_limit_kb: temp_limit_kb(&sources)?,
            max_cost: max_cost(&sources)?,
            read_only: sources.boolean("PG_READ_ONLY")?,
            confirm_destructive: sources.boolean("PG_CONFIRM_DESTRUCTIVE")?,
            confirm_by: sources.keyword("PG_CONFIRM_BY", CONFIRM_BY)?.unwrap_or(ConfirmBy::Auto),
            policy: WritePolicy::read(&sources)?,
            undo_dir: sources.path("PG_UNDO_DIR").or_else(|| Some(state_home()?.join("mcp-postgresql"))),
            undo_keep: undo_keep(&sources)?,
            audit_file: sources.path("PG_AUDIT_FILE"),
            masks: MaskPatterns {
                mask: column_patterns(&sources, "PG_MASK")?,
                unmask: column_patterns(&sources, "PG_UNMASK")?,
            },
            allowed_databases,
            export_dir: sources.existing_directory("PG_EXPORT_DIR")?,
            tools: tool_names(&sources)?,
            import_directory: sources.existing_directory("PG_IMPORT_DIR")?,
            script_dir: sources.existing_directory("PG_SCRIPT_DIR")?,
            max_connections: sources.number("PG_MAX_CONNECTIONS", 1, 10_000)? as u32,
            idle_timeout: sources.interval("PG_CONN_IDLE_TIMEOUT")?,
            log_level: sources.keyword("LOG_LEVEL", LOG_LEVELS)?.unwrap_or(LevelFilter::Info),
            sources,
        })
    }

    pub fn name(&self) -> &str {
        self.sources.server.as_deref().unwrap_or(DEFAULT_SERVER)
    }

    /// The limits of a call with this `timeout` argument.
    pub fn limits_with(&self, timeout: Option<Duration>) -> Limits {
        let statement_timeout_given = self.policy.max_timeout_given;
        timeout.map_or(self.limits, |_| Limits { statement_timeout: timeout, statement_timeout_given, ..self.limits })
    }

    pub fn allows(&self, database: &str) -> bool {
        self.allowed_databases.is_empty() || self.allowed_databases.iter().any(|name| name == database)
    }
}

impl WritePolicy {
    fn read(sources: &Sources) -> Result<Self, String> {
        let given_limit = ["PG_MAX_TIMEOUT", "PG_STATEMENT_TIMEOUT"].into_iter().find(|key| !sources.is_default(key));
        Ok(Self {
            max_timeout: sources.timeout(given_limit.unwrap_or("PG_MAX_TIMEOUT"))?,
            max_timeout_given: given_limit.is_some(),
            confirm_rows: sources.number("PG_CONFIRM_ROWS", 0, i64::MAX)? as u64,
            undo_rows: sources.number("PG_UNDO_ROWS", 0, i64::MAX)? as u64,
            allow_ddl: sources.boolean("PG_ALLOW_DDL")?,
        })
    }
}

impl AllowedAdmin {
    fn read(sources: &Sources) -> Result<Self, String> {
        let mut allowed = Self::default();
        for word in sources.list("PG_ALLOW_ADMIN").flat_map(str::split_whitespace) {
            match word.to_ascii_lowercase().as_str() {
                "sessions" => allowed.sessions = true,
                "roles" => allowed.roles = true,
                "schemas" => allowed.schemas = true,
                "none" => {}
                _ => return Err(sources.invalid("PG_ALLOW_ADMIN", "any of sessions, roles and schemas")),
            }
        }
        Ok(allowed)
    }
}

/// Where this system keeps a user's state. A home that does not exist is not ours to make.
fn state_home() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let existing = |name| absolute(name).filter(|path| path.is_dir());
    absolute("XDG_STATE_HOME").or_else(|| match std::env::consts::OS {
        "windows" => existing("LOCALAPPDATA"),
        "macos" => Some(existing("HOME")?.join("Library/Application Support")),
        _ => Some(existing("HOME")?.join(".local/state")),
    })
}

fn undo_keep(sources: &Sources) -> Result<Duration, String> {
    let text = sources.text("PG_UNDO_KEEP").unwrap_or_default();
    // PostgreSQL has no unit `m`, but here it can only mean minutes.
    let keep = text.strip_suffix('m').map_or_else(|| duration::parse(text), |n| duration::parse(&format!("{n}min")));
    keep.filter(|keep| keep.as_secs() <= MAX_UNDO_DAYS * 86400).ok_or_else(|| {
        sources.invalid("PG_UNDO_KEEP", &format!("seconds, or a time such as 30m, 24h or 7d, up to {MAX_UNDO_DAYS}d"))
    })
}

fn temp_limit_kb(sources: &Sources) -> Result<Option<u64>, String> {
    // PostgreSQL keeps the limit in 32 bits.
    match sources.text("PG_TEMP_LIMIT").and_then(size::kilobytes).filter(|size| i32::try_from(*size).is_ok()) {
        Some(size) => Ok((size > 0).then_some(size)),
        None => Err(sources.invalid("PG_TEMP_LIMIT", "0, or a whole size such as 500MB or 2GB, below 2TB")),
    }
}

fn tool_names(sources: &Sources) -> Result<Vec<String>, String> {
    let text = sources.text("PG_TOOLS").unwrap_or_default();
    let names: Vec<String> =
        text.split([',', ' ', '\t', '\r', '\n']).filter(|it| !it.is_empty()).map(str::to_lowercase).collect();
    // Commas alone must not mean every tool.
    if names.is_empty() && !text.is_empty() {
        return Err(sources.invalid("PG_TOOLS", "tools' names with commas between them, as in pg_schema,pg_query"));
    }
    Ok(names)
}

fn max_cost(sources: &Sources) -> Result<Option<f64>, String> {
    match sources.text("PG_MAX_COST").unwrap_or("0").parse::<f64>() {
        Ok(cost) if cost.is_finite() && cost >= 0.0 => Ok((cost > 0.0).then_some(cost)),
        _ => Err(sources.invalid("PG_MAX_COST", "a cost as EXPLAIN prints it, such as 1000000")),
    }
}

fn column_patterns(sources: &Sources, key: &str) -> Result<Vec<ColumnPattern>, String> {
    ColumnPattern::parse_list(sources.text(key).unwrap_or_default()).ok_or_else(|| {
        sources.invalid(key, "[[schema.]table.]column patterns with commas between them, as in users.email,*phone*")
    })
}
