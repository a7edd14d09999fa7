//! The table of settings, which drives variables, flags and `--help`.

pub struct Setting {
    pub variable: &'static str,
    pub default: &'static str,
    /// libpq's variable with the same meaning.
    pub libpq: Option<&'static str>,
    pub meaning: &'static str,
}

const fn setting(variable: &'static str, default: &'static str, meaning: &'static str) -> Setting {
    Setting { variable, default, libpq: None, meaning }
}

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("PG_URL", "", "A postgresql:// URL or key=value string; also DATABASE_URL, or a bare argument"),
    setting("PG_HOST", "127.0.0.1", "Name, IPv4, IPv6 or socket directory").with_libpq("PGHOST"),
    setting("PG_PORT", "5432", "Port").with_libpq("PGPORT"),
    setting("PG_DATABASE", "postgres", "Database for calls that name none").with_libpq("PGDATABASE"),
    setting("PG_USERNAME", "postgres", "Role to log in as").with_libpq("PGUSER"),
    setting("PG_PASSWORD", "", "Password, taken literally").with_libpq("PGPASSWORD"),
    setting("PG_PASSWORD_COMMAND", "", "Shell command that prints the password"),
    setting("PG_SSLMODE", "prefer", "disable, allow, prefer, require, verify-ca or verify-full")
        .with_libpq("PGSSLMODE"),
    setting("PG_SSLROOTCERT", "", "PEM file of trusted certificates, or `system`").with_libpq("PGSSLROOTCERT"),
    setting("PG_SSLCERT", "", "PEM file of the client certificate").with_libpq("PGSSLCERT"),
    setting("PG_SSLKEY", "", "PEM file of the client key").with_libpq("PGSSLKEY"),
    setting("PG_SSH", "", "An ssh destination, such as user@bastion, through which the server is reached"),
    setting("PG_READ_ONLY", "false", "true: the write tools are not registered"),
    setting("PG_TOOLS", "", "Comma-separated; only these tools exist"),
    setting("PG_ALLOWED_DATABASES", "", "Comma-separated; others can be neither listed nor used"),
    setting("PG_CONFIRM_DESTRUCTIVE", "true", "Ask the person before a destructive write"),
    setting("PG_CONFIRM_BY", "auto", "token: never use elicitation. person: only elicitation counts"),
    setting("PG_CONFIRM_ROWS", "1000", "A call that updates or deletes more rows than this needs confirmation"),
    setting("PG_UNDO_ROWS", "100000", "Most rows of one call that are kept for undo; 0 turns undo off"),
    setting("PG_UNDO_DIR", "", "Directory for undos and open tokens; by default in the user's state directory"),
    setting("PG_UNDO_KEEP", "24h", "How long an undo is kept; 0 is only while the process lives"),
    setting("PG_ALLOW_DDL", "true", "false: the write tools change only data"),
    setting("PG_ALLOW_ADMIN", "", "Any of sessions (cancel or end one), roles and schemas (DROP SCHEMA)"),
    setting("PG_MASK", "", "More columns to mask: comma-separated [[schema.]table.]column, with *"),
    setting("PG_UNMASK", "", "Columns never to mask; * turns all masking off"),
    setting("PG_AUDIT_FILE", "", "File that gets one line of JSON for every call"),
    setting("PG_EXPORT_DIR", "", "Directory that pg_export writes to"),
    setting("PG_IMPORT_DIR", "", "Directory that pg_import may read files from"),
    setting("PG_SCRIPT_DIR", "", "Directory that pg_migrate may read files from"),
    setting("PG_MAX_ROWS", "200", "Rows in one result"),
    setting("PG_MAX_CELL_CHARS", "8192", "Characters in one cell"),
    setting("PG_MAX_RESULT_CHARS", "40000", "Characters in one result"),
    setting("PG_TRANSACTION_MAX_STATEMENTS", "50", "Statements in one transaction call"),
    setting("PG_STATEMENT_TIMEOUT", "30", "Seconds for one statement; 0 is no limit"),
    setting("PG_MAX_TIMEOUT", "600", "Most seconds for a write's timeout; PG_STATEMENT_TIMEOUT if only that is set"),
    setting("PG_LOCK_TIMEOUT", "5", "Seconds that a statement waits for a lock; 0 is no limit"),
    setting("PG_TEMP_LIMIT", "1GB", "Temporary files of one read, where the role may limit them; 0 is no limit"),
    setting("PG_MAX_COST", "", "A read whose plan costs more is refused"),
    setting("PG_CONNECT_TIMEOUT", "10", "Seconds to connect; 0 or less is no limit").with_libpq("PGCONNECT_TIMEOUT"),
    setting("PG_MAX_CONNECTIONS", "5", "Most idle connections kept on a server, over all its databases"),
    setting("PG_CONN_IDLE_TIMEOUT", "600", "Seconds before an idle connection closes; 0 or less is never"),
    setting("LOG_LEVEL", "INFO", "SEVERE, WARNING, INFO, CONFIG, FINE, FINER, FINEST or OFF"),
];

/// Connection parameters that have no setting of ours: libpq's keyword, and its variable.
pub const LIBPQ_PARAMETERS: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("datestyle", "PGDATESTYLE"),
    ("geqo", "PGGEQO"),
    ("gssencmode", "PGGSSENCMODE"),
    ("hostaddr", "PGHOSTADDR"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("servicefile", "PGSERVICEFILE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("timezone", "PGTZ"),
];

/// The settings that give a server's address and our credentials for it. A named server must have its own.
const NEVER_INHERITED: &[&str] = &[
    "PG_URL",
    "PG_HOST",
    "PG_PORT",
    "PG_DATABASE",
    "PG_USERNAME",
    "PG_PASSWORD",
    "PG_PASSWORD_COMMAND",
    "PG_SSLCERT",
    "PG_SSLKEY",
    "PG_SSH",
];

impl Setting {
    const fn with_libpq(mut self, libpq: &'static str) -> Self {
        self.libpq = Some(libpq);
        self
    }

    pub fn is_boolean(&self) -> bool {
        boolean(self.default).is_some()
    }

    /// `PG_MAX_ROWS` is `--pg.max-rows`.
    pub fn flag(&self) -> String {
        format!("--{}", self.variable.to_lowercase().replacen('_', ".", 1).replace('_', "-"))
    }

    pub fn flag_for(&self, server: Option<&str>) -> String {
        server.map_or_else(|| self.flag(), |name| self.flag().replacen('.', &format!(".{name}."), 1))
    }

    pub fn variable_for(&self, server: &str) -> String {
        format!("{}__{}", self.variable, server.to_ascii_uppercase())
    }

    /// Whether a named server takes it from the unnamed settings.
    pub fn is_inherited(&self) -> bool {
        !NEVER_INHERITED.contains(&self.variable)
    }
}

/// A yes or no as people type it.
pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}
