//! Where the server is and how to log in to it.

use super::sources::Sources;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone)]
pub struct Server {
    /// Tried in order.
    pub endpoints: Vec<Endpoint>,
    pub session_attrs: SessionAttrs,
    pub database: String,
    pub user: String,
    pub password: Password,
    pub tls: Tls,
    pub connect_timeout: Option<Duration>,
    pub application_name: String,
    pub options: Option<String>,
    /// Schemas that a URL puts on the search path, as written there.
    pub search_path: Vec<String>,
    /// From PGTZ, PGDATESTYLE and PGGEQO. Each transaction sets them, since a pooler may drop start-up options.
    pub session_defaults: Vec<(&'static str, String)>,
    pub declared_pooler: bool,
}

#[derive(Clone)]
pub struct Endpoint {
    pub host: String,
    /// Dialled instead of `host`, which still names the certificate.
    pub address: Option<String>,
    pub port: u16,
    /// The `ssh` destination that dials it for us.
    pub ssh: Option<String>,
}

#[derive(Clone)]
pub enum Password {
    Literal(String),
    Command(String),
    File {
        path: Option<PathBuf>,
        /// Whether a line with `*` as its host counts. For a named server it does only in a file of its own.
        any_host: bool,
    },
}

#[derive(Clone)]
pub struct Tls {
    pub mode: SslMode,
    /// None stands for the system's roots, where the mode verifies.
    pub roots: Option<PathBuf>,
    /// The client's certificate file and its key file.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Some(true) requires it, Some(false) disables it.
    pub channel_binding: Option<bool>,
    pub direct: bool,
    pub only_1_3: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// libpq's `target_session_attrs`: which kind of server is acceptable among several hosts.
#[derive(Clone, Copy, PartialEq)]
pub enum SessionAttrs {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

const SSL_MODES: &[(&str, SslMode)] = &[
    ("disable", SslMode::Disable),
    ("allow", SslMode::Allow),
    ("prefer", SslMode::Prefer),
    ("require", SslMode::Require),
    ("verify-ca", SslMode::VerifyCa),
    ("verify-full", SslMode::VerifyFull),
];

/// libpq's words, then JDBC's.
const SESSION_ATTRS: &[(&str, SessionAttrs)] = &[
    ("any", SessionAttrs::Any),
    ("read-write", SessionAttrs::ReadWrite),
    ("read-only", SessionAttrs::ReadOnly),
    ("primary", SessionAttrs::Primary),
    ("standby", SessionAttrs::Standby),
    ("prefer-standby", SessionAttrs::PreferStandby),
    ("master", SessionAttrs::Primary),
    ("secondary", SessionAttrs::Standby),
    ("preferSecondary", SessionAttrs::PreferStandby),
];

impl Server {
    pub fn read(sources: &Sources) -> Result<Self, String> {
        let (endpoints, tls) = (endpoints(sources)?, Tls::read(sources)?);
        refuse_unsupported(sources, &endpoints, &tls)?;
        Ok(Self {
            endpoints,
            session_attrs: sources.keyword("target_session_attrs", SESSION_ATTRS)?.unwrap_or(SessionAttrs::Any),
            database: sources.text("PG_DATABASE").unwrap_or_default().to_owned(),
            user: sources.text("PG_USERNAME").unwrap_or_default().to_owned(),
            password: Password::read(sources),
            tls,
            connect_timeout: sources.interval("PG_CONNECT_TIMEOUT")?,
            application_name: sources.text("application_name").unwrap_or(env!("CARGO_PKG_NAME")).to_owned(),
            options: sources.text("options").map(str::to_owned),
            search_path: sources.list("schema").map(|name| name.trim_matches('"').into()).collect(),
            session_defaults: session_defaults(sources),
            declared_pooler: sources.boolean("pgbouncer")?,
        })
    }
}

impl std::fmt::Display for Server {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let addresses: Vec<String> = self.endpoints.iter().map(Endpoint::to_string).collect();
        write!(out, "database {} at {} as {}", self.database, addresses.join(","), self.user)
    }
}

impl Password {
    fn read(sources: &Sources) -> Self {
        if let Some(command) = sources.text("PG_PASSWORD_COMMAND") {
            return Self::Command(command.to_owned());
        }
        if let Some(password) = sources.text("PG_PASSWORD") {
            return Self::Literal(password.to_owned());
        }
        let any_host = sources.server.is_none() || sources.get("passfile").is_some_and(|it| it.origin != "PGPASSFILE");
        Self::File { path: sources.path("passfile").or_else(default_password_file), any_host }
    }
}

impl Endpoint {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }

