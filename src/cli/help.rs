//! `--help` and `--version`.

use crate::config::settings::SETTINGS;

pub const VERSION: &str = concat!("mcp-postgresql ", env!("CARGO_PKG_VERSION"));

const USAGE: &str = "\
An MCP server for PostgreSQL, on stdin and stdout.

Usage:
  mcp-postgresql [URL] [FLAGS]                   Serve
  mcp-postgresql call TOOL [JSON] [URL] [FLAGS]  Run one tool and print its result; - reads JSON from stdin
  mcp-postgresql check [URL] [FLAGS]             Test the connection and explain the set-up
  mcp-postgresql --help | --version

Settings (a flag beats its variable, then come PG_URL, DATABASE_URL and libpq's PGHOST and the like):";

pub fn text() -> String {
    let entry = |setting: &crate::config::settings::Setting| {
        let default = if setting.default.is_empty() { String::new() } else { format!(" [{}]", setting.default) };
        format!("\n  {}, {}\n      {}{default}", setting.flag(), setting.variable, setting.meaning)
    };
    format!("{VERSION}\n{USAGE}{}", SETTINGS.iter().map(entry).collect::<String>())
}
