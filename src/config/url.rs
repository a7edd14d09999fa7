//! Reads connection URLs in libpq's, JDBC's and Prisma's styles.
//!
//! No error repeats any part of the URL: in a malformed one, any part may be the password.

use super::settings::{LIBPQ_PARAMETERS, boolean};
use percent_encoding::percent_decode_str;

/// What a URL, a connection string or a service file says.
#[derive(Default)]
pub struct ConnectionParameters {
    /// Settings and their values. If a setting appears twice, the first wins.
    pub fields: Vec<(&'static str, String)>,
    pub ignored: Vec<String>,
}

/// Query parameters by their lower-case name, besides `LIBPQ_PARAMETERS`.
const PARAMETERS: &[(&str, &str)] = &[
    ("host", "PG_HOST"),
    ("port", "PG_PORT"),
    ("dbname", "PG_DATABASE"),
    ("user", "PG_USERNAME"),
    ("password", "PG_PASSWORD"),
    ("sslmode", "PG_SSLMODE"),
    ("sslrootcert", "PG_SSLROOTCERT"),
    ("sslcert", "PG_SSLCERT"),
    ("sslkey", "PG_SSLKEY"),
    ("connect_timeout", "PG_CONNECT_TIMEOUT"),
    ("connecttimeout", "PG_CONNECT_TIMEOUT"),
    ("readonly", "PG_READ_ONLY"),
    ("applicationname", "application_name"),
    ("channelbinding", "channel_binding"),
    ("requireauth", "require_auth"),
    ("targetservertype", "target_session_attrs"),
    ("schema", "schema"),
    ("currentschema", "schema"),
    ("search_path", "schema"),
    ("pgbouncer", "pgbouncer"),
    ("ssl", "ssl"),
    ("sslaccept", "sslaccept"),
    ("sslfactory", "sslfactory"),
];

/// The rest of libpq's keywords, past and present, and one of JDBC's. Ignoring them never makes a connection less safe.
/// Some are credentials for a way of logging in that we lack; a server that insists on it refuses the login.
const IGNORED_KEYWORDS: &[&str] = &[
    "authtype",
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "min_protocol_version",
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_issuer",
    "oauth_scope",
    "replication",
    "scram_client_key",
    "scram_server_key",
    "ssl_max_protocol_version",
    "sslcompression",
    "sslkeylogfile",
    "sslpassword",
    "sslresponsetimeout",
    "sslsni",
    "tcp_user_timeout",
    "tty",
];

pub fn parse(text: &str) -> Result<ConnectionParameters, String> {
    let rest = without_scheme(text.trim().trim_matches(['"', '\'']))?;
    let (credentials, rest) = split_credentials(&rest)?;
    let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, database) = location.split_once('/').unwrap_or((location, ""));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));

    let mut url = ConnectionParameters::default();
    // Going backwards lets the last of a repeated parameter win.
    for pair in query.rsplit('&').filter(|pair| !pair.is_empty()) {
        url.read_parameter(pair)?;
    }
    url.imply_sslmode()?;
    let (hosts, ports): (Vec<&str>, Vec<&str>) = hosts.split(',').map(split_port).collect::<Result<_, _>>()?;
    let ports = if ports.iter().all(|port| port.is_empty()) { String::new() } else { ports.join(",") };
    for (key, text) in [
        ("PG_HOST", hosts.join(",").as_str()),
        ("PG_PORT", &ports),
        ("PG_DATABASE", database),
        ("PG_USERNAME", user),
        ("PG_PASSWORD", password),
    ] {
        url.fields.push((key, decode(text)?));
    }
    Ok(url)
}

impl ConnectionParameters {
    fn read_parameter(&mut self, pair: &str) -> Result<(), String> {
        let (name, value) = pair
            .split_once('=')
            .filter(|(name, _)| is_parameter_name(name))
            .ok_or("has a parameter that is not name=value; percent-encode any & in a value")?;
        let value = match field_of(&name.to_ascii_lowercase()) {
            // Some providers write the spaces between server options as `+`, as in a web form.
            Some("options") => decode(&value.replace("+-", " -").replace("-c+", "-c "))?,
            Some(_) => decode(value)?,
            None => value.to_owned(),
        };
        self.set(name, value)
    }

    /// Takes one item of a connection string or a service file. Returns false if libpq has no such keyword.
    pub fn read_keyword(&mut self, name: &str, value: String) -> Result<bool, String> {
        let is_known = field_of(name).is_some_and(|key| !["ssl", "sslaccept", "sslfactory"].contains(&key))
            || IGNORED_KEYWORDS.contains(&name);
        if is_known {
            self.set(name, value)?;
        }
        Ok(is_known)
    }

    fn set(&mut self, name: &str, value: String) -> Result<(), String> {
        let lower = name.to_ascii_lowercase();
        match field_of(&lower) {
            // A URL can turn read-only mode on, but never off.
            Some("PG_READ_ONLY") if boolean(&value) == Some(false) => {}
            Some(key) => self.fields.push((key, value)),
            None if asks_for_security(&lower) && !value.is_empty() => {
                return Err(format!(
                    "has the security parameter {name}, which is not supported; \
                     use sslmode, sslrootcert, sslcert and sslkey with unencrypted PEM files"
                ));
            }
            None => self.ignored.push(name.to_owned()),
        }
        Ok(())
    }

