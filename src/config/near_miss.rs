//! Finds variables that look like misspellings of our settings, since ignoring `PG_READONLY` would leave writes on.

use super::names;
use super::settings::{LIBPQ_PARAMETERS, SETTINGS};
use super::sources::Sources;

/// Other words for our settings, which no comparison of spellings would find. They are written without `_`.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("PG_URL", &["PGURI", "PGDSN", "PGCONNECTIONSTRING", "PGDATABASEURL"]),
    ("PG_HOST", &["PGHOSTNAME"]),
    ("PG_DATABASE", &["PGDB", "PGDBNAME", "PGDATABASENAME"]),
    ("PG_PASSWORD", &["PGPASS", "PGPASSWD", "PGPWD"]),
    ("PG_SSLMODE", &["PGSSL"]),
    ("PG_SSH", &["PGSSHHOST", "PGSSHTUNNEL"]),
    ("PG_READ_ONLY", &["PGREADONLYMODE"]),
    ("PG_ALLOWED_DATABASES", &["PGALLOWEDDBS"]),
];

/// Where other MCP servers and hosting platforms expect the server to be named.
const OTHER_PROGRAMS: &[&str] = &[
    "DATABASE_URI",
    "DATABASE_CONNECTION_STRING",
    "DB_URL",
    "DSN",
    "POSTGRES_CONNECTION_STRING",
    "POSTGRES_DSN",
    "POSTGRES_HOST",
    "POSTGRES_URI",
    "POSTGRES_URL",
    "POSTGRESQL_CONNECTION_STRING",
    "POSTGRESQL_HOST",
    "POSTGRESQL_URI",
    "POSTGRESQL_URL",
];

/// A variable that we read.
struct KnownVariable {
    spelling: &'static str,
    /// Its key in `Sources`.
    key: &'static str,
    /// The variable that the user is told to set.
    advised: &'static str,
}

/// Fails on a misspelt variable, unless the setting is also given correctly. Returns those harmless ones, for the log.
pub fn check(sources: &Sources, named: &[Sources]) -> Result<Vec<String>, String> {
    let known = known_variables();
    let names_server = !named.is_empty() || !sources.is_default("PG_HOST") || !sources.is_default("hostaddr");
    let mut ignored = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if value.trim().is_empty() {
            continue;
        }
        if names::split(&name).is_some() {
            continue;
        }
        if let Some((meant, server)) = misspelt_server_variable(&name, &known, named) {
            let advised = match meant.advised.starts_with("PG_") {
                true => format!("{}__{}", meant.advised, server.to_ascii_uppercase()),
                false => format!("{} in PG_URL__{}", meant.key, server.to_ascii_uppercase()),
            };
            if !named.iter().any(|own| own.server.as_ref() == Some(&server) && is_given_for_server(own, meant.key)) {
                return Err(format!("{name} is not a setting; set {advised}, or unset {name}"));
            }
            ignored.push(format!("{name}, which is not a setting; {advised} is"));
        } else if let Some(meant) = misspelt_variable(&name, &known) {
            let is_given = if meant.key == "PG_URL" { names_server } else { !sources.is_default(meant.key) };
            if !is_given {
                return Err(format!("{name} is not a setting; set {}, or unset {name}", meant.advised));
            }
            ignored.push(format!("{name}, which is not a setting; {} is", meant.advised));
        } else if !names_server && names_server_for_others(&name, &value) {
            if sources.is_default("PG_DATABASE") && sources.is_default("PG_USERNAME") {
                return Err(format!("{name} is not read, and nothing else names a server; set PG_URL or PG_HOST"));
            }
            ignored.push(format!("{name}, which is not a setting; PG_URL is"));
        }
    }
    Ok(ignored)
}

fn known_variables() -> Vec<KnownVariable> {
    let mut known = Vec::new();
    for setting in SETTINGS.iter().filter(|setting| setting.variable.starts_with("PG_")) {
        for spelling in [setting.variable].into_iter().chain(setting.libpq) {
            known.push(KnownVariable { spelling, key: setting.variable, advised: setting.variable });
        }
    }
    for (key, variable) in LIBPQ_PARAMETERS {
        known.push(KnownVariable { spelling: variable, key, advised: variable });
    }
    known
}

fn misspelt_variable<'a>(name: &str, known: &'a [KnownVariable]) -> Option<&'a KnownVariable> {
    // Windows ignores case in the names of variables.
    let name = if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() };
    let typed = letters(&name);
    // `PG_HOST2` is a name that somebody chose on purpose.
    if !typed.starts_with("PG") || typed.ends_with(|last: char| last.is_ascii_digit()) {
        return None;
    }
    if known.iter().any(|each| each.spelling == name) {
        return None;
    }
    if let Some((variable, _)) = SYNONYMS.iter().find(|(_, words)| words.contains(&typed.as_str())) {
        return known.iter().find(|each| each.spelling == *variable);
    }
    let distance = |each: &&KnownVariable| strsim::osa_distance(&letters(each.spelling), &typed);
    // Among short names, one changed letter makes another word.
    let allowed = match typed.len() {
        0..=7 => 0,
        8..=14 => 1,
        _ => 2,
    };
    known.iter().min_by_key(distance).filter(|nearest| distance(nearest) <= allowed)
}

/// A setting and a server, as in `PGPASSWORD__PROD`, `PG_READONLY__PROD`, `PG_READ_ONLY_PROD` or `PG_PROD_READ_ONLY`.
fn misspelt_server_variable<'a>(
    name: &str,
    known: &'a [KnownVariable],
    named: &[Sources],
) -> Option<(&'a KnownVariable, String)> {
    let exactly = |stem: &str| known.iter().find(|each| each.spelling == stem);
    let setting =
        |stem: &str| exactly(if stem == "DATABASE_URL" { "PG_URL" } else { stem }).or(misspelt_variable(stem, known));
    if let Some((stem, server)) = name.split_once("__")
        && let (Some(meant), Ok(server)) = (setting(stem), names::checked(server, ""))
    {
        return Some((meant, server));
    }
    // Without the two underscores, only the name of a server shows that the variable is ours.
    let upper = name.to_ascii_uppercase();
    if exactly(&upper).is_some() || !upper.starts_with("PG") {
        return None;
    }
    named.iter().filter_map(|sources| sources.server.as_ref()).find_map(|server| {
        let part = format!("_{}", server.to_ascii_uppercase());
        let stem = upper.strip_suffix(&part).map(str::to_owned).or_else(|| {
            Some(format!("PG_{}", upper.split_once(&format!("{part}_")).filter(|(start, _)| letters(start) == "PG")?.1))
        })?;
        Some((setting(&stem)?, server.clone()))
    })
}

/// Whether the setting was given for this very server, and not just inherited.
fn is_given_for_server(sources: &Sources, key: &str) -> bool {
    let flag_start = format!("--pg.{}.", sources.server.as_deref().unwrap_or_default());
    let is_own = |origin: &str| origin.contains("__") || origin.starts_with(&flag_start);
    if key == "PG_URL" { sources.names_server() } else { sources.get(key).is_some_and(|value| is_own(&value.origin)) }
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_uppercase()
}

fn names_server_for_others(name: &str, value: &str) -> bool {
    OTHER_PROGRAMS.contains(&name)
        && ["POSTGRES", "postgres", "host="].iter().any(|sign| name.contains(sign) || value.contains(sign))
}
