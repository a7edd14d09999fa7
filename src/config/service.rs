//! Finds a service in libpq's service files.

use super::sources::Sources;
use super::url::ConnectionParameters;
use crate::decoding;
use std::path::PathBuf;

/// libpq has its directory compiled in. These are the ones of Debian, Red Hat, Homebrew and a build from source.
/// On Windows any user could create them.
const SYSTEM_DIRECTORIES: &[&str] = match cfg!(windows) {
    true => &[],
    false => {
        &["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/opt/homebrew/etc/postgresql", "/usr/local/pgsql/etc"]
    }
};

/// The service's settings, and where they were found. The first file that has the service counts.
pub fn find(name: &str, sources: &Sources) -> Result<(ConnectionParameters, String), String> {
    let named_file = sources.path("servicefile");
    let mut files: Vec<PathBuf> = named_file.clone().or_else(user_file).into_iter().collect();
    match std::env::var_os("PGSYSCONFDIR") {
        Some(directory) => files.push(PathBuf::from(directory).join("pg_service.conf")),
        None => files.extend(SYSTEM_DIRECTORIES.iter().map(|path| PathBuf::from(path).join("pg_service.conf"))),
    }
    for file in &files {
        if !file.exists() && named_file.as_ref() != Some(file) {
            continue;
        }
        let origin = format!("the service file {}", file.display());
        let bytes = decoding::read_file(file).map_err(|error| format!("cannot read {origin}: {error}"))?;
        if bytes.contains(&0) {
            return Err(format!("{origin} is not UTF-8; save it in that encoding"));
        }
        let section = read_section(&String::from_utf8_lossy(&bytes), name);
        if let Some(url) = section.map_err(|problem| format!("{origin} {problem}"))? {
            return Ok((url, origin));
        }
    }
    let home = if cfg!(windows) { r"%APPDATA%\postgresql\" } else { "~/" };
    let expected = format!("the name of a [section] in PGSERVICEFILE, {home}.pg_service.conf or PGSYSCONFDIR");
    Err(sources.invalid("service", &expected))
}

fn user_file() -> Option<PathBuf> {
    if cfg!(windows) {
        return super::server::libpq_file(".pg_service.conf");
    }
    Some(std::env::home_dir()?.join(".pg_service.conf"))
}

/// As in libpq, values have no quotes, escapes or comments, and only this service's lines have to be right.
fn read_section(text: &str, name: &str) -> Result<Option<ConnectionParameters>, String> {
    let header = format!("[{name}]");
    let mut lines = text.lines().map(str::trim).zip(1..);
    if !lines.any(|(line, _)| line.starts_with(&header)) {
        return Ok(None);
    }
    let mut url = ConnectionParameters::default();
    for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!("is not UTF-8 on line {number}; save it in that encoding"));
        }
        let (keyword, value) = line.split_once('=').unwrap_or_default();
        if keyword == "service" {
            return Err(format!("names another service on line {number}; services cannot be nested"));
        }
        if !url.read_keyword(keyword, value.to_owned())? {
            return Err(format!("needs a libpq keyword=value on line {number}, with no spaces around the ="));
        }
    }
    Ok(Some(url))
}
