//! Finds the password for one new connection.

use crate::config::{Endpoint, Password, Server};
use crate::error::{Error, Result};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// Cloud tokens run to a few thousand bytes.
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;

pub fn find(server: &Server, endpoint: &Endpoint, database: &str) -> Result<Option<String>> {
    match &server.password {
        Password::Literal(password) => Ok(Some(password.clone())),
        Password::Command(command) => run(command, server.connect_timeout).map(Some).map_err(|problem| {
            Error::connection(format!("PG_PASSWORD_COMMAND {problem}"), "Run it in a shell to see what it says.")
        }),
        Password::File(path) => Ok(path.as_deref().and_then(|path| look_up(path, endpoint, database, &server.user))),
    }
}

/// Neither the command nor anything that it prints is repeated: both may hold secrets.
fn run(command: &str, limit: Option<Duration>) -> std::result::Result<String, String> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("/bin/sh", "-c") };
    let mut child = Command::new(shell)
        .args([flag, command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|error| format!("did not start: {error}"))?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(std::io::read_to_string(Read::take(stdout, MAX_OUTPUT_BYTES))));
    let output = receiver.recv_timeout(limit.unwrap_or(Duration::MAX));
    if output.is_err() {
        let _ = child.kill();
    }
    let status = child.wait().map_err(|error| format!("failed: {error}"))?;
    let output =
        output.map_err(|_| "did not finish within PG_CONNECT_TIMEOUT")?.map_err(|_| "printed no UTF-8 text")?;
    match output.trim_end_matches(['\r', '\n']) {
        _ if !status.success() => Err(format!("failed ({status})")),
        "" => Err("printed nothing".into()),
        password => Ok(password.to_owned()),
    }
}

/// libpq's password file: `host:port:database:user:password`, where the first matching line counts.
fn look_up(path: &Path, endpoint: &Endpoint, database: &str, user: &str) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&path.metadata().ok()?.permissions()) & 0o077 != 0 {
        log::warn!("Ignoring {}, which others can read; run chmod 600 on it", path.display());
        return None;
    }
    let bytes = std::fs::read(path).ok()?;
    let is_local = endpoint.is_socket() || endpoint.host == "127.0.0.1";
    let wanted = [endpoint.host.as_str(), &endpoint.port.to_string(), database, user];
    let text = String::from_utf8_lossy(&bytes);
    text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut fields = split_fields(line).into_iter();
        let matches = wanted.iter().enumerate().all(|(index, wanted)| {
            fields.next().is_some_and(|field| {
                field == "*" || field == *wanted || (index == 0 && is_local && field == "localhost")
            })
        });
        fields.next().filter(|_| matches)
    })
}

fn split_fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
