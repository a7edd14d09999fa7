//! Finds the password for one new connection.

use crate::config::{Endpoint, Password, Server};
use crate::decoding;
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
        Password::File { path, any_host } => {
            Ok(path.as_deref().and_then(|path| look_up(path, *any_host, endpoint, database, &server.user)))
        }
    }
}

/// Adds to a failed login what is visibly wrong with the password, without repeating any of it.
pub fn explain(error: Error, password: Option<&str>) -> Error {
    let was_refused = error.sqlstate() == Some("28P01") || error.message.contains("authentication failed");
    match password.filter(|_| was_refused).and_then(likely_mistake) {
        Some(hint) => error.hint(hint),
        None => error,
    }
}

fn likely_mistake(password: &str) -> Option<&'static str> {
    let is_between = |start: &str, end: &str| password.strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
    let is_variable = password
        .strip_prefix('$')
        .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'));
    if password.ends_with(['\r', '\n']) {
        Some("The password ends in a line break, as from a file with Windows line endings (CR). Remove it.")
    } else if is_variable
        || [("${", "}"), ("$(", ")"), ("%", "%"), ("{{", "}}")].iter().any(|(start, end)| is_between(start, end))
    {
        Some("The password looks like a variable that was never expanded. Give its value, or use PG_PASSWORD_COMMAND.")
    } else if password.trim() != password {
        Some("The password starts or ends with a space, which counts. Remove it if it is a mistake.")
    } else if is_between("\"", "\"") || is_between("'", "'") {
        Some("The password is in quotes, which count. Remove them if they are a mistake.")
    } else {
        None
    }
}

/// Neither the command nor anything that it prints is repeated: both may hold secrets.
fn run(command: &str, limit: Option<Duration>) -> std::result::Result<String, String> {
    let mut child = shell(command)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|error| format!("did not start: {error}"))?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        drop(sender.send(std::io::read_to_string(decoding::reader(stdout).take(MAX_OUTPUT_BYTES))))
    });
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

#[cfg(unix)]
fn shell(command: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]);
    shell
}

#[cfg(windows)]
fn shell(command: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut shell = Command::new("cmd.exe");
    // cmd does not understand the usual escapes. /S has it remove just the outer quotes; /D skips start-up scripts.
    shell.raw_arg(format!("/D /S /C \"{command}\""));
    // A client may start us in any project's directory, where cmd would look for the program first.
    shell.env("NoDefaultCurrentDirectoryInExePath", "1");
    shell
}

/// libpq's password file: `host:port:database:user:password`, where the first matching line counts.
fn look_up(path: &Path, any_host: bool, endpoint: &Endpoint, database: &str, user: &str) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&path.metadata().ok()?.permissions()) & 0o077 != 0 {
        log::warn!("Ignoring {}, which others can read; run chmod 600 on it", path.display());
        return None;
    }
    let bytes = decoding::read_file(path).ok()?;
    let is_local = endpoint.is_socket() || endpoint.host == "127.0.0.1";
    let wanted = [endpoint.host.as_str(), &endpoint.port.to_string(), database, user];
    let text = String::from_utf8_lossy(&bytes);
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let fields = split_fields(line);
        let [host, port, database, user, password, ..] = fields.as_slice() else { continue };
        let host_matches =
            host.text == wanted[0] || (any_host && host.matches(wanted[0])) || (is_local && host.text == "localhost");
        if host_matches && port.matches(wanted[1]) && database.matches(wanted[2]) && user.matches(wanted[3]) {
            return Some(password.text.clone());
        }
    }
    None
}

#[derive(Default)]
struct Field {
    text: String,
    has_escape: bool,
}

impl Field {
    /// `*` matches anything, but `\*` only a star.
    fn matches(&self, wanted: &str) -> bool {
        self.text == wanted || (self.text == "*" && !self.has_escape)
    }
}

fn split_fields(line: &str) -> Vec<Field> {
    let (mut fields, mut field) = (Vec::new(), Field::default());
    let mut characters = line.trim_end_matches('\r').chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => {
                field.has_escape = true;
                field.text.push(characters.next().unwrap_or('\\'));
            }
            _ => field.text.push(character),
        }
    }
    fields.push(field);
    fields
}
