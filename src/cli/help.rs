//! `--help` and `--version`.

use crate::config::settings::SETTINGS;

pub const VERSION: &str = concat!("mcp-postgresql ", env!("CARGO_PKG_VERSION"));

const USAGE: &str = "\
An MCP server for PostgreSQL, on stdin and stdout.

Usage:
  mcp-postgresql [URL] [FLAGS]                   Serve
  mcp-postgresql call TOOL [JSON] [URL] [FLAGS]  Run one tool and print its result; - reads JSON from stdin
  mcp-postgresql check [URL] [FLAGS]             Test the connection and explain the set-up
  mcp-postgresql check reader|writer [SCHEMA…]   Print the SQL for a role that reads, or also changes rows
  mcp-postgresql --help | --version

Settings (a flag beats its variable, then come PG_URL, DATABASE_URL, a service and libpq's PGHOST and the like):";

const SERVERS: &str = "

For several servers, add a name to any PG_ setting: PG_URL__PROD and PG_READ_ONLY__PROD, or --pg.prod.url and
--pg.prod.read-only. A named server inherits limits and policies, but never an address, user, password or client key.";

pub fn text() -> String {
    let mut text = format!("{VERSION}\n{USAGE}");
    for setting in SETTINGS {
        text += &format!("\n  {}, {}\n      {}", setting.flag(), setting.variable, setting.meaning);
        if !setting.default.is_empty() {
            text += &format!(" [{}]", setting.default);
        }
    }
    text + SERVERS
}
