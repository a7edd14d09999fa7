//! Runs each file in `tests/cases` in a database of its own. A line is one of:
//!
//! ```text
//! $ SQL                runs in psql
//! > TOOL SQL-or-JSON   calls a tool
//! = PATTERN            must match the last call's result (see `pattern`), or equal what psql printed
//! with SETTINGS        restarts the binary
//! since 12             the lines up to the next blank one need that version; `before 12` is the opposite
//! ```
//!
//! A call with no `=` after it must succeed. An indented line continues the one above.

use crate::pattern::matches;
use crate::support::cluster::{VERSION, database};
use serde_json::{Value, json};

macro_rules! case_files {
    ($($name:ident)+) => {$(
        #[test]
        fn $name() {
            run(include_str!(concat!("../cases/", stringify!($name), ".cases")));
        }
    )+};
}

case_files!(arguments describe dry_run joins lists names params reads schema writes);

/// "9.6" or "12", as in `server_version_num`.
pub fn version_number(text: &str) -> u32 {
    let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
    major.parse::<u32>().unwrap() * 10000 + minor.parse::<u32>().unwrap() * 100
}

fn run(file: &str) {
    let database = database();
    let mut client = database.launch().start();
    let file = file.replace("\n  ", " ");
    let mut lines = file.lines().peekable();
    let (mut applies, mut failures) = (true, Vec::new());
    while let Some(line) = lines.next() {
        let expected = lines.next_if(|next| next.starts_with("= ")).map(|next| &next[2..]);
        match line.split_once(' ').unwrap_or((line, "")) {
            ("", _) => applies = true,
            ("#", _) => {}
            _ if !applies => {}
            ("since", version) => applies = *VERSION >= version_number(version),
            ("before", version) => applies = *VERSION < version_number(version),
            ("with", settings) => client = database.launch().with(settings).start(),
            ("$", sql) => {
                let printed = database.sql(sql);
                failures.extend(
                    expected
                        .filter(|text| *text != printed)
                        .map(|text| format!("{line}\n   got: {printed}\nwanted: {text}")),
                );
            }
            (">", call) => {
                let (tool, given) = call.split_once(' ').unwrap_or((call, "{}"));
                let parse =
                    |text| serde_json::from_str::<Value>(text).unwrap_or_else(|error| panic!("{line}: {error}"));
                let result =
                    client.call(tool, if given.starts_with('{') { parse(given) } else { json!({"sql": given}) });
                let pattern = expected.map_or(json!({"error": "!"}), parse);
                failures.extend(
                    (!matches(Some(&result), &pattern)).then(|| format!("{line}\n   got: {result}\nwanted: {pattern}")),
                );
            }
            _ => panic!("not a case line: {line}"),
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}
