//! Starts us or a peer, and prints a row that compares them.

use crate::peak_megabytes;
use crate::support::client::Launch;
use crate::support::cluster::Database;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// Ours, server-postgres and DBHub, in that order.
pub const SERVERS: usize = 3;
pub const COLUMNS: [&str; 4] = ["mcp-postgresql", "server-postgres", "DBHub", "Lead over the better peer"];

pub struct Setup<'a> {
    pub database: &'a Database<'a>,
    pub node: &'a str,
    pub modules: &'a str,
}

/// Reads replies on the calling thread and leaves them unparsed, so that the client's own time stays small.
pub struct Server {
    child: Child,
    stdout: BufReader<ChildStdout>,
    tool: &'static str,
}

/// The cells under `COLUMNS`.
pub fn cells(figures: &[f64], decimals: usize) -> String {
    let lead = figures[1].min(figures[2]) / figures[0];
    let digits = if lead < 10.0 { 2 } else { 0 };
    format!("{:.decimals$} | {:.decimals$} | {:.decimals$} | {lead:.digits$}×", figures[0], figures[1], figures[2])
}

impl Setup<'_> {
    pub fn url(&self, port: u16) -> String {
        format!("postgres://postgres:unused@127.0.0.1:{port}/{}?sslmode=disable", self.database.name)
    }

    pub fn start(&self, which: usize, port: u16) -> Server {
        let node = |package: &str, flags: &[&str]| {
            let mut command = Command::new(self.node);
            command.env_clear().arg(format!("{}/{package}/dist/index.js", self.modules)).args(flags);
            command
        };
        let (mut command, tool) = match which {
            0 => (Launch::new(port).0, "pg_query"),
            1 => (node("@modelcontextprotocol/server-postgres", &[]), "query"),
            _ => (node("@bytebase/dbhub", &["--transport", "stdio", "--dsn"]), "execute_sql"),
        };
        command.arg(self.url(port)).current_dir(&self.database.cluster.scratch.path);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut server =
            Server { stdout: BufReader::with_capacity(1 << 16, child.stdout.take().unwrap()), child, tool };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        server.request("initialize", &hello);
        server.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }
}

impl Server {
    pub fn query(&mut self, sql: &str) -> String {
        self.call(self.tool, json!({"sql": sql}))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.request("tools/call", &json!({"name": tool, "arguments": arguments}));
        assert!(reply.contains("\"content\"") && !reply.contains("\"isError\":true"), "{reply}");
        reply
    }

    pub fn request(&mut self, method: &str, params: &Value) -> String {
        self.send(&json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params}));
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    fn send(&mut self, message: &Value) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn peak(&self) -> f64 {
        peak_megabytes(self.child.id())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