    pub fn socket_path(&self) -> String {
        format!("{}/.s.PGSQL.{}", self.host.trim_end_matches('/'), self.port)
    }

    pub fn dialled_name(&self) -> &str {
        self.address.as_ref().unwrap_or(&self.host)
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { host, port, .. } = self;
        if self.is_socket() {
            write!(out, "{}", self.socket_path())?;
        } else if host.contains(':') {
            write!(out, "[{host}]:{port}")?;
        } else {
            write!(out, "{host}:{port}")?;
        }
        self.ssh.as_ref().map_or(Ok(()), |destination| write!(out, " through ssh {destination}"))
    }
}

impl Tls {
    fn read(sources: &Sources) -> Result<Self, String> {
        let system_roots = sources.text("PG_SSLROOTCERT") == Some("system");
        let mut mode = sources.keyword("PG_SSLMODE", SSL_MODES)?.unwrap_or(SslMode::Prefer);
        if sources.is_default("PG_SSLMODE") && system_roots {
            mode = SslMode::VerifyFull;
        } else if sources.is_default("PG_SSLMODE") && sources.boolean("requiressl")? {
            mode = SslMode::Require;
        }
        // Anyone can get a certificate from a public authority, so it proves nothing unless its name is checked.
        if system_roots && mode != SslMode::VerifyFull {
            return Err(sources.invalid("PG_SSLMODE", "verify-full when the root certificate is `system`"));
        }
        let direct = sources.keyword("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true);
        if direct && mode < SslMode::Require {
            return Err(sources.invalid("PG_SSLMODE", "require or stricter with sslnegotiation=direct"));
        }
        let send_identity = sources.keyword("sslcertmode", &[("allow", true), ("disable", false)])?;
        let identity = if send_identity == Some(false) { None } else { client_identity(sources) };
        let bindings = [("disable", Some(false)), ("prefer", None), ("require", Some(true))];
        let versions = [("TLSv1", false), ("TLSv1.1", false), ("TLSv1.2", false), ("TLSv1.3", true)];
        Ok(Self {
            mode,
            roots: if system_roots { None } else { tls_file(sources, "PG_SSLROOTCERT", "root.crt") },
            identity,
            channel_binding: sources.keyword("channel_binding", &bindings)?.flatten(),
            direct,
            only_1_3: sources.keyword("ssl_min_protocol_version", &versions)? == Some(true),
        })
    }
}

fn session_defaults(sources: &Sources) -> Vec<(&'static str, String)> {
    let mut defaults = Vec::new();
    for name in ["timezone", "datestyle", "geqo"] {
        if let Some(value) = sources.text(name).filter(|value| !value.eq_ignore_ascii_case("default")) {
            defaults.push((name, value.to_owned()));
        }
    }
    defaults
}

fn client_identity(sources: &Sources) -> Option<(PathBuf, PathBuf)> {
    // A named server gets no default certificate, since the one in libpq's directory was meant for another server.
    let file = |key, libpq_name| match sources.server {
        Some(_) => sources.path(key),
        None => tls_file(sources, key, libpq_name),
    };
    let certificate = file("PG_SSLCERT", "postgresql.crt")?;
    // One PEM file may hold both the certificate and its key.
    let key = file("PG_SSLKEY", "postgresql.key").unwrap_or_else(|| certificate.clone());
    Some((certificate, key))
}

/// The file that the setting names, or else libpq's default file if that exists.
fn tls_file(sources: &Sources, key: &str, libpq_name: &str) -> Option<PathBuf> {
    sources.path(key).or_else(|| libpq_file(libpq_name).filter(|path| path.exists()))
}

/// A request for more security than we can give stops start-up; it is never ignored.
fn refuse_unsupported(sources: &Sources, endpoints: &[Endpoint], tls: &Tls) -> Result<(), String> {
    sources.keyword("gssencmode", &[("disable", ()), ("allow", ()), ("prefer", ())])?;
    // libpq checks the peer only on a Unix socket, and revocation lists only under TLS.
    let uses_socket = endpoints.iter().any(Endpoint::is_socket);
    let uses_tls = tls.mode != SslMode::Disable && !endpoints.iter().all(Endpoint::is_socket);
    for (key, applies) in
        [("require_auth", true), ("requirepeer", uses_socket), ("sslcrl", uses_tls), ("sslcrldir", uses_tls)]
    {
        if applies && sources.get(key).is_some() {
            return Err(sources.invalid(key, "unset: that check is not supported, and will not be skipped silently"));
        }
    }
    // The driver logs in without seeing a tunnel's TLS, so it has nothing to bind to.
    if sources.get("PG_SSH").is_some() && tls.channel_binding == Some(true) {
        return Err(sources.invalid("channel_binding", "prefer or disable with PG_SSH; use verify-full instead"));
    }
    Ok(())
}

fn endpoints(sources: &Sources) -> Result<Vec<Endpoint>, String> {
    let addresses: Vec<&str> = sources.list("hostaddr").collect();
    let hosts: Vec<&str> = match sources.is_default("PG_HOST") && !addresses.is_empty() {
        true => addresses.clone(),
        false => sources.list("PG_HOST").collect(),
    };
    // Connection errors repeat the host, so a URL or `user:password@host` here would leak its password.
    if hosts.is_empty() || !hosts.iter().all(|host| is_bare_host(host)) {
        return Err(
            sources.invalid("PG_HOST", "a name, address or socket directory; use PG_PORT or PG_URL for the rest")
        );
    }
    if cfg!(windows) && hosts.iter().any(|host| host.starts_with('/')) {
        return Err(sources.invalid("PG_HOST", "a name or address; sockets are not supported on Windows"));
    }
    let ports: Option<Vec<u16>> = sources.text("PG_PORT").unwrap_or_default().split(',').map(parse_port).collect();
    let ports = match ports {
        Some(ports) if ports.len() == 1 || ports.len() == hosts.len() => ports,
        _ => return Err(sources.invalid("PG_PORT", "a number from 1 to 65535, or one for each host")),
    };
    let ssh = sources.text("PG_SSH");
    if !ssh.is_none_or(is_ssh_destination) {
        let expected = "[user@]host or ssh://[user@]host:port, with no password; options belong in ~/.ssh/config";
        return Err(sources.invalid("PG_SSH", expected));
    }
    let mut endpoints = Vec::new();
    for (index, host) in hosts.iter().enumerate() {
        endpoints.push(Endpoint {
            host: host.trim_matches(['[', ']']).to_owned(),
            address: addresses.get(index).map(|address| (*address).to_owned()),
            port: *ports.get(index).unwrap_or(&ports[0]),
            ssh: ssh.map(str::to_owned),
        });
    }
    Ok(endpoints)
}

/// Whether this is only a name, an address or a socket directory, with no port or credentials.
fn is_bare_host(host: &str) -> bool {
    if host.starts_with('/') {
        return true;
    }
    let has_port = host.matches(':').count() == 1 || host.contains("]:");
    !has_port && !host.contains(['/', '@', '=', ' '])
}

/// `ssh` may put the user and host into a proxy's shell command, and our errors repeat them.
fn is_ssh_destination(text: &str) -> bool {
    let uri = text.strip_prefix("ssh://");
    let rest = uri.unwrap_or(text);
    let (user, host) = rest.rsplit_once('@').unwrap_or(("", rest));
    let is_plain = |part: &str, signs: &str| {
        !part.starts_with('-') && part.chars().all(|c| c.is_alphanumeric() || signs.contains(c))
    };
    let has_stray_port = uri.is_none() && host.matches(':').count() == 1;
    !host.is_empty() && !has_stray_port && is_plain(user, "._-+@") && is_plain(host, "._-+:[]%")
}

/// As in libpq, an empty entry in a list of ports means the default port.
fn parse_port(text: &str) -> Option<u16> {
    match text.trim() {
        "" => Some(5432),
        number => number.parse().ok().filter(|port| *port > 0),
    }
}

fn default_password_file() -> Option<PathBuf> {
    if cfg!(windows) {
        return libpq_file("pgpass.conf");
    }
    Some(std::env::home_dir()?.join(".pgpass"))
}

/// A file in the directory where libpq looks by default.
pub(super) fn libpq_file(name: &str) -> Option<PathBuf> {
    let directory = match cfg!(windows) {
        true => PathBuf::from(std::env::var_os("APPDATA")?).join("postgresql"),
        false => std::env::home_dir()?.join(".postgresql"),
    };
    Some(directory.join(name))
}
