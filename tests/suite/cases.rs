//! Runs every `.cases` file in `tests/cases`, each in a database of its own. `CASES=writes` runs only that file.
//! A line is one of:
//!
//! ```text
//! $ SQL                runs in psql
//! > TOOL SQL-or-JSON   calls a tool
//! = PATTERN            must match the last call's result (see `pattern`), or equal what psql printed
//! with SETTINGS        restarts the binary, and sends no handshake, as at the start of a file
//! as NAME              restarts it with the same settings, and initializes as the client NAME, without elicitation
//! since 12             the lines up to the next blank one need that version; `before 12` is the opposite
//! ```
//!
//! A call with no `=` after it must succeed. An indented line continues the one above. In a call's JSON,
//! `"$last.confirm"` stands for the string `confirm` of the previous call's result, and likewise for any other member.

use crate::pattern::matches;
use crate::support::client::Client;
use crate::support::cluster::{Database, VERSION, database};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

const THREADS: usize = 3;

#[test]
fn every_case_file_passes() {
    let pending = Mutex::new(case_files());
    let reports = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| run_pending(&pending, &reports));
        }
    });
    let mut reports = reports.into_inner().unwrap();
    reports.sort();
    assert!(reports.is_empty(), "\n{}", reports.join("\n\n"));
}

/// "9.6" or "12", as in `server_version_num`.
pub fn version_number(text: &str) -> u32 {
    let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
    major.parse::<u32>().unwrap() * 10000 + minor.parse::<u32>().unwrap() * 100
}

fn case_files() -> Vec<PathBuf> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let wanted = std::env::var("CASES").unwrap_or_default();
    let wanted = wanted.trim_end_matches(".cases");
    let mut files = Vec::new();
    for entry in directory.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let is_wanted = wanted.is_empty() || path.file_stem().is_some_and(|stem| stem == wanted);
        if is_wanted && path.extension().is_some_and(|extension| extension == "cases") {
            files.push(path);
        }
    }
    assert!(!files.is_empty(), "no file in {} matches CASES={wanted}", directory.display());
    files
}

fn run_pending(pending: &Mutex<Vec<PathBuf>>, reports: &Mutex<Vec<String>>) {
    loop {
        let Some(path) = pending.lock().unwrap().pop() else { return };
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        // In a thread of its own, a panic ends only this file, and its message names the file.
        let file_thread = thread::Builder::new().name(name.clone()).spawn(move || run_file(&path)).unwrap();
        let failures = file_thread.join().unwrap_or_else(|_| vec!["It stopped at the panic shown above.".into()]);
        if !failures.is_empty() {
            reports.lock().unwrap().push(format!("==== {name}\n{}", failures.join("\n\n")));
        }
    }
}

/// Returns a description of each case that failed.
fn run_file(path: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap().replace("\n  ", " ");
    let database = database();
    let mut client = database.launch().start();
    let mut settings = "";
    let mut last_result = Value::Null;
    let mut applies = true;
    let mut failures = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let expected = lines.next_if(|next| next.starts_with("= ")).map(|next| &next[2..]);
        match line.split_once(' ').unwrap_or((line, "")) {
            ("", _) => applies = true,
            ("#", _) => {}
            _ if !applies => {}
            ("since", version) => applies = *VERSION >= version_number(version),
            ("before", version) => applies = *VERSION < version_number(version),
            ("with", new_settings) => {
                settings = new_settings;
                client = database.launch().with(settings).start();
            }
            ("as", name) => client = start_as(&database, settings, name),
            ("$", sql) => {
                let printed = database.sql(sql);
                if let Some(expected) = expected
                    && expected != printed
                {
                    failures.push(format!("{line}\n   got: {printed}\nwanted: {expected}"));
                }
            }
            (">", call) => {
                let (tool, given) = call.split_once(' ').unwrap_or((call, "{}"));
                let mut arguments = if given.starts_with('{') { parse(given) } else { json!({"sql": given}) };
                if let Err(member) = fill_in(&mut arguments, &last_result) {
                    failures.push(format!("{line}\nThe previous result has no string {member}: {last_result}"));
                    continue;
                }
                last_result = client.call(tool, arguments);
                let pattern = expected.map_or(json!({"error": "!"}), parse);
                if !matches(Some(&last_result), &pattern) {
                    failures.push(format!("{line}\n   got: {last_result}\nwanted: {pattern}"));
                }
            }
            _ => panic!("not a case line: {line}"),
        }
    }
    failures
}

fn start_as(database: &Database, settings: &str, name: &str) -> Client {
    let mut client = database.launch().with(settings).start();
    let client_info = json!({"name": name, "version": "1"});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info});
    let reply = client.request("initialize", params);
    assert!(reply["result"].is_object(), "{reply}");
    client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    client
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Replaces each `"$last.member"` inside `value`. The error is a member that the result lacks.
fn fill_in(value: &mut Value, last_result: &Value) -> Result<(), String> {
    match value {
        Value::String(text) => {
            if let Some(member) = text.strip_prefix("$last.") {
                *text = last_result[member].as_str().ok_or(member)?.to_owned();
            }
        }
        Value::Array(items) => {
            for item in items {
                fill_in(item, last_result)?;
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                fill_in(member, last_result)?;
            }
        }
        _ => {}
    }
    Ok(())
}
