//! Fails when the docs and the code drift apart.

use crate::support::client::Launch;
use mcp_postgresql::config::settings::{LIBPQ_PARAMETERS, SETTINGS};
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// For table rows whose first cell is a name with this prefix: the name, and the code spans in cell `at`.
fn table(page: &str, prefixes: &[&str], at: usize) -> BTreeMap<String, Vec<String>> {
    let spans = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let row = |line: &str| {
        let cells: Vec<&str> = line.strip_prefix("| ")?.split(" | ").collect();
        let name = spans(cells[0]).pop().filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))?;
        Some((name, spans(cells.get(at)?)))
    };
    read(page).lines().filter_map(row).collect()
}

fn tools() -> Vec<Value> {
    let list = Launch::unconnected()
        .with("PG_EXPORT_DIR=/tmp PG_IMPORT_DIR=/tmp PG_SCRIPT_DIR=/tmp")
        .start()
        .request("tools/list", json!({}));
    list["result"]["tools"].as_array().unwrap().clone()
}

#[test]
fn the_tools_page_lists_each_tool_with_its_arguments() {
    let entry = |tool: &Value| {
        let arguments =
            tool["inputSchema"]["properties"].as_object().unwrap().keys().filter(|name| *name != "database");
        (tool["name"].as_str().unwrap().to_owned(), arguments.cloned().collect())
    };
    assert_eq!(table("docs/tools.md", &["pg_"], 1), tools().iter().map(entry).collect());
}

#[test]
fn the_settings_page_lists_each_setting_with_its_default() {
    let defaults = SETTINGS.iter().map(|setting| {
        (setting.variable.to_owned(), setting.default.split_terminator('\n').map(str::to_owned).collect())
    });
    assert_eq!(table("docs/settings.md", &["PG_", "LOG_"], 1), defaults.collect());
    let pages = read("docs/settings.md") + &read("docs/connecting.md");
    for variable in SETTINGS
        .iter()
        .filter_map(|setting| setting.libpq)
        .chain(LIBPQ_PARAMETERS.iter().map(|(_, variable)| *variable))
    {
        assert!(pages.contains(&format!("`{variable}`")), "{variable} is not documented");
    }
}

#[test]
fn no_page_names_a_setting_that_does_not_exist_or_links_to_nothing() {
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    for page in pages.chain([
        "README.md".into(),
        "scripts/packaging/manifest.json".into(),
        "scripts/packaging/server.json".into(),
    ]) {
        let text = read(&page);
        for word in text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_') {
            let word = word.split("__").next().unwrap_or_default();
            let is_ours = word.len() > 3 && word.starts_with("PG_") && !word.starts_with("PG_TEST_");
            assert!(!is_ours || SETTINGS.iter().any(|setting| setting.variable == word), "{page} names {word}");
        }
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => text.clone(),
                _ if file.ends_with(".md") => {
                    read(&format!("{}{file}", if page.starts_with("docs/") { "docs/" } else { "" }))
                }
                _ => continue,
            };
            assert!(anchor.is_empty() || anchors(&target).any(|it| it == anchor), "{page} links to {link}");
        }
    }
}

fn anchors(page: &str) -> impl Iterator<Item = String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    headings.map(|line| line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-"))
}

#[test]
fn the_readme_states_the_minimum_rust_version() {
    assert!(read("README.md").contains(&format!("Rust {}", env!("CARGO_PKG_RUST_VERSION"))));
}