    /// Other drivers ask for TLS in their own words. Each maps to the `sslmode` that is as strict.
    fn imply_sslmode(&mut self) -> Result<(), String> {
        let factory = self.lowercase_field("sslfactory");
        let unverified = factory.as_ref().is_some_and(|name| name.ends_with(".nonvalidatingfactory"));
        if !unverified && factory.is_some_and(|name| !name.starts_with("org.postgresql.ssl.")) {
            return Err("names an sslfactory, which is not supported; use sslmode and sslrootcert".into());
        }
        let mode = match (
            self.lowercase_field("sslaccept").as_deref(),
            self.lowercase_field("PG_SSLMODE").filter(|mode| !mode.is_empty()),
            self.lowercase_field("ssl"),
        ) {
            (Some(accept), ..) if accept != "accept_invalid_certs" => "verify-full".to_owned(),
            (_, Some(mode), _) => mode,
            (_, None, Some(ssl)) => match boolean(&ssl) {
                Some(false) => "disable".to_owned(),
                Some(true) if unverified => "require".to_owned(),
                Some(true) => "verify-full".to_owned(),
                None => ssl,
            },
            (_, None, None) => return Ok(()),
        };
        self.fields.retain(|field| !["ssl", "sslaccept", "sslfactory", "PG_SSLMODE"].contains(&field.0));
        self.fields.push(("PG_SSLMODE", mode.replace("no-verify", "require")));
        Ok(())
    }

    fn lowercase_field(&self, key: &str) -> Option<String> {
        let (_, value) = self.fields.iter().find(|(name, _)| *name == key)?;
        Some(value.to_ascii_lowercase())
    }
}

fn is_parameter_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

/// Whether an unknown parameter looks as if ignoring it could leave the connection less safe than was asked.
fn asks_for_security(lower_name: &str) -> bool {
    ["ssl", "tls", "require"].iter().any(|word| lower_name.contains(word)) && !IGNORED_KEYWORDS.contains(&lower_name)
}

fn field_of(lower_name: &str) -> Option<&'static str> {
    let libpq = LIBPQ_PARAMETERS.iter().map(|(keyword, _)| (*keyword, *keyword));
    PARAMETERS.iter().copied().chain(libpq).find(|(name, _)| *name == lower_name).map(|(_, key)| key)
}

fn without_scheme(text: &str) -> Result<String, String> {
    let jdbc = text.strip_prefix("jdbc:");
    let (scheme, rest) = jdbc.unwrap_or(text).split_once(':').unwrap_or_default();
    // SQLAlchemy names its driver behind a plus sign.
    let scheme = scheme.split('+').next().unwrap_or_default().to_ascii_lowercase();
    match (scheme.as_str(), rest.strip_prefix("//")) {
        ("postgres" | "postgresql", Some(rest)) => Ok(rest.to_owned()),
        ("postgresql", None) if jdbc.is_some() => Ok(format!("/{rest}")),
        _ => {
            Err("is not a PostgreSQL URL; write postgresql://user:password@host:5432/database, or host=… dbname=…"
                .into())
        }
    }
}

/// People paste passwords unencoded, so the credentials run to the last `@` before any known parameter.
fn split_credentials(rest: &str) -> Result<(&str, &str), String> {
    let end = first_known_parameter(rest).unwrap_or(rest.len());
    let Some(at) = rest[..end].rfind('@') else { return Ok(("", rest)) };
    let (credentials, location) = (&rest[..at], &rest[at + 1..]);
    // In `user@host/a@b` the last `@` may belong to the database, and a guess would send the password to `b`.
    if credentials.contains('/') && !location.contains('/') {
        return Err("is ambiguous; percent-encode @ as %40 and / as %2F in the password and database".into());
    }
    Ok((credentials, location))
}

/// The position of the `?` or `&` before the first query parameter that we know.
fn first_known_parameter(text: &str) -> Option<usize> {
    let query_start = text.find('?')?;
    for (at, _) in text.match_indices(['?', '&']) {
        if at >= query_start
            && let Some((name, _)) = text[at + 1..].split_once('=')
            && (field_of(&name.to_ascii_lowercase()).is_some() || IGNORED_KEYWORDS.contains(&name))
        {
            return Some(at);
        }
    }
    None
}

fn split_port(address: &str) -> Result<(&str, &str), String> {
    let (host, port) = match address.strip_prefix('[').map(|rest| rest.split_once(']')) {
        Some(Some((host, port))) => (host, port.strip_prefix(':').unwrap_or(port)),
        Some(None) => return Err("has an IPv6 address with no closing ]".into()),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    if !port.is_empty() && port.parse::<u16>().is_err() {
        return Err("has a port that is not a number; write user:password@host:port, and IPv6 as [::1]".into());
    }
    Ok((host, port))
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    Ok(decoded.ok_or("has a % escape that is not UTF-8 text; write a literal % as %25")?.into_owned())
}
